"""Chains as text. A step reads as a sentence: this name had this value, because of this line."""

from collections.abc import Iterator, Sequence

from langdebug.protocol.replies.origins import Step
from langdebug.protocol.replies.recordings import NotRun
from langdebug.protocol.text.parts import count, indented, more, section, words

_ENDS = {
    "literal": "a literal",
    "input": "an input",
    "default": "a default",
    "library": "a library call",
    "unknown": "cannot go further",
}
_TITLES = {"use": "named", "raise": "raised", "exit": "left", "not_run": "not run", "not_called": "not called"}


def chain_lines(steps: Sequence[Step], hides_first_source: bool = False) -> Iterator[str]:
    """`hides_first_source` is for a report that has just listed the first step's line, and needs no more of it."""
    for number, step in enumerate(steps):
        said = [(each.expr, each.value) for each in steps[number : number + 2]]
        if hides_first_source and not number and said[1:] == said[:1] and not step.note:
            continue
        if step.skipped:
            yield f"… {count(step.skipped, 'more step')}"
        where = f"at {step.file}:{step.line} in {step.function}"
        source = None if hides_first_source and not number else step.source
        end = f"[{_ENDS[step.end]}]" if step.end in _ENDS else None
        yield words(_subject(step), words(where, source, between=": "), not step.note and end, between="  ")
        values = [f"{name} = {text}" for name, text in step.values.items() if (name, text) not in said]
        note = step.note and words(step.note, end)
        details = words(words(*values, step.when and f"as {step.when}", between="; "), note, between="  ")
        yield from indented(filter(None, [details]))


def _subject(step: Step) -> str:
    if step.expr is None:
        return _TITLES.get(step.kind, step.kind)
    if step.value is None:
        return f"{step.expr} (not recorded)"
    if step.kind in ("branch", "raise") and step.value in ("True", "False"):
        return f"{step.expr} was {step.value.lower()}"
    return f"{step.expr} = {step.value}"


def not_run(reply: NotRun) -> Iterator[str]:
    outcome = f"ran, last at position {reply.position}" if reply.ran else "did not run"
    yield words(f"{reply.file}:{reply.line} {outcome}:", reply.source)
    yield from section("because", chain_lines(reply.chain), more(reply.cut, "chain", "steps"))
    if reply.incomplete:
        yield words("incomplete:", reply.incomplete)
