"""The results that a viewer draws, as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.overviews import CallSpan, Covered, PrintedReply, TimelineReply, TrailReply
from langdebug.protocol.text.parts import more, section, words
from langdebug.protocol.text.renderer import shows
from langdebug.protocol.text.safety import one_line


@shows(TimelineReply)
def _timeline(reply: TimelineReply) -> Iterator[str]:
    crash = reply.crash is not None and f"crash at @{reply.crash}"
    yield words(f"@{reply.start} to @{reply.end} of {reply.events:,}", reply.sampled and "sampled", crash, between=", ")
    spans = sorted(reply.spans, key=lambda span: (span.thread, span.start, span.depth))
    yield from section("calls", map(_span, spans), more(reply.cut, "spans", "calls"))
    marks = (one_line(f"@{mark.position} {mark.kind}: {mark.text}") for mark in reply.marks)
    yield from section("marks", marks, more(reply.cut, "marks"))


def _span(span: CallSpan) -> str:
    facts = (span.calls or 1) > 1 and f"{span.calls} calls", span.raised and "raised"
    thread = not span.depth and f"in {span.thread}"
    return "  " * span.depth + words(f"@{span.start}-{span.end}", span.function or "several functions", thread, *facts)


@shows(PrintedReply)
def _printed(reply: PrintedReply) -> Iterator[str]:
    for row in reply.printed:
        yield one_line(f"@{row.position}{'?' * row.uncertain} {row.stream}: {row.text}")
    yield from more(reply.cut, "printed", "rows")
    if reply.next is not None:
        yield f"more with `printed after={reply.next}`"
    elif not reply.printed:
        yield "no output was recorded"


@shows(Covered)
def _covered(reply: Covered) -> Iterator[str]:
    ran = "not known, because only calls were recorded" if reply.ran is None else " ".join(map(str, reply.ran))
    yield one_line(f"lines that ran in {reply.file}: {ran}")
    yield from more(reply.cut, "ran", "lines")


@shows(TrailReply)
def _trail(reply: TrailReply) -> Iterator[str]:
    yield "lines run in this call" + f", since @{reply.since}" * (reply.since is not None) + ":"
    for row in reply.lines:
        yield "  " + words(f"{row.line}", *(f"{name} = {text}" for name, text in row.values.items()), between="  ")
    yield from more(reply.cut, "lines")
