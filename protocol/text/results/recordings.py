"""The results of the questions to a recording."""

from collections.abc import Iterator

from langdebug.protocol.text import untyped as stacks
from langdebug.protocol.text.parts import INDENT, count, indented, section, words
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.text.untyped import Renderer, assignments, own_copy, rest, rows, take_place
from langdebug.protocol.wire import Json


def _position(row: Json) -> str:
    return f"@{row.pop('position')}" if "position" in row else ""


def _skipped(row: Json, things: str) -> Iterator[str]:
    if skipped := row.pop("skipped", 0):
        yield f"… {skipped} more {things}"


def _change(row: Json) -> Iterator[str]:
    yield from _skipped(row, "changes")
    value, old, source = row.pop("value", None), row.pop("old", None), row.pop("source", None)
    stack = list(rows(row, "call_stack", stacks.frame))
    row.pop("after", None)
    where = words(words(_position(row), take_place(row)), source, between=": ")
    yield words(where, words(old, "→" if old else "=", value or "unbound"), rest(row), between="  ")
    yield from indented(stack[1:])


def _history(fields: Json) -> list[str]:
    fields.pop("total", None)
    return list(rows(fields, "changes", _change)) or ["no changes"]


def _why(fields: Json) -> Iterator[str]:
    if change := fields.pop("change", None):
        yield from _change(own_copy(change))
    if message := fields.pop("message", None):
        yield message
    yield from section("earlier", rows(fields, "earlier", _change))


def _line(row: Json) -> Iterator[str]:
    yield from _skipped(row, "lines")
    changed = "; ".join(assignments(row, "changed"))
    yield words(
        words(_position(row), f"{row.get('line')}:", row.get("source")), changed and f"# {changed}", between="  "
    )


def _call(row: Json) -> Iterator[str]:
    lines, depth = list(rows(row, "lines", _line)), row.pop("depth", 0)
    arguments = ", ".join(f"{name}={text}" for name, text in row.pop("args", {}).items())
    head = f"{row.pop('function', 'call')}({arguments})"
    returned, raised, repeat = (row.pop(name, None) for name in ("returned", "raised", "repeat"))
    outcome = f"→ {returned}" if returned is not None else raised and f"raised {raised}"
    position, where = _position(row), take_place(row)
    facts = words(repeat and f"first of {repeat}", rest(row), between=", ")
    yield INDENT * depth + words(words(position, head, outcome), where, facts and f"[{facts}]", between="  ")
    yield from indented(lines)


def _calls(fields: Json) -> list[str]:
    fields.pop("total", None)
    return list(rows(fields, "calls", _call)) or ["no calls"]


def _summary(fields: Json) -> Iterator[str]:
    code, signal = fields.pop("exit_code", None), fields.pop("signal", None)
    ending = f"ended by {signal}" if signal else code is not None and f"exit code {code}"
    yield words(count(fields.pop("total", 0), "call"), count(fields.pop("events", 0), "event"), ending, between=", ")
    yield from rows(fields, "calls", _call)
    if exception := fields.pop("exception", None):
        exception = own_copy(exception)
        yield from stacks.exception(exception, f"{_position(exception)} uncaught ")


def _side(name: str, side: Json | None) -> Iterator[str]:
    if side is None:
        yield f"{name}: the run has ended"
        return
    side = own_copy(side)
    stack, value, source = (
        list(rows(side, "call_stack", stacks.frame)),
        side.pop("value", None),
        side.pop("source", None),
    )
    where = words(words(f"{name}:", _position(side), take_place(side)), source, between=": ")
    yield words(where, value and f"= {value}", rest(side), between="  ")
    yield from indented(stack[1:])


def _diff(fields: Json) -> Iterator[str]:
    compared, found = count(fields.pop("compared", 0), "event"), fields.pop("difference", None)
    if not found:
        yield f"no difference in {compared}"
        return
    what = f"`{found.get('expr')}` differs" if found.get("kind") == "value" else "control flow parts"
    yield one_line(f"{what} after {compared}")
    for name in ("after", "this", "other"):
        yield from _side(name, found[name]) if name in found else ()


def _export(fields: Json) -> Iterator[str]:
    yield one_line(f"wrote {count(fields.pop('events', 0), 'event')} to {fields.pop('path', None)}")


RENDERERS: dict[str, Renderer] = {
    "history": _history,
    "why": _why,
    "calls": _calls,
    "summary": _summary,
    "diff": _diff,
    "export": _export,
}
