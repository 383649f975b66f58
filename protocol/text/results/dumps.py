"""The result of `dump`."""

from collections.abc import Iterator

from langdebug.protocol.replies.dumps import Dumped, HeapObject, HeapType
from langdebug.protocol.text.generic import block, chosen, inline
from langdebug.protocol.text.parts import assignments, more, section, words
from langdebug.protocol.text.renderer import shows

_PLAIN = (
    *("message", "before", "unchanged", "added", "changed", "removed", "in_place", "partly_compared"),
    *("total", "unmeasured"),
)


@shows(Dumped)
def _dump(reply: Dumped) -> Iterator[str]:
    cut = reply.cut
    yield from section("globals", assignments(reply.globals, more(cut, "globals")))
    yield from (_held(row, f"{row.name}: {row.count} objects, {row.bytes} bytes") for row in reply.types or ())
    yield from more(cut, "types")
    for each in reply.objects or ():
        details = chosen(each, "value_type", "bytes", "keeps_bytes", "also_held_by", "more_holders")
        yield _held(each, each.value, inline(details))
    yield from more(cut, "objects")
    conflicts = [_columns(row.name, row.kind, _at(row.file, row.line), row.message) for row in reply.conflicts or ()]
    yield from section("conflicts", conflicts, more(cut, "conflicts"))
    symbols = [
        _columns(row.name, row.kind, _at(row.file, row.line), inline(chosen(row, "from", "unbound", "count")))
        for row in reply.symbols or ()
    ]
    yield from section("symbols", symbols, more(cut, "symbols"))
    modules = [_columns(row.name, row.file, row.library and "library") for row in reply.modules or ()]
    yield from section("modules", modules, more(cut, "modules"))
    yield from block(chosen(reply, *_PLAIN), cut)


def _held(row: HeapType | HeapObject, *columns: str) -> str:
    return _columns(*columns, row.held_by and f"held by {row.held_by}")


def _columns(*cells: object) -> str:
    return words(*cells, between="  ")


def _at(file: str, line: object) -> str:
    return words(file, line, between=":")
