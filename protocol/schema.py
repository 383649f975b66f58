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
    requests, replies = _requests(), _replies()
    definitions = requests | replies
    assert len(definitions) == len(requests) + len(replies), "a request's type and a reply's have the same name"
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A line of langdebug's protocol, version {PROTOCOL_VERSION}",
        "anyOf": [_reference("request"), _reference("reply")],
        "$defs": definitions,
    }


def _requests() -> Json:
    references, found = msgspec.json.schema_components(COMMANDS.values())
    lines = {}
    for command, reference in zip(COMMANDS.values(), references, strict=True):
        own = found[reference["$ref"].removeprefix(_PREFIX)]
        properties = {"cmd": {"enum": [command.cmd, *command.aliases]}, **own["properties"]}
        lines[f"request.{command.cmd}"] = own | {"properties": properties, "required": ["cmd", *own["required"]]}
    # Only the types that are used inside a request, such as a breakpoint of `launch`, are needed by themselves too.
    inner = set(re.findall(rf"{re.escape(_PREFIX)}(\w+)", str(found)))
    options = {name: definition for name, definition in found.items() if name in inner}
    return {"request": {"oneOf": [_reference(name) for name in lines]}, **lines, **options}


def _replies() -> Json:
    answered_by: dict[type[Reply], list[str]] = {ProgramState: []}
    for command in COMMANDS.values():
        answered_by.setdefault(command.reply, []).append(command.cmd)
    shapes = [*answered_by, ErrorReply, Scene, TestReport]
    references, found = msgspec.json.schema_components(shapes)
    named = {shape: each["$ref"].removeprefix(_PREFIX) for shape, each in zip(shapes, references, strict=True)}

    def line(shape: type[Reply], cmd: Json, *required: str) -> Json:
        return {
            "properties": {"type": {"const": shape.line_type}, "cmd": cmd, **_ADDRESS},
            "required": ["type", *required],
            "allOf": [
                _reference(named[shape]),
                {"anyOf": [{"required": ["cut"]}, _reference(f"{named[shape]}.whole")]},
            ],
        }

    state = line(ProgramState, {"enum": answered_by.pop(ProgramState)}, "status")
    state["description"] = "Without `cmd`, an event: a state that no request was waiting for."
    state["if"] = {"properties": {"status": {"const": "paused"}}, "not": {"required": ["cut"]}}
    state["then"] = {"required": _WHEN_PAUSED}
    lines = {"reply.state": state, "reply.error": line(ErrorReply, {"type": ["string", "null"]}, "code", "message")}
    lines |= {f"reply.{names[0]}": line(shape, {"enum": names}, "cmd") for shape, names in answered_by.items()}
    return {
        "reply": {"oneOf": [_reference(name) for name in lines]},
        **lines,
        "report.snapshot": line(Scene, {"not": {}}),
        "report.test": line(TestReport, {"const": "test"}, "cmd"),
        **{name: {key: part for key, part in each.items() if key != "required"} for name, each in found.items()},
        **{f"{name}.whole": _requirements(each) for name, each in found.items()},
    }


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


def _reference(name: str) -> Json:
    return {"$ref": _PREFIX + name}
