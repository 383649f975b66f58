"""What a program has put out, kept within bounds and read by each client at its own pace.

There is one copy of the output, the warnings and the logs, of which only the end is kept. A client has just a position
in each. One that has fallen behind gets the newest part, and `cut` tells it how much it has missed.
"""

import base64
import codecs
from collections import deque
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from langdebug.debugger.engine import Stream
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.inspection import ByteRange, OutputText
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.wire import encode

KEPT_BYTES = 4 << 20
KEPT_NOTES = 1000
_OUTPUT_ENVELOPE = 380


Note = TypeVar("Note")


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


class _Notes(Generic[Note]):
    def __init__(self) -> None:
        self._kept: deque[Note] = deque(maxlen=KEPT_NOTES)
        self.total = 0

    def add(self, note: Note) -> None:
        self._kept.append(note)
        self.total += 1

    def after(self, seen: int) -> list[Note]:
        """Those that came after the first `seen`, as far as they are still kept."""
        return list(self._kept)[seen - self.total :] if seen < self.total else []


@dataclass
class Backlog:
    streams: dict[Stream, _Bytes] = field(default_factory=lambda: {"stdout": _Bytes(), "stderr": _Bytes()})
    warnings: _Notes[RunWarning] = field(default_factory=_Notes)
    logs: _Notes[str] = field(default_factory=_Notes)
    # For each reader, how far it has read in each of the above.
    _cursors: dict[str, dict[str, int]] = field(default_factory=dict)

    def hand_over(self, reader: str, state: ProgramState, budget: int) -> None:
        """Puts into `state` what `reader` has not been given. Until the exit, half a character waits for its rest."""
        cursor = self._cursors.setdefault(reader, {})
        for name, stream in self.streams.items():
            seen = cursor.get(name, 0)
            if seen < stream.total:
                start, data = stream.read(max(seen, stream.total - budget), budget)
                text, used = codecs.utf_8_decode(data, "backslashreplace", state.status == "exited")
                cursor[name] = start + used
                if text:
                    setattr(state, name, text)
                if start > seen:
                    state.cut[name] = start - seen
        state.warnings, state.logs = (
            self.warnings.after(cursor.get("warnings", 0)),
            self.logs.after(cursor.get("logs", 0)),
        )
        for kind, total in (("warnings", self.warnings.total), ("logs", self.logs.total)):
            if (dropped := total - cursor.get(kind, 0) - KEPT_NOTES) > 0:
                state.cut[f"earlier_{kind}"] = dropped
            cursor[kind] = total

    def forget(self, reader: str) -> None:
        """A later reader of this name starts from the beginning."""
        self._cursors.pop(reader, None)

    def reread(self, request: Output) -> OutputText:
        """The `output` command. It fits its own budget, so that `ranges` says exactly what was given."""
        names = [request.stream] if request.stream else list(self.streams)
        busy = sum(self.streams[name].total > request.start for name in names)
        room = max((request.budget - _OUTPUT_ENVELOPE) // max(busy, 1), 12)
        reply = OutputText({})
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
            setattr(reply, name, text)
            if stream.total:
                reply.ranges[name] = ByteRange(start, start + used, stream.total)
            if missing := stream.total - start - used:
                reply.cut[name] = missing
        return reply
