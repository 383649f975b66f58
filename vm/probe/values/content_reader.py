"""Reads what an object holds, one level deep, without running any of the program's code.

An object is one of four sorts:

- A leaf, such as a number or a string, is compared by value.
- A function, a class, a module, a weak reference or a piece of shared infrastructure is compared by identity, because
  through it the whole program could be reached.
- A container, an array, a buffer or an instance of a Python class has `Contents`, which can be copied and compared.
- An instance of an unknown C type has attributes at most. It is marked as hidden, so that callers can say so.
"""

from __future__ import annotations

from _operator import attrgetter, itemgetter
from _weakref import ReferenceType
from gc import get_referents
from itertools import islice
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)

from . import array_contents
from .attributes import (
    MISSING,
    class_attribute,
    class_dict,
    class_mro,
    full_class_name,
    instance_dict,
    stored_attributes,
)
from .containers import CONTAINERS, Sample, Verbatim, container_base, entries, is_mapping, size
from .contents import Cells, Contents
from .summaries import summarise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .array_contents import Notice, ReadContents
    from .contents import Room

_NAMESPACES = (type, ModuleType)
_NEVER_OPENED = (ReferenceType, FunctionType, BuiltinFunctionType, MethodType, CodeType, FrameType, GeneratorType)
_INFRASTRUCTURE = ("logging.Logger", "threading.Thread", "asyncio.events.AbstractEventLoop", "_io._IOBase", "enum.Enum")
_WORD_BYTES = 8


def _ignore(holder: object) -> None:
    pass


class ContentReader:
    """Reads objects until its room is used up. `notice` is told of each object just before that object is read."""

    def __init__(self, room: Room, notice: Notice = _ignore) -> None:
        self.room = room
        self._notice = notice
        # By the id of a class: how its instances are read, or None if they are compared by identity.
        self._ways: dict[int, ReadContents | None] = {}

    def has_contents(self, value: object, is_root: bool) -> bool:
        """False for what is compared by identity. A class or a module is opened only when it is itself asked about."""
        kind = type(value)
        if id(kind) in CONTAINERS:
            return True
        if issubclass(kind, _NAMESPACES):
            return is_root
        if id(kind) not in self._ways:
            self._ways[id(kind)] = _way_to_read(kind)
        return self._ways[id(kind)] is not None

    def read(self, value: object) -> Contents:
        """The contents of a value for which `has_contents` is true."""
        self.room.objects -= 1
        contents = Contents(value)
        if id(type(value)) in CONTAINERS:
            self._notice(value)
            _read_items(contents, self.room, self._notice)
            return contents
        attributes = instance_dict(value)  # An instance has no dict until one is asked for, so this comes first.
        self._notice(value)
        if attributes is not None:
            self._notice(attributes if type(attributes) is dict else get_referents(attributes)[0])
        try:
            (self._ways.get(id(type(value))) or _read_attributes)(contents, self.room, self._notice)
        except (AttributeError, TypeError, ValueError, LookupError, BufferError):
            # It is half built, closed, or only named like a well-known class.
            contents = Contents(value)
            _read_unknown(contents, self.room, self._notice)
        return contents


def _way_to_read(kind: type) -> ReadContents | None:
    if issubclass(kind, _NEVER_OPENED):
        return None
    for base in class_mro(kind):
        name = full_class_name(base)
        if name in _READERS:
            return _READERS[name]
        if name in _INFRASTRUCTURE:
            return None
        if id(base) in CONTAINERS:
            return _read_container_subclass
    return _read_unknown if has_native_state(kind) else _read_attributes


def has_native_state(kind: type) -> bool:
    """Whether its instances are larger than their slots, their `__dict__` and their weak references account for."""
    field = {name: vars(type)[name].__get__(kind) for name in ("__basicsize__", "__dictoffset__", "__weakrefoffset__")}
    words = (field["__dictoffset__"] > 0) + (field["__weakrefoffset__"] > 0)
    for base in class_mro(kind):
        if "__slots__" in class_dict(base):
            words += sum(type(member) is MemberDescriptorType for member in list(class_dict(base).values()))
    return bool(field["__basicsize__"] > object.__basicsize__ + words * _WORD_BYTES)


def _read_attributes(contents: Contents, room: Room, notice: Notice) -> None:
    contents.fields.update((f".{name}", part) for name, part in stored_attributes(contents.value).items())


def _read_items(contents: Contents, room: Room, notice: Notice) -> None:
    value: Any = contents.value
    base: Any = container_base(value)
    contents.base = base
    if base is None:  # A proxy of a mapping that only the program's code can read.
        contents.is_hidden = True
        return
    if not hasattr(base, "__setitem__") and base not in (tuple, set, frozenset):  # A view or a proxy of a dict.
        notice(get_referents(value)[0])
    contents.size = size(value, base)
    wanted = room.take_items(contents.size)
    contents.is_cut = wanted < contents.size
    if is_mapping(base):
        pairs = entries(value, base, 0, wanted)
        contents.keys, contents.items = list(map(itemgetter(0), pairs)), list(map(itemgetter(1), pairs))
    else:
        contents.items = list(islice(base.__iter__(value), wanted))


def _read_container_subclass(contents: Contents, room: Room, notice: Notice) -> None:
    _read_items(contents, room, notice)
    _read_attributes(contents, room, notice)


def _read_buffer(contents: Contents, room: Room, notice: Notice) -> None:
    value: Any = contents.value
    methods = (class_attribute(type(value), name) for name in ("__buffer__", "__release_buffer__"))
    if any(method is not MISSING and type(method) is not WrapperDescriptorType for method in methods):
        raise TypeError("its buffer comes from the program's code")
    # Each view lives only inside one call to C. While one existed, another thread could not resize the buffer.
    ((code, cell_bytes, shape, total),) = map(_VIEW_FIELDS, map(_view_of, [value]))
    contents.shape = shape if len(shape) > 1 else ()
    contents.size = total // max(cell_bytes, 1)
    _read_attributes(contents, room, notice)
    if not room.take_bytes(total):
        contents.is_cut = True
        return

    def decode(data: bytes) -> object:
        try:
            return memoryview(data).cast(code.lstrip("<@"))[0]
        except (ValueError, TypeError):  # A format that only its own library knows.
            return data

    (data,) = map(memoryview.tobytes, map(_view_of, [value]))
    contents.cells = Cells(value, data, cell_bytes, decode)


def _read_constant(contents: Contents, room: Room, notice: Notice) -> None:
    """For a well-known type whose values never change. Its summary says all about it."""

    def take_part(part: object) -> str:
        if type(part) is Verbatim:
            return str(part)
        contents.items += [item for _, item in part.entries] if type(part) is Sample else [part]
        return "…"

    contents.label = summarise(contents.value, take_part)
    contents.is_hidden = contents.label is None
    # Private attributes are caches there, but a subclass may have added public ones.
    attributes = stored_attributes(contents.value)
    contents.fields.update((f".{name}", part) for name, part in attributes.items() if not name.startswith("_"))


def _read_unknown(contents: Contents, room: Room, notice: Notice) -> None:
    """For a C type. One that has a summary, such as a lock or a `StringIO`, is read through that."""
    _read_constant(contents, room, notice)
    _read_attributes(contents, room, notice)
    contents.needs_rereading = not contents.is_hidden


def _read_exception(contents: Contents, room: Room, notice: Notice) -> None:
    contents.fields[".args"] = vars(BaseException)["args"].__get__(contents.value)
    _read_attributes(contents, room, notice)


def _leaf_subclass_reader(base: Any) -> ReadContents:
    text_of: Any = base.__index__ if base is int else base.__repr__

    def read(contents: Contents, room: Room, notice: Notice) -> None:
        contents.label = hex(text_of(contents.value)) if base is int else text_of(contents.value)
        _read_attributes(contents, room, notice)

    return read


_view_of: Any = memoryview
_VIEW_FIELDS = attrgetter("format", "itemsize", "shape", "nbytes")
_READERS: dict[str, ReadContents] = {
    **{base.__name__: _leaf_subclass_reader(base) for base in (int, float, complex, str, bytes)},
    **dict.fromkeys(("bytearray", "array.array", "memoryview", "mmap.mmap", "_ctypes._CData"), _read_buffer),
    **dict.fromkeys(("_io.StringIO", "_io.BytesIO"), _read_unknown),
    **dict.fromkeys(
        (
            *("range", "slice", "decimal.Decimal", "re.Pattern", "re.Match", "zoneinfo.ZoneInfo"),
            *("datetime.date", "datetime.time", "datetime.timedelta", "datetime.timezone"),
            *("pathlib.PurePath", "pathlib._local.PurePath", "types.GenericAlias", "types.UnionType"),
            *("numpy.generic", "numpy.dtype", "numpy.ufunc", "pandas._libs.missing.C_NAType"),
            *("pandas._libs.interval.Interval", "pandas.Interval", "pandas._libs.tslibs.period._Period"),
        ),
        _read_constant,
    ),
    "BaseException": _read_exception,
    "mappingproxy": _read_items,
    **array_contents.READERS,
}
