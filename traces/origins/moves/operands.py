"""The operands of an expression: which one a chain goes on with, and which are shown beside a step.

Where the values settle which operand made the result, as a zero does in a product, the note gives that reason. Where
they do not, the chain goes on with one of them and says that this was a choice.
"""

import ast
from dataclasses import replace
from itertools import takewhile
from typing import Any

from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import Comprehension, is_literal
from langdebug.traces.origins.reading.values import UNKNOWN, is_definition, is_nan, same, truth_of

_MOST_SHOWN = 4


def operands_of(node: ast.AST) -> list[ast.expr]:
    """The expressions that the node computes with. A method's object comes first."""
    parts: list[ast.AST]
    match node:
        case ast.Call(function, arguments, keywords):
            owner = [function.value] if isinstance(function, ast.Attribute) else []
            parts = [*owner, *arguments, *(each.value for each in keywords)]
        case ast.AugAssign(target, _, value):
            parts = [value, target]
        case ast.Lambda():
            parts = []
        case _ if isinstance(node, Comprehension):
            parts = [node.generators[0].iter]
        case _:
            parts = list(ast.iter_child_nodes(node))
    wrappers = ast.Starred | ast.FormattedValue | ast.Slice
    return [
        each
        for part in parts
        if isinstance(part, ast.expr)
        for each in (operands_of(part) if isinstance(part, wrappers) else [part])
    ]


def open_operands(run: Execution, nodes: list[ast.expr]) -> list[ast.expr]:
    """Those that could have been otherwise: no literal, function, class or module, and not a test case's `self`."""
    return [
        each
        for each in nodes
        if not is_literal(each)
        and not isinstance(each, ast.Lambda)
        and not is_definition(value := run.value(each))
        and not ((value is UNKNOWN or isinstance(each, ast.Name)) and _is_outside_name(run, each))
    ]


def _is_outside_name(run: Execution, node: ast.expr) -> bool:
    """Whether it is a built-in such as `str`, or something in a module, such as `os.path`."""
    if isinstance(node, ast.Attribute):
        return is_definition(run.value(node.value)) or _is_outside_name(run, node.value)
    return isinstance(node, ast.Name) and node.id not in run.variables and not run.is_bound(node)


def choose(trail: Trail, lead: Lead, nodes: list[ast.expr]) -> Lead:
    """Goes on with the operand that made the lead's value."""
    run, candidates = lead.run, open_operands(lead.run, nodes)
    trail.count_as(Worth.WORK)
    if not candidates:
        raise Origin("literal")
    distinct = list({run.outline.text(each): each for each in reversed(candidates)}.values())[::-1]
    if len(distinct) == 1:
        return _keeping_offset(lead, lead.made_from(distinct[0]))
    settled, reason = _settled(lead, distinct)
    if len(settled) == 1:
        if reason:
            trail.note(f"`{run.outline.text(settled[0])}` {reason}.")
        return _keeping_offset(lead, lead.made_from(settled[0]))
    # A function's result has more history behind it than a variable that was at hand.
    chosen = min(settled or distinct, key=lambda each: run.callee_of(each) is None)
    note_choice(trail, run, chosen, distinct)
    return lead.made_from(chosen)


def _keeping_offset(lead: Lead, operand: Lead) -> Lead:
    """A call that left a string as it was has not moved its wrong character either."""
    return replace(operand, offset=lead.offset) if not lead.path and same(lead.value, operand.value) else operand


def note_choice(trail: Trail, run: Execution, chosen: ast.expr, candidates: list[ast.expr]) -> None:
    others = [f"`{run.outline.text(each)}`" for each in candidates if each is not chosen]
    if others:
        rest = ", ".join(others[:3] + ["…"] * (len(others) > 3))
        trail.note(f"Chose to follow `{run.outline.text(chosen)}`, not {rest}.", is_choice=True)


def _settled(lead: Lead, nodes: list[ast.expr]) -> tuple[list[ast.expr], str]:
    """The operands that alone explain the result, and the reason."""
    values = {each: lead.run.value(each) for each in nodes}
    operator = getattr(lead.node, "op", None)
    if is_nan(lead.value):
        return [each for each, value in values.items() if is_nan(value)], "was NaN already"
    if _is_zero(lead.value) and isinstance(operator, ast.Mult | ast.Div | ast.FloorDiv):
        return [each for each, value in values.items() if _is_zero(value)], "is the zero"
    if isinstance(lead.value, str) and lead.value and not lead.path:
        whole = [each for each, value in values.items() if same(value, lead.value)]
        return whole or [each for each, value in values.items() if value != ""], ""
    if isinstance(operator, ast.Add) and not _is_zero(lead.value):
        return [each for each, value in values.items() if not _is_zero(value)], "is all of the sum"
    return [], ""


def _is_zero(value: Any) -> bool:
    return type(value) in (int, float) and value == 0


def shown_operands(run: Execution, node: ast.AST, is_condition: bool) -> dict[str, Any]:
    """The known values that went into the node, by their text."""
    found: dict[str, Any] = {}

    def visit(part: ast.expr) -> None:
        is_named = isinstance(part, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        value = run.value(part) if is_named else UNKNOWN
        if value is UNKNOWN:
            for each in _evaluated_operands(run, part):
                visit(each)
        elif not is_definition(value) and not (isinstance(part, ast.Name) and part.id in ("self", "cls")):
            found.setdefault(run.outline.text(part), value)

    if is_condition and isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        visit(node)
    elif isinstance(node, ast.Subscript):
        visit(node.slice)
    elif not isinstance(node, ast.Attribute):
        for each in _evaluated_operands(run, node):
            visit(each)
    return dict(list(found.items())[:_MOST_SHOWN])


def _evaluated_operands(run: Execution, node: ast.AST) -> list[ast.expr]:
    """Without those that a condition passed over, or may have."""
    if isinstance(node, ast.IfExp):
        truth = truth_of(run.value(node.test))
        return [node.test] if truth is None else [node.test, node.body if truth else node.orelse]
    if isinstance(node, ast.BoolOp):
        goes_on = isinstance(node.op, ast.And)
        passed = list(takewhile(lambda each: truth_of(run.value(each)) is goes_on, node.values))
        return node.values[: len(passed) + 1]
    return operands_of(node)
