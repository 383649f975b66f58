"""The step budget. It is counted inside the program, so that the program is stopped at the very line that passes it.

A step is a line of the project's code, or another turn of a loop that fits on one line.
"""

from __future__ import annotations

import sys

from ...cpython.bytecode import listing_of
from ...cpython.observers import native
from ..observing import DISABLE, Observation, PlainObserver, native_context
from .ending import stop_for_good

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

    from ...plugin_host import PluginHost


def count_steps(host: PluginHost, budget: int) -> None:
    """Ends the program once it has run more than `budget` steps."""

    def report(frame: FrameType) -> None:
        stop_for_good(host, "steps", frame)

    if native:
        counter = native.StepCounter(native_context(host, report), min(budget, sys.maxsize))
    else:
        counter = _PlainStepCounter(host, report, budget)
    observation = Observation(host, "steps", counter)
    observation.start()
    host.on_exit.append(observation.end)


class _PlainStepCounter(PlainObserver):
    def __init__(self, host: PluginHost, report: Callable[[FrameType], None], budget: int) -> None:
        super().__init__(host)
        self._report = report
        self._left = budget
        self.on_line = self.callback("line")

    def see(self, frame: FrameType, event: str) -> None:
        if event == "line":
            self._left -= 1
            if self._left < 0:
                self._report(frame)

    def on_jump(self, code: CodeType, source: int, target: int) -> object:
        try:
            frame = sys._getframe(1)
            if target > source or not self._files.of_frame(frame).is_project:
                return DISABLE
            if listing_of(code).lines.get(target) != listing_of(code).lines.get(source):
                return DISABLE
            if not self._is_debugger_running():
                self.see(frame, "line")
        except RecursionError:
            pass
        return None
