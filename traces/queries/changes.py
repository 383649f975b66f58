"""Follows the value of an expression through a trace, for `history`, `why` and watches.

A `Follower` walks the trace chunk by chunk. For each frame in which the expression means something it keeps a track:
the value now, the variables and objects that led to it, and the objects that it holds. Only a record that touches one
of those makes it evaluate the expression again, and only a chunk that touches one is read at all.

A generator or task is followed while it is suspended too, since others can change the objects that it holds. Suspended
frames whose variables lead to the same objects share a track, so that a thousand waiting tasks cost no more than one.

To go backwards it takes the chunks in reverse order, walks each one forwards, and gives its changes in reverse.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import msgspec

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.recordings import ValueChange
from langdebug.traces.format.records import (
    Call,
    Changes,
    Drop,
    Entry,
    Exit,
    FrameEvent,
    Header,
    Lost,
    ObjectChange,
    Record,
    Resumed,
    Return,
    Running,
    Update,
    Yield,
)
from langdebug.traces.queries.authors import Author, author_of, doubt_about
from langdebug.traces.queries.inner_changes import changed_part, real_changes
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.keys import Key, entry_key, global_key, variable_key
from langdebug.traces.store.objects import STORE, object_changes
from langdebug.traces.store.stacks import folded, stack_of
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.access import known
from langdebug.traces.values.comparison import Reach, differs, is_only_summarised, objects_in, references_in
from langdebug.traces.values.evaluation import Scope, names_in
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, Object, Opaque, View

# The value of an expression that goes through something that was not recorded.
UNKNOWN: Any = object()
_MAY_CHANGE = (FrameEvent, Update)

# Each value is followed this far into the objects that it holds. Once a search has visited `_VISITS` objects that is
# halved, and so on, so that following a large value through thousands of calls still ends soon.
_MOST_HELD, _FEWEST_HELD, _VISITS = 10_000, 16, 40_000


@dataclass
class Target:
    """An expression, read in the frames of `codes` or, without any, among a module's globals.

    `frame` narrows that to one call, and `process` to the process that starts at this position.
    """

    tree: ast.expr
    module: str
    codes: list[Code] = field(default_factory=list)
    frame: int | None = None
    process: int | None = None


@dataclass
class Change:
    """One change of the target's value, in the frame `owner`. `after` is the position of the record that has it.

    `inner` has the changes to the objects inside the value, if it is still the same object. `is_whole` is false if some
    part of the value could not be followed. `doubt` says why the author may be wrong, and is slow.
    """

    target: Target
    old: Any
    new: Any
    after: int
    author: Author
    owner: Frame | None
    inner: list[ObjectChange]
    is_whole: bool
    doubt: Callable[[], str | None] | None = None

    @property
    def position(self) -> int:
        """Where the line that made it was about to run."""
        place = self.author.place
        return self.after if place is None or self.author.is_argument else place[0]

    def row(self, limit: int) -> ValueChange:
        """The change as `history` lists it. `limit` is the room for a value."""
        author, frame = self.author, self.author.frame
        row = ValueChange(position=self.position, file=None, line=author.line, value=text_of(self.new, limit))
        if frame is not None:
            row.file, row.function, row.task = frame.code.file, frame.code.function, frame.task
            row.thread = None if frame.thread == "MainThread" else frame.thread
        row.argument, row.by, row.since = author.is_argument, "debugger" if author.is_debugger else None, author.since
        if frame is None and not author.is_debugger:
            row.uncertain = "It changed out of view."
        elif self.doubt is not None:
            row.uncertain = self.doubt()
        if (
            self.inner
            and "…" in (row.value or "")
            and (part := changed_part(self.new, ast.unparse(self.target.tree), self.inner))
        ):
            row.item, row.item_value = part[0], text_of(part[1], limit)
        return row

    def explained(self, limit: int) -> ValueChange:
        """The row with the old value, the source and the call stack, as `why` gives it."""
        row, frame = self.row(limit), self.author.frame
        if frame is not None and (source := frame.code.source(row.line)):
            row.source = source
        row.old = None if self.old is UNKNOWN else text_of(self.old, limit)
        row.after, row.call_stack = self.after, folded(stack_of(frame, self.author.place)) if frame else []
        return row


def text_of(value: Any, limit: int) -> str | None:
    """None for a name that is not bound."""
    return None if value is MISSING else show(value, limit)


@dataclass(eq=False)
class _Track:
    frame: Frame | None
    # The numbers of the frames that it stands for. It has ended once there are none.
    users: set[int | None] = field(default_factory=set)
    value: Any = UNKNOWN
    # The objects and globals that the expression goes through.
    path: set[Key] = field(default_factory=set)
    # The objects that the value holds. While `is_loose` it may also have some that the value has let go of.
    held: Reach = field(default_factory=Reach)
    is_loose: bool = False
    # Since when it could not be read.
    blind_since: int | None = None
    # Its key among the shared tracks, while its frames are suspended.
    shared_as: bytes | None = None
    # Events were lost, and the trace has not yet said again what the value is.
    is_lost: bool = False


class Follower:
    """Finds the changes of one target. It can make one search at a time."""

    def __init__(self, trace: Trace, target: Target) -> None:
        self._trace = trace
        self._target = target
        self._names = frozenset(names_in(target.tree))
        self._codes = frozenset(target.codes)
        # By frame, or under None for a target among the globals.
        self._tracks: dict[int | None, _Track] = {}
        # The tracks of suspended frames, by the values of the variables that the expression names.
        self._shared: dict[bytes, _Track] = {}
        self._has_met_call = False
        self._visits = 0
        self._own_keys: set[Key] = {"process", "lost", *(global_key(target.module, name) for name in self._names)}
        for code in target.codes:
            self._own_keys |= {entry_key(code), *(variable_key(code, name) for name in self._names)}
        # All that the tracks have used since the chunk began, and which of them did.
        self._used: dict[Key, set[_Track]] = {}
        self._keys = self._own_keys

    def changes_after(self, position: int) -> Iterator[Change]:
        """The earliest first."""
        if position + 1 < len(self._trace):
            for chunk in self._trace.chunks_from(position + 1, lambda: self._keys):
                yield from (each for each in self._changes_in(chunk, len(self._trace)) if each.after > position)
                self._keys = self._own_keys.union(self._used)

    def changes_before(self, position: int) -> Iterator[Change]:
        """The latest first, from those that `position` itself shows."""
        for chunk in self._trace.chunks_from(position, lambda: self._keys, backwards=True):
            self._tracks, self._shared, self._has_met_call = {}, {}, False
            yield from reversed(list(self._changes_in(chunk, position + 1)))
            self._keys = self._own_keys.union(self._used)
            if self._target.frame is not None and self._has_met_call:
                return

    def _follows(self, frame: Frame) -> bool:
        return frame.code in self._codes and self._target.frame in (None, frame.number)

    def _restart(self, state: State, suspended: list[Frame]) -> None:
        """Makes the tracks those of this state. One that we have already is up to date, having missed no chunk."""
        frames: dict[int | None, Frame | None] = {} if self._codes else {None: None}
        frames |= {each.number: each for each in (*state.frames.values(), *suspended) if self._follows(each)}
        if self._target.process not in (None, state.process_start):
            frames = {}
        for number in self._tracks.keys() - frames.keys():
            self._release(number)
        self._used = {}
        for number, frame in frames.items():
            is_running = frame is None or number in state.frames
            if number in self._tracks and is_running:
                self._tracks[number].frame = frame
            elif number not in self._tracks:
                track = self._tracks[number] = _Track(frame, {number})
                if is_running or self._suspend(track):
                    self._read(track, state)
                    self._hold(track, state)
        for track in set(self._tracks.values()):
            self._note_use(track, (*track.path, *track.held.numbers))

    def _note_use(self, track: _Track, keys: Iterable[Key]) -> None:
        for key in keys:
            self._used.setdefault(key, set()).add(track)

    def _release(self, number: int | None) -> _Track | None:
        """Takes a frame off its track. Gives the track if no other frame shares it."""
        track = self._tracks.pop(number, None)
        if track is None:
            return None
        track.users.remove(number)
        if track.users:
            return None
        if track.shared_as is not None:
            del self._shared[track.shared_as]
            track.shared_as = None
        return track

    def _suspend(self, track: _Track) -> bool:
        """Offers the track of a suspended frame for sharing. False if the frame has joined another in its place."""
        assert track.frame is not None
        values = [track.frame.variables.get(name) for name in self._names]
        key = msgspec.msgpack.encode([track.frame.code.key, *values])
        shared = self._tracks[track.frame.number] = self._shared.setdefault(key, track)
        shared.shared_as = key
        if shared is not track:
            shared.users |= track.users
            track.users = set()
        return shared is track

    def _changes_in(self, chunk: int, end: int) -> Iterator[Change]:
        state, walk = self._trace.open_chunk(chunk)
        self._restart(state, [frame for code in self._codes for frame in self._trace.suspended(code, state)])
        tracks = self._tracks
        for record in islice(walk, end - chunk):
            if not isinstance(record, _MAY_CHANGE):
                self._pass_rare(record, state)
                continue
            touched = self._touched_by(record) if record.objects or record.globals or record.stores else []
            own = None if record.frame is None else tracks.get(record.frame)
            if isinstance(record, Entry) and state.frame is not None and self._follows(state.frame):
                own = self._release(record.frame) or _Track(None, value=MISSING if type(record) is Call else UNKNOWN)
                tracks[record.frame], own.frame, own.users = own, state.frame, {record.frame}
                self._has_met_call |= isinstance(record, Call)
                touched.insert(0, own)
            elif own is not None and not self._names.isdisjoint([*(record.set or ()), *(record.unset or ())]):
                touched.insert(0, own)
            if touched:
                yield from self._compare_all(touched, state, record)
            if own is not None and isinstance(record, Exit):
                if self._is_kept(record, state):
                    self._suspend(own)
                else:
                    self._release(record.frame)

    def _pass_rare(self, record: Record, state: State) -> None:
        if isinstance(record, Header):
            for number in list(self._tracks):
                self._release(number)
            self._restart(state, [])
        elif isinstance(record, Lost):
            for track in self._tracks.values():
                track.blind_since, track.is_lost = state.position, True
        elif isinstance(record, Drop):
            self._release(record.frame)

    def _touched_by(self, record: Changes) -> list[_Track]:
        keys: list[Key] = [each.id for each in record.objects or ()]
        keys += [each.id for each in record.stores or ()]
        keys += [global_key(each.module, each.name) for each in record.globals or ()]
        found = [
            track
            for key in keys
            for track in self._used.get(key, ())
            if track.users and (key in track.path or key in track.held.numbers)
        ]
        return sorted(found, key=lambda track: 0 if track.frame is None else track.frame.number)

    def _is_kept(self, record: Exit, state: State) -> bool:
        """Whether a frame that leaves is still alive. An abandoned generator's objects may pass their numbers on."""
        if isinstance(record, Yield) and state.frame is not None and state.frame.task is not None:
            return True
        return not isinstance(record, Return) and self._trace.comes_back(record.frame, state)

    def _compare_all(self, tracks: list[_Track], state: State, record: Changes) -> Iterator[Change]:
        """One store is one change, however many frames see it."""
        found: list[Change] = []
        for track in dict.fromkeys(tracks):
            change = self._compare(track, state, record)
            self._note_use(track, track.path)
            if change is not None and not any(_is_same_store(change, other) for other in found):
                found.append(change)
        return iter(found)

    def _read(self, track: _Track, state: State) -> None:
        view = View(state)
        module = self._target.module if track.frame is None else track.frame.code.module
        try:
            track.value, track.blind_since = known(Scope(view, track.frame, module).evaluate(self._target.tree)), None
        except ProtocolError as error:
            if error.code == "unsupported":
                raise
            if error.code != "not_recorded":
                track.value, track.blind_since = (track.value, track.blind_since) if track.is_lost else (MISSING, None)
            elif track.blind_since is None:
                track.blind_since = state.position
        track.path, track.is_lost = view.used, track.is_lost and track.blind_since is not None

    def _hold(self, track: _Track, state: State) -> None:
        limit = max(_MOST_HELD >> self._visits // _VISITS, _FEWEST_HELD)
        track.held, track.is_loose = Reach(limit), False
        self._hold_also(track, state, objects_in(track.value) if track.blind_since is None else [])

    def _hold_also(self, track: _Track, state: State, numbers: list[int]) -> None:
        if numbers:
            added = track.held.extend(View(state), numbers)
            self._note_use(track, added)
            self._visits += len(added)

    def _compare(self, track: _Track, state: State, record: Changes) -> Change | None:
        old, old_path, blind_since = track.value, track.path, track.blind_since
        touching = [each for each in object_changes(record) if each.id in track.held.numbers]
        is_same_object = isinstance(old, Object) and blind_since is None
        # The store reads an object's story best in order, so the old items are looked at before the new value is.
        inner = real_changes(state, touching) if is_same_object else []
        self._read(track, state)
        new = track.value
        if track.blind_since is not None:
            return None
        if is_same_object and isinstance(new, Object) and (new.number, new.type) == (old.number, old.type):
            if track.is_loose and any(each.id != new.number for each in inner):
                self._hold(track, state)
                inner = [each for each in inner if each.id in track.held.numbers]
            self._hold_also(track, state, [number for each in touching for number in references_in(each.items)])
            track.is_loose |= any(each.at in (None, STORE) or each.drop for each in touching)
            if not inner:
                return None
        else:
            inner = []
            self._hold(track, state)
            is_settled = _is_one_object if not touching and blind_since is None else None
            is_first_sight = old is UNKNOWN or (old is MISSING and isinstance(record, Running))
            if is_first_sight and isinstance(record, Resumed | Running):
                return None
            if not differs(old, new, is_settled=is_settled) and not self._is_stored_again(new, record, old_path):
                return None
        keys: set[Key] = {each.id for each in inner or touching} | (set() if inner else old_path)
        change = Change(self._target, old, new, state.position, Author(), track.frame, inner, track.held.is_whole)
        self._find_author(change, state, record, keys, blind_since)
        return change

    def _is_stored_again(self, new: Any, record: Changes, path: set[Key]) -> bool:
        """Whether a long or masked string was stored. It counts as a change, though what the trace shows is alike."""
        if not isinstance(new, Opaque) or new.raw.text is not None or not is_only_summarised(new):
            return False
        stored: list[object] = [each.value for each in record.globals or () if each.name in self._names]
        stored += [] if isinstance(record, Entry) else [(record.set or {}).get(name) for name in self._names]
        splices = (each for each in record.objects or () if each.at is not None and each.id in path)
        stored += [item[1] if type(item) is tuple else item for each in splices for item in each.items]
        return new.raw in stored

    def _find_author(
        self, change: Change, state: State, record: Changes, keys: set[Key], blind_since: int | None
    ) -> None:
        """`keys` are the objects and globals through which the value may have changed."""
        author = change.author = author_of(state, record, change.owner)
        if author.is_argument or author.is_debugger:
            return
        ages: dict[Key, int | None] = {each.id: each.age for each in object_changes(record) if each.id in keys}
        ages |= {each.id: each.age for each in record.objects or () if each.id in keys and each.age}
        named: dict[Key, int | None] = {global_key(each.module, each.name): each.age for each in record.globals or ()}
        named = {key: age for key, age in named.items() if key in keys}
        is_own = isinstance(record, FrameEvent | Update) and change.owner and record.frame == change.owner.number
        is_rebound = is_own and not self._names.isdisjoint([*(record.set or ()), *(record.unset or ())])
        is_write_log = state.process.is_write_log
        ages = named if None in named.values() else ages | named
        if blind_since is not None:
            change.old = UNKNOWN if is_write_log else change.old
            is_stored = named or any(each.at is not None and each.id in keys for each in object_changes(record))
            if not is_write_log or isinstance(record, Entry) or not (is_rebound or is_stored) or any(ages.values()):
                change.author = Author(since=blind_since)
        elif is_rebound and not change.inner:  # Nobody else can rebind a frame's own variable.
            change.author = Author() if isinstance(record, Entry) else author
        elif any(ages.values()):
            since = state.position - max(age or 0 for age in ages.values())
            if is_write_log or author.place is None or since < author.place[0]:
                change.author = Author(since=since)
            else:
                change.doubt = partial(doubt_about, self._trace, author, state.position, list(ages))
        elif not is_write_log:
            change.doubt = partial(doubt_about, self._trace, author, state.position, list(ages))
        elif isinstance(record, Entry):  # It is only now described.
            change.author = Author()
        elif change.inner and all(each.at == STORE and not each.items for each in change.inner):
            change.doubt = lambda: "This line may have changed a part that the recording does not hold."


def _is_one_object(one: Object, other: Object) -> bool:
    return (one.number, one.changed_at) == (other.number, other.changed_at)


def _is_same_store(one: Change, other: Change) -> bool:
    return not one.author.is_argument and (one.inner == other.inner if one.inner else not differs(one.new, other.new))
