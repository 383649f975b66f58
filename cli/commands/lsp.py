"""`lang lsp`, and `lang keep`, which gives it runs to show."""

import os
from typing import Annotated, Literal

import typer

from langdebug.cli.answers import JsonOption, print_answer, refuse
from langdebug.debugger.reports.kept_runs import keeping_folder, start_keeping, stop_keeping
from langdebug.protocol.errors import ProtocolError


def register(app: typer.Typer) -> None:
    app.command()(lsp)
    app.command()(keep)


def lsp(
    stdio: Annotated[bool, typer.Option("--stdio", help="Changes nothing. Some editors always pass it.")] = False,
) -> None:
    """Serve an editor over the Language Server Protocol, with the values of a run."""
    from langdebug.agents.code.backends.programs import require

    try:
        require("pygls")
    except ProtocolError as error:
        refuse(error, json=False)
    from langdebug.cli.report_options import open_link
    from langdebug.lsp.server import serve

    # A thread may still be reading standard input, or a long trace.
    os._exit(serve(open_link))


def keep(
    choice: Annotated[
        Literal["on", "off"] | None, typer.Argument(metavar="[on|off]", help="`off` also deletes what was kept.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Keep this project's latest `lang test` or `lang snapshot`, for editors to show."""
    try:
        if choice is not None:
            (start_keeping if choice == "on" else stop_keeping)(".")
    except ProtocolError as error:
        refuse(error, json)
    home = keeping_folder(".")
    text = f"The latest run is kept in {home}." if home else "No run is kept. `lang keep on` changes that."
    print_answer({"folder": home and str(home)}, text, json)
