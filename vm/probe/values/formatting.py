"""Short text for any of the program's values, made without running any of the program's code.

This module looks inside the values. How the text is laid out is in `protocol/rules/value_text.py`.
"""

from __future__ import annotations

from _functools import reduce  # type: ignore[import-not-found]
from _weakref import ref

from langdebug.protocol.rules.hits import LogText
from langdebug.protocol.rules.key_attributes import ROW_STATE, key_attributes, key_names, well_known_base
from langdebug.protocol.rules.value_text import (
    DEEPEST,
    DEFAULT_LIMIT,
    LEAST_ROOM,
    NO_LABEL,
    Container,
    Instance,
    Label,
    clip,
    integer_text,
    joined,
    rows_that_fit,
    string_room,
    string_text,
    summary_room,
)

from .attributes import (
    MISSING,
    class_attribute,
    class_mro,
    class_name,
    full_class_name,
    instance_dict,
    is_a,
    stored_attribute,
    stored_attributes,
)
from .containers import CONTAINERS, Prefixed, Sample, Verbatim, View, container_base, entries, is_being_sorted, size
from .records import Record, record_of
from .summaries import summarise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from langdebug.protocol.rules.value_text import Row

__all__ = ["DEFAULT_LIMIT", "clip", "describe", "known_as", "set_own_summaries"]

_SIMPLE = frozenset(map(id, (type(None), bool, float, complex, type(...), type(NotImplemented))))
# The project's summaries, by the name of a class.
_own_summaries: dict[str, LogText] = {}


def set_own_summaries(texts: dict[str, str]) -> None:
    _own_summaries.update((name, LogText(text)) for name, text in texts.items())


def describe(value: object, limit: int = DEFAULT_LIMIT) -> str:
    """The value's text, of about `limit` characters at most."""
    try:
        return _text(value, limit, ())
    except Exception:  # Half-built objects and other threads can break any assumption.
        return f"<{class_name(type(value))}>"


def known_as(kind: type) -> str | None:
    """The full name of the class's well-known base, for which only some attributes are shown."""
    return well_known_base(map(full_class_name, class_mro(kind)))


def _text(value: Any, room: int, parents: tuple[int, ...]) -> str:
    kind = type(value)
    if kind is int:
        return integer_text(value, room)
    if kind is str or kind is bytes:
        return string_text(value, len(value), room)
    if id(kind) in _SIMPLE:
        return repr(value)
    if id(kind) not in CONTAINERS and (summary := _summary(value, room, (*parents, id(value)))) is not None:
        return summary
    record = None if id(kind) in CONTAINERS else record_of(value)
    if record is not None:
        return _record(value, record, room, parents)
    base = container_base(value)
    if base is not None:
        return _container(value, base, room, parents)
    if is_a(value, ref):
        target = ref.__call__(value)
        return "<dead weakref>" if target is None else f"<weakref to {class_name(type(target))}>"
    for base in (str, bytes, bytearray, int, float):
        if is_a(value, base):
            return f"{class_name(kind)}({_as_built_in(value, base, room)})"
    return _instance(value).text(_text, room, parents)


def _as_built_in(value: Any, base: Any, room: int) -> str:
    if base is float:
        return float.__repr__(value)
    if base is int:
        return integer_text(value, room)
    head = base.__getitem__(value, slice(string_room(room)))
    return string_text(bytes(head) if base is bytearray else head, base.__len__(value), room)


def _instance(value: object) -> Instance:
    kind = type(value)
    attributes = {key: item for key, item in stored_attributes(value).items() if key[:2] != "__"}
    base = known_as(kind)
    # A key attribute may be stored by the class, or in a field of a compiled type.
    elsewhere = {name: item for name in key_names(base) if (item := stored_attribute(value, name)) is not MISSING}
    shown = key_attributes(base, {**attributes, **elsewhere}, _is_related, lambda item: class_name(type(item)))
    instance = Instance(id(value), class_name(kind), shown, len(attributes.keys() - shown.keys()))
    if is_a(value, BaseException):
        instance.arguments = [(NO_LABEL, item) for item in vars(BaseException)["args"].__get__(value)]
    elif not attributes:
        is_python_class = class_attribute(kind, "__slots__") is not MISSING or instance_dict(value) is not None
        instance.is_native = not is_python_class or class_attribute(kind, "__new__") is not object.__new__
    return instance


def _is_related(value: object) -> bool:
    return is_a(value, list) or ROW_STATE in (instance_dict(value) or ())


def _summary(value: Any, room: int, inside: tuple[int, ...]) -> str | None:
    """The text of a well-known type. Its parts get less and less room, until the whole fits."""
    if type(value) is Verbatim:
        return str(value)
    if type(value) is Sample:
        return (
            value.brackets[0] + joined(_text, _rows(value.entries), value.total, room - 2, inside) + value.brackets[1]
        )
    if type(value) is Prefixed:
        return value.prefix + _text(value.value, room - len(value.prefix), inside[:-1])
    most, share = summary_room(room), room * 2 // 3

    def show(part: object) -> str:
        return _text(part, share, inside) if len(inside) < DEEPEST else "…"

    def attempt() -> str | None:
        return value.text(show) if type(value) is View else _own_summary(value, show) or summarise(value, show)

    summary = attempt()
    while summary is not None and len(summary) > most and share > 0:
        share = share - (len(summary) - most) - 8 if share > LEAST_ROOM else 0
        summary = attempt()
    return None if summary is None else clip(summary, most)


def _own_summary(value: object, show: Callable[[object], str]) -> str | None:
    """None if the project has none for the value's class, or the value lacks one of the attributes that it names."""
    bases = class_mro(type(value)) if _own_summaries else ()
    names = (name for base in bases for name in (full_class_name(base), class_name(base)))
    text = next(filter(None, map(_own_summaries.get, names)), None)
    if text is None:
        return None
    parts = [reduce(stored_attribute, field.split("."), value) for field in text.fields]
    if any(part is MISSING for part in parts):
        return None
    return f"<{class_name(type(value))} {text.filled(map(show, parts))}>"


def _record(value: object, record: Record, room: int, parents: tuple[int, ...]) -> str:
    name, inside = class_name(type(value)), (*parents, id(value))
    if id(value) in parents:
        return f"{name}(...)"
    rows: list[Row] = [(Label(f"{field}="), part) for field, part in record.fields.items()]
    if record.items or not rows:
        items = [(MISSING if record.is_list else key, item) for key, item in record.items[: rows_that_fit(room)]]
        rows.append((NO_LABEL, Sample(items, len(record.items), "[]" if record.is_list else "{}")))
    return f"{name}({joined(_text, rows, len(rows), room - len(name), inside)})"


def _rows(pairs: list[tuple[Any, Any]]) -> list[Row]:
    return [(NO_LABEL if key is MISSING else key, item) for key, item in pairs]


def _container(value: Any, base: type, room: int, parents: tuple[int, ...]) -> str:
    if is_being_sorted(value):
        return "<list being sorted>"
    kind, rows = type(value), _rows(entries(value, base, 0, rows_that_fit(room)))
    container = Container(id(value), class_name(kind), class_name(base), size(value, base), rows)
    fields = class_attribute(kind, "_fields", None) or class_attribute(kind, "__match_args__", None)
    if base is tuple and type(fields) is tuple and all(type(each) is str for each in fields):
        container.fields = fields
    elif full_class_name(kind) == "collections.defaultdict":
        container.factory = _text(value.default_factory, LEAST_ROOM, (*parents, id(value)))
    elif kind is base and container.base == "deque" and value.maxlen is not None:
        container.maxlen = str(value.maxlen)
    return container.text(_text, room, parents)
