"""The report of `lang test` as text."""

import re
from collections.abc import Iterator

from msgspec import UNSET

from langdebug.protocol.replies.base import recast
from langdebug.protocol.replies.reports import Scene
from langdebug.protocol.replies.runners import LoggedCall
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.testing import Failure, TestReport
from langdebug.protocol.text import states, testing
from langdebug.protocol.text.generic import other_cuts
from langdebug.protocol.text.parts import count, indented, more, rows, section, words
from langdebug.protocol.text.renderer import shows
from langdebug.protocol.text.reports import scene, snapshot
from langdebug.protocol.text.reruns import pollution_text, repeats_text
from langdebug.protocol.text.results.inspection import listing
from langdebug.protocol.text.suspects import suspects_text

_MOST_NAMED = 5
_FEW_CALLS = 5
_SHORT_CALLS = 200
_SAYS_NOTHING = re.compile(
    r"self=\w*Test\w*\((… \+\d+)?\)|\w+=ExceptionInfo\(_excinfo=None.*|(\w+)=<(module '|function .*\.)\2'?>"
)


@shows(TestReport)
def tests(report: TestReport) -> Iterator[str]:
    code = report.exit_code
    is_odd = code not in (0, 1) or (code and not report.failures)
    ending = "then it was stopped" if report.hang else is_odd and f"{report.runner} exited with {code}"
    runner = report.runner in ("Django", "unittest") and f"run by {report.runner}"
    yield words(testing.counts_text(report.counts) or "no test finished", ending or runner, between="; ")
    yield from states.unfollowed(report.unfollowed)
    yield from rows(report.failures, _failure)
    yield from more(report.cut, "failures")
    yield from repeats_text(report.repeats) if report.repeats else ()
    for stop in filter(None, (report.hang, report.crash)):
        yield ""
        yield from snapshot.lines(stop)
        yield from other_cuts(stop.cut)
    news, report.warnings = recast(report, ProgramState), []
    yield from states.news(news)


def _failure(failure: Failure) -> Iterator[str]:
    label = f"FAILED {testing.name(failure.test, failure.phase)}"
    yield ""
    if failure.message:
        yield label
        yield from indented([failure.message])
    else:
        stop = recast(failure, Scene)
        if not _wants_calls(failure):
            stop.calls, stop.earlier_calls, stop.no_calls = [], 0, None
        if failure.suspects and failure.suspects[0].call:
            _drop_far_locals(stop)
        _drop_the_runners_own(stop)
        yield from scene(stop, label, names_test=False)
        yield from section("in the test", listing(failure.test_lines, None), more(failure.cut, "test_lines", "lines"))
    if failure.pollution is not None:
        yield from pollution_text(failure.pollution)
    if failure.pollution is None or failure.pollution.cause is None:  # Beside a proven cause, suspects only mislead.
        yield from suspects_text(failure.suspects or [], None if failure.pollution else failure.rerun)
    is_brief, more_suspects = failure.cut.pop("fields", 0), more(failure.cut, "suspects")
    yield from [] if is_brief else more_suspects
    others = [words(each.test, each.message, between=": ") for each in failure.also[:_MOST_NAMED]]
    unnamed = len(failure.also) - len(others) + failure.cut.pop("also", 0)
    yield from section("same cause", others, [f"… {count(unnamed, 'more test')}"] if unnamed else [])
    if is_brief:
        yield "… its details were cut; run this test alone for them"
    yield from other_cuts(failure.cut)


def _drop_far_locals(stop: Scene) -> None:
    """Beside a suspect's values, only the locals of the two innermost frames and of the test are worth their room."""
    for frame in [each for each in stop.call_stack or () if not each.library][2:]:
        if not frame.function.startswith("test"):
            frame.locals, frame.cut = UNSET, {}


def _drop_the_runners_own(stop: Scene) -> None:
    """What a test runner keeps for itself says nothing of the failure."""
    if stop.exception and stop.exception.attributes:
        stop.exception.attributes.pop("pytrace", None)
    for variables in (stop.locals, *(frame.locals for frame in stop.call_stack or ())):
        for name, text in list((variables or {}).items()):
            if variables and _SAYS_NOTHING.fullmatch(f"{name}={text}"):
                del variables[name]


def _wants_calls(failure: Failure) -> bool:
    """Beside a suspect's values, the last calls say more only if they are a short and whole story with other calls."""
    if not failure.suspects or failure.suspects[0].call is None:
        return True
    calls = list(_all_calls(failure.calls))
    is_whole = not failure.earlier_calls and not any(each.more_calls for each in calls)
    is_short = sum(len(text) for each in calls for text in each.args.values()) <= _SHORT_CALLS
    return is_whole and is_short and 1 < len(calls) <= _FEW_CALLS


def _all_calls(calls: list[LoggedCall]) -> Iterator[LoggedCall]:
    for call in calls:
        yield call
        yield from _all_calls(call.calls)
