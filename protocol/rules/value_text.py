"""How a value reads as short text. The live debugger and a replay both use this, so that they show a value alike.

Built-in values read as Python prints them. Each is given `room`, a rough number of characters, and shares it out among
its parts. What is cut is marked by `…`, with how much is missing or the true length.

The two differ only in how they look inside a value: one reads the program's objects, and the other a trace. So each
passes in `show`, its own function for the text of a part.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    # Is given a value, its room, and the identities of the containers around it.
    Show = Callable[[Any, int, "tuple[int, ...]"], str]
    # An item with what stands before it: a `Label`, or a key that is shown like any value.
    Row = tuple[Any, Any]

DEFAULT_LIMIT = 120
DEEPEST = 6
LEAST_ROOM = 24
# Printing an integer takes quadratic time, and is refused past the interpreter's digit limit, which is at least 640.
MOST_BITS = 2100
_LONGEST_MARK = 32
_BRACKETS = {"tuple": "()", "set": "{}", "frozenset": "{}", "dict": "{}", "mappingproxy": "{}"}


class Label(str):
    """Text that stands before an item as it is, such as `name=`."""


NO_LABEL = Label()


def clip(text: str, limit: int) -> str:
    """Cuts text that is longer than `limit`, and says how long it was, unless some of it had been cut before."""
    if len(text) <= limit:
        return text
    return f"{start_of(text, limit)}…" if "… +" in text or "… (" in text else f"{text[:limit]}… ({len(text)} chars)"


def start_of(text: str, limit: int) -> str:
    """At most `limit` characters, which never end inside the mark of an earlier cut: `… +19` is not `… +1996`."""
    head = text[:limit]
    mark = head.rfind("…")
    rest = text[mark + 1 : mark + _LONGEST_MARK] if mark >= 0 else ""
    if rest.startswith(" +"):
        length = len(rest) - len(rest[2:].lstrip("0123456789"))
    else:
        length = rest.find(")") + 1 if rest.startswith(" (") else 0
    return head[:mark] if mark >= 0 and mark + 1 + length >= limit else head


def summary_room(room: int) -> int:
    """How long a number or a one-line summary may be. Less than this would say nothing."""
    return max(room, 2 * LEAST_ROOM)


def rows_that_fit(room: int) -> int:
    """The most items that a container could show in this room."""
    return max(room, 0) // 3 + 2


def integer_text(value: int, room: int) -> str:
    """The value may be of a subclass, none of whose methods is run."""
    bits = int.bit_length(value)
    if bits > MOST_BITS:
        return f"<{'negative ' if int.__lt__(value, 0) else ''}int of {bits} bits>"
    text, room = int.__repr__(value), summary_room(room)
    return text if len(text) <= room else f"{text[:room]}… ({len(text.lstrip('-'))} digits)"


def string_room(room: int) -> int:
    """How many characters of a string `string_text` may need."""
    return max(room, LEAST_ROOM)


def string_text(start: str | bytes, length: int, room: int) -> str:
    """The text of a string or bytes of this length that begins with `start`."""
    room = string_room(room)
    head = start[:room]
    text = repr(head)
    if len(text) > 2 * room:  # Escapes take several characters each.
        head = head[: room * room // len(text)]
        text = repr(head)
    return text if len(head) == length else f"{text}… ({length} {'chars' if type(head) is str else 'bytes'})"


def joined(show: Show, rows: Iterable[Row], count: int, room: int, parents: tuple[int, ...]) -> str:
    """As many of a container's first rows as fit, and then how many of its `count` are left out."""
    parts: list[str] = []
    for key, item in rows if len(parents) <= DEEPEST else ():
        if room <= 0:
            break
        label = str(key) if type(key) is Label else show(key, room // 2, parents) + ": "
        # One long item must not crowd out the few after it.
        share = room if count - len(parts) == 1 else max(room * 2 // 3, min(room, LEAST_ROOM))
        parts.append(label + show(item, share - len(label), parents))
        room -= len(parts[-1]) + 2
    if len(parts) < count:
        parts.append(f"… +{count - len(parts)}")
    return ", ".join(parts)


class Container:
    """What there is to say of a container. `name` is its class, and `base` the built-in one that it derives from.

    `identity` tells it from the other containers in the same value. `fields` are those of a named tuple, `factory` is
    the text of a `defaultdict`'s, and `maxlen` that of a bounded `deque`'s.
    """

    fields: Sequence[str] | None = None
    factory: str | None = None
    maxlen: str | None = None

    def __init__(self, identity: int, name: str, base: str, count: int, rows: Iterable[Row]) -> None:
        self.identity = identity
        self.name = name
        self.base = base
        self.count = count
        self.rows = rows

    def text(self, show: Show, room: int, parents: tuple[int, ...]) -> str:
        name, base, count, inside = self.name, self.base, self.count, (*parents, self.identity)
        if self.fields is not None and len(self.fields) == count:
            labelled = [(Label(f"{field}="), item) for field, (_, item) in zip(self.fields, self.rows)]
            return f"{name}({joined(show, labelled, count, room - len(name), inside)})"
        if not count and base in ("set", "frozenset"):
            return f"{name}()"
        body = "..." if self.identity in parents else joined(show, self.rows, count, room - 2, inside)
        opening, closing = _BRACKETS.get(base, "[]")[0], _BRACKETS.get(base, "[]")[1]
        text = f"{opening}{body}{',' if base == 'tuple' and count == 1 else ''}{closing}"
        if name == base and base in ("list", "tuple", "set", "dict"):
            return text
        if self.factory is not None:
            return f"{name}({self.factory}, {text})"
        return f"{name}({text})" if self.maxlen is None else f"{name}({text}, maxlen={self.maxlen})"


class Instance:
    """What there is to say of an object with attributes: those to show, and how many more are `left_out`.

    An exception also has `arguments`. An object of a type written in C `is_native`, and may hold more than it shows.
    """

    arguments: list[Row] | None = None
    is_native = False

    def __init__(self, identity: int, name: str, attributes: dict[str, Any], left_out: int) -> None:
        self.identity = identity
        self.name = name
        self.attributes = attributes
        self.left_out = left_out

    def text(self, show: Show, room: int, parents: tuple[int, ...]) -> str:
        name = self.name
        if self.arguments is None and not self.attributes and not self.left_out:
            return f"<{name}>" if self.is_native else f"{name}()"
        if self.identity in parents:
            return f"{name}(...)"
        # Public attributes say more, so they get the room first.
        names = sorted(self.attributes, key=lambda each: each.startswith("_"))
        rows = [*(self.arguments or ()), *((Label(f"{each}="), self.attributes[each]) for each in names)]
        return f"{name}({joined(show, rows, len(rows) + self.left_out, room - len(name), (*parents, self.identity))})"
