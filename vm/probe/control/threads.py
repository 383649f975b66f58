"""Stops and resumes the program's threads.

A thread stops by waiting inside an event callback. It is then "parked": it takes jobs from a queue, such as an `eval`,
until it is released. Only one stop is current at a time. While there is one, every other thread is held, which means
that it parks at its next line, with no stop of its own. A thread that comes to a stop of its own meanwhile parks and
waits its turn. A thread inside a C call reaches no line, so it cannot be held, and is shown as blocked.

Nobody waits while holding the run's lock. The listener thread takes it to pause and resume, and the program's threads
take it to park.
"""

from __future__ import annotations

import gc
from _queue import Empty
from _thread import get_ident
from time import monotonic, sleep

from ..cpython.headroom import has_c_stack
from ..cpython.variables import settle_copies
from ..events.event_source import EVERYWHERE, NOWHERE, PROJECT
from ..program.files import calling_frame
from .stepping import Step
from .stops import AT_LINE, UNTIL, Parked, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

    from ..boot.listener import Listener
    from ..events.subscription import Hub
    from ..message_types import Catch, Movement
    from ..outbox import Outbox
    from .planner import Planner
    from .run_state import RunState

# Another thread's stop gives a step this long to finish first, unless the step is waiting for that very thread.
_STEP_GRACE = 0.5
_TURN_POLL = 0.02
# A pause waits this long for threads to reach the project's code, and as long again for any line.
_PAUSE_PHASE = 0.06
_PAUSE_POLL = 0.001


class Control:
    """The one owner of the `RunState`. `announce` reports the current stop to the daemon."""

    def __init__(
        self,
        run: RunState,
        planner: Planner,
        hub: Hub,
        outbox: Outbox,
        listener: Listener,
        announce: Callable[[], None],
    ) -> None:
        self._run = run
        self._planner = planner
        self._hub = hub
        self._outbox = outbox
        self._listener = listener
        self._announce = announce
        # The threads whose stops are waiting their turn.
        self._waiting: list[Parked] = []
        self._serial = 0
        self._grace_until = 0.0
        self._owes_collector = False
        self._has_missed_stop = False

    def catch(self, catch: Catch) -> None:
        """Chooses the exceptions that stop the program."""
        self._run.catch = catch
        self._planner.replan()

    def set_budget(self, budget: int | None) -> None:
        """Sets the size of the states to come, if one is given."""
        self._run.budget = budget or self._run.budget

    def stop_at_entry(self) -> None:
        self._run.awaits_entry = True
        self._planner.replan()

    def restart_in_child(self) -> None:
        """After a fork: this is a new process, with one thread and no step. The daemon sends the breakpoints afresh."""
        run = self._run
        self.release_collector()
        run.own_threads.clear()
        run.parked.clear()
        run.main_thread, run.current, run.step, run.holding = get_ident(), None, None, NOWHERE
        self._waiting = []
        self._planner.change_breakpoints([], list(self._planner.breakpoints.by_number))
        self._planner.replan()

    def keep_only_this_thread(self) -> None:
        """In a checkpoint's copy, which keeps its stop and its breakpoints."""
        run = self._run
        run.own_threads.clear()
        run.main_thread, self._waiting = get_ident(), []
        for thread in [each for each in run.parked if each != get_ident()]:
            del run.parked[thread]

    def close(self) -> None:
        """From now on no event stops the program."""
        run = self._run
        with run.lock:
            run.step, run.holding, run.catch = None, NOWHERE, {"when": "never", "types": [], "libraries": False}
            self._planner.close()

    # On the program's threads.

    def stop_at_next_instruction(self, frame: FrameType, reason: str) -> None:
        """For a frame that is about to start, or that is in a call now."""
        self._run.awaits_entry = False
        self._run.step = Step({"cmd": "step_op", "reason": reason}, frame, get_ident(), self._run.files)
        self._planner.replan()

    def forget_step(self) -> None:
        """For a step that has nowhere left to go, as at the end of a kernel's cell."""
        if self._run.step is not None:
            self._run.step = None
            self._planner.replan()

    def repeat_step(self, ended: Step, frame: FrameType, where: int) -> None:
        """Begins the next of a step's `times`."""
        step = Step({**ended.request, "times": ended.request["times"] - 1}, frame, get_ident(), self._run.files)
        step.passed_offset = frame.f_lasti if where == AT_LINE else None
        self._run.step = step
        self._planner.replan()

    def stop(self, stop: Stop, frame: FrameType | None, where: int) -> None:
        """Returns when the program is resumed."""
        if not self._outbox.is_connected:
            return
        if not has_c_stack():
            self._has_missed_stop = True
            return
        me = Parked(frame, where, stop)
        self.warn_of_missed_stops()
        with self._run.lock:
            self._run.parked[me.thread] = me
            step = self._run.step
            if step is not None and (step.thread == me.thread or step.frame is frame):
                self._waiting.insert(0, me)
                self._grace_until = 0.0
            else:
                self._waiting.append(me)
            del step
            self._take_turns()
        self._wait(me)

    def warn_of_missed_stops(self) -> None:
        self._hub.check()
        if self._has_missed_stop:
            self._has_missed_stop = False
            self._outbox.warn(
                {"kind": "stop_skipped", "message": "A stop was passed over, because the C stack was full."}
            )

    def hold(self, frame: FrameType, where: int) -> bool:
        """Returns when this thread may run again. True if it was then told to step."""
        if not has_c_stack():
            return False
        me = Parked(frame, where, None)
        with self._run.lock:
            if not self._run.holding:
                return False
            self._run.parked[me.thread] = me
        self._wait(me)
        return me.was_stepped

    def _wait(self, me: Parked) -> None:
        self._listener.start()  # It may be away for a fork that this very wait holds up.
        try:
            while True:
                try:
                    job = me.jobs.get(timeout=_TURN_POLL if me in self._waiting else None)
                except Empty:
                    with self._run.lock:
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
            self._run.parked.pop(me.thread, None)
        frame, me.frame = me.frame and calling_frame(), None
        if frame is not None:
            settle_copies(frame)

    def _take_turns(self) -> None:
        while (
            self._waiting and self._run.current is None and (self._run.step is None or monotonic() >= self._grace_until)
        ):
            parked = self._waiting.pop(0)
            assert parked.stop is not None
            numbers = parked.stop.fields.get("breakpoints")
            if (
                parked.stop.fields["reason"] == "breakpoint"
                and numbers
                and not set(numbers) & set(self._planner.breakpoints.by_number)
            ):
                self._release(parked)  # It was deleted while the stop waited.
            else:
                self._begin(parked.stop)
                parked.jobs.put(self._announce)

    def _begin(self, stop: Stop) -> None:
        self._serial += 1
        self.hold_collector()
        stop.serial, self._run.current, self._run.step = self._serial, stop, None
        if UNTIL in self._planner.breakpoints.by_number:
            self._planner.change_breakpoints([], [UNTIL])
        if self._run.holding or len(self._run.program_threads()) > 1:
            self._hold_threads(EVERYWHERE)

    def _hold_threads(self, scope: int) -> None:
        self._run.holding = scope
        self._planner.replan()

    # On the probe's thread.

    def pause(self, reason: str, number: int) -> None:
        """Makes a stop, unless there is one. A thread that reaches no line in time is in a C call."""
        lock = self._run.lock
        for scope in (PROJECT, EVERYWHERE):
            with lock:
                self._grace_until = 0.0
                self._take_turns()
                if self._run.current is not None:
                    return
                self._hold_threads(scope)
            deadline = monotonic() + _PAUSE_PHASE
            while (
                monotonic() < deadline
                and self._run.current is None
                and not all(map(self._run.settled, self._run.program_threads()))
            ):
                sleep(_PAUSE_POLL)
        with lock:
            if self._run.current is not None:
                return
            files, step = self._run.files, self._run.step
            in_project = [
                ident
                for ident, each in list(self._run.parked.items())
                if each.frame and not each.is_leaving and files.of_frame(each.frame).is_project
            ]
            stop = Stop({"reason": reason})
            stop.for_daemon["pause"] = number
            stop.thread = (
                in_project[0] if in_project and self._run.main_thread not in in_project else self._run.main_thread
            )
            if step is not None and step.thread in self._run.program_threads():
                stop.thread = step.thread
            if self._run.settled(stop.thread):
                self._run.parked[stop.thread].stop = stop
            else:
                stop.fields["blocked"] = True
            self._begin(stop)
        self._announce()

    def resume(self, request: Movement, thread: int, frame: FrameType | None, was_blocked: bool) -> None:
        """`frame`, of `thread`, is where a step starts. If that was shown in a C call, any line since is still news."""
        with self._run.lock:
            if request["cmd"] == "until":
                self._planner.change_breakpoints([{"id": UNTIL, **request["place"]}], [])
            elif request["cmd"] != "continue":
                self._run.step = step = Step(request, frame, thread, self._run.files)
                self._grace_until = monotonic() + _STEP_GRACE
                parked = self._run.parked.get(thread)
                if parked is not None and not was_blocked:
                    parked.was_stepped = True
                    step.passed_offset = frame.f_lasti if frame is not None and parked.where == AT_LINE else None
                    if parked in self._waiting:
                        self._waiting.remove(parked)
            self._run.current = None
            self.release_collector()
            self._run.holding = NOWHERE
            released = [each for each in list(self._run.parked.values()) if each not in self._waiting]
            self._take_turns()
            self._planner.replan()
            for each in released:
                self._release(each)

    def let_others_run(self, thread: int) -> None:
        """For an `eval` that may be waiting for them. `hold_again` ends it."""
        with self._run.lock:
            self._hold_threads(NOWHERE)
            for each in list(self._run.parked.values()):
                if each.stop is None and each.thread != thread:
                    self._release(each)

    def hold_again(self) -> None:
        with self._run.lock:
            if self._run.current is not None:
                self.hold_collector()
            if self._run.current is not None and not self._run.holding and len(self._run.program_threads()) > 1:
                self._hold_threads(EVERYWHERE)
                for key in [key for key in self._run.current.stacks if key not in self._run.parked]:
                    del self._run.current.stacks[key]

    def pass_over_stops(self) -> None:
        """Lets threads go whose stops are waiting their turn, and says so."""
        with self._run.lock:
            passed, self._waiting = self._waiting, []
            for each in passed:
                place = f" in `{each.frame.f_code.co_name}`" if each.frame else ""
                message = f"Another thread's stop{place} was passed over, in case the expression was waiting for it."
                self._outbox.warn({"kind": "stop_skipped", "message": message})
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
        with self._run.lock:
            self._run.current, self._waiting = None, []
            self.release_collector()
            for each in list(self._run.parked.values()):
                self._release(each)

    def _release(self, parked: Parked) -> None:
        # From now on its frames may move, so it no longer counts as waiting here.
        if not parked.is_leaving:
            parked.is_leaving = True
            parked.jobs.put(None)
