"""The results of the commands that look at a program."""

from collections.abc import Iterator

from langdebug.protocol.text import stacks
from langdebug.protocol.text.parts import (
    Renderer,
    assignments,
    indented,
    more,
    rest,
    rows,
    section,
    take_place,
    value_text,
    words,
)
from langdebug.protocol.text.safety import one_line
from langdebug.protocol.wire import Json


def _value(fields: Json) -> Iterator[str]:
    fields.pop("value_type", None)
    if (value := fields.pop("value", None)) is not None:
        yield value
    yield from more(fields, "value")


def _child(row: Json) -> Iterator[str]:
    yield one_line(f"{row.get('expr') or row.get('name')} = {row.get('value')}")
    shown = len(row.get("children") or ())
    yield from indented(rows(row, "children", _child))
    if shown and (row.get("length") or 0) > shown:
        yield from indented([f"… {row['length'] - shown} more children"])


def _inspect(fields: Json) -> Iterator[str]:
    value, kind, length = (fields.pop(name, None) for name in ("value", "value_type", "length"))
    children = rows(fields, "children", _child)
    if value is None:
        yield from list(children) or ["no locals"]
    else:
        facts = words(kind, length and f"length {length}", between=", ")
        yield words(value, facts and f"({facts})", between="  ")
        yield from indented(children)


def _completions(fields: Json) -> list[str]:
    shown = rows(fields, "completions", lambda row: [words(row.get("name"), row.get("kind"), between="  ")])
    return list(shown) or ["no completions"]


def _backtrace(fields: Json) -> Iterator[str]:
    fields.pop("total", None)
    return rows(fields, "frames", stacks.frame)


def listing(lines: list[Json], current: int | None) -> Iterator[str]:
    """Numbered source, with `>` on the current line."""
    width = max((len(str(row.get("line"))) for row in lines), default=0)
    for row in lines:
        mark = ">" if row.get("line") == current else " "
        yield f"{mark} {row.get('line')!s:>{width}} {one_line(row.get('text'))}".rstrip()


def _source(fields: Json) -> Iterator[str]:
    total = fields.pop("total", None)
    yield words(fields.pop("file", None), total is not None and f"({total} lines)")
    yield from listing(fields.pop("lines", []), fields.pop("line", None))
    yield from more(fields, "lines")


def _disassemble(fields: Json) -> Iterator[str]:
    current, start = fields.pop("ip", None), fields.pop("start", 0)
    fields.pop("total", None)
    yield take_place(fields)
    if start:
        yield f"… {start} earlier instructions"
    line = None
    for row in fields.pop("instructions", ()):
        begins, line = row.get("line") not in (None, line), row.get("line", line)
        instruction = words(row.get("op"), row.get("arg"), begins and f" (line {line})")
        yield f"{'>' if row.get('ip') == current else ' '} {row.get('ip')!s:>4} {instruction}"
    yield from more(fields, "instructions")


def _output(fields: Json) -> Iterator[str]:
    ranges = fields.pop("ranges", {})
    for stream in ("stdout", "stderr"):
        text = fields.pop(stream, "")
        if span := ranges.get(stream):
            title = f"{stream}, bytes {span['start']} to {span['end']} of {span['total']}"
            yield from section(title, [text.removesuffix("\n"), *more(fields, stream)])
    if not ranges:
        yield "no output"


def _held(row: Json, head: str) -> Iterator[str]:
    holder = row.pop("held_by", None)
    yield words(head, rest(row), holder and f"held by {value_text(holder)}", between="  ")


def _type_row(row: Json) -> Iterator[str]:
    return _held(row, f"{row.pop('name', None)}: {row.pop('count', None)} objects, {row.pop('bytes', None)} bytes")


def _named_row(row: Json) -> Iterator[str]:
    name, kind, message = (row.pop(key, None) for key in ("name", "kind", "message"))
    yield words(name, kind, take_place(row), message, rest(row), between="  ")


def _dump(fields: Json) -> Iterator[str]:
    for name in ("globals", "added", "changed", "removed"):
        if isinstance(fields.get(name), dict):
            yield from section(name, assignments(fields, name))
    yield from rows(fields, "types", _type_row)
    yield from rows(fields, "objects", lambda row: _held(row, row.pop("value", "")))
    for name in ("conflicts", "symbols", "modules"):
        if isinstance(fields.get(name), list):
            yield from section(name, rows(fields, name, _named_row))


RENDERERS: dict[str, Renderer] = {
    "eval": _value,
    "set": _value,
    "inspect": _inspect,
    "complete": _completions,
    "backtrace": _backtrace,
    "source": _source,
    "disassemble": _disassemble,
    "threads": stacks.waiters,
    "output": _output,
    "dump": _dump,
}
