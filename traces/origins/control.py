"""Takes a chain through the flow of control: to the branch that chose a value, or the exception that left a block."""

import ast
from functools import partial

from langdebug.traces.format.records import Yield
from langdebug.traces.origins.branches import (
    Turn,
    guard_of,
    outcome_of,
    sightings_in_frame,
    statement_around,
    turn_before,
)
from langdebug.traces.origins.faults import computed_status, failed_node, operand_at_fault
from langdebug.traces.origins.moves.trail import Hop, Lead, Origin, Trail, Worth
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.raises import first_raise, last_raise
from langdebug.traces.origins.reading.syntax import Statement, name_bound_by, statements_in
from langdebug.traces.origins.reading.timeline import Event, Untraceable
from langdebug.traces.origins.reading.values import UNKNOWN

_MOST_CALLERS = 2
_EXITS = {ast.Return: "return", ast.Break: "break", ast.Continue: "continue"}
FILLERS = ("append", "appendleft", "add", "extend", "insert", "update", "setdefault")


def follow_exception(trail: Trail, event: Event, is_asked_about: bool = False) -> Lead:
    """Goes from a `raise` record to the operand at fault, or to the branch that led to a `raise` statement."""
    run, record = first_raise(trail.timeline, event)
    node = failed_node(run, record)
    run = run.narrowed_to(node) if node else run
    hop = trail.add(Hop("raise", None, UNKNOWN, run, None, Worth.CAUSE))
    if not is_asked_about:
        trail.note(f"It raised {record.exception.type}: {record.exception.message[:120].rstrip('.')}.")
    if not run.is_fresh and isinstance(run.unit.statements[0], ast.With | ast.AsyncWith):
        raise Origin("library", "The context manager raised it as the block ended.")
    if node is None:
        raise Untraceable("The recording does not tell which part of the line raised.")
    is_exit = record.exception.type == "SystemExit"
    status = computed_status(run, node, record) if is_exit else None
    if status is None and (is_exit or isinstance(node, ast.Raise)):
        return _follow_turn_or_end(trail, _cause_of_raise(run, node), "No branch near it led here.")
    if isinstance(node, ast.Name):
        turn = _bypass(run, node.id, 0, None) if node.id in run.code.variables else None
        return _follow_turn_or_end(trail, turn, f"No recorded statement gave `{node.id}` a value.")
    lead = status or operand_at_fault(trail, run, node, record)
    hop.expr, hop.value, hop.node, hop.identity = lead.text, lead.value, lead.node, lead.identity
    hop.shows_gap = lead.follows_gap
    if lead.truth is not None:
        hop.value, hop.identity = lead.truth, None
    return lead


def _cause_of_raise(run: Execution, node: ast.AST) -> Turn | None:
    """The `except` or the branch that led to a `raise` or an exit. For a helper that only raises, it is a caller's."""
    statement = statement_around(run.outline, node) or node
    turn = guard_of(run, statement, ast.ExceptHandler) or _chooser_of(run, statement)
    for _ in range(_MOST_CALLERS):
        if turn is not None or run.frame.parent is None:
            break
        caller = Execution.before(run.timeline, run.frame.parent, run.frame.start)
        if caller is None:
            break
        run = caller
        turn = guard_of(run, run.unit.statements[-1])
    return turn


def _follow_turn_or_end(trail: Trail, turn: Turn | None, note: str) -> Lead:
    if turn is None:
        raise Origin("code", note)
    return follow_turn(trail, turn)


def follow_turn(trail: Trail, turn: Turn) -> Lead:
    """Notes why control turned, and gives the value that made it."""
    run, header = turn
    if header is None:
        return _follow_exit(trail, run)
    hop = trail.add(Hop("branch", None, UNKNOWN, run, None, Worth.CAUSE))
    start = Lead(run, ast.Constant(None))
    match header:
        case ast.If(test) | ast.While(test):
            truth = outcome_of(run, header)
            if truth is None and not run.has_finished:
                raise Origin("unknown", "The program is still in this condition.")
            hop.expr, hop.value, hop.node = run.outline.text(test), UNKNOWN if truth is None else truth, test
            return start.made_from(test, truth=truth)
        case ast.For(_, source) | ast.AsyncFor(_, source):
            hop.expr, hop.value, hop.node = run.outline.text(source), run.value(source), source
            trail.note("The loop had nothing to go through.")
            return start.made_from(source)
        case ast.match_case() | ast.Match():
            return _follow_match(trail, run, header)
        case ast.ExceptHandler():
            raised = last_raise(trail.timeline, run.frame, run.start)
            is_caught = header.body[0].lineno <= max(run.next_line or 0, run.unit.last) <= (header.end_lineno or 0)
            trail.note("It caught the exception." if is_caught else "The exception was of another type.")
            if raised is not None:
                return follow_exception(trail, raised)
        case ast.Try() | ast.TryStar():
            raise Origin("code", "No exception came to that clause from this block.")
    raise Untraceable("The recording does not tell why control turned here.")


def _follow_match(trail: Trail, run: Execution, header: ast.match_case | ast.Match) -> Lead:
    statement = header if isinstance(header, ast.Match) else run.outline.parent(header)
    assert isinstance(statement, ast.Match)
    start = next((each for each in (run, *run.earlier()) if statement in each.unit.statements), None)
    if start is None:
        raise Untraceable("The `match` began before the recording did.")
    lead = Lead(start, statement.subject, start.value(statement.subject))
    trail.last.expr, trail.last.value = lead.text, lead.value
    if header is statement:
        trail.note("An earlier case matched.")
    return lead


def _follow_exit(trail: Trail, run: Execution) -> Lead:
    """For the statement from which control left a block before its end."""
    if run.failure is not None:
        return follow_exception(trail, run.failure)
    statement = next((each for each in reversed(run.unit.statements) if type(each) in _EXITS), None)
    trail.add(Hop("exit", None, UNKNOWN, run, None, Worth.CAUSE))
    if statement is not None and run.has_finished:
        trail.note(f"This `{_EXITS[type(statement)]}` came first.")
        turn = guard_of(run, statement)
        if turn is None:
            raise Origin("code", "No branch in this function guards it.")
        return follow_turn(trail, turn)
    own = [each.record for each in run.own_events]
    if any(isinstance(each, Yield) for each in own) and not run.has_finished:
        raise Origin("code", "It was suspended here, and has not been resumed.")
    raise Origin(
        "unknown", "The recording ends before this statement does." if not run.has_finished else "Control left here."
    )


def chooser_of(hop: Hop) -> Turn | None:
    """The branch that let a literal stand: it went past another assignment, or led to this one."""
    run = hop.run
    if not isinstance(run, Execution) or hop.kind in ("use", "raise", "branch", "exit", "change"):
        return None
    statement = statement_around(run.outline, hop.node) if hop.node else None
    if hop.reader and hop.variable and (turn := _bypass(hop.reader, hop.variable, run.end, statement)):
        if len(setters := _possible_setters(hop.reader, hop.variable, statement)) > 1:
            hop.notes.append(f"Of {len(setters)} lines that could have changed it, chose to follow the last.")
            hop.has_choice = True
        return turn
    if hop.condition is not None:
        return None
    if hop.kind == "return":
        return _chooser_of(run, statement)
    return None if statement is None else guard_of(run, statement)


def _chooser_of(run: Execution, statement: ast.AST | None) -> Turn | None:
    """For a `return` or `raise`, or with no statement for the function's end.

    It is the branch around it or, if there is none, the one that went past the `return` before it.
    """
    if statement is not None and (guard := guard_of(run, statement)) is not None:
        return guard
    line = getattr(statement, "lineno", run.unit.last + 1_000_000)
    returns = [each for each in statements_in(run.scope) if isinstance(each, ast.Return) and each.lineno < line]
    return _turn_in_frame(run, returns[-1], 0, run.end) if returns else None


def _bypass(reader: Execution, name: str, since: int, setter: ast.AST | None) -> Turn | None:
    """Why the last statement that could have set or filled a variable before it was read did not run."""
    statements = _possible_setters(reader, name, setter)
    return _turn_in_frame(reader, statements[-1], since, reader.start) if statements else None


def _possible_setters(reader: Execution, name: str, setter: ast.AST | None) -> list[ast.stmt]:
    units = reader.outline.units(reader.scope)
    statements = (each for each in statements_in(reader.scope) if isinstance(each, ast.stmt))
    between = (each for each in statements if getattr(setter, "lineno", 0) < each.lineno < reader.unit.first)
    return [each for each in between if any(_changes(node, name) for node in units[each.lineno].nodes)]


def _changes(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Call(ast.Attribute(ast.Name(owner), method)):
            return owner == name and method in FILLERS
        case ast.Subscript(ast.Name(owner), _, ast.Store()):
            return owner == name
    return name_bound_by(node) == name


def _turn_in_frame(run: Execution, statement: Statement, floor: int, last: int) -> Turn | None:
    sightings = sightings_in_frame(run, floor, last)
    unit = run.outline.units(run.scope)[statement.lineno]  # type: ignore[union-attr]
    is_in_short_body = run.outline.parent(statement) in unit.statements
    if not is_in_short_body and (event := next(sightings(range(unit.first, unit.last + 1)), None)):
        attempt = Execution.around(run.timeline, event, last)
        return Turn(attempt, None) if attempt and attempt.failure else None
    turn = turn_before(partial(Execution.around, run.timeline, last=last), run.outline, statement, sightings)
    return turn if turn is None or turn.header is not None or turn.run.start != run.start else None
