"""The commands that look at a stopped program and run none of its code."""

from __future__ import annotations

from types import FunctionType, ModuleType

from langdebug.protocol.rules.paging import SMALLEST_ROW, page_of, page_of_source
from langdebug.protocol.rules.places import PlaceRules
from langdebug.protocol.rules.waiters import fold_alike

from ..control.stacks import Selection, line_of
from ..cpython import layout
from ..cpython.bytecode import listing_of
from ..cpython.variables import variables_of
from ..errors import Refused
from ..program.embedded import spot_of, template_variables, visible_variables
from ..program.paths import Scope, attribute_path, child_count, children, class_members
from ..values.attributes import class_dict, class_mro, is_a, stored_attributes, type_name
from ..values.containers import Verbatim, View
from ..values.formatting import describe
from ..values.parts import parts_of
from .state import frame_row, frame_state, locals_fields, operands_of, stack_table, value_limit
from .waits import waiters_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..control.run_state import RunState
    from ..message_types import (
        Backtrace,
        Complete,
        Completion,
        Cut,
        Disassembly,
        FrameLocals,
        InFrame,
        Inspect,
        Instruction,
        Json,
        Paged,
        Parts,
        ShowSource,
        SourceLine,
        SourcePage,
        Value,
    )
    from ..program.places import Places
    from .state import Sight

_NESTED_CHILDREN = 10
_INSTRUCTIONS_BEFORE = 10


def page(request: Paged | Json, total: int, name: str, start: int | None = None) -> tuple[slice, Cut]:
    """Which rows to make, and the reply's `cut` for those after them."""
    start = request["start"] if start is None else start
    chosen = page_of(total, start, request.get("count"), request["budget"])
    return chosen.rows, {"cut": chosen.cut(name)} if chosen.missing else {}


def scope_of(selection: Selection) -> Scope:
    """The names that a path may start with in the selected frame."""
    frame = selection.frame
    variables = {**selection.stop.scratch, **variables_of(frame, selection.is_settled)}
    variables.update(template_variables(frame) or {})
    operands = operands_of(selection)
    if operands is not None:
        variables["__stack__"] = [None if each is layout.EMPTY else each for each in operands]
    if selection.stop.error is not None:
        variables["__exception__"] = selection.stop.error
    return Scope(variables, frame.f_globals, frame.f_builtins)


def state(run: RunState, request: InFrame) -> Sight:
    return frame_state(run, Selection(run, request), request["budget"])


def backtrace(run: RunState, request: Backtrace) -> Json:
    """A page of frames or, for the daemon to fold, all of them."""
    selection = Selection(run, request)
    total = len(selection.entries)
    if request["fold"]:
        return {"calls": stack_table(selection.entries, run.files)}
    rows, cut = page(request, total, "frames")
    frames = [{"frame": number, **frame_row(selection.entries[number], run.files)} for number in range(total)[rows]]
    return {"frames": frames, "total": total, **cut}


def frame_locals(run: RunState, request: FrameLocals) -> Json:
    """For `backtrace` with `locals`, once the daemon knows which frames are left after folding."""
    selection = Selection(run, request)
    entries = [selection.entries[number] for number in request["frames"]]
    return {
        "frames": [
            {
                "source": spot_of(entry[0], line_of(entry), run.files).source,
                **locals_fields(entry[0], selection.is_settled, request["budget"]),
            }
            for entry in entries
        ]
    }


def inspect(run: RunState, request: Inspect) -> Parts:
    """A value and a page of its parts or, without `expr`, a page of the frame's variables."""
    selection = Selection(run, request)
    path, limit = request.get("expr"), value_limit(request["budget"])
    room = [request["budget"] // SMALLEST_ROW]
    if path is None:
        variables = list(visible_variables(selection.frame, selection.is_settled).items())
        rows, cut = page(request, len(variables), "children")
        found = [(name, name, value) for name, value in variables[rows]]
        return {
            "length": len(variables),
            "children": _rows(found, request["depth"], limit, room),
            "cut": cut.get("cut", {}),
        }
    value = scope_of(selection).follow(path)
    total = child_count(value)
    rows, cut = page(request, total, "children")
    found = children(value, path.strip(), rows.start, rows.stop - rows.start)
    # Where there are no children, the value is all there is to see.
    text = describe(value, limit if total else request["budget"] // 2)
    reply: Parts = {"value": text, "value_type": _type_of(value), "length": total, "cut": cut.get("cut", {})}
    reply["children"] = _rows(found, request["depth"], limit, room)
    parts = parts_of(value)
    if parts is not None and parts.shape is not None:
        reply["shape"] = parts.shape
    if not rows.start:
        inherited, reply["properties"] = class_members(value)
        found = [(name, attribute_path(path.strip(), name), member) for name, member in inherited.items()]
        reply["class_attributes"] = _rows(found, 1, limit, room)
    return reply


def _type_of(value: object) -> str:
    return value.kind if type(value) is View else "scalar" if type(value) is Verbatim else type_name(value)


def _rows(found: list[tuple[str, str, Any]], depth: int, limit: int, room: list[int]) -> list[Value]:
    rows = []
    room[0] -= len(found)
    for name, path, value in found:
        row: Value = {"name": name, "value": describe(value, limit), "value_type": _type_of(value), "expr": path}
        count = child_count(value)
        if count:
            row["length"] = count
            if depth > 1 and room[0] > 0 and not is_a(value, (type, ModuleType, FunctionType)):
                row["children"] = _rows(children(value, path, 0, _NESTED_CHILDREN), depth - 1, limit, room)
        rows.append(row)
    return rows


def complete(run: RunState, request: Complete) -> dict[str, list[Completion]]:
    """The names that could finish the path at the end of `text`."""
    scope = scope_of(Selection(run, request))
    text = request["text"]
    start, depth = len(text), 0
    while start and (depth or text[start - 1] in "._]" or text[start - 1].isalnum()):
        start -= 1
        depth += {"]": 1, "[": -1}.get(text[start], 0)
    path, dot, prefix = text[start:].rpartition(".")
    names: dict[str, Any] = {}
    if dot:
        try:
            value = scope.follow(path)
        except Refused:
            return {"completions": []}
        for base in reversed(class_mro(value if is_a(value, type) else type(value))):
            names.update(class_dict(base))
        names.update(stored_attributes(value))
    else:
        for space in reversed(scope.spaces[:-1]):
            names.update(space)
    matching = [name for name in names if type(name) is str and name.isidentifier() and name.startswith(prefix)]
    shown = sorted(name for name in matching if prefix or not name.startswith("_"))
    return {"completions": [{"name": name, "kind": kind_of(names[name])} for name in shown]}


def kind_of(value: object) -> str:
    if is_a(value, type):
        return "class"
    if is_a(value, ModuleType):
        return "module"
    return "property" if is_a(value, property) else "function" if callable(value) else "variable"


def source(run: RunState, places: Places, request: ShowSource) -> SourcePage:
    """The lines around a place or, without one, around the selected frame's line."""
    place = request.get("place") or {}
    line: int | None = place.get("line")
    lines: list[str] = []
    if "text" in place or "function" in place:
        locations = places.locate(place)
        if not locations:
            name, names = place["function"], places.function_names()
            raise Refused("no_such_function", f"No known file defines `{name}`.", "Use `module:function`.", name, names)
        file, line = run.files.shown_as(locations[0]["file"]), locations[0]["line"]
    elif "file" in place:
        file = places.find_file(place["file"])
    else:
        entry = Selection(run, request).entry
        spot = spot_of(entry[0], line_of(entry), run.files)
        file, line, lines = spot.file, line or spot.line, spot.lines()
    lines = lines or file.lines()
    if not lines and (file.is_stale or file.path.startswith("<")):
        problem = "was edited after the program loaded it" if file.is_stale else "is not a file"
        raise Refused("no_such_file", f"{file.shown} {problem}.", "`disassemble` shows the code that runs.")
    PlaceRules(Refused).check_line(file.shown, line or 1, len(lines))
    chosen = page_of_source(
        len(lines), line, request["context"], request["start"], request.get("count"), request["budget"]
    )
    shown: list[SourceLine] = [{"line": index + 1, "text": lines[index]} for index in range(len(lines))[chosen.rows]]
    cut: Cut = {"cut": chosen.cut("lines")} if chosen.missing else {}
    return {"file": file.shown, "line": line, "lines": shown, "total": len(lines), **cut}


def disassemble(run: RunState, request: Paged) -> Disassembly:
    """A page of the selected frame's instructions. A long function is shown from near where it stands."""
    import dis

    frame, offset, _ = Selection(run, request).entry
    listing = listing_of(frame.f_code)
    ip, instructions = listing.instruction_at(offset), list(dis.get_instructions(frame.f_code))
    start = request["start"]
    if not start and not request.get("count") and len(instructions) * 2 * SMALLEST_ROW > request["budget"]:
        start = max(list(listing.ops).index(ip) - _INSTRUCTIONS_BEFORE, 0)
    rows, cut = page(request, len(instructions), "instructions", start)
    shown = []
    for each in instructions[rows]:
        row: Instruction = {"ip": each.offset, "op": each.opname}
        if each.arg is not None:
            row["arg"] = (
                describe(each.argval) if type(each.argval) is type(frame.f_code) else each.argrepr or str(each.arg)
            )
        row["line"] = listing.lines.get(each.offset)
        shown.append(row)
    return {
        "function": frame.f_code.co_name,
        "file": run.files.of_frame(frame).shown,
        "ip": ip,
        "start": start,
        "instructions": shown,
        "total": len(instructions),
        **cut,
    }


def threads(run: RunState, request: Paged) -> Json:
    """A page of threads and one of tasks, and the groups of those that wait in the same place."""
    Selection(run, request)
    reply: Json = {}
    groups = []
    thread_rows, task_rows, reply["deadlocks"] = waiters_of(run)
    for name, found in (("threads", thread_rows), ("tasks", task_rows)):
        rows, cut = page(request, len(found), name)
        if found:
            reply[name] = found[rows]
        if cut:
            reply.setdefault("cut", {}).update(cut["cut"])
        groups += fold_alike(found)
    if any("repeat" in row for row in groups) and not request.get("start") and not request.get("count"):
        reply["groups"] = groups
    return reply
