"""Summaries of NumPy's and pandas's values.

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
_MOST_NAMES = 50
# A frame with few columns shows their first values, and a wider one only their names.
_FEW_COLUMNS, _FEW_ROWS = 4, 4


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


def _masked(items: list[Any], mask: object, mark: str) -> list[Any]:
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


def _numpy_array(value: Any, base: Any, show: Show) -> str:
    plain = plain_array(value)
    items = _masked(first_items(plain, _SAMPLE), stored_attribute(value, "_mask", None), "--")
    shown: Any = Sample.of(items, plain.size)
    if 0 < plain.size <= _SAMPLE:
        for length in reversed(plain.shape):
            items = [items[start : start + length] for start in range(0, len(items), length)]
        shown = items[0]
    return f"{type_name(value)}(shape={plain.shape}, dtype={dtype_name(plain.dtype)}, {show(shown)})"


def _numpy_number(value: Any, base: Any, show: Show) -> str:
    return f"np.{type_name(value)}({show(first_items(base.__array__(value), 1)[0])})"


def _column(data: Any, count: int) -> tuple[list[Any], int, str]:
    """The first items, the length and the name of the type, for an index or any of pandas's arrays."""
    if base_named(data, "ndarray"):
        return first_items(plain_array(data), count), plain_array(data).size, dtype_name(plain_array(data).dtype)
    if base_named(data, "RangeIndex"):
        return list(pandas_field(data, "_range")[:count]), len(pandas_field(data, "_range")), "int64"
    if base_named(data, "MultiIndex"):
        codes, levels = (list.copy(pandas_field(data, name)) for name in ("_codes", "_levels"))
        return list(zip(*map(_decoded, codes, levels, [count] * len(codes)))), plain_array(codes[0]).size, "object"
    if base_named(data, "Index"):
        return _column(pandas_field(data, "_data"), count)
    if base_named(data, "BaseMaskedArray"):
        items, length, name = _column(pandas_field(data, "_data"), count)
        return _masked(items, pandas_field(data, "_mask"), "<NA>"), length, f"nullable {name}"
    if base_named(data, "Categorical"):
        codes = pandas_field(data, "_ndarray")
        return (
            _decoded(codes, pandas_field(pandas_field(data, "_dtype"), "_categories"), count),
            plain_array(codes).size,
            "category",
        )
    if base_named(data, "IntervalArray"):
        (lefts, length, _), (rights, _, _) = (_column(pandas_field(data, name), count) for name in ("_left", "_right"))
        closed = pandas_field(pandas_field(data, "_dtype"), "_closed")
        return [_interval_of(left, right, closed) for left, right in zip(lefts, rights)], length, "interval"
    if base_named(data, "ArrowExtensionArray"):
        arrow = pandas_field(data, "_pa_array")
        return arrow.slice(0, count).to_pylist(), len(arrow), f"{arrow.type}[pyarrow]"
    if base_named(data, "NDArrayBacked") and not base_named(data, "PeriodArray"):
        items, length, name = _column(pandas_field(data, "_ndarray"), count)
        return items, length, f"{name} as UTC" if base_named(pandas_field(data, "_dtype"), "DatetimeTZDtype") else name
    raise TypeError(type_name(data))


def _values(data: Any, count: int) -> tuple[Any, str]:
    """An array whose items cannot be read stands for them."""
    try:
        items, length, dtype = _column(data, count)
    except TypeError:
        return Verbatim(f"<{type_name(data)}>"), "?"
    return Sample.of(items, length), dtype


def _decoded(codes: Any, categories: Any, count: int) -> list[Any]:
    numbers = plain_array(codes)[:count].tolist()
    known = _column(categories, min(max(numbers, default=0) + 1, 1000))[0]
    return [Verbatim("NaN" if n < 0 else f"<code {n}>") if not 0 <= n < len(known) else known[n] for n in numbers]


def _interval_of(left: object, right: object, closed: str) -> Any:
    opening, closing = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
    return Sample([(MISSING, left), (MISSING, right)], 2, opening + closing)


def _interval(value: Any, base: Any, show: Show) -> str:
    left, right, closed = (pandas_field(value, name) for name in ("left", "right", "closed"))
    return f"Interval{show(_interval_of(left, right, closed))}"


def _pandas_array(value: Any, base: Any, show: Show) -> str:
    items, length, dtype = _column(value, _SAMPLE)
    return f"{type_name(value)}(dtype={dtype}, {show(Sample.of(items, length))})"


def _series(value: Any, base: Any, show: Show) -> str:
    manager, name = pandas_field(value, "_mgr"), stored_attribute(value, "_name", None)
    values, dtype = _values(pandas_field(pandas_field(manager, "blocks")[0], "values"), _SAMPLE)
    index = pandas_field(manager, "axes")[0]
    numbers = stored_attribute(index, "_range", None)
    is_numbered = type(numbers) is range and (numbers.start, numbers.step) == (0, 1)
    labels = "" if is_numbered else f", index={show(_values(index, _FEW_ROWS)[0])}"
    return f"{type_name(value)}({'' if name is None else f'name={show(name)}, '}dtype={dtype}, {show(values)}{labels})"


def _data_frame(value: Any, base: Any, show: Show) -> str:
    manager = pandas_field(value, "_mgr")
    columns, index = pandas_field(manager, "axes")
    names, width, _ = _column(columns, _MOST_NAMES)
    start = f"{type_name(value)}(shape=({_column(index, 0)[1]}, {width})"
    if width > _FEW_COLUMNS:
        return f"{start}, columns={show(Sample.of(names, width))})"
    found = [_values(data, _FEW_ROWS)[0] for data in frame_columns(manager)]
    return f"{start}, {show(Sample(list(zip(names, found)), width, '{}'))})"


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
    return _column(index, count)[0]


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
    "numpy.ndarray": _numpy_array,
    "numpy.generic": _numpy_number,
    "numpy.dtype": lambda value, base, show: f"dtype({dtype_name(value)})",
    "numpy.ufunc": lambda value, base, show: f"<ufunc {value.__name__}>",
    **dict.fromkeys(("pandas.core.frame.DataFrame", "pandas.DataFrame"), _data_frame),
    **dict.fromkeys(("pandas.core.series.Series", "pandas.Series"), _series),
    **dict.fromkeys(("pandas.core.indexes.base.Index", "pandas.Index"), _pandas_array),
    **dict.fromkeys(("pandas.core.arrays.base.ExtensionArray", "pandas.api.extensions.ExtensionArray"), _pandas_array),
    **dict.fromkeys(("pandas._libs.interval.Interval", "pandas.Interval"), _interval),
    "pandas._libs.tslibs.nattype._NaT": lambda value, base, show: "NaT",
    "pandas._libs.missing.C_NAType": lambda value, base, show: "<NA>",
    "pandas._libs.tslibs.period._Period": _compiled_repr,
    "pandas._libs.tslibs.timedeltas._Timedelta": _compiled_repr,
    "pandas._libs.tslibs.timestamps._Timestamp": _timestamp,
}
