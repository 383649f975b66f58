"""What a program has put out, kept within bounds and read by each client at its own pace."""

import base64
import codecs
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from langdebug.debugger.engine import Stream
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.wire import Json, encode

KEPT_BYTES = 4 << 20
KEPT_NOTES = 1000
_OUTPUT_ENVELOPE = 380


class _Bytes:
    def __init__(self) -> None:
        self._kept = bytearray()
        self.total = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        self.total += len(data)
        del self._kept[:-KEPT_BYTES]

    def read(self, start: int, count: int) -> tuple[int, bytes]:
        """The offset of the first byte still kept at or after `start`, and the bytes from there."""
        first = self.total - len(self._kept)
        start = min(max(start, first), self.total)
        return start, bytes(self._kept[start - first : start - first + count])


class _Notes:
    def __init__(self) -> None:
        self.kept: deque[Any] = deque(maxlen=KEPT_NOTES)
        self.total = 0

    def add(self, note: Any) -> None:
        self.kept.append(note)
        self.total += 1


@dataclass
class Backlog:
    streams: dict[Stream, _Bytes] = field(default_factory=lambda: {"stdout": _Bytes(), "stderr": _Bytes()})
    warnings: _Notes = field(default_factory=_Notes)
    logs: _Notes = field(default_factory=_Notes)
    # For each reader, how far it has read in each of the above.
    _cursors: dict[str, dict[str, int]] = field(default_factory=dict)

    def take(self, reader: str, budget: int, final: bool) -> Json:
        """The state line's fields for what `reader` has not seen. Unless `final`, half a character waits."""
        cursor = self._cursors.setdefault(reader, {})
        fields: Json = {}
        cut: dict[str, int] = {}
        for name, stream in self.streams.items():
            seen = cursor.get(name, 0)
            if seen < stream.total:
                start, data = stream.read(max(seen, stream.total - budget), budget)
                text, used = codecs.utf_8_decode(data, "backslashreplace", final)
                cursor[name] = start + used
                if text:
                    fields[name] = text
                if start > seen:
                    cut[name] = start - seen
        for kind, notes in (("warnings", self.warnings), ("logs", self.logs)):
            if unseen := notes.total - cursor.get(kind, 0):
                fields[kind] = list(notes.kept)[-unseen:]
                cursor[kind] = notes.total
                if unseen > KEPT_NOTES:
                    cut[f"earlier_{kind}"] = unseen - KEPT_NOTES
        return {**fields, "cut": cut} if cut else fields

    def forget(self, reader: str) -> None:
        self._cursors.pop(reader, None)

    def reread(self, request: Output) -> Json:
        """The `output` command. It fits its own budget, so that `ranges` says exactly what was given."""
        names = [request.stream] if request.stream else list(self.streams)
        busy = sum(self.streams[name].total > request.start for name in names)
        room = max((request.budget - _OUTPUT_ENVELOPE) // max(busy, 1), 12)
        reply: Json = {"ranges": {}}
        for name in names:
            stream = self.streams[name]
            start, data = stream.read(request.start, min(request.count or room, room))
            while True:
                if request.encoding == "base64":
                    text, used = base64.b64encode(data).decode(), len(data)
                else:
                    is_end = start + len(data) == stream.total or len(data) < 4
                    text, used = codecs.utf_8_decode(data, "backslashreplace", is_end)
                size = len(encode(text))
                if size <= room:
                    break
                data = data[: min(len(data) * room // size, len(data) - 1)]
            reply[name] = text
            if stream.total:
                reply["ranges"][name] = {"start": start, "end": start + used, "total": stream.total}
            if missing := stream.total - start - used:
                reply.setdefault("cut", {})[name] = missing
        return reply
