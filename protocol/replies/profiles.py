"""Where a program's time went."""

from typing import Annotated, Literal

from langdebug.protocol.replies.base import Cut, Row
from langdebug.protocol.wire import doc

# A line's `inside`, whichever module it is importing.
AN_IMPORT = "an import"


class CostlyLine(Row):
    """A line of the project, with the time of the library code that it has called."""

    file: Annotated[str, doc("Its file.")]
    line: Annotated[int | None, doc("The line.")]
    function: Annotated[str, doc("Its function.")]
    seconds: Annotated[float, doc("As estimated from samples. Threads and tasks that wait at once count once.")]
    source: Annotated[str | None, doc("The text of that line.")] = None
    inside: Annotated[str | None, doc("The library function that it has called, if most of the time is in that.")] = (
        None
    )
    callers: Annotated[list[str], doc("Its costliest chain of callers in the project, innermost first.")] = []
    who: Annotated[list[str], doc("The threads and tasks that were here, unless there is only the main thread.")] = []
    sizes: Annotated[dict[str, int], doc("The greatest length that was seen of each large value on the line.")] = {}


class CostlyFunction(Row):
    """A function, of the project or not, without the time of the Python functions that it has called."""

    function: Annotated[str, doc("Its name.")]
    file: Annotated[str, doc("Its file.")]
    seconds: Annotated[float, doc("The time for which it ran.")]
    library: Annotated[bool, doc("The code is outside the project.")] = False


class Worker(Row):
    """A thread or a task, and its time in the project's code."""

    name: Annotated[str, doc("Its name. A task goes by its outermost function, so several may share a row.")]
    running: Annotated[float, doc("Seconds.")]
    waiting: Annotated[float, doc("Seconds.")]


class TimeSpent(Row):
    """A profile. Running is using a processor. Waiting is for sleep, input and output, a lock or a child."""

    seconds: Annotated[float, doc("How long the program was watched.")]
    running_seconds: Annotated[float, doc("The time that its threads ran, added up.")]
    samples: Annotated[int, doc("How many stacks the figures rest on.")]
    queued_seconds: Annotated[float, doc("The longest that one thread was ready, and had no processor.")] = 0.0
    running: Annotated[list[CostlyLine], doc("The lines that ran longest.")] = []
    waiting: Annotated[list[CostlyLine], doc("The lines that waited longest.")] = []
    functions: Annotated[list[CostlyFunction], doc("The functions that ran longest.")] = []
    workers: Annotated[list[Worker], doc("If there is more than one thread or task: the time of each.")] = []
    imprecise: Annotated[str | None, doc("Why py-spy was not used. A running line may then be a neighbour.")] = None
    output: Annotated[str | None, doc("The file that the stacks were written to.")] = None
    cut: Cut = {}


class Pace(Row):
    """What a program that had run out of time did when it was let go on for a moment."""

    kind: Annotated[
        Literal["working", "spinning", "creeping", "waiting", "unreadable", "finished"],
        doc(
            "Busy or mostly idle, with something changed (`working`, `creeping`) or nothing (`spinning`, `waiting`)."
            " It is `unreadable` inside a C call that keeps the variables from being read."
        ),
    ]
    seconds: Annotated[float, doc("How long that moment was.")]
    changes: Annotated[list[str], doc("Some of what changed.")] = []
    costliest: Annotated[CostlyLine | None, doc("The line that took most of the moment.")] = None
