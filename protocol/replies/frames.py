"""Frames, the threads and tasks that they run on, and the folding of a long call stack."""

from collections.abc import Sequence
from itertools import compress, count, islice
from operator import attrgetter, ne
from typing import Annotated

from msgspec import UNSET

from langdebug.protocol.replies.base import Cut, File, Function, Line, Maybe, Row, SourceText
from langdebug.protocol.wire import doc

_LONGEST_CYCLE = 12
_FEWEST_ROUNDS = 3

Library = Annotated[bool, doc("The code is outside the project.")]
Locals = Annotated[Maybe[dict[str, str] | None], doc("Each variable's name and text. Null if they cannot be read.")]


class Location(Row):
    """A line of the program."""

    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET


class Call(Row):
    """Where one frame is. An engine gives a stack as a list of these, innermost first."""

    function: str
    file: str | None
    line: int | None
    library: bool = False

    def numbered(self, number: int) -> "Frame":
        return Frame(number, self.function, self.file, self.line, self.library)


class Frame(Row):
    """One frame of a call stack or, with `repeat`, a run of frames."""

    frame: Annotated[int, doc("Its number, for a request's `frame`. 0 is the innermost.")]
    function: Annotated[str, doc("The function's name.")]
    file: Annotated[str | None, doc("Its file.")]
    line: Annotated[int | None, doc("The line that is running.")]
    library: Library = False
    repeat: Annotated[int, doc("How many frames the row stands for: library frames, or a recursion.")] = 0
    cycle: Annotated[list[str], doc("The functions of a mutual recursion.")] = []
    source: SourceText = UNSET
    locals: Locals = UNSET
    cut: Cut = {}


class AwaitedLock(Row):
    """The lock that a thread or task waits for. The place is where its holder took it."""

    held_by: Annotated[str | None, doc("The thread or task that holds it. Null if no stack shows it being taken.")]
    file: File = UNSET
    line: Line = UNSET
    uncertain: Annotated[bool, doc("The holder is a suspect: it has passed an `acquire()`, and no `release()`.")] = (
        False
    )
    has_timeout: Annotated[bool, doc("The wait may give up by itself.")] = False


class Deadlock(Row):
    """Threads or tasks that can never go on."""

    cycle: Annotated[list[str], doc("Each waits for the next, and the last for the first.")]
    uncertain: Annotated[bool, doc("One of the holders is only a suspect.")] = False


class Waiter(Row):
    """A thread, task or process, and its innermost frame in the project's code."""

    thread: Annotated[str | None, doc("A thread's name.")] = None
    task: Annotated[str | None, doc("A task's name.")] = None
    pid: Annotated[int | None, doc("A process's id.")] = None
    frame: Annotated[int | None, doc("The number of that frame in its own stack.")] = None
    function: Function = UNSET
    file: File = UNSET
    line: Line = UNSET
    library: Annotated[bool, doc("None of its frames is the project's, so this is its innermost.")] = False
    source: SourceText = UNSET
    waits_in: Annotated[str | None, doc("The library function that the frame has called.")] = None
    callers: Annotated[list[str], doc("The frame's callers in the project, innermost first.")] = []
    waits_for: Annotated[str | None, doc("The task that this one awaits, or the thread that it joins.")] = None
    lock: Annotated[AwaitedLock | None, doc("The lock that it waits for.")] = None
    blocked: Annotated[bool, doc("It is inside a C call.")] = False
    repeat: Annotated[int, doc("How many at this same place the row stands for.")] = 0
    others: Annotated[list[str], doc("The names of some of those.")] = []
    position: Annotated[int | None, doc("In a recording: where the process starts.")] = None
    locals: Locals = UNSET
    cut: Cut = {}


def waiter_at(frames: Sequence[Frame]) -> Waiter:
    """A row with no name yet, placed at the innermost of the project's frames, or else at the innermost."""
    if not frames:
        return Waiter()
    own = next((each for each in frames if not each.library), frames[0])
    return Waiter(frame=own.frame, function=own.function, file=own.file, line=own.line, library=own.library)


def number_stack(calls: Sequence[Call]) -> list[Frame]:
    """A row for every frame, with nothing folded."""
    return [call.numbered(number) for number, call in enumerate(calls)]


def fold_stack(calls: Sequence[Call]) -> list[Frame]:
    """Numbers the frames, and folds each run of library frames, and each recursion, into its innermost frame."""
    folded = []
    functions: list[object] = list(map(attrgetter("function", "file"), calls))
    number = 0
    while number < len(calls):
        frame = calls[number].numbered(number)
        length, period = _recursion(functions, number)
        if length == 1 and number and frame.library:
            length = _library_run(calls, number)
        if length > 1:
            frame.repeat = length
        if period > 1:
            frame.cycle = [each.function for each in calls[number : number + period]]
        folded.append(frame)
        number += length
    return folded


def _library_run(calls: Sequence[Call], start: int) -> int:
    end = start
    while end < len(calls) and calls[end].library:
        end += 1
    return end - start


def _recursion(functions: list[object], start: int) -> tuple[int, int]:
    """How many frames from `start` repeat a cycle of functions, and the cycle's length."""
    if start == 0:  # The frame that stopped always has its own row.
        return 1, 1
    for period in range(1, min(_LONGEST_CYCLE, (len(functions) - start) // _FEWEST_ROUNDS) + 1):
        if functions[start] == functions[start + period]:
            # Iterators keep the comparing in C, which matters on a stack that has overflowed.
            differing = map(ne, islice(functions, start, None), islice(functions, start + period, None))
            length = next(compress(count(period), differing), len(functions) - start)
            if length >= period * _FEWEST_ROUNDS:
                return length, period
    return 1, 1
