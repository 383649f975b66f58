"""Child processes that cannot outlive the daemon. They join the process group of a watchdog."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import trio

from langdebug.debugger.system.watchdog import Watchdog

_GRACE_SECONDS = 0.5
_REAP_SECONDS = 5.0


class Member(Protocol):
    """What the group needs of a `trio.Process`."""

    pid: int

    @property
    def returncode(self) -> int | None: ...

    async def wait(self) -> int: ...

    def send_signal(self, sig: int) -> None: ...


class ProcessGroup:
    """The processes of one run, and `scratch`, a folder private to the user that goes when they do."""

    def __init__(self, watchdog: Watchdog | None = None) -> None:
        self.watchdog = watchdog or Watchdog()
        self.scratch = self.watchdog.folder
        self.members: list[Member] = []
        self._groups = [self.watchdog.group]

    async def spawn(self, command: Sequence[str], **options: Any) -> trio.Process:
        """Takes the options of trio.lowlevel.open_process, and raises OSError as it does."""
        member = await trio.lowlevel.open_process(command, process_group=self.watchdog.group, **options)
        self.members.append(member)
        return member

    def adopt(self, pid: int) -> None:
        """Takes on the process group of `pid`, a program that a member started in a group of its own."""
        with suppress(ProcessLookupError):
            group = os.getpgid(pid)
            if self._groups and group not in (os.getpgrp(), *self._groups):
                self._groups.insert(0, group)
                self.watchdog.guard(-group)

    async def close(self, gently: bool = True) -> None:
        """Terminates, waits a moment, kills and reaps, with all that the members started."""
        with trio.CancelScope(shield=True):
            if gently:
                await self._end(signal.SIGTERM, _GRACE_SECONDS)
            await self._end(signal.SIGKILL, _REAP_SECONDS)
            self._signal_groups(signal.SIGKILL)  # One may have been adopted meanwhile.
            self._groups.clear()
            self.watchdog.close()

    def _signal_groups(self, number: signal.Signals) -> None:
        for group in self._groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    async def _end(self, number: signal.Signals, seconds: float) -> None:
        self._signal_groups(number)
        for member in self.members:  # It may have left the group.
            member.send_signal(number)
        with trio.move_on_after(seconds):
            for member in self.members:
                await member.wait()
