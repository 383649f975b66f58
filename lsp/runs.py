"""One run that the editor shows: its trace, asked through a link, and its failures.

pygls runs on asyncio and a link on trio, so each run has a thread with a trio loop of its own.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import trio

from langdebug.debugger.clients.link import Link, LinkOpener
from langdebug.debugger.reports.kept_runs import KeptFailure, KeptRun
from langdebug.debugger.reports.scene import focus_of
from langdebug.lsp.anchors import Anchors
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.origins import Step
from langdebug.protocol.replies.overviews import Annotations, SeenReply
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.recordings import Annotate, Goto, ReverseContinue, Seen, Timeline, WhyRaised
from langdebug.protocol.requests.sessions import Replay
from langdebug.protocol.requests.stopping import Catch
from langdebug.protocol.wire import MAX_BUDGET

_Result = TypeVar("_Result")
_OPENING_SECONDS = 600.0
_MOST_RAISES = 50


@dataclass
class Fault:
    """A crash or a failed test. The message and the chain are known only if the trace has it."""

    failure: KeptFailure
    message: str | None = None
    chain: list[Step] = field(default_factory=list)


@dataclass
class FileMarks:
    """`annotations` is None for a file that has a failure's place and is not in the trace."""

    anchors: Anchors
    annotations: Annotations | None = None


class Run:
    """`root` is the editor's folder. It stands in for the program's if that was somewhere else, as in CI."""

    def __init__(self, open_link: LinkOpener, root: Path, trace: Path | None, kept: KeptRun | None) -> None:
        self.trace = trace
        self.faults: list[Fault] = []
        self._open_link = open_link
        self._root = root
        self._kept = kept or KeptRun(str(root))
        self._folder = Path(self._kept.folder)
        self._files: dict[Path, str] = {}
        self._recorded: list[str] = []
        self._marks: dict[str, asyncio.Task[FileMarks]] = {}
        self._seen: dict[tuple[str, int, str], SeenReply | None] = {}
        self._started: Future[tuple[trio.lowlevel.TrioToken, Link, trio.CancelScope]] = Future()

    async def open(self) -> None:
        """Raises ProtocolError for a trace that cannot be read."""
        self.faults = [Fault(each) for each in self._kept.failures]
        if self.trace is not None:
            threading.Thread(target=trio.run, args=[self._hold_link], daemon=True).start()
            await self._on_link(self._read)
        is_here = self._folder.is_relative_to(self._root) or self._root.is_relative_to(self._folder)
        self._folder = self._folder if is_here else self._root
        self._files = {
            Path(os.path.realpath(self.path_of(name))): name for name in (*self._kept.sources, *self._recorded)
        }

    def close(self) -> None:
        if self._started.done():
            token, _, life = self._started.result()
            token.run_sync_soon(life.cancel)

    def path_of(self, file: str) -> Path:
        return self._folder / file

    def file_at(self, path: Path) -> str | None:
        """The run's name for a file, if it has it."""
        return self._files.get(Path(os.path.realpath(path)))

    async def marks(self, file: str) -> FileMarks:
        if file not in self._marks:
            self._marks[file] = asyncio.create_task(self._read_marks(file))
        return await asyncio.shield(self._marks[file])

    async def seen(self, file: str, line: int, expr: str) -> SeenReply | None:
        key = file, line, expr
        if key not in self._seen and file in self._recorded:
            try:
                self._seen[key] = await self._on_link(lambda link: link.ask(Seen(at=f"{file}:{line}", expr=expr)))
            except ProtocolError:
                self._seen[key] = None
        return self._seen.get(key)

    async def _read_marks(self, file: str) -> FileMarks:
        if file not in self._recorded:
            return FileMarks(Anchors(self._kept.sources.get(file, "").split("\n")))
        found = await self._on_link(lambda link: link.ask(Annotate(file=file, source=True, budget=MAX_BUDGET)))
        return FileMarks(Anchors(found.source), found)

    async def _hold_link(self) -> None:
        async with self._open_link() as link:
            with trio.CancelScope() as life:
                self._started.set_result((trio.lowlevel.current_trio_token(), link, life))
                await trio.sleep_forever()

    async def _on_link(self, work: Callable[[Link], Awaitable[_Result]]) -> _Result:
        token, link, _ = await asyncio.shield(asyncio.wrap_future(self._started))
        try:
            return await asyncio.to_thread(lambda: trio.from_thread.run(work, link, trio_token=token))
        except (trio.RunFinishedError, trio.Cancelled):
            raise ProtocolError("no_session", "Another run is shown now.", "Ask again.") from None

    async def _read(self, link: Link) -> None:
        await link.ask(Replay(trace=str(self.trace), timeout=_OPENING_SECONDS))
        listing, whole = await link.ask(Annotate(budget=MAX_BUDGET)), await link.ask(Timeline(end=0))
        self._folder, self._recorded = Path(listing.folder), listing.files
        if not self.faults and whole.crash is not None:
            state = await link.ask(Goto(position=whole.crash))
            if state.exception and (focus := focus_of(state)) and focus.file and focus.line:
                self.faults = [Fault(KeptFailure(state.exception.type, focus.file, focus.line))]
                await _explain(link, self.faults[0], state)
        for fault in self.faults:
            if fault.failure.is_recorded and (raised := await _last_raise(link, fault.failure, whole.events)):
                await _explain(link, fault, raised)


async def _last_raise(link: Link, failure: KeptFailure, events: int) -> ProgramState | None:
    state = await link.ask(Goto(position=events - 1))
    await link.ask(Catch(when="raised", types=[failure.type]))
    for _ in range(_MOST_RAISES):
        focus = focus_of(state)
        is_there = focus and (focus.file, focus.line) == (failure.file, failure.line)
        if is_there and state.exception and state.exception.type == failure.type:
            return state
        if state.reason == "start":
            break
        state = await link.ask(ReverseContinue())
    return None


async def _explain(link: Link, fault: Fault, state: ProgramState) -> None:
    focus = focus_of(state)
    fault.message = (state.exception and state.exception.message) or None
    try:
        fault.chain = (await link.ask(WhyRaised(frame=focus.frame if focus else 0))).chain
    except ProtocolError:  # The failure is worth showing without it.
        fault.chain = []
