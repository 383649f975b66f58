"""Compares recorded values by content, and finds the objects that a value holds."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from langdebug.traces.format.records import Encoded, Item
from langdebug.traces.values.model import Object, Opaque, View

# A lock's text names its owner by the address of that thread.
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}|(?<= owner=)[0-9]{6,}")
# The summaries of these types leave values out without marking where.
_SUMMARISED_TYPES = ("DataFrame", "memoryview")
_MOST_REACHED = 10_000


def is_only_summarised(value: Object | Opaque) -> bool:
    """Whether the trace has too little of it to tell it from another, such as the first cells of an array."""
    raw = value.raw
    if raw.digest is not None or raw.defines is not None:
        return False
    if isinstance(raw, Encoded) and raw.text is None:  # A long or masked string.
        return True
    return raw.text is not None and ("…" in raw.text or raw.type in _SUMMARISED_TYPES)


def is_in_part(value: Object | Opaque) -> bool:
    """Whether two such values could look alike in the trace and still differ, leaving aside what they hold."""
    is_cut = isinstance(value, Object) and not value.is_whole and value.raw.digest is None
    return is_cut or is_only_summarised(value)


def differs(
    one: Any,
    other: Any,
    ignores_addresses: bool = False,
    is_settled: Callable[[Object, Object], bool] | None = None,
    in_part: list[Object | Opaque] | None = None,
) -> bool:
    """Whether the trace shows a difference. Values that it holds only in part are added to `in_part`.

    `is_settled` is asked about each pair of objects, and may say that there is no need to look inside them.
    """
    pending, seen = [(one, other)], set()
    while pending:
        one, other = pending.pop()
        if isinstance(one, Object) and isinstance(other, Object):
            if (one.number, other.number) in seen or (is_settled is not None and is_settled(one, other)):
                continue
            seen.add((one.number, other.number))
            if in_part is not None:
                in_part += filter(is_in_part, (one, other))
            if "unknown" not in (one.shape, other.shape):
                if (one.type, one.shape, one.length) != (other.type, other.shape, other.length):
                    return True
                pending += [(one.raw.text, other.raw.text), *_digests(one, other)]
                pending += _paired_parts(one, other, ignores_addresses, in_part)
        elif isinstance(one, Opaque) and isinstance(other, Opaque):
            if in_part is not None and is_in_part(one):
                in_part.append(one)
            ours, theirs = ((each.type, each.length, each.head, each.points) for each in (one.raw, other.raw))
            pending += [(ours, theirs), (one.raw.text, other.raw.text), *_digests(one, other)]
        elif type(one) is not type(other):
            return True
        elif type(one) in (tuple, list, dict) and len(one) == len(other):
            pending += zip(*((each.items() if type(each) is dict else each) for each in (one, other)), strict=True)
        elif type(one) is float:
            pending.append((repr(one), repr(other)))
        elif one != other and not (
            ignores_addresses and type(one) is str and _ADDRESS.sub("", one) == _ADDRESS.sub("", other)
        ):
            return True
    return False


def _digests(one: Object | Opaque, other: Object | Opaque) -> list[tuple[str, str]]:
    return [(one.raw.digest, other.raw.digest)] if one.raw.digest and other.raw.digest else []


def _paired_parts(
    one: Object, other: Object, is_across_runs: bool, in_part: list[Object | Opaque] | None
) -> Iterable[tuple[Any, Any]]:
    if one.shape not in ("set", "frozenset"):
        far = [] if one.is_whole and other.is_whole else [*one.raw_far_items().keys() & other.raw_far_items().keys()]
        return [
            *zip(one.parts(), other.parts(), strict=False),
            *((one.far_item(key), other.far_item(key)) for key in far),
        ]
    # A set's order follows its members' hashes, which vary from run to run, so only plain members can be matched up.
    plain = [[part for part in each.items if not isinstance(part, Object | Opaque)] for each in (one, other)]
    if one.is_whole and other.is_whole and len(plain[0]) == one.length:
        return [(sorted(plain[0], key=repr), sorted(plain[1], key=repr))]
    if not is_across_runs:
        return zip(one.items, other.items, strict=False)
    if in_part is not None:
        in_part.append(one)
    return [(sorted(plain[0], key=repr), sorted(plain[1], key=repr))] if one.is_whole and other.is_whole else []


def references_in(items: Iterable[Item]) -> Iterator[int]:
    """The numbers of the objects among some items and their keys."""
    for item in items:
        for part in item if type(item) is tuple else (item,):
            if type(part) is Encoded and part.ref is not None:
                yield part.ref


def objects_in(value: Any) -> list[int]:
    """The number of the object that a value is, or of those in a container that an expression made."""
    if type(value) in (tuple, list, dict):
        return [number for each in (value.values() if type(value) is dict else value) for number in objects_in(each)]
    return [value.number] if isinstance(value, Object) else []


class Reach:
    """Some objects and those that they hold at any depth, nearest first up to a limit.

    `is_whole` is false if the limit was met, or if the trace has any of them only in part.
    """

    def __init__(self, limit: int = _MOST_REACHED) -> None:
        self.numbers: set[int] = set()
        self.is_whole = True
        self._limit = limit

    def extend(self, view: View, roots: Iterable[int]) -> list[int]:
        """Takes in more objects, and gives the numbers of all that are new."""
        pending, added = deque(roots), []
        while pending:
            number = pending.popleft()
            if number in self.numbers:
                continue
            if len(self.numbers) >= self._limit:
                self.is_whole = False
                break
            self.numbers.add(number)
            added.append(number)
            found = Object(view, number)
            self.is_whole = self.is_whole and not is_in_part(found)
            pending += references_in([*found.raw_items(), *found.raw_far_items().values()])
        return added
