"""`lang debug` and `lang replay`."""

import sys
from functools import partial
from typing import Annotated, NoReturn

import trio
import typer

from langdebug.cli.answers import COULD_NOT_RUN, refuse
from langdebug.cli.engines import create_engine
from langdebug.cli.interruption import until_signal
from langdebug.cli.program_arguments import (
    BreakOption,
    DisplayOption,
    EngineOption,
    ProgramCommand,
    ProgramWords,
    PythonOption,
    RecordOption,
    SandboxOption,
    TtyOption,
    break_fields,
    program_fields,
)
from langdebug.debugger.clients.client import open_client
from langdebug.debugger.clients.lines import serve_lines
from langdebug.debugger.daemon.daemon import open_daemon
from langdebug.debugger.system.stdio import StandardStreams
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import Refusal, parse_fields
from langdebug.protocol.requests.base import Request
from langdebug.protocol.wire import Json, encode

AgentOption = Annotated[bool, typer.Option("--agent", help="Speak the JSON-lines protocol on the standard streams.")]
SessionOption = Annotated[
    str | None,
    typer.Option(metavar="ID", help="Join this session of the shared daemon. With a program, start it there as ID."),
]


def register(app: typer.Typer) -> None:
    app.command(cls=ProgramCommand)(debug)
    app.command()(replay)


def debug(
    program: ProgramWords = None,
    agent: AgentOption = False,
    python: PythonOption = None,
    breaks: BreakOption = None,
    record: RecordOption = None,
    engine: EngineOption = None,
    sandbox: SandboxOption = False,
    tty: TtyOption = False,
    display: DisplayOption = False,
    session: SessionOption = None,
) -> None:
    """Debug a program at a prompt, or with --agent over JSON lines.

    With --agent the program may be left out, and started later by a `launch` request.
    """
    options = {"python": python, "break": break_fields(breaks), "record": record, "engine": engine, "sandbox": sandbox}
    options |= {"tty": tty, "display": display}
    if program or any(options.values()) or not (agent or session):
        _debug({"cmd": "launch", **program_fields(program), **options, "session": session}, agent)
    _debug({"cmd": "join", "session": session} if session else None, agent)


def replay(
    trace: Annotated[str, typer.Argument(metavar="TRACE", help="A trace that `lang record` wrote.")],
    agent: AgentOption = False,
    breaks: BreakOption = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Open it in the shared daemon as session ID.")
    ] = None,
) -> None:
    """Debug a recording, forwards and backwards."""
    _debug({"cmd": "replay", "trace": trace, "break": break_fields(breaks), "session": session}, agent)


def _debug(opening: Json | None, agent: bool) -> NoReturn:
    """A session with a name is in the shared daemon."""
    first = parse_fields(opening) if opening else None
    if isinstance(first, Refusal):
        _refuse(first.error, first.cmd, agent)
    try:
        if opening and not agent:
            from langdebug.cli.prompt.conversation import converse

            # At the prompt, Ctrl-C pauses the program.
            started = trio.run(partial(until_signal, partial(converse, opening), ends_on_interrupt=False))
        elif opening and first and first.session:
            started = trio.run(until_signal, partial(_join_standard_streams, opening))
        else:
            started = trio.run(until_signal, partial(_serve_standard_streams, first))
    except ProtocolError as error:
        _refuse(error, first.cmd if first else None, agent)
    raise typer.Exit(0 if started else COULD_NOT_RUN)


def _refuse(error: ProtocolError, cmd: str | None, agent: bool) -> NoReturn:
    if not agent:
        refuse(error, json=False)
    sys.stdout.buffer.write(encode({"type": "error", "cmd": cmd, **error.to_json()}) + b"\n")
    raise typer.Exit(COULD_NOT_RUN)


async def _serve_standard_streams(first: Request | None) -> bool:
    async with open_daemon(create_engine) as daemon, open_client(daemon) as client:
        return await serve_lines(client, StandardStreams(), first)


async def _join_standard_streams(first: Json) -> bool:
    from langdebug.debugger.daemon.relay import relay

    return await relay(StandardStreams(), first)
