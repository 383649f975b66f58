"""Works out which events the debugger wants, from the run's state and the breakpoints, and asks for just those."""

from __future__ import annotations

import sys

from ..events.event_source import Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..events.event_source import EventSource, Filters
    from ..message_types import Json
    from .breakpoints import Breakpoints
    from .run_state import RunState


class Planner:
    # It is set afterwards, because the source calls the tracer, which needs the planner.
    source: EventSource

    def __init__(self, run: RunState, breakpoints: Breakpoints) -> None:
        self._run = run
        self.breakpoints = breakpoints
        self.filters: Filters = {}
        self.plan = Plan()
        # Whether only breakpoints are wanted.
        self.is_calm = True
        self.has_raise_watcher = False
        self._is_closed = False

    def replan(self) -> None:
        """Call this after any change to the step, the holding of threads or the exceptions to catch."""
        run = self._run
        with run.lock:
            if self._is_closed:
                return
            plan, step = Plan(), run.step
            plan.scope = run.holding
            plan.loops = bool(run.holding)
            # Before 3.12 these events are what makes the source see the main module start, and they cost much.
            is_wanted = run.awaits_entry if sys.version_info < (3, 12) else self.has_raise_watcher
            plan.raises = is_wanted or run.catch["when"] in ("raised", "escaped")
            if step is not None:
                step.add_to(plan)
            self.plan = plan
            self.is_calm = not (plan.scope or step)
            self.filters.clear()
            self.source.apply(plan, None if step is None else step.frame)

    def change_breakpoints(self, add: Iterable[Json], remove: Iterable[int]) -> None:
        with self._run.lock:
            if not self._is_closed:
                codes = [code for number in remove for code in self.breakpoints.remove(number)]
                codes += [code for spec in add for code in self.breakpoints.add(spec)]
                self.filters.clear()
                self.source.rebind(codes)

    def close(self) -> None:
        """Leaves the debugger with no events, for good."""
        with self._run.lock:
            if not self._is_closed:
                self._is_closed, self.is_calm, self.plan = True, True, Plan()
                for number in list(self.breakpoints.by_number):
                    self.breakpoints.remove(number)
                self.filters.clear()
                self.source.close()
