"""Child processes that cannot outlive the daemon, even when it is killed.

A killed daemon cannot clean up, so another process does it. A small shell script, the watchdog, leads the process group
of each run and reads from a pipe that only the daemon holds. However the daemon ends, that pipe closes, and the
watchdog then removes the run's folder and kills the group.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import trio

# Each line of its input names another group to kill. It ignores the signals that a program may send to its own group.
_WATCHDOG = """
trap "" HUP INT QUIT TERM USR1 USR2 TTIN TTOU TSTP
while read -r group; do groups="$groups -$group"; done
rm -rf -- "$1"
kill -s KILL -- $groups 0
"""
_GRACE_SECONDS = 0.5
_REAP_SECONDS = 5.0
# A Unix socket's path has about 100 bytes.
_LONGEST_SCRATCH_PARENT = 60


class ProcessGroup:
    """The processes of one run, and `scratch`, a folder private to the user that goes when they do."""

    def __init__(self) -> None:
        parent = tempfile.gettempdir()
        self.scratch = tempfile.mkdtemp(
            prefix="lang-", dir=parent if len(parent) <= _LONGEST_SCRATCH_PARENT else "/tmp"
        )
        self._watchdog: trio.Process | None = None
        self._members: list[trio.Process] = []
        self._adopted: list[int] = []

    async def spawn(self, command: Sequence[str], **options: Any) -> trio.Process:
        """Takes the options of trio.lowlevel.open_process, and raises OSError as it does."""
        if self._watchdog is None:
            self._watchdog = await trio.lowlevel.open_process(
                ["/bin/sh", "-c", _WATCHDOG, "lang-watchdog", self.scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": os.defpath},
                process_group=0,
            )
        member = await trio.lowlevel.open_process(command, process_group=self._watchdog.pid, **options)
        self._members.append(member)
        return member

    async def adopt(self, pid: int) -> None:
        """Takes on the process group of `pid`, a program that a member started in a group of its own."""
        assert self._watchdog is not None and self._watchdog.stdin is not None
        with suppress(ProcessLookupError, trio.BrokenResourceError):
            group = os.getpgid(pid)
            if group not in (os.getpgrp(), self._watchdog.pid, *self._adopted):
                self._adopted.append(group)
                await self._watchdog.stdin.send_all(b"%d\n" % group)

    async def close(self, gently: bool = True) -> None:
        """Terminates, waits a moment, kills and reaps, with all that the members started."""
        with trio.CancelScope(shield=True):
            if self._watchdog is not None:
                if gently:
                    self._signal(signal.SIGTERM)
                    with trio.move_on_after(_GRACE_SECONDS):
                        for member in self._members:
                            await member.wait()
                self._signal(signal.SIGKILL)
                with trio.move_on_after(_REAP_SECONDS):
                    for process in (*self._members, self._watchdog):
                        await process.wait()
                assert self._watchdog.stdin is not None
                await self._watchdog.stdin.aclose()
                self._watchdog = None
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _signal(self, number: signal.Signals) -> None:
        assert self._watchdog is not None
        for group in (*self._adopted, self._watchdog.pid):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
        for member in self._members:  # It may have left the group.
            member.send_signal(number)
