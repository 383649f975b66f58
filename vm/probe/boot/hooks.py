"""Where the program calls on the debugger: an uncaught exception, and `breakpoint()`."""

from __future__ import annotations

import _thread
import atexit
import os
import sys

from ..control.stacks import stack_from, without_runpy
from ..control.stops import ELSEWHERE, Stop
from ..cpython.variables import variables_of
from ..program.exceptions import describe_exception, entries_to_raise, matches
from ..values.attributes import is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ..control.stops import Entry
    from ..probe import Probe


def post_mortem(probe: Probe, error: BaseException, **fields: Any) -> None:
    """Stops in the frame that raised `error`, which has unwound since. `fields` go into the state."""
    catch, files = probe.tracer.catch, probe.files
    if catch["when"] == "never" or probe.tracer.is_debugger_running() or not probe.is_connected:
        return
    passed = [each for each in entries_to_raise(error) if not files.of_frame(each.tb_frame).is_probe]
    if not passed or (catch["types"] and catch["when"] == "uncaught" and not matches(error, catch["types"])):
        return
    if "test" in fields:
        del passed[_first_helper([each.tb_frame for each in passed], error) :]
    entries: list[Entry] = [(each.tb_frame, each.tb_lasti, each.tb_lineno) for each in reversed(passed)]
    described = describe_exception(error, files)
    stop = Stop({"reason": "exception", "exception": described, "post_mortem": True, **fields}, error)
    stop.stacks[stop.thread] = without_runpy(entries + stack_from(passed[0].tb_frame.f_back, files))
    del passed, entries
    probe.control.stop(stop, None, ELSEWHERE)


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


def replace(probe: Probe, module: Any, name: str, replacement: Any) -> None:
    """Sets an attribute until the probe detaches."""
    original = getattr(module, name)
    for label in ("__module__", "__name__", "__qualname__", "__doc__"):
        if hasattr(original, label):
            setattr(replacement, label, getattr(original, label))
    setattr(module, name, replacement)

    def restore() -> None:
        if getattr(module, name, None) is replacement:
            setattr(module, name, original)

    probe.on_detach.append(restore)


def install_hooks(probe: Probe) -> None:
    # The id of the last exception that the main hook saw. The interpreter keeps that one alive.
    seen = [0]
    main_hook, thread_hook = sys.excepthook, _thread._excepthook

    def excepthook(kind: Any, error: Any, traceback: Any, /) -> None:
        if is_fatal(error):
            seen[0] = id(error)
            post_mortem(probe, error)
        main_hook(kind, error, traceback)

    def thread_excepthook(details: Any, /) -> None:
        error = getattr(details, "exc_value", None)
        if is_a(error, BaseException) and not is_a(error, SystemExit):
            post_mortem(probe, error)  # type: ignore[arg-type]
        thread_hook(details)

    def breakpointhook(*args: Any, **kwargs: Any) -> None:
        if os.environ.get("PYTHONBREAKPOINT") != "0" and probe.is_connected and not probe.tracer.is_debugger_running():
            probe.tracer.stop_after_call(sys._getframe(1), "breakpoint")

    def at_exit() -> None:
        """Catches the exception here if the program has put its own hook in the place of ours."""
        error = getattr(sys, "last_value", None)
        if error is not None and id(error) != seen[0] and is_fatal(error):
            post_mortem(probe, error)

    # Libraries install their own hook only where these two are the same.
    if sys.__excepthook__ is main_hook:
        replace(probe, sys, "__excepthook__", excepthook)
    replace(probe, sys, "excepthook", excepthook)
    replace(probe, sys, "breakpointhook", breakpointhook)
    threading = sys.modules.get("threading")
    if threading is None:
        replace(probe, sys.modules["_thread"], "_excepthook", thread_excepthook)
    else:
        thread_hook = threading.excepthook
        for name in ("excepthook", "__excepthook__"):
            if stored_attribute(threading, name, None) is thread_hook:
                replace(probe, threading, name, thread_excepthook)
    atexit.register(at_exit)
    probe.on_detach.append(lambda: atexit.unregister(at_exit))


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
