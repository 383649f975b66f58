"""The JSON Schema of every line of the protocol, made from the request and reply types.

msgspec describes the types themselves. This adds what stands around them on a line: a request's `cmd`, and a reply's
`type`, `id`, `cmd` and `session`.

A budget may take any field off a reply, and the line then has `cut`. So each reply type has two definitions. The one
under its own name gives the fields' types, and holds for every line. The one that ends in `.whole` says which fields
are required, and holds for lines without `cut`.
"""

import re
from typing import Any

import msgspec

from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.replies.errors import ErrorReply
from langdebug.protocol.replies.reports import Scene
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.testing import TestReport
from langdebug.protocol.wire import PROTOCOL_VERSION, Json

_PREFIX = "#/$defs/"
_ADDRESS = {"id": {"type": ["number", "string"]}, "session": {"type": "string"}}
_WHEN_PAUSED = ["line", "ip", "op", "stack", "registers", "call_stack", "locals", "stdout"]


def schema() -> Json:
    """Replies may gain fields in later releases, so they are open. Requests are not, as the parser is not."""
    definitions = _Definitions()
    definitions.add_requests()
    definitions.add_replies()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A line of langdebug's protocol, version {PROTOCOL_VERSION}",
        "anyOf": [_reference("request"), _reference("reply")],
        "$defs": definitions.named,
    }


class _Definitions:
    def __init__(self) -> None:
        self.named: Json = {}

    def add_requests(self) -> None:
        found = msgspec.json.schema_components(COMMANDS.values())[1]
        for command in COMMANDS.values():
            own = found[command.__name__]
            properties = {"cmd": {"enum": [command.cmd, *command.aliases]}, **own["properties"]}
            self._add(f"request.{command.cmd}", own | {"properties": properties, "required": ["cmd", *own["required"]]})
        self._add_choice("request")
        # Only the types that stand inside a request, such as a breakpoint of `launch`, are needed by themselves too.
        for name in sorted(set(re.findall(rf"{re.escape(_PREFIX)}(\w+)", str(found)))):
            self._add(name, found[name])

    def add_replies(self) -> None:
        answered_by: dict[type[Reply], list[str]] = {}
        for command in COMMANDS.values():
            answered_by.setdefault(command.reply, []).append(command.cmd)
        found = msgspec.json.schema_components([*answered_by, ErrorReply, Scene, TestReport])[1]
        self._add_line("reply.state", ProgramState, {"enum": answered_by.pop(ProgramState)}, "status")
        self.named["reply.state"] |= {
            "description": "Without `cmd`, an event: a state that no request was waiting for.",
            "if": {"properties": {"status": {"const": "paused"}}, "not": {"required": ["cut"]}},
            "then": {"required": _WHEN_PAUSED},
        }
        self._add_line("reply.error", ErrorReply, {"type": ["string", "null"]}, "code", "message")
        for shape, commands in answered_by.items():
            self._add_line(f"reply.{commands[0]}", shape, {"enum": commands}, "cmd")
        self._add_choice("reply")
        self._add_line("report.snapshot", Scene, False)
        self._add_line("report.test", TestReport, {"const": "test"}, "cmd")
        for name, definition in found.items():
            self._add(name, {key: part for key, part in definition.items() if key != "required"})
            self._add(f"{name}.whole", _requirements(definition))

    def _add_line(self, name: str, shape: type[Reply], cmd: object, *required: str) -> None:
        """`cmd` is the schema of that field."""
        is_whole_or_cut = {"anyOf": [{"required": ["cut"]}, _reference(f"{shape.__name__}.whole")]}
        properties = {"type": {"const": shape.line_type}, "cmd": cmd, **_ADDRESS}
        parts = [_reference(shape.__name__), is_whole_or_cut]
        self._add(name, {"properties": properties, "required": ["type", *required], "allOf": parts})

    def _add_choice(self, family: str) -> None:
        self._add(family, {"oneOf": [_reference(name) for name in self.named if name.startswith(f"{family}.")]})

    def _add(self, name: str, definition: object) -> None:
        assert name not in self.named, f"two types are called {name}"
        self.named[name] = definition


def _requirements(part: Any) -> Json:
    """Only what a part of the schema says about required fields, at any depth."""
    if "$ref" in part:
        return {"$ref": f"{part['$ref']}.whole"}
    if "anyOf" in part:  # At most one of the alternatives is an object or a list of objects.
        return next(filter(None, map(_requirements, part["anyOf"])), {})
    inner = {key: _requirements(part[key]) for key in ("items", "additionalProperties") if part.get(key)}
    fields = {name: needed for name, field in part.get("properties", {}).items() if (needed := _requirements(field))}
    return {
        key: value for key, value in {"required": part.get("required"), "properties": fields, **inner}.items() if value
    }


def _reference(name: str) -> dict[str, str]:
    return {"$ref": _PREFIX + name}
