"""The result of `dump`."""

from typing import Annotated

import msgspec
from msgspec import UNSET

from langdebug.protocol.replies.base import Line, Maybe, Reply, Row
from langdebug.protocol.replies.frames import Library
from langdebug.protocol.wire import doc

Names = Maybe[list[str]]


class HeapTotal(Row):
    """A number of objects, and their size."""

    count: Annotated[int, doc("How many objects.")]
    bytes: Annotated[int, doc("Their size together.")]


class HeapType(Row):
    """The objects of one type or, with `since`, how they have grown."""

    name: Annotated[str, doc("The type.")]
    count: Annotated[int, doc("How many objects.")]
    bytes: Annotated[int, doc("Their size together.")]
    held_by: Annotated[Maybe[str | None], doc("For growth: the commonest path to the new objects.")] = UNSET


class HeapObject(Row):
    """One object, and what keeps it alive."""

    value: Annotated[str, doc("Its text.")]
    value_type: Annotated[str, doc("The name of its type.")]
    bytes: Annotated[int, doc("Its size.")]
    held_by: Annotated[str | None, doc("The shortest path to it.")]
    keeps_bytes: Annotated[int, doc("The size of the memory that it keeps alive, as a view does.")] = 0
    also_held_by: Annotated[list[str], doc("With `expr`: other paths to it.")] = []
    more_holders: Annotated[bool, doc("There are still more.")] = False


class Symbol(Row):
    """A name that a module binds."""

    name: Annotated[str, doc("The name, or `*` for a star import.")]
    kind: Annotated[str, doc("`function`, `class`, `variable` or `import`; in a recording, also `module`.")]
    file: Annotated[str, doc("The module's file.")]
    line: Line = UNSET
    origin: Annotated[str | None, doc("What was imported.")] = msgspec.field(default=None, name="from")
    unbound: Annotated[bool, doc("The module does not have the name now.")] = False
    count: Annotated[int, doc("How many names a star import brought.")] = 0


class Conflict(Row):
    """A name that hides or replaces another."""

    name: Annotated[str, doc("The name.")]
    kind: Annotated[str, doc("`redefined`, `star_import`, `shadowed_builtin`, `shadowed_module` or `loaded_twice`.")]
    message: Annotated[str, doc("The conflict in words.")]
    file: Annotated[str, doc("The file that causes it.")]
    line: Annotated[int | None, doc("The line that causes it.")] = None


class Module(Row):
    """A loaded module."""

    name: Annotated[str, doc("Its name.")]
    file: Annotated[str | None, doc("Its file.")]
    library: Library = False


class Dumped(Reply):
    """The globals, the heap, the symbols or the modules. Each field's description starts with the dump that has it."""

    message: Annotated[str | None, doc("With `since`: that there was no earlier dump to compare with.")] = None
    total: Annotated[int | HeapTotal | None, doc("Heap: all the objects. Otherwise the number of rows.")] = None
    before: Annotated[dict[str, str], doc("Globals, with `since`: the old text of those that changed.")] = {}
    unchanged: Annotated[int, doc("Globals, with `since`: how many were left out for being the same.")] = 0
    added: Annotated[Names, doc("Globals, with `since`: the new names.")] = UNSET
    changed: Annotated[Names, doc("Globals, with `since`: the names whose value has changed.")] = UNSET
    removed: Annotated[Names, doc("Globals, with `since`: the names that have gone.")] = UNSET
    in_place: Annotated[list[str], doc("Globals, with `since`: those that changed without being rebound.")] = []
    partly_compared: Annotated[
        list[str], doc("Globals, with `since`: those too large, or too hidden in C, to compare.")
    ] = []
    globals: Annotated[Maybe[dict[str, str]], doc("Globals: each name and its text.")] = UNSET
    types: Annotated[Maybe[list[HeapType]], doc("Heap: the largest first.")] = UNSET
    unmeasured: Annotated[list[str], doc("Heap: the types whose native memory is not counted.")] = []
    objects: Annotated[Maybe[list[HeapObject]], doc("Heap, with `of` or `expr`: single objects.")] = UNSET
    conflicts: Annotated[Maybe[list[Conflict]], doc("Symbols: names that hide or replace others.")] = UNSET
    symbols: Annotated[Maybe[list[Symbol]], doc("Symbols: what the modules define and import.")] = UNSET
    modules: Annotated[Maybe[list[Module]], doc("Modules: the project's come first.")] = UNSET
