"""Ranks the functions that may hold the fault behind a failed test.

Each function that the test ran gets a few signals, each from 0 to 1, and its score is their weighted sum:

- spectrum: its most suspicious line, by Ochiai's formula. A line is suspicious if failing tests run it and passing ones
  do not. With one test alone this says little, and the others decide.
- whole: the same for its least suspicious line, which is high if passing tests seldom call the function at all.
- words: what its name and the lines that ran have in common with the test's name and with the statements that failed.
- stack: how near it is to where the exception was raised.
- broke: whether one of its own operations raised it. A `raise` statement more often reports another function's fault.
- flow: whether it made the wrong value, which only a second run can tell.
- during: whether it was called after the test's last passed check, which also takes a second run.
- attribute: whether it should have set the attribute that was missing.
- ignored: whether the test gives it an argument by name, which none of its lines that ran names.
- late: how shortly before the failure it last came to a new line.
- decides: whether it ran a condition or a loop. A function that only passes a call on is seldom at fault.
- getter: whether it only returned an attribute. That counts in its favour, because its name is in many tests.
- edit: whether it has changed since the last commit, and the test ran the change. See `edited.py`.

The weights are round numbers on purpose. Finer ones would fit the few bugs that they were tried on, and no others.
"""

import math
import re
from collections import Counter, defaultdict
from itertools import chain, count, islice
from pathlib import PurePath

from langdebug.debugger.reports.suspects.candidates import Candidate, Candidates
from langdebug.debugger.reports.suspects.edited import add_edits
from langdebug.debugger.reports.suspects.edits import Edits
from langdebug.debugger.reports.suspects.functions import Function, Functions
from langdebug.debugger.reports.suspects.notes import FailedTest, Place, RunNotes
from langdebug.debugger.reports.suspects.words import failing_part, overlaps, spellings, words_in
from langdebug.protocol.rules.source_text import indentation
from langdebug.protocol.rules.testing import COMMON_LINE_TESTS, is_assertion_helper

_WORDS_NAMED = 3
_MOST_RELATED = 12
_DECISIONS = ("if ", "elif ", "for ", "async for ", "while ", "match ")
_GETTER = re.compile(r"\s*return self\.\w+\s*")
_KEYWORD = re.compile(r"(?<=[(,\s])([a-z]\w*)=(?!=)")
_NO_ATTRIBUTE = re.compile(r"'(\w+)' object has no attribute '(\w+)'")


class Ranking:
    """What the failures of one run share."""

    def __init__(self, notes: RunNotes, functions: Functions, edits: Edits) -> None:
        self._notes = notes
        self._functions = functions
        self._edits = edits
        # For each line, the failed tests that ran it.
        self._failing: dict[Place, list[FailedTest]] = defaultdict(list)
        covered = {each.test: each for each in reversed(notes.failures) if each.ran}
        for failure in reversed(covered.values()):
            for place in failure.ran:
                self._failing[place].append(failure)
        self._failed_tests = len(covered) or 1
        self._parts: dict[tuple[Function, int], range] = {}

    def rank(self, failure: FailedTest) -> list[Candidate]:
        """All candidates, best first."""
        found = self._candidates(failure)
        related = self._add_spectrum(found, failure)
        add_edits(found, failure, self._functions, self._edits)
        checking = self._checking(failure)
        found = {function: each for function, each in found.items() if _may_be_faulty(each, checking)}
        # A test may stand in one file with what it tests.
        found = {function: each for function, each in found.items() if not function.is_test} or {
            function: each for function, each in found.items() if function is not self.test_of(failure)[0]
        }
        self._add_words(found, related)
        self._add_stack(found, failure)
        self._add_flow(found, failure)
        self._add_course(found, failure)
        self._add_ignored(found, failure)
        return sorted(found.values(), key=lambda each: (-each.score, -len(each.ran), each.function.file, each.line))

    def test_of(self, failure: FailedTest) -> tuple[Function | None, range]:
        """The test's own function, or its fixture, and its lines from its last passed check to the one that failed."""
        places = [place for place in failure.stack if place[0].is_test]
        if not places:
            return None, range(0)
        name = failure.test.partition("[")[0].rpartition("::")[2]
        code, line = next((place for place in places if place[0].name == name), places[0])
        test = self._functions.of(code)
        if (test, line) not in self._parts:
            self._parts[test, line] = failing_part(test, line)
        return test, self._parts[test, line]

    def _candidates(self, failure: FailedTest) -> Candidates:
        found: Candidates = {}
        for code, line in (*failure.ran, *failure.stack, *failure.causes):
            function = self._functions.of(code)
            if function not in found:
                found[function] = Candidate(function)
            found[function].ran[line] = 0
        for code, line in failure.stack:  # It is a candidate even if it is no function.
            found[self._functions.of(code)].pointed["stack"] = line
        return found

    def _checking(self, failure: FailedTest) -> set[Function]:
        """The functions in the file of an assertion helper that it called to report this failure."""
        stack = [self._functions.of(code) for code, _ in failure.stack] if failure.type == "AssertionError" else []
        first = next((at for at, each in enumerate(stack) if _is_checker(each)), len(stack))
        return {each for each in stack[first:] if each.path == stack[first].path}

    def _add_spectrum(self, found: Candidates, failure: FailedTest) -> list[FailedTest]:
        """Gives this failure and those that seem to have its cause, because they ran its most suspicious line."""
        test, part = self.test_of(failure)
        # What ran before the test's last passed check has in effect run in one more passing test.
        starts = (at for at, (code, line) in enumerate(failure.ran) if test and code == test.code and line in part)
        passed_lines = next(starts, 0) if test and part.start > test.first else 0
        symptom = self._raise_statements(failure)
        best: dict[Function, tuple[float, Place]] = {}
        for at, place in enumerate(failure.ran):
            function, failing = self._functions.of(place[0]), len(self._failing[place]) or 1
            passing = self._notes.passing[place] + (at < passed_lines)
            ochiai = 0 if place in symptom else failing / math.sqrt(self._failed_tests * (failing + passing))
            found[function].ran[place[1]] = max(ochiai, found[function].ran[place[1]])
            if ochiai > best.get(function, (0, place))[0]:
                best[function] = ochiai, place
        tested = [pair for function, pair in best.items() if not function.is_test]
        most, telling = max(tested, key=lambda pair: pair[0], default=(1, None))
        for function, (ochiai, place) in best.items():
            # A line is pointed to only if the function's other lines are less suspicious.
            line = place[1] if any(0 < each < ochiai for each in found[function].ran.values()) else None
            found[function].note("spectrum", min(ochiai / most, 1), self._coverage_text(place, line), line)
            found[function].note("whole", min(min(found[function].ran.values()) / most, 1))
        others = (each for each in self._failing[telling] if each is not failure) if telling else ()
        return [failure, *islice(others, _MOST_RELATED)]

    def _raise_statements(self, failure: FailedTest) -> set[Place]:
        """No passing test runs the statement that raised the failure, but that is the symptom and says nothing more."""
        places = set()
        for code, line in failure.stack + failure.causes:
            text = self._functions.of(code).source.line
            if text(line).lstrip().startswith("raise "):
                end = next(n for n in count(line + 1) if indentation(text(n)) <= indentation(text(line)))
                places |= {(code, number) for number in range(line, end)}
        return places

    def _coverage_text(self, place: Place, line: int | None) -> str | None:
        """None where so many passing tests ran the line that it is no evidence."""
        passing, passed = self._notes.passing[place], len(self._notes.passed)
        if not self._notes.passing or passing >= COMMON_LINE_TESTS or 2 * passing > passed:
            return None
        what, failing = f"line {line}" if line else "it", len(self._failing[place])
        tests = f"{failing} of {self._failed_tests} failing tests" if self._failed_tests > 1 else "this test"
        return f"{what} ran in {tests} and {passing or 'none'} of {passed} passing"

    def _add_words(self, found: Candidates, failures: list[FailedTest]) -> None:
        """A word counts by the share of these failures that have it."""
        titles = {each: words_in(f"{PurePath(each.file).stem} {each.name.replace('<locals>', '')}") for each in found}
        lines = {function: map(function.source.line, each.ran or function.lines) for function, each in found.items()}
        code = {function: words_in(function.name).union(*map(words_in, lines[function])) for function in found}
        weights: dict[Function, Counter[str]] = {function: Counter() for function in found}
        for texts, wanted in zip((titles, code, code), zip(*map(self._texts_of, failures), strict=True), strict=True):
            shares = {word: n / len(failures) for word, n in Counter(chain(*map(words_in, wanted))).items()}
            for function, shared in overlaps(shares, texts).items():
                weights[function].update(shared)
        own, spelled = self.words_of(failures[0]), spellings(" ".join(self._texts_of(failures[0])))
        for function, candidate in found.items():
            rarest = sorted(own & weights[function].keys(), key=lambda word: (-weights[function][word], word))
            reason = (
                f"shares with the test: {', '.join(spelled[word] for word in rarest[:_WORDS_NAMED])}"
                if rarest
                else None
            )
            candidate.note("words", math.fsum(weights[function].values()) / 3, reason)
            for number in candidate.ran:  # Among lines that are otherwise alike, one with such words comes first.
                candidate.ran[number] += 0.01 * len(words_in(function.source.line(number)).intersection(rarest))

    def words_of(self, failure: FailedTest) -> frozenset[str]:
        return words_in(" ".join(self._texts_of(failure)))

    def _texts_of(self, failure: FailedTest) -> tuple[str, str, str]:
        """The test's file, class and name, its name alone, and the part that failed."""
        path, _, parameters = failure.test.partition("[")
        file, *names = path.split("::")
        test, part = self.test_of(failure)
        statements = " ".join(map(test.source.line, part)) if test else ""
        return " ".join([PurePath(file).stem, *names]), "".join(names[-1:]), f"{statements} {parameters}"

    def _add_stack(self, found: Candidates, failure: FailedTest) -> None:
        places = [(self._functions.of(code), line) for code, line in reversed(failure.stack + failure.causes)]
        places = [(function, line) for function, line in places if function in found]
        for depth, (function, line) in reversed(list(enumerate(places))):
            reason = "the exception came through it" if depth else "the exception came from it"
            found[function].note("stack", 1 / (1 + depth), reason, line)
            if not depth and not function.source.line(line).lstrip().startswith(("raise ", "assert ")):
                found[function].note("broke", 1)

    def _add_course(self, found: Candidates, failure: FailedTest) -> None:
        for at, (code, line) in enumerate(failure.ran):
            if candidate := found.get(self._functions.of(code)):
                candidate.note("late", at / len(failure.ran))
                if candidate.function.source.line(line).lstrip().startswith(_DECISIONS):
                    candidate.note("decides", 1)
        for function, candidate in found.items():
            if all(_GETTER.fullmatch(function.source.line(line)) for line in candidate.ran):
                candidate.note("getter", 1)

    def _add_ignored(self, found: Candidates, failure: FailedTest) -> None:
        statements = self._texts_of(failure)[2]
        keywords = _KEYWORD.findall(statements)
        for function, candidate in found.items() if keywords else ():
            header, ran = range(function.first, function.body), [n for n in candidate.ran if n >= function.body]
            # One that the exception cut short may only not have come to it.
            if ran and "stack" not in candidate.pointed and _is_called_in(function, statements):
                for name in keywords:
                    if function.mentions(name, header) and not function.mentions(name, ran):
                        candidate.note("ignored", 1, f"the test passes `{name}`, and no line that ran names it")

    def _add_flow(self, found: Candidates, failure: FailedTest) -> None:
        for function in {self._functions.of(code) for code in failure.late} & found.keys():
            found[function].note("during", 1)
        for depth, ((code, line), result) in reversed(list(enumerate(failure.makers))):
            if candidate := found.get(self._functions.of(code)):
                candidate.note("flow", 1 / (1 + depth), f"it {'also' if depth else 'first'} returned {result}", line)
        missing = _NO_ATTRIBUTE.match(failure.message)
        failing_line = "".join(self._functions.of(code).source.line(line) for code, line in failure.stack[-1:])
        if missing and f".{missing[2]}(" not in failing_line:  # A method is defined, and not set.
            kind, attribute = missing.groups()
            for function, candidate in found.items():
                *_, owner, name = "", *function.name.split(".")
                # Any two of three: it is a constructor, it is of that class, and it names the attribute.
                hints = (name == "__init__") + (owner == kind)
                if hints == 2 or (
                    hints and function.mentions(attribute, function.lines) and not candidate.pointed.get("stack")
                ):
                    candidate.note("attribute", 1, f"it may have had to set `{attribute}`")


def _may_be_faulty(candidate: Candidate, checking: set[Function]) -> bool:
    """A module's or class's body is too large a suspect, and an assertion helper only reports, unless more is known."""
    function = candidate.function
    if candidate.edit is not None:
        return True
    if not function.is_function:
        return "stack" in candidate.pointed
    return function not in checking and not _is_checker(function)


def _is_called_in(function: Function, text: str) -> bool:
    return f"{function.name.removesuffix('.__init__').rpartition('.')[2]}(" in text


def _is_checker(function: Function) -> bool:
    return is_assertion_helper(function.name.rpartition(".")[2], function.path)
