"""Frames, threads, tasks and exceptions as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.causes import Passed, Raised, Swallowed
from langdebug.protocol.replies.frames import AwaitedLock, Deadlock, Frame, Location, Waiter
from langdebug.protocol.replies.inspection import Waiters
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.text.generic import other_cuts
from langdebug.protocol.text.parts import assignments, indented, more, place, rows, section, words
from langdebug.protocol.text.safety import one_line

_PACKAGE_FOLDERS = ("/site-packages/", "/dist-packages/")

_FATES = {
    "logged": "only logged",
    "printed": "only printed",
    "error_page": "made into an error page",
    "dropped": "dropped by a library's catch-all",
    "unread": "in a future that nobody has read",
    "formatted": "made into text by a catch-all",
    "exit": "made into a failing exit",
    "finalizer": "ignored in a finalizer",
}


def frame(row: Frame) -> Iterator[str]:
    """`#1 app.py:4 in total: s += x`, and under it any locals."""
    if row.cycle:
        folded = f"[{row.repeat} frames of {', '.join(row.cycle)}]"
    else:
        folded = f"[{row.repeat} {'library ' * row.library}frames]" if row.repeat else ""
    yield words(words(f"#{row.frame}", _short_place(row), folded), row.source, between=": ")
    yield from indented([*assignments(row.locals, more(row.cut, "locals")), *other_cuts(row.cut)])


def _short_place(row: Frame | Waiter | Passed) -> str:
    """A library's path is shown from the package on. Its start only says where the interpreter is."""
    path = row.file
    return place(Location(library_path(path) if row.library and path else path, row.line, row.function))


def library_path(path: str) -> str:
    """Without the folder that it is installed in."""
    if folder := next((each for each in _PACKAGE_FOLDERS if each in path), None):
        return "…/" + path.rpartition(folder)[2]
    return "…/" + path.rpartition("/lib/python3.")[2].partition("/")[2] if "/lib/python3." in path else path


def waiter(row: Waiter) -> Iterator[str]:
    """A thread, task or process: where it is, and what it waits in."""
    where, others = _short_place(row), ", ".join(row.others)
    facts = words(
        _lock(row.lock) if row.lock else f"waits in {row.waits_in}" if row.waits_in else row.blocked and "in a C call",
        row.waits_for and f"waits for {row.waits_for}",
        row.repeat and words(f"and {row.repeat - 1} more here", others and f"({others})"),
        row.position is not None and f"position={row.position}",
        between=", ",
    )
    head = words(words(row.task or row.thread or row.pid, where and f"at {where}"), row.source, between=": ")
    yield words(head, facts and f"[{facts}]", between="  ")
    if row.callers:
        yield from indented([one_line(f"called by {' < '.join(row.callers)}")])
    yield from indented([*assignments(row.locals, more(row.cut, "locals")), *other_cuts(row.cut)])


def _lock(lock: AwaitedLock) -> str:
    if lock.held_by is None:
        return "waits for a lock whose holder is not known; it may never have been released"
    return f"waits for a lock {'probably ' * lock.uncertain}held by {lock.held_by}, taken at {lock.file}:{lock.line}"


def deadlocks(rows: list[Deadlock]) -> list[str]:
    return [
        one_line(f"{'suspected ' * row.uncertain}deadlock: {' waits for '.join([*row.cycle, row.cycle[0]])}")
        for row in rows
    ]


def waiters(reply: ProgramState | Waiters) -> Iterator[str]:
    """A section each for the threads, the tasks and the processes. Rows that `groups` sums up are left out."""
    yield from deadlocks(reply.deadlocks) if isinstance(reply, Waiters) else ()
    for name, listed in (("threads", reply.threads), ("tasks", reply.tasks), ("processes", reply.processes)):
        if name == "processes" or not (isinstance(reply, Waiters) and reply.groups):
            yield from section(name, rows(listed, waiter), more(reply.cut, name))


def passed(row: Passed) -> Iterator[str]:
    """`at app.py:4 in total: s += x`, and under it the locals."""
    yield words(f"at {_short_place(row)}", row.source, between=": ")
    yield from indented([*assignments(row.locals, more(row.cut, "locals")), *other_cuts(row.cut)])


def fate(how: str) -> str:
    return _FATES[how]


def swallowed(row: Swallowed) -> Iterator[str]:
    how = f"task {row.task} died of it, and nobody has asked" if row.task else fate(row.how)
    return exception(row.exception, f"swallowed ({words(how, row.times > 1 and f'{row.times} times', between=', ')}): ")


def exception(raised: Raised, before: str = "") -> Iterator[str]:
    """Its type and message after the words `before`, and under them its details, causes and members."""
    first, *others = (before + ": ".join(part for part in (raised.type, raised.message) if part)).split("\n")
    is_placed_below = place(raised) in map(place, raised.frames)
    yield words(first, place(raised) and not is_placed_below and f"(at {place(raised)})")
    details = [*others, *more(raised.cut, "message"), *(raised.notes or ())]
    details += [one_line(f"interpreter: {raised.interpreter}")] if raised.interpreter else []
    if raised.has:
        details.append(one_line("it has: " + ", ".join([*raised.has, *more(raised.cut, "has", "names")])))
    details += assignments(raised.attributes, more(raised.cut, "attributes"))
    details += [*rows(raised.frames, passed), *more(raised.cut, "frames")]
    for related, label in ((raised.cause, "caused by "), (raised.context, "while handling ")):
        details += exception(related, label) if related else ()
    yield from indented([*details, *rows(raised.members, exception), *other_cuts(raised.cut)])
