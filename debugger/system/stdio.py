"""This process's standard input and output, for trio."""

import os
import select
import stat

import trio

_CHUNK = 1 << 16


class StandardStreams(trio.abc.Stream):
    """Leaves the descriptors in blocking mode, which they share with the shell that passed them."""

    def __init__(self, reading: int = 0, writing: int = 1) -> None:
        self._reading = reading
        self._writing = writing
        self._can_wait_to_read = _can_wait_on(reading)
        self._writable = select.poll()
        self._writable.register(writing, select.POLLOUT)

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        try:
            if self._can_wait_to_read:
                await trio.lowlevel.wait_readable(self._reading)
            else:
                await trio.lowlevel.checkpoint()
            return os.read(self._reading, max_bytes or _CHUNK)
        except OSError:  # A terminal that has hung up, or a closed descriptor.
            return b""

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        rest = memoryview(data)
        try:
            while rest:
                if not self._writable.poll(0):
                    await trio.lowlevel.wait_writable(self._writing)
                # A pipe that polls as writable takes this much without blocking.
                rest = rest[os.write(self._writing, rest[: select.PIPE_BUF]) :]
        except OSError as error:
            raise trio.BrokenResourceError from error

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        await trio.lowlevel.checkpoint()


def _can_wait_on(descriptor: int) -> bool:
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)
