"""The debugger's events on Python 3.9 to 3.11. It subscribes only while some event is wanted."""

from __future__ import annotations

from _thread import get_ident

from ..cpython.bytecode import listing_of
from ..program.files import PICKLED_CODE, innermost_frames
from .event_source import RETURNED, UNWOUND, YIELDED, EventSource, Plan
from .frame_trace import add_follower, is_follower
from .subscription import DEBUGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ..control.breakpoints import Breakpoints
    from ..program.files import Files
    from .event_source import EventListener, Filters
    from .subscription import Hub, Subscription


class SettraceSource(EventSource):
    def __init__(
        self, hub: Hub, listener: EventListener, files: Files, breakpoints: Breakpoints, filters: Filters
    ) -> None:
        self._hub = hub
        self._listener = listener
        self._files = files
        self._breakpoints = breakpoints
        self._filters = filters
        self._plan = Plan()
        self._subscription: Subscription | None = None
        # Whether only breakpoints are wanted.
        self._is_calm = True
        # Files and code without breakpoints.
        self._dull_files: set[str] = set()
        self._dull_codes: dict[int, CodeType] = {}
        # By thread: the frame and offset of an exception that no line has followed yet.
        self._raising: dict[int, tuple[int, int]] = {}
        # The threads whose present line event another subscriber has dealt with.
        self._taken: set[int] = set()
        self.local: Any = self._on_event

    def apply(self, plan: Plan, frame: FrameType | None) -> None:
        self._plan = plan
        self._is_calm = not (plan.scope or plan.stepping or plan.raises)
        self._switch()
        if frame is not None:
            add_follower(frame, self.local, DEBUGS)
            frame.f_trace_opcodes = frame.f_trace_opcodes or plan.instructions
        if plan.scope or plan.raises:
            self._trace_running_frames()
        self._narrow()

    def rebind(self, codes: list[CodeType]) -> None:
        self._dull_files, self._dull_codes = set(), {}
        self._switch()
        if self._subscription is not None:
            self._trace_running_frames()
            self._subscription.forget_lines()
            self._narrow()

    def close(self) -> None:
        self._plan, self._is_calm = Plan(), True
        self._switch()

    def take_line(self, frame: FrameType, work: Callable[[], object]) -> None:
        is_coming = is_follower(frame, self.local)
        work()
        if is_coming:
            self._taken.add(get_ident())

    def _switch(self) -> None:
        is_wanted = bool(self._breakpoints.by_number) or not self._is_calm
        if is_wanted and self._subscription is None:
            self._subscription = self._hub.subscribe("debugger", trace=self._on_call, order=DEBUGS)
        elif not is_wanted and self._subscription is not None:
            self._subscription.close()
            self._subscription = None

    def _narrow(self) -> None:
        if self._subscription is not None:
            self._subscription.narrow(self.local, self._lines_to_stop_at if self._is_calm else None)

    def _lines_to_stop_at(self, frame: FrameType) -> list[int]:
        code = frame.f_code
        if not self._has_sites(frame, is_starting=True):
            return []
        return [listing_of(code).lines[offset] for offset in list(self._breakpoints.sites.get(id(code), ()))]

    def _trace_running_frames(self) -> None:
        for top in innermost_frames().values():
            frame: FrameType | None = top
            while frame is not None:
                if self._wants(frame, is_starting=False):
                    add_follower(frame, self.local, DEBUGS)
                frame = frame.f_back

    def _has_sites(self, frame: FrameType, is_starting: bool) -> bool:
        code, file, breakpoints = frame.f_code, self._files.of_frame(frame), self._breakpoints
        if file.is_probe or not breakpoints.may_be_in(file):
            if code.co_filename != PICKLED_CODE:
                self._dull_files.add(code.co_filename)
        elif not (
            id(code) in self._dull_codes or id(code) in breakpoints.sites or breakpoints.bind(frame, file, is_starting)
        ):
            self._dull_codes[id(code)] = code
        return id(code) in breakpoints.sites

    def _wants(self, frame: FrameType, is_starting: bool) -> bool:
        if self._has_sites(frame, is_starting):
            return True
        file, plan = self._files.of_frame(frame), self._plan
        return plan.covers(file) or (not file.is_probe and (plan.raises or frame.f_code is plan.code))

    def _on_call(self, frame: FrameType, event: str, arg: object) -> Any:
        code = frame.f_code
        if self._is_calm and (code.co_filename in self._dull_files or id(code) in self._dull_codes):
            return None
        self._listener.first_run(frame)
        if not self._wants(frame, is_starting=True):
            return None
        if frame.f_trace is None:
            return self.local
        add_follower(frame, self.local, DEBUGS)  # Answering with the function would replace the frame's notes.
        return None

    def _on_event(self, frame: FrameType, event: str, arg: Any) -> None:
        if event == "line":
            if self._taken and get_ident() in self._taken:
                self._taken.remove(get_ident())
            elif not self._is_calm or frame.f_lineno in self._breakpoints.lines:
                if self._raising:
                    self._raising.pop(get_ident(), None)
                quick = self._filters.get(frame.f_lineno)
                filtered: bool | BaseException | None = None
                if quick is not None and quick[0] is frame.f_code and quick[1] == frame.f_lasti:
                    try:
                        if not quick[2](frame):
                            return
                        filtered = True
                    except (Exception, SystemExit) as error:
                        filtered = error
                self._listener.line(frame, frame.f_code, filtered)
        elif self._is_calm:
            if event == "opcode" and frame.f_trace is self.local:
                frame.f_trace_opcodes = False
        elif event == "opcode":
            self._listener.instruction(frame, after_loop=False)
        elif event == "return":
            self._listener.leave(frame, self._how_left(frame), arg)
        elif event == "exception":
            self._raising[get_ident()] = id(frame), frame.f_lasti
            self._listener.raised(frame, arg[1], arg[2])

    _on_event.is_debugger = True  # type: ignore[attr-defined]

    def _how_left(self, frame: FrameType) -> int:
        """A `return` event stands for all three ways."""
        ops, offset = listing_of(frame.f_code).ops, frame.f_lasti
        if self._raising.pop(get_ident(), None) == (id(frame), offset):
            return UNWOUND
        if ops.get(offset) == "RETURN_VALUE":
            return RETURNED
        return YIELDED if ops.get(offset) == "YIELD_VALUE" or ops.get(offset + 2) == "YIELD_FROM" else UNWOUND
