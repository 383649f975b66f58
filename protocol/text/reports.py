"""The one-call reports as text: a snapshot and a plain run."""

from collections.abc import Iterator

from langdebug.protocol.text import stacks, states
from langdebug.protocol.text.parts import (
    assignments,
    more,
    place,
    rows,
    section,
    take_cut,
    words,
)
from langdebug.protocol.text.results.inspection import listing
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.wire import Json

_WIDEST_COLUMN = 30


def snapshot(fields: Json) -> Iterator[str]:
    is_explained = any(name in fields for name in ("hits", "signal", "limit", "test_failures", "test"))
    finished = fields.get("status") == "exited" and not is_explained
    yield from scene(fields, _label(fields), "No breakpoint or exception stopped it." if finished else None)


def run(fields: Json) -> Iterator[str]:
    if fields.get("status") == "paused" and "exit_code" in fields:
        cause = "signal" not in fields and "after an uncaught exception"
        yield from scene(fields, words(states.ending(fields), cause))
    else:
        yield from scene(fields, _label(fields))


def _label(fields: Json) -> str | None:
    """The program is over by the time that this is read, so it is not called paused."""
    if fields.get("status") != "paused":
        return "ended by the sandbox" if "limit" in fields and "signal" in fields else None
    if fields.get("reason") == "timeout":
        return f"still running after {fields.pop('timeout', 0):g} s"
    if fields.get("reason") == "exception":
        return "test failed" if "test" in fields else "crashed"
    return words("stopped by", fields.get("reason"), ", ".join(map(str, fields.get("breakpoints", ()))))


def scene(fields: Json, label: str | None, note: str | None = None) -> Iterator[str]:
    context = fields.pop("context", None) or {}
    frames = _frames(fields, context)
    if context.get("frame"):  # It stopped inside a library, whose place the stack gives.
        fields.update({name: context.get(name) for name in ("file", "line", "function")}, blocked=False, source=None)
    is_alone = len(frames) == 1 and place(frames[0]) == place(fields)
    yield from states.headline(fields, label)
    line, source = fields.pop("line", None), fields.pop("source", None)
    yield from filter(None, [note])
    yield from states.causes(fields)
    yield from listing(context.get("lines") or ([{"line": line, "text": source}] if source else []), line)
    yield from _hits(fields)
    yield from section("evals", _evals(fields))
    if is_alone:
        yield from section("locals", assignments(frames[0], "locals"))
    else:
        fields["call_stack"] = frames
        yield from section("stack", rows(fields, "call_stack", stacks.frame, "frames"))
    if len(fields.get("threads", ())) == 1:  # The stack has said it all.
        del fields["threads"]
    yield from stacks.waiters(fields)
    yield from section("last changes", rows(fields, "changes", _change))
    if why := fields.pop("no_changes", None):
        yield one_line(f"unknown changes: {why}")
    yield from states.news(fields)


def _frames(fields: Json, context: Json) -> list[Json]:
    """The stack with the innermost frame's locals in their row, and without the runner that started the project."""
    frames = [dict(row) for row in fields.pop("call_stack", None) or ()]
    variables, missing = fields.pop("locals", None), take_cut(fields, "locals")
    for name in ("changed", "position"):
        fields.pop(name, None)
    if frames and variables and (context.get("frame") == 0 or "library" not in frames[0]):
        frames[0] |= {"locals": variables, **({"cut": {"locals": missing}} if missing else {})}
    frames[1:] = [row for row in frames[1:] if not (row.get("file") or "").startswith("<frozen importlib")]
    if tests := [number for number, row in enumerate(frames) if _is_test(row)]:
        del frames[tests[-1] + 1 :]
        take_cut(fields, "call_stack")
    while any("library" not in row for row in frames) and "library" in frames[-1] and len(frames) > 1:
        frames.pop()
    for row in frames:
        if row.get("frame") == context.get("frame", 0):
            row.pop("source", None)
    return frames


def _is_test(frame: Json) -> bool:
    """What calls a test is its runner, even where that is the project's own, as in Django."""
    names = (frame.get("function") or "", (frame.get("file") or "").rpartition("/")[2])
    return "library" not in frame and all(name.startswith("test") for name in names)


def _outcomes(fields: Json) -> dict[str, str]:
    errors = fields.pop("eval_errors", None) or {}
    values = fields.pop("evals", None) or {}
    return {expr: f"<{errors.get(expr, 'unknown')}>" if text is None else text for expr, text in values.items()}


def _evals(fields: Json) -> list[str]:
    fields["evals"] = _outcomes(fields)
    return assignments(fields, "evals")


def _hits(fields: Json) -> Iterator[str]:
    hits = [dict(row) for row in fields.pop("hits", None) or ()]
    values = [_outcomes(row) or row.get("locals") or {} for row in hits]
    names = list(dict.fromkeys(name for row in values for name in row))
    places = [place(row) for row in hits]
    table = [
        ["hit", *names],
        *([str(number), *(row.get(name, "") for name in names)] for number, row in enumerate(values, 1)),
    ]
    if len(set(places)) > 1:
        table = [[*cells, at] for cells, at in zip(table, ["at", *places], strict=True)]
    table = [list(map(one_line, cells)) for cells in table]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*table, strict=True)]
    lines = [" | ".join(map(str.ljust, cells, widths)).rstrip() for cells in table] if hits else []
    title = f"hits at {places[0]}" if len(set(places)) == 1 else "hits"
    yield from section(title, [*lines, *more(fields, "hits")])


def _change(row: Json) -> Iterator[str]:
    where = place(row) and words(row.get("argument") and "passed", "at", place(row))
    doubts = (row.get("uncertain") and "(the line is uncertain)", row.get("partial") and "(only partly recorded)")
    yield words(f"{row.get('expr')} = {row.get('value')}", where, *doubts, between="  ")
