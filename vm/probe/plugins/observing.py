"""What watches, the warnings and the sandbox's step budget have in common: they observe every line of the project.

Each has an observer, whose attributes are its callbacks: `on_line` and the like for `sys.monitoring`, and `trace` for
versions before 3.12. An observer does the little that nearly every event needs, and calls a `report` function only
when something has happened. There is one in C, in `native/observers/`, and a twin in Python for 3.9, 3.10, and
installations that had no compiler. The twins share `PlainObserver`.
"""

from __future__ import annotations

import opcode
import sys

from ..cpython.bytecode import line_ranges

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ..events.subscription import Subscription
    from ..plugin_host import PluginHost

_monitoring: Any = vars(sys).get("monitoring")
DISABLE = _monitoring and _monitoring.DISABLE
_EVENTS = {
    "on_start": "PY_START",
    "on_resume": "PY_RESUME",
    "on_line": "LINE",
    "on_jump": "JUMP",
    "on_return": "PY_RETURN",
    "on_yield": "PY_YIELD",
    "on_unwind": "PY_UNWIND",
}
# The jump of an `await` or a `yield from` goes backwards too, but never to another line.
_LOOP_OPCODES = [number for name, number in opcode.opmap.items() if "BACKWARD" in name and "NO_INTERRUPT" not in name]


def native_context(host: PluginHost, report: Callable[..., object], long_call: int = 0) -> tuple[object, ...]:
    """The first argument of an observer in C. Code counts as short if it cannot run `long_call` lines."""

    def study(frame: FrameType) -> tuple[int, bool, int, int, int] | None:
        with host.shelter():
            if host.files.of_frame(frame).is_project:
                code = frame.f_code
                operations = code.co_code[::2]
                lines = [line for _, _, line in line_ranges(code) if line] or [0]
                can_run_long = len(operations) >= long_call or any(each in operations for each in _LOOP_OPCODES)
                start = 2 * operations.find(opcode.opmap["RESUME"])
                return start, can_run_long, min(lines), max(lines) - min(lines) + 1, len(operations)
        return None

    return study, report, host.run.parked, host.run.own_threads


class Observation:
    """An observer's subscription to the events that it has callbacks for, which can be started and ended repeatedly."""

    def __init__(self, host: PluginHost, name: str, observer: Any) -> None:
        self._host = host
        self._name = name
        self._trace = observer.trace
        self._callbacks = {
            getattr(_monitoring.events, event): getattr(observer, attribute)
            for attribute, event in _EVENTS.items()
            if _monitoring and hasattr(observer, attribute)
        }
        self._subscription: Subscription | None = None

    def start(self) -> None:
        """Covers the frames that are running already, too. It does nothing more if it has been started."""
        if self._subscription is None:
            self._subscription = self._host.subscribe(self._name, callbacks=self._callbacks, trace=self._trace)
            self._subscription.set_events(sum(self._callbacks))
            for frames in project_frames(self._host).values():
                for frame in frames:
                    self._subscription.follow(frame, self._trace)

    def end(self) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription is not None:
            subscription.close()


def project_frames(host: PluginHost) -> dict[int, list[FrameType]]:
    """By thread, the frames that run the project's code, innermost first."""
    found: dict[int, list[FrameType]] = {}
    for thread, frame in host.run.program_threads().items():
        found[thread] = []
        while frame is not None:
            found[thread] += [frame] * host.files.of_frame(frame).is_project
            frame = frame.f_back
    return found


class PlainObserver:
    """The base of an observer in Python. It passes the project's events on to `see`, named as `sys.settrace` does.

    At the recursion limit it gives up on the event, and so takes nothing from the program's depth.
    """

    def __init__(self, host: PluginHost) -> None:
        self._files = host.files
        self._is_debugger_running = host.run.is_debugger_running

    def see(self, frame: FrameType, event: str) -> None:
        raise NotImplementedError

    def trace(self, frame: FrameType, event: str, arg: object) -> object:
        if event == "call" and not self._files.of_frame(frame).is_project:
            return None
        if not self._is_debugger_running():
            self.see(frame, event)
        return self.trace if event == "call" else None

    def callback(self, event: str, can_disable: bool = True) -> Callable[..., object]:
        """A `sys.monitoring` callback that passes its events on under the given name."""
        files, is_debugger_running, see = self._files, self._is_debugger_running, self.see

        def on_event(code: CodeType, place: int, value: object = None) -> object:
            try:
                frame = sys._getframe(1)
                if not (files.by_name.get(code.co_filename) or files.of_frame(frame)).is_project:
                    return DISABLE if can_disable else None
                if not is_debugger_running():
                    see(frame, event)
            except RecursionError:
                pass
            return None

        return on_event
