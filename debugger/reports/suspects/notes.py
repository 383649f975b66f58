"""The plan that a pytest run is given, and the notes that it leaves: see `vm/probe/plugins/testing/notes.py`."""

from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.protocol.replies.runners import LoggedCall


class Mark(Struct):
    """An operand of a failed comparison, as the second run is to recognize it.

    A `string` has the other operand in `other`. An `unwanted` one stood before `not in`. Any other `value` has how it
    reads in `text`, and the name of its type in `other`. So has a `container`, which is a whole operand.
    """

    kind: Literal["string", "unwanted", "value", "container"]
    text: str
    other: str


class Wanted(Struct):
    """A function to follow, and for some of its lines how much a call is worth showing for having run them."""

    path: str
    name: str
    first: int
    weights: list[tuple[int, float]]


class Focus(Struct):
    """What to look at while one test runs again. `statement` is the test itself, with the lines that failed."""

    functions: list[Wanted]
    statement: Wanted | None
    marks: list[Mark]


class Slot(Struct):
    """A piece of shared state, and the object that holds it."""

    holder: str
    path: str


class Experiment(Struct):
    """For a run of two tests: what to put back between them, and the file for what the first left changed."""

    undo: list[Slot]
    findings: str


class Plan(Struct):
    """With `only`, just those tests run, in that order and in one process. `seed` is for the random generators."""

    only: list[str] | None = None
    focus: dict[str, Focus] = {}
    seed: int | None = None
    experiment: Experiment | None = None


class Code(NamedTuple):
    """A code object of the project. `path` is real, and `file` as replies give it."""

    path: str
    file: str
    name: str
    qualname: str | None
    first: int
    last: int
    is_function: bool
    is_test: bool


class FollowedLine(Struct):
    line: int
    times: int
    values: dict[str, list[str]]


class FollowedCall(Struct):
    """Call `number` of a wanted function. `of` is 0 if there were too many to count."""

    path: str
    name: str
    first: int
    number: int
    of: int
    args: dict[str, str]
    lines: list[FollowedLine]
    # At the start of a method's call: the attributes of `self` that are numbers, strings or flags.
    fields: dict[str, str] = {}
    is_cut: bool = False
    returned: str | None = None
    raised: bool = False
    yielded: list[str] = []
    more_yielded: int = 0


class _Note(Struct, tag_field="kind"):
    """One line of a process's file. Code is named by an id that holds only there."""


class _Codes(_Note, tag="codes"):
    codes: list[tuple[int, Code]]


class _Progress(_Note, tag="progress"):
    finished: list[str]
    passed: list[str]
    lines: list[tuple[int, int, int]]


class _Retry(_Note, tag="retry"):
    test: str


class _Maker(Struct):
    code: int
    line: int
    result: str


class _Failure(_Note, tag="failure"):
    test: str
    phase: str
    type: str
    message: str
    stack: list[tuple[int, int]]
    causes: list[tuple[int, int]]
    ran: list[tuple[int, int]]
    is_partial: bool
    marks: list[Mark]
    followed: list[FollowedCall]
    makers: list[_Maker]
    late: list[int]
    calls: list[LoggedCall] = []
    earlier_calls: int = 0
    no_calls: str | None = None


Place = tuple[Code, int]


@dataclass
class FailedTest:
    """`stack` and `causes` are the project's frames that the exception and its causes passed, outermost first."""

    test: str
    phase: str
    type: str
    message: str
    stack: list[Place]
    causes: list[Place]
    ran: list[Place]
    # Whether `ran`, which is in the order in which the lines first ran, may lack some.
    is_partial: bool
    marks: list[Mark]
    # The tests that ran before it in the same process, in order.
    ran_before: list[str]
    # The rest comes only from a run with a focus. `makers` first returned the wrong value, or this part of it.
    followed: list[FollowedCall]
    makers: list[tuple[Place, str]]
    # The code that was called after the test's last passed check. Empty if that is not known.
    late: set[Code]
    calls: list[LoggedCall]
    earlier_calls: int
    no_calls: str | None


@dataclass
class RunNotes:
    failures: list[FailedTest] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    # Whatever their outcome, in the order in which each process ran them.
    finished: list[str] = field(default_factory=list)
    # For each line, how many passing tests ran it.
    passing: Counter[Place] = field(default_factory=Counter)
    # All of the project's code that ran, also outside any test.
    codes: set[Code] = field(default_factory=set)
    # For each test, how many of its failures were taken back because the runner tried it again.
    retried: Counter[str] = field(default_factory=Counter)


_DECODER = msgspec.json.Decoder(_Codes | _Progress | _Retry | _Failure)


def notes_folder() -> AbstractContextManager[str]:
    """A private folder, for `launch`'s `test_notes`."""
    return scratch_folder("tests")


def write_plan(folder: str, plan: Plan) -> None:
    """It appears all at once, because a process may be looking for it."""
    draft = Path(folder, "plan.draft")
    draft.write_bytes(msgspec.json.encode(plan))
    draft.replace(draft.with_suffix(".json"))


def read_notes(folder: str) -> RunNotes:
    """The notes of all processes together."""
    notes = RunNotes()
    for path in sorted(Path(folder).glob("*.jsonl")):
        # What follows the last newline was cut short by the end of its process.
        _add_process(notes, path.read_bytes().split(b"\n")[:-1])
    return notes


def _add_process(notes: RunNotes, lines: list[bytes]) -> None:
    codes: dict[int, Code] = {}
    finished: list[str] = []
    for note in map(_DECODER.decode, lines):
        if isinstance(note, _Codes):
            codes.update(note.codes)
        elif isinstance(note, _Progress):
            finished += note.finished
            notes.passed += note.passed
            notes.passing.update({(codes[code], line): count for code, line, count in note.lines})
        elif isinstance(note, _Retry):
            notes.retried[note.test] += sum(each.test == note.test for each in notes.failures)
            notes.failures = [each for each in notes.failures if each.test != note.test]
        else:
            notes.failures.append(_failed_test(note, codes, finished))
    notes.codes.update(codes.values())
    notes.finished += finished


def _failed_test(note: _Failure, codes: dict[int, Code], finished: list[str]) -> FailedTest:
    fields = msgspec.structs.asdict(note)
    for name in ("stack", "causes", "ran"):
        fields[name] = [(codes[code], line) for code, line in fields[name]]
    fields["late"] = {codes[each] for each in note.late if each in codes}
    fields["makers"] = [((codes[each.code], each.line), each.result) for each in note.makers]
    return FailedTest(**fields, ran_before=list(finished))
