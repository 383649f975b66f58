"""Starts the probe's own threads."""

from __future__ import annotations

from _thread import allocate_lock, get_ident, start_new_thread

from ..system import block_signals, restore_signal_mask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def start_hidden_thread(work: Callable[[], None], own_threads: set[int]) -> None:
    """Starts a thread that is unknown to `threading` and takes no signals. It is in `own_threads` while it runs."""

    def run() -> None:
        own_threads.add(get_ident())
        started.release()
        try:
            work()
        finally:
            own_threads.discard(get_ident())

    started = allocate_lock()
    started.acquire()
    mask = block_signals()
    try:
        start_new_thread(run, ())
        started.acquire()
    finally:
        restore_signal_mask(mask)
