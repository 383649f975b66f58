"""The live engine's commands that a stopped process answers."""

import abc

import msgspec

from langdebug.debugger.engine import Engine
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import parse_place
from langdebug.protocol.requests.base import Reading, Request
from langdebug.protocol.requests.inspection import Backtrace, Dump, Eval, Set, Source, Threads
from langdebug.protocol.requests.running import Jump, State
from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json
from langdebug.vm.peer import Peer, stuck_error
from langdebug.vm.processes import Processes

# An `eval` that takes longer may be waiting for another thread, so the others are let go.
_EVAL_ALONE_SECONDS = 0.1
_INTERRUPT_SECONDS = 0.25
_INTERRUPT_TRIES = 3
_SEARCH_SECONDS = 30.0
_DUMP_SECONDS = 600.0


def with_call_stack(state: Json) -> Json:
    """Turns the probe's table of frames into the folded `call_stack`."""
    table = state.get("call_stack")
    if not isinstance(table, dict):
        return state
    return {**state, "call_stack": fold_stack(list(map(table["rows"].__getitem__, table["order"])))}


def fields_of(request: Request) -> Json:
    fields: Json = msgspec.to_builtins(request)
    return fields


class ProbeReading(Engine):
    processes: Processes

    @abc.abstractmethod
    def outside_stack(self) -> list[Json] | None:
        """The frames of a stop that was seen from outside, where the probe could not answer."""

    async def _forward(self, request: Reading) -> Json:
        peer = await self.processes.stopped_peer(request.pid)
        return await peer.ask(request.cmd, **fields_of(request))

    on_inspect = on_complete = on_disassemble = _forward

    async def on_state(self, request: State) -> Json:
        peer = await self.processes.stopped_peer(request.pid)
        return {"pid": peer.pid, **with_call_stack(await self._forward(request))}

    async def on_threads(self, request: Threads) -> Json:
        reply = await self._forward(request)
        if len(self.processes.peers) > 1:
            await self.processes.pause("pause", list(self.processes.peers.values()))
            reply["processes"] = self.process_rows()
        return reply

    def process_rows(self) -> list[Json]:
        rows = []
        for peer in self.processes.peers.values():
            state: Json = with_call_stack(peer.stop["state"]) if peer.stop else {"blocked": True}
            frames = state.get("call_stack", [])
            place: Json = next((row for row in frames if "library" not in row), frames[0] if frames else {})
            shown: Json = {
                name: place[name] for name in ("frame", "function", "file", "line", "library") if name in place
            }
            rows.append({"pid": peer.pid, **shown, **({"blocked": True} if state.get("blocked") else {})})
        return rows

    async def on_backtrace(self, request: Backtrace) -> Json:
        outside = self.outside_stack()
        if outside is not None and not (request.pid or request.thread or request.task):
            frames: list[Json] = fold_stack(outside) if request.fold else outside
            return {"frames": frames[request.start :][: request.count], "total": len(outside)}
        reply = with_call_stack(await self._forward(request))
        if request.fold:
            reply["frames"] = reply.pop("call_stack")[request.start :][: request.count]
        if request.locals:
            own = [row for row in reply["frames"] if "library" not in row]
            peer = await self.processes.stopped_peer(request.pid)
            found = await peer.ask("frame_locals", **fields_of(request), frames=[row["frame"] for row in own])
            for row, fields in zip(own, found["frames"], strict=True):
                row.update(fields)
        return reply

    async def on_source(self, request: Source) -> Json:
        place: Json = {}
        if request.at is not None:
            try:
                place = msgspec.to_builtins(parse_place(request.at))
            except ProtocolError as error:
                if error.code != "bad_place" or "\0" in request.at:
                    raise
                place = {"file": request.at}
        peer = await self.processes.stopped_peer(request.pid)
        return await peer.ask("source", _SEARCH_SECONDS, **fields_of(request), place=place)

    async def on_dump(self, request: Dump) -> Json:
        peer = await self.processes.stopped_peer(request.pid)
        return await peer.ask("dump", _DUMP_SECONDS, **fields_of(request))

    async def on_jump(self, request: Jump) -> Json:
        peer = await self.processes.stopped_peer(None)
        return {"pid": peer.pid, **with_call_stack(await peer.ask("jump", **fields_of(request)))}

    async def on_eval(self, request: Eval | Set) -> Json:
        peer = await self.processes.stopped_peer(request.pid)
        return await _evaluate(peer, request)

    on_set = on_eval


async def _evaluate(peer: Peer, request: Eval | Set) -> Json:
    if peer.is_stuck:
        raise stuck_error()
    question = await peer.put(request.cmd, **fields_of(request))
    if not await question.wait(_EVAL_ALONE_SECONDS):
        await peer.tell("let_others_run")
        await question.wait(max(request.timeout - _EVAL_ALONE_SECONDS, 0))
    # It may be waiting for a thread that has reached a breakpoint meanwhile.
    for op in ("pass_over_stops", *["interrupt_eval"] * _INTERRUPT_TRIES):
        if not question.answered.is_set():
            await peer.tell(op)
            await question.wait(_INTERRUPT_SECONDS)
    if not question.answered.is_set():
        peer.stuck = question
        raise stuck_error()
    return question.result()
