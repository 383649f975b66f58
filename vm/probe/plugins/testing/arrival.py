"""Waits for the program to import its test runner, and then joins it. The probe imports neither runner itself."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypedDict

    from ...plugin_host import PluginHost
    from .study import Study

    class Options(TypedDict):
        runner: str
        calls: bool
        notes: str | None


# How execnet starts the workers of pytest-xdist.
_WORKER_CODE = "sys.stdin.readline()"


class _Lookout:
    """A finder that finds nothing. It leaves `sys.meta_path` once `join` succeeds, before any test is loaded."""

    def __init__(self, join: Callable[[str], bool]) -> None:
        self._join = join

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self._join(name):
            sys.meta_path.remove(self)


def install(host: PluginHost, options: Options) -> None:
    def new_study() -> Study:
        from .study import Study

        return Study(host, options["calls"], options["notes"])

    def join_pytest(name: str) -> bool:
        """pytest imports the last of its own plugins from a method of the manager that they are for."""
        frame: Any = sys._getframe() if name.startswith("_pytest.") else None
        while frame is not None and frame.f_code.co_name != "import_plugin":
            frame = frame.f_back
        if frame is not None:
            from .pytest_plugin import join_manager

            join_manager(frame.f_locals["self"], host, new_study())
        return frame is not None

    def join_unittest(name: str) -> bool:
        result_class = getattr(sys.modules.get("unittest.result"), "TestResult", None)
        if result_class is not None:
            from .unittest_results import UnittestRun

            UnittestRun(host, new_study()).join(result_class)
        return result_class is not None

    is_pytest = options["runner"] == "pytest"
    if host.is_connected and (not host.is_child or (is_pytest and _is_worker())):
        sys.meta_path.insert(0, _Lookout(join_pytest if is_pytest else join_unittest))


def _is_worker() -> bool:
    return sys.argv == ["-c"] and _WORKER_CODE in getattr(sys, "orig_argv", [_WORKER_CODE])[-1]
