"""What the records up to a position add up to: the frames of each thread, their variables, and the globals.

Variables hold values as the trace has them, so an object is only its number. What that object held at a position is
looked up in `objects.py` when somebody asks. That keeps a walk cheap, and a checkpoint as small as the stacks.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec
from msgspec import UNSET

from langdebug.traces.format.records import (
    Call,
    Changes,
    DebuggerActs,
    Drop,
    ExceptionSummary,
    Exit,
    GlobalChange,
    Header,
    Line,
    Lost,
    Op,
    Raise,
    Record,
    Resumed,
    Return,
    Running,
    Standing,
    Sweep,
    Uncaught,
    Update,
    Value,
)
from langdebug.traces.store.catalogue import Catalogue, Code, Process
from langdebug.traces.store.objects import ObjectStore

Kind = TypeVar("Kind", bound=Changes)
Names = dict[str, Value]
# A position, and the record there that says where a frame stands.
Spot = tuple[int, Standing]


class Frame:
    """One call while it is on a stack. A generator that resumes gets a new `Frame` with its old `number`.

    `entry` is the record that put it there, at position `start`. `place` is where it stands, and `earlier` where it
    stood before that.
    """

    __slots__ = ("code", "earlier", "entry", "error", "number", "parent", "place", "start", "thread", "variables")

    def __init__(
        self, entry: Call | Resumed | Running, start: int, code: Code, parent: "Frame | None", variables: Names
    ) -> None:
        self.number = entry.frame
        self.entry = entry
        self.start = start
        self.code = code
        self.parent = parent
        self.thread: str = (entry.thread or "") if parent is None else parent.thread
        self.variables = variables
        self.place: Spot = (start, entry)
        self.earlier: Spot = self.place
        # The last exception raised in it.
        self.error: ExceptionSummary | None = None

    def line_of(self, place: Spot) -> int:
        record = place[1]
        if isinstance(record, Line | Op) and record.line:
            return record.line
        return self.code.line if record.ip is None else self.code.line_at(record.ip)

    def is_inside(self, number: int) -> bool:
        """Whether the frame with this number is among its callers."""
        frame = self.parent
        while frame is not None and frame.number != number:
            frame = frame.parent
        return frame is not None

    @property
    def task(self) -> str | None:
        """The asyncio or trio task that it runs in."""
        frame: Frame | None = self
        while frame is not None and frame.entry.task is None:
            frame = frame.parent
        return None if frame is None else frame.entry.task


class _SavedFrame(msgspec.Struct, array_like=True):
    start: int
    entry: Call | Resumed | Running
    variables: Names
    place: Spot
    earlier: Spot
    error: ExceptionSummary | None


class Checkpoint(msgspec.Struct):
    """A state without its globals, which are saved module by module."""

    position: int = -1
    process_start: int = 0
    fresh_start: int = 0
    frames: list[_SavedFrame] = []
    frame: int | None = None
    is_debugger_at_work: bool = False


class State:
    """It begins at a checkpoint. `saved_globals` gives a module's globals as they were there."""

    def __init__(
        self, catalogue: Catalogue, objects: ObjectStore, checkpoint: Checkpoint, saved_globals: Callable[[str], Names]
    ) -> None:
        self._catalogue = catalogue
        self.objects = objects
        self.position = checkpoint.position
        self.process_start = checkpoint.process_start
        # Where the process began, or where events were last lost. Nothing before it holds any more.
        self.fresh_start = checkpoint.fresh_start
        # From a `debugger` record to the next sweep, changes are the debugger's.
        self.is_debugger_at_work = checkpoint.is_debugger_at_work
        self._saved_globals = saved_globals
        self._globals: dict[str, Names] = {}
        self.frames: dict[int, Frame] = {}
        for saved in checkpoint.frames:
            entry = saved.entry
            parent = None if entry.parent is None else self.frames.get(entry.parent)
            frame = Frame(entry, saved.start, self.process.codes[entry.code], parent, saved.variables)
            frame.place, frame.earlier, frame.error = saved.place, saved.earlier, saved.error
            self.frames[frame.number] = frame
        # The frame of the latest event. It may have left since.
        self.frame = None if checkpoint.frame is None else self.frames.get(checkpoint.frame)

    @property
    def process(self) -> Process:
        return self._catalogue.processes[self.process_start]

    def globals_of(self, module: str) -> Names:
        names = self._globals.get(module)
        if names is None:
            names = self._globals[module] = self._saved_globals(module)
        return names

    def top(self, thread: str) -> Frame | None:
        """The innermost recorded frame of a thread."""
        return next((frame for frame in reversed(self.frames.values()) if frame.thread == thread), None)

    def walk(self, records: list[Record]) -> Iterator[Record]:
        """Applies each record and then yields it. Every question runs this loop, so the common kinds are inline."""
        frames, frame = self.frames, None
        for position, record in enumerate(records, self.position + 1):
            self.position = position
            if type(record) is Line:
                self.frame = frame = frames[record.frame]
                frame.earlier = frame.place
                frame.place = (position, record)
            elif type(record) is Call:
                code = self._catalogue.processes[self.process_start].codes[record.code]
                parent = None if record.parent is None else frames[record.parent]
                frame = Frame(record, position, code, parent, record.args.copy() if record.args else {})
                self.frame = frames[record.frame] = frame
            elif type(record) is Return:
                self.frame = frame = frames.pop(record.frame)
            elif isinstance(record, Changes):
                frame = self._move(record)
            else:
                self._apply_rare(record)
                yield record
                continue
            if record.set and frame is not None:
                frame.variables.update(record.set)
            if record.unset and frame is not None:
                for name in record.unset:
                    frame.variables.pop(name, None)
            if record.globals:
                self._set_globals(record.globals)
            yield record

    def _move(self, record: Changes) -> Frame | None:
        """Applies the less common moves of a frame, and gives the frame whose variables the record is about."""
        frames = self.frames
        match record:
            case Update():
                return None if record.frame is None else frames[record.frame]
            case Exit():
                self.frame = frames.pop(record.frame)
            case Op() | Raise():
                self.frame = frame = frames[record.frame]
                frame.earlier, frame.place = frame.place, (self.position, record)
                if isinstance(record, Raise):
                    frame.error = record.exception
            case Resumed() | Running():
                parent = None if record.parent is None else frames[record.parent]
                self.frame = Frame(record, self.position, self.process.codes[record.code], parent, {})
                frames[record.frame] = self.frame
        return self.frame

    def _apply_rare(self, record: Record) -> None:
        match record:
            case Drop():
                del self.frames[record.frame]
            case Uncaught():
                self.frame = self.top(record.thread)
            case DebuggerActs() | Sweep():
                self.is_debugger_at_work = isinstance(record, DebuggerActs)
            case Header() | Lost():
                self.frames.clear()
                self.frame, self.fresh_start = None, self.position
                self._globals, self._saved_globals = {}, lambda module: {}
                if isinstance(record, Header):
                    self.process_start = self.position

    def _set_globals(self, changes: list[GlobalChange]) -> None:
        for change in changes:
            if change.value is UNSET:
                self.globals_of(change.module).pop(change.name, None)
            else:
                self.globals_of(change.module)[change.name] = change.value

    def checkpoint(self) -> Checkpoint:
        frames = [
            _SavedFrame(
                each.start,
                _bare(each.entry),
                each.variables,
                _bare_spot(each.place),
                _bare_spot(each.earlier),
                each.error,
            )
            for each in self.frames.values()
        ]
        number = None if self.frame is None else self.frame.number
        return Checkpoint(self.position, self.process_start, self.fresh_start, frames, number, self.is_debugger_at_work)


def _bare(record: Kind) -> Kind:
    """The changes on a record can be large, and a checkpoint has their effects already."""
    return msgspec.structs.replace(record, set=None, globals=None, objects=None, stores=None, results=None)


def _bare_spot(spot: Spot) -> Spot:
    return spot[0], _bare(spot[1])
