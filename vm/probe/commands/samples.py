"""One look at a running program, for a profile. `vm/profiling/samples.py` describes the answer, and uses it."""

from __future__ import annotations

import os
import sys
from time import CLOCK_MONOTONIC, clock_gettime, thread_time

from ..control.stacks import stack_from, thread_names
from ..cpython.variables import glimpse_variables
from ..program.files import LIBRARY_FOLDERS
from ..program.tasks import find_tasks, is_waiting_for_tasks, task_frames
from ..system import thread_clock
from ..values.attributes import is_a, stored_attribute, stored_attributes
from ..values.containers import container_base, size
from .state import stack_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from ..control.run_state import RunState
    from ..message_types import Json

_DEEPEST = 150
_MOST_TASKS = 200
_SMALLEST_SIZE = 100
_MOST_FRAMES_READ = 3


def sample(run: RunState, request: Json) -> Json:
    now, names, files = clock_gettime(CLOCK_MONOTONIC), thread_names(run), run.files
    known = stored_attribute(sys.modules.get("threading"), "_active", {})
    threads, tasks, began = [], [], thread_time()
    for ident, frame in run.program_threads().items():
        native = os.getpid() if ident == run.main_thread else stored_attribute(known.get(ident), "_native_id", None)
        entries = [] if ident in run.parked else stack_from(frame, files)[:_DEEPEST]
        row: Json = {"name": names.get(ident, ""), "ident": ident, "calls": stack_table(entries, files)}
        if type(native) is int:
            row["native"], row["clock"] = native, thread_clock(native)
        if request["sizes"]:
            own = [entry[0] for entry in entries if files.of_frame(entry[0]).is_project][:_MOST_FRAMES_READ]
            row["sizes"] = [[files.of_frame(each).shown, each.f_code.co_name, _sizes_in(each)] for each in own]
        threads.append(row)
    for name, task in find_tasks()[:_MOST_TASKS] if request["tasks"] else ():
        if not is_waiting_for_tasks(task):
            entries = [(each, each.f_lasti, None) for each in task_frames(task)]
            tasks.append({"name": name, "calls": stack_table(entries, files)})
    reply: Json = {"time": now, "switch_interval": sys.getswitchinterval(), "threads": threads, "tasks": tasks}
    reply["cost"] = thread_time() - began
    return {**reply, "library_folders": LIBRARY_FOLDERS} if request["is_first"] else reply


def _sizes_in(frame: FrameType) -> dict[str, int]:
    """The lengths of the large collections that the frame's code names."""
    used = frame.f_code.co_names
    found = {name: frame.f_globals[name] for name in used if name in frame.f_globals}
    found.update(glimpse_variables(frame))
    for name, value in list(found.items()):
        if container_base(value) is None and not is_a(value, (type, type(sys))):
            found.update((f"{name}.{key}", part) for key, part in stored_attributes(value).items() if key in used)
    sizes = {}
    for name, value in found.items():
        base = type(value) if type(value) in (str, bytes, bytearray) else container_base(value)
        if base is not None and size(value, base) >= _SMALLEST_SIZE:
            sizes[name] = size(value, base)
    return sizes
