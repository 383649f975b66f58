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
