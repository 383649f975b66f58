"""What a plugin may use of the probe. A plugin is a module under `plugins/` with `install(host, options)`."""

from __future__ import annotations

from .control.stops import ELSEWHERE, Stop
from .events.shelter import Shelter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from .boot.hooks import Hooks
    from .control.breakpoints import Breakpoints
    from .control.run_state import RunState
    from .control.threads import Control
    from .control.tracer import Tracer
    from .events.subscription import Hub
    from .message_types import Json, Settings
    from .outbox import Outbox


class PluginHost:
    def __init__(
        self,
        settings: Settings,
        run: RunState,
        hub: Hub,
        outbox: Outbox,
        control: Control,
        tracer: Tracer,
        hooks: Hooks,
        breakpoints: Breakpoints,
    ) -> None:
        self._outbox = outbox
        self._control = control
        # To read, and never to change.
        self.run = run
        self.files = run.files
        # Whether another debugged program started this one, and whether this one's children are debugged.
        self.is_child = bool(settings.get("is_child"))
        self.follows_children = bool(settings.get("children"))
        # The daemon's socket, or None in a run without a daemon, where nothing ever stops.
        self.channel_path: str | None = settings.get("channel")

        self.subscribe = hub.subscribe
        self.has_other_tracer = hub.has_other_tracer
        self.send = outbox.send
        self.warn = outbox.warn
        self.answer = outbox.answer
        self.replace = hooks.replacements.replace
        self.when_imported = hooks.replacements.when_imported
        self.look_before = hooks.replacements.look_before
        self.notice = hooks.replacements.notice
        self.post_mortem = hooks.post_mortem
        self.is_reported = hooks.is_reported
        self.stop_at_line = tracer.stop_at_line
        self.watch_raises = tracer.watch_raises
        self.follow_edit = breakpoints.follow_edit
        self.forget_step = control.forget_step
        self.stop_after = hooks.stop_after

        # A plugin adds to these. A command takes the daemon's request and gives the reply, or None for no reply.
        self.commands: dict[str, Callable[[Any], Any]] = {}
        # Each is given a stop's state before it is sent, and may add fields.
        self.on_stop: list[Callable[[Json], None]] = []
        # Each is called just before a stop is resumed, and told whether `eval`, `set` or `jump` ran during it.
        self.on_resume: list[Callable[[bool], None]] = []
        self.on_warning = outbox.on_warning
        self.on_uncaught = hooks.on_uncaught
        # Each is called as a test begins.
        self.on_test: list[Callable[[], None]] = []
        # Each is given a test's name after its fixtures, just before pytest calls it.
        self.on_test_call: list[Callable[[str], None]] = []
        # Each is called in the process that a rewind has made from a checkpoint.
        self.on_rewind: list[Callable[[], None]] = []
        # These are called in the child of a fork, and after the program's last `atexit` function.
        self.on_fork: list[Callable[[], None]] = []
        self.on_exit: list[Callable[[], None]] = []

    @property
    def is_connected(self) -> bool:
        """Whether there is a daemon to stop for."""
        return self._outbox.is_connected

    def shelter(self) -> Shelter:
        """For `with`, around a callback's work. `events/shelter.py` says when it is needed."""
        return Shelter(self.warn)

    def stop(self, frame: FrameType, fields: Json, **for_daemon: int | str) -> None:
        """Stops this thread, with `fields` in the state, until it is resumed. At a line, use `stop_at_line`.

        `frame` may be the probe's own, because stacks leave those out.
        """
        with self.shelter():
            stop = Stop(fields)  # type: ignore[arg-type]
            stop.for_daemon.update(for_daemon)
            self._control.stop(stop, frame, ELSEWHERE)
