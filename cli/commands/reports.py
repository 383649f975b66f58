"""`lang snapshot`, `lang run` and `lang profile`."""

import os
import signal
import sys
from functools import partial
from typing import Annotated

import typer

from langdebug.cli.answers import JsonOption, print_answer
from langdebug.cli.program_arguments import (
    BreakOption,
    DisplayOption,
    EngineOption,
    ProgramCommand,
    ProgramWords,
    PythonOption,
    SandboxOption,
    TtyOption,
    break_fields,
    catch_fields,
    program_fields,
)
from langdebug.cli.program_input import InputForwarder
from langdebug.cli.report_options import (
    BudgetOption,
    NoHistoryOption,
    TimeoutOption,
    finish_report,
    open_link,
)
from langdebug.debugger.engine import Stream
from langdebug.debugger.reports.profiling import profile_program
from langdebug.debugger.reports.running import DEFAULT_OUTPUT_CAP, MOST_OUTPUT_CAP, OutputCopier, run_program
from langdebug.debugger.reports.snapshot import MOST_HITS, Question, take_snapshot
from langdebug.debugger.reports.trimming import fitted
from langdebug.protocol.text import reports


def register(app: typer.Typer) -> None:
    app.command(cls=ProgramCommand)(snapshot)
    app.command(cls=ProgramCommand)(run)
    app.command(cls=ProgramCommand)(profile)


def snapshot(
    program: ProgramWords = None,
    json: JsonOption = False,
    breaks: BreakOption = None,
    evals: Annotated[
        list[str] | None, typer.Option("--eval", "-e", metavar="EXPR", help="An expression to evaluate at the stop.")
    ] = None,
    hits: Annotated[
        int | None, typer.Option(min=1, max=MOST_HITS, metavar="N", help="Make a table of the first N breakpoint hits.")
    ] = None,
    catch: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Also stop at exceptions: `escaped`, or `raised` with any types after it."),
    ] = None,
    timeout: TimeoutOption = None,
    python: PythonOption = None,
    engine: EngineOption = None,
    sandbox: SandboxOption = False,
    tty: TtyOption = False,
    display: DisplayOption = False,
    no_history: NoHistoryOption = False,
    full_history: Annotated[
        bool, typer.Option("--full-history", help="Record a long run throughout, and keep its end.")
    ] = False,
    budget: BudgetOption = None,
) -> None:
    """Run to the first breakpoint, crash or timeout, report, and end the program."""
    options = {"python": python, "break": break_fields(breaks), "engine": engine, "sandbox": sandbox}
    launch = {**program_fields(program), **options, "tty": tty, "display": display, "catch": catch_fields(catch)}
    question = Question(launch, evals or [], hits, timeout, not no_history, full_history)
    document = finish_report(partial(take_snapshot, open_link, question, [InputForwarder()]), json)
    print_answer(*fitted(document, reports.snapshot, json, budget), json)


def run(
    program: ProgramWords = None,
    timeout: TimeoutOption = None,
    max_output: Annotated[
        int, typer.Option(min=0, max=MOST_OUTPUT_CAP, metavar="BYTES", help="The most to pass on of each stream.")
    ] = DEFAULT_OUTPUT_CAP,
    python: PythonOption = None,
    engine: EngineOption = None,
    sandbox: SandboxOption = False,
    tty: TtyOption = False,
    display: DisplayOption = False,
) -> None:
    """Run a program with a time limit and an output cap. Exits as it does, or with 124 at the limit."""
    launch = {
        **program_fields(program),
        "python": python,
        "engine": engine,
        "sandbox": sandbox,
        "tty": tty,
        "display": display,
    }
    copier = OutputCopier(_write, max_output)
    outcome = finish_report(partial(run_program, open_link, launch, timeout, copier, [InputForwarder()]), json=False)
    if outcome.has_story:
        _write("stderr", f"lang: {fitted(outcome.report, reports.run, as_json=False).text}\n".encode())
    raise typer.Exit(outcome.exit_status)


def profile(
    program: ProgramWords = None,
    json: JsonOption = False,
    timeout: TimeoutOption = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Also write all the stacks, for speedscope.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file if it exists.")] = False,
    python: PythonOption = None,
    tty: TtyOption = False,
    display: DisplayOption = False,
    budget: BudgetOption = None,
) -> None:
    """Run a program, and report the lines that take its time, running or waiting."""
    launch = {**program_fields(program), "python": python, "tty": tty, "display": display}
    work = partial(profile_program, open_link, launch, timeout, output, overwrite, [InputForwarder()])
    print_answer(*fitted(finish_report(work, json), reports.profile, json, budget), json)


def _write(stream: Stream, data: bytes) -> None:
    file = sys.stdout if stream == "stdout" else sys.stderr
    try:
        file.buffer.write(data)
        file.buffer.flush()
    except BrokenPipeError:  # As after `| head`. The program ends, as it would have by itself.
        os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())
        raise typer.Exit(128 + signal.SIGPIPE) from None
