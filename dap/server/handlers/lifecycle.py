"""The requests that open, restart and end an editor's session."""

import os
import signal
from contextlib import suppress

import trio

from langdebug.dap.messages import arguments
from langdebug.dap.messages.bodies import Body
from langdebug.dap.server.editor.configuration import Configuration, attach_request, launch_request
from langdebug.dap.server.editor.connection import describe_error
from langdebug.dap.server.editor.conventions import Conventions
from langdebug.dap.server.editor.terminal import open_terminal
from langdebug.dap.server.handlers.breakpoints import EXCEPTION_FILTERS, describe_breakpoint
from langdebug.dap.server.handlers.stops import end, follow, mark_running, resume, take_state, tell_output
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import ROOMY, Target
from langdebug.debugger.clients.link import Link
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

_SUPPORTED = """
    CancelRequest ClipboardContext CompletionsRequest ConditionalBreakpoints ConfigurationDoneRequest DataBreakpoints
    DelayedStackTraceLoading DisassembleRequest EvaluateForHovers ExceptionFilterOptions ExceptionInfoRequest
    ExceptionOptions FunctionBreakpoints GotoTargetsRequest HitConditionalBreakpoints LogPoints ModulesRequest
    RestartRequest SetExpression SetVariable StepBack StepInTargetsRequest SteppingGranularity TerminateRequest
    ValueFormattingOptions
"""
# What a session loses when it has no live program, and when another debugger's adapter runs it.
_NOT_IN_A_TRACE = ("SetVariable", "SetExpression", "GotoTargetsRequest", "StepInTargetsRequest", "ModulesRequest")
_NOT_IN_AN_ADAPTER = ("DataBreakpoints", "StepInTargetsRequest")
_NOT_IN_DEBUGPY = ("DisassembleRequest", "SteppingGranularity")
_LEAVING_SECONDS = 3.0


async def initialize(bridge: Bridge, given: arguments.Initialize) -> Json:
    bridge.conventions = Conventions(given)
    return {
        **{f"supports{name}": True for name in _SUPPORTED.split()},
        "supportTerminateDebuggee": True,
        "completionTriggerCharacters": ["."],
        "exceptionBreakpointFilters": EXCEPTION_FILTERS,
    }


async def launch(bridge: Bridge, configuration: Configuration) -> None:
    _refuse_second(bridge)
    await _launch(bridge, configuration)
    bridge.editor.event("initialized")


async def attach(bridge: Bridge, configuration: Configuration) -> None:
    _refuse_second(bridge)
    await _open(bridge, configuration, attach_request(configuration))
    bridge.editor.event("initialized")


async def configuration_done(bridge: Bridge, _: Body) -> None:
    """Some editors send it without waiting for `initialized`. The session then starts as soon as it is open."""
    was_configured, bridge.is_configured = bridge.is_configured, True
    if bridge.opened is not None and not was_configured:
        await _begin(bridge)


async def restart(bridge: Bridge, given: arguments.Restart) -> None:
    target = bridge.target
    if bridge.opened_by in ("join", "attach"):
        await resume(bridge, "restart")
        return
    configuration = bridge.configuration
    if given.arguments:
        configuration = arguments.read_arguments(given.arguments, Configuration)
    with suppress(ProtocolError):
        await target.call("quit")
    mark_running(bridge)
    try:
        await _launch(bridge, configuration)
    except ProtocolError:
        end(bridge)
        raise


async def terminate(bridge: Bridge, _: Body) -> None:
    await leave(bridge, end_program=True)


async def disconnect(bridge: Bridge, given: arguments.Disconnect) -> None:
    await leave(bridge, given.terminate_debuggee)


async def leave(bridge: Bridge, end_program: bool | None = None) -> None:
    """By default a launched program ends, an attached one runs on, and a joined session stays as it is."""
    target = bridge.opened
    if target is None:
        return
    is_shared = bridge.configuration.session is not None
    stays = not end_program if target.is_joined else is_shared and end_program is False
    with trio.move_on_after(_LEAVING_SECONDS), suppress(ProtocolError, ProcessLookupError):
        if stays:
            await bridge.breakpoints.unbind_all(target)
        else:
            await target.call("quit")
            is_local = bridge.opened_by == "attach" and bridge.configuration.connect is None
            if end_program and is_local and target.pid and not target.is_over:
                os.kill(target.pid, signal.SIGTERM)
    end(bridge)


def _refuse_second(bridge: Bridge) -> None:
    if bridge.opened is not None:
        raise ProtocolError("session_exists", "This connection already has a program.", "Use `restart`.")


async def _launch(bridge: Bridge, configuration: Configuration) -> None:
    scratch_trace = os.path.join(await bridge.scratch(), "trace.jsonl") if configuration.record is True else ""
    request = launch_request(configuration, scratch_trace, {})
    if configuration.console != "internalConsole" and request["cmd"] == "launch":
        if not bridge.conventions.can_run_in_terminal:
            bridge.editor.say("This editor offers no terminal, so the program's output comes here.")
        else:
            bridge.terminal = bridge.terminal or await bridge.nursery.start(
                open_terminal, bridge.editor, configuration, await bridge.scratch(), lambda: _interrupt(bridge)
            )
            assert bridge.terminal is not None
            request = launch_request(configuration, scratch_trace, bridge.terminal.env) | {"tty": bridge.terminal.tty}
    if configuration.no_debug:
        request["catch"] = {"when": "never"}
    await _open(bridge, configuration, request)


def _interrupt(bridge: Bridge) -> None:
    target = bridge.opened
    if target is not None and target.pid and not target.is_over:
        with suppress(ProcessLookupError):
            os.kill(target.pid, signal.SIGINT)


async def _open(bridge: Bridge, configuration: Configuration, request: Json | None) -> None:
    """With no request, joins the session that the configuration names."""
    link = await _link(bridge, is_shared=configuration.session is not None)
    name = configuration.session
    if request is not None:
        fields = dict(request)
        name = (await link.call(fields.pop("cmd"), **fields, session=name, hold=True))["session"]
    assert name is not None
    target = Target(link, name, is_joined=request is None)
    await target.call("join", stream=True)
    rows = (await link.call("sessions", budget=ROOMY))["sessions"]
    row = next((row for row in rows if row["session"] == name), None)
    if row is None:
        raise ProtocolError("no_session", f"Session {name} has just ended.", "`lang sessions` lists the others.")
    target.engine, target.folder = row["engine"], bridge.conventions.path_in(row["cwd"])
    target.is_recording = bool(configuration.record or configuration.trace_file)
    bridge.opened, bridge.configuration = target, configuration
    bridge.opened_by = request["cmd"] if request else "join"
    bridge.threads, bridge.is_on_disk = [], {}
    _narrow_capabilities(bridge, target)
    if not configuration.no_debug:
        await bridge.breakpoints.bind_all(target)
        for entry in bridge.breakpoints:
            bridge.editor.event("breakpoint", reason="changed", breakpoint=describe_breakpoint(bridge, entry))
    if bridge.is_configured:
        await _begin(bridge)


def _narrow_capabilities(bridge: Bridge, target: Target) -> None:
    lacking = [] if target.is_recording else ["StepBack"]
    if target.is_trace:
        lacking += _NOT_IN_A_TRACE
    elif not target.is_python:
        lacking += _NOT_IN_AN_ADAPTER
    if target.engine == "debugpy":
        lacking += _NOT_IN_DEBUGPY
    if bridge.opened_by == "attach":
        lacking.append("RestartRequest")
    if lacking:
        bridge.editor.event("capabilities", capabilities={f"supports{name}": False for name in lacking})


async def _begin(bridge: Bridge) -> None:
    target, configuration = bridge.target, bridge.configuration
    if target.is_joined:
        await tell_output(bridge)
        await take_state(bridge, await target.call("state"))
        return
    stops = target.is_trace if configuration.stop_on_entry is None else configuration.stop_on_entry
    try:
        await resume(bridge, "begin", stop_on_entry=stops and not configuration.no_debug)
    except ProtocolError as error:
        bridge.editor.say(describe_error(error), "important")
        end(bridge)
        raise


async def _link(bridge: Bridge, is_shared: bool) -> Link:
    async def hold(task_status: trio.TaskStatus[Link]) -> None:
        async with bridge.open_link(is_shared) as link:
            task_status.started(link)
            await follow(bridge, link)

    if is_shared not in bridge.links:
        bridge.links[is_shared] = await bridge.nursery.start(hold)
    return bridge.links[is_shared]
