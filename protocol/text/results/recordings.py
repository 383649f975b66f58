"""The results of the questions to a recording."""

from collections.abc import Iterator

from langdebug.protocol.replies.recordings import (
    CallsReply,
    DifferenceSide,
    DiffReply,
    ExportReply,
    FaultOrigin,
    HistoryReply,
    LineRun,
    NotRun,
    RecordedCall,
    SummaryReply,
    ValueChange,
    WhyReply,
)
from langdebug.protocol.text import origins, stacks
from langdebug.protocol.text.generic import block, chosen, inline
from langdebug.protocol.text.parts import INDENT, assignments, count, indented, more, place, rows, section, words
from langdebug.protocol.text.renderer import shows
from langdebug.protocol.text.safety import one_line

# A shorter call's time is mostly the recorder's.
_LEAST_SECONDS = 0.05


def _skipped(number: int, things: str) -> list[str]:
    return [f"… {number} more {things}"] if number else []


def _change(row: ValueChange) -> Iterator[str]:
    yield from _skipped(row.skipped, "changes")
    where = words(words(f"@{row.position}", place(row)), row.source, between=": ")
    # A change may lie past what the text shows. Then the old text would only repeat the new.
    old = None if row.old == row.value else row.old
    facts = inline(chosen(row, "thread", "task", "argument", "by"))
    value = words(old, "→" if old else "=", row.value or "unbound")
    item = row.item and words(row.item, "was deleted" if row.item_value is None else f"= {row.item_value}")
    yield words(where, item or value, facts, between="  ")
    if row.uncertain:
        yield from indented([words("uncertain:", row.uncertain, row.since and f"That was after @{row.since}.")])
    yield from indented(rows((row.call_stack or [])[1:], stacks.frame))


@shows(HistoryReply)
def _history(reply: HistoryReply) -> Iterator[str]:
    yield from [*rows(reply.changes, _change), *more(reply.cut, "changes")] or ["no changes"]
    yield from block(chosen(reply, "partial", "incomplete"), reply.cut)


@shows(WhyReply)
def _why(reply: WhyReply) -> Iterator[str]:
    if reply.change:
        yield from _change(reply.change)
    if reply.message:
        yield one_line(reply.message)
    yield from section("origin", origins.chain_lines(reply.chain), more(reply.cut, "chain", "steps"))
    yield from section("earlier", rows(reply.earlier, _change), more(reply.cut, "earlier", "changes"))
    yield from block(chosen(reply, "partial", "incomplete"), reply.cut)


@shows(FaultOrigin)
def _why_raised(reply: FaultOrigin) -> Iterator[str]:
    yield one_line(reply.exception or "No exception is recorded before this position.")
    yield from section("origin", origins.chain_lines(reply.chain), more(reply.cut, "chain", "steps"))
    yield from block(chosen(reply, "incomplete"), reply.cut)


@shows(NotRun)
def _why_not(reply: NotRun) -> Iterator[str]:
    return origins.not_run(reply)


def _line(row: LineRun) -> Iterator[str]:
    yield from _skipped(row.skipped, "lines")
    changed = "; ".join(assignments(row.changed))
    yield words(words(f"@{row.position}", f"{row.line}:", row.source), changed and f"# {changed}", between="  ")


def _call(row: RecordedCall) -> Iterator[str]:
    arguments = ", ".join(f"{name}={text}" for name, text in (row.args or {}).items())
    outcome = f"→ {row.returned}" if row.returned is not None else row.raised and f"raised {row.raised}"
    call = words(f"@{row.position}", f"{row.function}({arguments})", outcome)
    others = inline(chosen(row, "thread", "pid", "unfinished", "recursive", "failures"))
    took = (row.seconds or 0) >= _LEAST_SECONDS and words(f"{row.seconds:.2f} s", row.repeat and "in all")
    facts = words(row.repeat and f"first of {row.repeat}", took, others, between=", ")
    _, is_installed, inside = (row.file or "").rpartition("/site-packages/")
    where = words(f"…/{inside}" if is_installed else row.file, row.line, between=":")
    yield INDENT * (row.depth or 0) + words(call, where, facts and f"[{facts}]", between="  ")
    yield from indented(rows(row.lines, _line))


@shows(CallsReply)
def _calls(reply: CallsReply) -> Iterator[str]:
    yield from [*rows(reply.calls, _call), *more(reply.cut, "calls")] or ["no calls"]
    if reply.undecided:
        yield f"undecided: for {count(reply.undecided, 'call')} the condition could not be evaluated"
    yield from block(chosen(reply, "incomplete"), reply.cut)


@shows(SummaryReply)
def _summary(reply: SummaryReply) -> Iterator[str]:
    has_code = isinstance(reply.exit_code, int)
    ending = f"ended by {reply.signal}" if reply.signal else has_code and f"exit code {reply.exit_code}"
    yield words(count(reply.total, "call"), count(reply.events, "event"), ending, between=", ")
    yield from rows(reply.calls, _call)
    yield from more(reply.cut, "calls")
    if reply.exception:
        yield from stacks.exception(reply.exception, f"@{reply.exception.position} uncaught ")
    yield from block(chosen(reply, "incomplete"), reply.cut)


def _side(name: str, side: DifferenceSide | None) -> Iterator[str]:
    if side is None:
        yield f"{name}: the run has ended"
        return
    where = words(words(f"{name}:", f"@{side.position}", place(side)), side.source, between=": ")
    yield words(where, side.value and f"= {side.value}", inline(chosen(side, "event")), between="  ")
    yield from indented(rows((side.call_stack or [])[1:], stacks.frame))


@shows(DiffReply)
def _diff(reply: DiffReply) -> Iterator[str]:
    compared, found = count(reply.compared, "event"), reply.difference
    if found is not None:
        yield one_line(f"{f'`{found.expr}` differs' if found.expr else 'control flow parts'} after {compared}")
        yield from _side("after", found.after) if found.after else ()
        yield from _side("this", found.this)
        yield from _side("other", found.other)
    elif reply.uncompared or reply.incomplete:
        yield f"undecided: {compared} are alike as far as they were recorded"
    else:
        yield f"no difference in {compared}"
    in_part = (one_line(f"@{row.position} {row.file}:{row.line}  {row.value}") for row in reply.uncompared)
    yield from section("recorded only in part, so not fully compared", in_part, more(reply.cut, "uncompared", "values"))
    yield from section("not the whole run", map(one_line, reply.incomplete))


@shows(ExportReply)
def _export(reply: ExportReply) -> Iterator[str]:
    yield one_line(f"wrote {count(reply.events, 'event')} to {reply.path}")
