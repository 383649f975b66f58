"""Carries a name's new value to the modules that have imported it with `from … import`."""

from __future__ import annotations

import _ast

from ...program.evaluation import walk
from ...program.sources import read_source
from ...values.attributes import stored_attribute
from .syntax import parse_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def rebind_importers(module: Any, before: dict[str, Any], modules: list[Any]) -> None:
    """`before` is a copy of the module's globals from before the edit."""
    changed = {name: old for name, old in before.items() if vars(module).get(name, old) is not old}
    old_ids = set(map(id, changed.values()))
    for other in modules:
        # Having the same object proves nothing, because small numbers are shared. It only saves reading every file.
        if other is not module and not old_ids.isdisjoint(map(id, list(vars(other).values()))):
            earlier = dict(vars(other))
            for name, alias in _imported_names(other, module, list(changed)):
                if name in changed and earlier.get(alias, changed) is changed[name]:
                    vars(other)[alias] = vars(module)[name]
            if any(vars(other).get(name) is not value for name, value in earlier.items()):
                rebind_importers(other, earlier, modules)


def _imported_names(importer: Any, module: Any, starred: list[str]) -> list[tuple[str, str]]:
    """Each name that the importer takes from the module, and what it calls it."""
    path = stored_attribute(importer, "__file__")
    try:
        tree = parse_module(read_source(path), path)
    except (OSError, SyntaxError, ValueError):
        return []
    package, found = (stored_attribute(importer, "__package__", None) or "").split("."), []
    for node in walk(tree):
        if type(node) is _ast.ImportFrom:
            parts = package[: len(package) - node.level + 1] if node.level else []
            if ".".join([*parts, *filter(None, [node.module])]) == stored_attribute(module, "__name__"):
                for each in node.names:
                    names = starred if each.name == "*" else [each.name]
                    found += [(name, each.asname or name) for name in names]
    return found
