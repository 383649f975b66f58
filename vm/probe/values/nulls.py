"""Finds the missing values of an array: NaN, None, NaT and NA."""

from __future__ import annotations

from .arrays import base_named, pandas_field, plain_array
from .attributes import is_a, stored_attribute, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_CELLS = 50_000_000
# Objects are looked at one by one, in Python.
_MOST_OBJECT_CELLS = 200_000


def null_count(data: object) -> int | None:
    """None if they are too many to count, or the array is of a kind that cannot be read."""
    try:
        if base_named(data, "ArrowExtensionArray"):
            return int(pandas_field(data, "_pa_array").null_count)
        mask = stored_attribute(data, "_mask", None)
        flags = plain_array(mask) if base_named(mask, "ndarray") else missing_flags(data)
    except (AttributeError, TypeError, ValueError):
        return None
    return 0 if flags is None else flags.count(True) if type(flags) is list else flags.tobytes().count(1)


def missing_flags(data: Any) -> Any:
    """An array or a list that is true at each missing value. None for a type that has no such values.

    It raises ValueError for an array that is too large.
    """
    if base_named(data, "BaseMaskedArray"):
        return plain_array(pandas_field(data, "_mask"))
    if base_named(data, "Categorical"):
        return plain_array(pandas_field(data, "_ndarray")) < 0
    if base_named(data, "PeriodArray"):
        return missing_flags(plain_array(pandas_field(data, "_ndarray")).view("M8[ns]"))
    if base_named(data, "NDArrayBacked"):
        return missing_flags(pandas_field(data, "_ndarray"))
    if base_named(data, "ArrowExtensionArray"):
        arrow = pandas_field(data, "_pa_array")
        return _missing_among(arrow.slice(0, _MOST_OBJECT_CELLS + 1).to_pylist()) if arrow.null_count else None
    array = plain_array(data)
    if array.dtype.kind == "O" and array.ndim == 1:
        return _missing_among(array[: _MOST_OBJECT_CELLS + 1].tolist())
    if array.dtype.hasobject or array.size > _MOST_CELLS:
        raise ValueError
    return array != array if array.dtype.kind in "fcmM" else None


def _missing_among(items: list[Any]) -> list[bool]:
    if len(items) > _MOST_OBJECT_CELLS:
        raise ValueError
    return [
        type(item) is not str
        and (
            float.__ne__(item, item) if is_a(item, float) else item is None or type_name(item) in ("NAType", "NaTType")
        )
        for item in items
    ]
