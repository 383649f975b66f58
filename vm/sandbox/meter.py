"""Measures a program's time and memory from outside, where it cannot interfere."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

from langdebug.debugger.system.platform import PLATFORM


class Meter:
    """A running program is charged by the clock.

    A paused one is charged for the processor time that it uses unasked. A C call goes on through a pause, and a
    program can claim on the channel to have stopped.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.is_running = False
        self._questions = 0
        self._seconds = 0.0
        self._mark = self._reading()

    def seconds(self) -> float:
        """The time that the program has been charged so far."""
        reading = self._reading()
        if self.is_running or not self._questions:
            self._seconds += max(reading - self._mark, 0)
        self._mark = reading
        return self._seconds

    def set_running(self, is_running: bool) -> None:
        self.seconds()
        self.is_running = is_running
        self._mark = self._reading()

    @contextmanager
    def answering(self) -> Iterator[None]:
        """What a paused program does meanwhile is the debugger's work."""
        self.seconds()
        self._questions += 1
        try:
            yield
        finally:
            self.seconds()
            self._questions -= 1

    def memory(self) -> int:
        """With shared mappings, which the kernel's own limit leaves out."""
        return PLATFORM.held_memory(self._pid)

    def _reading(self) -> float:
        return trio.current_time() if self.is_running else PLATFORM.processor_seconds(self._pid)
