"""What the one-call reports share on the command line: their options, and how their work is run."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, TypeVar

import trio
import typer

from langdebug.cli.answers import refuse
from langdebug.cli.engines import create_engine
from langdebug.cli.interruption import until_signal
from langdebug.debugger.clients.link import open_own_link
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import MAX_SECONDS
from langdebug.protocol.wire import MAX_BUDGET, MIN_BUDGET

Result = TypeVar("Result")


def _seconds(value: float | None) -> float | None:
    if value is not None and not 0 < value <= MAX_SECONDS:
        raise typer.BadParameter(f"give more than 0 seconds, and at most {MAX_SECONDS}")
    return value


def timeout_option(help_text: str, flag: str = "--timeout") -> Any:
    return typer.Option(flag, metavar="S", callback=_seconds, help=help_text)


TimeoutOption = Annotated[
    float | None, timeout_option("The program's time limit in seconds. By default 30, or 5 in the sandbox.")
]
BudgetOption = Annotated[
    int | None, typer.Option(min=MIN_BUDGET, max=MAX_BUDGET, metavar="BYTES", help="Cut the report to this many bytes.")
]
NoHistoryOption = Annotated[
    bool, typer.Option("--no-history", help="Run at full speed. The report then lacks the last changes and calls.")
]

open_link = partial(open_own_link, create_engine)


def finish_report(work: Callable[[], Awaitable[Result]], json: bool) -> Result:
    """Runs the work to its end, or to a signal. A ProtocolError is printed and ends the command."""
    try:
        return trio.run(until_signal, work)
    except ProtocolError as error:
        refuse(error, json)
