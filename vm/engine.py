"""The engine for a live CPython program, whether launched or attached to.

The work is done by a probe inside each process of the program, and this side turns requests into questions for it.
`Processes` has the connections, and chooses whose stop is shown. `StopSettings` has the breakpoints, because every
process must be given them, even one that starts later. A place is looked up by one probe, and all get the result.

A probe needs the GIL, so it cannot answer while a C call holds that. A pause then falls back on a view from outside,
which has the stacks but no values, and `continue` is the only way on. If the call returns during that pause, the probe
stops by itself, and its full state replaces the one from outside.
"""

import abc
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import trio
from msgspec.structs import replace

from langdebug.debugger.engine import BreakpointStatus, Events
from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.debugger.system.watchdog import Watchdog
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import Place, parse_place
from langdebug.protocol.replies.base import Reply, to_fields
from langdebug.protocol.replies.frames import Call, Waiter
from langdebug.protocol.replies.sessions import Capabilities
from langdebug.protocol.replies.state import ProgramState, Reason, locate
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.replies.ui import Interface
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.running import Continue, Profile, Until
from langdebug.protocol.requests.stopping import Break, Catch, Watch
from langdebug.protocol.requests.ui import Ui
from langdebug.vm.fault_stacks import Stacks, state_of
from langdebug.vm.inspection import ProbeReading
from langdebug.vm.messages import Counted, Stopped
from langdebug.vm.peer import Peer, blocked_error, stuck_error
from langdebug.vm.processes import Processes
from langdebug.vm.source_text import decode_sources
from langdebug.vm.stop_settings import Found, StopSettings, target_of, unbound

if TYPE_CHECKING:
    from langdebug.vm.profiling.profiler import Profiler

# What every live program can do. A launched one adds `input`, and an attached one `detach`.
_COMMANDS = (
    *("continue", "step", "step_over", "step_out", "step_op", "until", "jump", "watch", "state", "eval", "set"),
    *("inspect", "complete", "backtrace", "source", "disassemble", "threads", "dump", "reload", "profile", "ui"),
)
# Looking for a function may read every file of the project.
_LOCATE_SECONDS = 30.0
_RUNNING_SECONDS = 1.0


def live_capabilities(*more_commands: str) -> Capabilities:
    return Capabilities([*_COMMANDS, *more_commands], dumps=["globals", "heap", "symbols", "modules"], bytecode=True)


class OutsideView(NamedTuple):
    """What is known of a process whose probe cannot answer: its threads' stacks, without their values."""

    state: ProgramState
    # The stack of the thread that `state` describes.
    calls: list[Call]


def view_of(stacks: Stacks, folder: str) -> OutsideView:
    return OutsideView(state_of(stacks, folder), stacks.threads[0].calls if stacks.threads else [])


class LiveEngine(ProbeReading):
    name = "python"
    folder: str
    # `start` sets it.
    _nursery: trio.Nursery
    # In a sandbox, we read no file on the word of the program.
    is_confined = False

    def __init__(self, folder: str, events: Events, watchdog: Watchdog | None = None) -> None:
        self.folder = folder
        self.events = events
        self.stop_settings = StopSettings()
        self.processes = Processes(events, self.stop_settings, self.report)
        self.group = ProcessGroup(watchdog)
        self.channel = os.path.join(self.group.scratch, "probe")
        # How many records the trace had at the stop that is shown, if the program is being recorded.
        self.recorded: int | None = None
        # The file of the last stop, which a bare line number refers to.
        self._file: str | None = None
        self._outside: list[Call] | None = None
        self._exit: ProgramState | None = None
        self._profiler: Profiler | None = None

    @abc.abstractmethod
    async def look_from_outside(self) -> OutsideView:
        """Reads the stacks of the root process without its probe's help."""

    @property
    def pid(self) -> int | None:
        return self.processes.root.pid if self.processes.root else None

    def drain_output(self) -> None:
        """Takes in what the program has written, where the daemon has its streams."""

    def outside_stack(self) -> list[Call] | None:
        return self._outside

    def unsupported(self, cmd: str) -> ProtocolError:
        if cmd in ("input", "detach"):
            hint = "`detach` is for attached programs and `input` for launched ones. `quit` ends either session."
            return ProtocolError("unsupported", f"This session cannot do `{cmd}`.", hint)
        if cmd in ("checkpoint", "checkpoints", "rewind", "profile"):
            hint = "`profile` needs a program outside the sandbox, and checkpoints need one that was launched too."
            return ProtocolError("unsupported", f"This session cannot do `{cmd}`.", hint)
        if cmd == "run_cell":
            hint = "`lang notebook install` registers one, which is a session while a notebook uses it."
            return ProtocolError("unsupported", "`run_cell` needs a notebook's kernel.", hint)
        hint = "Launch with `record` (`--record FILE`), or open a trace with `lang replay`."
        return ProtocolError("unsupported", f"`{cmd}` needs a recording.", hint)

    async def answer(self, request: Request) -> Reply:
        reply = await super().answer(request)
        assert isinstance(reply, Reply)
        if not self.is_confined:
            decode_sources(reply, self.folder)
        return reply

    async def resume(self, request: Resume) -> None:
        peer, target = self.processes.current, None
        if peer is not None and peer.is_stuck:
            raise stuck_error()
        if self._outside is not None and not isinstance(request, Continue | Profile):
            raise blocked_error()
        if isinstance(request, Until):
            place, found = await self._find(request.at)
            if not found.locations:
                hint = suggest(str(place.function), found.names, "For a library's, use `module:function`.")
                raise ProtocolError("no_such_function", f"No known file defines `{place.function}`.", hint)
            target = target_of(place, found)
        self.processes.budget = request.budget
        if isinstance(request, Profile):
            await self._start_profile(request)
            request = Continue(budget=request.budget)
        await self.processes.resume(peer, request, target)
        self._outside = None
        self.report_exit_if_due()

    async def use_interface(self, request: Ui, let_run: Callable[[], Awaitable[None]]) -> Interface | None:
        from langdebug.vm.ui.driver import Driver, Frozen

        if self.is_confined:
            raise ProtocolError("unsupported", "A program in the sandbox has no display.", "Launch it outside.")
        try:
            return await Driver(request, self.processes, self.folder, self.group.scratch, let_run).run()
        except Frozen:
            return None
        finally:
            self.drain_output()

    async def _start_profile(self, request: Profile) -> None:
        from langdebug.vm.profiling.profiler import Profiler

        assert self.pid is not None
        profiler = Profiler(request, self.folder, self.processes, self.group)
        await profiler.start(self.pid, self._nursery)
        self._profiler = profiler

    def announce(self, state: ProgramState) -> None:
        """Tells the session of a stop."""
        self._tell(self.events.stopped, state)

    def _tell(self, tell: Callable[[ProgramState], None], state: ProgramState) -> None:
        """A profile that is under way ends here, and goes into the state."""

        async def tell_with(profiler: "Profiler") -> None:
            tell(replace(state, profile=await profiler.finish()))

        profiler, self._profiler = self._profiler, None
        if profiler is None:
            tell(state)
        else:
            self._nursery.start_soon(tell_with, profiler)

    def forget_run(self) -> None:
        """The program has been killed, for a rewind."""
        self._exit = self._outside = None
        self.processes.start_over()

    async def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        processes = self.processes
        await processes.pause(reason, list(processes.peers.values()))
        if processes.is_paused or processes.is_over:
            return
        # A process that is running its own code is more to the point than one that waits for it.
        candidates = (processes.current, processes.root, *processes.peers.values())
        peer = next((each for each in candidates if each and each.stop and not each.stop.state.blocked), processes.root)
        if peer is None or peer.stop is None:
            view = await self.look_from_outside()
            if processes.is_paused or processes.is_over:
                return
            if peer is None or peer.stop is None:
                self._report_outside(reason, view)
                return
        processes.show(peer)
        self.report(peer, peer.stop, self.process_rows() if len(processes.peers) > 1 else [])

    def _report_outside(self, reason: Reason, view: OutsideView) -> None:
        self.processes.show(self.processes.root)
        self._outside, self.recorded = view.calls, None
        self.drain_output()
        state = replace(view.state, reason=reason, pid=view.state.pid or self.pid, blocked=True)
        self.processes.swallowed.add_to(state)
        self.announce(self.processes.with_facts(locate(state, view.calls, is_whole=False)))

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        if isinstance(request, Watch):
            peer = await self.processes.stopped_peer(request.pid)
            return await peer.get(Binding, "watch", **to_fields(request), breakpoint=number)
        if self.processes.is_over:
            parse_place(request.at)
            return unbound("It will be set by `restart`.")
        place, found = await self._find(request.at, request.condition, request.log)
        order, binding = self.stop_settings.add(number, request, place, found)
        await self.processes.broadcast(add=[order])
        return binding

    async def remove_breakpoint(self, number: int) -> None:
        self.stop_settings.remove(number)
        await self.processes.broadcast(remove=[number])

    async def breakpoint_status(self) -> dict[int, BreakpointStatus]:
        peers = list(self.processes.peers.values())
        questions = [await peer.put("hits") for peer in peers]
        with trio.move_on_after(_RUNNING_SECONDS):
            for peer, question in zip(peers, questions, strict=True):
                await question.answered.wait()
                if question.reply is not None:
                    peer.hits = dict(question.result(Counted).hits)
        return self.stop_settings.status(peer.hits for peer in self.processes.peers.values())

    async def catch(self, request: Catch) -> None:
        self.stop_settings.catch = request
        await self.processes.broadcast(catch=request)

    async def peer_for_places(self) -> Peer | None:
        return self.processes.any_peer()

    async def _find(self, at: str | int, condition: str | None = None, log: str | None = None) -> tuple[Place, Found]:
        """Has a probe look the place up, and check that the condition and the logpoint's fields compile."""
        place = parse_place(at)
        if place.file is None and place.line is not None:
            if self._file is None:
                raise ProtocolError("bad_place", f"`{at}` names no file.", "Use `file:line`.")
            place = Place(self._file, line=place.line)
        peer = await self.peer_for_places()
        if peer is None:
            raise blocked_error()
        if peer.stop is None:  # A quick question first, so that a blocked process is not waited for at length.
            await peer.get(Counted, "hits", _RUNNING_SECONDS * 3)
        return place, await self.locate(peer, place, condition, log)

    async def locate(self, peer: Peer, place: Place, condition: str | None = None, log: str | None = None) -> Found:
        return await peer.get(Found, "locate", _LOCATE_SECONDS, place=place, log=log, **{"if": condition})

    def report(self, peer: Peer, stop: Stopped, processes: Sequence[Waiter] = ()) -> None:
        """Shows this stop to the session."""
        state = stop.located(peer.pid)
        state.processes = list(processes)
        self.processes.swallowed.add_to(state)
        if not self.is_confined:
            decode_sources(state, self.folder)
        self._outside, self._file, self.recorded = None, state.file or None, stop.recorded
        if spent := self.stop_settings.fire(state.breakpoints):
            self.processes.forget_soon(spent)
        self.drain_output()
        self.announce(self.processes.with_facts(state) if stop.pause else state)

    def root_exited(self, state: ProgramState) -> None:
        """The process that was launched or attached to has ended."""
        self._exit = state
        self.report_exit_if_due()

    def report_exit_if_due(self) -> None:
        """Reports the end of the root process, once no child has a stop left to show."""
        processes = self.processes
        is_child_shown = processes.is_paused and processes.current is not None and processes.current.stop is not None
        if self._exit is None or processes.is_over or is_child_shown or processes.has_queued_stop:
            return
        processes.let_all_go()
        self.drain_output()
        state = replace(self._exit, unhit=self.stop_settings.unhit(is_all_seen=not processes.unfollowed))
        processes.swallowed.add_to(state)
        self._tell(self.events.exited, processes.with_facts(state))
