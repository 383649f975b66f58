"""Finds the Python processes of a run that the probe did not get into, so that they can be named.

A probe sees how its own children start, but not what a shell or `make` does. So while those are about, the run's
processes are looked at now and then. One that starts and ends between two looks is missed.
"""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress

import trio

from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.replies.causes import Unfollowed
from langdebug.protocol.rules.command_lines import PythonCommand, is_python
from langdebug.vm.launch.probe_entry import PROBE_VARIABLE, SITE_FOLDER

# Looks grow rarer as a run goes on, because a server may run for days.
_FIRST_INTERVAL, _LAST_INTERVAL, _SLOWING = 0.005, 0.5, 1.01


async def watch_for_unfollowed(root: int, found: Callable[[Unfollowed], None]) -> None:
    """Runs until it is cancelled. `root` is the run's first process."""
    interval, judged = _FIRST_INTERVAL, set[tuple[int, tuple[str, ...]]]()
    while True:
        await trio.sleep(interval)
        interval, before, judged = min(interval * _SLOWING, _LAST_INTERVAL), judged, set()
        for pid in _family_of(root):
            with suppress(OSError):  # It has ended.
                arguments = PLATFORM.arguments_of(pid)
                judged.add((pid, tuple(arguments)))
                if (pid, tuple(arguments)) not in before and (why := _why_unfollowed(pid, arguments)):
                    found(Unfollowed(shlex.join([os.path.basename(arguments[0]), *arguments[1:]]), why))


def _family_of(pid: int) -> Iterator[int]:
    yield pid
    for child in PLATFORM.children_of(pid):
        yield from _family_of(child)


def _why_unfollowed(pid: int, arguments: list[str]) -> str | None:
    command = PythonCommand(arguments[1:])
    # Tools ask an interpreter about itself with `-c`, and that is no program of the project's.
    if not arguments or not is_python(arguments[0]) or command.is_tool or not (command.script or command.module):
        return None
    if command.shutting_flag:
        return f"it was started with {command.shutting_flag}"
    env = PLATFORM.environment_of(pid)
    if not env and not PLATFORM.arguments_of(pid):  # It was ending as we looked.
        return None
    if PROBE_VARIABLE not in env:
        return "it was given a new environment"
    return None if SITE_FOLDER in env.get("PYTHONPATH", "") else "PYTHONPATH was replaced, and not added to"
