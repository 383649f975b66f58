"""Where each thread and task is, and what it waits in."""

from __future__ import annotations

from langdebug.protocol.rules.waiters import fold_alike

from ..control.stacks import current_stop, line_of, task_stack, tasks_of, thread_names, thread_stack
from ..program.tasks import awaited_task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from ..control.run_state import RunState
    from ..control.stops import Entry
    from ..program.files import Files

    class Waiter(TypedDict, total=False):
        """`protocol/replies/frames.py` describes the fields."""

        thread: str
        task: str
        frame: int
        function: str
        file: str
        line: int | None
        library: bool
        source: str | None
        waits_in: str
        callers: list[str]
        waits_for: str
        blocked: bool
        repeat: int
        others: list[str]


_LONGEST_CHAIN = 6


def thread_rows(run: RunState) -> list[Waiter]:
    """A row for each thread, the main one first."""
    rows = []
    innermost = run.program_threads()
    for thread, name in thread_names(run).items():
        row: Waiter = {"thread": name, **_place(thread_stack(run, thread, innermost.get(thread)), run.files)}
        if run.settled(thread) is None:
            row["blocked"] = True
        rows.append(row)
    return rows


def task_rows(run: RunState) -> list[Waiter]:
    """A row for each task. Those in the project's code come first."""
    stop = current_stop(run)
    tasks = tasks_of(stop)
    names = {id(task): name for name, task in tasks.items()}
    rows = []
    for name, task in tasks.items():
        row: Waiter = {"task": name, **_place(task_stack(stop, name), run.files)}
        if id(awaited_task(task)) in names:
            row["waits_for"] = names[id(awaited_task(task))]
        rows.append(row)
    return sorted(rows, key=lambda row: "library" in row)


def folded_waiters(run: RunState) -> dict[str, list[Waiter]]:
    """A state's `threads`, and its `tasks` if there are any."""
    tasks = fold_alike(task_rows(run))
    return {"threads": fold_alike(thread_rows(run)), **({"tasks": tasks} if tasks else {})}


def _place(entries: list[Entry], files: Files) -> Waiter:
    """The innermost frame of the project, its callers there, and the library function that it has called."""
    own = [number for number, entry in enumerate(entries) if files.of_frame(entry[0]).is_project]
    if not entries:
        return {}
    number = own[0] if own else 0
    frame, line = entries[number][0], line_of(entries[number])
    file = files.of_frame(frame)
    row: Waiter = {"frame": number, "function": frame.f_code.co_name, "file": file.shown, "line": line}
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
