"""A snapshot: run to the first breakpoint, crash or timeout, report all that matters there, and end the program."""

import re
from dataclasses import dataclass, field

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.changes import last_changes, recording, take_recording_warnings
from langdebug.debugger.reports.following import Chore, Run, joined, open_run, time_limit, timeout_fields
from langdebug.debugger.reports.scene import describe_stop, evaluate
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

MOST_HITS = 1000
# At a stop these say nothing. What a test prints under `-s` is kept.
_PYTEST_BANNER = re.compile(r"^=+ test session starts =+\n(?:.+\n)+\n", re.MULTILINE)
_PYTEST_PROGRESS = re.compile(r"^(?:\S+\.py )?[.FEsxX]* *(?:\[ *\d+%\])?(?:\n|\Z)", re.MULTILINE)


@dataclass
class Question:
    """`launch` has the fields of that command."""

    launch: Json
    evals: list[str] = field(default_factory=list)
    hits: int | None = None
    timeout: float | None = None
    history: bool = True


async def take_snapshot(open_link: LinkOpener, question: Question, chores: list[Chore] | None = None) -> Json:
    """A state line, with more fields. It is not yet cut to any budget."""
    if question.hits is not None and not question.launch.get("break"):
        raise ProtocolError("bad_request", "`hits` counts stops at breakpoints, and there are none.", "Set one too.")
    launch, seconds = time_limit({**question.launch, "test_calls": question.history}, question.timeout)
    with recording(launch, question.history) as launch:
        async with open_run(open_link, launch, chores) as run:
            state, hits = await _run_to_last_stop(run, question, seconds)
            # The output is read first, so that what an expression prints is not taken for the program's.
            news = await run.news()
            report = await describe_stop(run, state)
            if "record" in launch:
                stopped = take_recording_warnings(news)
                # The summary of a recursion already says how its values went.
                if state.get("reason") == "exception" and "recursion" not in state:
                    report |= {"no_changes": stopped} if stopped else await last_changes(run, report)
            elif question.history and launch.get("break") and state.get("reason") == "exception":
                report["no_changes"] = "A run with breakpoints is not recorded."
            if state.get("reason") == "timeout":
                report |= timeout_fields(report, seconds)
            if hits and state.get("reason") == "breakpoint":
                report |= {name: hits[-1][name] for name in ("evals", "eval_errors") if name in hits[-1]}
            elif state["status"] == "paused":
                # The expressions of a table are the breakpoint's, and would mean nothing at another stop.
                report |= await evaluate(run, report, [] if hits else question.evals)
            if state["status"] == "paused" and _PYTEST_BANNER.search(news.get("stdout", "")):
                news["stdout"] = _PYTEST_PROGRESS.sub("", _PYTEST_BANNER.sub("", news["stdout"], count=1))
    return joined({"evals": {}, "stdout": ""} | report | ({"hits": hits} if hits else {}), news)


async def _run_to_last_stop(run: Run, question: Question, seconds: float) -> tuple[Json, list[Json]]:
    hits: list[Json] = []
    deadline = trio.current_time() + seconds
    while True:
        state = await run.next_stop(deadline)
        if question.hits is None or state.get("reason") != "breakpoint":
            return state, hits
        values = await evaluate(run, state, question.evals) if question.evals else {"locals": state.get("locals")}
        hits.append({**{name: state.get(name) for name in ("file", "line", "function")}, **values})
        if len(hits) == question.hits:
            return state, hits
        await run.resume()
