"""Runs a notebook's cells in order, as a kernel would, and stops at the first that fails."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from traceback import print_exception
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from .compiler import CellCompiler
from .outputs import Outputs, Publisher, ResultHook

if TYPE_CHECKING:
    from types import TracebackType

    from ..plugins.notebook import Cells


class _Shell(InteractiveShell):  # type: ignore[misc]
    outputs: Outputs
    # The exceptions that have been shown during this cell. A magic such as `%%capture` or `%run` goes on after one.
    shown: list[BaseException]

    def enable_gui(self, gui: str | None = None) -> None:
        """`%matplotlib` asks for an event loop, and a run without a screen needs none."""

    def ask_exit(self) -> None:
        raise SystemExit

    def _showtraceback(self, kind: type, error: BaseException, lines: list[str]) -> None:
        self.shown.append(error)
        self.outputs.add("error", ename=kind.__name__, evalue=str(error), traceback=lines)


def main(cells: Cells, notebook: str, saved_as: str = "") -> BaseException | None:
    """Gives the exception that ended the run. With `saved_as`, the notebook is written there with its new outputs."""
    with open(notebook, encoding="utf-8-sig") as file:
        document = json.load(file)
    # As Jupyter starts a kernel.
    os.chdir(os.path.dirname(notebook))
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    sys.argv[:] = [notebook]
    config = Config({"HistoryManager": {"enabled": False}})
    shell = _Shell.instance(config=config, displayhook_class=ResultHook, display_pub_class=Publisher)
    sys.path.insert(next((n for n, entry in enumerate(sys.path) if entry.endswith("-packages")), 0), "")
    shell.outputs, shell.shown = Outputs(is_kept=bool(saved_as)), []
    try:
        # A kernel's cells run inside an event loop too. `asyncio.run` would turn Ctrl-C into a cancellation.
        return asyncio.new_event_loop().run_until_complete(_run_cells(cells, shell, notebook, document))
    finally:
        if saved_as:
            _save(document, saved_as)


async def _run_cells(cells: Cells, shell: Any, notebook: str, document: Any) -> BaseException | None:
    compiler, texts = CellCompiler(cells, shell), cells.code_cells(document)
    for number in texts:
        document["cells"][number - 1].update(outputs=[], execution_count=None)
    for number, text in texts.items():
        cell = document["cells"][number - 1]
        tags = cell.get("metadata", {}).get("tags", ())
        if not text.strip() or "skip-execution" in tags:
            continue
        compiler.begin(f"{notebook}:{number}", text)
        cell["execution_count"] = shell.outputs.count = shell.execution_count
        with shell.outputs.collecting(cell["outputs"]):
            result = await _run_cell(shell, text)
        error: BaseException | None = result.error_before_exec or result.error_in_exec
        for each in shell.shown if error is None else ():
            print_exception(type(each), each, _from_first_cell(each.__traceback__, notebook))
        shell.shown.clear()
        if isinstance(error, SyntaxError) and result.error_before_exec and "raises-exception" not in tags:
            return _raised_in_cell(error, cells.name_for(f"{notebook}:{number}", shell.transform_cell(text)))
        if error is not None and "raises-exception" not in tags:
            return error.with_traceback(_from_first_cell(error.__traceback__, notebook))
        if error is not None:
            print(f"{type(error).__name__}: {error}", file=sys.stderr)
    return None


async def _run_cell(shell: Any, text: str) -> Any:
    try:
        transformed = shell.transform_cell(text)
    except Exception:  # `run_cell` meets it again, and reports it.
        transformed = ""
    if not shell.should_run_async(text, transformed_cell=transformed):
        return shell.run_cell(text, store_history=True)
    result = await shell.run_cell_async(text, store_history=True, transformed_cell=transformed)
    shell.events.trigger("post_execute")
    shell.events.trigger("post_run_cell", result)
    return result


def _raised_in_cell(error: SyntaxError, name: str) -> BaseException | None:
    """A cell that does not compile has no frame, and the fault would seem to be IPython's. So it is given one."""
    kind = IndentationError if isinstance(error, IndentationError) else SyntaxError
    plain = kind(error.msg, (name, error.lineno, error.offset, error.text))
    try:
        exec(compile("\n" * ((error.lineno or 1) - 1) + "raise __error__", name, "exec"), {"__error__": plain})
    except SyntaxError as raised:
        return raised.with_traceback(_from_first_cell(raised.__traceback__, name))
    return None


def _from_first_cell(traceback: TracebackType | None, notebook: str) -> TracebackType | None:
    inner = traceback
    while inner is not None and not inner.tb_frame.f_code.co_filename.startswith(notebook):
        inner = inner.tb_next
    return inner or traceback


def _save(document: object, path: str) -> None:
    """In one step, and laid out as Jupyter does it."""
    temporary = f"{path}.{os.getpid()}.tmp"
    with open(temporary, "x", encoding="utf-8", errors="backslashreplace") as file:
        if os.path.exists(path):
            os.fchmod(file.fileno(), os.stat(path).st_mode)
        file.write(json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False, default=str) + "\n")
    os.replace(temporary, path)
