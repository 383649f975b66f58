"""The last changes to the values on the failing line, from a recording that is made as the program runs."""

import keyword
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from langdebug.debugger.reports.following import Run
from langdebug.debugger.reports.scene import focus_of
from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.reports import LastChange
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.wire import Json

# The recording stops at this size or CPU time and the program runs on at full speed, which bounds what a long run pays.
_MOST_TRACE_BYTES = 4 << 20
_MOST_TRACE_SECONDS = 2.0
_MOST_PATHS = 6
# A built-in or a property has no changes to miss.
_NOT_A_VALUE = ("no_such_name", "bad_path")
_STRING_OR_COMMENT = re.compile(r"""(?<![\w])[rRbBuU]{0,2}(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|#.*""")
_PATH = re.compile(r"(?<![\w.])([^\W\d]\w*(?:\.[^\W\d]\w*)*)(\s*\(|=(?!=))?")


@contextmanager
def recording(launch: Json, is_wanted: bool) -> Iterator[Json]:
    """The `launch` fields with `record` where that can be had. The trace is private, and deleted afterwards."""
    is_python = launch.get("engine") in (None, "python") and (launch.get("program") or ".py").endswith(".py")
    # A run with breakpoints is not expected to crash, and so need not pay for this.
    if not is_wanted or not is_python or launch.get("sandbox") or launch.get("break"):
        yield launch
        return
    with tempfile.TemporaryDirectory(prefix="lang-snapshot-") as folder:
        caps = {"max_bytes": _MOST_TRACE_BYTES, "max_seconds": _MOST_TRACE_SECONDS}
        yield {**launch, "record": {"path": os.path.join(folder, "run.jsonl"), **caps}}


def take_recording_warnings(news: ProgramState) -> str | None:
    """Takes out the warnings that only our own recording gave rise to. Gives the reason, if it stopped early."""
    ours = ("recording_stopped", "tracing_lost", "untraced_thread")
    warnings, news.warnings = news.warnings, [row for row in news.warnings if row.kind not in ours]
    return next((row.message for row in warnings if row.kind == "recording_stopped"), None)


async def last_changes(run: Run, state: ProgramState) -> tuple[list[LastChange], str | None]:
    """The changes, and the reason if the recording cannot give some."""
    focus, changes, problem = focus_of(state), [], None
    if focus is None:
        return [], None
    for path in paths_in(focus.source or "")[:_MOST_PATHS]:
        reply = await run.link.request({"cmd": "why", "expr": path, "frame": focus.frame})
        if change := reply.get("change"):
            changes.append(read({**change, "expr": path, "partial": "partial" in reply}, LastChange))
        elif reply["type"] == "error" and reply["code"] not in _NOT_A_VALUE:
            problem = problem or reply["message"]
    return changes, problem


def paths_in(source: str) -> list[str]:
    """The names and dotted paths whose values a line uses. The line may be only part of a statement."""
    paths = []
    for path, after in _PATH.findall(_STRING_OR_COMMENT.sub('""', source)):
        # Of a method's call, its object is the value. A function's name and a keyword argument's are none.
        path = path.rpartition(".")[0] if after else path
        if path and not keyword.iskeyword(path):
            paths.append(path)
    return list(dict.fromkeys(paths))
