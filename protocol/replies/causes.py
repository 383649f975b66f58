"""The parts of a state that say why the program stopped or ended."""

from typing import Annotated, Literal

from msgspec import UNSET, UnsetType

from langdebug.protocol.replies.base import Cut, File, Function, Line, Maybe, Row, SourceText, Trend
from langdebug.protocol.replies.frames import Library, Locals, Location
from langdebug.protocol.wire import doc

Escape = Literal["logged", "printed", "error_page", "dropped", "unread", "finalizer", "formatted", "exit"]


class Passed(Location):
    """A frame that is gone, as it was when an exception came through it."""

    library: Library = False
    source: SourceText = UNSET
    locals: Locals = UNSET
    cut: Cut = {}


class Raised(Row):
    """An exception. One that is inside another also has the place where it was raised."""

    type: Annotated[str, doc("The name of its class.")]
    message: Annotated[Maybe[str | None], doc("As `str` gives it, unless that would run the project's code.")] = UNSET
    notes: Annotated[Maybe[list[str]], doc("What `add_note` has added.")] = UNSET
    attributes: Annotated[dict[str, str], doc("Its public attributes, as name and text.")] = {}
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    interpreter: Annotated[str | None, doc("For a missing module: the Python that does not have it.")] = None
    has: Annotated[list[str], doc("For a missing attribute or import: the names that exist, closest first.")] = []
    frames: Annotated[list[Passed], doc("Where the call stack does not have them: its innermost frames.")] = []
    cause: Annotated["Raised | None", doc("What it was raised `from`.")] = None
    context: Annotated["Raised | None", doc("What was being handled when it was raised.")] = None
    members: Annotated["list[Raised] | UnsetType", doc("The exceptions of a group.")] = UNSET
    cut: Cut = {}


class Swallowed(Row):
    """An exception that came through the project's code and did not end the program."""

    how: Annotated[Escape, doc("What became of it. `dropped` is by a library's catch-all, and `unread` in a future.")]
    exception: Annotated[Raised, doc("The first of this type from this line, with its place and frames.")]
    times: Annotated[int, doc("How many there were.")] = 1
    task: Annotated[str | None, doc("The asyncio task that died of it.")] = None


class Recursion(Trend):
    """The calls that led to a RecursionError."""

    function: Annotated[str, doc("The function that recurs.")]
    file: Annotated[str, doc("Its file.")]
    line: Annotated[int | None, doc("The line that makes the next call.")]
    cycle: Annotated[list[str], doc("The functions that call each other.")]
    repeat: Annotated[int, doc("How often the cycle is on the stack.")]
    message: Annotated[str, doc("All of this in words.")]


class ChangedPart(Row):
    """An item or attribute that changed inside a watched value."""

    path: Annotated[str, doc("The path to it.")]
    old: Annotated[str | None, doc("Its text before, or null if it was not there.")]
    new: Annotated[str | None, doc("Its text now, or null if it has gone.")]


class Candidate(Location):
    """A line that may have changed a watched value."""

    source: SourceText = UNSET
    thread: Annotated[str | None, doc("The thread that ran it.")] = None


class WatchHit(Row):
    """A change of a watched value. The place is that of the line that made the change."""

    id: Annotated[int, doc("The watch's id.")]
    expr: Annotated[str, doc("What is watched.")]
    old: Annotated[str | None, doc("Its text before, or null if it had no value.")]
    new: Annotated[str | None, doc("Its text now, or null if it has no value.")]
    position: Annotated[int | None, doc("In a recording: the position of the change.")] = None
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    source: SourceText = UNSET
    parts: Annotated[list[ChangedPart], doc("The items and attributes inside it that changed.")] = []
    more_parts: Annotated[bool, doc("Others changed too.")] = False
    unseen: Annotated[str | None, doc("What of the value the watch cannot see.")] = None
    candidates: Annotated[list[Candidate], doc("Where the line is not known: the lines that may have done it.")] = []
    more_candidates: Annotated[int, doc("How many more such lines there are.")] = 0
    argument: Annotated[bool, doc("In a recording: the value was passed as an argument.")] = False
    by: Annotated[str | None, doc("In a recording: `debugger`, if an `eval` or `set` did it.")] = None
    uncertain: Annotated[str | None, doc("Why it is not certain which line made the change.")] = None
    since: Annotated[Maybe[int | None], doc("In a recording: the last position known to have the old value.")] = UNSET


class Unhit(Row, kw_only=True):
    """A breakpoint that never fired, and why not."""

    id: Annotated[int, doc("The breakpoint's id.")]
    at: Annotated[str, doc("The place, as it was given.")]
    file: Annotated[str | None, doc("The file that it was bound to.")] = None
    line: Annotated[int | None, doc("The line that it was bound to.")] = None
    kind: Annotated[
        str, doc("`not_loaded`, `not_called`, `not_reached`, `not_defined`, `condition_false` or `too_few_hits`.")
    ]
    message: Annotated[str, doc("The reason in words.")]


class Unfollowed(Row):
    """A Python process of the run that could not be debugged."""

    command: Annotated[str, doc("Its command line.")]
    why: Annotated[str, doc("What kept the debugger out.")]


class Limit(Row):
    """The sandbox's limit that the program ran into, and where it was then."""

    name: Annotated[str, doc("Which limit.")]
    message: Annotated[str, doc("What happened, in words.")]
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET


class CellOutcome(Row):
    """How a kernel's cell ended."""

    file: Annotated[str, doc("The cell, as a place names it.")]
    error: Annotated[str | None, doc("The type of the exception that ended it.")] = None
    output: Annotated[str | None, doc("After `run_cell`: what it printed and showed, and the report of a failure.")] = (
        None
    )
    cut: Cut = {}


class Sandboxing(Row):
    """How the program is confined."""

    level: Annotated[str, doc("`kernel`, or `audit`, which is no security boundary.")]
    why: Annotated[str | None, doc("What kept the kernel's level from being used.")] = None
    scratch: Annotated[str | None, doc("A folder that the program may write to.")] = None
