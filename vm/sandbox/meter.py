"""Measures a program's time and memory from outside, where it cannot interfere."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import trio

_HELD_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB", re.MULTILINE)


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
        return 1024 * sum(map(int, _HELD_MEMORY.findall(self._read("status"))))

    def _reading(self) -> float:
        if self.is_running:
            return trio.current_time()
        user_and_system = self._read("stat").rpartition(b")")[2].split()[11:13]
        return sum(map(int, user_and_system)) / os.sysconf("SC_CLK_TCK")

    def _read(self, name: str) -> bytes:
        try:
            with open(f"/proc/{self._pid}/{name}", "rb") as file:
                return file.read()
        except OSError:  # It has ended, or this is not Linux.
            return b""
