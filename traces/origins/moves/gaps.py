"""Follows a NaN, None or NaT in an array or a data frame to the first line that had one.

The recorder notes each array's first missing value in each column, which we call a gap. A gap is followed through
library calls too, for as long as one of the operands had one already. Where none did, the gap began.
"""

import ast
from dataclasses import replace
from typing import Any

from langdebug.traces.format.records import MissingCells, ObjectChange, Store
from langdebug.traces.origins.moves.identity import object_at
from langdebug.traces.origins.moves.operands import note_choice, open_operands, operands_of
from langdebug.traces.origins.moves.stores import stored_operands
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.moves.variables import execution_of
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import is_literal
from langdebug.traces.origins.reading.timeline import Untraceable
from langdebug.traces.origins.reading.values import (
    CONTAINERS,
    UNKNOWN,
    is_array,
    is_definition,
    is_nan,
    parts_of,
    paths_to,
    same,
    shape_of,
)
from langdebug.traces.values.model import Object


def gap_in(value: Any, column: object = None) -> MissingCells | None:
    """An array's gap. In a data frame it is that of the column, if one is named."""
    gaps = (value.raw.missing or []) if is_array(value) else []
    return next((each for each in gaps if column is None or each.column is None or each.column == column), None)


def gap_text(gap: MissingCells) -> str:
    column = "" if gap.column is None else f"column {gap.column!r}, "
    return f"{column}row {gap.row}" + (f", and {gap.count - 1} more" if gap.count > 1 else "")


def follow_gap_in_place(trail: Trail, lead: Lead) -> Lead | None:
    """Goes to the change in place that gave the lead's array its gap. None if it has had the gap since it was made."""
    timeline, array = trail.timeline, lead.value
    stores: dict[int, int] = {}
    for write in timeline.writes_back(array.number, array.view.position):
        if isinstance(write.change, Store):
            stores[write.position] = write.change.ip
        if not isinstance(write.change, ObjectChange):
            continue
        before = object_at(timeline, array.number, write.position - 1)
        if before.shape == "unknown":
            break
        if gap_in(before, lead.column) is None:
            run = execution_of(timeline, write, f"`{lead.text}`")
            ip = next((ip for position, ip in stores.items() if run.start < position), None)
            node = None if ip is None else run.node_at(ip)
            operands = stored_operands(run, node)
            value = object_at(timeline, array.number, write.position)
            trail.hop("change", replace(lead, value=value), run, operands[0] if operands else node, Worth.WORK)
            if before.raw.missing is None:
                raise Untraceable("The recorder had not looked for missing values before this line.")
            return follow_gap_into(trail, replace(lead, run=run, value=value, path=()), operands)
    return None


def follow_gap_through(trail: Trail, lead: Lead) -> Lead:
    """For an operator, a library call, or a column or slice of an array."""
    node, column = lead.node, lead.column
    if isinstance(node, ast.Attribute | ast.Subscript) and is_array(owner := lead.run.value(node.value)):
        key = node.attr if isinstance(node, ast.Attribute) else lead.run.value(node.slice)
        column = next((each.column for each in owner.raw.missing or () if same(each.column, key)), column)
        return follow_gap_into(trail, replace(lead, column=column), [node.value])
    return follow_gap_into(trail, lead, operands_of(node))


def follow_gap_into(trail: Trail, lead: Lead, operands: list[ast.expr]) -> Lead:
    """Goes on with the operand that had a gap already, or ends the chain here."""
    run, gap = lead.run, gap_in(lead.value, lead.column)
    column = lead.column if gap is None or gap.column is None else gap.column
    known = [each for operand in operands for each in _known_parts(run, operand)]
    trail.count_as(Worth.WORK)
    arrays = [each for each in known if gap_in(run.value(each), column)]
    if arrays:
        note_choice(trail, run, arrays[0], arrays)
        value = run.value(arrays[0])
        found = gap_in(value, column)
        return Lead(run, arrays[0], value, follows_gap=True, column=found and found.column)
    # A column that had a gap and is gone may have been renamed, or have gone into this one.
    kept = [each.column for each in (lead.value.raw.missing if gap is not None else ())]
    gone = [
        (each, row)
        for each in known
        if gap_in(run.value(each))
        for row in run.value(each).raw.missing
        if row.column not in kept
    ]
    if gap is not None and gone:
        operand, row = max(gone, key=lambda each: (each[1].row == gap.row, each[1].count == gap.count))
        trail.note(f"Chose to follow column {row.column!r}, which had a missing value before.", is_choice=True)
        return Lead(run, operand, run.value(operand), follows_gap=True, column=row.column)
    for operand in known:
        value = run.value(operand)
        if is_nan(value):
            return lead.made_from(operand) if gap is None else _first_here(trail, gap, lead.made_from(operand))
        for wanted in (float("nan"), None) if gap is not None else (float("nan"),):
            if shape_of(value) in CONTAINERS and (paths := paths_to(value, wanted, depth=3)):
                return _first_here(trail, gap, Lead(run, operand, wanted, paths[0]))
    unseen = [each for each in open_operands(run, operands) if not _is_seen_in_full(run.value(each))]
    if unseen:
        raise Untraceable(f"The recording does not tell whether `{run.outline.text(unseen[0])}` had one already.")
    _first_here(trail, gap, lead)
    if len(operands) == 1 and is_literal(operands[0]) and not isinstance(trail.last.node, ast.Call):
        raise Origin("literal")
    if any(gap_in(run.value(each)) for each in known):
        raise Origin("library", "The operands had missing values only in other columns.")
    raise Origin("library", "No operand had one." if gap else "No operand had a NaN, so it was made here.")


def _first_here(trail: Trail, gap: MissingCells | None, lead: Lead) -> Lead:
    if gap is not None:
        trail.note(f"The first missing value is here: {gap_text(gap_in(trail.last.value, trail.last.column) or gap)}.")
        trail.count_as(Worth.CAUSE)
    return lead


def _is_seen_in_full(value: Any, depth: int = 3) -> bool:
    """Whether a missing value in it would have been found."""
    if is_array(value):
        return value.raw.missing is not None
    if shape_of(value) in CONTAINERS:
        is_whole = not isinstance(value, Object) or value.is_whole
        return is_whole and depth > 0 and all(_is_seen_in_full(each, depth - 1) for _, each in parts_of(value))
    return value is not UNKNOWN and shape_of(value) not in ("object", "unknown")


def _known_parts(run: Execution, node: ast.expr) -> list[ast.expr]:
    """The node if its value is known, and else the nearest of its operands whose values are."""
    value = run.value(node)
    if value is not UNKNOWN:
        return [] if is_definition(value) else [node]
    return [each for operand in operands_of(node) for each in _known_parts(run, operand)]
