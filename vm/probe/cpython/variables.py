"""Reads and writes a frame's variables.

Before 3.13, `f_locals` is a copy that keeps objects alive and is written back over later changes; on 3.13.0 it can
crash. There the frame's slots are used directly.
"""

from __future__ import annotations

import sys
from types import CellType, FunctionType, ModuleType

from langdebug.protocol.rules.cells import is_ipythons

from ..values.attributes import class_module, class_name, is_a
from . import c_api, layout
from .bytecode import CO_OPTIMIZED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_VERSION = sys.version_info[:3]
_HAS_PROXY = _VERSION >= (3, 13)
_locals_to_fast = None if _HAS_PROXY else c_api.c_function("PyFrame_LocalsToFast", "i", "Oi")


def uses_slots(code: CodeType) -> bool:
    if not layout.READABLE or not code.co_flags & CO_OPTIMIZED:
        return False
    return (3, 11) <= _VERSION < (3, 13) or (_VERSION == (3, 13, 0) and bool(code.co_cellvars))


def variables_of(frame: FrameType, is_settled: bool = True) -> dict[str, Any]:
    """The bound variables, in a new dict. A frame is settled unless its thread may be running."""
    code = frame.f_code
    if uses_slots(code) and (is_settled or _HAS_PROXY):
        first, cells = layout.first_slot(frame), code.co_cellvars + code.co_freevars
        found: dict[str, Any] = {}
        for index, name in enumerate(layout.slot_names(code)):
            value = layout.value_of(layout.words[first + index])
            if type(value) is CellType and name in cells:
                try:
                    value = value.cell_contents
                except ValueError:
                    continue
            if value is not layout.EMPTY:
                found.setdefault(name, value)
        return found
    namespace = frame.f_locals
    if is_a(namespace, dict):
        return {name: value for name, value in list(dict.items(namespace)) if type(name) is str}
    if class_name(type(namespace)) != "FrameLocalsProxy":  # A class's custom namespace, which only its code can read.
        return {}
    # In a module's inlined comprehension the proxy has only the comprehension's variables.
    items = [*(frame.f_globals.items() if code.co_name == "<module>" else ()), *namespace.items()]
    return {name: value for name, value in items if type(name) is str}


def glimpse_variables(frame: FrameType) -> dict[str, Any]:
    """Those of a function whose thread is running, which leaves no copy of them in the frame. Empty if that is unsafe.

    The GIL can change hands between two slots, but not within the one expression that finds a slot and reads it.
    """
    code, found = frame.f_code, {}
    if not layout.READABLE or not code.co_flags & CO_OPTIMIZED or (_HAS_PROXY and uses_slots(code)):
        return {}
    if _HAS_PROXY:
        return variables_of(frame)
    words, objects, (pointer, first) = layout.words, layout.objects, layout.way_to_slots(frame)
    for index, name in enumerate(code.co_varnames):
        try:
            value = objects[(words[pointer] >> 3) + first + index]
            found[name] = value.cell_contents if type(value) is CellType and name in code.co_cellvars else value
        except ValueError:  # It is unbound.
            pass
    return found


def shown_variables(frame: FrameType, is_settled: bool = True) -> dict[str, Any]:
    """Without the compiler's and pytest's own variables and, outside functions, without imports and definitions."""
    found = variables_of(frame, is_settled)
    if frame.f_code.co_flags & CO_OPTIMIZED:
        return {name: value for name, value in found.items() if name.isidentifier() and name != "__class__"}
    return {name: value for name, value in found.items() if not is_noise(name, value) and not is_ipythons(name, found)}


def is_noise(name: str, value: Any) -> bool:
    if not name.isidentifier() or (name.startswith("__") and name.endswith("__")) or is_a(value, ModuleType):
        return True
    if is_a(value, type):
        return class_name(value) == name
    if type(value) is FunctionType or type(value) is type(len):
        return bool(value.__name__ == name)
    return class_module(type(value)) in ("typing", "__future__")


def assign(frame: FrameType, name: str, value: object) -> bool:
    """Rebinds one of a function's variables. False if this build has no way to."""
    code = frame.f_code
    if uses_slots(code) and _VERSION >= (3, 12):
        index = layout.slot_names(code).index(name)
        held = layout.value_of(layout.words[layout.first_slot(frame) + index])
        if type(held) is CellType and name in code.co_cellvars + code.co_freevars:
            held.cell_contents = value
        else:
            layout.write_slot(frame, index, value)
    elif _HAS_PROXY:
        frame.f_locals[name] = value
    elif _locals_to_fast is not None:
        frame.f_locals[name] = value
        _locals_to_fast(frame, 0)
    else:
        return False
    return True


def settle_copies(frame: FrameType) -> None:
    """Call this as a thread leaves a stop in this frame.

    Before 3.11, tracing and looking leave an `f_locals` copy in a frame, which keeps deleted values alive. Python also
    writes the stopped frame's copy back as the callback returns, which would undo changes that were made to cells.
    """
    if _VERSION >= (3, 11) and (layout.READABLE or _VERSION >= (3, 12)):
        return
    frame.f_locals  # noqa: B018 - brings the copy up to date
    if _VERSION >= (3, 11) or not layout.READABLE:
        return
    if _is_copy_unused(frame):
        layout.drop_locals_copy(frame)
    caller = frame.f_back
    while caller is not None:
        if _is_copy_unused(caller):  # It is only emptied, because a C function that it is calling may point to it.
            layout.locals_copy(caller).clear()
        caller = caller.f_back


def _is_copy_unused(frame: FrameType) -> bool:
    """Whether there is a copy that the program neither holds, from `locals()`, nor has added names to, with `exec`."""
    copy = layout.locals_copy(frame) if frame.f_code.co_flags & CO_OPTIMIZED else None
    # The three references are the frame's, this variable's and the argument's.
    return type(copy) is dict and sys.getrefcount(copy) == 3 and copy.keys() <= set(layout.slot_names(frame.f_code))
