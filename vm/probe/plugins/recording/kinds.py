"""How each kind of value is read and written down. Both recorders ask here, and none of the program's code runs.

An atom never changes and has no lifetime that the program could notice, so a recorder may keep a reference to it.
Anything else is an object, which is known by its address alone. Nothing here keeps a class or a module alive.
"""

from __future__ import annotations

import sys
from _blake2 import blake2b
from _collections import OrderedDict  # type: ignore[import-not-found]
from _functools import partial  # type: ignore[import-not-found]
from _weakref import ref
from itertools import chain, islice
from time import perf_counter
from types import BuiltinFunctionType, CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType

from langdebug.protocol.rules.secrets import SECRET_WORDS, has_secret_word

from ...boot.json_text import encode
from ...values.array_facts import digest, missing
from ...values.attributes import (
    MISSING,
    class_attribute,
    class_dict,
    class_module,
    class_mro,
    class_name,
    full_class_name,
    instance_dict,
    is_a,
    stored_attribute,
    stored_attributes,
)
from ...values.containers import container_base, entries, is_mapping, size
from ...values.formatting import describe, known_as
from ...values.summaries import summarise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...program.files import Files

    # An object's true length, its first items (keys and values in turn, for pairs), and its label if that can change.
    Reading = tuple[int, list[Any], "bytes | None"]
    Reader = Callable[[Any], Reading]
    # How to read it, its label, whether its items are pairs, and a reader that works for any of them.
    Kind = tuple[int, bytes, bool, Reader]

# How an object is read. native/recorder/heap.h has the same names. C reads the items of these by itself:
LIST, TUPLE, DICT, ORDERED_DICT, DEFAULT_DICT, SET, DEQUE, CELL, INSTANCE, EXCEPTION, NAMESPACE = range(11)
# The others are shown as text. That of an UNCHANGING object is made once, and that of a NAMED one depends only on a
# name. A DEFINITION is a class or module, and becomes a NAMESPACE if it is the project's. A WATCHED object's text
# changes only when its own memory does, and an OPAQUE one's can change at any time.
UNCHANGING, NAMED, DEFINITION, WATCHED, OPAQUE = range(11, 16)

MOST_ITEMS = 256
LONGEST_TEXT = 500
_EXACT_INTEGERS = 1 << 53
MOST_BITS = 2100
_MOST_SECRETS = 1000
_MOST_NAMES = 50_000
_SHORTEST_SECRET = 6
# Every notebook's globals lead to these, and they lead to all of Jupyter, with its keys.
_NOTEBOOK_MACHINERY = (
    *("IPython.core.interactiveshell.InteractiveShell", "IPython.core.autocall.IPyAutocall"),
    "ipykernel.kernelbase.Kernel",
)
# The seconds that reading arrays and hashing long strings may take, and the share of the run's time after that.
_FREE_SECONDS, _SHARE = 0.5, 0.2
_NAMED_TYPES = (FunctionType, BuiltinFunctionType, MethodType, ref)
_GENERATORS = ("generator", "coroutine", "async_generator")
_UNCHANGING = frozenset(
    (
        *("complex", "ellipsis", "NotImplementedType", "range", "slice", "code", "frame", "enum.Enum", "uuid.UUID"),
        *("datetime.date", "datetime.time", "datetime.timedelta", "datetime.timezone", "zoneinfo.ZoneInfo"),
        *("decimal.Decimal", "fractions.Fraction", "re.Pattern", "re.Match", "method_descriptor", "wrapper_descriptor"),
        *("pathlib.PurePath", "pathlib._local.PurePath", "types.GenericAlias", "numpy.generic", "numpy.dtype"),
        *("sqlite3.Row", "frozendict", "string.templatelib.Template", "string.templatelib.Interpolation"),
    )
)
_ARRAYS = ("ndarray", "NDFrame", "Index", "ExtensionArray")
_BUFFERS = frozenset(("bytearray", "array.array", "memoryview"))


def fields(**values: Any) -> bytes:
    """The inside of a JSON object, without the fields that are None."""
    return encode({name: value for name, value in values.items() if value is not None})[1:-1]


class Kinds:
    def __init__(self, files: Files, redacts: bool) -> None:
        self._files = files
        self.secret_words = SECRET_WORDS if redacts else ()
        self._secret_names: dict[str, bool] = {}
        # What has been masked once is masked under any name.
        self.secrets: set[str] = set()
        self._started = perf_counter()
        self._spent = 0.0

    def is_secret(self, name: str) -> bool:
        found = self._secret_names.get(name)
        if found is None:
            found = has_secret_word(name, self.secret_words)
            if len(self._secret_names) > _MOST_NAMES:
                self._secret_names.clear()
            if len(name) < LONGEST_TEXT:
                self._secret_names[name] = found
        return found

    def atom(self, value: Any, is_secret: bool) -> bytes:
        """The JSON of None, a bool, a number or a short string."""
        kind = type(value)
        if kind is int:
            is_exact = -_EXACT_INTEGERS <= value <= _EXACT_INTEGERS
            return b"%d" % value if is_exact else b'{"type":"int","digits":"%d"}' % value
        if kind is str or kind is bytes:
            return self._string(value, is_secret)
        return encode(value) if kind is not float or value - value == 0 else b"{%s}" % _text_label(value)

    def note_secret(self, text: str) -> None:
        if len(text) >= _SHORTEST_SECRET and len(self.secrets) < _MOST_SECRETS:
            self.secrets.add(text)

    def _string(self, value: Any, is_secret: bool) -> bytes:
        is_text = type(value) is str
        if is_secret and is_text:
            self.note_secret(value)
        if (is_secret and value) or (is_text and value in self.secrets):
            return b'{"type":"%s","redacted":true}' % (b"str" if is_text else b"bytes")
        if not is_text:
            return encode({"type": "bytes", "head": value.decode("latin-1"), "length": len(value)})
        try:
            value.encode()
        except UnicodeEncodeError:
            return encode({"type": "str", "points": list(map(ord, value)), "length": len(value)})
        return encode(value)

    def has_time(self, part: float = 1.0) -> bool:
        """Whether slow readings have used less than this part of their share of the time."""
        return self._spent < part * (_FREE_SECONDS + _SHARE * (perf_counter() - self._started))

    def classify(self, value: Any) -> Kind:
        """The same for every value of this type that is not an atom."""
        kind = type(value)
        name, bases = class_name(kind), {full_class_name(base) for base in class_mro(kind)}
        if kind is str or kind is bytes:
            return UNCHANGING, b"", False, self._read_long_text
        if is_a(value, (type, ModuleType)):
            return DEFINITION, b"", False, self._read_definition
        if is_a(value, _NAMED_TYPES) or full_class_name(kind) in _GENERATORS:
            return NAMED, b"", False, read_text
        if kind is CellType:
            return CELL, fields(type=name, shape="cell"), False, _read_cell
        is_fixed = is_a(value, (str, bytes, int, float)) or class_module(kind) in ("typing", "__future__")
        if is_fixed or not bases.isdisjoint(_UNCHANGING) or not bases.isdisjoint(_NOTEBOOK_MACHINERY):
            return UNCHANGING, b"", False, read_text
        if not bases.isdisjoint(_BUFFERS) or any(
            base.startswith(("numpy.", "pandas.")) and base.rpartition(".")[2] in _ARRAYS for base in bases
        ):
            return OPAQUE, b"", False, self._read_array
        if summarise(value, describe) is not None:
            return (
                (OPAQUE, b"", False, self._read_stream) if "_io._IOBase" in bases else (WATCHED, b"", False, read_text)
            )
        base = container_base(value)
        if base is not None:
            return _container_kind(value, base)
        if is_a(value, BaseException):
            return EXCEPTION, fields(type=name, shape="exception", known_as=known_as(kind)), True, _read_exception
        has_attributes = instance_dict(value) is not None or class_attribute(kind, "__slots__") is not MISSING
        is_native = None if has_attributes and class_attribute(kind, "__new__") is object.__new__ else True
        label = fields(type=name, shape="object", native=is_native, known_as=known_as(kind))
        return INSTANCE, label, True, _read_slots if slots_of(kind) else _read_instance

    def _read_long_text(self, value: Any) -> Reading:
        """Its beginning is an atom, so that it is masked like any other."""
        started, head, hashed = perf_counter(), value[:LONGEST_TEXT], None
        if self.secrets and type(value) is str and value in self.secrets:
            self.note_secret(head)
        elif self.has_time():
            data = value if type(value) is bytes else value.encode("utf-8", "surrogatepass")
            hashed = blake2b(data, digest_size=8).hexdigest()
        self._spent += perf_counter() - started
        return len(value), [head], fields(type=class_name(type(value)), shape="long", digest=hashed)

    def _read_array(self, value: Any) -> Reading:
        started = perf_counter()
        label = b"%s,%s" % (_text_label(value), fields(digest=digest(value), missing=missing(value), shape="text"))
        self._spent += perf_counter() - started
        return 0, [], label

    def _read_stream(self, value: Any) -> Reading:
        started, reading = perf_counter(), read_text(value)
        self._spent += perf_counter() - started
        return reading

    def _read_definition(self, value: Any) -> Reading:
        """The data of the project's classes and modules is followed. Any other is only named."""
        module = sys.modules.get(class_module(value)) if is_a(value, type) else value
        file = self._files.of_module(module)
        if file is None or not file.is_project:
            return read_text(value)
        return read_namespace(value, b'%s,"shape":"namespace"' % _text_label(value))


def _container_kind(value: Any, base: Any) -> Kind:
    kind = type(value)
    details: dict[str, Any] = {"type": class_name(kind), "shape": "dict" if is_mapping(base) else class_name(base)}
    names = class_attribute(kind, "_fields", None) or class_attribute(kind, "__match_args__", None)
    if base is tuple and type(names) is tuple and all(type(each) is str for each in names):
        details["fields"] = list(names)
    if base not in (list, tuple, dict, set, frozenset) and not is_mapping(base):
        details["shape"] = "deque" if class_name(base) == "deque" else "view"
    if full_class_name(kind) == "collections.defaultdict":
        return DEFAULT_DICT, b"", True, partial(_read_with, "factory", "default_factory", details, base)
    if kind is base and details["shape"] == "deque":
        return DEQUE, b"", False, partial(_read_with, "maxlen", "maxlen", details, base)
    how = {list: LIST, tuple: TUPLE, dict: DICT, set: SET, frozenset: SET}.get(base, WATCHED)
    how = DEQUE if details["shape"] == "deque" else ORDERED_DICT if is_a(value, OrderedDict) else how
    return how, fields(**details), is_mapping(base), partial(_read_container, base)


def _read_container(base: Any, value: Any) -> Reading:
    if is_mapping(base):
        return size(value, base), list(chain.from_iterable(entries(value, base, 0, MOST_ITEMS))), None
    return base.__len__(value), list(islice(base.__iter__(value), MOST_ITEMS)), None


def _read_with(field: str, attribute: str, details: dict[str, Any], base: Any, value: Any) -> Reading:
    length, items, _ = _read_container(base, value)
    return length, items, fields(**details, **{field: describe(getattr(value, attribute), 24)})


def _pairs(found: Any, label: bytes | None = None) -> Reading:
    return len(found), list(chain.from_iterable(islice(found.items(), MOST_ITEMS))), label


def slots_of(kind: type) -> dict[str, MemberDescriptorType]:
    """The descriptors of the attributes that the class and its bases name in `__slots__`."""
    return {
        name: member
        for base in reversed(class_mro(kind))
        if "__slots__" in class_dict(base)
        for name, member in list(class_dict(base).items())
        if type(member) is MemberDescriptorType and any(member.__objclass__ is each for each in class_mro(kind))
    }


def _read_instance(value: object) -> Reading:
    return _pairs(instance_dict(value) or {})


def _read_slots(value: object) -> Reading:
    return _pairs(stored_attributes(value))


def _read_exception(value: object) -> Reading:
    return _pairs({"args": vars(BaseException)["args"].__get__(value), **stored_attributes(value)})


def _read_cell(value: CellType) -> Reading:
    try:
        return 1, [value.cell_contents], None
    except ValueError:
        return 0, [], None


def read_text(value: object) -> Reading:
    return 0, [], b'%s,"shape":"text"' % _text_label(value)


def read_namespace(value: object, label: bytes) -> Reading:
    """The data of a class or module: what is not a definition, a descriptor or one of the interpreter's names."""
    data = {
        name: item
        for name, item in list((instance_dict(value) or {}).items())
        if type(item) is not FunctionType
        and type(name) is str
        and not name.startswith(("__", "_abc_"))
        and not is_a(item, (type, ModuleType))
        and class_attribute(type(item), "__get__") is MISSING
    }
    return _pairs(data, label)


def _text_label(value: Any) -> bytes:
    """`defines` and `name` let a reader tell imports and definitions from data, as the live debugger does."""
    defines = name = None
    if is_a(value, ModuleType):
        defines, name = "module", stored_attribute(value, "__name__", None)
    elif is_a(value, type):
        defines, name = "class", class_name(value)
    elif type(value) is FunctionType or type(value) is BuiltinFunctionType:
        defines, name = "function", value.__name__
    elif class_module(type(value)) in ("typing", "__future__"):
        defines = "typing"
    name = name if type(name) is str else None
    return fields(type=class_name(type(value)), text=describe(value), defines=defines, name=name)
