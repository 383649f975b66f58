"""`dump heap`: counts and bytes by type, their growth, and who holds the objects."""

from __future__ import annotations

import gc
import sys
from _collections import deque  # type: ignore[import-not-found]
from _operator import not_
from _struct import Struct
from itertools import chain, compress, count, islice
from types import FunctionType, MethodDescriptorType, ModuleType

from langdebug.protocol.rules.matching import is_match

from ...control.stacks import Selection
from ...errors import Refused
from ...values.attributes import (
    HAS_COLLECTOR_HEADER,
    class_dict,
    class_flags,
    class_mro,
    class_name,
    full_class_name,
    is_a,
    type_name,
)
from ...values.formatting import describe
from ..inspection import scope_of
from .heap_walk import CHUNK, Heap, can_hold, referents
from .holders import chains_to, holders_in, path_steps
from .native_memory import is_buffer, is_unmeasured, is_view
from .selection import page

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...control.run_state import RunState
    from .heap_walk import Level
    from .shapes import Dumped, DumpRequest, HeapObject, HeapType

    Group = tuple[Level, list[Any]]

_DEFAULT_ROWS = 15
_DEFAULT_SAMPLES = 5
_ROWS_WITH_HOLDERS = 6
# The holder shown for a type is the commonest among this many of its new objects.
_VOTERS = 9
_MOST_UNMEASURED = 5
# How many references may lie between a view, such as a data frame, and the buffers that it is counted as keeping.
_FARTHEST_BUFFER = 8
_LEADS_EVERYWHERE = (type, ModuleType, FunctionType)
_HEADER_BYTES = 16
_HAS_PREHEADER = (1 << 3 | 1 << 4) if sys.version_info >= (3, 11) else 0

_LARGE_BYTES = 1024
_LARGEST_KEPT = 1000
_RESIZABLE = (list, dict, set, bytearray, deque)


class _Census:
    """What a dump remembers of one type. Addresses keep nothing alive."""

    def __init__(self, groups: list[Group]) -> None:
        parts = [group[start : start + CHUNK] for _, group in groups for start in range(0, len(group), CHUNK)]
        self.addresses = [Struct(f"{len(part)}Q").pack(*map(id, part)) for part in parts]
        self.count = sum(map(len, parts))
        self.bytes = 0
        # A container can grow with no new object. By address: the size, the level and the place of the largest.
        largest: list[tuple[int, int, int, int]] = []
        for number, (_, group) in enumerate(groups):
            sizes = _sizes(group)
            self.bytes += sum(sizes) + _header_bytes(group)
            if is_a(group[0], _RESIZABLE):
                large = compress(count(), map(_LARGE_BYTES.__le__, sizes))
                largest += [(sizes[index], id(group[index]), number, index) for index in large]
        self.largest = {each[1]: each for each in sorted(largest, reverse=True)[:_LARGEST_KEPT]}


_previous: dict[str, _Census] = {}


def dump_heap(run: RunState, request: DumpRequest) -> Dumped:
    """Gives the totals by type, or samples of one type with `of`, or the holders of one value with `expr`."""
    target = [scope_of(Selection(run, request)).follow(request["expr"])] if request.get("expr") else []
    heap = Heap(run, gc.get_objects())
    by_type: dict[str, list[Group]] = {}
    for level in heap.levels:
        for group in level.groups.values():
            by_type.setdefault(full_class_name(type(group[0])).removeprefix("__main__."), []).append((level, group))
    if target:
        return {"objects": [_all_holders(heap, target[0])], **_unmeasured_field(target[0])}
    return _samples(heap, by_type, request) if request.get("of") else _totals(heap, by_type, request)


def _sizes(group: list[Any]) -> list[int]:
    """Never by a `__sizeof__` written in Python."""
    methods = (class_dict(base).get("__sizeof__") for base in class_mro(type(group[0])))
    try:
        return list(map(next(each for each in methods if type(each) is MethodDescriptorType), group))
    except (TypeError, ValueError):  # One that is closed or half built.
        return list(map(object.__sizeof__, group))


def _header_bytes(group: list[Any]) -> int:
    flags = class_flags(type(group[0]))
    return (bool(flags & HAS_COLLECTOR_HEADER) + bool(flags & _HAS_PREHEADER)) * _HEADER_BYTES * len(group)


def _bytes(group: list[Any]) -> int:
    """As `sys.getsizeof` counts."""
    return sum(_sizes(group)) + _header_bytes(group)


def _totals(heap: Heap, by_type: dict[str, list[Group]], request: DumpRequest) -> Dumped:
    now = {name: _Census(groups) for name, groups in by_type.items()}
    is_growth = bool(request.get("since") and _previous)
    old = dict(_previous) if is_growth else {}
    if request["remember"] and not request["start"]:  # Fetching a later page must not move the baseline.
        _previous.clear()
        _previous.update(now)
    nothing = _Census([])
    rows: list[HeapType] = []
    for name in {**old, **now}:
        before, after = old.get(name, nothing), now.get(name, nothing)
        if (before.count, before.bytes) != (after.count, after.bytes):
            rows.append({"name": name, "count": after.count - before.count, "bytes": after.bytes - before.bytes})
    reply: Dumped = {"total": {"count": sum(row["count"] for row in rows), "bytes": sum(row["bytes"] for row in rows)}}
    rows = sorted((row for row in rows if is_match(row["name"], request.get("match"))), key=lambda row: -row["bytes"])
    unmeasured = [row for row in rows if row["count"] > 0 and is_unmeasured(type(by_type[row["name"]][0][1][0]))]
    if unmeasured:
        reply["unmeasured"] = [row["name"] for row in unmeasured[:_MOST_UNMEASURED]]
    shown, cut = page(request, len(rows), "types", _DEFAULT_ROWS)
    if is_growth:
        growing = [row for row in rows[shown] if row["bytes"] > 0][:_ROWS_WITH_HOLDERS]
        voters = [_grown(by_type[row["name"]], old.get(row["name"], nothing), now[row["name"]]) for row in growing]
        chains = iter(chains_to(heap, list(chain.from_iterable(voters))))
        for row, group in zip(growing, voters):
            row["held_by"] = _commonest([path_steps(heap, each) for each in islice(chains, len(group))])
    elif request.get("since"):
        reply["message"] = "There is no earlier dump to compare with. This one is the baseline."
    return {**reply, "types": rows[shown], **cut}


def _grown(groups: list[Group], before: _Census, after: _Census) -> list[tuple[Level, Any]]:
    """The one container that accounts for most of a type's growth, or else some of its new objects."""
    for address, (size, _, number, index) in after.largest.items():
        if 2 * (size - before.largest.get(address, (0,))[0]) > after.bytes - before.bytes:
            is_known = address in before.largest or len(before.largest) < _LARGEST_KEPT
            if is_known:
                return [(groups[number][0], groups[number][1][index])]
    return _spread(_new_objects(groups, before.addresses), _VOTERS)


def _new_objects(groups: list[Group], old_addresses: list[bytes]) -> list[Group]:
    old = set(chain.from_iterable(memoryview(each).cast("Q") for each in old_addresses))
    return [(level, list(compress(group, map(not_, map(old.__contains__, map(id, group)))))) for level, group in groups]


def _spread(groups: list[Group], wanted: int) -> list[tuple[Level, Any]]:
    """Objects taken at even intervals."""
    total = sum(len(group) for _, group in groups)
    wanted = min(wanted, total)
    picks, passed = [(2 * number + 1) * total // (2 * wanted) for number in range(wanted)], 0
    found = []
    for level, group in groups:
        found += [(level, group[pick - passed]) for pick in picks if passed <= pick < passed + len(group)]
        passed += len(group)
    return found


def _commonest(paths: list[list[str] | None]) -> str | None:
    """One of the paths that differ only in their keys and indexes."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for steps in filter(None, paths):
        alike.setdefault(tuple(step for step in steps if not step.startswith("[")), []).append("".join(steps))
    return max(alike.values(), key=len)[0] if alike else None


def _samples(heap: Heap, by_type: dict[str, list[Group]], request: DumpRequest) -> Dumped:
    name = request["of"].removeprefix("__main__.").removeprefix("builtins.")
    groups = by_type.get(name) or [each for key in by_type if key.endswith(f".{name}") for each in by_type[key]]
    if not groups:
        classes = [
            each
            for kinds in by_type.values()
            for _, group in kinds
            if issubclass(type(group[0]), type)
            for each in group
        ]
        if not any(name in (class_name(each), full_class_name(each)) for each in classes):
            names = [key.rpartition(".")[2] for key in by_type]
            raise Refused("no_such_name", f"There is no type `{name}`.", "`dump heap` lists the types.", name, names)
    total = sum(len(group) for _, group in groups)
    rows, _ = page(request, total, "objects", _DEFAULT_SAMPLES)
    if request["start"]:
        samples = list(islice(((level, each) for level, group in groups for each in group), rows.start, rows.stop))
    else:
        samples = _spread(groups, rows.stop)
    objects = [_row(heap, each) for each in chains_to(heap, samples)]
    reply: Dumped = {"total": {"count": total, "bytes": sum(_bytes(group) for _, group in groups)}, "objects": objects}
    return {**reply, **_unmeasured_field(groups[0][1][0])} if groups else reply


def _unmeasured_field(value: object) -> Dumped:
    return {"unmeasured": [full_class_name(type(value))]} if is_unmeasured(type(value)) else {}


def _bytes_behind(view: object) -> int:
    """The size of the buffers that a view, a series or a data frame keeps alive."""
    seen, level, total = {id(view)}, [view], 0
    for _ in range(_FARTHEST_BUFFER):
        # What a buffer refers to is not part of it, and through a class or a function everything could be reached.
        holders = [each for each in level if can_hold(each) and (is_view(each) or not is_buffer(each))]
        found = {id(part): part for each in holders for part in referents([each]) if not is_a(part, _LEADS_EVERYWHERE)}
        level = [part for key, part in found.items() if key not in seen]
        seen.update(map(id, level))
        total += sum(_bytes([each]) for each in level if is_buffer(each))
    return total


def _row(heap: Heap, links: list[Any]) -> HeapObject:
    steps, value = path_steps(heap, links), links[-1]
    return {
        "value": describe(value),
        "value_type": type_name(value),
        "bytes": _bytes([value]),
        "keeps_bytes": _bytes_behind(value) if is_view(value) else 0,
        "held_by": "".join(steps) if steps else None,
    }


def _all_holders(heap: Heap, value: object) -> HeapObject:
    """Its shortest path is often the very one that was asked about, so the others matter as much."""
    holders = [(level, each) for level in heap.levels for each, _ in islice(holders_in(level, {id(value)}), _VOTERS)]
    holders = [(level, each) for level, each in holders if heap.root_names.get(id(each)) != ["sys.modules[…]"]]
    chains = sorted(([*each, value] for each in chains_to(heap, holders[: 2 * _VOTERS])), key=len)
    paths = [
        *heap.root_names.get(id(value), ()),
        *("".join(steps) for steps in (path_steps(heap, each) for each in chains) if steps),
    ]
    row = _row(heap, [value])
    row["held_by"], row["also_held_by"] = paths[0] if paths else None, paths[1:_VOTERS]
    row["more_holders"] = len(paths) > _VOTERS
    return row
