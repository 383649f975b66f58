"""The sentry asks the watches' guards, at each event of the project's code, whether anything has been touched.

This is the one in Python, which checks everything at every event. `native/observers/sentry.c` has the same methods, and
also rations the time that it spends on large values.
"""

from __future__ import annotations

from _thread import get_ident

from ...control.stacks import line_of
from ...cpython.gil import word_at
from ..observing import PlainObserver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

    from ...plugin_host import PluginHost
    from .guard import PlainGuard

    Line = tuple[CodeType, int]
    # It takes the frame and the name of its event, and then what was so at the last look: how often the GIL had changed
    # hands, and which thread looked. Last come the lines since the last full look, other than the one just run.
    Report = Callable[[FrameType, str, int, int, list[Line]], None]


class PlainSentry(PlainObserver):
    def __init__(self, host: PluginHost, report: Report, running: dict[int, Line | None], switch_count: int) -> None:
        """`running` is kept up to date with each thread's line. `switch_count` is an address, or 0."""
        super().__init__(host)
        self._report = report
        self._running = running
        self._switch_count = switch_count
        self._armed: tuple[tuple[PlainGuard, ...], tuple[FrameType, ...], bool] = (), (), False
        self.restart()
        self.on_start = self.on_resume = self.callback("call")
        self.on_line = self.callback("line")
        self.on_return = self.callback("return")
        self.on_yield = self.callback("yield")
        self.on_unwind = self.callback("return", can_disable=False)

    def arm(self, guards: tuple[PlainGuard, ...], frames: tuple[FrameType, ...], reports_always: bool) -> object:
        """From now on it reports when a guard fails or one of `frames` is left. Gives what this replaces."""
        replaced, self._armed = self._armed, (guards, frames, reports_always)
        return replaced

    def know(self, frame: FrameType) -> None:
        """Tells the sentry of a frame that was running before it was."""

    def running_lines(self) -> dict[int, Line | None]:
        """By thread, the line of the project that it is running now."""
        return self._running.copy()

    def renew(self) -> None:
        """The program is resumed, so there is time again for large values."""

    def restart(self) -> None:
        """All has just been looked at, and `running` has been filled in afresh."""
        self._last_look = self._switch_count and word_at(self._switch_count), 0

    def see(self, frame: FrameType, event: str) -> None:
        guards, frames, must_report = self._armed
        if event == "opcode" or (event == "exception" and frame not in frames):
            return
        # Other threads may run during the checks, so the look counts as made before them.
        switches = self._switch_count and word_at(self._switch_count)
        for guard in guards:
            must_report = must_report or not guard.holds(frame)
        if must_report or (event not in ("line", "call") and frame in frames):
            self._report(frame, event, *self._last_look, [])
        thread = get_ident()
        self._last_look = switches, thread
        if event == "line":
            self._running[thread] = frame.f_code, frame.f_lineno
        else:
            self._running[thread] = self._line_in(frame.f_back if event in ("return", "yield") else frame)

    def _line_in(self, frame: FrameType | None) -> Line | None:
        while frame is not None and not self._files.of_frame(frame).is_project:
            frame = frame.f_back
        return None if frame is None else running_line(frame)


def running_line(frame: FrameType) -> Line:
    return frame.f_code, line_of((frame, frame.f_lasti, None)) or frame.f_lineno
