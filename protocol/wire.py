"""The shape of a line: one UTF-8 JSON object."""

from typing import Any, Literal

import msgspec

Json = dict[str, Any]

STREAMS: tuple[Literal["stdout", "stderr"], ...] = ("stdout", "stderr")
PROTOCOL_VERSION = 1
MAX_REQUEST_BYTES = 1 << 20
MAX_REQUEST_DEPTH = 64
DEFAULT_BUDGET = 8192
MIN_BUDGET = 400
MAX_BUDGET = 16 << 20

_encode = msgspec.json.Encoder().encode


def doc(description: str) -> msgspec.Meta:
    """Describes a field of a request or a reply, for `help`, the reference and the schema."""
    return msgspec.Meta(description=description)


def encode(value: object) -> bytes:
    """Compact JSON. Lone surrogates, which UTF-8 cannot carry, become their visible escapes."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(without_surrogates(msgspec.to_builtins(value)))


def without_surrogates(value: Any) -> Any:
    """A copy of the value in which each lone surrogate is written as its escape."""
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {without_surrogates(key): without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_surrogates(item) for item in value]
    return value


class LineSplitter:
    """Cuts a byte stream into lines, holding at most `limit + 1` bytes of each.

    A longer line is given out at once, cut to `limit + 1` bytes so that the reader can tell, and its rest is dropped.
    """

    def __init__(self, limit: int = MAX_REQUEST_BYTES) -> None:
        self._limit = limit
        self._partial = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that `data` completes, without their newlines."""
        lines = []
        pieces = data.split(b"\n")
        for number, piece in enumerate(pieces, 1):
            ended = number < len(pieces)
            if self._dropping:
                self._dropping = not ended
                continue
            self._partial += piece
            if ended or len(self._partial) > self._limit:
                lines.append(bytes(self._partial[: self._limit + 1]))
                self._partial.clear()
                self._dropping = not ended
        return lines

    def finish(self) -> list[bytes]:
        """The last line, if the stream ended without a newline."""
        return self.feed(b"\n") if self._partial else []
