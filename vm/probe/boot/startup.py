"""Sets the probe up in a process."""

from __future__ import annotations

import atexit
import fcntl
import os
import sys

from ..cpython import layout
from ..probe import Probe
from .channel import decode
from .children import catch_worker_exceptions, follow_forks, follow_programs
from .faults import write_stacks_on_signals
from .hooks import install_hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_GIVE_UP_TERMINAL = 0x5422 if sys.platform == "linux" else 0x20007471


def launch(settings_text: str) -> None:
    """Before the program's first line, from `sitecustomize`."""
    settings = decode(settings_text)
    probe = Probe(settings)
    atexit.register(probe.finish)
    follow_forks(probe)
    if settings.get("children"):
        follow_programs(probe)
    if "channel" in settings:
        install_hooks(probe)
        write_stacks_on_signals(probe)
        probe.on_fork.append(lambda: write_stacks_on_signals(probe))
        if "--multiprocessing-fork" in sys.argv:
            catch_worker_exceptions(probe)
        if not settings.get("is_child"):
            _leave_terminal()
        probe.connect()
        if not layout.READABLE and not settings.get("is_child"):
            message = "This build of Python lays its frames out in an unknown way, so `stack` is null."
            probe.warn({"kind": "no_operand_stack", "message": message})
    _start_plugins(probe, settings.get("plugins", {}))


def attach(settings_text: str) -> None:
    """In a running program, on its main thread."""
    probe = Probe(decode(settings_text))
    atexit.register(probe.finish)
    probe.on_detach.append(lambda: atexit.unregister(probe.finish))
    follow_forks(probe)
    install_hooks(probe)
    probe.connect()
    if probe.pauses_at_start and probe.is_connected:
        # Below the loader's frame is that of the script that ran it, and then the program's.
        probe.tracer.stop_after_call(sys._getframe(3), "pause")


def _start_plugins(probe: Probe, plugins: dict[str, Any]) -> None:
    for name, options in plugins.items():
        __import__(f"plugins.{name}", globals(), None, ("start",), 2).start(probe, options)


def _leave_terminal() -> None:
    """The terminal is the debugger's. A background process that prompted there, as `getpass` does, would be frozen."""

    try:
        terminal = os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY)
    except OSError:
        return
    try:
        fcntl.ioctl(terminal, _GIVE_UP_TERMINAL)
    except OSError:
        pass
    finally:
        os.close(terminal)
