"""Reads a trace backwards: the events of one frame, and the writes to one object or global.

A trace can only be walked forwards, a chunk at a time. So each chunk that a question needs is walked once, and its
records are sorted by frame and by what they wrote. The index says which chunks to skip, and a long inner call is
passed in one jump, since the state at the start of a chunk tells where that call began.

One question may read only so many chunks. Past that it gives up, and says so.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from langdebug.traces.format.records import (
    Call,
    Changes,
    Entry,
    Exit,
    FrameEvent,
    GlobalChange,
    Line,
    ObjectChange,
    Op,
    Store,
    Update,
)
from langdebug.traces.origins.reading.syntax import Outline
from langdebug.traces.queries.authors import author_of
from langdebug.traces.store.catalogue import Code, RecordedSource
from langdebug.traces.store.keys import Key, entry_key, global_key, line_key
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace

_MOST_CHUNKS_READ = 300
_KEPT_CHUNKS = 64
_KEPT_STATES = 256


class Untraceable(Exception):
    """The recording cannot tell what came before. The argument says why, as a sentence."""


class Event(NamedTuple):
    """A record, and the frame that it is about."""

    position: int
    record: Changes
    frame: Frame


class Write(NamedTuple):
    """A change to an object or a global. `author` is the frame whose line ran just before it showed."""

    position: int
    change: ObjectChange | GlobalChange | Store
    author: Frame | None
    is_by_debugger: bool

    @property
    def age(self) -> int | None:
        """Set if the recorder found the change and did not see it happen."""
        return None if isinstance(self.change, Store) else self.change.age


@dataclass
class _Chunk:
    # By frame: its own records, and the entries and exits of the frames that it called.
    events: dict[int, list[Event]] = field(default_factory=lambda: defaultdict(list))
    writes: dict[Key, list[Write]] = field(default_factory=lambda: defaultdict(list))
    # For each frame that is on a stack as the chunk begins: where its call in progress began, or else the chunk.
    busy_since: dict[int, int] = field(default_factory=dict)


class Timeline:
    """It serves one question, asked at position `horizon`, and holds what that question has read."""

    def __init__(self, trace: Trace, horizon: int) -> None:
        self.trace = trace
        self.horizon = horizon
        self.state_at = lru_cache(_KEPT_STATES)(trace.state_at)
        self.outline_of = cache(_outline_of)
        self._chunk = lru_cache(_KEPT_CHUNKS)(self._read_chunk)
        self._chunks_left = _MOST_CHUNKS_READ

    def outline(self, source: RecordedSource) -> Outline:
        outline = self.outline_of(source)
        if outline is None:
            raise Untraceable(f"The text of {source.file} is missing, or its syntax is too new for langdebug's Python.")
        return outline

    def events_back(self, frame: Frame, last: int) -> Iterator[Event]:
        """The frame's records, and the entries and exits of its callees, from position `last` back to its call."""
        floor, wanted = self.state_at(last).fresh_start, [entry_key(frame.code)]
        while last >= floor:
            start = self.trace.chunk_of(last)
            chunk = self._chunk(start)
            for event in reversed(chunk.events.get(frame.number, ())):
                if floor <= event.position <= last:
                    yield event
                    if isinstance(event.record, Call) and event.frame.number == frame.number:
                        return
            if frame.number in chunk.busy_since:
                last = min(chunk.busy_since[frame.number], start - 1)
            else:  # It was suspended, or had unwound.
                last = self._end_of_earlier_chunk(start, wanted)

    def _end_of_earlier_chunk(self, start: int, keys: Collection[Key]) -> int:
        """The last position that matters in the nearest earlier chunk that touches a key, or -1."""
        earlier = next((each for each in self.trace.chunks_from(start, lambda: keys, True) if each < start), None)
        if earlier is None:
            return -1
        return next(each for each in self.trace.chunks_from(earlier) if each > earlier) - 1

    def own_events_back(self, frame: Frame, last: int, keys: Collection[Key]) -> Iterator[Event]:
        """The frame's own records back to its call, but only from the chunks that touch one of the keys."""
        floor = self.state_at(last).fresh_start
        for chunk in self._chunks_back(last, floor, [*keys, entry_key(frame.code)]):
            for event in reversed(chunk.events.get(frame.number, ())):
                if floor <= event.position <= last and event.frame.number == frame.number:
                    yield event
                    if isinstance(event.record, Call):
                        return

    def own_events_after(self, frame: Frame, first: int, last: int) -> Iterator[Event]:
        """The lines that the frame runs between two positions, and its exits, in order."""
        keys = [entry_key(frame.code), *{line_key(frame.code, each.line or 0) for each in frame.code.instructions}]
        for start in self.trace.chunks_from(first, lambda: keys):
            if start > last:
                return
            for event in self._chunk(start).events.get(frame.number, ()):
                is_own = event.frame.number == frame.number and event.frame.code is frame.code
                if is_own and first <= event.position <= last and isinstance(event.record, Line | Exit):
                    yield event

    def lines_back(self, lines: Collection[tuple[Code, int]], last: int, floor: int = 0) -> Iterator[Event]:
        """Each time that any frame came to one of these lines, the latest first."""
        for chunk in self._chunks_back(last, floor, [line_key(*each) for each in lines]):
            found = [
                event
                for events in chunk.events.values()
                for event in events
                if isinstance(event.record, Line) and (event.frame.code, event.record.line) in lines
            ]
            found.sort(key=lambda event: -event.position)
            yield from (event for event in found if floor <= event.position <= last)

    def writes_back(self, key: Key, last: int) -> Iterator[Write]:
        """The changes to an object or a global, the latest first."""
        floor = self.state_at(last).fresh_start
        for chunk in self._chunks_back(last, floor, [key]):
            yield from (each for each in reversed(chunk.writes.get(key, ())) if floor <= each.position <= last)

    def _chunks_back(self, last: int, floor: int, keys: Collection[Key]) -> Iterator[_Chunk]:
        for start in self.trace.chunks_from(last, lambda: keys, backwards=True):
            yield self._chunk(start)
            if start <= floor:
                return

    def _read_chunk(self, start: int) -> _Chunk:
        self._chunks_left -= 1
        if self._chunks_left < 0:
            raise Untraceable("Going further back would read too much of the recording. Ask again from this position.")
        state, walk = self.trace.open_chunk(start)
        chunk = _Chunk(busy_since=dict.fromkeys(state.frames, start))
        chunk.busy_since.update({each.parent.number: each.start for each in state.frames.values() if each.parent})
        for record in walk:
            if not isinstance(record, Changes):
                continue
            frame = _frame_of(state, record)
            if frame is not None and (not isinstance(record, Op) or record.set or record.results or record.branches):
                event = Event(state.position, record, frame)
                chunk.events[frame.number].append(event)
                if isinstance(record, Entry | Exit) and frame.parent is not None:
                    chunk.events[frame.parent.number].append(event)
            if record.objects or record.globals or record.stores:
                facts = author_of(state, record, None).frame, state.is_debugger_at_work
                for change in record.objects or ():
                    chunk.writes[change.id].append(Write(state.position, change, *facts))
                for store in record.stores or ():
                    chunk.writes[store.id].append(Write(state.position, store, *facts))
                for each in record.globals or ():
                    chunk.writes[global_key(each.module, each.name)].append(Write(state.position, each, *facts))
        return chunk


def _frame_of(state: State, record: Changes) -> Frame | None:
    if isinstance(record, Update):
        return None if record.frame is None else state.frames.get(record.frame)
    return state.frame if isinstance(record, FrameEvent) else None


def _outline_of(source: RecordedSource) -> Outline | None:
    return Outline(source.tree, source.lines) if source.tree and source.tree.body else None


def mentions(source: RecordedSource, word: str) -> bool:
    """A quick test that saves parsing a file."""
    return word in "\n".join(source.lines)
