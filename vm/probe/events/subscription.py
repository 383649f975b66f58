"""The one way to get the interpreter's events. Breakpoints, recordings, watches and test coverage all subscribe here.

A hub only arranges who is called. It does not stand between CPython and a callback, so a callback may be a C function,
and a hot one pays for nothing but itself.

From Python 3.12 a subscription behaves as a `sys.monitoring` tool of its own: see `tool_ids.py`. Its `callbacks` have
that module's signatures, `sys._getframe(1)` in one of them is the program's frame, and returning `DISABLE` mutes a
place for this subscriber alone. A muted place may fire again when the subscribers change.

Before 3.12 a subscription is a trace function for all threads: see `trace_functions.py`. It answers a `call` event with
the frame's local function, always the same one for one frame, or with None. To every other event it answers None. It
may set the frame's `f_trace_lines` and `f_trace_opcodes` during `call`, but a frame is shared, so it must ignore events
that it did not ask for, and those that come after it has closed.

Callbacks run among the program's code. `shelter.py` says what they may do there.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from types import CodeType, FrameType
    from typing import Any

    TraceFunction = Callable[[FrameType, str, Any], Any]
    LinesOf = Callable[[FrameType], list[int]]
    Callbacks = Mapping[int, Any]

# The order in which subscribers get one event. A line is written down before anything can stop at it, and the debugger
# comes last, so that one stop can report a watch and a breakpoint together.
RECORDS, OBSERVES, DEBUGS = 0, 1, 2


class Subscription(ABC):
    """The methods that belong to the other range of Python versions do nothing."""

    def __init__(self, name: str, order: int) -> None:
        self.name = name
        self.order = order

    def set_events(self, events: int) -> None:  # noqa: B027
        """From 3.12: chooses the events that are wanted in all code. At first none is."""

    def set_local_events(self, code: CodeType, events: int) -> None:  # noqa: B027
        """From 3.12: chooses the events that are wanted in one code object, which is not kept alive by that."""

    def rearm(self, codes: Iterable[CodeType]) -> None:  # noqa: B027
        """From 3.12: makes the places fire again that this subscriber has muted in these code objects."""

    def rearm_local(self, codes: Iterable[CodeType]) -> None:  # noqa: B027
        """As `rearm`, and far cheaper, but not for the events that are wanted in all code."""

    def follow(self, frame: FrameType, local: TraceFunction) -> None:  # noqa: B027
        """Before 3.12: sends the events of a frame that is already running to `local`."""

    def narrow(self, local: TraceFunction, lines_of: LinesOf | None) -> None:  # noqa: B027
        """Before 3.12: says that for now `local` needs only the line events of certain lines. None ends that.

        The hub may then leave all other code untraced. It remembers the answers of `lines_of` for each code object.
        """

    def forget_lines(self) -> None:  # noqa: B027
        """Says that `lines_of` would now answer differently. It takes effect at the next `narrow`."""

    def is_intact(self) -> bool:
        """False if the program, or the recursion limit, has taken this thread's trace or profile function away."""
        return True

    @abstractmethod
    def close(self) -> None:
        """Ends the subscription. A profile function is removed only from the calling thread."""


class Hub(ABC):
    @abstractmethod
    def subscribe(
        self,
        name: str,
        *,
        callbacks: Callbacks | None = None,
        trace: TraceFunction | None = None,
        profile: TraceFunction | None = None,
        order: int = OBSERVES,
    ) -> Subscription:
        """Uses `callbacks` from 3.12. Before that it uses `trace` or else `profile`, which covers only this thread.

        A profile function leaves another tracer in place, but gives way to a profiler: ask `is_intact`.
        """

    def has_other_tracer(self) -> bool:
        """Whether a `trace` subscription would displace a tracer of the program's, such as coverage.py."""
        return False

    def check(self) -> None:  # noqa: B027
        """Warns if events have been missed on this thread, and mends what it can."""
