"""Stands between a sandboxed run and its session: keeps the budgets, and adds `sandbox` and `limit` to states.

The sandbox has four parts. `confinement` decides what the program may touch and writes that down as a plan. `enter`
runs in the new process, has the kernel enforce the plan, and only then becomes Python. A plugin in the probe explains
the kernel's refusals. The warden, here, keeps the budgets for time, memory and output from outside the process.

The program shares its process with the probe, and so can forge anything that the probe says. The warden therefore
measures for itself, and overwrites the fields of a state that the client must be able to trust.
"""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext

import trio
from msgspec import UNSET
from msgspec.structs import replace

from langdebug.debugger.engine import Events, Stream
from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.causes import Limit
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.sandboxing import SandboxOptions
from langdebug.protocol.requests.sessions import Launch
from langdebug.vm.fault_stacks import Stacks
from langdebug.vm.launch.invocation import Invocation
from langdebug.vm.sandbox.confinement import MEMORY_RESERVE, MIB, Confinement
from langdebug.vm.sandbox.enter import FAILED
from langdebug.vm.sandbox.interpreter import ask_interpreter
from langdebug.vm.sandbox.meter import Meter

_TICK_SECONDS = 0.05
# How long a program that is over its budget gets to say where it is.
_LOCATE_SECONDS = 2.0
# What the exit of a program that used up a budget shows of its last stop.
_LAST_SIGHT = ("thread", "file", "line", "function", "source", "call_stack", "locals", "cut")
_RAISED_LIMITS = ("read", "write", "network", "process", "memory", "file_size")


class Warden:
    """It is the engine's `Events`, and passes them on to the session's."""

    def __init__(self, request: Launch, folder: str, events: Events) -> None:
        if request.tty:
            hint = "Output to a terminal cannot be counted. Use `stdin` or `input`."
            raise ProtocolError("bad_request", "`tty` does not go with `sandbox`.", hint)
        self._options = options = request.sandbox if isinstance(request.sandbox, SandboxOptions) else SandboxOptions()
        self._env = {name: value for name, value in request.env.items() if value is not None}
        self._confinement = Confinement(options, folder)
        self._events = events
        self._messages = {
            "time": f"The program ran for more than {options.seconds:g} s.",
            "steps": f"The program ran more than {options.steps or 0:,} lines.",
            "output": f"The program wrote more than {options.output_bytes:,} bytes of output.",
            "memory": f"The program needed more than {options.memory_mb:,} MiB of memory.",
        }
        self._output_left = options.output_bytes
        self._meter: Meter | None = None
        # The budget that is used up, and the limit behind an exception that is ending the program.
        self._spent: str | None = None
        self._raised: Limit | None = None
        self._last_stop = ProgramState()
        self._woken = trio.Event()
        self._is_over = False

    async def command(self, invocation: Invocation, group: ProcessGroup, files: list[str]) -> list[str]:
        """What starts the program confined. `files` are the probe's to write."""
        # A wrapper such as pyenv's needs the client's environment, but the program's `env` must not act unconfined.
        trusted = {name: value for name, value in invocation.env.items() if name not in self._env}
        interpreter = await ask_interpreter(group, invocation.python, invocation.folder, trusted)
        return self._confinement.command(invocation, interpreter, self._env, group.scratch, files)

    def check_start(self, stderr: str) -> None:
        """For a process that ended before its probe said anything."""
        if FAILED in stderr:
            hint = 'The program was not run. `level: "audit"` asks less of the kernel, but is no security boundary.'
            raise ProtocolError("no_sandbox", stderr[stderr.index(FAILED) :], hint)

    def guard(self, process: trio.Process, interrupt: Callable[[], Awaitable[None]], nursery: trio.Nursery) -> None:
        """Starts measuring the process. When a budget is used up, it is paused to learn its place, and then killed."""
        self._meter = Meter(process.pid)
        nursery.start_soon(self._guard, self._meter, process, interrupt)

    @contextmanager
    def resuming(self) -> Iterator[None]:
        """Wrap a resume in this, so that the clock runs from then on unless the resume is refused."""
        assert self._meter is not None
        self._meter.set_running(True)
        try:
            yield
        except ProtocolError:
            self._meter.set_running(False)
            raise

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Wrap a request to the probe in this, so that the program is not charged for answering it."""
        with self._meter.answering() if self._meter else nullcontext():
            yield

    def vetted(self, state: ProgramState) -> ProgramState:
        """The program can write to the probe's channel, so what only the daemon knows is never taken from there."""
        return replace(state, sandbox=self._confinement.described, exit_code=UNSET, signal=None, closed=False)

    def hide_unreadable(self, stacks: Stacks, folder: str) -> None:
        """The daemon quotes the files in these stacks, and the program chooses their names."""
        for call in (call for thread in stacks.threads for call in thread.calls):
            name = call.file or ""
            path = os.path.join(folder, name.replace("\0", "?"))
            is_plain = os.path.isfile(path) and self._confinement.may_read(path)
            if not is_plain and ("/" in name or os.path.lexists(path)):
                call.file = "<unreadable>"

    # The engine's events.

    def stopped(self, state: ProgramState) -> None:
        if self._meter is not None:
            self._meter.set_running(False)
        state = self._last_stop = self.vetted(state)
        if self._spent:
            self._woken.set()
        else:
            self._events.stopped(state)

    def exited(self, state: ProgramState) -> None:
        self._is_over = True
        self._woken.set()
        state = replace(state, sandbox=self._confinement.described, limit=self._raised)
        if self._spent:
            seen = self._last_stop if self._meter and not self._meter.is_running else ProgramState()
            for name in _LAST_SIGHT:
                if getattr(seen, name) not in (None, UNSET):
                    setattr(state, name, getattr(seen, name))
            own = next((row for row in seen.call_stack or () if not row.library), None) or seen
            place = own.file or None, own.line or None, own.function or None
            state.limit = Limit(self._spent, self._messages[self._spent], *place)
        self._events.exited(state)

    def output(self, stream: Stream, data: bytes) -> None:
        kept = data[: self._output_left]
        self._output_left -= len(kept)
        if kept:
            self._events.output(stream, kept)
        if len(kept) < len(data):
            self.spend("output")

    def warn(self, warning: RunWarning) -> None:
        if warning.kind != "sandbox_ended":
            self._events.warn(warning)
        elif warning.name in _RAISED_LIMITS:
            self._raised = Limit(warning.name, warning.message, warning.file, warning.line, warning.function)

    def log(self, text: str) -> None:
        self._events.log(text)

    # Budgets.

    def spend(self, name: str) -> None:
        """Notes that this budget is used up, which ends the run."""
        self._spent = self._spent or name
        self._woken.set()

    async def _guard(self, meter: Meter, process: trio.Process, interrupt: Callable[[], Awaitable[None]]) -> None:
        while not self._spent and not self._is_over:
            if meter.seconds() >= self._options.seconds:
                self.spend("time")
            elif meter.memory() > self._options.memory_mb * MIB + MEMORY_RESERVE:
                self.spend("memory")
            with trio.move_on_after(_TICK_SECONDS):
                await self._woken.wait()
        if meter.is_running and not self._is_over:
            self._woken = trio.Event()
            with trio.move_on_after(_LOCATE_SECONDS):
                await interrupt()
                while meter.is_running and not self._is_over:
                    await self._woken.wait()
                    self._woken = trio.Event()
        process.kill()
