"""Scopes and their variables. Listing them runs none of the program's code."""

import ast
from contextlib import suppress
from dataclasses import replace

from langdebug.dap.messages import arguments
from langdebug.dap.server.editor.connection import without_none
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Container, Frame
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

# A value with more children is offered in pages.
PAGE = 100
# Without paging, a last row leads to those after this many.
_MOST_AT_ONCE = 1000
# Room for a page, with values of a few hundred characters.
_BUDGET = 1 << 16
_HEAP_TYPES = 50
_HEAP_SAMPLES = 20
_READ_ONLY = {"attributes": ["readOnly"]}


async def scopes(bridge: Bridge, given: arguments.OfFrame) -> Json:
    frame, target = bridge.frame(given.frame_id), bridge.target

    def scope(name: str, kind: str, **fields: object) -> Json:
        reference = bridge.references.containers.number(Container(frame, kind))
        return {"name": name, "variablesReference": reference, "expensive": False, **fields}

    found = [scope("Locals", "locals", presentationHint="locals")]
    if target.is_python or target.is_trace:
        found.append(scope("Globals", "globals"))
    if _is_top(bridge, frame) and target.state["stack"] is not None:
        found.append(scope("Operand stack", "operands", presentationHint="registers"))
    if target.is_python and not target.state.get("past"):
        found.append(scope("Heap", "heap", expensive=True))
    return {"scopes": found}


async def variables(bridge: Bridge, given: arguments.Variables) -> Json:
    container = bridge.references.containers[given.variables_reference]
    if given.filter == ("named" if container.is_indexed else "indexed"):
        return {"variables": []}
    start, count = container.skipped + given.start, given.count or _MOST_AT_ONCE
    if container.kind in ("heap", "instances"):
        return {"variables": (await _heap_rows(bridge, container))[start : start + count]}
    rows, total = await _children(bridge, container, start, count)
    shown = []
    for row in rows:
        is_assignable = _is_assignable(container, row)
        if is_assignable:
            bridge.references.paths[given.variables_reference, row["name"]] = row["expr"]
        path = row.get("expr", "__value")
        extra = {"evaluateName": None if path.startswith("__value") else path}
        extra["presentationHint"] = None if is_assignable else _READ_ONLY
        shown.append({"name": row["name"], **describe(bridge, container.frame, row, given), **without_none(extra)})
    if not given.count and start + count < total:
        rest = bridge.references.containers.number(replace(container, skipped=start + count, is_indexed=False))
        shown.append(_note("…", f"{total - start - count} more", rest))
    return {"variables": shown}


def describe(bridge: Bridge, frame: Frame, row: Json, asked: arguments.Formatted) -> Json:
    """The fields that a variable, an evaluation and an assignment share."""
    text, length = row["value"], row.get("length")
    if asked.format.hex and row.get("value_type") == "int":
        with suppress(ValueError):  # A huge one is summarised.
            text = hex(int(text))
    fields = {"value": text, "type": row.get("value_type"), "variablesReference": 0}
    if length and "expr" in row:
        container = Container(frame, "value", row["expr"], is_indexed=length > PAGE)
        fields["variablesReference"] = bridge.references.containers.number(container)
        fields["indexedVariables"] = length if container.is_indexed else None
    return without_none(fields)


def _is_top(bridge: Bridge, frame: Frame) -> bool:
    return frame == Frame(bridge.target.stopped_thread)


def _is_assignable(container: Container, row: Json) -> bool:
    """An assignment to `list(things)[2]` would succeed, in a copy."""
    path = row.get("expr")
    if path is None or container.kind == "operands" or path == "__exception__":
        return False
    return not path.startswith(f"list({container.expr}")


def _note(name: str, value: str, reference: int = 0) -> Json:
    return {"name": name, "value": value, "variablesReference": reference, "presentationHint": _READ_ONLY}


async def _children(bridge: Bridge, container: Container, start: int, count: int) -> tuple[list[Json], int]:
    if container.kind == "operands":
        return (await _operands(bridge, container.frame))[start : start + count], 0
    expr = "globals()" if container.kind == "globals" else container.expr
    rows, total = await _inspect(bridge, container.frame, expr, start, count)
    if container.kind == "globals":
        rows = sorted(map(_as_global, rows), key=lambda row: row["name"].startswith("__"))
    elif container.kind == "locals" and not start and _is_top(bridge, container.frame):
        rows = [*await _outcome(bridge, container.frame), *rows]
    return rows, total


async def _inspect(bridge: Bridge, frame: Frame, expr: str | None, start: int, count: int) -> tuple[list[Json], int]:
    rows: list[Json] = []
    while True:
        paging = {"start": start + len(rows), "count": min(count - len(rows), PAGE)}
        reply = await bridge.target.read("inspect", frame, expr=expr, **paging, budget=_BUDGET)
        page, total = reply.get("children", []), reply.get("length") or 0
        rows += page
        if not page or len(rows) >= count or start + len(rows) >= total:
            return rows, total


def _as_global(row: Json) -> Json:
    """Named as a variable, not as a key of `globals()`."""
    with suppress(ValueError, SyntaxError):
        return {**row, "name": str(ast.literal_eval(row["name"]))}
    return row


async def _outcome(bridge: Bridge, frame: Frame) -> list[Json]:
    """Rows for the value that a step has just returned, and the exception that stopped the program."""
    state, rows = bridge.target.state, []
    if "returned" in state:
        rows.append({"name": "(return)", "value": state["returned"]})
    if "exception" in state:
        with suppress(ProtocolError):  # Only a live program has the object.
            found = await bridge.target.read("inspect", frame, expr="__exception__", count=1)
            rows.append({**found, "name": "(exception)", "expr": "__exception__"})
    return rows


async def _operands(bridge: Bridge, frame: Frame) -> list[Json]:
    """The state has the texts, and tells an empty slot from None. A live program also has the values to open."""
    rows = [{"name": str(index), "value": text} for index, text in enumerate(bridge.target.state["stack"])]
    with suppress(ProtocolError):
        live, _ = await _inspect(bridge, frame, "__stack__", 0, _MOST_AT_ONCE)
        if len(live) == len(rows):
            return [row if row["value"] == "<NULL>" else each for row, each in zip(rows, live, strict=True)]
    return rows


async def _heap_rows(bridge: Bridge, container: Container) -> list[Json]:
    target, frame = bridge.target, container.frame
    if container.kind == "instances":
        reply = await target.read("dump", frame, what="heap", of=container.expr, count=_HEAP_SAMPLES, budget=_BUDGET)
        shown = [_note(row["held_by"] or "(no holder found)", row["value"]) for row in reply["objects"]]
        others = reply["total"]["count"] - len(shown)
        return [*shown, _note("…", f"{others:,} more")] if others else shown
    reply = await target.read("dump", frame, what="heap", count=_HEAP_TYPES, budget=_BUDGET)
    number = bridge.references.containers.number
    shown = []
    for row in reply["types"]:
        text = f"{row['count']:,} object{'s' * (row['count'] != 1)}, {row['bytes']:,} bytes"
        shown.append(_note(row["name"], text, number(Container(frame, "instances", row["name"]))))
    if missing := reply.get("cut", {}).get("types"):
        shown.append(_note("…", f"{missing} smaller types"))
    return shown
