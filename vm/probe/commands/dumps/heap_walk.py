"""Finds every live object of the program, breadth first from named roots.

The work for each object is done by `map` and its kin, in C: a Python loop would be several times slower.
"""

from __future__ import annotations

import gc
import sys
from _collections import defaultdict, deque  # type: ignore[import-not-found]
from _operator import lt, not_, sub
from _thread import get_ident
from itertools import chain, compress, filterfalse, repeat
from types import CodeType, FrameType, FunctionType, ModuleType

from ...control.stacks import line_of, thread_names, thread_stack
from ...cpython.variables import variables_of
from ...program.files import innermost_frames
from ...values.attributes import HAS_COLLECTOR_HEADER, class_flags, class_module, instance_dict, is_a
from .native_memory import array_class, held_by_arrays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ...control.run_state import RunState

# Objects are taken this many at a time, so that the lists in between stay in the processor's cache.
CHUNK = 4096
# The references to an object with one holder: the holder's, our list's, and `getrefcount`'s own.
_SOLE_HOLDER = 3
_FEWEST_INTERNED = 1000
_PROBE_PACKAGE = __name__.partition(".")[0]
UNNAMED_ROOT = "<held from C>"


class Level:
    """The objects at one distance from the roots, by the id of their type."""

    def __init__(self, parent: Level | None) -> None:
        self.parent = parent
        self.groups: dict[int, list[Any]] = defaultdict(list)


class Heap:
    """Holds every object while it lives, so drop it before the program resumes."""

    def __init__(self, run: RunState, tracked: list[Any]) -> None:
        self.levels: list[Level] = []
        # By id, the names of the objects that the walk started from.
        self.root_names: dict[int, list[str]] = {}
        self._run = run
        modules = {name: each for name, each in sys.modules.copy().items() if is_a(each, ModuleType)}
        own = run.files.project_modules()
        self._private = set(map(id, _probe_namespaces()))
        # A path starts at a module and never goes through one, and the project's roots are tried first.
        self._seen = {
            *self._private,
            *map(id, modules.values()),
            *(id(instance_dict(each)) for each in modules.values()),
        }
        self._seen.update((id(sys.modules), id(tracked)))
        self._walk([*self._module_roots(own), *self._frame_roots(is_project=True)])
        others = {name: each for name, each in modules.items() if name not in own}
        self._walk([*self._module_roots(others), *self._frame_roots(is_project=False)])
        shells = Level(None)
        for module in {id(each): each for each in modules.values()}.values():
            for each in (module, instance_dict(module)):
                shells.groups[id(type(each))].append(each)
                self.root_names.setdefault(id(each), ["sys.modules[…]"])
        self.levels.append(shells)
        self._walk_rest(tracked)

    def _module_roots(self, modules: dict[str, Any]) -> Iterable[tuple[str, Any]]:
        for name, module in modules.items():
            for key, value in list((instance_dict(module) or {}).items()):
                yield f"{name}.{key}", value

    def _frame_roots(self, is_project: bool) -> Iterable[tuple[str, Any]]:
        innermost = self._run.program_threads()
        for thread in thread_names(self._run):
            for entry in thread_stack(self._run, thread, innermost.get(thread)):
                frame, file = entry[0], self._run.files.of_frame(entry[0])
                if file.is_project == is_project and frame.f_code.co_name != "<module>":
                    label = f"<frame {frame.f_code.co_name} {file.shown}:{line_of(entry)}>"
                    for name, value in variables_of(frame, self._run.settled(thread) is not None).items():
                        yield f"{label}.{name}", value

    def _walk(self, roots: list[tuple[str, Any]]) -> None:
        for name, value in roots:
            if id(value) not in self._seen or id(value) in self.root_names:
                self.root_names.setdefault(id(value), []).append(name)
        level = Level(None)
        self._take([value for _, value in roots], level)
        while level.groups:
            self._drop_probe_objects(level)
            self.levels.append(level)
            parent, level = level, Level(level)
            for group in parent.groups.values():
                for start in range(0, len(group) if can_hold(group[0]) else 0, CHUNK):
                    self._take(referents(group[start : start + CHUNK]), level)

    def _take(self, found: list[Any], level: Level) -> None:
        """`found` must be the only list of ours that has them.

        Most objects have one holder, and so are met once. Not looking those up saves more than half of the time.
        """
        # The list of all tracked objects has one reference to each of those.
        references = map(sub, map(sys.getrefcount, found), map(gc.is_tracked, found))
        is_shared = list(map(lt, repeat(_SOLE_HOLDER), references))
        shared = list(compress(found, is_shared))
        fresh = list(compress(found, map(not_, is_shared))) if shared else found
        self._seen.update(map(id, filter(gc.is_tracked, fresh)))
        by_id = dict(zip(map(id, shared), shared))
        ids = list(filterfalse(self._seen.__contains__, by_id))
        self._seen.update(ids)
        fresh += map(by_id.__getitem__, ids)
        deque(map(list.append, map(level.groups.__getitem__, map(id, map(type, fresh))), fresh), 0)

    def _drop_probe_objects(self, level: Level) -> None:
        """The program reaches some through the hooks that the probe has set."""
        for key, group in list(level.groups.items()):
            kind = type(group[0])
            if kind is FunctionType:
                group[:] = [each for each in group if id(each.__globals__) not in self._private]
            elif is_a(group[0], type):
                group[:] = [each for each in group if not class_module(each).startswith(_PROBE_PACKAGE)]
            elif kind is FrameType:
                group[:] = [each for each in group if id(each.f_globals) not in self._private]
            if not group or class_module(kind).startswith(_PROBE_PACKAGE):
                del level.groups[key]

    def _walk_rest(self, tracked: list[Any]) -> None:
        """What no root reaches is the probe's, or garbage, or held from C."""
        unseen = compress(tracked, map(not_, map(self._seen.__contains__, map(id, tracked))))
        rest = {id(each): each for each in unseen}
        tracked.clear()
        pending = [self._run, *_probe_namespaces(), *self._probe_frames_variables()]
        pending += [each for each in rest.values() if class_module(type(each)).startswith(_PROBE_PACKAGE)]
        while pending:
            for each in pending:
                rest.pop(id(each), None)
            found = gc.get_referents(*pending)
            # Code is not tracked, but its constants are.
            codes = [each for each in found if type(each) is CodeType]
            pending = [each.co_consts for each in codes] + [rest.pop(id(each)) for each in found if id(each) in rest]
        each = found = None  # type: ignore[assignment]
        inside: dict[int, int] = defaultdict(int)
        for key in map(id, gc.get_referents(*rest.values())):
            inside[key] += 1
        # One reference is the dict's, and one the argument's.
        held = [key for key, count in zip(rest, map(sys.getrefcount, rest.values())) if count - 2 > inside[key]]
        self._walk([(UNNAMED_ROOT, rest[key]) for key in held if not _comes_and_goes(rest[key])])

    def _probe_frames_variables(self) -> list[Any]:
        found: list[Any] = []
        # Not the two innermost frames here, which would then hold themselves, and through that the whole heap.
        for top in {**innermost_frames(), get_ident(): sys._getframe(2)}.values():
            frame: FrameType | None = top
            while frame is not None:
                if id(frame.f_globals) in self._private:
                    found += [frame, *variables_of(frame).values()]
                frame = frame.f_back
        return [each for each in found if each is not self]


def _comes_and_goes(value: object) -> bool:
    """Whether counting it would show growth where the program has done nothing.

    Frame objects, and from 3.13 an instance's `__dict__`, exist only once something has looked. A tuple of plain
    values is known to the collector only until the next collection. The table of interned strings, in which each is its
    own value, grows with the debugger's strings too.
    """
    if type(value) is tuple:
        return not any(gc.is_tracked(item) and not _comes_and_goes(item) for item in value if item is not value)
    if type(value) is dict and value:
        key, item = next(iter(value.items()))
        return not gc.get_referents(value) or (key is item and type(key) is str and len(value) >= _FEWEST_INTERNED)
    return type(value) is FrameType


def _probe_namespaces() -> list[Any]:
    loader = __builtins__["__import__"].__globals__  # type: ignore[index]
    shared = [id(sys.modules.get(name)) for name in loader["_SHARED"]]
    modules = [each for each in loader["_modules"].values() if id(each) not in shared]
    return [loader, loader["_builtins"], *map(vars, modules)]


def can_hold(value: object) -> bool:
    """Whether objects of this one's type can refer to others."""
    return bool(class_flags(type(value)) & HAS_COLLECTOR_HEADER) or type(value) is CodeType or bool(array_class(value))


def referents(group: list[Any]) -> list[Any]:
    """What objects of one type refer to. The collector leaves out string keys, and all that code and arrays hold."""
    if type(group[0]) is CodeType:
        return [each.co_consts for each in group]
    found = gc.get_referents(*group)
    if is_a(group[0], dict):
        found += chain.from_iterable(map(dict.keys, group))
    elif array_class(group[0]):
        found += held_by_arrays(group)
    return found
