"""The fields that a state has under pytest, as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.runners import LoggedCall
from langdebug.protocol.replies.testing import ShownCall
from langdebug.protocol.text.parts import indented, more, own_copy, rows, section, words
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.wire import Json

# As pytest orders them. Plugins add others.
_OUTCOMES = ("failed", "error", "passed", "skipped", "deselected", "xfailed", "xpassed")
_SHORT = 30


def take_name(fields: Json) -> str:
    phase = fields.pop("phase", None)
    return words(fields.pop("test", None), phase in ("setup", "teardown", "collect") and f"(in {phase})")


def counts_text(counts: Json) -> str:
    names = [*(name for name in _OUTCOMES if name in counts), *(name for name in counts if name not in _OUTCOMES)]
    return ", ".join(f"{counts[name]} {name}{'s' * (name == 'error' and counts[name] != 1)}" for name in names)


def progress(fields: Json) -> Iterator[str]:
    tests = fields.pop("tests", None) or {}
    running = ", ".join(tests.get("running", ()))
    if shown := words(counts_text(tests.get("counts", {})), running and f"running {running}", between="; "):
        yield f"tests: {shown}"
    yield from rows(fields, "test_failures", lambda row: section(take_name(row), [row.get("message", "")]), "failures")


def evidence(fields: Json) -> Iterator[str]:
    """The test's last calls, and what pytest captured."""
    earlier = [f"… {number} earlier calls" for number in [fields.pop("earlier_calls", 0)] if number]
    yield from section("last calls", [*earlier, *rows(fields, "calls", _call)])
    if why := fields.pop("no_calls", None):
        yield f"last calls: unknown, because {why}"
    captured = own_copy(fields.pop("captured", None) or {})
    for name in [name for name in captured if name != "cut"]:
        missing = captured.get("cut", {}).get(name)
        before = [f"… {missing} earlier bytes"] if missing else []
        yield from section(f"captured {name}", [*before, captured[name].removesuffix("\n")])


def outcome_text(call: LoggedCall | ShownCall) -> str:
    """What follows a call's arguments: what it yielded, and how it ended."""
    yielded = ", ".join([*call.yielded, *([f"… +{call.more_yielded}"] if call.more_yielded else [])])
    ending = " raised" * call.raised if call.returned is None else f" -> {call.returned}"
    return f" yielded {yielded}{',' * bool(ending)}{ending}" if yielded else ending


def _call(row: Json, callers_args: Json | None = None) -> Iterator[str]:
    """A long argument that reads the same in the caller's row is only named."""
    args, known = row.get("args", {}), callers_args or {}
    shown = [
        name if known.get(name) == text and len(text) > _SHORT else f"{name}={text}" for name, text in args.items()
    ]
    arguments = ", ".join([*shown, *more(row, "args")])
    outcome = outcome_text(read(row, LoggedCall))
    yield one_line(f"{row.get('function')}({arguments}){outcome}  {row.get('file')}:{row.get('line')}")
    yield from indented(rows(row, "calls", lambda inner: _call(inner, args)))
    if row.get("more_calls"):
        yield from indented([f"… {row['more_calls']} more calls"])
