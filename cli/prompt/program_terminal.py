"""A terminal for the program. It cannot use the person's own, where it would be a background job."""

import fcntl
import os
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import trio

from langdebug.debugger.system.stdio import StandardStreams

_CHUNK = 1 << 16
# A terminal holds less than this, so reading more can only be keeping up with a flood.
_MOST_CHUNKS = 64


class ProgramTerminal:
    """What the program writes goes to `show` as it is, colours and all."""

    def __init__(self, show: Callable[[bytes], None]) -> None:
        self._show = show
        self._ours, self._theirs = os.openpty()
        self.path = os.ttyname(self._theirs)
        os.set_blocking(self._ours, False)
        os.set_blocking(self._theirs, False)  # The program opens the path, and so has its own mode.
        termios.tcsetattr(self._theirs, termios.TCSANOW, termios.tcgetattr(0))
        self._copy_size()
        _give_up_controlling_terminal()

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)

    async def follow(self) -> None:
        """Shows the program's output as it comes, until cancelled."""
        while True:
            await trio.lowlevel.wait_readable(self._ours)
            self.drain()

    def drain(self) -> None:
        """Shows all that the program has written so far."""
        self._show(_read_all(self._ours))

    async def pass_keys(self) -> None:
        """Until cancelled. Ctrl-C is still a signal to us."""
        self._copy_size()
        keys = StandardStreams()
        with _unbuffered(0):
            while data := await keys.receive_some():
                while data:
                    await trio.lowlevel.wait_writable(self._ours)
                    with suppress(BlockingIOError):
                        data = data[os.write(self._ours, data) :]

    def take_back_keys(self) -> bytes:
        """What was typed that the program has not read. As in pdb, it is meant for the prompt."""
        lines = _read_all(self._theirs)
        with _unbuffered(self._theirs):
            return lines + _read_all(self._theirs)

    def _copy_size(self) -> None:
        with suppress(termios.error):
            termios.tcsetwinsize(self._ours, termios.tcgetwinsize(0))


def _read_all(descriptor: int) -> bytes:
    data = b""
    with suppress(BlockingIOError):
        for _ in range(_MOST_CHUNKS):
            data += os.read(descriptor, _CHUNK)
    return data


@contextmanager
def _unbuffered(descriptor: int) -> Iterator[None]:
    before = termios.tcgetattr(descriptor)
    tty.setcbreak(descriptor, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # It may have hung up.
            termios.tcsetattr(descriptor, termios.TCSANOW, before)


def _give_up_controlling_terminal() -> None:
    """Else `getpass` would open /dev/tty, and be stopped for it. We still get the keys' signals.

    A session's leader would hang up the terminal by this.
    """
    if os.getsid(0) != os.getpid():
        with suppress(OSError):
            fcntl.ioctl(0, termios.TIOCNOTTY)
