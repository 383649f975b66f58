"""Notes where the program calls `sys.exit` with a failure, or raises SystemExit. Python says nothing of that itself."""

from __future__ import annotations

import sys
from _functools import partial  # type: ignore[import-not-found]
from _thread import get_ident

from ...commands.raised import passed_frames
from ...control.stacks import stack_from
from ...cpython import layout
from ...program.exceptions import describe_exception
from ...program.files import calling_frame
from ...values.attributes import is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ...message_types import Json
    from ...plugin_host import PluginHost


class Exits:
    def __init__(self, host: PluginHost) -> None:
        self._host = host
        self._last: Json | None = None
        host.on_exit.append(self._tell)
        if sys.version_info < (3, 12) and layout.READABLE:
            self._notice_without_events()

    def note(self, frame: FrameType, error: BaseException) -> None:
        """`frame` is raising it. In any thread but the main one it ends only that thread."""
        host = self._host
        if get_ident() != host.run.main_thread or host.run.is_debugger_running():
            return
        with host.shelter():
            code = stored_attribute(error, "code", None)
            status = 0 if code is None else int.__and__(code, 255) if is_a(code, int) else 1
            frames = passed_frames(stack_from(frame, host.files), host.files) if status else []
            own = [row for row in frames if not row["library"]]
            self._last = {"event": "exit_call", "status": status, "frames": own} if own else None
            if own and host.run.catch.get("exits"):
                host.stop(frame, {"reason": "exception", "exception": describe_exception(error, host.files)})

    def _tell(self) -> None:
        if self._last is not None:
            self._host.send(self._last)

    def _notice_without_events(self) -> None:
        """Before 3.12 an event for each exception would slow the whole program, so SystemExit itself tells us."""
        plain_init = SystemExit.__init__

        def initialize(error: SystemExit, /, *args: Any, **named: Any) -> None:
            plain_init(error, *args, **named)
            frame = calling_frame()
            if frame is not None:
                self.note(frame, error)

        def exit_at_once(status: object = None, /) -> None:
            """The real one would make the exception only when it is caught, by which time the frame has gone."""
            if is_a(status, SystemExit):
                raise status  # type: ignore[misc]
            raise SystemExit(*(() if status is None else status if type(status) is tuple else (status,)))

        layout.set_on_builtin_type(SystemExit, "__init__", initialize)
        # Like the real one, a `partial` does not become a method when a class stores it.
        self._host.replace(sys, "exit", partial(exit_at_once))
