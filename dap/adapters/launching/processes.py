"""The processes of one run: starts the adapter or connects to it, and starts the program if the adapter asks."""

import os
import subprocess
from contextlib import suppress
from typing import TypeVar

import msgspec
import trio

from langdebug.dap.adapters.launching.placeholders import fill
from langdebug.dap.adapters.launching.plan import Plan
from langdebug.dap.adapters.launching.stream_paths import StreamPaths
from langdebug.dap.messages import arguments, bodies
from langdebug.debugger.engine import Events
from langdebug.debugger.system.platform import PLATFORM
from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.wire import encode

_LAST_WORDS = 1000

Template = TypeVar("Template")


class AdapterProcesses:
    def __init__(self, plan: Plan, events: Events) -> None:
        self._group = ProcessGroup()
        self.streams: StreamPaths | None = None
        # The end of what the adapter has said outside its replies, which explains most failures.
        self.last_words = ""
        self._plan = plan
        self._events = events
        self._socket_path = os.path.join(self._group.scratch, "adapter")
        self._dials_in = False
        self._started: list[int] = []

    @property
    def has_streams(self) -> bool:
        """Whether the program's streams are ours. If not, its output comes in the adapter's events."""
        return self.streams is not None and self.streams.in_use

    def fill(self, template: Template) -> Template:
        """A part of the adapter's row, with its placeholders filled in."""

        def stream(name: str) -> str:
            return self.streams.path(name) if self.streams else os.devnull

        def socket() -> str:
            self._dials_in = True
            return self._socket_path

        own = {name: lambda name=name: stream(name) for name in ("stdin", "stdout", "stderr")}
        filled: Template = fill(
            template, {**self._plan.values, **own, "scratch": lambda: self._group.scratch, "socket": socket}
        )
        return filled

    def open_streams(self, nursery: trio.Nursery) -> None:
        if isinstance(request := self._plan.request, Launch):
            self.streams = StreamPaths(request, self._group.scratch, self._plan.adapter.line_buffered, self._events)
            nursery.start_soon(self.streams.run)

    async def connect(self, nursery: trio.Nursery) -> trio.abc.Stream:
        """Starts the adapter, or dials one that is listening, and gives the stream on which it speaks DAP."""
        plan = self._plan
        with trio.move_on_after(plan.adapter.timeout):
            if isinstance(plan.target, str):
                return await self._start_adapter(plan.target, nursery)
            try:
                return await trio.open_tcp_stream(*plan.target)
            except (OSError, UnicodeError) as error:
                message = "Nothing could be reached at {}:{}: {}.".format(*plan.target, error.__cause__ or error)
                hint = "Start the program with `python -m debugpy --listen PORT app.py`."
                raise ProtocolError("attach_failed", message, hint) from None
        message = f"The {plan.name} adapter did not connect within {plan.adapter.timeout:g} s."
        raise ProtocolError("adapter_failed", message, plan.adapter.install)

    async def run_program(self, request: arguments.RunInTerminal) -> bodies.Started:
        """Answers `runInTerminal`, by which an adapter asks us to start the program."""
        if self.streams is None:  # The adapter of an attached program may be on a machine that we do not trust.
            raise ProtocolError("unsupported", "Only a launch starts programs.", "Use `launch`.")
        env = {key: value for key, value in (self._plan.env | (request.env or {})).items() if value is not None}
        modes = {"stdin": os.O_RDONLY, "stdout": os.O_WRONLY, "stderr": os.O_WRONLY}
        descriptors = {}
        try:
            for name, mode in modes.items():
                descriptors[name] = os.open(self.streams.path(name), mode | os.O_NOCTTY)
            process = await self._group.spawn(
                request.args, cwd=request.cwd or self._plan.folder, env=env, **descriptors
            )
        except (OSError, ValueError, IndexError) as error:
            raise ProtocolError("launch_failed", f"The program did not start: {error}.", "Check its path.") from None
        finally:
            for descriptor in descriptors.values():
                os.close(descriptor)
        self._started.append(process.pid)
        return bodies.Started(process.pid)

    def adopt(self, pid: int) -> None:
        """Adapters give the program a process group of its own, which must end with ours."""
        self._group.adopt(pid)

    def adopt_descendants(self) -> None:
        """An adapter may name the program only when it begins, and a launch can fail before that."""
        waiting = list(self._started)
        while waiting:
            pid = waiting.pop()
            self.adopt(pid)
            waiting += PLATFORM.children_of(pid)

    async def close(self) -> None:
        await self._group.close(gently=False)

    def last_errors(self) -> str:
        """The end of the program's standard error."""
        return self.streams.output.last_errors.decode(errors="replace") if self.streams else ""

    def overhear(self, text: str) -> None:
        """Notes something that the adapter said outside its responses."""
        self.last_words = (self.last_words + text)[-_LAST_WORDS:]

    def log(self, direction: str, message: object) -> None:
        """Appends a message to the file that the adapter's row names as `log`, if there is one."""
        if path := self._plan.adapter.log:
            # Private, because a launch carries the environment.
            with suppress(OSError), open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(encode({direction: msgspec.to_builtins(message)}) + b"\n")

    async def _start_adapter(self, program: str, nursery: trio.Nursery) -> trio.abc.Stream:
        command = [program, *map(str, self.fill(self._plan.adapter.arguments))]
        if not self._dials_in:
            process = await self._spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            assert process.stdin and process.stdout and process.stderr
            nursery.start_soon(self._listen_to, process.stderr)
            return trio.StapledStream(process.stdin, process.stdout)
        with trio.socket.socket(trio.socket.AF_UNIX) as listener:
            await listener.bind(self._socket_path)
            listener.listen()
            process = await self._spawn(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            assert process.stdout
            with trio.CancelScope() as waiting:
                nursery.start_soon(self._listen_to, process.stdout, waiting)
                return trio.SocketStream((await listener.accept())[0])
        message = f"The {self._plan.name} adapter ended before it connected."
        raise ProtocolError("adapter_failed", message, self._plan.adapter.install)

    async def _spawn(self, command: list[str], **streams: int) -> trio.Process:
        try:
            process = await self._group.spawn(command, cwd=self._plan.folder, env=self._plan.env, **streams)
        except OSError as error:
            message = f"`{command[0]}` did not start: {error.strerror}."
            raise ProtocolError("launch_failed", message, self._plan.adapter.install) from None
        self._started.append(process.pid)
        return process

    async def _listen_to(self, stream: trio.abc.ReceiveStream, waiting: trio.CancelScope | None = None) -> None:
        async with stream:
            async for data in stream:
                self.overhear(data.decode(errors="replace"))
        if waiting is not None:
            waiting.cancel()
