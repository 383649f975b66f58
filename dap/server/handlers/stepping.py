"""The requests that move the program."""

import ast
from contextlib import suppress

from langdebug.dap.messages import arguments
from langdebug.dap.messages.bodies import Body
from langdebug.dap.server.handlers.sources import path_given, read_text
from langdebug.dap.server.handlers.stops import resume, take_state
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Frame
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

_NATIVE_TYPES = ("builtin_function_or_method", "method_descriptor", "wrapper_descriptor")


async def continue_(bridge: Bridge, _: Body) -> Json:
    await resume(bridge, "continue")
    return {"allThreadsContinued": True}


async def next_(bridge: Bridge, given: arguments.Move) -> None:
    await _step(bridge, "step_op" if given.granularity == "instruction" else "step_over", given)


async def step_in(bridge: Bridge, given: arguments.Move) -> None:
    libraries = not bridge.configuration.just_my_code or None
    if given.granularity == "instruction":
        await _step(bridge, "step_op", given, libraries=libraries)
    else:
        into = None if given.target_id is None else bridge.references.callees[given.target_id]
        await _step(bridge, "step", given, libraries=libraries, into=into)


async def step_out(bridge: Bridge, given: arguments.Move) -> None:
    await _step(bridge, "step_out", given)


async def step_back(bridge: Bridge, given: arguments.Move) -> None:
    await _step(bridge, "step_back", given)


async def reverse_continue(bridge: Bridge, _: Body) -> None:
    await resume(bridge, "reverse_continue")


async def _step(bridge: Bridge, cmd: str, given: arguments.Move, **fields: object) -> None:
    stopped = bridge.target.stopped_thread
    thread = stopped if given.thread_id is None else bridge.references.threads[given.thread_id]
    if thread.is_task or thread.pid != stopped.pid:
        message = "Only a thread of the process that stopped can be stepped."
        raise ProtocolError("unsupported", message, "Set a breakpoint in the task or process, and continue.")
    await resume(bridge, cmd, thread=None if thread == stopped else thread.name, **fields)


async def pause(bridge: Bridge, _: Body) -> None:
    await take_state(bridge, await bridge.target.call("pause"))


async def goto_targets(bridge: Bridge, given: arguments.GotoTargets) -> Json:
    """A target's id is its line. Only the function that stopped can be jumped in."""
    target, line = bridge.target, bridge.conventions.line_in(given.line)
    if target.path_of(target.state.get("file")) != path_given(bridge, given.source):
        return {"targets": []}
    if target.is_python:
        listing = await target.call("disassemble", count=1 << 20, budget=4 << 20)
        if line not in {row.get("line") for row in listing["instructions"]}:
            return {"targets": []}
    return {"targets": [{"id": line, "label": f"Line {line}", "line": given.line}]}


async def goto(bridge: Bridge, given: arguments.Goto) -> None:
    await take_state(bridge, await bridge.target.call("jump", line=given.target_id), reason="goto")


async def step_in_targets(bridge: Bridge, given: arguments.OfFrame) -> Json:
    frame, state = bridge.frame(given.frame_id), bridge.target.state
    path = bridge.target.path_of(state.get("file"))
    targets: dict[str, Json] = {}
    if frame == Frame(bridge.target.stopped_thread) and path is not None:
        for callee in _callees(await read_text(bridge, path), state["line"]):
            label = ast.unparse(callee)
            if name := await _function_behind(bridge, frame, callee):
                targets[label] = {"id": bridge.references.callees.number(name), "label": label}
    return {"targets": list(targets.values())}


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
        found = await bridge.target.read("inspect", frame, expr=ast.unparse(callee), count=1)
        kind, text = found["value_type"], found["value"]
        if kind in _NATIVE_TYPES:
            return None
        if text.startswith("<class "):
            return "__init__" if "." in text else None
        if kind == "function":
            return str(text.split()[1].rstrip(">").rpartition(".")[2])
    return name
