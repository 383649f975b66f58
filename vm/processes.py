"""The probed processes of one run: their connections, and which one's stop the session is shown."""

import itertools
import socket
from collections import deque
from collections.abc import Callable
from contextlib import aclosing, suppress

import trio

from langdebug.debugger.engine import Events
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import DEFAULT_BUDGET, Json
from langdebug.vm.peer import Peer, blocked_error, read_messages
from langdebug.vm.stop_settings import Standing

# Another process's stop gives a step this long to finish first.
_STEP_GRACE = 0.5
_PING_SECONDS = 0.6
_PAUSE_SECONDS = 0.6


class Processes:
    """Each process stops by itself. One stop is current and the others queue, while the other processes run on."""

    def __init__(self, events: Events, standing: Standing, report: Callable[[Peer, Json], None]) -> None:
        self.peers: dict[int, Peer] = {}
        self.root: Peer | None = None
        self.root_connected = trio.Event()
        self.ended = trio.Event()
        self.current: Peer | None = None
        self.is_paused = False
        self.is_over = False
        self.budget = DEFAULT_BUDGET
        # What plugins have reported, for the state at a pause and at the exit.
        self.facts: Json = {}
        self._events = events
        self._standing = standing
        self._report = report
        self._queue: deque[Peer] = deque()
        self._stepping: Peer | None = None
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
        for each in (self._listener, *(peer.stream.socket for peer in self.peers.values())):
            if each is not None:
                each.close()

    @property
    def has_queued_stop(self) -> bool:
        return any(peer.stop for peer in self._queue)

    def any_peer(self) -> Peer | None:
        """One to ask about files: best one that is stopped."""
        choices = (self.current, self.root, *self.peers.values())
        return next((peer for peer in choices if peer is not None and not peer.gone.is_set()), None)

    async def stopped_peer(self, pid: int | None) -> Peer:
        """The process to read, paused for the purpose if it was running."""
        peer = self.current if pid is None else self.peers.get(pid)
        if peer is None or peer.gone.is_set():
            known = ", ".join(map(str, self.peers)) or "none"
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
                peer.listener = ping.result()["listener"] if ping.reply else None
                await peer.wait_for_stop(_PAUSE_SECONDS)

        self.report_next()
        async with trio.open_nursery() as nursery:
            for peer in peers:
                if peer.stop is None:
                    nursery.start_soon(pause_one, peer)

    async def resume(self, target: Peer | None, fields: Json) -> None:
        """Gives `fields` to `target`, and lets the others go that were only paused."""
        if target is not None and target.stop is not None:
            stop, target.stop = target.stop, None
            if fields.get("thread"):  # The one thing that the probe can refuse.
                try:
                    await target.ask("resume", **fields, serial=stop["serial"])
                except ProtocolError:
                    target.stop = stop
                    raise
            else:
                await target.tell("resume", **fields, serial=stop["serial"])
        self._pause = None
        for peer in list(self.peers.values()):
            if peer.stop is not None and peer not in self._queue and "pause" in peer.stop["state"]:
                await self._let_go(peer)
        self.is_paused, self._stepping = False, None
        if fields["cmd"] != "continue":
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
                numbers = peer.stop["state"].get("breakpoints")
                if numbers and not self._standing.has_any(numbers) and peer.stop["state"]["reason"] == "breakpoint":
                    self._nursery.start_soon(self._let_go, peer)  # It was deleted while the stop waited.
                else:
                    self.show(peer)
                    self._report(peer, peer.stop["state"])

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
            await peer.tell("resume", cmd="continue", serial=stop["serial"])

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
            async with aclosing(read_messages(stream)) as messages:
                async for message in messages:
                    if peer is not None:
                        await self._take(peer, message)
                    elif message.get("event") == "hello":
                        peer = await self._greet(message, stream)
        finally:
            stream.socket.close()
            if peer is not None and peer.stream is stream:
                peer.lose()
                self._standing.bank(peer.hits)
                if self.peers.get(peer.pid) is peer:
                    del self.peers[peer.pid]

    async def _greet(self, hello: Json, stream: trio.SocketStream) -> Peer:
        known = self.peers.get(hello["pid"])
        if hello["again"] and known is not None:  # The program closed the old descriptor.
            old, known.stream = known.stream, stream
            with suppress(OSError):
                old.socket.shutdown(socket.SHUT_WR)
            return known
        peer = self.peers[hello["pid"]] = Peer(hello, stream)
        is_first = self.root is None
        if self.root is None or self.root.pid == peer.pid:
            self.root = peer
            self.root_connected.set()
        if self.is_over:
            await peer.tell("detach")
        elif not is_first and not hello["again"]:
            await peer.tell("configure", **self._standing.for_new_process())
            await peer.tell("start", budget=self.budget)
        return peer

    async def _take(self, peer: Peer, message: Json) -> None:
        event = message.get("event")
        if event == "reply":
            peer.take_reply(message)
        elif event == "stopped":
            await self._take_stop(peer, message)
        elif event == "warning":
            is_child = self.root is not None and peer.pid != self.root.pid
            self._events.warn(message["warning"] | ({"pid": peer.pid} if is_child else {}))
            if message["warning"]["kind"] == "watch_ended":
                self._standing.end(message["warning"]["breakpoint"])
        elif event == "log":
            self._events.log(message["text"])
            if self._standing.fire([message["id"]]):
                self.forget_soon([message["id"]])
        elif event == "progress":
            self._standing.advance(message)
        elif event == "facts":
            self.facts |= message["facts"]
        elif event == "hits":
            peer.hits = dict(message["hits"])
        elif event == "forking":
            await peer.tell("leave")

    async def _take_stop(self, peer: Peer, message: Json) -> None:
        peer.settle(message)
        pause = message["state"].get("pause")
        if self.is_paused and peer is self.current and pause in (None, self._pause):
            # It was shown from outside, in a C call, and has now come out of it.
            if self._pause is not None:
                self._report(peer, message["state"])
                return
        elif pause is not None:
            if pause != self._pause:
                await self._let_go(peer)
            return
        self._queue.append(peer)
        self.report_next()
