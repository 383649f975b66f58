"""The requests that take an expression: hovers, watches, the console, assignments and completions."""

import ast
import re
from contextlib import suppress

from langdebug.dap.messages import arguments
from langdebug.dap.server.handlers.stops import tell_output
from langdebug.dap.server.handlers.variables import describe
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Frame
from langdebug.protocol.commands import find_command
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import Reading
from langdebug.protocol.short_form import parse_arguments
from langdebug.protocol.text.render import render
from langdebug.protocol.wire import Json

_BUDGETS = {"clipboard": 4 << 20, "repl": 1 << 16}
# A watch runs at every stop, and the editor's other requests wait for it.
_TIMEOUTS = {"watch": 3.0}
# The protocol's questions that DAP has no request for. None of them moves the program.
_CONSOLE_COMMANDS = ("why", "history", "calls", "summary", "dump", "threads", "breakpoints")
_COMPLETION_TYPES = ("class", "module", "property", "function", "variable")
_LAST_WORD = re.compile(r"(?<!\w)\w*$")


async def evaluate(bridge: Bridge, given: arguments.Evaluate) -> Json:
    target, text = bridge.target, given.expression
    if given.context == "repl" and not target.is_paused and not target.is_over:
        await target.call("input", text=text)
        return _plain("")
    frame = bridge.frame(given.frame_id)
    if given.context == "repl" and text.startswith("/"):
        return _plain(await _run_command(bridge, frame, text[1:]))
    if given.context == "hover":  # Moving the mouse must not run the program's code.
        found = await _look_up(bridge, frame, text)
    else:
        found = await _run(bridge, frame, given)
    fields = describe(bridge, frame, found, given)
    if given.context == "repl" and fields["value"] == "None" and not _is_expression(text):
        return _plain("")
    return {"result": fields.pop("value"), **fields}


def _plain(text: str) -> Json:
    return {"result": text, "variablesReference": 0}


def _is_expression(text: str) -> bool:
    try:
        ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


async def _look_up(bridge: Bridge, frame: Frame, path: str) -> Json:
    return {**await bridge.target.read("inspect", frame, expr=path, count=1), "expr": path.strip()}


async def _run(bridge: Bridge, frame: Frame, given: arguments.Evaluate) -> Json:
    target = bridge.target
    try:
        limits = {"budget": _BUDGETS.get(given.context or ""), "timeout": _TIMEOUTS.get(given.context or "")}
        found = await target.read("eval", frame, expr=given.expression, keep=True, **limits)
    finally:
        if given.context == "repl":
            await tell_output(bridge)
    with suppress(ProtocolError):  # Without a way to keep it, a value can be opened only if it is stored.
        return {**await _look_up(bridge, frame, found.get("expr", given.expression)), **found}
    return found


async def _run_command(bridge: Bridge, frame: Frame, text: str) -> str:
    name, _, rest = text.strip().partition(" ")
    if name not in _CONSOLE_COMMANDS:
        hint = f"The commands are {', '.join('/' + each for each in _CONSOLE_COMMANDS)}."
        raise ProtocolError("unknown_command", f"The console has no command `/{name[:40]}`.", hint)
    command, target = find_command(name), bridge.target
    chosen = frame.fields(target.stopped_thread) if issubclass(command, Reading) else {}
    return render(
        await target.link.call(name, **{**chosen, **parse_arguments(command, rest), "session": target.session})
    )


async def set_variable(bridge: Bridge, given: arguments.SetVariable) -> Json:
    container = bridge.references.containers[given.variables_reference]
    path = bridge.references.paths.get((given.variables_reference, given.name))
    if path is None and container.kind == "locals" and given.name.isidentifier():
        path = given.name
    if path is None:
        raise ProtocolError("no_such_name", f"`{given.name[:80]}` cannot be assigned to.", "Use the console.")
    return await _assign(bridge, container.frame, path, given)


async def set_expression(bridge: Bridge, given: arguments.SetExpression) -> Json:
    return await _assign(bridge, bridge.frame(given.frame_id), given.expression, given)


async def _assign(
    bridge: Bridge, frame: Frame, path: str, given: arguments.SetVariable | arguments.SetExpression
) -> Json:
    found = await bridge.target.read("set", frame, name=path, expr=given.value)
    with suppress(ProtocolError):  # A property may have taken it.
        found = await _look_up(bridge, frame, path)
    return describe(bridge, frame, found, given)


async def completions(bridge: Bridge, given: arguments.Completions) -> Json:
    conventions, lines = bridge.conventions, given.text.split("\n")
    index = 0 if given.line is None else min(max(conventions.line_in(given.line) - 1, 0), len(lines) - 1)
    # DAP counts columns in UTF-16 units.
    units = lines[index].encode("utf-16-le", "replace")[: 2 * max(given.column - conventions.first_column, 0)]
    before = units.decode("utf-16-le", "replace")
    reply = await bridge.target.read("complete", bridge.frame(given.frame_id), text=before, budget=_BUDGETS["repl"])
    word = _LAST_WORD.search(before)
    length = len(word[0].encode("utf-16-le")) // 2 if word else 0
    span = {"start": len(units) // 2 - length + conventions.first_column, "length": length}
    return {
        "targets": [
            {"label": row["name"], "type": row["kind"] if row.get("kind") in _COMPLETION_TYPES else "text", **span}
            for row in reply["completions"]
        ]
    }
