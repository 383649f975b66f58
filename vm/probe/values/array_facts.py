"""What a recording notes about an array, a series or a data frame, whose data it cannot hold in full."""

from __future__ import annotations

from _blake2 import blake2b
from marshal import dumps

from .arrays import base_named, frame_columns, index_labels, pandas_field
from .attributes import full_class_name
from .containers import is_plain
from .content_reader import ContentReader
from .contents import LEAVES, PLAIN_FORMAT, branch_places
from .fingerprint import DEEPEST, thorough_room
from .nulls import missing_flags

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypedDict

    class Gap(TypedDict):
        """The missing values of one column. `row` is where the first one is: a position, or an index for each axis."""

        column: str | int | None
        row: int | list[int]
        count: int


_DIGEST_BYTES = 8
_MOST_GAPS = 8


def digest(value: object) -> str | None:
    """A hash of all of a value's data, which is the same in any run with equal data. None if some cannot be read."""
    try:
        return _digest(value, ContentReader(thorough_room()), 0).hex()
    except _Unreadable:
        return None


class _Unreadable(Exception):
    pass


def _digest(value: Any, reader: ContentReader, depth: int) -> bytes:
    if id(type(value)) in LEAVES:
        return dumps(value, PLAIN_FORMAT)
    name = full_class_name(type(value))
    if not reader.has_contents(value, is_root=False):
        return name.encode()
    if depth >= DEEPEST or reader.room.objects <= 0:
        raise _Unreadable
    contents = reader.read(value)
    if contents.is_cut or contents.is_hidden:
        raise _Unreadable
    parts = [*contents.items, *(contents.keys or ()), *contents.fields.values()]
    for place in branch_places(parts):
        parts[place] = _digest(parts[place], reader, depth + 1)
    if contents.base is set or contents.base is frozenset:  # Their order differs from run to run.
        parts = sorted(dumps(part, PLAIN_FORMAT) for part in parts)
    hashed = blake2b(
        dumps((name, contents.label, list(contents.fields), parts), PLAIN_FORMAT), digest_size=_DIGEST_BYTES
    )
    if contents.cells is not None and not contents.has_items_in_cells:
        hashed.update(contents.cells.data)
    return hashed.digest()


def missing(value: object) -> list[Gap] | None:
    """Where NaN, None, NaT or NA first stands in the first columns that have one. None if that cannot be told."""
    try:
        gaps = (_gap(name, data) for name, data in _named_columns(value))
        return [gap for gap in gaps if gap is not None][:_MOST_GAPS]
    except (AttributeError, TypeError, ValueError, LookupError):  # It is too large, half built, or of another kind.
        return None


def _named_columns(value: object) -> list[tuple[str | int | None, Any]]:
    if base_named(value, "Series"):
        return [(None, pandas_field(pandas_field(pandas_field(value, "_mgr"), "blocks")[0], "values"))]
    if not base_named(value, "DataFrame"):
        return [(None, value)]
    manager = pandas_field(value, "_mgr")
    arrays = frame_columns(manager)
    labels = index_labels(pandas_field(manager, "axes")[0], len(arrays))
    names = [
        label if type(label) is str or type(label) is int else repr(label) if is_plain(label) else place
        for place, label in enumerate(labels)
    ]
    return list(zip(names, arrays))


def _gap(column: str | int | None, data: object) -> Gap | None:
    flags = missing_flags(data)
    if type(flags) is list:
        return {"column": column, "row": flags.index(True), "count": flags.count(True)} if any(flags) else None
    # The methods `sum` and `nonzero` would run Python code, or make an index for each cell.
    marks: bytes = b"" if flags is None else flags.tobytes()
    if 1 not in marks:
        return None
    place = marks.index(1)
    index: list[int] = []
    for length in reversed(flags.shape):
        place, position = divmod(place, length)
        index.insert(0, position)
    return {"column": column, "row": index[0] if len(index) == 1 else index, "count": marks.count(1)}
