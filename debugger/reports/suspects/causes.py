"""Gives each failure its suspects, joins the failures that have the same first one, and shows that one as it ran.

Which function is first is known only when the whole suite has run, and noting every function's values in case it turns
out to be would slow every passing test. So the first few failed tests run again in a new process, in which only their
best candidates are followed. What that run shows is used only if the test fails there as it did at first.
"""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from langdebug.debugger.reports.rerunning import NarrowRun
from langdebug.debugger.reports.suspects.candidates import Candidate
from langdebug.debugger.reports.suspects.edits import Edits, edits_around
from langdebug.debugger.reports.suspects.functions import Function, Functions
from langdebug.debugger.reports.suspects.listing import listing_of, size_of
from langdebug.debugger.reports.suspects.notes import FailedTest, Focus, FollowedCall, RunNotes, Wanted
from langdebug.debugger.reports.suspects.ranking import Ranking
from langdebug.debugger.reports.suspects.words import words_in
from langdebug.protocol.replies.inspection import SourceLine
from langdebug.protocol.replies.testing import AlsoFailed, Failure, Rerun, ShownCall, Suspect

RunAgain = Callable[[dict[str, Focus]], Awaitable[NarrowRun]]

_MOST_SUSPECTS = 5
# More are followed than are shown, because the second run may change the order.
_MOST_FOLLOWED = 8
_MOST_RERUN = 3
# Another run is needed only if the one before brought a suspect to the top that it had not followed.
_MOST_RUNS = 2
_LONGEST_SUMMARY = 120
_MOST_OLD_LINES = 6
_MOST_TEST_LINES, _LINES_AFTER = 10, 5
_FEW_FIELDS = 2
# The second suspect is listed too, in what room is left, if its score is nearly that of the first.
_LISTED_BYTES = 2250
_BYTES_FOR_EACH = (2000, 1200)
_FEWEST_BYTES = 300
_NEARLY = 0.8
# These differ from run to run whatever the test does.
_ACCIDENTS = re.compile(r"0x[0-9a-f]+|pytest-\d+(/popen-gw\d+)?|\btmp\w{8}\b")


@dataclass
class Cause:
    """A failure with the notes of its test, which a failure has unless its process died or pytest made it up."""

    failure: Failure
    noted: FailedTest | None
    candidates: list[Candidate] = field(default_factory=list)
    # The same test's failure when it ran again, if that was like the first.
    again: FailedTest | None = None
    # The functions that were followed then.
    followed: list[Function] = field(default_factory=list)

    @property
    def wants_rerun(self) -> bool:
        if self.failure.rerun is None:
            return True
        first = [each.function for each in self.candidates[:1] if each.ran and each.function.is_function]
        return self.again is not None and any(each not in self.followed for each in first)

    def add(self, other: Failure) -> None:
        """Another test, and those that it stands for, have this cause too."""
        summary = summary_of(other)
        row = AlsoFailed(other.test, summary if summary != summary_of(self.failure) else None)
        # Each xdist worker meets the same error in collecting.
        self.failure.also += [row] * (row != AlsoFailed(self.failure.test))
        self.failure.also += [AlsoFailed(each.test, each.message or row.message) for each in other.also]


def summary_of(failure: Failure) -> str:
    raised = failure.exception
    return _first_line((raised.message or raised.type) if raised else failure.message or "")


async def with_suspects(
    causes: list[Cause], notes: RunNotes, started: float, run_again: RunAgain | None
) -> list[Cause]:
    """The causes that remain, each with `suspects`. `started` is when the first run began, as `time.time` gives it."""
    functions = Functions(notes.codes, started)
    places = [place for each in notes.failures for place in each.stack + each.ran[:1]]
    edits = await edits_around(os.path.dirname(places[0][0].path)) if places else Edits()
    ranking = Ranking(notes, functions, edits)
    for cause in causes:
        cause.candidates = ranking.rank(cause.noted) if cause.noted else []
    for _ in range(_MOST_RUNS):
        chosen = [each for each in _rerunnable(_joined(causes)) if each.wants_rerun]
        if not chosen or run_again is None:
            break
        await _run_again(chosen, ranking, run_again, functions)
        ranking = Ranking(notes, functions, edits)
        for cause in chosen:
            cause.candidates = ranking.rank(cause.noted) if cause.noted else []
    for first, *others in _joined(causes):
        for other in others:
            first.add(other.failure)
    causes = [first for first, *_ in _joined(causes)]
    for cause in causes:
        _fill_in(cause, ranking)
    return causes


def _rerunnable(groups: list[list[Cause]]) -> list[Cause]:
    """The first cause of each of the first few groups, with no test twice."""
    by_test: dict[str, Cause] = {}
    for cause, *_ in groups:
        if cause.noted is not None and cause.noted.phase != "collect" and cause.noted.stack + cause.noted.ran:
            by_test.setdefault(cause.noted.test, cause)
    return list(by_test.values())[:_MOST_RERUN]


def _joined(causes: list[Cause]) -> list[list[Cause]]:
    """Grouped by their first suspect, except where that has itself raised two types of exception."""
    groups: dict[object, list[Cause]] = {}
    raised: dict[Function, str] = {}
    for cause in causes:
        key: object = id(cause)
        if cause.candidates and cause.noted:
            function, kind = cause.candidates[0].function, cause.noted.type
            is_raiser = [code for code, _ in cause.noted.stack[-1:]] == [function.code]
            key = (function, kind) if is_raiser and raised.setdefault(function, kind) != kind else function
        groups.setdefault(key, []).append(cause)
    return list(groups.values())


def _focus(noted: FailedTest, candidates: list[Candidate], ranking: Ranking) -> Focus:
    wanted = []
    for candidate in candidates[:_MOST_FOLLOWED]:
        # The fourth power lets one very suspicious line outweigh many ordinary ones.
        weights = {line: weight**4 for line, weight in candidate.ran.items()}
        weights[candidate.line] = weights.get(candidate.line, 0) + 1 + sum(weights.values()) * bool(candidate.pointed)
        wanted += _wanted(candidate.function, weights)
    test, part = ranking.test_of(noted)
    statement = _wanted(test, dict.fromkeys(part, 1)) if test else []
    return Focus(wanted, statement[0] if statement else None, noted.marks)


def _wanted(function: Function, weights: dict[int, float]) -> list[Wanted]:
    code = function.code
    return [Wanted(code.path, code.name, code.first, list(weights.items()))] if code and code.is_function else []


async def _run_again(causes: list[Cause], ranking: Ranking, run_again: RunAgain, functions: Functions) -> None:
    """Notes each outcome and, where a test failed as it did at first, adds what this run has found to its notes."""
    run = await run_again(
        {each.noted.test: _focus(each.noted, each.candidates, ranking) for each in causes if each.noted}
    )
    functions.add(run.notes.codes)
    for number, cause in enumerate(causes):
        first, again = cause.noted, run.failure_of(cause.failure.test)
        rerun = cause.failure.rerun = Rerun("not_run", after=[each.failure.test for each in causes[:number]])
        cause.again = None
        if first is None or again is None:
            has_passed = run.has_passed(cause.failure.test)
            rerun.outcome = "passed" if has_passed else "timeout" if run.timed_out else "not_run"
        elif (first.phase, first.type, first.stack) != (again.phase, again.type, again.stack):
            rerun.outcome, rerun.message = "different", _first_line(f"{again.type}: {again.message}")
        else:
            rerun.outcome, cause.again = "same", again
            cause.followed = [each.function for each in cause.candidates[:_MOST_FOLLOWED]]
            first.makers, first.late = again.makers, again.late
            if first.is_partial:
                first.ran, first.is_partial = again.ran, again.is_partial
            lines = [_ACCIDENTS.sub("", each.message).partition("\n")[0] for each in (first, again)]
            rerun.message = _first_line(again.message) if lines[0] != lines[1] else None


def _fill_in(cause: Cause, ranking: Ranking) -> None:
    failure, again, best = cause.failure, cause.again, cause.candidates[:_MOST_SUSPECTS]
    if cause.noted is not None:
        _add_test_lines(failure, *ranking.test_of(cause.noted))
    failure.suspects = [_suspect(each, most_reasons=1 if number else 3) for number, each in enumerate(best)]
    calls = {(each.path, each.name, each.first): each for each in (again.followed if again else ())}
    room, told = _LISTED_BYTES, dict[str, str]()
    for candidate, suspect, most in zip(best, failure.suspects, _BYTES_FOR_EACH, strict=False):
        if room < _FEWEST_BYTES or candidate.score < _NEARLY * best[0].score:
            break
        if candidate is not best[0] and _is_around(candidate, best[0]):
            break
        code = candidate.function.code
        call = calls.get((code.path, code.name, code.first)) if code else None
        if candidate is not best[0] and call and all(each.line != candidate.line for each in call.lines):
            break  # It is suspected for another call than this one.
        suspect.listing = listing_of(candidate, call, min(room, most))
        suspect.call = _shown_call(call, candidate) if call else None
        if suspect.call and call and cause.noted and not told:
            told = suspect.call.unmentioned = _unmentioned(call, candidate.function, ranking.words_of(cause.noted))
        room -= size_of(suspect.listing)
    if again is not None and failure.no_calls and not again.no_calls:
        failure.calls, failure.earlier_calls, failure.no_calls = again.calls, again.earlier_calls, None
        failure.calls_from_rerun = True


def _add_test_lines(failure: Failure, test: Function | None, part: range) -> None:
    """What the test did since its last passed check is what a reader would open its file for."""
    context = failure.context
    if test is None or context is None:
        return
    numbers = [n for n in part if n >= test.body and n not in test.docstring and test.source.line(n).strip()]
    lines = [SourceLine(n, test.source.line(n).rstrip()) for n in numbers]
    if context.file == test.file and context.line and context.line in part:
        lines = [row for row in lines if -_LINES_AFTER <= context.line - row.line <= _MOST_TEST_LINES]
        context.lines = sorted({row.line: row for row in (*lines, *context.lines)}.values(), key=lambda row: row.line)
    elif len(lines) > 1:  # The stack has a single line already.
        failure.test_lines = lines[-_MOST_TEST_LINES:]


def _is_around(outer: Candidate, inner: Candidate) -> bool:
    """Then its listing would repeat the inner one's."""
    return outer.function.path == inner.function.path and outer.line in inner.function.lines


def _suspect(candidate: Candidate, most_reasons: int) -> Suspect:
    function, evidence = candidate.function, candidate.evidence(most_reasons)
    source = function.source.line(candidate.line).strip()
    suspect = Suspect(function.file, function.name, candidate.line, evidence, _first_line(source) or None)
    if candidate.edit is not None:
        old = [text.strip() for text in candidate.edit.old if text.strip()]
        suspect.was = old[:_MOST_OLD_LINES]
        suspect.cut = {"was": len(old) - _MOST_OLD_LINES} if len(old) > _MOST_OLD_LINES else {}
    return suspect


def _unmentioned(call: FollowedCall, function: Function, test_words: frozenset[str]) -> dict[str, str]:
    if "…" not in call.args.get("self", ""):  # The call shows them all.
        return {}
    unmentioned = {name: text for name, text in call.fields.items() if not function.mentions(name, function.lines)}
    # Of many, only those that the test speaks of are likely to matter.
    if len(unmentioned) > _FEW_FIELDS:
        unmentioned = {name: text for name, text in unmentioned.items() if words_in(name) & test_words}
    return dict(list(unmentioned.items())[:_FEW_FIELDS])


def _shown_call(call: FollowedCall, candidate: Candidate) -> ShownCall:
    diverged = any(each.line not in candidate.ran for each in call.lines)
    outcome = call.returned, call.raised, call.yielded, call.more_yielded
    return ShownCall(call.number, call.of or None, call.args, *outcome, partial=call.is_cut, diverged=diverged)


def _first_line(text: str) -> str:
    line = text.partition("\n")[0]
    return line if len(line) <= _LONGEST_SUMMARY else line[:_LONGEST_SUMMARY] + "…"
