"""The project's own ipykernel, with the hooks that tie it to the probe and to its launcher.

Nothing here decides what a report or a chart looks like. The launcher does, with the whole of langdebug at hand.
"""

from __future__ import annotations

import os
import sys
import threading
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from IPython.display import publish_display_data
from tornado.ioloop import IOLoop

from .compiler import CellCompiler
from .history import CellRun, History
from .line import Json, Line
from .visits import REPORT_MARK, Visits

if TYPE_CHECKING:
    from ..plugins.notebook import Cells

_SHORTEST_SECRET = 4


class Kernel(IPythonKernel):  # type: ignore[misc]
    def join(self, cells: Cells, notebook: str, socket_path: str, connection: Json) -> None:
        shell = self.shell
        self._cells, self._line = cells, Line(socket_path, self._take_event)
        self._history = History(cells, notebook, shell.user_ns)
        self._visits = Visits(cells, self, self._history, connection)
        self._compiler = CellCompiler(cells, shell)
        self._compiler.on_text = self._tell_text
        self._compiler.on_code = lambda code: self._run.codes.append(code) if self._run else None
        self._run: CellRun | None = None
        self._request: Json = {}
        self._outcome: Json | None = None
        self._is_debugged = False
        self.between_cells = self._visits.stop
        shell._showtraceback = partial(self._add_report, shell._showtraceback)
        shell.events.register("post_run_cell", self._after_cell)
        for name in ("why", "lang_history", "lang_heap"):
            shell.register_magic_function(getattr(self, f"_{name}"), "line", name)
        for name in ("lang_profile", "ai"):
            shell.register_magic_function(getattr(self, f"_{name}"), "cell", name)

    @property
    def kernel_info(self) -> Json:
        """ipykernel offers a debugger only where debugpy is installed, and ours needs none."""
        info: Json = super().kernel_info
        return {**info, "debugger": True, "supported_features": list({*info.get("supported_features", ()), "debugger"})}

    async def do_debug_request(self, message: Json) -> Any:
        self._is_debugged = message["command"] != "disconnect" and (self._is_debugged or message["command"] == "attach")
        ran = {self._cells.shown(each.path): each.text for each in list(self._history.latest.values())}
        return self._line.ask("debug", request=message, cells=ran if message["command"] == "attach" else {})

    async def execute_request(self, stream: Any, ident: Any, parent: Json) -> None:
        if threading.current_thread() is not threading.main_thread():  # A subshell runs beside the cells.
            await super().execute_request(stream, ident, parent)
            return
        content, metadata, shell = parent.get("content", {}), parent.get("metadata") or {}, self.shell
        self._history.deleted.update(metadata.get("deletedCells") or ())
        self._request, self._run, self._outcome = parent, None, None
        if not content.get("silent") and str(content.get("code", "")).strip():
            self._history.notebook = shell.user_ns.get("__vsc_ipynb_file__") or self._history.notebook
            self._run = self._history.begin(content["code"], metadata.get("cellId"), shell.execution_count)
            self._compiler.begin(self._run.path, self._run.text)
        self._visits.cell_began()
        try:
            await super().execute_request(stream, ident, parent)
        finally:
            self._compiler.begin(None)
            self._visits.cell_ended(self._outcome)

    def _tell_text(self) -> None:
        """JupyterLab knows a cell only by its text, so its breakpoints can be set only now."""
        if self._is_debugged and self._run is not None:
            self._line.ask("cell_text", file=self._cells.shown(self._run.path), text=self._run.text)

    def _after_cell(self, result: Any) -> None:
        run = self._run
        # A magic such as `%%capture` runs a cell of its own inside this one.
        if run is None or result is None or result.info.raw_cell != run.text:
            return
        self._cells.forget_step()
        self._compiler.begin(None)
        error = result.error_before_exec or result.error_in_exec
        self._outcome = {"file": self._cells.shown(run.path), "error": error and type(error).__name__}
        for warning in self._history.finish(run, has_failed=error is not None):
            print(f"langdebug: {warning}", file=sys.stderr)

    def _add_report(self, show: Callable[..., None], kind: type, error: BaseException, lines: list[str]) -> None:
        """It goes at the end of IPython's traceback, because a front end expects one message for one error."""
        is_cells = self._run is not None and self._run.codes and threading.current_thread() is threading.main_thread()
        if is_cells and isinstance(error, Exception) and error.__traceback__ is not None:
            self._cells.forget_step()
            answer = self._visits.ask(self._line, "failure", error)
            if report := answer.get("report") or answer.get("error"):
                lines = [*lines, f"{REPORT_MARK}{report}"]
        show(kind, error, lines)

    def _take_event(self, event: Json) -> None:
        if "debug_event" in event:
            self._publish_debug_event(event["debug_event"])
        elif not self._visits.is_for_agent(self._request):
            self.session.send(self.iopub_socket, "stream", {"name": "stderr", "text": event["say"]}, self._request)

    def _ask(self, op: str, **fields: object) -> Json:
        answer: Json = self._visits.ask(self._line, op, None, **fields)
        self._show(answer)
        return answer

    def _show(self, answer: Json) -> None:
        if "error" in answer:
            print(answer["error"], file=sys.stderr)
        if "display" in answer:
            publish_display_data(answer["display"])

    def _why(self, expr: str) -> None:
        """`%why EXPR` follows a value back to its origin, through the cells as they really ran."""
        self._ask("why", expr=expr)

    def _lang_history(self, expr: str) -> None:
        """`%lang_history EXPR` lists every recorded change of a value, with a chart if they are numbers."""
        self._ask("history", expr=expr)

    def _lang_heap(self, what: str) -> None:
        """`%lang_heap` shows the memory by type, and `%lang_heap growth` what has grown since the last time."""
        self._ask("heap", what=what.strip())

    def _lang_profile(self, _: str, body: str) -> None:
        """`%%lang_profile` runs the cell, and shows the lines that took its time."""
        if "error" not in self._ask("start_profile"):
            try:
                result = self.shell.run_cell(body)
            finally:
                self._ask("end_profile")
            if not result.success:  # It has been shown, and only the cell's status is left to set.
                self.shell.last_execution_succeeded = False

    def _ai(self, options: str, prompt: str) -> None:
        """`%%ai` sends the cell to your model, and adds the answer's code as a new cell. `--show` only prints it."""
        cells = [
            (self._cells.shown(each.path), each.text)
            for each in self._history.latest.values()
            if each.id not in self._history.deleted and not each.text.lstrip().startswith("%%ai")
        ]
        named = [*os.environ.items(), *self.shell.user_ns.copy().items()]
        secrets = [
            value
            for name, value in named
            if type(value) is str and len(value) >= _SHORTEST_SECRET and self._cells.has_secret_word(name)
        ]
        answer = self._ask("ai", options=options, prompt=prompt, cells=cells, secrets=secrets)
        if answer.get("code"):
            self.shell.set_next_input(answer["code"])


def main(cells: Cells, notebook: str, socket_path: str, *arguments: str) -> None:
    sys.argv[:] = ["ipykernel_launcher", *arguments]
    app = IPKernelApp.instance(kernel_class=Kernel, parent_handle=os.getppid())
    app.initialize()
    app.kernel.join(cells, notebook, socket_path, app.get_connection_info())

    def ignore_jupyters_threads() -> None:
        for thread in threading.enumerate():
            if thread is not threading.main_thread():
                cells.ignore_thread(thread.ident)
        cells.tell_idle(None)

    # Some of them start only with the loop.
    IOLoop.current().add_callback(ignore_jupyters_threads)
    app.start()
