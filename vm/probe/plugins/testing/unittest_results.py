"""Follows a run of unittest, which Django's runner is built on too, and stops where a test fails."""

from __future__ import annotations

import sys

from ...program.exceptions import entries_to_raise, exception_line, message_of
from ...values.attributes import class_module, class_name, is_a, stored_attribute
from ...values.formatting import clip
from .progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...plugin_host import PluginHost
    from .study import Study

_LONGEST_TEXT = 1500
# The methods of `TestResult` that only count, and what pytest would call each outcome.
_OUTCOMES = {"addSkip": "skipped", "addExpectedFailure": "xfailed", "addUnexpectedSuccess": "xpassed"}


class UnittestRun:
    """It stands in for the methods of `TestResult` that are told of a test's start, outcome and end."""

    def __init__(self, host: PluginHost, study: Study) -> None:
        self._host = host
        self._study = study
        self._progress = Progress(host, study)
        self._has_failed = False
        # Before 3.11 failures are reported only after the test. These have been stopped at already, by id.
        self._stopped_at: set[int] = set()
        # A parallel runner's workers leave the counting to their parent.
        host.on_fork.append(lambda: setattr(self._progress, "is_silent", True))
        host.on_exit.append(study.finish)

    def join(self, result_class: Any) -> None:
        listeners: dict[str, Callable[..., None]] = {"startTest": self._start, "stopTest": self._stop}
        listeners |= dict.fromkeys(("addError", "addFailure"), self._fail)
        listeners["addSubTest"] = lambda test, subtest, raised: self._fail(subtest, raised)
        listeners["addSuccess"] = lambda test: self._progress.count("passed")
        for name, outcome in _OUTCOMES.items():
            listeners[name] = lambda *details, outcome=outcome: self._progress.count(outcome)
        for name, listener in listeners.items():
            self._host.replace(result_class, name, _after(listener, getattr(result_class, name)))
        if self._study.plan["only"] is not None:
            self._host.when_imported("unittest.suite", self._narrow)
        on_deferred_failure(self._host, self._fail_at_once)

    def _narrow(self, suites: Any) -> None:
        """Leaves all tests but the plan's out of every suite. A subtest's name starts with that of its test."""
        wanted = {name.partition(" ")[0] for name in self._study.plan["only"] or ()}
        add_test = suites.BaseTestSuite.addTest

        def add_if_wanted(suite: Any, test: Any) -> None:
            if not is_a(test, sys.modules["unittest.case"].TestCase) or test.id() in wanted:
                add_test(suite, test)

        self._host.replace(suites.BaseTestSuite, "addTest", add_if_wanted)

    def _fail_at_once(self, test: Any, raised: Any) -> None:
        self._fail(test, raised)
        self._stopped_at.add(id(raised))

    def _start(self, test: Any) -> None:
        self._has_failed, self._progress.running = False, [test.id()]
        self._progress.tell()
        self._study.begin(self._planned_name(test.id()))
        path = stored_attribute(sys.modules.get(class_module(type(test))), "__file__", None)
        if type(path) is str:
            self._study.add_test_file(path)
            self._study.log_calls(path)

    def _planned_name(self, name: str) -> str:
        return next((each for each in self._study.plan["focus"] if each.partition(" ")[0] == name), name)

    def _stop(self, test: Any) -> None:
        self._study.end(test.id(), not self._has_failed)
        self._study.forget_calls()
        self._stopped_at.clear()
        self._progress.running = []
        self._progress.tell()

    def _fail(self, test: Any, raised: Any) -> None:
        """`raised` is as `sys.exc_info()` gives it, or None for a subtest that passed."""
        if raised is None or raised[1] is None or id(raised) in self._stopped_at:
            return
        error, name, files = raised[1], test.id(), self._host.files
        # These stand for a module that could not be imported, and for a class's or module's fixture.
        phase = {"_FailedTest": "collect", "_ErrorHolder": "setup"}.get(class_name(type(test)), "call")
        name = name.removeprefix("unittest.loader._FailedTest.")
        self._has_failed = True
        self._study.mark_failure()
        self._study.note_failure(name, phase, error)
        self._progress.count("failed" if phase == "call" else "error")
        message = message_of(error, files)[-_LONGEST_TEXT:] if phase == "collect" else exception_line(error)
        self._progress.add_failure(name, phase, clip(message.strip(), _LONGEST_TEXT))
        if any(files.of_frame(entry.tb_frame).is_project for entry in entries_to_raise(error)):
            self._host.post_mortem(error, test=name, phase=phase)


def on_deferred_failure(host: PluginHost, listener: Callable[[Any, Any], None]) -> None:
    """Tells `listener` of a test and its `sys.exc_info()` at once. Before 3.11, unittest waits for the test's end.

    By then a later pass of a `subTest` loop has replaced the locals.
    """

    class Errors(list):  # type: ignore[type-arg]
        def append(self, failure: Any) -> None:
            if failure[1] is not None:
                listener(*failure)
            list.append(self, failure)

    def watch(cases: Any) -> None:
        def start(outcome: Any, *args: Any, **kwargs: Any) -> None:
            plain_start(outcome, *args, **kwargs)
            outcome.errors = Errors()

        plain_start = cases._Outcome.__init__
        host.replace(cases._Outcome, "__init__", start)

    if sys.version_info < (3, 11):
        host.when_imported("unittest.case", watch)


def _after(listener: Callable[..., None], method: Any) -> Any:
    def listen_and_call(result: Any, *details: Any, **named: Any) -> Any:
        listener(*details, *named.values())
        return method(result, *details, **named)

    return listen_and_call
