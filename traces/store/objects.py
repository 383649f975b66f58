"""What an object held at any position, without ever holding all of a run's objects in memory.

An object's story is a whole description followed by splices, until another whole description replaces it. To read it at
a position, we take the part of its story that lies in that position's chunk from the chunk's own records. If that part
does not begin with a whole description, the rest comes from the index, which has a row for each object and each chunk
that changes it. So that a long story need not be read from its start, the indexer writes a whole description in place
of the splices whenever they have come to cost more than that.

The recorder keeps watch on an object's first 256 items only. We know a later item from the object's first description,
or because a write log shows a store to it. Such far items are forgotten when something may have moved or changed them.

Questions usually move forwards through a story. So the objects read last are kept, and are brought up to date in place:
following a list through 100,000 appends then takes linear time.
"""

import bisect
import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import itemgetter
from typing import cast

import msgspec
from msgspec import UNSET

from langdebug.traces.format.records import MOST_ITEMS, Changes, Encoded, Item, ObjectChange, Record, Store, Value

# Changes to one object, each with its position.
Story = list[tuple[int, ObjectChange]]

# The `at` of a change that stands for a `Store`. Its `items` are the key and the value, as far as the store has them.
STORE = -1
# The `at` of a change that only the index has. Its `items` are all the far items that are known, each with its key.
_SAVED_FAR_ITEMS = -2

# In any other class, `__setitem__` may store something else than it was given.
_PLAIN_CONTAINERS = ("list", "dict", "deque", "defaultdict", "OrderedDict", "Counter")
_KEPT_OBJECTS = 20_000
_KEPT_CHUNKS = 8
# Splices are replaced by a whole description once they number this many, and a third of its far items.
_FEW_SPLICES = 16
_position = itemgetter(0)
_encode = msgspec.msgpack.Encoder().encode
_decode_story = msgspec.msgpack.Decoder(Story).decode


class ObjectVersion:
    """An object as it was after the change at `position`.

    It is lent, not given: the next request to the store may bring it up to a later position.
    """

    def __init__(self, position: int, whole: ObjectChange) -> None:
        self.position = position
        # Its type, shape and other facts. Its `items` and `length` are those that the object had then.
        self.whole = whole
        self.items = whole.items
        self.length = whole.length or 0
        # The items after those in `items` that are known, by index or by plain key.
        self.far: dict[Value, Value] = {}
        if whole.rest and whole.shape == "dict":
            pairs = cast("list[tuple[Value, Value]]", whole.rest)
            self.far = {key: value for key, value in pairs if not isinstance(key, Encoded)}
        elif whole.rest:
            self.far = dict(enumerate(cast("list[Value]", whole.rest), len(whole.items)))
        self._indexes: dict[Value, int] | None = None

    def apply(self, position: int, change: ObjectChange) -> None:
        self.position = position
        if change.at == STORE:
            self._store(cast("list[Value]", change.items))
        elif change.at == _SAVED_FAR_ITEMS:
            self.far = dict(cast("list[tuple[Value, Value]]", change.items))
        else:
            self._splice(change)

    def _store(self, key_and_value: list[Value]) -> None:
        is_dict, key = self.whole.shape == "dict", key_and_value[0] if key_and_value else None
        if self.length == len(self.items) or (is_dict and isinstance(key, Encoded)):
            return
        if not key_and_value or self.whole.type not in _PLAIN_CONTAINERS or not (is_dict or type(key) is int):
            self.far = {}
        elif len(key_and_value) == 1:  # A deletion moves the later items of a list.
            if is_dict:
                self.far.pop(key, None)
            else:
                self.far = {}
        elif self.index_of(key) is None if is_dict else key in range(len(self.items), self.length):
            self.far[key] = key_and_value[1]

    def _splice(self, change: ObjectChange) -> None:
        at, length = change.at or 0, change.length or 0
        if self.far and self.whole.shape == "dict" and change.age is None and length > MOST_ITEMS:
            for key, _ in _plain_keys(change.items, at):
                self.far.pop(key, None)
        elif self.far and (change.age is not None or change.drop != len(change.items) or length < self.length):
            self.far = {}
        if self.items is self.whole.items:
            self.items = self.items.copy()
        if self._indexes is not None:
            if at == len(self.items):
                self._indexes.update(_plain_keys(change.items, at))
            elif _keys(self.items[at : at + change.drop]) != _keys(change.items):
                self._indexes = None
        self.items[at : at + change.drop] = change.items
        self.length = length

    def index_of(self, key: Value) -> int | None:
        """Where the pair is whose key is this number, short string or None."""
        if self._indexes is None:
            self._indexes = dict(_plain_keys(self.items, 0))
        return self._indexes.get(key)

    def has_plain_keys(self) -> bool:
        self.index_of(None)
        return len(self._indexes or ()) == len(self.items)


def _keys(pairs: list[Item]) -> list[Value]:
    return [pair[0] for pair in cast("list[tuple[Value, Value]]", pairs)]


def _plain_keys(pairs: list[Item], start: int) -> Iterable[tuple[Value, int]]:
    return ((key, index) for index, key in enumerate(_keys(pairs), start) if not isinstance(key, Encoded))


def object_changes(record: Changes) -> list[ObjectChange]:
    """The record's changes to objects, and after them the stores that those may not show."""
    changes = record.objects or []
    if not record.stores:
        return changes
    shown = [each.id for each in changes if each.at is not None and (each.length or 0) <= MOST_ITEMS]
    return changes + [_as_change(store) for store in record.stores if store.id not in shown]


def _as_change(store: Store) -> ObjectChange:
    return ObjectChange(id=store.id, at=STORE, items=[each for each in (store.key, store.value) if each is not UNSET])


def stories_in(records: list[Record], start: int) -> dict[int, Story]:
    """The changes in a run of records that begins at `start`, by object."""
    stories: dict[int, Story] = {}
    for position, record in enumerate(records, start):
        if isinstance(record, Changes) and (record.objects or record.stores):
            for change in object_changes(record):
                stories.setdefault(change.id, []).append((position, change))
    return stories


def _since_whole(story: Story, end: int) -> Story:
    """The changes before index `end`, from the last whole description if there is one."""
    start = end - 1
    while start > 0 and story[start][1].at is not None:
        start -= 1
    return story[max(start, 0) : end]


class ObjectStore:
    """A chunk is known by its first position. `chunk_of` finds it for any position, and `records_of` reads it."""

    def __init__(
        self, database: sqlite3.Connection, chunk_of: Callable[[int], int], records_of: Callable[[int], list[Record]]
    ) -> None:
        self._database = database
        self._chunk_of = chunk_of
        self._stories = lru_cache(_KEPT_CHUNKS)(lambda chunk: stories_in(records_of(chunk), chunk))
        # By object: its version, and a position at which they are known to hold.
        self._kept: OrderedDict[int, tuple[ObjectVersion, int]] = OrderedDict()

    def at(self, number: int, position: int) -> ObjectVersion | None:
        """The object with the record at that position applied. None if the trace has not described it by then."""
        version, checked = self._kept.get(number, (None, -1))
        if version is not None and version.position <= position <= checked:
            return version
        if version is not None and version.position > position:
            version, checked = None, -1
        chunk = self._chunk_of(position)
        story = self._stories(chunk).get(number, [])
        first, end = (bisect.bisect_right(story, each, key=_position) for each in (checked, position))
        changes = _since_whole(story[first:end], end - first)
        if checked < chunk - 1 and not (changes and changes[0][1].at is None):
            changes = saved_story(self._database, number, chunk, self._chunk_of(checked), checked) + changes
        version = _applied(version, changes)
        if version is not None:
            self._kept[number] = version, position
            self._kept.move_to_end(number)
            if len(self._kept) > _KEPT_OBJECTS:
                self._kept.popitem(last=False)
        return version


def saved_story(database: sqlite3.Connection, number: int, before: int, since: int = 0, after: int = -1) -> Story:
    """The changes after a position, as the index has them for the chunks from `since` up to `before`.

    It begins at the last whole description among them, if there is one.
    """
    query = "SELECT story FROM objects WHERE id = ? AND chunk >= ? AND chunk < ? ORDER BY chunk DESC"
    parts = []
    for (data,) in database.execute(query, [number, since, before]):
        parts.append(_decode_story(data))
        if parts[-1][0][1].at is None:
            break
    return [each for part in reversed(parts) for each in part if each[0] > after]


def _applied(version: ObjectVersion | None, changes: Story) -> ObjectVersion | None:
    for position, change in changes:
        if change.at is None:
            version = ObjectVersion(position, change)
        elif version is not None:
            version.apply(position, change)
    return version


class ObjectSaver:
    """Writes the rows that an `ObjectStore` reads."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # By object: how many splices have been saved since its last whole description.
        self._splices: dict[int, int] = {}
        # By object: how many far items that description had.
        self._lengths: dict[int, int] = {}

    def save(self, chunk: int, stories: dict[int, Story]) -> None:
        rows, splices = [], self._splices
        for number, story in stories.items():
            if story[-1][1].at is None:
                story = story[-1:]
                splices.pop(number, None)
            else:
                story = self._shortened(number, chunk, _since_whole(story, len(story)))
            rows.append((number, chunk, _encode(story)))
        self._database.executemany("INSERT INTO objects VALUES (?, ?, ?)", rows)

    def _shortened(self, number: int, chunk: int, story: Story) -> Story:
        has_whole = story[0][1].at is None
        count = self._splices[number] = len(story) + (0 if has_whole else self._splices.get(number, 0))
        if count < _FEW_SPLICES + self._lengths.get(number, 0) // 3:
            return story
        del self._splices[number]
        version = _applied(None, story if has_whole else saved_story(self._database, number, chunk) + story)
        if version is None:
            return story
        if version.far:
            self._lengths[number] = len(version.far)
        whole = msgspec.structs.replace(version.whole, items=version.items, length=version.length, rest=None)
        far = ObjectChange(id=number, at=_SAVED_FAR_ITEMS, items=list(version.far.items()))
        return [(version.position, change) for change in ((whole, far) if version.far else (whole,))]
