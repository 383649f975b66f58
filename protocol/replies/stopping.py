"""The results of the commands that say where the program should stop."""

from typing import Annotated

import msgspec
from msgspec import UNSET

from langdebug.protocol.replies.base import Maybe, Reply, Row
from langdebug.protocol.replies.frames import Location
from langdebug.protocol.wire import doc


class Binding(Row, kw_only=True):
    """What an engine has made of a breakpoint or a watch."""

    file: Annotated[Maybe[str | None], doc("The file that it is bound to.")] = UNSET
    line: Annotated[Maybe[int | None], doc("The line, moved on to the next with code.")] = UNSET
    verified: Annotated[bool, doc("Whether its place is known to exist.")]
    locations: Annotated[list[Location], doc("All of its places, if several functions have the name.")] = []
    value: Annotated[Maybe[str | None], doc("A watch's value when it was set.")] = UNSET
    message: Annotated[Maybe[str | None], doc("Why it is unverified, or what a watch cannot see.")] = UNSET


class _NumberedBinding(Binding):
    """This puts `id` first on the line and the binding next, because a budget cuts an object from its end."""

    id: Annotated[int, doc("Its id.")]


class Breakpoint(_NumberedBinding, kw_only=True):
    """A breakpoint or a watch: what the engine has made of it, and what was asked for."""

    at: Annotated[str | None, doc("A breakpoint's place, as it was given.")] = None
    expr: Annotated[str | None, doc("A watch's expression.")] = None
    condition: Annotated[str | None, doc("As it was given.")] = msgspec.field(default=None, name="if")
    hit: Annotated[int | None, doc("As it was given.")] = None
    log: Annotated[str | None, doc("As it was given.")] = None
    once: Annotated[bool, doc("As it was given.")] = False
    hits: Annotated[int | None, doc("In `breakpoints`: how often it was reached with its condition true.")] = None


class BreakpointSet(Reply):
    """The new breakpoint or watch."""

    breakpoint: Annotated[Breakpoint, doc("With its id.")]


class BreakpointList(Reply):
    """The breakpoints and watches."""

    breakpoints: Annotated[list[Breakpoint], doc("Oldest first.")]


class Deleted(Reply):
    """What was deleted."""

    deleted: Annotated[list[int], doc("The ids.")]


class Catching(Reply):
    """Which exceptions stop the program now."""

    when: Annotated[str, doc("As it was given.")]
    types: Annotated[list[str], doc("As it was given.")]
