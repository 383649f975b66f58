"""A function that may hold a fault, with the signals that speak against it. `ranking.py` says what those mean."""

from dataclasses import dataclass, field

from langdebug.debugger.reports.suspects.edits import Edit
from langdebug.debugger.reports.suspects.functions import Function

_WEIGHTS = {
    "edit": 4.0,
    "words": 3.0,
    "ignored": 2.0,
    "spectrum": 1.0,
    "attribute": 1.0,
    "during": 0.5,
    "whole": 0.5,
    "flow": 0.5,
    "late": 0.5,
    "broke": 0.5,
    "stack": 0.25,
    "decides": 0.25,
    "getter": -0.5,
}

# The signals that have a reason in words, with those first that tell a reader most.
_TELLING = ("edit", "ignored", "attribute", "spectrum", "stack", "flow", "words")


@dataclass
class Candidate:
    function: Function
    # The lines that the failed test ran, each with its suspiciousness from 0 to about 1.
    ran: dict[int, float] = field(default_factory=dict)
    signals: dict[str, float] = field(default_factory=dict)
    # For some signals: what it found in words, and the line that it points to.
    reasons: dict[str, str] = field(default_factory=dict)
    pointed: dict[str, int] = field(default_factory=dict)
    edit: Edit | None = None

    @property
    def score(self) -> float:
        return sum(_WEIGHTS[name] * value for name, value in self.signals.items())

    @property
    def line(self) -> int:
        """Where to look first."""
        named = (self.pointed[name] for name in ("edit", "stack", "spectrum", "flow") if name in self.pointed)
        return next(named, max(self.ran, key=self.ran.__getitem__, default=self.function.first))

    def note(self, signal: str, value: float, reason: str | None = None, line: int | None = None) -> None:
        self.signals[signal] = value
        if reason:
            self.reasons[signal] = reason
        if line:
            self.pointed[signal] = line

    def evidence(self, most_reasons: int) -> str:
        order = [name for name in _TELLING if name in self.reasons]
        return "; ".join(self.reasons[name] for name in order[:most_reasons]) or "the test ran it"


Candidates = dict[Function, Candidate]
