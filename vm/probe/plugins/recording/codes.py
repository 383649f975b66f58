"""Which code is recorded, and what the trace and the recorders need to know about each code object."""

from __future__ import annotations

import os

from ...cpython import layout
from ...cpython.bytecode import CO_OPTIMIZED, listing_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ...program.files import File

# Marks on an instruction. native/recorder/bytecode.h has the same numbers.
AGAIN, RETURNS, YIELDS, STARTS = 1, 2, 4, 8
# Where a frame's variables are, besides its slots.
FUNCTION, MODULE, CLASS_BODY = range(3)
# The variable that holds a class body's namespace.
NAMESPACE = "<namespace>"
_GLOBAL_OPS = ("_GLOBAL", "_NAME", "_OR_GLOBALS")
_VARARGS, _VARKEYWORDS = 0x4, 0x8
COROUTINE = 0x80 | 0x200


class Scope:
    """A pattern is a module's name, which covers its submodules, the path of a file or folder, or a `<name>`."""

    def __init__(self, include: list[str], exclude: list[str], folder: str) -> None:
        self._include, self._exclude = (
            [(each, os.path.realpath(os.path.join(folder, each))) for each in patterns]
            for patterns in (include, exclude)
        )

    def has(self, file: File, module: str) -> bool:
        def matches(patterns: list[tuple[str, str]]) -> bool:
            return any(
                f"{module}.".startswith(f"{name}.") or f"{file.path}/".startswith(f"{path.rstrip('/')}/")
                for name, path in patterns
            )

        if file.is_probe or matches(self._exclude):
            return False
        if file.path.startswith("<"):
            return any(name == file.path for name, _ in self._include)
        return file.is_project or matches(self._include)


def is_starting(frame: FrameType) -> bool:
    """Whether a module's frame has yet to run its first line."""
    return frame.f_lasti <= 0 or not frame.f_lineno


def scope_kind(code: CodeType) -> int:
    return FUNCTION if code.co_flags & CO_OPTIMIZED else MODULE if code.co_name == "<module>" else CLASS_BODY


def slot_names(code: CodeType) -> list[str | None]:
    """None for a slot that is not shown. A name that two slots have gets `#2` the second time."""
    names: list[Any] = list(layout.slot_names(code))
    # Before 3.11 an argument that is a cell has two slots, and the first is empty.
    if not hasattr(code, "co_qualname"):
        names = [None if name in code.co_cellvars else name for name in code.co_varnames]
        names += [*code.co_cellvars, *code.co_freevars]
    return [
        None if not name or not name.isidentifier() or name == "__class__" else name + "#2" * (name in names[:index])
        for index, name in enumerate(names)
    ]


def global_names(code: CodeType) -> list[str]:
    listing = listing_of(code)
    shift = int(hasattr(code, "co_qualname"))
    found = {
        code.co_names[listing.args[offset] >> (shift if op == "LOAD_GLOBAL" else 0)]: None
        for offset, op in listing.ops.items()
        if op.endswith(_GLOBAL_OPS) and op != "IMPORT_NAME"
    }
    return list(found)


def marks(code: CodeType) -> bytes:
    """One byte for each two of the bytecode, after one for the offset of a frame that has not started."""
    listing = listing_of(code)
    found = bytearray(len(code.co_code) // 2 + 1)
    found[0] = STARTS
    for offset, op in listing.ops.items():
        is_yield = op == "YIELD_VALUE" or listing.ops.get(offset + 2) == "YIELD_FROM"
        found[offset // 2 + 1] = (
            AGAIN * (not listing.begins_line(offset))
            | RETURNS * (op == "RETURN_VALUE")
            | YIELDS * is_yield
            | STARTS * (offset < listing.entry)
        )
    return bytes(found)


def definition(code: CodeType, kind: int, names: list[str | None]) -> dict[str, object]:
    """The fields of a `code` record that need no look at the bytecode."""
    count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & _VARARGS)
    count += bool(code.co_flags & _VARKEYWORDS)
    return {
        "function": code.co_name,
        "kind": ("function", "module", "class")[kind],
        "line": code.co_firstlineno,
        "arguments": [name for name in code.co_varnames[:count] if name.isidentifier()],
        "variables": [name for name in names if name],
        "cells": [*code.co_cellvars, *code.co_freevars],
    }


def instruction_fields(code: CodeType) -> dict[str, object]:
    """The fields `instructions` and `spans`, for the Python recorder."""
    listing = listing_of(code)
    rows = [[offset, op, listing.lines.get(offset)] for offset, op in listing.ops.items()]
    if not hasattr(code, "co_positions"):
        return {"instructions": rows}
    places = list(code.co_positions())
    spans = [places[offset // 2] if offset in listing.lines else None for offset in listing.ops]
    return {"instructions": rows, "spans": [None if span is None or None in span else span for span in spans]}
