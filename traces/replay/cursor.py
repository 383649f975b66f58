"""Where a replay stands, and how it moves in both directions."""

from langdebug.debugger.engine import Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Reading, Resume
from langdebug.traces.format.records import Diagnostic, Lost, Output, Raise, Return, Uncaught
from langdebug.traces.replay.moment import Moment, is_place, place_before
from langdebug.traces.replay.places import Places
from langdebug.traces.replay.stepping import Step, begins_line
from langdebug.traces.replay.stops import Stop, Stops
from langdebug.traces.store.state import Frame
from langdebug.traces.store.trace import Interrupted, Trace
from langdebug.traces.values.formatting import show

_REMEMBERED_PAUSES = 4096


class Cursor:
    """Each move gives the reason why it ended. `present` is where a program that is still recording stands."""

    def __init__(self, trace: Trace, events: Events) -> None:
        self.trace = trace
        self.places = Places(trace.catalogue)
        self.stops = Stops(trace, self.places, events)
        self.present: int | None = None
        # Whether moving past output and warnings reports them. A live session's client has had them already.
        self.tells_news = True
        self._events = events
        self._moment: Moment | None = None
        # Where the next move starts from. At the end it is past the children's records, which follow the parent's.
        self._origin = 0
        self._pauses: dict[tuple[int, int], dict[str, str]] = {}

    @property
    def moment(self) -> Moment:
        if self._moment is None:
            self._moment = Moment.at(self.trace, self._origin)
        return self._moment

    @property
    def horizon(self) -> int:
        """The last position that counts as the past."""
        return self._origin

    def state(self, stop: Stop, budget: int) -> ProgramState:
        """The state to report once a move has ended."""
        moment, record = self.moment, self.moment.record
        state = moment.program_state(Reading(budget=budget))
        state.reason, state.breakpoints, state.watch = stop.reason, stop.breakpoints, stop.watch
        state.returned = stop.returned
        if isinstance(record, Return):
            state.returned = stop.returned or show(moment.view.value(record.value))
        elif isinstance(record, Raise):
            state.exception = Raised(record.exception.type, record.exception.message)
        elif isinstance(record, Uncaught):
            state.exception, state.post_mortem = record.exception, True
        if stop.reason == "end":
            footer, state.incomplete = self.trace.catalogue.footer, self.trace.catalogue.missing_end()
            state.exit_code, state.signal = (footer.exit_code, footer.signal) if footer else (None, None)
        if moment.frame is not None and isinstance(state.locals, dict):
            state.changed = self._changed_since_last_pause(moment.frame, state.locals)
        return state

    def _changed_since_last_pause(self, frame: Frame, texts: dict[str, str]) -> list[str]:
        key = frame.code.process.start, frame.number
        before = self._pauses.pop(key, texts)
        self._pauses[key] = texts
        if len(self._pauses) > _REMEMBERED_PAUSES:
            del self._pauses[next(iter(self._pauses))]
        return [name for name, text in texts.items() if before.get(name) != text]

    def place(self, position: int, origin: int | None = None) -> None:
        self._moment, self._origin = Moment.at(self.trace, position), position if origin is None else origin

    def _advance(self, position: int, origin: int | None = None) -> None:
        last = position if origin is None else origin
        news = self.trace.records_between(self._origin, last, (Output, Diagnostic, Lost)) if self.tells_news else ()
        for record in news:
            if isinstance(record, Output):
                self._events.output("stderr" if record.stream == "stderr" else "stdout", record.text.encode())
            elif isinstance(record, Diagnostic):
                self._events.warn(record.warning)
            elif isinstance(record, Lost) and record.segment is None and not record.skipped:
                message = "The recorder lost events here, as it does at the recursion limit."
                self._events.warn(RunWarning(kind="recording_gap", message=message))
        self.place(position, origin)

    def _next_place(self, position: int) -> int | None:
        found = (state.position for state, record in self.trace.after(position - 1) if is_place(record))
        return next(found, None)

    def to_start(self) -> Stop:
        has_lines = self.trace.catalogue.root.has_lines
        first = next((state.position for state, record in self.trace.after(0) if begins_line(record, has_lines)), 0)
        self._advance(first)
        return Stop("start")

    def last_place(self) -> int:
        if self.present is not None:
            return self.present
        children = list(self.trace.catalogue.processes)[1:]
        end = children[0] if children else len(self.trace)
        return place_before(self.trace, end)

    def to_end(self) -> Stop:
        self._advance(self.last_place(), len(self.trace) - 1)
        return Stop("end")

    def goto(self, position: int) -> Stop:
        if position >= len(self.trace):
            hint = f"Its positions are 0 to {len(self.trace) - 1}."
            raise ProtocolError("not_recorded", f"The recording has no position {position}.", hint)
        found = self._next_place(position)
        if found is None or (self.present is not None and found >= self.present):
            return self.to_end()
        self.place(found)
        return Stop("step")

    def forward(self, request: Resume | None) -> Stop:
        """`request` is a step, or None to run on."""
        stop = Stop("step")
        for _ in range(getattr(request, "times", 1)):
            step = None if request is None else Step(request, self.moment, self._frame_to_step(request))
            stop = self._forward_once(step)
            if stop.reason != "step":
                break
        return stop

    def _frame_to_step(self, request: Resume) -> Frame | None:
        return next((level.frame for level in self.moment.stack(Reading(thread=request.thread)) if level.frame), None)

    def _forward_once(self, step: Step | None) -> Stop:
        stops, keys = self.stops, self.stops.bind()
        try:
            watched = stops.nearest_change(self._origin, is_forward=True)
            limit = watched and self._next_place(watched[1].after)
            for state, record in self.trace.after(self._origin, lambda: None if step else keys):
                end = step and step.end_at(state, record)
                is_over = self.present is not None and (end or state.position) >= self.present
                if (limit is not None and (end or state.position) > limit) or is_over:
                    break
                stop = stops.stop_at(state, record) if end in (None, state.position) else None
                if stop or end:
                    stop = stop or Stop("step")
                    stop.returned = step.returned if step and end else None
                    if watched and limit == (end or state.position):
                        stop.reason, stop.watch = "watch", stops.watch_hit(*watched)
                    self._advance(end or state.position)
                    return stop
        except Interrupted as interruption:
            self.trace.interruption.clear()
            reached = place_before(self.trace, interruption.position)
            if reached > self._origin and not stops.watches:
                self._advance(reached)
            return Stop("pause")
        if watched and limit is not None and (self.present is None or limit < self.present):
            self._advance(limit)
            return Stop("watch", watch=stops.watch_hit(*watched))
        return self.to_end()

    def step_back(self, request: Resume) -> Stop:
        frame = self._frame_to_step(request)
        thread, process = frame and frame.thread, self.moment.process
        has_lines, position = process.has_lines, self.moment.position
        remaining = getattr(request, "times", 1)
        for chunk in self.trace.chunks_from(position, backwards=True):
            state, walk = self.trace.open_chunk(chunk)
            found = [
                state.position
                for record in walk
                if process.start < state.position < position
                and begins_line(record, has_lines)
                and state.frame is not None
                and thread in (None, state.frame.thread)
            ]
            if len(found) >= remaining:
                self.place(found[-remaining])
                return Stop("step")
            remaining -= len(found)
            if chunk <= process.start:
                break
        return self._back_to_start()

    def _back_to_start(self) -> Stop:
        self._origin = len(self.trace)
        return self.to_start()

    def reverse_continue(self) -> Stop:
        stops, keys = self.stops, self.stops.bind()
        # The stop that the program stands at is not one to go back to.
        is_at_stop = self._origin == self.moment.position or self.present is not None
        before = self.moment.position if is_at_stop else self._origin + 1
        watched = stops.nearest_change(self._origin, is_forward=False)
        hit = self.trace.last_before(before, stops.would_stop, lambda: keys)
        if watched and (hit is None or watched[1].position >= hit):
            self.place(self._next_place(watched[1].position) or watched[1].position)
            return Stop("watch", watch=stops.watch_hit(*watched))
        if hit is None:
            return self._back_to_start()
        self.place(hit)
        return stops.stop_at(self.moment.state, self.moment.record, is_forward=False) or Stop("step")
