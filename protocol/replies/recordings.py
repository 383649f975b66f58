"""The answers to the questions that a recording can be asked."""

from typing import Annotated, Literal

from msgspec import UNSET

from langdebug.protocol.replies.base import Function, Maybe, Reply, Row, SourceText
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.replies.frames import Frame
from langdebug.protocol.replies.origins import Chain
from langdebug.protocol.wire import doc

Position = Annotated[int, doc("The event's number, for `goto`.")]
Skipped = Annotated[int, doc("How many rows of a loop were left out before this one.")]
Partial = Annotated[str | None, doc("Why a change to some part of the value may have been missed.")]
Process = Annotated[int | None, doc("The child process that it ran in.")]
Thread = Annotated[str | None, doc("The thread that it ran on, unless that is the main one.")]


class RunAnswer(Reply, kw_only=True):
    """An answer about the run as a whole."""

    incomplete: Annotated[str | None, doc("Why the trace is not the whole of the run.")] = None


class ValueChange(Row, kw_only=True):
    """One change of a value."""

    position: Annotated[int, doc("Where the line that made it was about to run.")]
    file: Annotated[str | None, doc("That line's file.")]
    line: Annotated[int | None, doc("That line. Null if it is not known.")]
    function: Function = UNSET
    thread: Thread = None
    task: Annotated[str | None, doc("The task that it ran in.")] = None
    value: Annotated[str | None, doc("The new value. Null if the name became unbound.")]
    item: Annotated[str | None, doc("The path of the part that changed, if only one part did.")] = None
    item_value: Annotated[str | None, doc("That part's new value.")] = None
    argument: Annotated[bool, doc("The value was passed as an argument by that line.")] = False
    by: Annotated[Literal["debugger"] | None, doc("It was made with `set` or `eval`.")] = None
    uncertain: Annotated[str | None, doc("It was not seen to happen, and this says what is known.")] = None
    since: Annotated[int | None, doc("It happened at some time after this position.")] = None
    skipped: Skipped = 0
    source: SourceText = UNSET
    old: Annotated[str | None, doc("The value before.")] = None
    after: Annotated[int | None, doc("The first position that has the new value.")] = None
    call_stack: Annotated[Maybe[list[Frame]], doc("That line's stack.")] = UNSET


class HistoryReply(RunAnswer, kw_only=True):
    """Every recorded change of a value."""

    changes: Annotated[list[ValueChange], doc("Oldest first.")]
    total: Annotated[int, doc("How many there are.")]
    partial: Partial = None


class WhyReply(RunAnswer, kw_only=True):
    """The last change of a value, and the chain back to its origin."""

    change: Annotated[ValueChange | None, doc("Null if none is recorded.")]
    message: Annotated[str | None, doc("Why there is none.")] = None
    chain: Chain = []
    earlier: Annotated[list[ValueChange], doc("With `count`, the changes before it, latest first.")] = []
    partial: Partial = None


class FaultOrigin(RunAnswer, kw_only=True):
    """Where the value came from that made an operation raise."""

    exception: Annotated[str | None, doc("Its type and message. Null if none is recorded before this position.")]
    chain: Chain = []


class NotRun(RunAnswer, kw_only=True):
    """Why a line did not run."""

    file: Annotated[str, doc("The line's file.")]
    line: Annotated[int, doc("The line that the place stands for.")]
    source: Annotated[str, doc("Its text.")]
    ran: Annotated[bool, doc("It did run after all.")]
    position: Annotated[int | None, doc("If so, where it ran last.")] = None
    chain: Chain = []


class LineRun(Row, kw_only=True):
    """One line that a call ran."""

    position: Position
    line: Annotated[int, doc("Its number.")]
    source: Annotated[str | None, doc("Its text.")]
    changed: Annotated[dict[str, str], doc("The variables that it changed, with their new values.")] = {}
    skipped: Skipped = 0


class RecordedCall(Row, kw_only=True):
    """One call or, in a summary, all the calls of one function from one caller."""

    depth: Annotated[int | None, doc("In a summary: its depth in the tree.")] = None
    position: Position
    function: Annotated[str, doc("The function's name.")]
    file: Annotated[str | None, doc("In a summary: the function's file.")] = None
    line: Annotated[int | None, doc("In a summary: the function's first line.")] = None
    thread: Thread = None
    pid: Process = None
    args: Annotated[Maybe[dict[str, str]], doc("Each argument's name and text.")] = UNSET
    returned: Annotated[str | None, doc("Its result.")] = None
    raised: Annotated[str | None, doc("The exception that it left by.")] = None
    seconds: Annotated[float | None, doc("How long it took, or all that the row stands for, with the recorder.")] = None
    unfinished: Annotated[bool, doc("It had not ended when the recording did.")] = False
    lines: Annotated[Maybe[list[LineRun]], doc("With `lines`: each line that it ran.")] = UNSET
    repeat: Annotated[int, doc("How many calls the row stands for. It shows the first.")] = 0
    recursive: Annotated[int, doc("How many more calls those made to the same function.")] = 0
    failures: Annotated[int, doc("How many of all these left by an exception.")] = 0


class CallsReply(RunAnswer, kw_only=True):
    """The recorded calls of a function."""

    calls: Annotated[list[RecordedCall], doc("Oldest first.")]
    total: Annotated[int, doc("How many match.")]
    undecided: Annotated[int, doc("For how many the condition needed a value that was not recorded.")] = 0


class UncaughtException(Raised, kw_only=True):
    """An exception that nothing caught."""

    position: Position


class SummaryReply(RunAnswer, kw_only=True):
    """The call tree."""

    calls: Annotated[list[RecordedCall], doc("Each call is followed by those that it made.")]
    total: Annotated[int, doc("How many calls the run made.")]
    events: Annotated[int, doc("How many records the trace has.")]
    exit_code: Annotated[Maybe[int | None], doc("How the program ended.")] = UNSET
    signal: Annotated[str | None, doc("The signal that ended it.")] = None
    exception: Annotated[UncaughtException | None, doc("The first exception that nothing caught.")] = None


class DifferenceSide(Row, kw_only=True):
    """Where one of two runs is."""

    position: Position
    file: Annotated[str, doc("The line's file.")]
    line: Annotated[int, doc("The line that is about to run or, for a value, the one that made it.")]
    function: Annotated[str, doc("The function's name.")]
    source: Annotated[str | None, doc("The text of that line.")]
    event: Annotated[str | None, doc("What happens there, unless it is a line that begins.")] = None
    value: Annotated[str | None, doc("The value that differs.")] = None
    call_stack: Annotated[Maybe[list[Frame]], doc("That line's stack.")] = UNSET


class Difference(Row, kw_only=True):
    """The first place where two runs part."""

    kind: Annotated[Literal["control", "value"], doc("Whether they run different lines, or hold different values.")]
    expr: Annotated[str | None, doc("The value that differs.")] = None
    after: Annotated[DifferenceSide | None, doc("The last line that both ran, as this run has it.")] = None
    this: Annotated[DifferenceSide | None, doc("Null if this run has ended.")]
    other: Annotated[DifferenceSide | None, doc("Null if the other run has ended.")]


class Uncompared(Row, kw_only=True):
    """A value that the traces hold only in part, so that the runs may differ in the rest of it."""

    position: Position
    file: Annotated[str, doc("Where it was first met.")]
    line: Annotated[int, doc("The line there.")]
    value: Annotated[str, doc("Its text.")]


class DiffReply(Reply, kw_only=True):
    """How two recordings compare."""

    difference: Annotated[Difference | None, doc("Null if all that could be compared is alike.")]
    compared: Annotated[int, doc("How many events were alike.")]
    uncompared: Annotated[list[Uncompared], doc("The first values among them that could not be compared in full.")] = []
    incomplete: Annotated[list[str], doc("The traces that are not the whole of their runs.")] = []


class ExportReply(Reply, kw_only=True):
    """What was written."""

    path: Annotated[str, doc("The file.")]
    events: Annotated[int, doc("How many of Perfetto's events it holds.")]
