"""Which lines each test runs, and the calls and lines that the listeners want, from either kind of event source.

A whole suite runs under this, so it must cost little. From Python 3.12 each line of the project fires once in a test
and then mutes itself, and the next test re-arms only the code that fired, or only part of it. Calls mute themselves in
the same way as soon as no listener wants them.

Before 3.12 nothing can be muted, so each test gets a number of events, after which tracing
is switched off until the next test, and its lines are known to be incomplete.
"""

from __future__ import annotations

import sys
from _operator import itemgetter

from ...cpython.bytecode import CO_OPTIMIZED, line_ranges, listing_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import CodeType, FrameType
    from typing import Any

    from ...events.subscription import Subscription
    from ...plugin_host import PluginHost
    from ...program.files import File

# How a frame is left.
RETURNED, YIELDED, RAISED = "returned", "yielded", "raised"
# Why a test's lines or calls are not known.
TOO_MANY = "the test made too many calls to follow"
USED_UP = "earlier tests had used up the time for following calls"
_NAME = "tests"
_SUSPENDABLE = 0x20 | 0x80 | 0x200
# These print the operands of an assertion that has already failed.
_PRINTERS = ("/reprlib.py", "/saferepr.py", "/_pytest/_io/pprint.py", "/unittest/util.py")


class Listener:
    """Is told of the project's calls for as long as it is in `TestEvents.listeners`."""

    def enter(self, frame: FrameType, is_new: bool) -> None:
        """`is_new` is false when a generator or a coroutine goes on."""

    def leave(self, frame: FrameType, how: str, value: object) -> None:
        """`value` is what the frame returned or yielded."""


class TestEvents:
    """By itself it has no events, which is what a run without history wants."""

    def __init__(self, host: PluginHost) -> None:
        self._host = host
        # The project's code that has run, by id. Keeping it alive keeps those ids its own.
        self.codes: dict[int, tuple[CodeType, File]] = {}
        # The lines that this test has run, each with the id of its code. A dict, because the order matters.
        self.ran: dict[tuple[int, int], None] = {}
        # Why `ran` may lack some lines.
        self.incomplete: str | None = None
        # The code in which the lines that earlier tests ran are still muted, and so are missing from `ran`.
        self.resting: set[int] = set()
        # It is replaced and never changed, because an event may be going through it.
        self.listeners: tuple[Listener, ...] = ()
        # By the id of a code object: what to call with the frame at each of its lines.
        self.line_listeners: dict[int, Callable[[FrameType], None]] = {}
        self.on_new_code: Callable[[CodeType, File], None] | None = None
        # How many events this test has had, where they are counted.
        self.spent = 0
        # The id of a running `__repr__` frame that the test runner has called, and how many lines had run before it.
        self._printing = 0
        self._ran_before_printing = 0
        self._printed: set[int] = set()

    def begin(self, most_events: int, rare: Iterable[int] | None) -> None:
        """A test begins, with no lines run. With `rare`, only the code with those ids need fire its lines anew."""

    def listen(self, listener: Listener) -> None:
        self.listeners = (*self.listeners, listener)

    def drop(self, listener: Listener) -> None:
        self.listeners = tuple(each for each in self.listeners if each is not listener)

    def pause(self) -> None:
        """The test is over or has failed, so its further lines are of no use."""

    def close(self) -> None:
        """Leaves nothing active."""

    def file_of(self, frame: FrameType) -> File | None:
        """For a file that has not been seen yet. Looking it up catches exceptions, and so needs shelter."""
        with self._host.shelter():
            return self._host.files.of_frame(frame)
        return None

    def register(self, code: CodeType, file: File) -> None:
        self.codes[id(code)] = code, file
        if self.on_new_code is not None:
            self.on_new_code(code, file)

    def _enter(self, frame: FrameType, is_new: bool) -> None:
        if self._printing:
            return
        caller = frame.f_back if frame.f_code.co_name == "__repr__" else None
        if caller is not None and caller.f_code.co_filename.endswith(_PRINTERS):
            self._printing, self._ran_before_printing = id(frame), len(self.ran)
            return
        for listener in self.listeners:
            listener.enter(frame, is_new)

    def _leave(self, frame: FrameType, how: str, value: object) -> None:
        if not self._printing:
            for listener in self.listeners:
                listener.leave(frame, how, value)
        elif self._printing == id(frame):
            self._printing = 0
            while len(self.ran) > self._ran_before_printing:
                self._printed.add(self.ran.popitem()[0][0])


class MonitoredEvents(TestEvents):
    """For Python 3.12 and later."""

    def __init__(self, host: PluginHost, follows_lines: bool) -> None:
        super().__init__(host)
        monitoring: Any = vars(sys)["monitoring"]
        events, ran, line_listeners = monitoring.events, self.ran, self.line_listeners
        mute = self._mute = monitoring.DISABLE
        # The code whose start has been muted, and that whose returns and yields are switched on.
        self._muted: set[int] = set()
        self._listened: set[int] = set()

        def on_line(code: CodeType, line: int) -> object:
            ran[id(code), line] = None
            return mute

        def on_followed_line(code: CodeType, line: int) -> object:
            ran[id(code), line] = None
            listener = line_listeners.get(id(code))
            if listener is None:
                return mute
            try:
                listener(sys._getframe(1))
            except RecursionError:
                pass
            return None

        callbacks = {
            events.LINE: on_followed_line if follows_lines else on_line,
            events.PY_RESUME: self._on_resume,
            events.PY_RETURN: self._leaving(RETURNED),
            events.PY_YIELD: self._leaving(YIELDED),
        }
        self._line_event, self._all_local_events = events.LINE, sum(callbacks)
        # From 3.13, code on the line where its function starts has no line event once that start is muted. So these
        # functions count that line as they return.
        self._one_liners: set[int] = set()
        everywhere = {events.PY_START: self._on_start, events.PY_UNWIND: self._on_unwind}
        self._subscription = host.subscribe(_NAME, callbacks={**callbacks, **everywhere})
        self._subscription.set_events(sum(everywhere))

    def begin(self, most_events: int, rare: Iterable[int] | None) -> None:
        self.resting.update(map(itemgetter(0), list(self.ran)))
        fired = self._printed.union(self.resting if rare is None else rare)
        self.resting -= fired
        self.ran.clear()
        self._printed.clear()
        self._printing = 0
        for each in list(self._listened):
            self._switch(self.codes[each][0], is_listened=False)
        self._listened.clear()
        self._subscription.rearm_local([self.codes[each][0] for each in fired])

    def listen(self, listener: Listener) -> None:
        """It costs about a millisecond, because starts are on in all code and so must be re-armed in all."""
        super().listen(listener)
        muted, self._muted = self._muted, set()
        self._subscription.rearm([self.codes[each][0] for each in list(muted)])

    def close(self) -> None:
        self._subscription.close()

    def _switch(self, code: CodeType, is_listened: bool) -> None:
        wants_all = is_listened or id(code) in self._one_liners
        self._subscription.set_local_events(code, self._all_local_events if wants_all else self._line_event)

    def _on_start(self, code: CodeType, offset: int) -> object:
        """It is on in all code, and so it also finds the project's. Any other is muted for good."""
        try:
            if id(code) not in self.codes:
                file = self._host.files.by_name.get(code.co_filename) or self.file_of(sys._getframe(1))
                if file is None or not file.is_project:
                    return self._mute
                self.register(code, file)
                if _starts_on_first_line(code):
                    self._one_liners.add(id(code))
                self._switch(code, is_listened=False)
            if not self.listeners and code.co_name != "__repr__":
                self._muted.add(id(code))
                return self._mute
            if id(code) not in self._listened:
                self._listened.add(id(code))
                self._switch(code, is_listened=True)
            self._enter(sys._getframe(1), True)
        except RecursionError:
            pass
        return None

    def _on_resume(self, code: CodeType, offset: int) -> object:
        if not self.listeners:
            self._muted.add(id(code))
            return self._mute
        try:
            self._enter(sys._getframe(1), False)
        except RecursionError:
            pass
        return None

    def _leaving(self, how: str) -> Callable[[CodeType, int, object], object]:
        def on_leave(code: CodeType, offset: int, value: object) -> object:
            if id(code) in self._one_liners:
                self.ran[id(code), code.co_firstlineno] = None
            if not self.listeners and code.co_name != "__repr__":
                self._muted.add(id(code))
                return self._mute
            try:
                self._leave(sys._getframe(1), how, value)
            except RecursionError:
                pass
            return None

        return on_leave

    def _on_unwind(self, code: CodeType, offset: int, error: BaseException) -> None:
        if (self.listeners or self._printing) and id(code) in self.codes:
            try:
                self._leave(sys._getframe(1), RAISED, None)
            except RecursionError:
                pass


class TracedEvents(TestEvents):
    """For Python 3.9 to 3.11."""

    def __init__(self, host: PluginHost) -> None:
        super().__init__(host)
        self._subscription: Subscription | None = None
        self._most_events = 0
        # The frame and offset of the last exception, until a line follows it.
        self._raising: tuple[int, int] | None = None
        self._local = self._on_event

    def begin(self, most_events: int, rare: Iterable[int] | None) -> None:
        self.pause()
        self.ran.clear()
        self._printing = self.spent = 0
        self._most_events, self.incomplete = most_events, None
        if not most_events:
            self.incomplete = USED_UP
        elif self._host.has_other_tracer():
            self.incomplete = "another tracer is running"
        else:
            self._subscription = self._host.subscribe(_NAME, trace=self._on_call)

    def pause(self) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription is not None:
            if not subscription.is_intact():
                self.incomplete = "another tracer or the recursion limit ended the log"
            subscription.close()

    def close(self) -> None:
        self.pause()

    def _give_up(self) -> None:
        self.pause()
        self.incomplete = TOO_MANY

    def _on_call(self, frame: FrameType, event: str, arg: object) -> object:
        self.spent += 1
        code = frame.f_code
        try:
            if self.spent > self._most_events:
                self._give_up()
                return None
            if id(code) not in self.codes:
                file = self._host.files.by_name.get(code.co_filename) or self.file_of(frame)
                if file is None or not file.is_project:
                    return None
                self.register(code, file)
            if self.listeners or code.co_name == "__repr__":
                self._enter(frame, not code.co_flags & _SUSPENDABLE or frame.f_lasti < listing_of(code).entry)
        except RecursionError:
            return None
        return self._local

    def _on_event(self, frame: FrameType, event: str, arg: object) -> None:
        if self._subscription is None:
            return
        self.spent += 1
        try:
            if self.spent > self._most_events:
                self._give_up()
            elif event == "line":
                self.ran[id(frame.f_code), frame.f_lineno] = self._raising = None
                if self.line_listeners and (listener := self.line_listeners.get(id(frame.f_code))):
                    listener(frame)
            elif event == "exception":
                self._raising = id(frame), frame.f_lasti
            elif event == "return" and (self.listeners or self._printing):
                self._leave(frame, self._how_left(frame), arg)
        except RecursionError:
            pass

    def _how_left(self, frame: FrameType) -> str:
        """A `return` event stands for all three ways."""
        ops, offset = listing_of(frame.f_code).ops, frame.f_lasti
        if self._raising == (id(frame), offset):
            self._raising = None
            return RAISED
        if ops.get(offset) == "RETURN_VALUE":
            return RETURNED
        return YIELDED if ops.get(offset) == "YIELD_VALUE" or ops.get(offset + 2) == "YIELD_FROM" else RAISED


def _starts_on_first_line(code: CodeType) -> bool:
    """True of a lambda, a generator expression, and a function with its body on the line of its `def`."""
    is_one_line = all(line in (None, code.co_firstlineno) for _, _, line in line_ranges(code))
    return bool(code.co_flags & CO_OPTIMIZED) and (code.co_name[0] == "<" or is_one_line)
