"""A step under way. It follows one frame, through `await`, `yield` and unwinding."""

from __future__ import annotations

from _thread import get_ident

from ..cpython.bytecode import listing_of
from ..events.event_source import EVERYWHERE, NOWHERE, PROJECT, RETURNED
from ..program.embedded import jinja_table
from ..values.formatting import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from ..events.event_source import Plan
    from ..message_types import Movement
    from ..program.files import Files


class Step:
    def __init__(self, request: Movement, frame: FrameType | None, thread: int, files: Files) -> None:
        self.request = request
        self.kind = request["cmd"]
        self.thread = thread
        # None once no frame is left to return to.
        self.frame = frame
        self.returned: str | None = None
        self._files = files
        self._libraries = request.get("libraries", False)
        self._into = request.get("into")
        self._enters_calls = self.kind in ("step", "step_op")
        self._stops_at_line = self.kind in ("step", "step_over")
        self._stops_at_instruction = self.kind == "step_op"
        # After a line event, the same instruction has an event of its own.
        self.passed_offset: int | None = None

    def add_to(self, plan: Plan) -> None:
        plan.stepping = True
        plan.code = None if self.frame is None else self.frame.f_code
        plan.lines = self._stops_at_line
        plan.instructions = self._stops_at_instruction
        scope = NOWHERE if not self._enters_calls else EVERYWHERE if self._libraries or self._into else PROJECT
        plan.scope = max(plan.scope, scope)

    def ends_at_line(self, frame: FrameType) -> bool:
        if frame is self.frame:
            if self._stops_at_instruction:
                return True
            is_wanted = self._stops_at_line
        else:
            is_wanted = self._enters_calls and self._may_enter(frame)
        if not is_wanted or not listing_of(frame.f_code).begins_line(frame.f_lasti):
            return False
        template_starts = jinja_table(frame)
        return template_starts is None or frame.f_lineno in template_starts

    def ends_at_instruction(self, frame: FrameType) -> bool:
        if frame is not self.frame or not self._stops_at_instruction:
            return False
        passed, self.passed_offset = self.passed_offset, None
        return frame.f_lasti != passed

    def _may_enter(self, frame: FrameType) -> bool:
        file = self._files.of_frame(frame)
        if self._into is not None:
            is_allowed = frame.f_code.co_name == self._into.rpartition(".")[2]
        else:
            is_allowed = file.is_project or (self._libraries and not file.path.startswith("<"))
        if not is_allowed or file.is_probe:
            return False
        if self.frame is None:
            return get_ident() == self.thread
        caller = frame.f_back
        while caller is not None and caller is not self.frame:
            caller = caller.f_back
        return caller is not None

    def leave(self, how: int, value: object) -> None:
        """The frame has returned or unwound: the step goes on in the nearest caller that it may stop in."""
        assert self.frame is not None
        self.thread, self.passed_offset = get_ident(), None
        self.returned = describe(value) if how == RETURNED else None
        allows_libraries = self._libraries or not self._files.of_frame(self.frame).is_project
        caller, skipped = self.frame.f_back, False
        while caller is not None:
            file = self._files.of_frame(caller)
            if file.is_project or (allows_libraries and not file.is_probe and not file.path.startswith("<")):
                break
            caller, skipped = caller.f_back, True
        self.frame, self._into = caller, None
        # What a framework calls next, such as the next test or task, is where a person expects to land.
        self._enters_calls = self._enters_calls or caller is None or (skipped and self.kind != "step_out")
        self._stops_at_line = True
        self._stops_at_instruction = how == RETURNED or self.kind == "step_op"
