"""Stacks for when no Python code can run: after a fatal signal, and while a C call holds the GIL."""

from __future__ import annotations

import faulthandler
import os

from ..system import move_high

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..message_types import Settings


def write_stacks_on_signals(settings: Settings) -> None:
    """They go to a file named after the process, in the daemon's private folder."""
    path = os.path.join(os.path.dirname(settings["channel"]), f"{os.getpid()}.stacks")
    try:
        opened = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:  # The session has ended.
        return
    descriptor = move_high(opened)
    os.close(opened)
    faulthandler.register(settings["stack_signal"], descriptor, all_threads=True)
    # In the child of a fork it is ours that is enabled already.
    if not faulthandler.is_enabled() or settings.get("owns_faulthandler"):
        settings["owns_faulthandler"] = True
        faulthandler.enable(descriptor, all_threads=True)
