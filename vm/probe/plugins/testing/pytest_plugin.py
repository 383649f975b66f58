"""A pytest plugin: it stops where a test fails, and keeps the daemon told how far the run has got.

pytest finds the hooks by their names. None is a wrapper, so none is ever in a test's traceback.
"""

from __future__ import annotations

import sys
from posixpath import join, relpath

from ...program.exceptions import entries_to_raise
from ...values.attributes import class_name, is_a, stored_attribute
from ...values.formatting import clip
from .progress import Progress
from .pytest_narrowing import Narrowing
from .seeding import Seeding
from .unittest_results import on_deferred_failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...plugin_host import PluginHost
    from .study import Study

_LONGEST_TEXT = 1000
_CAPTURED_TAIL = 600
_KEPT_OF_A_REPEAT = 24
_DEFINITIONS = ("<function ", "<bound method ", "<built-in ", "<module ", "<class ")


def join_manager(manager: Any, host: PluginHost, study: Study) -> None:
    """Registers our plugins with pytest's plugin manager."""
    plugin = PytestPlugin(host, study)
    manager.register(plugin, "langdebug")
    if study.plan["only"] is not None:
        manager.register(Narrowing(study.plan["only"], plugin.name_of), "langdebug-narrowing")
    if study.plan["seed"] is not None:
        manager.register(Seeding(study.plan["seed"]), "langdebug-seeding")
    if study.plan["experiment"] is not None:
        from ..pollution.experiment import Experiment

        manager.register(Experiment(host, study.plan["experiment"]), "langdebug-experiment")


class PytestPlugin:
    def __init__(self, host: PluginHost, study: Study) -> None:
        self._host = host
        self._study = study
        # Whether the test that runs in this process has passed so far, or None if none runs here.
        self._is_passing: bool | None = None
        self._has_next = False
        self._config: Any = None
        self._progress = Progress(host, study)
        host.on_stop.append(_shorten_message)
        # The ids of this test's exceptions that have been stopped at before pytest heard of them.
        self._stopped_at: set[int] = set()
        on_deferred_failure(host, self._stop_in_subtest)

    def _stop_in_subtest(self, test: object, raised: Any) -> None:
        if class_name(type(test)) == "_SubTest" and self._progress.running:
            self._stopped_at.add(id(raised[1]))
            self._host.post_mortem(raised[1], test=self._progress.running[-1], phase="call")

    def pytest_configure(self, config: Any) -> None:
        self._config = config
        self._progress.is_silent = hasattr(config, "workerinput")

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._count("error" if report.failed else "skipped", report)
        self._progress.tell()

    def pytest_itemcollected(self, item: Any) -> None:
        self._host.files.keep_text(self._host.files.at(_path_of(item)))
        # A doctest stands in the very file that it tests.
        if class_name(type(item)) != "DoctestItem":
            self._study.add_test_file(_path_of(item))

    def pytest_deselected(self, items: Any) -> None:
        self._progress.count("deselected", len(items))
        self._progress.tell()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._progress.running.append(self.name_of(nodeid))
        self._progress.tell()

    def pytest_runtest_setup(self, item: Any) -> None:
        self._is_passing = True
        self._stopped_at.clear()
        self._study.begin(self.name_of(item.nodeid))

    def pytest_runtest_call(self, item: Any) -> None:
        for listener in self._host.on_test_call:
            listener(self.name_of(item.nodeid))
        self._study.log_calls(_path_of(item))

    def pytest_runtest_teardown(self, nextitem: object) -> None:
        self._has_next = nextitem is not None

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._study.compared(op, left, right)

    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.excinfo is not None:
            self._study.mark_failure()
        if (call.excinfo is not None or call.when == "call") and not _is_inside_test():
            self._study.stop()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._is_passing is not None:
            self._is_passing = report.outcome == "rerun" or (self._is_passing and report.passed)
            if report.outcome == "rerun":
                self._study.note_retry(self.name_of(report.nodeid))
        status = self._config.hook.pytest_report_teststatus(report=report, config=self._config)
        if report.when == "???":  # Its xdist worker died, and will not finish it.
            self.pytest_runtest_logfinish(report.nodeid)
        # Without the terminal plugin, nothing names the plain outcomes.
        if category := status[0] if status else report.outcome:
            self._count(category, report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        name = self.name_of(nodeid)
        if name in self._progress.running:
            self._progress.running.remove(name)
        # A message costs as much as a small test, so none is sent where the next test's start is about to send one.
        if not (self._is_passing and self._has_next):
            self._progress.tell()
        if self._is_passing is not None:
            self._study.end(name, self._is_passing)
            self._is_passing = None

    def pytest_sessionfinish(self) -> None:
        self._study.finish()
        self._progress.tell()

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        error = call.excinfo.value
        if class_name(type(error)) == "CollectError":
            error = error.__cause__ or error.__context__ or error
        if report.failed:
            # A doctest wraps what its example raised.
            raised = error.exc_info[1] if class_name(type(error)) == "UnexpectedException" else error
            self._study.note_failure(self.name_of(report.nodeid), report.when, raised)
        files = self._host.files
        test_file = files.at(_path_of(node))
        passed = [files.of_frame(entry.tb_frame) for entry in entries_to_raise(error)]
        is_own = any(file.is_project or file is test_file for file in passed)
        if is_own and report.failed and id(error) not in self._stopped_at and not self._is_explained_by_pytest(error):
            fields = {"test": self.name_of(report.nodeid), "phase": report.when}
            captured = {"stdout": report.capstdout, "stderr": report.capstderr, "log": report.caplog}
            if any(captured.values()):
                fields["captured"] = {name: _tail(text, _CAPTURED_TAIL) for name, text in captured.items() if text}
            self._host.post_mortem(error, **fields)

    def _is_explained_by_pytest(self, error: BaseException) -> bool:
        """No frame shows a missing fixture, or a syntax error in a file. One in generated code is its maker's."""
        if is_a(error, SyntaxError):
            path = stored_attribute(error, "filename", None)
            return type(path) is str and self._host.files.at(path).is_project
        return class_name(type(error)) == "FixtureLookupError"

    def name_of(self, nodeid: str) -> str:
        """As it can be given to pytest again from the starting folder."""
        root, start = str(self._config.rootpath), str(self._config.invocation_params.dir)
        path, separator, inside = nodeid.partition("::")
        return nodeid if root == start or not path else relpath(join(root, path), start) + separator + inside

    def _count(self, category: str, report: Any) -> None:
        self._progress.count(category)
        if report.failed:
            self._progress.add_failure(self.name_of(report.nodeid), report.when, _explanation(report))


def _shorten_message(state: dict[str, Any]) -> None:
    if (raised := state.get("exception")) and raised.get("message"):
        raised["message"] = without_repeats(raised["message"])


def _is_inside_test() -> bool:
    """A subtest is reported while its test goes on."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_name != "pytest_runtest_call":
        frame = frame.f_back
    return frame is not None


def _path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _explanation(report: Any) -> str:
    """The lines that pytest marks as the error, or else the end of all that it says."""
    text: str = report.longreprtext
    marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return clip(without_repeats("\n".join(marked)), _LONGEST_TEXT) if marked else _tail(text.strip(), _LONGEST_TEXT)


def without_repeats(explanation: str) -> str:
    """pytest's explanation of an assertion, without what its `+ where VALUE = EXPRESSION` lines only repeat.

    A line that names a function or a module goes, and the name is put where `<function f at 0x…>` stood. A long value
    that has been given above is cut short.
    """
    kept: list[str] = []
    for line in explanation.split("\n"):
        word, _, rest = line.lstrip().removeprefix("+").lstrip().partition(" ")
        parts, above = rest.lstrip().split(" = "), "\n".join(kept)
        if not line.lstrip().startswith("+") or word not in ("where", "and") or len(parts) == 1:
            kept.append(line)
            continue
        # The value itself may have ` = ` in it, but it has been given before and the expression has not.
        count = max([n for n in range(1, len(parts)) if " = ".join(parts[:n]) in above], default=1)
        value, expression = " = ".join(parts[:count]), " = ".join(parts[count:])
        if value.startswith(_DEFINITIONS) and value.endswith(">"):
            kept = [each.replace(value, expression) for each in kept]
        elif value != expression:
            is_repeat = len(value) > 2 * _KEPT_OF_A_REPEAT and value in above
            kept.append(line.replace(value, value[:_KEPT_OF_A_REPEAT] + "…", 1) if is_repeat else line)
    return "\n".join(kept)


def _tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"… {len(text) - limit} earlier characters\n{text[-limit:]}"
