"""The command table, and the descriptions that `help` and the reference make from it."""

import functools
import inspect
from typing import NamedTuple

import msgspec
import msgspec.inspect as types

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.replies.sessions import HelpText
from langdebug.protocol.requests import inspection, recordings, retrying, running, sessions, stopping, ui
from langdebug.protocol.requests.base import Request
from langdebug.protocol.wire import PROTOCOL_VERSION

COMMANDS: dict[str, type[Request]] = {
    row.cmd: row
    for module in (sessions, stopping, running, inspection, retrying, ui, recordings)
    for row in vars(module).values()
    if isinstance(row, type) and issubclass(row, Request) and row.__module__ == module.__name__ and "cmd" in vars(row)
}
_BY_ANY_NAME = {name: row for row in COMMANDS.values() for name in (row.cmd, *row.aliases)}
COMMON_FIELDS = Request.__struct_encode_fields__

_TYPE_NAMES: dict[type, str] = {
    types.BoolType: "boolean",
    types.IntType: "integer",
    types.FloatType: "number",
    types.StrType: "string",
    types.ListType: "list",
    types.DictType: "object",
    types.StructType: "object",
}


class Field(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    choices: tuple[str, ...]
    required: bool
    default: object
    description: str

    @property
    def type_text(self) -> str:
        return " or ".join(self.choices or self.kinds)


def find_command(name: str) -> type[Request]:
    """The command with this name or alias, in any letter case and with `-` for `_`."""
    spelled = name.strip().lower().replace("-", "_")
    if spelled not in _BY_ANY_NAME:
        hint = suggest(spelled, COMMANDS, "`help` lists the commands.")
        raise ProtocolError("unknown_command", f"There is no command `{name[:80]}`.", hint)
    return _BY_ANY_NAME[spelled]


@functools.cache
def fields_of(struct: type[msgspec.Struct]) -> dict[str, Field]:
    """The fields of a request or a reply, by their names on a line."""
    info = types.type_info(struct)
    assert isinstance(info, types.StructType)
    return {field.encode_name: _describe_field(field) for field in info.fields}


def _describe_field(field: types.Field) -> Field:
    description = ""
    if isinstance(field.type, types.Metadata):
        description = (field.type.extra_json_schema or {}).get("description", "")
    members = _members(field.type)
    choices = tuple(str(value) for each in members if isinstance(each, types.LiteralType) for value in each.values)
    kinds = tuple(dict.fromkeys(_TYPE_NAMES.get(type(each), "string") for each in members))
    default = None if field.default is msgspec.NODEFAULT else field.default
    return Field(field.encode_name, kinds, choices, field.required, default, description)


def _members(kind: types.Type) -> list[types.Type]:
    if isinstance(kind, types.Metadata):
        return _members(kind.type)
    if isinstance(kind, types.UnionType):
        return [member for each in kind.types for member in _members(each)]
    return [] if isinstance(kind, types.NoneType) else [kind]


def summary_and_details(command: type[Request]) -> tuple[str, str]:
    """The first line of the command's docstring, and the rest as one paragraph."""
    summary, _, details = inspect.cleandoc(command.__doc__ or "").partition("\n\n")
    return summary, " ".join(details.split())


def usage(command: type[Request]) -> str:
    """Its short form, as in `inspect [EXPR]`."""
    fields = fields_of(command)
    words = [name.upper() if fields[name].required else f"[{name.upper()}]" for name in command.positional]
    return " ".join([command.cmd, *words])


def help_on(name: str | None) -> HelpText:
    """The answer to `help`: the description of one command, or for None the list of all."""
    if name is None:
        hint = 'Send {"cmd": …} or the short form: `break app.py:12 if n < 0`. `help COMMAND` gives its fields.'
        return HelpText(PROTOCOL_VERSION, {each.cmd: summary_and_details(each)[0] for each in COMMANDS.values()}, hint)
    command = find_command(name)
    return HelpText(
        command=command.cmd,
        summary=" ".join(summary_and_details(command)).strip(),
        usage=usage(command),
        aliases=list(command.aliases),
        example=command.example or None,
        fields={
            field.name: f"{field.type_text}{', required' if field.required else ''}: {field.description}"
            for field in fields_of(command).values()
            if field.name not in COMMON_FIELDS
        },
    )
