"""The program's standard streams, as paths that an adapter can open.

DAP's `output` events mix the two streams, lose bytes and may arrive after the stop, and DAP has no input at all.
"""

import os
import tty
from contextlib import suppress

import trio

from langdebug.debugger.engine import Events, Stream
from langdebug.debugger.system.pumps import InputPump, OutputPump
from langdebug.protocol.requests.sessions import Launch

_FIRST_KNOCK_SECONDS, _LAST_KNOCK_SECONDS = 0.02, 1.0


class StreamPaths:
    """Named pipes in the run's scratch folder, or the terminal that the launch names."""

    def __init__(self, request: Launch, scratch: str, line_buffered: bool, events: Events) -> None:
        device = request.tty if isinstance(request.tty, str) else None
        self._paths = {name: device or os.path.join(scratch, name) for name in ("stdin", "stdout", "stderr")}
        # Whether the adapter was told of the paths. If not, output comes in its events.
        self.in_use = False
        self._held: list[int] = []
        outputs: dict[Stream, int] = {}
        stdin = None
        if not request.tty:
            # C's stdio holds back output unless it goes to a terminal.
            outputs["stdout"] = self._make_terminal("stdout") if line_buffered else self._make_pipe("stdout")
            outputs["stderr"] = self._make_pipe("stderr")
            if request.stdin is None:
                stdin = self._make_pipe("stdin")
            else:
                with open(self._paths["stdin"], "wb") as file:
                    file.write(request.stdin.encode(errors="replace"))
        self._has_input_pipe = stdin is not None
        self.input = InputPump(stdin)
        self.output = OutputPump(outputs, events.output)

    def path(self, name: str) -> str:
        """The path of `stdin`, `stdout` or `stderr`. Asking for one means that the program will use these streams."""
        self.in_use = True
        return self._paths[name]

    async def run(self) -> None:
        """Pumps until it is cancelled."""
        try:
            async with trio.open_nursery() as nursery:
                self.output.start(nursery)
                if self._has_input_pipe:
                    await self._feed()
        finally:
            self.input.close()
            self.output.close()
            for descriptor in self._held:
                os.close(descriptor)

    def _make_pipe(self, name: str) -> int:
        # Held open both ways, so that neither we nor the adapter wait for the other to open it.
        os.mkfifo(self._paths[name], 0o600)
        return os.open(self._paths[name], os.O_RDWR | os.O_NONBLOCK)

    def _make_terminal(self, name: str) -> int:
        ours, device = os.openpty()
        tty.setraw(device)
        self._held.append(device)
        self._paths[name] = os.ttyname(device)
        return ours

    async def _feed(self) -> None:
        await self.input.feed()
        with suppress(FileNotFoundError):  # The run may have ended.
            # A pipe that nobody has open loses what is unread.
            self._held.append(os.open(self._paths["stdin"], os.O_RDONLY | os.O_NONBLOCK))
        self.input.close()
        # The program may not have opened its input yet, and would then wait for a writer for ever.
        seconds = _FIRST_KNOCK_SECONDS
        while True:
            await trio.sleep(seconds)
            with suppress(FileNotFoundError):
                os.close(os.open(self._paths["stdin"], os.O_WRONLY | os.O_NONBLOCK))
            seconds = min(seconds * 2, _LAST_KNOCK_SECONDS)
