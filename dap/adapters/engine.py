"""The engine over any debug adapter.

It is a DAP client that answers as the other engines do. `launching/` turns the request and the adapter's row of the
table into a plan, starts the adapter, and holds the program's streams. `start` and `begin` then go through DAP's
opening: `initialize`, `launch` or `attach`, the breakpoints, and `configurationDone`.

While the program runs, one task (`_follow`) waits for the runner in `control/` to give the next stop, and reports it or
the program's end. While it is paused, `inspection/` answers the commands. What depends on the program's language is in
`languages/`.
"""

import re
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

import trio

from langdebug.dap.adapters.connection import Connection, Pending, Refused
from langdebug.dap.adapters.control.breakpoints import ENTRY, PANIC, UNTIL, Breakpoints
from langdebug.dap.adapters.control.runner import Runner
from langdebug.dap.adapters.inspection.commands import InspectionCommands
from langdebug.dap.adapters.inspection.paused_program import PausedProgram
from langdebug.dap.adapters.languages.language import Language
from langdebug.dap.adapters.languages.python import Python
from langdebug.dap.adapters.launching.plan import Plan
from langdebug.dap.adapters.launching.processes import AdapterProcesses
from langdebug.dap.adapters.launching.program_kinds import lacks_debug_information
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.messages import arguments, bodies
from langdebug.dap.messages.envelope import Body
from langdebug.debugger.engine import BreakpointStatus, Engine, Events
from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, RunWarning
from langdebug.protocol.replies.sessions import Capabilities, Ended, Written
from langdebug.protocol.replies.state import ProgramState, Reason
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.running import Input, Jump, Until
from langdebug.protocol.requests.sessions import Attach, Detach
from langdebug.protocol.requests.stopping import Break, Catch, Watch

_CLIENT = {
    "clientID": "langdebug",
    "linesStartAt1": True,
    "columnsStartAt1": True,
    "pathFormat": "path",
    "supportsVariableType": True,
    "supportsVariablePaging": True,
    "supportsRunInTerminalRequest": True,
}
_RESUMING = ("continue", "step", "step_over", "step_out", "step_op", "until")
# The commands that work only if the adapter has this capability.
_NEEDS = {
    "step_op": "supportsSteppingGranularity",
    "jump": "supportsGotoTargetsRequest",
    "complete": "supportsCompletionsRequest",
    "disassemble": "supportsDisassembleRequest",
}
_GOODBYE_SECONDS = 3.0
_LAST_WORDS_SECONDS = 0.1


class AdapterEngine(Engine):
    def __init__(self, plan: Plan, events: Events) -> None:
        self.name = plan.name
        self._plan = plan
        self._events = events
        self._processes = AdapterProcesses(plan, events)
        self._connection = connection = Connection(plan.name, plan.adapter.timeout, self, self._processes.log)
        self._sources = sources = SourceFiles(plan.folder, plan.adapter.libraries)
        self._language = language = (Python if plan.adapter.language == "python" else Language)(
            plan, connection, sources
        )
        self._breakpoints = Breakpoints(connection, language, sources, events)
        self._program = PausedProgram(connection, language, sources)
        self._program.pid = plan.request.pid if isinstance(plan.request, Attach) else None
        self._runner = Runner(connection, language, self._breakpoints, self._program)
        self._commands = InspectionCommands(connection, language, sources, self._program)
        self._initialized = trio.Event()
        self._is_inside = False
        self._opening: Pending | None = None
        self._exit: bodies.Exited | None = None
        self._terminated = False
        # Whether the program is paused, so that no task is waiting to report its end.
        self._paused = False
        self._over = False

    # The life of the run.

    async def start(self, nursery: trio.Nursery) -> None:
        self._nursery, plan, connection = nursery, self._plan, self._connection
        self._processes.open_streams(nursery)
        opening = self._processes.fill(plan.arguments)
        if (program := plan.values["program"]()) and lacks_debug_information(program):
            message = "The binary has no debug information, so it has no lines or locals. Build it with `-g`."
            self._events.warn(RunWarning("no_debug_information", message))
        try:
            nursery.start_soon(connection.run, await self._processes.connect(nursery))
            connection.capabilities = await connection.ask("initialize", {"adapterID": plan.name, **_CLIENT}, dict)
            # Some adapters answer this only after the configuration, and some refuse it with no other sign.
            self._opening = connection.send(plan.request.cmd, opening)
            nursery.start_soon(self._notice_refusal, self._opening)
            is_listening = isinstance(plan.request, Attach) and plan.request.listen
            with trio.move_on_after(plan.request.timeout if is_listening else connection.timeout):
                await self._initialized.wait()
            if is_listening and not self._initialized.is_set():
                message = f"No program connected to {plan.request.target()} within {plan.request.timeout:g} s."
                hint = "Start it with `python -m debugpy --connect PORT app.py`, or give a longer `timeout`."
                raise ProtocolError("attach_failed", message, hint)
            if plan.launches:
                self._processes.adopt_descendants()
            if self._opening.done.is_set():
                await connection.reply(self._opening, Body)
            if not self._initialized.is_set():
                raise connection.silence(plan.request.cmd)
            for command, fields in plan.adapter.setup.items():
                await connection.do(command, fields)
            await self.catch(Catch())
        except ProtocolError as error:
            raise await self._failure(error) from None

    async def begin(self, stop_on_entry: bool) -> None:
        plan, runner = self._plan, self._runner
        stops_first = plan.request.cmd in plan.adapter.stops_first
        assert self._opening is not None
        try:
            if stop_on_entry and plan.launches and not stops_first and plan.adapter.entry:
                await self._breakpoints.add_functions(ENTRY, [plan.adapter.entry])
            if self._connection.can("supportsConfigurationDoneRequest"):
                await self._connection.do("configurationDone")
            await self._connection.reply(self._opening, Body)
        except ProtocolError as error:
            if not self._terminated:
                raise await self._failure(error) from None
        self._is_inside = True
        if stops_first:
            reason: Reason = "entry" if plan.launches else "pause"
            self._nursery.start_soon(self._follow, lambda: runner.first_stop(reason, stop_on_entry))
        else:
            if stop_on_entry and not plan.launches:
                runner.interrupt("pause")
            self._nursery.start_soon(self._follow, runner.next_stop)

    async def resume(self, request: Resume) -> None:
        origin = await self._program.stack_named(request.thread)
        if isinstance(request, Until):
            at = str(request.at)
            await self._breakpoints.add(UNTIL, Break(at=at), self._language.locations(at, self._current_file()))
        await self._runner.set_going(request, origin)
        if self._paused:  # Else its end is being reported.
            self._paused = False
            self._nursery.start_soon(self._follow, self._runner.next_stop)

    async def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        self._runner.interrupt(reason)

    async def close(self) -> None:
        self._paused = False
        if not self._over:
            self._over = True
            await self._disconnect()
        await self._processes.close()

    # Commands.

    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        assert isinstance(request, Break)
        return await self._breakpoints.add(number, request, self._language.locations(request.at, self._current_file()))

    async def remove_breakpoint(self, number: int) -> None:
        await self._breakpoints.remove(number)

    async def breakpoint_status(self) -> dict[int, BreakpointStatus]:
        return self._breakpoints.status()

    async def catch(self, request: Catch) -> None:
        adapter = self._plan.adapter
        if request.when == "escaped" or request.exits:
            raise self.unsupported("catch exits=true" if request.exits else "catch escaped")
        wanted = [] if request.when == "never" else adapter.catch.get("uncaught", [])
        wanted = wanted + (adapter.catch.get("raised", []) if request.when == "raised" else [])
        if not self._over and self._connection.can("exceptionBreakpointFilters"):
            await self._connection.do("setExceptionBreakpoints", arguments.SetExceptionBreakpoints(wanted))
        await self._breakpoints.remove(PANIC)
        if request.when != "never" and (not request.types or "panic" in request.types):
            await self._breakpoints.add_functions(PANIC, adapter.panics)
        self._runner.catch = request

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities([cmd for cmd in COMMANDS if self._takes(cmd)], dumps=self._commands.dumps)

    def _takes(self, cmd: str) -> bool:
        if cmd in _NEEDS and not self._connection.can(_NEEDS[cmd]):
            return False
        if cmd == "input":
            return self._processes.has_streams
        return cmd in _RESUMING or hasattr(self, f"on_{cmd}") or hasattr(self._commands, f"on_{cmd}")

    async def answer(self, request: Request) -> Reply:
        name = f"on_{request.cmd}"
        handler: Callable[[Request], Awaitable[Reply]] = getattr(self._commands, name, None) or getattr(self, name)
        try:
            return await handler(request)
        finally:
            self._drain()

    async def on_input(self, request: Input) -> Written:
        assert self._processes.streams is not None
        data = request.data()
        self._processes.streams.input.write(data, then_close=request.eof)
        return Written(len(data))

    async def on_detach(self, request: Detach) -> Ended:
        if self._plan.launches:
            raise ProtocolError("unsupported", "A launched program cannot be left running.", "`quit` ends it.")
        return Ended()

    async def on_jump(self, request: Jump) -> ProgramState:
        stack = await self._program.stack_named(None)
        place = arguments.GotoTargets(bodies.SourceFile(path=stack.frame(0).path or ""), request.line)
        try:
            targets = (await self._connection.ask("gotoTargets", place, bodies.Targets)).targets
            if not targets or targets[0].id is None:
                raise Refused(self.name, "gotoTargets", "The line has no code.")
            await self._connection.do("goto", arguments.Goto(targets[0].id, stack.thread))
        except Refused as refusal:
            await self._runner.after_refusal()
            raise ProtocolError("bad_jump", refusal.reason, "Choose a line of the current function.") from None
        with trio.move_on_after(self._connection.timeout):
            if state := await self._runner.after_jump():
                return state
        raise self._connection.silence("goto")

    # What the adapter says unasked.

    def event(self, name: str, body: object) -> None:
        read = self._connection.read_as
        if name == "stopped":
            self._runner.stopped(read(bodies.Stopped, body, name))
        elif name == "output":
            self._take_output(read(bodies.Output, body, name))
        elif name == "breakpoint":
            self._breakpoints.changed(read(bodies.BreakpointEvent, body, name).breakpoint)
        elif name == "process" and (pid := read(bodies.Process, body, name).system_process_id):
            self._program.pid = pid
            if self._plan.launches:
                self._processes.adopt(pid)
        elif name == "initialized":
            self._initialized.set()
        elif name in ("exited", "terminated"):
            self._exit = read(bodies.Exited, body, name) if name == "exited" else self._exit
            self._terminated = True
            self.lost()

    async def serve(self, command: str, given: object) -> Body:
        if command != "runInTerminal":
            raise self.unsupported(command)
        return await self._processes.run_program(self._connection.read_as(arguments.RunInTerminal, given, command))

    def lost(self) -> None:
        self._runner.end()
        if self._paused:
            self._paused = False
            self._nursery.start_soon(self._follow, self._runner.next_stop)

    def _take_output(self, output: bodies.Output) -> None:
        if (
            output.category not in ("stdout", "stderr")
            or self._processes.has_streams
            or not self._plan.adapter.output_events
            # Until the adapter is in the process, the words are its own.
            or not (self._initialized.is_set() if self._plan.launches else self._is_inside)
            # debugpy reports on the helper that got it there for as long as that runs.
            or (not self._plan.launches and self._plan.adapter.output_has_source and output.source is None)
        ):
            if output.category != "telemetry":
                self._processes.overhear(output.output)
                self._breakpoints.doubted |= "condition" in output.output
        else:
            stream: Literal["stdout", "stderr"] = "stdout" if output.category == "stdout" else "stderr"
            self._events.output(stream, output.output.encode(errors="backslashreplace"))

    # Stops and ends.

    async def _follow(self, next_stop: Callable[[], Awaitable[ProgramState | None]]) -> None:
        fault = None
        try:
            state = await next_stop()
        except ProtocolError as error:
            state, fault = None, error.message
        self._drain()
        if state is not None and not self._runner.ended:
            self._paused = True
            self._language.add_panic_message(state, self._processes.last_errors())
            self._events.stopped(state)
        elif not self._over:
            await self._finish(fault)

    async def _finish(self, fault: str | None) -> None:
        self._over, self._breakpoints.live = True, False
        state = ProgramState(pid=self._program.pid, exit_code=None)
        if self._terminated:
            state.exit_code, state.signal = await self._exit_status()
        else:
            message = " ".join(filter(None, (fault or self._connection.fault, self._processes.last_words.strip())))
            self._events.warn(RunWarning("adapter_lost", message))
            await self._disconnect()
        await self._processes.close()
        self._drain()
        state.unhit = self._breakpoints.unhit()
        self._events.exited(state)

    async def _exit_status(self) -> tuple[int | None, str | None]:
        """The exit code and the fatal signal. DAP has no field for the signal, so each adapter has its own way."""
        adapter = self._plan.adapter
        killer = await self._language.signal_in(adapter.exit_signal_expression)
        await self._disconnect()
        code = self._exit.exit_code if self._exit else None
        code = None if code is None or code < 0 else code  # lldb gives -1 when it has lost the status.
        if adapter.exit_pattern and (match := re.search(adapter.exit_pattern, self._processes.last_words)):
            with suppress(ValueError, TypeError):
                code = int(match[1])
        for each in signal.Signals:
            if each in (killer, -(code or 0)) or (each == code and each.name == self._runner.last_fault):
                return -each.value, each.name
        return code, None

    async def _disconnect(self) -> None:
        """A launched program is killed anyway, but only the adapter can take its breakpoints out of an attached one."""
        if self._opening is not None and (not self._plan.launches or self._terminated):
            with trio.move_on_after(_GOODBYE_SECONDS), suppress(ProtocolError):
                await self._connection.reply(
                    self._connection.send("disconnect", arguments.Disconnect(self._plan.launches)), Body
                )

    async def _notice_refusal(self, opening: Pending) -> None:
        await opening.done.wait()
        if opening.response is None or not opening.response.success:
            self._initialized.set()

    async def _failure(self, error: ProtocolError) -> ProtocolError:
        """The error of a start that failed, with what the adapter said about it."""
        if error.code != "adapter_failed":
            return error
        await trio.sleep(_LAST_WORDS_SECONDS)  # They come by another pipe.
        said = self._processes.last_words.strip() or self._processes.last_errors().strip()
        message = f"{error.message} It said: {said}" if said else error.message
        if not isinstance(error, Refused):
            return ProtocolError("adapter_failed", message, self._plan.adapter.install)
        if self._plan.launches:
            return ProtocolError("launch_failed", message, "Check that the program builds, and runs by itself.")
        hint = "Only one debugger can attach, and the system must allow it: see kernel.yama.ptrace_scope."
        return ProtocolError("attach_failed", message, hint)

    def _drain(self) -> None:
        if self._processes.streams is not None:
            self._processes.streams.output.drain()

    def _current_file(self) -> str | None:
        stack = self._program.current
        return stack.shown[0].path if stack and stack.shown else None
