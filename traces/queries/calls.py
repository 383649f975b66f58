"""`calls`: the recorded calls of a function, with their arguments and results."""

import ast
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import parse_place
from langdebug.protocol.replies.recordings import CallsReply, LineRun, RecordedCall
from langdebug.protocol.requests.recordings import Calls
from langdebug.traces.format.records import Call, Exit, FrameEvent, Line, Resumed, Return, Running, Unwind, Yield
from langdebug.traces.queries.folding import LoopFolder
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.keys import Key, entry_key
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.evaluation import Scope, names_in, parse
from langdebug.traces.values.formatting import show, value_limit
from langdebug.traces.values.model import MISSING, View

_ROW_BYTES = 110
_LINE_BYTES = 160


def arguments_of(state: State, frame: Frame) -> dict[str, Any]:
    """The values that a frame that has just been called was given."""
    view = View(state)
    return {name: value for name in frame.code.arguments if (value := view.variable(frame, name)) is not MISSING}


def add_outcome(row: RecordedCall, state: State, record: Exit, frame: Frame, limit: int) -> None:
    """Sets `returned` or `raised`, for a frame that has just ended."""
    if isinstance(record, Return):
        row.returned = show(View(state).value(record.value), limit)
    elif frame.error is None:
        row.raised = "an exception"
    else:
        message = frame.error.message
        row.raised = ": ".join(filter(None, (frame.error.type, message[:limit] + "…" * (len(message) > limit))))


def seconds_between(began: int | None, ended: int | None) -> float | None:
    """From two records' times."""
    return None if began is None or ended is None else (ended - began) / 1e6


@dataclass
class _OpenCall:
    """A call that has begun and not ended. With `lines`, it notes each line and what that changed."""

    row: RecordedCall
    arguments: dict[str, Any]
    lines: LoopFolder[LineRun] | None
    began: int | None
    texts: dict[str, str] = field(default_factory=dict)
    line: LineRun | None = None

    def note(self, state: State, record: FrameEvent, frame: Frame, limit: int) -> None:
        """What has changed since the last event is the last line's doing."""
        texts = {name: show(value, limit) for name, value in View(state).variables(frame).items()}
        if self.line is not None:
            self.line.changed.update((name, text) for name, text in texts.items() if self.texts.get(name) != text)
        self.texts = texts
        if isinstance(record, Line) and self.lines is not None:
            self.line = LineRun(position=state.position, line=record.line, source=frame.code.source(record.line))
            self.lines.add(record.line, self.line)

    def finish(self, limit: int) -> None:
        """Values are made into text only now, since most calls of a long search are never shown."""
        self.row.args = {name: show(value, limit) for name, value in self.arguments.items()}
        if self.lines is not None:
            self.row.lines = [replace(line, skipped=skipped) for skipped, line in self.lines.kept()]


class _Collector:
    """Walks the trace once, and keeps the `room` calls that were asked for."""

    def __init__(self, request: Calls, codes: list[Code], room: int) -> None:
        self._request = request
        self._room = room
        self._codes = frozenset(codes)
        self._keys: set[Key] = {entry_key(code) for code in codes}
        self._limit = value_limit(request.budget)
        self._condition = parse(request.condition, "bad_condition") if request.condition else None
        self._is_decided_late = bool(self._condition and {"returned", "raised"} & set(names_in(self._condition)))
        # By process and frame.
        self._open: dict[tuple[int, int], _OpenCall] = {}
        self._running = 0
        self.kept: list[_OpenCall] = []
        self.matched = self.undecided = 0

    def collect(self, trace: Trace, after: int, end: int) -> None:
        """Takes the calls that begin after one position and up to another."""
        for state, record in trace.after(after, lambda: None if self._running and self._request.lines else self._keys):
            frame = state.frame
            if frame is None or frame.code not in self._codes or not isinstance(record, FrameEvent):
                continue
            key = state.process_start, frame.number
            if isinstance(record, Call) and state.position <= end:
                self._begin(state, frame, key, record.time)
            call = self._open.get(key)
            if call is not None:
                self._running += isinstance(record, Call | Resumed) - isinstance(record, Exit)
                if call.lines is not None and not isinstance(record, Running):
                    call.note(state, record, frame, self._limit)
                if isinstance(record, Exit) and not isinstance(record, Yield):
                    self._end(self._open.pop(key), state, record, frame)
            if not self._open and (state.position > end or (self._condition is None and len(self.kept) >= self._room)):
                break
        for call in self._open.values():
            call.row.unfinished = True
        for call in self.kept:
            call.finish(self._limit)

    def _is_match(self, condition: ast.expr, scope: Scope) -> bool:
        try:
            return scope.is_true(condition)
        except ProtocolError as error:
            if error.code == "unsupported":
                raise
            self.undecided += 1
            return False

    def _admit(self, call: _OpenCall) -> bool:
        """Counts a call that matches, and says whether it is kept."""
        self.matched += 1
        if self._request.last:
            self.kept = [*self.kept, call][-self._room :]
        elif 0 < self.matched - self._request.start <= self._room:
            self.kept.append(call)
        return bool(self.kept) and self.kept[-1] is call

    def _begin(self, state: State, frame: Frame, key: tuple[int, int], time: int | None) -> None:
        code, condition = frame.code, None if self._is_decided_late else self._condition
        if condition is not None and not self._is_match(condition, Scope(View(state), frame, code.module)):
            return
        row = RecordedCall(position=state.position, function=code.function)
        row.pid = code.process.pid if code.process.start else None
        lines = LoopFolder[LineRun](self._request.budget // _LINE_BYTES) if self._request.lines else None
        call = _OpenCall(row, {}, lines, time)
        if self._is_decided_late or self._admit(call):
            call.arguments = arguments_of(state, frame)
            self._open[key] = call

    def _end(self, call: _OpenCall, state: State, record: Exit, frame: Frame) -> None:
        if self._is_decided_late and self._condition is not None:
            view = View(state)
            raised = frame.error.type if isinstance(record, Unwind) and frame.error else None
            extra = call.arguments | {"returned": view.value(record.value), "raised": raised}
            if not self._is_match(self._condition, Scope(view, None, frame.code.module, extra)) or not self._admit(
                call
            ):
                return
        call.row.seconds = seconds_between(call.began, record.time)
        add_outcome(call.row, state, record, frame, self._limit)


def calls(cursor: Cursor, request: Calls) -> CallsReply:
    trace = cursor.trace
    codes = [code for code in trace.catalogue.codes if code.kind == "function" and code.function[0] != "<"]
    if request.function is not None:
        place = parse_place(request.function)
        if place.function is None:
            hint = "Use `name` or `Class.method`."
            raise ProtocolError("bad_place", f"`{request.function}` is not a function.", hint)
        codes = cursor.places.functions_named(place)
    room = min(request.count or request.budget, request.last or request.budget, request.budget // _ROW_BYTES + 1)
    collector, after, end = _Collector(request, codes, room), 0, len(trace)
    if request.last:
        end = cursor.horizon
        after = 0 if request.condition else _before_last_calls(trace, codes, end, room)
    collector.collect(trace, after, end)
    total = collector.matched if request.condition else sum(trace.totals.calls.get(code.key, 0) for code in codes)
    missing = 0 if request.last else total - request.start - len(collector.kept)
    rows = sorted((call.row for call in collector.kept), key=lambda row: row.position)
    cut = {"calls": missing} if missing > 0 else {}
    return CallsReply(calls=rows, total=total, undecided=collector.undecided, cut=cut)


def _before_last_calls(trace: Trace, codes: list[Code], end: int, count: int) -> int:
    """The position just before the last `count` calls up to `end`."""
    keys, wanted = {entry_key(code) for code in codes}, frozenset(codes)
    for chunk in trace.chunks_from(end, lambda: keys, backwards=True):
        state, walk = trace.open_chunk(chunk)
        found = [
            state.position
            for record in walk
            if type(record) is Call and state.position <= end and state.frame and state.frame.code in wanted
        ]
        if len(found) >= count:
            return found[-count] - 1
        count -= len(found)
    return 0
