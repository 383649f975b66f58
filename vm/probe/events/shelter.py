"""Keeps the probe's own faults from reaching the program."""

from __future__ import annotations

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
