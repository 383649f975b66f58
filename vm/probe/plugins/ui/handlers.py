"""Names the functions that are bound to a widget, and notes those that the toolkit calls during an action."""

from __future__ import annotations

import sys
from _thread import get_ident

from ...values.attributes import is_a, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ...message_types import Json
    from ...plugin_host import PluginHost
    from ...program.files import Files

_MOST_HANDLERS = 20
Function = type(lambda: None)
Method = type((lambda: None).__get__(0))


def name_handler(handler: Any, files: Files) -> Json:
    """A function that is not written in Python has no place."""
    while is_a(handler, Method) or type(handler).__name__ == "partial":
        handler = handler.__func__ if is_a(handler, Method) else handler.func
    if is_a(handler, Function):
        return _row(handler.__code__, files)
    return {"function": handler.__name__ if type(handler) is type(len) else type_name(handler)}


def _row(code: CodeType, files: Files) -> Json:
    return {"function": code.co_name, "file": files.named(code.co_filename).shown, "line": code.co_firstlineno}


class HandlerLog:
    """For the calling thread. It ends itself at the first call after `is_open` has been cleared."""

    def __init__(self, host: PluginHost, is_dispatcher: Callable[[FrameType | None], bool], home: str) -> None:
        self.is_open = True
        self.rows: dict[int, Json] = {}
        self._host, self._is_dispatcher, self._home = host, is_dispatcher, home
        self._thread = get_ident()
        self._is_subscribed = True
        if sys.version_info >= (3, 12):
            started = sys.monitoring.events.PY_START
            self._subscription = host.subscribe("ui", callbacks={started: lambda *_: self._on_call(sys._getframe(1))})
            self._subscription.set_events(started)
        else:
            self._subscription = host.subscribe("ui", profile=self._on_profile)

    def close(self) -> None:
        self.is_open = False
        if self._is_subscribed:
            self._is_subscribed = False
            self._subscription.close()

    def _on_profile(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            self._on_call(frame)

    def _on_call(self, frame: FrameType) -> None:
        if get_ident() != self._thread or self._host.run.is_debugger_running():
            return
        if not self.is_open:
            with self._host.shelter():
                self.close()
        elif self._is_dispatcher(frame.f_back) and len(self.rows) < _MOST_HANDLERS:
            # Qt's bindings call on `enum` to convert a handler's arguments.
            code, files = frame.f_code, self._host.files
            with self._host.shelter():
                is_toolkits = code.co_filename.startswith(self._home) or frame.f_globals.get("__name__") == "enum"
                if not is_toolkits and code.co_name != "paintEvent" and not files.of_frame(frame).is_probe:
                    self.rows.setdefault(id(code), {**_row(code, files), "times": 0})["times"] += 1
