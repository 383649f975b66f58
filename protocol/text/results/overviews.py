"""The results that a viewer draws, as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.overviews import (
    Annotations,
    CallSpan,
    Covered,
    FunctionUse,
    LastRun,
    PrintedReply,
    SeenReply,
    SeenType,
    TimelineReply,
    TrailReply,
)
from langdebug.protocol.text.parts import count, more, section, words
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
    yield from (f"  {words(row.line, effects_of(row), between='  ')}" for row in reply.lines)
    yield from more(reply.cut, "lines")


def effects_of(row: LastRun) -> str:
    returned = row.returned is not None and f"→ {row.returned}"
    return words(*(f"{name} = {text}" for name, text in row.values.items()), returned, between="  ")


@shows(Annotations)
def _annotations(reply: Annotations) -> Iterator[str]:
    if reply.file is None:
        yield from section("files", map(one_line, reply.files), more(reply.cut, "files"))
        return
    yield from section(one_line(f"functions in {reply.file}"), map(_use, reply.functions), more(reply.cut, "functions"))
    stretches = ("-".join(map(str, dict.fromkeys(each))) for each in reply.not_run or ())
    not_run = "not known, because the run was not recorded whole" if reply.not_run is None else words(*stretches)
    yield from section("never ran", filter(None, [not_run]), more(reply.cut, "not_run", "stretches"))
    last_runs = (words(row.line, effects_of(row), between="  ") for row in reply.lines)
    yield from section("each line's last run", last_runs, more(reply.cut, "lines"))
    yield from section("source", map(one_line, reply.source), more(reply.cut, "source", "lines"))


def _use(row: FunctionUse) -> str:
    first = row.position is not None and f"first at @{row.position}"
    return words(f"{row.line} {row.function}: {count(row.calls, 'call')}", first, exceptions_of(row), between=", ")


def exceptions_of(row: FunctionUse) -> str:
    return words(*(f"{times} raised {kind}" for kind, times in row.raised.items()), between=", ")


@shows(SeenReply)
def _seen(reply: SeenReply) -> Iterator[str]:
    return values_seen(reply)


def values_seen(reply: SeenReply) -> Iterator[str]:
    yield f"{count(reply.runs, 'run')} of the line" + ", its first and last only" * reply.sampled
    yield from section("before", map(_seen_type, reply.before), more(reply.cut, "before", "types"))
    yield from section("after", map(_seen_type, reply.after), more(reply.cut, "after", "types"))
    if reply.runs and not reply.before and not reply.after:
        yield "it has no recorded value there"


def _seen_type(row: SeenType) -> str:
    values = [*row.values[:3], *["…"] * row.more, *row.values[3:]]
    return one_line(f"{row.type} ×{row.times}: {', '.join(values)}")
