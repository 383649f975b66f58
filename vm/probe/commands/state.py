"""The probe's part of a state line."""

from __future__ import annotations

from ..control.stacks import Selection, line_of, thread_names
from ..control.stops import AT_INSTRUCTION, ELSEWHERE
from ..cpython import layout
from ..cpython.bytecode import listing_of
from ..events.frame_trace import notes_of
from ..program.embedded import DJANGO_METHOD, spot_of, visible_variables
from ..values.attributes import is_a
from ..values.formatting import DEFAULT_LIMIT, describe
from .changes import Pause

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, TypedDict

    from ..control.run_state import RunState
    from ..control.stops import Entry
    from ..program.files import Files

    Json = dict[str, Any]

    # `vm/messages.py` describes these.
    class Call(TypedDict, total=False):
        function: str
        file: str
        line: int | None
        library: bool

    class CallTable(TypedDict):
        rows: list[Call]
        order: list[int]

    class Sight(TypedDict):
        state: Json
        calls: CallTable


_BYTES_PER_VALUE_CHARACTER = 68
_SMALLEST_ROW = 12
_OPERAND_LIMIT = 40
# The daemon cuts a line shorter, and marks that. This only keeps a line of megabytes off the channel.
_LONGEST_SOURCE = 1000


def value_limit(budget: int) -> int:
    """A larger budget shows more of each value."""
    return max(DEFAULT_LIMIT, budget // _BYTES_PER_VALUE_CHARACTER)


def stop_state(run: RunState) -> Sight:
    """The state of the stop that has just begun."""
    selection = Selection(run, {})
    stop = selection.stop
    sight = frame_state(run, selection, run.budget)
    state = sight["state"] = {**stop.fields, **sight["state"]}
    notes = notes_of(selection.frame) if selection.entries and selection.is_settled else None
    if notes is not None:
        before = notes.get("last_pause")
        notes["last_pause"] = pause = Pause(selection.frame, state["locals"], value_limit(run.budget))
        state.update(pause.differences_from(before) if before else {})
    # These parts are loaded only when they are needed, to keep the start quick.
    if stop.error is not None and state.get("exception", {}).keys() & {"cause", "context", "members"}:
        from .raised import add_frames

        add_frames(state["exception"], stop.error, run.files, {id(entry[0]) for entry in selection.entries})
    if is_a(stop.error, RecursionError):
        from .recursion import summarise_recursion

        recursion = summarise_recursion(selection.entries, run.files)
        state.update({"recursion": recursion} if recursion else {})
    if state["reason"] in ("pause", "timeout") and not state.get("idle"):
        from .raised import dead_tasks
        from .waits import folded_waiters

        state.update(folded_waiters(run), swallowed=dead_tasks(run.files))
    return sight


def frame_state(run: RunState, selection: Selection, budget: int) -> Sight:
    """What is to be seen in the selected frame. The daemon works out the place and the call stack from `calls`."""
    state: Json = {"task": selection.task} if selection.task else {"thread": thread_names(run).get(selection.thread)}
    if selection.is_blocked:
        state["blocked"] = True
    if selection.number:
        state["frame"] = selection.number
    if selection.entries or selection.number:
        frame, offset, _ = selection.entry
        spot, listing = spot_of(frame, line_of(selection.entry), run.files), listing_of(frame.f_code)
        ip, operands = listing.instruction_at(offset), operands_of(selection)
        source = spot.source
        run.files.warn_if_edited(spot.file)
        state.update(source=source and source[:_LONGEST_SOURCE], ip=ip, op=listing.ops[ip])
        state["stack"] = None if operands is None else [_operand(each) for each in operands]
        state.update(locals_fields(frame, selection.is_settled, budget))
    return {"state": state, "calls": stack_table(selection.entries, run.files)}


def operands_of(selection: Selection) -> list[Any] | None:
    """The selected frame's operand stack, bottom first. None where it cannot be read."""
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


def locals_fields(frame: FrameType, is_settled: bool, budget: int) -> Json:
    """`locals`, and `cut` if there are more than the budget could ever hold."""
    variables = list(visible_variables(frame, is_settled).items())
    most, limit = budget // _SMALLEST_ROW, value_limit(budget)
    fields: Json = {"locals": {name: describe(value, limit) for name, value in variables[:most]}}
    if len(variables) > most:
        fields["cut"] = {"locals": len(variables) - most}
    return fields


def frame_row(entry: Entry, files: Files) -> Call:
    """Where one frame is."""
    spot = spot_of(entry[0], line_of(entry), files)
    row: Call = {"function": spot.function, "file": spot.file.shown, "line": spot.line}
    if not spot.file.is_project:
        row["library"] = True
    return row


def stack_table(entries: list[Entry], files: Files) -> CallTable:
    """Each distinct row once, and which one each frame is, so that a deep stack costs little. The daemon folds it."""
    rows: list[Call] = []
    numbers: dict[tuple[int, int], int] = {}
    order = []
    code, offset, number = None, -1, 0
    for entry in entries:
        if entry[1] != offset or entry[0].f_code is not code:
            code, offset = entry[0].f_code, entry[1]
            # Each frame of Django's one method is at a tag of its own.
            number = numbers.setdefault((id(entry[0] if code.co_name == DJANGO_METHOD else code), offset), len(rows))
            if number == len(rows):
                rows.append(frame_row(entry, files))
        order.append(number)
    return {"rows": rows, "order": order}
