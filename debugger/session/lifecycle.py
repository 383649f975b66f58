"""The runs of a session's program: starting one, holding it, restarting it and ending it.

Each run has an engine of its own, whose tasks live in a nursery that one task here keeps open. That task is also the
error boundary: if one of the engine's tasks fails, the run ends with a warning, and the session and the daemon go on.
The breakpoints and the `catch` setting are kept here because they outlast a run, and each new engine is given them.
"""

import logging

import trio

from langdebug.debugger.engine import Engine, EngineFactory, Events, Surroundings
from langdebug.debugger.session.breakpoint_table import BreakpointTable
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.sessions import Opening
from langdebug.protocol.requests.stopping import Catch

logger = logging.getLogger(__name__)


class Lifecycle:
    def __init__(
        self,
        opening: Opening,
        surroundings: Surroundings,
        factory: EngineFactory,
        events: Events,
        nursery: trio.Nursery,
    ) -> None:
        # None between runs, and after a run that could not start or whose engine failed.
        self.engine: Engine | None = None
        self.run_number = 1
        # The program was opened with `hold`, and waits for `begin`.
        self.is_held = False
        self.breakpoints = BreakpointTable()
        self.catch = opening.catch or Catch()
        self._opening = opening
        self._surroundings = surroundings
        self._factory = factory
        self._events = events
        self._nursery = nursery
        self._should_end = trio.Event()
        self._has_ended: trio.Event | None = None

    async def start_first_run(self) -> None:
        """Sets the opening request's breakpoints, and lets the program go unless it is to be held."""
        engine = await self._start_engine()
        for each in self._opening.breakpoints():
            await self.breakpoints.add(engine, each)
        self.is_held = self._opening.hold
        if not self.is_held:
            await engine.begin(self._opening.pauses_at_entry())

    async def release(self, stop_on_entry: bool) -> None:
        """Lets a held program go."""
        if not self.is_held or self.engine is None:
            raise ProtocolError("wrong_state", "The program has begun.", "`begin` follows a `launch` with `hold`.")
        self.is_held = False
        await self.engine.begin(stop_on_entry)

    async def start_next_run(self, stop_on_entry: bool | None) -> None:
        """Follows `end_run`. If the program cannot be started, no engine is left."""
        self.run_number += 1
        self.is_held = False
        try:
            engine = await self._start_engine()
            await self.breakpoints.rebind(engine, self._events)
            await engine.begin(not self.breakpoints if stop_on_entry is None else stop_on_entry)
        except ProtocolError:
            await self.end_run()
            raise

    async def end_run(self) -> None:
        """Closes the engine, if there is one, and waits until its tasks are over."""
        self.engine = None
        self._should_end.set()
        if self._has_ended is not None:
            await self._has_ended.wait()

    async def _start_engine(self) -> Engine:
        self.engine = engine = self._factory(self._opening, self._surroundings, self._events)
        self._should_end, self._has_ended = trio.Event(), trio.Event()
        await engine.start(await self._nursery.start(self._host, engine, self._should_end, self._has_ended))
        if self.catch != Catch():
            await engine.catch(self.catch)
        return engine

    async def _host(
        self, engine: Engine, should_end: trio.Event, has_ended: trio.Event, task_status: trio.TaskStatus[trio.Nursery]
    ) -> None:
        try:
            async with trio.open_nursery() as nursery:
                task_status.started(nursery)
                try:
                    await should_end.wait()
                finally:
                    with trio.CancelScope(shield=True):
                        await engine.close()
                    nursery.cancel_scope.cancel()
        except Exception as fault:
            logger.exception("The %s engine failed", engine.name)
            if self.engine is engine:
                self._events.warn(RunWarning("internal_error", f"The engine failed: {fault!r}"))
                self._events.exited(ProgramState(exit_code=None))
                self.engine = None
        finally:
            has_ended.set()
