"""A step through a recording, by the live debugger's rules.

A step follows one frame through its yields, and moves to the caller when that frame returns or unwinds. It is shown
each record in turn, and says when one ends it.

The hard case is a return. The live debugger stops in the caller, in the middle of the line, but only if the caller runs
an instruction there. It does not if C code such as `sum` or `map` made the call and goes straight on to the next one.
The trace has no record for that instruction, so the step remembers the return and decides from the record that follows.
"""

from langdebug.protocol.requests.base import Resume
from langdebug.traces.format.records import (
    Call,
    Entry,
    Exit,
    FrameEvent,
    Line,
    Op,
    Raise,
    Record,
    Resumed,
    Return,
    Yield,
)
from langdebug.traces.replay.moment import Moment
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.state import Frame, State
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import View


def begins_line(record: Record, has_lines: bool) -> bool:
    """Whether a step may stop here. In a trace without lines, calls are the steps."""
    return type(record) is Line and not record.again if has_lines else isinstance(record, Call | Resumed)


def _loop_exit(code: Code, header: int) -> int | None:
    """The first instruction that runs once the loop at this offset has ended. None before 3.12."""
    depth = 0
    for offset, op, _ in code.instructions:
        if offset >= header:
            depth += (op == "FOR_ITER") - (op == "END_FOR")
            if not depth:
                is_popped = code.instruction(offset, after=1).op == "POP_TOP"
                return code.instruction(offset, after=1 + is_popped).offset
    return None


class Step:
    """One `step`, `step_over`, `step_out` or `step_op` of a frame. `returned` is set once that frame has returned."""

    def __init__(self, request: Resume, moment: Moment, frame: Frame | None) -> None:
        self._kind = request.cmd
        self._process = moment.process.start
        self._has_lines = moment.process.has_lines
        self._thread = frame and frame.thread
        self._number = frame.number if frame is not None and frame.number in moment.state.frames else None
        self._into: str | None = getattr(request, "into", None)
        self._enters_calls = self._kind in ("step", "step_op") or self._number is None
        self._stops_at_line = self._kind in ("step", "step_over")
        # After a line event, the same instruction has a record of its own.
        self._passed = moment.record.ip if isinstance(moment.record, Line) else None
        # A return to the followed frame, and the offset that it called from. It is the stop if the frame then runs.
        self._return: tuple[int, int] | None = None
        self._awaits_return = False
        self.returned: str | None = None

    def end_at(self, state: State, record: Record) -> int | None:
        """The position at which the step ends, if this record shows that it has."""
        frame = state.frame
        if frame is None or not isinstance(record, FrameEvent) or state.process_start != self._process:
            return None
        is_own = frame.number == self._number
        is_callee = frame.parent is not None and frame.parent.number == self._number
        if self._return is not None and (is_own or (is_callee and isinstance(record, Entry))):
            (position, offset), self._return = self._return, None
            if self._has_run(frame if is_own else frame.parent, record, offset):
                return position
            self._awaits_return = not is_own
        if isinstance(record, Exit):
            if is_own and not isinstance(record, Yield):
                self._leave(state, record, frame)
            elif is_callee and self._awaits_return:
                self._return = state.position, frame.entry.called_at or 0
            return state.position if self._return and not self._has_lines else None
        if isinstance(record, Op):
            passed, self._passed = self._passed, None
            return state.position if is_own and self._kind == "step_op" and record.ip != passed else None
        if is_own and isinstance(record, Line) and self._kind == "step_op":
            return state.position
        if begins_line(record, self._has_lines):
            is_wanted = self._stops_at_line if is_own else self._enters_calls and self._may_enter(frame)
            return state.position if is_wanted else None
        return None

    def _has_run(self, caller: Frame | None, record: Record, offset: int) -> bool:
        """Whether the caller ran an instruction between the return and this record."""
        assert caller is not None
        code = caller.code
        calling, op, line = code.instruction(offset)
        if isinstance(record, Entry) and record.called_at == offset:
            # A loop within one line, such as an inlined comprehension, comes back to the same call by itself.
            has_loop = any("JUMP_BACKWARD" in row.op and row.line == line for row in code.instructions)
            return has_loop and op.startswith("CALL") and isinstance(record, Call) and record.via is None
        if isinstance(record, Raise):
            return code.instruction(record.ip).offset != calling
        if isinstance(record, Line) and not record.again:
            if op == "FOR_ITER":
                return _loop_exit(code, calling) not in (None, record.ip)
            return record.ip != code.instruction(offset, after=1).offset
        return True

    def _leave(self, state: State, record: Exit, frame: Frame) -> None:
        has_returned = isinstance(record, Return)
        self.returned = show(View(state).value(record.value)) if has_returned else None
        is_skipping = frame.entry.via is not None
        self._number = None if frame.parent is None else frame.parent.number
        self._thread, self._into = frame.thread, None
        self._enters_calls |= frame.parent is None or (is_skipping and self._kind != "step_out")
        self._stops_at_line, self._awaits_return = True, False
        if has_returned and frame.parent is not None and self._kind != "step_op":
            self._return = state.position, frame.entry.called_at or 0

    def _may_enter(self, frame: Frame) -> bool:
        if self._into is not None and frame.code.function != self._into.rpartition(".")[2]:
            return False
        return frame.thread == self._thread if self._number is None else frame.is_inside(self._number)
