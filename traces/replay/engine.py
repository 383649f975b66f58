"""The engine over a recording. It needs neither the program nor its interpreter."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Literal, TypeVar

import trio

from langdebug.debugger.engine import BreakpointStatus, Engine, Events, Stream
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, RunWarning
from langdebug.protocol.replies.sessions import Capabilities
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.recordings import Goto
from langdebug.protocol.requests.running import StepOp, Until
from langdebug.protocol.requests.stopping import Break, Catch, Watch
from langdebug.protocol.wire import DEFAULT_BUDGET
from langdebug.traces.replay.commands import Replay
from langdebug.traces.replay.stops import Stop
from langdebug.traces.store.trace import Interrupted, Trace

Result = TypeVar("Result")

_MOVES = ("continue", "step", "step_over", "step_out", "step_op", "until", "step_back", "reverse_continue", "goto")
_CLOSE_SECONDS = 5.0


class _Relay:
    """Takes the worker thread's reports, which the event loop passes on in order."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._token = trio.lowlevel.current_trio_token()

    def stopped(self, state: ProgramState) -> None:
        self._token.run_sync_soon(self._events.stopped, state)

    def exited(self, state: ProgramState) -> None:
        self._token.run_sync_soon(self._events.exited, state)

    def output(self, stream: Stream, data: bytes) -> None:
        trio.from_thread.run_sync(self._events.output, stream, data)

    def warn(self, warning: RunWarning) -> None:
        self._token.run_sync_soon(self._events.warn, warning)

    def log(self, text: str) -> None:
        self._token.run_sync_soon(self._events.log, text)


class ReplayEngine(Engine):
    """`open_trace` is called on a worker thread, as all reading is: it can take seconds, and other sessions go on."""

    name = "replay"

    def __init__(
        self, open_trace: Callable[[], Trace], folder: str, events: Events, budget: int = DEFAULT_BUDGET
    ) -> None:
        self._open_trace = open_trace
        self._folder = folder
        self._events = events
        self._budget = budget
        self._replay: Replay | None = None
        self._turn = trio.Lock()
        self._reason: Literal["pause", "timeout"] = "pause"

    @property
    def replay(self) -> Replay:
        assert self._replay is not None
        return self._replay

    async def work(self, task: Callable[[], Result]) -> Result:
        """Runs a task on a worker thread, once the one before it is done."""

        def guarded() -> Result:
            with self._replay.trace.file.refusing_nonsense() if self._replay else nullcontext():
                return task()

        async with self._turn:
            return await trio.to_thread.run_sync(guarded)

    async def start(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._replay = Replay(await self.work(self._open_trace), self._folder, _Relay(self._events))
        recorded_in = self._replay.trace.header.cwd
        self.folder = recorded_in if os.path.isdir(recorded_in) else self._folder

    async def begin(self, stop_on_entry: bool) -> None:
        cursor = self.replay.cursor
        if problem := self.replay.trace.catalogue.incompleteness():
            self._events.warn(RunWarning(kind="trace_incomplete", message=f"The trace is incomplete. {problem}"))
        self._nursery.start_soon(self._report, cursor.to_start if stop_on_entry else partial(cursor.forward, None))

    async def resume(self, request: Resume) -> None:
        self._budget = request.budget
        if isinstance(request, Goto | StepOp) or request.thread:  # These may be refused, and are short.
            self._events.stopped(await self.work(partial(self._state_after, partial(self.replay.move, request))))
            return
        if isinstance(request, Until):
            await self.work(partial(self.replay.locate, request.at))
        self._nursery.start_soon(self._report, partial(self.replay.move, request))

    def _state_after(self, move: Callable[[], Stop]) -> ProgramState:
        try:
            stop = move()
        finally:
            self.replay.trace.interruption.clear()
        stop.reason = self._reason if stop.reason == "pause" else stop.reason
        return self.replay.cursor.state(stop, self._budget)

    async def _report(self, move: Callable[[], Stop]) -> None:
        try:
            state = await self.work(partial(self._state_after, move))
        except ProtocolError as error:
            if error.code == "bad_trace":
                self._events.warn(RunWarning(kind="trace_incomplete", message=error.message))
                self._events.exited(ProgramState(exit_code=None))
                return
            self._events.warn(RunWarning(kind="condition_error", message=error.message))
            state = await self.work(partial(self._state_after, lambda: Stop("pause")))
        self._events.stopped(state)

    async def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        self._reason = reason
        self.replay.trace.interruption.set()

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        return await self.work(partial(self.replay.add_breakpoint, number, request))

    async def remove_breakpoint(self, number: int) -> None:
        await self.work(partial(self.replay.cursor.stops.remove, number))

    async def breakpoint_status(self) -> dict[int, BreakpointStatus]:
        return await self.work(self.replay.cursor.stops.status)

    async def catch(self, request: Catch) -> None:
        self.replay.cursor.stops.catch = request

    async def answer(self, request: Request) -> Reply:
        self.replay.trace.interruption.clear()
        try:
            return await self.work(partial(self.replay.answer, request))
        except Interrupted:
            raise ProtocolError("no_session", "The session has ended.", "`replay` starts another.") from None

    async def close(self) -> None:
        if self._replay is not None:
            self._replay.trace.interruption.set()
            with trio.move_on_after(_CLOSE_SECONDS):
                async with self._turn:
                    self._replay.trace.close()

    @property
    def capabilities(self) -> Capabilities:
        commands = [*_MOVES, *self.replay.answers, "watch"]
        return Capabilities(commands, ["globals", "symbols", "modules"], bytecode=True, recorded_sources=True)

    def unsupported(self, cmd: str) -> ProtocolError:
        hint = "Run the program live with `launch`; with `record`, that can go back too."
        return ProtocolError("unsupported", f"A recording cannot be changed, so `{cmd}` does not apply.", hint)
