"""Sets the probe up in a process."""

from __future__ import annotations

import atexit
import sys

from ..commands.table import COMMANDS
from ..cpython import layout
from ..probe import Probe
from ..system import leave_terminal
from .channel import decode
from .children import catch_worker_exceptions, follow_forks, follow_programs
from .faults import write_stacks_on_signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..message_types import Settings


def launch(settings_text: str) -> None:
    """Before the program's first line, from `sitecustomize`."""
    settings: Settings = decode(settings_text)
    probe = Probe(settings, COMMANDS)
    atexit.register(probe.finish)
    follow_forks(probe)
    if settings.get("children"):
        follow_programs(settings, probe.hooks)
    if "channel" in settings:
        probe.hooks.catch_uncaught()
        probe.hooks.catch_breakpoint_calls()
        write_stacks_on_signals(settings)
        probe.host.on_fork.append(lambda: write_stacks_on_signals(settings))
        if "--multiprocessing-fork" in sys.argv:
            catch_worker_exceptions(probe.hooks)
        if not settings.get("is_child"):
            leave_terminal()
        probe.connect()
        if not layout.READABLE and not settings.get("is_child"):
            message = "This build of Python lays its frames out in an unknown way, so `stack` is null."
            probe.outbox.warn({"kind": "no_operand_stack", "message": message})
    _install_plugins(probe)
    # Only now, because the daemon's next request may be for a plugin.
    probe.listener.start()


def attach(settings_text: str) -> None:
    """In a running program, on its main thread."""
    probe = Probe(decode(settings_text), COMMANDS)
    probe.hooks.at_exit(probe.finish)
    follow_forks(probe)
    probe.hooks.catch_uncaught()
    probe.hooks.catch_breakpoint_calls()
    probe.connect()
    probe.listener.start()
    if probe.pauses_at_start and probe.outbox.is_connected:
        # Below the loader's frame is that of the script that ran it, and then the program's.
        probe.control.stop_at_next_instruction(sys._getframe(3), "pause")


def _install_plugins(probe: Probe) -> None:
    for name, options in probe.settings.get("plugins", {}).items():
        __import__(f"plugins.{name}", globals(), None, ("install",), 2).install(probe.host, options)
