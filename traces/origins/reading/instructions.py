"""Tells which part of a statement an instruction belongs to.

A trace names the instruction at which a frame called another or raised. Where the trace has that instruction's columns,
they give the node. Python 3.9 and 3.10 have no columns, and neither have older traces. There the instructions of one
family, such as the calls, are paired in order with the nodes of that family, but only if their numbers agree.
"""

import ast

from langdebug.traces.origins.reading.syntax import Comprehension, Outline, Unit, is_literal
from langdebug.traces.store.catalogue import Code, CodeRow, Span

# The first family with a matching beginning is the instruction's. Python 3.14 reads an item with `BINARY_OP`.
_FAMILIES = {
    "other": ("CALL_INTRINSIC", "CALL_FINALLY"),
    "call": ("CALL", "PRECALL"),
    "operator": ("BINARY_", "INPLACE_"),
    "attribute": ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"),
    "store": ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "DELETE_ATTR", "DELETE_SUBSCR"),
    "comparison": ("COMPARE_OP", "CONTAINS_OP", "IS_OP"),
    "sign": ("UNARY_NEGATIVE", "UNARY_INVERT"),
    "await": ("SEND", "YIELD_FROM"),
    "unpacking": ("UNPACK_",),
    "loop": ("GET_ITER", "FOR_ITER"),
    "name": ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"),
}


def family_of(op: str) -> str:
    return next((name for name, beginnings in _FAMILIES.items() if op.startswith(beginnings)), "other")


def node_at(outline: Outline, code: Code, unit: Unit, ip: int) -> ast.AST | None:
    """The node that the instruction carries out, or None if that cannot be told."""
    instruction = code.instruction(ip)
    if instruction.op == "PRECALL":
        instruction = code.instruction(ip, after=1)
    family = family_of(instruction.op)
    nodes = [node for node in unit.nodes if _is_of_family(outline, node, family)]
    span = code.span(instruction.offset)
    if span is not None and None not in span and family != "loop":
        return _node_with_span(nodes, span)
    nodes = [node for node in nodes if _is_compiled_into(outline, code, unit, node)]
    if family in ("loop", "name"):
        return nodes[0] if len(nodes) == 1 else None
    siblings = [each for each in instructions_of(code, unit) if family_of(each.op) == family and each.op != "PRECALL"]
    # The compiler makes copies of a loop's test and of a `finally` block.
    holders = [each for statement in unit.statements for each in (statement, *outline.ancestors(statement))]
    may_be_copied = any(isinstance(each, ast.While) or getattr(each, "finalbody", None) for each in holders)
    if instruction not in siblings or not nodes or len(siblings) % len(nodes):
        return None
    return nodes[siblings.index(instruction) % len(nodes)] if may_be_copied or len(siblings) == len(nodes) else None


def instructions_of(code: Code, unit: Unit) -> list[CodeRow]:
    return [each for each in code.instructions if unit.first <= (each.line or 0) <= unit.last]


def _node_with_span(nodes: list[ast.AST], span: Span) -> ast.AST | None:
    line, end_line, column, end_column = span
    spans = {
        node: (node.lineno, node.col_offset)
        for node in nodes
        if isinstance(node, ast.expr | ast.stmt) and (node.end_lineno, node.end_col_offset) == (end_line, end_column)
    }
    exact = [node for node, start in spans.items() if start == (line, column)]
    # In a chain of methods over several lines, the compiler moves the start of each to the line of its name.
    moved = [
        node for node, start in spans.items() if start[0] < (line or 0) and isinstance(node, ast.Call | ast.Attribute)
    ]
    return next(iter(exact or moved), None)


def _is_of_family(outline: Outline, node: ast.AST, family: str) -> bool:
    parent = outline.parent(node)
    is_target = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    is_read = not is_target or isinstance(parent, ast.AugAssign)
    match node:
        case ast.Attribute() | ast.Subscript() if family == "store":
            return is_target
        case ast.Attribute():
            return family == "attribute" and is_read
        case ast.Subscript() | ast.BinOp() | ast.AugAssign():
            return family == "operator" and is_read and not is_literal(node)
        case ast.UnaryOp(op):
            return family == "sign" and not isinstance(op, ast.Not) and not is_literal(node)
        case ast.Tuple() | ast.List():
            return family == "unpacking" and is_target
        case ast.Name():
            return family == "name" and is_read
    kinds = {
        "call": ast.Call | Comprehension,
        "comparison": ast.Compare,
        "await": ast.Await | ast.YieldFrom,
        "loop": ast.For | ast.comprehension,
    }
    return isinstance(node, kinds.get(family, ()))


def _is_compiled_into(outline: Outline, code: Code, unit: Unit, node: ast.AST) -> bool:
    """Whether the node's instruction is in this code, and not in that of a comprehension inside it or around it."""
    inlines = any(each.op == "LOAD_FAST_AND_CLEAR" for each in instructions_of(code, unit))

    def has_own_code(each: ast.AST) -> bool:
        return isinstance(each, ast.GeneratorExp if inlines else Comprehension)

    if isinstance(node, Comprehension) and (node in unit.statements or not has_own_code(node)):
        return False
    around = [each for each in comprehensions_around(outline, node) if has_own_code(each)]
    return around[0] in unit.statements if around else not isinstance(unit.statements[0], Comprehension)


def comprehensions_around(outline: Outline, node: ast.AST) -> list[Comprehension]:
    """Those that evaluate the node on each pass, innermost first. A first iterable is evaluated before any pass."""
    found, inside = [], {node}
    for ancestor in outline.ancestors(node):
        if isinstance(ancestor, ast.stmt | ast.Lambda):
            break
        if isinstance(ancestor, Comprehension) and ancestor.generators[0].iter not in inside:
            found.append(ancestor)
        inside.add(ancestor)
    return found
