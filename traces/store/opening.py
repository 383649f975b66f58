"""Opens a trace, showing the indexing on a terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import Request
from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import TraceFile
from langdebug.traces.store.index import MALFORMED, Progress
from langdebug.traces.store.trace import Trace

if TYPE_CHECKING:
    from langdebug.debugger.engine import Engine, Events, Surroundings
    from langdebug.protocol.requests import sessions

# A smaller trace is indexed before a bar could be read.
_SIZE_FOR_A_BAR = 16 << 20


def open_replay(request: "sessions.Replay", surroundings: "Surroundings", events: "Events") -> "Engine":
    from langdebug.traces.replay.engine import ReplayEngine

    folder = surroundings.folder_of(request)
    return ReplayEngine(partial(open_trace, folder, request.trace), folder, events, request.budget)


class _Unheard:
    """A question asked once has no client to tell of output or stops."""

    def _ignore(self, *news: object) -> None:
        return None

    stopped = exited = output = warn = log = _ignore


def ask_once(name: str, request: Request, position: int | None) -> Json:
    """From a position; by default the end, which after a crash is the uncaught exception."""
    from langdebug.traces.replay.commands import Replay

    with closing(open_trace(os.getcwd(), name)) as trace:
        replay = Replay(trace, os.getcwd(), _Unheard())
        replay.cursor.tells_news = False
        try:
            if position is None:
                replay.cursor.to_end()
            else:
                replay.cursor.goto(position)
            return replay.answer(request)
        except MALFORMED as fault:  # Indexing checks only the fields that it uses.
            message = f"{name} has a record that cannot be read: {fault!r:.200}"
            raise ProtocolError("bad_trace", message, "If the file was not edited, please report this.") from fault


def open_trace(folder: str, name: str) -> Trace:
    file = TraceFile(os.path.join(folder, name), name)
    size = file.status().st_size * (10 if file.is_compressed else 1)
    with _progress_bar(size >= _SIZE_FOR_A_BAR and sys.stderr is not None and sys.stderr.isatty()) as progress:
        return Trace(file, progress)


@contextmanager
def _progress_bar(is_wanted: bool) -> Iterator[Progress | None]:
    if not is_wanted:
        yield None
        return
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Indexing", total=1.0)

    def advance(fraction: float) -> None:
        if not bar.live.is_started:  # A fresh index needs no bar.
            stack.enter_context(bar)
        bar.update(task, completed=fraction)

    with ExitStack() as stack:
        yield advance
