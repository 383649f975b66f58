"""A stop, and a thread that waits in the probe."""

from __future__ import annotations

from _queue import SimpleQueue
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from ..message_types import StopFields

    # A frame, with the offset of its instruction and its line. A traceback remembers other ones than the frame's own.
    Entry = tuple[FrameType, int, "int | None"]

# Which event a thread waits in. The operand stack can be read at the first two.
AT_LINE, AT_INSTRUCTION, ELSEWHERE = 0, 1, 2
# The number of the `until` command's breakpoint.
UNTIL = 0


class Stop:
    """`fields` go into the state line. All that is kept here is dropped when the program resumes."""

    def __init__(self, fields: StopFields, error: BaseException | None = None) -> None:
        self.fields = fields
        # These go beside the state, for the daemon alone: see `Stopped` in `vm/messages.py`.
        self.for_daemon: dict[str, int | str] = {}
        self.error = error
        self.thread = get_ident()
        self.serial = 0
        # The stacks that have been looked at, by thread id or task name, innermost first.
        self.stacks: dict[int | str, list[Entry]] = {}
        # Names that `eval` has made.
        self.scratch: dict[str, Any] = {}
        self.tasks: dict[str, Any] | None = None


class Parked:
    """It runs the jobs that it is given, until it is given None."""

    def __init__(self, frame: FrameType | None, where: int, stop: Stop | None) -> None:
        self.thread = get_ident()
        self.frame = frame
        self.where = where
        # Its own stop, current or waiting its turn. None for a thread that is only held.
        self.stop = stop
        self.was_stepped = False
        self.is_leaving = False
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
