"""What replies have in common, and how a typed reply becomes a line and a line a typed reply.

A field's declaration says when it is on the line:

- With no default, it is always there: `total: int`. If it may be unknown, it is `int | None`, and is then null.
- With a plain default, it is left out while it has that value: `library: bool = False`, `logs: list[str] = []`.
- `Maybe[T] = UNSET` is for a field whose absence means something else than null or empty does. A running program has
  no `locals`, a blocked one has null, and a function without variables has `{}`. UNSET is false, as those are.

A byte budget may take any field off a line, and `cut` then says so. Code that reads a reply should not have to doubt
every field because of that, so `read` leaves out an object that has lost a required field, and where it cannot leave
something out it puts an empty value in its place.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

import msgspec
import msgspec.inspect as types
from msgspec import UNSET, UnsetType

from langdebug.protocol.wire import Json, doc

_Value = TypeVar("_Value")
Maybe: TypeAlias = _Value | UnsetType

Cut = Annotated[dict[str, int], doc("For each field that was shortened, how much of it is missing.")]
File = Annotated[Maybe[str | None], doc("Relative to the program's starting folder if it lies under it.")]
Line = Annotated[Maybe[int | None], doc("Counted from 1.")]
Function = Annotated[Maybe[str | None], doc("The function's name.")]
SourceText = Annotated[Maybe[str | None], doc("The text of that line.")]


class Row(msgspec.Struct, omit_defaults=True):
    """An object inside a reply. A subclass's docstring is its description in the reference."""


class Trend(Row, kw_only=True):
    """How the variables developed over the last rounds of a loop or a recursion."""

    unchanged: Annotated[Maybe[dict[str, str]], doc("The variables that kept their value in every round.")] = UNSET
    changing: Annotated[Maybe[dict[str, list[str]]], doc("The last values of the others, oldest first.")] = UNSET


class RunWarning(Trend):
    """Something that the client should know, though the request succeeded."""

    kind: Annotated[str, doc("One of the warning kinds.")]
    message: Annotated[str, doc("What happened, in full.")]
    breakpoint: Annotated[int | None, doc("The id of the breakpoint or watch concerned.")] = None
    pid: Annotated[int | None, doc("The child process that it came from.")] = None
    name: Annotated[str | None, doc("`sandbox_refused`: the limit's name.")] = None
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    end_line: Annotated[int | None, doc("`long_call`: the loop's last line.")] = None
    cycle: Annotated[Maybe[list[str]], doc("`recursion`: the functions that call each other.")] = UNSET
    repeat: Annotated[int | None, doc("`recursion`: how often the cycle is on the stack.")] = None


class Reply(Row, kw_only=True):
    """The answer to a request, without the `type`, `id`, `cmd` and `session` that address it."""

    line_type: ClassVar[str] = "result"

    warnings: Annotated[list[RunWarning], doc("The warnings that this client has not been given yet.")] = []
    cut: Cut = {}


Shape = TypeVar("Shape", bound=msgspec.Struct)


def to_fields(row: msgspec.Struct) -> Json:
    """The fields as they go on a line. Those that every reply has come last."""
    fields: Json = msgspec.to_builtins(row)
    for name in Reply.__struct_fields__:
        if name in fields:
            fields[name] = fields.pop(name)
    return fields


def to_line(reply: Reply) -> Json:
    """The reply as a line that is addressed to no request."""
    return {"type": reply.line_type, **to_fields(reply)}


def recast(row: msgspec.Struct, shape: type[Shape]) -> Shape:
    """A new `shape` with the fields that it shares with `row`. Their values are not copied."""
    return shape(**{name: getattr(row, name) for name in shape.__struct_fields__ if name in row.__struct_fields__})


def read(line: Mapping[str, object], shape: type[Shape]) -> Shape:
    """The line as `shape`, even if a budget has cut it. Fields that the type does not have are ignored."""
    try:
        return msgspec.convert(line, shape)
    except msgspec.ValidationError:
        return msgspec.convert(_mended(line, _type_info(shape), is_needed=True), shape)


_type_info: Callable[[type], types.Type] = functools.cache(types.type_info)


def _mended(value: Any, kind: types.Type, is_needed: bool) -> Any:
    """A copy of `value` that has every required field, or UNSET for an object that lacks one and is not needed."""
    match kind, value:
        case types.Metadata(type=inner), _:
            return _mended(value, inner, is_needed)
        case types.UnionType(types=members), _:
            return functools.reduce(lambda so_far, member: _mended(so_far, member, is_needed), members, value)
        case types.ListType(item_type=inner), list():
            return [row for item in value if (row := _mended(item, inner, False)) is not UNSET]
        case types.DictType(value_type=inner), dict():
            return {key: row for key, item in value.items() if (row := _mended(item, inner, False)) is not UNSET}
        case types.StructType(fields=fields), dict():
            lost = {
                each.encode_name: _empty(each.type)
                for each in fields
                if each.required and each.encode_name not in value
            }
            if lost and not is_needed:
                return UNSET
            kept = {each.encode_name: each for each in fields if each.encode_name in value or each.required}
            mended = {name: _mended((value | lost)[name], each.type, each.required) for name, each in kept.items()}
            return {name: item for name, item in mended.items() if item is not UNSET}
    return value


def _empty(kind: types.Type) -> object:
    if isinstance(kind, types.Metadata):
        return _empty(kind.type)
    if isinstance(kind, types.UnionType):
        return None if kind.includes_none else _empty(kind.types[0])
    if isinstance(kind, types.LiteralType):
        return kind.values[0]
    scalars = {types.StrType: "", types.IntType: 0, types.FloatType: 0, types.BoolType: False, types.ListType: []}
    return scalars.get(type(kind), {})
