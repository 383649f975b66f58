"""Follows the value of an expression through a trace, for `history`, `why` and watches."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import Record
from langdebug.traces.replay.moment import Level, stack_of
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.state import ENTRIES, Frame, State, entry_key, global_key, variable_key
from langdebug.traces.store.trace import Key, Trace
from langdebug.traces.values.access import known
from langdebug.traces.values.evaluation import Scope, names_in
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, Opaque, View, differs, freeze

# The value of an expression that goes through something that was not recorded.
UNKNOWN: Any = object()


@dataclass
class Target:
    """An expression, read in the frames of `codes` or, without any, among a module's globals.

    `frame` narrows that to one call, and `process` to the process that starts at this position.
    """

    tree: ast.expr
    module: str
    codes: list[Code] = field(default_factory=list)
    frame: int | None = None
    process: int | None = None


@dataclass
class Change:
    """`after` is the position that showed it, and `author` the frame that was running until then, at `place`."""

    old: Any
    new: Any
    after: int
    author: Frame | None
    place: tuple[int, Record] | None
    owner: Frame | None
    notes: Json
    is_whole: bool

    @property
    def position(self) -> int:
        return self.after if self.place is None or "argument" in self.notes else self.place[0]

    def levels(self) -> list[Level]:
        return stack_of(self.author, self.place) if self.author else []

    def row(self, limit: int) -> Json:
        author, place = self.author, self.place
        row: Json = {"position": self.position, "file": None, "line": None}
        if author is not None and place is not None:
            has_lines = author.code.process.header.get("level") != "call"
            line = author.line_of(place) if has_lines or "argument" in self.notes else None
            row |= {"file": author.code.file, "line": line, "function": author.code.function}
        return row | {"value": text_of(self.new, limit), **self.notes}

    def explained(self, limit: int) -> Json:
        row = self.row(limit)
        source = self.author and self.author.code.source(row["line"])
        row |= {"source": source} if source else {}
        row |= {} if self.old is MISSING or self.old is UNKNOWN else {"old": text_of(self.old, limit)}
        return row | {"after": self.after, "call_stack": fold_stack([each.row for each in self.levels()])}


def text_of(value: Any, limit: int) -> str | None:
    return None if value is MISSING else show(value, limit)


@dataclass
class _Track:
    frame: Frame | None
    value: Any = MISSING
    used: set[Key] = field(default_factory=set)
    is_whole: bool = True
    # Since when it could not be read.
    blind_since: int | None = None


class Follower:
    def __init__(self, trace: Trace, target: Target) -> None:
        self._trace = trace
        self._target = target
        self._names = frozenset(names_in(target.tree))
        self._codes = frozenset(target.codes)
        self._tracks: dict[int | None, _Track] = {}
        # The last values of frames that have left, and may resume.
        self._away: dict[int | None, _Track] = {}
        self._has_met_call = False
        self._keys: set[Key] = {"process", "lost", *(global_key(target.module, name) for name in self._names)}
        for code in target.codes:
            self._keys |= {entry_key(code), *(variable_key(code, name) for name in self._names)}

    def changes_after(self, position: int) -> Iterator[Change]:
        if position + 1 < len(self._trace):
            for chunk in self._trace.chunks_from(position + 1, self._wanted):
                yield from (each for each in self._changes_in(chunk, len(self._trace)) if each.after > position)

    def changes_before(self, position: int) -> Iterator[Change]:
        """The latest first, from those that `position` itself shows."""
        for chunk in self._trace.chunks_from(position, self._wanted, backwards=True):
            self._tracks, self._away = {}, {}
            self._has_met_call = False
            yield from reversed(list(self._changes_in(chunk, position + 1)))
            if self._target.frame is not None and self._has_met_call:
                return

    def _wanted(self) -> set[Key]:
        return self._keys

    def _follows(self, frame: Frame) -> bool:
        return frame.code in self._codes and self._target.frame in (None, frame.number)

    def _restart(self, state: State) -> None:
        before, self._tracks = self._tracks, {}
        if self._target.process in (None, state.process_start):
            frames = [frame for frame in state.frames.values() if self._follows(frame)] if self._codes else [None]
            for frame in frames:
                key = None if frame is None else frame.number
                track = self._tracks[key] = before.get(key) or _Track(frame, UNKNOWN)
                track.frame = frame
                self._read(track, state)
                self._keys |= track.used

    def _changes_in(self, chunk: int, end: int) -> Iterator[Change]:
        state, walk = self._trace.open_chunk(chunk)
        self._restart(state)
        previous = state.frame
        for record in islice(walk, end - chunk):
            event, frame = record["event"], state.frame
            if event in ENTRIES and frame is not None and self._follows(frame):
                self._has_met_call = self._has_met_call or event == "call"
                fresh = _Track(frame, MISSING if event == "call" else UNKNOWN)
                track = self._tracks[frame.number] = self._away.pop(frame.number, fresh)
                track.frame = frame
                is_first_sight = track.value is UNKNOWN
                change = self._compare(track, state, record, previous)
                yield from [change] if change and not is_first_sight else []
            if "objects" in record or "globals" in record:
                touched: set[Key] = {each["id"] for each in record.get("objects", ())}
                touched.update(global_key(each["module"], each["name"]) for each in record.get("globals", ()))
                tracks = [each for each in self._tracks.values() if not touched.isdisjoint(each.used)]
            else:
                tracks = []
            own = self._tracks.get(record.get("frame", -1))
            if own is not None and not (
                self._names.isdisjoint(record.get("set", ())) and self._names.isdisjoint(record.get("unset", ()))
            ):
                tracks.append(own)
            for track in tracks:
                if change := self._compare(track, state, record, previous):
                    yield change
            if own is not None and record["frame"] not in state.frames:
                del self._tracks[record["frame"]]
                if event == "yield" or self._target.frame is not None:
                    self._away[record["frame"]] = own
            elif event in ("header", "process", "lost"):
                self._tracks, self._away = {}, {}
                self._restart(state)
            previous = frame
        for track in self._tracks.values():
            self._keys |= track.used

    def _read(self, track: _Track, state: State) -> None:
        view = View(state)
        module = self._target.module if track.frame is None else track.frame.code.module
        try:
            value = known(Scope(view, track.frame, module).evaluate(self._target.tree))
        except ProtocolError as error:
            if error.code == "unsupported":
                raise
            value = UNKNOWN if error.code == "not_recorded" else MISSING
        if value is UNKNOWN:
            track.blind_since = state.position if track.blind_since is None else track.blind_since
        else:
            track.value, track.is_whole, track.blind_since = value, freeze(value), None
        track.used = view.used

    def _compare(self, track: _Track, state: State, record: Record, previous: Frame | None) -> Change | None:
        old, used, blind_since = track.value, track.used, track.blind_since
        self._read(track, state)
        new = track.value
        # The recorder writes a value only when it has changed, even if what it may show of it has not.
        is_hidden_change = isinstance(old, Opaque) and isinstance(new, Opaque) and "text" not in new.raw
        is_hidden_change = is_hidden_change and old.raw is not new.raw and record["event"] not in ENTRIES
        if new is old or not (is_hidden_change or differs(old, new)):
            return None
        author, place, notes = _author(state, record, track.frame, previous)
        if not notes.get("argument") and "by" not in notes:
            ages = [each["age"] for each in record.get("objects", ()) if "age" in each and each["id"] in used]
            named = [each for each in record.get("globals", ()) if global_key(each["module"], each["name"]) in used]
            ages += [each["age"] for each in named if "age" in each]
            is_rebound = track.frame is not None and not self._names.isdisjoint(record.get("set", ()))
            is_rebound = (is_rebound and record["event"] not in ENTRIES) or any("age" not in each for each in named)
            since = blind_since if blind_since is not None or not ages else state.position - max(ages)
            if is_rebound and blind_since is None:
                notes = notes if named else {}  # No other thread can rebind a frame's own variable.
            elif since is not None and (place is None or since < place[0] or blind_since is not None):
                author, place, notes = None, None, {"uncertain": "It changed out of view.", "since": since}
        return Change(old, new, state.position, author, place, track.frame, notes, track.is_whole)


def _author(
    state: State, record: Record, owner: Frame | None, previous: Frame | None
) -> tuple[Frame | None, tuple[int, Record] | None, Json]:
    """Who ran between the last comparison and this record."""
    event = record["event"]
    if state.is_debugger_at_work:
        return None, None, {"by": "debugger"}
    frame = state.frames.get(record.get("frame", -1), state.frame)
    if frame is None:
        return None, None, {}
    notes: Json = {}
    if previous is not None and previous.thread != frame.thread:
        notes["uncertain"] = f"Thread {previous.thread} also ran meanwhile."
    if event in ENTRIES:
        notes = {"argument": True} if event == "call" and frame is owner else notes
        if frame.parent is None:
            return (frame, frame.place, notes) if "argument" in notes else (None, None, notes)
        return frame.parent, (frame.parent.place[0], {"ip": record["from"]}), notes
    if event == "update":
        frame = state.top(frame.thread)
        return frame, None if frame is None else frame.place, notes
    return frame, frame.earlier if frame.place[0] == state.position else frame.place, notes
