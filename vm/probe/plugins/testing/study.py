"""What is learnt of each test in one process, whichever runner runs it.

The first run of a suite must stay fast, so the costly parts draw on an allowance that grows with the time that the run
has taken. A failed test that got too little of it is made up for when it runs again alone, with no such limit.
"""

from __future__ import annotations

import sys
from time import monotonic

from ...cpython.variables import variables_of
from ...program.exceptions import entries_to_raise, message_of
from ...values.attributes import is_a, type_name
from .calls import CallLog
from .events import MonitoredEvents, TestEvents, TracedEvents
from .followed_calls import FollowedCalls
from .notes import Notes, read_plan
from .wrong_value import WrongValue, marks_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

    from ...plugin_host import PluginHost
    from .calls import CallFields
    from .notes import Plan
    from .wrong_value import Mark

# What one test may cost when speed does not matter: for its call log, and in trace events before Python 3.12.
_MOST_FOR_CALLS = 600_000
_MOST_FOR_TRACE = 4_000_000
# After this many lines in all, and until a test fails, common lines are left muted.
_FREE_LINES = 30_000
# A process notes what this many failures ran.
_MOST_FAILURES = 100
_UNITTEST_OPERATORS = {"assertIn": "in", "assertNotIn": "not in", "assertIs": "==", "assertIsNone": "=="}


class _Allowance:
    """What may be spent: some at the start, and more with each second. Too little to follow a test is kept back."""

    def __init__(self, at_first: int, each_second: int, fewest: int) -> None:
        self._left = at_first
        self._each_second = each_second
        self._fewest = fewest
        self._since: float | None = None

    def renew(self, spent: int) -> int:
        """How many the next test gets, after the last has spent these."""
        now = monotonic()
        self._left += int((now - (self._since or now)) * self._each_second) - spent
        self._since = now
        return self._left if self._left >= self._fewest else 0


class Study:
    """With `has_history` it follows the tests as they run. With `folder` it leaves notes there."""

    def __init__(self, host: PluginHost, has_history: bool, folder: str | None) -> None:
        self._host = host
        self._has_history = has_history
        self.plan: Plan = read_plan(folder) if folder else {"only": None, "focus": {}, "seed": None, "experiment": None}
        self._is_rationed = folder is not None and self.plan["only"] is None
        self._call_allowance = _Allowance(80_000, 30_000, 10_000)
        self._trace_allowance = _Allowance(400_000, 400_000, 40_000)
        self._events = TestEvents(host)
        if has_history and sys.version_info >= (3, 12):
            self._events = MonitoredEvents(host, follows_lines=bool(self.plan["focus"]))
        elif has_history:
            self._events = TracedEvents(host)
        self._calls = CallLog(host, self._events)
        self.forget_calls()
        self._notes = Notes(folder, self._events) if folder else None
        self._wrong: WrongValue | None = None
        self._followed: FollowedCalls | None = None
        self._marks: list[Mark] = []
        # How many lines had run when the test failed. The runner's report may run more of the project.
        self._lines_at_failure = 0
        self._failures = 0
        self._lines_noted = 0
        host.on_fork.append(self._leave_child_alone)

    def _leave_child_alone(self) -> None:
        self._notes = None
        self._events.close()
        self._events.listeners = ()

    def finish(self) -> None:
        """The last test has run. Its lines matter only after a failure, which under xdist may be another worker's."""
        self._events.close()
        if self._notes is not None:
            self._notes.write(has_lines=bool(self._failures) or self._host.is_child)

    def add_test_file(self, path: str) -> None:
        if self._notes is not None:
            self._notes.add_test_file(self._host.files.at(path).shown)

    def begin(self, test: str = "") -> None:
        """Before the test's fixtures."""
        self.stop()
        for listener in self._host.on_test:
            listener()
        for_calls, for_trace = _MOST_FOR_CALLS, _MOST_FOR_TRACE
        if self._is_rationed:
            for_calls = min(for_calls, self._call_allowance.renew(self._calls.spent))
            for_trace = min(for_trace, self._trace_allowance.renew(self._events.spent))
        self._calls.clear(for_calls)
        self._lines_noted += len(self._events.ran)
        is_thrifty = self._is_rationed and not self._failures and self._lines_noted > _FREE_LINES
        self._events.begin(for_trace, self._notes.rare_code() if is_thrifty and self._notes else None)
        self._marks, self._wrong, self._followed = [], None, None
        if self._notes is not None and (focus := self.plan["focus"].get(test)):
            self._wrong = WrongValue(self._host, self._events, focus["marks"], self._notes.is_test)
            self._followed = FollowedCalls(
                self._host, self._events, focus["functions"], focus["statement"], self._wrong
            )
            self._wrong.start()
            self._followed.start()

    def log_calls(self, test_path: str) -> None:
        """The test's own code is about to run."""
        if self._has_history:
            self._calls.start(test_path)

    def compared(self, operator: str, left: object, right: object) -> None:
        """An assertion has failed on these operands."""
        if self._notes is not None:
            with self._host.shelter():
                self._marks = marks_of(operator, left, right)

    def mark_failure(self) -> None:
        """Before the runner makes its report."""
        self._lines_at_failure = len(self._events.ran)

    def stop(self) -> None:
        """The test's own code is over."""
        self._events.pause()
        for listener in (self._calls, self._wrong, self._followed):
            if listener is not None:
                listener.stop()

    def forget_calls(self) -> None:
        """What fails next is no part of the last test."""
        self._calls.clear(_MOST_FOR_CALLS)

    def call_fields(self) -> CallFields:
        return self._calls.fields() if self._has_history else {}

    def note_failure(self, test: str, phase: str, error: BaseException) -> None:
        if self._notes is None:
            return
        self._failures += 1
        entries = entries_to_raise(error)
        is_assertion = is_a(error, AssertionError)
        if is_assertion and (operands := _unittest_operands(entries)):
            self.compared(*operands)
        has_lines = phase != "collect" and self._failures <= _MOST_FAILURES
        earlier = [each for cause in _causes(error) for each in entries_to_raise(cause)]
        frames = [each.tb_frame for each in entries + earlier]
        self._notes.write(
            {
                "kind": "failure",
                "test": test,
                "phase": phase,
                "type": type_name(error),
                "message": message_of(error, self._host.files),
                "stack": self._places(entries),
                "causes": self._places(earlier),
                "ran": list(self._events.ran)[: self._lines_at_failure] if has_lines else [],
                "is_partial": bool(self._events.incomplete or self._events.resting),
                "marks": self._marks if is_assertion else [],
                "followed": self._followed.rows(frames) if self._followed else [],
                "late": list(self._followed.late_codes & self._events.codes.keys()) if self._followed else [],
                "makers": self._wrong.makers() if self._wrong else [],
                **(self.call_fields() if self._followed else {}),
            }
        )
        self._marks = []

    def note_retry(self, test: str) -> None:
        """The runner will try the test again, so its failures so far do not count."""
        if self._notes is not None:
            self._notes.write({"kind": "retry", "test": test})

    def end(self, test: str, has_passed: bool) -> None:
        self.stop()
        if self._notes is not None:
            self._notes.add_finished(test, has_passed)

    def _places(self, entries: list[TracebackType]) -> list[tuple[int, int]]:
        """The project's frames among these, each as the id of its code and its line."""
        places = []
        for entry in entries:
            code, file = entry.tb_frame.f_code, self._host.files.of_frame(entry.tb_frame)
            if file.is_project and entry.tb_lineno:
                self._events.codes.setdefault(id(code), (code, file))
                places.append((id(code), entry.tb_lineno))
        return list(dict.fromkeys(reversed(places)))[::-1]


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < 5:
        cause = vars(BaseException)["__cause__"].__get__(chain[-1])
        if cause is None:
            cause = vars(BaseException)["__context__"].__get__(chain[-1])
        if cause is None:
            break
        chain.append(cause)
    return chain[1:]


def _unittest_operands(entries: list[TracebackType]) -> tuple[str, object, object] | None:
    """The operator and operands of the method of `TestCase` that failed, if it compared two."""
    frame = next(
        (each.tb_frame for each in entries if "__unittest" in each.tb_frame.f_globals and _asserts(each)), None
    )
    if frame is None:
        return None
    name, variables = frame.f_code.co_name, variables_of(frame)
    operator = "==" if name.endswith("Equal") and "Not" not in name else _UNITTEST_OPERATORS.get(name)
    operands = [variables.get(each) for each in frame.f_code.co_varnames[1:3]]
    return None if operator is None else (operator, operands[0], None if name == "assertIsNone" else operands[1])


def _asserts(entry: TracebackType) -> bool:
    return entry.tb_frame.f_code.co_name.startswith("assert")
