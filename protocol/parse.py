"""From a line, in either form, to a validated request."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from langdebug.protocol.commands import fields_of, find_command, usage
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.base import Request
from langdebug.protocol.short_form import parse_arguments
from langdebug.protocol.wire import (
    DEFAULT_BUDGET,
    MAX_BUDGET,
    MAX_REQUEST_BYTES,
    MAX_REQUEST_DEPTH,
    MIN_BUDGET,
    encode,
)

_MAX_ID_LENGTH = 128
# The least budget has this much room for what a reply must echo whole: `id` and `session`.
_ECHO_BYTES = 56
_ESCAPE = re.compile(rb"\\.", re.S)
_HALF_CHARACTER = re.compile(rb"\\ud[89a-f]", re.I)
_BRACKET = re.compile(rb"[][{}]")
# Editors and terminals leave these at the ends of a line.
_PADDING = " \t\r\n\ufeff\u00a0\u200b\x1a"


@dataclass
class Refusal:
    """A line that is no valid request, with what could be read from it to address the error."""

    error: ProtocolError
    cmd: str | None = None
    id: int | float | str | None = None
    session: str | None = None
    budget: int = DEFAULT_BUDGET


def parse_line(line: bytes) -> Request | Refusal | None:
    """None for a blank line."""
    try:
        text = _decode(line)
        if not text:
            return None
        if text.startswith("{"):
            return parse_fields(_load(text.encode()))
        if text.startswith("["):
            raise ProtocolError("bad_request", "A request is an object, not a list.", "Send one object on each line.")
        name, *rest = text.split(None, 1) or [text]
        command = find_command(name)
    except ProtocolError as error:
        return Refusal(error, _first_word(line) if error.code == "unknown_command" else None)
    try:
        return parse_fields({"cmd": command.cmd, **parse_arguments(command, "".join(rest))})
    except ProtocolError as error:
        return Refusal(error, command.cmd)


def parse_fields(given: Mapping[str, object]) -> Request | Refusal:
    """The request that the fields make, or why they make none."""
    fields = dict(given)
    name = given_name if isinstance(given_name := fields.pop("cmd", None), str) else None
    try:
        if name is None:
            raise ProtocolError("bad_request", "The request has no `cmd` string.", 'Try {"cmd": "help"}.')
        command = find_command(name)
        name = command.cmd
        return _validate(command, fields)
    except ProtocolError as error:
        refusal = Refusal(error, name and name[:40])
        if isinstance(number := fields.get("id"), int | float | str) and _is_id(number):
            refusal.id = number
        if isinstance(session := fields.get("session"), str):
            refusal.session = session[:64]
        if isinstance(budget := fields.get("budget"), int) and _least_budget(fields) <= budget <= MAX_BUDGET:
            refusal.budget = budget
        return refusal


def _least_budget(fields: Mapping[str, object]) -> int:
    echoed = sum(len(encode(fields[name])) for name in ("id", "session") if fields.get(name) is not None)
    return MIN_BUDGET + max(echoed - _ECHO_BYTES, 0)


def _is_id(value: object) -> bool:
    return isinstance(value, int | float | str) and len(str(value)) <= _MAX_ID_LENGTH


def _first_word(line: bytes) -> str:
    return "".join(_decode(line).split()[:1])[:40]


def _decode(line: bytes) -> str:
    if len(line) > MAX_REQUEST_BYTES:
        raise ProtocolError("too_large", "The request is over 1 MiB.", "Put large text in a file, and name the file.")
    try:
        text = line.decode()
    except UnicodeDecodeError as error:
        raise ProtocolError("bad_json", f"Byte {error.start} of the line is not UTF-8.", "Send UTF-8.") from None
    if "\0" in text:
        raise ProtocolError("bad_json", "The line holds NUL bytes, as UTF-16 would.", "Send UTF-8.")
    text = text.strip(_PADDING)
    # Inside an object a CR is only white space.
    if "\r" in text and (not text.startswith("{") or "}\r{" in text):
        raise ProtocolError(
            "bad_request", "The line holds a CR, which does not end a line.", "End lines in LF or CR LF."
        )
    return text


def _load(data: bytes) -> Any:
    _check_depth(data)
    try:
        return msgspec.json.decode(data)
    except msgspec.MsgspecError as error:
        hint = 'Send one object on one line, such as {"cmd": "step"}, or the short form: step'
        if _HALF_CHARACTER.search(data):
            hint = "Check that each `\\ud800` to `\\udfff` is one of a pair: half a character is not text."
        raise ProtocolError("bad_json", f"{error}.", hint) from None


def _check_depth(data: bytes) -> None:
    if data.count(b"[") + data.count(b"{") <= MAX_REQUEST_DEPTH:
        return
    outside_strings = b"".join(_ESCAPE.sub(b"", data).split(b'"')[::2])
    depth = 0
    for bracket in _BRACKET.finditer(outside_strings):
        depth += 1 if bracket[0] in b"[{" else -1
        if depth > MAX_REQUEST_DEPTH:
            message = f"The request is nested more than {MAX_REQUEST_DEPTH} levels deep."
            raise ProtocolError("too_deep", message, "Requests are flat: see `help`.")


def _validate(command: type[Request], fields: Mapping[str, object]) -> Request:
    known = command.__struct_encode_fields__
    for name in fields:
        if name not in known:
            hint = suggest(name, known, f"Its fields are {', '.join(known)}.")
            raise ProtocolError("unknown_field", f"`{command.cmd}` has no field `{name[:80]}`.", hint)
    if fields.get("id") is not None and not _is_id(fields["id"]):
        message = f"`id` is not a number or a string of at most {_MAX_ID_LENGTH} characters."
        raise ProtocolError("bad_request", message, "Number the requests 1, 2, 3.")
    try:
        request = msgspec.convert({name: value for name, value in fields.items() if value is not None}, command)
    except msgspec.ValidationError as error:
        raise ProtocolError("bad_request", f"{str(error)[:300]}.", _hint_for(command, str(error))) from None
    if request.budget < (least := _least_budget(fields)):
        message = "The `budget` has no room for so long an `id` and `session`."
        raise ProtocolError("bad_request", message, f"Shorten them, or make it at least {least}.")
    return request


def _hint_for(command: type[Request], complaint: str) -> str:
    named = re.search(r"at `\$\.(\w+)|required field `(\w+)`$", complaint)
    field = fields_of(command).get(named[1] or named[2]) if named else None
    if field is not None:
        return f"`{field.name}` ({field.type_text}): {field.description}"
    return f"The form is `{command.example or usage(command)}`; see `help {command.cmd}`."
