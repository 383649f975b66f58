"""Builds a trace's index, in one pass.

The records are cut into chunks of about 128 kB. For each chunk, the index has a checkpoint of the frames at its start,
so that reaching any position means reading one chunk. It also notes what each chunk touches (see `keys.py`), so that a
search can pass over the chunks in which nothing of interest happens.

Real code runs hundreds of different lines in a chunk, and a row for each would cost more than the parsing. So the
chunks are taken in groups, and a key has one row for a group, with a bit for each chunk.
"""

import gc
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable

import msgspec

from langdebug.traces.format.reader import MALFORMED, TraceFile
from langdebug.traces.format.records import (
    Call,
    Changes,
    Entry,
    Exit,
    Line,
    Raise,
    Record,
    Return,
    Uncaught,
    Update,
    Yield,
)
from langdebug.traces.store.catalogue import CATALOGUED, Catalogue, Code
from langdebug.traces.store.keys import Key, entry_key, event_key, global_key, line_key, variable_key
from langdebug.traces.store.objects import ObjectSaver, ObjectStore, Story, object_changes
from langdebug.traces.store.state import Checkpoint, State
from langdebug.traces.store.suspensions import SuspensionSaver

# Is given the fraction done.
Progress = Callable[[float], None]
# Rises with any change to what the tables hold, so that older indexes are rebuilt.
LAYOUT = 5
# As many bits as SQLite's integers have.
CHUNKS_IN_A_GROUP = 63

_SMALLEST_CHUNK = 100_000
# A chunk is at least this many times its checkpoint, which bounds the index's size when the stacks are deep.
_CHUNK_TO_CHECKPOINT = 4
_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE totals (stamp BLOB, totals BLOB);
    CREATE TABLE chunks (position INTEGER PRIMARY KEY, offset INTEGER, size INTEGER, checkpoint BLOB, data BLOB);
    CREATE TABLE catalogue (position INTEGER PRIMARY KEY, record BLOB);
    CREATE TABLE globals (module, position INTEGER, names BLOB, PRIMARY KEY (module, position));
    CREATE TABLE objects (id INTEGER, chunk INTEGER, story BLOB, PRIMARY KEY (id, chunk)) WITHOUT ROWID;
    CREATE TABLE touches (key, chunk_group INTEGER, bits INTEGER, PRIMARY KEY (key, chunk_group)) WITHOUT ROWID;
    CREATE TABLE suspensions (process, frame, left_at, back, code, is_in_task, variables BLOB);
    CREATE INDEX suspensions_by_frame ON suspensions (process, frame, back);
    CREATE INDEX suspensions_by_code ON suspensions (code, left_at);
    CREATE TABLE late (key, position INTEGER, since INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
"""
_ADD_TOUCHES = "INSERT INTO touches VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET bits = bits | excluded.bits"
_encode = msgspec.msgpack.Encoder().encode

# A key before it is spelt out: a line or variable of some code, the code alone for its entry, or a finished key.
_Touch = tuple[Code, int | str] | Code | str


class Totals(msgspec.Struct):
    """`calls` counts them by their code's key. `uncaught` has the positions of those records."""

    records: int = 0
    calls: dict[int, int] = {}
    uncaught: list[int] = []


class _Chunk:
    """What has been noted of the chunk that is being read."""

    def __init__(self, state: State) -> None:
        self.start = state.position + 1
        self.checkpoint = _encode(state.checkpoint())
        self.size = 0
        self.blocks: list[bytes] = []
        self.touches: set[_Touch] = set()
        self.calls: list[Code] = []
        self.stories: dict[int, Story] = {}
        self.modules: set[str] = set()
        # The changes that were found late: what changed, where that was found, and since when it may have been so.
        self.late: list[tuple[Key, int, int]] = []
        self.catalogued: list[tuple[int, bytes]] = []


def create_tables(path: str) -> sqlite3.Connection:
    """An empty path makes a temporary index."""
    database = sqlite3.connect(path, check_same_thread=False)
    database.executescript(_TABLES)
    return database


class Indexer:
    """Fills an empty index, and can go on when the trace has grown."""

    def __init__(self, file: TraceFile, database: sqlite3.Connection) -> None:
        self.catalogue = Catalogue()
        self.totals = Totals()
        self._file = file
        self._database = database
        self._objects = ObjectSaver(database)
        self._suspensions = SuspensionSaver(database)
        # Indexing reads no object, so this state's store stays unused.
        self._state = State(self.catalogue, ObjectStore(database, int, lambda _: []), Checkpoint(), lambda _: {})
        self._offset = self._chunk_count = 0
        # The bits of the current group of chunks.
        self._touches: dict[_Touch, int] = {}

    def extend(self, progress: Progress, limit: int | None = None) -> None:
        """Indexes the rest of the file, or its records before `limit`."""
        was_collecting = gc.isenabled()
        gc.disable()  # Records have no cycles, and collecting would take as long as parsing.
        try:
            self._extend(progress, limit)
        finally:
            self._save_touches()
            self._database.commit()
            if was_collecting:
                gc.enable()

    def _extend(self, progress: Progress, limit: int | None) -> None:
        state, file = self._state, self._file
        chunk = _Chunk(state)
        for block in file.blocks(self._offset, None if limit is None else limit - chunk.start):
            records = file.parse(block, state.position + 1)
            try:
                self._note(records, chunk)
            except MALFORMED:
                raise file.damaged(state.position, "is not a record that can follow those before it") from None
            chunk.size += len(block)
            # A compressed file cannot be read from the middle, so the index holds its text.
            chunk.blocks += [block] * file.is_compressed
            if chunk.size >= max(_SMALLEST_CHUNK, _CHUNK_TO_CHECKPOINT * len(chunk.checkpoint)):
                self._save(chunk)
                chunk = _Chunk(state)
                progress(file.fraction_read(self._offset))
        if chunk.size:
            self._save(chunk)

    def _note(self, records: list[Record], chunk: _Chunk) -> None:
        """This is the inner loop of indexing, so the common kinds are inline."""
        state, touch, stories = self._state, chunk.touches.add, chunk.stories
        for record in state.walk(records):
            frame = state.frame
            if type(record) is Line and frame is not None:
                touch((frame.code, record.line))
            elif type(record) is Call and frame is not None:
                chunk.calls.append(frame.code)
            elif type(record) is Return and frame is not None:
                touch(frame.code)
            elif isinstance(record, Exit) and frame is not None:
                touch(frame.code)
                self._suspensions.left(state.position, frame, isinstance(record, Yield))
            elif isinstance(record, Entry) and frame is not None:
                touch(frame.code)
                self._suspensions.came_back(state.position, frame)
            elif not isinstance(record, Changes):
                self._note_rare(record, chunk)
                continue
            elif type(record) is Raise:
                touch(event_key(Raise))
            elif type(record) is Update:
                frame = None if record.frame is None else state.frames[record.frame]
            if record.set and frame is not None:
                for name in record.set:
                    touch((frame.code, name))
            if record.unset and frame is not None:
                for name in record.unset:
                    touch((frame.code, name))
            if record.objects or record.stores:
                position = state.position
                for change in object_changes(record):
                    stories.setdefault(change.id, []).append((position, change))
                    if change.age is not None:
                        chunk.late.append((change.id, position, position - change.age))
            if record.globals:
                for each in record.globals:
                    chunk.modules.add(each.module)
                    touch(key := global_key(each.module, each.name))
                    if each.age is not None:
                        chunk.late.append((key, state.position, state.position - each.age))

    def _note_rare(self, record: Record, chunk: _Chunk) -> None:
        position = self._state.position
        chunk.touches.add(event_key(type(record)))
        if isinstance(record, CATALOGUED):
            self.catalogue.add(position, record)
            chunk.catalogued.append((position, msgspec.json.encode(record)))
        elif isinstance(record, Uncaught):
            self.totals.uncaught.append(position)

    def _save(self, chunk: _Chunk) -> None:
        state, insert = self._state, self._database.executemany
        data = zlib.compress(b"".join(chunk.blocks), 1) if chunk.blocks else None
        try:
            row = chunk.start, self._offset, chunk.size, chunk.checkpoint, data
            insert("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", [row])
            insert("INSERT INTO catalogue VALUES (?, ?)", chunk.catalogued)
            names = [(module, state.position, _encode(state.globals_of(module))) for module in chunk.modules]
            insert("INSERT INTO globals VALUES (?, ?, ?)", names)
            insert("INSERT OR REPLACE INTO late VALUES (?, ?, ?)", chunk.late)
            self._objects.save(chunk.start, chunk.stories)
            self._suspensions.save()
        except MALFORMED:
            raise self._file.damaged(chunk.start, "or one soon after it has a field out of range") from None
        calls = self.totals.calls
        for code, count in Counter(chunk.calls).items():
            calls[code.key] = calls.get(code.key, 0) + count
            chunk.touches.add(code)
        touches, bit = self._touches, 1 << self._chunk_count % CHUNKS_IN_A_GROUP
        for touch in chunk.touches:
            touches[touch] = touches.get(touch, 0) | bit
        self._offset += chunk.size
        self._chunk_count += 1
        self.totals.records = state.position + 1
        if not self._chunk_count % CHUNKS_IN_A_GROUP:
            self._save_touches()

    def _save_touches(self) -> None:
        group = (self._chunk_count - 1) // CHUNKS_IN_A_GROUP
        self._database.executemany(_ADD_TOUCHES, [(_key(each), group, bits) for each, bits in self._touches.items()])
        self._touches = {}


def _key(touch: _Touch) -> str:
    if isinstance(touch, tuple):
        code, part = touch
        return line_key(code, part) if isinstance(part, int) else variable_key(code, part)
    return touch if isinstance(touch, str) else entry_key(touch)
