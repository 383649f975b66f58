"""The live engine for a program that it starts itself.

The program is spawned with the probe's start-up file on its path. The probe connects and waits, before the program's
first line, until `begin` tells it to start. That leaves time to check that it compiles, and to set breakpoints.

A wrapper, such as `make test`, is not spawned until `begin`, and each Python under it connects when it starts. Until
one has, places are looked up by a scout: the project's interpreter with a probe, and no program.

In the sandbox a `Warden` stands between this engine and the session, and keeps the budgets.
"""

import os
import signal
import subprocess
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

import trio

from langdebug.debugger.engine import Events, Surroundings
from langdebug.debugger.system.interpreter import broken_environments
from langdebug.debugger.system.process_group import Member
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, RunWarning
from langdebug.protocol.replies.frames import Waiter
from langdebug.protocol.replies.sessions import Capabilities, Written
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.running import Input
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.requests.stopping import Break, Watch
from langdebug.protocol.rules.command_lines import PythonCommand, is_python
from langdebug.vm.engine import LiveEngine, OutsideView, live_capabilities, view_of
from langdebug.vm.fault_stacks import Stacks, ask_for_stacks, is_in_one_c_call, parse_stacks, read_stacks
from langdebug.vm.launch.head_start import HeadStart, take_head_start
from langdebug.vm.launch.invocation import STACK_SIGNAL, Invocation, ProbeSettings, prepare
from langdebug.vm.launch.streams import ProgramStreams
from langdebug.vm.launch.unfollowed import watch_for_unfollowed
from langdebug.vm.messages import Stopped
from langdebug.vm.peer import Peer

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
        if request.sandbox and self.invocation.is_wrapper:
            message = (
                f"`{os.path.basename(self.invocation.arguments[0])}` starts other programs, which the sandbox forbids."
            )
            raise ProtocolError("bad_request", message, "Give the Python program that it would start.")
        if request.sandbox:
            from langdebug.vm.sandbox import warden

            events = self._warden = warden.Warden(request, self.invocation.folder, events)
        self._head_start = take_head_start()
        super().__init__(self.invocation.folder, events, self._head_start.watchdog if self._head_start else None)
        self.invocation.settings |= {"channel": self.channel, "stack_signal": STACK_SIGNAL}
        if request.escapes:
            self.invocation.settings["plugins"]["escapes.plugin"] = {}
        self.processes.budget = request.budget
        self.processes.is_wrapped = self.invocation.is_wrapper
        self.is_confined = self._warden is not None
        self._request = request
        self._streams: ProgramStreams | None = None
        self._process: Member | None = None
        self._watching = trio.CancelScope()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and self.invocation.is_wrapper else super().pid

    @property
    def capabilities(self) -> Capabilities:
        return live_capabilities("input")

    async def start(self, nursery: trio.Nursery) -> None:
        invocation, request = self.invocation, self._request
        self._nursery = nursery
        await self.processes.listen(self.channel, nursery)
        for broken in () if request.python else broken_environments(self.folder, invocation.env):
            message = f"The environment {broken} has no working interpreter, so {invocation.python} is used."
            self.events.warn(RunWarning("broken_environment", message))
        if self._head_start and not self._is_as_started(self._head_start):
            self._head_start.discard()
            self._head_start = None
        pipes = self._head_start.ours if self._head_start else None
        self._streams = ProgramStreams(self.events.output, request.tty, pipes)
        if request.stdin is not None and not isinstance(request.tty, str):
            self._streams.write(request.stdin.encode(), then_close=True)
        if request.tty is True and invocation.env.get("TERM", "dumb") == "dumb":
            invocation.env["TERM"] = "xterm"
        if request.display:
            from langdebug.vm.ui.screen import start_display

            await start_display(self.group, invocation.env)
        if invocation.is_wrapper:
            invocation.add_shims(self.group.scratch)
            return
        process = await self._spawn()
        await self._wait_for_probe(process, self.processes.root_connected)
        self.watch_for_exit(process.wait)
        if self._warden is not None:
            assert isinstance(process, trio.Process)
            self._warden.guard(process, partial(self.interrupt, "timeout"), nursery)
        assert self.processes.root is not None
        line = PythonCommand(invocation.arguments)
        with self._answering():
            if invocation.needs is None:
                checked = {"path": line.script, "module": line.module}
                await self.processes.root.get(Reply, "check_program", _START_SECONDS, **checked)
                return
            try:
                await self.processes.root.get(Reply, "check_program", _START_SECONDS, module=invocation.needs)
            except ProtocolError as error:
                if error.code != "no_such_module":
                    raise
                message = f"A notebook needs {invocation.needs}, which {invocation.python} does not have."
                hint = (
                    f"Run `{invocation.python} -m pip install ipykernel`, or choose another interpreter with `python`."
                )
                raise ProtocolError("no_such_module", message, hint) from None

    def _is_as_started(self, head_start: HeadStart) -> bool:
        request, invocation = self._request, self.invocation
        is_plain = not (request.tty or request.display or request.sandbox or invocation.is_wrapper)
        return is_plain and head_start.is_same(invocation.command("-u"), self.folder, invocation.env)

    async def _spawn(self) -> Member:
        assert self._streams is not None
        self._process = process = self._head_start or await self._start_process(*self._streams.theirs)
        if self._head_start is not None:
            self.group.members.append(process)
            self._nursery.start_soon(self._head_start.release, self.invocation.settings_text())
        self._streams.start(self._nursery)
        self._nursery.start_soon(self._watch_children, process.pid)
        return process

    async def _start_process(self, stdin: int, stdout: int, stderr: int) -> trio.Process:
        invocation = self.invocation
        try:
            if self._warden is None:
                command, env = invocation.command("-u"), invocation.environment()
            else:
                command, env = await self._warden.command(invocation, self.group, self.probe_files), dict(os.environ)
            return await self.group.spawn(command, cwd=self.folder, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
        except UnicodeEncodeError as error:
            message = f"`{error.object[error.start : error.end]}` cannot be passed to a program under this locale."
            raise ProtocolError("bad_request", message, "Start the debugger with LC_ALL=C.UTF-8.") from None
        except OSError as error:
            message = f"{invocation.command()[0]} could not be run: {error.strerror}."
            hint = "Check `python` or the script's `#!` line, and the size of `args` and `env`."
            raise ProtocolError("launch_failed", message, hint) from None

    async def peer_for_places(self) -> Peer | None:
        if self.processes.is_wrapped and self.processes.any_peer() is None:
            settings: ProbeSettings = {"folder": self.folder, "first_path_entry": self.folder, "is_scout": True}
            settings |= {"channel": self.channel, "stack_signal": STACK_SIGNAL}
            scout = Invocation(self.invocation.python, ["-c", ""], self.folder, self.invocation.env, settings)
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            process = await self.group.spawn(scout.command(), cwd=self.folder, env=scout.environment(), **quiet)
            await self._wait_for_probe(process, self.processes.scout_connected)
        return self.processes.any_peer()

    async def begin(self, stop_on_entry: bool) -> None:
        if self.invocation.is_wrapper:
            self.processes.stops_at_entry = stop_on_entry
            self.processes.has_wrapper.set()
            self.watch_for_exit((await self._spawn()).wait)
            return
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

    async def _wait_for_probe(self, process: Member, connected: trio.Event) -> None:
        async def end_with_process() -> None:
            await process.wait()
            waiting.cancel_scope.cancel()

        with trio.move_on_after(_START_SECONDS):
            async with trio.open_nursery() as waiting:
                waiting.start_soon(end_with_process)
                await connected.wait()
                waiting.cancel_scope.cancel()
        if not connected.is_set():
            self.drain_output()
            said = self._last_errors()[-600:].decode(errors="replace").strip()
            if self._warden is not None:
                self._warden.check_start(said)
            message = f"{self.invocation.python} did not load the debugger." + (f" It said: {said}" if said else "")
            hint = "It must be CPython 3.9 or later, run without -I, -E or -S. Choose another with `python`."
            raise ProtocolError("no_interpreter", message, hint)

    async def _watch_children(self, root: int) -> None:
        await self.processes.has_wrapper.wait()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch_for_unfollowed, root, self.processes.note_unfollowed)
            await self.processes.ended.wait()
            nursery.cancel_scope.cancel()

    def watch_for_exit(self, wait: Callable[[], Awaitable[int | None]]) -> None:
        """`wait` gives the program's status when it has ended, or None if that cannot be learnt."""

        async def watch(scope: trio.CancelScope) -> None:
            with scope:
                await self._report_exit(await wait())

        self._watching = trio.CancelScope()
        self._nursery.start_soon(watch, self._watching)

    def stop_watching_for_exit(self) -> None:
        self._watching.cancel()

    async def _report_exit(self, code: int | None) -> None:
        root = self.processes.root
        state = ProgramState()
        if code is None:
            await (root.gone.wait() if root else trio.lowlevel.checkpoint())
            self.root_exited(ProgramState(pid=self.pid, exit_code=None))
            return
        if root is None:
            self.events.warn(RunWarning("no_python", _say_no_python(self.invocation.arguments)))
        else:
            with trio.move_on_after(_LAST_WORDS_SECONDS):
                await root.gone.wait()
        # A wrapper gives a status of its own when its Python has been killed.
        if root is not None and (-code in _FAULTS or (code and self.processes.is_wrapped)):
            self.drain_output()
            # A program that enables faulthandler itself, as pytest does, has sent the stacks to its standard error.
            own = self._last_errors().decode(errors="replace").rpartition("Fatal Python error")
            text = read_stacks(self.group.scratch, root.pid) or (own[2] if own[1] else "")
            state = view_of(self._parse_stacks(text, root.main_thread), self.folder).state
        state.pid, state.exit_code = self.pid, code
        if root is not None and code > 0:
            state.exit_call = self.processes.swallowed.exit_call(root.pid, None if self.processes.is_wrapped else code)
        if code < 0:
            state.signal = f"SIG{-code}"
            with suppress(ValueError):
                state.signal = signal.Signals(-code).name
        self.root_exited(state)


def _say_no_python(wrapper: list[str]) -> str:
    script = PythonCommand(wrapper[1:]).script if is_python(wrapper[0]) else None
    name = os.path.basename(script or wrapper[0])
    own = f" To debug the code that it runs itself, start it as `python -m {name}`." if script else ""
    return f"`{name}` started no Python that could be debugged.{own}"
