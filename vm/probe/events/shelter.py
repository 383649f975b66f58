"""Keeps the probe's work and the program apart, although a callback runs on the program's own thread.

A fault of ours must not reach the program as an exception, and none of the program's code may run under our locks or
inside our `except`. Python would run two kinds of it in the middle of anything: signal handlers, and the finalizers
that a collection finds. So the rules for a callback are these:

- Work that can fail, that needs room on the stack, or that calls code other than the probe's goes inside a `Shelter`.
  A hot path may do without one if it catches RecursionError, since handlers never run in the probe's own frames: see
  `signal_delay.py`.
- Every lock is a `ProbeLock`, under which no collection starts. Let no object of the program's die under one.
"""

from __future__ import annotations

from _thread import allocate_lock, get_ident
from gc import get_threshold, set_threshold
from os import getpid
from sys import _getframe

from ..cpython.headroom import add_headroom, remove_headroom
from ..program.exceptions import exception_line, traceback_entries
from ..program.files import OWN_FOLDERS
from .signal_delay import DELAY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..message_types import Warn

# Anything else that comes out of the probe's frames was sent to the thread, as a timeout may be.
_FAULTS = (AssertionError, AttributeError, IndexError, KeyError, OSError, RuntimeError, TypeError, ValueError)


def fault_text(fault: BaseException) -> str:
    """One line that says where and how the probe failed."""
    entry = traceback_entries(fault)[-1]
    where = f"{entry.tb_frame.f_code.co_filename.rpartition('/')[2]}:{entry.tb_lineno}"
    return f"The probe failed at {where}: {exception_line(fault)}"


class Shelter:
    """For `with`. Inside it signal handlers wait, the recursion limit is far, and a fault of ours becomes a warning."""

    __slots__ = ("_is_main", "_limit", "_warn")

    def __init__(self, warn: Warn) -> None:
        self._warn = warn

    def __enter__(self) -> None:
        self._limit = add_headroom()
        self._is_main = get_ident() == DELAY.main_thread
        if self._is_main:
            DELAY.depth += 1

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> bool:
        is_fault = False
        try:
            if error is not None and _is_own_fault(error):
                is_fault = True
                self._warn({"kind": "internal_error", "message": fault_text(error)})
        finally:
            if self._is_main:
                DELAY.depth -= 1
                if DELAY.has_work:
                    DELAY.deliver_after(_getframe())
            if self._limit:
                remove_headroom(self._limit)
        return is_fault


def _is_own_fault(error: BaseException) -> bool:
    return any(type(error) is each for each in _FAULTS) and all(
        entry.tb_frame.f_code.co_filename.startswith(OWN_FOLDERS) for entry in traceback_entries(error)
    )


class ProbeLock:
    """A reentrant lock for `with`, under which no collection starts. A fork frees it if its holder is left behind.

    It is not an `RLock`, because eventlet looks through the heap for those and complains of any that it cannot replace.
    """

    __slots__ = ("_count", "_lock", "_owner")

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._owner = 0
        self._count = 0

    def __enter__(self) -> None:
        thread = get_ident()
        if self._owner != thread:
            _hold_collector((thread, self))
            if not self._lock.acquire(False):
                forget_other_threads()  # In a fork's child, events come before our own hook has run.
                self._lock.acquire()
            self._owner = thread
        self._count += 1

    def __exit__(self, *exception: object) -> None:
        self._count -= 1
        if not self._count:
            thread, self._owner = self._owner, 0
            self._lock.release()
            _release_collector((thread, self))

    def free_unless_held_by(self, thread: int) -> None:
        if self._owner != thread:
            self._lock, self._owner, self._count = allocate_lock(), 0, 0


# Each thread with each lock that it holds or waits for, and the process that this is true of.
_claims: list[tuple[int, ProbeLock]] = []
_process = [getpid()]
# The program's own first threshold, while it is set to zero.
_thresholds: dict[str, int] = {}


def _hold_collector(claim: tuple[int, ProbeLock]) -> None:
    """A threshold of zero is used because programs switch `gc.disable` themselves, and could lose a race with us."""
    _claims.append(claim)
    threshold = get_threshold()[0]
    if threshold:
        _thresholds["first"] = threshold
        set_threshold(0)


def _release_collector(claim: tuple[int, ProbeLock]) -> None:
    _claims.remove(claim)
    threshold = 0 if _claims else _thresholds.pop("first", 0)
    if threshold and not get_threshold()[0]:
        set_threshold(threshold)


def forget_other_threads() -> None:
    """In the child of a fork, frees what the threads that are gone were holding. Elsewhere it does nothing."""
    if _process[0] != getpid():
        _process[0], thread = getpid(), get_ident()
        for claim in [claim for claim in _claims if claim[0] != thread]:
            claim[1].free_unless_held_by(thread)
            _release_collector(claim)
        DELAY.restart_in_child()
