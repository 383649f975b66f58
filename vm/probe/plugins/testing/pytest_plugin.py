"""A pytest plugin: it stops where a test fails, and keeps the daemon told how far the run has got.

pytest finds the hooks by their names. None is a wrapper, so none is ever in a test's traceback.
"""

from __future__ import annotations

from posixpath import join, relpath
from time import time

from ...boot.hooks import post_mortem
from ...program.exceptions import entries_to_raise
from ...values.attributes import class_name
from ...values.formatting import clip
from .calls import CallLog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...probe import Probe

_MOST_FAILURES = 100
_LONGEST_TEXT = 1000
_CAPTURED_TAIL = 600
# Only pytest's own text explains these.
_EXPLAINED_BY_PYTEST = ("FixtureLookupError", "SyntaxError", "IndentationError", "TabError")


class PytestPlugin:
    def __init__(self, probe: Probe, logs_calls: bool) -> None:
        self._probe = probe
        self._calls = CallLog(probe.files) if logs_calls else None
        self._config: Any = None
        self._counts: dict[str, int] = {}
        self._running: list[str] = []
        self._failures: list[dict[str, Any]] = []
        probe.on_stop.append(self._describe_test)

    def pytest_configure(self, config: Any) -> None:
        self._config = config

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed:
            self._tell()
        else:
            self._count("error" if report.failed else "skipped", report)

    def pytest_deselected(self, items: Any) -> None:
        self._counts["deselected"] = self._counts.get("deselected", 0) + len(items)
        self._tell()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running.append(self._name(nodeid))
        if self._calls is not None:
            self._calls.clear()
        self._tell()

    def pytest_runtest_call(self, item: Any) -> None:
        if self._calls is not None:
            self._calls.start(_path_of(item))

    def pytest_runtest_makereport(self) -> None:
        if self._calls is not None:
            self._calls.stop()

    def pytest_runtest_logreport(self, report: Any) -> None:
        status = self._config.hook.pytest_report_teststatus(report=report, config=self._config)
        if report.when == "???":  # Its xdist worker died, and will not finish it.
            self.pytest_runtest_logfinish(report.nodeid)
        # Without the terminal plugin, nothing names the plain outcomes.
        if category := status[0] if status else report.outcome:
            self._count(category, report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if self._name(nodeid) in self._running:
            self._running.remove(self._name(nodeid))
        self._tell()

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        error = call.excinfo.value
        if class_name(type(error)) == "CollectError":
            error = error.__cause__ or error.__context__ or error
        files = self._probe.files
        test_file = files.at(_path_of(node))
        passed = [files.of_frame(entry.tb_frame) for entry in entries_to_raise(error)]
        is_own = any(file.is_project or file is test_file for file in passed)
        if is_own and report.failed and class_name(type(error)) not in _EXPLAINED_BY_PYTEST:
            fields = {"test": self._name(report.nodeid), "phase": report.when}
            captured = {"stdout": report.capstdout, "stderr": report.capstderr, "log": report.caplog}
            if any(captured.values()):
                fields["captured"] = {name: _tail(text, _CAPTURED_TAIL) for name, text in captured.items() if text}
            post_mortem(self._probe, error, **fields)

    def _name(self, nodeid: str) -> str:
        """As it can be given to pytest again from the starting folder."""
        root, start = str(self._config.rootpath), str(self._config.invocation_params.dir)
        path, separator, inside = nodeid.partition("::")
        return nodeid if root == start or not path else relpath(join(root, path), start) + separator + inside

    def _describe_test(self, state: dict[str, Any]) -> None:
        if state["reason"] in ("exception", "pause", "timeout"):
            if len(self._running) == 1:
                state.setdefault("test", self._running[0])
            if self._calls is not None:
                state.update(self._calls.fields())

    def _count(self, category: str, report: Any) -> None:
        self._counts[category] = self._counts.get(category, 0) + 1
        if report.failed and len(self._failures) < _MOST_FAILURES:
            test = {"test": self._name(report.nodeid), "phase": report.when}
            self._failures.append({**test, "message": _explanation(report)})
            self._tell(test_failures=self._failures)
        else:
            self._tell()

    def _tell(self, **facts: Any) -> None:
        """Under xdist only the controller does, which sees every worker's reports."""
        if not hasattr(self._config, "workerinput"):
            tests = {"counts": self._counts, "running": self._running, "since": time()}
            self._probe.send({"event": "facts", "facts": {"tests": tests, **facts}})


def _path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _explanation(report: Any) -> str:
    """The lines that pytest marks as the error, or else the end of all that it says."""
    text: str = report.longreprtext
    marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return clip("\n".join(marked), _LONGEST_TEXT) if marked else _tail(text.strip(), _LONGEST_TEXT)


def _tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"… {len(text) - limit} earlier characters\n{text[-limit:]}"
