"""The syntax of a recorded file, arranged so that a line or a code object leads to its statements.

A trace knows lines, and one line can be part of a long statement or hold several short ones. So the statements of
each scope are grouped into units: a unit is the statements that share lines. Of a compound statement only the header
belongs to the unit, such as `if ready:`, and its body has units of its own.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

Statement = ast.stmt | ast.ExceptHandler | ast.match_case
Function = ast.FunctionDef | ast.AsyncFunctionDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Loop = ast.For | ast.AsyncFor
# What has a code object of its own. From Python 3.12, only the generator expression among comprehensions has one.
ScopeNode = ast.Module | ast.ClassDef | Function | ast.Lambda | Comprehension

_CODE_NAMES: dict[type, str] = {
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_LONGEST_TEXT = 160


@dataclass(eq=False)
class Unit:
    """The statements on the lines from `first` to `last`. For a lambda or a comprehension, it is that expression."""

    first: int
    last: int
    statements: list[ast.AST] = field(default_factory=list)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Every part of it, in the order in which Python finishes evaluating them."""
        parts = [each.body if isinstance(each, ast.Lambda) else each for each in self.statements]
        return [node for each in parts for node in in_evaluation_order(each)]

    @cached_property
    def order(self) -> dict[ast.AST, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @cached_property
    def loops_in_place(self) -> bool:
        """Whether it can run twice with no other line between, as `while xs: xs.pop()` does."""
        return any(isinstance(each, Loop | ast.While) and each.body[0].lineno <= self.last for each in self.statements)


class Outline:
    """One file's tree, with the links that `ast` lacks: from a node to its parent, and from a line to its unit."""

    def __init__(self, tree: ast.Module, lines: list[str]) -> None:
        self.tree = tree
        self._lines = lines
        self._parents: dict[ast.AST, ast.AST] = {}
        self._scopes: dict[tuple[str, int], list[ScopeNode]] = {}
        self._units: dict[ast.AST, dict[int, Unit]] = {}
        for node in ast.walk(self.tree):
            self._parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            if isinstance(node, ScopeNode) and not isinstance(node, ast.Module):
                self._scopes.setdefault((code_name(node), lines_of(node)[0]), []).append(node)

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def scopes_named(self, name: str, line: int) -> list[ScopeNode]:
        """What a code object with this name and first line may have been compiled from."""
        return [self.tree] if name == "<module>" else self._scopes.get((name, line), [])

    def scope_of(self, node: ast.AST) -> ast.Module | ast.ClassDef | Function:
        """The module, class or function in whose body a statement stands."""
        return next(each for each in self.ancestors(node) if isinstance(each, ast.Module | ast.ClassDef | Function))

    def units(self, scope: ScopeNode) -> dict[int, Unit]:
        """The scope's units, under each of their lines."""
        if scope not in self._units:
            found: dict[int, Unit] = {}
            for statement in [scope] if isinstance(scope, ast.expr) else statements_in(scope):
                first, last = lines_of(statement)
                unit = found.get(first) or Unit(first, last)
                unit.statements.append(statement)
                unit.last = max(unit.last, last)
                found.update(dict.fromkeys(range(first, last + 1), unit))
            self._units[scope] = found
        return self._units[scope]

    def text(self, node: ast.AST) -> str:
        """An expression as it was written, or tidied onto one line if it took several."""
        if isinstance(node, ast.expr) and node in self._parents and node.lineno == node.end_lineno:
            written = (
                self._lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset].decode("utf-8", "replace")
            )
            # Before Python 3.12, the parts of an f-string may have wrong columns.
            if not any(isinstance(each, ast.JoinedStr) for each in self.ancestors(node)):
                return _shortened(written)
        return _shortened(ast.unparse(node))

    def source(self, first: int, last: int) -> str:
        """These lines as one."""
        joined = ""
        for line in map(str.strip, self._lines[first - 1 : last]):
            is_tight = not joined or joined[-1] in "([{" or line[:1] in ")]}."
            joined += "" if line.startswith("#") else line if is_tight else f" {line}"
        return _shortened(joined)

    def excerpt(self, unit: Unit, focus: ast.AST | None) -> tuple[int, str]:
        """The first line and the text of a unit or, if it is long, of the part of it that matters."""
        first, last = unit.first, unit.last
        if isinstance(unit.statements[0], Comprehension):  # It is shown alike whether or not it has a frame of its own.
            first, last = lines_of(
                next(each for each in self.ancestors(unit.statements[0]) if isinstance(each, Statement))
            )
        if isinstance(focus, ast.expr) and focus in self._parents and self.source(first, last).endswith("…"):
            first, last = focus.lineno, focus.end_lineno or focus.lineno
        return first, self.source(first, last)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"


def code_name(scope: ast.AST) -> str:
    return _CODE_NAMES.get(type(scope)) or getattr(scope, "name", "<module>")


def blocks_of(statement: ast.AST) -> Iterator[list[Statement]]:
    """The bodies of a compound statement. Its `except` clauses and its cases each count as one more."""
    if not isinstance(statement, ast.expr):
        yield from filter(None, (getattr(statement, name, None) for name in _BLOCKS))


def statements_in(holder: ast.AST) -> Iterator[Statement]:
    """The statements inside it at any depth, in the order of the source, except those of inner scopes."""
    for block in blocks_of(holder):
        for statement in block:
            yield statement
            if not isinstance(statement, ast.ClassDef | Function):
                yield from statements_in(statement)


def lines_of(node: ast.AST) -> tuple[int, int]:
    """The first and last line of an expression, a simple statement, or a header with its decorators."""
    own = [each for each in (node, *header_of(node)) if hasattr(each, "lineno")]
    ends = [each for each in own if each is not node or not any(blocks_of(node))]
    first = min(each.lineno for each in own if hasattr(each, "lineno"))
    return first, max([getattr(node, "lineno", first), *(getattr(each, "end_lineno", first) for each in ends)])


def header_of(node: ast.AST) -> list[ast.AST]:
    """The parts that are evaluated with the node itself, in that order: neither its blocks nor a lambda's body."""
    match node:
        case ast.Assign(targets, value):
            return [value, *targets]
        case ast.AnnAssign(target, _, value):
            return [value, target] if value else []
        case ast.NamedExpr(target, value) | ast.For(target, value) | ast.AsyncFor(target, value):
            return [value, target]
        case ast.comprehension(target, source, tests):
            return [source, target, *tests]
        case ast.ListComp(item, loops) | ast.SetComp(item, loops) | ast.GeneratorExp(item, loops):
            return [*loops, item]
        case ast.DictComp(key, value, loops):
            return [*loops, key, value]
        case ast.Dict(keys, values):
            return [part for pair in zip(keys, values, strict=True) for part in pair if part]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
            defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
            return [*getattr(node, "decorator_list", ()), *defaults]
        case ast.With(items) | ast.AsyncWith(items):
            return [part for item in items for part in (item.context_expr, item.optional_vars) if part]
    inner = {id(statement) for block in blocks_of(node) for statement in block}
    return [each for each in ast.iter_child_nodes(node) if id(each) not in inner and each._fields]


def in_evaluation_order(node: ast.AST) -> Iterator[ast.AST]:
    for part in header_of(node):
        yield from in_evaluation_order(part)
    yield node


def called_name(call: ast.Call) -> str | None:
    """The last name in what is called: `get` for `rates.get(region)`."""
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


def is_literal(node: ast.AST) -> bool:
    """Whether it is written out in full, as `-1` and `[]` are, and so depends on nothing."""
    parts = ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.UnaryOp | ast.BinOp | ast.JoinedStr
    return all(isinstance(each, parts) for each in in_evaluation_order(node))


def name_bound_by(node: ast.AST) -> str | None:
    """The variable to which this very node gives a value."""
    match node:
        case ast.Name(name, ast.Store()):
            return name
        case ast.alias(name, other_name):
            return other_name or name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return node.name
        case ast.MatchAs() | ast.MatchStar():
            return node.name
    return None
