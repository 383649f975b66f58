"""The shapes of what the daemon asks of the probe, and of the answers. `vm/messages.py` has the daemon's side.

This module is for type checkers alone. The probe cannot load `typing`, so it is imported only under TYPE_CHECKING.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NotRequired, TypedDict

# What the probe hands on without looking inside: a plugin's options, and the fields that make up a state or a warning.
Json = dict[str, Any]
Warn = Callable[[Json], None]


class Settings(TypedDict):
    """What a process's probe starts with."""

    folder: str
    # What Python will put first in `sys.path`, which it has not done yet when the probe starts.
    first_path_entry: NotRequired[str]
    # The real path of the notebook that is the program, or that the kernel serves.
    notebook: NotRequired[str]
    # The daemon's socket. Without it nothing ever stops.
    channel: NotRequired[str]
    # The same, already connected, for a confined program that can open no socket.
    channel_descriptor: NotRequired[int]
    stack_signal: NotRequired[int]
    owns_faulthandler: NotRequired[bool]
    attached: NotRequired[bool]
    # The project's own texts for its classes' objects, by the name of the class.
    summaries: NotRequired[dict[str, str]]
    children: NotRequired[bool]
    # Whether a debugged program started this one.
    is_child: NotRequired[bool]
    # The run's command is a wrapper, such as a shell script, so each process has to find out what it is itself.
    is_wrapped: NotRequired[bool]
    # A folder that was put on the wrapper's PATH.
    shims: NotRequired[str]
    # This process runs no program. It only looks places up, before a wrapper has started any Python.
    is_scout: NotRequired[bool]
    # Whether to take a checkpoint before a test is called.
    test_checkpoints: NotRequired[bool]
    # The options for the plugin of whichever test runner a wrapper starts.
    testing: NotRequired[Json]
    # By the name of a module under `plugins`, the options for its `install`.
    plugins: NotRequired[dict[str, Json]]


class Request(TypedDict, total=False):
    """Only a request with a `number` is answered, unless it fails."""

    op: str
    number: int


class Catch(TypedDict):
    when: Literal["never", "uncaught", "escaped", "raised"]
    types: list[str]
    libraries: bool
    exits: NotRequired[bool]


class Configure(Request, total=False):
    catch: Catch
    add: list[Json]
    remove: list[int]


class CheckProgram(Request, total=False):
    path: str
    module: str


class Checkpoint(Request):
    force: bool


class Pause(Request):
    reason: str
    # The daemon's number for this pause, which comes back with the stop.
    pause: int


class Movement(TypedDict):
    """How the program is to go on: `continue`, `until`, or a kind of step."""

    cmd: str
    place: NotRequired[Json]
    times: NotRequired[int]
    libraries: NotRequired[bool]
    into: NotRequired[str | None]
    # The reason to give for the stop, if it is not "step".
    reason: NotRequired[str]


class Resume(Request, Movement):
    serial: int
    thread: NotRequired[str | None]
    budget: NotRequired[int]


class InFrame(Request):
    """A request about one frame of a stopped program."""

    budget: int
    thread: NotRequired[str | None]
    task: NotRequired[str | None]
    frame: NotRequired[int]


class Paged(InFrame):
    start: int
    count: NotRequired[int | None]


class Backtrace(Paged):
    fold: bool


class FrameLocals(InFrame):
    frames: list[int]


class Inspect(Paged):
    expr: NotRequired[str | None]
    depth: int


class Complete(InFrame):
    text: str


class ShowSource(Paged):
    place: NotRequired[Json | None]
    context: int


class Eval(InFrame):
    expr: str
    keep: NotRequired[bool]


class Set(Eval):
    name: str


class Jump(InFrame):
    line: int


class HitCounts(TypedDict):
    hits: list[list[int]]
    listener: int


class Value(TypedDict, total=False):
    """The answer to `eval` and `set`, and a row of `inspect`."""

    name: str
    value: str
    value_type: str
    expr: str
    length: int
    children: list[Value]
    repr_error: str


class Cut(TypedDict, total=False):
    """By the name of a list in a reply, how many of its rows come after this page."""

    cut: dict[str, int]


class Parts(Cut, Value, total=False):
    """The answer to `inspect`."""

    shape: tuple[int, ...]
    class_attributes: list[Value]
    properties: list[str]


class SourceLine(TypedDict):
    line: int
    text: str


class SourcePage(Cut):
    file: str
    line: int | None
    lines: list[SourceLine]
    total: int


class Completion(TypedDict):
    name: str
    kind: str


class Instruction(TypedDict, total=False):
    ip: int
    op: str
    arg: str
    line: int | None


class Disassembly(Cut):
    function: str
    file: str
    ip: int
    start: int
    instructions: list[Instruction]
    total: int


class Passed(Cut, total=False):
    file: str
    line: int | None
    function: str
    library: bool
    source: str | None
    locals: dict[str, str]


class Raised(TypedDict, total=False):
    type: str
    interpreter: str
    has: list[str]
    frames: list[Passed]
    message: str
    notes: list[str]
    attributes: dict[str, str]
    file: str
    line: int
    function: str
    cause: Raised
    context: Raised
    members: list[Raised]
    cut: dict[str, int]


class Swallowed(TypedDict):
    how: str
    exception: Raised
    times: int
    task: NotRequired[str]


class StopFields(TypedDict, total=False):
    """Why the program has stopped, as the state gives it. A plugin's stop may have more."""

    reason: str
    breakpoints: list[int]
    returned: str
    exception: Raised
    post_mortem: bool
    test: str
    blocked: bool
