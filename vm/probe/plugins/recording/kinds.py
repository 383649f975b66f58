"""How each kind of value is read and written down. Both recorders ask here, and none of the program's code runs.

An atom never changes and has no lifetime that the program could notice, so the recorder may keep a reference to it.
Anything else is an object: it is known by its address alone, and is read afresh whenever it is in view.
"""

from __future__ import annotations

import sys
from _collections import OrderedDict  # type: ignore[import-not-found]
from _functools import partial  # type: ignore[import-not-found]
from itertools import chain, islice
from types import BuiltinFunctionType, CellType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType

from ...boot.channel import encode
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
from ...values.formatting import describe
from ...values.summaries import summarise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...program.files import Files

    # An object's true length, its first items (keys and values in turn, for pairs), and its label if that can change.
    Reading = tuple[int, list[Any], "bytes | None"]
    # How to read it, its label, whether its items are pairs, and the reader for CUSTOM.
    Kind = tuple[int, bytes, bool, "Callable[[Any], Reading] | None"]

# native/recorder.h has the same numbers.
ATOM, LIST, TUPLE, DICT, INSTANCE, CELL, CUSTOM, ASK = range(8)
MOST_ITEMS = 256
LONGEST_TEXT = 500
# A longer string is not kept alive.
LONGEST_ATOM = 1 << 16
_EXACT_INTEGERS = 1 << 53
_MOST_BITS = 2100
_MOST_SECRETS = 1000
_MOST_NAMES = 50_000
_SHORTEST_SECRET = 6
_SECRET_WORDS = (
    *("password", "passwd", "passphrase", "secret", "apikey", "privatekey", "accesskey", "credential"),
    *("authorization", "accesstoken", "authtoken", "apitoken", "refreshtoken", "sessiontoken", "bearer"),
)
_ATOM: Kind = (ATOM, b"", False, None)
_ASK: Kind = (ASK, b"", False, None)
_UNCHANGING = frozenset(
    (
        *("NoneType", "bool", "int", "float", "complex", "ellipsis", "NotImplementedType", "range", "code"),
        *("datetime.date", "datetime.datetime", "datetime.time", "datetime.timedelta", "datetime.timezone"),
        *("decimal.Decimal", "fractions.Fraction", "uuid.UUID", "re.Pattern", "zoneinfo.ZoneInfo"),
        *("pathlib.PosixPath", "pathlib._local.PosixPath", "method_descriptor", "wrapper_descriptor"),
        "types.GenericAlias",
    )
)


def fields(**values: Any) -> bytes:
    """The inside of a JSON object, without the fields that are None."""
    return encode({name: value for name, value in values.items() if value is not None})[1:-1]


class Kinds:
    def __init__(self, files: Files, redacts: bool) -> None:
        self._files = files
        self._redacts = redacts
        # By the id of a class or module, which each entry keeps alive.
        self._of_types: dict[int, tuple[type, Kind]] = {}
        self._of_namespaces: dict[int, tuple[object, Kind]] = {}
        self._named: dict[tuple[type, str, str], Reading] = {}
        self._secret_names: dict[str, bool] = {}
        # What has been masked once is masked under any name.
        self.secrets: set[str] = set()

    def is_secret(self, name: str) -> bool:
        found = self._secret_names.get(name)
        if found is None:
            plain = name[:80].lower().replace("_", "").replace("-", "")
            found = self._redacts and any(word in plain for word in _SECRET_WORDS)
            if len(self._secret_names) > _MOST_NAMES:
                self._secret_names.clear()
            if len(name) < LONGEST_TEXT:
                self._secret_names[name] = found
        return found

    def of_type(self, value: object) -> Kind:
        """The same for every value of this type. ASK means that `of_value` decides."""
        known = self._of_types.get(id(type(value)))
        if known is None:
            known = self._of_types[id(type(value))] = type(value), self._classify(value)
        return known[1]

    def of_value(self, value: Any) -> Kind:
        kind = type(value)
        if kind is str or kind is bytes:
            return _ATOM if len(value) <= LONGEST_ATOM else (CUSTOM, b"", False, self._read_long_text)
        if kind is FunctionType:
            is_bare = not (value.__closure__ or value.__defaults__ or value.__kwdefaults__)
            return _ATOM if is_bare and "<" not in value.__qualname__ else (CUSTOM, b"", False, self._read_named)
        if kind is BuiltinFunctionType:
            is_bare = value.__self__ is None or is_a(value.__self__, ModuleType)
            return _ATOM if is_bare else (CUSTOM, b"", False, _read_text)
        known = self._of_namespaces.get(id(value))
        if known is None:
            known = self._of_namespaces[id(value)] = value, self._classify_namespace(value)
        return known[1]

    def atom(self, value: Any, is_secret: bool) -> bytes:
        kind = type(value)
        if kind is int:
            if -_EXACT_INTEGERS <= value <= _EXACT_INTEGERS:
                return b"%d" % value
            if value.bit_length() <= _MOST_BITS:
                return b'{"type":"int","digits":"%d"}' % value
        elif kind is str or kind is bytes:
            return self._string(value, is_secret)
        elif value is None or kind is bool or (kind is float and value - value == 0):
            return encode(value)
        return b"{%s}" % _text_label(value)

    def unknown(self, value: object) -> bytes:
        """The label of an object that a scan had no budget left for."""
        return fields(type=class_name(type(value)), shape="unknown")

    def _string(self, value: Any, is_secret: bool) -> bytes:
        is_text = type(value) is str
        if is_secret and is_text and len(value) >= _SHORTEST_SECRET and len(self.secrets) < _MOST_SECRETS:
            self.secrets.add(value)
        if (is_secret and value) or (is_text and value in self.secrets):
            return b'{"type":"%s","redacted":true}' % (b"str" if is_text else b"bytes")
        head = value[:LONGEST_TEXT]
        if not is_text:
            return encode({"type": "bytes", "head": head.decode("latin-1"), "length": len(value)})
        try:
            head.encode()
        except UnicodeEncodeError:
            return encode({"type": "str", "points": list(map(ord, head)), "length": len(value)})
        return encode(value if len(head) == len(value) else {"type": "str", "head": head, "length": len(value)})

    def _read_long_text(self, value: Any) -> Reading:
        """Its beginning is an atom, so that it is masked like any other."""
        return len(value), [value[:LONGEST_TEXT]], fields(type=class_name(type(value)), shape="long")

    def _read_named(self, value: Any) -> Reading:
        """A function or generator, of which only the name is shown."""
        key = type(value), value.__name__, value.__qualname__
        if key not in self._named:
            if len(self._named) > _MOST_NAMES:
                self._named.clear()
            self._named[key] = _read_text(value)
        return self._named[key]

    def _classify(self, value: Any) -> Kind:
        kind = type(value)
        name, full_name = class_name(kind), full_class_name(kind)
        if kind is str or kind is bytes or is_a(value, (type, ModuleType, FunctionType)) or kind is BuiltinFunctionType:
            return _ASK
        if full_name in _UNCHANGING or class_module(kind) in ("typing", "__future__"):
            return _ATOM
        if any(full_class_name(base) == "enum.Enum" for base in class_mro(kind)):
            return _ATOM
        if kind is CellType:
            return CELL, fields(type=name, shape="cell"), False, None
        if full_name in ("generator", "coroutine", "async_generator"):
            return CUSTOM, b"", False, self._read_named
        if is_a(value, (str, bytes, bytearray, int, float)) or summarise(value, describe) is not None:
            return CUSTOM, b"", False, _read_text
        base = container_base(value)
        if base is not None:
            return _container_kind(value, base)
        has_dict = instance_dict(value) is not None
        is_plain = class_attribute(kind, "__new__") is object.__new__
        has_slots = any(class_dict(each).get("__slots__") for each in class_mro(kind))
        if is_a(value, BaseException):
            return CUSTOM, fields(type=name, shape="exception"), True, _read_exception
        is_python_class = is_plain and (has_dict or class_attribute(kind, "__slots__") is not MISSING)
        label = fields(type=name, shape="object", native=None if is_python_class else True)
        if has_dict and is_plain and not has_slots and type(class_attribute(kind, "__dict__")) is GetSetDescriptorType:
            return INSTANCE, label, True, None
        return CUSTOM, label, True, _attribute_reader(kind, has_dict) if has_dict or has_slots else _read_nothing

    def _classify_namespace(self, value: Any) -> Kind:
        """A class or module of the project that holds data is followed. Any other is only named."""
        module = sys.modules.get(class_module(value)) if is_a(value, type) else value
        file = self._files.of_module(module)
        if file is None or not file.is_project or not _data_of(value):
            return _ATOM
        return CUSTOM, b"", True, _Namespace().read


def _container_kind(value: Any, base: Any) -> Kind:
    kind = type(value)
    details: dict[str, Any] = {"type": class_name(kind), "shape": "dict" if is_mapping(base) else class_name(base)}
    names = class_attribute(kind, "_fields", None) or class_attribute(kind, "__match_args__", None)
    if base is tuple and type(names) is tuple and all(type(each) is str for each in names):
        details["fields"] = list(names)
    if base not in (list, tuple, dict, set, frozenset) and not is_mapping(base):
        details["shape"] = "deque" if class_name(base) == "deque" else "view"
    if full_class_name(kind) == "collections.defaultdict":
        return CUSTOM, b"", True, partial(_read_with, "factory", "default_factory", details, {}, base)
    if kind is base and details["shape"] == "deque":
        return CUSTOM, b"", False, partial(_read_with, "maxlen", "maxlen", details, {}, base)
    if base is list or base is tuple or (base is dict and not is_a(value, OrderedDict)):
        return {list: LIST, tuple: TUPLE, dict: DICT}[base], fields(**details), base is dict, None
    return CUSTOM, fields(**details), is_mapping(base), partial(_read_container, base)


def _read_container(base: Any, value: Any) -> Reading:
    if is_mapping(base):
        return size(value, base), list(chain.from_iterable(entries(value, base, 0, MOST_ITEMS))), None
    return base.__len__(value), list(islice(base.__iter__(value), MOST_ITEMS)), None


def _read_with(
    field: str, attribute: str, details: dict[str, Any], labels: dict[Any, bytes], base: Any, value: Any
) -> Reading:
    length, items, _ = _read_container(base, value)
    extra = getattr(value, attribute)
    key = extra if extra is None or type(extra) is int or type(extra) is type else describe(extra, 24)
    if key not in labels:
        labels[key] = fields(**details, **{field: describe(extra, 24)})
    return length, items, labels[key]


def _pairs(found: dict[str, Any], label: bytes | None = None) -> Reading:
    return len(found), list(chain.from_iterable(islice(found.items(), MOST_ITEMS))), label


def _attribute_reader(kind: type, has_dict: bool) -> Callable[[object], Reading]:
    """Finds the class's slots once, because its instances are read at every line."""
    slots = {
        name: member.__get__
        for base in reversed(class_mro(kind))
        if "__slots__" in class_dict(base)
        for name, member in class_dict(base).items()
        if type(member) is MemberDescriptorType
    }
    members = list(slots.items())[:MOST_ITEMS]

    def read(value: object) -> Reading:
        items: list[Any] = []
        for name, get in members:
            try:
                items += name, get(value)
            except AttributeError:
                pass
        length = len(items) // 2 + len(slots) - len(members)
        if has_dict:
            own = instance_dict(value) or {}
            length += len(own)
            items += chain.from_iterable(islice(own.items(), MOST_ITEMS - len(items) // 2))
        return length, items, None

    return read


def _read_exception(value: object) -> Reading:
    return _pairs({"args": vars(BaseException)["args"].__get__(value), **stored_attributes(value)})


def _read_nothing(value: object) -> Reading:
    return 0, [], None


def _read_text(value: object) -> Reading:
    return 0, [], b'%s,"shape":"text"' % _text_label(value)


class _Namespace:
    """Reads one class or module. Its names are sorted into data and the rest only when their number changes."""

    _size = -1

    def read(self, value: object) -> Reading:
        namespace = instance_dict(value) or {}
        if len(namespace) != self._size:
            self._size, self._names = len(namespace), list(_data_of(value))
            self._label = b'%s,"shape":"namespace"' % _text_label(value)
        return _pairs({name: namespace[name] for name in self._names if name in namespace}, self._label)


def _data_of(namespace: object) -> dict[str, Any]:
    return {
        name: item
        for name, item in list((instance_dict(namespace) or {}).items())
        if type(item) is not FunctionType
        and type(name) is str
        and not name.startswith(("__", "_abc_"))
        and not is_a(item, (type, ModuleType))
        and class_attribute(type(item), "__get__") is MISSING
    }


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
