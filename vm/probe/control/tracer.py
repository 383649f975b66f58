"""Decides what each event means: a breakpoint, the end of a step, a thread to hold, or nothing."""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found]

from ..cpython.bytecode import listing_of
from ..events.event_source import PROJECT, YIELDED
from ..events.shelter import Shelter
from ..program.exceptions import describe_exception, matches
from ..values.attributes import is_a
from .stops import AT_INSTRUCTION, AT_LINE, ELSEWHERE, UNTIL, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType, TracebackType
    from typing import Any

    from ..message_types import StopFields
    from ..outbox import Outbox
    from .breakpoints import Site
    from .planner import Planner
    from .run_state import RunState
    from .stepping import Step
    from .threads import Control

    RaiseWatcher = Callable[[FrameType, BaseException, "TracebackType | None"], None]

_OWN_BUILTINS = globals()["__builtins__"]
_CONTROL_FLOW = (StopIteration, StopAsyncIteration)


class Tracer:
    """The `EventListener`. Its methods run in event callbacks, on the program's threads."""

    def __init__(self, run: RunState, planner: Planner, control: Control, outbox: Outbox) -> None:
        self._run = run
        self._files = run.files
        self._planner = planner
        self._breakpoints = planner.breakpoints
        self._control = control
        self._warn = outbox.warn
        self._raise_watcher: RaiseWatcher | None = None

    def watch_raises(self, watcher: RaiseWatcher) -> None:
        """Shares the debugger's events for exceptions. A subscription of its own would take a tool id from the program.

        Before 3.12 they come only under `catch escaped` or `catch raised`.
        """
        self._raise_watcher = watcher
        self._planner.has_raise_watcher = True
        self._planner.replan()

    def stop_at_line(self, frame: FrameType, fields: Any) -> None:
        """Stops from another subscriber's line event. A breakpoint or the end of a step there joins in the one stop."""
        self._planner.source.take_line(frame, partial(self.line, frame, frame.f_code, None, fields))

    def first_run(self, frame: FrameType) -> None:
        if self._run.awaits_entry and frame.f_code.co_name == "<module>":
            main = getattr(sys.modules.get("__main__"), "__dict__", None)
            if frame.f_globals is main and not self._files.of_frame(frame).is_probe:
                self._control.stop_at_next_instruction(frame, "entry")

    def line(
        self,
        frame: FrameType,
        code: CodeType,
        filtered: bool | BaseException | None,
        fields: StopFields | None = None,
    ) -> bool:
        """Says whether this place is still of interest.

        `filtered` is what the place's filter gave or raised, if it has one. `fields` are those of a stop that a plugin
        has already decided on.
        """
        run, planner = self._run, self._planner
        sites = self._breakpoints.sites.get(id(code))
        site = sites and sites.get(frame.f_lasti)
        if planner.is_calm and not (site or fields):
            return False
        file, step = self._files.by_name.get(code.co_filename) or self._files.of_frame(frame), run.step
        is_stepped_code = step is not None and step.frame is not None and step.frame.f_code is code
        if file.is_probe or not (site or fields or is_stepped_code or planner.plan.covers(file)):
            return False
        # The probe's hooks run among the program's code, and call its private copies of standard modules.
        if run.is_debugger_running() or frame.f_builtins is _OWN_BUILTINS:
            return True
        if run.holding and not fields:
            if self._hold(frame, AT_LINE):
                return True
            site, step = self._site_at(frame), run.step
        fields = fields or {}
        if site or fields or (step is not None and (frame is step.frame or planner.plan.scope)):
            with Shelter(self._warn):
                if site:
                    fields = self._hit(frame, site, filtered, fields)
                is_step_end = step is not None and step.ends_at_line(frame)
                if fields or is_step_end:
                    self._stop(frame, AT_LINE, fields, step if is_step_end else None)
        return True

    def _site_at(self, frame: FrameType) -> Site | None:
        return self._breakpoints.sites.get(id(frame.f_code), {}).get(frame.f_lasti)

    def _hit(
        self, frame: FrameType, site: Site, filtered: bool | BaseException | None, fields: StopFields
    ) -> StopFields:
        """`fields`, with those of a stop at the site's breakpoints."""
        numbers = self._breakpoints.hit(frame, site, filtered)
        if site.filter is not None and filtered is None and self._planner.is_calm:
            with self._run.lock:
                if self._planner.is_calm and self._site_at(frame) is site:
                    self._planner.filters[frame.f_lineno] = frame.f_code, frame.f_lasti, site.filter
        if numbers == [UNTIL]:
            return {"reason": "step", **fields}
        numbers = [number for number in numbers if number != UNTIL] + fields.get("breakpoints", [])
        return {"reason": "breakpoint", **fields, "breakpoints": numbers} if numbers else fields

    def instruction(self, frame: FrameType, after_loop: bool) -> None:
        if self._run.is_debugger_running() or (after_loop and self._run.holding and self._hold(frame, AT_INSTRUCTION)):
            return
        step = self._run.step
        if step is not None and step.ends_at_instruction(frame):
            with Shelter(self._warn):
                self._stop(frame, AT_INSTRUCTION, {}, step)

    def leave(self, frame: FrameType, how: int, value: object) -> None:
        step = self._run.step
        if step is not None and frame is step.frame and how != YIELDED:
            with Shelter(self._warn):
                step.leave(how, value)
                self._planner.replan()

    def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType | None) -> None:
        if self._raise_watcher is not None:
            self._raise_watcher(frame, error, traceback)
        catch = self._run.catch
        if catch["when"] != "raised" or self._run.is_debugger_running():
            return
        with Shelter(self._warn):
            is_error = is_a(error, Exception) and not is_a(error, _CONTROL_FLOW)
            if (matches(error, catch["types"]) if catch["types"] else is_error) and self._is_first_sight(
                frame, traceback
            ):
                fields: StopFields = {"reason": "exception", "exception": describe_exception(error, self._files)}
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
        file = self._files.of_frame(frame)
        return file.is_project or (self._run.catch["libraries"] and not file.is_probe and not file.path.startswith("<"))

    def _hold(self, frame: FrameType, where: int) -> bool:
        """Waits while another thread is stopped. True if this thread was shown here meanwhile, and stepped."""
        file = self._files.of_frame(frame)
        if file.is_probe or (self._run.holding == PROJECT and not file.is_project):
            return False
        with Shelter(self._warn):
            return self._control.hold(frame, where)
        return False

    def _stop(
        self,
        frame: FrameType,
        where: int,
        fields: StopFields,
        step: Step | None,
        error: BaseException | None = None,
    ) -> None:
        """`step` is given if this is where it ends."""
        if step is not None:
            if not fields and step.request.get("times", 1) > 1:
                self._control.repeat_step(step, frame, where)
                return
            fields.setdefault("reason", step.request.get("reason", "step"))
            if step.returned is not None:
                fields["returned"] = step.returned
        self._control.stop(Stop(fields, error), frame, where)
