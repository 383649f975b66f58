"""The results of `ui`."""

from collections.abc import Iterator

from langdebug.protocol.replies.ui import Handler, Interface, Widget
from langdebug.protocol.text import stacks
from langdebug.protocol.text.parts import INDENT, assignments, earlier, indented, more, rows, section, words
from langdebug.protocol.text.renderer import shows
from langdebug.protocol.text.safety import one_line


def naming(widget: Widget) -> str:
    """Enough to tell which widget is meant."""
    kind = f"{widget.subclass}({widget.kind})" if widget.subclass else widget.kind
    return words(widget.id, kind, widget.name and f"#{widget.name}", widget.text and repr(widget.text))


def _handler(row: Handler) -> str:
    where = row.file and f"({stacks.library_path(row.file)}:{row.line})"
    return words(row.event and f"{row.event} ->", row.function, where, row.times > 1 and f"{row.times} times")


def _widget(row: Widget) -> Iterator[str]:
    flags = [name for name in ("selected", "read_only", "focus", "modal") if getattr(row, name)]
    flags += ["disabled"] * (not row.enabled) + ["hidden"] * (not row.visible)
    flags += [] if row.checked is None else ["checked" if row.checked else "unchecked"]
    yield words(
        naming(row),
        row.value is not None and f"= {row.value!r}",
        *flags,
        row.scroll and "shows {:.0%}-{:.0%}".format(*row.scroll),
        row.box and "@{},{} {}x{}".format(*row.box),
        row.source and stacks.library_path(row.source),
        row.more and f"+{row.more} more",
    )
    spacing = {
        name: " ".join(map(str, sides))
        for name in ("padding", "border", "margin")
        if any(sides := getattr(row, name) or ())
    }
    details = [words(*(f"{name}: {value}" for name, value in (spacing | row.style).items()), between="; ")]
    details += section("handlers", map(_handler, row.handlers))
    for title, values in (("properties", row.properties), ("variables", row.variables)):
        details += section(title, assignments({name: str(value) for name, value in values.items()}))
    yield from indented(filter(None, details))


def _tree(widgets: list[Widget]) -> Iterator[str]:
    """A widget's file is named only where it is not that of the line before."""
    top, last_file = min((each.depth for each in widgets), default=0), None
    for row in widgets:
        file, _, line = (row.source or "").rpartition(":")
        if file == last_file and "/" in file:
            row.source = f"…:{line}"
        last_file = file or last_file
        yield from (INDENT * (row.depth - top) + each for each in _widget(row))


@shows(Interface)
def _interface(reply: Interface) -> Iterator[str]:
    if reply.did:
        is_quiet = not (reply.changed or reply.added or reply.removed or reply.cut)
        yield words(reply.did, is_quiet and "(nothing in the tree changed)")
    if reply.holds is not None:
        yield "ok" if reply.holds else "NOT ok"
    yield from _tree(reply.widgets)
    yield from more(reply.cut, "widgets", "widgets; narrow it with `scope` or `depth`")
    yield from (words(f"{each.kind}:", each.message, each.source and f"({each.source})") for each in reply.faults)
    if picture := reply.screenshot:
        yield one_line(f"{picture.file} ({picture.width}x{picture.height})")
    yield from section("ran", map(_handler, reply.ran))
    yield from rows(reply.swallowed, stacks.swallowed)
    changes = [one_line(f"{each.id} {each.what} {each.field}: {each.old!r} -> {each.new!r}") for each in reply.changed]
    yield from section("changed", changes, more(reply.cut, "changed", "changes"))
    yield from section("added", _tree(reply.added), more(reply.cut, "added", "widgets"))
    yield from section("removed", map(naming, reply.removed), more(reply.cut, "removed", "widgets"))
    if reply.is_changing:
        yield "It was still changing."
    yield from section("logs", reply.logs)
    for stream, text in (("stdout", reply.stdout), ("stderr", reply.stderr)):
        yield from section(stream, earlier(reply.cut.pop(stream, 0), "bytes"), [text.removesuffix("\n")] * bool(text))
