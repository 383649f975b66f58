"""Front ends' ways into the shared daemon."""

import math
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

import msgspec
import trio

from langdebug.debugger.clients.link import Link, ungrouped
from langdebug.debugger.daemon import dialing
from langdebug.debugger.daemon.home import Unreachable
from langdebug.debugger.engine import Surroundings
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import Refusal, parse_line
from langdebug.protocol.wire import MAX_BUDGET, Json, LineSplitter, encode


async def connect(
    surroundings: Surroundings | None = None, first: Mapping[str, object] | None = None
) -> trio.SocketStream:
    """A stream of protocol lines with the daemon, which is started if need be. Raises ProtocolError."""
    try:
        place = {"cwd": surroundings.cwd, "env": dict(surroundings.env)} if surroundings else dialing.surroundings()
        connection = await trio.to_thread.run_sync(dialing.dial, {**place, "first": first}, abandon_on_cancel=True)
    except Unreachable as failure:
        raise ProtocolError.from_json(failure.error) from None
    return trio.SocketStream(trio.socket.from_stdlib_socket(connection))


@asynccontextmanager
async def open_shared_link(surroundings: Surroundings | None = None) -> AsyncIterator[Link]:
    """A link to the shared daemon. Sessions outlive it. An error raised in the block comes out as itself.

    Until it has opened or named a session, a request that names none goes to the project's current one.
    """
    with ungrouped():
        async with await connect(surroundings) as stream, trio.open_nursery() as nursery:
            carrier = _Carrier(stream)
            link = Link(carrier.send)
            nursery.start_soon(carrier.write)
            nursery.start_soon(link.deliver, carrier.receive)
            yield link
            nursery.cancel_scope.cancel()


class _Carrier:
    """One task does the writing, so that a cancelled request never leaves half a line."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream = stream
        self._enqueue, self._unsent = trio.open_memory_channel[bytes](math.inf)
        self._splitter = LineSplitter(MAX_BUDGET)
        self._unread: deque[bytes] = deque()

    async def send(self, fields: Mapping[str, object]) -> None:
        line = encode(fields)
        parsed = parse_line(line)
        if isinstance(parsed, Refusal) and parsed.id is None:  # The daemon could not say whose reply this is.
            raise parsed.error
        self._enqueue.send_nowait(line + b"\n")

    async def write(self) -> None:
        with suppress(trio.BrokenResourceError):
            async for line in self._unsent:
                await self._stream.send_all(line)

    async def receive(self) -> Json:
        while not self._unread:
            data = b""
            with suppress(trio.BrokenResourceError):
                data = await self._stream.receive_some()
            if not data:
                raise trio.EndOfChannel
            self._unread.extend(self._splitter.feed(data))
        return msgspec.json.decode(self._unread.popleft(), type=Json)
