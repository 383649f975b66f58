"""The live engine's commands that a stopped process answers."""

import abc

import msgspec
import trio

from langdebug.debugger.engine import Engine
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import Place, parse_place
from langdebug.protocol.replies.base import Reply, Shape, to_fields
from langdebug.protocol.replies.dumps import Dumped
from langdebug.protocol.replies.frames import Call, Waiter, fold_stack, number_stack, waiter_at
from langdebug.protocol.replies.inspection import Frames, Listing, Value, Waiters
from langdebug.protocol.replies.retrying import Reloaded
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Reading
from langdebug.protocol.requests.inspection import Backtrace, Dump, Eval, Set, Source, Threads
from langdebug.protocol.requests.retrying import Reload
from langdebug.protocol.requests.running import Jump, State
from langdebug.vm.messages import CallTable, Sight
from langdebug.vm.peer import ANSWER_SECONDS, Peer, Question, stuck_error
from langdebug.vm.processes import Processes

# An `eval` that takes longer may be waiting for another thread, so the others are let go.
_EVAL_ALONE_SECONDS = 0.1
_RELOAD_ALONE_SECONDS = 5.0
_INTERRUPT_SECONDS = 0.25
_INTERRUPT_TRIES = 3
_SEARCH_SECONDS = 30.0
_DUMP_SECONDS = 600.0


class _Stack(msgspec.Struct):
    """The probe's answer to a `backtrace` that is to be folded."""

    calls: CallTable


class _FrameLocals(msgspec.Struct):
    source: str | None
    locals: dict[str, str]
    cut: dict[str, int] = {}


class _AllLocals(msgspec.Struct):
    """The probe's answer to `frame_locals`."""

    frames: list[_FrameLocals]


class ProbeReading(Engine):
    processes: Processes
    _patience: trio.CancelScope | None = None

    def hurry(self) -> None:
        if self._patience is not None:
            self._patience.cancel()

    def _be_patient(self) -> trio.CancelScope:
        self._patience = trio.CancelScope()
        return self._patience

    @abc.abstractmethod
    def outside_stack(self) -> list[Call] | None:
        """The frames of a stop that was seen from outside, where the probe could not answer."""

    async def _forward(self, shape: type[Shape], request: Reading, seconds: float = ANSWER_SECONDS) -> Shape:
        peer = await self.processes.stopped_peer(request.pid)
        return await peer.get(shape, request.cmd, seconds, **to_fields(request))

    async def _pass_on(self, request: Reading) -> Reply:
        """For a command that the probe answers in full."""
        return await self._forward(request.reply, request)

    on_inspect = on_complete = on_disassemble = _pass_on

    async def on_dump(self, request: Dump) -> Dumped:
        return await self._forward(Dumped, request, _DUMP_SECONDS)

    async def on_state(self, request: State) -> ProgramState:
        peer = await self.processes.stopped_peer(request.pid)
        return (await self._forward(Sight, request)).located(peer.pid)

    async def on_threads(self, request: Threads) -> Waiters:
        reply = await self._forward(Waiters, request)
        if len(self.processes.peers) > 1:
            await self.processes.pause("pause", list(self.processes.peers.values()))
            reply.processes = self.process_rows()
        return reply

    def process_rows(self) -> list[Waiter]:
        """Where each process is. One that has not stopped is inside a C call."""
        rows = []
        for peer in self.processes.peers.values():
            row = waiter_at(fold_stack(peer.stop.calls.unpacked()) if peer.stop else [])
            row.pid, row.blocked = peer.pid, peer.stop is None or peer.stop.state.blocked
            rows.append(row)
        return rows

    async def on_backtrace(self, request: Backtrace) -> Frames:
        outside = self.outside_stack()
        if outside is not None and not (request.pid or request.thread or request.task):
            return _page_of_stack(outside, request)
        if request.fold:
            reply = _page_of_stack((await self._forward(_Stack, request)).calls.unpacked(), request)
        else:
            reply = await self._forward(Frames, request)
        if request.locals:
            own = [row for row in reply.frames if not row.library]
            peer = await self.processes.stopped_peer(request.pid)
            found = await peer.get(_AllLocals, "frame_locals", **to_fields(request), frames=[row.frame for row in own])
            for row, seen in zip(own, found.frames, strict=True):
                row.source, row.locals, row.cut = seen.source, seen.locals, seen.cut
        return reply

    async def on_source(self, request: Source) -> Listing:
        place = Place()
        if request.at is not None:
            try:
                place = parse_place(request.at)
            except ProtocolError as error:
                if error.code != "bad_place" or "\0" in request.at:
                    raise
                place = Place(request.at)
        peer = await self.processes.stopped_peer(request.pid)
        return await peer.get(Listing, "source", _SEARCH_SECONDS, **to_fields(request), place=place)

    async def on_jump(self, request: Jump) -> ProgramState:
        peer = await self.processes.stopped_peer(None)
        return (await peer.get(Sight, "jump", **to_fields(request))).located(peer.pid)

    async def on_eval(self, request: Eval | Set) -> Value:
        patience = self._be_patient()
        peer = await self.processes.stopped_peer(request.pid)
        return (await _run_code(peer, request, patience)).result(Value)

    on_set = on_eval

    async def on_reload(self, request: Reload) -> Reloaded:
        peer = await self.processes.stopped_peer(request.pid)
        reply = (await _run_code(peer, request, self._be_patient())).result(Reloaded)
        reply.other_processes = [pid for pid in self.processes.peers if pid != peer.pid and reply.files]
        return reply


def _page_of_stack(calls: list[Call], request: Backtrace) -> Frames:
    frames = fold_stack(calls) if request.fold else number_stack(calls)
    return Frames(frames[request.start :][: request.count], len(calls))


async def _run_code(peer: Peer, request: Eval | Set | Reload, patience: trio.CancelScope) -> Question:
    """Waits for the answer. Step by step, it frees code that waits for another thread, and then interrupts it."""
    if peer.is_stuck:
        raise stuck_error()
    question = await peer.put(request.cmd, **to_fields(request))
    if not await question.wait(_RELOAD_ALONE_SECONDS if isinstance(request, Reload) else _EVAL_ALONE_SECONDS):
        await peer.tell("let_others_run")
        with patience:
            await question.wait(max(request.timeout - _EVAL_ALONE_SECONDS, 0))
    # It may be waiting for a thread that has reached a breakpoint meanwhile.
    for op in ("pass_over_stops", *["interrupt_eval"] * _INTERRUPT_TRIES):
        if not question.answered.is_set():
            await peer.tell(op)
            await question.wait(_INTERRUPT_SECONDS)
    if not question.answered.is_set():
        peer.stuck = question
        raise stuck_error()
    return question
