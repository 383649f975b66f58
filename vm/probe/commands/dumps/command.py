"""The `dump` command."""

from __future__ import annotations

import sys

from langdebug.protocol.rules.matching import is_match

from ...control.stacks import Selection
from ...errors import Refused
from .selection import page

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...control.run_state import RunState
    from .shapes import Dumped, DumpRequest, Module

_FIELDS = {
    "globals": ("module", "since", "match", "all"),
    "heap": ("since", "match", "of", "expr"),
    "symbols": ("module", "match"),
    "modules": ("match",),
}


def dump(run: RunState, request: DumpRequest) -> Dumped:
    """Answers the command. Each kind of dump is loaded only when it is asked for."""
    Selection(run, request)
    what = request["what"]
    for name in ("module", "since", "match", "all", "of", "expr"):
        if request.get(name) and name not in _FIELDS[what]:
            raise Refused("bad_request", f"`dump {what}` takes no `{name}`.", f"It takes {', '.join(_FIELDS[what])}.")
    if what == "globals":
        from .module_state import dump_globals

        return dump_globals(run, request)
    if what == "heap":
        from .heap import dump_heap

        return dump_heap(run, request)
    if what == "symbols":
        from .symbols import dump_symbols

        return dump_symbols(run, request)
    return _dump_modules(run, request)


def _dump_modules(run: RunState, request: DumpRequest) -> Dumped:
    rows: list[Module] = []
    for name, module in sorted(sys.modules.copy().items()):
        file = run.files.of_module(module)
        if is_match(name, request.get("match")):
            is_own = file is not None and file.is_project
            rows.append({"name": name, "file": file.shown if file else None, "library": not is_own})
    rows.sort(key=lambda row: row["library"])
    shown, cut = page(request, len(rows), "modules")
    return {"modules": rows[shown], "total": len(rows), **cut}
