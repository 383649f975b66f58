"""`diff`: the first place where two runs part, in control flow or in a value.

Processes are paired in the order in which they began, and so are the threads of each. Two threads are then walked in
step, one event against one event. They part where the events are not the same line, or where a variable that both
frames have holds different values.

Comparing all that a frame can reach at each event would take far too long on real programs. So `_Likeness` remembers
which objects of one run were found equal to which of the other, and looks only at what each event changed. It raises a
suspicion, and only then are the frames compared in full, to see whether the program could notice and to name the value.
"""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.recordings import Difference, DifferenceSide, DiffReply, Uncompared
from langdebug.traces.format.records import (
    Call,
    Changes,
    FrameEvent,
    Line,
    ObjectChange,
    Op,
    Raise,
    Return,
    Running,
    Yield,
    event_of,
)
from langdebug.traces.store.catalogue import Code, Process, RecordedSource
from langdebug.traces.store.objects import object_changes
from langdebug.traces.store.stacks import folded, stack_of
from langdebug.traces.store.state import Frame, Spot, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.comparison import differs
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, PAIRED, Object, Opaque, View, without_noise

_VALUE_LIMIT = 240
_DEEPEST = 8
_MOST_PAIRS = 200_000
_MOST_UNCOMPARED = 5


@dataclass(slots=True)
class _Event:
    """One event of the thread that is followed. `changes` has all the records with changes since its last event."""

    state: State
    record: FrameEvent
    frame: Frame
    changes: list[Changes]


def first_difference(one: Trace, other: Trace, only_control: bool = False) -> DiffReply:
    """Compares two runs. With `only_control`, values are ignored, and the answer is the first line that differs."""
    if one.catalogue.root.has_lines != other.catalogue.root.has_lines:
        raise ProtocolError("bad_request", "Only one of the traces has lines.", "Record both with the same `--level`.")
    for trace in (one, other):
        if problem := trace.catalogue.missing_start():
            hint = "Runs are compared from their start. Record without `--keep end`, or with a higher `--max-bytes`."
            raise ProtocolError("not_recorded", f"{trace.file.shown}: {problem}", hint)
    incomplete = [each.file.shown for each in (one, other) if each.catalogue.incompleteness()]
    reply = DiffReply(difference=None, compared=0, incomplete=incomplete)
    for processes in zip_longest(one.catalogue.processes.values(), other.catalogue.processes.values()):
        threads: tuple[dict[str, None], dict[str, None]] = {}, {}
        index = 0
        while index == 0 or index < max(map(len, threads)):
            likeness = None if only_control else _Likeness(reply.uncompared)
            for pair in zip_longest(*map(_events, (one, other), processes, threads, (index, index))):
                if any(event is None and _was_stopped(process) for event, process in zip(pair, processes, strict=True)):
                    break
                reply.difference = _parting(pair[0], pair[1], likeness)
                if reply.difference is not None:
                    return reply
                reply.compared += 1
            index += 1
    return reply


def _was_stopped(process: Process | None) -> bool:
    """Whether the recording ended before the program did, so that its end is no difference between the runs."""
    return process is not None and process.end is not None and process.end.reason != "exit"


def _events(trace: Trace, process: Process | None, threads: dict[str, None], index: int) -> Iterator[_Event]:
    """The events of the process's Nth thread. It adds the threads that it meets to `threads`."""
    changes: list[Changes] = []
    thread = None
    for state, record in trace.after(process.start) if process else ():
        if process is None or state.process_start != process.start:
            return
        if not isinstance(record, Changes):
            continue
        if record.set or record.objects or record.globals or record.stores:
            changes.append(record)
        frame = state.frame
        if frame is not None and isinstance(record, FrameEvent) and not isinstance(record, Op | Running):
            if thread is None or frame.parent is None:
                threads.setdefault(frame.thread)
                thread = list(threads)[index] if index < len(threads) else None
            if frame.thread == thread:
                yield _Event(state, record, frame, changes)
                changes = []
            elif thread is None:  # Nothing has been compared yet, so there is nothing to keep up to date.
                changes = []


class _Likeness:
    """What is known to be equal in the two runs. It adds what it could not compare in full to `uncompared`."""

    def __init__(self, uncompared: list[Uncompared]) -> None:
        self._uncompared = uncompared
        self.forget()

    def forget(self) -> None:
        # For each run: by object, the objects of the other run that it equals.
        self._partners: tuple[dict[int, set[int]], dict[int, set[int]]] = {}, {}
        # The frames of the first run whose variables have all been compared.
        self._checked: set[int] = set()

    def is_suspect(self, this: _Event, that: _Event) -> bool:
        """Whether something that these events changed, or brought into view, may differ."""
        record, frame = this.record, this.frame
        is_new = frame.number not in self._checked
        if not (is_new or this.changes or that.changes or not isinstance(record, Line)):
            return False
        if len(self._partners[0]) > _MOST_PAIRS:
            self.forget()
            is_new = True
        views = View(this.state), View(that.state)
        changed = [_by_object(this), _by_object(that)]
        rewritten = self._unpair_rewritten(changed)
        names = None if is_new else _names_set(this) | _names_set(that)
        ours, theirs = _values(this, views[0], names), _values(that, views[1], names)
        pairs = [(value, theirs[name]) for name, value in ours.items() if name in theirs]
        self._checked.add(frame.number)
        if not isinstance(record, Call | Line | Raise):
            self._checked.discard(frame.number)
        for one, other in self._pairs_of(changed):
            our_changes, their_changes = changed[0].get(one, []), changed[1].get(other, [])
            parts = _new_parts(views[0], our_changes), _new_parts(views[1], their_changes)
            owner = views[0].object(one)
            # Two sets may be equal though different members have come to the same place in them.
            if _is_same_splicing(our_changes, their_changes) and not (owner.shape == "set" and differs(*parts)):
                pairs.append(parts)
                self._note_uncompared([] if owner.is_whole else [owner], this)
            else:
                self._unpair((one, other))
                pairs.append((owner, views[1].object(other)))
        if any(self._differs(one, other, this) for one, other in pairs):
            return True
        # An object that was described anew, and that nothing new refers to, has changed in place.
        in_place = [(one, other) for one, other in rewritten if one not in self._partners[0]]
        return any(self._differs(views[0].object(one), views[1].object(other), this) for one, other in in_place)

    def _pairs_of(self, numbers: list[dict[int, list[ObjectChange]]]) -> set[tuple[int, int]]:
        pairs = {(one, other) for one in numbers[0] for other in self._partners[0].get(one, ())}
        return pairs | {(one, other) for other in numbers[1] for one in self._partners[1].get(other, ())}

    def _unpair_rewritten(self, changed: list[dict[int, list[ObjectChange]]]) -> set[tuple[int, int]]:
        whole = [
            {number: rows for number, rows in each.items() if any(row.at is None for row in rows)} for each in changed
        ]
        pairs = self._pairs_of(whole)
        for pair in pairs:
            self._unpair(pair)
        return pairs

    def _unpair(self, pair: tuple[int, int]) -> None:
        for side, partners in enumerate(self._partners):
            partners[pair[side]].discard(pair[1 - side])
            if not partners[pair[side]]:
                del partners[pair[side]]

    def _is_settled(self, one: Object, other: Object) -> bool:
        """A new pair is taken as equal while it is compared. If it is not, everything is forgotten."""
        partners = self._partners[0].setdefault(one.number, set())
        if other.number in partners:
            return True
        partners.add(other.number)
        self._partners[1].setdefault(other.number, set()).add(one.number)
        return False

    def _differs(self, one: Any, other: Any, event: _Event) -> bool:
        in_part: list[Object | Opaque] = []
        if differs(one, other, True, self._is_settled, in_part):
            return True
        self._note_uncompared(in_part, event)
        return False

    def _note_uncompared(self, in_part: list[Object | Opaque], event: _Event) -> None:
        if not in_part or len(self._uncompared) >= _MOST_UNCOMPARED:
            return
        frame = event.frame
        place = frame.earlier if isinstance(event.record, Line) else frame.place
        file, line = frame.code.file, frame.line_of(place)
        if all((file, line) != (each.file, each.line) for each in self._uncompared):
            self._uncompared.append(Uncompared(position=place[0], file=file, line=line, value=show(in_part[0], 60)))


def _by_object(event: _Event) -> dict[int, list[ObjectChange]]:
    found: dict[int, list[ObjectChange]] = {}
    for record in event.changes:
        for change in object_changes(record):
            found.setdefault(change.id, []).append(change)
    return found


def _names_set(event: _Event) -> set[str]:
    names = {name.removesuffix("#2") for record in event.changes for name in record.set or ()}
    return names.union(each.name for record in event.changes for each in record.globals or ())


def _is_same_splicing(ours: list[ObjectChange], theirs: list[ObjectChange]) -> bool:
    """Whether two objects changed in the same places, so that only their new items can differ."""
    places = [[(each.at, each.drop, len(each.items), each.length) for each in side] for side in (ours, theirs)]
    return places[0] == places[1]


def _new_parts(view: View, changes: list[ObjectChange]) -> list[Any]:
    items = [item for change in changes for item in change.items]
    return [view.value(part) for item in items for part in (item if isinstance(item, tuple) else (item,))]


@lru_cache(32)
def _line_map(ours: RecordedSource, theirs: RecordedSource) -> dict[int, int]:
    """Pairs the lines of two versions of a file, so that an edit alone is not taken for the parting."""
    if ours.lines == theirs.lines:
        return {}
    blocks = difflib.SequenceMatcher(None, ours.lines, theirs.lines, autojunk=False).get_opcodes()
    return {a + step + 1: b + step + 1 for _, a, a_end, b, b_end in blocks for step in range(min(a_end - a, b_end - b))}


def _is_same_line(code: Code, line: int, other: Code, other_line: int) -> bool:
    if line == other_line and code.text.lines[line - 1 : line] == other.text.lines[line - 1 : line]:
        return True
    return _line_map(code.text, other.text).get(line) == other_line


def _parting(this: _Event | None, that: _Event | None, likeness: _Likeness | None) -> Difference | None:
    if this is None or that is None:
        return Difference(kind="control", this=_side(this), other=_side(that))
    frame, other_frame = this.frame, that.frame
    is_same_function = frame.code.function == other_frame.code.function
    is_same_event = is_same_function and type(this.record) is type(that.record)
    is_comparable = is_same_event or (frame.start < this.state.position and other_frame.start < that.state.position)
    if likeness is not None and is_same_function and is_comparable and likeness.is_suspect(this, that):
        likeness.forget()
        ours, theirs = _values(this, View(this.state)), _values(that, View(that.state))
        for name in ours:
            # A variable that only one side has is a sign of another path, or of an edit.
            if name in theirs and differs(ours[name], theirs[name], ignores_addresses=True):
                path, one, other = _narrowed(name, ours[name], theirs[name])
                return Difference(kind="value", expr=path, this=_side(this, one), other=_side(that, other))
    if is_same_event and (
        not isinstance(this.record, Line)
        or _is_same_line(frame.code, this.record.line, other_frame.code, other_frame.line_of(other_frame.place))
    ):
        return None
    return Difference(kind="control", after=_place(frame, frame.earlier), this=_side(this), other=_side(that))


def _values(event: _Event, view: View, names: set[str] | None = None) -> dict[str, Any]:
    """What the event gives or raises, and the variables and globals that its frame uses: all, or those named."""
    record, frame, code = event.record, event.frame, event.frame.code
    used = code.globals if names is None else [name for name in names if code.kind == "module" or name in code.globals]
    values = {name: value for name in used if (value := view.global_value(code.module, name)) is not MISSING}
    if names is None or code.kind == "class":
        values = without_noise(values) | view.variables(frame)
    else:
        own = {name: value for name in names if (value := view.variable(frame, name)) is not MISSING}
        values = without_noise(values) | own
    if isinstance(record, Return | Yield):
        values["returned" if isinstance(record, Return) else "yielded"] = view.value(record.value)
    elif isinstance(record, Raise):
        values["raised"] = f"{record.exception.type}: {record.exception.message}"
    return values


def _narrowed(path: str, one: Any, other: Any) -> tuple[str, Any, Any]:
    """The path of the innermost part that differs, and that part in each run."""
    for _ in range(_DEEPEST):
        if not (isinstance(one, Object) and isinstance(other, Object)) or one.shape in ("set", "frozenset"):
            break
        if (one.type, one.length) != (other.type, other.length):
            break
        pairs = list(
            zip(*(each.items if each.shape in PAIRED else enumerate(each.items) for each in (one, other)), strict=False)
        )
        far = [key for key in list(one.raw_far_items()) if other.far_item(key) is not MISSING]
        pairs += [((key, one.far_item(key)), (key, other.far_item(key))) for key in far]
        unlike = next((pair for pair in pairs if differs(pair[0], pair[1], ignores_addresses=True)), None)
        if unlike is None or differs(unlike[0][0], unlike[1][0]):
            break
        (key, one_part), (_, other) = unlike
        path += f"[{show(key)}]" if one.shape not in PAIRED or one.shape == "dict" else f".{key}"
        one = one_part
    return path, one, other


def _place(frame: Frame, place: Spot) -> DifferenceSide:
    code, line = frame.code, frame.line_of(place)
    return DifferenceSide(
        position=place[0], file=code.file, line=line, function=code.function, source=code.source(line)
    )


def _side(event: _Event | None, value: Any = MISSING) -> DifferenceSide | None:
    """None where the run has ended. For a value, the place is the line that has just made it."""
    if event is None:
        return None
    frame, is_line = event.frame, isinstance(event.record, Line)
    place = frame.earlier if is_line and value is not MISSING else frame.place
    side = _place(frame, place)
    side.event = None if is_line else event_of(type(event.record))
    side.value = None if value is MISSING else show(value, _VALUE_LIMIT)
    side.call_stack = folded(stack_of(frame, place))
    return side
