"""Runs py-spy, which reads the stacks of running threads from outside, and so sees the very line.

It halts the program for the moment of each sample. Without that, half of the stacks of call-heavy code come out torn.
"""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache

import msgspec
import trio

from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.vm.profiling.stacks import Spot, Tally, in_task_or

_RATE = 100
_ATTACH_SECONDS = 5.0
_FINISH_SECONDS = 5.0
_THREAD = re.compile(r'Process (\d+) Thread (\d+|0x[0-9A-Fa-f]+) "(.*)"')


class _Frame(msgspec.Struct):
    name: str
    file: str | None = None
    line: int | None = None


class _Thread(msgspec.Struct):
    name: str
    # Each is a stack, outermost first, of indexes into the frames.
    samples: list[tuple[int, ...]]


class _Shared(msgspec.Struct):
    frames: list[_Frame]


class _Speedscope(msgspec.Struct):
    profiles: list[_Thread]
    shared: _Shared


class Unavailable(Exception):
    """Its text says why py-spy has no samples."""


class PySpy:
    def __init__(self, group: ProcessGroup) -> None:
        self._group = group
        self._path = os.path.join(group.scratch, "profile.json")
        self._process: trio.Process | None = None
        self._said = b""

    async def start(self, pid: int) -> None:
        """Returns once it is sampling the process and those under it. Raises Unavailable."""
        program = shutil.which("py-spy", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
        if program is None:
            raise Unavailable("py-spy is not installed")
        command = [
            program,
            "record",
            f"--pid={pid}",
            f"--rate={_RATE}",
            f"--output={self._path}",
            "--format=speedscope",
        ]
        command += ["--subprocesses", "--threads", "--full-filenames"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._process = process = await self._group.spawn(command, **pipes)
        assert process.stdout is not None
        with trio.move_on_after(_ATTACH_SECONDS):
            async for data in process.stdout:
                self._said += data
                if b"Sampling process" in self._said:
                    return
        process.kill()
        raise self._failure()

    async def finish(
        self,
        seconds: float,
        spot_of: Callable[[str, str, int | None], Spot | None],
        label: Callable[[int], str],
        names: Mapping[tuple[int, int | None], str],
    ) -> Tally:
        """`spot_of` takes a function, a path and a line, and gives None for the debugger's code. Raises Unavailable.

        py-spy cannot read threads' names in every version, so `names` has them by process and thread.
        """
        process = self._process
        assert process is not None and process.stdout is not None
        process.send_signal(signal.SIGINT)
        with trio.move_on_after(_FINISH_SECONDS):
            async for data in process.stdout:
                self._said += data
        process.kill()
        try:
            with open(self._path, "rb") as file:
                profile = msgspec.json.decode(file.read(), type=_Speedscope)
            os.unlink(self._path)
        except (OSError, msgspec.MsgspecError):
            raise self._failure() from None
        frames, tally = profile.shared.frames, Tally()

        @cache
        def spot_at(index: int) -> Spot | None:
            return spot_of(
                frames[index].name.replace(".<locals>", ""), frames[index].file or "", frames[index].line or None
            )

        for thread in profile.profiles:
            named = _THREAD.match(thread.name)
            # The samples come at random moments, so a thread may have more than its `seconds` can account for.
            weight = min(1 / _RATE, seconds / max(len(thread.samples), 1))
            for sample, times in Counter(thread.samples).items() if named else ():
                spots = [spot_at(index) for index in reversed(sample) if frames[index].file]
                if named and None not in spots:
                    pid, ident = int(named[1]), int(named[2], 0)
                    name = names.get((pid, ident)) or named[3] or ("MainThread" if ident == pid else f"thread {ident}")
                    stack = in_task_or(name, tuple(filter(None, spots)))
                    tally.add(stack._replace(worker=stack.worker + label(pid)), times * weight)
                    tally.samples += times - 1
        return tally

    def _failure(self) -> Unavailable:
        lines = self._said.decode(errors="replace").strip().splitlines()
        return Unavailable(f"py-spy said: {lines[0][:160]}" if lines else "py-spy did not answer")
