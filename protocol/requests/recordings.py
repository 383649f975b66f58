"""Commands on a recording."""

from typing import Annotated, Literal

import msgspec

from langdebug.protocol.replies.overviews import (
    Annotations,
    Covered,
    PrintedReply,
    SeenReply,
    TimelineReply,
    TrailReply,
)
from langdebug.protocol.replies.recordings import (
    CallsReply,
    DiffReply,
    ExportReply,
    FaultOrigin,
    HistoryReply,
    NotRun,
    SummaryReply,
    WhyReply,
)
from langdebug.protocol.requests.base import (
    STILL,
    Index,
    Paged,
    Positive,
    Reading,
    Request,
    Resume,
    Seconds,
    Stepping,
    Text,
)
from langdebug.protocol.wire import doc


class RecordOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    path: Annotated[Text, doc("The trace to write.")]
    level: Annotated[Literal["call", "line", "op"], doc("How much to record.")] = "line"
    include: Annotated[list[Text], doc("Record these modules or paths too.")] = []
    exclude: Annotated[list[Text], doc("Do not record these modules or paths.")] = []
    from_function: Annotated[Text | None, doc("Start at its first call.")] = msgspec.field(default=None, name="from")
    max_bytes: Annotated[Positive, doc("Stop recording at this size.")] = 1 << 30
    max_seconds: Annotated[Seconds | None, doc("Stop recording once the program has used this much CPU time.")] = None
    keep: Annotated[
        Literal["start", "end"], doc("With `end`, record throughout, and drop the oldest records at `max_bytes`.")
    ] = "start"
    redact: Annotated[bool, doc("Mask strings under names such as `password`.")] = True
    overwrite: Annotated[bool, doc("Replace an existing trace.")] = False

    @property
    def can_be_cut_back(self) -> bool:
        """Whether the file's beginning stays as it was written, so that a rewind can go on from the middle."""
        return self.keep == "start" and not self.path.endswith(".gz")


class StepBack(Stepping, kw_only=True):
    """Go back one line."""

    cmd = "step_back"
    statuses = STILL


class ReverseContinue(Resume, kw_only=True):
    """Run backwards to the previous breakpoint or watch, or to the start."""

    cmd = "reverse_continue"
    statuses = STILL


class Goto(Resume, kw_only=True):
    """Move to a position of the recording."""

    cmd = "goto"
    positional = ("position",)
    statuses = STILL
    example = "goto 120"

    position: Annotated[Index, doc("An event's number.")]


class History(Paged, kw_only=True):
    """List every recorded change of a value.

    Gives `total` and `changes`: rows of `position`, `file`, `line` (the line that made the change), `function` and
    `value`. A loop that does not fit is folded: `skipped` counts the rows left out before a row, and `start` and
    `count` give them all. A row is marked `argument`, `by: "debugger"`, or `uncertain` if its author is not known.
    """

    cmd = "history"
    reply = HistoryReply
    positional = ("expr",)
    statuses = STILL
    example = "history cart.total"

    expr: Annotated[Text, doc("A path through stored values.")]
    function: Annotated[Text | None, doc("Follow this function's local through all its calls.")] = None


class Why(Paged, kw_only=True):
    """Follow a value back to its origin, and give its last change.

    Gives `chain`, the steps back to a literal, an input, a default or a library call, and `change`: a row as in
    `history`, with `old`, `source`, `call_stack` and `after`, the first position that has the new value. With `count`,
    the changes before it are `earlier`.
    """

    cmd = "why"
    reply = WhyReply
    positional = ("expr",)
    statuses = STILL
    example = "why total"

    expr: Annotated[Text, doc("A path through stored values.")]
    function: Annotated[Text | None, doc("The function whose local it is, in whichever call set it last.")] = None
    chain: Annotated[bool, doc("False gives only the last change.")] = True


class WhyRaised(Reading, kw_only=True):
    """Follow the operand at fault in an exception back to its origin.

    The exception is the one that the program stands at, or else the last that was raised. With `frame`, it is the last
    of that frame. Gives a `chain`, as `why` does.
    """

    cmd = "why_raised"
    reply = FaultOrigin
    statuses = STILL

    exit: Annotated[bool, doc("Ask instead what decided the last `sys.exit`, or the program's exit status.")] = False


class WhyNot(Request, kw_only=True):
    """Say why a line has not run.

    Gives `ran`, and if that is false a `chain`. It starts at the branch that turned away, the `return` or exception
    that came first, or the callers of a function that never ran, and goes on to the origin of the value behind that.
    """

    cmd = "why_not"
    reply = NotRun
    positional = ("at",)
    statuses = STILL
    example = "why_not app.py:12"

    at: Annotated[Text | Positive, doc("A place as for `break`, or a line of the current file.")]


class Calls(Paged, kw_only=True):
    """List the recorded calls of a function, with their arguments and results.

    Gives `total` and `calls`: rows of `position`, `args`, and `returned`, `raised` or `unfinished`. The condition may
    use the arguments, `returned`, and `raised` (the name of the exception's class, or None).
    """

    cmd = "calls"
    reply = CallsReply
    positional = ("function",)
    statuses = STILL
    example = "calls parse if text == ''"

    function: Annotated[Text | None, doc("Its name; left out, every function.")] = None
    condition: Annotated[Text | None, doc("Only calls where this is true.")] = msgspec.field(default=None, name="if")
    lines: Annotated[bool, doc("Add each line run and what it changed.")] = False
    last: Annotated[Positive | None, doc("Only this many, the last before the current position.")] = None


class Summary(Paged, kw_only=True):
    """Give the recorded call tree, with arguments and results.

    Gives `calls`, rows with `depth`. Where the tree does not fit, a row stands for all the calls of a function from one
    caller: it shows the first, and counts `repeat`, `recursive` and `failures`.
    """

    cmd = "summary"
    reply = SummaryReply
    statuses = STILL


class Timeline(Request, kw_only=True):
    """Give the calls, exceptions and output in a range of positions, for drawing."""

    cmd = "timeline"
    reply = TimelineReply
    positional = ("start", "end")
    statuses = STILL
    example = "timeline 0 500"

    start: Annotated[Index, doc("The first position.")] = 0
    end: Annotated[Index | None, doc("The last; by default the recording's.")] = None
    slices: Annotated[
        int, msgspec.Meta(ge=1, le=4000), doc("Calls shorter than one part in this many of the range are joined.")
    ] = 40


class Printed(Request, kw_only=True):
    """List the recorded output, with the position at which each piece was written."""

    cmd = "printed"
    reply = PrintedReply
    statuses = STILL
    example = "printed after=500"

    after: Annotated[Index, doc("Only what came after this position.")] = 0
    count: Annotated[Positive | None, doc("The most rows to give.")] = None


class Coverage(Reading, kw_only=True):
    """List the lines of a frame's file that ran at any time in the recording."""

    cmd = "coverage"
    reply = Covered
    statuses = STILL


class Trail(Reading, kw_only=True):
    """List the lines that a frame has run, each with the values that it last set."""

    cmd = "trail"
    reply = TrailReply
    statuses = STILL


class Annotate(Request, kw_only=True):
    """Say what a file did in the recording: each function's calls, each line's last values, and what never ran.

    Without a file, it lists the recorded `files`.
    """

    cmd = "annotate"
    reply = Annotations
    positional = ("file",)
    statuses = STILL
    example = "annotate app.py"

    file: Annotated[Text | None, doc("A file or a module.")] = None
    source: Annotated[bool, doc("Add the file's text, as it was recorded.")] = False


class Seen(Request, kw_only=True):
    """List the types and values that a name had on a line, in all the runs of that line.

    Gives `before` for a name that the statement reads, and `after` for one that it sets. On a `def` line, a parameter
    has the values that it was called with.
    """

    cmd = "seen"
    reply = SeenReply
    positional = ("at", "expr")
    statuses = STILL
    example = "seen app.py:12 cart.items"

    at: Annotated[Text, doc("`file:line`.")]
    expr: Annotated[Text, doc("A path through stored values.")]


class Diff(Request, kw_only=True):
    """Find the first place where this recording and another part.

    Gives `difference`, null if there is none: its `kind` (`control` or `value`), the `expr` that differs, and the
    place in `this` and the `other`. Addresses are ignored.
    """

    cmd = "diff"
    reply = DiffReply
    positional = ("other",)
    statuses = STILL
    example = "diff good.jsonl"

    other: Annotated[Text, doc("The other trace.")]
    only_control: Annotated[bool, doc("Ignore values, and find the first line that only one run executed.")] = False


class Export(Request, kw_only=True):
    """Write the recording in Perfetto's trace format."""

    cmd = "export"
    reply = ExportReply
    positional = ("path",)
    statuses = STILL
    example = "export run.json"

    path: Annotated[Text, doc("The file to write.")]
    overwrite: Annotated[bool, doc("Replace an existing file.")] = False
