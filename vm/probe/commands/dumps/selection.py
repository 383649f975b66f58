"""Which modules, names and rows a dump is about."""

from __future__ import annotations

import os
import sys

from langdebug.protocol.rules.paging import page_of

from ...errors import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...program.files import Files
    from .shapes import Dumped, DumpRequest


def chosen_modules(files: Files, name: str | None) -> dict[str, Any]:
    """All of the project's, or one: by its name, its file, or the last part of its name."""
    project = files.project_modules()
    if name is None:
        return project
    if sys.modules.get(name) is not None:
        return {name: sys.modules[name]}
    for known, module in project.items():
        file = files.of_module(module)
        assert file is not None
        if name in (file.shown, file.path, os.path.basename(file.path).removesuffix(".py"), known.rpartition(".")[2]):
            return {known: module}
    hint = f"The project's loaded modules are {', '.join(list(project)[:20]) or 'none'}."
    raise Refused("no_such_module", f"No module `{name}` has been imported.", hint, name, [*project, *sys.modules])


def page(request: DumpRequest, total: int, name: str, default_count: int | None = None) -> tuple[slice, Dumped]:
    """Which rows to give, and the reply's `cut` for those after them."""
    chosen = page_of(total, request["start"], request.get("count") or default_count, request["budget"])
    return chosen.rows, {"cut": chosen.cut(name)} if chosen.missing else {}


def is_match(name: str, pattern: str | None) -> bool:
    """Whether the name contains the text. A pattern with `*` or `?` must match all of the name, or its last part."""
    if pattern is None or not set(pattern) & set("*?"):
        return pattern is None or pattern.lower() in name.lower()
    return _glob(name, pattern) or _glob(name.rpartition(".")[2], pattern)


def _glob(name: str, pattern: str) -> bool:
    reached = {0}
    for symbol in pattern:
        if symbol == "*":
            reached = set(range(min(reached, default=len(name) + 1), len(name) + 1))
        else:
            reached = {index + 1 for index in reached if index < len(name) and symbol in ("?", name[index])}
    return len(name) in reached
