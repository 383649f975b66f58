"""The hub for Python 3.9 to 3.11, where a thread has one trace function and a frame has one local function.

With no subscriber, tracing is off. A single subscriber's function is installed as it is. Only while there are several
does a function of the hub's take the `call` events and hand them round, and only a frame that several of them follow
gets a local function that does the same.

While the debugger is alone and wants only its breakpoints, the sieve keeps all other code from being traced.

Python itself can set a trace function only for the calling thread. The others are reached through the C API, and new
ones by standing in for `_thread.start_new_thread`.
"""

from __future__ import annotations

import gc
import sys
from _functools import partial  # type: ignore[import-not-found]
from _thread import get_ident
from itertools import accumulate, chain, compress, repeat, takewhile
from types import FrameType

from ..cpython import c_api, layout
from ..program.files import OWN_FOLDERS, innermost_frames
from .frame_trace import add_follower
from .shelter import ProbeLock
from .sieve import load_sieve
from .subscription import OBSERVES, Hub, Subscription

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..outbox import Outbox
    from .sieve import Sieve
    from .subscription import Callbacks, LinesOf, TraceFunction

_settrace, _gettrace = sys.settrace, sys.gettrace
_setprofile, _getprofile = sys.setprofile, sys.getprofile
_THREAD_STATE_WORDS = 24


class _AllThreads:
    """Sets the trace function of threads other than this one."""

    def __init__(self) -> None:
        self._set = c_api.c_function("_PyEval_SetTrace", "i", "PPP")
        self._own = c_api.c_function("PyThreadState_Get", "P", "")
        self._interpreter = c_api.c_function("PyInterpreterState_Get", "P", "")
        self._head = c_api.c_function("PyInterpreterState_ThreadHead", "P", "P")
        self._next = c_api.c_function("PyThreadState_Next", "P", "P")
        self.trampoline = self._find_trampoline() if self._set and layout.READABLE else None
        self.is_available = bool(self.trampoline)

    def _find_trampoline(self) -> int | None:
        """The C function that `sys.settrace` installs. It stands two words before the object that it calls."""
        before, marker = _gettrace(), lambda *event: None
        _settrace(marker)
        start = (self._own() >> 3) - 1
        state = [layout.words[start + index] for index in range(_THREAD_STATE_WORDS)]
        _settrace(before)
        return state[state.index(id(marker)) - 2] if id(marker) in state else None

    def set(self, function: object) -> None:
        # The walk is all in C, so no thread can end in the middle of it.
        states = accumulate(chain(map(self._head, [self._interpreter()]), repeat(0)), self._next)
        arguments = (self.trampoline, id(function)) if function else (None, None)
        list(map(self._set, takewhile(bool, states), *map(repeat, arguments)))


class _TraceSubscription(Subscription):
    def __init__(self, hub: TraceHub, name: str, order: int, trace: TraceFunction) -> None:
        super().__init__(name, order)
        self._hub = hub
        self.trace = trace
        self.narrowed: tuple[TraceFunction, LinesOf | None] | None = None

    def narrow(self, local: TraceFunction, lines_of: LinesOf | None) -> None:
        self.narrowed = local, lines_of
        self._hub.install()

    def forget_lines(self) -> None:
        if self._hub.sieve is not None:
            self._hub.sieve.forget_lines()

    def follow(self, frame: FrameType, local: TraceFunction) -> None:
        add_follower(frame, local, self.order)

    def is_intact(self) -> bool:
        return _gettrace() is self._hub.installed

    def close(self) -> None:
        self._hub.remove(self)


class _ProfileSubscription(Subscription):
    def __init__(self, name: str, order: int, profile: TraceFunction | None) -> None:
        super().__init__(name, order)
        self._profile = profile
        if _getprofile() is None:
            _setprofile(profile)

    def is_intact(self) -> bool:
        return _getprofile() is self._profile

    def close(self) -> None:
        if self.is_intact():
            _setprofile(None)


class TraceHub(Hub):
    """`is_own_thread` tells the probe's threads, which are never traced."""

    def __init__(self, outbox: Outbox, is_own_thread: Callable[[int], bool]) -> None:
        self._outbox = outbox
        self._is_own_thread = is_own_thread
        self._all_threads = _AllThreads()
        self._subscriptions: list[_TraceSubscription] = []
        # The trace function that every thread should have.
        self.installed: TraceFunction | None = None
        self.sieve: Sieve | None = None
        self._has_sought_sieve = False
        self._lock = ProbeLock()
        self._reported: set[str] = set()
        self._known_threads = set(innermost_frames())
        self._trace_new_threads()
        self.install()

    def subscribe(
        self,
        name: str,
        *,
        callbacks: Callbacks | None = None,
        trace: TraceFunction | None = None,
        profile: TraceFunction | None = None,
        order: int = OBSERVES,
    ) -> Subscription:
        if trace is None:
            return _ProfileSubscription(name, order, profile)
        subscription = _TraceSubscription(self, name, order, trace)
        self._subscriptions = sorted([*self._subscriptions, subscription], key=lambda each: each.order)
        self.install()
        return subscription

    def remove(self, subscription: _TraceSubscription) -> None:
        self._subscriptions = [each for each in self._subscriptions if each is not subscription]
        self.install()

    def has_other_tracer(self) -> bool:
        return _gettrace() is not None and _gettrace() is not self.installed

    def check(self) -> None:
        if self.installed is None:
            return
        if _gettrace() is not self.installed and get_ident() in self._known_threads:
            cause = "the recursion limit or `sys.settrace(None)`" if _gettrace() is None else "another tracer"
            self._warn_once("tracing_lost", f"Tracing was switched off by {cause}, so stops may have been missed.")
            if _gettrace() is None:
                _settrace(self.installed)
        # One that is in the probe's code has only just been started by us, and is about to make itself known.
        in_program = {
            ident
            for ident, frame in innermost_frames().items()
            if frame is not None and not frame.f_code.co_filename.startswith(OWN_FOLDERS)
        }
        if not all(map(self._is_own_thread, in_program - self._known_threads)):
            self._warn_once("untraced_thread", "A thread that C code started may have missed breakpoints.")

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self._reported:
            self._reported.add(kind)
            self._outbox.warn({"kind": kind, "message": f"{message} Python 3.12 and later have no such limit."})

    def install(self) -> None:
        """Gives every thread the trace function that the subscriptions call for."""
        with self._lock:
            subscriptions = self._subscriptions
            function = subscriptions[0].trace if subscriptions else None
            narrowed = subscriptions[0].narrowed if subscriptions else None
            # Without a way to reach other threads, each has to trace all the time.
            if len(subscriptions) > 1 or not self._all_threads.is_available:
                function, narrowed = self._hand_round, None
            if self.sieve is not None and (narrowed is None or function != self.installed):
                self.sieve.stop()
            if function != self.installed:
                self._set_everywhere(function)
            if narrowed is not None and not self._has_sought_sieve:
                self.sieve, self._has_sought_sieve = load_sieve(self._all_threads.trampoline or 0), True
            if narrowed is not None and self.sieve is not None and self.installed is not None:
                self.sieve.start(self.installed, *narrowed)

    def _set_everywhere(self, function: TraceFunction | None) -> None:
        self.installed = function
        if self._all_threads.is_available:
            self._known_threads.update(innermost_frames())
            self._all_threads.set(function)
        _settrace(None if self._is_own_thread(get_ident()) else function)
        if function is None and sys.version_info < (3, 10):
            _untrace_frames()

    def _hand_round(self, frame: FrameType, event: str, arg: object) -> None:
        """The frame gets line or instruction events if any of its followers leaves them on."""
        lines, opcodes = frame.f_trace is not None and frame.f_trace_lines, frame.f_trace_opcodes
        followers = []
        for each in self._subscriptions:
            frame.f_trace_lines = True
            local = each.trace(frame, event, arg)
            if local is not None:
                lines, opcodes = lines or frame.f_trace_lines, opcodes or frame.f_trace_opcodes
                followers.append((local, each.order))
        for local, order in followers:
            add_follower(frame, local, order)
        frame.f_trace_lines, frame.f_trace_opcodes = lines or frame.f_trace is None, opcodes

    def _trace_new_threads(self) -> None:
        def run(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
            self._known_threads.add(get_ident())
            if self.installed is not None:
                _settrace(self.installed)
            if self.sieve is not None:
                self.sieve.adopt_thread()
            function(*args, **kwargs)
            self.check()

        def start_new_thread(*arguments: Any) -> Any:
            if arguments and callable(arguments[0]):
                arguments = (partial(run, arguments[0]), *arguments[1:])
            return start(*arguments)

        module: Any = sys.modules["_thread"]
        start = module.start_new_thread
        module.start_new_thread = start_new_thread
        if "threading" in sys.modules:
            vars(sys.modules["threading"])["_start_new_thread"] = start_new_thread


def _untrace_frames() -> None:
    """On 3.9 a frame with a local function relies on tracing for its line number, in tracebacks too."""
    objects = gc.get_objects()
    frames = list(compress(objects, map({id(FrameType)}.__contains__, map(id, map(type, objects)))))
    frames += filter(None, innermost_frames().values())
    for frame in frames:
        frame.f_trace = None
        if frame.f_back is not None and not gc.is_tracked(frame.f_back):
            frames.append(frame.f_back)
