"""The variables and attributes that a line mentions, found in its bytecode, and their values."""

from __future__ import annotations

import sys
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType

from ...cpython.bytecode import listing_of
from ...cpython.layout import slot_names
from ...values.attributes import MISSING, class_attribute, is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    Path = tuple[str, ...]

_DEFINITIONS = (type, ModuleType, FunctionType, BuiltinFunctionType, MethodType, staticmethod, classmethod)
_ATTRIBUTE_OPS = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")
# These stand between an object and the use of its attribute.
_PASSING_OPS = ("EXTENDED_ARG", "COPY", "DUP_TOP")
# From these versions on, the lowest bit of the argument is a flag.
_HAS_FLAG = {"LOAD_GLOBAL": (3, 11), "LOAD_ATTR": (3, 12)}


def paths_from(code: CodeType, offset: int) -> dict[Path, bool]:
    """What the instructions from `offset` to the next line mention, as a name and its attributes.

    Each has whether it is stored to, and those that are come first.
    """
    listing = listing_of(code)
    line = listing.lines.get(offset)
    mentions: list[tuple[bool, Path]] = []
    is_open = False
    for at in range(offset, len(code.co_code), 2):
        op = listing.ops.get(at)
        if op is None or op in _PASSING_OPS:
            continue
        if listing.lines.get(at, line) != line:
            break
        arg = listing.args[at] >> (sys.version_info >= _HAS_FLAG.get(op, (4,)))
        if op in _ATTRIBUTE_OPS and is_open:
            mentions[-1] = op == "STORE_ATTR", (*mentions[-1][1], code.co_names[arg])
            is_open = op == "LOAD_ATTR"
        else:
            found = _variables(code, op, arg)
            mentions += found
            is_open = bool(found) and not found[-1][0]
    mentions.sort(key=lambda mention: not mention[0])
    return {path: (True, path) in mentions for _, path in mentions if path[0].isidentifier()}


def _variables(code: CodeType, op: str, arg: int) -> list[tuple[bool, Path]]:
    """Each with whether it is stored. From 3.13 one instruction may have two, as STORE_FAST_LOAD_FAST has."""
    verbs = [word == "STORE" for word in op.split("_") if word in ("LOAD", "STORE")]
    if not verbs or op == "LOAD_FAST_AND_CLEAR":
        return []
    if op.endswith(("_GLOBAL", "_NAME")):
        return [(verbs[0], (code.co_names[arg],))]
    if "_DEREF" in op and sys.version_info < (3, 11):
        return [(verbs[0], ((code.co_cellvars + code.co_freevars)[arg],))]
    if "_DEREF" in op or "_FAST" in op:
        slots = [arg] if len(verbs) == 1 else [arg >> 4, arg & 15]
        return [(verb, (slot_names(code)[slot],)) for verb, slot in zip(verbs, slots)]
    return []


def value_at(path: Path, first: object) -> tuple[Path, object]:
    """Follows stored attributes from `first`, the value of the path's name, and gives MISSING for nothing to show.

    At a method it stops with the object, which the call may have changed. A property is not run, so it gives nothing.
    """
    value = first
    for length, name in enumerate(path[1:], 1):
        if value is MISSING:
            break
        inner = stored_attribute(value, name)
        if inner is MISSING and callable(class_attribute(type(value), name, None)):
            path = path[:length]
            break
        value = inner
    is_definition = is_a(value, _DEFINITIONS) or (
        callable(value) and stored_attribute(value, "__wrapped__") is not MISSING
    )
    return path, MISSING if is_definition else value
