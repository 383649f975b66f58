"""The SQLite index beside a trace: chunks of records, the state at the start of each, and what each touches."""

import gc
import os
import sqlite3
import tempfile
import zlib
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress

import orjson

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import TraceFile
from langdebug.traces.store.catalogue import EVENTS, Catalogue
from langdebug.traces.store.state import State, entry_key, line_key, variable_key

# Is given the fraction done.
Progress = Callable[[float], None]
# What a record of the wrong shape raises.
MALFORMED = (KeyError, TypeError, AttributeError, IndexError, ValueError, OverflowError, StopIteration)

_LAYOUT = 2
_SMALLEST_CHUNK = 100_000
# A chunk is at least this many times its checkpoint, which bounds the index's size.
_CHUNK_TO_CHECKPOINT = 4
_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE facts (facts BLOB);
    CREATE TABLE chunks (position INTEGER PRIMARY KEY, offset INTEGER, size INTEGER, checkpoint BLOB, data BLOB);
    CREATE TABLE catalogue (position INTEGER PRIMARY KEY, record BLOB);
    CREATE TABLE touches (key, chunk INTEGER, PRIMARY KEY (key, chunk)) WITHOUT ROWID;
    CREATE TABLE late (key, position INTEGER, since INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
"""


class Indexer:
    """Builds an index, and can go on when the trace has grown."""

    def __init__(self, file: TraceFile, database_path: str) -> None:
        self._file = file
        self.database = sqlite3.connect(database_path, check_same_thread=False)
        self.database.executescript(_TABLES)
        self.catalogue = Catalogue()
        self._state = State(self.catalogue)
        self._offset = 0
        self._calls: Counter[str] = Counter()
        self._uncaught: list[int] = []

    def facts(self) -> Json:
        """`calls` counts them by their code's key."""
        return {"records": self._state.position + 1, "calls": self._calls, "uncaught": self._uncaught}

    def extend(self, progress: Progress, limit: int | None = None) -> None:
        """Indexes the rest of the file, or its records before `limit`."""
        was_collecting = gc.isenabled()
        gc.disable()  # Records have no cycles, and collecting would take as long as parsing.
        try:
            self._extend(progress, limit)
        finally:
            if was_collecting:
                gc.enable()

    def _extend(self, progress: Progress, limit: int | None) -> None:
        state = self._state
        start, checkpoint, size = state.position + 1, orjson.dumps(state.checkpoint()), 0
        kept: list[bytes] = []
        for block in self._file.blocks(self._offset):
            room = None if limit is None else limit - state.position - 1
            if room is not None and block.count(b"\n") > room:
                block = b"".join(line + b"\n" for line in block.split(b"\n")[:room])
                if not block:
                    break
            records = self._file.parse(block, state.position + 1)
            try:
                deque(state.walk(records, is_indexing=True), 0)
            except (*MALFORMED, RuntimeError):
                raise self._file.damaged(state.position, "is not a record that can follow those before it") from None
            size += len(block)
            kept += [block] * self._file.is_compressed
            if size >= max(_SMALLEST_CHUNK, _CHUNK_TO_CHECKPOINT * len(checkpoint)):
                self._close_chunk(start, size, checkpoint, kept)
                start, checkpoint, size, kept = state.position + 1, orjson.dumps(state.checkpoint()), 0, []
                progress(self._file.fraction_read(self._offset))
        if size:
            self._close_chunk(start, size, checkpoint, kept)
        self.database.commit()

    def _close_chunk(self, start: int, size: int, checkpoint: bytes, kept: list[bytes]) -> None:
        state, insert = self._state, self.database.executemany
        keys = state.touched
        for code in self.catalogue.codes:
            if code.lines_run or code.calls or code.crossings or code.names_set:
                keys.update([line_key(code, line) for line in code.lines_run])
                keys.update([variable_key(code, name) for name in code.names_set])
                keys.update([entry_key(code)] if code.calls or code.crossings else [])
                self._calls[str(code.key)] += code.calls
                code.lines_run, code.names_set, code.calls, code.crossings = set(), set(), 0, 0
        keys.update(record["event"] for _, record in state.rare)
        self._uncaught += [position for position, record in state.rare if record["event"] == "uncaught"]
        described = [
            (position, orjson.dumps({**record, "dropped": None}))
            for position, record in state.rare
            if record["event"] in EVENTS
        ]
        # A compressed file cannot be read from the middle, so the index holds its text.
        data = zlib.compress(b"".join(kept), 1) if kept else None
        try:
            insert("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", [(start, self._offset, size, checkpoint, data)])
            insert("INSERT INTO catalogue VALUES (?, ?)", described)
            insert("INSERT INTO touches VALUES (?, ?)", [(key, start) for key in keys])
            insert("INSERT OR REPLACE INTO late VALUES (?, ?, ?)", state.late)
        except (OverflowError, sqlite3.ProgrammingError, sqlite3.InterfaceError, sqlite3.IntegrityError):
            raise self._file.damaged(start, "or one soon after it has a field of the wrong type") from None
        self._offset += size
        state.touched, state.late, state.rare = set(), [], []


def open_index(file: TraceFile, progress: Progress) -> tuple[sqlite3.Connection, Catalogue, Json]:
    """The index beside the trace, rebuilt if it is missing, stale or damaged."""
    status = file.status()
    stamp = [_LAYOUT, status.st_size, status.st_mtime_ns, status.st_ino, zlib.crc32(file.read(0, 4096))]
    path = f"{file.path}.index"
    with suppress(sqlite3.Error, *MALFORMED):
        return _load(path, stamp)
    scratch = ""
    if not os.path.lexists(path) or _is_index(path):  # Somebody else's file of that name is left alone.
        with suppress(OSError):
            descriptor, scratch = tempfile.mkstemp(".index", ".", os.path.dirname(path))
            os.close(descriptor)
    try:
        try:
            return _build(file, scratch, path, stamp, progress)
        except sqlite3.OperationalError:  # The trace's disk is full.
            return _build(file, "", path, stamp, progress)
    except sqlite3.Error as error:
        message = f"{file.shown} could not be indexed: {error}."
        raise ProtocolError("tool_failed", message, "Free some space beside it or in the temporary folder.") from None
    finally:
        with suppress(OSError):
            os.unlink(scratch)


def _is_index(path: str) -> bool:
    try:
        if not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return file.read(16) in (b"SQLite format 3\0", b"")
    except OSError:
        return False


def _build(
    file: TraceFile, scratch: str, path: str, stamp: list[int], progress: Progress
) -> tuple[sqlite3.Connection, Catalogue, Json]:
    """An empty `scratch` makes a temporary index."""
    indexer = Indexer(file, scratch)
    try:
        indexer.extend(progress)
        facts = indexer.facts()
        with indexer.database:
            indexer.database.execute("INSERT INTO facts VALUES (?)", [orjson.dumps({**facts, "stamp": stamp})])
    except BaseException:
        indexer.database.close()
        raise
    with suppress(OSError):
        os.replace(scratch, path)
    return indexer.database, indexer.catalogue, facts


def _load(path: str, stamp: list[int]) -> tuple[sqlite3.Connection, Catalogue, Json]:
    if not _is_index(path):
        raise ValueError("there is no index")
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        database.executescript("PRAGMA trusted_schema = OFF; PRAGMA query_only = ON;")
        facts = orjson.loads(database.execute("SELECT facts FROM facts").fetchone()[0])
        if facts["stamp"] != stamp:
            raise ValueError("the index is stale")
        catalogue = Catalogue()
        for position, record in database.execute("SELECT position, record FROM catalogue ORDER BY position"):
            catalogue.add(position, orjson.loads(record))
    except BaseException:
        database.close()
        raise
    return database, catalogue, facts
