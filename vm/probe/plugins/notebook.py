"""The probe's side of a notebook or a kernel. The other side, in `probe/notebook/`, imports IPython as a program does.

That side finds `Cells` under a name in `sys`, and takes it away before any cell runs.
"""

from __future__ import annotations

import sys
from _thread import get_ident

from langdebug.protocol.rules.cells import code_cells, is_ipythons
from langdebug.protocol.rules.secrets import has_secret_word

from ..errors import Refused
from ..program.cells import RUN_CELLS
from ..program.files import calling_frame, compile_quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType

    from ..message_types import Json, Request
    from ..plugin_host import PluginHost


def install(host: PluginHost, options: object) -> None:
    if not host.is_child:
        vars(sys)["_langdebug_cells"] = Cells(host)


class Cells:
    code_cells = staticmethod(code_cells)
    is_ipythons = staticmethod(is_ipythons)
    has_secret_word = staticmethod(has_secret_word)

    def __init__(self, host: PluginHost) -> None:
        self._host = host
        self._files = host.files
        self._counts: dict[str, int] = {}

    def name_for(self, path: str, text: str) -> str:
        """The name under which to compile this text of a cell.

        Each text has a name of its own, because `linecache` must keep the old ones for functions that are still alive.
        """
        source, file = text.encode(errors="replace"), self._files.at(path)
        if RUN_CELLS.get(path) != source:
            old_lines, has_run = file.lines(), path in RUN_CELLS
            RUN_CELLS[path], self._counts[path] = source, self._counts.get(path, 0) + 1
            if has_run:
                file.take_edit(compile_quietly("", path, "exec"), source)
            else:
                file.set_source(source)
            file.is_project, file.stamp = True, str(self._counts[path])
            with self._host.shelter():
                self._host.follow_edit(file, old_lines)
        name = path if self._counts[path] == 1 else f"{path} ({self._counts[path]})"
        if name not in self._files.by_name:
            self._files.by_name[name] = file
            self._host.send({"event": "cell", "name": name, "file": file.shown, "lines": file.lines()})
        return name

    def compiled(self, code: CodeType) -> None:
        """IPython compiles a cell statement by statement."""
        file = self._files.by_name.get(code.co_filename)
        if file is not None and file.path in RUN_CELLS:
            file.adopt(code)

    def shown(self, path: str) -> str:
        return self._files.at(path).shown

    # The rest is for a kernel.

    def ignore_thread(self, thread: int | None = None) -> None:
        """It serves Jupyter, so it is never shown, and runs on during a stop."""
        self._host.run.own_threads.add(thread or get_ident())

    def notice_thread(self) -> None:
        """For an ignored thread that is about to end. A later one may get its id."""
        self._host.run.own_threads.discard(get_ident())

    def offer(self, command: str, work: Callable[[Request], object]) -> None:
        self._host.commands[command] = work

    def accept(self, request: Request) -> None:
        self._host.send({"event": "reply", "number": request["number"], "result": {}})

    def refuse(self, request: Request, code: str, message: str, hint: str) -> None:
        error = Refused(code, message, hint).fields
        self._host.send({"event": "reply", "number": request["number"], "error": error})

    def stop(self, fields: Json, error: BaseException | None) -> None:
        """In the frames that `error` came through, or else in the caller's."""
        with self._host.shelter():
            if error is not None and self._host.stop_after(error, **fields):
                return
        frame = calling_frame()
        if frame is not None:
            self._host.stop(frame, {"reason": "pause", **fields})

    def forget_step(self) -> None:
        self._host.forget_step()

    def tell_idle(self, cell: Json | None) -> None:
        self._host.send({"event": "idle", "cell": cell})
