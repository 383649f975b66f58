"""`lang record` and `lang trace`."""

import os
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from langdebug.cli.answers import FOUND_ERRORS, JsonOption, print_answer, refuse
from langdebug.cli.program_arguments import ProgramCommand, ProgramWords, PythonOption, program_fields
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import Refusal, parse_fields
from langdebug.protocol.wire import DEFAULT_BUDGET, Json

_SIZE_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}

TraceArgument = Annotated[str, typer.Argument(metavar="FILE", help="A trace that `lang record` wrote.")]
ExprArgument = Annotated[str, typer.Argument(metavar="EXPR", help="A path through stored values: `cart.items[0]`.")]
PositionOption = Annotated[
    int | None, typer.Option(metavar="POSITION", min=0, help="By default the uncaught exception, or the end.")
]
FunctionOption = Annotated[str | None, typer.Option(metavar="NAME", help="The function whose local it is.")]
BudgetOption = Annotated[int, typer.Option(metavar="BYTES", help="The most bytes in the answer.")]
StartOption = Annotated[int, typer.Option(metavar="N", help="How many rows to skip.")]
CountOption = Annotated[int | None, typer.Option(metavar="N", help="The most rows to give.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace an existing file.")]


class Level(StrEnum):
    call = "call"
    line = "line"
    op = "op"


class Keep(StrEnum):
    start = "start"
    end = "end"


def register(app: typer.Typer) -> None:
    app.command(cls=ProgramCommand)(record)
    trace = typer.Typer(help="Ask a recording, without running anything.", no_args_is_help=True, rich_markup_mode=None)
    for command in (history, why, why_raised, why_not, calls, summary, diff, export):
        trace.command()(command)
    app.add_typer(trace, name="trace")


def record(
    program: ProgramWords = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="The trace; `.gz` compresses it.")
    ] = None,
    python: PythonOption = None,
    level: Annotated[Level, typer.Option(help="Calls only, lines too, or instructions too.")] = Level.line,
    include: Annotated[list[str] | None, typer.Option(metavar="MODULE|PATH", help="Record this too.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="MODULE|PATH", help="Do not record this.")] = None,
    start: Annotated[str | None, typer.Option("--from", metavar="FUNCTION", help="Start at its first call.")] = None,
    max_bytes: Annotated[str, typer.Option(metavar="SIZE", help="Stop recording at this size, such as 200M.")] = "1G",
    keep: Annotated[Keep, typer.Option(help="With `end`, record throughout and drop the oldest records.")] = Keep.start,
    no_redact: Annotated[bool, typer.Option("--no-redact", help="Keep strings under names like `password`.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Run a program as Python would, and record it."""
    from langdebug.traces.format.sealing import seal
    from langdebug.vm.recorded_run import run_recorded
    from langdebug.vm.recording import TRACE_VARIABLE

    path = output or os.environ.get(TRACE_VARIABLE)
    if not path:
        raise typer.BadParameter("give the trace's path", param_hint="-o")
    options: Json = {
        "path": path,
        "level": level.value,
        "include": include or [],
        "exclude": exclude or [],
        "from": start,
        "keep": keep.value,
    }
    options |= {"max_bytes": _size(max_bytes), "redact": not no_redact, "overwrite": overwrite}
    try:
        run_recorded(_request({"cmd": "launch", **program_fields(program), "python": python, "record": options}), seal)
    except ProtocolError as error:
        refuse(error, json=False)


def _size(text: str) -> int:
    digits = text.upper().removesuffix("B").removesuffix("I")
    unit = _SIZE_UNITS.get(digits[-1:], 1)
    digits = digits[:-1] if unit > 1 else digits
    if not (digits.isascii() and digits.isdigit() and len(digits) < 16):
        raise typer.BadParameter("use a whole number of bytes, or one with K, M or G", param_hint="--max-bytes")
    return int(digits) * unit


def history(
    file: TraceArgument,
    expr: ExprArgument,
    function: FunctionOption = None,
    start: StartOption = 0,
    count: CountOption = None,
    budget: BudgetOption = DEFAULT_BUDGET,
    json: JsonOption = False,
) -> None:
    """List every change of a value."""
    _ask(file, json, cmd="history", expr=expr, function=function, start=start, count=count, budget=budget)


def why(
    file: TraceArgument,
    expr: ExprArgument,
    at: PositionOption = None,
    function: FunctionOption = None,
    count: CountOption = None,
    budget: BudgetOption = DEFAULT_BUDGET,
    json: JsonOption = False,
) -> None:
    """Show a value's last change, and follow it back to its origin."""
    _ask(file, json, at, cmd="why", expr=expr, function=function, count=count, budget=budget)


def why_raised(
    file: TraceArgument,
    at: PositionOption = None,
    of_exit: Annotated[bool, typer.Option("--exit", help="Ask instead what decided a failing exit.")] = False,
    budget: BudgetOption = DEFAULT_BUDGET,
    json: JsonOption = False,
) -> None:
    """Follow the operand at fault in the last exception back to its origin."""
    _ask(file, json, at, cmd="why_raised", exit=of_exit, budget=budget)


def why_not(
    file: TraceArgument,
    at: Annotated[str, typer.Argument(metavar="PLACE", help="`FILE:LINE`, `FILE:/text/` or a function.")],
    budget: BudgetOption = DEFAULT_BUDGET,
    json: JsonOption = False,
) -> None:
    """Say why a line did not run."""
    _ask(file, json, cmd="why_not", at=at, budget=budget)


def calls(
    file: TraceArgument,
    function: Annotated[str | None, typer.Argument(metavar="[FUNCTION]", help="Left out, every function.")] = None,
    condition: Annotated[
        str | None, typer.Option("--if", metavar="EXPR", help="Over the arguments, `returned` and `raised`.")
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Add each line run and what it changed.")] = False,
    last: Annotated[int | None, typer.Option(metavar="N", help="Only the last calls.")] = None,
    start: StartOption = 0,
    count: CountOption = None,
    budget: BudgetOption = DEFAULT_BUDGET,
    json: JsonOption = False,
) -> None:
    """List a function's calls, with their arguments and results."""
    fields = {"if": condition, "lines": lines, "last": last, "start": start, "count": count, "budget": budget}
    _ask(file, json, None, cmd="calls", function=function, **fields)


def summary(
    file: TraceArgument,
    start: StartOption = 0,
    count: CountOption = None,
    budget: BudgetOption = DEFAULT_BUDGET,
    json: JsonOption = False,
) -> None:
    """Show the call tree, with arguments and results."""
    _ask(file, json, cmd="summary", start=start, count=count, budget=budget)


def diff(
    file: TraceArgument,
    other: Annotated[str, typer.Argument(metavar="OTHER", help="The trace to compare it with.")],
    only_control: Annotated[
        bool, typer.Option("--only-control", help="Ignore values: find the first other line.")
    ] = False,
    budget: BudgetOption = DEFAULT_BUDGET,
    json: JsonOption = False,
) -> None:
    """Find the first place where two runs part. Exits with 1 if they do."""
    if _ask(file, json, cmd="diff", other=other, only_control=only_control, budget=budget).get("difference"):
        raise typer.Exit(FOUND_ERRORS)


def export(
    file: TraceArgument,
    path: Annotated[str | None, typer.Argument(metavar="[PATH]", help="By default FILE.perfetto.json.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="PATH", help="The same as PATH.")] = None,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """Write the calls in the trace format that Perfetto opens."""
    _ask(file, json, cmd="export", path=output or path or f"{file}.perfetto.json", overwrite=overwrite)


def _request(fields: Json) -> Any:
    request = parse_fields(fields)
    if isinstance(request, Refusal):
        raise request.error
    return request


def _ask(file: str, json: bool, position: int | None = None, /, **fields: Any) -> Json:
    from langdebug.protocol.budget import fit
    from langdebug.protocol.replies.base import to_fields
    from langdebug.protocol.text.render import render
    from langdebug.traces.opening import ask_once

    try:
        request = _request(fields)
        reply = fit(
            {"type": "result", "cmd": request.cmd, **to_fields(ask_once(file, request, position))}, request.budget
        )
    except ProtocolError as error:
        refuse(error, json)
    print_answer(reply, "" if json else render(reply), json)
    sys.stdout.flush()
    return reply
