"""Where a replay stands, and how it moves in both directions."""

from langdebug.debugger.engine import Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import Reading, Resume
from langdebug.protocol.wire import Json
from langdebug.traces.replay.moment import PLACES, Moment
from langdebug.traces.replay.places import Places
from langdebug.traces.replay.stepping import Step, begins_line
from langdebug.traces.replay.stops import Stops
from langdebug.traces.store.state import Frame
from langdebug.traces.store.trace import Interrupted, Trace

_NEWS = ("output", "warning", "lost")
_REMEMBERED_PAUSES = 4096


class Cursor:
    """Each move gives the stop's own fields. `present` is where a program that is still recording stands."""

    def __init__(self, trace: Trace, events: Events) -> None:
        self.trace = trace
        self.places = Places(trace.catalogue)
        self.stops = Stops(trace, self.places, events)
        self.present: int | None = None
        # Whether passing a record of output gives that output.
        self.tells_news = True
        self._events = events
        self._moment: Moment | None = None
        # Where the next move starts from. At the end it is past the children's records, which follow the parent's.
        self._origin = 0
        self._pauses: dict[tuple[int, int], Json] = {}

    @property
    def moment(self) -> Moment:
        if self._moment is None:
            self._moment = Moment.at(self.trace, self._origin)
        return self._moment

    @property
    def horizon(self) -> int:
        """The last position that counts as the past."""
        return self._origin

    def state(self, fields: Json, budget: int) -> Json:
        moment = self.moment
        state = {**moment.event_fields(), **fields, **moment.fields(Reading(budget=budget))}
        if moment.frame is not None and state["locals"] is not None:
            key = moment.process.start, moment.frame.number
            before = self._pauses.pop(key, None)
            self._pauses[key] = state["locals"]
            if len(self._pauses) > _REMEMBERED_PAUSES:
                del self._pauses[next(iter(self._pauses))]
            changed = [
                name for name, text in state["locals"].items() if before is not None and before.get(name) != text
            ]
            state |= {"changed": changed} if changed else {}
        return {"reason": state.pop("reason"), **state}

    def place(self, position: int, origin: int | None = None) -> None:
        self._moment, self._origin = Moment.at(self.trace, position), position if origin is None else origin

    def _advance(self, position: int, origin: int | None = None) -> None:
        last = position if origin is None else origin
        for record in self.trace.records_between(self._origin, last, _NEWS) if self.tells_news else ():
            if record["event"] == "output":
                self._events.output("stderr" if record["stream"] == "stderr" else "stdout", record["text"].encode())
            elif record["event"] == "warning":
                self._events.warn(record["warning"])
            else:
                message = "The recorder lost events here, as it does at the recursion limit."
                self._events.warn({"kind": "recording_gap", "message": message})
        self.place(position, origin)

    def _next_place(self, position: int) -> int | None:
        found = (state.position for state, record in self.trace.after(position - 1) if record["event"] in PLACES)
        return next(found, None)

    def to_start(self) -> Json:
        has_lines = self.trace.catalogue.root.header.get("level") != "call"
        first = next((state.position for state, record in self.trace.after(0) if begins_line(record, has_lines)), 0)
        self._advance(first)
        return {"reason": "start"}

    def last_place(self) -> int:
        if self.present is not None:
            return self.present
        children = list(self.trace.catalogue.processes)[1:]
        end = children[0] if children else len(self.trace)
        return self.trace.last_before(end, lambda state, record: record["event"] in PLACES) or 0

    def to_end(self) -> Json:
        self._advance(self.last_place(), len(self.trace) - 1)
        catalogue = self.trace.catalogue
        footer, problem = catalogue.footer or {}, catalogue.incompleteness()
        fields = {"reason": "end", "exit_code": footer.get("exit_code")}
        fields |= {"signal": footer["signal"]} if "signal" in footer else {}
        return fields | ({"incomplete": problem} if problem else {})

    def goto(self, position: int) -> Json:
        if position >= len(self.trace):
            hint = f"Its positions are 0 to {len(self.trace) - 1}."
            raise ProtocolError("not_recorded", f"The recording has no position {position}.", hint)
        found = self._next_place(position)
        if found is None or (self.present is not None and found >= self.present):
            return self.to_end()
        self.place(found)
        return {"reason": "step"}

    def forward(self, request: Resume | None) -> Json:
        """`request` is a step, or None to run on."""
        fields: Json = {}
        for _ in range(getattr(request, "times", 1)):
            step = None if request is None else Step(request, self.moment, self._frame_to_step(request))
            fields = self._forward_once(step)
            if fields["reason"] != "step":
                break
        return fields

    def _frame_to_step(self, request: Resume) -> Frame | None:
        return next((level.frame for level in self.moment.stack(Reading(thread=request.thread)) if level.frame), None)

    def _forward_once(self, step: Step | None) -> Json:
        stops, keys = self.stops, self.stops.bind()
        try:
            watched = stops.nearest_change(self._origin, is_forward=True)
            limit = watched and self._next_place(watched[1].after)
            for state, record in self.trace.after(self._origin, lambda: None if step else keys):
                end = step and step.end_at(state, record)
                is_over = self.present is not None and (end or state.position) >= self.present
                if (limit is not None and (end or state.position) > limit) or is_over:
                    break
                fields = stops.fields_at(state, record) if end in (None, state.position) else None
                if fields or end:
                    returned = {"returned": step.returned} if step and end and step.returned is not None else {}
                    watch = stops.watch_fields(*watched) if watched and limit == (end or state.position) else {}
                    self._advance(end or state.position)
                    return {"reason": "step", **(fields or {}), **returned, **watch}
        except Interrupted as interruption:
            self.trace.interruption.clear()
            reached = self.trace.last_before(interruption.position, lambda state, record: record["event"] in PLACES)
            if reached is not None and reached > self._origin and not stops.watches:
                self._advance(reached)
            return {"reason": "pause"}
        if watched and limit is not None and (self.present is None or limit < self.present):
            self._advance(limit)
            return stops.watch_fields(*watched)
        return self.to_end()

    def step_back(self, request: Resume) -> Json:
        frame = self._frame_to_step(request)
        thread, process = frame and frame.thread, self.moment.process
        has_lines, position = process.header.get("level") != "call", self.moment.position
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
                return {"reason": "step"}
            remaining -= len(found)
            if chunk <= process.start:
                break
        return self._back_to_start()

    def _back_to_start(self) -> Json:
        self._origin = len(self.trace)
        return self.to_start()

    def reverse_continue(self) -> Json:
        stops, keys = self.stops, self.stops.bind()
        # The stop that the program stands at is not one to go back to.
        is_at_stop = self._origin == self.moment.position or self.present is not None
        before = self.moment.position if is_at_stop else self._origin + 1
        watched = stops.nearest_change(self._origin, is_forward=False)
        hit = self.trace.last_before(before, stops.would_stop, lambda: keys)
        if watched and (hit is None or watched[1].position >= hit):
            self.place(self._next_place(watched[1].position) or watched[1].position)
            return stops.watch_fields(*watched)
        if hit is None:
            return self._back_to_start()
        self.place(hit)
        return stops.fields_at(self.moment.state, self.moment.record, is_forward=False) or {"reason": "step"}
