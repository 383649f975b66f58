"""`lang web`."""

import html
import os
import secrets
import shlex
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import trio
import typer

from langdebug.cli.answers import print_answer
from langdebug.cli.program_arguments import PythonOption
from langdebug.cli.report_options import finish_report, open_link
from langdebug.debugger.daemon.connect import open_shared_link
from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.sessions import Join
from langdebug.protocol.text.safety import printable

if TYPE_CHECKING:
    from langdebug.web.app import Site

DEFAULT_PORT = 8766
_UNUSED_SECONDS = 3600


@dataclass
class _Subject:
    """What the page is to show first."""

    trace: str | None
    test: list[str] | None
    session: str | None
    position: int | None
    python: str | None


def register(app: typer.Typer) -> None:
    app.command()(web)


def web(
    trace: Annotated[str | None, typer.Argument(metavar="[TRACE]", help="A recording to show.")] = None,
    at: Annotated[int | None, typer.Option(min=0, metavar="POSITION", help="Show the trace at this position.")] = None,
    test: Annotated[
        str | None, typer.Option(metavar="ARGUMENTS", help="Show the failures of `lang test ARGUMENTS`.")
    ] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Show a session of the shared daemon.")] = None,
    python: PythonOption = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help=f"By default {DEFAULT_PORT} if it is free; 0 takes any."),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open the browser.")] = False,
    background: Annotated[
        bool, typer.Option("--background", help="Print the link and return. The server ends after an hour unused.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one line with `url`, `token`, `link` and `pid`.")] = False,
) -> None:
    """Serve a page with a playground, and a view of a recording, a failing test or a live session."""
    if (trace, test, session).count(None) < 2:
        raise typer.BadParameter("give only one of TRACE, --test and --session")
    if at is not None and trace is None:
        raise typer.BadParameter("it goes only with a trace", param_hint="--at")
    if python is not None and test is None:
        raise typer.BadParameter("it goes only with --test", param_hint="--python")
    try:
        subject = _Subject(trace, None if test is None else shlex.split(test), session, at, python)
    except ValueError as error:
        raise typer.BadParameter(str(error).lower(), param_hint="--test") from None
    let_go = _go_to_background() if background else None
    finish_report(partial(_serve, subject, port, not no_open, json, let_go), json)


async def _serve(
    subject: _Subject, port: int | None, opens: bool, json: bool, let_go: Callable[[], None] | None
) -> None:
    from langdebug.debugger.system.loopback import hosts_of, serve_app
    from langdebug.web.app import Site
    from langdebug.web.building import find_page
    from langdebug.web.guard import guarded

    with _listen(port) as listener, scratch_folder("web") as scratch:
        site, hosts, token = Site(open_link, open_shared_link, scratch), hosts_of(listener), secrets.token_urlsafe(32)
        site.home = await _prepare(site, subject)
        page: Path | ProtocolError
        try:
            page = await trio.to_thread.run_sync(find_page, _say, abandon_on_cancel=True)
        except ProtocolError as error:
            page, opens = error, False
            _say(f"{error.message}\n{error.hint}\nUntil then, only /execute and the WebSocket are served.")
        url = f"http://{hosts[0]}/"
        link = f"{url}#{site.home}&token={token}"
        print_answer({"url": url, "token": token, "link": link, "pid": os.getpid()}, link, json)
        sys.stdout.flush()
        if let_go is not None:
            let_go()
        if opens:
            _open_browser(link, scratch)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(serve_app, guarded(site.app(page), hosts, token), listener)
            await (site.wait_until_unused(_UNUSED_SECONDS) if let_go else trio.sleep_forever())
            nursery.cancel_scope.cancel()


def _listen(port: int | None) -> socket.socket:
    """The usual port is tried first, because the browser keeps the playground's program by port."""
    from langdebug.debugger.system.loopback import listen

    try:
        return listen(DEFAULT_PORT if port is None else port)
    except ProtocolError:
        if port is not None:
            raise
        return listen(0)


async def _prepare(site: "Site", subject: _Subject) -> str:
    """Gives the address of the subject, once it is known to be there."""
    if subject.trace is not None:
        address = {"run": (await site.recordings.add_trace(subject.trace, subject.position)).id}
        return urlencode(address if subject.position is None else {**address, "at": subject.position})
    if subject.session is not None:
        async with open_shared_link() as link:
            await link.ask(Join(session=subject.session))
        return urlencode({"session": subject.session})
    if subject.test is not None:
        _say("Running the tests.")
        report = await site.recordings.add_failures({"args": subject.test, "python": subject.python})
        if not report.failures:
            counts = ", ".join(f"{count} {outcome}" for outcome, count in report.counts.items()) or "none finished"
            message = f"There is no failed test to show: {counts}{', and then one hung' if report.hang else ''}."
            raise ProtocolError("bad_request", message, "`lang test` gives the whole report.")
        return urlencode({"run": site.recordings.rows()[0].id})
    return site.home


def _open_browser(link: str, scratch: str) -> None:
    """By way of a private file, because every user of the machine can read a browser's command line."""
    path = Path(scratch, "open.html")
    path.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">', encoding="utf-8")
    threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()


def _go_to_background() -> Callable[[], None]:
    """Returns only in a child. The parent exits when the child calls what this gives, or as the child does."""
    waiting, ready = os.pipe()
    if child := os.fork():
        os.close(ready)
        os._exit(0 if os.read(waiting, 1) else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    def let_go() -> None:
        os.setsid()
        with open(os.devnull, "r+b") as nothing:
            for descriptor in range(3):
                os.dup2(nothing.fileno(), descriptor)
        os.write(ready, b".")
        os.close(ready)

    os.close(waiting)
    return let_go


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
