"""Memory that the garbage collector does not lead to: what is behind an array's view, and what C libraries keep."""

from __future__ import annotations

import sys
from itertools import chain
from types import MethodDescriptorType

from ...values.arrays import base_named
from ...values.attributes import MISSING, class_attribute, class_dict, class_module, class_mro, full_class_name
from ...values.content_reader import has_native_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUFFERS = frozenset(("bytes", "bytearray", "array.array", "numpy.ndarray"))
# Of the standard library's C types, only these keep much memory without reporting it.
_STANDARD_HOARDERS = frozenset(("mmap.mmap", "_io.StringIO", "_ctypes._CData", "sqlite3.Connection"))
_STANDARD_MODULES = frozenset((*sys.builtin_module_names, *getattr(sys, "stdlib_module_names", ())))
# NumPy's arrays are counted in full, its other types are small, and pandas keeps its data in arrays.
_MEASURED_PACKAGES = ("numpy", "pandas")


def array_class(value: object) -> Any:
    """NumPy's `ndarray`, if the value is an instance of it."""
    base = base_named(value, "ndarray")
    return base if base is not None and class_module(base) == "numpy" else None


def base_of(array: object) -> object:
    """The object whose memory an array is a view of, or None."""
    return class_dict(array_class(array))["base"].__get__(array)


def held_by_arrays(arrays: list[Any]) -> list[Any]:
    """What arrays of one type keep alive: a view holds its base, and an array of objects holds its items."""
    kind = array_class(arrays[0])
    bases = list(map(class_dict(kind)["base"].__get__, arrays))
    dtypes = map(class_dict(kind)["dtype"].__get__, arrays)
    # A view's items are left to its base, or else they would be met twice.
    owners = [each for each, base, dtype in zip(arrays, bases, dtypes) if base is None and dtype.kind == "O"]
    items = chain.from_iterable(kind.view(each, kind).flat for each in owners)
    return [*(base for base in bases if base is not None), *items]


def is_buffer(value: object) -> bool:
    """Whether the value's own size includes the raw data that it owns."""
    return any(full_class_name(base) in _BUFFERS for base in class_mro(type(value)))


def is_view(value: object) -> bool:
    """Whether the value is a small object that stands for data kept in other objects."""
    is_pandas = any(class_module(base).partition(".")[0] == "pandas" for base in class_mro(type(value)))
    return is_pandas or type(value) is memoryview or (array_class(value) is not None and base_of(value) is not None)


def is_unmeasured(kind: type) -> bool:
    """Whether instances of a class may keep memory in C that their size leaves out."""
    bases = class_mro(kind)[:-1]
    if any(full_class_name(base) in _STANDARD_HOARDERS for base in bases):
        return True
    if any(type(class_dict(base).get("__sizeof__")) is MethodDescriptorType for base in bases):
        return False
    native = [base for base in bases if has_native_state(base)]
    if not native or any(class_attribute(kind, name) is not MISSING for name in ("__call__", "__get__")):
        return False
    package = class_module(native[-1]).partition(".")[0]
    return package not in _STANDARD_MODULES and package not in _MEASURED_PACKAGES and not package.startswith("_cython")
