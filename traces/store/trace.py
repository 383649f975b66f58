"""An indexed trace: the state at any position, and walks that skip the chunks in which nothing of interest happens."""

import bisect
import threading
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import islice

import orjson

from langdebug.traces.format.reader import Record, TraceFile
from langdebug.traces.store.index import Indexer, Progress, open_index
from langdebug.traces.store.state import State

Key = int | str
# What must be touched in a chunk for it to be read. None reads every chunk.
Wanted = Callable[[], Collection[Key] | None]

_KEPT_CHUNKS = 8


class Interrupted(Exception):
    """A walk was asked to end, and had dealt with everything up to `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


def _everything() -> None:
    return None


class Trace:
    """A chunk is known by the position of its first record. `is_growing` is for a program that still records."""

    def __init__(self, file: TraceFile, progress: Progress | None = None, is_growing: bool = False) -> None:
        self.file = file
        self.interruption = threading.Event()
        self._progress = progress
        self._records = lru_cache(_KEPT_CHUNKS)(self._read_records)
        self._chunks: list[int] = []
        self._indexer = None
        try:
            self.header = file.read_header()
            if is_growing:
                self._indexer = Indexer(file, "")
                self._database, self.catalogue = self._indexer.database, self._indexer.catalogue
                self.facts = self._indexer.facts()
            else:
                self._database, self.catalogue, self.facts = open_index(file, self._report)
                self._list_chunks()
        except BaseException:
            file.close()
            raise

    def __len__(self) -> int:
        count: int = self.facts["records"]
        return count

    def close(self) -> None:
        self._database.close()
        self.file.close()

    def grow(self, limit: int | None) -> None:
        assert self._indexer is not None
        if limit is None or limit > len(self):
            try:
                self._indexer.extend(self._report, limit)
            finally:
                self.facts = self._indexer.facts()
                self._list_chunks()

    def _report(self, fraction: float) -> None:
        if self.interruption.is_set():
            raise Interrupted(0)
        if self._progress is not None:
            self._progress(fraction)

    def _list_chunks(self) -> None:
        last = self._chunks[-1] if self._chunks else -1
        query = "SELECT position FROM chunks WHERE position > ? ORDER BY position"
        self._chunks += [row[0] for row in self._database.execute(query, [last])]

    def chunk_of(self, position: int) -> int:
        return self._chunks[max(bisect.bisect_right(self._chunks, position) - 1, 0)]

    def _read_records(self, chunk: int) -> list[Record]:
        query = "SELECT offset, size, data FROM chunks WHERE position = ?"
        offset, size, data = self._database.execute(query, [chunk]).fetchone()
        return self.file.parse(self.file.read(offset, size) if data is None else zlib.decompress(data), chunk)

    def record(self, position: int) -> Record:
        chunk = self.chunk_of(position)
        return self._records(chunk)[position - chunk]

    def open_chunk(self, chunk: int) -> tuple[State, Iterator[Record]]:
        """The state before the chunk, and the walk that takes that state through it."""
        state = State(self.catalogue)
        (checkpoint,) = self._database.execute("SELECT checkpoint FROM chunks WHERE position = ?", [chunk]).fetchone()
        state.restore(orjson.loads(checkpoint))
        return state, state.walk(self._records(chunk))

    def state_at(self, position: int) -> State:
        """With the record at that position applied."""
        chunk = self.chunk_of(position)
        state, walk = self.open_chunk(chunk)
        deque(islice(walk, position - chunk + 1), 0)
        return state

    def chunks_from(self, position: int, wanted: Wanted = _everything, backwards: bool = False) -> Iterator[int]:
        """The position's own chunk, and then those that are wanted."""
        chunk: int | None = self.chunk_of(position)
        while chunk is not None:
            yield chunk
            chunk = self._neighbour(chunk, wanted(), backwards)
            if chunk is not None and self.interruption.is_set():
                raise Interrupted(chunk)

    def _neighbour(self, chunk: int, keys: Collection[Key] | None, backwards: bool) -> int | None:
        index = bisect.bisect_left(self._chunks, chunk) + (-1 if backwards else 1)
        if not 0 <= index < len(self._chunks):
            return None
        if keys is None:
            return self._chunks[index]
        query = (
            f"SELECT {'max' if backwards else 'min'}(chunk) FROM touches WHERE key = ? AND chunk {'><'[backwards]} ?"
        )
        found = []
        for key in keys:
            (other,) = self._database.execute(query, [key, chunk]).fetchone()
            if other == self._chunks[index]:
                return self._chunks[index]
            found += [] if other is None else [other]
        return (max if backwards else min)(found, default=None)

    def after(self, position: int, wanted: Wanted = _everything) -> Iterator[tuple[State, Record]]:
        """Each later record, with the state that it leads to."""
        if position + 1 < len(self):
            for chunk in self.chunks_from(position + 1, wanted):
                state, walk = self.open_chunk(chunk)
                for record in islice(walk, max(position + 1 - chunk, 0), None):
                    yield state, record

    def last_before(
        self, position: int, matches: Callable[[State, Record], object], wanted: Wanted = _everything
    ) -> int | None:
        for chunk in self.chunks_from(position - 1, wanted, backwards=True) if position > 0 else ():
            state, walk = self.open_chunk(chunk)
            found = [state.position for record in islice(walk, position - chunk) if matches(state, record)]
            if found:
                return found[-1]
        return None

    def records_between(self, after: int, last: int, events: Collection[str]) -> Iterator[Record]:
        """The rare records of these kinds, for which no state is needed."""
        chunk = self.chunk_of(after + 1)
        while chunk <= last:
            records = self._records(chunk)[max(after + 1 - chunk, 0) : last + 1 - chunk]
            yield from (record for record in records if record["event"] in events)
            following = self._neighbour(chunk, events, backwards=False)
            chunk = last + 1 if following is None else following

    def has(self, key: Key) -> bool:
        return self._database.execute("SELECT 1 FROM touches WHERE key = ? LIMIT 1", [key]).fetchone() is not None

    def may_have_changed(self, key: Key, position: int) -> bool:
        """Whether a change to this object or global was found later, and it had not been looked at since before."""
        query = "SELECT since FROM late WHERE key = ? AND position > ? ORDER BY position LIMIT 1"
        row = self._database.execute(query, [key, position]).fetchone()
        return row is not None and row[0] < position
