"""The replay of a trace that a live program is still writing: the recorded half of a session that can go back."""

from functools import partial
from typing import TYPE_CHECKING

import trio

from langdebug.debugger.engine import Engine, Events
from langdebug.debugger.time_travel import Past, Present
from langdebug.traces.format.reader import TraceFile

if TYPE_CHECKING:
    from langdebug.traces.replay.engine import ReplayEngine


class GrowingTrace(Past):
    """Most recorded runs are never asked anything, so the replay is loaded and opened only when it is needed."""

    def __init__(self, program: Present, events: Events) -> None:
        self._program = program
        self._events = events
        # It is opened now, because by the time that it is read the name may lead to a compressed file, or to none.
        self._file = TraceFile(program.path, program.options.path)
        self._engine: ReplayEngine | None = None

    async def catch_up(self, position: int | None, recorded: int | None, nursery: trio.Nursery) -> Engine:
        from langdebug.traces.replay.engine import ReplayEngine
        from langdebug.traces.store.trace import Trace

        # A recording that keeps its end moves to a new file each time that it drops a segment.
        if self._program.options.keep == "end" and self._file.is_replaced():
            file = TraceFile(self._file.path, self._file.shown)
            await self.close()
            self._file, self._engine = file, None
        if self._engine is None:
            engine = ReplayEngine(
                partial(Trace, self._file, is_growing=True), self._program.engine.folder or "", self._events
            )
            await engine.start(nursery)
            self._engine = engine
        await self._engine.work(partial(self._engine.replay.catch_up, position, recorded))
        return self._engine

    async def forget(self) -> None:
        await self.close()
        self._file, self._engine = TraceFile(self._file.path, self._file.shown), None

    async def close(self) -> None:
        if self._engine is not None:
            await self._engine.close()
        self._file.close()
