"""A snapshot: run to the first breakpoint, crash or timeout, report all that matters there, and end the program."""

import os
from dataclasses import dataclass, field

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.changes import (
    History,
    add_cause_of_exit,
    add_origin,
    add_unreached,
    recording,
    take_recording_warnings,
)
from langdebug.debugger.reports.following import Chore, Run, add_news, mark_timeout, start_run, time_limit
from langdebug.debugger.reports.kept_runs import KeptFailure, KeptRun, keep, keeping_folder
from langdebug.debugger.reports.loops import busy_loop, waiting_loops
from langdebug.debugger.reports.output import without_pytest_progress, without_terminal_codes
from langdebug.debugger.reports.profiling import measure_pace
from langdebug.debugger.reports.scene import describe_stop, evaluate, focus_of
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import to_fields, to_line
from langdebug.protocol.replies.reports import Hit, Scene
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.wire import Json

MOST_HITS = 1000


@dataclass
class Question:
    """`launch` has the fields of that command."""

    launch: Json
    evals: list[str] = field(default_factory=list)
    hits: int | None = None
    timeout: float | None = None
    history: bool = True
    # Record throughout and keep the end, however long the run is.
    full_history: bool = False


async def take_snapshot(open_link: LinkOpener, question: Question, chores: list[Chore] | None = None) -> Json:
    """A state line, with more fields. It is not yet cut to any budget."""
    if question.hits is not None and not question.launch.get("break"):
        raise ProtocolError("bad_request", "`hits` counts stops at breakpoints, and there are none.", "Set one too.")
    launch, seconds = time_limit({**question.launch, "test_calls": question.history}, question.timeout)
    history = _history_for(question)
    with recording(history) as record:
        async with open_link() as link:
            try:
                run = await start_run(link, {**launch, "record": record and to_fields(record)}, chores)
            except ProtocolError as error:
                # Only the engine knows whether it can record, and it refuses before the program starts.
                if error.code != "unsupported" or history != "start":
                    raise
                run, record = await start_run(link, launch, chores), None
            state, hits = await _run_to_last_stop(run, question, seconds)
            # The output is read first, so that what an expression prints is not taken for the program's.
            news = await run.news()
            report = await describe_stop(run, state)
            if record is not None:
                places = (
                    []
                    if hits or state.reason == "breakpoint" or state.unfollowed
                    else [str(each["at"]) for each in launch.get("break") or ()]
                )
                await _add_history(run, report, places, take_recording_warnings(news, history))
            elif question.history and question.hits and state.reason == "exception":
                report.no_changes = "A run that makes a table of hits is not recorded."
            if state.reason == "timeout":
                mark_timeout(report, seconds)
            report.hits, report.evals, report.stdout = hits, {}, ""
            if hits and state.reason == "breakpoint":
                report.evals, report.eval_errors = hits[-1].evals or {}, hits[-1].eval_errors
            elif state.status == "paused" and not hits:  # A table's expressions would mean nothing at another stop.
                report.evals, report.eval_errors = await evaluate(run, report, question.evals)
            if state.status == "paused" and news.stdout:
                news.stdout = without_pytest_progress(news.stdout)
            if launch.get("tty") and news.stdout:
                news.stdout = without_terminal_codes(news.stdout)
            if state.reason == "timeout" and not report.deadlocks:
                report.loops = await waiting_loops(run, report)
                report.pace = await measure_pace(run, report)
                report.loops += await busy_loop(run, report)
            add_news(report, news)
            add_news(report, run.take_notes())
        folder = os.path.realpath(launch.get("cwd") or ".")
        if record is not None and (home := keeping_folder(folder)):
            report.warnings += keep(home, KeptRun(folder, _failure_in(report)), record.path)
    return to_line(report)


def _failure_in(report: Scene) -> list[KeptFailure]:
    focus = focus_of(report)
    if report.exception is None or focus is None or not focus.file or not focus.line:
        return []
    return [KeptFailure(report.exception.type, focus.file, focus.line, report.test, is_recorded=not report.no_changes)]


def _history_for(question: Question) -> History:
    can_record = not question.launch.get("sandbox")
    if question.full_history and not (can_record and question.history):
        message = "A full history needs a recording, which a snapshot in the sandbox does not make."
        message = message if question.history else "A full history and no history do not go together."
        raise ProtocolError("bad_request", message, "Leave one of the options out.")
    if question.full_history:
        return "end"
    # Each stop of a recorded run compares all that the program holds, which a table of many hits cannot afford.
    return "start" if can_record and question.history and question.hits is None else "none"


async def _add_history(run: Run, report: Scene, unreached: list[str], stopped: str | None) -> None:
    """`stopped` says why the recording ended before the run did."""
    # The summary of a recursion already says how its values went.
    is_crash = report.reason == "exception" and not report.recursion
    if stopped:
        report.no_changes = stopped if is_crash or unreached else None
        return
    if is_crash:
        await add_origin(run, report)
    elif report.exit_code and not report.signal:
        await add_cause_of_exit(run, report)
    await add_unreached(run, report, unreached)


async def _run_to_last_stop(run: Run, question: Question, seconds: float) -> tuple[ProgramState, list[Hit]]:
    hits: list[Hit] = []
    deadline = trio.current_time() + seconds
    while True:
        state = await run.next_stop(deadline)
        if question.hits is None or state.reason != "breakpoint":
            return state, hits
        hit = Hit(state.file or None, state.line or None, state.function or None)
        if question.evals:
            hit.evals, hit.eval_errors = await evaluate(run, state, question.evals)
        else:
            hit.locals = state.locals
        hits.append(hit)
        if len(hits) == question.hits:
            return state, hits
        await run.resume()
