"""What stops a replay: breakpoints, watches and exceptions."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from langdebug.debugger.engine import Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.stopping import Break, Catch, Watch
from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import Record
from langdebug.traces.queries.changes import Change, Follower, Target, text_of
from langdebug.traces.replay.moment import Moment
from langdebug.traces.replay.places import Location, Places
from langdebug.traces.store.state import Frame, State, entry_key, line_key
from langdebug.traces.store.trace import Key, Trace
from langdebug.traces.values.evaluation import parse

# The `until` command's breakpoint.
UNTIL = 0
_WATCH_LIMIT = 240
_CONTROL_FLOW = {"StopIteration", "StopAsyncIteration"}


@dataclass
class _Breakpoint:
    request: Break
    locations: list[Location]
    condition: ast.expr | None
    log: ast.expr | None
    hits: int = 0


@dataclass
class _Watch:
    request: Watch
    target: Target
    condition: ast.expr | None
    hits: int = 0


@dataclass
class Stops:
    trace: Trace
    places: Places
    events: Events
    catch: Catch = field(default_factory=Catch)
    breakpoints: dict[int, _Breakpoint] = field(default_factory=dict)
    watches: dict[int, _Watch] = field(default_factory=dict)
    # By a code's key and a line, or None for its entry: the breakpoints there.
    _sites: dict[tuple[int, int | None], list[int]] = field(default_factory=dict)
    _keys: set[Key] = field(default_factory=set)

    def add_breakpoint(self, number: int, request: Break, locations: list[Location]) -> None:
        condition = parse(request.condition, "bad_condition") if request.condition else None
        log = parse(f'f"""{request.log} """', "bad_condition") if request.log else None
        self.breakpoints[number] = _Breakpoint(request, locations, condition, log)

    def add_watch(self, number: int, request: Watch, target: Target) -> None:
        condition = parse(request.condition, "bad_condition") if request.condition else None
        self.watches[number] = _Watch(request, target, condition)

    def remove(self, number: int) -> None:
        self.breakpoints.pop(number, None)
        self.watches.pop(number, None)

    def status(self) -> dict[int, Json]:
        counted: Iterable[tuple[int, _Breakpoint | _Watch]] = (*self.breakpoints.items(), *self.watches.items())
        return {number: {"hits": each.hits} for number, each in counted}

    def bind(self) -> set[Key]:
        """Before each move. Gives what a chunk must touch to hold a stop."""
        self._sites, self._keys = {}, {"uncaught", *(["raise"] if self.catch.when == "raised" else [])}
        for number, each in self.breakpoints.items():
            for location in each.locations:
                for code in self.places.codes_at(location):
                    self._sites.setdefault((code.key, None if location.start else location.line), []).append(number)
                    self._keys |= {line_key(code, location.line), *([entry_key(code)] if location.start else [])}
        return self._keys

    def candidates(self, state: State, record: Record) -> list[int]:
        """The breakpoints at this record, whatever their conditions say."""
        frame, event = state.frame, record["event"]
        if frame is None or not self._sites:
            return []
        if event == "call" and frame.code.process.header.get("level") == "call":
            return self._sites.get((frame.code.key, None), [])
        if event != "line" or "again" in record:
            return []
        numbers = self._sites.get((frame.code.key, record["line"]), [])
        if frame.earlier[1]["event"] == "call":
            return numbers + self._sites.get((frame.code.key, None), [])
        return numbers

    def verdict(self, number: int, state: State, record: Record) -> bool | ProtocolError:
        condition = self.breakpoints[number].condition
        try:
            assert state.frame is not None
            return condition is None or Moment(self.trace, state, record).scope(state.frame).is_true(condition)
        except ProtocolError as error:
            return error

    def fields_at(self, state: State, record: Record, is_forward: bool = True) -> Json | None:
        """Counts the hits at this record, and gives the fields of a stop if it is one."""
        if self.is_caught(state, record):
            return {"reason": "exception"}
        numbers = [each for each in self.candidates(state, record) if self._hit(each, state, record, is_forward)]
        shown = [number for number in numbers if number != UNTIL]
        return {"reason": "breakpoint", "breakpoints": shown} if shown else {"reason": "step"} if numbers else None

    def would_stop(self, state: State, record: Record) -> bool:
        """Going backwards, where logpoints and hit counts do not apply."""
        return self.is_caught(state, record) or any(
            self.breakpoints[number].log is None and self.verdict(number, state, record)
            for number in self.candidates(state, record)
        )

    def _hit(self, number: int, state: State, record: Record, is_forward: bool) -> bool:
        each = self.breakpoints.get(number)
        verdict = each is not None and self.verdict(number, state, record)
        if isinstance(verdict, ProtocolError):
            message = f"The condition of breakpoint {number} could not be decided: {verdict.message}"
            self.events.warn({"kind": "condition_error", "message": message, "breakpoint": number})
            return True
        if not verdict or each is None or (each.log and not is_forward):
            return False
        each.hits += 1
        if is_forward and each.hits < (each.request.hit or 1):
            return False
        if each.request.once:
            self.remove(number)
            self.bind()
        if each.log is not None and state.frame is not None:
            try:
                self.events.log(Moment(self.trace, state, record).scope(state.frame).evaluate(each.log)[:-1])
            except ProtocolError as error:
                self.events.log(f"{each.request.log} <{error.message}>")
        return each.log is None

    def is_caught(self, state: State, record: Record) -> bool:
        event, catch, frame = record["event"], self.catch, state.frame
        if event not in ("raise", "uncaught") or catch.when == "never" or frame is None:
            return False
        kind = record["exception"]["type"]
        names = frame.code.process.exception_names.get(kind, {kind})
        if event == "uncaught":
            return catch.when == "raised" or not catch.types or not names.isdisjoint(catch.types)
        is_wanted = not names.isdisjoint(catch.types) if catch.types else "Exception" in names
        if catch.when != "raised" or not is_wanted or (names & _CONTROL_FLOW and not catch.types):
            return False
        return frame.code.instruction(record["ip"])[1] == "RAISE_VARARGS" or not self._has_just_unwound(state, frame)

    def _has_just_unwound(self, state: State, frame: Frame) -> bool:
        """An exception has a record in each frame that it passes. Only the first counts."""
        for position in range(state.position - 1, frame.earlier[0], -1):
            event = self.trace.record(position)["event"]
            if event in ("unwind", "return", "yield"):
                return bool(event == "unwind")
        return False

    def nearest_change(self, position: int, is_forward: bool) -> tuple[int, Change] | None:
        """The watch that changes first after this position, or last before it."""
        found = []
        for number, watch in self.watches.items():
            follower = Follower(self.trace, watch.target)
            changes = follower.changes_after(position) if is_forward else follower.changes_before(position)
            is_ahead = (lambda change: True) if is_forward else (lambda change: change.position < position)
            change = next((each for each in changes if is_ahead(each) and self._is_wanted(watch, each)), None)
            found += [(number, change)] if change else []
        return (min if is_forward else max)(found, key=lambda pair: pair[1].after, default=None)

    def _is_wanted(self, watch: _Watch, change: Change) -> bool:
        if watch.condition is None:
            return True
        moment = Moment.at(self.trace, change.after)
        frame = moment.state.frames.get(watch.target.frame or -1) or moment.state.frame
        try:
            return frame is None or moment.scope(frame).is_true(watch.condition)
        except ProtocolError:  # As with a breakpoint, a broken condition must not hide the stop.
            return True

    def watch_fields(self, number: int, change: Change) -> Json:
        watch = self.watches[number]
        watch.hits += 1
        row = change.explained(_WATCH_LIMIT)
        made = {name: value for name, value in row.items() if name not in ("value", "old", "after", "call_stack")}
        values = {"old": row.get("old"), "new": text_of(change.new, _WATCH_LIMIT)}
        return {"reason": "watch", "watch": {"id": number, "expr": watch.request.expr, **values, **made}}
