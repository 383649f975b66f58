"""A launched program's standard streams. The daemon holds their other ends."""

import os
import termios
from collections.abc import Callable

import trio

from langdebug.debugger.engine import Stream
from langdebug.debugger.system.pumps import InputPump, OutputPump
from langdebug.protocol.errors import ProtocolError
from langdebug.vm.launch.head_start import standard_pipes

_ROWS_AND_COLUMNS = (24, 80)
_END_OF_INPUT = b"\x04"


class ProgramStreams:
    """`theirs` are the descriptors to give to the program: pipes, a new terminal, or the one that `tty` names.

    For a program that has its pipes already, `pipes` are our ends of them.
    """

    def __init__(
        self, output: Callable[[Stream, bytes], None], tty: str | bool | None, pipes: list[int] | None = None
    ) -> None:
        self._has_own_terminal = tty is True
        if tty is True:
            ours, theirs = _new_terminal()
            self.theirs = [theirs] * 3
            self._input, self._output = InputPump(os.dup(ours)), OutputPump({"stdout": ours}, output)
            return
        if tty:
            self.theirs = [_open_terminal(tty)] * 3
            self._input, self._output = InputPump(None), OutputPump({}, output)
            return
        self.theirs, (stdin, stdout, stderr) = ([], pipes) if pipes else standard_pipes()
        self._input, self._output = InputPump(stdin), OutputPump({"stdout": stdout, "stderr": stderr}, output)

    @property
    def last_errors(self) -> bytes:
        """The end of the program's standard error."""
        return self._output.last_errors

    def start(self, nursery: trio.Nursery) -> None:
        """Call this once the program has its ends."""
        self._close_theirs()
        self._output.start(nursery)
        nursery.start_soon(self._feed)

    def drain(self) -> None:
        """Takes in all that has been written so far."""
        self._output.drain()

    def write(self, data: bytes, then_close: bool) -> None:
        if then_close and self._has_own_terminal:
            # A terminal cannot be half closed. The first of these ends an unfinished line, if there is one.
            data += _END_OF_INPUT * 2
        self._input.write(data, then_close)

    def close(self) -> None:
        self._close_theirs()
        self._input.close()
        self._output.close()

    def _close_theirs(self) -> None:
        for descriptor in set(self.theirs):
            os.close(descriptor)
        self.theirs = []

    async def _feed(self) -> None:
        await self._input.feed()
        self._input.close()


def _new_terminal() -> tuple[int, int]:
    """Our end and the program's. Its lines end as they do in a pipe."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, _ROWS_AND_COLUMNS)
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.ONLCR
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    return ours, theirs


def _open_terminal(path: str) -> int:
    hint = "`tty` is a terminal's device, as the `tty` command prints it."
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_NOCTTY)
    except (OSError, ValueError) as error:
        raise ProtocolError("no_such_file", f"`{path}` cannot be opened: {error}.", hint) from None
    if not os.isatty(descriptor):
        os.close(descriptor)
        raise ProtocolError("bad_request", f"`{path}` is not a terminal.", hint)
    return descriptor
