"""One debug session: an engine, its status, and the clients that follow it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

import trio

from langdebug.debugger.engine import Engine, EngineFactory, Stream, Surroundings
from langdebug.debugger.session.backlog import Backlog
from langdebug.debugger.session.breakpoint_table import BreakpointTable
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import Request, Resume, Running
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.requests.running import Jump, Pause, State, Wait
from langdebug.protocol.requests.sessions import Attach, Begin, Join, Launch, Opening, Replay, Restart
from langdebug.protocol.requests.stopping import Break, Breakpoints, Catch, Delete, Watch
from langdebug.protocol.wire import DEFAULT_BUDGET, Json

Status = Literal["paused", "running", "exited"]

# An engine answers an interrupt within about a second; this only guards against one that never does.
_INTERRUPT_SECONDS = 10.0
_STREAM_SECONDS = 0.02
_STREAM_BUDGET = 1 << 17
_STATUS_HINTS = {
    "running": "Use `pause` to stop it, or `wait` for its next stop.",
    "exited": "Use `restart` to run it again, with breakpoints set first.",
    "paused": "Use `continue` to let it run.",
}

logger = logging.getLogger(__name__)


class Follower(Protocol):
    """A client, as a session sees it."""

    # Output is given once to each name, so a client that reconnects under its name goes on where it was.
    name: str

    def notify(self, line: Json, budget: int = DEFAULT_BUDGET) -> None:
        """Takes a state that nobody asked for, without blocking."""


@dataclass(eq=False)
class Call:
    """A request being answered."""

    request: Request
    follower: Follower
    # Set by a later `pause`.
    interrupted: bool = False
    woken: trio.Event = field(default_factory=trio.Event)
    outcome: Json | None = None

    def interrupt(self) -> None:
        self.interrupted = True
        self.woken.set()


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
        self._factory = factory
        self._nursery = nursery
        self._engine: Engine | None = None
        self._end_run = trio.Event()
        self._run_ended: trio.Event | None = None
        self._turn = trio.StrictFIFOLock()
        self._state: Json = {}
        self._stops = 0
        self._run = 1
        self._is_held = False
        self._waiting: list[Call] = []
        self._overtaken: list[Call] = []
        self._backlog = Backlog()
        self._stream_due = False
        self._breakpoints = BreakpointTable()
        self._catch = opening.catch or Catch()

    def describe(self) -> Json:
        opening = self.opening
        target = None
        if isinstance(opening, Launch):
            target = opening.program or f"-m {opening.module}"
        elif isinstance(opening, Attach):
            target = opening.connect or f"pid {opening.pid}"
        elif isinstance(opening, Replay):
            target = opening.trace
        shown = ("pid", "reason", "file", "line", "function", "exit_code") if self.status != "running" else ()
        folder = self._engine and self._engine.folder
        return {
            "session": self.name,
            "engine": self._engine and self._engine.name,
            "target": target,
            "cwd": folder
            or os.path.realpath(os.path.join(self.surroundings.cwd, (opening.cwd or "").replace("\0", "?"))),
            "status": self.status,
            **self._pid(self._state),
            **{name: self._state[name] for name in shown if name in self._state},
        }

    def leave(self, follower: Follower, forget: bool) -> None:
        self.followers.pop(follower, None)
        if forget:
            self._backlog.forget(follower.name)

    async def handle(self, call: Call) -> Json:
        """The reply's fields. A state has `type`; anything else is a result."""
        request = call.request
        self._announce_overtaken()
        self.followers.setdefault(call.follower, False)
        if isinstance(request, Output):
            return self._backlog.reread(request)
        if isinstance(request, Running | Pause | Wait):
            return await self._run_to_state(call)
        if isinstance(request, Join):
            self.followers[call.follower] = request.stream
            return self._state_line(call.follower, request.budget)
        if isinstance(request, State) and not (request.frame or request.pid or request.thread or request.task):
            return self._state_line(call.follower, request.budget)
        async with self._turn:
            return await self._ask_engine(call)

    async def close(self) -> None:
        """Ends the session. Whoever is waiting for its next state gets an error."""
        self.closed = True
        for call in self._waiting:
            call.woken.set()
        with trio.CancelScope(shield=True):
            await self._stop_engine()

    def announce_end(self, ended_by: Follower | None) -> None:
        for follower in list(self.followers):
            if follower is not ended_by:
                follower.notify({"type": "state", "session": self.name, "status": "exited", "closed": True})

    # The engine's events.

    def stopped(self, state: Json) -> None:
        self._breakpoints.fired(state.get("breakpoints", []))
        self._settle("paused", state)

    def exited(self, state: Json) -> None:
        self._settle("exited", state)

    def output(self, stream: Stream, data: bytes) -> None:
        self._backlog.streams[stream].add(data)
        self._stream_soon()

    def warn(self, warning: Json) -> None:
        self._backlog.warnings.add(warning)
        self._stream_soon()

    def log(self, text: str) -> None:
        self._backlog.logs.add(text)
        self._stream_soon()

    # Requests.

    async def _ask_engine(self, call: Call) -> Json:
        request = call.request
        if isinstance(request, State) and self.status != "paused":
            raise self._wrong_state(request.cmd)
        engine = self._engine_for(request)
        if isinstance(request, Break | Watch):
            return {"breakpoint": await self._breakpoints.add(engine, request)}
        if isinstance(request, Delete):
            return {"deleted": await self._breakpoints.delete(engine, request.breakpoint)}
        if isinstance(request, Breakpoints):
            return {"breakpoints": await self._breakpoints.rows(engine)}
        if isinstance(request, Catch):
            await engine.catch(request)
            self._catch = request
            return {"when": request.when, "types": request.types}
        fields = await engine.answer(request)
        if isinstance(request, Jump):
            with self._expecting(call):
                self.stopped(fields)
            assert call.outcome is not None
            return call.outcome
        if isinstance(request, State):
            return self._state_line(call.follower, request.budget, {"reason": self._state.get("reason"), **fields})
        return fields

    def _engine_for(self, request: Request) -> Engine:
        if self.closed:
            raise self._ended()
        if self._engine is None:
            raise ProtocolError("wrong_state", "The program could not be started.", _STATUS_HINTS["exited"])
        if not isinstance(request, Break | Delete | Breakpoints | Catch) and not self._engine.supports(request.cmd):
            raise self._engine.unsupported(request.cmd)
        if self.status not in request.statuses:
            raise self._wrong_state(request.cmd)
        return self._engine

    def _wrong_state(self, cmd: str) -> ProtocolError:
        verb = "has" if self.status == "exited" else "is"
        message = f"The program {verb} {self.status}, so `{cmd}` does not apply."
        return ProtocolError("wrong_state", message, _STATUS_HINTS[self.status])

    def _ended(self) -> ProtocolError:
        return ProtocolError("no_session", f"Session {self.name} has ended.", "`launch` starts another.")

    @contextmanager
    def _expecting(self, call: Call) -> Iterator[None]:
        self._waiting.append(call)
        try:
            yield
        finally:
            self._waiting.remove(call)

    async def _run_to_state(self, call: Call) -> Json:
        request = call.request
        assert isinstance(request, Running | Pause | Wait)
        if isinstance(request, Pause | Wait):
            if self.status != "running" or (self._is_held and isinstance(request, Pause)):
                return self._state_line(call.follower, request.budget)
            with self._expecting(call):
                if isinstance(request, Pause):
                    call.interrupt()
                return await self._next_state(call, request.timeout if isinstance(request, Wait) else 0)
        await self._turn.acquire()
        with self._expecting(call):
            try:
                await self._set_going(request)
            finally:
                self._turn.release()
            if request.wait and not self._is_held:
                return await self._next_state(call, request.timeout)
            if call.outcome is None:
                return self._state_line(call.follower, request.budget)
            # It stopped at once. The client is still told `running` first, so that it sees one order of lines.
            self._overtaken.append(call)
            self._nursery.start_soon(self._announce_overtaken_soon)
            return {"type": "state", "session": self.name, "status": "running", **self._pid(call.outcome)}

    def _announce_overtaken(self) -> None:
        while self._overtaken:
            call = self._overtaken.pop(0)
            assert call.outcome is not None
            call.follower.notify(call.outcome, call.request.budget)

    async def _announce_overtaken_soon(self) -> None:
        self._announce_overtaken()

    async def _set_going(self, request: Running) -> None:
        if isinstance(request, Resume):
            engine, before = self._engine_for(request), self.status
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
            if not self._is_held or self._engine is None:
                raise ProtocolError("wrong_state", "The program has begun.", "`begin` follows a `launch` with `hold`.")
            self._is_held = False
            await self._engine.begin(request.stop_on_entry)
            self._stream_soon()
        else:
            engine = await self._start_engine()
            for each in self.opening.breakpoints():
                await self._breakpoints.add(engine, each)
            self._is_held = self.opening.hold
            if not self._is_held:
                await engine.begin(self.opening.pauses_at_entry())

    async def _next_state(self, call: Call, timeout: float) -> Json:
        with trio.move_on_after(timeout):
            await call.woken.wait()
        if call.outcome is None and (call.interrupted or not isinstance(call.request, Wait)):
            call.woken = trio.Event()
            with trio.move_on_after(_INTERRUPT_SECONDS):
                async with self._turn:
                    if self.status == "running" and self._engine and not self.closed and not self._is_held:
                        await self._engine.interrupt("pause" if call.interrupted else "timeout")
                while call.outcome is None and not self.closed:
                    await call.woken.wait()
                    call.woken = trio.Event()
        if call.outcome is None and self.closed:
            raise self._ended()
        return call.outcome or self._state_line(call.follower, call.request.budget)

    # Runs of the program.

    async def _restart(self, request: Restart) -> None:
        if self.closed:
            raise self._ended()
        if isinstance(self.opening, Attach):
            raise ProtocolError("unsupported", "An attached program cannot be restarted.", "Use `launch`.")
        await self._stop_engine()
        self.status, self._state, self._backlog = "running", {}, Backlog()
        self._run, self._is_held = self._run + 1, False
        try:
            engine = await self._start_engine()
            await self._breakpoints.rebind(engine, self)
            await engine.begin(not self._breakpoints if request.stop_on_entry is None else request.stop_on_entry)
        except ProtocolError:
            await self._stop_engine()
            self.status, self._state = "exited", {"exit_code": None}
            raise

    async def _start_engine(self) -> Engine:
        self._engine = engine = self._factory(self.opening, self.surroundings, self)
        self._end_run, self._run_ended = trio.Event(), trio.Event()
        await engine.start(await self._nursery.start(self._host, engine, self._end_run, self._run_ended))
        if self._catch != Catch():
            await engine.catch(self._catch)
        return engine

    async def _stop_engine(self) -> None:
        self._engine = None
        self._end_run.set()
        if self._run_ended is not None:
            await self._run_ended.wait()

    async def _host(
        self, engine: Engine, end: trio.Event, ended: trio.Event, task_status: trio.TaskStatus[trio.Nursery]
    ) -> None:
        """Owns the engine's tasks, and is the error boundary: a fault in them ends this run and nothing else."""
        try:
            async with trio.open_nursery() as nursery:
                task_status.started(nursery)
                try:
                    await end.wait()
                finally:
                    with trio.CancelScope(shield=True):
                        await engine.close()
                    nursery.cancel_scope.cancel()
        except Exception as fault:
            logger.exception("The engine of session %s failed", self.name)
            if self._engine is engine:
                self.warn({"kind": "internal_error", "message": f"The engine failed: {fault!r}"})
                self.exited({"exit_code": None})
                self._engine = None
        finally:
            ended.set()

    # State lines.

    def _settle(self, status: Status, state: Json) -> None:
        if self._engine is None:  # The end of a run that was closed is no news.
            return
        self.status = status
        self._stops += 1
        self._state = state
        answered = set()
        for call in self._waiting:
            if call.outcome is None:
                call.outcome = self._state_line(call.follower, call.request.budget)
                call.woken.set()
                answered.add(call.follower)
        for follower, streaming in list(self.followers.items()):
            if follower not in answered:
                budget = _STREAM_BUDGET if streaming else DEFAULT_BUDGET
                follower.notify(self._state_line(follower, budget), budget)

    def _state_line(self, follower: Follower, budget: int, state: Json | None = None) -> Json:
        if state is None:
            state = self._state
        line: Json = {"type": "state", "session": self.name, "status": self.status}
        if self.status != "running":
            line |= {"reason": state["reason"]} if "reason" in state else {}
            line |= {**state, "stop": self._stops, "stdout": ""}
        else:
            line |= self._pid(state)
        if self._run > 1:
            line["run"] = self._run
        news = self._backlog.take(follower.name, budget, final=self.status == "exited")
        if "cut" in news:
            news["cut"] |= line.get("cut", {})
        return line | news

    def _pid(self, state: Json) -> Json:
        pid = (self._engine and self._engine.pid) or state.get("pid")
        return {"pid": pid} if pid else {}

    def _stream_soon(self) -> None:
        if not self._stream_due and any(self.followers.values()):
            self._stream_due = True
            self._nursery.start_soon(self._stream)

    async def _stream(self) -> None:
        await trio.sleep(_STREAM_SECONDS)  # Gathers a flood into few lines.
        self._stream_due = False
        for follower, streaming in list(self.followers.items()):
            if streaming and self.status == "running" and not self.closed:
                follower.notify(self._state_line(follower, _STREAM_BUDGET), _STREAM_BUDGET)
