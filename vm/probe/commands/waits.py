"""Where each thread and task is, and what it waits in."""

from __future__ import annotations

from ..control.stacks import Selection, line_of, tasks_of, thread_names
from ..program.tasks import awaited_task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..control.stops import Entry
    from ..probe import Probe
    from ..program.files import Files

_LONGEST_CHAIN = 6
_SHOWN_ALIKE = 3


def thread_rows(probe: Probe) -> list[dict[str, Any]]:
    rows = []
    for name in thread_names(probe).values():
        selection = Selection(probe, {"thread": name})
        row = {"thread": name, **_place(selection.entries, probe.files)}
        if selection.is_blocked:
            row["blocked"] = True
        rows.append(row)
    return rows


def task_rows(probe: Probe) -> list[dict[str, Any]]:
    """Tasks in the project's code come first."""
    assert probe.control.current is not None
    tasks = tasks_of(probe.control.current)
    names = {id(task): name for name, task in tasks.items()}
    rows = []
    for name, task in tasks.items():
        row = {"task": name, **_place(Selection(probe, {"task": name}).entries, probe.files)}
        if id(awaited_task(task)) in names:
            row["waits_for"] = names[id(awaited_task(task))]
        rows.append(row)
    return sorted(rows, key=lambda row: "library" in row)


def fold_alike(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of many at one place, the last that is shown stands for the rest, with `repeat`."""
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault((row.get("file"), row.get("line"), row.get("waits_in"), *row.get("callers", ())), []).append(
            row
        )
    for group in groups.values():
        if len(group) > _SHOWN_ALIKE:
            group[_SHOWN_ALIKE - 1]["repeat"] = len(group) - _SHOWN_ALIKE + 1
    return [row for group in groups.values() for row in group[:_SHOWN_ALIKE]]


def _place(entries: list[Entry], files: Files) -> dict[str, Any]:
    """The innermost frame of the project, its callers there, and the library function that it has called."""
    own = [number for number, entry in enumerate(entries) if files.of_frame(entry[0]).is_project]
    if not entries:
        return {}
    number = own[0] if own else 0
    frame, line = entries[number][0], line_of(entries[number])
    file = files.of_frame(frame)
    row: dict[str, Any] = {"frame": number, "function": frame.f_code.co_name, "file": file.shown, "line": line}
    if not own:
        return {**row, "library": True}
    row["source"] = file.line(line)
    if number:
        row["waits_in"] = _library_name(entries[:number])
    callers = [entries[each] for each in own[1 : _LONGEST_CHAIN + 1]]
    if callers:
        row["callers"] = [
            f"{each[0].f_code.co_name} {files.of_frame(each[0]).shown}:{line_of(each)}" for each in callers
        ]
        if len(own) - 1 > len(callers):
            row["callers"].append(f"… +{len(own) - 1 - len(callers)}")
    return row


def _library_name(entries: list[Entry]) -> str:
    """The outermost with a public name: `Lock.acquire` says more than `__aenter__`."""
    frame = next((each[0] for each in reversed(entries) if each[0].f_code.co_name[0] != "_"), entries[-1][0])
    code, module = frame.f_code, frame.f_globals.get("__name__")
    name: str = getattr(code, "co_qualname", code.co_name)
    return f"{module}.{name}" if type(module) is str else name
