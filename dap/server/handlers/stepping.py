"""The requests that move the program."""

import ast
from contextlib import suppress

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.messages.envelope import Body
from langdebug.dap.server.handlers.sources import path_given, read_text
from langdebug.dap.server.handlers.stops import resume, take_state
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Frame
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import Stepping
from langdebug.protocol.requests.inspection import Disassemble, Inspect
from langdebug.protocol.requests.recordings import ReverseContinue, StepBack
from langdebug.protocol.requests.running import Continue, Jump, Pause, Step, StepOp, StepOut, StepOver

_NATIVE_TYPES = ("builtin_function_or_method", "method_descriptor", "wrapper_descriptor")


async def continue_(bridge: Bridge, _: Body) -> bodies.Continued:
    await resume(bridge, Continue())
    return bodies.Continued(all_threads_continued=True)


async def next_(bridge: Bridge, given: arguments.Move) -> None:
    await _step(bridge, StepOp() if given.granularity == "instruction" else StepOver(), given)


async def step_in(bridge: Bridge, given: arguments.Move) -> None:
    libraries = not bridge.configuration.just_my_code
    if given.granularity == "instruction":
        await _step(bridge, StepOp(libraries=libraries), given)
    else:
        into = None if given.target_id is None else bridge.references.callees[given.target_id]
        await _step(bridge, Step(libraries=libraries, into=into), given)


async def step_out(bridge: Bridge, given: arguments.Move) -> None:
    await _step(bridge, StepOut(), given)


async def step_back(bridge: Bridge, given: arguments.Move) -> None:
    await _step(bridge, StepBack(), given)


async def reverse_continue(bridge: Bridge, _: Body) -> None:
    await resume(bridge, ReverseContinue())


async def _step(bridge: Bridge, request: Stepping, given: arguments.Move) -> None:
    stopped = bridge.target.stopped_thread
    thread = stopped if given.thread_id is None else bridge.references.threads[given.thread_id]
    if thread.is_task or thread.pid != stopped.pid:
        message = "Only a thread of the process that stopped can be stepped."
        raise ProtocolError("unsupported", message, "Set a breakpoint in the task or process, and continue.")
    request.thread = None if thread == stopped else thread.name
    await resume(bridge, request)


async def pause(bridge: Bridge, _: Body) -> None:
    await take_state(bridge, await bridge.target.ask(Pause()))


async def goto_targets(bridge: Bridge, given: arguments.GotoTargets) -> bodies.Targets:
    """A target's id is its line. Only the function that stopped can be jumped in."""
    target, line = bridge.target, bridge.conventions.line_in(given.line)
    if target.path_of(target.state.file or None) != path_given(bridge, given.source):
        return bodies.Targets([])
    if target.capabilities.bytecode:
        listing = await target.ask(Disassemble(count=1 << 20, budget=4 << 20))
        if line not in {row.line for row in listing.instructions}:
            return bodies.Targets([])
    return bodies.Targets([bodies.Target(f"Line {line}", id=line, line=given.line)])


async def goto(bridge: Bridge, given: arguments.Goto) -> None:
    await take_state(bridge, await bridge.target.ask(Jump(line=given.target_id)), reason="goto")


async def step_in_targets(bridge: Bridge, given: arguments.OfFrame) -> bodies.Targets:
    """The calls on the current line that a step could enter."""
    frame, state = bridge.frame(given.frame_id), bridge.target.state
    path = bridge.target.path_of(state.file or None)
    targets: dict[str, bodies.Target] = {}
    if frame == Frame(bridge.target.stopped_thread) and path and state.line:
        for callee in _callees(await read_text(bridge, path), state.line):
            label = ast.unparse(callee)
            if name := await _function_behind(bridge, frame, callee):
                targets[label] = bodies.Target(label, id=bridge.references.callees.number(name))
    return bodies.Targets(list(targets.values()))


def _callees(text: str, line: int) -> list[ast.Name | ast.Attribute]:
    """What the calls that start on the line call, in the order in which they are made."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, RecursionError, ValueError):  # The program's Python may be newer than ours.
        return []
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.func.end_lineno == line]
    calls.sort(key=lambda call: (call.end_lineno, call.end_col_offset))
    return [call.func for call in calls if isinstance(call.func, ast.Name | ast.Attribute)]


async def _function_behind(bridge: Bridge, frame: Frame, callee: ast.Name | ast.Attribute) -> str | None:
    """The name of the code that the call enters, or None if that is known not to be Python."""
    name = callee.id if isinstance(callee, ast.Name) else callee.attr
    with suppress(ProtocolError):  # A method or a computed value is not stored, so its name has to do.
        found = await bridge.target.read(Inspect(expr=ast.unparse(callee), count=1), frame)
        kind, text = found.value_type, found.value or ""
        if kind in _NATIVE_TYPES:
            return None
        if text.startswith("<class "):
            return "__init__" if "." in text else None
        if kind == "function":
            return text.split()[1].rstrip(">").rpartition(".")[2]
    return name
