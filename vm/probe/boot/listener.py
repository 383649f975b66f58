"""The thread that listens to the daemon."""

from __future__ import annotations

from _thread import allocate_lock, get_ident, get_native_id
from time import monotonic, sleep

from ..system import is_thread_alive
from .hidden_threads import start_hidden_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..outbox import Outbox

_EXIT_SECONDS = 2.0
_EXIT_POLL = 0.0001


class Listener:
    """The thread that takes the daemon's requests. `serve` does that, and returns when the daemon says to leave."""

    def __init__(self, serve: Callable[[], None], outbox: Outbox, own_threads: set[int]) -> None:
        self._serve = serve
        self._outbox = outbox
        self._own_threads = own_threads
        # Held for as long as the thread runs.
        self._listening = allocate_lock()
        self._native_id = 0

    def start(self) -> None:
        """Does nothing if the thread is running already."""
        if self._outbox.is_connected and self._listening.acquire(False):
            start_hidden_thread(self._listen, self._own_threads)

    def stop(self) -> None:
        """Ends the thread before a fork, which must find no thread that the program did not start."""
        if self._outbox.is_connected and self._listening.locked() and get_ident() not in self._own_threads:
            self._outbox.send({"event": "forking"})
            deadline = monotonic() + _EXIT_SECONDS
            if self._listening.acquire(timeout=_EXIT_SECONDS):
                self._listening.release()
                while is_thread_alive(self._native_id) and monotonic() < deadline:
                    sleep(_EXIT_POLL)

    def forget(self) -> None:
        """In the child of a fork, where the thread does not exist."""
        self._listening = allocate_lock()

    def _listen(self) -> None:
        self._native_id = get_native_id()
        try:
            self._serve()
        finally:
            self._listening.release()
