"""tkinter and ttk. Everything goes straight to Tcl, so none of the program's own methods run."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from _weakref import ref

from ....system import high_pipe
from ..toolkit import wrap
from .acting import queue_events
from .binding import Binding
from .details import details_of
from .reading import Reader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ....message_types import Json
    from ....plugin_host import PluginHost

_COMMAND = "langdebug_answer"


class Tk(Binding):
    """A handle is a root's number and a path. The thread is woken through a pipe that Tcl watches."""

    def __init__(self, host: PluginHost, tkinter: Any) -> None:
        super().__init__(host, tkinter)
        self._call_wrapper = tkinter.CallWrapper.__call__.__code__
        self._roots: list[ref[Any]] = []
        self._pipe: list[int] = []
        self._watching_thread = 0
        host.on_uncaught.append(self._explain)
        host.replace(tkinter.Tk, "_loadtk", wrap(tkinter.Tk._loadtk, self._adopt))
        host.replace(
            tkinter.BaseWidget, "_setup", wrap(tkinter.BaseWidget._setup, lambda made, *_: self.makers.note(made))
        )
        host.notice(tkinter.Misc, "_report_exception", self._failing)
        if getattr(tkinter, "_default_root", None) is not None:
            self._adopt(tkinter._default_root, is_new=False)

    def _failing(self, widget: object, method: Any) -> Any:
        self.note_error(sys.exc_info()[1])
        return method

    def _explain(self, error: BaseException) -> None:
        if type(error) is self.tkinter.TclError and "display" in str(error):
            self.warn_of_display()

    def _adopt(self, root: Any, is_new: bool = True) -> None:
        if self._live_roots() and get_ident() != self._watching_thread:
            return
        if is_new:
            self.makers.note(root)
        self._roots.append(ref(root))
        if get_ident() != self._watching_thread:
            self._watching_thread, self._pipe = get_ident(), high_pipe()
            os.set_blocking(self._pipe[1], False)
            root.tk.createfilehandler(self._pipe[0], self.tkinter.READABLE, self._on_wake)
            self.open()

    def _live_roots(self) -> dict[int, Any]:
        return {number: root for number, each in enumerate(self._roots) if (root := each()) is not None}

    def _open_roots(self) -> dict[int, Any]:
        """Those that have not been destroyed."""
        return {number: root for number, root in self._live_roots().items() if root.tk.call("info", "commands", ".")}

    def wake(self) -> None:
        os.write(self._pipe[1], b".")

    def _on_wake(self, *args: object) -> None:
        """Tk lays widgets out when it is idle, and some of that asks to be idle once more."""
        os.read(self._pipe[0], 4096)
        for root in list(self._open_roots().values())[:1]:
            if not root.tk.call("info", "commands", _COMMAND):
                root.tk.createcommand(_COMMAND, self.work)
            root.tk.call("after", "idle", ("after", "idle", _COMMAND))
            return
        self.work()

    def _resolve(self, handle: tuple[int, str]) -> tuple[Any, str]:
        root = self._open_roots().get(handle[0])
        if root is None or not root.tk.getboolean(root.tk.call("winfo", "exists", handle[1])):
            raise self.gone()
        return root, handle[1]

    def read(self, request: Json) -> list[Json]:
        self.password_variables.clear()
        return [
            node for number, root in self._open_roots().items() for node in Reader(self, number, root, request).all()
        ]

    def details(self, handle: Any, parts: list[str]) -> Json:
        return details_of(self, *self._resolve(handle), parts)

    def act(self, handle: Any, request: Json) -> None:
        root, path = self._resolve(handle)
        queue_events(root.tk, path, request)

    def picture(self, handle: Any) -> Json:
        """Tk cannot draw a window into an image, so the daemon takes this part of the screen."""
        root, path = self._resolve(handle)
        region = [int(root.tk.call("winfo", each, path)) for each in ("rootx", "rooty", "width", "height")]
        is_x11 = root.tk.call("tk", "windowingsystem") == "x11"
        env = {"DISPLAY": str(root.tk.call("winfo", "screen", path))} if is_x11 else {}
        return {
            "region": region,
            "env": env | {name: os.environ[name] for name in ["XAUTHORITY"] if name in os.environ},
        }

    def is_dispatcher(self, frame: FrameType | None) -> bool:
        """`after` has a function of its own between the two."""
        return frame is not None and (
            frame.f_code is self._call_wrapper
            or (frame.f_code.co_name == "callit" and frame.f_code.co_filename.startswith(self.makers.home))
        )
