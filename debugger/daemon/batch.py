"""Serves one shell command, such as `lang do`, which only prints what it is sent.

Each line to it is `{"print": TEXT, "failed": BOOLEAN}`, and the last is `{"done": true}`.
"""

import os
from contextlib import suppress

import trio

from langdebug.debugger.daemon.greeting import Greeting
from langdebug.debugger.daemon.guest import Guest
from langdebug.protocol.parse import parse_fields, parse_line
from langdebug.protocol.text.render import render
from langdebug.protocol.wire import Json, encode


async def serve_batch(client: Guest, stream: trio.abc.Stream, greeting: Greeting) -> None:
    """Answers the greeting's requests, or stops early if the command hangs up."""

    async def submit() -> None:
        if greeting.first is not None:
            await client.submit(parse_fields(greeting.first), anonymous=True)
        for text in greeting.requests or []:
            if (request := parse_line(os.fsencode(text))) is not None:
                await client.submit(request)
        await client.finish()

    async def notice_hang_up() -> None:
        with suppress(trio.BrokenResourceError):
            await stream.receive_some()
        client.spare_output()  # The program may stop before the connection has been wound up.
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(submit)
        nursery.start_soon(notice_hang_up)
        with suppress(trio.EndOfChannel, trio.BrokenResourceError):
            while True:
                await stream.send_all(_ready_to_print(await client.receive(), greeting))
        nursery.cancel_scope.cancel()
        # With no pause since the last line was taken, so that no stop uses up output which is never printed.
        client.leave_sessions(forget=False)
    with suppress(trio.BrokenResourceError):
        await stream.send_all(b'{"done":true}\n')


def _ready_to_print(line: Json, greeting: Greeting) -> bytes:
    if greeting.format == "json":
        text = encode(line).decode()
    elif line["type"] != "state" and "warnings" in line:
        # The warnings come first, because the news that the daemon was killed explains the error that follows.
        text = render({"warnings": line["warnings"]}) + "\n" + render({**line, "warnings": []})
    else:
        text = render(line)
    return encode({"print": text, "failed": line["type"] == "error"}) + b"\n"
