"""The stacks of the program's threads and tasks, and which of their frames a request means."""

from __future__ import annotations

import sys

from langdebug.protocol.rules.cells import SUFFIX

from ..cpython.bytecode import listing_of
from ..errors import Refused
from ..program.cells import RUN_CELLS
from ..program.files import PROBE_FOLDER
from ..program.tasks import find_tasks, task_frames
from ..values.attributes import stored_attribute
from .stops import ELSEWHERE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import FrameType
    from typing import Any

    from ..program.files import Files
    from .run_state import RunState
    from .stops import Entry, Stop

_LIST_HINT = "`threads` lists the threads and tasks."


def stack_from(frame: FrameType | None, files: Files) -> list[Entry]:
    """Innermost first, without the probe's frames or runpy's. A line of None is the frame's own."""
    entries: list[Entry] = []
    code, is_hidden = None, False
    while frame is not None:
        if frame.f_code is not code:
            code, is_hidden = frame.f_code, files.of_frame(frame).is_probe
        if not is_hidden:
            entries.append((frame, frame.f_lasti, None))
        frame = frame.f_back
    return without_runpy(entries)


def without_runpy(entries: list[Entry]) -> list[Entry]:
    """Drops the outermost frames with which `python -m` starts a module, or IPython a cell."""
    for index in reversed(range(len(entries) if RUN_CELLS else 0)):
        code = entries[index][0].f_code
        if code.co_name == "<module>" and f"{SUFFIX}:" in code.co_filename:
            return entries[: index + 1]
    if len(entries) > 2 and entries[-1][0].f_code.co_name == "_run_module_as_main":
        del entries[-2 if entries[-2][0].f_code.co_name == "_run_code" else -1 :]
    return entries


def line_of(entry: Entry) -> int | None:
    """The line that a stack's entry is on, if its instruction has one."""
    if entry[2] is None and sys.version_info < (3, 10):  # There `f_lineno` goes stale while tracing is off.
        return listing_of(entry[0].f_code).lines.get(max(entry[1], 0))
    return entry[2] or entry[0].f_lineno or None


def thread_names(run: RunState) -> dict[int, str]:
    """By id, the main thread first. Each name is unique."""
    known = stored_attribute(sys.modules.get("threading"), "_active", {})
    main = run.main_thread
    alive = {*run.program_threads(), main}
    idents = list(dict.fromkeys([main, *(each for each in list(known) if each in alive), *sorted(alive)]))
    names = []
    for ident in idents:
        name = stored_attribute(known.get(ident), "_name", None)
        names.append(name if type(name) is str else "MainThread" if ident == main else f"thread-{ident}")
    return dict(zip(idents, _made_unique(names)))


def _made_unique(names: list[str]) -> list[str]:
    """The second of a name gets `#2` after it, and so on."""
    taken: dict[str, None] = {}
    counts: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in taken:
            counts[name] = counts.get(name, 1) + 1
            candidate = f"{name}#{counts[name]}"
        taken[candidate] = None
    return list(taken)


def tasks_of(stop: Stop) -> dict[str, Any]:
    """The program's asynchronous tasks, by unique name."""
    if stop.tasks is None:
        # A notebook's cells are run by a task of ours, which matters only while it is suspended in one.
        found = [
            (name, task)
            for name, task in find_tasks()
            if not all(frame.f_code.co_filename.startswith(PROBE_FOLDER) for frame in task_frames(task))
        ]
        stop.tasks = dict(zip(_made_unique([name for name, _ in found]), [task for _, task in found]))
    return stop.tasks


def current_stop(run: RunState) -> Stop:
    """Refuses the request if the program is running."""
    stop = run.current
    if stop is None:
        raise Refused("wrong_state", "The process is running.", "Use `pause` to stop it.")
    return stop


def thread_stack(run: RunState, thread: int, innermost: FrameType | None) -> list[Entry]:
    """A thread's stack at the current stop. `innermost` is needed only if it is not waiting in the probe."""
    stop, parked = current_stop(run), run.settled(thread)
    # A thread that was in a C call may have come out of it since it was last looked at.
    has_moved = parked is None or (parked.stop is None and parked.frame is not None)
    if thread not in stop.stacks or has_moved:
        if parked is not None and parked.stop is not None and thread in parked.stop.stacks:
            stop.stacks[thread] = parked.stop.stacks[thread]
        else:
            stop.stacks[thread] = stack_from(innermost if parked is None else parked.frame, run.files)
    return stop.stacks[thread]


def task_stack(stop: Stop, name: str) -> list[Entry]:
    """The frames that a task is suspended in, innermost first."""
    tasks = tasks_of(stop)
    if name not in tasks:
        raise Refused("no_such_thread", f"There is no task `{name}`.", _LIST_HINT, name, tasks)
    if name not in stop.stacks:
        stop.stacks[name] = [(frame, frame.f_lasti, None) for frame in task_frames(tasks[name])]
    return stop.stacks[name]


class Selection:
    """The stack that a request names with `thread` or `task`, and the frame of it that `frame` names."""

    def __init__(self, run: RunState, request: Mapping[str, Any]) -> None:
        self.stop = stop = current_stop(run)
        self.task: str | None = request.get("task")
        self.thread = stop.thread if request.get("thread") is None else _thread_named(run, request["thread"])
        parked = run.settled(self.thread)
        if self.task is not None:
            self.entries = task_stack(stop, self.task)
        else:
            self.entries = thread_stack(
                run, self.thread, parked.frame if parked else run.program_threads().get(self.thread)
            )
        self.is_blocked = parked is None and self.task is None
        # Whether the frames are sure not to move while they are read. Any thread could run a task.
        self.is_settled = not self.is_blocked and (self.task is None or all(map(run.settled, run.program_threads())))
        self.number: int = request.get("frame", 0)
        self.where = parked.where if parked is not None and self.task is None and self.number == 0 else ELSEWHERE

    @property
    def entry(self) -> Entry:
        if self.number >= len(self.entries):
            hint = f"The frames are 0 to {len(self.entries) - 1}." if self.entries else "It runs no Python code now."
            raise Refused("no_such_frame", f"There is no frame {self.number}.", hint)
        return self.entries[self.number]

    @property
    def frame(self) -> FrameType:
        return self.entry[0]


def _thread_named(run: RunState, name: str) -> int:
    names = thread_names(run)
    for ident, each in names.items():
        if each == name:
            return ident
    raise Refused("no_such_thread", f"There is no thread `{name}`.", _LIST_HINT, name, names.values())
