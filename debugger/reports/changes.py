"""What a snapshot learns from a recording that is made as the program runs.

At a crash that is the chain of the operand at fault, and the last change to each value on the failing line. At a
failing exit it is what decided that. For a breakpoint that was never reached, it is why not.
"""

import keyword
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec.structs import replace

from langdebug.debugger.reports.following import Run
from langdebug.debugger.reports.scene import focus_of
from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.reports import LastChange, Scene
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.recordings import RecordOptions, Why, WhyNot, WhyRaised

# How much of the run is recorded: nothing, its start within a budget, or all of it with only the end kept.
History = Literal["none", "start", "end"]

# The recording stops at this size or CPU time and the program runs on at full speed, which bounds what a long run pays.
_MOST_TRACE_BYTES = 8 << 20
_MOST_TRACE_SECONDS = 2.0
# Between a half and the whole of this is kept of a run that is recorded throughout.
_KEPT_END_BYTES = 64 << 20
_FULL_HISTORY_HINT = "`--full-history` (`full_history` in MCP) records throughout and keeps the end."
_MOST_PATHS = 6
_MOST_PLACES = 3
# A built-in or a property has no changes to miss.
_NOT_A_VALUE = ("no_such_name", "bad_path")
_STRING_OR_COMMENT = re.compile(r"""(?<![\w])[rRbBuU]{0,2}(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|#.*""")
_PATH = re.compile(r"(?<![\w.])([^\W\d]\w*(?:\.[^\W\d]\w*)*)(\s*\(|=(?!=))?")


@contextmanager
def recording(history: History) -> Iterator[RecordOptions | None]:
    """The `record` field of `launch`. The trace is private, and deleted afterwards."""
    if history == "none":
        yield None
        return
    with scratch_folder("snapshot") as folder:
        path = os.path.join(folder, "run.jsonl")
        if history == "end":
            yield RecordOptions(path=path, max_bytes=_KEPT_END_BYTES, keep="end")
        else:
            yield RecordOptions(path=path, max_bytes=_MOST_TRACE_BYTES, max_seconds=_MOST_TRACE_SECONDS)


def take_recording_warnings(news: ProgramState, history: History) -> str | None:
    """Takes out the warnings that only our own recording gave rise to. Gives the reason, if it stopped early."""
    ours = ("recording_stopped", "tracing_lost", "untraced_thread")
    warnings, news.warnings = news.warnings, [row for row in news.warnings if row.kind not in ours]
    reason = next((row.message for row in warnings if row.kind == "recording_stopped"), None)
    return f"{reason} {_FULL_HISTORY_HINT}" if reason and history == "start" else reason


async def add_origin(run: Run, report: Scene) -> None:
    """Adds `chain` and `changes` to the report of a crash, or `no_changes` with the reason that some are unknown."""
    focus = focus_of(report)
    if focus is None:
        return
    if origin := await run.ask(WhyRaised(frame=focus.frame)):
        report.chain = origin.chain
    changes = []
    for path in paths_in(focus.source or "")[:_MOST_PATHS]:
        try:
            answer = await run.link.ask(Why(expr=path, frame=focus.frame, chain=False))
        except ProtocolError as error:
            report.no_changes = report.no_changes or (None if error.code in _NOT_A_VALUE else error.message)
            continue
        if change := answer.change:
            place = change.file, change.line, change.function
            changes.append(
                LastChange(path, change.value, *place, change.argument, change.uncertain, bool(answer.partial))
            )
    report.changes = changes


async def add_cause_of_exit(run: Run, report: Scene) -> None:
    """Adds `chain` to the report of a failing exit, if the recording knows more than where that was called."""
    origin = await run.ask(WhyRaised(exit=True))
    if origin is None or not origin.chain:
        return
    first = origin.chain[0]
    # The last SystemExit that was recorded may have been caught, or be a child's.
    is_the_call = [(first.file, first.line)] == [(row.file, row.line) for row in report.exit_call[:1]]
    if (is_the_call and len(origin.chain) > 1) or (first.kind == "return" and not report.exit_call):
        report.chain = origin.chain


async def add_unreached(run: Run, report: Scene, places: list[str]) -> None:
    """Adds `not_run`, which says for each of these breakpoints why its line did not run."""
    for at in places[:_MOST_PLACES]:
        answer = await run.ask(WhyNot(at=at))
        if answer is None or answer.ran:
            continue
        # Where the crash itself kept the line from running, the crash's own chain has the rest.
        crash = report.chain[0].position if report.chain else -1
        ends = [index for index, step in enumerate(answer.chain, 1) if step.kind == "raise" and step.position == crash]
        report.not_run = [*report.not_run, replace(answer, chain=answer.chain[: ends[0]]) if ends else answer]


def paths_in(source: str) -> list[str]:
    """The names and dotted paths whose values a line uses. The line may be only part of a statement."""
    paths = []
    for path, after in _PATH.findall(_STRING_OR_COMMENT.sub('""', source)):
        # Of a method's call, its object is the value. A function's name and a keyword argument's are none.
        path = path.rpartition(".")[0] if after else path
        if path and not keyword.iskeyword(path):
            paths.append(path)
    return list(dict.fromkeys(paths))
