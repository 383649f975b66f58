"""The stacks of the program's threads and tasks, and which of their frames a request means."""

from __future__ import annotations

import sys

from ..cpython.bytecode import listing_of
from ..errors import Refused
from ..program.tasks import find_tasks, task_frames
from ..values.attributes import stored_attribute
from .stops import ELSEWHERE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ..probe import Probe
    from ..program.files import Files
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
    if len(entries) > 2 and entries[-1][0].f_code.co_name == "_run_module_as_main":
        del entries[-2 if entries[-2][0].f_code.co_name == "_run_code" else -1 :]
    return entries


def line_of(entry: Entry) -> int | None:
    if entry[2] is None and sys.version_info < (3, 10):  # There `f_lineno` goes stale while tracing is off.
        return listing_of(entry[0].f_code).lines.get(max(entry[1], 0))
    return entry[2] or entry[0].f_lineno or None


def thread_names(probe: Probe) -> dict[int, str]:
    """By id, the main thread first. Each name is unique."""
    known = stored_attribute(sys.modules.get("threading"), "_active", {})
    main = probe.control.main_thread
    names: dict[int, str] = {}
    alive = {*probe.control.program_threads(), main}
    for ident in dict.fromkeys([main, *(each for each in list(known) if each in alive), *sorted(alive)]):
        name = stored_attribute(known.get(ident), "_name", None)
        if type(name) is not str:
            name = "MainThread" if ident == main else f"thread-{ident}"
        names[ident] = unique(name, names.values())
    return names


def unique(name: str, taken: Any) -> str:
    number, candidate = 1, name
    while candidate in taken:
        number += 1
        candidate = f"{name}#{number}"
    return candidate


def tasks_of(stop: Stop) -> dict[str, Any]:
    if stop.tasks is None:
        tasks: dict[str, Any] = {}
        counts: dict[str, int] = {}
        for name, task in find_tasks():
            counts[name] = counts.get(name, 0) + 1
            tasks[unique(name if counts[name] == 1 else f"{name}#{counts[name]}", tasks)] = task
        stop.tasks = tasks
    return stop.tasks


class Selection:
    """The stack that a request names, and one frame of it."""

    def __init__(self, probe: Probe, request: dict[str, Any]) -> None:
        control, stop = probe.control, probe.control.current
        if stop is None:
            raise Refused("wrong_state", "The process is running.", "Use `pause` to stop it.")
        self.stop = stop
        self.task: str | None = request.get("task")
        self.thread = stop.thread if request.get("thread") is None else _thread_named(probe, request["thread"])
        parked = control.settled(self.thread)
        key = self.thread if self.task is None else self.task
        # A thread that was in a C call may have come out of it since it was last looked at.
        has_moved = parked is None or (parked.stop is None and parked.frame is not None)
        if key not in stop.stacks or (has_moved and self.task is None):
            if self.task is not None:
                stop.stacks[key] = _task_stack(stop, self.task)
            elif parked is not None and parked.stop is not None and self.thread in parked.stop.stacks:
                stop.stacks[key] = parked.stop.stacks[self.thread]
            else:
                top = parked.frame if parked is not None else control.program_threads().get(self.thread)
                stop.stacks[key] = stack_from(top, probe.files)
        self.entries = stop.stacks[key]
        self.is_blocked = parked is None and self.task is None
        # Whether the frames are sure not to move while they are read.
        self.is_settled = not self.is_blocked and (
            self.task is None or all(map(control.settled, control.program_threads()))
        )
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


def _thread_named(probe: Probe, name: str) -> int:
    names = thread_names(probe)
    for ident, each in names.items():
        if each == name:
            return ident
    raise Refused("no_such_thread", f"There is no thread `{name}`.", _LIST_HINT, name, names.values())


def _task_stack(stop: Stop, name: str) -> list[Entry]:
    tasks = tasks_of(stop)
    if name not in tasks:
        raise Refused("no_such_thread", f"There is no task `{name}`.", _LIST_HINT, name, tasks)
    return [(frame, frame.f_lasti, None) for frame in task_frames(tasks[name])]
