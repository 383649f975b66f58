"""The fields that a state has under a test runner, as text."""

from collections.abc import Iterator, Mapping

from langdebug.protocol.replies.runners import Captured, LoggedCall, RunnerFields
from langdebug.protocol.replies.testing import ShownCall
from langdebug.protocol.text.parts import earlier, indented, more, rows, section, words
from langdebug.protocol.text.safety import one_line

# As pytest orders them. Plugins add others.
_OUTCOMES = ("failed", "error", "passed", "skipped", "deselected", "xfailed", "xpassed")
_SHORT = 30
_LONGEST_YIELDS = 240


def name(test: str | None, phase: str | None) -> str:
    """The test, and its phase unless that is the call itself."""
    return words(test, phase in ("setup", "teardown", "collect") and f"(in {phase})")


def counts_text(counts: Mapping[str, int]) -> str:
    """`2 failed, 1 error, 7 passed`."""
    known = [*(each for each in _OUTCOMES if each in counts), *(each for each in counts if each not in _OUTCOMES)]
    return ", ".join(f"{counts[each]} {each}{'s' * (each == 'error' and counts[each] != 1)}" for each in known)


def progress(shown: RunnerFields) -> Iterator[str]:
    """How far the run has got, and its failures so far."""
    if tests := shown.tests:
        running = ", ".join(tests.running)
        if summary := words(counts_text(tests.counts), running and f"running {running}", between="; "):
            yield f"tests: {summary}"
    yield from rows(shown.test_failures, lambda row: section(name(row.test, row.phase), [row.message]))
    yield from more(shown.cut, "test_failures", "failures")


def evidence(shown: RunnerFields) -> Iterator[str]:
    """The test's last calls, and what pytest captured."""
    calls = rows(shown.calls, _call)
    yield from section("last calls", earlier(shown.earlier_calls, "calls"), calls, more(shown.cut, "calls"))
    if shown.no_calls:
        yield f"last calls: unknown, because {shown.no_calls}"
    captured = shown.captured or Captured()
    for stream, text in (("stdout", captured.stdout), ("stderr", captured.stderr), ("log", captured.log)):
        if text:
            before = earlier(captured.cut.get(stream, 0), "bytes")
            yield from section(f"captured {stream}", before, [text.removesuffix("\n")])


def outcome_text(call: LoggedCall | ShownCall) -> str:
    """What follows a call's arguments: what it yielded, and how it ended."""
    shown = call.yielded[:1] if sum(map(len, call.yielded)) > _LONGEST_YIELDS else call.yielded
    missing = call.more_yielded + len(call.yielded) - len(shown)
    yielded = ", ".join([*shown, *([f"… +{missing}"] if missing else [])])
    ending = " raised" * call.raised if call.returned is None else f" -> {call.returned}"
    return f" yielded {yielded}{',' * bool(ending)}{ending}" if yielded else ending


def _call(call: LoggedCall, caller: LoggedCall | None = None) -> Iterator[str]:
    """A long argument that reads the same in the caller's row is only named."""
    known = caller.args if caller else {}
    shown = [
        key if known.get(key) == text and len(text) > _SHORT else f"{key}={text}" for key, text in call.args.items()
    ]
    arguments = ", ".join([*shown, *more(call.cut, "args")])
    yield one_line(f"{call.function}({arguments}){outcome_text(call)}  {call.file}:{call.line}")
    yield from indented(rows(call.calls, lambda inner: _call(inner, call)))
    if call.more_calls:
        yield from indented([f"… {call.more_calls} more calls"])
