"""Keeps the daemon told how far a test run has got, whichever runner runs it."""

from __future__ import annotations

from time import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...plugin_host import PluginHost
    from .study import Study

_MOST_FAILURES = 100


class Progress:
    def __init__(self, host: PluginHost, study: Study) -> None:
        self._host = host
        self._study = study
        self.counts: dict[str, int] = {}
        self.running: list[str] = []
        # Under xdist only the controller speaks, which sees every worker's reports.
        self.is_silent = False
        # When the last test began or ended, or the last file was collected.
        self._since = time()
        self._failures: list[dict[str, Any]] = []
        host.on_stop.append(self._describe_test)

    def count(self, outcome: str, number: int = 1) -> None:
        self.counts[outcome] = self.counts.get(outcome, 0) + number

    def add_failure(self, test: str, phase: str, message: str) -> None:
        """`message` is in the runner's own words."""
        if len(self._failures) < _MOST_FAILURES:
            self._failures.append({"test": test, "phase": phase, "message": message})
            self.tell(test_failures=self._failures)

    def tell(self, is_progress: bool = True, **facts: Any) -> None:
        if not self.is_silent:
            self._since = time() if is_progress else self._since
            tests = {"counts": self.counts, "running": self.running, "since": self._since}
            self._host.send({"event": "facts", "facts": {"tests": tests, **facts}})

    def _describe_test(self, state: dict[str, Any]) -> None:
        if state["reason"] in ("exception", "pause", "timeout"):
            self.tell(is_progress=False)
            if len(self.running) == 1:
                state.setdefault("test", self.running[0])
            state.update(self._study.call_fields())
