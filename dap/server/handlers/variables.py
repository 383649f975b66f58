"""Scopes and their variables. Listing them runs none of the program's code."""

import ast
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Container, Frame
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.dumps import HeapTotal
from langdebug.protocol.replies.inspection import Contents, Value, Variable
from langdebug.protocol.requests.inspection import Dump, Eval, Inspect

# A value with more children is offered in pages.
PAGE = 100
# Without paging, a last row leads to those after this many.
_MOST_AT_ONCE = 1000
# Room for a page, with values of a few hundred characters.
_BUDGET = 1 << 16
_HEAP_TYPES = 50
_HEAP_SAMPLES = 20
_READ_ONLY = bodies.VariableHint(["readOnly"])


class Found(NamedTuple):
    """A value to show. It can be opened if it has children, and a path that reaches it again."""

    text: str
    type: str | None = None
    path: str | None = None
    length: int = 0

    @classmethod
    def of(cls, reply: Variable | Contents | Value, path: str | None) -> "Found":
        length = 0 if isinstance(reply, Value) else reply.length or 0
        return cls(reply.value or "", reply.value_type or None, path, length)


_Named = tuple[str, Found]


async def scopes(bridge: Bridge, given: arguments.OfFrame) -> bodies.Scopes:
    frame, target = bridge.frame(given.frame_id), bridge.target

    def scope(name: str, kind: str, hint: str | None = None) -> bodies.Scope:
        reference = bridge.references.containers.number(Container(frame, kind))
        return bodies.Scope(name, reference, expensive=kind == "heap", presentation_hint=hint)

    found = [scope("Locals", "locals", hint="locals")]
    if target.capabilities.bytecode:  # It is CPython, where `globals()` is a path.
        found.append(scope("Globals", "globals"))
    if _is_top(bridge, frame) and isinstance(target.state.stack, list):
        found.append(scope("Operand stack", "operands", hint="registers"))
    if "heap" in target.capabilities.dumps and not target.state.past:
        found.append(scope("Heap", "heap"))
    return bodies.Scopes(found)


async def variables(bridge: Bridge, given: arguments.Variables) -> bodies.Variables:
    container = bridge.references.containers[given.variables_reference]
    if given.filter == ("named" if container.is_indexed else "indexed"):
        return bodies.Variables([])
    start, count = container.skipped + given.start, given.count or _MOST_AT_ONCE
    if container.kind in ("heap", "instances"):
        return bodies.Variables((await _heap_rows(bridge, container))[start : start + count])
    if container.kind == "property":
        return bodies.Variables([await _run_property(bridge, container, given)])
    head = await _head(bridge, container) if container.kind in ("table", "class") else None
    extra: list[bodies.Variable] = []
    if head is not None and container.kind == "class":
        rows, total = [(each.name, Found.of(each, each.expr)) for each in head.class_attributes], 0
        extra = [_lazy_property(bridge, container, name) for name in head.properties]
    elif head is not None and len(head.shape) == 2:
        rows, total = (await _inspect(bridge, container.frame, container.expr, 0, min(head.shape[1] or 1, count)))[0], 0
        rows, extra = rows[: head.shape[1]], _table_rest(bridge, container, head.shape[0], head.shape[1], count)
    else:
        rows, total, has_class = await _children(bridge, container, start, count)
        if has_class:
            extra = [_note("(class)", "attributes and properties", _number(bridge, container, "class"))]
    shown = []
    for name, found in rows:
        variable = bodies.Variable(name=name)
        variable.value = describe(bridge, container.frame, found, given, variable)
        if found.path and _is_assignable(container, found.path):
            bridge.references.paths[given.variables_reference, name] = found.path
        else:
            variable.presentation_hint = _READ_ONLY
        if found.path and not found.path.startswith("__value"):
            variable.evaluate_name = found.path
        shown.append(variable)
    if not given.count and start + count < total:
        rest = bridge.references.containers.number(replace(container, skipped=start + count, is_indexed=False))
        shown.append(_note("…", f"{total - start - count} more", rest))
    return bodies.Variables(shown + extra)


async def _head(bridge: Bridge, container: Container) -> Contents:
    return await bridge.target.read(Inspect(expr=container.expr, count=1, budget=_BUDGET), container.frame)


def _number(bridge: Bridge, container: Container, kind: str, expr: str | None = None) -> int:
    return bridge.references.containers.number(Container(container.frame, kind, expr or container.expr))


def _table_rest(bridge: Bridge, table: Container, rows: int, columns: int, listed: int) -> list[bodies.Variable]:
    """A table's columns are listed at once, and its rows are under a node of their own, in pages."""
    inside = Container(table.frame, "value", table.expr, is_indexed=rows > PAGE, skipped=columns)
    node = _note("(rows)", f"{rows:,}", bridge.references.containers.number(inside) if rows else 0)
    node.indexed_variables = rows if inside.is_indexed else None
    return [_note("…", f"{columns - listed} more columns"), node] if columns > listed else [node]


def _lazy_property(bridge: Bridge, owner: Container, name: str) -> bodies.Variable:
    """The editor shows a button, and asks for the value only when that is pressed."""
    reference = _number(bridge, owner, "property", f"{owner.expr}.{name}")
    hint = bodies.VariableHint(["readOnly", "hasSideEffects"], lazy=True)
    return bodies.Variable(name=name, value="property", variables_reference=reference, presentation_hint=hint)


async def _run_property(bridge: Bridge, container: Container, asked: arguments.Formatted) -> bodies.Variable:
    variable = _note("value", "")
    try:
        value = await bridge.target.read(Eval(expr=container.expr or "", keep=True), container.frame)
        found = await look_up(bridge, container.frame, value.expr) if value.expr else Found.of(value, None)
        variable.value = describe(bridge, container.frame, found, asked, variable)
    except ProtocolError as error:
        variable.value = error.message
    return variable


def describe(bridge: Bridge, frame: Frame, found: Found, asked: arguments.Formatted, body: bodies.Value) -> str:
    """Fills in the fields of `body` that every value has, and gives the text, whose field DAP names variously."""
    body.type = found.type
    if found.length and found.path is not None:
        kind = "table" if found.type == "DataFrame" and bridge.target.is_live else "value"
        container = Container(frame, kind, found.path, is_indexed=found.length > PAGE and kind == "value")
        body.variables_reference = bridge.references.containers.number(container)
        body.indexed_variables = found.length if container.is_indexed else None
    if asked.format and asked.format.hex and found.type == "int":
        with suppress(ValueError):  # A huge one is summarised.
            return hex(int(found.text))
    return found.text


async def look_up(bridge: Bridge, frame: Frame, path: str) -> Found:
    """The value that is stored at a path. It runs none of the program's code."""
    return Found.of(await bridge.target.read(Inspect(expr=path, count=1), frame), path.strip())


def _is_top(bridge: Bridge, frame: Frame) -> bool:
    return frame == Frame(bridge.target.stopped_thread)


def _is_assignable(container: Container, path: str) -> bool:
    """An assignment to `list(things)[2]` would succeed, in a copy."""
    if container.kind == "operands" or path == "__exception__":
        return False
    return not path.startswith(f"list({container.expr}")


def _note(name: str, value: str, reference: int = 0) -> bodies.Variable:
    return bodies.Variable(name=name, value=value, variables_reference=reference, presentation_hint=_READ_ONLY)


async def _children(bridge: Bridge, container: Container, start: int, count: int) -> tuple[list[_Named], int, bool]:
    if container.kind == "operands":
        return (await _operands(bridge, container.frame))[start : start + count], 0, False
    expr = "globals()" if container.kind == "globals" else container.expr
    rows, total, has_class = await _inspect(bridge, container.frame, expr, start, count)
    if container.kind == "globals":
        rows = sorted(((_as_global(name), found) for name, found in rows), key=lambda row: row[0].startswith("__"))
    elif container.kind == "locals" and not start and _is_top(bridge, container.frame):
        rows = [*await _outcome(bridge, container.frame), *rows]
    return rows, total, has_class and not container.is_indexed


async def _inspect(
    bridge: Bridge, frame: Frame, expr: str | None, start: int, count: int
) -> tuple[list[_Named], int, bool]:
    """The rows, how many there are in all, and whether the value's class has attributes or properties to show."""
    rows: list[_Named] = []
    has_class = False
    while True:
        asked = Inspect(expr=expr, start=start + len(rows), count=min(count - len(rows), PAGE), budget=_BUDGET)
        reply = await bridge.target.read(asked, frame)
        rows += [(child.name, Found.of(child, child.expr)) for child in reply.children]
        total = reply.length or 0
        has_class |= bool(reply.class_attributes or reply.properties)
        if not reply.children or len(rows) >= count or start + len(rows) >= total:
            return rows, total, has_class


def _as_global(key: str) -> str:
    """The variable's name, where `key` is its text as a key of `globals()`."""
    with suppress(ValueError, SyntaxError):
        return str(ast.literal_eval(key))
    return key


async def _outcome(bridge: Bridge, frame: Frame) -> list[_Named]:
    """Rows for the value that a step has just returned, and the exception that stopped the program."""
    state, rows = bridge.target.state, []
    if state.returned is not None:
        rows.append(("(return)", Found(state.returned)))
    if state.exception is not None:
        with suppress(ProtocolError):  # Only a live program has the object.
            rows.append(("(exception)", await look_up(bridge, frame, "__exception__")))
    return rows


async def _operands(bridge: Bridge, frame: Frame) -> list[_Named]:
    """The state has the texts, and tells an empty slot from None. A live program also has the values to open."""
    rows = [(str(index), Found(text)) for index, text in enumerate(bridge.target.state.stack or ())]
    with suppress(ProtocolError):
        live, _, _ = await _inspect(bridge, frame, "__stack__", 0, _MOST_AT_ONCE)
        if len(live) == len(rows):
            return [row if row[1].text == "<NULL>" else each for row, each in zip(rows, live, strict=True)]
    return rows


async def _heap_rows(bridge: Bridge, container: Container) -> list[bodies.Variable]:
    target, frame = bridge.target, container.frame
    if container.kind == "instances":
        reply = await target.read(
            Dump(what="heap", of=container.expr, count=_HEAP_SAMPLES, budget=_BUDGET, remember=False), frame
        )
        shown = [_note(row.held_by or "(no holder found)", row.value) for row in reply.objects or ()]
        others = reply.total.count - len(shown) if isinstance(reply.total, HeapTotal) else 0
        return [*shown, _note("…", f"{others:,} more")] if others else shown
    reply = await target.read(Dump(what="heap", count=_HEAP_TYPES, budget=_BUDGET, remember=False), frame)
    number = bridge.references.containers.number
    shown = []
    for row in reply.types or ():
        text = f"{row.count:,} object{'s' * (row.count != 1)}, {row.bytes:,} bytes"
        shown.append(_note(row.name, text, number(Container(frame, "instances", row.name))))
    if missing := reply.cut.get("types"):
        shown.append(_note("…", f"{missing} smaller types"))
    return shown
