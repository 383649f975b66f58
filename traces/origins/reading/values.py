"""What a chain asks of recorded values. Where the recording cannot answer, the answer is UNKNOWN and not an error."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from langdebug.protocol.errors import ProtocolError
from langdebug.traces.values import access
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, Object, Opaque, description_of

UNKNOWN: Any = object()
SEQUENCES = ("list", "tuple", "deque")
CONTAINERS = (*SEQUENCES, "dict", "set", "frozenset")
_MOST_PARTS_SEARCHED = 2000
_COMPARED_CHARACTERS = 2000


class Part(NamedTuple):
    """One move into a value: to an `attribute`, an `item`, a dict's `key`, or the `member` that iterating gives Nth.

    A member's number is UNKNOWN if only its value is known.
    """

    kind: Literal["attribute", "item", "key", "member"]
    key: Any

    @property
    def text(self) -> str:
        if self.kind == "attribute":
            return f".{self.key}"
        return "[…]" if self.key is UNKNOWN or self.kind == "key" else f"[{show(self.key, 30)}]"


Path = tuple[Part, ...]


def shape_of(value: Any) -> str | None:
    """`list`, `dict`, `object` and so on, both for a recorded object and for one that an evaluation made."""
    if isinstance(value, Object):
        return value.shape
    return type(value).__name__ if type(value) in (list, tuple, dict, set, frozenset) else None


def defined_name(value: Any) -> str | None:
    """The name of a function, class or module."""
    name = description_of(value).name
    return name and name.rpartition(".")[2]


def is_definition(value: Any) -> bool:
    return description_of(value).defines is not None


def is_array(value: Any) -> bool:
    """Whether it is an array, a data frame or a buffer, of which the trace has a summary and no items."""
    if not isinstance(value, Object) or value.shape != "text":
        return False
    is_looked_into = value.raw.digest is not None or value.raw.missing is not None
    return is_looked_into or value.type.rpartition(".")[2] in ("ndarray", "DataFrame", "Series", "bytearray", "array")


def is_nan(value: Any) -> bool:
    """Also for the scalars of numpy and pandas, of which the trace has only the text."""
    if isinstance(value, Opaque | Object):
        return (value.raw.text or "").lower().rstrip(")").rpartition("(")[2].strip("'<>") in ("nan", "nat", "na")
    return type(value) is float and math.isnan(value)


def truth_of(value: Any) -> bool | None:
    if isinstance(value, Opaque | Object) and value.type.rpartition(".")[2] in ("bool", "bool_"):
        return "True" in (value.raw.text or "")
    try:
        return None if value is UNKNOWN else access.truth(value)
    except ProtocolError:
        return None


def same(one: Any, other: Any) -> bool:
    """Whether two known values are the same object or, where they have no identity in the trace, read the same."""
    if one is UNKNOWN or other is UNKNOWN or one is MISSING or other is MISSING:
        return False
    if isinstance(one, Object) and isinstance(other, Object) and one.shape != "tuple":
        return one.number == other.number
    return show(one, _COMPARED_CHARACTERS) == show(other, _COMPARED_CHARACTERS)


def contradicts(one: Any, other: Any) -> bool:
    """Whether they cannot be one value. A container may have changed between the two sightings, so it never does."""
    if one is UNKNOWN or other is UNKNOWN or (shape_of(one) and shape_of(other)):
        return False
    return not (isinstance(one, Opaque | Object) and isinstance(other, Opaque | Object)) and not same(one, other)


def member_at(value: Any, number: int) -> Any:
    return dig(value, (Part("member", number),))


def members_of(value: Any) -> list[Any] | None:
    """What iterating over a container gives, if the recording has all of it."""
    try:
        return access.members(value) if shape_of(value) or isinstance(value, str) else None
    except ProtocolError:
        return None


def dig(value: Any, path: Path) -> Any:
    """The value at the end of a path."""
    try:
        for kind, key in path:
            if value is UNKNOWN or key is UNKNOWN:
                return UNKNOWN
            if kind == "attribute":
                value = access.attribute(value, key)
            elif kind == "item" or (kind == "member" and shape_of(value) in SEQUENCES):
                value = access.item(value, key)
            else:
                value = key if kind == "key" else access.members(value)[key]
    except (ProtocolError, LookupError, TypeError):
        return UNKNOWN
    return value


def has_key(mapping: Any, key: Any) -> bool | None:
    """Whether a dict has the key, or None if the recording cannot tell."""
    try:
        return None if key is UNKNOWN else access.item(mapping, key) is not MISSING
    except ProtocolError as error:
        return False if error.code == "no_such_name" else None


def parts_of(value: Any) -> Iterator[tuple[Part, Any]]:
    """What a container or an instance holds, as far as it was recorded."""
    shape = shape_of(value)
    items = value.items if isinstance(value, Object) else value.items() if shape == "dict" else value
    if shape in SEQUENCES:
        yield from ((Part("item", index), each) for index, each in enumerate(items))
    elif shape in ("set", "frozenset"):
        yield from ((Part("key", each), each) for each in items)
    elif shape in ("dict", "object", "exception", "namespace"):
        yield from ((Part("item" if shape == "dict" else "attribute", key), each) for key, each in items)


def paths_to(holder: Any, wanted: Any, depth: int) -> list[Path]:
    """The shortest paths from the holder to a value, through at most `depth` parts. A dict's keys count too."""
    pending: deque[tuple[Path, Any]] = deque([((), holder)])
    found: list[Path] = []
    for _ in range(_MOST_PARTS_SEARCHED):
        if not pending or (found and len(pending[0][0]) > len(found[0])):
            break
        path, value = pending.popleft()
        if same(value, wanted):
            found.append(path)
        elif len(path) < depth and not is_definition(value):
            for part, each in parts_of(value):
                pending.append(((*path, part), each))
                if shape_of(value) == "dict":
                    pending.append(((*path, Part("key", part.key)), part.key))
    return found
