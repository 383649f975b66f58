"""What replies have in common, and how a typed reply becomes a line and a line a typed reply.

A field's declaration says when it is on the line:

- With no default, it is always there: `total: int`. If it may be unknown, it is `int | None`, and is then null.
- With a plain default, it is left out while it has that value: `library: bool = False`, `logs: list[str] = []`.
- `Maybe[T] = UNSET` is for a field whose absence means something else than null or empty does. A running program has
  no `locals`, a blocked one has null, and a function without variables has `{}`. UNSET is false, as those are.

A byte budget may take any field off a line, and `cut` then says so. `read` puts an empty value in the place of such a
field, so code that reads a reply can rely on its type.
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
    """The line as `shape`. Fields that the type does not have are ignored, and those that were cut off are empty."""
    try:
        return msgspec.convert(line, shape)
    except msgspec.ValidationError:
        return msgspec.convert(_padded(line, _type_info(shape)), shape)


_type_info: Callable[[type], types.Type] = functools.cache(types.type_info)


def _padded(value: Any, kind: types.Type) -> Any:
    """A copy of `value` in which each required field that is missing has an empty value."""
    if isinstance(kind, types.Metadata):
        return _padded(value, kind.type)
    if isinstance(kind, types.UnionType):
        for member in kind.types:
            value = _padded(value, member)
    elif isinstance(kind, types.ListType) and isinstance(value, list):
        return [_padded(item, kind.item_type) for item in value]
    elif isinstance(kind, types.DictType) and isinstance(value, dict):
        return {key: _padded(item, kind.value_type) for key, item in value.items()}
    elif isinstance(kind, types.StructType) and isinstance(value, dict):
        return {
            field.encode_name: _padded(value.get(field.encode_name, _empty(field.type)), field.type)
            for field in kind.fields
            if field.required or field.encode_name in value
        }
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
