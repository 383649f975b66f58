"""Raw memory and the interpreter's C functions, through `_ctypes` alone: the program would notice `ctypes`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ctypes: Any
try:
    _ctypes = __import__("_ctypes")
except ImportError:
    _ctypes = None

AVAILABLE = _ctypes is not None
_FUNCTION_KEEPS_GIL = 0x1 | 0x4
_TYPES: dict[str, Any] = {}


def c_type(code: str) -> Any:
    """By its `struct` letter: `P` a pointer, `O` an object, `i` an int, `L` a word, `z` a string."""
    if code not in _TYPES:
        _TYPES[code] = type(_ctypes._SimpleCData)(f"c_{code}", (_ctypes._SimpleCData,), {"_type_": code})
    return _TYPES[code]


def address_of(name: str) -> int | None:
    """The address of a function of the C API, or None if this build does not export it."""
    try:
        return _ctypes.dlsym(_ctypes.dlopen(None), name) if AVAILABLE else None
    except OSError:
        return None


def c_function(name: str, result: str, arguments: str) -> Any:
    """A function of the C API, or None if this build does not export it. The letters are those of `c_type`."""
    address = address_of(name)
    if address is None:
        return None
    fields = {"_flags_": _FUNCTION_KEEPS_GIL, "_restype_": c_type(result), "_argtypes_": tuple(map(c_type, arguments))}
    return type(_ctypes.CFuncPtr)("c_function", (_ctypes.CFuncPtr,), fields)(address)


def memory_as(code: str) -> Any:
    """All memory as an array of 8-byte items. Item `n` is at the address `8 * (n + 1)`."""
    array = type(_ctypes.Array)("memory", (_ctypes.Array,), {"_type_": c_type(code), "_length_": 1 << 57})
    return array.from_address(8)


def process_environment() -> list[bytes] | None:
    """Each `NAME=value` that a child would inherit. `os.environ` misses what `os.putenv` or a C library has set."""
    address = address_of("environ")
    if address is None:
        return None
    entries = type(_ctypes._Pointer)("entries", (_ctypes._Pointer,), {"_type_": c_type("z")}).from_address(address)
    # No Python runs during this, so no other thread can change the list meanwhile.
    return list(iter(iter(entries).__next__, None))


def object_at(address: int) -> Any:
    return _ctypes.PyObj_FromPtr(address)


def add_reference(value: object) -> None:
    _ctypes.Py_INCREF(value)


def keep_for_ever(value: object) -> None:
    """For an object whose bare address the interpreter may use at any time, even while it ends."""
    if AVAILABLE:
        add_reference(value)


def drop_reference(value: object) -> None:
    _ctypes.Py_DECREF(value)
