"""The engine for a live CPython program, whether launched or attached to."""

import abc
import os
from typing import Literal

import msgspec
import trio

from langdebug.debugger.engine import Events
from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import Place, parse_place
from langdebug.protocol.requests.base import Resume
from langdebug.protocol.requests.running import Continue, Until
from langdebug.protocol.requests.stopping import Break, Catch, Watch
from langdebug.protocol.wire import Json
from langdebug.vm.inspection import ProbeReading, fields_of, with_call_stack
from langdebug.vm.peer import Peer, blocked_error, stuck_error
from langdebug.vm.processes import Processes
from langdebug.vm.stop_settings import Standing, catch_spec, location_spec

_RECORDING_COMMANDS = ("step_back", "reverse_continue", "goto", "history", "why", "calls", "summary", "diff", "export")
# Looking for a function may read every file of the project.
_LOCATE_SECONDS = 30.0
_RUNNING_SECONDS = 1.0


class LiveEngine(ProbeReading):
    name = "python"
    folder: str
    resumes = frozenset({"continue", "step", "step_over", "step_out", "step_op", "until"})

    def __init__(self, folder: str, events: Events) -> None:
        self.folder = folder
        self.events = events
        self.standing = Standing()
        self.processes = Processes(events, self.standing, self._report)
        self.group = ProcessGroup()
        self.channel = os.path.join(self.group.scratch, "probe")
        self._file: str | None = None
        self._recorded: int | None = None
        self._outside: list[Json] | None = None
        self._exit: Json | None = None

    @abc.abstractmethod
    async def look_from_outside(self) -> tuple[Json, list[Json]]:
        """The state's fields and the frames of a root process whose probe cannot answer."""

    @property
    def pid(self) -> int | None:
        return self.processes.root.pid if self.processes.root else None

    @property
    def recorded(self) -> int | None:
        """How many records the trace had at the stop that is shown, if the program is being recorded."""
        return self._recorded

    def drain_output(self) -> None:
        """Takes in what the program has written, where the daemon has its streams."""

    def outside_stack(self) -> list[Json] | None:
        return self._outside

    def unsupported(self, cmd: str) -> ProtocolError:
        if cmd in _RECORDING_COMMANDS:
            hint = "Launch with `record` (`--record FILE`), or open a trace with `lang replay`."
            return ProtocolError("unsupported", f"`{cmd}` needs a recording.", hint)
        hint = "`detach` is for attached programs and `input` for launched ones. `quit` ends either session."
        return ProtocolError("unsupported", f"This session cannot do `{cmd}`.", hint)

    def supports(self, cmd: str) -> bool:
        return cmd == "watch" or super().supports(cmd)

    async def resume(self, request: Resume) -> None:
        peer = self.processes.current
        if peer is not None and peer.is_stuck:
            raise stuck_error()
        if self._outside is not None and not isinstance(request, Continue):
            raise blocked_error()
        fields = {"cmd": request.cmd, **fields_of(request)}
        if isinstance(request, Until):
            place, located = await self._locate(request.at)
            if not located["locations"]:
                hint = suggest(str(place.function), located["names"], "For a library's, use `module:function`.")
                raise ProtocolError("no_such_function", f"No known file defines `{place.function}`.", hint)
            fields["place"] = location_spec(place, located)
        self.processes.budget = request.budget
        await self.processes.resume(peer, fields)
        self._outside = None
        self.report_exit_if_due()

    async def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        processes = self.processes
        await processes.pause(reason, list(processes.peers.values()))
        if processes.is_paused or processes.is_over:
            return
        # A process that is running its own code is more to the point than one that waits for it.
        stopped = [
            peer for peer in (processes.current, processes.root, *processes.peers.values()) if peer and peer.stop
        ]
        busy = [peer for peer in stopped if peer.stop and not peer.stop["state"].get("blocked")]
        peer = next(iter(busy), processes.root)
        if peer is None or peer.stop is None:
            place, frames = await self.look_from_outside()
            if processes.is_paused or processes.is_over:
                return
            if peer is None or peer.stop is None:
                self._outside = frames
                self.report_outside(reason, place)
                return
        state = peer.stop["state"]
        processes.show(peer)
        self._report(peer, state | ({"processes": self.process_rows()} if len(processes.peers) > 1 else {}))

    def report_outside(self, reason: str, place: Json) -> None:
        root = self.processes.root
        self.processes.show(root)
        self._outside = self._outside or []
        unknown: Json = {**dict.fromkeys(("line", "ip", "op", "stack", "locals")), "call_stack": []}
        registers = dict.fromkeys(("ip", "sp", "depth"))
        self.drain_output()
        state = {"reason": reason, "blocked": True, **unknown, "registers": registers, **place, **self.processes.facts}
        self.events.stopped({"pid": root.pid, **state} if root else state)

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Json:
        if isinstance(request, Watch):
            peer = await self.processes.stopped_peer(request.pid)
            return await peer.ask("watch", **fields_of(request), breakpoint=number)
        if self.processes.is_over:
            parse_place(request.at)
            return {"file": None, "line": None, "verified": False, "message": "It will be set by `restart`."}
        place, located = await self._locate(request.at, request.condition, request.log)
        spec, binding = self.standing.add(number, request, place, located)
        await self.processes.broadcast(add=[spec])
        return binding

    async def remove_breakpoint(self, number: int) -> None:
        self.standing.remove(number)
        await self.processes.broadcast(remove=[number])

    async def breakpoint_status(self) -> dict[int, Json]:
        peers = list(self.processes.peers.values())
        questions = [await peer.put("hits") for peer in peers]
        with trio.move_on_after(_RUNNING_SECONDS):
            for peer, question in zip(peers, questions, strict=True):
                await question.answered.wait()
                if question.reply is not None:
                    peer.hits = dict(question.result()["hits"])
        return self.standing.status(peer.hits for peer in self.processes.peers.values())

    async def catch(self, request: Catch) -> None:
        self.standing.catch = catch_spec(request)
        await self.processes.broadcast(catch=self.standing.catch)

    async def _locate(self, at: str | int, condition: str | None = None, log: str | None = None) -> tuple[Place, Json]:
        place = parse_place(at)
        if place.file is None and place.line is not None:
            if self._file is None:
                raise ProtocolError("bad_place", f"`{at}` names no file.", "Use `file:line`.")
            place = Place(self._file, line=place.line)
        peer = self.processes.any_peer()
        if peer is None:
            raise blocked_error()
        if peer.stop is None:
            await peer.ask("hits", _RUNNING_SECONDS * 3)
        fields = {"place": msgspec.to_builtins(place), "if": condition, "log": log}
        return place, await peer.ask("locate", _LOCATE_SECONDS, **fields)

    def _report(self, peer: Peer, state: Json) -> None:
        self._outside, self._file = None, state.get("file")
        self._recorded = state.get("recorded")
        spent = self.standing.fire(state.get("breakpoints", []))
        if spent:
            self.processes.forget_soon(spent)
        self.drain_output()
        state = {"pid": peer.pid, **with_call_stack(state)}
        if state.pop("pause", None):
            state |= self.processes.facts
        self.events.stopped(state)

    def root_exited(self, state: Json) -> None:
        self._exit = state
        self.report_exit_if_due()

    def report_exit_if_due(self) -> None:
        """Children's stops come first."""
        processes = self.processes
        is_child_shown = processes.is_paused and processes.current is not None and processes.current.stop is not None
        if self._exit is None or processes.is_over or is_child_shown or processes.has_queued_stop:
            return
        processes.let_all_go()
        self.drain_output()
        unhit = self.standing.unhit()
        self.events.exited(self._exit | processes.facts | ({"unhit": unhit} if unhit else {}))
