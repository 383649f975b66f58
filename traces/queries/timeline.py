"""`timeline`: the calls, exceptions and output in a range of positions, at a cost that does not grow with the range.

A short range is read whole. For a long one, the index's checkpoints serve as samples of the stacks.
"""

from collections.abc import Iterator

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.overviews import CallSpan, TimelineReply, TimeMark
from langdebug.protocol.requests.recordings import Timeline
from langdebug.traces.format.records import Drop, Entry, Exit, Header, Lost, Output, Raise, Running, Unwind
from langdebug.traces.queries.calls import seconds_between
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.replay.moment import place_before
from langdebug.traces.store.keys import event_key
from langdebug.traces.store.state import Frame
from langdebug.traces.store.trace import Trace

_MOST_CHUNKS_READ = 40
_MOST_SAMPLES = 300
# In a long range each mark means reading a chunk or two.
_MOST_MARKS, _MOST_MARKS_WHEN_SAMPLED = 150, 24
_SPAN_BYTES = 140
_LONGEST_TEXT = 80


class _Lanes:
    """The spans of each thread and depth. Those under `least` positions long are joined with their like neighbours."""

    def __init__(self, least: float) -> None:
        self._least = least
        self.spans: list[CallSpan] = []
        self._joinable: dict[tuple[str, int], CallSpan] = {}

    def add(self, span: CallSpan) -> None:
        lane, is_sample = (span.thread, span.depth), span.calls is None
        is_short = is_sample or span.end - span.start < self._least
        last = self._joinable.pop(lane, None)
        is_alike = last is not None and (last.function, last.file) == (span.function, span.file)
        if last is not None and is_short and span.start - last.end <= self._least and (is_alike or not is_sample):
            last.end, last.seconds, last.raised = span.end, None, last.raised or span.raised
            last.calls = None if last.calls is None else last.calls + 1
            last.function, last.file = (span.function, span.file) if is_alike else (None, None)
            span = last
        else:
            self.spans.append(span)
        if is_short:
            self._joinable[lane] = span


def timeline(cursor: Cursor, request: Timeline) -> TimelineReply:
    trace, start = cursor.trace, request.start
    last = len(trace) - 1 if cursor.present is None else cursor.present
    end = last if request.end is None else min(request.end, last)
    if start > end:
        raise ProtocolError("not_recorded", f"The range from {start} to {end} is empty.", f"Use 0 to {last}.")
    chunks = trace.chunks_between(start, end)
    is_sampled = len(chunks) > _MOST_CHUNKS_READ
    lanes = _Lanes(1 if is_sampled else (end - start) / request.slices)
    for span in _sampled(trace, chunks[1:], start, end, request.slices) if is_sampled else _read(trace, start, end):
        lanes.add(span)
    apart = (end - start) // min(request.slices, _MOST_MARKS_WHEN_SAMPLED if is_sampled else _MOST_MARKS) + 1
    marks = [mark for kind in (Raise, Output) for mark in _marks(trace, kind, start, end, apart)]
    spans, room = sorted(lanes.spans, key=lambda span: (span.depth, span.start)), request.budget // _SPAN_BYTES
    return TimelineReply(
        start=start,
        end=end,
        events=last + 1,
        crash=next(iter(trace.totals.uncaught), None),
        sampled=is_sampled,
        marks=sorted(marks, key=lambda mark: mark.position),
        spans=spans[:room],
        cut={"spans": len(spans) - room} if len(spans) > room else {},
    )


def _span(frame: Frame, known: dict[int, CallSpan], start: int, end: int) -> CallSpan:
    """`known` has the spans of the frames that are on a stack, and is given this one."""
    code, caller = frame.code, known.get(frame.parent.number) if frame.parent else None
    known[frame.number] = CallSpan(
        start=start,
        end=end,
        position=frame.start,
        thread=f"{frame.thread} of process {code.process.pid}" if code.process.start else frame.thread,
        depth=caller.depth + 1 if caller else 0,
        function=code.function,
        file=code.file,
    )
    return known[frame.number]


def _read(trace: Trace, start: int, end: int) -> Iterator[CallSpan]:
    """Each span as it ends."""
    running: dict[int, CallSpan] = {}
    for each in trace.state_at(start).frames.values():
        _span(each, running, start, end)
    for state, record in trace.after(start):
        if state.position > end:
            break
        if isinstance(record, Entry) and state.frame is not None:
            _span(state.frame, running, state.position, end)
        elif isinstance(record, Exit | Drop | Header | Lost):
            for number in [record.frame] if isinstance(record, Exit | Drop) else list(running):
                span = running.pop(number, None)
                # The frames of a traceback are announced again after a crash, and then dropped. They are no calls.
                if span and not (isinstance(record, Drop) and isinstance(trace.record(span.position), Running)):
                    span.end, span.raised = state.position, isinstance(record, Unwind)
                    if isinstance(record, Exit) and state.frame is not None:
                        span.seconds = seconds_between(state.frame.entry.time, record.time)
                    yield span
    yield from running.values()


def _sampled(trace: Trace, chunks: list[int], start: int, end: int, slices: int) -> Iterator[CallSpan]:
    """Each sample stands for the positions up to the next."""
    chosen = chunks[:: len(chunks) // min(slices, _MOST_SAMPLES) + 1]
    for chunk, first, following in zip(chosen, [start, *chosen[1:]], [*chosen[1:], end + 1], strict=True):
        running: dict[int, CallSpan] = {}
        for frame in trace.state_before(chunk).frames.values():
            span = _span(frame, running, first, following - 1)
            span.calls = None
            yield span


def _marks(trace: Trace, kind: type[Raise | Output], start: int, end: int, apart: int) -> Iterator[TimeMark]:
    keys = [event_key(kind)]
    while start <= end and trace.has(keys[0]):
        found = ((state.position, each) for state, each in trace.after(start - 1, lambda: keys) if type(each) is kind)
        position, record = next(found, (end + 1, None))
        if position > end:
            return
        if isinstance(record, Raise):
            text = ": ".join(filter(None, (record.exception.type, record.exception.message)))
            yield TimeMark("exception", position, text[:_LONGEST_TEXT])
        elif isinstance(record, Output) and record.text.strip():
            yield TimeMark("output", place_before(trace, position), record.text[:_LONGEST_TEXT])
        start = position + apart
