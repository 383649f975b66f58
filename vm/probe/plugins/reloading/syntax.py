"""Questions about a module's statements, for comparing two texts of it."""

from __future__ import annotations

import _ast

from ...program.evaluation import walk
from ...program.files import compile_quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FUNCTIONS = (_ast.FunctionDef, _ast.AsyncFunctionDef)
IMPORTS = (_ast.Import, _ast.ImportFrom)
ASSIGNMENTS = (_ast.Assign, _ast.AnnAssign)
_ANNOTATIONS_AS_TEXT = 0x1000000


def parse_module(source: bytes, name: str) -> Any:
    return compile_quietly(source, name, "exec", _ast.PyCF_ONLY_AST)


def future_flags(module: Any) -> int:
    """What a statement of this module needs to be compiled alone as it would be there."""
    futures = [each for each in module.body if type(each) is _ast.ImportFrom and each.module == "__future__"]
    return _ANNOTATIONS_AS_TEXT * any(name.name == "annotations" for each in futures for name in each.names)


def outline(node: Any) -> object:
    """A value that is equal for code that differs only in layout, comments and the bodies of its functions."""
    if type(node) is list:
        return tuple(map(outline, node))
    if not isinstance(node, _ast.AST):
        return repr(node)
    fields = [name for name in node._fields if not (name == "body" and isinstance(node, FUNCTIONS))]
    return (type(node).__name__, *(outline(getattr(node, name, None)) for name in fields))


def assigned_names(statement: Any) -> list[str]:
    """Empty unless the statement only binds plain names."""
    if not isinstance(statement, ASSIGNMENTS):
        return []
    targets = list(walk(statement.targets if isinstance(statement, _ast.Assign) else statement.target))
    is_plain = not any(isinstance(each, (_ast.Attribute, _ast.Subscript)) for each in targets)
    return [each.id for each in targets if type(each) is _ast.Name and is_plain]


def has_calls(node: Any) -> bool:
    return any(type(each) is _ast.Call for each in walk(node))


def is_inert(statement: Any) -> bool:
    """A docstring, `...` or `pass`."""
    return type(statement) is _ast.Pass or (type(statement) is _ast.Expr and type(statement.value) is _ast.Constant)


def uses_class_cell(function: Any) -> bool:
    return any(type(each) is _ast.Name and each.id in ("super", "__class__") for each in walk(function.body))


def function_kind(function: Any) -> tuple[type, bool, bool]:
    """What a function object cannot change: whether it is a coroutine or a generator, and whether it uses `super`."""
    pending, yields = list(function.body), False
    while pending and not yields:
        node = pending.pop()
        yields = isinstance(node, (_ast.Yield, _ast.YieldFrom))
        if type(node) is list:
            pending += node
        elif isinstance(node, _ast.AST) and not isinstance(node, (*FUNCTIONS, _ast.Lambda)):
            pending += [getattr(node, name, None) for name in node._fields]
    return type(function), yields, uses_class_cell(function)


def copy_with(node: Any, **changes: object) -> Any:
    return type(node)(**{**{name: getattr(node, name) for name in (*node._fields, *node._attributes)}, **changes})
