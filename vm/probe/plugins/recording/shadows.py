"""The Python recorder's memory of what the trace says about each object, and the scan that finds what has changed.

After a scan, each object that the frame's variables and globals lead to is either exact in the trace or marked unknown.
native/heap.c does the same.
"""

from __future__ import annotations

from itertools import chain, islice, repeat

from ...cpython.layout import EMPTY
from .kinds import ASK, ATOM, CELL, DICT, INSTANCE, LIST, MOST_ITEMS, TUPLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .kinds import Kind, Kinds, Reading

# How much one scan reads: an object costs 4, and each item 1, or a quarter in a list or tuple.
SCAN_BUDGET = 4096
_OBJECT_COST = 4
_CUSTOM_COST = 16


class Seen:
    """When something was last compared: the count of events, and the position."""

    tick = position = 0


class Shadow(Seen):
    """An object as last written. `items` holds atoms and shadows, never the program's objects."""

    def __init__(self, number: int, address: int) -> None:
        self.number = number
        self.address = address
        self.type: type | None = None
        self.kind: Kind = (ATOM, b"", False, None)
        self.label: bytes | None = None
        self.length = 0
        # None if the trace does not know them.
        self.items: list[Any] | None = None
        self.addresses: list[int] = []
        # Which of the items are shadows.
        self.objects: list[int] = []
        self.scan = 0
        # It has been seen under a secret name, so the strings in it are masked. A cell is one such case.
        self.is_secret = False


class Heap:
    def __init__(self, kinds: Kinds) -> None:
        self._kinds = kinds
        self._shadows: dict[int, Shadow] = {}
        self._numbers = 0
        self._queue: list[tuple[Shadow, Any]] = []
        self.scans = self.tick = self.position = 0

    def begin(self, position: int) -> None:
        self.scans += 1
        self.position = position
        self._queue = []

    def track(self, value: Any, before: Any) -> Any:
        """What stands for the value: `before` itself if that still does. An object is queued for comparison."""
        if value is before or value is EMPTY:
            return value
        own = type(value)
        is_comparable = own is type(before) and (own is int or own is str or own is bytes or (own is float and value))
        if is_comparable and value == before:
            return before
        shadow = self._shadows.get(id(value))
        if shadow is None or shadow.type is not own or shadow.kind[3] is not None:
            kind = self._kinds.of_type(value)
            if kind[0] == ASK:
                kind = self._kinds.of_value(value)
            if kind[0] == ATOM:
                return value
            if shadow is None:
                self._numbers += 1
                shadow = self._shadows[id(value)] = Shadow(self._numbers, id(value))
            if shadow.type is not own:
                shadow.type, shadow.kind, shadow.label, shadow.items = own, kind, None, None
                shadow.is_secret = False
        if shadow.scan != self.scans:
            shadow.scan = self.scans
            self._queue.append((shadow, value))
        return shadow

    def text(self, item: Any, is_secret: bool) -> bytes:
        if type(item) is not Shadow:
            return self._kinds.atom(item, is_secret)
        item.is_secret = item.is_secret or is_secret
        return b'{"ref":%d}' % item.number

    def age(self, seen: Seen) -> bytes:
        """Notes a comparison. For a change, says how long ago the last one was, if it was not at the last event."""
        is_late = seen.position and seen.tick < self.tick - 1
        age = self.position - seen.position
        seen.tick, seen.position = self.tick, self.position
        return b',"age":%d' % age if is_late else b""

    def compare_queued(self) -> list[bytes]:
        """The entries of `objects`. It goes breadth first, so that what is nearest to the frame is what is known."""
        entries, budget = [], SCAN_BUDGET
        for shadow, value in self._queue:
            age = self.age(shadow)
            if budget <= 0:
                if shadow.items is not None or shadow.label is None:
                    shadow.items, shadow.label = None, b""
                    entries.append(b'{"id":%d,%s%s}' % (shadow.number, self._kinds.unknown(value), age))
                continue
            length, values, label = _read(shadow.kind, value)
            how = shadow.kind[0]
            budget -= _OBJECT_COST + (len(values) // 4 if how in (LIST, TUPLE) else len(values))
            budget -= _CUSTOM_COST if shadow.kind[3] else 0
            old, label = shadow.items, label or shadow.kind[1]
            is_alike = length == shadow.length and label == shadow.label
            if old is not None and is_alike and list(map(id, values)) == shadow.addresses:
                for index in shadow.objects:
                    if self.track(values[index], EMPTY) is not old[index]:
                        break
                else:
                    continue
            items = list(map(self.track, values, chain(old or (), repeat(EMPTY))))
            change = self._change(shadow, old if label == shadow.label else None, items, length, label)
            if change:
                entries.append(b'{"id":%d,%s%s}' % (shadow.number, change, age))
                shadow.items, shadow.length, shadow.label = items, length, label
                shadow.addresses = [item.address if type(item) is Shadow else id(item) for item in items]
                shadow.objects = [index for index, item in enumerate(items) if type(item) is Shadow]
        self._queue = []
        return entries

    def _change(self, shadow: Shadow, old: list[Any] | None, new: list[Any], length: int, label: bytes) -> bytes:
        width = 2 if shadow.kind[2] else 1
        start, end = 0, len(new)
        if old is not None:
            shortest, kept = min(len(old), len(new)), 0
            while start < shortest and old[start] is new[start]:
                start += 1
            if start == len(old) == len(new) and length == shadow.length:
                return b""
            start -= start % width
            while kept < shortest - start and old[-1 - kept] is new[-1 - kept]:
                kept += 1
            kept -= kept % width
            end -= kept
            label = b'"at":%d,"drop":%d' % (start // width, (len(old) - kept - start) // width)
        if width == 1:
            texts = [self.text(item, shadow.is_secret) for item in new[start:end]]
        else:
            is_secret = self._kinds.is_secret
            texts = [
                b"[%s,%s]" % (self.text(key, False), self.text(item, type(key) is str and is_secret(key)))
                for key, item in zip(new[start:end:2], new[start + 1 : end : 2])
            ]
        return b'%s,"length":%d,"items":[%s]' % (label, length, b",".join(texts))

    def drop_unseen(self, first_scan: int) -> list[int]:
        """Forgets the objects that no scan has reached since `first_scan`, and gives their numbers."""
        dropped = [each for each in self._shadows.values() if each.scan < first_scan]
        for each in dropped:
            del self._shadows[each.address]
        return sorted(each.number for each in dropped)


def _read(kind: Kind, value: Any) -> Reading:
    how = kind[0]
    if how in (LIST, TUPLE):
        base: Any = list if how == LIST else tuple
        return base.__len__(value), base.__getitem__(value, slice(MOST_ITEMS)), None
    if how in (DICT, INSTANCE):
        pairs: Any = value if how == DICT else object.__getattribute__(value, "__dict__")
        return dict.__len__(pairs), list(chain.from_iterable(islice(dict.items(pairs), MOST_ITEMS))), None
    if how == CELL:
        try:
            return 1, [value.cell_contents], None
        except ValueError:
            return 0, [], None
    assert kind[3] is not None
    return kind[3](value)
