"""The report of `lang test` as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.runners import LoggedCall
from langdebug.protocol.replies.testing import Failure
from langdebug.protocol.text import states, testing
from langdebug.protocol.text.parts import generic, indented, rows, section, take_cut, words
from langdebug.protocol.text.reports import scene, snapshot
from langdebug.protocol.text.suspects import suspects_text
from langdebug.protocol.wire import Json

_FEW_CALLS = 5
_OF_CALLS = ("calls", "earlier_calls", "no_calls")


def tests(fields: Json) -> Iterator[str]:
    for name in ("type", "cmd"):
        fields.pop(name, None)
    code, counts = fields.pop("exit_code", None), testing.counts_text(fields.pop("counts", {}))
    ending = "then it was stopped" if "hang" in fields else code not in (0, 1) and f"pytest exited with {code}"
    yield words(counts or "no test finished", ending, between="; ")
    yield from rows(fields, "failures", _failure)
    for name in ("hang", "crash"):
        if stop := fields.pop(name, None):
            stop = {**stop, "cut": dict(stop.get("cut", {}))}
            yield ""
            yield from snapshot(stop)
            yield from generic(stop)
    yield from states.news(fields)


def _failure(row: Json) -> Iterator[str]:
    failure = read(row, Failure)
    label = f"FAILED {testing.take_name(row)}"
    others = list(rows(row, "also", _also, "tests"))
    for name in ("suspects", "rerun", "calls_from_rerun", *(() if _wants_calls(failure) else _OF_CALLS)):
        row.pop(name, None)
    yield ""
    if message := row.pop("message", None):
        yield label
        yield from indented([message])
    else:
        yield from scene(row, label)
    yield from suspects_text(failure.suspects or [], failure.rerun)
    if (missing := take_cut(row, "suspects")) and "fields" not in row.get("cut", {}):
        yield f"… {missing} more suspects"
    yield from section("same cause", others)
    if take_cut(row, "fields"):
        yield "… its details were cut; run this test alone for them"
    yield from generic(row)


def _wants_calls(failure: Failure) -> bool:
    """Beside a suspect's values, the last calls say more only if they are a short and whole story with other calls."""
    if not failure.suspects or failure.suspects[0].call is None:
        return True
    calls = list(_all_calls(failure.calls))
    is_whole = not failure.earlier_calls and not any(each.more_calls for each in calls)
    return is_whole and 1 < len(calls) <= _FEW_CALLS


def _all_calls(calls: list[LoggedCall]) -> Iterator[LoggedCall]:
    for call in calls:
        yield call
        yield from _all_calls(call.calls)


def _also(row: Json) -> Iterator[str]:
    yield words(row.get("test"), row.get("message"), between=": ")
