"""The places where state outlives a test, each with a way to read it and a way to put it back.

A holder is one object seen shallowly, as a table of slots: a dict's keys, an object's attributes, or the single slot of
a list. Reading a holder runs none of the program's code. Putting a value back changes the program, so it is done only
in a run that the debugger has started as an experiment.
"""

from __future__ import annotations

import os
import sys
from _collections import deque  # type: ignore[import-not-found]
from types import CellType, FunctionType, ModuleType

from ...values.attributes import MISSING, instance_dict, is_a, stored_attributes, type_name
from ...values.containers import container_base, entries, is_plain, size
from ...values.formatting import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# A larger container is not compared.
MOST_ITEMS = 20_000
_LONGEST_KEY = 60


class Items(list):  # type: ignore[type-arg]
    """A copy of what a list, set or deque held. Two copies are the same while they hold the very same objects."""


def is_same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if type(one) is Items:
        return len(one) == len(other) and all(map(is_same, one, other))
    return is_plain(one) and is_plain(other) and bool(one == other)


class Holder:
    """`path` is an expression, or the nearest thing to one, that reaches the object from a module."""

    def __init__(self, path: str, target: Any) -> None:
        self.path = path
        self.target = target

    def read(self) -> dict[Any, Any]:
        raise NotImplementedError

    def restore(self, slot: Any, value: Any) -> None:
        """MISSING empties the slot."""
        raise NotImplementedError

    def path_of(self, slot: Any) -> str:
        return self.path

    def text(self, value: Any) -> str | None:
        return None if value is MISSING else describe(list(value) if type(value) is Items else value)

    def parts(self, slots: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
        """The values that may hold further state, with their paths."""
        return ((self.path_of(slot), value) for slot, value in slots.items() if not is_plain(value))


class Attributes(Holder):
    def read(self) -> dict[Any, Any]:
        return stored_attributes(self.target)

    def restore(self, slot: Any, value: Any) -> None:
        base: Any = type if is_a(self.target, type) else ModuleType if is_a(self.target, ModuleType) else object
        if value is MISSING:
            base.__delattr__(self.target, slot)
        else:
            base.__setattr__(self.target, slot, value)

    def path_of(self, slot: Any) -> str:
        return f"{self.path}.{slot}"


class _Key:
    """Stands for a key whose own hash would run the program's code."""

    def __init__(self, key: object) -> None:
        self.key = key

    def __hash__(self) -> int:
        return id(self.key)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Key and other.key is self.key


class Mapping(Holder):
    def read(self) -> dict[Any, Any]:
        return {key if is_plain(key) else _Key(key): value for key, value in list(dict.items(self.target))}

    def restore(self, slot: Any, value: Any) -> None:
        key = slot.key if type(slot) is _Key else slot
        if value is MISSING:
            del self.target[key]
        else:
            self.target[key] = value

    def path_of(self, slot: Any) -> str:
        return f"{self.path}[{describe(slot.key if type(slot) is _Key else slot, _LONGEST_KEY)}]"


class Environment(Mapping):
    """`os.environ`, which keeps its variables as bytes."""

    def read(self) -> dict[Any, Any]:
        variables = stored_attributes(self.target)["_data"]
        return {
            os.fsdecode(name): os.fsdecode(text) for name, text in variables.items() if not name.startswith(b"PYTEST_")
        }


class Collection(Holder):
    def read(self) -> dict[Any, Any]:
        return {None: Items(item for _, item in entries(self.target, container_base(self.target), 0, MOST_ITEMS))}

    def restore(self, slot: Any, value: Any) -> None:
        base: Any = container_base(self.target)
        base.clear(self.target)
        (base.update if base is set else base.extend)(self.target, value)

    def parts(self, slots: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
        return ((f"{self.path}[{index}]", item) for index, item in enumerate(slots[None]) if not is_plain(item))


class Cell(Holder):
    def read(self) -> dict[Any, Any]:
        try:
            return {None: self.target.cell_contents}
        except ValueError:
            return {}

    def restore(self, slot: Any, value: Any) -> None:
        if value is MISSING:
            del self.target.cell_contents
        else:
            self.target.cell_contents = value


class Setting(Holder):
    """State that is kept in C, and reached through a pair of functions."""

    def __init__(self, path: str, get: Callable[[], Any], put: Callable[[Any], object]) -> None:
        super().__init__(path, get)
        self._put = put

    def read(self) -> dict[Any, Any]:
        return {None: self.target()}

    def restore(self, slot: Any, value: Any) -> None:
        self._put(value)


def process_holders() -> Iterator[Holder]:
    """What belongs to the whole process."""
    yield Environment("os.environ", sys.modules["os"].environ)
    yield Setting("os.getcwd()", _working_folder, os.chdir)
    yield Setting("sys.getrecursionlimit()", sys.getrecursionlimit, sys.setrecursionlimit)
    if "_decimal" in sys.modules:
        context = sys.modules["_decimal"].getcontext
        for name in ("prec", "rounding"):
            yield _attribute_setting(f"decimal.getcontext().{name}", context, name)


def _attribute_setting(path: str, owner: Callable[[], object], name: str) -> Setting:
    return Setting(path, lambda: getattr(owner(), name), lambda value: setattr(owner(), name, value))


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:  # A test has removed it.
        return None


def holders_of(path: str, value: Any) -> Iterator[Holder]:
    base = container_base(value)
    if base in (dict, list, set, deque, tuple) and size(value, base) <= MOST_ITEMS:
        yield (Mapping if base is dict else Collection)(path, value)
    if type(value) is FunctionType:
        # State also hides in default arguments and in closures.
        for name in ("__defaults__", "__kwdefaults__"):
            yield from holders_of(f"{path}.{name}", getattr(value, name))
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or ()):
            yield Cell(f"{path}.<locals>.{name}", cell)
    elif type(value) in (classmethod, staticmethod):
        yield from holders_of(path, value.__func__)
        return
    elif type_name(value) == "_lru_cache_wrapper":
        yield Setting(
            f"{path}.cache_info().currsize", lambda: value.cache_info().currsize, lambda _: value.cache_clear()
        )
    if type(value) not in (base, CellType) and (instance_dict(value) is not None or stored_attributes(value)):
        yield Attributes(path, value)
