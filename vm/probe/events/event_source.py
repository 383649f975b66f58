"""What the tracer needs from an event source: `sys.monitoring` from 3.12, `sys.settrace` before."""

from __future__ import annotations

from abc import ABC, abstractmethod

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

# Scopes: where every line is wanted, beyond the breakpoints and the frame being stepped.
NOWHERE, PROJECT, EVERYWHERE = 0, 1, 2
# How a frame is left.
RETURNED, YIELDED, UNWOUND = 0, 1, 2


class Plan:
    """The events that are wanted now."""

    def __init__(self) -> None:
        self.scope = NOWHERE
        # Backward jumps within the scope, to catch a loop on one line.
        self.loops = False
        # Every entry to and exit from the project's frames.
        self.calls = False
        self.raises = False
        # Whether a step is under way, and then its frame's exit is wanted.
        self.stepping = False
        # The code of the frame being stepped, and which of its events.
        self.code: CodeType | None = None
        self.lines = False
        self.instructions = False


class Source(ABC):
    @abstractmethod
    def apply(self, plan: Plan, frame: FrameType | None) -> None:
        """`frame` is the one being stepped. A plan does not keep it, so that the program's objects die on time."""

    @abstractmethod
    def rebind(self) -> None:
        """The breakpoints have changed: finds their sites in all code that has run."""

    @abstractmethod
    def close(self) -> None:
        """Leaves nothing active."""

    def check(self) -> None:  # noqa: B027
        """Warns if events have been missed on this thread, and mends what it can."""

    def survive_exception(self, frame: FrameType) -> None:  # noqa: B027
        """The callback for this frame is about to raise a signal handler's exception."""

    def after_call(self, frame: FrameType, action: Callable[[], None]) -> None:
        """Runs `action` once the frame's current call is over, or at once where that cannot be told."""
        action()
