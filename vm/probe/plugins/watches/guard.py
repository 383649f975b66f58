"""A guard tells quickly whether objects still hold what they held when they were added to it.

It compares addresses and bytes, never values. So while it holds nothing has changed, but when it fails the objects may
only have been replaced by equal ones. `native/observers/guard.c` is the same in C, and is used if it is built.
"""

from __future__ import annotations

import sys
from _operator import is_
from gc import get_referents

from ...cpython.observers import native
from ...cpython.variables import variables_of
from ...values.attributes import MISSING, is_a
from ...values.containers import container_base, size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any


class PlainGuard:
    def __init__(self) -> None:
        self._holders: list[object] = []
        self._referents: list[object] = []
        # The collector skips a dict's string keys, and the values that are kept inside an instance.
        self._dicts: list[Any] = []
        self._pairs: list[object] = []
        # Functions, each with its arguments and the very object that it is expected to give.
        self._lookups: list[tuple[Callable[..., object], tuple[object, ...], object]] = []
        self._variables: list[tuple[FrameType, str, object]] = []

    def add_holder(self, holder: Any, most_items: int) -> None:
        """Guards all that an object refers to. The one in C stops after `most_items` of a list or a dict."""
        if not is_a(holder, type):
            self._holders.append(holder)
            self._referents += get_referents(holder)
            if is_a(holder, dict):
                self._dicts.append(holder)
                self._pairs += _keys_and_values([holder])

    def add_bytes(self, owner: object, data: bytes) -> bool:
        """Guards the memory of a buffer, which is expected to equal `data`. False if it cannot."""
        if type(owner) is bytearray:
            self._lookups.append((bytearray.__eq__, (owner, data), True))
        return type(owner) is bytearray

    def add_size(self, container: Any) -> None:
        """Guards the length of a built-in container."""
        base = container_base(container)
        self._add_lookup(lambda length: size(container, base) == length, size(container, base))

    def add_entry(self, mapping: dict[Any, Any], key: object) -> None:
        """Guards what a dict has under one key, or that it lacks the key."""
        self._add_lookup(dict.get, mapping, key, MISSING)

    def add_index(self, items: list[Any], index: int) -> None:
        """Guards what a list has at one index, or that it is too short for it."""
        window = slice(index, index + 1 or None)
        self._add_lookup(lambda: (list.__getitem__(items, window) or [MISSING])[0])

    def add_getter(self, holder: object, descriptor: object) -> None:
        """Guards an object's class, and the slot or the `__dict__` that a descriptor reads, among others."""
        self.add_holder(holder, sys.maxsize)

    def add_variable(self, frame: FrameType, index: int, name: str, variables: dict[str, Any]) -> None:
        """Guards a function's variable, which is expected to be as in `variables`. `index` is that of its slot."""
        self._variables.append((frame, name, variables.get(name, MISSING)))

    def add_test(self, test: Callable[[], bool]) -> None:
        """Guards what only Python code can compare, with a function that is true while that is unchanged."""
        self._lookups.append((test, (), True))

    def is_large(self) -> bool:
        """Whether the sentry may put off checking part of it. The one in Python never does."""
        return False

    def holds(self, running: FrameType | None) -> bool:
        """Only a frame can rebind its own variables, so those are compared only if it is the `running` one."""
        for frame, name, expected in self._variables:
            is_shared = name in frame.f_code.co_cellvars or name in frame.f_code.co_freevars
            if (frame is running or is_shared) and variables_of(frame, not is_shared).get(
                name, MISSING
            ) is not expected:
                return False
        for look_up, arguments, expected in self._lookups:
            if look_up(*arguments) is not expected:
                return False
        return not self._holders or (
            are_same(get_referents(*self._holders), self._referents)
            and are_same(_keys_and_values(self._dicts), self._pairs)
        )

    def _add_lookup(self, look_up: Callable[..., object], *arguments: object) -> None:
        self._lookups.append((look_up, arguments, look_up(*arguments)))


def _keys_and_values(dicts: list[Any]) -> list[object]:
    found: list[object] = []
    for each in dicts:
        found += dict.keys(each)
        found += dict.values(each)
    return found


def are_same(some: list[Any], others: list[Any]) -> bool:
    """Whether two lists have the very same objects."""
    return len(some) == len(others) and all(map(is_, some, others))


Guard: type[PlainGuard] = native.Guard if native else PlainGuard
