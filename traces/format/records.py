"""The records of a trace, as types. docs/trace-format.md says what each field means.

The format grows only by addition, so every field that came after the first release has a default, fields that are not
listed here are dropped in decoding, and a record of an unknown kind becomes an `Unknown`.
"""

from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.causes import Raised

FORMAT = "langdebug-trace"
VERSION = 1
# How many of an object's items the recorder keeps watch on.
MOST_ITEMS = 256
_EMPTY_TABLE = msgspec.Raw(b"[]")


class Description(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What the recorder says of a value that JSON cannot hold. A definition has `defines` and `name`."""

    type: str = "object"
    text: str | None = None
    defines: str | None = None
    name: str | None = None
    length: int | None = None
    digest: str | None = None


class Encoded(Description, kw_only=True):
    """Either a reference to an object, or a value that never changes: a long string, a large integer, a date."""

    ref: int | None = None
    digits: str | None = None
    head: str | None = None
    points: list[int] | None = None
    redacted: bool = False


Value = Encoded | str | int | float | bool | None
# The items of a dict or an instance are pairs.
Item = Value | tuple[Value, Value]


class MissingCells(Struct, gc=False):
    """The first NaN, None or NaT in one column of a data frame, or in an array, and how many there are."""

    column: str | int | float | None = None
    row: int | list[int] | None = None
    count: int = 0


class ObjectChange(Description, kw_only=True):
    """A whole object or, with `at`, a splice: `drop` items from that index give way to `items`.

    `age` is set if the change was found late. The object was last seen unchanged that many positions ago.
    """

    id: int
    shape: str = "unknown"
    items: list[Item] = []
    rest: list[Item] | None = None
    at: int | None = None
    drop: int = 0
    age: int | None = None
    fields: list[str] | None = None
    maxlen: str | None = None
    factory: str | None = None
    native: bool = False
    known_as: str | None = None
    missing: list[MissingCells] | None = None


class Store(Struct, array_like=True, gc=False):
    """The instruction at `ip` stored into an object. Without a `value` it deleted the `key`.

    Without a `key` either, it was a call or an operator that may have changed any part of the object.
    """

    ip: int
    id: int
    key: Value | UnsetType = UNSET
    value: Value | UnsetType = UNSET


class GlobalChange(Struct, omit_defaults=True, gc=False):
    """Without a `value`, the global was deleted. `age` is as for an object."""

    module: str
    name: str
    value: Value | UnsetType = UNSET
    age: int | None = None


class ExceptionSummary(Struct, gc=False):
    """An exception, as a `raise` record has it."""

    type: str
    message: str = ""


class StackRow(Struct, omit_defaults=True, gc=False):
    """Where a frame stands."""

    function: str
    file: str
    line: int | None
    library: bool = False


class Record(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="event"):
    """One line of a trace."""


# The records that describe the run.


class Header(Record, kw_only=True, tag="header"):
    """The first record of a trace. With `writes`, the recorder saw each store, and did not have to compare values."""

    pid: int
    level: Literal["call", "line", "op"] = "line"
    cwd: str = ""
    writes: bool = False
    from_function: str | None = msgspec.field(default=None, name="from")


class ChildHeader(Header, kw_only=True, tag="process"):
    """The first record of a child process."""


class SourceText(Record, kw_only=True, tag="source"):
    """The text that code was compiled from.

    A file that was edited and loaded again has a record for each version, which `source` numbers. `file` is in angle
    brackets for a source that is no file. `raw` has the bytes of a file that is not ASCII, one to a character.
    """

    file: str
    text: str
    library: bool = False
    source: int | None = None
    raw: str | None = None


class CodeObject(Record, kw_only=True, tag="code"):
    """A function, class body or module. Its tables are large and seldom needed, so they are decoded on demand."""

    code: int
    file: str
    source: int | None = None
    module: str
    function: str
    kind: str
    line: int
    arguments: list[str]
    variables: list[str]
    cells: list[str]
    uses: list[str]
    instructions: msgspec.Raw
    spans: msgspec.Raw = _EMPTY_TABLE


class UnrecordedStack(Record, kw_only=True, tag="stack"):
    stack: int
    frames: list[StackRow]


class ExceptionType(Record, kw_only=True, tag="exception_type"):
    type: str
    names: list[str]


class End(Record, kw_only=True, tag="end"):
    reason: str
    message: str | None = None


class Footer(Record, kw_only=True, tag="footer"):
    complete: bool
    exit_code: int | None
    signal: str | None = None
    separate: list[str] | None = None


# The records that carry changes to variables and objects.


class Changes(Record, kw_only=True):
    """`set` and `unset` are about the variables of the record's own frame. Only a write log has the last three."""

    set: dict[str, Value] | None = None
    unset: list[str] | None = None
    globals: list[GlobalChange] | None = None
    objects: list[ObjectChange] | None = None
    stores: list[Store] | None = None
    results: list[tuple[int, Value]] | None = None
    branches: list[int] | None = None


class Update(Changes, kw_only=True, tag="update"):
    """Changes alone: no frame moves."""

    frame: int | None = None


class FrameEvent(Changes, kw_only=True):
    """A frame begins, moves or leaves. A replay can stand at any of these."""

    frame: int


class Entry(FrameEvent, kw_only=True):
    """A frame goes on its thread's stack. `called_at` is the offset in the `parent` frame that led to it."""

    code: int
    ip: int | None = None
    time: int | None = None
    parent: int | None = None
    called_at: int | None = msgspec.field(default=None, name="from")
    thread: str | None = None
    via: int | None = None
    task: str | None = None


class Call(Entry, kw_only=True, tag="call"):
    args: dict[str, Value] | None = None


class Resumed(Entry, kw_only=True, tag="resume"):
    """A generator or coroutine goes on."""


class Running(Entry, kw_only=True, tag="running"):
    """A frame that began before the recording did, or that a traceback holds."""


class Line(FrameEvent, kw_only=True, tag="line"):
    line: int
    ip: int
    again: bool = False


class Op(FrameEvent, kw_only=True, tag="op"):
    ip: int
    line: int | None = None
    stack_height: int | None = None


class Raise(FrameEvent, kw_only=True, tag="raise"):
    ip: int
    exception: ExceptionSummary
    time: int | None = None


class Exit(FrameEvent, kw_only=True):
    """A frame leaves its thread's stack. An `Unwind` has no value."""

    time: int | None = None
    value: Value = None


class Return(Exit, kw_only=True, tag="return"):
    pass


class Yield(Exit, kw_only=True, tag="yield"):
    pass


class Unwind(Exit, kw_only=True, tag="unwind"):
    pass


# The rest.


class Drop(Record, kw_only=True, tag="drop"):
    """A frame is gone, and was not seen to leave."""

    frame: int


class Uncaught(Record, kw_only=True, tag="uncaught"):
    """`exception` is as a state line shows it, with its causes and notes."""

    thread: str
    exception: Raised
    via: int | None = None


class Output(Record, kw_only=True, tag="output"):
    stream: str
    text: str


class Diagnostic(Record, kw_only=True, tag="warning"):
    warning: RunWarning


class Sweep(Record, kw_only=True, tag="sweep"):
    """Everything that the program can reach has just been compared with what the trace says of it."""


class Forget(Record, kw_only=True, tag="forget"):
    """Some objects have died. Nothing refers to them any more, so the reader has no use for the list."""


class DebuggerActs(Record, kw_only=True, tag="debugger"):
    """The changes up to the next sweep were made by the debugger."""


class Lost(Record, kw_only=True, tag="lost"):
    """Frames, globals and objects start afresh: events were lost, or a `segment` begins.

    In a trace that keeps only its end, the first of these counts the records that were `skipped`.
    """

    segment: int | None = None
    skipped: int = 0


class Unknown(Record, kw_only=True, tag="unknown"):
    """A record of a kind that was added after this release."""


# The records that say where a frame stands.
Standing = Call | Resumed | Running | Line | Op | Raise
AnyRecord = (
    (Header | ChildHeader | SourceText | CodeObject | UnrecordedStack | ExceptionType | End | Footer)
    | (Standing | Return | Yield | Unwind | Update)
    | (Drop | Uncaught | Output | Diagnostic | Sweep | Forget | DebuggerActs | Lost)
)


def event_of(kind: type[Record]) -> str:
    """The `event` field that records of this kind have in the file."""
    return str(kind.__struct_config__.tag)
