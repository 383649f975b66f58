"""Decides what each event means: a breakpoint, the end of a step, a thread to hold, or nothing."""

from __future__ import annotations

import sys
from _thread import RLock, get_ident

from ..cpython.bytecode import listing_of
from ..events.event_source import EVERYWHERE, NOWHERE, PROJECT, YIELDED, Plan
from ..events.shelter import Shelter
from ..program.exceptions import describe_exception, matches
from ..values.attributes import is_a
from .breakpoints import Breakpoints
from .stepping import Step
from .stops import AT_INSTRUCTION, AT_LINE, ELSEWHERE, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType, TracebackType
    from typing import Any, Protocol

    from ..events.event_source import Source
    from ..probe import Probe
    from .breakpoints import Site

    class Observer(Protocol):
        """Sees every line, entry and exit of the project's code. What `line` or `leave` returns are a stop's fields."""

        outlives_fork: bool

        def enter(self, frame: FrameType) -> None: ...
        def line(self, frame: FrameType) -> dict[str, Any] | None: ...
        def leave(self, frame: FrameType, how: int) -> dict[str, Any] | None: ...


# The `until` command's breakpoint.
UNTIL = 0
_OWN_BUILTINS = globals()["__builtins__"]
_CONTROL_FLOW = (StopIteration, StopAsyncIteration)


class Tracer:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self.files = probe.files
        self.warn = probe.warn
        self.own_threads = probe.own_threads
        self.breakpoints = Breakpoints(probe)
        self.observers: list[Observer] = []
        self.step: Step | None = None
        self.catch: dict[str, Any] = {"when": "uncaught", "types": [], "libraries": False}
        # The scope in which threads are held at their next line.
        self.holding = NOWHERE
        # By line: code, offset and condition. While only breakpoints are wanted, an event source tries this first, and
        # has no more to do if the condition is false.
        self.filters: dict[int, tuple[CodeType, int, Callable[[FrameType], Any]]] = {}
        self._awaits_entry = False
        self._is_calm = True
        self._is_closed = False
        self._is_rebinding = False
        self._scope = NOWHERE
        self.lock = RLock()
        if sys.version_info >= (3, 12):
            from ..events.monitoring import MonitoringSource as EventSource
        else:
            from ..events.settrace import SettraceSource as EventSource
        self.source: Source = EventSource(self)

    def replan(self) -> None:
        """Call this after any change to what is wanted."""
        with self.lock:
            if self._is_closed:
                return
            plan, step = Plan(), self.step
            plan.calls = bool(self.observers)
            plan.scope = max(self.holding, PROJECT if plan.calls else NOWHERE)
            plan.loops = bool(self.holding)
            plan.raises = self.catch["when"] == "raised" or (self._awaits_entry and sys.version_info < (3, 12))
            if step is not None:
                step.add_to(plan)
            self._scope = plan.scope
            self._is_calm = not (plan.scope or step)
            self.filters.clear()
            self.source.apply(plan, None if step is None else step.frame)

    def change_breakpoints(self, add: list[dict[str, Any]], remove: list[int]) -> None:
        with self.lock:
            if not self._is_closed:
                self._is_rebinding = True
                for number in remove:
                    self.breakpoints.remove(number)
                for spec in add:
                    self.breakpoints.add(spec)
                self.filters.clear()
                self.source.rebind()
                self._is_rebinding = False

    def stop_at_entry(self) -> None:
        self._awaits_entry = True
        self.replan()

    def stop_after_call(self, frame: FrameType, reason: str) -> None:
        self.step = Step({"cmd": "step_op", "reason": reason}, frame, get_ident(), self.files)
        self.replan()

    def restart_in_child(self) -> None:
        """After a fork. The daemon sends the breakpoints afresh, and watches stay with the parent."""
        self.lock, self.step, self.holding = RLock(), None, NOWHERE
        self.observers = [each for each in self.observers if each.outlives_fork]
        self.change_breakpoints([], list(self.breakpoints.by_number))
        self.replan()

    def close(self) -> None:
        with self.lock:
            if not self._is_closed:
                self._is_closed, self._is_calm, self.step, self.holding = True, True, None, NOWHERE
                self.observers, self.catch["when"] = [], "never"
                for number in self.breakpoints.by_number:
                    self.breakpoints.remove(number)
                self.filters.clear()
                self.source.close()

    def is_in_scope(self, frame: FrameType) -> bool:
        file = self.files.of_frame(frame)
        return not file.is_probe and self._scope >= (PROJECT if file.is_project else EVERYWHERE)

    def is_own_thread(self, ident: int) -> bool:
        """The main thread counts among `own_threads` only while it takes the daemon's first requests."""
        return ident in self.own_threads and ident != self._probe.control.main_thread

    def is_debugger_running(self) -> bool:
        """Whether this thread is working for the debugger, so that its events are not the program's."""
        thread = get_ident()
        return thread in self.own_threads or thread in self._probe.control.parked

    # Events.

    def first_run(self, frame: FrameType) -> None:
        if self._awaits_entry and frame.f_code.co_name == "<module>":
            main = getattr(sys.modules.get("__main__"), "__dict__", None)
            if frame.f_globals is main and not self.files.of_frame(frame).is_probe:
                self._awaits_entry = False
                self.step = Step({"cmd": "step_op", "reason": "entry"}, frame, get_ident(), self.files)
                self.replan()

    def line(self, frame: FrameType, code: CodeType, filtered: bool | BaseException | None = None) -> bool:
        """Whether this place is still of interest. `filtered` is what its filter gave or raised, if it has one."""
        sites = self.breakpoints.sites.get(id(code))
        site = sites and sites.get(frame.f_lasti)
        if not site and self._is_rebinding:
            with self.lock:
                site = self._site_at(frame)
        if self._is_calm and not site:
            return False
        file, step = self.files.by_name.get(code.co_filename) or self.files.of_frame(frame), self.step
        is_stepped_code = step is not None and step.frame is not None and step.frame.f_code is code
        if file.is_probe or not (
            site or is_stepped_code or self._scope >= (PROJECT if file.is_project else EVERYWHERE)
        ):
            return False
        # The probe's hooks run among the program's code, and call its private copies of standard modules.
        if self.is_debugger_running() or frame.f_builtins is _OWN_BUILTINS:
            return True
        if self.holding:
            if self._hold(frame, AT_LINE):
                return True
            site, step = self._site_at(frame), self.step
        fields: dict[str, Any] = {}
        for observer in self.observers if file.is_project else ():
            fields.update(observer.line(frame) or ())
        if site or fields or (step is not None and (frame is step.frame or self._scope)):
            with Shelter(self.warn):
                if site:
                    fields = self._hit(frame, site, filtered, fields)
                is_step_end = step is not None and step.ends_at_line(frame)
                if fields or is_step_end:
                    self._stop(frame, AT_LINE, fields, step if is_step_end else None)
        return True

    def _site_at(self, frame: FrameType) -> Site | None:
        return self.breakpoints.sites.get(id(frame.f_code), {}).get(frame.f_lasti)

    def _hit(
        self, frame: FrameType, site: Site, filtered: bool | BaseException | None, fields: dict[str, Any]
    ) -> dict[str, Any]:
        """`fields`, with those of a stop at the site's breakpoints."""
        numbers = self.breakpoints.hit(frame, site, filtered)
        with self.lock:
            if site.filter is not None and self._is_calm and self._site_at(frame) is site:
                self.filters[frame.f_lineno] = frame.f_code, frame.f_lasti, site.filter
        if numbers == [UNTIL]:
            return {"reason": "step", **fields}
        numbers = [number for number in numbers if number != UNTIL] + fields.get("breakpoints", [])
        return {"reason": "breakpoint", **fields, "breakpoints": numbers} if numbers else fields

    def instruction(self, frame: FrameType, after_loop: bool) -> None:
        if self.is_debugger_running() or (after_loop and self.holding and self._hold(frame, AT_INSTRUCTION)):
            return
        step = self.step
        if step is not None and step.ends_at_instruction(frame):
            with Shelter(self.warn):
                self._stop(frame, AT_INSTRUCTION, {}, step)

    def enter(self, frame: FrameType) -> None:
        if self.files.of_frame(frame).is_project and not self.is_debugger_running():
            for observer in self.observers:
                observer.enter(frame)

    def leave(self, frame: FrameType, how: int, value: object) -> bool:
        """Whether this place is still of interest."""
        is_observed = bool(self.observers) and self.files.of_frame(frame).is_project
        if is_observed and not self.is_debugger_running():
            for observer in self.observers:
                fields = observer.leave(frame, how)
                if fields:
                    with Shelter(self.warn):
                        self._stop(frame, ELSEWHERE, fields, None)
        step = self.step
        if step is not None and frame is step.frame and how != YIELDED:
            step.leave(how, value)
            self.replan()
        return is_observed

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType | None) -> None:
        catch = self.catch
        if catch["when"] != "raised" or self.is_debugger_running():
            return
        with Shelter(self.warn):
            is_error = is_a(error, Exception) and not is_a(error, _CONTROL_FLOW)
            if (matches(error, catch["types"]) if catch["types"] else is_error) and self._is_first_sight(
                frame, traceback
            ):
                fields = {"reason": "exception", "exception": describe_exception(error, self.files)}
                self._stop(frame, ELSEWHERE, fields, None, error)

    def _is_first_sight(self, frame: FrameType, traceback: TracebackType | None) -> bool:
        """An exception has an event in each frame that it passes. Only the first that may stop counts."""
        if not self._may_catch_in(frame):
            return False
        if listing_of(frame.f_code).ops.get(frame.f_lasti) == "RAISE_VARARGS":
            return True
        deeper = traceback.tb_next if traceback is not None and traceback.tb_frame is frame else traceback
        while deeper is not None and not self._may_catch_in(deeper.tb_frame):
            deeper = deeper.tb_next
        return deeper is None

    def _may_catch_in(self, frame: FrameType) -> bool:
        file = self.files.of_frame(frame)
        return file.is_project or (self.catch["libraries"] and not file.is_probe and not file.path.startswith("<"))

    def _hold(self, frame: FrameType, where: int) -> bool:
        """Waits while another thread is stopped. True if this thread was shown here meanwhile, and stepped."""
        file = self.files.of_frame(frame)
        if file.is_probe or (self.holding == PROJECT and not file.is_project):
            return False
        with Shelter(self.warn):
            return self._probe.control.hold(frame, where)
        return False

    def _stop(
        self,
        frame: FrameType,
        where: int,
        fields: dict[str, Any],
        step: Step | None,
        error: BaseException | None = None,
    ) -> None:
        """`step` is given if this is where it ends."""
        if step is not None:
            if not fields and step.request.get("times", 1) > 1:
                request = {**step.request, "times": step.request["times"] - 1}
                self.step = Step(request, frame, get_ident(), self.files)
                self.step.passed_offset = frame.f_lasti if where == AT_LINE else None
                self.replan()
                return
            fields.setdefault("reason", step.request.get("reason", "step"))
            if step.returned is not None:
                fields["returned"] = step.returned
        self._probe.control.stop(Stop(fields, error), frame, where)
