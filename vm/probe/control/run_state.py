"""Where the run stands: which threads wait in the probe, the current stop, and the step under way."""

from __future__ import annotations

from _thread import get_ident

from ..events.event_source import NOWHERE
from ..events.shelter import ProbeLock
from ..program.files import innermost_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from ..message_types import Catch
    from ..program.files import Files
    from .stepping import Step
    from .stops import Parked, Stop

_DEFAULT_BUDGET = 8192


class RunState:
    """Anything may read it. Only `Control`, in `threads.py`, changes it, and holds `lock` while it does."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.lock = ProbeLock()
        self.main_thread = get_ident()
        # The threads that are working for the probe. Each adds and removes itself.
        self.own_threads: set[int] = set()
        # The program's threads that wait in the probe, by id. It is always the same dict, so C code may keep it.
        self.parked: dict[int, Parked] = {}
        # The stop that the daemon has been told of. None while the program runs.
        self.current: Stop | None = None
        self.step: Step | None = None
        # The scope in which threads are held at their next line.
        self.holding = NOWHERE
        # Whether the program is to stop before its first line.
        self.awaits_entry = False
        # Which exceptions stop the program.
        self.catch: Catch = {"when": "uncaught", "types": [], "libraries": False}
        # The size, in bytes, that the next stop's state may have.
        self.budget = _DEFAULT_BUDGET

    def program_threads(self) -> dict[int, FrameType | None]:
        """Each thread's innermost frame, without the probe's threads."""
        return {ident: frame for ident, frame in innermost_frames().items() if ident not in self.own_threads}

    def settled(self, thread: int) -> Parked | None:
        """The thread, if it is waiting in the probe and will go on doing so."""
        parked = self.parked.get(thread)
        return None if parked is None or parked.is_leaving else parked

    def is_own_thread(self, ident: int) -> bool:
        """The main thread counts among `own_threads` only while it takes the daemon's first requests."""
        return ident in self.own_threads and ident != self.main_thread

    def is_debugger_running(self) -> bool:
        """Whether this thread is working for the debugger, so that its events are not the program's."""
        thread = get_ident()
        return thread in self.own_threads or thread in self.parked
