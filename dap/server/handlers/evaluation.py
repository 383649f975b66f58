"""The requests that take an expression: hovers, watches, the console, assignments and completions."""

import ast
import re
from contextlib import suppress

import trio

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.server.handlers.commands import run_typed_command
from langdebug.dap.server.handlers.stops import tell_output
from langdebug.dap.server.handlers.variables import Found, describe, look_up
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Frame
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.inspection import Complete, Eval, Set
from langdebug.protocol.requests.running import Cancel, Input
from langdebug.protocol.wire import DEFAULT_BUDGET

_BUDGETS = {"clipboard": 4 << 20, "repl": 1 << 16}
# A watch runs at every stop, and the editor's other requests wait for it.
_WATCH_SECONDS = 3.0
_CANCEL_SECONDS = 1.5
_COMPLETION_TYPES = ("class", "module", "property", "function", "variable")
_LAST_WORD = re.compile(r"(?<!\w)\w*$")


async def evaluate(bridge: Bridge, given: arguments.Evaluate) -> bodies.Evaluated:
    """A hover, a watch expression or a console line. While the program runs, a console line is its input."""
    target, text = bridge.target, given.expression
    is_running = not target.is_paused and not target.is_over and not target.awaits_rewind
    is_kernel = target.can("run_cell")
    if given.context == "repl" and text.startswith("/") and (is_kernel or not is_running):
        return bodies.Evaluated(result=await run_typed_command(bridge, given.frame_id, text[1:]))
    # A kernel answers between cells, with no stop to open values in.
    if is_running and is_kernel and given.context != "hover":
        budget = _BUDGETS.get(given.context or "", DEFAULT_BUDGET)
        return bodies.Evaluated(result=(await target.ask(Eval(expr=text, budget=budget))).value)
    if given.context == "repl" and is_running:
        await target.ask(Input(text=text))
        return bodies.Evaluated()
    frame = bridge.frame(given.frame_id)
    if given.context == "hover":  # Moving the mouse must not run the program's code.
        found = await look_up(bridge, frame, text)
    else:
        found = await _run(bridge, frame, given)
    body = bodies.Evaluated()
    body.result = describe(bridge, frame, found, given, body)
    if given.context == "repl" and body.result == "None" and not _is_expression(text):
        return bodies.Evaluated()
    return body


def _is_expression(text: str) -> bool:
    try:
        ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


async def _run(bridge: Bridge, frame: Frame, given: arguments.Evaluate) -> Found:
    asked = Eval(expr=given.expression, keep=True, budget=_BUDGETS.get(given.context or "", DEFAULT_BUDGET))
    if given.context == "watch":
        asked.timeout = _WATCH_SECONDS
    try:
        value = await bridge.target.read(asked, frame)
    except trio.Cancelled:
        with trio.move_on_after(_CANCEL_SECONDS, shield=True), suppress(ProtocolError):
            await bridge.target.ask(Cancel())
        raise
    finally:
        if given.context == "repl":
            await tell_output(bridge)
    found = Found.of(value, None)
    with suppress(ProtocolError):  # Without a way to keep it, a value can be opened only if it is stored.
        stored = await look_up(bridge, frame, value.expr or given.expression)
        return found._replace(path=stored.path, length=stored.length)
    return found


async def set_variable(bridge: Bridge, given: arguments.SetVariable) -> bodies.Assigned:
    container = bridge.references.containers[given.variables_reference]
    path = bridge.references.paths.get((given.variables_reference, given.name))
    if path is None and container.kind == "locals" and given.name.isidentifier():
        path = given.name
    if path is None:
        raise ProtocolError("no_such_name", f"`{given.name[:80]}` cannot be assigned to.", "Use the console.")
    return await _assign(bridge, container.frame, path, given)


async def set_expression(bridge: Bridge, given: arguments.SetExpression) -> bodies.Assigned:
    return await _assign(bridge, bridge.frame(given.frame_id), given.expression, given)


async def _assign(
    bridge: Bridge, frame: Frame, path: str, given: arguments.SetVariable | arguments.SetExpression
) -> bodies.Assigned:
    found = Found.of(await bridge.target.read(Set(name=path, expr=given.value), frame), None)
    with suppress(ProtocolError):  # A property may have taken it.
        found = await look_up(bridge, frame, path)
    body = bodies.Assigned()
    body.value = describe(bridge, frame, found, given, body)
    return body


async def completions(bridge: Bridge, given: arguments.Completions) -> bodies.Targets:
    conventions, lines = bridge.conventions, given.text.split("\n")
    index = 0 if given.line is None else min(max(conventions.line_in(given.line) - 1, 0), len(lines) - 1)
    # DAP counts columns in UTF-16 units.
    units = lines[index].encode("utf-16-le", "replace")[: 2 * max(given.column - conventions.first_column, 0)]
    before = units.decode("utf-16-le", "replace")
    reply = await bridge.target.read(Complete(text=before, budget=_BUDGETS["repl"]), bridge.frame(given.frame_id))
    word = _LAST_WORD.search(before)
    length = len(word[0].encode("utf-16-le")) // 2 if word else 0
    start = len(units) // 2 - length + conventions.first_column
    kinds = [(row.name, row.kind if row.kind in _COMPLETION_TYPES else "text") for row in reply.completions]
    return bodies.Targets([bodies.Target(name, type=kind, start=start, length=length) for name, kind in kinds])
