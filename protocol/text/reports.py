"""The one-call reports as text: a snapshot and a plain run."""

from collections.abc import Iterator

from msgspec import UNSET

from langdebug.protocol.replies.frames import Frame
from langdebug.protocol.replies.inspection import SourceLine
from langdebug.protocol.replies.reports import Hit, LastChange, Loop, Scene
from langdebug.protocol.text import origins, profiles, stacks, states
from langdebug.protocol.text.parts import assignments, count, indented, more, place, rows, section, words
from langdebug.protocol.text.renderer import shows
from langdebug.protocol.text.results.inspection import listing
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.wire import STREAMS

_WIDEST_COLUMN = 30


@shows(Scene)
def snapshot(report: Scene) -> Iterator[str]:
    stories = (report.hits, report.signal, report.limit, report.test_failures, report.test, report.swallowed)
    finished = report.status == "exited" and not any((*stories, report.exit_call, report.chain))
    return scene(report, _label(report), "No breakpoint or exception stopped it." if finished else None)


@shows(Scene)
def run(report: Scene) -> Iterator[str]:
    if report.status == "paused" and report.exit_code is not UNSET:
        return scene(report, words(states.ending(report), not report.signal and "after an uncaught exception"))
    return scene(report, _label(report))


@shows(Scene)
def profile(report: Scene) -> Iterator[str]:
    yield _label(report) or states.ending(report)
    yield from profiles.time_spent(report.profile) if report.profile else ()
    yield from stacks.deadlocks(report.deadlocks)
    report.cut = {name: missing for name, missing in report.cut.items() if name in STREAMS}
    yield from states.news(report)


def _label(report: Scene) -> str | None:
    """The program is over by the time that this is read, so it is not called paused."""
    if report.status != "paused":
        if report.limit and report.signal:
            return "ended by the sandbox"
        number = sum(row.times for row in report.swallowed)
        swallowed = "more than " * ("swallowed" in report.cut) + count(number, "swallowed exception")
        return f"{states.ending(report)}, after {swallowed}" if number else None
    if report.reason == "timeout":
        return f"still running after {report.timeout or 0:g} s"
    if report.escaped:
        return f"exception {stacks.fate(report.escaped)}"
    if report.reason == "exception":
        return "test failed" if report.test else "crashed"
    return words("stopped by", report.reason, ", ".join(map(str, report.breakpoints)))


def scene(report: Scene, label: str | None, note: str | None = None, names_test: bool = True) -> Iterator[str]:
    """The whole of a stop, under a headline that starts with `label`. It changes `report` as it goes."""
    context, frames = report.context, _frames(report)
    if context and context.frame:  # It stopped inside a library, whose place the stack gives.
        report.file, report.line, report.function = context.file, context.line, context.function
        report.blocked, report.source = False, None
    elif report.reason == "timeout" and all(row.library for row in frames) and _is_elsewhere(report):
        report.file, report.line, report.function, report.blocked = None, None, None, False
        report.source, report.locals, context, frames = None, {}, None, []
    report.position = None
    yield states.headline(report, label)
    yield from filter(None, [note])
    yield from states.causes(report, names_test)
    yield from profiles.pace(report.pace) if report.pace and not report.deadlocks else ()
    own_line = [SourceLine(report.line or 0, report.source)] if report.source else []
    yield from listing((context.lines if context else []) or own_line, report.line or None)
    yield from _hits(report)
    yield from section("evals", _evals(_outcomes(report)), more(report.cut, "evals"))
    if [place(each) for each in frames] == [place(report)]:
        yield from section("locals", assignments(frames[0].locals, more(frames[0].cut, "locals")))
    else:
        yield from section("stack", rows(frames, stacks.frame), more(report.cut, "call_stack", "frames"))
    if len(report.threads or ()) == 1:  # The stack has said it all.
        report.threads = []
    yield from stacks.waiters(report)
    yield from rows(report.loops, _loop)
    yield from _history(report)
    yield from states.news(report)


def _loop(loop: Loop) -> Iterator[str]:
    title = f"{loop.thread} waits in this loop" if loop.thread else "the time goes in this loop"
    values = assignments(loop.locals, more(loop.cut, "locals"))
    return section(one_line(f"{title}, at {place(loop)}"), [*listing(loop.lines, loop.line or None), *values])


def _is_elsewhere(report: Scene) -> bool:
    """Whether the story is another thread's or task's, or a swallowed exception. An idle main thread says nothing."""
    return bool(report.swallowed) or any(
        row.file and not row.library for row in [*(report.threads or ()), *report.tasks]
    )


def _history(report: Scene) -> Iterator[str]:
    """What the recording told. The last changes stand in for a chain that could not leave the failing line."""
    has_listed_it = bool(report.chain) and (report.chain[0].file, report.chain[0].line) == (report.file, report.line)
    yield from section("origin", origins.chain_lines(report.chain, has_listed_it), more(report.cut, "chain", "steps"))
    missing_changes = more(report.cut, "changes")
    if not report.chain or (len(report.chain) == 1 and report.chain[0].end == "unknown"):
        yield from section("last changes", map(_change, report.changes), missing_changes)
        if report.no_changes:
            yield one_line(f"unknown changes: {report.no_changes}")
    yield from rows(report.not_run, origins.not_run)


def _frames(report: Scene) -> list[Frame]:
    """The stack with the innermost frame's locals in their row, and without the runner that started the project."""
    frames, focus = list(report.call_stack or ()), report.context.frame if report.context else None
    missing = report.cut.pop("locals", 0)
    if frames and report.locals and (focus == 0 or not frames[0].library or report.exception):
        frames[0].locals, frames[0].cut = report.locals, {"locals": missing}
    frames[1:] = [row for row in frames[1:] if not (row.file or "").startswith("<frozen importlib")]
    if tests := [number for number, row in enumerate(frames) if _is_test(row)]:
        del frames[tests[-1] + 1 :]
        report.cut.pop("call_stack", None)
    while any(not row.library for row in frames) and frames[-1].library:
        frames.pop()
    for row in frames:
        if row.frame == (focus or 0):
            row.source = None
    return frames


def _is_test(frame: Frame) -> bool:
    """What calls a test is its runner, even where that is the project's own, as in Django."""
    names = (frame.function, (frame.file or "").rpartition("/")[2])
    return not frame.library and all(name.startswith("test") for name in names)


def _outcomes(row: Scene | Hit) -> dict[str, str]:
    values, errors = row.evals or {}, row.eval_errors
    return {expr: f"<{errors.get(expr, 'unknown')}>" if text is None else text for expr, text in values.items()}


def _evals(values: dict[str, str]) -> Iterator[str]:
    """A text of several lines, such as a data frame's, keeps them."""
    if not any("\n" in text for text in values.values()):
        yield from assignments(values)
        return
    for expr, text in values.items():
        yield one_line(f"{expr} =" if "\n" in text else f"{expr} = {text}")
        yield from indented([text] if "\n" in text else [])


def _hits(report: Scene) -> Iterator[str]:
    values = [_outcomes(row) or row.locals or {} for row in report.hits]
    names = list(dict.fromkeys(name for row in values for name in row))
    places = [place(row) for row in report.hits]
    table = [
        ["hit", *names],
        *([str(number), *(row.get(name, "") for name in names)] for number, row in enumerate(values, 1)),
    ]
    if len(set(places)) > 1:
        table = [[*cells, at] for cells, at in zip(table, ["at", *places], strict=True)]
    table = [list(map(one_line, cells)) for cells in table]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*table, strict=True)]
    lines = [" | ".join(map(str.ljust, cells, widths)).rstrip() for cells in table] if report.hits else []
    title = f"hits at {places[0]}" if len(set(places)) == 1 else "hits"
    yield from section(title, lines, more(report.cut, "hits"))


def _change(row: LastChange) -> str:
    where = place(row) and words(row.argument and "passed", "at", place(row))
    doubts = (row.uncertain and "(the line is uncertain)", row.partial and "(only partly recorded)")
    return words(f"{row.expr} = {row.value}", where, *doubts, between="  ")
