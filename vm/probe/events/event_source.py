"""How the debugger's own events are asked for and delivered.

The planner says what it wants in a `Plan`. An `EventSource` turns that into subscriptions, in `monitoring.py` from 3.12
and in `settrace.py` before, and reports what happens to an `EventListener`, which is the tracer.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType, TracebackType
    from typing import Any, Protocol

    from ..program.files import File

    # By line: a code object, an offset and a breakpoint's condition. While only breakpoints are wanted, a source tries
    # the condition itself, and has no more to do if it is false.
    Filters = dict[int, tuple[CodeType, int, Callable[[FrameType], Any]]]

    class EventListener(Protocol):
        """`line` says whether its place is still of interest."""

        def first_run(self, frame: FrameType) -> None: ...
        def line(self, frame: FrameType, code: CodeType, filtered: bool | BaseException | None) -> bool: ...
        def instruction(self, frame: FrameType, after_loop: bool) -> None: ...
        def leave(self, frame: FrameType, how: int, value: object) -> None: ...
        def raised(self, frame: FrameType, error: BaseException, traceback: TracebackType | None) -> None: ...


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
        self.raises = False
        # Whether a step is under way, and then its frame's exit is wanted.
        self.stepping = False
        # The code of the frame being stepped, and which of its events.
        self.code: CodeType | None = None
        self.lines = False
        self.instructions = False

    def covers(self, file: File) -> bool:
        """Whether every line of this file is wanted."""
        return not file.is_probe and self.scope >= (PROJECT if file.is_project else EVERYWHERE)


class EventSource(ABC):
    @abstractmethod
    def apply(self, plan: Plan, frame: FrameType | None) -> None:
        """`frame` is the one being stepped. A plan does not keep it, so that the program's objects die on time."""

    @abstractmethod
    def rebind(self, codes: list[CodeType]) -> None:
        """The breakpoints have changed, and with them the sites in these code objects."""

    @abstractmethod
    def close(self) -> None:
        """Leaves nothing active."""

    @abstractmethod
    def take_line(self, frame: FrameType, work: Callable[[], object]) -> None:
        """Runs `work` from another subscriber's line event, and keeps that one event from the listener."""

    def after_call(self, frame: FrameType, action: Callable[[], None]) -> None:
        """Runs `action` once the frame's current call is over, or at once where that cannot be told."""
        action()
