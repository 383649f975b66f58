"""`lang snapshot`, `lang test` and `lang run`."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, TypeVar

import trio
import typer
from typer.core import TyperCommand

from langdebug.cli.answers import JsonOption, print_answer, refuse
from langdebug.cli.engines import create_engine
from langdebug.cli.interruption import until_signal
from langdebug.cli.program_arguments import (
    BreakOption,
    EngineOption,
    ProgramCommand,
    ProgramWords,
    PythonOption,
    SandboxOption,
    break_fields,
    program_fields,
)
from langdebug.cli.program_input import InputForwarder
from langdebug.debugger.clients.link import open_own_link
from langdebug.debugger.engine import Stream
from langdebug.debugger.reports.running import DEFAULT_OUTPUT_CAP, MOST_OUTPUT_CAP, OutputCopier, run_program
from langdebug.debugger.reports.snapshot import MOST_HITS, Question, take_snapshot
from langdebug.debugger.reports.testing import exit_status, run_tests
from langdebug.debugger.reports.trimming import fitted
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import MAX_SECONDS
from langdebug.protocol.text import reports
from langdebug.protocol.wire import MAX_BUDGET, MIN_BUDGET

Result = TypeVar("Result")


def _seconds(value: float | None) -> float | None:
    if value is not None and not 0 < value <= MAX_SECONDS:
        raise typer.BadParameter(f"give more than 0 seconds, and at most {MAX_SECONDS}")
    return value


def _timeout_option(help_text: str) -> Any:
    return typer.Option("--timeout", metavar="S", callback=_seconds, help=help_text)


TimeoutOption = Annotated[float | None, _timeout_option("Seconds that it may run: 30, or 5 in the sandbox.")]
BudgetOption = Annotated[
    int | None, typer.Option(min=MIN_BUDGET, max=MAX_BUDGET, metavar="BYTES", help="The most bytes in the report.")
]
NoHistoryOption = Annotated[bool, typer.Option("--no-history", help="Run at full speed, noting no changes or calls.")]

_open_link = partial(open_own_link, create_engine)


class _PytestCommand(TyperCommand):
    """Our options may stand anywhere before a `--`. All else is pytest's, and is not parsed at all."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {name: param for param in self.get_params(ctx) for name in param.opts if name.startswith("-")}
        ours: list[str] = []
        theirs: list[str] = []
        words = iter(args)
        for word in words:
            option = options.get(word.partition("=")[0])
            if word == "--":
                theirs += words
            elif option is None:
                theirs.append(word)
            else:
                has_value = "=" not in word and not getattr(option, "is_flag", False)
                ours += [word, next(words, "")] if has_value else [word]
        return super().parse_args(ctx, [*ours, "--", *theirs])


def register(app: typer.Typer) -> None:
    app.command(cls=ProgramCommand)(snapshot)
    app.command(cls=_PytestCommand)(test)
    app.command(cls=ProgramCommand)(run)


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
    timeout: TimeoutOption = None,
    python: PythonOption = None,
    engine: EngineOption = None,
    sandbox: SandboxOption = False,
    no_history: NoHistoryOption = False,
    budget: BudgetOption = None,
) -> None:
    """Run to the first breakpoint, crash or timeout, report, and end the program."""
    options = {"python": python, "break": break_fields(breaks), "engine": engine, "sandbox": sandbox}
    question = Question({**program_fields(program), **options}, evals or [], hits, timeout, not no_history)
    document = _finish(partial(take_snapshot, _open_link, question, [InputForwarder()]), json)
    print_answer(*fitted(document, reports.snapshot, json, budget), json)


def test(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[PYTEST ARGUMENT]...")] = None,
    json: JsonOption = False,
    timeout: Annotated[float | None, _timeout_option("Seconds after which one test counts as hanging: 30.")] = None,
    python: PythonOption = None,
    no_history: NoHistoryOption = False,
    budget: BudgetOption = None,
) -> None:
    """Run pytest, and report the counts and each failure's cause. Exits as pytest does, or with 124 at a hang."""
    launch = {"args": arguments or [], "python": python}
    document = _finish(partial(run_tests, _open_link, launch, timeout, not no_history), json)
    print_answer(*fitted(document, reports.tests, json, budget), json)
    raise typer.Exit(exit_status(document))


def run(
    program: ProgramWords = None,
    timeout: TimeoutOption = None,
    max_output: Annotated[
        int, typer.Option(min=0, max=MOST_OUTPUT_CAP, metavar="BYTES", help="The most to pass on of each stream.")
    ] = DEFAULT_OUTPUT_CAP,
    python: PythonOption = None,
    engine: EngineOption = None,
    sandbox: SandboxOption = False,
) -> None:
    """Run a program with a time limit and an output cap. Exits as it does, or with 124 at the limit."""
    launch = {**program_fields(program), "python": python, "engine": engine, "sandbox": sandbox}
    copier = OutputCopier(_write, max_output)
    outcome = _finish(partial(run_program, _open_link, launch, timeout, copier, [InputForwarder()]), json=False)
    if outcome.has_story:
        _write("stderr", f"lang: {fitted(outcome.report, reports.run, as_json=False).text}\n".encode())
    raise typer.Exit(outcome.exit_status)


def _write(stream: Stream, data: bytes) -> None:
    file = sys.stdout if stream == "stdout" else sys.stderr
    try:
        file.buffer.write(data)
        file.buffer.flush()
    except BrokenPipeError:  # As after `| head`. The program ends, as it would have by itself.
        os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())
        raise typer.Exit(128 + signal.SIGPIPE) from None


def _finish(work: Callable[[], Awaitable[Result]], json: bool) -> Result:
    try:
        return trio.run(until_signal, work)
    except ProtocolError as error:
        refuse(error, json)
