"""The program as it was at one position: its stacks, and which of its values are known there.

A value is shown only if the trace can vouch for it. The recorder may learn of a change late, when code that it does not
follow has made it. Between the last look and that discovery the value is unknown, and so is anything out of the running
frame's reach if the run was cut off before the recorder looked at everything again.
"""

from functools import cached_property

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.replies.base import Cut
from langdebug.protocol.replies.state import ProgramState, paused_in
from langdebug.protocol.requests.base import Reading
from langdebug.traces.format.records import Exit, FrameEvent, Op, Record, Return, Uncaught
from langdebug.traces.store.keys import Key, global_key
from langdebug.traces.store.stacks import Level, level_of, levels_around, stack_of, unrecorded_levels
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.comparison import Reach, references_in
from langdebug.traces.values.evaluation import Scope
from langdebug.traces.values.formatting import show, value_limit
from langdebug.traces.values.model import View, not_recorded

_JUMPING_CALLS = ("FOR_ITER", "SEND", "YIELD_FROM")
_SMALLEST_LOCAL = 12


def is_place(record: Record) -> bool:
    """Whether a replay can stand at this record."""
    return isinstance(record, FrameEvent | Uncaught)


def place_before(trace: Trace, position: int) -> int:
    """The last earlier position at which a replay can stand."""
    return trace.last_before(position, lambda state, record: is_place(record)) or 0


class Moment:
    """After a frame has left, the program stands in its caller, in the middle of a line."""

    def __init__(self, trace: Trace, state: State, record: Record) -> None:
        self._trace = trace
        self.state = state
        self.record = record
        self.position = state.position
        self.process = state.process
        self.frame = state.frame
        self._is_in_caller = isinstance(record, Exit) and self.frame is not None and self.frame.parent is not None
        if self._is_in_caller and self.frame is not None:
            self.frame = self.frame.parent
        self.view = View(state, self._is_outdated)

    @classmethod
    def at(cls, trace: Trace, position: int) -> "Moment":
        return cls(trace, trace.state_at(position), trace.record(position))

    @cached_property
    def levels(self) -> list[Level]:
        """The stack of the thread that is running."""
        frame, left = self.frame, self.state.frame
        if frame is None or left is None:
            return []
        if self._is_in_caller:
            code, calling = frame.code, left.entry.called_at or 0
            # Only a plain return leads straight to the next instruction.
            if not isinstance(self.record, Return) or code.instruction(calling).op in _JUMPING_CALLS:
                return [level_of(frame, None, code.line_at(calling)), *levels_around(frame)]
            ip, _, line = code.instruction(calling, after=1)
            return [level_of(frame, ip, line or code.line_at(calling)), *levels_around(frame)]
        inner = unrecorded_levels(frame, self.record.via) if isinstance(self.record, Uncaught) else []
        return inner + stack_of(frame)

    @cached_property
    def _in_view(self) -> set[Key]:
        """The globals that the running frame names, and the objects that it can reach."""
        keys: set[Key] = set()
        values = [self.record.value] if isinstance(self.record, Exit) else []
        for frame in filter(None, {self.frame, self.state.frame}):
            code, module = frame.code, self.state.globals_of(frame.code.module)
            names = list(module) if code.kind == "module" else code.globals
            keys.update(global_key(code.module, name) for name in names)
            values += [*frame.variables.values(), *map(module.get, names)]
        return keys.union(Reach().extend(View(self.state, position=self.position), references_in(values)))

    def _is_outdated(self, key: Key) -> bool:
        if self._trace.may_have_changed(key, self.position):
            # A recorder that compares has just done so for all that is in view.
            return self.process.is_write_log or key not in self._in_view
        return not self._trace.catalogue.is_swept_after(self.position) and key not in self._in_view

    def threads(self) -> dict[str, Frame]:
        """The innermost frame of each thread that is in recorded code."""
        return {frame.thread: frame for frame in self.state.frames.values()}

    def stack(self, request: Reading) -> list[Level]:
        """The stack of the thread that a request names."""
        if request.pid not in (None, self.process.pid):
            hint = "A recording has one process after another. `calls` or a breakpoint leads into a child."
            raise ProtocolError("no_such_process", f"This position is in process {self.process.pid}.", hint)
        if request.task is not None and request.task != (self.frame and self.frame.task):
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
            raise not_recorded(f"Frame {request.frame}, `{row.function}`, is outside the recording.", hint)
        return frame

    def scope(self, frame: Frame) -> Scope:
        """Where expressions are evaluated for a frame."""
        is_elsewhere = self.frame is not None and frame.thread != self.frame.thread and not self.process.is_write_log
        # Another thread is in the middle of a line, which may drop a value before anything has compared it.
        view = View(self.state, self._is_unsure_elsewhere) if is_elsewhere else self.view
        return Scope(view, frame, frame.code.module)

    def _is_unsure_elsewhere(self, key: Key) -> bool:
        return self._is_outdated(key) if isinstance(key, str) else key not in self._in_view

    def locals_of(self, frame: Frame, budget: int) -> tuple[dict[str, str], Cut]:
        """The text of as many variables as the budget could hold, and the `cut` for the rest."""
        variables, most = list(self.scope(frame).view.variables(frame).items()), budget // _SMALLEST_LOCAL
        texts = {name: show(value, value_limit(budget)) for name, value in variables[:most]}
        return texts, {"locals": len(variables) - most} if len(variables) > most else {}

    def program_state(self, request: Reading) -> ProgramState:
        """The state of the frame that a request names, without any reason for stopping."""
        levels = self.stack(request)
        calls = [each.row for each in levels]
        row, frame, ip = self.level(request) if levels or request.frame else (None, None, None)
        if frame is None or row is None:
            state = paused_in(calls, request.frame)
        else:
            instruction = None if ip is None else frame.code.instruction(ip)
            variables, cut = self.locals_of(frame, request.budget)
            state = paused_in(
                calls,
                request.frame,
                source=frame.code.source(row.line),
                ip=None if instruction is None else instruction.offset,
                op=None if instruction is None else instruction.op,
                height=self.record.stack_height if isinstance(self.record, Op) and frame is self.frame else None,
                variables=variables,
            )
            state.cut = cut
        state.pid, state.position = self.process.pid, self.position
        if levels:
            state.thread = next(each.frame.thread for each in levels if each.frame)
        if levels is self.levels and self.frame is not None:
            state.task = self.frame.task
        return state
