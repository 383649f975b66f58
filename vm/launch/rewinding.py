"""The engine for a launched program that can go back to a checkpoint."""

import trio
from msgspec.structs import replace

from langdebug.debugger.engine import Events, Surroundings
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning, to_fields
from langdebug.protocol.replies.frames import Call
from langdebug.protocol.replies.retrying import CheckpointList, CheckpointTaken
from langdebug.protocol.replies.sessions import Capabilities
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.base import Resume
from langdebug.protocol.requests.retrying import Checkpoint, Checkpoints, Rewind
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.requests.stopping import Break, Watch
from langdebug.vm.launch.checkpoints import CheckpointTable, Kept, descendants_of, kill_all
from langdebug.vm.launch.engine import LaunchedEngine
from langdebug.vm.messages import Copied, Numbers
from langdebug.vm.peer import Peer

_FORK_SECONDS = 30.0


class RewindingEngine(LaunchedEngine):
    def __init__(self, request: Launch, surroundings: Surroundings, events: Events) -> None:
        super().__init__(request, surroundings, events)
        self.checkpoints = CheckpointTable(self.processes, self.folder)
        self.invocation.settings["test_checkpoints"] = request.test_checkpoints and not self.is_confined
        # Each watch, with the function that it was set in.
        self._watches: dict[int, tuple[Watch, Call | None]] = {}
        # The holder whose child is the program now.
        self._holder: Peer | None = None

    @property
    def pid(self) -> int | None:
        return self.processes.root.pid if self._holder and self.processes.root else super().pid

    @property
    def capabilities(self) -> Capabilities:
        able = super().capabilities
        if self.is_confined:
            return replace(able, commands=[each for each in able.commands if each != "profile"])
        return replace(able, commands=[*able.commands, "checkpoint", "checkpoints", "rewind"])

    async def on_checkpoint(self, request: Checkpoint) -> CheckpointTaken:
        peer = await self.processes.stopped_peer(None)
        if peer is not self.processes.root:
            message = f"Process {peer.pid} is a child, which could not go on without its parent."
            raise ProtocolError("unsupported", message, "Run the child's code as the program itself.")
        self.checkpoints.make_room()
        assert peer.stop is not None
        calls = peer.stop.calls.unpacked()
        copied = await peer.get(Copied, "checkpoint", _FORK_SECONDS, force=request.force)
        return CheckpointTaken(self.checkpoints.add(peer, copied, calls))

    async def on_checkpoints(self, request: Checkpoints) -> CheckpointList:
        if request.drop is not None:
            self.checkpoints.drop(request.drop)
        return CheckpointList(self.checkpoints.rows())

    def announce(self, state: ProgramState) -> None:
        running = self.processes.with_facts(state).tests
        test = state.test or next(iter(running.running if running else ()), None)
        if state.reason == "rewind":
            state.checkpoint = self.checkpoints.find(None).row.id
        elif test is not None and state.reason in ("breakpoint", "exception"):
            state.checkpoint = self.checkpoints.offered_for(test)
        super().announce(state)

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        binding = await super().add_breakpoint(number, request)
        peer = self.processes.current
        if isinstance(request, Watch) and peer is not None and peer.stop is not None:
            self._watches[number] = request, _call_at(peer.stop.calls.unpacked(), request.frame)
        return binding

    async def remove_breakpoint(self, number: int) -> None:
        self._watches.pop(number, None)
        await super().remove_breakpoint(number)

    async def resume(self, request: Resume) -> None:
        if not isinstance(request, Rewind):
            await super().resume(request)
            return
        kept = self.checkpoints.find(request.checkpoint)
        holder = await self.checkpoints.holder_of(kept)
        await self._abandon_run(kept)
        self.checkpoints.return_to(kept)
        self._holder, holder.copy_status = holder, None
        self.processes.budget = request.budget
        await holder.tell("rewind")
        self.watch_for_exit(holder.wait_for_copy)
        with trio.move_on_after(_FORK_SECONDS):
            await self.processes.root_connected.wait()
        if (root := self.processes.root) is not None:
            await root.wait_for_stop(_FORK_SECONDS)
            self.processes.restore_findings(root.pid, kept.findings)
            await self._bring_settings_up_to_date(root, kept)
        self.processes.is_paused = False
        self.processes.report_next()

    async def close(self) -> None:
        self.checkpoints.close()
        await super().close()

    async def _abandon_run(self, kept: Kept) -> None:
        """Kills the program, any wrapper around it, and what it has started since the checkpoint."""
        self.stop_watching_for_exit()
        processes, first = self.processes, self._process
        peers = [peer for peer in processes.peers.values() if peer.pid not in kept.descendants]
        tops = [peer.pid for peer in peers]
        if first is not None and first.returncode is None:
            tops.insert(0, first.pid)
        elif self._holder is not None and self._holder.copy_status is None and processes.root is not None:
            tops.append(processes.root.pid)
        kill_all([*tops, *(pid for top in tops for pid in descendants_of(top) if pid not in kept.descendants)])
        with trio.move_on_after(_FORK_SECONDS):
            await (self._holder.wait_for_copy() if self._holder else first.wait() if first else trio.sleep(0))
            for peer in peers:
                await peer.gone.wait()
        self.drain_output()
        self.forget_run()

    async def _bring_settings_up_to_date(self, root: Peer, kept: Kept) -> None:
        """The copy has the breakpoints and watches that there were at the checkpoint."""
        had = set((await root.get(Numbers, "settings")).numbers)
        orders = {order.id: order for order in self.stop_settings.orders()}
        for number in orders.keys() - had:
            try:  # The copy may have an earlier text of the file.
                place = orders[number].place
                orders[number].locations = (await self.locate(root, place)).locations
            except ProtocolError:
                pass
        added = [order for number, order in orders.items() if number not in had]
        removed = sorted(had - orders.keys() - self._watches.keys())
        await root.tell("configure", add=added, remove=removed, catch=self.stop_settings.catch)
        for number in sorted(self._watches.keys() - had):
            request, call = self._watches[number]
            frame = next((n for n in range(len(kept.calls)) if _call_at(kept.calls, n) == call), None)
            if frame is not None:
                await root.get(Binding, "watch", **to_fields(replace(request, frame=frame)), breakpoint=number)
            else:
                del self._watches[number]
                self.stop_settings.end(number)
                message = f"The watch on `{request.expr}` ended, because its function is not running at the checkpoint."
                self.events.warn(RunWarning("watch_ended", message, number))


def _call_at(calls: list[Call], frame: int) -> Call | None:
    return replace(calls[frame], line=None) if frame < len(calls) else None
