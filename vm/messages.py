"""What a probe sends to the daemon: one event on each line, told apart by its `event` field.

The probe cannot import msgspec, so it builds these as dicts, and this module is where their shapes are stated and
checked. The program can write to the probe's descriptor too, so a line that is no event is dropped.

A stop has two parts. `state` holds what clients are to see, in the fields of a ProgramState. The fields beside it are
for the daemon alone.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.causes import CellOutcome, Passed, Raised, Swallowed, Unfollowed
from langdebug.protocol.replies.errors import SyntaxProblem
from langdebug.protocol.replies.frames import Call
from langdebug.protocol.replies.state import ProgramState, Reason, locate

Stage = Literal["set", "loaded", "entered", "reached"]


class CallTable(msgspec.Struct):
    """A call stack that names each distinct frame once, so that a deep recursion costs little."""

    rows: list[Call] = []
    # For each frame, innermost first, the index of its row.
    order: list[int] = []

    def __post_init__(self) -> None:
        if self.order and not 0 <= min(self.order) <= max(self.order) < len(self.rows):
            raise ValueError("`order` names a row that is not there")

    def unpacked(self) -> list[Call]:
        """One call for each frame. Equal frames share one object."""
        return list(map(self.rows.__getitem__, self.order))


class Sight(msgspec.Struct, kw_only=True):
    """What the probe sees in one frame. It also answers `state` and `jump`."""

    state: ProgramState
    calls: CallTable = msgspec.field(default_factory=CallTable)

    def located(self, pid: int) -> ProgramState:
        """The whole state, with the place and the call stack that follow from `calls`."""
        return locate(msgspec.structs.replace(self.state, pid=pid), self.calls.unpacked())


class Site(msgspec.Struct, omit_defaults=True):
    """A line that a probe has found for a place. Every process is given it back as it is.

    `Location` in `probe/program/places.py` explains the fields.
    """

    file: str
    line: int
    stamp: str | None = None
    function: tuple[str, int] | None = None
    is_for_edit: bool = False
    is_embedded: bool = False
    tag: str | None = None


class _Event(msgspec.Struct, tag_field="event"):
    pass


class Hello(_Event, tag="hello"):
    """The first line of a connection."""

    pid: int
    main_thread: int
    # The process has connected before, and the program has closed that descriptor.
    again: bool
    # It runs no program, and only looks places up.
    is_scout: bool = False
    # It is a checkpoint's copy of the program, and this is the token that the program has given for it.
    holds: str | None = None


class Stopped(Sight, tag_field="event", tag="stopped"):
    """The process has stopped, and waits for a `resume` with this `serial`."""

    serial: int
    # The number of the daemon's `pause` that made the stop.
    pause: int | None = None
    # How many records the trace has by now.
    recorded: int | None = None
    # The sandbox's budget that the program has used up.
    spent: str | None = None


class Refusal(msgspec.Struct, omit_defaults=True):
    """A protocol error. The probe cannot import difflib, so it sends a misspelt `word` and the `choices` for it."""

    code: str
    message: str
    hint: str
    word: str | None = None
    choices: list[str] = []
    exception: Raised | None = None
    file: str | None = None
    line: int | None = None
    diagnostics: list[SyntaxProblem] = []

    def as_error(self) -> ProtocolError:
        hint = suggest(self.word, self.choices, self.hint) if self.word else self.hint
        return ProtocolError(**msgspec.to_builtins(msgspec.structs.replace(self, hint=hint, word=None, choices=[])))


class Answered(_Event, tag="reply"):
    """The answer to the question with this number. Whoever asked knows the type of `result`."""

    number: int | None
    result: object = None
    error: Refusal | None = None


class Warned(_Event, tag="warning"):
    warning: RunWarning


class Logged(_Event, tag="log"):
    """The output of the logpoint with this id."""

    id: int
    text: str


class Advanced(_Event, tag="progress"):
    """The program has come nearer to a breakpoint. One that was unverified may have found its place."""

    id: int
    stage: Stage
    file: str | None = None
    line: int | None = None


class Moved(_Event, tag="moved"):
    """A file has been loaded from an edited text, in which the breakpoint with this id is at these lines."""

    id: int
    locations: list[Site]


class Learned(_Event, tag="facts"):
    """Some of the RunnerFields, for the states at a pause and at the exit. Each replaces its earlier value."""

    facts: dict[str, object]


class Counted(_Event, tag="hits"):
    """Each breakpoint's id and hits. It is sent as the process ends, and also answers `hits`."""

    hits: list[tuple[int, int]]
    # The native id of the probe's thread.
    listener: int | None = None


class Forking(_Event, tag="forking"):
    """The process is about to fork, and its probe's thread waits to be told to leave."""


class Escaped(_Event, tag="swallowed"):
    """All that the process has to say of swallowed exceptions so far."""

    rows: list[Swallowed]
    # How many more places there are, which have no row.
    unlisted: int = 0


class ExitCalled(_Event, tag="exit_call"):
    """The process is ending, and its last SystemExit had this status."""

    status: int
    frames: list[Passed]


class Spawned(_Event, tag="unfollowed"):
    """A child is starting without a probe. With no `process` it is a wrapper, whose own children may lack one."""

    process: Unfollowed | None


class Copied(_Event, tag="copied"):
    """The process has made a copy of itself for a checkpoint. It also answers `checkpoint`."""

    token: str
    # For a copy that nobody asked for: the test that is about to be called.
    test: str | None = None
    shared: list[str] = []
    lost_threads: list[str] = []


class CellCompiled(_Event, tag="cell"):
    """A text of the notebook's cell `file` is about to run, as code whose file is called `name`."""

    name: str
    file: str
    lines: list[str]


class Idle(_Event, tag="idle"):
    """A kernel is waiting for a cell: at its start, after this one, or after a pause."""

    cell: CellOutcome | None


class InterfaceMade(_Event, tag="interface"):
    """The process has begun to use Tk or Qt, and answers the questions of `vm/ui/driver.py`."""


class Numbers(msgspec.Struct):
    """The answer to `settings`: the ids of the process's breakpoints and watches."""

    numbers: list[int]


class CopyEnded(_Event, tag="copy_ended"):
    """From a checkpoint: the process that it started at a rewind has ended, with this status."""

    status: int


Event = (
    Hello
    | Stopped
    | Answered
    | Warned
    | Logged
    | Advanced
    | Moved
    | Learned
    | Counted
    | Forking
    | Spawned
    | Escaped
    | ExitCalled
    | Copied
    | CopyEnded
    | CellCompiled
    | Idle
    | InterfaceMade
)
_decode_event: Callable[[bytes], Event] = msgspec.json.Decoder(Event).decode


class _Why(msgspec.Struct):
    reason: Reason


class _Outline(msgspec.Struct):
    """As much of a faulty event as is needed to go on."""

    event: str
    serial: int = 0
    pause: int | None = None
    state: _Why | None = None


def read_events(line: bytes) -> list[Event]:
    """The line's event. One with a field of the wrong type becomes a warning, and a stop is still reported."""
    with suppress(msgspec.MsgspecError, RecursionError, UnicodeDecodeError):
        try:
            return [_decode_event(line)]
        except msgspec.ValidationError as fault:
            outline = msgspec.json.decode(line, type=_Outline)
            warned = Warned(RunWarning("internal_error", f"The probe sent a faulty `{outline.event[:40]}`: {fault}."))
        if outline.state is None:
            return [warned]
        return [warned, Stopped(outline.serial, outline.pause, state=ProgramState(reason=outline.state.reason))]
    return []
