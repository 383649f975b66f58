"""Gets the main thread out of a blocking call, such as `sleep` or `queue.get`, that an expression has made.

An exception that is sent to a thread is raised only when that runs Python code. Most blocking calls run the signal
handlers when a signal interrupts them, and give up if one raises. So the handler here need only be Python code. Other
threads run no handlers, and cannot be woken.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
from _thread import get_ident

from ..system import WAKING_SIGNAL


class Waking:
    """For `with`, around an expression. The program's own use of the signal is left alone."""

    def __init__(self) -> None:
        self._thread: int | None = None

    def __enter__(self) -> None:
        if _signal.getsignal(WAKING_SIGNAL) == _signal.SIG_DFL:
            try:
                _signal.signal(WAKING_SIGNAL, _run_python_code)
            except ValueError:  # This is not the main thread.
                return
            self._thread = get_ident()

    def __exit__(self, *details: object) -> None:
        if self._thread == get_ident():
            self._thread = None
            _signal.signal(WAKING_SIGNAL, _signal.SIG_IGN)  # This drops one that is pending, which would now be fatal.
            _signal.signal(WAKING_SIGNAL, _signal.SIG_DFL)

    def wake(self) -> None:
        if self._thread is not None:
            _signal.pthread_kill(self._thread, WAKING_SIGNAL)


def _run_python_code(number: int, frame: object) -> None:
    pass
