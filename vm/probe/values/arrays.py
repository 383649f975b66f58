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
    from typing import Any

    from .summaries import Show, Summary

_SAMPLE = 16
_MOST_NAMES = 50
# A frame with few columns shows their first values, and a wider one only their names.
_FEW_COLUMNS, _FEW_ROWS = 4, 4


def _base_named(value: object, name: str) -> Any:
    return next((base for base in class_mro(type(value)) if class_name(base) == name), None)


def _field(value: object, name: str) -> Any:
    """A stored attribute, or a field of one of pandas's Cython types."""
    getter = class_attribute(type(value), name)
    is_compiled = type(getter) is GetSetDescriptorType and full_class_name(getter.__objclass__).startswith("pandas.")
    found = getter.__get__(value) if is_compiled else stored_attribute(value, name)
    if found is MISSING:
        raise AttributeError(name)
    return found


def _plain(array: object) -> Any:
    """A subclass's hooks would run on slicing."""
    base = _base_named(array, "ndarray")
    return base.view(array, base)


def _items(array: Any, count: int) -> list[Any]:
    """The first few, flat. As Python values, times would be bare integers, and short floats would gain digits."""
    head = array.flat[:count]
    is_text = head.dtype.kind in "mM" or (head.dtype.kind == "f" and head.dtype.itemsize != 8)
    items: list[Any] = head.astype("U64").tolist() if is_text else head.tolist()
    if head.dtype.kind == "M":
        items = [text.removesuffix(".000000000").removesuffix(".000000") for text in items]
    return list(map(Verbatim, items)) if is_text else items


def _masked(items: list[Any], mask: object, mark: str) -> list[Any]:
    if _base_named(mask, "ndarray") is None:
        return items
    flags = _plain(mask).flat[: len(items)].tolist()
    return [Verbatim(mark) if flag is True else item for item, flag in zip(items, flags)]


def _dtype_name(dtype: Any) -> str:
    """Its `name` and `str()` are Python code."""
    if dtype.kind in "SU":
        return str(dtype.str)
    unit = "".join(dtype.str.partition("[")[1:])
    return class_name(dtype.type).rstrip("_") + unit


def _numpy_array(value: Any, base: Any, show: Show) -> str:
    plain = _plain(value)
    items = _masked(_items(plain, _SAMPLE), stored_attribute(value, "_mask", None), "--")
    shown: Any = Sample.of(items, plain.size)
    if 0 < plain.size <= _SAMPLE:
        for length in reversed(plain.shape):
            items = [items[start : start + length] for start in range(0, len(items), length)]
        shown = items[0]
    return f"{type_name(value)}(shape={plain.shape}, dtype={_dtype_name(plain.dtype)}, {show(shown)})"


def _numpy_number(value: Any, base: Any, show: Show) -> str:
    return f"np.{type_name(value)}({show(_items(base.__array__(value), 1)[0])})"


def _column(data: Any, count: int) -> tuple[list[Any], int, str]:
    """The first items, the length and the name of the type, for an index or any of pandas's arrays."""
    if _base_named(data, "ndarray"):
        return _items(_plain(data), count), _plain(data).size, _dtype_name(_plain(data).dtype)
    if _base_named(data, "RangeIndex"):
        return list(_field(data, "_range")[:count]), len(_field(data, "_range")), "int64"
    if _base_named(data, "MultiIndex"):
        codes, levels = (list.copy(_field(data, name)) for name in ("_codes", "_levels"))
        return list(zip(*map(_decoded, codes, levels, [count] * len(codes)))), _plain(codes[0]).size, "object"
    if _base_named(data, "Index"):
        return _column(_field(data, "_data"), count)
    if _base_named(data, "BaseMaskedArray"):
        items, length, name = _column(_field(data, "_data"), count)
        return _masked(items, _field(data, "_mask"), "<NA>"), length, f"nullable {name}"
    if _base_named(data, "Categorical"):
        codes = _field(data, "_ndarray")
        return _decoded(codes, _field(_field(data, "_dtype"), "_categories"), count), _plain(codes).size, "category"
    if _base_named(data, "IntervalArray"):
        (lefts, length, _), (rights, _, _) = (_column(_field(data, name), count) for name in ("_left", "_right"))
        closed = _field(_field(data, "_dtype"), "_closed")
        return [_interval_of(left, right, closed) for left, right in zip(lefts, rights)], length, "interval"
    if _base_named(data, "ArrowExtensionArray"):
        arrow = _field(data, "_pa_array")
        return arrow.slice(0, count).to_pylist(), len(arrow), f"{arrow.type}[pyarrow]"
    if _base_named(data, "NDArrayBacked") and not _base_named(data, "PeriodArray"):
        items, length, name = _column(_field(data, "_ndarray"), count)
        return items, length, f"{name} as UTC" if _base_named(_field(data, "_dtype"), "DatetimeTZDtype") else name
    raise TypeError(type_name(data))


def _values(data: Any, count: int) -> tuple[Any, str]:
    """An array whose items cannot be read stands for them."""
    try:
        items, length, dtype = _column(data, count)
    except TypeError:
        return Verbatim(f"<{type_name(data)}>"), "?"
    return Sample.of(items, length), dtype


def _decoded(codes: Any, categories: Any, count: int) -> list[Any]:
    numbers = _plain(codes)[:count].tolist()
    known = _column(categories, min(max(numbers, default=0) + 1, 1000))[0]
    return [Verbatim("NaN" if n < 0 else f"<code {n}>") if not 0 <= n < len(known) else known[n] for n in numbers]


def _interval_of(left: object, right: object, closed: str) -> Any:
    opening, closing = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
    return Sample([(MISSING, left), (MISSING, right)], 2, opening + closing)


def _interval(value: Any, base: Any, show: Show) -> str:
    return f"Interval{show(_interval_of(_field(value, 'left'), _field(value, 'right'), _field(value, 'closed')))}"


def _pandas_array(value: Any, base: Any, show: Show) -> str:
    items, length, dtype = _column(value, _SAMPLE)
    return f"{type_name(value)}(dtype={dtype}, {show(Sample.of(items, length))})"


def _series(value: Any, base: Any, show: Show) -> str:
    manager, name = _field(value, "_mgr"), stored_attribute(value, "_name", None)
    values, dtype = _values(_field(_field(manager, "blocks")[0], "values"), _SAMPLE)
    index = _field(manager, "axes")[0]
    numbers = stored_attribute(index, "_range", None)
    is_numbered = type(numbers) is range and (numbers.start, numbers.step) == (0, 1)
    labels = "" if is_numbered else f", index={show(_values(index, _FEW_ROWS)[0])}"
    return f"{type_name(value)}({'' if name is None else f'name={show(name)}, '}dtype={dtype}, {show(values)}{labels})"


def _data_frame(value: Any, base: Any, show: Show) -> str:
    manager = _field(value, "_mgr")
    columns, index = _field(manager, "axes")
    names, width, _ = _column(columns, _MOST_NAMES)
    start = f"{type_name(value)}(shape=({_column(index, 0)[1]}, {width})"
    if width > _FEW_COLUMNS:
        return f"{start}, columns={show(Sample.of(names, width))})"
    found = {}
    for block in _field(manager, "blocks"):
        data = _field(block, "values")
        for row, place in enumerate(_field(_field(block, "_mgr_locs"), "as_array").tolist()):
            # Only NumPy's own arrays and those of times hold several columns.
            rows = data if _base_named(data, "ndarray") else _two_dimensional(data)
            found[place] = _values(data if rows is None else _plain(rows)[row], _FEW_ROWS)[0]
    return f"{start}, {show(Sample([(name, found[place]) for place, name in enumerate(names)], width, '{}'))})"


def _two_dimensional(data: Any) -> Any:
    is_backed = _base_named(data, "NDArrayBacked") and not _base_named(data, "PeriodArray")
    return _field(data, "_ndarray") if is_backed and _plain(_field(data, "_ndarray")).ndim == 2 else None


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
    "numpy.dtype": lambda value, base, show: f"dtype({_dtype_name(value)})",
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
