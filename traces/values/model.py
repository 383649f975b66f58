"""Recorded values. Numbers, strings, bytes, booleans and None are themselves; these classes stand for the rest."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from langdebug.protocol.errors import ProtocolError
from langdebug.traces.format.reader import Record
from langdebug.traces.store.state import Frame, State, global_key

MISSING: Any = object()
PAIRED = frozenset(("dict", "object", "exception", "namespace"))
NAMESPACE = "<namespace>"
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")


class Opaque:
    """A value of which the trace has only a description, a beginning, or nothing. `raw` is its JSON."""

    def __init__(self, raw: Record) -> None:
        self.raw = raw
        self.type: str = raw["type"]


class Outdated:
    """A variable that may have changed out of the recorder's view. `earlier` is what it was last seen to be."""

    def __init__(self, earlier: Any) -> None:
        self.earlier = earlier


class Object:
    """A container or an instance, as at one position. Its parts are looked up when they are first asked for."""

    def __init__(self, view: "View", number: int) -> None:
        self._view = view
        self.number = number
        self.raw: Record = view.state.objects.get(number) or {"type": "object", "shape": "unknown"}
        self.type: str = self.raw["type"]
        self.shape: str = self.raw["shape"]
        self.length: int = self.raw.get("length", 0)

    @cached_property
    def is_outdated(self) -> bool:
        return self._view.is_outdated(self.number)

    @cached_property
    def items(self) -> list[Any]:
        """The first of them. In a dict or an instance, pairs."""
        value, items = self._view.value, self.raw.get("items", [])
        return [(value(key), value(item)) for key, item in items] if self.shape in PAIRED else list(map(value, items))

    @property
    def is_whole(self) -> bool:
        return self.shape not in ("unknown", "long") and len(self.raw["items"]) == self.length

    def require_known(self) -> "Object":
        if self.is_outdated:
            hint = (
                "Code outside the recording changed it around here. Look from a frame or a position where it is in use."
            )
            raise not_recorded(f"The {self.type} was out of the recorder's view at this position.", hint)
        if self.shape == "unknown":
            raise not_recorded(f"The {self.type} lay beyond what the recorder reads at each line.")
        return self

    def parts(self) -> Iterator[Any]:
        return (part for pair in self.items for part in pair) if self.shape in PAIRED else iter(self.items)


class View:
    """Reads values from a state, and notes in `used` which objects and globals it has read."""

    def __init__(self, state: State, is_outdated: Callable[[int | str], bool] | None = None) -> None:
        self.state = state
        self.used: set[int | str] = set()
        self.is_outdated: Callable[[int | str], bool] = is_outdated or (lambda key: False)
        self._objects: dict[int, Object] = {}

    def value(self, raw: Any) -> Any:
        if type(raw) is not dict:
            return raw
        if "ref" not in raw:
            return _atom(raw)
        number = raw["ref"]
        if number not in self._objects:
            self.used.add(number)
            self._objects[number] = Object(self, number)
        return self._objects[number]

    def variable(self, frame: Frame, name: str) -> Any:
        if frame.code.kind == "class" and NAMESPACE in frame.variables:
            return next((item for key, item in self.value(frame.variables[NAMESPACE]).items if key == name), MISSING)
        for slot in (name, f"{name}#2"):
            value = self.value(frame.variables.get(slot, MISSING))
            if name in frame.code.cells and isinstance(value, Object) and value.type == "cell":
                if value.shape == "unknown":
                    return Opaque({"type": "value"})
                held = value.items[0] if value.items else MISSING
                value = Outdated(held) if value.is_outdated else held
            if value is not MISSING:
                return value
        return MISSING

    def global_value(self, module: str, name: str) -> Any:
        key = global_key(module, name)
        self.used.add(key)
        value = self.value(self.state.globals.get(module, {}).get(name, MISSING))
        return Outdated(value) if value is not MISSING and self.is_outdated(key) else value

    def variables(self, frame: Frame) -> dict[str, Any]:
        """As the live debugger shows them: outside functions, without imports and definitions."""
        code = frame.code
        names = [name.removesuffix("#2") for name in code.variables]
        if code.kind == "class" and NAMESPACE in frame.variables:
            names = [key for key, _ in self.value(frame.variables[NAMESPACE]).items if type(key) is str]
        found = {name: value for name in names if (value := self.variable(frame, name)) is not MISSING}
        if code.kind == "module":
            found = self.globals_of(code.module) | found
        return found if code.kind == "function" else without_noise(found)

    def globals_of(self, module: str) -> dict[str, Any]:
        return {name: self.global_value(module, name) for name in self.state.globals.get(module, {})}


def _atom(raw: Record) -> Any:
    if "digits" in raw:
        return int(raw["digits"])
    if raw["type"] == "float" and raw.get("text") in ("nan", "inf", "-inf"):
        return float(raw["text"])
    head = head_of(raw)
    return head if head is not None and len(head) == raw["length"] else Opaque(raw)


def head_of(raw: Record) -> str | bytes | None:
    """The recorded beginning of a string or bytes."""
    if "points" in raw:
        return "".join(map(chr, raw["points"]))
    head: str | None = raw.get("head")
    return head.encode("latin-1") if head is not None and raw["type"] == "bytes" else head


def definition_of(value: Any) -> Record:
    """Has `defines` and `name` for a module, class or function."""
    value = value.earlier if isinstance(value, Outdated) else value
    return value.raw if isinstance(value, Opaque | Object) else {}


def without_noise(variables: dict[str, Any]) -> dict[str, Any]:
    def is_noise(name: str, raw: Record) -> bool:
        is_definition = raw.get("defines") in ("module", "typing") or raw.get("name") == name
        return is_definition or not name.isidentifier() or (name.startswith("__") and name.endswith("__"))

    return {name: value for name, value in variables.items() if not is_noise(name, definition_of(value))}


def not_recorded(
    message: str, hint: str = "Run the program live to see it: `launch` with a breakpoint here."
) -> ProtocolError:
    return ProtocolError("not_recorded", message, hint)


def freeze(value: Any) -> bool:
    """Looks up every part now, so that the value outlasts its state. False if some of it was not recorded."""
    pending, seen, is_whole = [value], set(), True
    while pending:
        value = pending.pop()
        if isinstance(value, Object) and value.number not in seen:
            seen.add(value.number)
            is_whole &= value.is_whole
            pending += [part for part in value.parts() if isinstance(part, Object)]
        elif type(value) in (tuple, list, dict):
            pending += value.values() if type(value) is dict else value
    return is_whole


def differs(one: Any, other: Any, ignores_addresses: bool = False) -> bool:
    """Compares by content. A part that was not recorded differs from nothing."""
    pending, seen = [(one, other)], set()
    while pending:
        one, other = pending.pop()
        if isinstance(one, Object) and isinstance(other, Object):
            if (one.number, other.number) in seen or "unknown" in (one.shape, other.shape):
                continue
            seen.add((one.number, other.number))
            pending += [(one.raw.get(name), other.raw.get(name)) for name in ("type", "shape", "length", "text")]
            parts = list(one.parts()), list(other.parts())
            if ignores_addresses and one.shape in ("set", "frozenset"):  # Their order follows hashes, which vary.
                parts = _in_any_order(one, parts[0]), _in_any_order(other, parts[1])
            pending += zip(*parts, strict=False)
        elif isinstance(one, Opaque) and isinstance(other, Opaque):
            pending += [(one.raw.get(name), other.raw.get(name)) for name in one.raw | other.raw]
        elif type(one) is not type(other):
            return True
        elif type(one) in (tuple, list, dict) and len(one) == len(other):
            pending += zip(*((each.items() if type(each) is dict else each) for each in (one, other)), strict=True)
        elif type(one) is float:
            pending.append((repr(one), repr(other)))
        elif one != other and not (
            ignores_addresses and type(one) is str and _ADDRESS.sub("", one) == _ADDRESS.sub("", other)
        ):
            return True
    return False


def _in_any_order(members: Object, parts: list[Any]) -> list[Any]:
    plain = [part for part in parts if not isinstance(part, Object | Opaque)]
    return sorted(plain, key=repr) if members.is_whole else []
