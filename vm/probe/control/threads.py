"""Stops and resumes the program's threads.

When one thread stops, the others are held at their next line. Stops that come together wait their turn.
"""

from __future__ import annotations

import gc
from _queue import Empty
from _thread import get_ident
from time import monotonic, sleep

from ..cpython.headroom import has_c_stack
from ..cpython.variables import refresh_copy
from ..events.event_source import EVERYWHERE, NOWHERE, PROJECT
from ..program.files import innermost_frames
from .signals import DeferredSignals
from .stepping import Step
from .stops import AT_LINE, Parked, Stop
from .tracer import UNTIL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ..probe import Probe

# Another thread's stop gives a step this long to finish first, unless the step is waiting for that very thread.
_STEP_GRACE = 0.5
_TURN_POLL = 0.02
# A pause waits this long for threads to reach the project's code, and as long again for any line.
_PAUSE_PHASE = 0.06
_PAUSE_POLL = 0.001


class Control:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self.parked: dict[int, Parked] = {}
        self.current: Stop | None = None
        self.main_thread = get_ident()
        self._waiting: list[Parked] = []
        self._serial = 0
        self._grace_until = 0.0
        self._owes_collector = False
        self._has_missed_stop = False

    def program_threads(self) -> dict[int, FrameType | None]:
        """Each thread's innermost frame, without the probe's threads."""
        own = self._probe.own_threads
        return {ident: frame for ident, frame in innermost_frames().items() if ident not in own}

    def forget_threads(self) -> None:
        """In the child of a fork."""
        self.release_collector()
        self.parked, self._waiting, self.current, self.main_thread = {}, [], None, get_ident()

    # On the program's threads.

    def stop(self, stop: Stop, frame: FrameType | None, where: int) -> None:
        """Returns when the program is resumed."""
        if not self._probe.is_connected:
            return
        if not has_c_stack():
            self._has_missed_stop = True
            return
        me = Parked(frame, where, stop)
        tracer = self._probe.tracer
        self.warn_of_missed_stops()
        with tracer.lock:
            self.parked[me.thread] = me
            step = tracer.step
            if step is not None and (step.thread == me.thread or step.frame is frame):
                self._waiting.insert(0, me)
                self._grace_until = 0.0
            else:
                self._waiting.append(me)
            del step
            self._take_turns()
        self._wait(me)

    def warn_of_missed_stops(self) -> None:
        self._probe.tracer.source.check()
        if self._has_missed_stop:
            self._has_missed_stop = False
            self._probe.warn(
                {"kind": "stop_skipped", "message": "A stop was passed over, because the C stack was full."}
            )

    def hold(self, frame: FrameType, where: int) -> bool:
        """Returns when this thread may run again. True if it was then told to step."""
        if not has_c_stack():
            return False
        me = Parked(frame, where, None)
        tracer = self._probe.tracer
        with tracer.lock:
            if not tracer.holding:
                return False
            self.parked[me.thread] = me
        self._wait(me)
        return me.was_stepped

    def _wait(self, me: Parked) -> None:
        signals = DeferredSignals()
        self._probe.start_listener()  # It may be away for a fork that this very wait holds up.
        try:
            while True:
                try:
                    job = me.jobs.get(timeout=_TURN_POLL if me in self._waiting else None)
                except Empty:
                    with self._probe.tracer.lock:
                        self._take_turns()
                    continue
                if job is None:
                    break
                job()
                del job
            if me.stop is not None:  # What it holds dies here, on the program's own thread.
                me.stop.stacks.clear()
                me.stop.scratch.clear()
                me.stop.tasks = me.stop.error = None
        finally:
            self.parked.pop(me.thread, None)
            signals.restore()
        frame, me.frame = me.frame, None
        try:
            signals.deliver(frame)
        except BaseException:
            if frame is not None:
                self._probe.tracer.source.survive_exception(frame)
            raise
        finally:
            if frame is not None:
                refresh_copy(frame)

    def _take_turns(self) -> None:
        tracer = self._probe.tracer
        while self._waiting and self.current is None and (tracer.step is None or monotonic() >= self._grace_until):
            parked = self._waiting.pop(0)
            assert parked.stop is not None
            numbers = parked.stop.fields.get("breakpoints")
            if (
                parked.stop.fields["reason"] == "breakpoint"
                and numbers
                and not set(numbers) & set(tracer.breakpoints.by_number)
            ):
                self._release(parked)  # It was deleted while the stop waited.
            else:
                self._begin(parked.stop)
                parked.jobs.put(self._probe.announce)

    def _begin(self, stop: Stop) -> None:
        tracer = self._probe.tracer
        self._serial += 1
        self.hold_collector()
        stop.serial, self.current, tracer.step = self._serial, stop, None
        if UNTIL in tracer.breakpoints.by_number:
            tracer.change_breakpoints([], [UNTIL])
        if tracer.holding or len(self.program_threads()) > 1:
            self._hold_threads(EVERYWHERE)

    def _hold_threads(self, scope: int) -> None:
        self._probe.tracer.holding = scope
        self._probe.tracer.replan()

    # On the probe's thread.

    def pause(self, fields: dict[str, Any]) -> None:
        """Makes a stop, unless there is one. A thread that reaches no line in time is in a C call."""
        lock = self._probe.tracer.lock
        for scope in (PROJECT, EVERYWHERE):
            with lock:
                self._grace_until = 0.0
                self._take_turns()
                if self.current is not None:
                    return
                self._hold_threads(scope)
            deadline = monotonic() + _PAUSE_PHASE
            while (
                monotonic() < deadline and self.current is None and not all(map(self.settled, self.program_threads()))
            ):
                sleep(_PAUSE_POLL)
        with lock:
            if self.current is not None:
                return
            files, step = self._probe.files, self._probe.tracer.step
            in_project = [
                ident
                for ident, each in list(self.parked.items())
                if each.frame and not each.is_leaving and files.of_frame(each.frame).is_project
            ]
            stop = Stop(fields)
            stop.thread = in_project[0] if in_project and self.main_thread not in in_project else self.main_thread
            if step is not None and step.thread in self.program_threads():
                stop.thread = step.thread
            if self.settled(stop.thread):
                self.parked[stop.thread].stop = stop
            else:
                stop.fields["blocked"] = True
            self._begin(stop)
        self._probe.announce()

    def resume(self, request: dict[str, Any], thread: int, frame: FrameType | None, was_blocked: bool) -> None:
        """`frame`, of `thread`, is where a step starts. If that was shown in a C call, any line since is still news."""
        tracer = self._probe.tracer
        with tracer.lock:
            if request["cmd"] == "until":
                tracer.change_breakpoints([{"id": UNTIL, **request["place"]}], [])
            elif request["cmd"] != "continue":
                tracer.step = step = Step(request, frame, thread, self._probe.files)
                self._grace_until = monotonic() + _STEP_GRACE
                parked = self.parked.get(thread)
                if parked is not None and not was_blocked:
                    parked.was_stepped = True
                    step.passed_offset = frame.f_lasti if frame is not None and parked.where == AT_LINE else None
                    if parked in self._waiting:
                        self._waiting.remove(parked)
            self.current = None
            self.release_collector()
            tracer.holding = NOWHERE
            released = [each for each in list(self.parked.values()) if each not in self._waiting]
            self._take_turns()
            tracer.replan()
            for each in released:
                self._release(each)

    def let_others_run(self, thread: int) -> None:
        """For an `eval` that may be waiting for them. `hold_again` ends it."""
        with self._probe.tracer.lock:
            self._hold_threads(NOWHERE)
            for each in list(self.parked.values()):
                if each.stop is None and each.thread != thread:
                    self._release(each)

    def hold_again(self) -> None:
        with self._probe.tracer.lock:
            if self.current is not None:
                self.hold_collector()
            if self.current is not None and not self._probe.tracer.holding and len(self.program_threads()) > 1:
                self._hold_threads(EVERYWHERE)
                for key in [key for key in self.current.stacks if key not in self.parked]:
                    del self.current.stacks[key]

    def pass_over_stops(self) -> None:
        """Lets threads go whose stops are waiting their turn, and says so."""
        with self._probe.tracer.lock:
            passed, self._waiting = self._waiting, []
            for each in passed:
                place = f" in `{each.frame.f_code.co_name}`" if each.frame else ""
                message = f"Another thread's stop{place} was passed over, in case the expression was waiting for it."
                self._probe.warn({"kind": "stop_skipped", "message": message})
                self._release(each)

    def hold_collector(self) -> None:
        """During a stop, a collection that our own work set off would run the program's finalizers."""
        if gc.isenabled():
            self._owes_collector = True
            gc.disable()

    def release_collector(self) -> None:
        if self._owes_collector:
            self._owes_collector = False
            gc.enable()

    def release_all(self) -> None:
        with self._probe.tracer.lock:
            self.current, self._waiting = None, []
            self.release_collector()
            for each in list(self.parked.values()):
                self._release(each)

    def _release(self, parked: Parked) -> None:
        # From now on its frames may move, so it no longer counts as waiting here.
        if not parked.is_leaving:
            parked.is_leaving = True
            parked.jobs.put(None)

    def settled(self, thread: int) -> Parked | None:
        """The thread, if it is waiting in the probe and will go on doing so."""
        parked = self.parked.get(thread)
        return None if parked is None or parked.is_leaving else parked
