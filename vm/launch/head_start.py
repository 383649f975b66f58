"""Starts the program's interpreter while `lang` itself is still loading, which takes longer.

The command line is only guessed at this point. So the interpreter loads the probe, and then waits at a named pipe for
its settings, before any of the program has run. The first launch takes that process over if it would have started the
very same one. Otherwise the process is killed, and the launch goes on as if there had been none.

Nothing here may import trio or the protocol's requests, because those are what the head start overlaps.
"""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from langdebug.debugger.system.interpreter import find_interpreter
from langdebug.debugger.system.watchdog import Watchdog
from langdebug.protocol.errors import ProtocolError
from langdebug.vm.launch.probe_entry import with_probe


class HeadStart:
    """`ours` are the other ends of the process's three standard streams."""

    def __init__(self, command: list[str]) -> None:
        self._started_as = (command, os.getcwd(), dict(os.environ))
        self.watchdog = Watchdog()
        self._gate = Path(self.watchdog.folder, "settings")
        os.mkfifo(self._gate)
        theirs, self.ours = standard_pipes()
        try:
            self._process = subprocess.Popen(
                command,
                env=with_probe(os.environ, str(self._gate)),
                stdin=theirs[0],
                stdout=theirs[1],
                stderr=theirs[2],
                process_group=self.watchdog.group,
            )
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        self.pid = self._process.pid

    @property
    def returncode(self) -> int | None:
        return self._process.poll()

    def is_same(self, command: list[str], folder: str, env: dict[str, str]) -> bool:
        return self._started_as == (command, folder, env)

    async def release(self, settings: str) -> None:
        """Returns when the probe has taken its settings."""
        import trio

        with suppress(OSError):  # The run has ended first.
            await trio.to_thread.run_sync(self._gate.write_bytes, settings.encode(), abandon_on_cancel=True)

    async def wait(self) -> int:
        import trio

        return await trio.to_thread.run_sync(self._process.wait, abandon_on_cancel=True)

    def send_signal(self, sig: int) -> None:
        self._process.send_signal(sig)

    def discard(self) -> None:
        with self._process:
            self._process.kill()
        for descriptor in self.ours:
            os.close(descriptor)


_waiting: list[HeadStart] = []


def give_head_start(python: str | None, arguments: list[str]) -> None:
    """`arguments` follow the interpreter. A fault is left for the launch to meet and explain."""
    with suppress(OSError, ProtocolError):
        script = None if arguments[0] == "-m" else os.path.abspath(arguments[0])
        _waiting.append(HeadStart([find_interpreter(python, os.getcwd(), os.environ, script), "-u", *arguments]))


def take_head_start() -> HeadStart | None:
    return _waiting.pop() if _waiting else None


def standard_pipes() -> tuple[list[int], list[int]]:
    """The program's ends and ours, of its input, output and errors."""
    (their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe(), os.pipe()
    return [their_stdin, their_stdout, their_stderr], [stdin, stdout, stderr]
