"""Short text for any value, made without running any of the program's code.

Built-in values read as Python prints them. What is cut is marked by `…`, with how much is missing or the true length.
"""

from __future__ import annotations

from _weakref import ref
from itertools import islice

from .attributes import MISSING, class_attribute, class_name, full_class_name, instance_dict, is_a, stored_attributes
from .containers import CONTAINERS, Sample, Verbatim, container_base, entries, is_being_sorted, size
from .key_attributes import telling_attributes
from .summaries import summarise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

DEFAULT_LIMIT = 120
_DEEPEST = 6
_LEAST_ROOM = 24
_SIMPLE = frozenset(map(id, (type(None), bool, float, complex, type(...), type(NotImplemented))))
# Printing is quadratic, and refused past the interpreter's digit limit, which is at least 640.
_MOST_BITS = 2100
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "frozenset": "{}", "dict": "{}", "mappingproxy": "{}"}


def describe(value: object, limit: int = DEFAULT_LIMIT) -> str:
    """About `limit` characters at most."""
    try:
        return _text(value, limit, ())
    except Exception:  # Half-built objects and other threads can break any assumption.
        return f"<{class_name(type(value))}>"


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text)} chars)"


def _text(value: Any, room: int, parents: tuple[int, ...]) -> str:
    kind = type(value)
    if kind is int:
        return _integer(value, room)
    if kind is str or kind is bytes:
        return _string(value, kind, room)
    if id(kind) in _SIMPLE:
        return repr(value)
    inside = (*parents, id(value))
    if id(kind) not in CONTAINERS and (summary := _summary(value, room, inside)) is not None:
        return summary
    base = container_base(value)
    if base is not None:
        return _container(value, base, room, parents)
    name = class_name(kind)
    if is_a(value, ref):  # Not a summary, which a recording would read again at every line. Programs have thousands.
        target = ref.__call__(value)
        return "<dead weakref>" if target is None else f"<weakref to {class_name(type(target))}>"
    for base in (str, bytes, bytearray, int, float):
        if is_a(value, base):
            if base is float:
                return f"{name}({float.__repr__(value)})"
            return f"{name}({_integer(value, room) if base is int else _string(value, base, room)})"
    attributes = {key: item for key, item in stored_attributes(value).items() if key[:2] != "__"}
    telling = telling_attributes(value, attributes)
    labelled: list[tuple[Any, Any]] = [(_Label(f"{key}="), item) for key, item in telling.items()]
    left_out = len(attributes.keys() - telling.keys())
    if is_a(value, BaseException):
        labelled[:0] = [(MISSING, item) for item in vars(BaseException)["args"].__get__(value)]
    elif not labelled and not left_out:
        is_python_class = class_attribute(kind, "__slots__") is not MISSING or instance_dict(value) is not None
        return f"{name}()" if is_python_class and class_attribute(kind, "__new__") is object.__new__ else f"<{name}>"
    if id(value) in parents:
        return f"{name}(...)"
    # Public attributes say more, so they get the room first.
    labelled.sort(key=lambda pair: type(pair[0]) is _Label and pair[0].startswith("_"))
    return f"{name}({_join(labelled, len(labelled) + left_out, room - len(name), inside)})"


def _summary(value: Any, room: int, inside: tuple[int, ...]) -> str | None:
    """Its parts get less and less room, until the whole fits."""
    if type(value) is Verbatim:
        return str(value)
    if type(value) is Sample:
        return value.brackets[0] + _join(value.entries, value.total, room - 2, inside) + value.brackets[1]
    most, share = max(room, 2 * _LEAST_ROOM), room * 2 // 3

    def show(part: object) -> str:
        return _text(part, share, inside) if len(inside) < _DEEPEST else "…"

    summary = summarise(value, show)
    while summary is not None and len(summary) > most and share > 0:
        share = share - (len(summary) - most) - 8 if share > _LEAST_ROOM else 0
        summary = summarise(value, show)
    return None if summary is None else clip(summary, most)


class _Label(str):
    """Stands before an item as it is, where a key would be described."""


def _integer(value: int, room: int) -> str:
    bits = int.bit_length(value)
    if bits > _MOST_BITS:
        return f"<{'negative ' if int.__lt__(value, 0) else ''}int of {bits} bits>"
    text = int.__repr__(value)
    room = max(room, 2 * _LEAST_ROOM)
    return text if len(text) <= room else f"{text[:room]}… ({len(text.lstrip('-'))} digits)"


def _string(value: Any, base: Any, room: int) -> str:
    room = max(room, _LEAST_ROOM)
    length = base.__len__(value)
    head = base.__getitem__(value, slice(room))
    text = repr(bytes(head) if base is bytearray else head)
    if len(text) > 2 * room:  # Escapes take several characters each.
        head = head[: room * room // len(text)]
        text = repr(bytes(head) if base is bytearray else head)
    return text if len(head) == length else f"{text}… ({length} {'chars' if base is str else 'bytes'})"


def _container(value: Any, base: type, room: int, parents: tuple[int, ...]) -> str:
    if is_being_sorted(value):
        return "<list being sorted>"
    kind, count = type(value), size(value, base)
    name, base_name = class_name(kind), class_name(base)
    brackets = _BRACKETS.get(base_name, "[]")
    items: Iterable[tuple[Any, Any]] = entries(value, base, 0, room // 3 + 2)
    fields = class_attribute(kind, "_fields", None) or class_attribute(kind, "__match_args__", None)
    if base is tuple and type(fields) is tuple and len(fields) == count and all(type(each) is str for each in fields):
        labelled = [(_Label(f"{field}="), item) for field, (_, item) in zip(fields, items)]
        return f"{name}({_join(labelled, count, room - len(name), (*parents, id(value)))})"
    if not count and base_name in ("set", "frozenset"):
        return f"{name}()"
    body = "..." if id(value) in parents else _join(items, count, room - 2, (*parents, id(value)))
    text = f"{brackets[0]}{body}{',' if base is tuple and count == 1 else ''}{brackets[1]}"
    if kind is base and base_name in ("list", "tuple", "set", "dict"):
        return text
    if full_class_name(kind) == "collections.defaultdict":
        return f"{name}({_text(value.default_factory, _LEAST_ROOM, (*parents, id(value)))}, {text})"
    if kind is base and base_name == "deque" and value.maxlen is not None:
        return f"{name}({text}, maxlen={value.maxlen})"
    return f"{name}({text})"


def _join(items: Iterable[tuple[Any, Any]], count: int, room: int, parents: tuple[int, ...]) -> str:
    parts: list[str] = []
    for key, item in islice(items, 0 if len(parents) > _DEEPEST else None):
        if room <= 0:
            break
        if key is MISSING or type(key) is _Label:
            label = "" if key is MISSING else str(key)
        else:
            label = _text(key, room // 2, parents) + ": "
        # One long item must not crowd out the few after it.
        share = room if count - len(parts) == 1 else max(room * 2 // 3, min(room, _LEAST_ROOM))
        parts.append(label + _text(item, share - len(label), parents))
        room -= len(parts[-1]) + 2
    if len(parts) < count:
        parts.append(f"… +{count - len(parts)}")
    return ", ".join(parts)
