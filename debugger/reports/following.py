"""Follows one run of a program through a link, from stop to stop.

A report wants the output, warnings and logs of the whole run, but a session hands them out once, with whichever state
comes next. So `Run` takes them out of every state that passes, keeps the latest, and gives them back as `news`.
"""

from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import trio
from msgspec import UNSET
from msgspec.structs import replace

from langdebug.debugger.clients.link import Answer, Answered, Link, LinkOpener
from langdebug.debugger.reports.output import fold_tracebacks
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning, read
from langdebug.protocol.replies.causes import Limit
from langdebug.protocol.replies.reports import Scene
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import MAX_SECONDS, Resume
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.requests.running import Continue, Pause, Wait
from langdebug.protocol.wire import STREAMS, Json

DEFAULT_SECONDS = 30.0
SANDBOX_SECONDS = 5.0
# As the `timeout` command has it.
TIMED_OUT = 124

_TICK_SECONDS = 0.05
_STATE_BUDGET = 1 << 18
_KEPT_NOTES = 200
_TAIL_BYTES = 1 << 14
_NEWS = ("stdout", "stderr", "warnings", "logs", "earlier_logs", "earlier_warnings")
# A pause shows more than the sandbox's own ending does, so that comes later, for a program that will not pause.
_SANDBOX_GRACE = 5.0

Chore = Callable[["Run"], Awaitable[None]]
_State = TypeVar("_State", bound=ProgramState)


class Run:
    """Its states come without output, warnings or logs."""

    def __init__(self, link: Link, first: ProgramState, chores: list[Chore]) -> None:
        self.link = link
        # Done again and again while the program runs. A session answers in order, so no other task could.
        self._chores = chores
        self._warnings: deque[RunWarning] = deque(maxlen=_KEPT_NOTES)
        self._logs: deque[str] = deque(maxlen=_KEPT_NOTES)
        # How many `warnings` and `logs` there have been, kept or not.
        self._totals: Counter[str] = Counter()
        self._state = self._without_news(first)

    async def resume(self, request: Resume | None = None) -> None:
        """By default with `continue`. Another request must not `wait`."""
        self._state = self._without_news(await self.link.ask(request or Continue(wait=False)))

    async def next_stop(self, deadline: float) -> ProgramState:
        """A paused or exited state. At the deadline the program is paused, with the reason `timeout`."""
        while self._state.status == "running":
            for chore in self._chores:
                await chore(self)
            left = deadline - trio.current_time()
            if left > 0:
                seconds = min(left, _TICK_SECONDS) if self._chores else left
                self._state = self._without_news(await self.link.ask(Wait(timeout=seconds, budget=_STATE_BUDGET)))
                continue
            self._state = self._without_news(await self.link.ask(Pause(budget=_STATE_BUDGET)))
            if self._state.status == "running":
                raise ProtocolError("blocked", "The program ran past its time, and would not pause.", "It was ended.")
        # A program that keeps calling `breakpoint()` is never running when we look, but runs out of time all the same.
        if self._state.reason in ("pause", "breakpoint") and trio.current_time() >= deadline:
            self._state.reason = "timeout"
        return self._state

    async def ask(self, request: Answered[Answer]) -> Answer | None:
        """The reply, or None if this engine or this stop cannot give it.

        A report can do without any one answer. But a fault of ours must not look like a fact that is not to be had, so
        it becomes one of the run's warnings.
        """
        try:
            reply = await self.link.ask(request)
        except ProtocolError as error:
            if error.code == "internal_error":
                fault = RunWarning("internal_error", f"This report is incomplete, because of {error.message}")
                self._keep_news(ProgramState(warnings=[] if fault in self._warnings else [fault]))
            return None
        return self._without_news(reply) if isinstance(reply, ProgramState) else reply

    def take_notes(self) -> ProgramState:
        """A state that has only the warnings and logs since this was last called."""
        notes = ProgramState(warnings=list(self._warnings), logs=list(self._logs))
        self._totals.subtract({"warnings": len(notes.warnings), "logs": len(notes.logs)})
        notes.cut = {f"earlier_{name}": missing for name, missing in self._totals.items() if missing}
        for kept in (self._warnings, self._logs, self._totals):
            kept.clear()
        return notes

    async def news(self) -> ProgramState:
        """A state that has only the notes, and the end of each output stream."""
        news, sizes = self.take_notes(), await self.ask(Output(count=1))
        for stream in STREAMS:
            if sizes and stream in sizes.ranges:
                start = max(sizes.ranges[stream].total - _TAIL_BYTES, 0)
                tail = await self.ask(Output(stream=stream, start=start, count=_TAIL_BYTES, budget=_STATE_BUDGET))
                setattr(news, stream, fold_tracebacks(getattr(tail, stream, "")))
                news.cut |= {stream: start} if start else {}
        return news

    def _without_news(self, state: _State) -> _State:
        for line in waiting_notices(self.link):
            self._keep_news(read(line, ProgramState))
        self._keep_news(state)
        cut = {name: missing for name, missing in state.cut.items() if name not in _NEWS}
        return replace(state, stdout=UNSET, stderr=UNSET, warnings=[], logs=[], cut=cut, session=None, stop=0)

    def _keep_news(self, state: ProgramState) -> None:
        self._warnings += state.warnings
        self._logs += state.logs
        for name, given in (("warnings", len(state.warnings)), ("logs", len(state.logs))):
            self._totals[name] += given + state.cut.get(name, 0) + state.cut.get(f"earlier_{name}", 0)


async def start_run(link: Link, launch: Json, chores: list[Chore] | None = None, stop_on_entry: bool = False) -> Run:
    """Starts a program, given the fields of `launch`."""
    first = await link.call("launch", **launch, stop_on_entry=stop_on_entry, wait=False, test_checkpoints=False)
    return Run(link, read(first, ProgramState), chores or [])


@asynccontextmanager
async def open_run(open_link: LinkOpener, launch: Json, chores: list[Chore] | None = None) -> AsyncIterator[Run]:
    """Leaving the block is to end the program, so `open_link` must give a link whose sessions end with it."""
    async with open_link() as link:
        yield await start_run(link, launch, chores)


def waiting_notices(link: Link) -> list[Json]:
    """The states that nobody asked for, so far. They hold output and warnings that no later state repeats."""
    lines = []
    with suppress(trio.WouldBlock, trio.EndOfChannel):
        while True:
            lines.append(link.notices.receive_nowait())
    return lines


def add_news(report: ProgramState, news: ProgramState) -> None:
    """Adds to a report what `Run.news` or `Run.take_notes` gave."""
    report.stdout = report.stdout if news.stdout is UNSET else news.stdout
    report.stderr = report.stderr if news.stderr is UNSET else news.stderr
    report.warnings, report.logs = report.warnings + news.warnings, report.logs + news.logs
    report.cut = dict(Counter(report.cut) + Counter(news.cut))


def time_limit(launch: Json, timeout: float | None) -> tuple[Json, float]:
    """The `launch` fields and the seconds to wait, for a run that may take `timeout`."""
    if not launch.get("sandbox"):
        return launch, DEFAULT_SECONDS if timeout is None else timeout
    seconds = SANDBOX_SECONDS if timeout is None else timeout
    options = launch["sandbox"] if isinstance(launch["sandbox"], dict) else {}
    return {**launch, "sandbox": {**options, "seconds": min(seconds + _SANDBOX_GRACE, MAX_SECONDS)}}, seconds


def mark_timeout(report: Scene, seconds: float) -> None:
    """Says in a report that the run ran out of time. In the sandbox, time is one of its limits."""
    report.timeout = seconds
    if report.sandbox:
        report.limit = Limit("time", f"The program ran for more than {seconds:g} s.")


def shell_status(exit_code: object) -> int:
    """As a shell gives it. An unknown status is a failure."""
    return 1 if not isinstance(exit_code, int) else 128 - exit_code if exit_code < 0 else exit_code
