"""What a viewer draws of a recording: its calls over time, its output, and the lines that ran, with their values."""

from typing import Annotated, Literal

from langdebug.protocol.replies.base import Row
from langdebug.protocol.replies.recordings import Position, RunAnswer
from langdebug.protocol.wire import doc


class CallSpan(Row, kw_only=True):
    """A stretch of positions during which a call was on its thread's stack. It may stand for several short calls."""

    start: Annotated[int, doc("Its first position in the range.")]
    end: Annotated[int, doc("Its last.")]
    position: Annotated[int, doc("Where the call, or the first of them, began or was resumed.")]
    thread: Annotated[str, doc("The thread's name, with its process if that is a child.")]
    depth: Annotated[int, doc("How many recorded callers it has.")]
    function: Annotated[str | None, doc("Null for short calls of different functions.")]
    file: Annotated[str | None, doc("The function's file.")] = None
    calls: Annotated[int | None, doc("How many calls it stands for. Null where it comes from samples.")] = 1
    seconds: Annotated[float | None, doc("How long one whole call took, with the recorder.")] = None
    raised: Annotated[bool, doc("A call left by an exception.")] = False


class TimeMark(Row):
    """Something that happened. Of several that are close together, only the first is marked."""

    kind: Annotated[Literal["exception", "output"], doc("What it was.")]
    position: Position
    text: Annotated[str, doc("The start of the exception's text, or of the output.")]


class TimelineReply(RunAnswer, kw_only=True):
    """The calls, exceptions and output in a range of positions."""

    start: Annotated[int, doc("The range's first position.")]
    end: Annotated[int, doc("Its last.")]
    events: Annotated[int, doc("How many positions the whole recording has.")]
    crash: Annotated[int | None, doc("The position of the first exception that nothing caught.")] = None
    sampled: Annotated[bool, doc("The range is too long to read whole, so spans come from samples of the stacks.")] = (
        False
    )
    marks: Annotated[list[TimeMark], doc("In order.")]
    spans: Annotated[list[CallSpan], doc("Outermost first.")]


class PrintedText(Row):
    """What one line of the program wrote."""

    position: Annotated[int, doc("Where the program stood, for `goto`.")]
    stream: Annotated[str, doc("`stdout` or `stderr`.")]
    text: Annotated[str, doc("The text.")]
    uncertain: Annotated[bool, doc("Several threads were running, and another may have written it.")] = False


class PrintedReply(RunAnswer, kw_only=True):
    """The recorded output, with where it was written."""

    printed: Annotated[list[PrintedText], doc("In order.")]
    next: Annotated[int | None, doc("If there is more: the `after` that gives it.")] = None


class Covered(RunAnswer, kw_only=True):
    """The lines of a file that ran."""

    file: Annotated[str, doc("The file.")]
    ran: Annotated[list[int] | None, doc("At any time in the recording. Null if it has only calls.")]


class LastRun(Row):
    """The last time that a call ran one of its lines to the end."""

    line: Annotated[int, doc("The line.")]
    after: Annotated[int, doc("The call's next position, at which the names had these values.")]
    values: Annotated[dict[str, str], doc("The names that were set, or whose objects changed, while it ran.")] = {}
    returned: Annotated[str | None, doc("The result, if the line is a `return` that ended the call.")] = None


class TrailReply(RunAnswer, kw_only=True):
    """What the lines of a call have done so far."""

    lines: Annotated[list[LastRun], doc("By line.")]
    since: Annotated[int | None, doc("In a long call: only the lines from this position on are listed.")] = None


class FunctionUse(Row):
    """The recorded calls of one function."""

    function: Annotated[str, doc("Its name.")]
    line: Annotated[int, doc("Its first line, which may be a decorator's.")]
    calls: Annotated[int, doc("How many there were.")]
    position: Annotated[int | None, doc("Where the first began.")] = None
    raised: Annotated[dict[str, int], doc("By the exception's type, how many calls left by one.")] = {}
    raised_at: Annotated[int | None, doc("Where the last of those calls began, or was last resumed.")] = None


class Annotations(RunAnswer, kw_only=True):
    """What the code of one file did in a recording."""

    folder: Annotated[str, doc("Where the program started, which is the base of its paths.")]
    files: Annotated[list[str], doc("If no file was named: those in the recording.")] = []
    file: Annotated[str | None, doc("The file.")] = None
    functions: Annotated[list[FunctionUse], doc("Those that ran, by line.")] = []
    not_run: Annotated[
        list[list[int]] | None,
        doc("The first and last line of each stretch that never ran. Absent if only a part of the run was recorded."),
    ] = None
    lines: Annotated[list[LastRun], doc("The last run of each line that set or returned something.")] = []
    source: Annotated[list[str], doc("With `source`: the file's lines.")] = []


class SeenType(Row):
    """The values of one type that a name had."""

    type: Annotated[str, doc("The type's name, or `unknown` where the value was out of the recorder's view.")]
    times: Annotated[int, doc("In how many of the runs that were read.")]
    position: Annotated[int, doc("The first of those.")]
    values: Annotated[list[str], doc("The first three different ones, and then the last if that is another.")]
    more: Annotated[bool, doc("There were others between those.")] = False


class SeenReply(RunAnswer, kw_only=True):
    """The values that a name had on a line."""

    runs: Annotated[int, doc("How many runs of the statement were read.")]
    sampled: Annotated[bool, doc("There are more. Only the first and the last were read.")] = False
    before: Annotated[list[SeenType], doc("As the statement began, or as the function was called.")] = []
    after: Annotated[list[SeenType], doc("Once the statement had set it.")] = []
