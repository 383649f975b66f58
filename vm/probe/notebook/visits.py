"""Lets the debugger into a kernel that is running no cell, and lets an agent run one.

The debugger reads a program only at a stop. So for each of its questions the main thread makes a visit: it runs one
line among the notebook's variables, and stops there until it is resumed. It can do that while it is idle, and while one
of our own magics waits for the launcher, which is then the one that asks.
"""

from __future__ import annotations

import queue
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from jupyter_client.blocking.client import BlockingKernelClient

if TYPE_CHECKING:
    from ..plugins.notebook import Cells
    from .history import History
    from .line import Json, Line

_VISIT = "get_ipython().kernel.between_cells()\n"
# The daemon waits for longer than this, so a visit is never made that nobody expects any more.
_LATEST_SECONDS = 2.0
REPORT_MARK = "\nlangdebug: "
_AGENT = "langdebug"
_LONGEST_OUTPUT = 1 << 16


class Visits:
    def __init__(self, cells: Cells, kernel: Any, history: History, connection: Any) -> None:
        self.is_cell_running = False
        self.last_cell: Json | None = None
        self._cells, self._kernel, self._history, self._connection = cells, kernel, history, connection
        self._code = compile(_VISIT, cells.name_for(f"{history.notebook}:idle", _VISIT), "exec")
        self._wanted: deque[tuple[Any, float]] = deque()
        # While the main thread waits for the launcher: where it takes work from, and the failure that it is reporting.
        self._inbox: queue.SimpleQueue[Any] | None = None
        self._failure: BaseException | None = None
        self._agents_cells = 0
        cells.offer("visit", self._want)
        cells.offer("run_cell", self._start_cell)

    def ask(self, line: Line, op: str, failure: BaseException | None = None, **fields: object) -> Any:
        """For the main thread, which can be visited until the answer comes."""
        self._inbox, self._failure = queue.SimpleQueue(), failure
        try:
            return line.ask(op, self._inbox, **fields)
        finally:
            self._inbox = self._failure = None

    def cell_began(self) -> None:
        self.is_cell_running = True
        self._make()

    def cell_ended(self, outcome: Json | None) -> None:
        self.is_cell_running, self.last_cell = False, outcome or self.last_cell
        self._cells.forget_step()
        if outcome is not None and not self._agents_cells:
            self._cells.tell_idle(outcome)

    def is_for_agent(self, request: Json) -> bool:
        return bool(request.get("header", {}).get("username") == _AGENT)

    def stop(self) -> None:
        fields = {"idle": True, "cell": self.last_cell}
        self._cells.stop(fields, self._failure)
        self._cells.forget_step()

    def _want(self, request: Any) -> None:
        """On the probe's thread."""
        self._wanted.append((request, time.monotonic() + _LATEST_SECONDS))
        if (inbox := self._inbox) is not None:
            inbox.put(self._make)
            self._kernel.io_loop.add_callback(self._make)  # In case the answer that it waits for comes first.
        elif self.is_cell_running:
            self._refuse_all()
        else:
            self._kernel.io_loop.add_callback(self._make)

    def _make(self) -> None:
        if self.is_cell_running and self._inbox is None:
            self._refuse_all()
        for request, latest in self._take_wanted():
            if time.monotonic() < latest:
                self._cells.accept(request)
                if self._failure is None:
                    exec(self._code, self._kernel.shell.user_global_ns)
                else:  # The stop is in the exception's frames, and needs none of its own.
                    self.stop()
                if not request["is_quiet"] and not self.is_cell_running:
                    self._cells.tell_idle(None)

    def _refuse_all(self) -> None:
        for request, _ in self._take_wanted():
            self._cells.refuse(request, "wrong_state", "A cell is running.", "Use `pause`, or `wait` for its end.")

    def _take_wanted(self) -> Iterator[tuple[Any, float]]:
        """Two threads may take from them at once."""
        with suppress(IndexError):
            while True:
                yield self._wanted.popleft()

    def _start_cell(self, request: Any) -> None:
        saved = self._history.saved()
        if request.get("cell") is not None and request["cell"] not in saved:
            hint = f"Its saved code cells are {', '.join(map(str, saved)) or 'none'}."
            self._cells.refuse(request, "no_such_file", f"The notebook has no code cell {request['cell']}.", hint)
            return
        cell_id, text = saved[request["cell"]] if request.get("cell") else (None, request["code"])
        self._agents_cells += 1
        threading.Thread(target=self._run_cell, args=[request, cell_id, text], daemon=True).start()

    def _run_cell(self, request: Any, cell_id: str | None, text: str) -> None:
        """As another front end would, so that it takes its turn, and its output goes into none of the user's cells."""
        self._cells.ignore_thread()
        self._cells.accept(request)
        client, pieces, outcome = BlockingKernelClient(), [], None
        client.load_connection_info(self._connection)
        client.session.username = _AGENT
        try:
            # Output is lost until the subscription has arrived, which `wait_for_ready` waits for.
            client.start_channels(stdin=False, hb=False, control=False)
            client.wait_for_ready()
            content = {
                "code": text,
                "silent": False,
                "store_history": True,
                "allow_stdin": False,
                "stop_on_error": False,
            }
            sent = client.session.msg("execute_request", content, metadata={"cellId": cell_id} if cell_id else {})
            client.shell_channel.send(sent)
            while True:
                message = client.get_iopub_msg()
                if message["parent_header"].get("msg_id") == sent["header"]["msg_id"]:
                    if message["content"].get("execution_state") == "idle":
                        break
                    pieces.append(_text_of(message))
            output = "".join(pieces)
            outcome = {**(self.last_cell or {"file": ""}), "output": output[-_LONGEST_OUTPUT:]}
            outcome["cut"] = {"output": len(output) - _LONGEST_OUTPUT} if len(output) > _LONGEST_OUTPUT else {}
        finally:
            client.stop_channels()
            self._agents_cells -= 1
            self._cells.tell_idle(outcome)
            self._cells.notice_thread()


def _text_of(message: Json) -> str:
    content = message["content"]
    if message["msg_type"] in ("execute_result", "display_data"):
        return f"{content['data'].get('text/plain', '')}\n"
    if message["msg_type"] == "error":
        reports = [each.removeprefix(REPORT_MARK) for each in content["traceback"] if each.startswith(REPORT_MARK)]
        return "\n".join(reports or [f"{content['ename']}: {content['evalue']}"])
    return str(content["text"]) if message["msg_type"] == "stream" else ""
