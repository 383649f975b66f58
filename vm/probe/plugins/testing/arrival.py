"""Waits for the program to import its test runner, and then joins it. The probe imports neither runner itself."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...probe import Probe

# How execnet starts the workers of pytest-xdist.
_WORKER_CODE = "sys.stdin.readline()"


class _Lookout:
    """A finder that finds nothing. It leaves `sys.meta_path` once `join` succeeds, before any test is loaded."""

    def __init__(self, join: Callable[[str], bool]) -> None:
        self._join = join

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self._join(name):
            sys.meta_path.remove(self)


def start(probe: Probe, options: dict[str, Any]) -> None:
    def join_pytest(name: str) -> bool:
        """pytest imports the last of its own plugins from a method of the manager that they are for."""
        frame: Any = sys._getframe() if name.startswith("_pytest.") else None
        while frame is not None and frame.f_code.co_name != "import_plugin":
            frame = frame.f_back
        if frame is not None:
            from .pytest_plugin import PytestPlugin

            frame.f_locals["self"].register(PytestPlugin(probe, options["calls"]), "langdebug")
        return frame is not None

    def join_unittest(name: str) -> bool:
        result_class = getattr(sys.modules.get("unittest.result"), "TestResult", None)
        if result_class is not None:
            from .unittest_results import stop_at_failures

            stop_at_failures(probe, result_class, options["calls"])
        return result_class is not None

    is_pytest = options["runner"] == "pytest"
    if probe.is_connected and (not probe.settings.get("is_child") or (is_pytest and _is_worker())):
        sys.meta_path.insert(0, _Lookout(join_pytest if is_pytest else join_unittest))


def _is_worker() -> bool:
    return sys.argv == ["-c"] and _WORKER_CODE in getattr(sys, "orig_argv", [_WORKER_CODE])[-1]
