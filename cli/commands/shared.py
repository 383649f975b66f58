"""`lang start`, `lang do`, `lang sessions` and `lang daemon`: one command a call, on the shared daemon."""

from typing import Annotated, NoReturn

import typer

from langdebug.cli.answers import JsonOption, print_answer, refuse
from langdebug.cli.do import run_in_daemon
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
from langdebug.debugger.daemon.dialing import reach
from langdebug.debugger.daemon.home import Home, Unreachable
from langdebug.debugger.daemon.session_list import read_record
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import MAX_BUDGET, Json

NOT_RUNNING = 1

LinesOption = Annotated[bool, typer.Option("--json", help="Print each reply as one line of JSON.")]
ClientOption = Annotated[
    str,
    typer.Option(
        "--client",
        metavar="NAME",
        help="A name for you, if two agents share a project. Each name has its own sessions and unread output.",
    ),
]


def register(app: typer.Typer) -> None:
    app.command(cls=ProgramCommand)(start)
    app.command()(do)
    app.command()(sessions)
    daemon = typer.Typer(help="Manage the shared daemon. Other commands start it on demand.", no_args_is_help=True)
    daemon.command("start")(start_daemon)
    daemon.command("stop")(stop_daemon)
    daemon.command("status")(daemon_status)
    app.add_typer(daemon, name="daemon")


def start(
    program: ProgramWords = None,
    breaks: BreakOption = None,
    python: PythonOption = None,
    record: RecordOption = None,
    engine: EngineOption = None,
    sandbox: SandboxOption = False,
    tty: TtyOption = False,
    display: DisplayOption = False,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Pause the program if it has not stopped by then. By default 30."),
    ] = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return at once, and leave the program running.")] = False,
    session: Annotated[str | None, typer.Option(metavar="ID", help="A name for the session.")] = None,
    client: ClientOption = "",
    json: LinesOption = False,
) -> None:
    """Start a program in the shared daemon, for `lang do` to drive."""
    launch = {"cmd": "launch", **program_fields(program), "break": break_fields(breaks), "session": session}
    launch |= {"python": python, "record": record, "engine": engine, "sandbox": sandbox, "timeout": timeout}
    launch |= {"tty": tty, "display": display}
    if no_wait:
        launch |= {"wait": False, "stop_on_entry": False}
    _run([], json, first=launch, client=client)


def do(
    requests: Annotated[
        list[str],
        typer.Argument(
            metavar="REQUEST...", help="One argument for each request: `break app.py:12`, or the same as JSON."
        ),
    ],
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="The session. By default, this project's newest.")
    ] = None,
    client: ClientOption = "",
    json: LinesOption = False,
) -> None:
    """Send requests to a program that `lang start` has started.

    For example: lang do next 'eval total'. `lang do help` lists the requests.
    The exit status is 1 if any request got an error.
    """
    _run(requests, json, session=session, client=client)


def sessions(json: LinesOption = False) -> None:
    """List the shared daemon's sessions in all projects."""
    _run([f"sessions budget={MAX_BUDGET}"], json)


def _run(requests: list[str], json: bool, **greeting: object) -> NoReturn:
    raise typer.Exit(run_in_daemon({"requests": requests, "format": "json" if json else "text", **greeting}))


def start_daemon(json: JsonOption = False) -> None:
    """Start the daemon, unless it is running."""
    _show(_ask("status", json, start=True), json)


def daemon_status(json: JsonOption = False) -> None:
    """Say whether the daemon is running. The exit status is 1 if it is not."""
    status = _ask("status", json)
    _show(status, json)
    raise typer.Exit(0 if status["running"] else NOT_RUNNING)


def stop_daemon(json: JsonOption = False) -> None:
    """End the daemon. Launched programs end with it, and attached ones are left running."""
    status = _ask("stop", json)
    if status["running"]:
        text = f"stopped pid {status['pid']}; sessions ended: {status['sessions']}"
        print_answer({**status, "running": False}, text, json)
    else:
        _show(status, json)


def _ask(purpose: str, json: bool, start: bool = False) -> Json:
    home = Home()
    try:
        reached = reach(home, {"purpose": purpose}, start)
    except Unreachable as failure:
        refuse(ProtocolError.from_json(failure.error), json)
    if reached is None:
        record = read_record(home)
        return {"type": "result", "running": False, **({"message": record.obituary()} if record else {})}
    connection, status = reached
    with connection:
        connection.recv(1)  # After `stop`, the connection closes only as the process ends.
    return status


def _show(status: Json, json: bool) -> None:
    if status["running"]:
        text = (
            "running: pid {pid}, version {version}, for {seconds} s; sessions: {sessions}; clients: {clients}\n"
            "socket: {socket}\nlog: {log}"
        ).format_map(status)
    else:
        text = ". ".join(filter(None, ["not running", status.get("message")]))
    print_answer(status, text, json)
