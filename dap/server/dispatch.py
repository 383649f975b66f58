"""Serves one editor over DAP, as a client of the protocol like any other.

One task reads the editor's requests into a queue, and another answers them in order with the functions in `handlers/`.
Those share a `Bridge` (in `state/`), which holds the link to the daemon and all that the editor knows by number. A
third task turns the states that nobody asked for into events. It takes turns with the second, so that an event never
falls in the middle of a request.

Three requests must get past one that is stuck, and so they act as soon as they are read: `cancel` stops the request
that it names, and `disconnect` and `terminate` put a deadline on all that are before them.
"""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import trio

from langdebug.dap.messages import arguments
from langdebug.dap.messages.envelope import Body, Request
from langdebug.dap.server.editor.configuration import Configuration
from langdebug.dap.server.editor.connection import Editor
from langdebug.dap.server.handlers import (
    breakpoints,
    commands,
    disassembly,
    evaluation,
    lifecycle,
    sources,
    stack,
    stepping,
    variables,
)
from langdebug.dap.server.state.bridge import Bridge, LinkChooser
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.framing import FramingError

Handler = Callable[[Bridge, Any], Awaitable[object]]

_MOST_WAITING = 4096
# How long the requests of an editor that has gone, or that wants to go, may still take.
_GRACE_SECONDS = 2.0
_LAST_WORDS_SECONDS = 4.0
_ENDINGS = ("disconnect", "terminate")
# Stopping any other halfway would leave the editor with a wrong picture of the session.
_SAFE_TO_CANCEL = frozenset({"evaluate", "variables", "stackTrace", "completions", "disassemble", "modules"})

logger = logging.getLogger(__name__)


async def _cancel(bridge: Bridge, given: arguments.Cancel) -> None:
    """It took effect when it arrived."""


_HANDLERS: dict[str, tuple[Handler, type]] = {
    "initialize": (lifecycle.initialize, arguments.Initialize),
    "launch": (lifecycle.launch, Configuration),
    "attach": (lifecycle.attach, Configuration),
    "configurationDone": (lifecycle.configuration_done, Body),
    "restart": (lifecycle.restart, arguments.Restart),
    "terminate": (lifecycle.terminate, Body),
    "disconnect": (lifecycle.disconnect, arguments.Disconnect),
    "cancel": (_cancel, arguments.Cancel),
    "setBreakpoints": (breakpoints.set_breakpoints, arguments.SetBreakpoints),
    "setFunctionBreakpoints": (breakpoints.set_function_breakpoints, arguments.SetFunctionBreakpoints),
    "setExceptionBreakpoints": (breakpoints.set_exception_breakpoints, arguments.SetExceptionBreakpoints),
    "dataBreakpointInfo": (breakpoints.data_breakpoint_info, arguments.DataBreakpointInfo),
    "setDataBreakpoints": (breakpoints.set_data_breakpoints, arguments.SetDataBreakpoints),
    "continue": (stepping.continue_, Body),
    "next": (stepping.next_, arguments.Move),
    "stepIn": (stepping.step_in, arguments.Move),
    "stepOut": (stepping.step_out, arguments.Move),
    "stepBack": (stepping.step_back, arguments.Move),
    "reverseContinue": (stepping.reverse_continue, Body),
    "pause": (stepping.pause, Body),
    "gotoTargets": (stepping.goto_targets, arguments.GotoTargets),
    "goto": (stepping.goto, arguments.Goto),
    "stepInTargets": (stepping.step_in_targets, arguments.OfFrame),
    "threads": (stack.threads, Body),
    "stackTrace": (stack.stack_trace, arguments.StackTrace),
    "exceptionInfo": (stack.exception_info, Body),
    "scopes": (variables.scopes, arguments.OfFrame),
    "variables": (variables.variables, arguments.Variables),
    "evaluate": (evaluation.evaluate, arguments.Evaluate),
    "setVariable": (evaluation.set_variable, arguments.SetVariable),
    "setExpression": (evaluation.set_expression, arguments.SetExpression),
    "completions": (evaluation.completions, arguments.Completions),
    "langdebug": (commands.command, arguments.Command),
    "source": (sources.source, arguments.ReadSource),
    "modules": (sources.modules, arguments.Modules),
    "disassemble": (disassembly.disassemble, arguments.Disassemble),
}


@dataclass(eq=False)
class _Job:
    request: Request
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    has_begun: bool = False


async def serve_editor(stream: trio.abc.Stream, open_link: LinkChooser) -> str | None:
    """Until the editor disconnects or goes. Gives the fault, if what it sent was not DAP."""

    async def host(task_status: trio.TaskStatus[trio.Nursery]) -> None:
        async with trio.open_nursery() as background:
            # The link has to outlast a cancellation, to take our breakpoints out of a shared session.
            background.cancel_scope.shield = True
            task_status.started(background)
            await trio.sleep_forever()

    async with trio.open_nursery() as nursery:
        with trio.CancelScope(shield=True):
            background = await nursery.start(host)
        conversation = _Conversation(Bridge(Editor(stream), open_link, background))
        try:
            await conversation.run()
        finally:
            with trio.move_on_after(_LAST_WORDS_SECONDS, shield=True):
                await conversation.finish()
            background.cancel_scope.cancel()
    return conversation.fault


class _Conversation:
    def __init__(self, bridge: Bridge) -> None:
        self.fault: str | None = None
        self._bridge = bridge
        self._jobs: list[_Job] = []
        self._add, self._waiting = trio.open_memory_channel[_Job](math.inf)
        self._has_left = False

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._read, nursery.cancel_scope)
            async for job in self._waiting:
                async with self._bridge.turn:
                    await self._answer(job)
                self._jobs.remove(job)
                if self._has_left:
                    break
            nursery.cancel_scope.cancel()

    async def finish(self) -> None:
        bridge = self._bridge
        if not self._has_left:
            if self.fault:
                bridge.editor.say(self.fault, "important")
            await lifecycle.leave(bridge)
            await bridge.editor.flush()

    async def _read(self, serving: trio.CancelScope) -> None:
        try:
            await self._bridge.editor.read(self._take)
        except FramingError as error:
            self.fault = f"The editor broke the protocol. {error}"
        self._add.close()
        serving.relative_deadline = _GRACE_SECONDS

    def _take(self, request: Request) -> None:
        if len(self._jobs) >= _MOST_WAITING:
            raise FramingError(f"Over {_MOST_WAITING} of its requests are waiting for their responses.")
        command, given = request.command, request.arguments
        if command == "cancel" and isinstance(given, dict):
            for job in self._jobs:
                is_safe = not job.has_begun or job.request.command in _SAFE_TO_CANCEL
                if is_safe and job.request.seq == given.get("requestId"):
                    job.scope.cancel()
        elif command in _ENDINGS:
            for job in self._jobs:
                if job.request.command not in _ENDINGS:
                    job.scope.deadline = min(job.scope.deadline, trio.current_time() + _GRACE_SECONDS)
        self._jobs.append(_Job(request))
        self._add.send_nowait(self._jobs[-1])

    async def _answer(self, job: _Job) -> None:
        editor, request = self._bridge.editor, job.request
        job.has_begun = not job.scope.cancel_called
        try:
            with job.scope:
                body = await self._handle(request) if job.has_begun else None
        except ProtocolError as error:
            await editor.refuse(request, error)
        except Exception as fault:
            logger.exception("Answering %s failed", request.command)
            await editor.refuse(request, ProtocolError("internal_error", f"{fault!r}.", "Please report it."))
        else:
            if job.has_begun and not job.scope.cancelled_caught:
                self._has_left = request.command == "disconnect"
                await editor.respond(request, body)
                return
            await editor.confirm_cancelled(request)

    async def _handle(self, request: Request) -> object:
        command = request.command
        if command not in _HANDLERS:
            hint = suggest(command, _HANDLERS, "The response to `initialize` lists what it can do.")
            raise ProtocolError("unknown_command", f"This adapter has no request `{command[:40]}`.", hint)
        handler, shape = _HANDLERS[command]
        return await handler(self._bridge, arguments.read_arguments(request.arguments, shape))
