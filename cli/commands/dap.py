"""`lang dap`."""

import os
import socket
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Annotated

import trio
import typer

from langdebug.cli.engines import create_engine
from langdebug.cli.interruption import until_signal
from langdebug.dap.server.dispatch import serve_editor
from langdebug.debugger.clients.link import Link, open_own_link
from langdebug.debugger.system.stdio import StandardStreams
from langdebug.protocol.text.safety import printable

_BROKEN_CONNECTION = 1
_COULD_NOT_START = 2


def register(app: typer.Typer) -> None:
    app.command()(dap)


def dap(
    path: Annotated[
        str | None,
        typer.Option(
            "--socket",
            metavar="PATH",
            help="Listen on a private Unix socket instead, and serve every editor that connects.",
        ),
    ] = None,
) -> None:
    """Serve an editor over the Debug Adapter Protocol, on the standard streams."""
    raise typer.Exit(trio.run(until_signal, lambda: _serve(StandardStreams()) if path is None else _listen(path)))


def _open_link(is_shared: bool) -> AbstractAsyncContextManager[Link]:
    if not is_shared:
        return open_own_link(create_engine)
    from langdebug.debugger.daemon.connect import open_shared_link

    return open_shared_link()


async def _serve(stream: trio.abc.Stream) -> int:
    async with stream:
        try:
            fault = await serve_editor(stream, _open_link)
        except Exception:  # The other editors on the socket go on.
            fault = f"A fault in the debugger ended the connection. Please report it.\n{traceback.format_exc()}"
        if fault is not None:
            _complain(fault)
    return _BROKEN_CONNECTION if fault else 0


async def _listen(path: str) -> int:
    with socket.socket(socket.AF_UNIX) as listening:
        try:
            with _only_for_the_user():
                listening.bind(path)
        except OSError as error:
            advice = " If no `lang dap` is using it, remove it." if os.path.lexists(path) else ""
            _complain(f"Cannot listen on {path}: {error.strerror or error}.{advice}")
            return _COULD_NOT_START
        try:
            listening.listen()
            _complain(f"Listening on {path}")
            await trio.serve_listeners(_serve, [trio.SocketListener(trio.socket.from_stdlib_socket(listening))])
        finally:
            with suppress(OSError):
                os.unlink(path)


@contextmanager
def _only_for_the_user() -> Iterator[None]:
    """Whoever can connect can run programs as this user."""
    before = os.umask(0o177)
    try:
        yield
    finally:
        os.umask(before)


def _complain(text: str) -> None:
    with suppress(OSError):  # The editor that read it may be gone.
        print(f"lang dap: {printable(text)}", file=sys.stderr, flush=True)
