"""Carries protocol lines between a stream and the shared daemon, as they are."""

from collections.abc import Mapping
from contextlib import suppress

import trio

from langdebug.debugger.clients.link import daemon_gone
from langdebug.debugger.daemon.connect import connect
from langdebug.protocol.wire import MAX_BUDGET, LineSplitter

_ERROR = b'{"type":"error"'


async def relay(stream: trio.abc.Stream, first: Mapping[str, object]) -> bool:
    """As `serve_lines`, but the sessions stay. Raises ProtocolError if the daemon cannot be reached, or is killed."""

    async def carry_requests() -> None:
        with suppress(trio.BrokenResourceError):
            while data := await stream.receive_some():
                await daemon.send_all(data)
            await daemon.send_eof()

    async with await connect(first=first) as daemon, trio.open_nursery() as nursery:
        nursery.start_soon(carry_requests)
        started = await _carry_answers(daemon, stream)
        nursery.cancel_scope.cancel()
    if started is None:
        raise daemon_gone()
    return started


async def _carry_answers(daemon: trio.SocketStream, stream: trio.abc.Stream) -> bool | None:
    """Whether the first request succeeded, or None if the daemon ended without a farewell."""
    splitter = LineSplitter(MAX_BUDGET)
    started = None
    while True:
        data = b""
        with suppress(trio.BrokenResourceError):
            data = await daemon.receive_some()
        if not data:
            return None
        for line in splitter.feed(data):
            if not line:
                return started
            if started is None:
                started = not line.startswith(_ERROR)
            try:
                await stream.send_all(line + b"\n")
            except trio.BrokenResourceError:
                return started
