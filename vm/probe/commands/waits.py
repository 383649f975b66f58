"""Where each thread and task is, what it waits in, and who holds the lock that it waits for."""

from __future__ import annotations

from langdebug.protocol.rules.waiters import fold_alike

from ..control.stacks import current_stop, line_of, task_stack, tasks_of, thread_names, thread_stack
from ..program.embedded import spot_of
from ..program.locks import Locks, joined_thread
from ..program.tasks import awaited_task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from ..control.run_state import RunState
    from ..control.stops import Entry
    from ..message_types import Json
    from ..program.files import Files
    from ..program.locks import Hold, Standing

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
        lock: Json
        blocked: bool
        repeat: int
        others: list[str]


_LONGEST_CHAIN = 6


def waiters_of(run: RunState) -> tuple[list[Waiter], list[Waiter], list[Json]]:
    """A row for each thread, the main one first, one for each task, the project's first, and the deadlocks."""
    stop, innermost, names = current_stop(run), run.program_threads(), thread_names(run)
    tasks = tasks_of(stop)
    task_names = {id(task): name for name, task in tasks.items()}
    everyone: list[tuple[Waiter, list[Standing]]] = []
    for thread, name in names.items():
        entries = thread_stack(run, thread, innermost.get(thread))
        row: Waiter = {"thread": name, **_place(entries, run.files)}
        everyone.append((row, _standing(entries)))
        if run.settled(thread) is None:
            row["blocked"] = True
            if (joined := joined_thread(everyone[-1][1])) in names:
                row["waits_for"] = names[joined]
    for name, task in tasks.items():
        entries = task_stack(stop, name)
        row = {"task": name, **_place(entries, run.files)}
        everyone.append((row, _standing(entries)))
        if id(awaited_task(task)) in task_names:
            row["waits_for"] = task_names[id(awaited_task(task))]
    _add_locks(everyone, Locks(run.files))
    rows = [row for row, _ in everyone]
    return rows[: len(names)], sorted(rows[len(names) :], key=lambda row: "library" in row), _deadlocks(rows)


def folded_waiters(run: RunState) -> Json:
    """A state's `threads`, `tasks` and `deadlocks`."""
    threads, tasks, deadlocks = waiters_of(run)
    return {"threads": fold_alike(threads), "tasks": fold_alike(tasks), "deadlocks": deadlocks}


def _standing(entries: list[Entry]) -> list[Standing]:
    return [(entry[0], line_of(entry) or 0) for entry in entries]


def _name(row: Waiter) -> str:
    return row.get("task") or row["thread"]


def _add_locks(everyone: list[tuple[Waiter, list[Standing]]], locks: Locks) -> None:
    waiting = [
        (row, *awaited)
        for row, stack in everyone
        if stack and ("task" in row or "blocked" in row) and (awaited := locks.awaited(stack, "task" in row))
    ]
    holders: dict[int, list[tuple[Waiter, Hold]]] = {}
    for row, stack in everyone if waiting else ():
        for hold in locks.held(stack):
            holders.setdefault(id(hold.lock), []).append((row, hold))
    for row, lock, is_for_ever in waiting:
        found = holders.get(id(lock), [])
        found = [each for each in found if each[1].is_certain] or found
        row["lock"] = {"held_by": None, "has_timeout": not is_for_ever}
        if found:
            holder, hold = found[-1]
            is_uncertain = not hold.is_certain or len({_name(each) for each, _ in found if "task" not in each}) > 1
            row["lock"].update(held_by=_name(holder), file=hold.file.shown, line=hold.line, uncertain=is_uncertain)


def _deadlocks(rows: list[Waiter]) -> list[Json]:
    """Each row waits for at most one other, so following that from each finds every cycle."""
    by_name = {_name(row): row for row in rows}
    cycles, seen = [], set()
    for start in by_name:
        path: list[str] = []
        name: str | None = start
        while name in by_name and name not in seen:
            seen.add(name)
            path.append(name)
            lock = by_name[name].get("lock", {})
            name = by_name[name].get("waits_for") or (None if lock.get("has_timeout") else lock.get("held_by"))
        if name in path:
            cycle = path[path.index(name) :]
            is_uncertain = any(by_name[each].get("lock", {}).get("uncertain") for each in cycle)
            cycles.append({"cycle": cycle, "uncertain": is_uncertain})
    return cycles


def _place(entries: list[Entry], files: Files) -> Waiter:
    """The innermost frame of the project, its callers there, and the library function that it has called."""
    spots = [spot_of(entry[0], line_of(entry), files) for entry in entries]
    own = [number for number, spot in enumerate(spots) if spot.file.is_project]
    if not entries:
        return {}
    number = own[0] if own else 0
    spot = spots[number]
    row: Waiter = {"frame": number, "function": spot.function, "file": spot.file.shown, "line": spot.line}
    if not own:
        return {**row, "library": True}
    row["source"] = spot.source
    if number:
        row["waits_in"] = _library_name(entries[:number])
    callers = [spots[each] for each in own[1 : _LONGEST_CHAIN + 1]]
    if callers:
        row["callers"] = [f"{each.function} {each.file.shown}:{each.line}" for each in callers]
        if len(own) - 1 > len(callers):
            row["callers"].append(f"… +{len(own) - 1 - len(callers)}")
    return row


def _library_name(entries: list[Entry]) -> str:
    """The outermost with a public name: `Lock.acquire` says more than `__aenter__`."""
    frame = next((each[0] for each in reversed(entries) if each[0].f_code.co_name[0] != "_"), entries[-1][0])
    code, module = frame.f_code, frame.f_globals.get("__name__")
    name: str = getattr(code, "co_qualname", code.co_name)
    return f"{module}.{name}" if type(module) is str else name
