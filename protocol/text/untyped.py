"""Renderers of dicts, for the recording's results until they are typed. This file then goes."""

from collections.abc import Callable, Iterable, Iterator

from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.replies.frames import Frame, Location
from langdebug.protocol.text import stacks
from langdebug.protocol.text.generic import inline as rest
from langdebug.protocol.text.parts import assignments as typed_assignments
from langdebug.protocol.text.parts import place
from langdebug.protocol.wire import Json

__all__ = ["rest"]
Renderer = Callable[[Json], Iterable[str]]


def own_copy(row: Json) -> Json:
    return {**row, "cut": dict(row["cut"])} if "cut" in row else dict(row)


def take_place(row: Json) -> str:
    return place(Location(*(row.pop(name, None) for name in ("file", "line", "function"))))


def rows(fields: Json, name: str, show: Renderer) -> Iterator[str]:
    for row in fields.pop(name, None) or ():
        yield from show(own_copy(row))
    if missing := fields.get("cut", {}).pop(name, 0):
        yield f"… {missing} more {name}"


def assignments(fields: Json, name: str) -> list[str]:
    return typed_assignments(fields.pop(name, None))


def frame(row: Json) -> Iterator[str]:
    return stacks.frame(read(row, Frame))


def exception(row: Json, before: str) -> Iterator[str]:
    return stacks.exception(read(row, Raised), before)
