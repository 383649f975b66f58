"""A profile, and a program's pace, as text."""

from collections.abc import Iterator

from langdebug.protocol.replies.frames import Location
from langdebug.protocol.replies.profiles import CostlyLine, Pace, TimeSpent
from langdebug.protocol.text.parts import count, indented, more, place, rows, section, words
from langdebug.protocol.text.safety import one_line

# Below this many samples, a figure is little more than a hint.
_FEW_SAMPLES = 20
_LEAST_SHARE = 0.02
_CROWDED = 0.2
_PACES = {
    "working": "slow, or in a loop without end: it is busy, and moved on in another {seconds}",
    "spinning": "suspected endless loop: it is busy, and none of its variables changed in another {seconds}",
    "creeping": "slow, not stuck: it mostly waits, but moved on in another {seconds}",
    "waiting": "waiting, and perhaps stuck: it hardly ran, and none of its variables changed in another {seconds}",
    "unreadable": "its variables are unknown, as that call lets no Python run; it was still there after {seconds}",
    "finished": "slow, not stuck: it ended after another {seconds}",
}


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s"


def time_spent(spent: TimeSpent) -> Iterator[str]:
    few = spent.samples < _FEW_SAMPLES and ", which is too few to trust"
    ran = f"{_seconds(spent.running_seconds)} of it running"
    yield f"profile of {_seconds(spent.seconds)}, {ran} ({count(spent.samples, 'sample')}{few or ''})"
    if spent.queued_seconds > _CROWDED * spent.seconds:
        yield f"The machine is busy: a thread was kept from a processor for {_seconds(spent.queued_seconds)}."
    sections = [("running", spent.running), ("waiting", spent.waiting)]
    for name, lines in sections if spent.running_seconds >= spent.seconds / 3 else reversed(sections):
        yield from section(name, rows(lines, lambda line: _line(line, spent.seconds)), more(spent.cut, name, "lines"))
    workers = [f"{row.name}: ran {_seconds(row.running)}, waited {_seconds(row.waiting)}" for row in spent.workers]
    yield from section("threads and tasks", map(one_line, workers), more(spent.cut, "workers"))
    functions = [row for row in spent.functions if row.seconds >= _LEAST_SHARE * spent.running_seconds]
    if any(row.library for row in functions):  # Otherwise the lines have said it all.
        named = (f"{row.function} ({row.file.rpartition('/')[2]}) {_seconds(row.seconds)}" for row in functions)
        yield one_line(f"busiest functions: {', '.join(named)}")
    if spent.imprecise:
        yield one_line(f"A running line may be a neighbour of the slow one, because {spent.imprecise}")
    if spent.output:
        yield one_line(f"wrote {spent.output}, for speedscope")


def _line(line: CostlyLine, total: float | None = None) -> Iterator[str]:
    cost = total and f"{line.seconds / total:.0%} {_seconds(line.seconds)}"
    yield words(words(cost, place(Location(line.file, line.line, line.function))), line.source, between=": ")
    sizes = (f"len({name}) reached {size:,}" for name, size in line.sizes.items())
    facts = words(line.inside and f"in {line.inside}", *sizes, line.who and f"by {', '.join(line.who)}", between="; ")
    yield from indented(filter(None, (facts, words(line.callers and f"called by {' < '.join(line.callers)}"))))


def pace(seen: Pace) -> Iterator[str]:
    yield _PACES[seen.kind].format(seconds=f"{seen.seconds:.1f} s")
    yield from indented([words(*seen.changes, between="; ")] if seen.changes else [])
    if seen.costliest:
        yield from indented(section("mostly at", _line(seen.costliest)))
