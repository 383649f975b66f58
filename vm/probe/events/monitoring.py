"""The event source on `sys.monitoring`, for 3.12 and later.

One tool sees each code object start once, and classifies it. The other has local events only where they are wanted,
and disables each place that turns out not to matter, so the rest of the program runs at full speed.
"""

from __future__ import annotations

import sys
from _weakref import ref

from ..cpython.bytecode import listing_of
from ..program.files import innermost_frames
from .event_source import EVERYWHERE, PROJECT, RETURNED, UNWOUND, YIELDED, Plan, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ..control.tracer import Tracer
    from ..program.files import File

monitoring: Any = vars(sys)["monitoring"]
events: Any = monitoring.events
DISABLE = monitoring.DISABLE
_getframe = sys._getframe
# The ids that no standard tool claims come first: pdb takes 0 and coverage 1.
# The highest id is called first, so the recorder, which claims last, writes a line before the debugger stops at it.
_TOOL_IDS = (3, 4, 5, 2, 0, 1)
_CALL_EVENTS = events.PY_RESUME | events.PY_RETURN | events.PY_YIELD | events.PY_UNWIND
# Any event that is never wanted locally.
_PLACEHOLDER = events.PY_YIELD


def claim_tool(name: str) -> int:
    tool = next(tool for tool in _TOOL_IDS if monitoring.get_tool(tool) is None)
    monitoring.use_tool_id(tool, name)
    return tool


class MonitoringSource(Source):
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._files = tracer.files
        self._breakpoints = tracer.breakpoints
        self._plan = Plan()
        self._global = 0
        # Counts changes of plan, so that a verdict reached under an old one disables nothing.
        self._generation = 0
        self._local: dict[int, tuple[CodeType, int]] = {}
        self._seen: dict[File, dict[int, ref[CodeType]]] = {}
        # Code in which a place is disabled: in libraries, and in the project.
        self._muted: tuple[dict[int, ref[CodeType]], ...] = ({}, {})
        # Code whose next instruction is wanted once, and what to do then.
        self._once: dict[int, tuple[CodeType, Callable[[], None] | None]] = {}
        self._tool = claim_tool("langdebug")
        self._finder = claim_tool("langdebug finder")
        for event, callback in {
            events.LINE: self._line_callback(),
            events.INSTRUCTION: self._on_instruction,
            events.JUMP: self._on_jump,
            events.PY_START: self._on_enter,
            events.PY_RESUME: self._on_enter,
            events.PY_RETURN: self._leaving(RETURNED),
            events.PY_YIELD: self._leaving(YIELDED),
            events.PY_UNWIND: self._leaving(UNWOUND),
            events.RAISE: self._on_raise,
        }.items():
            monitoring.register_callback(self._tool, event, callback)
        for event in (events.PY_START, events.PY_RESUME):
            monitoring.register_callback(self._finder, event, self._on_first_run)
        for top in innermost_frames().values():
            frame: FrameType | None = top
            while frame is not None:
                self._register(frame)
                frame = frame.f_back
        monitoring.set_events(self._finder, events.PY_START | events.PY_RESUME)

    def apply(self, plan: Plan, frame: FrameType | None) -> None:
        self._plan = plan
        self._generation += 1
        wanted = (
            (events.LINE | events.PY_START if plan.scope else 0)
            | (events.JUMP if plan.loops else 0)
            | (_CALL_EVENTS if plan.calls else 0)
            | (events.PY_UNWIND if plan.stepping else 0)
            | (events.RAISE if plan.raises else 0)
        )
        stale = []
        for is_project, muted in enumerate(self._muted):
            if plan.scope >= (PROJECT if is_project else EVERYWHERE):
                stale += [muted.pop(key)() for key in list(muted)]
            elif plan.code is not None and id(plan.code) in muted:
                del muted[id(plan.code)]
                stale.append(plan.code)
        self._rearm([code for code in stale if code is not None])
        for code in [*(code for code, _ in self._local.values()), *([plan.code] if plan.code else [])]:
            self._update(code)
        self._set_global(wanted)

    def rebind(self) -> None:
        self._generation += 1
        breakpoints, bound = self._breakpoints, []
        for file, codes in list(self._seen.items()):
            if breakpoints.names or file.path in breakpoints.paths:
                alive = [code for code in (each() for each in list(codes.values())) if code is not None]
                bound += [code for code in alive if breakpoints.bind(code, file, is_starting=False)]
        wanted = self._global
        self._rearm(bound)
        for code, _ in list(self._local.values()):
            self._update(code)
        self._set_global(wanted)

    def close(self) -> None:
        self._plan = Plan()
        monitoring.set_events(self._finder, 0)
        self._set_global(0)
        # Local events outlive `free_tool_id`, and so do disabled places.
        for code, _ in list(self._local.values()):
            monitoring.set_local_events(self._tool, code, 0)
        self._local.clear()
        for tool in (self._tool, self._finder):
            monitoring.free_tool_id(tool)

    def after_call(self, frame: FrameType, action: Callable[[], None]) -> None:
        self._once[id(frame.f_code)] = frame.f_code, action
        self._update(frame.f_code)

    def _set_global(self, wanted: int) -> None:
        if wanted != self._global:
            self._global = wanted
            monitoring.set_events(self._tool, wanted)
            # CPython drops a code object's instruction events when two tools first share an event in it.
            for code, local in list(self._local.values()):
                if local & events.INSTRUCTION:
                    monitoring.set_local_events(self._tool, code, local & ~events.INSTRUCTION)
                    monitoring.set_local_events(self._tool, code, local)

    def _rearm(self, codes: list[CodeType]) -> None:
        """Switching an event off and on enables its places again. `restart_events` would do so for other tools too."""
        if codes:
            self._set_global(0)
        for code in codes:
            monitoring.set_local_events(self._tool, code, _PLACEHOLDER)
            self._local[id(code)] = code, _PLACEHOLDER
            self._update(code)

    def _update(self, code: CodeType) -> None:
        plan, wanted = self._plan, 0
        sites = self._breakpoints.sites.get(id(code))
        if sites:
            listing = listing_of(code)
            # From 3.13, a body on the line of its `def` or `lambda` has no line event unless its start has one.
            is_one_liner = listing.entry in sites and listing.lines[listing.entry] == code.co_firstlineno
            wanted |= events.LINE | (events.PY_START if is_one_liner else 0)
        if code is plan.code:
            wanted |= events.PY_RETURN | (events.LINE if plan.lines else 0)
        if (code is plan.code and plan.instructions) or id(code) in self._once:
            wanted |= events.INSTRUCTION
        if wanted != self._local.get(id(code), (code, 0))[1]:
            monitoring.set_local_events(self._tool, code, wanted)
        if wanted:
            self._local[id(code)] = code, wanted
        else:
            self._local.pop(id(code), None)

    def _register(self, frame: FrameType) -> None:
        code, file = frame.f_code, self._files.of_frame(frame)
        if not file.is_probe:
            if not file.path.startswith("<"):
                self._seen.setdefault(file, {})[id(code)] = ref(code)
            if id(code) not in self._breakpoints.sites and self._breakpoints.bind(code, file, is_starting=True):
                self._update(code)

    def _mute(self, frame: FrameType, generation: int) -> object:
        code, file = frame.f_code, self._files.of_frame(frame)
        if not file.is_probe:
            self._muted[file.is_project][id(code)] = ref(code)
        return DISABLE if generation == self._generation else None

    # The callbacks. At the recursion limit they give up on the event, and so take nothing from the program's depth.

    def _on_first_run(self, code: CodeType, offset: int) -> object:
        try:
            frame = _getframe(1)
            self._register(frame)
            self._tracer.first_run(frame)
        except RecursionError:
            return None
        return DISABLE

    def _line_callback(self) -> Callable[[CodeType, int], object]:
        """A closure, and the filter's test written out in it, because a false condition pays for each call."""
        filters, tracer = self._tracer.filters, self._tracer

        def on_line(code: CodeType, line: int) -> object:
            frame = _getframe(1)
            filtered: bool | BaseException | None = None
            quick = filters.get(line)
            if quick is not None and quick[0] is code and quick[1] == frame.f_lasti:
                try:
                    if not quick[2](frame):
                        return None
                    filtered = True
                except (Exception, SystemExit) as error:
                    filtered = error
            generation = self._generation
            try:
                return None if tracer.line(frame, code, filtered) else self._mute(frame, generation)
            except RecursionError:
                return None

        return on_line

    def _on_instruction(self, code: CodeType, offset: int) -> None:
        once = self._once.pop(id(code), None)
        if once is not None:
            self._update(code)
            if once[1] is not None:
                once[1]()
        self._tracer.instruction(_getframe(1), after_loop=once is not None and once[1] is None)

    def _on_jump(self, code: CodeType, offset: int, target: int) -> object:
        generation, frame = self._generation, _getframe(1)
        if not self._tracer.is_in_scope(frame):
            return self._mute(frame, generation)
        if target <= offset and id(code) not in self._once:  # A jump is no place to stop at, but what follows is.
            self._once[id(code)] = code, None
            self._update(code)
        return None

    def _on_enter(self, code: CodeType, offset: int) -> object:
        generation, frame = self._generation, _getframe(1)
        try:
            if self._plan.calls:
                self._tracer.enter(frame)
            if id(code) in self._local or self._tracer.is_in_scope(frame):
                return None
            return self._mute(frame, generation)
        except RecursionError:
            return None

    def _leaving(self, how: int) -> Callable[[CodeType, int, object], object]:
        def on_leave(code: CodeType, offset: int, value: object) -> object:
            generation, frame = self._generation, _getframe(1)
            try:
                if self._tracer.leave(frame, how, value) or how == UNWOUND or id(code) in self._local:
                    return None
                return self._mute(frame, generation)
            except RecursionError:
                return None

        return on_leave

    def _on_raise(self, code: CodeType, offset: int, error: BaseException) -> None:
        self._tracer.raised(_getframe(1), error, error.__traceback__)
