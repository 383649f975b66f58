"""The live engine for a program that it starts itself.

The program is spawned with the probe's start-up file on its path. The probe connects and waits, before the program's
first line, until `begin` tells it to start. That leaves time to check that it compiles, and to set breakpoints.
In the sandbox a `Warden` stands between this engine and the session, and keeps the budgets.
"""

import os
import signal
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

import trio

from langdebug.debugger.engine import Events, Surroundings
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.replies.frames import Waiter
from langdebug.protocol.replies.sessions import Capabilities, Written
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.running import Input
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.requests.stopping import Break, Watch
from langdebug.vm.engine import LiveEngine, OutsideView, live_capabilities, view_of
from langdebug.vm.fault_stacks import Stacks, ask_for_stacks, is_in_one_c_call, parse_stacks, read_stacks
from langdebug.vm.launching import STACK_SIGNAL, prepare
from langdebug.vm.messages import Stopped
from langdebug.vm.peer import Peer
from langdebug.vm.streams import ProgramStreams

if TYPE_CHECKING:
    from langdebug.vm.sandbox.warden import Warden

_START_SECONDS = 60.0
# For the probe's last messages, which the exit can overtake.
_LAST_WORDS_SECONDS = 0.5
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)


class LaunchedEngine(LiveEngine):
    """`invocation` may be changed until `start`, and so may `probe_files`: what the probe may write in a sandbox."""

    def __init__(self, request: Launch, surroundings: Surroundings, events: Events) -> None:
        self.invocation = prepare(request, surroundings)
        self.probe_files: list[str] = []
        self._warden: Warden | None = None
        if request.sandbox:
            from langdebug.vm.sandbox import warden

            events = self._warden = warden.Warden(request, self.invocation.folder, events)
        super().__init__(self.invocation.folder, events)
        self.invocation.settings |= {"channel": self.channel, "stack_signal": STACK_SIGNAL}
        self.processes.budget = request.budget
        self.is_confined = self._warden is not None
        self._request = request
        self._streams: ProgramStreams | None = None

    @property
    def capabilities(self) -> Capabilities:
        return live_capabilities("input")

    async def start(self, nursery: trio.Nursery) -> None:
        invocation, request = self.invocation, self._request
        await self.processes.listen(self.channel, nursery)
        self._streams = streams = ProgramStreams(self.events.output, request.tty)
        stdin, stdout, stderr = streams.theirs
        try:
            if self._warden is None:
                command, env = [invocation.python, "-u", *invocation.arguments], invocation.environment()
            else:
                command, env = await self._warden.command(invocation, self.group, self.probe_files), dict(os.environ)
            process = await self.group.spawn(
                command, cwd=self.folder, env=env, stdin=stdin, stdout=stdout, stderr=stderr
            )
        except OSError as error:
            message = f"{invocation.python} could not be run: {error.strerror}."
            raise ProtocolError("launch_failed", message, "Check `python` and the size of `args` and `env`.") from None
        streams.start(nursery)
        if request.stdin is not None and request.tty is None:
            streams.write(request.stdin.encode(), then_close=True)
        await self._wait_for_probe(process)
        nursery.start_soon(self._watch, process)
        if self._warden is not None:
            self._warden.guard(process, partial(self.interrupt, "timeout"), nursery)
        assert self.processes.root is not None
        with self._answering():
            await self.processes.root.get(
                Reply, "check_program", _START_SECONDS, path=invocation.script, module=request.module
            )

    async def begin(self, stop_on_entry: bool) -> None:
        assert self.processes.root is not None
        with self._resuming():
            await self.processes.root.tell("start", entry=stop_on_entry, budget=self.processes.budget)

    async def resume(self, request: Resume) -> None:
        with self._resuming():
            await super().resume(request)

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        with self._answering():
            return await super().add_breakpoint(number, request)

    async def answer(self, request: Request) -> Reply:
        with self._answering():
            reply = await super().answer(request)
        assert isinstance(reply, Reply)
        return self._warden.vetted(reply) if self._warden and isinstance(reply, ProgramState) else reply

    def report(self, peer: Peer, stop: Stopped, processes: Sequence[Waiter] = ()) -> None:
        if self._warden is not None and stop.spent in ("steps", "output"):
            self._warden.spend(stop.spent)
        super().report(peer, stop, processes)

    async def close(self) -> None:
        # A paused program could not act on a request to end.
        await self.group.close(gently=not self.processes.is_paused and not self.processes.is_over)
        self.processes.close()
        if self._streams is not None:
            self._streams.close()

    async def on_input(self, request: Input) -> Written:
        assert self._streams is not None
        data = request.data()
        self._streams.write(data, then_close=request.eof)
        return Written(len(data))

    def drain_output(self) -> None:
        if self._streams is not None:
            self._streams.drain()

    async def look_from_outside(self) -> OutsideView:
        root = self.processes.root
        if root is None or not await is_in_one_c_call(root):
            if root is not None and root.gone.is_set():  # It has called `exec`, or its exit is on the way.
                with trio.move_on_after(_LAST_WORDS_SECONDS):
                    await self.processes.ended.wait()
            return OutsideView(ProgramState(), [])
        threads = self._parse_stacks(await ask_for_stacks(self.group.scratch, root.pid), root.main_thread)
        return view_of(threads, self.folder)

    def _resuming(self) -> AbstractContextManager[None]:
        return nullcontext() if self._warden is None else self._warden.resuming()

    def _answering(self) -> AbstractContextManager[None]:
        return nullcontext() if self._warden is None else self._warden.answering()

    def _parse_stacks(self, text: str, main_thread: int) -> Stacks:
        stacks = parse_stacks(text, self.folder, main_thread)
        if self._warden is not None:
            self._warden.hide_unreadable(stacks, self.folder)
        return stacks

    def _last_errors(self) -> bytes:
        return self._streams.last_errors if self._streams else b""

    async def _wait_for_probe(self, process: trio.Process) -> None:
        async def end_with_process() -> None:
            await process.wait()
            waiting.cancel_scope.cancel()

        with trio.move_on_after(_START_SECONDS):
            async with trio.open_nursery() as waiting:
                waiting.start_soon(end_with_process)
                await self.processes.root_connected.wait()
                waiting.cancel_scope.cancel()
        if self.processes.root is None:
            self.drain_output()
            said = self._last_errors()[-600:].decode(errors="replace").strip()
            if self._warden is not None:
                self._warden.check_start(said)
            message = f"{self.invocation.python} did not load the debugger." + (f" It said: {said}" if said else "")
            hint = "It must be CPython 3.9 or later, run without -I, -E or -S. Choose another with `python`."
            raise ProtocolError("no_interpreter", message, hint)

    async def _watch(self, process: trio.Process) -> None:
        code = await process.wait()
        root = self.processes.root
        assert root is not None
        with trio.move_on_after(_LAST_WORDS_SECONDS):
            await root.gone.wait()
        state = ProgramState()
        if -code in _FAULTS:
            self.drain_output()
            # A program that enables faulthandler itself, as pytest does, has sent the stacks to its standard error.
            own = self._last_errors().decode(errors="replace").rpartition("Fatal Python error")
            text = read_stacks(self.group.scratch, root.pid) or (own[2] if own[1] else "")
            state = view_of(self._parse_stacks(text, root.main_thread), self.folder).state
        state.pid, state.exit_code = root.pid, code
        if code < 0:
            state.signal = f"SIG{-code}"
            with suppress(ValueError):
                state.signal = signal.Signals(-code).name
        self.root_exited(state)
