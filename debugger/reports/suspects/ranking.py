"""Ranks the functions that may hold the fault behind a failed test.

Each function that the test ran gets a few signals, each from 0 to 1, and its score is their weighted sum:

- spectrum: its most suspicious line, by Ochiai's formula. A line is suspicious if failing tests run it and passing ones
  do not. With one test alone this says nothing, and the others decide.
- words: what its name and code have in common with the test's name and with the statements that failed.
- stack: how near it is to where the exception was raised.
- edit: whether it has changed since the last commit, and the test ran the change.
- maker: whether it made the wrong value. Only a second run of the test can tell.

The weights are round numbers on purpose. Finer ones would fit the few bugs that they were tried on, and no others.
"""

import keyword
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from langdebug.debugger.reports.suspects.edits import Edit, Edits
from langdebug.debugger.reports.suspects.functions import Function, Functions, indentation
from langdebug.debugger.reports.suspects.notes import FailedTest, Place, RunNotes
from langdebug.debugger.reports.suspects.words import failing_part, overlaps, words_in

WEIGHTS = {"spectrum": 1.0, "words": 2.0, "stack": 0.5, "edit": 3.0, "maker": 0.5}
_WORDS_NAMED = 4


@dataclass
class Candidate:
    function: Function
    # The lines that the failed test ran, each with its suspiciousness from 0 to 1.
    ran: dict[int, float] = field(default_factory=dict)
    signals: dict[str, float] = field(default_factory=dict)
    # For some signals: what it found in words, and the line that it points to.
    reasons: dict[str, str] = field(default_factory=dict)
    pointed: dict[str, int] = field(default_factory=dict)
    edit: Edit | None = None

    @property
    def score(self) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.signals.items())

    @property
    def line(self) -> int:
        """Where to look first."""
        named = (self.pointed[name] for name in ("edit", "stack", "spectrum", "maker") if name in self.pointed)
        return next(named, max(self.ran, key=self.ran.__getitem__, default=self.function.first))

    def note(self, signal: str, value: float, reason: str | None = None, line: int | None = None) -> None:
        self.signals[signal] = value
        if reason:
            self.reasons[signal] = reason
        if line:
            self.pointed[signal] = line


class Ranking:
    """What the failures of one run share."""

    def __init__(self, notes: RunNotes, functions: Functions, edits: Edits) -> None:
        self._notes = notes
        self._functions = functions
        self._edits = edits
        covered = {each.test: each.ran for each in notes.failures if each.ran}
        self._failing = Counter(place for ran in covered.values() for place in ran)
        self._failed_tests = len(covered)
        self._code_words = cache(_code_words)

    def rank(self, failure: FailedTest) -> list[Candidate]:
        """All candidates, best first."""
        found = self._candidates(failure)
        self._add_spectrum(found, failure)
        self._add_edits(found)
        kept = {function: each for function, each in found.items() if _may_be_faulty(each)}
        # A test may stand in one file with what it tests.
        kept = {function: each for function, each in kept.items() if not function.is_test} or {
            function: each for function, each in kept.items() if function is not self.test_of(failure)[0]
        }
        self._add_words(kept, failure)
        self._add_stack(kept, failure)
        self._add_makers(kept, failure)
        return sorted(kept.values(), key=lambda each: (-each.score, -len(each.ran), each.function.file, each.line))

    def test_of(self, failure: FailedTest) -> tuple[Function | None, int]:
        """The test's own function, or its fixture, and the line at which it failed."""
        places = [place for place in failure.stack if place[0].is_test]
        name = failure.test.partition("[")[0].rpartition("::")[2]
        code, line = next((place for place in places if place[0].name == name), places[0] if places else (None, 0))
        return code and self._functions.of(code), line

    def _candidates(self, failure: FailedTest) -> dict[Function, Candidate]:
        found: dict[Function, Candidate] = {}
        for code, line in (*failure.ran, *failure.stack, *failure.causes):
            function = self._functions.of(code)
            if function not in found:
                found[function] = Candidate(function)
            found[function].ran[line] = 0
        for code, line in failure.stack:  # It is a candidate even if it is no function.
            found[self._functions.of(code)].pointed["stack"] = line
        return found

    def _add_spectrum(self, found: dict[Function, Candidate], failure: FailedTest) -> None:
        best: dict[Function, tuple[float, Place]] = {}
        for place in failure.ran:
            function, failing = self._functions.of(place[0]), self._failing[place] or 1
            ochiai = failing / math.sqrt((self._failed_tests or 1) * (failing + self._notes.passing[place]))
            found[function].ran[place[1]] = max(ochiai, found[function].ran[place[1]])
            if function not in best or ochiai > best[function][0]:
                best[function] = ochiai, place
        most = max((ochiai for function, (ochiai, _) in best.items() if not function.is_test), default=1)
        for function, (ochiai, place) in best.items():
            candidate = found[function]
            is_apart = min(candidate.ran.values()) < ochiai
            candidate.note("spectrum", min(ochiai / most, 1), self._coverage_text(place), place[1] * is_apart)

    def _coverage_text(self, place: Place) -> str | None:
        if not self._notes.passing:
            return None
        failing, passing = self._failing[place], self._notes.passing[place]
        tests = f"{failing} of {self._failed_tests} failing tests" if self._failed_tests > 1 else "this test"
        return f"line {place[1]} ran in {tests} and {passing or 'none'} of {len(self._notes.passed)} passing"

    def _add_words(self, found: dict[Function, Candidate], failure: FailedTest) -> None:
        path, _, parameters = failure.test.partition("[")
        file, *names = path.split("::")
        test, line = self.test_of(failure)
        statements = "\n".join(map(test.source.line, failing_part(test, line).since_last_check)) if test else ""
        titles = {each: words_in(f"{PurePath(each.file).stem} {each.name.replace('<locals>', '')}") for each in found}
        code = {each: self._code_words(each) for each in found}
        parts = (
            overlaps(words_in(" ".join([PurePath(file).stem, *names])), titles),
            overlaps(words_in(names[-1] if names else ""), code),
            overlaps(words_in(f"{statements} {parameters}"), code),
        )
        for function, candidate in found.items():
            weights: dict[str, float] = defaultdict(float)
            for part in parts:
                for word, weight in part[function].words.items():
                    weights[word] += weight
            rarest = sorted(weights, key=lambda word: (-weights[word], word))[:_WORDS_NAMED]
            reason = f"shares with the test: {', '.join(rarest)}" if rarest else None
            candidate.note("words", sum(part[function].share for part in parts) / len(parts), reason)
            for number in candidate.ran:  # Among lines that are otherwise alike, one with such words comes first.
                candidate.ran[number] += 0.01 * len(words_in(function.source.line(number)).intersection(rarest))

    def _add_stack(self, found: dict[Function, Candidate], failure: FailedTest) -> None:
        places = [(self._functions.of(code), line) for code, line in reversed(failure.stack + failure.causes)]
        places = [(function, line) for function, line in places if function in found]
        for depth, (function, line) in reversed(list(enumerate(places))):
            reason = "the exception came through here" if depth else "the exception came from here"
            found[function].note("stack", 1 / (1 + depth), reason, line)

    def _add_makers(self, found: dict[Function, Candidate], failure: FailedTest) -> None:
        for depth, ((code, line), mark) in reversed(list(enumerate(failure.makers))):
            if candidate := found.get(self._functions.of(code)):
                what = mark.text if mark.type else f"text with {mark.text!r}"
                candidate.note(
                    "maker", 1 / (1 + depth), f"it {'passed on' if depth else 'first returned'} {what}", line
                )

    def _add_edits(self, found: dict[Function, Candidate]) -> None:
        for function, candidate in found.items():
            if function.path in self._edits.new_files and function.is_function:
                candidate.note("edit", 0.5, "its file is new since the last commit")
        for path, edits in self._edits.changed.items():
            for edit in edits:
                for function, line in self._edited(path, edit):
                    candidate = found.get(function) or Candidate(function)
                    strength, reason = self._strength(candidate, edit, found)
                    if strength > candidate.signals.get("edit", 0):
                        candidate.note("edit", strength, reason, line)
                        found[function], candidate.edit = candidate, edit

    def _edited(self, path: str, edit: Edit) -> Iterator[tuple[Function, int]]:
        """What the edit lies in, among the code that ran in any test or on import, each with its first such line."""
        codes = self._functions.codes_by_path.get(path, ())
        functions = {self._functions.of(code) for code in codes if code.is_function and code.name[0] != "<"}
        seen: set[Function] = set()
        # A deletion lies between two lines. The deeper of them is in the block that it was taken from.
        for line in edit.lines or _beside_deletion(self._functions.source(path).lines, edit):
            around = [each for each in functions if line in each.lines]
            function = max(around, key=lambda each: each.first) if around else self._functions.statement(path, line)
            if function is not None and function not in seen and line not in function.docstring:
                seen.add(function)
                yield function, line

    def _strength(self, candidate: Candidate, edit: Edit, found: dict[Function, Candidate]) -> tuple[float, str]:
        what = "changed since the last commit"
        if not candidate.function.is_function:
            readers = _readers(candidate.function, found)
            if not readers:
                return 0.25, what
            candidate.note("spectrum", max(each.signals.get("spectrum", 0) for each in readers))
            return 0.75, f"{what}, and {readers[0].function.name} names it"
        if not candidate.ran:
            return 0.25, f"{what}, but ran only outside this test"
        # Not every line of a long statement has code, so one beside the change will do.
        if any(line in candidate.ran for line in range(edit.lines.start - 1, edit.lines.stop + (not edit.lines))):
            return 1, what
        return 0.5, f"{what}, in lines that this test did not run"


def _may_be_faulty(candidate: Candidate) -> bool:
    """A module's or class's body is too large a suspect, and an assertion helper only reports, unless more is known."""
    function = candidate.function
    if candidate.edit is not None:
        return True
    if not function.is_function:
        return "stack" in candidate.pointed
    return not function.name.rpartition(".")[2].lstrip("_").startswith("assert")


def _code_words(function: Function) -> frozenset[str]:
    return words_in(" ".join(function.source.line(line) for line in function.lines if line not in function.docstring))


def _beside_deletion(lines: list[str], edit: Edit) -> list[int]:
    """The line that followed the deleted text if that is in the same block, or else the line before it."""
    deleted = next(text for text in edit.old if text.strip())
    after = next((n for n in range(edit.lines.start, len(lines) + 1) if lines[n - 1].strip()), None)
    if after is not None and indentation(lines[after - 1]) >= indentation(deleted):
        return [after]
    return [next((n for n in range(min(edit.lines.start - 1, len(lines)), 0, -1) if lines[n - 1].strip()), 1)]


def _readers(statement: Function, found: dict[Function, Candidate]) -> list[Candidate]:
    """The candidates that ran a line with the name that a statement outside any function assigns to."""
    assigned = re.match(r"\s*(\w+)", statement.source.line(statement.first))
    if assigned is None or keyword.iskeyword(assigned[1]):
        return []
    name = re.compile(rf"\b{assigned[1]}\b")
    others = [each for function, each in found.items() if function.is_function]
    return [each for each in others if any(name.search(each.function.source.line(line)) for line in each.ran)]
