"""Works out which lock a thread or task waits for, and which ones it holds, from its stack and its source.

Python's locks do not know who holds them, and wrapping them would change the program. But a frame inside `with lock:`
holds that lock. One that has passed a `lock.acquire()` and no `release()` probably does, and is marked as uncertain. So
is a lock that a `@contextmanager` holds, because only its name and arguments tell who has entered it. A lock that only
a call can name, as in `with lock_for(key):`, is not found.
"""

from __future__ import annotations

import _ast
import sys
from types import AsyncGeneratorType, GeneratorType

from ..cpython.bytecode import listing_of
from ..cpython.variables import variables_of
from ..errors import Refused
from ..values.attributes import class_mro, full_class_name, is_a, stored_attribute
from .evaluation import parse, walk
from .paths import Scope
from .tasks import instances_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .files import File, Files

    # A frame and its line.
    Standing = tuple[FrameType, int]

_THREAD_LOCKS = {"_thread.lock", "_thread.RLock"}
_TASK_LOCKS = {"asyncio.locks.Lock", "trio._sync._LockImpl"}
_ARITHMETIC = {_ast.Add: int.__add__, _ast.Sub: int.__sub__, _ast.Mod: int.__mod__}
_CONDITION = "threading.Condition"
_ENTERING = ("SETUP_WITH", "BEFORE_WITH", "BEFORE_ASYNC_WITH")
# From 3.14: the arguments of LOAD_SPECIAL that mean `__enter__` and `__aenter__`.
_ENTER_METHODS = (0, 2)


class Hold:
    """A lock that was taken at this line of this file."""

    def __init__(self, lock: object, file: File, line: int, is_certain: bool) -> None:
        self.lock = lock
        self.file = file
        self.line = line
        self.is_certain = is_certain


class Locks:
    """For one stop. A stack is a list of `Standing`, innermost first."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._nodes: dict[File, list[Any]] = {}
        self._managers: list[FrameType] | None = None

    def awaited(self, stack: list[Standing], is_task: bool) -> tuple[object, bool] | None:
        """The lock that a blocked thread or a suspended task waits for, and whether it would wait for ever."""
        if is_task:
            owners = (_receiver(frame) for frame, _ in stack if frame.f_code.co_name == "acquire")
            return next(((owner, True) for owner in owners if _is_among(owner, _TASK_LOCKS)), None)
        frame, line = stack[0]
        text = self._files.of_frame(frame).line(line) or ""
        # What `threading` itself acquires are its own signals, such as the one that wakes a waiting thread.
        if _is_in_threading(frame) and frame.f_code.co_name != "__enter__":
            return None
        if not _is_entering(frame) and ".acquire(" not in text and ".__enter__(" not in text:
            return None
        for node in self._nodes_in(frame):
            if isinstance(node, _ast.With) and node.lineno <= line <= node.body[0].lineno and _is_entering(frame):
                lock = _lock_at(frame, node.items[_entered(frame, node) - 1].context_expr)
                return lock and (lock, True)
            if _is_call_of(node, "acquire", "__enter__") and node.lineno == line:
                lock = _lock_at(frame, node.func.value)
                return lock and (lock, not node.args and not node.keywords)
        return None

    def held(self, stack: list[Standing]) -> list[Hold]:
        holds = []
        # A thread that waits on a condition has let go of its lock meanwhile.
        waited_on = [_receiver(frame) for frame, _ in stack if frame.f_code.co_name == "wait"]
        given_up = [stored_attribute(each, "_lock", None) for each in waited_on]
        for depth, (frame, line) in enumerate(stack):
            is_entering = stack[depth - 1][0].f_code.co_name.endswith("enter__") if depth else _is_entering(frame)
            if not _is_in_threading(frame):
                holds += self._held_by_with(frame, line, is_entering) + self._held_by_acquire(frame, line)
        return [hold for hold in holds if hold.lock is not None and not any(hold.lock is each for each in given_up)]

    def _held_by_with(self, frame: FrameType, line: int, is_entering: bool) -> list[Hold]:
        holds, file = [], self._files.of_frame(frame)
        for node in self._nodes_in(frame):
            if isinstance(node, (_ast.With, _ast.AsyncWith)) and node.lineno <= line <= (node.end_lineno or 0):
                count = _entered(frame, node) - (is_entering and line <= node.items[-1].context_expr.lineno)
                for item in node.items[: max(count, 0)]:
                    holds.append(Hold(_lock_at(frame, item.context_expr), file, item.context_expr.lineno, True))
                    holds += self._held_by_manager(frame, item.context_expr)
        return holds

    def _held_by_manager(self, frame: FrameType, call: Any) -> list[Hold]:
        if not isinstance(call, _ast.Call):
            return []
        self._managers = _suspended_managers() if self._managers is None else self._managers
        if frame in self._managers:
            return []
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
        receiver = getattr(call.func, "value", None)
        given = [_value_at(frame, each) for each in (receiver, *call.args, *(named.value for named in call.keywords))]
        wanted = {id(each) for each in given if each is not None and not is_a(each, type(sys))}
        return [
            Hold(hold.lock, self._files.of_frame(frame), call.lineno, is_certain=False)
            for each in self._managers
            if each.f_code.co_name == name and wanted <= set(map(id, variables_of(each, is_settled=False).values()))
            for hold in self._held_by_with(each, each.f_lineno, False) + self._held_by_acquire(each, each.f_lineno)
        ]

    def _held_by_acquire(self, frame: FrameType, line: int) -> list[Hold]:
        holds: dict[int, Hold] = {}
        for node in self._nodes_in(frame):
            if _is_call_of(node, "acquire", "release") and node.lineno < line:
                lock = _lock_at(frame, node.func.value)
                holds[id(lock)] = Hold(lock, self._files.of_frame(frame), node.lineno, is_certain=False)
                if node.func.attr == "release":
                    del holds[id(lock)]
        return list(holds.values())

    def _nodes_in(self, frame: FrameType) -> list[Any]:
        """The `with` statements and the calls on locks in the frame's own code, in order."""
        file, lines = self._files.of_frame(frame), set(listing_of(frame.f_code).lines.values())
        if file not in self._nodes:
            try:
                nodes = list(walk(parse("\n".join(file.lines()))))
            except SyntaxError:
                nodes = []
            self._nodes[file] = [
                node
                for node in nodes
                if isinstance(node, (_ast.With, _ast.AsyncWith)) or _is_call_of(node, "acquire", "release", "__enter__")
            ]
        is_current = file.older_lines(frame.f_code) is None
        return [node for node in self._nodes[file] if node.lineno in lines and is_current]


def joined_thread(stack: list[Standing]) -> int | None:
    """The id of the thread that this one waits for in `join`, with no timeout."""
    for frame, _ in stack:
        if _is_in_threading(frame) and frame.f_code.co_name == "join":
            ident = stored_attribute(_receiver(frame), "_ident", None)
            return ident if type(ident) is int and variables_of(frame, False).get("timeout") is None else None
    return None


def _is_among(value: object, names: set[str]) -> bool:
    return not names.isdisjoint(map(full_class_name, class_mro(type(value))))


def _is_in_threading(frame: FrameType) -> bool:
    return dict.get(frame.f_globals, "__name__") == "threading"


def _receiver(frame: FrameType) -> object:
    return variables_of(frame, is_settled=False).get("self")


def _is_call_of(node: Any, *methods: str) -> bool:
    return isinstance(node, _ast.Call) and getattr(node.func, "attr", None) in methods


def _suspended_managers() -> list[FrameType]:
    """The frames of the `@contextmanager` functions that have been entered, and stand at their `yield`."""
    kind = stored_attribute(sys.modules.get("contextlib"), "_GeneratorContextManagerBase", None)
    generators = [stored_attribute(each, "gen", None) for each in instances_of([kind] if kind else [])]
    frames = [each.gi_frame for each in generators if type(each) is GeneratorType and not each.gi_running]
    frames += [each.ag_frame for each in generators if type(each) is AsyncGeneratorType and not each.ag_running]
    return list(filter(None, frames))


class _ScopeWithSums(Scope):
    """It can also follow such as `forks[(seat + 1) % len(forks)]`."""

    def value_of(self, node: Any) -> Any:
        if isinstance(node, _ast.BinOp) and type(node.op) in _ARITHMETIC:
            left, right = self.value_of(node.left), self.value_of(node.right)
            if type(left) is type(right) is int and (right or type(node.op) is not _ast.Mod):
                return _ARITHMETIC[type(node.op)](left, right)
        if isinstance(node, _ast.Call) and getattr(node.func, "id", None) == "len" and len(node.args) == 1:
            items = self.value_of(node.args[0])
            if type(items) is list or type(items) is tuple:
                return len(items)
        return super().value_of(node)


def _value_at(frame: FrameType, node: Any) -> Any:
    """None if the expression cannot be followed without running code."""
    try:
        return _ScopeWithSums(variables_of(frame, is_settled=False), frame.f_globals, {}).value_of(node)
    except (Refused, SyntaxError):
        return None


def _lock_at(frame: FrameType, node: Any) -> Any:
    """The lock that an expression names in the frame, or None."""
    value = _value_at(frame, node)
    if _is_among(value, {_CONDITION}):
        value = stored_attribute(value, "_lock", None)
    return value if _is_among(value, _THREAD_LOCKS | _TASK_LOCKS) else None


def _enter_offsets(frame: FrameType) -> list[int]:
    listing = listing_of(frame.f_code)
    return [
        offset
        for offset, op in listing.ops.items()
        if op in _ENTERING or (op == "LOAD_SPECIAL" and listing.args[offset] in _ENTER_METHODS)
    ]


def _is_entering(frame: FrameType) -> bool:
    """Whether the frame's instruction is a `with` statement's call of `__enter__`."""
    listing = listing_of(frame.f_code)
    here = listing.instruction_at(frame.f_lasti)
    before = listing.instruction_at(here - 2) if listing.ops[here] == "CALL" else here
    return before in _enter_offsets(frame)


def _entered(frame: FrameType, statement: Any) -> int:
    """How many of a `with` statement's items the frame has begun to enter."""
    lines = listing_of(frame.f_code).lines
    last = statement.items[-1].context_expr.end_lineno
    offsets = [each for each in _enter_offsets(frame) if statement.lineno <= lines.get(each, 0) <= last]
    return min(sum(each <= frame.f_lasti for each in offsets), len(statement.items))
