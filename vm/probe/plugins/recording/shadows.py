"""The Python recorder's memory of what the trace says about each object, and the scan that finds what has changed.

After a scan, each object that the frame's variables and globals lead to is either exact in the trace or marked unknown.
"""

from __future__ import annotations

from _weakref import ref
from itertools import chain, islice, repeat
from types import CoroutineType, FunctionType, GeneratorType, ModuleType

from ...cpython.layout import EMPTY
from ...values.attributes import class_module, class_name, is_a
from .kinds import (
    DEFINITION,
    DICT,
    LIST,
    LONGEST_TEXT,
    MOST_BITS,
    MOST_ITEMS,
    NAMED,
    OPAQUE,
    TUPLE,
    UNCHANGING,
    fields,
    read_namespace,
    read_text,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .kinds import Kind, Kinds, Reading

# How much one scan reads: an object costs 4, and each item 1, or a quarter in a list or tuple.
SCAN_BUDGET = 4096
_OBJECT_COST = 4
# A longer string is not kept alive.
_LONGEST_KEPT = 1 << 16


class Seen:
    """When something was last compared: the count of events, and the position."""

    tick = position = 0


class Shadow(Seen):
    """An object as last written. `items` holds atoms and shadows, never the program's objects."""

    def __init__(self, number: int, address: int) -> None:
        self.number = number
        self.address = address
        self.type: ref[type] | None = None
        self.kind: Kind = (UNCHANGING, b"", False, read_text)
        # For an object that is shown as text: its last reading, which holds for as long as the witness is the same.
        self.reading: Reading | None = None
        self.witness: object = None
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
        self._of_types: dict[int, tuple[ref[type], Kind]] = {}
        self._numbers = 0
        # Whether arrays are read however long that takes.
        self.is_thorough = False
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
        if value is None or own is bool or own is float:
            return before if own is type(before) and value and value == before else value
        if (own is int and value.bit_length() <= MOST_BITS) or (
            (own is str or own is bytes) and len(value) <= LONGEST_TEXT
        ):
            return before if own is type(before) and value == before else value
        shadow = self._shadows.get(id(value))
        if shadow is None:
            self._numbers += 1
            shadow = self._shadows[id(value)] = Shadow(self._numbers, id(value))
        if shadow.type is None or shadow.type() is not own:
            shadow.type, shadow.kind = self._kind_of(value)
            shadow.label = shadow.items = shadow.reading = None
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
            reading = self._read(shadow, value) if budget > 0 else None
            if reading is None:
                if shadow.items is not None or shadow.label is None:
                    shadow.items, shadow.label = None, b""
                    entries.append(
                        b'{"id":%d,%s%s}' % (shadow.number, fields(type=class_name(type(value)), shape="unknown"), age)
                    )
                continue
            length, values, label = reading
            how = shadow.kind[0]
            budget -= _OBJECT_COST + (len(values) // 4 if how in (LIST, TUPLE) else len(values))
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
        width = 2 if shadow.kind[2] or label.endswith(b'"namespace"') else 1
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

    def _kind_of(self, value: object) -> tuple[ref[type], Kind]:
        known = self._of_types.get(id(type(value)))
        if known is None or known[0]() is not type(value):
            known = self._of_types[id(type(value))] = ref(type(value)), self._kinds.classify(value)
        return known

    def _read(self, shadow: Shadow, value: Any) -> Reading | None:
        """None for an array that there is no time for. Another object may have taken a dead one's address."""
        how, _, _, reader = shadow.kind
        if how in (LIST, TUPLE):
            base: Any = list if how == LIST else tuple
            return base.__len__(value), base.__getitem__(value, slice(MOST_ITEMS)), None
        if how == DICT:
            return dict.__len__(value), list(chain.from_iterable(islice(dict.items(value), MOST_ITEMS))), None
        if how == OPAQUE:
            return reader(value) if self._kinds.has_time() or self.is_thorough else None
        if how not in (UNCHANGING, NAMED, DEFINITION):
            return reader(value)
        witness = _witness_of(value)
        if shadow.reading is None or witness is None or witness is not shadow.witness:
            reading = reader(value)
            shadow.witness, shadow.reading = witness, (reading[0], [] if how == DEFINITION else reading[1], reading[2])
            return reading
        label = shadow.reading[2] or b""
        return read_namespace(value, label) if label.endswith(b'"namespace"') else shadow.reading


def _witness_of(value: Any) -> object:
    """What is the same object for as long as the value's text is the same, and may be kept. None if nothing is."""
    kind = type(value)
    if kind is FunctionType or kind is GeneratorType or kind is CoroutineType:
        return value.__qualname__
    if is_a(value, (type, ModuleType)):
        return ref(value)
    is_small = (kind is not str and kind is not bytes) or len(value) <= _LONGEST_KEPT
    is_plain = kind is str or kind is bytes or kind is int or class_module(kind) in ("datetime", "decimal", "re")
    return value if is_plain and is_small else None
