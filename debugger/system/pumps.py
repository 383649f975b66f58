"""Moves bytes between a program's standard streams and its session, without ever blocking the daemon.

The engines differ in how the program gets its ends: the live engine passes pipes, and a debug adapter is given paths.
Both hand their own ends to these pumps, which then own the descriptors and close them.
"""

import os
from collections.abc import Callable
from contextlib import suppress

import trio

from langdebug.debugger.engine import Stream
from langdebug.protocol.errors import ProtocolError

_CHUNK = 1 << 16
# No pipe or terminal holds more, so a drain that has read this much is only keeping up with a flood.
_MOST_DRAINED = 1 << 20
_MOST_UNREAD_INPUT = 4 << 20


class OutputPump:
    """Passes on what the program writes. `last_errors` is the end of its standard error."""

    def __init__(self, descriptors: dict[Stream, int], output: Callable[[Stream, bytes], None]) -> None:
        self.last_errors = b""
        self._descriptors = descriptors
        self._output = output
        for descriptor in descriptors.values():
            os.set_blocking(descriptor, False)

    def start(self, nursery: trio.Nursery) -> None:
        """Passes output on as it comes, in tasks that end when the pump is closed."""
        for stream in self._descriptors:
            nursery.start_soon(self._follow, stream)

    def drain(self) -> None:
        """Passes on all that has been written so far, so that a stop comes after the output that preceded it."""
        for stream in list(self._descriptors):
            drained = 0
            while drained < _MOST_DRAINED and (count := self._read(stream)):
                drained += count

    def close(self) -> None:
        while self._descriptors:
            _close(self._descriptors.popitem()[1])

    def _read(self, stream: Stream) -> int:
        try:
            data = os.read(self._descriptors[stream], _CHUNK)
        except (BlockingIOError, KeyError):
            return 0
        except OSError:  # This is how a terminal ends.
            data = b""
        if not data:
            _close(self._descriptors.pop(stream))
            return 0
        if stream == "stderr":
            self.last_errors = (self.last_errors + data)[-_CHUNK:]
        self._output(stream, data)
        return len(data)

    async def _follow(self, stream: Stream) -> None:
        with suppress(trio.ClosedResourceError):
            while stream in self._descriptors:
                await trio.lowlevel.wait_readable(self._descriptors[stream])
                self._read(stream)


class InputPump:
    """Holds the program's input until it reads it. With no descriptor, the input is closed from the start."""

    def __init__(self, descriptor: int | None) -> None:
        self._descriptor = descriptor
        self._unwritten = bytearray()
        self._is_ending = False
        self._has_input = trio.Event()
        if descriptor is not None:
            os.set_blocking(descriptor, False)

    def write(self, data: bytes, then_close: bool) -> None:
        """Queues `data`, or raises `input_closed` or `input_full`."""
        if self._descriptor is None or self._is_ending:
            hint = "It stays open when `launch` has no `stdin` or `tty`, until `input` with `eof`."
            raise ProtocolError("input_closed", "The program's input is closed.", hint)
        if len(self._unwritten) + len(data) > _MOST_UNREAD_INPUT:
            raise ProtocolError("input_full", "4 MiB of input are still unread.", "Let the program run first.")
        self._unwritten += data
        self._is_ending = then_close
        self._has_input.set()

    async def feed(self) -> None:
        """Returns when the input has ended and is all written, or the program has closed its end."""
        with suppress(trio.ClosedResourceError, OSError):
            while self._descriptor is not None and (self._unwritten or not self._is_ending):
                if self._unwritten:
                    await trio.lowlevel.wait_writable(self._descriptor)
                    with suppress(BlockingIOError):
                        if self._descriptor is not None:
                            del self._unwritten[: os.write(self._descriptor, self._unwritten[:_CHUNK])]
                else:
                    await self._has_input.wait()
                    self._has_input = trio.Event()

    def close(self) -> None:
        """The program sees the end of its input."""
        if self._descriptor is not None:
            _close(self._descriptor)
            self._descriptor = None


def _close(descriptor: int) -> None:
    trio.lowlevel.notify_closing(descriptor)
    os.close(descriptor)
