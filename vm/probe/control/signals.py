"""Makes the program's signal handlers wait while its main thread is paused.

A mask would not do: another thread could take the signal, and Python would still run the handler on the main one.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import sys

from ..program.exceptions import traceback_entries
from ..system import SIGNALS
from ..values.attributes import stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any


def is_from_handler(error: BaseException) -> bool:
    """A handler runs in whatever Python code is running, a condition too. What it raises is the program's."""
    handlers = [stored_attribute(each, "__func__", each) for each in map(_signal.getsignal, SIGNALS) if callable(each)]
    codes = [stored_attribute(each, "__code__", None) for each in handlers]
    return any(entry.tb_frame.f_code is code for entry in traceback_entries(error) for code in codes)


class DeferredSignals:
    """Does nothing off the main thread."""

    def __init__(self) -> None:
        self._arrived: list[int] = []
        self._handlers: dict[int, Any] = {}
        try:
            for number, handler in zip(SIGNALS, map(_signal.getsignal, SIGNALS)):
                if callable(handler):
                    _signal.signal(number, self._note)
                    self._handlers[number] = handler
        except ValueError:
            pass

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number not in self._arrived:
            self._arrived.append(number)

    def restore(self) -> None:
        for number, handler in self._handlers.items():
            if _signal.getsignal(number) == self._note:  # Else an `eval` has set another.
                _signal.signal(number, handler)

    def deliver(self, frame: FrameType | None) -> None:
        """Runs the handlers as if the signals had come just now. What they raise is for the program."""
        for number in self._arrived:
            handler = _signal.getsignal(number)
            if callable(handler):
                sys.call_tracing(_run_traced, (handler, number, frame))


def _run_traced(handler: Any, number: int, frame: FrameType | None) -> None:
    if sys.version_info[:2] == (3, 11):  # There `call_tracing` alone does not switch tracing on again.
        sys.settrace(sys.gettrace())
    handler(number, frame)
