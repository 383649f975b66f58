"""What the probe keeps in a frame's `f_trace`: the subscribers that follow the frame, and notes about it.

Frames take no attributes and no weak references, so `f_trace` is the one place that lives and dies with a frame. While
one subscriber follows the frame and there are no notes, it holds that subscriber's local function and nothing else.
"""

from __future__ import annotations

import sys

from .subscription import DEBUGS, RECORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .subscription import TraceFunction


class _SharedTrace:
    def __init__(self, followers: list[tuple[int, TraceFunction]]) -> None:
        # Each with its order. The list is replaced and never changed, because an event may be going through it.
        self.followers = followers
        self.notes: dict[str, Any] = {}

    def __call__(self, frame: FrameType, event: str, arg: object) -> None:
        for _, local in self.followers:
            local(frame, event, arg)


def is_follower(frame: FrameType, local: TraceFunction) -> bool:
    current = frame.f_trace
    if type(current) is _SharedTrace:
        return any(each == local for _, each in current.followers)
    return current == local


def add_follower(frame: FrameType, local: TraceFunction, order: int) -> None:
    """Makes the frame's events go to `local` too."""
    frame.f_trace_lines = True
    if frame.f_trace is None:
        frame.f_trace = local
    elif not is_follower(frame, local):
        shared = _shared(frame)
        place = sum(each < order for each, _ in shared.followers)
        shared.followers = [*shared.followers[:place], (order, local), *shared.followers[place:]]


def notes_of(frame: FrameType) -> dict[str, Any] | None:
    """A dict that lasts as long as the frame, or None if a tracer of the program's has the frame."""
    if sys.version_info >= (3, 12) and frame.f_trace is not None and type(frame.f_trace) is not _SharedTrace:
        return None
    return _shared(frame).notes


def _shared(frame: FrameType) -> _SharedTrace:
    current = frame.f_trace
    if type(current) is not _SharedTrace:
        # A local function that was alone came with no order. Only the debugger's must stay last, and it is marked.
        order = DEBUGS if hasattr(current, "is_debugger") else RECORDS
        current = frame.f_trace = _SharedTrace([] if current is None else [(order, current)])
    return current
