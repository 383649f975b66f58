"""Opens a trace, with a progress bar on a terminal while a large one is indexed."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from langdebug.traces.format.reader import TraceFile
from langdebug.traces.store.indexer import Progress
from langdebug.traces.store.trace import Trace

# A smaller trace is indexed before a bar could be read.
_SIZE_FOR_A_BAR = 16 << 20


def open_trace(folder: str, name: str) -> Trace:
    """`name` is the path as the user gave it, from `folder`."""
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
