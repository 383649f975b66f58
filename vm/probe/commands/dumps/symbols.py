"""`dump symbols`: what modules define and import, and where names conflict."""

from __future__ import annotations

import builtins
import os
import sys

from langdebug.protocol.rules.matching import is_match

from ...program.evaluation import parse
from ...values.attributes import MISSING, stored_attribute
from .bindings import bindings_in, replacements
from .selection import chosen_modules, page

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...control.run_state import RunState
    from ...program.files import File, Files
    from .bindings import Binding
    from .shapes import Conflict, Dumped, DumpRequest, Symbol

# `site` adds these for the interactive prompt, and programs do not rely on them.
_NOT_REALLY_BUILT_IN = ("copyright", "credits", "license", "exit", "quit", "help", "_")
# Many projects and some stray installed packages have these, and nobody means the other one.
_COMMON_NAMES = (
    "test",
    "tests",
    "setup",
    "conftest",
    "docs",
    "examples",
    "scripts",
    "benchmarks",
    "__main__",
    "__init__",
)
_DEFAULT_ROWS = 25


def dump_symbols(run: RunState, request: DumpRequest) -> Dumped:
    """Reads the names from the modules' source, and checks them against what the modules hold now."""
    files, symbols, conflicts = run.files, [], []
    modules = chosen_modules(files, request.get("module"))
    own_files = {id(file): (file, module) for module in modules.values() for file in [files.of_module(module)] if file}
    for file, module in own_files.values():
        run.files.warn_if_edited(file)
        try:
            body = parse("\n".join(file.lines())).body
        except SyntaxError:  # It is bytecode or an extension.
            continue
        package = stored_attribute(module, "__package__", None) or ""
        bindings = list(bindings_in(body, package))
        symbols += _symbol_rows(file, module, bindings, folds_stars=not request.get("match"))
        conflicts += [_replaced(file, *each) for each in replacements(body, package)]
        conflicts += _shadowed_builtins(file, module, bindings)
    whole = [*_shadowed_modules(files), *_loaded_twice(files)]
    conflicts += [
        row for row in whole if not request.get("module") or any(row["file"] == f.shown for f, _ in own_files.values())
    ]
    symbols = [row for row in symbols if is_match(row["name"], request.get("match"))]
    # The whole project's list is long, and is seldom what was wanted.
    count = None if request.get("module") or request.get("match") else _DEFAULT_ROWS
    rows, cut = page(request, len(symbols), "symbols", count)
    conflicts = [row for row in conflicts if is_match(row["name"], request.get("match"))]
    return {"conflicts": conflicts, "symbols": symbols[rows], **cut}


def _symbol_rows(file: File, module: object, bindings: list[Binding], folds_stars: bool) -> list[Symbol]:
    """For each name, the binding that is in force if that can be told, and else the last."""
    chosen: dict[str, Binding] = {}
    for binding in bindings:
        earlier = chosen.get(binding.name)
        value = stored_attribute(module, binding.name)
        if earlier is None or not _is_in_force(earlier, value) or _is_in_force(binding, value):
            chosen[binding.name] = binding
    rows: list[Symbol] = []
    stars: dict[int, Symbol] = {}
    for binding in chosen.values():
        row: Symbol = {"name": binding.name, "kind": binding.kind, "file": file.shown, "line": binding.line}
        if binding.origin not in (None, binding.name):
            row["from"] = binding.origin
        if stored_attribute(module, binding.name) is MISSING:
            row["unbound"] = True
        if binding.is_star and folds_stars:
            folded: Symbol = {**row, "name": "*", "from": str(binding.origin).rpartition(".")[0], "count": 0}
            stars.setdefault(binding.line, folded)["count"] += 1
        else:
            rows.append(row)
    return sorted([*rows, *stars.values()], key=lambda row: row["line"])


def _is_in_force(binding: Binding, value: object) -> bool:
    if binding.kind == "import":
        return value is binding.value and value is not MISSING
    first_line = min([binding.line, *(each.lineno for each in getattr(binding.node, "decorator_list", ()))])
    return getattr(stored_attribute(value, "__code__", None), "co_firstlineno", None) == first_line


def _replaced(file: File, name: str, earlier: Binding, later: Binding) -> Conflict:
    what = f"imported from {earlier.origin}" if earlier.origin else f"the {earlier.kind}"
    if later.is_star:
        kind, how = "star_import", f"`from {str(later.origin).rpartition('.')[0]} import *`"
    else:
        kind, how = "redefined", f"the import of {later.origin}" if later.origin else f"a {later.kind}"
    message = f"`{name}`, {what} at line {earlier.line}, is replaced by {how} at line {later.line}."
    return {"name": name, "kind": kind, "message": message, "file": file.shown, "line": later.line}


def _shadowed_builtins(file: File, module: object, bindings: list[Binding]) -> Iterator[Conflict]:
    for name, binding in {each.name: each for each in reversed(bindings) if not each.is_guarded}.items():
        built_in = vars(builtins).get(name, MISSING)
        is_real = built_in is not MISSING and name not in _NOT_REALLY_BUILT_IN and not name.startswith("__")
        if is_real and binding.value is not built_in and stored_attribute(module, name) is not built_in:
            what = f"the import of {binding.origin}" if binding.origin else f"a {binding.kind}"
            message = f"The built-in `{name}` is hidden in this module by {what} at line {binding.line}."
            yield {
                "name": name,
                "kind": "shadowed_builtin",
                "message": message,
                "file": file.shown,
                "line": binding.line,
            }


def _shadowed_modules(files: Files) -> Iterator[Conflict]:
    """A project's file that comes on sys.path before a library's of the same name."""
    first: dict[str, File] = {}
    for folder in dict.fromkeys(os.path.realpath(entry or ".") for entry in sys.path if type(entry) is str):
        for name, path in _importable(folder):
            earlier, file = first.get(name), files.at(path) if name not in first or first[name].is_project else None
            if earlier is None and file is not None:
                first[name] = file
            elif earlier and file and not file.is_project and name not in _COMMON_NAMES:
                first[name] = file
                message = f"{earlier.shown} hides {file.path}: `import {name}` gets the project's file."
                yield {"name": name, "kind": "shadowed_module", "message": message, "file": earlier.shown}


def _importable(folder: str) -> Iterator[tuple[str, str]]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return
    for entry in names:
        name, _, ending = entry.partition(".")
        path = os.path.join(folder, entry, "__init__.py") if not ending else os.path.join(folder, entry)
        if name.isidentifier() and (ending == "py" or ending.endswith("so") or (not ending and os.path.isfile(path))):
            yield name, path


def _loaded_twice(files: Files) -> Iterator[Conflict]:
    names: dict[File, list[str]] = {}
    for name, module in files.project_modules().items():
        file = files.of_module(module)
        if file is not None:
            names.setdefault(file, []).append(name)
    for file, several in names.items():
        if len(several) > 1:
            message = f"{file.shown} is loaded as {' and as '.join(several)}, each with its own globals and classes."
            yield {"name": several[-1], "kind": "loaded_twice", "message": message, "file": file.shown}
