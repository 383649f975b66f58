"""Short text for a recorded value, which says so where something was not recorded.

This module looks inside the values. How the text is laid out is in `protocol/rules/value_text.py`.
"""

from typing import Any

from langdebug.protocol.rules.key_attributes import ROW_STATE, key_attributes
from langdebug.protocol.rules.value_text import (
    DEFAULT_LIMIT,
    NO_LABEL,
    Container,
    Instance,
    Label,
    clip,
    integer_text,
    rows_that_fit,
    string_text,
    summary_room,
)
from langdebug.traces.format.records import Description
from langdebug.traces.values.model import MISSING, Object, Opaque, Outdated, head_of

_BYTES_PER_CHARACTER = 68


def value_limit(budget: int) -> int:
    """The room for each value in a reply that lists several."""
    return max(DEFAULT_LIMIT, budget // _BYTES_PER_CHARACTER)


def type_name(value: Any) -> str:
    if isinstance(value, Outdated):
        return "unknown"
    return value.type if isinstance(value, Object | Opaque) else type(value).__name__


def show(value: Any, room: int = DEFAULT_LIMIT, parents: tuple[int, ...] = ()) -> str:
    """The value's text, of about `room` characters at most."""
    if isinstance(value, Outdated):
        return _earlier("unbound" if value.earlier is MISSING else show(value.earlier, room, parents))
    if isinstance(value, Object):
        text = _object(value, room, parents)
        return _earlier(text) if value.is_outdated and value.shape != "unknown" else text
    if isinstance(value, Opaque):
        if value.raw.redacted:
            return "<redacted>"
        head = head_of(value.raw)
        return _described(value.raw, room) if head is None else string_text(head, value.raw.length or 0, room)
    if type(value) in (list, tuple, dict, set, frozenset):  # An expression made it.
        name = type(value).__name__
        rows = value.items() if type(value) is dict else [(NO_LABEL, item) for item in value]
        return Container(-id(value), name, name, len(value), rows).text(show, room, parents)
    if type(value) is int:
        return integer_text(value, room)
    return string_text(value, len(value), room) if isinstance(value, str | bytes) else repr(value)


def _earlier(text: str) -> str:
    return f"<not recorded here; earlier {text.replace('<not recorded here; earlier ', '<')}>"


def _described(raw: Description, room: int) -> str:
    text = raw.text or f"<{raw.type}, not recorded>"
    return text if "… (" in text else clip(text, summary_room(room))


def _object(value: Object, room: int, parents: tuple[int, ...]) -> str:
    shape, raw = value.shape, value.raw
    if shape == "cell":
        inside = (*parents, value.number)
        return f"<cell {' '.join(show(each, room // 2, inside) for each in value.items) or 'empty'}>"
    if shape in ("object", "exception"):
        return _instance(value).text(show, room, parents)
    if shape not in ("list", "tuple", "set", "frozenset", "deque", "view", "dict"):
        return _described(raw, room)
    first = value.some_items(0, rows_that_fit(room))
    rows = first if shape == "dict" else [(NO_LABEL, item) for item in first]
    container = Container(value.number, value.type, shape, value.length, rows)
    container.fields, container.factory = raw.fields, raw.factory
    container.maxlen = None if raw.maxlen == "None" else raw.maxlen
    return container.text(show, room, parents)


def _instance(value: Object) -> Instance:
    attributes = {key: item for key, item in value.items if type(key) is str and key[:2] != "__"}
    arguments = attributes.pop("args") if value.shape == "exception" else None
    shown = key_attributes(value.raw.known_as, attributes, _is_related, type_name)
    instance = Instance(value.number, value.type, shown, value.length - value.recorded + len(attributes) - len(shown))
    instance.is_native = value.raw.native
    if isinstance(arguments, Object) and arguments.shape != "unknown" and not arguments.is_outdated:
        instance.arguments = [(NO_LABEL, item) for item in arguments.items]
        instance.left_out += arguments.length - arguments.recorded
    elif arguments is not None:
        instance.arguments = [(Label("*"), arguments)]
    return instance


def _is_related(value: Any) -> bool:
    if not isinstance(value, Object):
        return False
    return value.shape == "list" or (value.shape == "object" and value.lookup(ROW_STATE) is not MISSING)
