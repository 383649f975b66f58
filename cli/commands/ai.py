"""`lang ai setup`, `lang ai list` and `lang doctor`."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import typer

from langdebug.agents.kit.installing import SetUp, list_clients, set_up
from langdebug.cli.answers import FOUND_ERRORS, JsonOption, print_answer, refuse
from langdebug.protocol.errors import ProtocolError

Folder = Annotated[str, typer.Argument(metavar="[DIR]", help="The project's top folder.")]

_WOULD = {"created": "would create", "updated": "would update", "replaced": "would replace"}


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Set coding agents up to use langdebug.", no_args_is_help=True, rich_markup_mode=None)
    group.command()(setup)
    group.command("list")(list_command)
    app.add_typer(group, name="ai")
    app.command()(doctor)


def setup(
    folder: Folder = ".",
    claude: Annotated[bool, typer.Option("--claude", help="Set up Claude Code.")] = False,
    codex: Annotated[bool, typer.Option("--codex", help="Set up Codex.")] = False,
    cursor: Annotated[bool, typer.Option("--cursor", help="Set up Cursor.")] = False,
    gemini: Annotated[bool, typer.Option("--gemini", help="Set up Gemini CLI.")] = False,
    vscode: Annotated[bool, typer.Option("--vscode", help="Set up VS Code.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Set up all five. By default, those in use.")] = False,
    command: Annotated[
        str | None, typer.Option(metavar="EXE", help="The command by which the clients start `lang`.")
    ] = None,
    approve: Annotated[
        bool, typer.Option("--approve", help="Let Codex and Gemini call the tools, which run programs, without asking.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and write nothing.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a file that cannot be merged, and keep the old one as NAME.bak.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Add the MCP server, the skill and the instructions to a project."""
    chosen = {"claude": claude, "codex": codex, "cursor": cursor, "gemini": gemini, "vscode": vscode}
    names = [name for name, wanted in chosen.items() if wanted or every]
    try:
        document = set_up(folder, names, command, dry_run=dry_run, force=force, approve=approve)
    except ProtocolError as error:
        refuse(error, json)
    print_answer(document, "\n".join(_setup_lines(document)), json)
    if any(row.action == "skipped" for row in document.files):
        raise typer.Exit(FOUND_ERRORS)


def list_command(folder: Folder = ".", json: JsonOption = False) -> None:
    """Show which clients are in use, and what is set up for each."""
    try:
        document = list_clients(folder)
    except ProtocolError as error:
        refuse(error, json)
    rows = [("client", "in use", "MCP server", "skill", "instructions", "configuration")] + [
        (row.name, row.detected or "no", row.server, row.skill, row.instructions, row.configuration)
        for row in document.clients
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    print_answer(document, "\n".join([*table, f"The block in AGENTS.md is {document.instructions}."]), json)


def doctor(
    folder: Folder = ".",
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="The interpreter. By default the project's.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Check the interpreter, the C module and each agent's set-up, and say how to mend a fault."""
    from langdebug.agents.kit.doctor import diagnose
    from langdebug.cli.report_options import finish_report, open_link

    document = finish_report(partial(diagnose, folder, python, open_link), json)
    lines = []
    for row in document.findings:
        lines += [f"{row.verdict:5} {row.what}: {row.detail}", *([f"      {row.mend}"] if row.mend else [])]
    print_answer(document, "\n".join(lines), json)
    if any(row.verdict == "fault" for row in document.findings):
        raise typer.Exit(FOUND_ERRORS)


def _setup_lines(document: SetUp) -> Iterator[str]:
    for row in document.files:
        action = _WOULD.get(row.action, row.action) if document.dry_run else row.action
        detail = f"the old text is kept in {row.backup}" if row.backup else row.message
        yield f"{action} {row.file}{f': {detail}' if detail else ''}"
    yield from document.notes
