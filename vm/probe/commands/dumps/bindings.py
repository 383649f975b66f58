"""The names that a module's source binds, and which of them replace one another by mistake."""

from __future__ import annotations

import _ast
import sys

from ...program.evaluation import names_in, walk
from ...values.attributes import MISSING, stored_attribute, stored_attributes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_DEFINITIONS = {"FunctionDef": "function", "AsyncFunctionDef": "function", "ClassDef": "class"}
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# A definition under one of these is meant to be followed by another of its name.
_REPEATING = ("overload", "register", "setter", "getter", "deleter", "dispatch", "multimethod", "expression")


class Binding:
    def __init__(self, name: str, kind: str, node: Any, origin: str | None = None, value: object = MISSING) -> None:
        self.name = name
        self.kind = kind
        self.line: int = node.lineno
        self.node = node
        # For an import: what it imports and, if that is loaded, the object.
        self.origin = origin
        self.value = value
        self.is_star = False
        self.is_guarded = False


def bindings_in(block: list[Any], package: str, is_guarded: bool = False) -> Iterator[Binding]:
    """Those of one scope, in order, through `if`, `try` and loops."""
    for statement in block:
        for binding in _bound_by(statement, package):
            binding.is_guarded = is_guarded
            yield binding
        if type(statement).__name__ not in _DEFINITIONS:
            is_try = type(statement).__name__ in ("Try", "TryStar")
            for inner in _blocks_of(statement):
                yield from bindings_in(inner, package, is_guarded or is_try)


def replacements(block: list[Any], package: str, scope: str = "") -> Iterator[tuple[str, Binding, Binding]]:
    """The name with its scope, and two bindings of it in one block: other branches are alternatives, not mistakes."""
    unused: dict[str, Binding] = {}
    latest: dict[str, Binding] = {}
    for statement in block:
        for name in _names_run_by(statement):
            unused.pop(name, None)
        for binding in _bound_by(statement, package):
            earlier = (latest if binding.is_star else unused).get(binding.name)
            if earlier is not None and _is_mistake(earlier, binding):
                yield scope + binding.name, earlier, binding
            unused[binding.name] = latest[binding.name] = binding
        is_class = isinstance(statement, _ast.ClassDef)
        if is_class or type(statement).__name__ not in _DEFINITIONS:
            for inner in _blocks_of(statement):
                yield from replacements(inner, package, f"{scope}{statement.name}." if is_class else scope)


def _is_mistake(earlier: Binding, later: Binding) -> bool:
    if later.name == "_" or (earlier.value is later.value and later.value is not MISSING):
        return False
    if earlier.kind == later.kind == "import" and earlier.origin == later.origin:
        return False
    if later.is_star:
        return True
    decorators = [*getattr(earlier.node, "decorator_list", ()), *getattr(later.node, "decorator_list", ())]
    words = [getattr(node, "attr", None) or getattr(node, "id", "") for node in walk(decorators)]
    if any(word.endswith(_REPEATING) for word in words):
        return False
    # A variable is there to be assigned again, and a star import to be overridden.
    return earlier.kind != "variable" and not earlier.is_star


def _blocks_of(statement: Any) -> Iterator[list[Any]]:
    for field in _BLOCKS:
        inner = getattr(statement, field, None)
        if type(inner) is list and field in ("handlers", "cases"):
            yield from (each.body for each in inner)
        elif type(inner) is list:
            yield inner


def _names_run_by(statement: Any) -> set[str]:
    """The names that it reads or deletes as it runs. A function's body runs later."""
    if _DEFINITIONS.get(type(statement).__name__) == "function":
        return names_in([statement.decorator_list, statement.args])
    if isinstance(statement, _ast.ClassDef):
        inner = [name for each in statement.body for name in _names_run_by(each)]
        return names_in([statement.decorator_list, statement.bases, statement.keywords]).union(inner)
    is_reading = isinstance(statement, _ast.AugAssign)
    return {
        n.id for n in walk(statement) if isinstance(n, _ast.Name) and (is_reading or not isinstance(n.ctx, _ast.Store))
    }


def _bound_by(statement: Any, package: str) -> Iterator[Binding]:
    kind = type(statement).__name__
    if kind in _DEFINITIONS:
        yield Binding(statement.name, _DEFINITIONS[kind], statement)
    elif kind == "Import":
        for alias in statement.names:
            origin = alias.name if alias.asname else alias.name.partition(".")[0]
            yield Binding(alias.asname or origin, "import", statement, origin, sys.modules.get(origin, MISSING))
    elif kind == "ImportFrom":
        yield from _imported_from(statement, package)
    elif kind in ("Assign", "AnnAssign", "For", "With", "TypeAlias") and getattr(statement, "value", kind) is not None:
        targets = [getattr(statement, field, None) for field in ("targets", "target", "name", "items")]
        for node in walk(targets):
            if isinstance(node, _ast.Name) and isinstance(node.ctx, _ast.Store):
                yield Binding(node.id, "variable", statement)


def _imported_from(statement: Any, package: str) -> Iterator[Binding]:
    base = package.rsplit(".", statement.level - 1)[0] if statement.level else ""
    source = ".".join(part for part in (base, statement.module) if part)
    module = sys.modules.get(source)
    for alias in statement.names:
        names = [alias.name]
        if alias.name == "*":
            exported = stored_attribute(module, "__all__", None)
            is_listed = type(exported) in (list, tuple)
            names = list(exported) if is_listed else [name for name in stored_attributes(module) if name[:1] != "_"]
        for name in names:
            binding = Binding(
                alias.asname or name, "import", statement, f"{source}.{name}", stored_attribute(module, name)
            )
            binding.is_star = alias.name == "*"
            yield binding
