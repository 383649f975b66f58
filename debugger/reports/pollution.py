"""Finds the earlier test, the shared state and the line that make a test fail which passes alone.

Every claim comes from an experiment, which is a new pytest process. The first repeats the order of the first run. The
next ones halve the earlier tests until one is left. A run of that test and the victim then lists what it leaves
changed, and further runs put changes back before the victim starts, until one is found whose undoing lets it pass.
"""

import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import msgspec
import trio
from msgspec import Struct

from langdebug.debugger.reports.rerunning import NarrowRun
from langdebug.debugger.reports.suspects.notes import Experiment, Plan, Slot
from langdebug.protocol.replies.reruns import LeftChanged, Pollution, SourcePlace

_MOST_SUSPECTED = 3

Item = TypeVar("Item")
# Runs a plan's tests with the first run's arguments, for at most so many seconds.
PlanRunner = Callable[[Plan, float], Awaitable[NarrowRun]]


class _Change(LeftChanged):
    holder: str


class _Findings(Struct):
    changes: list[_Change] = []
    stack: list[SourcePlace] = []


class _OutOfTime(Exception):
    pass


async def find_pollution(run_plan: PlanRunner, victim: str, earlier: list[str], deadline: float) -> Pollution:
    """`earlier` are the tests that ran before the victim, in order. At the deadline it gives what it has found."""
    found = Pollution("timeout", len(earlier))
    try:
        await _Search(run_plan, victim, deadline).fill_in(found, earlier)
    except _OutOfTime:
        found.outcome = "timeout"
    return found


async def _narrowed(items: list[Item], is_enough: Callable[[list[Item]], Awaitable[bool]]) -> Item:
    """The one item that is enough, if there is such a one. The caller must check that."""
    while len(items) > 1:
        half = len(items) // 2
        items = items[:half] if await is_enough(items[:half]) else items[half:]
    return items[0]


class _Search:
    def __init__(self, run_plan: PlanRunner, victim: str, deadline: float) -> None:
        self._run_plan = run_plan
        self._victim = victim
        self._deadline = deadline

    async def fill_in(self, found: Pollution, earlier: list[str]) -> None:
        if not earlier or not await self._fails_after(earlier):
            found.outcome = "not_repeated"
            return
        polluter = await _narrowed(earlier, self._fails_after)
        run, findings = await self._experiment(polluter, [])
        if run.failure_of(self._victim) is None:
            found.outcome = "several" if await self._fails_after(earlier) else "not_repeated"
            return
        # A flaky test can get this far by chance, so it must pass alone and fail after the polluter once more.
        if await self._fails_after([]) or not await self._fails_after([polluter]):
            found.outcome = "not_repeated"
            return
        found.outcome, found.polluter = "found", polluter
        found.suspected = list(map(_public, findings.changes[:_MOST_SUSPECTED]))
        if findings.changes:
            await self._find_cause(found, polluter, findings.changes)

    async def _find_cause(self, found: Pollution, polluter: str, changes: list[_Change]) -> None:
        async def passes_without(undone: list[_Change]) -> bool:
            run, findings = await self._experiment(polluter, undone)
            if len(undone) == 1 and run.has_passed(self._victim):
                found.cause, found.stack, found.suspected = _public(undone[0]), findings.stack, []
            return run.has_passed(self._victim)

        # The likeliest come first, and it is usually the very first.
        if not await passes_without(changes[:1]) and len(changes) > 1:
            last = await _narrowed(changes[1:], passes_without)
            if found.cause is None:
                await passes_without([last])

    async def _fails_after(self, tests: list[str]) -> bool:
        return (await self._run(Plan([*tests, self._victim]))).failure_of(self._victim) is not None

    async def _experiment(self, polluter: str, undone: list[_Change]) -> tuple[NarrowRun, _Findings]:
        with tempfile.NamedTemporaryFile(prefix="lang-pollution-") as file:
            experiment = Experiment([Slot(each.holder, each.path) for each in undone], file.name)
            run = await self._run(Plan([polluter, self._victim], experiment=experiment))
            return run, msgspec.json.decode(Path(file.name).read_bytes() or b"{}", type=_Findings)

    async def _run(self, plan: Plan) -> NarrowRun:
        left = self._deadline - trio.current_time()
        if left <= 0 or (run := await self._run_plan(plan, left)).timed_out:
            raise _OutOfTime
        return run


def _public(change: _Change) -> LeftChanged:
    return LeftChanged(change.path, change.old, change.new)
