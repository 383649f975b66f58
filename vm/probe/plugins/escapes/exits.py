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
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from ...message_types import Json, Passed
    from ...plugin_host import PluginHost


class Exits:
    """`note_swallowed` is told of the exception, if any, in whose handler the exit is called."""

    def __init__(self, host: PluginHost, note_swallowed: Callable[[object, str], None]) -> None:
        self._host = host
        self._note_swallowed = note_swallowed
        self._last: Json | None = None
        # The stack at which the program last made one of the exceptions that click and typer turn into an exit.
        self._asked_at: list[Passed] = []
        host.on_exit.append(self._tell)
        for module in ("click.exceptions", "typer.exceptions", "typer._click.exceptions"):
            host.when_imported(module, self._watch_requests)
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
            frames = self._frames_that_asked(frame) if status else []
            own = [row for row in frames if not row["library"]]
            self._last = {"event": "exit_call", "status": status, "frames": own} if own else None
            if status:
                self._note_swallowed(sys.exc_info()[1], "exit")
            if own and host.run.catch.get("exits"):
                host.stop(frame, {"reason": "exception", "exception": describe_exception(error, host.files)})

    def _frames_that_asked(self, frame: FrameType) -> list[Passed]:
        is_for_another = str(frame.f_globals.get("__name__")).startswith(("click.", "typer."))
        return self._asked_at if is_for_another and self._asked_at else self._frames_from(frame)

    def _frames_from(self, frame: FrameType | None) -> list[Passed]:
        return passed_frames(stack_from(frame, self._host.files), self._host.files) if frame else []

    def _watch_requests(self, exceptions: Any) -> None:
        """These libraries call `sys.exit` only after the frames that asked for it have gone."""

        def look(*args: object) -> None:
            if not self._host.run.is_debugger_running():
                with self._host.shelter():
                    self._asked_at = self._frames_from(calling_frame())

        for kind in (vars(exceptions).get(name) for name in ("Exit", "Abort", "ClickException")):
            if kind is not None and kind.__module__ == exceptions.__name__:
                self._host.look_before(kind, "__init__", look)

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
            if type(status) is tuple:
                raise SystemExit(*status)
            raise SystemExit if status is None else SystemExit(status)

        layout.set_on_builtin_type(SystemExit, "__init__", initialize)
        # Like the real one, a `partial` does not become a method when a class stores it.
        self._host.replace(sys, "exit", partial(exit_at_once))
