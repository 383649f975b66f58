"""`lang lsp` beside ty's own server, on 2,000 real files: pandas, NumPy and mypy as they are installed here."""

import importlib.util
import itertools
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol.types import InitializeResult

from benchmarks.harness import LANG, Options, Row, duration, environment, timed
from langdebug.agents.code.arguments import At, Files
from langdebug.agents.code.backends.programs import find_program
from langdebug.agents.code.tools import TOOLS
from tests.lsp_client import Editor

_FILES = 2000
_EDITED = ("pandas/io/common.py", "pandas/core/series.py")
_RATIO, _EXTRA_SECONDS = 1.2, 0.02


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = _copy_project(folder)
        edits = 3 if options.quick else 10 * options.repeats
        ours = Editor([LANG, "lsp"], folder, environment()).initialize(python=sys.executable)
        settings = {"environment": {"python": sys.executable}}
        peer = Editor([find_program("ty"), "server"], folder)
        # The client's types cannot read what ty offers for notebooks.
        peer.converter.register_structure_hook(InitializeResult, lambda fields, _: fields)
        peer.initialize(abilities={"diagnostic": {}}, configuration=settings)
        for file in _EDITED:
            text = (folder / file).read_text(encoding="utf-8")
            for what, work in (("Diagnostics", _diagnostics), ("A hover", _hover)):
                own, ty = (_after_edits(editor, file, text, work, edits) for editor in (ours, peer))
                limit = _RATIO * ty + _EXTRA_SECONDS
                what = f"{what} after an edit of {text.count(chr(10)):,} lines, among {files:,} files"
                yield Row(what, duration(own), f"ty: {duration(ty)}", duration(limit), own <= limit)
        for editor in (ours, peer):
            editor.close()
        calls = {"check": Files(paths=[_EDITED[0]]), "symbol": At(at="pandas.io.common.is_url")}
        for tool, given in calls.items():
            given.python = sys.executable
            kept, fresh = (
                statistics.median([timed(partial(TOOLS[tool].run, given, name, lasts)) for _ in range(4)][1:])
                for lasts in (True, False)
            )
            yield Row(f"`{tool}` again in the MCP server", duration(kept), f"with a new ty: {duration(fresh)}")


def _copy_project(folder: Path) -> int:
    roots = [Path(importlib.util.find_spec(name).origin).parent for name in ("pandas", "numpy", "mypy")]
    files = list(itertools.islice(((root, path) for root in roots for path in sorted(root.rglob("*.py"))), _FILES))
    for root, path in files:
        target = folder / path.relative_to(root.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    return len(files)


def _after_edits(editor: Any, file: str, text: str, work: Callable[[Any, str], object], edits: int) -> float:
    """Each edit adds a line at the top, which moves all the rest. The first is not counted."""

    def edit_and_ask(number: int) -> None:
        editor.edit(file, f"edited = {number}\n" * (1 + number % 5) + text)
        work(editor, file)

    times = []
    for number in range(edits + 1):
        times.append(timed(partial(edit_and_ask, number)))
        _diagnostics(editor, file)
    return statistics.median(times[1:])


def _diagnostics(editor: Any, file: str) -> object:
    """We push them, and ty's own are pulled."""
    return editor.at("diagnostic", file) if "diagnosticProvider" in editor.capabilities else editor.diagnostics(file)


def _hover(editor: Any, file: str) -> object:
    answer = editor.at("hover", file, "    if isins|tance(")
    assert answer
    return answer
