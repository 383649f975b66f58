"""Tells whether a value has changed, in place too, without running any of its code."""

from __future__ import annotations

from _operator import is_
from gc import get_referents
from itertools import compress
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, GeneratorType, MethodType, ModuleType

from .attributes import MISSING, class_mro, full_class_name, instance_dict, is_a, stored_attributes
from .containers import container_base, entries, is_being_sorted, size
from .summaries import summarise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ATOMS = frozenset(map(id, (int, str, bytes, bool, type(None))))
_NUMBERS = frozenset(map(id, (float, complex)))
_LEAVES = _ATOMS | _NUMBERS
# These are compared by identity: through them everything can be reached.
_OPAQUE = (type, ModuleType, FunctionType, BuiltinFunctionType, MethodType, CodeType, FrameType, GeneratorType)
_BUFFERS = ("bytearray", "array.array", "numpy.ndarray")
_SHARED_INFRASTRUCTURE = ("logging.Logger", "threading.Thread", "asyncio.events.AbstractEventLoop", "_io._IOBase")
_MOST_BUFFER_BYTES = 1 << 24
DEEPEST = 8
MOST_ITEMS = 200_000


class Fingerprint:
    """A hash of the contents that a value reaches, which keeps none of them alive.

    `is_partial` says that the value has more than MOST_ITEMS parts or DEEPEST levels, past which only sizes count.
    """

    def __init__(self, value: object, holders: list[Any] | None = None) -> None:
        self.is_partial = False
        self.is_in_flux = False
        self._room = MOST_ITEMS
        self._seen: dict[int, int] = {}
        # Collects the objects that could change in place.
        self._holders = [] if holders is None else holders
        self.buffers: list[Any] = []
        self.digest = self._digest(value, 0)

    def _digest(self, value: Any, depth: int) -> int:
        kind = id(type(value))
        if kind in _LEAVES:  # hash(-1) is hash(-2), and a NaN hashes by its address.
            return hash((kind, value, value == -1) if kind in _ATOMS else (kind, repr(value)))
        if is_a(value, _OPAQUE) and not (depth == 0 and is_a(value, (type, ModuleType))):
            return id(value)
        if id(value) in self._seen:
            return self._seen[id(value)]
        self._seen[id(value)] = len(self._seen)
        base = container_base(value)
        count = size(value, base) if base else 0
        self.is_in_flux = self.is_in_flux or is_being_sorted(value)
        if depth >= DEEPEST or self._room <= 0:
            self.is_partial = True
            return hash((kind, count))
        parts: list[Any] = [kind, count]
        if base is None:
            names = [full_class_name(each) for each in class_mro(type(value))]
            if any(name in _SHARED_INFRASTRUCTURE for name in names) and "_io.StringIO" not in names:
                return id(value)
            if any(name in _BUFFERS for name in names):
                self.buffers.append(value)
                parts.append(buffer_digest(value))
            else:
                parts.append(self._inner_value(value, depth))
        attributes = {} if type(value) is base else stored_attributes(value)
        items = [*(entries(value, base, 0, self._room) if base else ()), *attributes.items()]
        self.is_partial = self.is_partial or count > self._room
        self._room -= len(items) + 1
        if count <= MOST_ITEMS:
            own = None if type(value) is base else instance_dict(value)
            self._holders += [value] if own is None else [value, own]
        else:
            self.buffers.append(value)
        digests = [
            (0 if key is MISSING else self._digest(key, depth + 1), self._digest(item, depth + 1))
            for key, item in items
        ]
        self._seen[id(value)] = digest = hash(
            (*parts, frozenset(digests) if base in (set, frozenset) else tuple(digests))
        )
        return digest

    def _inner_value(self, value: Any, depth: int) -> object:
        """What a C type holds that is no attribute: a date's fields, or the number in an `int` subclass."""
        for base in (int, float, str, bytes):
            if is_a(value, base):
                return base.__repr__(value)
        summary = summarise(value, lambda part: str(self._digest(part, depth + 1)))
        if summary is None and instance_dict(value) is None and not stored_attributes(value):
            return id(value)
        return summary


def buffer_digest(value: Any) -> int:
    """For what is too large or too raw to compare item by item: a container's size, or a hash of a buffer's bytes."""
    base = container_base(value)
    if base is not None:
        return size(value, base)
    try:
        with memoryview(value) as view:
            return hash((view.shape, view.tobytes() if view.nbytes <= _MOST_BUFFER_BYTES else None))
    except (TypeError, ValueError, BufferError):
        return 0


class Snapshot:
    """A fingerprint with a quick test: while every part holds the very same objects, nothing has changed."""

    def __init__(self, value: object) -> None:
        self.value = value
        self._holders: list[Any] = []
        self.fingerprint = Fingerprint(value, self._holders)
        self._dicts = list(compress(self._holders, [is_a(each, dict) for each in self._holders]))
        self._parts = self._current_parts()
        self._buffers = list(map(buffer_digest, self.fingerprint.buffers))

    def _current_parts(self) -> list[Any]:
        parts = get_referents(*self._holders)
        for each in self._dicts:  # The collector skips string keys, and values kept inside an instance.
            parts += dict.keys(each)
            parts += dict.values(each)
        return parts

    def is_untouched(self, value: object) -> bool:
        if value is not self.value:
            return False
        if not self._holders and not self._buffers:
            return True
        parts = self._current_parts()
        is_same = len(parts) == len(self._parts) and all(map(is_, parts, self._parts))
        return is_same and self._buffers == list(map(buffer_digest, self.fingerprint.buffers))
