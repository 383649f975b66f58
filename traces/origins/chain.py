"""Follows a lead until it ends, and picks the steps that are worth showing.

A chain is a walk backwards along one path of the data flow. Each move (see `expressions.py`) either stays within a
statement, going from an expression to its operand, or hops to the statement that made that operand's value. A move
checks that the value is still the one that is being followed, and the chain stops, saying why, where it cannot tell.

A literal seldom explains itself: `return None` is only as wrong as the branch that led to it. So from a literal that a
branch chose, the chain goes on through that branch's condition.
"""

import ast
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from langdebug.protocol.replies.origins import EndKind, Step
from langdebug.traces.origins.branches import guard_of, outcome_of, statement_around
from langdebug.traces.origins.control import chooser_of, follow_turn
from langdebug.traces.origins.moves.expressions import advance
from langdebug.traces.origins.moves.gaps import gap_in, gap_text
from langdebug.traces.origins.moves.operands import shown_operands
from langdebug.traces.origins.moves.trail import Hop, Lead, Origin, Place, Trail, Worth
from langdebug.traces.origins.not_run import follow_unused_setter, unused_setter
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.timeline import Untraceable
from langdebug.traces.origins.reading.values import UNKNOWN, is_array
from langdebug.traces.values.formatting import show

MOST_STEPS = 8
_MOST_MOVES = 400
_MOST_CHOOSERS = 2
_FAULTS = (LookupError, TypeError, ValueError, AttributeError, AssertionError, StopIteration, RecursionError)


def chain_from(trail: Trail, begin: Callable[[], Lead], room: int) -> list[Step]:
    """`begin` notes the first hops and gives the first lead. `room` is how many characters a value may take."""
    first_origin = 0
    for choosers_left in reversed(range(_MOST_CHOOSERS + 1)):
        end, note = _follow(trail, begin)
        if not trail.hops:
            return []
        trail.last.notes += filter(None, [note])
        trail.last.worth = Worth.CAUSE
        first_origin = first_origin or len(trail.hops)
        is_plain = (end == "literal" and not note) or (
            end == "default" and trail.last.kind == "return" and trail.last.value is None
        )
        chooser = _chooser(trail) if is_plain and choosers_left else None
        if chooser is None:
            break
        begin = chooser
    hops = trail.hops
    if hops[0].kind == "use" and not hops[0].notes and hops[1:]:  # The question itself is no step of its answer.
        hops, first_origin = hops[1:], first_origin - 1
    steps = [_step(hop, skipped, room) for hop, skipped in _shown(hops, first_origin)]
    steps[-1].end = end
    for step, following in pairwise(steps):
        if following.kind == "branch" and step.when and step.when.startswith(f"`{following.expr}`"):
            step.when = None
    return steps


def _follow(trail: Trail, begin: Callable[[], Lead]) -> tuple[EndKind, str | None]:
    try:
        lead = begin()
        for _ in range(_MOST_MOVES):
            lead = advance(trail, lead)
    except Origin as origin:
        return origin.kind, origin.note
    except Untraceable as problem:
        return "unknown", str(problem)
    except _FAULTS as fault:  # The steps so far still hold, and so does the rest of the reply.
        return "unknown", f"langdebug failed to go on, with {fault!r:.200}. Please report this."
    return "unknown", "It goes further back than one answer does. Ask again from this position."


def _chooser(trail: Trail) -> Callable[[], Lead] | None:
    hop = trail.last
    try:
        if (setter := unused_setter(trail.timeline, hop)) is not None:
            return partial(follow_unused_setter, trail, setter)
        turn = chooser_of(hop)
    except Untraceable:
        return None
    if turn is None and hop.condition is not None:
        return partial(_follow_condition, trail, hop.condition)
    is_new = turn is not None and all(
        getattr(each.run, "start", None) != turn.run.start or each.kind != "branch" for each in trail.hops
    )
    return partial(follow_turn, trail, turn) if turn is not None and is_new else None


def _follow_condition(trail: Trail, condition: Lead) -> Lead:
    value = UNKNOWN if condition.truth is None else condition.truth
    trail.add(Hop("branch", condition.text, value, condition.run, condition.node, Worth.CAUSE))
    return condition


def _shown(hops: list[Hop], first_origin: int) -> list[tuple[Hop, int]]:
    """The hops to show, each with how many were left out before it. The first and the last always are."""
    told = [index for index, hop in enumerate(hops) if hop.worth > Worth.COPY or index in (0, len(hops) - 1)]
    told = [0, *(index for before, index in pairwise(told) if not _repeats(hops[index], hops[before]))]
    # The last round of a loop or a recursion stands for all.
    firsts = {_site(hops[index]): index for index in reversed(told)}
    kept = [index for index in told if firsts[_site(hops[index])] == index or hops[index].worth == Worth.CAUSE]

    def importance(index: int) -> tuple[bool, int, int]:
        # What lies behind a branch matters less than the value's own way, and the middle less than the ends.
        worth = hops[index].worth - 2 * (index >= first_origin and hops[index].worth < Worth.CAUSE)
        return index in (0, len(hops) - 1, first_origin - 1), worth, -min(index, abs(first_origin - index))

    kept = sorted(sorted(kept, key=importance)[-MOST_STEPS:])
    return [
        (hops[index], told.index(index) - told.index(before) - 1 if index else 0)
        for before, index in zip([0, *kept], kept, strict=False)
    ]


def _repeats(hop: Hop, before: Hop) -> bool:
    """Whether it has the same value on the same line as the step before it, and nothing else to say."""
    is_silent = not hop.notes and hop.worth < Worth.CAUSE and hop.condition is None and before.kind != "raise"
    return is_silent and hop.identity is before.identity and _place(hop)[:2] == _place(before)[:2]


def _place(hop: Hop) -> Place:
    run = hop.run
    if not isinstance(run, Execution):
        return run
    line, source = run.outline.excerpt(run.unit, hop.node if hop.kind == "raise" else hop.focus or hop.node)
    return Place(run.code.file, line, run.function, source)


def _site(hop: Hop) -> tuple[object, ...]:
    return (hop.kind, hop.run.unit if isinstance(hop.run, Execution) else hop.run)


def _step(hop: Hop, skipped: int, room: int) -> Step:
    run = hop.run
    notes = list(hop.notes)
    if hop.shows_gap and (gap := gap_in(hop.value, hop.column)) and not any(gap_text(gap) in each for each in notes):
        notes.insert(0, f"It has a missing value at {gap_text(gap)}.")
    file, line, function, source = _place(hop)
    step = Step(kind=hop.kind, expr=hop.expr, file=file, line=line, function=function, source=source)
    step.value = None if hop.value is UNKNOWN else _shown_value(hop.value, room)
    step.note, step.chose, step.skipped = " ".join(notes) or None, hop.has_choice, skipped
    if isinstance(run, Execution):
        step.position = run.start
        try:
            operands = shown_operands(run, hop.node, hop.kind == "branch") if hop.node else {}
            step.values = {text: _shown_value(value, room // 2) for text, value in operands.items()}
            step.when = _when(hop, run)
        except Untraceable:  # These only add to a step that stands without them.
            pass
    return step


def _shown_value(value: Any, room: int) -> str:
    """An array's first cells say little, and its summary is long."""
    return show(value, room // 2 if is_array(value) else room)


def _when(hop: Hop, run: Execution) -> str | None:
    if hop.condition is not None:
        return f"`{hop.condition.text}` was {str(hop.condition.truth).lower()}"
    statement = statement_around(run.outline, hop.node) if hop.node else None
    guard = guard_of(run, statement) if statement and hop.kind not in ("use", "raise", "branch") else None
    if guard is None or not isinstance(guard.header, ast.If):
        return None
    truth = outcome_of(guard.run, guard.header)
    return None if truth is None else f"`{run.outline.text(guard.header.test)}` was {str(truth).lower()}"
