"""The budgets that are counted inside the program, so that it is stopped at the very line that passes one.

The daemon ends a program that stops with `spent`. It counts output too, for what does not go through `sys.stdout`.
"""

from __future__ import annotations

import sys

from ...control.stops import ELSEWHERE, Stop
from ...cpython.bytecode import listing_of
from ...cpython.headroom import Headroom

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

    from ...probe import Probe


def count_steps(probe: Probe, budget: int) -> None:
    """A step is a line of the project's code, or another turn of a loop that fits on one line.

    The tracer's observers would miss such turns, and look at frames often, which is slow under an audit hook.
    """
    left = budget
    is_debugger_running = probe.tracer.is_debugger_running

    def step() -> None:
        nonlocal left
        if not is_debugger_running():
            left -= 1
            if left < 0:
                _stop_for_good(probe, "steps", sys._getframe(1))

    if sys.version_info >= (3, 12):
        _monitor(probe, step)
    else:
        _trace(probe, step)


def _trace(probe: Probe, step: Callable[[], None]) -> None:
    def on_event(frame: FrameType, event: str, arg: object) -> bool:
        if event == "line":
            step()
        return event == "call" and probe.files.of_frame(frame).is_project

    source: Any = probe.tracer.source
    source.share(on_event)


def _monitor(probe: Probe, step: Callable[[], None]) -> None:
    from ...events.monitoring import DISABLE, claim_tool, events, monitoring

    files = probe.files

    def on_event(code: CodeType, place: int, target: int | None = None) -> object:
        """A line's event, or with `target` a jump's."""
        try:
            if not (files.by_name.get(code.co_filename) or files.of_frame(sys._getframe(1))).is_project:
                return DISABLE
            if target is not None:
                lines = listing_of(code).lines
                if target > place or lines.get(target) != lines.get(place):
                    return DISABLE
            step()
        except RecursionError:  # The counter must take nothing from the program's depth.
            pass
        return None

    tool = claim_tool("langdebug sandbox")
    monitoring.register_callback(tool, events.LINE, on_event)
    monitoring.register_callback(tool, events.JUMP, on_event)
    monitoring.set_events(tool, events.LINE | events.JUMP)
    probe.on_exit.append(lambda: monitoring.set_events(tool, 0))


def _stop_for_good(probe: Probe, budget: str, frame: FrameType) -> None:
    """`frame` may be the probe's own, since stacks leave those out."""
    with Headroom():
        probe.control.stop(Stop({"reason": "pause", "spent": budget}), frame, ELSEWHERE)


def count_output(probe: Probe, budget: int) -> None:
    left = budget

    def count(stream: Any) -> None:
        real_write = stream.write

        def write(data: Any, /) -> Any:
            nonlocal left
            if memoryview(data).nbytes > left and not probe.tracer.is_debugger_running():
                real_write(bytes(data)[: max(left, 0)])
                _stop_for_good(probe, "output", sys._getframe(1))
            written = real_write(data)
            left -= written or 0
            return written

        stream.write = write

    count(sys.stdout.buffer)
    count(sys.stderr.buffer)
