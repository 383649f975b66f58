"""Keeps the probe's work and the program apart, although a callback runs on the program's own thread.

Two things can go wrong there. A fault of ours could reach the program as an exception. And Python runs the program's
signal handlers and finalizers in the middle of whatever code is running, ours included: an `except` of ours could then
swallow what a handler raises, and a finalizer that waits for another thread could do so while we hold a lock.

So the rules for a callback are these. Work that has an `except` goes inside a `Shelter`, which makes signal handlers
wait until it ends. Every lock is a `ProbeLock`, under which no collection starts either. A hot path may do without
both, if it takes no lock and catches nothing but RecursionError.
"""

from __future__ import annotations

from _thread import RLock

from ..cpython.headroom import Headroom
from ..program.exceptions import exception_line, traceback_entries
from ..program.files import OWN_FOLDERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Anything else that comes out of the probe's frames was sent to the thread, as a timeout or an interrupt may be.
_FAULTS = (AssertionError, AttributeError, IndexError, KeyError, OSError, RuntimeError, TypeError, ValueError)


def fault_text(fault: BaseException) -> str:
    entry = traceback_entries(fault)[-1]
    where = f"{entry.tb_frame.f_code.co_filename.rpartition('/')[2]}:{entry.tb_lineno}"
    return f"The probe failed at {where}: {exception_line(fault)}"


class Shelter(Headroom):
    """Around the work of an event callback. A fault becomes a warning; a signal handler's exception passes."""

    def __init__(self, warn: Callable[[dict[str, Any]], None]) -> None:
        self._warn = warn

    def __exit__(self, *exception: Any) -> bool:  # type: ignore[override]
        kind, error, _ = exception
        is_fault = (
            kind is not None
            and any(kind is each for each in _FAULTS)
            and all(entry.tb_frame.f_code.co_filename.startswith(OWN_FOLDERS) for entry in traceback_entries(error))
        )
        if is_fault:
            self._warn({"kind": "internal_error", "message": fault_text(error)})
        super().__exit__()
        return is_fault


class ProbeLock:
    """A reentrant lock for `with`. After a fork, make a new one."""

    def __init__(self) -> None:
        self._lock = RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
