"""One debug session: a program's status, and the clients that follow it.

Requests come in through `handle`, and the engine reports through `stopped`, `exited`, `output`, `warn` and `log`.

Requests that need the engine take turns, in the order of their arrival. A request that lets the program run holds its
turn only until the program is going, and then waits for the next stop without it. So other clients can set
breakpoints or pause meanwhile. Each stop answers every request that is waiting, and goes unasked to the other
followers. All of them get the same state, each with the output that it has not been given yet.

`Lifecycle` starts and ends the engines, `Backlog` keeps the output, and `Visits` stops a kernel that is between cells.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import trio
from msgspec.structs import replace

from langdebug.debugger.engine import Engine, EngineFactory, Stream, Surroundings
from langdebug.debugger.session.backlog import Backlog
from langdebug.debugger.session.calls import Call, Follower, watching
from langdebug.debugger.session.eager_lock import EagerLock
from langdebug.debugger.session.lifecycle import Lifecycle
from langdebug.debugger.session.visits import Visits
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, RunWarning
from langdebug.protocol.replies.sessions import SessionRow
from langdebug.protocol.replies.state import ProgramState, Status
from langdebug.protocol.replies.stopping import BreakpointList, BreakpointSet, Catching, Deleted
from langdebug.protocol.replies.ui import Interface
from langdebug.protocol.requests.base import Request, Resume, Running
from langdebug.protocol.requests.inspection import Eval, Output, Set
from langdebug.protocol.requests.running import Continue, Jump, Pause, State, Wait
from langdebug.protocol.requests.sessions import Attach, Begin, Join, Opening, Restart
from langdebug.protocol.requests.stopping import Break, Breakpoints, Catch, Delete, Watch
from langdebug.protocol.requests.ui import Ui
from langdebug.protocol.wire import DEFAULT_BUDGET

# An engine answers an interrupt within about a second; this only guards against one that never does.
_INTERRUPT_SECONDS = 10.0
_STREAM_SECONDS = 0.02
_STREAM_BUDGET = 1 << 17
_STATUS_HINTS = {
    "running": "Use `pause` to stop it, or `wait` for its next stop.",
    "exited": "Use `restart` to run it again, with breakpoints set first.",
    "paused": "Use `continue` to let it run.",
}


class Session:
    def __init__(
        self, name: str, opening: Opening, surroundings: Surroundings, factory: EngineFactory, nursery: trio.Nursery
    ) -> None:
        self.name = name
        self.opening = opening
        self.surroundings = surroundings
        self.status: Status = "running"
        self.closed = False
        # Each follower, and whether it wants output as it comes.
        self.followers: dict[Follower, bool] = {}
        self._nursery = nursery
        self._lifecycle = Lifecycle(opening, surroundings, factory, self, nursery)
        self._turn = EagerLock()
        self._interface_turn = trio.Lock()
        # What the engine reported at the last stop.
        self._state = ProgramState()
        self._stops = 0
        self._waiting: list[Call] = []
        # Calls that were answered `running` although the program had already stopped again.
        self._overtaken: list[Call] = []
        self._backlog = Backlog()
        self._stream_due = False
        self._visits = Visits(lambda: self.closed)

    def describe(self, with_capabilities: bool = False) -> SessionRow:
        """Its row in the answer to `sessions`."""
        engine, state = self._lifecycle.engine, self._state
        asked_for = os.path.join(self.surroundings.cwd, (self.opening.cwd or "").replace("\0", "?"))
        folder = engine.folder if engine and engine.folder else os.path.realpath(asked_for)
        row = SessionRow(self.name, engine.name if engine else None, self.opening.target(), folder, self.status)
        row.pid = self._pid(state)
        if self.status != "running":
            row.pid, row.reason, row.exit_code = state.pid or row.pid, state.reason, state.exit_code
            row.file, row.line, row.function = state.file, state.line, state.function
        if engine and with_capabilities:
            row.capabilities = engine.capabilities
        return row

    def leave(self, follower: Follower, forget: bool) -> None:
        """With `forget`, a later follower of the same name gets the output from the start."""
        self.followers.pop(follower, None)
        if forget:
            self._backlog.forget(follower.name)

    async def handle(self, call: Call) -> Reply:
        """Answers the request, or raises ProtocolError. The caller follows the session from now on."""
        request = call.request
        self._announce_overtaken()
        self.followers.setdefault(call.follower, False)
        if isinstance(request, Output):
            return self._backlog.reread(request)
        if isinstance(request, Running | Pause | Wait):
            return await self._run_to_state(call)
        if isinstance(request, Ui):
            return await self._use_interface(call, request)
        if isinstance(request, Join):
            self.followers[call.follower] = request.stream
            return self._state_for(call.follower, request.budget)
        is_own_state = isinstance(request, State) and not (
            request.frame or request.pid or request.thread or request.task
        )
        if is_own_state and not self._running_kernel():
            return self._state_for(call.follower, request.budget)
        async with self._turn:
            kernel = self._running_kernel()
            if is_own_state and kernel:
                with suppress(ProtocolError):  # A cell is running.
                    async with self._visits.making(kernel) as state:
                        return self._state_for(call.follower, request.budget, state)
            if is_own_state:
                return self._state_for(call.follower, request.budget)
            is_pause_needed = "running" not in request.statuses or isinstance(request, State)
            if is_pause_needed and kernel and not isinstance(request, Jump):
                async with self._visits.making(kernel):
                    return await self._ask_engine(call, "paused")
            return await self._ask_engine(call, self.status)

    async def close(self) -> None:
        """Ends the session. Whoever is waiting for its next state gets an error."""
        self.closed = True
        for call in self._waiting:
            call.woken.set()
        with trio.CancelScope(shield=True):
            await self._lifecycle.end_run()

    def announce_end(self, ended_by: Follower | None) -> None:
        """Tells the other followers that the session is over."""
        for follower in list(self.followers):
            if follower is not ended_by:
                follower.notify(ProgramState(self.name, "exited", closed=True))

    # The engine's events.

    def stopped(self, state: ProgramState) -> None:
        if state.idle and state.reason is None:
            self._answer_waiters(state)
        elif state.idle and self._visits.is_wanted:
            self._visits.begin(state)
        else:
            self._lifecycle.breakpoints.fired(state.breakpoints)
            self._settle("paused", state)

    def exited(self, state: ProgramState) -> None:
        self._settle("exited", state)

    def output(self, stream: Stream, data: bytes) -> None:
        self._backlog.streams[stream].add(data)
        self._stream_soon()

    def warn(self, warning: RunWarning) -> None:
        self._backlog.warnings.add(warning)
        self._stream_soon()

    def log(self, text: str) -> None:
        self._backlog.logs.add(text)
        self._stream_soon()

    # Requests.

    def _running_kernel(self) -> Engine | None:
        engine = self._lifecycle.engine
        return engine if self.status == "running" and engine and "run_cell" in engine.capabilities.commands else None

    async def _ask_engine(self, call: Call, status: Status) -> Reply:
        request, breakpoints = call.request, self._lifecycle.breakpoints
        if isinstance(request, State) and status != "paused":
            raise self._wrong_state(request.cmd)
        engine = self._engine_for(request, status)
        if isinstance(request, Break | Watch):
            return BreakpointSet(await breakpoints.add(engine, request))
        if isinstance(request, Delete):
            return Deleted(await breakpoints.delete(engine, request.breakpoint))
        if isinstance(request, Breakpoints):
            return BreakpointList(await breakpoints.rows(engine))
        if isinstance(request, Catch):
            await engine.catch(request)
            self._lifecycle.catch = request
            return Catching(request.when, request.types)
        answer = partial(engine.answer, request)
        reply = await (watching(call, engine.hurry, answer) if isinstance(request, Eval | Set) else answer())
        if not isinstance(reply, ProgramState):
            return reply
        if isinstance(request, State):
            return self._state_for(call.follower, request.budget, replace(reply, **self._why_here()))
        # A `jump` has moved the program without running it. That is a new stop, for the other clients too.
        with self._expecting(call):
            self.stopped(reply)
        assert call.outcome is not None
        return call.outcome

    def _why_here(self) -> dict[str, object]:
        return {"idle": True} if self._visits.is_wanted else {"reason": self._state.reason}

    def _engine_for(self, request: Request, status: Status) -> Engine:
        """The engine, if it can take this request now."""
        engine = self._lifecycle.engine
        if self.closed:
            raise self._ended()
        if engine is None:
            raise ProtocolError("wrong_state", "The program could not be started.", _STATUS_HINTS["exited"])
        is_for_every_engine = isinstance(request, Break | Delete | Breakpoints | Catch)
        if not is_for_every_engine and request.cmd not in engine.capabilities.commands:
            raise engine.unsupported(request.cmd)
        if status not in request.statuses:
            raise self._wrong_state(request.cmd)
        return engine

    def _wrong_state(self, cmd: str) -> ProtocolError:
        verb = "has" if self.status == "exited" else "is"
        message = f"The program {verb} {self.status}, so `{cmd}` does not apply."
        return ProtocolError("wrong_state", message, _STATUS_HINTS[self.status])

    def _ended(self) -> ProtocolError:
        return ProtocolError("no_session", f"Session {self.name} has ended.", "`launch` starts another.")

    @contextmanager
    def _expecting(self, call: Call) -> Iterator[None]:
        """Within this, the next stop becomes the call's outcome."""
        self._waiting.append(call)
        try:
            yield
        finally:
            self._waiting.remove(call)

    async def _run_to_state(self, call: Call) -> ProgramState:
        request = call.request
        assert isinstance(request, Running | Pause | Wait)
        if isinstance(request, Pause | Wait):
            if self.status != "running" or (self._lifecycle.is_held and isinstance(request, Pause)):
                return self._state_for(call.follower, request.budget)
            with self._expecting(call):
                if isinstance(request, Pause):
                    call.interrupt()
                return await self._next_state(call, request.timeout if isinstance(request, Wait) else 0)
        with ExitStack() as stack:
            async with self._turn:
                stack.enter_context(self._expecting(call))
                await self._set_going(request)
            if request.wait and not self._lifecycle.is_held:
                return await self._next_state(call, request.timeout)
            if call.outcome is None:
                return self._state_for(call.follower, request.budget)
            # It stopped at once. The client is still told `running` first, so that it always sees the same order.
            self._overtaken.append(call)
            self._nursery.start_soon(self._announce_overtaken_soon)
            return ProgramState(self.name, "running", pid=self._pid(call.outcome))

    async def _use_interface(self, call: Call, request: Ui) -> Reply:
        """It holds no turn, because it may wait for long. A stop answers it, and a frozen interface gets one."""

        async def let_run() -> None:
            async with self._turn:
                if self.status == "paused" and call.outcome is None:
                    with trio.CancelScope(shield=True):
                        await self._set_going(Continue(budget=request.budget))

        reply: Interface | None = None
        with self._expecting(call):
            with trio.CancelScope() as using:
                async with self._interface_turn:
                    engine = self._engine_for(request, self.status)
                    reply = await watching(call, using.cancel, partial(engine.use_interface, request, let_run))
            if call.outcome is None and reply is None and self.status == "paused" and not self.closed:
                hint = "`backtrace` shows where it is, and `continue` lets it go on."
                raise ProtocolError("blocked", "The interface's thread is in a C call, and cannot answer.", hint)
            if call.outcome is not None or reply is None:
                return await self._next_state(call, 0)
        news = ProgramState(status=self.status)
        if reply.did:
            self._backlog.hand_over(call.follower.name, news, request.budget)
        # The printed traceback would say the same as `swallowed`, and `output` still has it.
        stderr = (news.stderr or "") * (not reply.swallowed)
        return replace(
            reply, stdout=news.stdout or "", stderr=stderr, logs=news.logs, warnings=news.warnings, cut=news.cut
        )

    def _announce_overtaken(self) -> None:
        while self._overtaken:
            call = self._overtaken.pop(0)
            assert call.outcome is not None
            call.follower.notify(call.outcome, call.request.budget)

    async def _announce_overtaken_soon(self) -> None:
        self._announce_overtaken()

    async def _set_going(self, request: Running) -> None:
        if isinstance(request, Resume):
            engine, before = self._engine_for(request, self.status), self.status
            self.status = "running"
            try:
                await engine.resume(request)
            except Exception:
                if self.status == "running":
                    self.status = before
                raise
            self._stream_soon()
        elif isinstance(request, Restart):
            await self._restart(request)
        elif isinstance(request, Begin):
            await self._lifecycle.release(request.stop_on_entry)
            self._stream_soon()
        else:
            await self._lifecycle.start_first_run()

    async def _restart(self, request: Restart) -> None:
        if self.closed:
            raise self._ended()
        if isinstance(self.opening, Attach):
            raise ProtocolError("unsupported", "An attached program cannot be restarted.", "Use `launch`.")
        await self._lifecycle.end_run()
        self.status, self._state, self._backlog = "running", ProgramState(), Backlog()
        try:
            await self._lifecycle.start_next_run(request.stop_on_entry)
        except ProtocolError:
            self.status, self._state = "exited", ProgramState(exit_code=None)
            raise

    async def _next_state(self, call: Call, timeout: float) -> ProgramState:
        """Waits for a stop. At the timeout, or when a `pause` comes, it makes one, unless the call only waits."""
        with trio.move_on_after(timeout):
            await call.woken.wait()
        if call.outcome is None and (call.interrupted or not isinstance(call.request, Wait)):
            call.woken = trio.Event()
            with trio.move_on_after(_INTERRUPT_SECONDS):
                async with self._turn:
                    engine = self._lifecycle.engine
                    if self.status == "running" and engine and not self.closed and not self._lifecycle.is_held:
                        await engine.interrupt("pause" if call.interrupted else "timeout")
                while call.outcome is None and not self.closed:
                    await call.woken.wait()
                    call.woken = trio.Event()
        if call.outcome is None and self.closed:
            raise self._ended()
        return call.outcome or self._state_for(call.follower, call.request.budget)

    # States.

    def _settle(self, status: Status, state: ProgramState) -> None:
        if self._lifecycle.engine is None:  # We ended this run ourselves, so its exit is not reported.
            return
        self.status = status
        self._stops += 1
        self._state = state
        self._answer_waiters(state)

    def _answer_waiters(self, state: ProgramState) -> None:
        answered = set()
        for call in self._waiting:
            # A `pause` still wants its stop when a kernel has only become idle.
            if call.outcome is None and not (call.interrupted and self.status == "running"):
                call.outcome = self._state_for(call.follower, call.request.budget, state)
                call.woken.set()
                answered.add(call.follower)
        for follower, streaming in list(self.followers.items()):
            if follower not in answered:
                budget = _STREAM_BUDGET if streaming else DEFAULT_BUDGET
                follower.notify(self._state_for(follower, budget, state), budget)

    def _state_for(self, follower: Follower, budget: int, state: ProgramState | None = None) -> ProgramState:
        """A copy of the engine's last state, or of `state`, with what the follower has not been given yet."""
        is_idle, state = state is not None and state.idle, state or self._state
        if self.status == "running":
            state = replace(state, cut=dict(state.cut)) if is_idle else ProgramState(pid=self._pid(state))
        else:
            state = replace(state, stop=self._stops, stdout="", cut=dict(state.cut))
        state.session, state.status, state.run = self.name, self.status, self._lifecycle.run_number
        self._backlog.hand_over(follower.name, state, budget)
        return state

    def _pid(self, state: ProgramState) -> int | None:
        engine = self._lifecycle.engine
        return (engine.pid if engine else None) or state.pid

    def _stream_soon(self) -> None:
        if not self._stream_due and any(self.followers.values()):
            self._stream_due = True
            self._nursery.start_soon(self._stream)

    async def _stream(self) -> None:
        await trio.sleep(_STREAM_SECONDS)  # This gathers a flood of output into a few lines.
        self._stream_due = False
        for follower, streaming in list(self.followers.items()):
            if streaming and self.status == "running" and not self.closed:
                follower.notify(self._state_for(follower, _STREAM_BUDGET), _STREAM_BUDGET)
