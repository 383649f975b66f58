"""What stops a replay: breakpoints, watches and exceptions."""

import ast
from dataclasses import dataclass, field

from msgspec import UNSET

from langdebug.debugger.engine import BreakpointStatus, Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.causes import WatchHit
from langdebug.protocol.replies.state import Reason
from langdebug.protocol.requests.stopping import Break, Catch, Watch
from langdebug.protocol.rules.hits import Hits, LogText
from langdebug.traces.format.records import Call, Exit, Line, Raise, Record, Uncaught, Unwind
from langdebug.traces.queries.changes import Change, Follower, Target
from langdebug.traces.replay.moment import Moment
from langdebug.traces.replay.places import Places, Site
from langdebug.traces.store.keys import Key, entry_key, event_key, line_key
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.access import known
from langdebug.traces.values.evaluation import parse
from langdebug.traces.values.formatting import show

# The id of the breakpoint that `until` sets.
UNTIL = 0
WATCH_LIMIT = 240
_CONTROL_FLOW = {"StopIteration", "StopAsyncIteration"}


@dataclass
class Stop:
    """Why a move ended."""

    reason: Reason
    breakpoints: list[int] = field(default_factory=list)
    watch: WatchHit | None = None
    returned: str | None = None


class _Breakpoint:
    def __init__(self, request: Break, sites: list[Site]) -> None:
        self.sites = sites
        self.hits = Hits(request.hit, request.once)
        self.condition = parse(request.condition, "bad_condition") if request.condition else None
        self.log = LogText(request.log) if request.log else None
        try:
            fields = self.log.python_fields(lambda text: ast.parse(text, mode="eval")) if self.log else []
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            hint = "Put expressions in braces, and double a brace to print it."
            raise ProtocolError("bad_condition", f"The log text cannot be read: {error}.", hint) from None
        self.log_fields = [parse(each, "bad_condition") for each in fields]


@dataclass
class _Watch:
    request: Watch
    target: Target
    condition: ast.expr | None
    hits: int = 0


class Stops:
    """The breakpoints and watches of one replay, by id."""

    def __init__(self, trace: Trace, places: Places, events: Events) -> None:
        self.catch = Catch()
        self.watches: dict[int, _Watch] = {}
        self._trace = trace
        self._places = places
        self._events = events
        self._breakpoints: dict[int, _Breakpoint] = {}
        # By a code's key and a line, or None for its entry: the breakpoints there.
        self._bound: dict[tuple[int, int | None], list[int]] = {}

    def add_breakpoint(self, number: int, request: Break, sites: list[Site]) -> None:
        self._breakpoints[number] = _Breakpoint(request, sites)

    def add_watch(self, number: int, request: Watch, target: Target) -> None:
        condition = parse(request.condition, "bad_condition") if request.condition else None
        self.watches[number] = _Watch(request, target, condition)

    def remove(self, number: int) -> None:
        self._breakpoints.pop(number, None)
        self.watches.pop(number, None)

    def status(self) -> dict[int, BreakpointStatus]:
        counts = {number: each.hits.count for number, each in self._breakpoints.items()}
        counts |= {number: each.hits for number, each in self.watches.items()}
        return {number: BreakpointStatus(count) for number, count in counts.items()}

    def bind(self) -> set[Key]:
        """Finds the code that has breakpoints, before each move. Gives what a chunk must touch to hold a stop."""
        self._bound = {}
        keys: set[Key] = {event_key(Uncaught), *([event_key(Raise)] if self.catch.when == "raised" else [])}
        for number, each in self._breakpoints.items():
            for site in each.sites:
                for code in self._places.codes_at(site):
                    self._bound.setdefault((code.key, None if site.start else site.line), []).append(number)
                    keys.add(entry_key(code) if site.start else line_key(code, site.line))
                    keys.add(line_key(code, site.line))
        return keys

    def _candidates(self, state: State, record: Record) -> list[int]:
        """The breakpoints at this record, whatever their conditions say."""
        frame = state.frame
        if frame is None or not self._bound:
            return []
        if type(record) is Call and not frame.code.process.has_lines:
            return self._bound.get((frame.code.key, None), [])
        if type(record) is not Line or record.again:
            return []
        numbers = self._bound.get((frame.code.key, record.line), [])
        if type(frame.earlier[1]) is Call:
            return numbers + self._bound.get((frame.code.key, None), [])
        return numbers

    def _verdict(self, each: _Breakpoint, state: State, record: Record) -> bool | ProtocolError:
        assert state.frame is not None
        try:
            return each.condition is None or Moment(self._trace, state, record).scope(state.frame).is_true(
                each.condition
            )
        except ProtocolError as error:
            return error

    def stop_at(self, state: State, record: Record, is_forward: bool = True) -> Stop | None:
        """Counts the hits at this record, writes its logpoints, and says whether the replay stops there."""
        if self._is_caught(state, record):
            return Stop("exception")
        numbers = [each for each in self._candidates(state, record) if self._hit(each, state, record, is_forward)]
        shown = [number for number in numbers if number != UNTIL]
        return Stop("breakpoint", shown) if shown else Stop("step") if numbers else None

    def would_stop(self, state: State, record: Record) -> bool:
        """The same going backwards, where logpoints and hit counts do not apply. It counts nothing."""
        candidates = (self._breakpoints[number] for number in self._candidates(state, record))
        return self._is_caught(state, record) or any(
            each.log is None and self._verdict(each, state, record) for each in candidates
        )

    def _hit(self, number: int, state: State, record: Record, is_forward: bool) -> bool:
        each = self._breakpoints.get(number)
        verdict = each is not None and self._verdict(each, state, record)
        if isinstance(verdict, ProtocolError):
            message = f"The condition of breakpoint {number} could not be decided: {verdict.message}"
            self._events.warn(RunWarning(kind="condition_error", message=message, breakpoint=number))
            return True
        if not verdict or each is None or (each.log and not is_forward) or not each.hits.fires(is_forward):
            return False
        if each.hits.is_spent:
            self.remove(number)
        if each.log is not None and state.frame is not None:
            scope = Moment(self._trace, state, record).scope(state.frame)
            try:
                values = [known(scope.evaluate(field)) for field in each.log_fields]
                self._events.log(each.log.filled(value if type(value) is str else show(value) for value in values))
            except ProtocolError as error:
                self._events.log(each.log.failed(error.message))
        return each.log is None

    def _is_caught(self, state: State, record: Record) -> bool:
        catch, frame = self.catch, state.frame
        if not isinstance(record, Raise | Uncaught) or catch.when == "never" or frame is None:
            return False
        kind = record.exception.type
        names = frame.code.process.exception_names.get(kind, {kind})
        if isinstance(record, Uncaught):
            return catch.when == "raised" or not catch.types or not names.isdisjoint(catch.types)
        is_wanted = not names.isdisjoint(catch.types) if catch.types else "Exception" in names
        if catch.when != "raised" or not is_wanted or (names & _CONTROL_FLOW and not catch.types):
            return False
        return frame.code.instruction(record.ip).op == "RAISE_VARARGS" or not self._has_just_unwound(state, frame)

    def _has_just_unwound(self, state: State, frame: Frame) -> bool:
        """An exception has a record in each frame that it passes. Only the first counts."""
        for position in range(state.position - 1, frame.earlier[0], -1):
            if isinstance(record := self._trace.record(position), Exit):
                return isinstance(record, Unwind)
        return False

    def nearest_change(self, position: int, is_forward: bool) -> tuple[int, Change] | None:
        """The watch that changes first after this position, or last before it."""
        found = []
        for number, watch in self.watches.items():
            follower = Follower(self._trace, watch.target)
            changes = follower.changes_after(position) if is_forward else follower.changes_before(position)
            ahead = (each for each in changes if is_forward or each.position < position)
            change = next((each for each in ahead if self._is_wanted(watch, each)), None)
            found += [(number, change)] if change else []
        return (min if is_forward else max)(found, key=lambda pair: pair[1].after, default=None)

    def _is_wanted(self, watch: _Watch, change: Change) -> bool:
        if watch.condition is None:
            return True
        moment = Moment.at(self._trace, change.after)
        frame = moment.state.frames.get(watch.target.frame or -1) or moment.state.frame
        try:
            return frame is None or moment.scope(frame).is_true(watch.condition)
        except ProtocolError:  # As with a breakpoint, a broken condition must not hide the stop.
            return True

    def watch_hit(self, number: int, change: Change) -> WatchHit:
        """Counts a watch's hit, and describes it."""
        watch, row = self.watches[number], change.explained(WATCH_LIMIT)
        watch.hits += 1
        hit = WatchHit(number, watch.request.expr, row.old, row.value, row.position, row.file, row.line, row.function)
        hit.source, hit.argument, hit.by, hit.uncertain = row.source, row.argument, row.by, row.uncertain
        hit.since = UNSET if row.since is None else row.since
        return hit
