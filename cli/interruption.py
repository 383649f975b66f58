"""Lets a signal end a command in order, so that its programs are ended and its temporary files removed."""

import signal
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio
import typer

from langdebug.debugger.clients.link import ungrouped

Result = TypeVar("Result")


async def until_signal(work: Callable[[], Awaitable[Result]], ends_on_interrupt: bool = True) -> Result:
    """A signal cancels the work, and then raises typer.Exit with the status that a shell would give."""

    async def exit_on_signal() -> None:
        raise typer.Exit(128 + await anext(signals))

    endings = [signal.SIGTERM, signal.SIGHUP, *[signal.SIGINT] * ends_on_interrupt]
    with ungrouped(), trio.open_signal_receiver(*endings) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(exit_on_signal)
            result = await work()
            nursery.cancel_scope.cancel()
    return result
