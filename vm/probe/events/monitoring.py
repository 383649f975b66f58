"""The debugger's events from Python 3.12 on.

One subscription, the finder, sees each code object start once and looks for breakpoints in it. The other has local
events only where they are wanted, and mutes each place that turns out not to matter. So the rest of the program runs at
full speed. A muted place is remembered by its code object, and is armed again when a step or a pause needs it.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from _weakref import ref

from ..cpython.bytecode import listing_of
from ..cpython.observers import native
from ..program.files import innermost_frames
from .event_source import EVERYWHERE, PROJECT, RETURNED, UNWOUND, EventSource, Plan
from .subscription import DEBUGS
from .tool_ids import DISABLE, events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

    from ..control.breakpoints import Breakpoints
    from ..program.files import Files
    from .event_source import EventListener, Filters
    from .subscription import Hub, Subscription

_getframe = sys._getframe
_traceback_of = vars(BaseException)["__traceback__"].__get__
# From 3.13, a body on the line of its `def` or `lambda` has no line event unless its start has an event too.
_HIDES_ONE_LINERS = sys.version_info >= (3, 13)


class MonitoringSource(EventSource):
    def __init__(
        self, hub: Hub, listener: EventListener, files: Files, breakpoints: Breakpoints, filters: Filters
    ) -> None:
        self._hub = hub
        self._listener = listener
        self._files = files
        self._breakpoints = breakpoints
        self._plan = Plan()
        # Counts changes of plan, so that a verdict reached under an old one mutes nothing.
        self._generation = 0
        # The code that has local events.
        self._local: dict[int, CodeType] = {}
        # Code in which a place is muted: in libraries, and in the project.
        self._muted: tuple[dict[int, ref[CodeType]], ...] = ({}, {})
        # Code whose next instruction is wanted once, and what to do then.
        self._once: dict[int, tuple[CodeType, Callable[[], None] | None]] = {}
        # By thread, the frame and offset of a line event that another subscriber has dealt with.
        self._taken: dict[int, tuple[int, int]] = {}
        callbacks = {
            events.LINE: self._line_callback(filters),
            events.INSTRUCTION: self._on_instruction,
            events.JUMP: self._on_jump,
            events.PY_RETURN: self._leaving(RETURNED),
            events.PY_UNWIND: self._leaving(UNWOUND),
            events.RAISE: native.unless_at_limit(self._on_raise) if native else self._on_raise,
        }
        self._subscription = hub.subscribe("debugger", callbacks=callbacks, order=DEBUGS)
        firsts = dict.fromkeys((events.PY_START, events.PY_RESUME), self._on_first_run)
        self._finder = hub.subscribe("finder", callbacks=firsts, order=DEBUGS)
        # It is made only when it is needed, because a third subscriber to `PY_START` takes a third tool id.
        self._starts: Subscription | None = None
        for top in innermost_frames().values():
            frame: FrameType | None = top
            while frame is not None:
                self._register(frame)
                frame = frame.f_back
        self._finder.set_events(events.PY_START | events.PY_RESUME)

    def apply(self, plan: Plan, frame: FrameType | None) -> None:
        old, self._plan = self._plan, plan
        self._generation += 1
        stale = []
        for is_project, muted in enumerate(self._muted):
            if plan.scope >= (PROJECT if is_project else EVERYWHERE):
                stale += [muted.pop(key)() for key in list(muted)]
            elif plan.code is not None and id(plan.code) in muted:
                del muted[id(plan.code)]
                stale.append(plan.code)
        self._rearm([code for code in stale if code is not None])
        for code in filter(None, (old.code, plan.code)):
            self._update(code)
        self._subscription.set_events(
            (events.LINE if plan.scope else 0)
            | (events.JUMP if plan.loops else 0)
            | (events.PY_UNWIND if plan.stepping else 0)
            | (events.RAISE if plan.raises else 0)
        )
        starts = events.PY_START if plan.scope and _HIDES_ONE_LINERS else 0
        if starts or self._starts is not None:
            self._start_events().set_events(starts)

    def rebind(self, codes: list[CodeType]) -> None:
        self._generation += 1
        self._rearm(codes)
        for code in codes:
            self._update(code)

    def close(self) -> None:
        self._plan = Plan()
        self._local.clear()
        for subscription in (self._starts, self._subscription, self._finder):
            if subscription is not None:
                subscription.close()

    def after_call(self, frame: FrameType, action: Callable[[], None]) -> None:
        self._once[id(frame.f_code)] = frame.f_code, action
        self._update(frame.f_code)

    def take_line(self, frame: FrameType, work: Callable[[], object]) -> None:
        """There is no telling whether our callback comes next, so the mark lasts until the line's code runs."""

        def forget() -> None:
            self._taken.pop(thread, None)

        thread, place = get_ident(), (id(frame), frame.f_lasti)
        work()
        self._taken[thread] = place
        self.after_call(frame, forget)

    def _start_events(self) -> Subscription:
        if self._starts is None:
            self._starts = self._hub.subscribe("starts", callbacks={events.PY_START: self._on_start}, order=DEBUGS)
        return self._starts

    def _rearm(self, codes: list[CodeType]) -> None:
        self._subscription.rearm(codes)
        if self._starts is not None:
            self._starts.rearm(codes)

    def _update(self, code: CodeType) -> None:
        """Gives the code the local events that its breakpoints and the plan call for."""
        plan, wanted, needs_start = self._plan, 0, False
        sites = self._breakpoints.sites.get(id(code))
        if sites:
            listing = listing_of(code)
            wanted |= events.LINE
            is_one_liner = listing.entry in sites and listing.lines[listing.entry] == code.co_firstlineno
            needs_start = is_one_liner and _HIDES_ONE_LINERS
        if code is plan.code:
            wanted |= events.PY_RETURN | (events.LINE if plan.lines else 0)
        if (code is plan.code and plan.instructions) or id(code) in self._once:
            wanted |= events.INSTRUCTION
        self._subscription.set_local_events(code, wanted)
        if needs_start or self._starts is not None:
            self._start_events().set_local_events(code, events.PY_START if needs_start else 0)
        if wanted:
            self._local[id(code)] = code
        else:
            self._local.pop(id(code), None)

    def _register(self, frame: FrameType) -> None:
        code, file = frame.f_code, self._files.of_frame(frame)
        if not file.is_probe and self._breakpoints.bind(frame, file, is_starting=True):
            self._update(code)

    def _mute(self, frame: FrameType, generation: int) -> object:
        code, file = frame.f_code, self._files.of_frame(frame)
        if not file.is_probe:
            self._muted[file.is_project][id(code)] = ref(code)
        return DISABLE if generation == self._generation else None

    # The callbacks. At the recursion limit they give up on the event, and so take nothing from the program's depth.

    def _on_first_run(self, code: CodeType, offset: int) -> object:
        try:
            frame = _getframe(1)
            self._register(frame)
            self._listener.first_run(frame)
        except RecursionError:
            return None
        return DISABLE

    def _line_callback(self, filters: Filters) -> Callable[[CodeType, int], object]:
        """A closure, and the filter's test written out in it, because a false condition pays for each call."""
        listener, taken = self._listener, self._taken

        def on_line(code: CodeType, line: int) -> object:
            frame = _getframe(1)
            if taken and taken.pop(get_ident(), None) == (id(frame), frame.f_lasti):
                return None
            filtered: bool | BaseException | None = None
            quick = filters.get(line)
            if quick is not None and quick[0] is code and quick[1] == frame.f_lasti:
                try:
                    if not quick[2](frame):
                        return None
                    filtered = True
                except (Exception, SystemExit) as error:
                    filtered = error
            generation = self._generation
            try:
                return None if listener.line(frame, code, filtered) else self._mute(frame, generation)
            except RecursionError:
                return None

        return on_line

    def _on_instruction(self, code: CodeType, offset: int) -> None:
        once = self._once.pop(id(code), None)
        if once is not None:
            self._update(code)
            if once[1] is not None:
                once[1]()
        self._listener.instruction(_getframe(1), after_loop=once is not None and once[1] is None)

    def _on_jump(self, code: CodeType, offset: int, target: int) -> object:
        generation, frame = self._generation, _getframe(1)
        if not self._plan.covers(self._files.of_frame(frame)):
            return self._mute(frame, generation)
        if target <= offset and id(code) not in self._once:  # A jump is no place to stop at, but what follows is.
            self._once[id(code)] = code, None
            self._update(code)
        return None

    def _on_start(self, code: CodeType, offset: int) -> object:
        generation, frame = self._generation, _getframe(1)
        try:
            if id(code) in self._local or self._plan.covers(self._files.of_frame(frame)):
                return None
            return self._mute(frame, generation)
        except RecursionError:
            return None

    def _leaving(self, how: int) -> Callable[[CodeType, int, object], None]:
        def on_leave(code: CodeType, offset: int, value: object) -> None:
            try:
                self._listener.leave(_getframe(1), how, value)
            except RecursionError:
                pass

        return on_leave

    def _on_raise(self, code: CodeType, offset: int, error: BaseException) -> None:
        try:
            self._listener.raised(_getframe(1), error, _traceback_of(error))
        except RecursionError:
            pass
