"""Where the program calls on the debugger: an uncaught exception, and `breakpoint()`."""

from __future__ import annotations

import _thread
import os
import sys

from ..control.stacks import stack_from, without_runpy
from ..control.stops import ELSEWHERE, Stop
from ..cpython.variables import variables_of
from ..events.shelter import Shelter
from ..program.exceptions import describe_exception, entries_to_raise, matches
from ..values.attributes import is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from ..control.run_state import RunState
    from ..control.stops import Entry
    from ..control.threads import Control
    from ..message_types import StopFields
    from ..outbox import Outbox
    from .replacements import Replacements


class Hooks:
    """The functions that the probe puts in the place of the interpreter's, and the stops that they make."""

    def __init__(self, run: RunState, control: Control, outbox: Outbox, replacements: Replacements) -> None:
        self._run = run
        self._control = control
        self._outbox = outbox
        self.replacements = replacements
        # Each is told of an exception that is about to be reported in its own right.
        self.on_uncaught: list[Callable[[BaseException], None]] = []
        # The id of that exception and of its traceback. Its thread may go on to print or log it.
        self._reported = (0, 0)

    def is_reported(self, error: BaseException) -> bool:
        return self._reported == (id(error), id(stored_attribute(error, "__traceback__"))) or is_fatal(error)

    def post_mortem(self, error: BaseException, **fields: Any) -> None:
        """Stops in the frame that raised `error`, which has unwound since. `fields` go into the state."""
        if "escaped" not in fields:
            self._reported = id(error), id(stored_attribute(error, "__traceback__"))
            for listener in self.on_uncaught:
                listener(error)
        catch = self._run.catch
        if catch["when"] != "never" and self._may_stop():
            with Shelter(self._outbox.warn):
                if not catch["types"] or catch["when"] == "raised" or matches(error, catch["types"]):
                    self.stop_after(error, **fields)

    def stop_after(self, error: BaseException, **fields: Any) -> bool:
        """The same whatever is to be caught, and for use in a shelter. False if it has no frame to stop in."""
        stop = self._stop_for(error, fields)  # type: ignore[arg-type]
        if stop is not None:
            self._control.stop(stop, None, ELSEWHERE)
        return stop is not None

    def catch_uncaught(self) -> None:
        """Stops at an exception that ends the program or one of its threads."""
        # The id of the last exception that the main hook saw. The interpreter keeps that one alive.
        seen = [0]
        main_hook, thread_hook = sys.excepthook, _thread._excepthook

        def excepthook(kind: Any, error: Any, traceback: Any, /) -> None:
            if is_fatal(error):
                seen[0] = id(error)
                self.post_mortem(error)
            main_hook(kind, error, traceback)

        def thread_excepthook(details: Any, /) -> None:
            error = getattr(details, "exc_value", None)
            if is_a(error, BaseException) and not is_a(error, SystemExit):
                self.post_mortem(error)  # type: ignore[arg-type]
            thread_hook(details)

        def catch_at_exit() -> None:
            """Catches the exception here if the program has put its own hook in the place of ours."""
            error = getattr(sys, "last_value", None)
            if error is not None and id(error) != seen[0] and is_fatal(error):
                self.post_mortem(error)

        # Libraries install their own hook only where these two are the same.
        if sys.__excepthook__ is main_hook:
            self.replacements.replace(sys, "__excepthook__", excepthook)
        self.replacements.replace(sys, "excepthook", excepthook)
        threading = sys.modules.get("threading")
        if threading is None:
            self.replacements.replace(sys.modules["_thread"], "_excepthook", thread_excepthook)
        else:
            thread_hook = threading.excepthook
            for name in ("excepthook", "__excepthook__"):
                if stored_attribute(threading, name, None) is thread_hook:
                    self.replacements.replace(threading, name, thread_excepthook)
        self.replacements.at_exit(catch_at_exit)

    def catch_breakpoint_calls(self) -> None:
        """Stops where the program calls `breakpoint()`, or `set_trace()` of pdb or of a debugger built on it."""

        def breakpointhook(*args: Any, **kwargs: Any) -> None:
            if os.environ.get("PYTHONBREAKPOINT") != "0" and self._may_stop():
                self._control.stop_at_next_instruction(sys._getframe(1), "breakpoint")

        def taking_over(debugger: object, set_trace: Any) -> Any:
            def stop(frame: FrameType | None = None, **options: object) -> None:
                self._control.stop_at_next_instruction(frame or sys._getframe(1), "breakpoint")

            # A debugger that reads from elsewhere, such as a socket, is part of the program.
            return stop if stored_attribute(debugger, "stdin") is sys.stdin and self._may_stop() else set_trace

        self.replacements.replace(sys, "breakpointhook", breakpointhook)
        self.replacements.when_imported("pdb", lambda pdb: self.replacements.notice(pdb.Pdb, "set_trace", taking_over))

    def _may_stop(self) -> bool:
        return self._outbox.is_connected and not self._run.is_debugger_running()

    def _stop_for(self, error: BaseException, fields: StopFields) -> Stop | None:
        files = self._run.files
        passed = [each for each in entries_to_raise(error) if not files.of_frame(each.tb_frame).is_probe]
        if not passed:
            return None
        if "test" in fields:
            del passed[_first_helper([each.tb_frame for each in passed], error) :]
        entries: list[Entry] = [(each.tb_frame, each.tb_lasti, each.tb_lineno) for each in reversed(passed)]
        described = describe_exception(error, files)
        stop = Stop({"reason": "exception", "exception": described, "post_mortem": True, **fields}, error)
        stop.stacks[stop.thread] = without_runpy(entries + stack_from(passed[0].tb_frame.f_back, files))
        return stop


def _first_helper(frames: list[FrameType], error: BaseException) -> int:
    """Where the frames begin that only report a test's failure. They are outermost first."""
    if is_a(error, AssertionError):
        for number in range(1, len(frames)):
            if _is_in_tests(frames[number - 1]) and is_checker(frames[number]):
                return number
    number = len(frames)
    while number > 1 and _is_marked_as_helper(frames[number - 1]):
        number -= 1
    return number


def _is_in_tests(frame: FrameType) -> bool:
    name = os.path.basename(frame.f_code.co_filename)
    return name.startswith(("test_", "tests.")) or name.endswith("_test.py")


def is_checker(frame: FrameType) -> bool:
    """Such as `assert_frame_equal`, `assertContains` or SQLAlchemy's `eq_`, which do not mark themselves."""
    code = frame.f_code
    return code.co_name.lstrip("_").startswith("assert") or code.co_filename.endswith(("/assertions.py", "/asserts.py"))


def _is_marked_as_helper(frame: FrameType) -> bool:
    """Such as `assertEqual` or `pytest.fail`, which mark themselves as no place to show."""
    is_marked = "__unittest" in frame.f_globals or "__tracebackhide__" in frame.f_globals
    return is_marked or variables_of(frame).get("__tracebackhide__") is True


def is_fatal(error: Any) -> bool:
    """Whether it is ending the program. Consoles and pytest also report exceptions, but ones that they have caught."""
    if error is not vars(sys).get("last_value") or not is_a(error, BaseException):
        return False
    traceback = stored_attribute(error, "__traceback__", None)
    return (
        traceback is not None
        and traceback.tb_frame.f_code.co_name in ("<module>", "_run_module_as_main")
        and traceback.tb_frame.f_back is None
    )
