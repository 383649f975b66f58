"""Finds the functions and classes that Python source defines, for engines that cannot ask the program's interpreter."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Definition(NamedTuple):
    """`name` is dotted. `start` counts decorators, as a code object's first line does; `body` is the first to run."""

    name: str
    is_class: bool
    line: int
    start: int
    body: int


def parse_source(lines: Sequence[str]) -> ast.Module | None:
    """None if our interpreter cannot parse the file, which may be written for a later Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def definitions_in(node: ast.AST, prefix: str = "") -> Iterator[Definition]:
    """Every function and class under `node`, nested ones too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Scope):
            statements = child.body[1:] if ast.get_docstring(child) is not None else child.body
            body = next((_start_of(each) for each in statements if not _is_declaration(each)), child.lineno)
            name = prefix + child.name
            yield Definition(name, isinstance(child, ast.ClassDef), child.lineno, _start_of(child), body)
            yield from definitions_in(child, f"{name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions_in(child, prefix)


def _start_of(statement: ast.stmt) -> int:
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _is_declaration(statement: ast.stmt) -> bool:
    is_bare_annotation = isinstance(statement, ast.AnnAssign) and statement.value is None
    return is_bare_annotation or isinstance(statement, ast.Global | ast.Nonlocal)
