"""Finds asyncio and trio tasks and greenlets, and follows what they await."""

from __future__ import annotations

import gc
import sys
from itertools import compress
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from ..values.attributes import class_dict, class_name, is_a, stored_attribute
from .files import OWN_FOLDERS, innermost_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_GREENLET = ("greenlet._greenlet", "greenlet")
_TASK_CLASSES = (("_asyncio", "Task"), ("asyncio.tasks", "_PyTask"), ("trio._core._run", "Task"), _GREENLET)
_SUSPENDABLE = {
    id(CoroutineType): ("cr_frame", "cr_await", "cr_running"),
    id(GeneratorType): ("gi_frame", "gi_yieldfrom", "gi_running"),
    id(AsyncGeneratorType): ("ag_frame", "ag_await", "ag_running"),
}
_WRAPPERS = ("coroutine_wrapper", "async_generator_asend", "async_generator_athrow", "anext_awaitable")


def find_tasks() -> list[tuple[str, Any]]:
    """The unfinished tasks with their names, oldest first. The collector knows them all, whichever loop runs them."""
    classes = [stored_attribute(sys.modules.get(module), name, None) for module, name in _TASK_CLASSES]
    classes = [each for each in classes if is_a(each, type)]
    named = [(name_of(task), task) for task in instances_of(classes) if task_frames(task)]
    # The names of trio's own tasks are in angle brackets.
    return sorted(named, key=lambda pair: (pair[0].startswith("<"), len(pair[0]), pair[0]))


def instances_of(classes: list[type]) -> list[Any]:
    """All that there are of these classes and their subclasses."""
    classes = list(classes)
    for each in classes:
        classes.extend(type.__subclasses__(each))
    wanted, objects = set(map(id, classes)), gc.get_objects() if classes else []
    return list(compress(objects, map(wanted.__contains__, map(id, map(type, objects)))))


def name_of(task: Any) -> str:
    native = stored_attribute(sys.modules.get("_asyncio"), "Task", None)
    if native is not None and is_a(task, native):
        name = native.get_name(task)
    elif frames := _greenlet_frames(task):
        outermost = frames[-1].f_code.co_name
        better = {"<module>": "main", "_run_module_as_main": "main", "run": class_name(type(task))}
        name = f"greenlet-{better.get(outermost, outermost)}"
    else:
        name = stored_attribute(task, "name", None) or stored_attribute(task, "_name", None)
    return name.removeprefix("__main__.") if type(name) is str else "task"


def awaited_task(task: Any) -> Any:
    waiter = stored_attribute(task, "_fut_waiter", None)
    return waiter if stored_attribute(waiter, "_coro", None) is not None else None


def is_waiting_for_tasks(task: Any) -> bool:
    """Whether it only waits for others, as in `gather`, a task group or a nursery."""
    waiter, frames = stored_attribute(task, "_fut_waiter", None), task_frames(task)
    is_leaving_group = any(each.f_code.co_name in ("__aexit__", "_wait") for each in frames)
    return awaited_task(task) is not None or class_name(type(waiter)) == "_GatheringFuture" or is_leaving_group


def task_frames(task: Any) -> list[FrameType]:
    """The await chain, innermost first."""
    frames = _greenlet_frames(task)
    if frames:
        return frames
    link = stored_attribute(task, "_coro", None) or stored_attribute(task, "coro", None)
    while link is not None:
        fields = _SUSPENDABLE.get(id(type(link)))
        if fields is not None:
            frame = getattr(link, fields[0])
            if frame is None:
                break
            if getattr(link, fields[2]) and fields[2] != "ag_running":
                return _running_frames(frame) + frames[::-1]
            frames.append(frame)
            link = getattr(link, fields[1])
        elif class_name(type(link)) in _WRAPPERS:
            link = next(iter(gc.get_referents(link)), None)
        else:
            break
    return frames[::-1]


def _greenlet_frames(task: Any) -> list[FrameType]:
    """Empty for one that is running, whose frames are its thread's."""
    native = stored_attribute(sys.modules.get(_GREENLET[0]), _GREENLET[1], None)
    frame = class_dict(native)["gr_frame"].__get__(task) if is_a(native, type) and is_a(task, native) else None
    frames = []
    while frame is not None:
        if not frame.f_code.co_filename.startswith(OWN_FOLDERS):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _running_frames(outermost: FrameType) -> list[FrameType]:
    """A running task's chain is on its thread's stack."""
    for top in filter(None, innermost_frames().values()):
        frames, frame = [], top
        while frame is not outermost and frame.f_back is not None:
            frames.append(frame)
            frame = frame.f_back
        if frame is outermost:
            last_own = max(
                (i for i, each in enumerate(frames) if each.f_code.co_filename.startswith(OWN_FOLDERS)), default=-1
            )
            return [*frames[last_own + 1 :], outermost]
    return [outermost]
