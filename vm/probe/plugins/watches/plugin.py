"""Watches: stops the program when a value changes, and says which part changed and which line did it.

Comparing values in Python at every line would make a program fifty times slower, so the work has two stages.

1. Each watch has guards (`guard.py`): addresses and bytes that stay as they are while nothing has been touched. One
   covers the steps that lead to the value (`inputs.py`), and one all that the value holds (`snapshot.py`). The sentry
   (`sentry.py`) checks them at every line, resumption and exit of the project's code. It looks at the objects
   themselves, so it does not matter how they were changed: through an alias, by `setattr`, in C or by another thread.
2. Only when a guard fails is the value read again, and compared with the last snapshot. If it differs, `blame.py` names
   the line.
"""

from __future__ import annotations

import sys
from _thread import get_ident

from ...control.breakpoints import check_expressions
from ...control.stacks import Selection
from ...cpython.bytecode import listing_of
from ...cpython.observers import native
from ...errors import Refused
from ...events.shelter import ProbeLock
from ..observing import Observation, native_context, project_frames
from .blame import Blame
from .sentry import PlainSentry, running_line
from .watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import TypedDict

    from ...plugin_host import PluginHost
    from .blame import Verdict
    from .sentry import Line
    from .watch import Change

    class WatchRequest(TypedDict):
        """It may also have `if`, and the fields that choose a frame."""

        breakpoint: int
        expr: str

    class Hit(Change, Verdict):
        pass

    class Binding(TypedDict, total=False):
        verified: bool
        value: str | None
        message: str


_COMPUTED = "It runs code, so it is evaluated at every line, which is slow."
_LARGE = (
    "It is large, so in a busy loop it is not compared after every line: a change that is undone at once may be missed."
)


class Watches:
    def __init__(self, host: PluginHost) -> None:
        self._host = host
        # The list is replaced and never changed, because other threads may be going through it.
        self._watches: list[Watch] = []
        self._lock = ProbeLock()
        self._blame = blame = Blame(host.run)
        if native:
            self._sentry: PlainSentry = native.Sentry(
                native_context(host, self._look), blame.running, blame.switch_count
            )
        else:
            self._sentry = PlainSentry(host, self._look, blame.running, blame.switch_count)
        self._observation = Observation(host, "watches", self._sentry)
        # By thread, the changes that were noticed at an event where it cannot stop.
        self._unreported: dict[int, list[Hit]] = {}
        # Before 3.12, by the id of a watched frame: the offset at which it has just raised an exception.
        self._raising: dict[int, int] = {}
        host.on_resume.append(self._resume)

    def add(self, request: WatchRequest) -> Binding:
        """Answers the `watch` command."""
        selection = Selection(self._host.run, request)
        condition = str(request.get("if") or "") or None
        check_expressions(condition, None)
        if not selection.is_settled:
            raise Refused("blocked", "The thread is inside a C call.", "`step` brings it to its next line.")
        if not self._watches:
            self._restart()
        try:
            watch = Watch(request["breakpoint"], request["expr"].strip(), condition, selection.frame)
        except SyntaxError as error:
            message = f"`{request['expr'][:120]}` is not an expression: {error.msg}."
            raise Refused("bad_condition", message, "Watch a name or a path, such as `cart.items`.") from None
        self._change(add=watch)
        reading = watch.reading
        notes = [
            reading.text is None and f"It has no value yet ({reading.absence}); it stops when it gets one.",
            reading.snapshot.unseen(),
            _COMPUTED if reading.inputs.is_computed else reading.snapshot.guard.is_large() and _LARGE,
        ]
        binding: Binding = {"verified": True, "value": reading.text}
        if any(notes):
            binding["message"] = " ".join(note for note in notes if note)
        return binding

    def remove(self, number: int) -> None:
        self._change(remove=number)

    def hit_counts(self) -> list[list[int]]:
        return [[watch.number, watch.hits] for watch in self._watches]

    def _change(self, add: Watch | None = None, remove: int | None = None) -> None:
        with self._lock:
            before = self._watches
            self._watches = [each for each in before if each.number != remove] + ([add] if add else [])
        self._arm()
        if self._watches:
            self._observation.start()
        else:
            self._observation.end()

    def _arm(self) -> None:
        """Gives the sentry the guards as they are now."""
        with self._lock:
            watches = self._watches
            guards = tuple(guard for watch in watches for guard in watch.guards())
            frames = tuple(watch.variables.frame for watch in watches if watch.variables.frame is not None)
            is_computed = any(watch.reading.inputs.is_computed for watch in watches)
            replaced = self._sentry.arm(guards, frames, is_computed or bool(self._unreported))
        # The old guards may be the last to hold objects of the program's, whose finalizers must not run in the lock.
        del replaced

    def _restart(self) -> None:
        """Notes where each thread is, just before all values are read."""
        self._blame.clocks = self._blame.read_clocks()
        self._blame.running.clear()
        for thread, frames in project_frames(self._host).items():
            self._blame.running[thread] = running_line(frames[0]) if frames else None
            for frame in frames:
                self._sentry.know(frame)
        self._sentry.restart()

    def _resume(self, has_evaluated: bool) -> None:
        if not self._watches:
            return
        self._sentry.renew()
        clocks = self._blame.read_clocks()
        if has_evaluated:  # What an `eval` or a `set` has changed is no line's doing.
            for watch in self._watches:
                watch.accept(self._settled_frame(watch))
            self._arm()
        # Newer clocks clear more threads of suspicion, but only if nothing had changed unnoticed before they were read.
        if all(watch.is_untouched() for watch in self._watches):
            self._blame.clocks = clocks

    def _settled_frame(self, watch: Watch) -> FrameType | None:
        """The watch's frame, unless a thread that is not held may be running it."""
        frame, run = watch.variables.frame, self._host.run
        threads = project_frames(self._host).items()
        return None if any(frame in frames and not run.settled(thread) for thread, frames in threads) else frame

    def _look(self, frame: FrameType, event: str, switches_seen: int, last_looker: int, earlier: list[Line]) -> None:
        """The sentry's report: a guard has failed, or a watched frame is being left."""
        thread = get_ident()
        running: dict[int, Line | None] = {}
        changes: list[Hit] = []
        with self._host.shelter():
            changes = self._unreported.pop(thread, [])
            for watch in self._watches:
                found = watch.look(frame, lambda: running.update(self._sentry.running_lines()))
                if found is not None:
                    watch.hits += 1
                    threads = self._blame.suspect_threads(switches_seen, last_looker)
                    changes.append({**found[0], **self._blame.verdict(threads, running, earlier if found[1] else [])})
            if changes and event in ("call", "exception"):
                self._unreported[thread], changes = changes, []
            if self._has_ended(frame, event):
                self._leave(frame)
            self._arm()
        if changes:
            fields: dict[str, object] = {
                "reason": "watch",
                "watch": changes[0],
                "breakpoints": list({each["id"]: 0 for each in changes}),
            }
            if changes[1:]:
                fields["other_watches"] = changes[1:]
            (self._host.stop_at_line if event == "line" else self._host.stop)(frame, fields)

    def _has_ended(self, frame: FrameType, event: str) -> bool:
        """Before 3.12 a `return` event also stands for a yield, and for an exception that was thrown in at a yield."""
        if sys.version_info >= (3, 12) or not any(watch.variables.frame is frame for watch in self._watches):
            return event == "return"
        offset, has_raised = frame.f_lasti, self._raising.pop(id(frame), None) == frame.f_lasti
        if event == "exception":
            self._raising[id(frame)] = offset
        ops = listing_of(frame.f_code).ops
        return event == "return" and (
            has_raised or (ops.get(offset) != "YIELD_VALUE" and ops.get(offset + 2) != "YIELD_FROM")
        )

    def _leave(self, frame: FrameType) -> None:
        for watch in self._watches:
            if watch.variables.frame is frame and watch.is_bare_local:
                self.remove(watch.number)
                message = f"The watch on `{watch.expr}` ended, because `{frame.f_code.co_name}` did."
                self._host.warn({"kind": "watch_ended", "message": message, "breakpoint": watch.number})
            elif watch.variables.frame is frame:
                watch.leave_frame()
