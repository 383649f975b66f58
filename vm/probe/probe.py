"""The probe of one process: its parts, its line to the daemon, and the thread that listens there."""

from __future__ import annotations

import os
import sys
from _functools import partial  # type: ignore[import-not-found]
from _thread import allocate_lock, get_ident, get_native_id, start_new_thread
from time import monotonic, sleep

from .boot.channel import Channel
from .commands.evaluate import Evaluator
from .commands.state import stop_state
from .commands.table import COMMANDS
from .control import signals
from .control.threads import Control
from .control.tracer import Tracer
from .errors import Refused
from .events.shelter import fault_text
from .program.files import Files
from .program.places import Places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .control.watches import Watches
    from .program.files import File

    Json = dict[str, Any]

_DEFAULT_BUDGET = 8192
_SIGKILL = 9
_LISTENER_EXIT_SECONDS = 2.0


class Probe:
    """`settings` come from the daemon: see `vm/launching.py`. Without `channel` there, nothing ever stops.

    A plugin is a module of the probe with `start(probe, options)`. It may add to the lists below and to `commands`.
    """

    def __init__(self, settings: Json) -> None:
        self.settings = settings
        self.own_threads: set[int] = set()
        self.files = Files(settings["folder"])
        self.places = Places(self.files, settings.get("first_path_entry"))
        self.control = Control(self)
        self.evaluator = Evaluator(self)
        self.watches: Watches | None = None
        self.budget = _DEFAULT_BUDGET
        self.commands = dict(COMMANDS)
        # Each is given a stop's state before it is sent, and may add fields.
        self.on_stop: list[Callable[[Json], None]] = []
        self.on_warning: list[Callable[[Json], None]] = []
        # Called in the child of a fork, and after the program's last `atexit` function.
        self.on_fork: list[Callable[[], None]] = []
        self.on_exit: list[Callable[[], None]] = []
        self.on_detach: list[Callable[[], None]] = []
        self._channel: Channel | None = None
        self.pauses_at_start = False
        self._is_started = False
        self._listening = allocate_lock()
        self._listener_id = 0
        self._stale_files: set[str] = set()
        self.tracer = Tracer(self)

    @property
    def is_connected(self) -> bool:
        return self._channel is not None

    def connect(self) -> None:
        """Takes the daemon's requests on this thread until it says to start, and from then on on another."""
        self._is_started = False
        try:
            self._channel = Channel(
                self.settings["channel"], self._greeting, self.settings.pop("channel_descriptor", None)
            )
        except OSError:  # The session has ended before this child began.
            self.detach()
            return
        self.own_threads.add(get_ident())
        try:
            self._serve("start")
        finally:
            self.own_threads.discard(get_ident())
        self._is_started = True
        self.start_listener()

    def _greeting(self) -> Json:
        version = ".".join(map(str, sys.version_info[:3]))
        identity = {"pid": os.getpid(), "main_thread": self.control.main_thread, "version": version}
        return {"event": "hello", **identity, "again": self._is_started}

    def send(self, message: Json) -> None:
        channel = self._channel
        try:
            if channel is not None:
                channel.send(message)
        except OSError:
            self._lose_daemon()

    def warn(self, warning: Json) -> None:
        for listener in self.on_warning:
            listener(warning)
        if "channel" in self.settings:
            self.send({"event": "warning", "warning": warning})
        else:
            os.write(2, f"lang: {warning['kind']}: {warning['message']}\n".encode(errors="backslashreplace"))

    def warn_if_stale(self, file: File) -> None:
        if file.is_stale and file.path not in self._stale_files:
            self._stale_files.add(file.path)
            message = f"{file.shown} was edited after the program loaded it. `restart` runs the new text."
            self.warn({"kind": "source_changed", "message": message, "file": file.shown})

    def announce(self) -> None:
        """Reports the current stop."""
        stop = self.control.current
        assert stop is not None
        try:
            state = stop_state(self)
            for listener in self.on_stop:
                listener(state)
        except Exception as fault:
            self.warn({"kind": "internal_error", "message": fault_text(fault)})
            state = dict(stop.fields)
        self.send({"event": "stopped", "serial": stop.serial, "state": state})

    def answer(self, request: Json, work: Callable[[], Json | None]) -> None:
        try:
            result = work()
            reply: Json | None = None if result is None else {"result": result}
        except Refused as refusal:
            reply = {"error": refusal.fields}
        except Exception as fault:
            hint = "The session may still work; if not, `restart` it."
            reply = {"error": {"code": "internal_error", "message": fault_text(fault), "hint": hint}}
        if reply is not None and ("number" in request or "error" in reply):
            self.send({"event": "reply", "number": request.get("number"), **reply})

    def hit_counts(self) -> list[list[int]]:
        return self.tracer.breakpoints.hit_counts() + (self.watches.hit_counts() if self.watches else [])

    def finish(self) -> None:
        """The interpreter is about to end, and to take the listener with it."""
        self.control.warn_of_missed_stops()
        for listener in self.on_exit:
            listener()
        self.send({"event": "hits", "hits": self.hit_counts()})
        self.tracer.close()

    def detach(self) -> None:
        """Leaves the program running, with nothing of ours active."""
        channel, self._channel = self._channel, None
        self.tracer.close()
        self.control.release_all()
        while self.on_detach:
            self.on_detach.pop()()
        if channel is not None:
            channel.close()

    def _lose_daemon(self) -> None:
        if self._channel is not None and not self.settings.get("attached"):
            os.kill(os.getpid(), _SIGKILL)
        self.detach()

    # The probe's threads.

    def start_thread(self, work: Callable[[], None]) -> None:
        """The thread is unknown to `threading`, and takes no signals."""

        def run() -> None:
            self.own_threads.add(get_ident())
            started.release()
            try:
                work()
            finally:
                self.own_threads.discard(get_ident())

        started = allocate_lock()
        started.acquire()
        mask = signals.block_all()
        try:
            start_new_thread(run, ())
            started.acquire()
        finally:
            signals.restore_mask(mask)

    def start_listener(self) -> None:
        def listen() -> None:
            self._listener_id = get_native_id()
            try:
                self._serve("leave")
            finally:
                self._listening.release()

        if self._channel is not None and self._listening.acquire(False):
            self.start_thread(listen)

    def stop_listener(self) -> None:
        """Before a fork, which must find no thread that the program did not start."""
        if self._channel is not None and self._listening.locked() and get_ident() not in self.own_threads:
            self.send({"event": "forking"})
            deadline = monotonic() + _LISTENER_EXIT_SECONDS
            if self._listening.acquire(timeout=_LISTENER_EXIT_SECONDS):
                self._listening.release()
                while os.access(f"/proc/self/task/{self._listener_id}", os.F_OK) and monotonic() < deadline:
                    sleep(0.0001)

    def restart_in_child(self) -> None:
        """After a fork: this is a new process, with one thread and no step under way."""
        if self._channel is not None:
            self._channel.close()
        was_connected, self._channel = self.is_connected, None
        self._listening = allocate_lock()
        self.own_threads.clear()
        self.control.forget_threads()
        self.evaluator, self.watches = Evaluator(self), None
        self.tracer.restart_in_child()
        for listener in self.on_fork:
            listener()
        if was_connected and self.settings.get("children"):
            self.connect()
        elif was_connected:
            self.detach()

    def _serve(self, last: str) -> None:
        while self._channel is not None:
            try:
                request = self._channel.receive()
            except OSError:
                self._lose_daemon()
                return
            if request["op"] == last:
                if request.get("entry"):
                    self.tracer.stop_at_entry()
                self.pauses_at_start = request.get("pause", False)
                self.budget = request.get("budget", self.budget)
                return
            if request["op"] != "leave":
                self.answer(request, partial(self.commands[request["op"]], self, request))
