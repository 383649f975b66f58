"""Reads the contents of NumPy's, pandas's and Arrow's values.

A data frame is read as its two indexes and one array for each column, whatever blocks pandas keeps them in. So the
caches that pandas fills, and its regrouping of blocks, never count as changes.
"""

from __future__ import annotations

from .arrays import base_named, dtype_name, first_items, frame_columns, index_labels, pandas_field, plain_array
from .attributes import stored_attribute, stored_attributes
from .containers import is_plain
from .contents import Cells

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .contents import Contents, Room

    # Is told of each object that leads to the contents, just before that object is read.
    Notice = Callable[[object], None]
    ReadContents = Callable[[Contents, Room, Notice], None]

_CACHES = ("_cache", "_item_cache", "_references", "_id")
# The fields of pandas's compiled types, which are not among an object's stored attributes.
_COMPILED_FIELDS = ("_ndarray", "_dtype")


def _read_array(contents: Contents, room: Room, notice: Notice) -> None:
    value = contents.value
    base, array = base_named(value, "ndarray"), plain_array(value)
    dtype = array.dtype
    contents.shape, contents.size = array.shape, array.size
    contents.label = f"shape={array.shape}, dtype={dtype_name(dtype)}"
    if type(value) is not base:
        _read_attributes(contents, room, notice)
    if not room.take_bytes(array.nbytes):
        contents.is_cut = True
        return

    def decode(data: bytes) -> object:
        return first_items(base(1, dtype, data), 1)[0]

    contents.cells = Cells(value if type(value) is base else array, array.tobytes(), dtype.itemsize, decode)
    if dtype.hasobject:  # The cells are only addresses.
        contents.items = array.flat[: room.take_items(array.size)].tolist()
        contents.is_cut = len(contents.items) < array.size
        contents.has_items_in_cells = True
        # NumPy's strings of any length live elsewhere, and are overwritten there.
        contents.needs_rereading = dtype.kind == "T"


def _read_attributes(contents: Contents, room: Room, notice: Notice) -> None:
    attributes = stored_attributes(contents.value)
    contents.fields.update((f".{name}", part) for name, part in attributes.items() if name not in _CACHES)


def _read_extension_array(contents: Contents, room: Room, notice: Notice) -> None:
    _read_attributes(contents, room, notice)
    if base_named(contents.value, "NDArrayBacked"):
        contents.fields.update((f".{name}", pandas_field(contents.value, name)) for name in _COMPILED_FIELDS)


def _read_index(contents: Contents, room: Room, notice: Notice) -> None:
    index = contents.value
    if base_named(index, "MultiIndex"):
        names = ("_codes", "_levels", "_names")
    else:
        names = ("_range" if base_named(index, "RangeIndex") else "_data", "_name")  # type: ignore[assignment]
    contents.fields.update((f".{name}", pandas_field(index, name)) for name in names)


def _manager_of(value: object, notice: Notice) -> Any:
    """The object in which a series or a data frame keeps its indexes and its blocks of data."""
    manager = pandas_field(value, "_mgr")
    notice(manager)
    notice(pandas_field(manager, "axes"))
    for block in pandas_field(manager, "blocks"):
        notice(block)
    return manager


def _read_series(contents: Contents, room: Room, notice: Notice) -> None:
    manager = _manager_of(contents.value, notice)
    contents.fields[".values"] = pandas_field(pandas_field(manager, "blocks")[0], "values")
    contents.fields[".index"] = pandas_field(manager, "axes")[0]
    contents.fields[".name"] = stored_attribute(contents.value, "_name", None)


def _read_data_frame(contents: Contents, room: Room, notice: Notice) -> None:
    manager = _manager_of(contents.value, notice)
    columns, index = pandas_field(manager, "axes")
    arrays = frame_columns(manager)
    try:
        names = index_labels(columns, len(arrays))
    except TypeError:  # An index of a kind that cannot be read.
        names = []
    for place, array in enumerate(arrays):
        step = f"[{names[place]!r}].values" if place < len(names) and is_plain(names[place]) else None
        contents.fields[f".iloc[:, {place}].values" if step is None or step in contents.fields else step] = array
    contents.fields.update({".columns": columns, ".index": index})


def _read_arrow_array(contents: Contents, room: Room, notice: Notice) -> None:
    """Arrow's arrays never change, but pandas replaces one to store a single item."""
    array: Any = contents.value
    contents.size = len(array)
    contents.items = array.slice(0, room.take_items(contents.size)).to_pylist()
    contents.is_cut = len(contents.items) < contents.size


READERS: dict[str, ReadContents] = {
    "numpy.ndarray": _read_array,
    "pyarrow.lib.ChunkedArray": _read_arrow_array,
    **dict.fromkeys(("pandas.core.frame.DataFrame", "pandas.DataFrame"), _read_data_frame),
    **dict.fromkeys(("pandas.core.series.Series", "pandas.Series"), _read_series),
    **dict.fromkeys(("pandas.core.indexes.base.Index", "pandas.Index"), _read_index),
    **dict.fromkeys(
        ("pandas.core.arrays.base.ExtensionArray", "pandas.api.extensions.ExtensionArray"), _read_extension_array
    ),
    **dict.fromkeys(
        ("pandas.core.dtypes.base.ExtensionDtype", "pandas.api.extensions.ExtensionDtype"), _read_attributes
    ),
}
