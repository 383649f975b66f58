"""A copy of a watched value, from which it can be told what has changed inside it.

The copy is shallow at each level: for every object that the value reaches there is a `Contents`, which lists the
object's parts. Two snapshots are compared by walking both at once, so a part that was replaced by an equal one does
not count as a change.
"""

from __future__ import annotations

from _operator import is_not
from itertools import compress, count
from marshal import dumps

from ...program.paths import attribute_path, item_path
from ...values.attributes import MISSING, full_class_name, type_name
from ...values.containers import Sample, is_being_sorted, is_plain
from ...values.content_reader import ContentReader
from ...values.contents import LEAVES, PLAIN_FORMAT, branch_places
from ...values.fingerprint import DEEPEST, MOST_ITEMS, MOST_MEGABYTES, MOST_OBJECTS, thorough_room
from ...values.formatting import describe
from .guard import Guard, are_same

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ...values.contents import Cells, Contents

    # A path, and what stood there before and stands there now. MISSING is for an item that came or went.
    Pair = tuple[str, Any, Any]
    # A path, and the old and the new text.
    Difference = tuple[str, "str | None", "str | None"]

# A lock inside a watched object is taken and released all the time, which is not what the watch is for.
_LOCKS = ("_thread.lock", "_thread.RLock")
_MOST_NAMED_TYPES = 4
_PART_LIMIT = 80
_COMPARED_AT_ONCE = 4096


class Snapshot:
    """It keeps all that it has read alive. `guard` holds for as long as none of that has been touched."""

    def __init__(self, value: object) -> None:
        self.value = value
        self.guard = guard = Guard()
        # By id, for each object that has been read.
        self.contents: dict[int, Contents] = {}
        # Whether a list was being sorted, and so seemed empty.
        self.is_in_flux = False
        self._is_cut = False
        # The guard takes each object just before it is read, so a change by another thread cannot fall between the two.
        reader = ContentReader(thorough_room(), lambda holder: guard.add_holder(holder, MOST_ITEMS))
        level = [] if value is MISSING or id(type(value)) in LEAVES else [value]
        for depth in range(DEEPEST + 1):
            following: list[object] = []
            for each in level:
                is_wanted = id(each) not in self.contents and reader.has_contents(each, is_root=depth == 0)
                if is_wanted and not (depth and full_class_name(type(each)) in _LOCKS):
                    if depth < DEEPEST and reader.room.objects > 0:
                        following += self._read(reader, each)
                    else:
                        self._is_cut = True
            level = following

    def _read(self, reader: ContentReader, value: object) -> list[object]:
        """Gives the parts that may hold others."""
        contents = self.contents[id(value)] = reader.read(value)
        self.is_in_flux = self.is_in_flux or is_being_sorted(value)
        self._is_cut = self._is_cut or contents.is_cut
        cells = contents.cells
        if (cells is not None and not self.guard.add_bytes(cells.owner, cells.data)) or contents.needs_rereading:
            self.guard.add_test(lambda: _reads_the_same(contents))
        parts = [*contents.fields.values(), *contents.items, *(contents.keys or ())]
        return [parts[place] for place in branch_places(parts)]

    def unseen(self) -> str | None:
        """In words, the changes that comparing snapshots would miss."""
        kinds = list({type_name(each.value): None for each in self.contents.values() if each.is_hidden})
        notes = []
        if kinds:
            named = ", ".join(kinds[:_MOST_NAMED_TYPES]) + (" and others" if kinds[_MOST_NAMED_TYPES:] else "")
            notes.append(f"Changes inside {named} are not seen, because C code keeps that state.")
        if self._is_cut:
            limits = (
                f"{DEEPEST} levels, {MOST_OBJECTS:,} objects, {MOST_ITEMS:,} items or {MOST_MEGABYTES} MB of arrays"
            )
            notes.append(f"Changes past {limits} are not seen.")
        return " ".join(notes) or None


def _reads_the_same(was: Contents) -> bool:
    reader = ContentReader(thorough_room())
    if not reader.has_contents(was.value, is_root=True):
        return False
    now = reader.read(was.value)
    is_same_data = (was.cells and was.cells.data) == (now.cells and now.cells.data)
    return is_same_data and (was.label, was.size) == (now.label, now.size) and all(map(_is_equal, was.items, now.items))


def differences(before: Snapshot, after: Snapshot, path: str) -> Iterator[Difference]:
    """The innermost parts that differ. The values themselves are called `path`."""
    pending: list[Iterator[Pair]] = [iter([(path, before.value, after.value)])]
    compared: set[tuple[int, int]] = set()
    while pending:
        pair = next(pending[-1], None)
        if pair is None:
            pending.pop()
            continue
        path, old, new = pair
        was, now = before.contents.get(id(old)), after.contents.get(id(new))
        if was is None or now is None or was.kind is not now.kind or (was.is_hidden and old is not new):
            if not _is_equal(old, new):
                yield path, _text(old), _text(new)
        elif (id(old), id(new)) not in compared:
            compared.add((id(old), id(new)))
            if was.label != now.label:
                yield (path, was.label, now.label) if old is new else (path, _text(old), _text(new))
            else:
                pending.append(_part_pairs(was, now, path))


def _text(value: object) -> str | None:
    return None if value is MISSING else describe(value, _PART_LIMIT)


def _is_equal(old: Any, new: Any) -> bool:
    """For values that have no contents. Floats go by their bytes, so that NaN equals NaN."""
    if old is new or type(old) is not type(new) or id(type(old)) not in LEAVES:
        return old is new
    return dumps(old, PLAIN_FORMAT) == dumps(new, PLAIN_FORMAT) if type(old) in (float, complex) else bool(old == new)


def _part_pairs(was: Contents, now: Contents, path: str) -> Iterator[Pair]:
    """Matches up the parts of two objects, leaving out most of those that are plainly the same."""
    for step in {**was.fields, **now.fields}:
        is_odd_name = step.startswith(".") and not step[1:].isidentifier() and not step.endswith("].values")
        part_path = attribute_path(path, step[1:]) if is_odd_name else path + step
        yield part_path, was.fields.get(step, MISSING), now.fields.get(step, MISSING)
    if was.is_cut or now.is_cut:
        yield f"len({path})", was.size, now.size
    if was.cells and now.cells and not now.has_items_in_cells:
        yield from _cell_pairs(was.cells, now.cells, now.shape, path)
    elif was.keys is not None and now.keys is not None:
        yield from _entry_pairs(was, now, path)
    elif now.base is set or now.base is frozenset:
        yield from _member_pairs(was, now, path)
    else:
        yield from _item_pairs(was, now, path)


def _index_path(path: str, shape: tuple[int, ...], place: int) -> str:
    """`place` counts in row-major order."""
    index = []
    for length in reversed(shape[1:]):
        place, position = divmod(place, length)
        index.append(position)
    return f"{path}[{', '.join(map(str, [place, *reversed(index)]))}]"


def _cell_pairs(old: Cells, new: Cells, shape: tuple[int, ...], path: str) -> Iterator[Pair]:
    width, longest = new.cell_bytes, max(len(old.data), len(new.data))
    for start in range(0, longest, _COMPARED_AT_ONCE * width):
        end = min(start + _COMPARED_AT_ONCE * width, longest)
        for offset in range(start, end, width) if old.data[start:end] != new.data[start:end] else ():
            if old.data[offset : offset + width] != new.data[offset : offset + width]:
                before, after = (
                    each.value_at(offset // width) if offset < len(each.data) else MISSING for each in (old, new)
                )
                yield _index_path(path, shape, offset // width), before, after


def _places_to_compare(old: list[Any], new: list[Any]) -> list[int]:
    """Where two lists have other objects, or objects that may have changed inside."""
    branches = branch_places(new[: len(old)])
    return sorted({*compress(count(), map(is_not, old, new)), *branches})


def _item_pairs(was: Contents, now: Contents, path: str) -> Iterator[Pair]:
    """Items are matched by position, except that those after an insertion or a removal are matched from the end."""

    def path_at(place: int) -> str:
        return item_path(path, now.base, place, MISSING) if now.base else _index_path(path, now.shape, place)

    old, new, is_whole = was.items, now.items, not (was.is_cut or now.is_cut)
    if now.label is not None and now.cells is None:  # These are what a summary is made of, which no path leads to.
        yield from ((path, *pair) for pair in zip(old, new))
        return
    shortest = min(len(old), len(new))
    shifted = 0
    if len(old) != len(new) and is_whole:
        same_start = next(compress(count(), map(is_not, old, new)), shortest)
        same_end = next(compress(count(), map(is_not, reversed(old), reversed(new))), shortest)
        shifted = min(same_end, shortest - same_start)
    kept = shortest - shifted
    for place in _places_to_compare(old[:kept], new[:kept]):
        yield path_at(place), old[place], new[place]
    if is_whole:
        yield from ((path_at(place), old[place], MISSING) for place in range(kept, len(old) - shifted))
        yield from ((path_at(place), MISSING, new[place]) for place in range(kept, len(new) - shifted))
        for place in branch_places(new[len(new) - shifted :]):
            item = new[len(new) - shifted + place]
            yield path_at(len(new) - shifted + place), item, item


def _places_by_key(keys: list[Any]) -> dict[object, int]:
    """Hashing a key could run the program's code, so only plain ones go by value."""
    return {(id(type(key)), key) if is_plain(key) else id(key): place for place, key in enumerate(keys)}


def _entry_pairs(was: Contents, now: Contents, path: str) -> Iterator[Pair]:
    old_keys, new_keys = was.keys or [], now.keys or []
    # Most changes leave the keys as they were, or add or remove some at the end.
    kept = next(compress(count(), map(is_not, old_keys, new_keys)), min(len(old_keys), len(new_keys)))
    for place in _places_to_compare(was.items[:kept], now.items[:kept]):
        yield item_path(path, now.base, place, new_keys[place]), was.items[place], now.items[place]
    for place in branch_places(new_keys[:kept]):
        yield f"list({path})[{place}]", new_keys[place], new_keys[place]
    old_places, new_places = _places_by_key(old_keys[kept:]), _places_by_key(new_keys[kept:])
    for key in {**old_places, **new_places}:
        old, new = (None if key not in places else kept + places[key] for places in (old_places, new_places))
        if new is not None and (old is not None or not was.is_cut):
            before = MISSING if old is None else was.items[old]
            yield item_path(path, now.base, new, new_keys[new]), before, now.items[new]
        elif old is not None and not now.is_cut:
            yield item_path(path, now.base, old, old_keys[old]), was.items[old], MISSING
    if old_places.keys() == new_places.keys() and list(old_places) != list(new_places):
        old_order, new_order = (Sample.of(keys[:_PART_LIMIT], len(keys)) for keys in (old_keys, new_keys))
        yield f"list({path})", old_order, new_order


def _member_pairs(was: Contents, now: Contents, path: str) -> Iterator[Pair]:
    """A member of a set has no path, so one that came or went is given under the set's own."""
    if not are_same(was.items, now.items) and not (was.is_cut or now.is_cut):
        old, new = _places_by_key(was.items), _places_by_key(now.items)
        yield from ((f"a member of {path}", was.items[place], MISSING) for key, place in old.items() if key not in new)
        yield from ((f"a member of {path}", MISSING, now.items[place]) for key, place in new.items() if key not in old)
    for place in branch_places(now.items):
        yield f"list({path})[{place}]", now.items[place], now.items[place]
