"""Reaches into recorded values: attributes, items and children. What the trace does not hold is refused as such."""

import keyword
from collections import deque
from typing import Any

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.traces.values.formatting import show, type_name
from langdebug.traces.values.model import MISSING, Object, Opaque, Outdated, head_of, not_recorded

_BUILT_FROM: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
_WITH_ATTRIBUTES = ("object", "exception", "namespace")
_SEQUENCES = ("list", "tuple", "deque")
_LONGEST_KEY = 80
_MOST_SUGGESTED = 256


def known(value: Any) -> Any:
    """The value itself, or `not_recorded` if the trace cannot vouch for it at its position."""
    if isinstance(value, Outdated):
        hint = "Code outside the recorder's view changed it around here. `history` lists the values that were seen."
        raise not_recorded(f"The value is {show(value)}.", hint)
    return value.require_known() if isinstance(value, Object) else value


def attribute(value: Any, name: str) -> Any:
    """A stored attribute. `no_such_name` means that it is known to be absent."""
    if isinstance(known(value), Object):
        names = value.raw.fields or []
        if name in names:
            return item(value, names.index(name))
        if value.shape in _WITH_ATTRIBUTES:
            stored = dict(pair for pair in value.items if type(pair[0]) is str)
            found = stored.get(
                name, stored.get(f"_{value.type.lstrip('_')}{name}", MISSING) if name[:2] == "__" else MISSING
            )
            if found is not MISSING:
                return found
            if value.is_whole and value.shape == "object":
                hint = suggest(name, stored, "Properties, methods and a class's attributes are not recorded with it.")
                raise ProtocolError("no_such_name", f"The {value.type} stores no `{name}`.", hint)
    raise not_recorded(f"The recording holds no `{name}` of this {type_name(value)}.")


def item(value: Any, key: Any) -> Any:
    """What `value[key]` is. `no_such_name` means that it is known to be absent."""
    if not isinstance(known(value), Object | Opaque):
        try:
            return value[plain(key)]
        except (LookupError, TypeError) as error:
            raise ProtocolError("no_such_name", f"{type(error).__name__}: {error}", "`inspect` the value.") from None
    shape = value.shape if isinstance(value, Object) else None
    if shape == "dict":
        found = _under_key(value, key)
        if found is not MISSING:
            return found
        if value.is_whole and (value.has_plain_keys or _are_keys_comparable(value)):
            keys = [own for own, _ in value.some_items(0, _MOST_SUGGESTED) if type(own) is str]
            hint = suggest(key if type(key) is str else "", keys, "`inspect` it to see its keys.")
            raise ProtocolError("no_such_name", f"The {value.type} has no key {show(key)}.", hint)
    elif shape in _SEQUENCES and isinstance(key, int):
        if not -value.length <= key < value.length:
            message = f"Index {key} is out of range."
            raise ProtocolError("no_such_name", message, f"The {value.type} has {value.length} items.")
        index = key % value.length
        if found := value.some_items(index, index + 1):
            return found[0]
    elif shape in _SEQUENCES and isinstance(key, slice):
        chosen = range(value.length)[key]
        low, high = sorted((chosen[0], chosen[-1])) if chosen else (0, -1)
        found = value.some_items(low, high + 1)
        if len(found) == high + 1 - low:
            return (tuple if shape == "tuple" else list)(found[:: chosen.step])
    elif shape is None and isinstance(key, int | slice) and (head := head_of(value.raw)) is not None:
        indexes = range(value.raw.length)[key if isinstance(key, slice) else slice(key, key + 1 or None)]
        if indexes and indexes.step > 0 and indexes[-1] < len(head):
            return head[indexes.start : indexes.stop : indexes.step] if isinstance(key, slice) else head[indexes[0]]
    raise not_recorded(f"The recording holds no item {show(key)} of this {type_name(value)}.")


def _under_key(mapping: Object, key: Any) -> Any:
    found = mapping.lookup(key) if key is None or isinstance(key, str | int | float) else MISSING
    if found is not MISSING or mapping.has_plain_keys:
        return found
    wanted = _as_key(key)
    return next((each for own, each in mapping.items if _as_key(own) == wanted), MISSING)


def _are_keys_comparable(mapping: Object) -> bool:
    """Whether a key that we did not find is sure to be absent. An object's own `__eq__` might have matched it."""
    return not any(isinstance(_as_key(own), Object | Opaque) for own, _ in mapping.items)


def _as_key(value: Any) -> Any:
    try:
        return plain(value)
    except ProtocolError:
        return value


def length(value: Any) -> int:
    if isinstance(known(value), Object):
        if value.shape not in (*_WITH_ATTRIBUTES, "text", "cell"):
            count: int = value.length
            return count
    elif not isinstance(value, Opaque):
        return len(value)
    elif value.raw.length is not None:
        return value.raw.length
    raise not_recorded(f"The length of this {value.type} was not recorded.")


def members(value: Any) -> list[Any]:
    """What iterating over it gives."""
    if not isinstance(known(value), Object | Opaque):
        return list(value)
    if isinstance(value, Object) and value.is_whole and value.shape in (*_BUILT_FROM, "dict", "view"):
        return [key for key, _ in value.items] if value.shape == "dict" else value.items
    raise not_recorded(f"The recording does not hold all the items of this {value.type}.")


def truth(value: Any) -> bool:
    return length(value) > 0 if isinstance(known(value), Object | Opaque) else bool(value)


def plain(value: Any) -> Any:
    """The Python value itself, where the trace holds all of it and no code of the program's decides what it means."""
    if type(value) in (list, tuple, set):
        return type(value)(map(plain, value))
    if type(value) is dict:
        return {key: plain(each) for key, each in value.items()}
    if not isinstance(known(value), Object | Opaque):
        return value
    if isinstance(value, Object) and value.is_whole:
        if value.shape == "dict":
            return {plain(key): plain(each) for key, each in value.items}
        if value.shape in _BUILT_FROM:
            return _BUILT_FROM[value.shape](map(plain, value.items))
    hint = "Use its attributes, its items or `len`."
    raise not_recorded(f"The recording cannot compute with {show(value, 60)}.", hint)


def child_count(value: Any) -> int:
    is_readable = isinstance(value, Object) and not value.is_outdated and value.shape != "cell"
    return value.length if is_readable else 0


def children(value: Any, path: str, start: int, stop: int) -> list[tuple[str, str, Any]]:
    """Rows of name, path and value, for those children in this range that were recorded."""
    if not child_count(value):
        return []
    rows = []
    for index, each in enumerate(value.some_items(start, stop), start):
        if value.shape in _WITH_ATTRIBUTES:
            name = str(each[0])
            is_word = name.isidentifier() and not keyword.iskeyword(name)
            rows.append((name, f"{path}.{name}" if is_word else f"vars({path})[{name!r}]", each[1]))
        elif value.shape == "dict":
            name = show(each[0], _LONGEST_KEY)
            is_literal = not isinstance(_as_key(each[0]), Object | Opaque | float | frozenset) and "…" not in name
            is_literal &= not name[0].isalpha() or name in ("None", "True", "False") or name[0] == "b"
            rows.append((name, f"{path}[{name}]" if is_literal else f"list({path}.values())[{index}]", each[1]))
        else:
            fields = value.raw.fields or []
            reach = f"{path}[{index}]" if value.shape in _SEQUENCES else f"list({path})[{index}]"
            rows.append((fields[index] if index < len(fields) else str(index), reach, each))
    return rows
