"""The probed processes of one run: their connections, and which one's stop the session is shown.

Each process has its own probe, and stops by itself while the others run on. The session shows one stop at a time, so
the others queue, and the next is reported when the program resumes. A step would lose its place to such a stop, so
the stepping process gets a moment to finish first.

The `root` is the process that was launched or attached to. Under a wrapper, such as a shell script, it is the outermost
Python that is running, and there may be none.

A `pause` stops every process, and each of those stops carries the pause's number. They do not queue: the engine shows
one of them, and all are let go at the next resume. A stop that carries an older number comes from a process that was
inside a C call at the time. Nobody waits for it any more, so it is let go at once.
"""

import itertools
import socket
from collections import Counter, deque
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import NamedTuple

import msgspec
import trio

from langdebug.debugger.engine import Events
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, to_fields
from langdebug.protocol.replies.causes import Unfollowed
from langdebug.protocol.replies.runners import Progress, RunnerFields
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Resume
from langdebug.protocol.requests.running import Continue
from langdebug.protocol.rules.value_text import clip
from langdebug.protocol.wire import DEFAULT_BUDGET
from langdebug.vm.messages import (
    Advanced,
    Answered,
    CellCompiled,
    Copied,
    CopyEnded,
    Counted,
    Escaped,
    Event,
    ExitCalled,
    Forking,
    Hello,
    Idle,
    InterfaceMade,
    Learned,
    Logged,
    Moved,
    Spawned,
    Stopped,
    Warned,
)
from langdebug.vm.peer import Peer, blocked_error, receive_events
from langdebug.vm.stop_settings import StopSettings, Target
from langdebug.vm.swallowed import SwallowedTable

# Another process's stop gives a step this long to finish first.
_STEP_GRACE = 0.5
_PING_SECONDS = 0.6
_PAUSE_SECONDS = 0.6
_MOST_UNFOLLOWED = 10
_LONGEST_COMMAND = 200


class Findings(NamedTuple):
    """What a process has reported so far, and would not report again."""

    facts: dict[str, object]
    swallowed: Escaped


class Processes:
    """`report` is called with each stop that is to be shown."""

    def __init__(self, events: Events, settings: StopSettings, report: Callable[[Peer, Stopped], None]) -> None:
        self.peers: dict[int, Peer] = {}
        self.root: Peer | None = None
        self.root_connected = trio.Event()
        # Under a wrapper the daemon starts each process as it comes, and the first with `stops_at_entry`.
        self.is_wrapped = self.stops_at_entry = False
        self.scout: Peer | None = None
        self.scout_connected = trio.Event()
        # Set once a process of the run is a wrapper, which may start Python without the probe.
        self.has_wrapper = trio.Event()
        self.unfollowed: list[Unfollowed] = []
        self.ended = trio.Event()
        self.current: Peer | None = None
        self.is_paused = False
        self.is_over = False
        self.budget = DEFAULT_BUDGET
        self.swallowed = SwallowedTable()
        # By the name that their code has, the texts of a notebook's cells.
        self.cells: dict[str, CellCompiled] = {}
        self.is_kernel_ready = False
        # These are told of each new process, of a checkpoint's holder with its token, and of an offered checkpoint.
        self.on_peer: Callable[[Peer], None] | None = None
        self.on_holder: Callable[[str, Peer], None] = lambda token, holder: holder.hang_up()
        self.on_offer: Callable[[Peer, Copied], None] = lambda peer, copied: None
        # By process, what its test runner has reported, for the state at a pause and at the exit.
        self._facts: dict[int, dict[str, object]] = {}
        self._events = events
        self._settings = settings
        self._report = report
        self._queue: deque[Peer] = deque()
        self._stepping: Peer | None = None
        # The process that is being resumed just now.
        self._resumed: Peer | None = None
        self._grace_until = 0.0
        self._pause_numbers = itertools.count(1)
        # The pause that is wanted. A stop for an earlier one comes from a process that was too busy then.
        self._pause: int | None = None
        self._listener: trio.socket.SocketType | None = None

    async def listen(self, path: str, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._listener = trio.socket.socket(socket.AF_UNIX)
        await self._listener.bind(path)
        self._listener.listen(socket.SOMAXCONN)
        nursery.start_soon(self._accept, self._listener)

    def close(self) -> None:
        self.is_over = True
        for each in (self._listener, *(peer.stream.socket for peer in (*self.peers.values(), self.scout) if peer)):
            if each is not None:
                each.close()

    def start_over(self) -> None:
        """The root has been killed for a rewind. The next process is the root, and its first stop is queued."""
        self.root = self.current = self._stepping = None
        self.root_connected, self.ended = trio.Event(), trio.Event()
        self.is_wrapped = self.is_over = False
        self.is_paused, self.swallowed = True, SwallowedTable()
        self._facts.clear()
        self._settings.start_over()

    def findings_of(self, pid: int) -> Findings:
        return Findings(dict(self._facts.get(pid, {})), self.swallowed.of_process(pid))

    def restore_findings(self, pid: int, findings: Findings) -> None:
        self._facts[pid] = dict(findings.facts)
        self.swallowed.take(pid, findings.swallowed)

    @property
    def has_queued_stop(self) -> bool:
        return any(peer.stop for peer in self._queue)

    def with_facts(self, state: ProgramState) -> ProgramState:
        """A copy of the state with the processes that were missed, and what the test runner's plugin has reported."""
        state = msgspec.structs.replace(state, unfollowed=list(self.unfollowed))
        # A wrapper may run the tests in several parts.
        runs = [msgspec.convert(facts, RunnerFields) for facts in self._facts.values()]
        if parts := [run.tests for run in runs if run.tests]:
            counts = sum((Counter(part.counts) for part in parts), Counter[str]())
            running = [test for part in parts for test in part.running]
            state.tests = Progress(dict(counts), running, max(part.since for part in parts))
            state.test_failures = [failure for run in runs for failure in run.test_failures]
        return state

    def note_unfollowed(self, process: Unfollowed) -> None:
        process.command = clip(process.command, _LONGEST_COMMAND)
        if process not in self.unfollowed and len(self.unfollowed) < _MOST_UNFOLLOWED:
            self.unfollowed.append(process)

    def any_peer(self) -> Peer | None:
        """One to ask about files: best one that is stopped."""
        choices = (self.current, self.root, *self.peers.values(), self.scout)
        return next((peer for peer in choices if peer is not None and not peer.gone.is_set()), None)

    async def stopped_peer(self, pid: int | None) -> Peer:
        """The process to read, paused for the purpose if it was running."""
        peer = self.current if pid is None else self.peers.get(pid)
        if peer is None or peer.gone.is_set():
            known = ", ".join(map(str, self.peers)) or "none"
            if self.is_wrapped and not self.peers:
                hint = "The command has not started any yet, or has finished with it. `continue` lets it go on."
                raise ProtocolError("no_such_process", "No Python is running.", hint)
            if self.root is None:
                raise blocked_error()
            message = f"Process {pid} is not in this session." if pid else "The process has no debugger in it any more."
            raise ProtocolError("no_such_process", message, f"Those that can be read: {known}.")
        if peer.stop is None and peer is not self.current:
            await self.pause("pause", [peer])
            await peer.wait_for_stop(_PAUSE_SECONDS)
        if peer.stop is None:
            raise blocked_error()
        return peer

    async def pause(self, reason: str, peers: list[Peer]) -> None:
        """Afterwards each has a `stop`, unless it is gone or a C call holds its GIL."""
        self._pause = self._pause or next(self._pause_numbers)
        self._grace_until = 0.0

        async def pause_one(peer: Peer) -> None:
            ping = await peer.put("hits")
            await peer.tell("pause", reason=reason, pause=self._pause)
            if await ping.wait(_PING_SECONDS):
                peer.listener = ping.result(Counted).listener if ping.reply else None
                await peer.wait_for_stop(_PAUSE_SECONDS)

        self.report_next()
        async with trio.open_nursery() as nursery:
            for peer in peers:
                if peer.stop is None:
                    nursery.start_soon(pause_one, peer)

    async def resume(self, target: Peer | None, request: Resume, place: Target | None) -> None:
        """Resumes `target`, and lets the others go that were only paused. `place` is where an `until` ends."""
        if target is not None and target.stop is not None:
            stop, target.stop, self._resumed = target.stop, None, target
            fields = {**to_fields(request), "cmd": request.cmd, "serial": stop.serial, "place": place}
            if request.thread:  # A thread that is not there is the one thing that the probe can refuse.
                try:
                    await target.get(Reply, "resume", **fields)
                except ProtocolError:
                    target.stop = stop
                    raise
            else:
                await target.tell("resume", **fields)
        self._pause = None
        for peer in list(self.peers.values()):
            if peer.stop is not None and peer not in self._queue and peer.stop.pause is not None:
                await self._let_go(peer)
        self.is_paused, self._stepping, self._resumed = False, None, None
        if not isinstance(request, Continue):
            self._stepping, self._grace_until = target, trio.current_time() + _STEP_GRACE
        self.report_next()

    def show(self, peer: Peer | None) -> None:
        self.current, self.is_paused, self._stepping = peer, True, None

    def report_next(self) -> None:
        while self._queue and not self.is_paused and not self.is_over:
            peer = self._stepping if self._stepping in self._queue else self._queue[0]
            assert peer is not None
            if self._stepping not in (None, peer) and trio.current_time() < self._grace_until:
                self._nursery.start_soon(self._report_after_grace)
                return
            self._queue.remove(peer)
            if peer.stop is not None:
                numbers = peer.stop.state.breakpoints
                if numbers and not self._settings.has_any(numbers) and peer.stop.state.reason == "breakpoint":
                    self._nursery.start_soon(self._let_go, peer)  # It was deleted while the stop waited.
                else:
                    self.show(peer)
                    self._report(peer, peer.stop)

    async def broadcast(self, **changes: object) -> None:
        """A stopped process gets it before its `resume`; a running one is given a moment to take it."""
        questions = [(peer, await peer.put("configure", **changes)) for peer in list(self.peers.values())]
        with trio.move_on_after(_PING_SECONDS):
            for peer, question in questions:
                if peer.stop is None:
                    await question.answered.wait()

    def forget_soon(self, numbers: list[int]) -> None:
        self._nursery.start_soon(lambda: self.broadcast(remove=numbers))

    def let_all_go(self) -> None:
        """The program has ended. Children that outlive it run on undebugged until the session closes."""
        self.is_over = True
        self.ended.set()
        for peer in self.peers.values():
            self._nursery.start_soon(peer.tell, "detach")

    async def _report_after_grace(self) -> None:
        await trio.sleep_until(self._grace_until)
        self.report_next()

    async def _let_go(self, peer: Peer) -> None:
        if peer.stop is not None:
            stop, peer.stop = peer.stop, None
            await peer.tell("resume", cmd="continue", serial=stop.serial)

    async def _accept(self, listener: trio.socket.SocketType) -> None:
        with suppress(trio.ClosedResourceError, OSError):
            while True:
                connection, _ = await listener.accept()
                if PLATFORM.trusts_probe(connection.getsockopt):
                    self._nursery.start_soon(self._converse, trio.SocketStream(connection))
                else:
                    connection.close()

    async def _converse(self, stream: trio.SocketStream) -> None:
        peer = None
        try:
            async with aclosing(receive_events(stream)) as events:
                async for event in events:
                    if peer is not None:
                        await self._take(peer, event)
                    elif isinstance(event, Hello):
                        peer = await self._greet(event, stream)
        finally:
            stream.socket.close()
            if peer is not None and peer.stream is stream:
                peer.lose()
                self._settings.bank(peer.hits)
                if self.peers.get(peer.pid) is peer:
                    del self.peers[peer.pid]

    async def _greet(self, hello: Hello, stream: trio.SocketStream) -> Peer:
        known = self.peers.get(hello.pid)
        if hello.again and known is not None:  # The program closed the old descriptor.
            known.hang_up()
            known.stream = stream
            return known
        if hello.holds is not None:
            self.on_holder(hello.holds, holder := Peer(hello, stream))
            return holder
        if hello.is_scout:
            self.scout = Peer(hello, stream)
            self.scout_connected.set()
            return self.scout
        peer = self.peers[hello.pid] = Peer(hello, stream)
        is_first = self.root is None
        if self.root is None or self.root.pid == peer.pid or (self.is_wrapped and self.root.gone.is_set()):
            self.root = peer
            self.root_connected.set()
        if self.is_over:
            await peer.tell("detach")
        elif (self.is_wrapped or not is_first) and not hello.again:
            await peer.tell("configure", add=self._settings.orders(), catch=self._settings.catch)
            await peer.tell("start", budget=self.budget, entry=is_first and self.stops_at_entry)
        if self.on_peer is not None:
            self.on_peer(peer)
        return peer

    async def _take(self, peer: Peer, event: Event) -> None:
        match event:
            case Answered():
                peer.take_reply(event)
            case Stopped():
                await self._take_stop(peer, event)
            case Warned(warning):
                if self.root is not None and peer.pid != self.root.pid:
                    warning.pid = peer.pid
                self._events.warn(warning)
                if warning.kind == "watch_ended" and warning.breakpoint is not None:
                    self._settings.end(warning.breakpoint)
            case Logged(number, text):
                self._events.log(text)
                if self._settings.fire([number]):
                    self.forget_soon([number])
            case Advanced():
                self._settings.advance(event)
            case Moved():
                self._settings.move(event)
            case Learned(facts):
                self._facts.setdefault(peer.pid, {}).update(facts)
            case Counted(hits):
                peer.hits = dict(hits)
            case Escaped():
                self.swallowed.take(peer.pid, event)
            case ExitCalled():
                self.swallowed.take_exit_call(peer.pid, event)
            case Spawned(None):
                self.has_wrapper.set()
            case Spawned(Unfollowed() as process):
                self.note_unfollowed(process)
            case Copied():
                self.on_offer(peer, event)
            case CopyEnded(status):
                peer.copy_status = status
                peer.settle(None)
            case CellCompiled():
                self.cells[event.name] = event
            case Idle(cell):
                self.is_kernel_ready = True
                # It can come before `resume` has finished.
                if not self.is_paused or (peer is self._resumed and peer.stop is None):
                    self._events.stopped(ProgramState(pid=peer.pid, idle=True, cell=cell))
            case InterfaceMade():
                peer.has_interface = True
            case Forking():
                await peer.tell("leave")

    async def _take_stop(self, peer: Peer, stop: Stopped) -> None:
        peer.settle(stop)
        if self.is_paused and peer is self.current and stop.pause in (None, self._pause):
            # It was shown from outside, in a C call, and has now come out of it.
            if self._pause is not None:
                self._report(peer, stop)
                return
        elif stop.pause is not None:
            if stop.pause != self._pause:
                await self._let_go(peer)
            return
        self._queue.append(peer)
        self.report_next()
