"""The engine that joins a live program to its own recording, so that it can go back and return to the present.

It holds two engines and passes each request to one of them. A move backwards, a question about the recording, and
anything asked while in the past go to the replay, after that has caught up with what the program has recorded since.
When a move forwards brings the replay to the present, the program's own stop is shown again.

Breakpoints are set in the program, and copied to the replay before it moves.
"""

import abc
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

import trio
from msgspec.structs import replace

from langdebug.debugger.engine import BreakpointStatus, Engine, Events, Stream
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, RunWarning
from langdebug.protocol.replies.sessions import Capabilities
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.replies.ui import Interface
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.retrying import Checkpoint, Rewind
from langdebug.protocol.requests.stopping import Break, Catch, Watch
from langdebug.protocol.requests.ui import Ui

_BACKWARDS = ("step_back", "reverse_continue", "goto")
_QUERIES = (
    *("history", "why", "why_raised", "why_not", "calls", "summary", "diff", "export"),
    *("timeline", "printed", "coverage", "trail", "annotate", "seen"),
)
_LIVE_ONLY = ("input", "detach", "checkpoints")


class Present(abc.ABC):
    """A live program that is being recorded to the file at `path`."""

    engine: Engine
    options: RecordOptions
    path: str

    @property
    @abc.abstractmethod
    def recorded(self) -> int | None:
        """How many records the trace had at the program's latest stop."""

    @abc.abstractmethod
    async def keep_time(self) -> None:
        """Stops the recording at its time cap, if it has one."""

    @abc.abstractmethod
    async def note_debugger(self) -> int | None:
        """Records what the debugger has changed in the program, and gives the number of records."""

    @abc.abstractmethod
    async def finish(self, exit_code: int | None) -> str | None:
        """Completes the file once the program has ended, and gives what went wrong, if anything did."""

    @abc.abstractmethod
    def expect_rewind(self, request: Rewind) -> None:
        """The trace is about to be cut back to a checkpoint, and written again. Refuses if there is none such."""

    @abc.abstractmethod
    def discard(self) -> None:
        """Removes the trace of a program that never ran."""


class Past(abc.ABC):
    """That program's trace, as far as it has been written."""

    @abc.abstractmethod
    async def catch_up(self, position: int | None, recorded: int | None, nursery: trio.Nursery) -> Engine:
        """Takes in the first `recorded` records, or all, and gives a replay that stands at the present.

        It is the same replay as last time, unless the trace has dropped its beginning since.
        """

    @abc.abstractmethod
    async def forget(self) -> None:
        """What has been read is about to be cut off."""

    @abc.abstractmethod
    async def close(self) -> None: ...


def _not_in_the_past(cmd: str) -> ProtocolError:
    hint = "`continue` leads back to the present, where it does."
    return ProtocolError("unsupported", f"`{cmd}` does not apply in the past.", hint)


class _Passing:
    def __init__(self, events: Events) -> None:
        self._events = events

    def output(self, stream: Stream, data: bytes) -> None:
        self._events.output(stream, data)

    def warn(self, warning: RunWarning) -> None:
        self._events.warn(warning)

    def log(self, text: str) -> None:
        self._events.log(text)


class _LiveEvents(_Passing):
    def __init__(self, events: Events, engine: "TimeTravelEngine") -> None:
        super().__init__(events)
        self.stopped = engine.live_stopped
        self.exited = engine.live_exited


class _ReplayEvents(_Passing):
    def __init__(self, events: Events, engine: "TimeTravelEngine") -> None:
        super().__init__(events)
        self.stopped = self.exited = engine.past_stopped


class TimeTravelEngine(Engine):
    """It makes its two halves itself, because their reports must come to it and not straight to the session."""

    name = "python"

    def __init__(
        self, make_present: Callable[[Events], Present], make_past: Callable[[Present, Events], Past], events: Events
    ) -> None:
        self._events = events
        self._program = make_present(_LiveEvents(events, self))
        self._live = self._program.engine
        self._past = make_past(self._program, _ReplayEvents(events, self))
        self._replay: Engine | None = None
        # The program's latest stop, and how many records the trace has there.
        self._present = ProgramState()
        self._recorded: int | None = None
        self._has_begun = self._has_exited = self._is_in_past = self._is_caught_up = False
        self._moving: Engine | None = None
        self._standing: dict[int, Break | Watch] = {}
        # Those that the replay has been given. A watch that was set in the past is only there.
        self._given: set[int] = set()
        self._catch = Catch()

    @property
    def pid(self) -> int | None:
        return self._live.pid

    @property
    def capabilities(self) -> Capabilities:
        live = self._live.capabilities
        return replace(live, commands=[*live.commands, *_BACKWARDS, *_QUERIES])

    def unsupported(self, cmd: str) -> ProtocolError:
        return self._live.unsupported(cmd)

    def hurry(self) -> None:
        self._live.hurry()

    async def visit(self) -> None:
        await self._live.visit()

    async def use_interface(self, request: Ui, let_run: Callable[[], Awaitable[None]]) -> Interface | None:
        if self._is_in_past:
            raise _not_in_the_past("ui")
        return await self._live.use_interface(request, let_run)

    async def start(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self.folder = self._live.folder
        await self._live.start(nursery)
        nursery.start_soon(self._program.keep_time)

    async def begin(self, stop_on_entry: bool) -> None:
        self._has_begun = True
        await self._live.begin(stop_on_entry)

    def live_stopped(self, state: ProgramState) -> None:
        self._present, self._recorded = state, self._program.recorded
        self._is_in_past = self._is_caught_up = False
        self._forget_spent(state)
        self._events.stopped(state)

    def live_exited(self, state: ProgramState) -> None:
        async def finish() -> None:
            if problem := await self._program.finish(state.exit_code if isinstance(state.exit_code, int) else None):
                self._events.warn(RunWarning(kind="recording_stopped", message=problem))
            self._present, self._recorded = state, None
            self._has_exited, self._is_in_past, self._is_caught_up = True, False, False
            self._events.exited(state)

        self._nursery.start_soon(finish)

    def past_stopped(self, state: ProgramState) -> None:
        self._is_in_past = state.reason != "end"
        if self._is_in_past:
            self._forget_spent(state)
            self._events.stopped(replace(state, past=True))
        elif self._has_exited:
            self._events.exited(self._present)
        else:  # What made the program stop there is no news the second time.
            present = replace(self._present, breakpoints=[], changed=[], watch=None, other_watches=[])
            self._events.stopped(replace(present, reason="end"))

    def _forget_spent(self, state: ProgramState) -> None:
        for number in state.breakpoints:
            request = self._standing.get(number)
            if isinstance(request, Break) and request.once:
                self._nursery.start_soon(self.remove_breakpoint, number)

    async def _ready_replay(self) -> Engine:
        if not self._has_exited and self._present.position is None:
            message = "This stop is not in the recording, which has stopped, or is of another process."
            raise ProtocolError("not_recorded", message, "After the exit the whole trace can be asked.")
        replay = self._replay
        if replay is None or not self._is_caught_up:
            replay = await self._past.catch_up(self._present.position, self._recorded, self._nursery)
            self._given = self._given if replay is self._replay else set()
            self._replay, self._is_caught_up = replay, True
        await replay.catch(self._catch)
        for number, request in list(self._standing.items()):
            if number not in self._given:
                with suppress(ProtocolError):  # Its file has not run yet, so the past has no stop for it.
                    await replay.add_breakpoint(number, request)
                    self._given.add(number)
        return replay

    async def resume(self, request: Resume) -> None:
        if isinstance(request, Rewind):
            self._program.expect_rewind(request)
            await self._past.forget()
            self._replay, self._has_exited, self._is_in_past = None, False, False
        self._moving = await self._ready_replay() if self._is_in_past or request.cmd in _BACKWARDS else self._live
        await self._moving.resume(request)

    async def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        await (self._moving or self._live).interrupt(reason)

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        is_watch = isinstance(request, Watch)
        if (is_watch and self._is_in_past) or self._has_exited:
            try:
                binding = await (await self._ready_replay()).add_breakpoint(number, request)
                self._given.add(number)
            except ProtocolError:
                if is_watch:
                    raise
                binding = await self._live.add_breakpoint(number, request)
        else:
            binding = await self._live.add_breakpoint(number, request)
        self._standing[number] = request
        if is_watch and self._present.position is not None:  # Its frame is known by number only at this stop.
            with suppress(ProtocolError):
                await self._ready_replay()
        return binding

    async def remove_breakpoint(self, number: int) -> None:
        self._standing.pop(number, None)
        await self._live.remove_breakpoint(number)
        if self._replay is not None:
            await self._replay.remove_breakpoint(number)

    async def breakpoint_status(self) -> dict[int, BreakpointStatus]:
        return await self._live.breakpoint_status()

    async def catch(self, request: Catch) -> None:
        self._catch = request
        await self._live.catch(request)

    async def answer(self, request: Request) -> Reply:
        if request.cmd in _QUERIES or (self._is_in_past and request.cmd not in _LIVE_ONLY):
            replay = await self._ready_replay()
            if request.cmd not in replay.capabilities.commands:
                raise _not_in_the_past(request.cmd)
            return await replay.answer(request)
        if isinstance(request, Checkpoint) and not self._program.options.can_be_cut_back:
            message = "A trace that is compressed, or that keeps only its end, cannot be cut back to a checkpoint."
            raise ProtocolError("unsupported", message, "Record to a plain file, and keep its start.")
        position = self._present.position
        try:
            reply = await self._live.answer(request)
        finally:
            if request.cmd in ("eval", "set", "reload") and position is not None:
                self._recorded = await self._program.note_debugger() or self._recorded
                self._is_caught_up = False
        if request.cmd == "jump" and isinstance(reply, ProgramState) and position is not None:
            self._present = reply = replace(reply, position=position)
        return reply

    async def close(self) -> None:
        await self._past.close()
        await self._live.close()
        if self._has_begun:
            await self._program.finish(None)
        else:
            self._program.discard()
