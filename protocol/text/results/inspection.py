"""The results of the commands that look at a program."""

from collections.abc import Iterator

from langdebug.protocol.replies.inspection import (
    Completions,
    Contents,
    Frames,
    Instructions,
    Listing,
    OutputText,
    SourceLine,
    Value,
    Variable,
    Waiters,
)
from langdebug.protocol.text import stacks
from langdebug.protocol.text.generic import block, chosen
from langdebug.protocol.text.parts import earlier, indented, more, rows, section, words
from langdebug.protocol.text.renderer import shows
from langdebug.protocol.text.safety import one_line


@shows(Value)
def _value(reply: Value) -> list[str]:
    return [reply.value, *more(reply.cut, "value"), *block(chosen(reply, "repr_error", "expr"), reply.cut)]


def _child(row: Variable) -> Iterator[str]:
    # A table's row has a label as well as a position.
    label = ".iloc[" in row.expr and row.expr.endswith("]") and not row.expr.endswith(f"[{row.name}]")
    yield words(row.expr or row.name, label and f"({row.name})", f"= {row.value}")
    yield from indented(rows(row.children, _child))
    if row.children and row.length and row.length > len(row.children):
        yield from indented([f"… {row.length - len(row.children)} more children"])


@shows(Contents)
def _contents(reply: Contents) -> Iterator[str]:
    children = [*rows(reply.children, _child), *more(reply.cut, "children")]
    if reply.value is None:
        yield from children or ["no locals"]
    else:
        facts = words(reply.value_type, not reply.shape and reply.length and f"length {reply.length}", between=", ")
        yield words(reply.value, facts and f"({facts})", between="  ")
        yield from indented(children)
        yield from section("from its class", rows(reply.class_attributes, _child), more(reply.cut, "class_attributes"))
        yield from section("properties, not run", filter(None, [words(*reply.properties, between=", ")]))
    yield from block(chosen(reply, "not_recorded"), reply.cut)


@shows(Completions)
def _completions(reply: Completions) -> list[str]:
    names = [words(row.name, row.kind, between="  ") for row in reply.completions]
    return [*names, *more(reply.cut, "completions")] or ["no completions"]


@shows(Frames)
def _frames(reply: Frames) -> list[str]:
    return rows(reply.frames, stacks.frame)


@shows(Waiters)
def _waiters(reply: Waiters) -> Iterator[str]:
    yield from section("by place", rows(reply.groups, stacks.waiter), more(reply.cut, "groups"))
    yield from stacks.waiters(reply)


def listing(lines: list[SourceLine], current: int | None) -> Iterator[str]:
    """Numbered source, with `>` on the current line."""
    width = max((len(str(row.line)) for row in lines), default=0)
    for row in lines:
        yield f"{'>' if row.line == current else ' '} {row.line:>{width}} {one_line(row.text)}".rstrip()


@shows(Listing)
def _source(reply: Listing) -> list[str]:
    return [words(reply.file, f"({reply.total} lines)"), *listing(reply.lines, reply.line)]


@shows(Instructions)
def _instructions(reply: Instructions) -> Iterator[str]:
    yield words(reply.file, reply.function, between=" in ")
    yield from earlier(reply.start, "instructions")
    line = None
    for row in reply.instructions:
        begins, line = row.line not in (None, line), row.line
        instruction = words(row.op, row.arg, begins and f" (line {line})")
        yield f"{'>' if row.ip == reply.ip else ' '} {row.ip!s:>4} {instruction}"


@shows(OutputText)
def _output(reply: OutputText) -> Iterator[str]:
    for stream, text in (("stdout", reply.stdout), ("stderr", reply.stderr)):
        if span := reply.ranges.get(stream):
            title = f"{stream}, bytes {span.start} to {span.end} of {span.total}"
            yield from section(title, [(text or "").removesuffix("\n")], more(reply.cut, stream))
    if not reply.ranges:
        yield "no output"
