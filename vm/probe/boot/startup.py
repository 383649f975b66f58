"""Sets the probe up in a process."""

from __future__ import annotations

import atexit
import os
import sys

from langdebug.protocol.rules.command_lines import PythonCommand

from ..commands.table import COMMANDS
from ..cpython import layout
from ..probe import Probe
from ..system import leave_terminal, python_arguments
from .children import catch_worker_exceptions, follow_forks, follow_programs
from .faults import write_stacks_on_signals
from .json_text import decode
from .replacements import Replacements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..message_types import Settings


def launch(settings_text: str) -> None:
    """Before the program's first line, from `sitecustomize`."""
    if not settings_text.startswith("{"):  # The daemon is still starting, and will send them through this named pipe.
        with open(settings_text, "rb") as pipe:
            settings_text = pipe.read().decode()
    settings: Settings = decode(settings_text)
    if settings.get("is_wrapped") and not settings.get("is_child"):
        command = PythonCommand(python_arguments())
        if command.is_tool:
            follow_programs(settings, Replacements(), lambda event: None)
            return
        _settle_under_wrapper(settings, command)
    probe = Probe(settings, COMMANDS)
    atexit.register(probe.finish)
    follow_forks(probe)
    if settings.get("children"):
        for_children = settings.copy()
        for_children["is_child"] = True
        for_children.pop("first_path_entry", None)
        follow_programs(for_children, probe.hooks.replacements, probe.outbox.send)
    if "channel" in settings:
        probe.hooks.catch_uncaught()
        probe.hooks.catch_breakpoint_calls()
        write_stacks_on_signals(settings)
        for listeners in (probe.host.on_fork, probe.host.on_rewind):
            listeners.append(lambda: write_stacks_on_signals(settings))
        if sys.version_info < (3, 12):  # Later versions have an event for each file's first run.
            probe.hooks.replacements.before_each_import(lambda path: probe.files.keep_text(probe.files.at(path)))
        if settings.get("test_checkpoints") and not settings.get("is_child"):
            probe.host.on_test_call.append(_checkpoint_offers(probe))
        if "--multiprocessing-fork" in sys.argv:
            catch_worker_exceptions(probe.hooks)
        if not settings.get("is_child"):
            leave_terminal()
        probe.connect()
        probe.install_plugin("ui.plugin", {})
        if not layout.READABLE and not settings.get("is_child"):
            message = "This build of Python lays its frames out in an unknown way, so `stack` is null."
            probe.outbox.warn({"kind": "no_operand_stack", "message": message})
    for name, options in settings.get("plugins", {}).items():
        probe.install_plugin(name, options)
    # Only now, because the daemon's next request may be for a plugin.
    probe.listener.start()


def _settle_under_wrapper(settings: Settings, command: PythonCommand) -> None:
    """Does for a Python that a wrapper has started what the daemon does for one that it starts itself."""
    shims = settings.pop("shims", None)
    if shims and "PATH" in os.environ:
        os.environ["PATH"] = os.pathsep.join(each for each in os.environ["PATH"].split(os.pathsep) if each != shims)
    if "channel" in settings:
        runner = command.test_runner(os.curdir)
        if runner is not None:
            settings["plugins"] = {"testing.arrival": {"runner": runner, **settings["testing"]}, **settings["plugins"]}
        if sys.stdout is not None:  # What was printed before a stop belongs in its state.
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def attach(settings_text: str) -> None:
    """In a running program, on its main thread."""
    probe = Probe(decode(settings_text), COMMANDS)
    probe.hooks.replacements.at_exit(probe.finish)
    follow_forks(probe)
    probe.hooks.catch_uncaught()
    probe.hooks.catch_breakpoint_calls()
    probe.connect()
    probe.install_plugin("ui.plugin", {})
    probe.listener.start()
    if probe.pauses_at_start and probe.outbox.is_connected:
        # Below the loader's frame is that of the script that ran it, and then the program's.
        probe.control.stop_at_next_instruction(sys._getframe(3), "pause")


def _checkpoint_offers(probe: Probe) -> Callable[[str], None]:
    """Most programs run no test, so the code for checkpoints is loaded only at the first."""
    offers: list[Callable[[str], None]] = []

    def offer(test: str) -> None:
        if not offers:
            from ..plugins.rewinding.checkpoints import Checkpoints

            offers.append(Checkpoints(probe).offer)
        offers[0](test)

    return offer
