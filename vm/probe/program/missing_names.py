"""For a name that an object or a module lacks: the names that it does have, which the fix usually needs."""

from __future__ import annotations

import sys
from types import MemberDescriptorType, ModuleType

from ..values.attributes import (
    HEAP_TYPE,
    class_dict,
    class_flags,
    class_mro,
    is_a,
    stored_attribute,
    stored_attributes,
)


def names_instead(error: BaseException) -> list[str]:
    """The likeliest first. There are none for a built-in type, or where Python has not noted the object."""
    if is_a(error, AttributeError):
        owner, wanted = stored_attribute(error, "obj", None), stored_attribute(error, "name", None)
    elif is_a(error, ImportError) and type(stored_attribute(error, "name", None)) is str:
        owner, wanted = sys.modules.get(stored_attribute(error, "name")), stored_attribute(error, "name_from", None)
    else:
        return []
    if type(wanted) is not str:
        return []
    classes = class_mro(owner if is_a(owner, type) else type(owner)) or ()
    spaces = [list(class_dict(each).items()) for each in classes if class_flags(each) & HEAP_TYPE]
    if not spaces and not is_a(owner, ModuleType):
        return []
    # A slot counts only where it is filled.
    declared = [name for space in spaces for name, each in space if type(each) is not MemberDescriptorType]
    names = dict.fromkeys([*stored_attributes(owner), *declared])
    shown = [name for name in names if type(name) is str and name[:2] != "__" and name != wanted]
    wanted_parts = _parts(wanted)

    def distance(name: str) -> tuple[float, bool]:
        parts = _parts(name)
        return -len(parts & wanted_parts) / len(parts | wanted_parts), name[:1] == "_"

    return sorted(shown, key=distance)


def _parts(name: str) -> set[str]:
    """Each run of three letters."""
    letters = f" {name.replace('_', '').lower()} "
    return {letters[at : at + 3] for at in range(max(len(letters) - 2, 1))}
