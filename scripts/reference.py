"""Writes docs/reference.md and docs/protocol.schema.json from the types. A test fails when either is stale."""

import inspect
import json
from pathlib import Path

import msgspec
import msgspec.inspect as types

from langdebug.protocol.commands import COMMANDS, COMMON_FIELDS, Field, fields_of, summary_and_details, usage
from langdebug.protocol.errors import ERROR_CODES
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.replies.errors import ErrorReply
from langdebug.protocol.replies.reports import Scene
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.testing import TestReport
from langdebug.protocol.requests.base import Paged, Reading, Request, Running
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.sandboxing import SandboxOptions
from langdebug.protocol.schema import schema
from langdebug.protocol.warning_kinds import WARNING_KINDS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
SCHEMA = PAGE.with_name("protocol.schema.json")
# Fields that many commands have are listed once, under these names.
_GROUPS: dict[str, type[Request]] = {"paging": Paged, "frame": Reading, "running": Running}
_SCALARS = {types.BoolType: "boolean", types.IntType: "integer", types.FloatType: "number", types.StrType: "string"}


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _fields(fields: list[Field]) -> str:
    def default(field: Field) -> str:
        return "required" if field.required else "" if field.default is None else f"`{json.dumps(field.default)}`"

    rows = [[f"`{each.name}`", each.type_text, default(each), each.description] for each in fields]
    return _table(["field", "type", "default", "meaning"], rows)


def _own_fields(struct: type[msgspec.Struct], *bases: type[Request]) -> list[Field]:
    inherited = {name for base in bases for name in fields_of(base)}
    return [field for name, field in fields_of(struct).items() if name not in inherited]


class _ReplyTypes:
    """Describes the reply types, and every type that one of them holds."""

    def __init__(self) -> None:
        self._mentioned: dict[type, None] = {}

    def link(self, shape: type) -> str:
        self._mentioned[shape] = None
        return f"[{shape.__name__}](#{shape.__name__.lower()}-object)"

    def sections(self) -> list[str]:
        """A section for each type that has been linked to, in alphabetical order."""
        described: dict[type, list[str]] = {}
        while missing := [shape for shape in self._mentioned if shape not in described]:
            described |= {shape: self._section(shape) for shape in missing}
        assert len({shape.__name__ for shape in described}) == len(described), "two reply types have one name"
        return [block for shape in sorted(described, key=lambda shape: shape.__name__) for block in described[shape]]

    def fields(self, shape: type, base: type | None = None) -> list[str]:
        """A table of the fields that `shape` has and `base` does not, if there are any."""
        info, known = types.type_info(shape), fields_of(base) if base else {}
        assert isinstance(info, types.StructType)
        rows = [
            [f"`{each.encode_name}`", self._name(each.type), "yes" * each.required, described.description]
            for each, described in zip(info.fields, fields_of(shape).values(), strict=True)
            if each.encode_name not in known
        ]
        return [_table(["field", "type", "always", "meaning"], rows)] if rows else []

    def _section(self, shape: type) -> list[str]:
        text = " ".join(inspect.cleandoc(shape.__doc__ or "").split())
        base = next((each for each in (ProgramState, Reply) if each is not shape and issubclass(shape, each)), None)
        if base is ProgramState:
            text += f" It has the fields of {self.link(base)} too."
        return [f"### {shape.__name__} object", text, *self.fields(shape, base)]

    def _name(self, kind: types.Type) -> str:
        match kind:
            case types.Metadata():
                return self._name(kind.type)
            case types.UnionType():
                names = list(map(self._name, kind.types))
                # The comma keeps "list of string, or null" from being read as a list that may hold nulls.
                return (", or " if names[0].startswith(("list", "map")) else " or ").join(names)
            case types.LiteralType():
                return " or ".join(f"`{value}`" for value in kind.values)
            case types.ListType():
                return f"list of {self._name(kind.item_type)}"
            case types.DictType():
                return f"map to {self._name(kind.value_type)}"
            case types.StructType():
                return self.link(kind.cls)
            case types.NoneType():
                return "null"
        return _SCALARS.get(type(kind), "anything")


def _command(command: type[Request], replies: _ReplyTypes) -> list[str]:
    groups = {name: base for name, base in _GROUPS.items() if issubclass(command, base)}
    facts = [f"Short form: `{usage(command)}`" + (f", as in `{command.example}`." if command.example else ".")]
    if command.aliases:
        facts.append(f"Also {', '.join(f'`{alias}`' for alias in command.aliases)}.")
    if len(command.statuses) < 3:
        facts.append(f"When {' or '.join(sorted(command.statuses, reverse=True))}.")
    if groups:
        facts.append(f"Takes the {' and '.join(groups)} fields.")
    facts.append(f"Answered by {replies.link(command.reply)}.")
    own = _own_fields(command, Request, *groups.values())
    text = " ".join(summary_and_details(command)).strip()
    return [f"### {command.cmd}", text, " ".join(facts), *([_fields(own)] if own else [])]


def reference() -> str:
    replies = _ReplyTypes()
    blocks = [
        "# Reference",
        "Every command, reply, error code and warning kind. [The protocol](protocol.md) explains lines and states.\n"
        f"`scripts/reference.py` writes this page, and [a JSON Schema]({SCHEMA.name}) of the lines, from the types.",
        "## Shared fields",
        "Every request:",
        _fields([fields_of(Request)[name] for name in COMMON_FIELDS]),
        "The frame fields:",
        _fields(_own_fields(Reading, Request)),
        "The paging fields:",
        _fields(_own_fields(Paged, Reading)),
        "The running fields. These commands are answered by a state:",
        _fields(_own_fields(Running, Request)),
        "## Commands",
        *(block for command in COMMANDS.values() for block in _command(command, replies)),
        "## Objects in `launch`",
        "`record`:",
        _fields(_own_fields(RecordOptions)),
        "`sandbox`:",
        _fields(_own_fields(SandboxOptions)),
        "## Replies",
        f"A line whose `type` is `state` is a {replies.link(ProgramState)}, one whose `type` is `error` a "
        f"{replies.link(ErrorReply)}, and one whose `type` is `result` the object that its command names. "
        f"`lang snapshot --json` prints a {replies.link(Scene)}, and `lang test --json` a {replies.link(TestReport)}.",
        "A field is left out when it is empty or does not apply, unless its table says that it is always there. "
        "A small budget can take off any field, and `cut` then says so. "
        "Beside `type`, `id`, `cmd` and `session`, every reply may have:",
        *replies.fields(Reply),
        *replies.sections(),
        "## Error codes",
        _table(["code", "meaning"], [[f"`{code}`", text] for code, text in ERROR_CODES.items()]),
        "## Warning kinds",
        _table(["kind", "meaning"], [[f"`{kind}`", text] for kind, text in WARNING_KINDS.items()]),
    ]
    return "\n\n".join(blocks) + "\n"


def schema_text() -> str:
    """With one field on each line, so that a change to a type is a short diff."""

    def spread(value: object, levels: int, indent: str) -> str:
        if not isinstance(value, dict) or not value or not levels:
            return json.dumps(value, ensure_ascii=False)
        items = [f'{indent} "{key}": {spread(item, levels - 1, indent + " ")}' for key, item in value.items()]
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"

    return spread(schema(), 4, "") + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
    SCHEMA.write_text(schema_text(), encoding="utf-8")
