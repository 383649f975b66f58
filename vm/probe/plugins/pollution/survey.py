"""Finds what a test leaves changed, by reading the shared state before it and again after it.

The survey starts from the project's modules and from the values of fixtures that are still set up, and follows what
they hold. Then it takes in the other modules, less deeply, which finds a patch that was never undone. Holders are found
in the same order in every run, so a path names the same slot in the next run too.
"""

from __future__ import annotations

import sys
from _collections import deque  # type: ignore[import-not-found]
from types import ModuleType

from ...values.attributes import MISSING, class_module, is_a
from .holders import holders_of, is_same, process_holders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .holders import Holder

    Reading = tuple[Holder, dict[Any, Any]]

MOST_OBJECTS = 100_000
_PROJECT_DEPTH, _LIBRARY_DEPTH = 8, 2
# The test runner changes its own state in every test.
_RUNNER = ("_pytest", "pytest", "pluggy", "xdist", "execnet", "py", "__main__")
_BOOKKEEPING = ("__builtins__", "__warningregistry__", "__spec__", "__loader__", "__annotations__", "__slotnames__")


class Change:
    def __init__(self, holder: Holder, slot: Any, old: Any, new: Any) -> None:
        self.holder = holder
        self.slot = slot
        self.old = old
        self.new = new
        self.path = holder.path_of(slot)


class Survey:
    def __init__(self) -> None:
        self._before: list[Reading] = []
        # These are read last, because a change there is less likely to matter.
        self._libraries: list[Reading] = []
        # The objects are kept, so that no other can take one's address.
        self._seen: dict[int, object] = {id(each): each for each in (sys.modules, sys.modules["os"].environ)}

    def take_in(self, project_modules: dict[str, Any], fixtures: dict[str, Any]) -> None:
        """Reads all that has not been read before."""
        is_first = not self._before
        if is_first:
            self._before = [(each, each.read()) for each in process_holders()]
        self._before += self._follow({**project_modules, **fixtures}, _PROJECT_DEPTH, set(project_modules))
        if is_first:
            others = {name: module for name, module in sorted(sys.modules.copy().items()) if not _is_runner(name)}
            self._libraries += self._follow(others, _LIBRARY_DEPTH, set(others))
            self._libraries += [(each, each.read()) for each in holders_of("sys.modules", sys.modules)]

    def _follow(self, roots: dict[str, Any], deepest: int, module_names: set[str]) -> Iterator[Reading]:
        waiting = deque((path, value, 1) for path, value in roots.items())
        while waiting and len(self._seen) < MOST_OBJECTS:
            path, value, depth = waiting.popleft()
            if id(value) in self._seen or (depth > 1 and _is_outside(value, module_names)):
                continue
            self._seen[id(value)] = value
            for holder in holders_of(path, value):
                slots = holder.read()
                yield holder, slots
                if depth < deepest:
                    waiting += (
                        (*part, depth + 1) for part in holder.parts(slots) if not part[0].endswith(_BOOKKEEPING)
                    )

    def changes(self) -> Iterator[Change]:
        """What differs now: the process's own state first, then the project's, then the libraries'."""
        for holder, before in self._before + self._libraries:
            after = holder.read()
            for slot in {**before, **after}:
                old, new = before.get(slot, MISSING), after.get(slot, MISSING)
                if not is_same(old, new) and slot not in _BOOKKEEPING:
                    yield Change(holder, slot, old, new)

    def holders_at(self, path: str) -> list[Holder]:
        return [holder for holder, _ in self._before + self._libraries if holder.path == path]


def _is_runner(module_name: str) -> bool:
    return module_name.partition(".")[0] in _RUNNER


def _is_outside(value: Any, module_names: set[str]) -> bool:
    """A module or a class is surveyed under its own name, and not under that of a module that has imported it."""
    if is_a(value, type):
        return class_module(value) not in module_names
    return is_a(value, ModuleType) or _is_runner(class_module(type(value)))
