"""Finds the branch that led to a statement, and the point at which control turned away from one that did not run.

On the way to a statement, control passes the header of each block around it, and each statement that stands before it
in those blocks. The last of these that ran shows how near it came. If that is a header, its branch went the other way.
If it is a statement, control left from inside it: by a `return`, `break`, `continue` or exception.
"""

import ast
from collections.abc import Callable, Iterator
from itertools import islice
from types import UnionType
from typing import NamedTuple

from langdebug.traces.format.records import Line
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import Function, Outline, Statement, blocks_of, lines_of
from langdebug.traces.origins.reading.timeline import Event
from langdebug.traces.origins.reading.values import truth_of
from langdebug.traces.store.keys import line_key

# Gives the latest line records within a range of lines, the last first.
Sightings = Callable[[range], Iterator[Event]]
_MOST_CLEAN_UP = 50
_NEAR_LINES = 8
_Guard = ast.If | ast.ExceptHandler | ast.match_case


class Turn(NamedTuple):
    """Where control turned. `header` is the statement whose branch did it, or None if `run` left its block."""

    run: Execution
    header: Statement | None


def outcome_of(run: Execution, header: ast.If | ast.While) -> bool | None:
    """Whether the condition held. The next line tells, unless the body is on the same one."""
    first, last = header.body[0].lineno, header.body[-1].end_lineno or 0
    if first > run.unit.last and run.failure is None and run.has_finished:
        return first <= (run.next_line or 0) <= last
    return truth_of(run.value(header.test))


def statement_around(outline: Outline, node: ast.AST) -> Statement | None:
    return next((each for each in (node, *outline.ancestors(node)) if isinstance(each, Statement)), None)


def sightings_in_frame(run: Execution, floor: int, last: int) -> Sightings:
    """Of the execution's own frame, between two positions."""

    def sightings(lines: range) -> Iterator[Event]:
        for event in run.timeline.own_events_back(run.frame, last, [line_key(run.code, line) for line in lines]):
            if event.position < floor:
                return
            if isinstance(event.record, Line) and event.record.line in lines:
                yield event

    return sightings


def guard_of(run: Execution, statement: ast.AST, kind: type | UnionType = _Guard) -> Turn | None:
    """The `if`, `except` or `case` in whose block a statement ran.

    The test for `__main__` explains nothing, and neither does a branch far above a statement that does not leave it.
    """
    holders = {statement, *run.outline.ancestors(statement)}
    for header in run.outline.ancestors(statement):
        if isinstance(header, ast.ClassDef | Function):
            break
        if isinstance(header, ast.If) and "__name__" in ast.unparse(header.test):
            continue
        if isinstance(header, _Guard) and isinstance(header, kind):
            block = next(each for each in blocks_of(header) if not holders.isdisjoint(each))
            is_far = getattr(statement, "lineno", 0) - lines_of(block[0])[0] > _NEAR_LINES
            if is_far and not isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue):
                break
            if header in run.unit.statements:
                return Turn(run, header)
            first, last = lines_of(header)
            event = next(sightings_in_frame(run, 0, run.start)(range(first, last + 1)), None)
            found = event and Execution.around(run.timeline, event, run.start)
            return Turn(found, header) if found else None
    return None


def turn_before(
    reader: Callable[[Event], Execution | None], outline: Outline, statement: Statement, sightings: Sightings
) -> Turn | None:
    """Where control last turned away on its way to a statement. None if it never came into the statement's function."""
    for passed, is_header in _way_to(outline, statement):
        first, last = lines_of(passed)
        is_whole = not is_header and not isinstance(passed, ast.ClassDef | Function)
        events = sightings(range(first, (getattr(passed, "end_lineno", last) if is_whole else last) + 1))
        for run in filter(None, map(reader, islice(events, _MOST_CLEAN_UP))):
            if not _is_clean_up(run, passed):
                return Turn(run, passed if is_header and run.failure is None else None)
    return None


def _is_clean_up(run: Execution, within: ast.AST) -> bool:
    """The end of a `with` or a `finally` block runs after control has already turned."""
    statement = run.unit.statements[0]
    holders = [each for each in (statement, *run.outline.ancestors(statement)) if within in run.outline.ancestors(each)]
    in_finally = any(each in getattr(run.outline.parent(each), "finalbody", ()) for each in holders)
    is_passed_over = isinstance(statement, ast.ExceptHandler) and statement is not within
    return not run.is_fresh or ((in_finally or is_passed_over) and run.failure is None)


def _way_to(outline: Outline, statement: Statement) -> Iterator[tuple[Statement, bool]]:
    """What control passes before the statement, the nearest first, and whether each is a header around it."""
    holder = outline.parent(statement)
    while holder is not None:
        block = next(each for each in blocks_of(holder) if statement in each)
        if not isinstance(statement, ast.ExceptHandler | ast.match_case):
            yield from ((each, False) for each in reversed(block[: block.index(statement)]))
        if isinstance(holder, ast.Module | ast.ClassDef | Function):
            return
        assert isinstance(holder, Statement)
        if block is getattr(holder, "orelse", None) and not isinstance(holder, ast.If):
            # The `else` of a loop or a `try` is passed over by a `break` or an exception in the body.
            yield from ((each, False) for each in reversed(holder.body))  # type: ignore[union-attr]
        yield holder, True
        statement, holder = holder, outline.parent(holder)
