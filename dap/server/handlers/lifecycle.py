"""The requests that open, restart and end an editor's session."""

import os
import signal
from contextlib import suppress

import trio

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.messages.envelope import Body
from langdebug.dap.server.editor.configuration import Configuration, attach_request, launch_request
from langdebug.dap.server.editor.connection import describe_error
from langdebug.dap.server.editor.conventions import Conventions
from langdebug.dap.server.editor.environment import program_variables
from langdebug.dap.server.editor.terminal import open_terminal
from langdebug.dap.server.handlers.breakpoints import EXCEPTION_FILTERS, tell_change
from langdebug.dap.server.handlers.stops import end, follow, mark_running, resume, take_state, tell_output
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import ROOMY, Target
from langdebug.debugger.clients.link import Link
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.recordings import Goto
from langdebug.protocol.requests.running import State
from langdebug.protocol.requests.sessions import Begin, Join, Launch, Opening, Quit, Restart, Sessions
from langdebug.protocol.requests.stopping import Catch

_SUPPORTED = """
    CancelRequest ClipboardContext CompletionsRequest ConditionalBreakpoints ConfigurationDoneRequest DataBreakpoints
    DelayedStackTraceLoading DisassembleRequest EvaluateForHovers ExceptionFilterOptions ExceptionInfoRequest
    ExceptionOptions FunctionBreakpoints GotoTargetsRequest HitConditionalBreakpoints LogPoints ModulesRequest
    RestartRequest SetExpression SetVariable StepBack StepInTargetsRequest SteppingGranularity TerminateRequest
    ValueFormattingOptions
"""
# What the editor is told to stop offering if the session's engine lacks the command.
_NEEDS = {
    "StepBack": "step_back",
    "SetVariable": "set",
    "SetExpression": "set",
    "GotoTargetsRequest": "jump",
    "DataBreakpoints": "watch",
    "DisassembleRequest": "disassemble",
    "SteppingGranularity": "step_op",
}
_LEAVING_SECONDS = 3.0


async def initialize(bridge: Bridge, given: arguments.Initialize) -> dict[str, object]:
    """Promises everything, because the engine is not known yet. A `capabilities` event narrows it later."""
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
    request = attach_request(configuration)
    if request is not None and request.listen:
        bridge.editor.say(f"Waiting for `python -m debugpy --connect {request.listen}`.")
        await bridge.editor.flush()
    await _open(bridge, configuration, request)
    bridge.editor.event("initialized")


async def configuration_done(bridge: Bridge, _: Body) -> None:
    """Some editors send it without waiting for `initialized`. The session then starts as soon as it is open."""
    was_configured, bridge.is_configured = bridge.is_configured, True
    if bridge.opened is not None and not was_configured:
        await _begin(bridge)


async def restart(bridge: Bridge, given: arguments.Restart) -> None:
    """A launch is made afresh, because its configuration may have changed. Any other session restarts as it is."""
    target = bridge.target
    if bridge.opened_by in ("join", "attach"):
        await resume(bridge, Restart())
        return
    configuration = bridge.configuration
    if given.arguments:
        configuration = arguments.read_arguments(given.arguments, Configuration)
    with suppress(ProtocolError):
        await target.ask(Quit())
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
            await target.ask(Quit())
            is_local = bridge.opened_by == "attach" and not bridge.configuration.is_remote
            if end_program and is_local and target.pid and not target.is_over:
                os.kill(target.pid, signal.SIGTERM)
    end(bridge)


def _refuse_second(bridge: Bridge) -> None:
    if bridge.opened is not None:
        raise ProtocolError("session_exists", "This connection already has a program.", "Use `restart`.")


async def _launch(bridge: Bridge, configuration: Configuration) -> None:
    scratch_trace = os.path.join(await bridge.scratch(), "trace.jsonl") if configuration.record is True else ""
    variables = {} if configuration.trace_file else program_variables(configuration, bridge.editor.say)
    request = launch_request(configuration, scratch_trace, variables)
    if configuration.console != "internalConsole" and isinstance(request, Launch):
        if not bridge.conventions.can_run_in_terminal:
            bridge.editor.say("This editor offers no terminal, so the program's output comes here.")
        else:
            bridge.terminal = bridge.terminal or await bridge.nursery.start(
                open_terminal, bridge.editor, configuration, await bridge.scratch(), lambda: _interrupt(bridge)
            )
            assert bridge.terminal is not None
            request.env, request.tty = {**bridge.terminal.env, **variables}, bridge.terminal.tty
    if configuration.no_debug:
        request.catch = Catch(when="never")
    await _open(bridge, configuration, request)


def _interrupt(bridge: Bridge) -> None:
    target = bridge.opened
    if target is not None and target.pid and not target.is_over:
        with suppress(ProcessLookupError):
            os.kill(target.pid, signal.SIGINT)


async def _open(bridge: Bridge, configuration: Configuration, request: Opening | None) -> None:
    """With no request, joins the session that the configuration names."""
    link = await _link(bridge, is_shared=configuration.session is not None)
    name = configuration.session
    if request is not None:
        request.session, request.hold = name, True
        name = (await link.ask(request)).session
    assert name is not None
    target = Target(link, name, is_joined=request is None)
    await target.ask(Join(stream=True))
    rows = (await link.ask(Sessions(capabilities=True, budget=ROOMY))).sessions
    row = next((row for row in rows if row.session == name), None)
    if row is None:
        raise ProtocolError("no_session", f"Session {name} has just ended.", "`lang sessions` lists the others.")
    target.capabilities, target.folder = row.capabilities or target.capabilities, bridge.conventions.path_in(row.cwd)
    bridge.opened, bridge.configuration = target, configuration
    bridge.opened_by = request.cmd if request else "join"
    bridge.threads, bridge.is_on_disk = [], {}
    _narrow_capabilities(bridge, target)
    if not configuration.no_debug:
        await bridge.breakpoints.bind_all(target)
        for entry in bridge.breakpoints:
            tell_change(bridge, entry)
    if bridge.is_configured:
        await _begin(bridge)


def _narrow_capabilities(bridge: Bridge, target: Target) -> None:
    """`initialize` had to answer before the engine was known, and so promised everything."""
    lacking = [name for name, cmd in _NEEDS.items() if not target.can(cmd)]
    if not (target.is_live and target.capabilities.bytecode):  # The calls are found in Python source and live values.
        lacking.append("StepInTargetsRequest")
    if not (target.is_live and "modules" in target.capabilities.dumps):
        lacking.append("ModulesRequest")
    if bridge.opened_by == "attach":
        lacking.append("RestartRequest")
    if lacking:
        bridge.editor.event("capabilities", bodies.CapabilitiesEvent({f"supports{name}": False for name in lacking}))


async def _begin(bridge: Bridge) -> None:
    target, configuration = bridge.target, bridge.configuration
    if target.is_joined:
        await tell_output(bridge)
        await take_state(bridge, await target.ask(State()))
        return
    stops = bridge.opened_by == "replay" if configuration.stop_on_entry is None else configuration.stop_on_entry
    try:
        if bridge.opened_by == "replay" and configuration.position is not None:
            await target.ask(Begin(stop_on_entry=True))
            await resume(bridge, Goto(position=configuration.position))
        else:
            await resume(bridge, Begin(stop_on_entry=stops and not configuration.no_debug))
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
