"""`lang mcp`."""

import gc
import os
from collections.abc import Awaitable, Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import trio
import typer

from langdebug.cli.answers import refuse
from langdebug.cli.engines import create_engine
from langdebug.cli.interruption import until_signal
from langdebug.debugger.clients.link import LinkOpener, open_own_link
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import encode

DEFAULT_PORT = 8765

# Serves the SDK's server, whose import is too slow for `lang --help`.
Transport = Callable[[Any], Awaitable[None]]


class ToolSet(StrEnum):
    debug = "debug"
    ui = "ui"
    all = "all"


def register(app: typer.Typer) -> None:
    app.command()(mcp)


def mcp(
    tools: Annotated[
        ToolSet,
        typer.Option(
            help="`debug` offers the five debugging tools, `ui` adds that tool, and `all` the code tools too."
        ),
    ] = ToolSet.debug,
    shared: Annotated[
        bool,
        typer.Option("--shared", help="Keep sessions in the shared daemon, where `lang do` and editors can join them."),
    ] = False,
    http: Annotated[
        bool,
        typer.Option("--http", help="Serve over HTTP on this machine only, and print the URL and the access token."),
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help=f"The port for --http. By default {DEFAULT_PORT}; 0 takes a free one."
        ),
    ] = None,
    project: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="The project, if the server starts elsewhere."),
    ] = None,
    environment: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The project's virtual or conda environment, unless one is active."),
    ] = None,
    answer_within: Annotated[
        float | None,
        typer.Option(min=1, metavar="S", help="Answer a longer call with what there is so far, and let it go on."),
    ] = None,
) -> None:
    """Serve the Model Context Protocol, on the standard streams or over HTTP."""
    if port is not None and not http:
        raise typer.BadParameter("it goes only with --http", param_hint="--port")
    if project is not None:
        os.chdir(project)
    if environment is not None and "VIRTUAL_ENV" not in os.environ:
        os.environ["VIRTUAL_ENV"] = os.path.abspath(environment)
    # Nearly all that the SDK makes as it loads is there to stay, so looking for garbage meanwhile only costs time.
    gc.disable()
    # The clients of one HTTP server share its folder, so none of them chooses it.
    serve = partial(_serve, tools, shared, project is None and not http, answer_within)
    try:
        if http:
            trio.run(_serve_http, serve, DEFAULT_PORT if port is None else port)
        else:
            trio.run(_serve_standard_streams, serve)
    except ProtocolError as error:
        refuse(error, json=False)


async def _serve_standard_streams(serve: Callable[[Transport], Awaitable[None]]) -> None:
    from mcp.server.stdio import stdio_server

    async def transport(server: Any) -> None:
        await server.run(requests, replies, server.create_initialization_options())

    async with stdio_server() as (requests, replies):
        try:
            await until_signal(partial(serve, transport))
        except typer.Exit as ending:
            # All is cleaned up. The SDK reads standard input in a thread, which a plain exit would wait for.
            os._exit(ending.exit_code)


async def _serve_http(serve: Callable[[Transport], Awaitable[None]], port: int) -> None:
    from langdebug.agents.server import http
    from langdebug.debugger.system.loopback import listen

    token, listener = http.take_token(), listen(port)
    print(encode({"url": http.url_of(listener), "token": token}).decode(), flush=True)
    await until_signal(partial(serve, partial(http.serve_http, listener=listener, token=token)))


async def _serve(
    tools: ToolSet, shared: bool, asks_for_roots: bool, answer_within: float | None, transport: Transport
) -> None:
    from langdebug.agents.server.host import open_host
    from langdebug.agents.server.server import build_server
    from langdebug.agents.server.tools import DEBUG_TOOLS, UI_TOOL, code_tools

    gc.freeze()
    gc.enable()
    open_private: LinkOpener = partial(open_own_link, create_engine)
    open_lasting = open_private
    if shared:
        from langdebug.debugger.daemon.connect import open_shared_link

        open_lasting = open_shared_link
    offered = [*DEBUG_TOOLS, *[UI_TOOL] * (tools is not ToolSet.debug), *(code_tools() if tools is ToolSet.all else ())]
    async with open_host(open_private, open_lasting) as host:
        await transport(build_server(host, offered, asks_for_roots, answer_within))
