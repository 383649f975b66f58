"""Reads a frame's slots from the interpreter's memory. What differs between versions there is in this file.

Only a frame whose thread is waiting in the probe, or that has finished, may be read: any other can move meanwhile.
"""

from __future__ import annotations

import sys

from . import c_api

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from types import CodeType, FrameType
    from typing import Any

_VERSION = sys.version_info[:2]
# In words. The frame object holds the operand stack itself before 3.11, and later points to the interpreter's frame.
_OLD_LOCALS, _OLD_STACK_BASE, _OLD_STACK_TOP, _OLD_STACK_DEPTH = 7, 8, 9, 10
_INTERPRETER_FRAME = 3
_STACK_TOP = 8
_TAGGED = _VERSION >= (3, 14)
_FIRST_SLOT = 10 if _TAGGED else 9
_TAG_BITS, _INTEGER_TAG = 3, 3
_TYPE_FLAGS, _IMMUTABLE_TYPE, _HEAP_TYPE = 21, 1 << 8, 1 << 9

# An empty slot: an unbound variable, or the NULL beside a callable.
EMPTY = object()
# 3.12 and 3.13 save the stack's top at line events only.
NEEDS_DERIVED_HEIGHT = (3, 12) <= _VERSION <= (3, 13)

words: Any = c_api.memory_as("L") if c_api.AVAILABLE and sys.maxsize > 1 << 32 else None
# The same memory as references, on 3.11 to 3.13. Reading an empty slot raises ValueError.
objects: Any = None if words is None else c_api.memory_as("O")


def slot_names(code: CodeType) -> tuple[str, ...]:
    own = code.co_varnames
    return own + tuple(name for name in code.co_cellvars if name not in own) + code.co_freevars


def _word(address: int, index: int) -> int:
    word: int = words[(address >> 3) + index - 1]
    return word


def _signed(word: int, bits: int) -> int:
    word &= (1 << bits) - 1
    return word - (1 << bits) if word >> (bits - 1) else word


def first_slot(frame: FrameType) -> int:
    """The index in `words` of the frame's first variable. From 3.11."""
    index: int = (words[(id(frame) >> 3) + _INTERPRETER_FRAME - 1] >> 3) + _FIRST_SLOT - 1
    return index


def way_to_slots(frame: FrameType) -> tuple[int, int]:
    """The index in `words` of a pointer, and what to add to the index that this points to, for the first variable."""
    if _VERSION >= (3, 11):
        return (id(frame) >> 3) + _INTERPRETER_FRAME - 1, _FIRST_SLOT - 1
    code = frame.f_code
    return (id(frame) >> 3) + _OLD_STACK_BASE - 1, -len(code.co_varnames + code.co_cellvars + code.co_freevars) - 1


# What `first_slot` does, as source text, for a condition's hot path, where a call would cost as much as all the rest.
FIRST_SLOT_SOURCE = f"(__words__[(__id__(__frame__) >> 3) + {_INTERPRETER_FRAME - 1}] >> 3) + {_FIRST_SLOT - 1}"


def value_of(word: int) -> Any:
    if _TAGGED:
        if word & _TAG_BITS == _INTEGER_TAG:
            return _signed(word, 64) >> 2
        word &= ~_TAG_BITS
    return c_api.object_at(word) if word else EMPTY


def write_slot(frame: FrameType, index: int, value: object) -> None:
    """On 3.11 to 3.13, where slots are plain references."""
    position = first_slot(frame) + index
    old = value_of(words[position])
    c_api.add_reference(value)
    words[position] = id(value)
    if old is not EMPTY:
        c_api.drop_reference(old)


def locals_copy(frame: FrameType) -> Any:
    """Before 3.11: the frame's `f_locals` as it is, without bringing it up to date, or EMPTY if there is none."""
    return value_of(_word(id(frame), _OLD_LOCALS))


def drop_locals_copy(frame: FrameType) -> None:
    """Before 3.11, for a frame that has one."""
    copy = locals_copy(frame)
    words[(id(frame) >> 3) + _OLD_LOCALS - 1] = 0
    c_api.drop_reference(copy)


def set_on_builtin_type(kind: type, name: str, value: object) -> None:
    """For a moment the type is made to look like a class that may be changed."""
    position, flags = (id(kind) >> 3) + _TYPE_FLAGS - 1, kind.__flags__
    if words[position] == flags:
        toggled = _HEAP_TYPE if _VERSION < (3, 10) else _IMMUTABLE_TYPE
        words[position] ^= toggled
        try:
            setattr(kind, name, value)
        finally:
            words[position] ^= toggled


def _stack_words(frame: FrameType, height: int | None) -> list[int] | None:
    if _VERSION < (3, 11):
        base = _word(id(frame), _OLD_STACK_BASE)
        bottom = (base >> 3) - 1
        if _VERSION == (3, 9):
            height = (_word(id(frame), _OLD_STACK_TOP) - base) >> 3
        else:
            height = _signed(_word(id(frame), _OLD_STACK_DEPTH), 32)
    else:
        first, variables = first_slot(frame), len(slot_names(frame.f_code))
        bottom = first + variables
        if height is None:
            top = words[first - _FIRST_SLOT + _STACK_TOP]
            height = (top >> 3) - 1 - bottom if _TAGGED else _signed(top, 32) - variables
    if not 0 <= height <= frame.f_code.co_stacksize:
        return None
    return [words[bottom + index] for index in range(height)]


def operand_stack(frame: FrameType, height: int | None = None) -> list[Any] | None:
    """Bottom first, for a frame that is at a line or instruction event. None where it cannot be read."""
    found = _stack_words(frame, height) if READABLE else None
    return None if found is None else [value_of(word) for word in found]


def _self_test() -> bool:
    """Looks for known objects in a suspended generator's frame, comparing addresses and following none unchecked."""
    if words is None or not (3, 9) <= _VERSION <= (3, 15) or hasattr(sys, "getobjects") or "t" in sys.abiflags:
        return False

    def sample(variable: object, operand: object) -> Generator[None, None, list[object]]:
        return [operand, variable, (yield)]

    variable, operand = object(), object()
    generator: Any = sample(variable, operand)
    next(generator)
    frame = generator.gi_frame
    if _VERSION >= (3, 11):
        inside = _word(id(frame), _INTERPRETER_FRAME) - id(generator)
        if not 0 < inside < 256 or words[first_slot(frame)] & ~_TAG_BITS != id(variable):
            return False
    elif not 0 < _word(id(frame), _OLD_STACK_BASE) - id(frame) < 1024:
        return False
    return [word & ~_TAG_BITS for word in _stack_words(frame, None) or ()] == [id(operand), id(variable)]


READABLE = _self_test()
