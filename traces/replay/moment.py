"""The program as it was at one position: its stacks, and which of its values are known there."""

from functools import cached_property
from typing import NamedTuple

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.base import Reading
from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import Record
from langdebug.traces.store.state import ENTRIES, EXITS, Frame, State, global_key
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.evaluation import Scope
from langdebug.traces.values.formatting import show, value_limit
from langdebug.traces.values.model import View, freeze, not_recorded

# The events at which a replay can stand.
PLACES = frozenset(("line", "op", "raise", "uncaught", *ENTRIES, *EXITS))
_JUMPING_CALLS = ("FOR_ITER", "SEND", "YIELD_FROM")
_SMALLEST_ROW = 12
_LONGEST_SOURCE = 200


class Level(NamedTuple):
    """One frame of a stack. A frame that was not recorded has only its row."""

    row: Json
    frame: Frame | None = None
    ip: int | None = None


def level_of(frame: Frame, ip: int | None, line: int | None = None) -> Level:
    code = frame.code
    row = {
        "function": code.function,
        "file": code.file,
        "line": line or (code.line if ip is None else code.line_at(ip)),
    }
    return Level(row | ({"library": True} if code.is_library else {}), frame, ip)


def unrecorded_levels(frame: Frame, record: Record) -> list[Level]:
    return [Level(row) for row in frame.code.process.stacks.get(record.get("via", 0), [])]


def levels_around(frame: Frame) -> list[Level]:
    """Its callers, innermost first."""
    levels = unrecorded_levels(frame, frame.entry)
    while frame.parent is not None:
        levels.append(level_of(frame.parent, frame.entry.get("from")))
        frame = frame.parent
        levels += unrecorded_levels(frame, frame.entry)
    return levels


def stack_of(frame: Frame, place: tuple[int, Record] | None = None) -> list[Level]:
    place = place or frame.place
    return [level_of(frame, place[1].get("ip"), frame.line_of(place)), *levels_around(frame)]


class Moment:
    """After a frame has left, the program stands in its caller, in the middle of a line."""

    def __init__(self, trace: Trace, state: State, record: Record) -> None:
        self._trace = trace
        self.state = state
        self.record = record
        self.position = state.position
        self.process = trace.catalogue.processes[state.process_start]
        self.frame = state.frame
        self._is_in_caller = record["event"] in EXITS and self.frame is not None and self.frame.parent is not None
        if self._is_in_caller and self.frame is not None:
            self.frame = self.frame.parent
        self.view = View(state, self._is_outdated)

    @classmethod
    def at(cls, trace: Trace, position: int) -> "Moment":
        return cls(trace, trace.state_at(position), trace.record(position))

    @cached_property
    def levels(self) -> list[Level]:
        frame, left = self.frame, self.state.frame
        if frame is None or left is None:
            return []
        if self._is_in_caller:
            code, calling = frame.code, left.entry["from"]
            # Only a plain return leads straight to the next instruction.
            if self.record["event"] != "return" or code.instruction(calling)[1] in _JUMPING_CALLS:
                return [level_of(frame, None, code.line_at(calling)), *levels_around(frame)]
            ip, _, line = code.instruction(calling, after=1)
            return [level_of(frame, ip, line or code.line_at(calling)), *levels_around(frame)]
        inner = unrecorded_levels(frame, self.record) if self.record["event"] == "uncaught" else []
        return inner + stack_of(frame)

    @cached_property
    def _in_view(self) -> set[int | str]:
        """What the recorder compared at this very event."""
        view = View(self.state)
        for frame in {self.frame, self.state.frame}:
            if frame is not None:
                code = frame.code
                names = list(self.state.globals.get(code.module, ())) if code.kind == "module" else code.globals
                view.used.update(global_key(code.module, name) for name in names)
                freeze([view.global_value(code.module, name) for name in names])
                freeze([view.value(raw) for raw in (*frame.variables.values(), self.record.get("value"))])
        return view.used

    def _is_outdated(self, key: int | str) -> bool:
        """What is out of view is trusted only if it was compared again later, and found as it had been left."""
        trace = self._trace
        is_trusted = trace.catalogue.is_swept_after(self.position) and not trace.may_have_changed(key, self.position)
        return not is_trusted and key not in self._in_view

    def threads(self) -> dict[str, Frame]:
        """The innermost frame of each thread that is in recorded code."""
        return {frame.thread: frame for frame in self.state.frames.values()}

    def stack(self, request: Reading) -> list[Level]:
        if request.pid not in (None, self.process.pid):
            hint = "A recording has one process after another. `calls` or a breakpoint leads into a child."
            raise ProtocolError("no_such_process", f"This position is in process {self.process.pid}.", hint)
        if request.task is not None and request.task != self.task:
            raise not_recorded("A task's frames are recorded only while it runs.", "Break in its code to see it.")
        if request.thread is None or (self.frame is not None and request.thread == self.frame.thread):
            return self.levels
        threads = self.threads()
        if request.thread not in threads:
            hint = suggest(request.thread, threads, "`threads` lists those that are in recorded code here.")
            raise ProtocolError("no_such_thread", f"There is no thread `{request.thread}` at this position.", hint)
        return stack_of(threads[request.thread])

    def level(self, request: Reading) -> Level:
        levels = self.stack(request)
        if request.frame >= len(levels):
            hint = f"The frames are 0 to {len(levels) - 1}." if levels else "No code was recorded."
            raise ProtocolError("no_such_frame", f"There is no frame {request.frame}.", hint)
        return levels[request.frame]

    def recorded_frame(self, request: Reading) -> Frame:
        row, frame, _ = self.level(request)
        if frame is None:
            hint = "Choose one of the project's frames with `frame`, or record the library with `--include`."
            raise not_recorded(f"Frame {request.frame}, `{row['function']}`, is outside the recording.", hint)
        return frame

    def scope(self, frame: Frame) -> Scope:
        is_elsewhere = self.frame is not None and frame.thread != self.frame.thread
        # Another thread is in the middle of a line, which may drop a value before anything has compared it.
        view = View(self.state, self._is_unsure_elsewhere) if is_elsewhere else self.view
        return Scope(view, frame, frame.code.module)

    def _is_unsure_elsewhere(self, key: int | str) -> bool:
        return self._is_outdated(key) if isinstance(key, str) else key not in self._in_view

    @property
    def task(self) -> str | None:
        frame = self.frame
        while frame is not None and "task" not in frame.entry:
            frame = frame.parent
        return None if frame is None else str(frame.entry["task"])

    def locals_fields(self, frame: Frame | None, budget: int) -> Json:
        if frame is None:
            return {"locals": None}
        variables, most = list(self.scope(frame).view.variables(frame).items()), budget // _SMALLEST_ROW
        fields: Json = {"locals": {name: show(value, value_limit(budget)) for name, value in variables[:most]}}
        return fields | ({"cut": {"locals": len(variables) - most}} if len(variables) > most else {})

    def fields(self, request: Reading) -> Json:
        """A state line's fields."""
        levels = self.stack(request)
        fields: Json = {"pid": self.process.pid}
        if not levels and not request.frame:
            unknown = dict.fromkeys(("line", "ip", "op", "stack", "locals"))
            registers = {"ip": None, "sp": None, "depth": 0}
            return fields | unknown | {"registers": registers, "call_stack": [], "position": self.position}
        row, frame, ip = self.level(request)
        fields["thread"] = next(each.frame.thread for each in levels if each.frame)
        fields |= {"task": self.task} if self.task and levels is self.levels else {}
        fields |= {"frame": request.frame} if request.frame else {}
        fields |= {name: row[name] for name in ("file", "line", "function")}
        op = None
        if frame is not None:
            source = frame.code.source(row["line"])
            if source:
                fields["source"] = source[:_LONGEST_SOURCE] + "…" * (len(source) > _LONGEST_SOURCE)
            if ip is not None:
                ip, op, _ = frame.code.instruction(ip)
        height = self.record.get("stack_height") if frame is self.frame else None
        fields |= {"ip": ip, "op": op, "stack": None, "registers": {"ip": ip, "sp": height, "depth": len(levels)}}
        fields["call_stack"] = fold_stack([each.row for each in levels])
        return fields | self.locals_fields(frame, request.budget) | {"position": self.position}

    def event_fields(self) -> Json:
        """What the event itself adds to a stop here."""
        record = self.record
        if record["event"] == "return":
            return {"returned": show(self.view.value(record["value"]))}
        fields = {"exception": record["exception"]} if "exception" in record else {}
        return fields | ({"post_mortem": True} if record["event"] == "uncaught" else {})
