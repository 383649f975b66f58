"""Tells whether a value has changed, in place too, without running any of its code or keeping it alive."""

from __future__ import annotations

from marshal import dumps

from .containers import container_base, size
from .content_reader import ContentReader
from .contents import LEAVES, PLAIN_FORMAT, Room

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .contents import Contents

# The limits of a thorough comparison, such as a watch makes.
DEEPEST = 8
MOST_OBJECTS = 200_000
MOST_ITEMS = 2_000_000
MOST_MEGABYTES = 256

_NUMBERS = frozenset(map(id, (int, float, complex, bool, type(None))))
_TEXTS = frozenset([id(str)])
# Below this many, hashing values one by one is as quick as finding out that they are all alike.
_FEW = 8


def thorough_room() -> Room:
    """The room for a comparison that may take about a second."""
    return Room(MOST_OBJECTS, MOST_ITEMS, MOST_MEGABYTES << 20)


def leaf_digest(value: Any) -> int:
    """Numbers go by their bytes, because hash(-1) is hash(-2), and a NaN hashes by its address."""
    kind = id(type(value))
    return hash((kind, dumps(value, PLAIN_FORMAT) if kind in _NUMBERS else value))


class Fingerprint:
    """A hash of all that a value reaches. If two differ, the value has changed.

    If they are the same it has not, unless `is_partial`: the value was deeper than DEEPEST or larger than the room, and
    past that only sizes count. `is_hidden` says that a part of it is of a C type whose state cannot be read.
    """

    def __init__(self, value: object, room: Room | None = None) -> None:
        self.is_partial = False
        self.is_hidden = False
        self._reader = ContentReader(room or thorough_room())
        # By id: the object, which keeps that id its own, and its digest.
        self._seen: dict[int, tuple[object, int]] = {}
        self.digest = self._digest(value, 0)
        del self._seen, self._reader

    def _digest(self, value: Any, depth: int) -> int:
        kind = id(type(value))
        if kind in LEAVES:
            return leaf_digest(value)
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        if not self._reader.has_contents(value, is_root=depth == 0):
            return id(value)
        if depth >= DEEPEST or self._reader.room.objects <= 0:
            self.is_partial = True
            base = container_base(value)
            return hash((kind, size(value, base) if base else 0))
        self._seen[id(value)] = value, len(self._seen)  # A cycle comes back to this.
        contents = self._reader.read(value)
        self.is_partial = self.is_partial or contents.is_cut
        self.is_hidden = self.is_hidden or contents.is_hidden
        digest = hash((kind, id(value) if contents.is_hidden else 0, self._digest_contents(contents, depth + 1)))
        self._seen[id(value)] = value, digest
        return digest

    def _digest_contents(self, contents: Contents, depth: int) -> int:
        if contents.base is set or contents.base is frozenset:
            items = hash(frozenset([self._digest(item, depth) for item in contents.items]))
        else:
            items = self._digest_all(contents.items, depth)
        keys = self._digest_all(contents.keys or [], depth)
        fields = tuple([(step, self._digest(part, depth)) for step, part in contents.fields.items()])
        data = None if contents.cells is None or contents.has_items_in_cells else contents.cells.data
        return hash((contents.size, contents.label, keys, items, fields, data))

    def _digest_all(self, values: list[Any], depth: int) -> int:
        if len(values) > _FEW:
            kinds = set(map(id, map(type, values)))
            if kinds <= _NUMBERS:
                return hash(dumps(values, PLAIN_FORMAT))
            if kinds <= _TEXTS:
                return hash(tuple(values))
        return hash(tuple([self._digest(value, depth) for value in values]))
