"""The event source on `sys.settrace`, for 3.9 to 3.11. Tracing is on only while some event is wanted."""

from __future__ import annotations

import gc
import sys
from _functools import partial  # type: ignore[import-not-found]
from _thread import get_ident
from itertools import accumulate, chain, repeat, takewhile
from types import FrameType

from ..cpython import c_api, layout
from ..cpython.bytecode import listing_of
from ..program.files import innermost_frames
from .event_source import EVERYWHERE, RETURNED, UNWOUND, YIELDED, Plan, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    from ..control.tracer import Tracer

    TraceFunction = Callable[[FrameType, str, Any], Any]

_settrace, _gettrace = sys.settrace, sys.gettrace
_THREAD_STATE_WORDS = 24


class _AllThreads:
    """Sets the trace function of threads other than this one, which Python itself cannot do before 3.12."""

    def __init__(self) -> None:
        self._set = c_api.c_function("_PyEval_SetTrace", "i", "PPP")
        self._own = c_api.c_function("PyThreadState_Get", "P", "")
        self._interpreter = c_api.c_function("PyInterpreterState_Get", "P", "")
        self._head = c_api.c_function("PyInterpreterState_ThreadHead", "P", "P")
        self._next = c_api.c_function("PyThreadState_Next", "P", "P")
        self._trampoline = self._find_trampoline() if self._set and layout.READABLE else None
        self.is_available = bool(self._trampoline)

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
        arguments = (self._trampoline, id(function)) if function else (None, None)
        list(map(self._set, takewhile(bool, states), *map(repeat, arguments)))


class _Revival:
    """A frame's trace function that puts tracing back when Python drops both, as it does after an exception."""

    def __init__(self, revive: Callable[[], None]) -> None:
        self._revive = revive

    def __del__(self) -> None:
        self._revive()


class SettraceSource(Source):
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._files = tracer.files
        self._breakpoints = tracer.breakpoints
        self._plan = Plan()
        self._all_threads = _AllThreads()
        self._is_on = False
        # Whether only breakpoints are wanted.
        self._is_calm = True
        # Files and code without breakpoints.
        self._dull_files: set[str] = set()
        self._dull_codes: dict[int, CodeType] = {}
        # By thread: the frame and offset of an exception that no line has followed yet.
        self._raising: dict[int, tuple[int, int]] = {}
        self._guests: list[TraceFunction] = []
        self._reported: set[str] = set()
        self._known_threads = set(innermost_frames())
        self._global: Any = self._on_call
        self.local: Any = self._on_event
        self._trace_new_threads()
        self._switch()

    def share(self, guest: TraceFunction) -> None:
        """Runs another trace function beside ours, because a thread has only one.

        It gets each event before the tracer does, for every frame whose `call` event it answered with a true value.
        """
        self._guests.append(guest)
        self._global = self._on_call_with_guests
        self._is_on = False
        self._switch()

    def hand_over(self, function: TraceFunction) -> None:
        """Makes this the trace function of every thread, in a process where nothing stops or observes."""
        self._guests.append(function)
        self._global, self._is_on = function, False
        self._switch()

    def apply(self, plan: Plan, frame: FrameType | None) -> None:
        self._plan = plan
        self._is_calm = not (plan.scope or plan.stepping or plan.raises)
        self._switch()
        if frame is not None:
            self._trace(frame)
            frame.f_trace_opcodes = frame.f_trace_opcodes or plan.instructions
        if plan.scope or plan.raises:
            self._trace_running_frames()

    def rebind(self) -> None:
        self._dull_files, self._dull_codes = set(), {}
        self._switch()
        self._trace_running_frames()

    def close(self) -> None:
        self._guests.clear()
        self._plan, self._is_calm = Plan(), True
        self._set_everywhere(False)

    def check(self) -> None:
        if self._is_on and _gettrace() is not self._global and get_ident() in self._known_threads:
            cause = "the recursion limit or `sys.settrace(None)`" if _gettrace() is None else "another tracer"
            self._warn_once("tracing_lost", f"Tracing was switched off by {cause}, so stops may have been missed.")
            if _gettrace() is None:
                _settrace(self._global)
        if self._is_on and innermost_frames().keys() - self._known_threads - self._tracer.own_threads:
            self._warn_once("untraced_thread", "A thread that C code started may have missed breakpoints.")

    def survive_exception(self, frame: FrameType) -> None:
        def revive() -> None:
            _settrace(self._global)
            frame.f_trace = self.local

        frame.f_trace = _Revival(revive)  # type: ignore[assignment]

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self._reported:
            self._reported.add(kind)
            self._tracer.warn({"kind": kind, "message": f"{message} Python 3.12 and later have no such limit."})

    def _switch(self) -> None:
        # Without a way to reach other threads, each has to trace all the time.
        is_wanted = (
            self._guests or self._breakpoints.by_number or not self._is_calm or not self._all_threads.is_available
        )
        if bool(is_wanted) != self._is_on:
            self._set_everywhere(not self._is_on)

    def _set_everywhere(self, is_on: bool) -> None:
        self._is_on = is_on
        function = self._global if is_on else None
        if self._all_threads.is_available:
            self._known_threads.update(innermost_frames())
            self._all_threads.set(function)
        _settrace(None if self._tracer.is_own_thread(get_ident()) else function)
        if not is_on and sys.version_info < (3, 10):
            self._untrace_frames()

    def _untrace_frames(self) -> None:
        """On 3.9 a frame with a trace function relies on tracing for its line number, in tracebacks too."""
        frames = [each for each in gc.get_objects() if type(each) is FrameType]
        frames += filter(None, innermost_frames().values())
        for frame in frames:
            if frame.f_trace is self.local or type(frame.f_trace) is partial:
                frame.f_trace = None
            if frame.f_back is not None and not gc.is_tracked(frame.f_back):
                frames.append(frame.f_back)

    def _trace_new_threads(self) -> None:
        def run(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
            self._known_threads.add(get_ident())
            if self._is_on:
                _settrace(self._global)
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

    def _trace(self, frame: FrameType) -> None:
        if frame.f_trace is None:
            frame.f_trace = self.local

    def _trace_running_frames(self) -> None:
        for ident, top in innermost_frames().items():
            frame: FrameType | None = None if self._tracer.is_own_thread(ident) else top
            while frame is not None:
                if self._wants(frame, is_starting=False):
                    self._trace(frame)
                frame = frame.f_back

    def _wants(self, frame: FrameType, is_starting: bool) -> bool:
        code, file, plan = frame.f_code, self._files.of_frame(frame), self._plan
        if id(code) in self._breakpoints.sites:
            return True
        if file.is_probe or not (self._breakpoints.names or file.path in self._breakpoints.paths):
            self._dull_files.add(code.co_filename)
        elif id(code) not in self._dull_codes:
            if self._breakpoints.bind(code, file, is_starting):
                return True
            self._dull_codes[id(code)] = code
        if file.is_probe:
            return False
        return plan.scope == EVERYWHERE or plan.raises or code is plan.code or (bool(plan.scope) and file.is_project)

    def _on_call(self, frame: FrameType, event: str, arg: object) -> Any:
        code = frame.f_code
        if self._is_calm and (code.co_filename in self._dull_files or id(code) in self._dull_codes):
            return None
        self._tracer.first_run(frame)
        if not self._wants(frame, is_starting=True):
            return None
        if self._plan.calls:
            self._tracer.enter(frame)
        return frame.f_trace or self.local

    def _on_call_with_guests(self, frame: FrameType, event: str, arg: object) -> Any:
        guests = [guest for guest in self._guests if guest(frame, event, arg)]
        ours = self._on_call(frame, event, arg)
        if guests and not hasattr(frame.f_trace, "guests"):
            ours = partial(self._on_event_with_guests, guests)
            vars(ours).update(getattr(frame.f_trace, "__dict__", {}), guests=guests)
        return ours

    def _on_event_with_guests(self, guests: list[TraceFunction], frame: FrameType, event: str, arg: Any) -> None:
        for guest in guests if self._guests else ():
            guest(frame, event, arg)
        self._on_event(frame, event, arg)

    def _on_event(self, frame: FrameType, event: str, arg: Any) -> None:
        if event == "line":
            if not self._is_calm or frame.f_lineno in self._breakpoints.lines:
                if self._raising:
                    self._raising.pop(get_ident(), None)
                quick = self._tracer.filters.get(frame.f_lineno)
                filtered: bool | BaseException | None = None
                if quick is not None and quick[0] is frame.f_code and quick[1] == frame.f_lasti:
                    try:
                        if not quick[2](frame):
                            return
                        filtered = True
                    except (Exception, SystemExit) as error:
                        filtered = error
                self._tracer.line(frame, frame.f_code, filtered)
        elif self._is_calm:
            if event == "opcode" and not self._guests:
                frame.f_trace_opcodes = False
        elif event == "opcode":
            self._tracer.instruction(frame, after_loop=False)
        elif event == "return":
            self._tracer.leave(frame, self._how_left(frame), arg)
        elif event == "exception":
            self._raising[get_ident()] = id(frame), frame.f_lasti
            self._tracer.raised(frame, arg[1], arg[2])

    def _how_left(self, frame: FrameType) -> int:
        """A `return` event stands for all three ways."""
        ops, offset = listing_of(frame.f_code).ops, frame.f_lasti
        if self._raising.pop(get_ident(), None) == (id(frame), offset):
            return UNWOUND
        if ops.get(offset) == "RETURN_VALUE":
            return RETURNED
        return YIELDED if ops.get(offset) == "YIELD_VALUE" or ops.get(offset + 2) == "YIELD_FROM" else UNWOUND
