"""Short text for a recorded value. It reads as the live debugger's does, and says what was not recorded."""

from typing import Any

from langdebug.traces.values.model import MISSING, Object, Opaque, Outdated, head_of

DEFAULT_LIMIT = 120
_BYTES_PER_CHARACTER = 68
_DEEPEST = 6
_MOST_BITS = 2100
_LEAST_ROOM = 24
_BRACKETS = {"tuple": ("(", ")"), **dict.fromkeys(("set", "frozenset", "dict"), ("{", "}"))}


def value_limit(budget: int) -> int:
    return max(DEFAULT_LIMIT, budget // _BYTES_PER_CHARACTER)


def type_name(value: Any) -> str:
    if isinstance(value, Outdated):
        return "unknown"
    return value.type if isinstance(value, Object | Opaque) else type(value).__name__


def show(value: Any, room: int = DEFAULT_LIMIT, parents: tuple[int, ...] = ()) -> str:
    if isinstance(value, Outdated):
        return _earlier("unbound" if value.earlier is MISSING else show(value.earlier, room, parents))
    if isinstance(value, Object):
        text = _object(value, room, parents)
        return _earlier(text) if value.is_outdated and value.shape != "unknown" else text
    if isinstance(value, Opaque):
        return _opaque(value.raw, room)
    if type(value) in (list, tuple, dict, set, frozenset):  # An expression made it.
        shape, is_dict = type(value).__name__, type(value) is dict
        rows = [((key,), item) for key, item in value.items()] if is_dict else [("", item) for item in value]
        opening, closing = _BRACKETS.get(shape, ("[", "]"))
        body = _join(rows, len(rows), room - 2, (*parents, -1)) + "," * (shape == "tuple" and len(rows) == 1)
        return f"{opening}{body}{closing}" if rows else repr(value)
    if type(value) is int and value.bit_length() > _MOST_BITS:
        return f"<{'negative ' * (value < 0)}int of {value.bit_length()} bits>"
    if type(value) is int:
        text, room = repr(value), max(room, 2 * _LEAST_ROOM)
        return text if len(text) <= room else f"{text[:room]}… ({len(text.lstrip('-'))} digits)"
    return _string(value, len(value), room) if isinstance(value, str | bytes) else repr(value)


def _earlier(text: str) -> str:
    return f"<not recorded here; earlier {text.replace('<not recorded here; earlier ', '<')}>"


def _opaque(raw: dict[str, Any], room: int) -> str:
    if raw.get("redacted"):
        return "<redacted>"
    head = head_of(raw)
    if head is not None:
        return _string(head, raw["length"], room)
    text: str = raw.get("text") or f"<{raw['type']}, not recorded>"
    room = max(room, 2 * _LEAST_ROOM)
    return text if len(text) <= room or "… (" in text else f"{text[:room]}… ({len(text)} chars)"


def _string(start: str | bytes, length: int, room: int) -> str:
    room = max(room, _LEAST_ROOM)
    head = start[:room]
    if len(repr(head)) > 2 * room:
        head = head[: room * room // len(repr(head))]
    return repr(head) if len(head) == length else f"{head!r}… ({length} {'chars' if type(head) is str else 'bytes'})"


def _object(value: Object, room: int, parents: tuple[int, ...]) -> str:
    name, shape = value.type, value.shape
    if shape in ("text", "namespace", "unknown"):
        return _opaque(value.raw, room)
    inside = (*parents, value.number)
    if shape == "long":
        (head,) = value.items
        return _string(head, value.length, room) if isinstance(head, str | bytes) else show(head, room)
    if shape == "cell":
        return f"<cell {' '.join(show(each, room // 2, inside) for each in value.items) or 'empty'}>"
    if shape not in ("object", "exception"):
        return _container(value, room, parents)
    rows = [(f"{key}=", item) for key, item in value.items if type(key) is str and not key.startswith("__")]
    missing = value.length - len(value.items)
    if shape == "exception":
        arguments = rows.pop(0)[1]
        is_known = arguments.shape != "unknown" and not arguments.is_outdated
        rows[:0] = [("", item) for item in arguments.items] if is_known else [("*", arguments)]
        missing += (arguments.length - len(arguments.items)) * is_known
    elif not rows:
        return f"<{name}>" if value.raw.get("native") else f"{name}()"
    if value.number in parents:
        return f"{name}(...)"
    rows.sort(key=lambda row: row[0].startswith("_"))
    return f"{name}({_join(rows, len(rows) + missing, room - len(name), inside)})"


def _container(value: Object, room: int, parents: tuple[int, ...]) -> str:
    name, shape, count, raw = value.type, value.shape, value.length, value.raw
    inside = (*parents, value.number)
    if len(raw.get("fields", ())) == count and "fields" in raw:
        rows = [(f"{field}=", item) for field, item in zip(raw["fields"], value.items, strict=False)]
        return f"{name}({_join(rows, count, room - len(name), inside)})"
    if not count and shape in ("set", "frozenset"):
        return f"{name}()"
    first = value.items[: room // 3 + 2]
    keyed = [((key,), item) for key, item in first] if shape == "dict" else [("", item) for item in first]
    body = "..." if value.number in parents else _join(keyed, count, room - 2, inside)
    opening, closing = _BRACKETS.get(shape, ("[", "]"))
    text = f"{opening}{body}{',' * (shape == 'tuple' and count == 1)}{closing}"
    if name == shape and shape in ("list", "tuple", "set", "dict"):
        return text
    if "factory" in raw:
        return f"{name}({raw['factory']}, {text})"
    return f"{name}({text})" if raw.get("maxlen", "None") == "None" else f"{name}({text}, maxlen={raw['maxlen']})"


def _join(rows: list[tuple[Any, Any]], count: int, room: int, parents: tuple[int, ...]) -> str:
    """A row's label is text, or a key in a tuple of one."""
    parts: list[str] = []
    for label, item in rows if len(parents) <= _DEEPEST else ():
        if room <= 0:
            break
        if type(label) is tuple:
            label = show(label[0], room // 2, parents) + ": "
        share = room if len(parts) == count - 1 else max(room * 2 // 3, min(room, _LEAST_ROOM))
        parts.append(label + show(item, share - len(label), parents))
        room -= len(parts[-1]) + 2
    return ", ".join(parts + [f"… +{count - len(parts)}"] * (len(parts) < count))
