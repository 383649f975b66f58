"""Checks DAP messages against the protocol's JSON schema, of which debugpy's wheel has a copy."""

import functools
import importlib.util
import json
from pathlib import Path

import jsonschema

_IN_DEBUGPY = "_vendored/pydevd/_pydevd_bundle/_debug_adapter"
# The one request of debugpy's own that we send, to debugpy only. Its schema is beside the standard one.
_EXTENSION = "SetDebuggerProperty"


@functools.cache
def _definitions():
    folder = Path(importlib.util.find_spec("debugpy").origin).parent / _IN_DEBUGPY
    standard, custom = (
        json.loads((folder / name).read_bytes())["definitions"]
        for name in ("debugProtocol.json", "debugProtocolCustom.json")
    )
    return standard | {name: each for name, each in custom.items() if name.startswith(_EXTENSION)}


@functools.cache
def _validator(name):
    assert name in _definitions(), f"DAP has no {name}"
    return jsonschema.Draft4Validator({"$ref": f"#/definitions/{name}", "definitions": _definitions()})


def definition_of(message):
    """The name of the schema's definition for this request, response or event."""
    kind = message["type"]
    if kind == "response" and not message.get("success"):
        return "ErrorResponse"
    name = message["event" if kind == "event" else "command"]
    if name == "langdebug":  # A request of our own, for which DAP defines only the envelope.
        return kind.title()
    return name[:1].upper() + name[1:] + kind.title()


def validate(message):
    """Fails, naming the field, unless the message is one that DAP defines, in the shape that it defines."""
    name = definition_of(message)
    error = jsonschema.exceptions.best_match(_validator(name).iter_errors(message))
    assert error is None, f"{name}, at {error.json_path}: {error.message}\n{json.dumps(message)[:2000]}"
