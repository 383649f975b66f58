"""The frames of DAP and of language servers: a `Content-Length` header, an empty line, and one JSON object."""

import json
import re
from collections.abc import Iterator

from langdebug.protocol.wire import Json, encode

MAX_HEADER_BYTES = 1024
MAX_FRAME_BYTES = 64 << 20

_HEADER_END = b"\r\n\r\n"
_FIELD = re.compile(rb"([A-Za-z][A-Za-z0-9-]*):[ \t]*([ -~]*?)[ \t]*")


class FramingError(Exception):
    """The stream is not made of frames. Nothing after the fault can be trusted, so the connection has to end."""


def encode_frame(message: Json) -> bytes:
    body = encode(message)
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class FrameDecoder:
    """Cuts a byte stream into messages. A frame over `limit` bytes is refused at its header."""

    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._unread = bytearray()
        self._body_length: int | None = None

    def feed(self, data: bytes | bytearray) -> Iterator[Json]:
        """The messages that `data` completes. Those before a fault come out before its FramingError."""
        self._unread += data
        return iter(self._next_message, None)

    def finish(self) -> None:
        """Call this at the end of the stream. Raises FramingError if it ended inside a frame."""
        if self._body_length is not None:
            raise FramingError(f"The stream ended after {len(self._unread)} of a frame's {self._body_length} bytes.")
        if self._unread:
            raise FramingError(f"The stream ended inside a header: {_quote(self._unread)}.")

    def _next_message(self) -> Json | None:
        if self._body_length is None and self._unread:
            self._body_length = self._take_header()
        if self._body_length is None or len(self._unread) < self._body_length:
            return None
        body = self._unread[: self._body_length]
        del self._unread[: self._body_length]
        self._body_length = None
        return _decode_body(body)

    def _take_header(self) -> int | None:
        header, ended, _ = bytes(self._unread[:MAX_HEADER_BYTES]).partition(_HEADER_END)
        # Each whole line is checked at once, so that a peer that speaks something else is not waited for.
        *lines, _ = (header + b"\r\n" if ended else header).split(b"\n")
        lengths = set()
        for line in lines:
            field = _FIELD.fullmatch(line[:-1]) if line.endswith(b"\r") else None
            if field is None:
                raise FramingError(
                    f"Expected a header line such as `Content-Length: 42` and CR LF, not {_quote(line)}."
                )
            if field[1].lower() == b"content-length":
                lengths.add(field[2])
        if not ended:
            if len(header) == MAX_HEADER_BYTES:
                raise FramingError(f"The header is over {MAX_HEADER_BYTES} bytes: {_quote(header)}.")
            return None
        if len(lengths) != 1 or not (length := lengths.pop()).isdigit():
            raise FramingError(f"The header needs one `Content-Length` that is a number: {_quote(header)}.")
        if int(length) > self._limit:
            raise FramingError(f"A frame of {length[:30].decode()} bytes is over the limit of {self._limit}.")
        del self._unread[: len(header) + len(_HEADER_END)]
        return int(length)


def _decode_body(body: bytearray) -> Json:
    # The standard parser takes the lone surrogates that peers send for a program's odd strings; msgspec does not.
    try:
        message = json.loads(body.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise FramingError(f"A frame is not JSON ({error}): {_quote(body)}.") from None
    if not isinstance(message, dict):
        raise FramingError(f"A frame is not a JSON object: {_quote(body)}.")
    return message


def _quote(data: bytes | bytearray) -> str:
    return repr(bytes(data[:60]))[1:] + ("…" if len(data) > 60 else "")
