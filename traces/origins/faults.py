"""The operand at fault in an exception. The instruction that raised gives the operation, and the exception its side."""

import ast
import re
from dataclasses import replace

from langdebug.traces.format.records import Raise
from langdebug.traces.origins.moves.expressions import at_difference
from langdebug.traces.origins.moves.gaps import gap_in
from langdebug.traces.origins.moves.operands import choose, note_choice, open_operands, operands_of
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import called_name
from langdebug.traces.origins.reading.values import UNKNOWN, is_nan, shape_of, truth_of
from langdebug.traces.values.formatting import show, type_name

_ABOUT_GAPS = re.compile(r"(?<![a-z])(?:is|not|has)?(?:nans?|na|nat|null)(?![a-z])|finite|missing value", re.I)
# Those of `sys`, of `site` and of argparse's parser.
_WAYS_TO_EXIT = ("exit", "quit", "error")


def failed_node(run: Execution, record: Raise) -> ast.AST | None:
    """The operation that raised, or the `raise` or `assert` statement."""
    statements = [each for each in run.unit.statements if isinstance(each, ast.Raise | ast.Assert)]
    if run.code.instruction(record.ip).op in ("RAISE_VARARGS", "RERAISE") and statements:
        return statements[-1]
    return run.node_at(record.ip)


def operand_at_fault(trail: Trail, run: Execution, node: ast.AST, record: Raise) -> Lead:
    """The value that made the node fail. Where the exception does not settle which it is, a note says so."""
    kinds = run.code.process.exception_names.get(record.exception.type, {record.exception.type})
    message = record.exception.message
    is_about_type = not kinds.isdisjoint(("TypeError", "AttributeError"))
    lead = _at_fault(trail, Lead(run, ast.Constant(None)), node, kinds, message)
    text = f"{message} {run.outline.source(run.unit.first, run.unit.last)}"
    if _ABOUT_GAPS.search(text):
        return _with_gap(lead)
    return replace(lead, changes="none") if is_about_type else lead


def computed_status(run: Execution, node: ast.AST, record: Raise) -> Lead | None:
    """For a SystemExit, its status. None for a literal or a message, which say nothing of why the program ends."""
    call = node.exc if isinstance(node, ast.Raise) else node
    if not isinstance(node, ast.Raise) and not (isinstance(call, ast.Call) and called_name(call) in _WAYS_TO_EXIT):
        raise Origin("library", "Code that is not recorded chose to exit.")
    is_number = record.exception.message.lstrip("-").isdigit() or record.exception.message == "True"
    arguments = open_operands(run, call.args[:1]) if is_number and isinstance(call, ast.Call) else []
    return Lead(run, arguments[0], run.value(arguments[0])) if arguments else None


def _with_gap(lead: Lead) -> Lead:
    """The failure is about a missing value, so the lead goes to the array that has one, if the operand has any."""
    parts = [each for each in ast.walk(lead.node) if isinstance(each, ast.expr) and each in lead.run.unit.order]
    holder = next((each for each in parts if gap_in(lead.run.value(each))), None)
    return lead if holder is None or is_nan(lead.value) else replace(lead.made_from(holder), follows_gap=True)


def _at_fault(trail: Trail, start: Lead, node: ast.AST, kinds: set[str], message: str) -> Lead:
    run, parent = start.run, start.run.outline.parent(node)
    match node:
        case ast.Assert(test):
            return start.made_from(test, truth=False)
        case ast.BinOp(_, _, divisor) | ast.AugAssign(_, _, divisor) if "ZeroDivisionError" in kinds:
            is_power = isinstance(node.op, ast.Pow)
            return start.made_from(getattr(node, "left", None) or node.target if is_power else divisor)  # type: ignore[union-attr]
        case ast.Attribute(owner) | ast.For(_, owner) | ast.comprehension(_, owner) | ast.Await(owner):
            return start.made_from(owner)
        case ast.Subscript(owner, key) if "LookupError" in kinds:
            # A key that is written out is meant to be there, and no key would do for an empty container.
            is_key_at_fault = open_operands(run, [key]) and truth_of(run.value(owner)) is not False
            if is_key_at_fault:
                note_choice(trail, run, key, [key, owner])
            return start.made_from(key if is_key_at_fault else owner)
        case ast.Tuple() | ast.List() if isinstance(parent, ast.Assign):
            return start.made_from(parent.value)
        case ast.Tuple() | ast.List() if isinstance(parent, ast.For | ast.comprehension):
            return start.made_from(parent.iter)
        case ast.Call(function) if "not callable" in message and open_operands(run, [function]):
            return start.made_from(function)
    operands = open_operands(run, operands_of(node))
    is_assertion = isinstance(node, ast.Call) and (called_name(node) or "").startswith("assert")
    if is_assertion and isinstance(node, ast.Call):
        operands = open_operands(run, node.args[:2])
    if not operands:
        raise Origin("literal", "All that it was given is written here.")
    named = [] if is_assertion else _named_by(run, operands, message, "TypeError" in kinds)
    if len(named) == 1:
        return start.made_from(named[0])
    is_method = isinstance(node, ast.Call) and operands[0] is getattr(node.func, "value", None)
    if is_method and shape_of(run.value(operands[0])) == "object":
        operands.append(operands.pop(0))  # A library's object is less often at fault than what it is given.
    chosen = choose(trail, start, named or operands)
    if is_assertion and isinstance(node, ast.Call) and len(node.args) > 1:
        return at_difference(chosen, run.value(node.args[chosen.node is node.args[0]]))
    return chosen


def _named_by(run: Execution, operands: list[ast.expr], message: str, is_about_type: bool) -> list[ast.expr]:
    """The operands that the exception's message points to, by their type or their text."""
    values = {each: value for each in operands if (value := run.value(each)) is not UNKNOWN}
    if _ABOUT_GAPS.search(message):
        return [each for each, value in values.items() if is_nan(value) or gap_in(value)]
    if "None" in message:
        return [each for each, value in values.items() if value is None]
    if is_about_type:
        return [each for each, value in values.items() if re.search(rf"\b{re.escape(type_name(value))}\b", message)]
    return [each for each, value in values.items() if isinstance(value, str) and show(value) in message]
