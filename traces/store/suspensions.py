"""Frames that have left their stack but are still alive: a suspended generator or task, or a frame in a traceback.

A state holds only the frames that are on a stack. But others can change the objects that a suspended frame holds, and
`why` must see that. So for each suspension that outlasts its chunk, the index has the frame as it left, and the
position at which it came back.
"""

import sqlite3

import msgspec

from langdebug.traces.format.records import Resumed
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.state import Frame, Names

_decode_variables = msgspec.msgpack.Decoder(Names).decode


class SuspensionSaver:
    """The indexer tells it of each frame that yields or unwinds, and of each that comes back."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # By process and frame: those that left in this chunk and are still away, and whether they yielded.
        self._away: dict[tuple[int, int], tuple[int, Frame, bool]] = {}
        self._returns: list[tuple[int, int, int]] = []

    def left(self, position: int, frame: Frame, has_yielded: bool) -> None:
        self._away[frame.code.process.start, frame.number] = position, frame, has_yielded

    def came_back(self, position: int, frame: Frame) -> None:
        key = frame.code.process.start, frame.number
        if self._away.pop(key, None) is None:
            self._returns.append((position, *key))

    def save(self) -> None:
        """At the end of each chunk."""
        update = "UPDATE suspensions SET back = ? WHERE process = ? AND frame = ? AND back IS NULL"
        self._database.executemany(update, self._returns)
        rows = [
            (
                *key,
                position,
                frame.code.key,
                has_yielded and frame.task is not None,
                msgspec.msgpack.encode(frame.variables),
            )
            for key, (position, frame, has_yielded) in self._away.items()
        ]
        self._database.executemany("INSERT INTO suspensions VALUES (?, ?, ?, NULL, ?, ?, ?)", rows)
        self._away, self._returns = {}, []


def suspended_frames(database: sqlite3.Connection, code: Code, chunk: int, fresh_start: int) -> list[Frame]:
    """The frames of this code that are away when the chunk begins. They have their variables, but no callers.

    One that never comes back counts only if it is in a task, which its loop keeps alive.
    """
    query = """
        SELECT frame, left_at, variables FROM suspensions
        WHERE code = ?1 AND left_at BETWEEN ?3 AND ?2 - 1 AND (back >= ?2 OR back IS NULL AND is_in_task)
    """
    return [
        Frame(Resumed(frame=number, code=code.record.code), position, code, None, _decode_variables(variables))
        for number, position, variables in database.execute(query, [code.key, chunk, fresh_start])
    ]


def comes_back_later(database: sqlite3.Connection, process: int, number: int, position: int) -> bool:
    """Whether the frame that left at this position comes back in a later chunk."""
    query = "SELECT back FROM suspensions WHERE process = ? AND frame = ? AND left_at = ?"
    row = database.execute(query, [process, number, position]).fetchone()
    return row is not None and row[0] is not None
