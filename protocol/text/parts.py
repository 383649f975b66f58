"""The pieces that renderers are made of.

A renderer is a function from a typed reply, or from one of its rows, to lines of text. It does not have to make them
safe for a terminal, which `render` does, but text from the program goes through `one_line` or `indented` so that it
cannot pass for a line of ours.

A budget may have shortened the reply, and its `cut` then says how much of each field is missing. `more` turns one
such count into a line, and takes it out of `cut`. Whatever a renderer leaves there is shown at the end, so a cut is
never hidden.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Protocol, TypeVar

from langdebug.protocol.replies.base import Maybe
from langdebug.protocol.text.safety import one_line

INDENT = "  "
_ONE_LINE = 110
_UNITS = {"stdout": "bytes", "stderr": "bytes", "value": "characters", "message": "characters"}

_Item = TypeVar("_Item")


class Placed(Protocol):
    """Any row that says where in the program something is."""

    @property
    def file(self) -> Maybe[str | None]: ...
    @property
    def line(self) -> Maybe[int | None]: ...
    @property
    def function(self) -> Maybe[str | None]: ...


def count(number: int, noun: str) -> str:
    """`1 call`, `2 calls`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def place(row: Placed) -> str:
    """`app.py:4 in total`, as far as it is known."""
    return words(words(row.file, row.line, between=":"), row.function, between=" in ")


def words(*parts: object, between: str = " ") -> str:
    """Joins the parts that are not empty or false into one line."""
    return between.join(one_line(part) for part in parts if part)


def indented(lines: Iterable[str]) -> Iterator[str]:
    """Each line moved in by one step, and so each part of a text that has several."""
    return (part and INDENT + part for line in lines for part in line.split("\n"))


def more(cut: dict[str, int], name: str, things: str | None = None) -> list[str]:
    """The line that ends the field `name` if it was shortened, and otherwise none."""
    missing = cut.pop(name, 0)
    return [f"… {missing} more {things or _UNITS.get(name, name)}"] if missing else []


def earlier(missing: int, things: str) -> list[str]:
    """The line that starts a field whose beginning is missing, if it is."""
    return [f"… {missing} earlier {things}"] if missing else []


def section(title: str, *parts: Iterable[str]) -> Iterator[str]:
    """The lines under a title, or beside it if there is one short line. Nothing if there are no lines."""
    shown = [line for part in parts for line in indented(part)]
    if len(shown) == 1 and len(title) + len(shown[0]) < _ONE_LINE:
        yield f"{title}: {shown[0].removeprefix(INDENT)}"
    elif shown:
        yield f"{title}:"
        yield from shown


def rows(items: Maybe[Iterable[_Item] | None], show: Callable[[_Item], Iterable[str]]) -> list[str]:
    """The lines of each item in turn."""
    return [line for item in items or () for line in show(item)]


def assignments(
    texts: Maybe[Mapping[str, str] | None], ending: Iterable[str] = (), marked: Iterable[str] = ()
) -> list[str]:
    """`name = text` for each, and then `ending`. Short ones share a line. A `*` stands before the `marked` names."""
    marked = set(marked)
    pairs = [one_line(f"{'*' * (name in marked)}{name} = {text}") for name, text in (texts or {}).items()]
    pairs += ending
    return ["; ".join(pairs)] if pairs and sum(map(len, pairs)) + 2 * len(pairs) < _ONE_LINE else pairs
