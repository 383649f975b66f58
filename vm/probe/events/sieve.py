"""Drives the C module that traces only the frames with breakpoints, before 3.12. See `native/sieve/sieve.c`."""

from __future__ import annotations

import sys

from ..program.files import innermost_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .subscription import LinesOf, TraceFunction

# Of each running thread's frames. Those further out are marked when they next run a line.
_MOST_MARKED = 100


def load_sieve(trampoline: int) -> Sieve | None:
    """None if the C module was not built, or does not know this build of Python."""
    try:
        from ..native import _sieve  # type: ignore[attr-defined]
    except ImportError:
        return None
    return Sieve(_sieve, trampoline)


class Sieve:
    """`trampoline` is the address of the C function that `sys.settrace` installs."""

    def __init__(self, native: Any, trampoline: int) -> None:
        self._native = native
        self._trampoline = trampoline
        self._generation: int = native.forget_marks()
        # What `start` was given, while the sieve works.
        self._working: tuple[TraceFunction, TraceFunction, LinesOf | None] | None = None
        self._has_evaluator = False

    def start(self, trace: TraceFunction, local: TraceFunction, lines_of: LinesOf | None) -> None:
        """Sieves the threads whose trace function is `trace`. Without `lines_of`, every event passes."""
        self._working = trace, local, lines_of
        for frame in innermost_frames().values() if lines_of else ():
            for _ in range(_MOST_MARKED):
                if frame is None:
                    break
                self._mark(frame)
                frame = frame.f_back
        self._arrange()

    def stop(self) -> None:
        if self._working is not None:
            self._working = None
            self._native.stop()

    def forget_lines(self) -> None:
        self._generation = self._native.forget_marks()

    def adopt_thread(self) -> None:
        """For a new thread. The evaluator would do this by itself."""
        if not self._has_evaluator:
            self._arrange()

    def _arrange(self) -> None:
        working = self._working
        if working is not None:
            trace, local, lines_of = working
            self._has_evaluator = lines_of is not None and _sees_every_change_of_frame()
            self._native.start(trace, self._trampoline, local, lines_of and self._mark, self._has_evaluator)

    def _mark(self, frame: FrameType) -> None:
        generation, working = self._generation, self._working
        if working is not None and working[2] is not None:
            self._native.mark(frame.f_code, working[2](frame), generation)
            if self._has_evaluator and not _sees_every_change_of_frame():
                self._arrange()


def _sees_every_change_of_frame() -> bool:
    """Whether the evaluator can be relied on. If not, every frame is traced, and only the filter saves time.

    A greenlet's switch goes from one frame to another without it. So does a hot `__getitem__` before 3.11.4.
    """
    return "greenlet" not in sys.modules and not (3, 11) <= sys.version_info < (3, 11, 4)
