"""DAP's three kinds of message, as both the server for editors and the engine over adapters send and read them.

What a message carries stays undecoded here, because its type depends on the command or event: see `arguments` and
`bodies`. Peers add fields of their own and leave out some that DAP requires, so unknown fields are ignored, and a field
is required only if we cannot work without it. A field that has its default is not sent.
"""

from typing import TypeVar

import msgspec

from langdebug.protocol.framing import FramingError, encode_frame
from langdebug.protocol.wire import Json

_Value = TypeVar("_Value")


class Body(msgspec.Struct, rename="camel", omit_defaults=True):
    """An object in a message. On its own it stands for one whose fields do not matter."""


def always_sent(default: _Value) -> _Value:
    """A default for a field that DAP requires: we accept a message without it, but never send one."""
    return msgspec.field(default_factory=lambda: default)


class Request(Body, tag_field="type", tag="request"):
    seq: int
    command: str
    arguments: object = None


class Response(Body, tag_field="type", tag="response", kw_only=True):
    seq: int | None = None
    request_seq: int = msgspec.field(name="request_seq")
    command: str | None = None
    success: bool | None = None
    # Why it failed. Some peers send something other than text.
    message: object = None
    body: object = None

    @property
    def refusal(self) -> str:
        """The peer's own words for a failure."""
        error = self.body.get("error") if isinstance(self.body, dict) else None
        detail = error.get("format") if isinstance(error, dict) else None
        return str(detail or self.message or "it gave no reason").strip()


class Event(Body, tag_field="type", tag="event", kw_only=True):
    seq: int | None = None
    event: str
    body: object = None


Message = Request | Response | Event


def read_message(fields: Json) -> Message | None:
    """None for a response or event that is too malformed to act on. Raises FramingError for any other bad message."""
    kind = fields.get("type")
    if kind not in ("request", "response", "event"):
        raise FramingError("A message's `type` must be `request`, `response` or `event`.")
    try:
        if kind == "request":
            return msgspec.convert(fields, Request)
        return msgspec.convert(fields, Response) if kind == "response" else msgspec.convert(fields, Event)
    except msgspec.ValidationError:
        if kind == "request":
            raise FramingError("A request needs a number as `seq` and a string as `command`.") from None
        return None


def frame_of(message: Message) -> bytes:
    return encode_frame(msgspec.to_builtins(message))
