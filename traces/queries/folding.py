"""Folds a loop's rows in bounded memory."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from langdebug.protocol.wire import Json

Item = TypeVar("Item")

_FIRST_ROUNDS = 2


class Folder(Generic[Item]):
    """Keeps every item while they are at most `room`. Past that, the first two and the last of each key."""

    def __init__(self, room: int) -> None:
        self.total = 0
        self._room = room
        self._all: list[Item] = []
        self._counts: Counter[Hashable] = Counter()
        self._firsts: dict[int, Item] = {}
        self._lasts: dict[Hashable, tuple[int, Item]] = {}

    def add(self, key: Hashable, item: Item) -> None:
        if self.total < self._room:
            self._all.append(item)
        self._counts[key] += 1
        if self._counts[key] <= _FIRST_ROUNDS:
            self._firsts[self.total] = item
        self._lasts[key] = self.total, item
        self.total += 1

    def rows(self, row_of: Callable[[Item], Json]) -> list[Json]:
        """A row that follows some that were left out has their number as `skipped`."""
        if self.total <= self._room:
            return list(map(row_of, self._all))
        rows, expected = [], 0
        for index, item in sorted((self._firsts | dict(self._lasts.values())).items(), key=lambda pair: pair[0]):
            rows.append(row_of(item) | ({"skipped": index - expected} if index > expected else {}))
            expected = index + 1
        return rows
