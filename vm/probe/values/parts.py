"""What `inspect` lists for a value whose stored attributes are machinery: a table's columns and rows, or a record.

A column or a row is no object of the program's. A `View` stands for it, under a path that `eval` understands too.
"""

from __future__ import annotations

from .arrays import base_named, first_items, plain_array
from .attributes import MISSING
from .containers import Sample, View, is_plain
from .records import record_of
from .tables import column_of, column_text, columns_of, index_of, is_polars

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .arrays import Show
    from .tables import Column

    # Gives the items from a position on, as many as are asked for.
    Items = Callable[[int, int], list[Any]]


class Parts:
    """`fields` are reached as attributes and `keyed` by their keys. After those come `length` items by position.

    `by_position` is what stands before the position in a path, such as `.iloc`. `labels` name those items.
    """

    def __init__(
        self,
        fields: dict[str, Any] | None = None,
        keyed: list[tuple[Any, Any]] | None = None,
        length: int = 0,
        items: Items = lambda start, count: [],
        by_position: str = "",
        labels: Column | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        self.fields = fields or {}
        self.keyed = keyed or []
        self.length = length
        self.items = items
        self.by_position = by_position
        self.labels = labels
        self.shape = shape
        # Under `.iloc`: what `[..., 0]` and so on reach.
        self.columns: list[Any] = []

    @property
    def count(self) -> int:
        return len(self.fields) + len(self.keyed) + self.length

    def attribute(self, name: str) -> Any:
        """MISSING if there is none."""
        if self.by_position == f".{name}":
            by_place = Parts(length=self.length, items=self.items)
            by_place.columns = [item for _, item in self.keyed]
            return View(name, lambda show: f"{self.length} rows", by_place)
        return self.fields.get(name, MISSING)

    def item(self, key: object) -> Any:
        """MISSING if there is none."""
        for own, item in self.keyed:
            if own is key or (is_plain(own) and is_plain(key) and own == key):
                return item
        if type(key) is tuple and len(key) == 2 and key[0] is ... and type(key[1]) is int:
            return self.columns[key[1]] if 0 <= key[1] < len(self.columns) else MISSING
        if type(key) is int and not self.by_position and -self.length <= key < self.length:
            return self.items(key % self.length, 1)[0]
        return MISSING


def parts_of(value: Any) -> Parts | None:
    """None for a value whose stored attributes and built-in items say it all."""
    if type(value) is View:
        parts: Parts = value.parts
        return parts
    try:
        return _table_parts(value) or _array_parts(value) or _record_parts(value)
    except (AttributeError, TypeError, ValueError, LookupError):  # It only has the name, or is half built.
        return None


def _record_parts(value: object) -> Parts | None:
    record = record_of(value)
    if record is None:
        return None
    if not record.is_list:
        return Parts(record.fields, record.items)
    items = [item for _, item in record.items]
    return Parts(record.fields, length=len(items), items=lambda start, count: items[start : start + count])


def _array_parts(value: object) -> Parts | None:
    base = base_named(value, "ndarray")
    if base is None or type(value) is not base or not plain_array(value).ndim:
        return None
    array = plain_array(value)

    def items(start: int, count: int) -> list[Any]:
        rows = array[start : start + count]
        return first_items(rows, count) if array.ndim == 1 else list(rows)

    return Parts(length=len(array), items=items, shape=array.shape)


def _table_parts(value: object) -> Parts | None:
    column, table = column_of(value), columns_of(value)
    if column is None and table is None:
        return None
    labels, by_position = index_of(value), "" if is_polars(value) else ".iloc"

    def column_parts(column: Column) -> Parts:
        return Parts(None, None, column.length, column.items, by_position, labels, (column.length,))

    def column_view(column: Column) -> View:
        return View("Series", lambda show: f"Series({column_text(column, show)})", column_parts(column))

    if table is None:
        return None if column is None else column_parts(column)
    columns, height = table

    def rows(start: int, count: int) -> list[Any]:
        names = [each.name for each in columns]
        return [_row_view(list(zip(names, cells))) for cells in zip(*(each.items(start, count) for each in columns))]

    keyed = [(each.name, column_view(each)) for each in columns]
    return Parts(None, keyed, height if columns else 0, rows, by_position, labels, (height, len(columns)))


def _row_view(cells: list[tuple[Any, Any]]) -> View:
    def text(show: Show) -> str:
        return show(Sample(cells, len(cells), "{}"))

    return View("row", text, Parts(keyed=cells))
