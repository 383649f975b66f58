"""The data frames and series of pandas and polars as columns, and the summaries of those and of NumPy's arrays."""

from __future__ import annotations

from .arrays import base_named, column_items, dtype_name, first_items, frame_columns, masked, pandas_field, plain_array
from .attributes import class_module, stored_attribute, type_name
from .containers import Prefixed, Sample, Verbatim
from .nulls import null_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .arrays import Show, Summary

_SAMPLE = 16
_MOST_NAMES = 50
# A frame with few columns shows their first values, and a wider one only their names and types.
_FEW_COLUMNS, _FEW_ROWS = 4, 4
# A summary is made at every pause, so it counts nulls only in this many cells. An object costs as much as a hundred.
_MOST_COUNTED, _OBJECT_COST = 2_000_000, 100


class Column:
    """One of pandas's arrays, or a polars series."""

    def __init__(self, name: object, data: Any) -> None:
        self.name = name
        self._data = data
        self._is_polars = type_name(data) == "PySeries"
        if self._is_polars:
            self.length, self.dtype = data.len(), type_name(data.dtype())
        else:
            try:
                _, self.length, self.dtype = column_items(data, 0)
            except TypeError:
                self.length, self.dtype = 0, f"<{type_name(data)}>"

    def items(self, start: int, count: int) -> list[Any]:
        if self._is_polars:
            return list(self._data.slice(start, count).to_list())
        return column_items(self._data, count, start)[0] if self.length else []

    @property
    def cost(self) -> int:
        """Of counting its nulls. polars keeps the count."""
        is_of_objects = self.dtype == "object"
        return 0 if self._is_polars else self.length * (_OBJECT_COST if is_of_objects else 1)

    def nulls(self) -> int | None:
        return self._data.null_count() if self._is_polars else null_count(self._data)

    def kind(self, nulls: int | None) -> str:
        """`float64`, or `float64(3 null)`."""
        return self.dtype if nulls == 0 else f"{self.dtype}({'?' if nulls is None else nulls} null)"

    def sample(self, count: int) -> Sample:
        return Sample.of(self.items(0, count), self.length)


def columns_of(value: object) -> tuple[list[Column], int] | None:
    """A data frame's columns and its number of rows. None for anything else."""
    if not base_named(value, "DataFrame"):
        return None
    native = stored_attribute(value, "_df", None)
    if type_name(native) == "PyDataFrame":
        return [Column(each.name(), each) for each in native.get_columns()], native.height()
    manager = pandas_field(value, "_mgr")
    names, index = pandas_field(manager, "axes")
    arrays = frame_columns(manager)
    return list(map(Column, column_items(names, len(arrays))[0], arrays)), Column(None, index).length


def column_of(value: object) -> Column | None:
    """A series as a column. None for anything else."""
    if not base_named(value, "Series"):
        return None
    native = stored_attribute(value, "_s", None)
    if type_name(native) == "PySeries":
        return Column(native.name(), native)
    block = pandas_field(pandas_field(value, "_mgr"), "blocks")[0]
    return Column(stored_attribute(value, "_name", None), pandas_field(block, "values"))


def index_of(value: object) -> Column | None:
    """The labels of the rows of pandas's frame or series, unless they only count from 0."""
    if is_polars(value):
        return None
    index = pandas_field(pandas_field(value, "_mgr"), "axes")[-1]
    numbers = stored_attribute(index, "_range", None)
    return None if type(numbers) is range and (numbers.start, numbers.step) == (0, 1) else Column(None, index)


def is_polars(value: object) -> bool:
    base = base_named(value, "DataFrame") or base_named(value, "Series")
    return class_module(base).startswith("polars")


def column_text(column: Column, show: Show, most_cost: float = float("inf")) -> str:
    """What goes between a series' parentheses."""
    nulls = column.nulls() if column.cost <= most_cost else None
    name = "" if column.name in (None, "") else f"name={show(column.name)}, "
    return f"{name}dtype={column.dtype}{_nulls_text(nulls)}, {show(column.sample(_SAMPLE))}"


def _nulls_text(nulls: int | None) -> str:
    return "" if nulls == 0 else f", nulls={'?' if nulls is None else nulls}"


def _series(value: Any, base: Any, show: Show) -> str | None:
    column, index = column_of(value), index_of(value)
    labels = "" if index is None else f", index={show(index.sample(_FEW_ROWS))}"
    return None if column is None else f"{type_name(value)}({column_text(column, show, _MOST_COUNTED)}{labels})"


def _data_frame(value: Any, base: Any, show: Show) -> str | None:
    columns, height = columns_of(value) or ([], 0)
    is_countable = sum(each.cost for each in columns) <= _MOST_COUNTED
    nulls = [each.nulls() if is_countable or not each.cost else None for each in columns]
    start = f"{type_name(value)}(shape=({height}, {len(columns)})"
    if len(columns) > _FEW_COLUMNS:
        start += _nulls_text(None if None in nulls else sum(filter(None, nulls)))
        # Where the total is unknown, saying so of each column too would only take room.
        cells: list[Any] = [Verbatim(each.kind(count or 0)) for each, count in zip(columns[:_MOST_NAMES], nulls)]
    else:
        cells = [Prefixed(each.kind(count), each.sample(_FEW_ROWS)) for each, count in zip(columns, nulls)]
    pairs = [(column.name, cell) for column, cell in zip(columns, cells)]
    return f"{start}, {show(Sample(pairs, len(columns), '{}'))})"


def _numpy_array(value: Any, base: Any, show: Show) -> str:
    plain = plain_array(value)
    items = masked(first_items(plain, _SAMPLE), stored_attribute(value, "_mask", None), "--")
    shown: Any = Sample.of(items, plain.size)
    if 0 < plain.size <= _SAMPLE:
        for length in reversed(plain.shape):
            items = [items[start : start + length] for start in range(0, len(items), length)]
        shown = items[0]
    is_countable = plain.size * (_OBJECT_COST if plain.dtype.hasobject else 1) <= _MOST_COUNTED
    # Few items are all in view, and integers cannot be null.
    is_plain = plain.size <= _SAMPLE or (plain.dtype.kind not in "fcmMO" and type(value) is base)
    nulls = _nulls_text(0 if is_plain else null_count(value) if is_countable else None)
    return f"{type_name(value)}(shape={plain.shape}, dtype={dtype_name(plain.dtype)}{nulls}, {show(shown)})"


SUMMARIES: dict[str, Summary] = {
    "numpy.ndarray": _numpy_array,
    **dict.fromkeys(("pandas.core.frame.DataFrame", "pandas.DataFrame"), _data_frame),
    **dict.fromkeys(("pandas.core.series.Series", "pandas.Series"), _series),
    **dict.fromkeys(("polars.dataframe.frame.DataFrame", "polars.DataFrame"), _data_frame),
    **dict.fromkeys(("polars.series.series.Series", "polars.Series"), _series),
}
