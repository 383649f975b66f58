"""The probe's part of a state line."""

from __future__ import annotations

from _functools import partial  # type: ignore[import-not-found]

from ..control.stacks import Selection, line_of, thread_names
from ..control.stops import AT_INSTRUCTION, ELSEWHERE
from ..cpython import layout
from ..cpython.bytecode import listing_of
from ..cpython.variables import shown_variables
from ..values.attributes import is_a
from ..values.formatting import DEFAULT_LIMIT, describe
from .recursion import summarise_recursion
from .waits import fold_alike, task_rows, thread_rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ..control.stops import Entry
    from ..probe import Probe
    from ..program.files import Files

_BYTES_PER_VALUE_CHARACTER = 68
_SMALLEST_ROW = 12
_OPERAND_LIMIT = 40
_LONGEST_SOURCE = 200


def value_limit(budget: int) -> int:
    """A larger budget shows more of each value."""
    return max(DEFAULT_LIMIT, budget // _BYTES_PER_VALUE_CHARACTER)


def stop_state(probe: Probe) -> dict[str, Any]:
    """The state of the stop that has just begun."""
    selection = Selection(probe, {})
    stop = selection.stop
    state = {**stop.fields, **frame_state(probe, selection, probe.budget)}
    if selection.entries and selection.is_settled:
        changed = _changed(probe, selection.frame, state["locals"])
        if changed:
            state["changed"] = changed
    if is_a(stop.error, RecursionError):
        state["recursion"] = summarise_recursion(selection.entries, probe.files)
    if state["reason"] in ("pause", "timeout"):
        state["threads"] = fold_alike(thread_rows(probe))
        state["tasks"] = fold_alike(task_rows(probe)) or None
    for name in ("recursion", "tasks"):
        if name in state and state[name] is None:
            del state[name]
    return state


def frame_state(probe: Probe, selection: Selection, budget: int) -> dict[str, Any]:
    state: dict[str, Any] = {"thread": thread_names(probe).get(selection.thread)}
    if selection.task is not None:
        state = {"task": selection.task}
    if selection.is_blocked:
        state["blocked"] = True
    if not selection.entries and not selection.number:
        unknown = dict.fromkeys(("line", "ip", "op", "stack", "locals"))
        return {**state, **unknown, "registers": {"ip": None, "sp": None, "depth": 0}, **stack_table([], probe.files)}
    frame, offset, _ = selection.entry
    file, line, listing = probe.files.of_frame(frame), line_of(selection.entry), listing_of(frame.f_code)
    ip = listing.instruction_at(offset)
    source = file.line(line)
    probe.warn_if_stale(file)
    operands = operands_of(selection)
    stack = None if operands is None else [_operand(each) for each in operands]
    if selection.number:
        state["frame"] = selection.number
    state.update(file=file.shown, line=line, function=frame.f_code.co_name)
    if source:
        state["source"] = source if len(source) <= _LONGEST_SOURCE else source[:_LONGEST_SOURCE] + "…"
    state.update(ip=ip, op=listing.ops[ip], stack=stack)
    state["registers"] = {"ip": ip, "sp": None if stack is None else len(stack), "depth": len(selection.entries)}
    state.update(stack_table(selection.entries, probe.files))
    state.update(locals_fields(frame, selection.is_settled, budget))
    return state


def operands_of(selection: Selection) -> list[Any] | None:
    if selection.where == ELSEWHERE:
        return None
    frame, height = selection.frame, None
    if selection.where == AT_INSTRUCTION and layout.NEEDS_DERIVED_HEIGHT:
        height = listing_of(frame.f_code).height(frame.f_lasti)
        if height is None:
            return None
    return layout.operand_stack(frame, height)


def _operand(value: object) -> str:
    return "<NULL>" if value is layout.EMPTY else describe(value, _OPERAND_LIMIT)


def locals_fields(frame: FrameType, is_settled: bool, budget: int) -> dict[str, Any]:
    """`locals`, and `cut` if there are more than the budget could ever hold."""
    variables = list(shown_variables(frame, is_settled).items())
    most, limit = budget // _SMALLEST_ROW, value_limit(budget)
    fields: dict[str, Any] = {"locals": {name: describe(value, limit) for name, value in variables[:most]}}
    if len(variables) > most:
        fields["cut"] = {"locals": len(variables) - most}
    return fields


def frame_row(entry: Entry, files: Files) -> dict[str, Any]:
    file = files.of_frame(entry[0])
    row: dict[str, Any] = {"function": entry[0].f_code.co_name, "file": file.shown, "line": line_of(entry)}
    if not file.is_project:
        row["library"] = True
    return row


def stack_table(entries: list[Entry], files: Files) -> dict[str, Any]:
    """Each distinct row once, and which one each frame is, so that a deep stack costs little. The daemon folds it."""
    rows: list[dict[str, Any]] = []
    numbers: dict[tuple[int, int], int] = {}
    order = []
    code, offset, number = None, -1, 0
    for entry in entries:
        if entry[1] != offset or entry[0].f_code is not code:
            code, offset = entry[0].f_code, entry[1]
            number = numbers.setdefault((id(code), offset), len(rows))
            if number == len(rows):
                rows.append(frame_row(entry, files))
        order.append(number)
    return {"call_stack": {"rows": rows, "order": order}}


def _changed(probe: Probe, frame: FrameType, texts: dict[str, str]) -> list[str]:
    """What differs from this frame's last pause.

    That pause is remembered on the frame's trace function: it is the one place that lives and dies with the frame.
    """
    function: Any = frame.f_trace
    if type(function) is not partial:
        if function is not None and function is not getattr(probe.tracer.source, "local", None):
            return []  # Another tracer has it.
        function = frame.f_trace = partial(function or _no_tracing)
    before, limit = getattr(function, "last_pause", (None, 0))
    function.last_pause = texts, value_limit(probe.budget)
    if before is not None and limit != value_limit(probe.budget):
        variables = shown_variables(frame)
        texts = {name: describe(variables[name], limit) for name in texts}
    return [] if before is None else [name for name, text in texts.items() if before.get(name) != text]


def _no_tracing(frame: FrameType, event: str, arg: object) -> None:
    """Stands in where the event source is not `sys.settrace`."""
