"""Folds the rows of a loop, in bounded memory."""

from collections import Counter
from collections.abc import Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item")

_FIRST_ROUNDS = 2


class LoopFolder(Generic[Item]):
    """Keeps every item while there are at most `room`. Past that, it keeps the first two and the last of each key."""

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

    def kept(self) -> list[tuple[int, Item]]:
        """The items in order, each with the number that were left out just before it."""
        if self.total <= self._room:
            return [(0, item) for item in self._all]
        items = self._firsts | dict(self._lasts.values())
        indexes = sorted(items)
        return [(index - before - 1, items[index]) for before, index in zip([-1, *indexes], indexes, strict=False)]
