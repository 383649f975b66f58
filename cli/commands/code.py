"""`lang check`, `fix`, `fmt`, `explain`, `symbol`, `doc`, `complete` and `describe`."""

import os
import sys
from typing import Annotated, Literal, NoReturn

import msgspec
import typer

from langdebug.agents.code.source_files import MAX_SOURCE_BYTES, decode_source
from langdebug.agents.code.tools import TOOLS
from langdebug.cli.answers import FOUND_ERRORS, JsonOption, print_answer, refuse
from langdebug.cli.program_arguments import PythonOption
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import MAX_BUDGET, MIN_BUDGET

Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="[PATH]...", help="Files and folders, or - for standard input. By default, this folder."),
]
BudgetOption = Annotated[
    int | None, typer.Option(metavar="BYTES", min=MIN_BUDGET, max=MAX_BUDGET, help="Cut the answer to this many bytes.")
]
StdinOption = Annotated[
    str | None, typer.Option("--stdin-filename", metavar="NAME", help="Take the text of NAME from standard input.")
]


def register(app: typer.Typer) -> None:
    for command in (check, fix, fmt, explain, symbol, doc, complete, describe):
        app.command(help=TOOLS[command.__name__].description)(command)


def check(
    paths: Paths = None,
    diagnostics_format: Annotated[
        Literal["text", "json"], typer.Option(help="The output format. `json` is the same as --json.")
    ] = "text",
    stdin: StdinOption = None,
    python: PythonOption = None,
    json: JsonOption = False,
    budget: BudgetOption = None,
) -> None:
    _run("check", python, json or diagnostics_format == "json", budget, stdin, paths)


def fix(
    paths: Paths = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes, and write nothing.")] = False,
    stdin: StdinOption = None,
    python: PythonOption = None,
    json: JsonOption = False,
    budget: BudgetOption = None,
) -> None:
    _run("fix", python, json, budget, stdin, paths, dry_run=dry_run)


def fmt(
    paths: Paths = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit with 1 if a file would change.")] = False,
    stdin: StdinOption = None,
    python: PythonOption = None,
    json: JsonOption = False,
    budget: BudgetOption = None,
) -> None:
    _run("fmt", python, json, budget, stdin, paths, check=check)


def explain(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as F401, no_such_line, KeyError or LOAD_FAST.")],
    python: PythonOption = None,
    json: JsonOption = False,
    budget: BudgetOption = None,
) -> None:
    _run("explain", python, json, budget, name=name)


def symbol(
    at: Annotated[str, typer.Argument(metavar="FILE:LINE:COL|NAME", help="A position, or a name such as Cart.total.")],
    stdin: StdinOption = None,
    python: PythonOption = None,
    json: JsonOption = False,
    budget: BudgetOption = None,
) -> None:
    _run("symbol", python, json, budget, stdin, at=at)


def doc(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME|WORDS",
            help="A name such as json.loads, a FILE:LINE:COL, or a section that --search has listed.",
        ),
    ],
    search: Annotated[
        bool, typer.Option("--search", help="Search the project's names and the manuals for WORDS.")
    ] = False,
    stdin: StdinOption = None,
    python: PythonOption = None,
    json: JsonOption = False,
    budget: BudgetOption = None,
) -> None:
    _run("doc", python, json, budget, stdin, None, **{"search" if search else "name": " ".join(words)})


def complete(
    at: Annotated[str, typer.Argument(metavar="FILE:LINE:COL", help="The cursor is before this column.")],
    stdin: StdinOption = None,
    python: PythonOption = None,
    json: JsonOption = False,
    budget: BudgetOption = None,
) -> None:
    _run("complete", python, json, budget, stdin, at=at)


def describe(python: PythonOption = None, json: JsonOption = False, budget: BudgetOption = None) -> None:
    _run("describe", python, json, budget)


def _run(
    tool: str,
    python: str | None,
    json: bool,
    budget: int | None,
    stdin: str | None = None,
    paths: list[str] | None = None,
    /,
    **fields: object,
) -> NoReturn:
    if paths:
        fields["paths"] = [path for path in paths if path != "-"]
        stdin = stdin or ("stdin.py" if "-" in paths else None)
    if json and budget is None and tool != "doc":  # A script that reads the document wants all of it.
        budget = MAX_BUDGET
    fields |= {"python": python, "format": "json" if json else "text", "budget": budget}
    encoding = "utf-8"
    try:
        if stdin:
            text, encoding = _read_input(stdin)
            fields["sources"] = {stdin: text}
        given = msgspec.convert(fields, TOOLS[tool].arguments)
        answer = TOOLS[tool].run(given, os.getcwd())
    except msgspec.ValidationError as error:
        refuse(ProtocolError("bad_request", f"{error}.", f"See `lang {tool} --help`."), json)
    except ProtocolError as error:
        refuse(error, json)
    if "sources" in answer.document and not json:  # A filter: the new text alone goes to standard output.
        sys.stdout.buffer.write("".join(answer.document["sources"].values()).encode(encoding))
        sys.stderr.buffer.write(answer.report.encode() + b"\n")
    else:
        print_answer(answer.document, answer.report, json)
    raise typer.Exit(FOUND_ERRORS if answer.failed else 0)


def _read_input(name: str) -> tuple[str, str]:
    data = sys.stdin.buffer.read(MAX_SOURCE_BYTES + 1)
    if len(data) > MAX_SOURCE_BYTES:
        raise ProtocolError("too_large", "The text on standard input is over 16 MiB.", "Send one file's text.")
    return decode_source(data, name)
