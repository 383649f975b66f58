"""Recorded values. Numbers, strings, bytes, booleans and None are themselves, and these classes stand for the rest."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice, takewhile
from typing import Any, cast

from msgspec.structs import replace

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.rules.cells import is_ipythons
from langdebug.traces.format.records import Description, Encoded, Item, ObjectChange, Value
from langdebug.traces.store.keys import Key, global_key
from langdebug.traces.store.objects import ObjectVersion
from langdebug.traces.store.state import Frame, State

# The value of a variable that is not bound.
MISSING: Any = object()
# The shapes whose items are pairs.
PAIRED = frozenset(("dict", "object", "exception", "namespace"))
# The variable that holds the names of a class body.
NAMESPACE = "<namespace>"
_UNDESCRIBED = ObjectVersion(-1, ObjectChange(id=0))
_NO_DESCRIPTION = Description()


class Opaque:
    """A value that never changes, and of which the trace has only a description, a beginning, or nothing."""

    def __init__(self, raw: Encoded) -> None:
        self.raw = raw
        self.type = raw.type


class Outdated:
    """A variable that may have changed out of the recorder's view. `earlier` is what it was last seen to be."""

    def __init__(self, earlier: Any) -> None:
        self.earlier = earlier


class Object:
    """A container or an instance as it was at one position. Its items are read when they are first asked for.

    `length` is its true length, of which the first `recorded` items are in the trace. Some later ones may be too (see
    `far_item`), and with `is_whole` all are. It last changed at position `changed_at`.
    """

    def __init__(self, view: "View", number: int) -> None:
        self.view = view
        self.number = number
        version = self._version()
        self.raw = version.whole
        self.type = self.raw.type
        self.shape = self.raw.shape
        self.length = version.length
        self.recorded = len(version.items)
        self.is_whole = self.shape not in ("unknown", "long") and self.recorded + len(version.far) == self.length
        self.changed_at = version.position

    def _version(self) -> ObjectVersion:
        return self.view.state.objects.at(self.number, self.view.position) or _UNDESCRIBED

    @cached_property
    def is_outdated(self) -> bool:
        return self.view.is_outdated(self.number)

    @cached_property
    def items(self) -> list[Any]:
        """All of them if the trace has them, or else the first. In a dict or an instance they are pairs."""
        return self.some_items(0, self.length if self.is_whole else self.recorded)

    def raw_items(self, start: int = 0, stop: int | None = None) -> list[Item]:
        """As the trace has them, which is much quicker than reading each."""
        return self._version().items[start:stop]

    def some_items(self, start: int, stop: int) -> list[Any]:
        """Those in a range, as far as they are known without a gap."""
        value, items = self.view.value, self.raw_items(start, stop)
        if stop > self.recorded < self.length and self.shape not in PAIRED:
            far = self._version().far
            items += takewhile(
                lambda each: each is not MISSING,
                (far.get(index, MISSING) for index in range(max(start, self.recorded), min(stop, self.length))),
            )
        elif stop > self.recorded < self.length and self.is_whole:
            items += islice(self.raw_far_items().items(), max(start - self.recorded, 0), stop - self.recorded)
        if self.shape in PAIRED:
            return [(value(key), value(item)) for key, item in cast("list[tuple[Value, Value]]", items)]
        return list(map(value, cast("list[Value]", items)))

    def lookup(self, key: Value) -> Any:
        """The item of a dict or an instance under a key that JSON holds as it is, or MISSING."""
        index = self._version().index_of(key)
        return self.far_item(key) if index is None else self.some_items(index, index + 1)[0][1]

    def far_item(self, key: Value) -> Any:
        """The item at an index or key past those that are `recorded`, or MISSING if the trace does not have it."""
        return self.view.value(self._version().far.get(key, MISSING))

    def raw_far_items(self) -> dict[Value, Value]:
        """By index or key, those that are known of the items past the `recorded` ones. It is only lent."""
        return self._version().far

    @property
    def has_plain_keys(self) -> bool:
        """Whether `lookup` can find every one of its pairs."""
        return self._version().has_plain_keys()

    def require_known(self) -> "Object":
        if self.is_outdated:
            hint = (
                "Code outside the recording changed it around here. Look from a frame or a position where it is in use."
            )
            raise not_recorded(f"The {self.type} was out of the recorder's view at this position.", hint)
        if self.shape == "unknown":
            raise not_recorded(f"The recorder did not read this {self.type}: it lay too far from the running code.")
        return self

    def parts(self) -> Iterator[Any]:
        """Its items and keys."""
        return (part for pair in self.items for part in pair) if self.shape in PAIRED else iter(self.items)


class View:
    """Reads values from a state, and notes in `used` which objects and globals it has read.

    Objects are read as at `position`, by default where the state is now, so a value stays as it was when the state
    moves on. Variables and globals are the state's own, and must be read before it moves.
    """

    def __init__(
        self, state: State, is_outdated: Callable[[Key], bool] | None = None, position: int | None = None
    ) -> None:
        self.state = state
        self.position = state.position if position is None else position
        self.used: set[Key] = set()
        self.is_outdated: Callable[[Key], bool] = is_outdated or (lambda key: False)
        self._objects: dict[int, Object] = {}

    def value(self, raw: Value) -> Any:
        if type(raw) is not Encoded:
            return raw
        if raw.ref is None:
            return _decoded(raw)
        found = self.object(raw.ref)
        return _long_text(found) if found.shape == "long" else found

    def object(self, number: int) -> Object:
        if number not in self._objects:
            self.used.add(number)
            self._objects[number] = Object(self, number)
        return self._objects[number]

    def variable(self, frame: Frame, name: str) -> Any:
        """The value of one of the frame's own variables, or MISSING."""
        if frame.code.kind == "class" and NAMESPACE in frame.variables:
            return self.value(frame.variables[NAMESPACE]).lookup(name)
        for slot in (name, f"{name}#2"):
            value = self.value(frame.variables.get(slot, MISSING))
            if isinstance(value, Object) and value.type == "cell" and name in frame.code.cells:
                if value.shape == "unknown":
                    return Opaque(Encoded(type="value"))
                held = value.items[0] if value.items else MISSING
                value = Outdated(held) if value.is_outdated else held
            if value is not MISSING:
                return value
        return MISSING

    def global_value(self, module: str, name: str) -> Any:
        """The value of a global, or MISSING."""
        key = global_key(module, name)
        self.used.add(key)
        value = self.value(self.state.globals_of(module).get(name, MISSING))
        return Outdated(value) if value is not MISSING and self.is_outdated(key) else value

    def variables(self, frame: Frame) -> dict[str, Any]:
        """The frame's variables as the live debugger shows them. Outside functions that leaves out definitions."""
        code = frame.code
        names = [name.removesuffix("#2") for name in code.variables]
        if code.kind == "class" and NAMESPACE in frame.variables:
            names = [key for key, _ in self.value(frame.variables[NAMESPACE]).items if type(key) is str]
        found = {name: value for name in names if (value := self.variable(frame, name)) is not MISSING}
        if code.kind == "module":
            found = self.globals_of(code.module) | found
        return found if code.kind == "function" else without_noise(found)

    def globals_of(self, module: str) -> dict[str, Any]:
        return {name: self.global_value(module, name) for name in self.state.globals_of(module)}


def _decoded(raw: Encoded) -> Any:
    if raw.digits is not None:
        return int(raw.digits)
    if raw.type == "float" and raw.text in ("nan", "inf", "-inf"):
        return float(raw.text)
    head = head_of(raw)
    return head if head is not None and len(head) == raw.length else Opaque(raw)


def _long_text(found: Object) -> Opaque:
    """A long string never changes, so it reads like those that are written out in place."""
    (head,) = found.raw.items
    start = head if isinstance(head, Encoded) else Encoded(head=str(head))
    return Opaque(replace(start, type=found.type, length=found.length, digest=found.raw.digest))


def head_of(raw: Encoded) -> str | bytes | None:
    """The recorded beginning of a string or bytes."""
    if raw.points is not None:
        return "".join(map(chr, raw.points))
    return raw.head.encode("latin-1") if raw.head is not None and raw.type == "bytes" else raw.head


def description_of(value: Any) -> Description:
    """What the trace says of a value. For a module, class or function it has `defines` and `name`."""
    value = value.earlier if isinstance(value, Outdated) else value
    return value.raw if isinstance(value, Opaque | Object) else _NO_DESCRIPTION


def without_noise(variables: dict[str, Any]) -> dict[str, Any]:
    """Leaves out imports, definitions and the interpreter's own names."""

    def is_noise(name: str, raw: Description) -> bool:
        is_definition = raw.defines in ("module", "typing") or raw.name == name
        is_definition |= is_ipythons(name, variables)
        return is_definition or not name.isidentifier() or (name.startswith("__") and name.endswith("__"))

    return {name: value for name, value in variables.items() if not is_noise(name, description_of(value))}


def not_recorded(
    message: str, hint: str = "Ask about the value that holds it, or read it at a breakpoint of a live run."
) -> ProtocolError:
    return ProtocolError("not_recorded", message, hint)
