"""The items of built-in containers and their subclasses, read through the built-in type so that no override runs."""

from __future__ import annotations

from _collections import OrderedDict, deque  # type: ignore[import-not-found]
from gc import get_referents
from itertools import islice, repeat

from .attributes import MISSING, is_a

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MappingProxy = type(vars(type))
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_BASES = (list, dict, tuple, set, frozenset, deque, *_VIEWS)
CONTAINERS = frozenset(map(id, _BASES))
_PLAIN_KEYS = frozenset(map(id, (str, int, bytes, float, bool, type(None))))


class Verbatim(str):
    """Text that a summary has made, to be shown without quotes."""


class Sample:
    """The first `entries` of a collection with `total` of them."""

    def __init__(self, entries: list[tuple[Any, Any]], total: int, brackets: str) -> None:
        self.entries = entries
        self.total = total
        self.brackets = brackets

    @classmethod
    def of(cls, items: list[Any], total: int) -> Sample:
        return cls([(MISSING, item) for item in items], total, "[]")


class Prefixed:
    """A value that is shown with a text before it."""

    def __init__(self, prefix: str, value: object) -> None:
        self.prefix = prefix
        self.value = value


class View:
    """Stands for a part of a value that is no object itself, such as a table's row. See `parts.py`."""

    def __init__(self, kind: str, text: Callable[[Callable[[object], str]], str], parts: Any) -> None:
        self.kind = kind
        self.text = text
        self.parts = parts


def container_base(value: object) -> type | None:
    for base in _BASES:
        if is_a(value, base):
            return base if base not in _VIEWS or type(value) is base else None
    return _MappingProxy if type(value) is _MappingProxy and is_a(get_referents(value)[0], dict) else None


def is_mapping(base: type) -> bool:
    return base is dict or base is _MappingProxy


def mapping_of(value: Any) -> dict[Any, Any]:
    mapping: dict[Any, Any] = get_referents(value)[0] if type(value) is _MappingProxy else value
    return mapping


def size(value: Any, base: Any) -> int:
    count: int = dict.__len__(mapping_of(value)) if is_mapping(base) else base.__len__(value)
    return count


def is_being_sorted(value: object) -> bool:
    """`list.sort` takes the items away while it works, and marks that by a capacity of -1."""
    return type(value) is list and not value and value.__sizeof__() < list.__basicsize__


def is_plain(key: object) -> bool:
    """Whether hashing and comparing it runs only the interpreter's own code."""
    return id(type(key)) in _PLAIN_KEYS or (type(key) is tuple and len(key) < 20 and all(map(is_plain, key)))


def entries(value: Any, base: Any, start: int, count: int) -> list[tuple[Any, Any]]:
    """Pairs of key and item. The key is MISSING outside a mapping."""
    if is_mapping(base):
        mapping = mapping_of(value)
        pairs = list(islice(dict.items(mapping), start, start + count))
        # An OrderedDict has an order of its own, but following it hashes the keys.
        if is_a(mapping, OrderedDict) and all(map(is_plain, islice(dict.keys(mapping), 10_000))):
            return list(islice(OrderedDict.items(mapping), start, start + count))
        return pairs
    if base is list or base is tuple:
        return list(zip(repeat(MISSING), base.__getitem__(value, slice(start, start + count))))
    return list(zip(repeat(MISSING), islice(base.__iter__(value), start, start + count)))
