"""The JSON-lines server: one client on one byte stream."""

from contextlib import suppress

import trio

from langdebug.debugger.clients.client import Client
from langdebug.protocol.parse import Refusal, parse_line
from langdebug.protocol.requests.base import Request
from langdebug.protocol.wire import LineSplitter, encode


async def serve_lines(
    client: Client, stream: trio.abc.Stream, first: Request | Refusal | None = None, received: bytes = b""
) -> bool:
    """Serves until the input ends and every request has its reply.

    `first` comes from the command line. With it, serving also ends with the client's last session. Returns False if
    `first` failed. `received` is what has already been taken from the stream.
    """
    if first is not None:
        await client.submit(first, anonymous=True)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_read_requests, client, stream, received)
        started = await _write_lines(client, stream, ends_with_sessions=first is not None)
        nursery.cancel_scope.cancel()
    return started


async def _read_requests(client: Client, stream: trio.abc.Stream, received: bytes) -> None:
    splitter = LineSplitter()
    ended = False
    while not ended:
        data, received = received, b""
        with suppress(trio.BrokenResourceError):
            data = data or bytes(await stream.receive_some())
        ended = not data
        for line in splitter.finish() if ended else splitter.feed(data):
            if (request := parse_line(line)) is not None:
                await client.submit(request)
    await client.finish()


async def _write_lines(client: Client, stream: trio.abc.Stream, ends_with_sessions: bool) -> bool:
    is_first = ends_with_sessions
    with suppress(trio.EndOfChannel, trio.BrokenResourceError):
        while True:
            line = await client.receive()
            await stream.send_all(encode(line) + b"\n")
            if is_first and line["type"] == "error":
                return False
            is_first = False
            is_ending = line.get("cmd") in ("quit", "detach") or line.get("closed")
            if ends_with_sessions and is_ending and not client.sessions:
                ends_with_sessions = False
                await _answer_the_rest(client, stream)
                break
    return True


async def _answer_the_rest(client: Client, stream: trio.abc.Stream) -> None:
    """Requests that were already taken in still get their one reply."""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(client.finish)
        await _write_lines(client, stream, ends_with_sessions=False)
