"""Reads NumPy's and pandas's arrays, and sums up their single values. `tables.py` builds on this.

They are read from what the objects store, through the libraries' compiled types. pandas's Python methods are slow, fill
its caches, and can be overridden.
"""

from __future__ import annotations

from types import GetSetDescriptorType

from .attributes import (
    MISSING,
    class_attribute,
    class_module,
    class_mro,
    class_name,
    full_class_name,
    stored_attribute,
    type_name,
)
from .containers import Sample, Verbatim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # Describes one part of a value.
    Show = Callable[[object], str]
    # Takes a value, the well-known class that it is an instance of, and a `Show`.
    Summary = Callable[[Any, Any, Show], "str | None"]

_SAMPLE = 16


def base_named(value: object, name: str) -> Any:
    """The class of this name that the value is an instance of, or None. A class that is dying has no bases."""
    return next((base for base in class_mro(type(value)) or () if class_name(base) == name), None)


def pandas_field(value: object, name: str) -> Any:
    """A stored attribute, or a field of one of pandas's Cython types."""
    getter = class_attribute(type(value), name)
    is_compiled = type(getter) is GetSetDescriptorType and full_class_name(getter.__objclass__).startswith("pandas.")
    found = getter.__get__(value) if is_compiled else stored_attribute(value, name)
    if found is MISSING:
        raise AttributeError(name)
    return found


def plain_array(array: object) -> Any:
    """A view of the same memory as an exact `ndarray`, because a subclass's hooks would run on slicing."""
    base = base_named(array, "ndarray")
    return base.view(array, base)


def first_items(array: Any, count: int) -> list[Any]:
    """The first items in flat order. Times and short floats come as text, since Python values would distort them."""
    head = array.flat[:count]
    is_text = head.dtype.kind in "mM" or (head.dtype.kind == "f" and head.dtype.itemsize != 8)
    items: list[Any] = head.astype("U64").tolist() if is_text else head.tolist()
    if head.dtype.kind == "M":
        items = [text.removesuffix(".000000000").removesuffix(".000000") for text in items]
    return list(map(Verbatim, items)) if is_text else items


def masked(items: list[Any], mask: object, mark: str) -> list[Any]:
    if base_named(mask, "ndarray") is None:
        return items
    flags = plain_array(mask).flat[: len(items)].tolist()
    return [Verbatim(mark) if flag is True else item for item, flag in zip(items, flags)]


def dtype_name(dtype: Any) -> str:
    """Such as `float64`. It is put together here, because a dtype's `name` and `str()` run Python code."""
    if dtype.kind in "SU":
        return str(dtype.str)
    unit = "".join(dtype.str.partition("[")[1:])
    return class_name(dtype.type).rstrip("_") + unit


def _numpy_number(value: Any, base: Any, show: Show) -> str:
    return f"np.{type_name(value)}({show(first_items(base.__array__(value), 1)[0])})"


def column_items(data: Any, count: int, start: int = 0) -> tuple[list[Any], int, str]:
    """Some items, the length and the name of the type, for an index or any of pandas's arrays. Else TypeError."""

    def inner(name: str) -> tuple[list[Any], int, str]:
        return column_items(pandas_field(data, name), count, start)

    if base_named(data, "ndarray"):
        array = plain_array(data)
        return first_items(array[start:], count), array.size, dtype_name(array.dtype)
    if base_named(data, "RangeIndex"):
        return list(pandas_field(data, "_range")[start : start + count]), len(pandas_field(data, "_range")), "int64"
    if base_named(data, "MultiIndex"):
        codes, levels = (list.copy(pandas_field(data, name)) for name in ("_codes", "_levels"))
        decoded = [_decoded(plain_array(each)[start : start + count], level) for each, level in zip(codes, levels)]
        return list(zip(*decoded)), plain_array(codes[0]).size, "object"
    if base_named(data, "Index"):
        return inner("_data")
    if base_named(data, "BaseMaskedArray"):
        items, length, name = inner("_data")
        return masked(items, plain_array(pandas_field(data, "_mask"))[start:], "<NA>"), length, f"nullable {name}"
    if base_named(data, "Categorical"):
        numbers = plain_array(pandas_field(data, "_ndarray"))
        categories = pandas_field(pandas_field(data, "_dtype"), "_categories")
        return _decoded(numbers[start : start + count], categories), numbers.size, "category"
    if base_named(data, "IntervalArray"):
        (lefts, length, _), (rights, _, _) = inner("_left"), inner("_right")
        closed = pandas_field(pandas_field(data, "_dtype"), "_closed")
        return [_interval_of(left, right, closed) for left, right in zip(lefts, rights)], length, "interval"
    if base_named(data, "ArrowExtensionArray"):
        arrow = pandas_field(data, "_pa_array")
        return arrow.slice(start, count).to_pylist(), len(arrow), f"{arrow.type}[pyarrow]"
    if base_named(data, "NDArrayBacked") and not base_named(data, "PeriodArray"):
        items, length, name = inner("_ndarray")
        return items, length, f"{name} as UTC" if base_named(pandas_field(data, "_dtype"), "DatetimeTZDtype") else name
    raise TypeError(type_name(data))


def _decoded(codes: Any, categories: Any) -> list[Any]:
    return [Verbatim("NaN") if code < 0 else column_items(categories, 1, code)[0][0] for code in codes.tolist()]


def _interval_of(left: object, right: object, closed: str) -> Any:
    opening, closing = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
    return Sample([(MISSING, left), (MISSING, right)], 2, opening + closing)


def _interval(value: Any, base: Any, show: Show) -> str:
    left, right, closed = (pandas_field(value, name) for name in ("left", "right", "closed"))
    return f"Interval{show(_interval_of(left, right, closed))}"


def _pandas_array(value: Any, base: Any, show: Show) -> str:
    items, length, dtype = column_items(value, _SAMPLE)
    return f"{type_name(value)}(dtype={dtype}, {show(Sample.of(items, length))})"


def frame_columns(manager: object) -> list[Any]:
    """The array of each column of a data frame, in order. pandas keeps columns of one type together in a block."""
    found = {}
    for block in pandas_field(manager, "blocks"):
        data = pandas_field(block, "values")
        # Only NumPy's own arrays and those of times hold several columns.
        rows = data if base_named(data, "ndarray") else _two_dimensional(data)
        for row, place in enumerate(pandas_field(pandas_field(block, "_mgr_locs"), "as_array").tolist()):
            found[place] = data if rows is None else plain_array(rows)[row]
    return [found[place] for place in range(len(found))]


def index_labels(index: object, count: int) -> list[Any]:
    """The first labels of one of pandas's indexes."""
    return column_items(index, count)[0]


def _two_dimensional(data: Any) -> Any:
    is_backed = base_named(data, "NDArrayBacked") and not base_named(data, "PeriodArray")
    return (
        pandas_field(data, "_ndarray") if is_backed and plain_array(pandas_field(data, "_ndarray")).ndim == 2 else None
    )


def _compiled_repr(value: Any, base: Any, show: Show) -> str:
    text: str = base.__repr__(value)
    return text


def _timestamp(value: Any, base: Any, show: Show) -> str:
    """Its `repr` asks the time zone, which may be the program's own."""
    zone = stored_attribute(value, "tzinfo", None)
    if class_module(type(zone)).partition(".")[0] in ("builtins", "datetime", "zoneinfo", "pytz", "dateutil"):
        return _compiled_repr(value, base, show)
    return f"<{type_name(value)} in {show(zone)}>"


SUMMARIES: dict[str, Summary] = {
    "numpy.generic": _numpy_number,
    "numpy.dtype": lambda value, base, show: f"dtype({dtype_name(value)})",
    "numpy.ufunc": lambda value, base, show: f"<ufunc {value.__name__}>",
    **dict.fromkeys(("pandas.core.indexes.base.Index", "pandas.Index"), _pandas_array),
    **dict.fromkeys(("pandas.core.arrays.base.ExtensionArray", "pandas.api.extensions.ExtensionArray"), _pandas_array),
    **dict.fromkeys(("pandas._libs.interval.Interval", "pandas.Interval"), _interval),
    "pandas._libs.tslibs.nattype._NaT": lambda value, base, show: "NaT",
    "pandas._libs.missing.C_NAType": lambda value, base, show: "<NA>",
    "pandas._libs.tslibs.period._Period": _compiled_repr,
    "pandas._libs.tslibs.timedeltas._Timedelta": _compiled_repr,
    "pandas._libs.tslibs.timestamps._Timestamp": _timestamp,
}
