"""An indexed trace: the state at any position, and walks that skip the chunks in which nothing of interest happens."""

import bisect
import threading
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache, partial
from itertools import islice

import msgspec

from langdebug.traces.format.reader import TraceFile
from langdebug.traces.format.records import Record, Resumed, Running
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.index_file import Index, open_index
from langdebug.traces.store.indexer import CHUNKS_IN_A_GROUP, Indexer, Progress, create_tables
from langdebug.traces.store.keys import Key, event_key
from langdebug.traces.store.objects import ObjectStore
from langdebug.traces.store.state import Checkpoint, Frame, Names, State
from langdebug.traces.store.suspensions import comes_back_later, suspended_frames

# Gives the keys of which a chunk must touch one to be read, or None to read every chunk. It is asked after each chunk.
Wanted = Callable[[], Collection[Key] | None]

_KEPT_CHUNKS = 8
_KEPT_KEYS = 20_000
_decode_checkpoint = msgspec.msgpack.Decoder(Checkpoint).decode
_decode_names = msgspec.msgpack.Decoder(Names).decode


class Interrupted(Exception):
    """A walk was asked to end, and had dealt with everything up to `position`."""

    def __init__(self, position: int) -> None:
        self.position = position


def _everything() -> None:
    return None


class Trace:
    """A chunk is known by the position of its first record. `is_growing` is for a program that still records.

    Setting `interruption`, from any thread, makes a long walk raise `Interrupted`.
    """

    def __init__(self, file: TraceFile, progress: Progress | None = None, is_growing: bool = False) -> None:
        self.file = file
        self.interruption = threading.Event()
        self._progress = progress
        self._records = lru_cache(_KEPT_CHUNKS)(self._read_records)
        self._comebacks = lru_cache(_KEPT_CHUNKS)(self._read_comebacks)
        self._chunk_bits = lru_cache(_KEPT_KEYS)(self._read_chunk_bits)
        self._chunks: list[int] = []
        self._indexer = None
        try:
            self.header = file.read_header()
            if is_growing:
                database = create_tables("")
                self._indexer = Indexer(file, database)
                index = Index(database, self._indexer.catalogue, self._indexer.totals)
            else:
                index = open_index(file, self._report)
            self._database, self.catalogue, self.totals = index
            self._list_chunks()
        except BaseException:
            file.close()
            raise
        self.objects = ObjectStore(self._database, self.chunk_of, self._records)

    def __len__(self) -> int:
        return self.totals.records

    def close(self) -> None:
        self._database.close()
        self.file.close()

    def grow(self, limit: int | None) -> None:
        """Takes in what has been recorded since: the records before `limit`, or all of them."""
        assert self._indexer is not None
        if limit is None or limit > len(self):
            try:
                self._indexer.extend(self._report, limit)
            finally:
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
        self._chunk_bits.cache_clear()

    def chunk_of(self, position: int) -> int:
        return self._chunks[max(bisect.bisect_right(self._chunks, position) - 1, 0)]

    def chunks_between(self, first: int, last: int) -> list[int]:
        """Those that hold these positions, and all in between."""
        return self._chunks[bisect.bisect_right(self._chunks, first) - 1 : bisect.bisect_right(self._chunks, last)]

    def _read_records(self, chunk: int) -> list[Record]:
        query = "SELECT offset, size, data FROM chunks WHERE position = ?"
        offset, size, data = self._database.execute(query, [chunk]).fetchone()
        return self.file.parse(self.file.read(offset, size) if data is None else zlib.decompress(data), chunk)

    def record(self, position: int) -> Record:
        chunk = self.chunk_of(position)
        return self._records(chunk)[position - chunk]

    def open_chunk(self, chunk: int) -> tuple[State, Iterator[Record]]:
        """The state before the chunk, and the walk that takes that state through it."""
        state = self.state_before(chunk)
        return state, state.walk(self._records(chunk))

    def state_before(self, chunk: int) -> State:
        """It comes from the index alone."""
        (data,) = self._database.execute("SELECT checkpoint FROM chunks WHERE position = ?", [chunk]).fetchone()
        checkpoint = _decode_checkpoint(data)
        return State(self.catalogue, self.objects, checkpoint, partial(self._saved_globals, checkpoint))

    def _saved_globals(self, checkpoint: Checkpoint, module: str) -> Names:
        query = "SELECT names FROM globals WHERE module = ? AND position BETWEEN ? AND ? ORDER BY position DESC LIMIT 1"
        row = self._database.execute(query, [module, checkpoint.fresh_start, checkpoint.position]).fetchone()
        return {} if row is None else _decode_names(row[0])

    def state_at(self, position: int) -> State:
        """The state once the record at this position has been applied."""
        chunk = self.chunk_of(position)
        state, walk = self.open_chunk(chunk)
        deque(islice(walk, position - chunk + 1), 0)
        return state

    def chunks_from(self, position: int, wanted: Wanted = _everything, backwards: bool = False) -> Iterator[int]:
        """The position's own chunk, and then those that are wanted."""
        chunk: int | None = self.chunk_of(position)
        while chunk is not None:
            yield chunk
            chunk = self.neighbour(chunk, wanted(), backwards)
            if chunk is not None and self.interruption.is_set():
                raise Interrupted(chunk)

    def neighbour(self, chunk: int, keys: Collection[Key] | None, backwards: bool) -> int | None:
        """The nearest chunk on one side that touches any of the keys."""
        index = bisect.bisect_left(self._chunks, chunk)
        bits = (1 << len(self._chunks)) - 1 if keys is None else 0
        for key in keys or ():
            bits |= self._chunk_bits(key)
        if backwards:
            bits &= (1 << index) - 1
            return self._chunks[bits.bit_length() - 1] if bits else None
        bits >>= index + 1
        return self._chunks[index + (bits & -bits).bit_length()] if bits else None

    def _read_chunk_bits(self, key: Key) -> int:
        """An integer whose Nth bit is set if the Nth chunk touches the key."""
        if isinstance(key, int):
            rows = self._database.execute("SELECT chunk FROM objects WHERE id = ?", [key])
            return sum(1 << bisect.bisect_left(self._chunks, chunk) for (chunk,) in rows)
        rows = self._database.execute("SELECT chunk_group, bits FROM touches WHERE key = ?", [key])
        return sum(bits << group * CHUNKS_IN_A_GROUP for group, bits in rows)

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
        """The position of the last earlier record that matches."""
        for chunk in self.chunks_from(position - 1, wanted, backwards=True) if position > 0 else ():
            state, walk = self.open_chunk(chunk)
            found = [state.position for record in islice(walk, position - chunk) if matches(state, record)]
            if found:
                return found[-1]
        return None

    def records_between(self, after: int, last: int, kinds: Collection[type[Record]]) -> Iterator[Record]:
        """The records of some rare kinds, for which no state is needed."""
        chunk: int | None = self.chunk_of(after + 1)
        while chunk is not None and chunk <= last:
            records = self._records(chunk)[max(after + 1 - chunk, 0) : last + 1 - chunk]
            yield from (record for record in records if type(record) in kinds)
            chunk = self.neighbour(chunk, list(map(event_key, kinds)), backwards=False)

    def suspended(self, code: Code, state: State) -> list[Frame]:
        """The frames of this code that are alive but on no stack, in the state before a chunk."""
        return suspended_frames(self._database, code, state.position + 1, state.fresh_start)

    def comes_back(self, number: int, state: State) -> bool:
        """Whether the frame that has just left is seen again."""
        is_back_soon = self._comebacks(self.chunk_of(state.position)).get(number, -1) > state.position
        return is_back_soon or comes_back_later(self._database, state.process_start, number, state.position)

    def _read_comebacks(self, chunk: int) -> dict[int, int]:
        """By frame, the last position in the chunk at which it comes back."""
        records = enumerate(self._records(chunk), chunk)
        return {each.frame: position for position, each in records if isinstance(each, Resumed | Running)}

    def has(self, key: Key) -> bool:
        """Whether any chunk touches the key."""
        return self._chunk_bits(key) != 0

    def first_and_last_chunk(self, key: Key) -> list[int]:
        """Of those that touch the key. Empty if none does."""
        bits = self._chunk_bits(key)
        return [self._chunks[each.bit_length() - 1] for each in (bits & -bits, bits) if each]

    def may_have_changed(self, key: Key, position: int) -> bool:
        """Whether this object or global was later found to have changed, at some time that may be before `position`."""
        query = "SELECT since FROM late WHERE key = ? AND position > ? ORDER BY position LIMIT 1"
        row = self._database.execute(query, [key, position]).fetchone()
        return row is not None and row[0] < position
