"""Keeps the program's signal handlers from running inside the probe.

Python runs a handler on the main thread, at the next point where it checks for signals, in whatever code is running. If
that is a callback of ours, an `except` could swallow what the handler raises, a lock could be held, and before 3.12 the
exception would switch tracing off. Even if it got through, it would reach the program at a point where Python never
raises one, such as just before a `with` block's exit. A signal mask is no help: another thread would take the signal,
and the handler would still run on the main one.

So each handler is installed behind a `_Gate`, which `signal.getsignal` hides. When the signal interrupts the program,
the gate steps aside. When it interrupts the probe, the gate notes it, and it is delivered in three moves:

1. A marker is left in the outermost frame of the callback, and dies with that frame.
2. The marker's death asks for a "pending call", through C functions alone. Any Python code would run that call at once.
3. Python makes pending calls at the very points where it runs handlers. Ours runs the handler there, or goes back to
   the first move if it finds itself in another callback.

The program may go into a blocking call before it reaches such a point. The signal would have interrupted that call, so
a thread watches for this while a signal waits, and sends the signal again.

A handler must find no frame of ours beneath it. That is why `__call__` and `__bool__` below are properties: they only
choose what is called, and have returned by the time that it runs.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import sys
from _functools import partial  # type: ignore[import-not-found]
from _operator import is_
from _thread import allocate_lock, get_ident
from _weakref import ref
from time import sleep

from ..boot.hidden_threads import start_hidden_thread
from ..cpython import c_api
from ..program.files import OWN_CODE, innermost_frames
from ..system import SIGNALS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    Handler = Callable[[int, "FrameType | None"], object]

_OWN_BUILTINS = globals()["__builtins__"]
_getframe = sys._getframe
_WATCH_SECONDS = 0.01
# The third parameter only takes the argument that a weak reference gives to its callback.
_add_pending_call = c_api.c_function("Py_AddPendingCall", "i", "PPO")
# As a pending call, this function runs an object's `__bool__`, and passes on what that raises.
_IS_TRUE = c_api.address_of("PyObject_IsTrue")


class _Gate:
    def __init__(self, handler: Handler) -> None:
        self.handler = handler

    @property
    def __call__(self) -> Handler:
        if DELAY.depth or _callback_frame(_getframe().f_back) is not None:
            return self._note
        return self.handler

    def _note(self, number: int, frame: FrameType | None) -> None:
        DELAY.waiting[number] = self.handler
        DELAY.deliver_after(frame)


def _callback_frame(frame: FrameType | None) -> FrameType | None:
    """The frame whose end takes this thread from the probe back to the program, or None if it is in the program.

    The program's code counts as the probe's while it is run for a condition or a watch.
    """
    found, is_inside = None, True
    while frame is not None:
        if frame.f_code.co_filename == OWN_CODE or (is_inside and frame.f_builtins is _OWN_BUILTINS):
            found, is_inside = frame, True
        else:
            is_inside = False
        frame = frame.f_back
    return found


class SignalDelay:
    """There is one, `DELAY`, because signals belong to the whole process."""

    def __init__(self) -> None:
        self.main_thread = get_ident()
        # How many shelters the main thread is in. No signal is delivered until it has left them all.
        self.depth = 0
        # The signals that have come and not been delivered, with their handlers.
        self.waiting: dict[int, Handler] = {}
        self._own_threads: set[int] = set()
        self._marker: ref[Any] | None = None
        self._watching = allocate_lock()
        self._is_leaving = False
        self._ask_for_call = partial(_add_pending_call, _IS_TRUE, id(self)) if _add_pending_call else id

    def install(self, own_threads: set[int]) -> None:
        """Puts present and future handlers behind gates. Call it on the main thread."""
        self._own_threads = own_threads
        c_api.keep_for_ever(self)
        for name, function in (("signal", _set_handler), ("getsignal", _get_handler)):
            original = getattr(_signal, name)
            function.__name__ = function.__qualname__ = name
            function.__module__, function.__doc__ = original.__module__, original.__doc__
            setattr(sys.modules["_signal"], name, function)
        for number in SIGNALS:
            if callable(_signal.getsignal(number)):
                _set_handler(number, _signal.getsignal(number))

    def uninstall(self) -> None:
        """Only the main thread can set handlers, so this happens when it next runs the program's code."""
        self._is_leaving = True
        self._ask_for_call(None)

    def restart_in_child(self) -> None:
        """After a fork. The signals that wait are the parent's."""
        if self.main_thread != get_ident():
            self.main_thread, self.depth = get_ident(), 0
        self.waiting.clear()
        self._watching = allocate_lock()

    @property
    def has_work(self) -> bool:
        return bool(self.waiting) or self._is_leaving

    def deliver_after(self, frame: FrameType | None) -> None:
        """Has the waiting signals delivered once the main thread has left the callback that `frame` is in."""
        callback = None if self.depth else _callback_frame(frame)
        if callback is None:
            return
        if self._marker is None or self._marker() is None or self._marker() is not callback.f_trace:
            marker = callback.f_trace = lambda *event: None
            self._marker = ref(marker, self._ask_for_call)
        if self.waiting and self._watching.acquire(False):
            try:
                start_hidden_thread(self._watch, self._own_threads)
            except RuntimeError:  # The interpreter is ending, or may have no more threads.
                self._watching.release()

    @property
    def __bool__(self) -> Callable[[], bool]:
        """What the pending call does. It must give False."""
        frame = _getframe().f_back
        if self.depth or _callback_frame(frame) is not None:
            self.deliver_after(frame)
            return bool
        if self._is_leaving:
            self._is_leaving = False
            _remove_gates()
        for number in sorted(self.waiting):
            handler = self.waiting.pop(number, None)
            if handler is not None:
                if self.waiting:
                    self.deliver_after(_getframe())
                deliver: Callable[[], bool] = partial(any, map(is_, map(handler, [number], [frame]), [self]))
                return deliver
        return bool

    def _watch(self) -> None:
        """While the main thread holds no GIL and is in the program's code, it is in a blocking call."""
        while True:
            sleep(_WATCH_SECONDS)
            if not self.depth and _callback_frame(innermost_frames().get(self.main_thread)) is None:
                for number in list(self.waiting):
                    if self.waiting.pop(number, None) is not None and callable(_signal.getsignal(number)):
                        _signal.pthread_kill(self.main_thread, number)
            self._watching.release()
            if self.depth or not self.waiting or not self._watching.acquire(False):
                return


DELAY = SignalDelay()


def _set_handler(number: int, handler: Any, /) -> Any:
    try:
        return _behind(_signal.signal(number, _Gate(handler) if callable(handler) else handler))
    except BaseException as error:
        error.__traceback__ = None  # From 3.11 this keeps our frame out of the program's traceback.
        raise


def _get_handler(number: int, /) -> Any:
    return _behind(_signal.getsignal(number))


def _behind(handler: Any) -> Any:
    return handler.handler if type(handler) is _Gate else handler


def _remove_gates() -> None:
    for name, function in (("signal", _set_handler), ("getsignal", _get_handler)):
        if getattr(sys.modules["_signal"], name) is function:
            setattr(sys.modules["_signal"], name, getattr(_signal, name))
    for number in SIGNALS:
        if type(_signal.getsignal(number)) is _Gate:
            _signal.signal(number, _get_handler(number))
