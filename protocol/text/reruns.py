"""Pollution and flakiness as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.recordings import Difference, DifferenceSide
from langdebug.protocol.replies.reruns import Flaky, LeftChanged, Pollution, Repeats, SourcePlace
from langdebug.protocol.text.parts import count, indented, more, place, words
from langdebug.protocol.text.safety import one_line


def pollution_text(found: Pollution) -> Iterator[str]:
    earlier = count(found.earlier, "earlier test")
    if found.polluter is not None:
        yield f"It passes alone, and fails after {one_line(found.polluter)}."
        yield from _cause(found)
    elif found.outcome == "several":
        yield f"It passes alone, and fails after the {earlier}. No single one of them was found to cause that."
    elif found.outcome == "not_repeated":
        order = f", and after the same {earlier} too" if found.earlier else ""
        yield f"It passed when run again alone{order}. It may be flaky: `--repeat 20` looks into that."
    else:
        yield f"It passes alone. The search among the {earlier} ran out of time; `--rerun-seconds` gives it more."


def _cause(found: Pollution) -> Iterator[str]:
    if found.cause is not None:
        yield f"That test leaves {one_line(_change(found.cause))}. With that put back, this one passes."
        if not found.stack:
            yield "No line of the project was seen to change it."
        for number, row in enumerate(found.stack):
            yield f"  {'called from' if number else 'changed at'} {_place(row)}"
    elif found.suspected:
        ending = "time ran out" if found.outcome == "timeout" else "putting back one at a time did not help"
        yield f"These are suspected, because that test leaves them changed, but {ending}:"
        yield from indented([_change(each) for each in found.suspected])
    else:
        yield "No change was seen in modules, fixtures or the environment. Look at files, databases and imports."


def _change(change: LeftChanged) -> str:
    if change.new is None:
        return f"{change.path} removed (it was {change.old})"
    return f"{change.path} = {change.new} ({'it did not exist' if change.old is None else f'it was {change.old}'})"


def _place(row: SourcePlace | DifferenceSide) -> str:
    return words(place(row), row.source, between=": ")


def repeats_text(repeats: Repeats) -> Iterator[str]:
    yield ""
    total = len(repeats.flaky) + repeats.cut.get("flaky", 0)
    found = f"{count(total, 'test')} both passed and failed" if total else "no outcome varied"
    yield words(f"In {count(repeats.runs, 'run')}, {found}", repeats.stopped, between="; ") + "."
    for flaky in repeats.flaky:
        yield ""
        share = f"failed {flaky.failed} of {flaky.passed + flaky.failed} runs"
        yield words(f"FLAKY {flaky.test}", share, flaky.message, between=": ")
        yield from indented([*_partings(flaky), *_seeds(flaky)] if flaky.looked_into else [])
    yield from more(repeats.cut, "flaky", "tests")


def _partings(flaky: Flaky) -> Iterator[str]:
    if flaky.difference is None:
        yield "Where a passing and a failing run part was not found."
    for found in filter(None, (flaky.difference, flaky.branch)):
        yield from _parting(found, "first" if found is flaky.difference else "then")


def _parting(found: Difference, when: str) -> Iterator[str]:
    failing, passing = found.this, found.other
    if found.kind == "value" and failing and passing:
        yield f"The runs {when} differ at {_place(failing)}"
        yield from indented([f"failing: {found.expr} = {failing.value}", f"passing: {found.expr} = {passing.value}"])
    # That only the failing run raises at its assertion is no news beside a value.
    elif when == "first" or not (failing and failing.event == "raise"):
        yield words(f"The runs {when} take different ways", found.after and f"after {_place(found.after)}")
        for name, side in (("failing", failing), ("passing", passing)):
            yield f"  {name}: " + (words(side.event and f"{side.event} at", _place(side)) if side else "it has ended")


def _seeds(flaky: Flaky) -> Iterator[str]:
    for outcome, seed in (("fails", flaky.failing_seed), ("passes", flaky.passing_seed)):
        if seed is not None:
            yield f"It {outcome} alone with `--repeat-seed {seed}`, which sets PYTHONHASHSEED and seeds `random`."
    if flaky.failing_seed is None:
        yield "No seed was found that makes it fail. Timing, the clock or another test may decide."
