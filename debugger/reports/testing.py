"""A test run, reported as its counts and its failures, each cause once."""

import os
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import trio
from msgspec import UNSET
from msgspec.structs import replace

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.engine import Surroundings
from langdebug.debugger.reports.changes import recording, take_recording_warnings
from langdebug.debugger.reports.flakiness import repeat_tests
from langdebug.debugger.reports.following import DEFAULT_SECONDS, TIMED_OUT, Chore, Run, open_run, shell_status
from langdebug.debugger.reports.kept_runs import KeptFailure, KeptRun, keep, keeping_folder, without_values
from langdebug.debugger.reports.loops import waiting_loops
from langdebug.debugger.reports.pollution import find_pollution
from langdebug.debugger.reports.rerunning import NarrowRun, Standby, noted_launch, open_standby, run_plan
from langdebug.debugger.reports.runners import Runner, choose_runner, unittest_instead
from langdebug.debugger.reports.scene import describe_stop, focus_of
from langdebug.debugger.reports.suspects.causes import Cause, with_suspects
from langdebug.debugger.reports.suspects.notes import Focus, Plan, RunNotes, notes_folder, read_notes, write_plan
from langdebug.debugger.reports.trimming import Report, fitted
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import recast, to_fields
from langdebug.protocol.replies.runners import Progress
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.testing import Failure, TestReport
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.text import test_report
from langdebug.protocol.wire import DEFAULT_BUDGET, Json

_MOST_DESCRIBED = 20
# pytest's exit status when it has collected nothing.
_NO_TESTS = 5
# For the text of one cause, with its suspects.
_TEXT_BUDGET = 4800
# The tests that run again get this long, and twice the first run's time, but never more than one test may take.
_RERUN_SECONDS = 5.0
# The search for polluting tests gets this long, and three times the first run's time.
_SEARCH_SECONDS = 20.0
_MOST_RECORDED = 3
MOST_REPEATS = 1000
# The greatest that PYTHONHASHSEED and NumPy take.
GREATEST_SEED = 2**32 - 1


@dataclass(frozen=True)
class Inquiry:
    """How far to look into tests whose outcome depends on other tests, or on chance."""

    search_seconds: float | None = None
    # How many runs of all the tests there are to be, the first included.
    repeat: int | None = None
    # For the first run, and for those that repeat its failures.
    seed: int | None = None


async def run_tests(
    open_link: LinkOpener,
    surroundings: Surroundings,
    launch: Json,
    timeout: float | None = None,
    history: bool = True,
    rerun: bool = True,
    inquiry: Inquiry | None = None,
    chores: list[Chore] | None = None,
) -> TestReport:
    """`launch` has the runner's `args`. `timeout` is for each test, not for all. The report is not yet cut to a budget.

    Without `history` nothing is noted of the tests as they run. With `rerun`, the first failed tests run again.
    """
    options = DEFAULT_SECONDS if timeout is None else timeout, history, rerun and history, inquiry or Inquiry(), chores
    runner, folder = choose_runner(launch, surroundings), os.path.join(surroundings.cwd, launch.get("cwd") or "")
    home = keeping_folder(folder) if history else None
    with recording("start" if home else "none") as record:
        try:
            report = await _run_with(open_link, runner, record, *options)
            is_empty = report.exit_code == _NO_TESTS and not report.counts
            other = unittest_instead(runner, surroundings) if is_empty else None
        except ProtocolError as error:
            if error.code != "no_such_module" or not (other := unittest_instead(runner, surroundings)):
                raise
        if other is not None:
            runner, report = other, await _run_with(open_link, other, record, *options)
        if home and record:
            await _keep(open_link, runner, report, record, home, surroundings.cwd)
    return report


async def _keep(
    open_link: LinkOpener, runner: Runner, report: TestReport, record: RecordOptions, home: Path, cwd: str
) -> None:
    """A recording has only the start of a long run, so tests that are known to fail again are recorded alone."""
    tests = [each.test for each in report.failures if each.rerun and each.rerun.outcome == "same"][:_MOST_RECORDED]
    again = None
    if tests:
        launch = {**runner.launch, "record": to_fields(replace(record, overwrite=True))}
        again = await run_plan(open_link, launch, Plan(tests), DEFAULT_SECONDS)
    failures = []
    for each in report.failures:
        place = each.context or each
        if each.exception and place.file and place.line:
            suspects = [without_values(row) for row in each.suspects or ()]
            is_recorded = bool(again and again.failure_of(each.test))
            failures.append(KeptFailure(each.exception.type, place.file, place.line, each.test, suspects, is_recorded))
    folder = os.path.realpath(os.path.join(cwd, runner.launch.get("cwd") or ""))
    report.warnings += keep(home, KeptRun(folder, failures), record.path)


async def _run_with(
    open_link: LinkOpener,
    runner: Runner,
    record: RecordOptions | None,
    seconds: float,
    history: bool,
    rerun: bool,
    inquiry: Inquiry,
    chores: list[Chore] | None,
) -> TestReport:
    if runner.name != "pytest" and (inquiry.repeat or inquiry.seed is not None):
        message = f"Only pytest can repeat tests with seeds, and these are run by {runner.name}."
        raise ProtocolError("unsupported", message, "`lang test pytest --repeat N` runs them with pytest.")
    launch, stops, started, rerun = runner.launch, _Stops(), time.time(), rerun and runner.can_rerun

    async def run_seeded(plan: Plan, most_seconds: float) -> NarrowRun:
        return await run_plan(open_link, launch, replace(plan, seed=inquiry.seed), most_seconds)

    async def run_again(focus: dict[str, Focus]) -> NarrowRun:
        plan, most_seconds = Plan(list(focus), focus, inquiry.seed), max(seconds, DEFAULT_SECONDS)
        return await (run_seeded if standby.is_used else standby.run)(
            plan, min(_RERUN_SECONDS + 2 * took, most_seconds)
        )

    async with open_standby(open_link, launch, inquiry.seed, has_focus=True) as standby:
        with notes_folder() as folder:
            write_plan(folder, Plan(seed=inquiry.seed))
            fields = noted_launch({**launch, "test_calls": history}, folder, inquiry.seed)
            if record is not None:
                fields["record"] = to_fields(replace(record, overwrite=True))
            async with open_run(open_link, fields, chores) as run:
                state = await _run_to_end(run, seconds, stops, standby if rerun else None)
                scene = await describe_stop(run, state)
                scene.loops = await waiting_loops(run, scene)
                news = await run.news()
            if record is not None:
                take_recording_warnings(news, "start")
            notes = read_notes(folder)
        causes = stops.causes([recast(row, Failure) for row in scene.test_failures], notes)
        took = time.time() - started
        causes = await with_suspects(causes, notes, started, run_again if rerun else None)
    progress = scene.tests or Progress({}, [], started)
    code = TIMED_OUT if state.status == "paused" else None if state.exit_code is UNSET else state.exit_code
    failures = [each.failure for each in causes]
    report = TestReport(exit_code=code, counts=progress.counts, failures=failures, warnings=news.warnings)
    report.runner = runner.name
    if inquiry.repeat and state.status == "exited":
        # A first run that several workers shared takes longer in one process.
        report.repeats = await repeat_tests(
            open_link, launch, notes, inquiry.repeat, max(seconds, DEFAULT_SECONDS) + 8 * took
        )
    flaky = {each.test for each in report.repeats.flaky} if report.repeats else set()
    deadline = trio.current_time() + (inquiry.search_seconds or _SEARCH_SECONDS + 3 * took)
    for cause in causes if runner.name == "pytest" else ():
        failure = cause.failure
        if cause.noted and failure.rerun and failure.rerun.outcome == "passed" and failure.test not in flaky:
            failure.pollution = await find_pollution(run_seeded, failure.test, cause.noted.ran_before, deadline)
    scene.test, scene.tests, scene.test_failures = ", ".join(progress.running) or scene.test, None, []
    if state.status == "paused":
        report.hang, scene.timeout = scene, seconds if progress.running else max(seconds, DEFAULT_SECONDS)
    elif state.signal or progress.running:
        report.crash = scene
    # The runner's own output is wanted only when nothing here says what happened.
    if not (report.failures or report.hang or state.signal or (code == 0 and report.counts)):
        report.unfollowed = scene.unfollowed
        report.stdout, report.stderr, report.cut = news.stdout, news.stderr, news.cut
    return report


def exit_status(report: TestReport) -> int:
    """A test that ends the process with 0 has not passed."""
    return shell_status(report.exit_code) or int(report.crash is not None)


def fitted_tests(report: TestReport, as_json: bool, budget: int | None = None) -> Report:
    """The report as a document and as text, with the chosen one under the budget."""
    if budget is None and not as_json:
        budget = min(_TEXT_BUDGET * max(len(report.failures) + bool(report.hang), 1), DEFAULT_BUDGET)
    return fitted({"type": "result", "cmd": "test", **to_fields(report)}, test_report.tests, as_json, budget)


async def _run_to_end(run: Run, seconds: float, stops: "_Stops", standby: Standby | None) -> ProgramState:
    """The state at the exit, or at a hang. The first failure starts the standby."""
    started = time.time()
    deadline = trio.current_time() + seconds
    while True:
        state = await run.next_stop(deadline)
        if state.status == "exited":
            return state
        if state.reason == "timeout":
            progress = state.tests or Progress({}, [], started)
            # A short limit for each test is no reason to hurry imports and collection.
            allowed = seconds if progress.running else max(seconds, DEFAULT_SECONDS)
            left = progress.since + allowed - time.time()
            if left <= 0:
                return state
            deadline = trio.current_time() + min(left, seconds)
        elif state.phase:  # Any other stop is a test's own business, such as a child that is meant to crash.
            await stops.add(run, state)
            deadline = trio.current_time() + seconds
        await run.resume()
        if standby is not None and state.phase:
            await standby.start()


class _Stops:
    """The stops at failures. Those with one type of exception from one line of the project have one cause."""

    def __init__(self) -> None:
        self._failures: list[tuple[tuple[object, ...], Failure]] = []
        # For each of the first causes, the test that it was described for.
        self._described: dict[tuple[object, ...], str] = {}

    async def add(self, run: Run, state: ProgramState) -> None:
        assert state.exception is not None and state.test is not None
        focus = focus_of(state)
        key = (state.exception.type, focus and (focus.file, focus.line))
        # A test that fails again may be on its next try, which is then the one that counts.
        if len(self._described) < _MOST_DESCRIBED and self._described.setdefault(key, state.test) == state.test:
            state = await describe_stop(run, state)
        self._failures.append((key, recast(state, Failure)))

    def causes(self, told: list[Failure], notes: RunNotes) -> list[Cause]:
        """`told` are the failures in pytest's words. Some, such as a missing fixture, have no frame to stop in."""
        taken_back, failures = Counter(notes.retried), []
        for key, failure in self._failures:
            taken_back[failure.test] -= 1
            if taken_back[failure.test] < 0:
                failures.append((key, failure))
        stopped = {(failure.test, failure.phase) for _, failure in failures}
        failures += [((each.message,), each) for each in told if (each.test, each.phase) not in stopped]
        noted = {(each.test, each.phase, each.type): each for each in reversed(notes.failures)}
        noted |= {(each.test, each.phase, ""): each for each in reversed(notes.failures)}
        causes: dict[tuple[object, ...], Cause] = {}
        for key, failure in failures:
            if key in causes:
                causes[key].add(failure)
            else:
                kind = failure.exception.type if failure.exception else ""
                causes[key] = Cause(failure, noted.get((failure.test, failure.phase or "", kind)))
        return list(causes.values())
