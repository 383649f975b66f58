"""`lang test`."""

from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from langdebug.cli.answers import JsonOption, print_answer
from langdebug.cli.program_arguments import (
    PythonOption,
)
from langdebug.cli.report_options import BudgetOption, NoHistoryOption, finish_report, open_link, timeout_option
from langdebug.debugger.engine import Surroundings
from langdebug.debugger.reports.testing import (
    GREATEST_SEED,
    MOST_REPEATS,
    Inquiry,
    exit_status,
    fitted_tests,
    run_tests,
)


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
    app.command(cls=_PytestCommand)(test)


def test(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND] [PYTEST ARGUMENT]...")] = None,
    json: JsonOption = False,
    timeout: Annotated[float | None, timeout_option("Seconds after which one test counts as hanging: 30.")] = None,
    python: PythonOption = None,
    no_history: NoHistoryOption = False,
    no_rerun: Annotated[bool, typer.Option("--no-rerun", help="Never run a failed test a second time.")] = False,
    rerun_seconds: Annotated[
        float | None,
        timeout_option(
            "Seconds for finding the tests that pollute others: 20, plus three times the run's.", "--rerun-seconds"
        ),
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(min=2, max=MOST_REPEATS, metavar="N", help="Run the tests N times to find flaky ones.")
    ] = None,
    repeat_seed: Annotated[
        int | None, typer.Option(min=0, max=GREATEST_SEED, metavar="SEED", help="Run with a seed that --repeat gave.")
    ] = None,
    budget: BudgetOption = None,
) -> None:
    """Run the tests, and report the counts and each failure's suspects.

    It uses pytest, or Django's runner or unittest where the project does. A command, such as `uv run pytest`, is run as
    it is given. It exits as the runner does, or with 124 at a hang.
    """
    launch = {"args": arguments or [], "python": python}
    inquiry = Inquiry(rerun_seconds, repeat, repeat_seed)
    choices = timeout, not no_history, not no_rerun, inquiry
    report = finish_report(partial(run_tests, open_link, Surroundings(), launch, *choices), json)
    print_answer(*fitted_tests(report, json, budget), json)
    raise typer.Exit(exit_status(report))
