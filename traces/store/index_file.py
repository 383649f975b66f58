"""The index as a file beside its trace: it is reused while it is fresh, and built again when it is not."""

import os
import sqlite3
import tempfile
from contextlib import suppress
from typing import NamedTuple

import msgspec

from langdebug.protocol.errors import ProtocolError
from langdebug.traces.format.reader import MALFORMED, TraceFile, decode_record
from langdebug.traces.store.catalogue import Catalogue
from langdebug.traces.store.indexer import LAYOUT, Indexer, Progress, Totals, create_tables


class Index(NamedTuple):
    database: sqlite3.Connection
    catalogue: Catalogue
    totals: Totals


def open_index(file: TraceFile, progress: Progress) -> Index:
    """Opens `FILE.index`, which is rebuilt if it is missing, stale or damaged."""
    stamp = msgspec.json.encode([LAYOUT, *file.fingerprint()])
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
            index = _build(file, scratch, stamp, progress)
        except sqlite3.OperationalError:  # The trace's disk is full.
            return _build(file, "", stamp, progress)
        with suppress(OSError):
            os.replace(scratch, path)
        return index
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


def _build(file: TraceFile, path: str, stamp: bytes, progress: Progress) -> Index:
    database = create_tables(path)
    try:
        indexer = Indexer(file, database)
        indexer.extend(progress)
        with database:
            database.execute("INSERT INTO totals VALUES (?, ?)", [stamp, msgspec.json.encode(indexer.totals)])
    except BaseException:
        database.close()
        raise
    return Index(database, indexer.catalogue, indexer.totals)


def _load(path: str, stamp: bytes) -> Index:
    if not _is_index(path):
        raise ValueError("there is no index")
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        database.executescript("PRAGMA trusted_schema = OFF; PRAGMA query_only = ON;")
        found, totals = database.execute("SELECT stamp, totals FROM totals").fetchone()
        if found != stamp:
            raise ValueError("the index is stale")
        catalogue = Catalogue()
        for position, record in database.execute("SELECT position, record FROM catalogue ORDER BY position"):
            catalogue.add(position, decode_record(record))
        return Index(database, catalogue, msgspec.json.decode(totals, type=Totals))
    except BaseException:
        database.close()
        raise
