"""The probe of one process. This module makes its parts, and sees it through connecting, forking and ending.

The parts depend on each other in one direction, and each is given only those that it uses:

    Outbox      says things to the daemon
    RunState    holds where the run stands
    Hub         gives out the interpreter's events, to the debugger and to plugins alike
    Planner     asks for the events that breakpoints and steps need
    Control     stops and resumes threads, and alone changes the RunState
    Tracer      decides what each event means
    Hooks       stops at uncaught exceptions and at `breakpoint()`
    PluginHost  is the little of all this that a plugin may use
"""

from __future__ import annotations

import os
import sys
from _functools import partial  # type: ignore[import-not-found]
from _thread import get_ident

from .boot.channel import Channel
from .boot.hooks import Hooks
from .boot.listener import Listener
from .boot.replacements import Replacements
from .commands.evaluate import Evaluator
from .commands.state import stop_state
from .control.breakpoints import Breakpoints
from .control.planner import Planner
from .control.run_state import RunState
from .control.threads import Control
from .control.tracer import Tracer
from .events.shelter import fault_text, forget_other_threads
from .events.signal_delay import DELAY
from .outbox import Outbox
from .plugin_host import PluginHost
from .program.files import Files
from .program.places import Places
from .system import kill_this_process
from .values.formatting import set_own_summaries

if sys.version_info >= (3, 12):
    from .events.monitoring import MonitoringSource as DebuggerEvents
    from .events.tool_ids import ToolHub
else:
    from .events.settrace import SettraceSource as DebuggerEvents
    from .events.trace_functions import TraceHub

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from .message_types import Json, Request, Settings
    from .plugins.watches.plugin import Watches


class Probe:
    """`commands` are what the daemon can ask, by name."""

    def __init__(self, settings: Settings, commands: Mapping[str, Callable[[Probe, Any], object]]) -> None:
        self.settings = settings
        self.commands = dict(commands)
        self.outbox = outbox = Outbox("channel" in settings, self._lose_daemon)
        self.files = files = Files(settings["folder"], outbox.warn, settings.get("is_child", False))
        self.places = Places(files, settings.get("first_path_entry"), settings.get("notebook"))
        set_own_summaries(settings.get("summaries", {}))
        self.run = run = RunState(files)
        DELAY.install(run.own_threads)
        if sys.version_info >= (3, 12):
            hub = ToolHub()
        else:
            hub = TraceHub(outbox, run.is_own_thread)
        self.listener = Listener(partial(self._serve, "leave"), outbox, run.own_threads)
        self.breakpoints = Breakpoints(files, self.places, outbox)
        self.planner = planner = Planner(run, self.breakpoints)
        self.control = control = Control(run, planner, hub, outbox, self.listener, self.announce)
        tracer = Tracer(run, planner, control, outbox)
        planner.source = DebuggerEvents(hub, tracer, files, self.breakpoints, planner.filters)
        self.hooks = Hooks(run, control, outbox, Replacements())
        self.host = PluginHost(settings, run, hub, outbox, control, tracer, self.hooks, self.breakpoints)
        self.evaluator = Evaluator(run, control, outbox)
        self.watches: Watches | None = None
        self.pauses_at_start = False
        # A fork that is under way is for a checkpoint, and so makes no child of the program's.
        self.is_copying = False
        self._is_started = False
        self._plugins: set[str] = set()

    def connect(self) -> None:
        """Takes the daemon's requests on this thread until it says to start. The listener is not started yet."""
        self._is_started = False
        try:
            self.outbox.channel = Channel(
                self.settings["channel"], self._greeting, self.settings.pop("channel_descriptor", None)
            )
        except OSError:  # The session has ended before this child began.
            self.detach()
            return
        self.run.own_threads.add(get_ident())
        try:
            self._serve("start")
        finally:
            self.run.own_threads.discard(get_ident())
        self._is_started = True

    def install_plugin(self, name: str, options: Json) -> None:
        """`name` is that of a module under `plugins`. One that is installed already is left as it is."""
        if name not in self._plugins:
            self._plugins.add(name)
            __import__(f"plugins.{name}", globals(), None, ("install",), 1).install(self.host, options)

    def resume_as_copy(self) -> None:
        """After a rewind: this is a new process with a new connection, and all else is as it was at the checkpoint."""
        forget_other_threads()
        self.listener.forget()
        self.control.keep_only_this_thread()
        self._is_started = False
        self.outbox.channel = Channel(self.settings["channel"], self._greeting)
        self._is_started = True
        for listener in self.host.on_rewind:
            listener()
        self.listener.start()

    def hit_counts(self) -> list[list[int]]:
        """The number and the hits of each breakpoint and watch."""
        return self.breakpoints.hit_counts() + (self.watches.hit_counts() if self.watches else [])

    def finish(self) -> None:
        """The interpreter is about to end, and to take the listener with it."""
        self.control.warn_of_missed_stops()
        for listener in self.host.on_exit:
            listener()
        self.outbox.send({"event": "hits", "hits": self.hit_counts()})
        self._close_events()

    def detach(self) -> None:
        """Leaves the program running, with nothing of the debugger's active."""
        channel, self.outbox.channel = self.outbox.channel, None
        self._close_events()
        self.control.release_all()
        self.hooks.replacements.remove_all()
        if self.settings.get("attached"):
            DELAY.uninstall()
        if channel is not None:
            channel.close()

    def restart_in_child(self) -> None:
        """After a fork: this is a new process, with a connection of its own if children are debugged."""
        channel, self.outbox.channel = self.outbox.channel, None
        if channel is not None:
            channel.close()
        forget_other_threads()
        self.listener.forget()
        self.control.restart_in_child()
        self._end_watches()
        self.evaluator = Evaluator(self.run, self.control, self.outbox)
        for listener in self.host.on_fork:
            listener()
        if channel is not None and self.settings.get("children"):
            self.connect()
            self.listener.start()
        elif channel is not None:
            self.detach()

    def _close_events(self) -> None:
        self._end_watches()
        self.control.close()

    def _end_watches(self) -> None:
        watches, self.watches = self.watches, None
        for number, _ in watches.hit_counts() if watches else ():
            watches.remove(number)  # type: ignore[union-attr]

    def _greeting(self) -> object:
        version = ".".join(map(str, sys.version_info[:3]))
        identity = {"pid": os.getpid(), "main_thread": self.run.main_thread, "version": version}
        identity["is_scout"] = self.settings.get("is_scout", False)
        return {"event": "hello", **identity, "again": self._is_started}

    def announce(self) -> None:
        """Reports the current stop."""
        stop = self.run.current
        assert stop is not None
        try:
            sight = stop_state(self.run)
            for listener in self.host.on_stop:
                listener(sight["state"])
        except Exception as fault:
            self.outbox.warn({"kind": "internal_error", "message": fault_text(fault)})
            sight = {"state": dict(stop.fields), "calls": {"rows": [], "order": []}}
        self.outbox.send({"event": "stopped", "serial": stop.serial, **sight, **stop.for_daemon})

    def _lose_daemon(self) -> None:
        if self.outbox.is_connected and not self.settings.get("attached"):
            kill_this_process()
        self.detach()

    def _serve(self, last: str) -> None:
        """Answers requests until the one called `last`."""
        while self.outbox.channel is not None:
            try:
                request = self.outbox.channel.receive()
            except OSError:
                self._lose_daemon()
                return
            name = request["op"]
            if name == last:
                if request.get("entry"):
                    self.control.stop_at_entry()
                self.pauses_at_start = request.get("pause", False)
                self.control.set_budget(request.get("budget"))
                return
            if name != "leave":
                self.outbox.answer(request, partial(self._carry_out, request))

    def _carry_out(self, request: Request) -> object:
        name = request["op"]
        return self.host.commands[name](request) if name in self.host.commands else self.commands[name](self, request)
