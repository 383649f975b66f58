"""Ties a function that words a reply to the type of that reply."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from langdebug.protocol.replies.base import Reply, read
from langdebug.protocol.text.generic import block, other_cuts
from langdebug.protocol.text.parts import more
from langdebug.protocol.text.safety import one_line, printable

Shown = TypeVar("Shown", bound=Reply)

_ADDRESS = ("type", "id", "cmd", "session")


@dataclass(frozen=True)
class Renderer(Generic[Shown]):
    shape: type[Shown]
    lines: Callable[[Shown], Iterable[str]]

    def text(self, line: Mapping[str, object]) -> str:
        """The line as text that is safe on a terminal, with no newline at its end.

        After the renderer's own lines come the warnings that it has not shown, any fields that the type does not have,
        and the cuts that it has not mentioned.
        """
        reply, known = read(line, self.shape), (*_ADDRESS, *self.shape.__struct_encode_fields__)
        unknown = {name: value for name, value in line.items() if name not in known}
        lines = [*self.lines(reply), *take_warnings(reply), *block(unknown, reply.cut), *other_cuts(reply.cut)]
        return printable("\n".join(lines))


def shows(shape: type[Shown]) -> Callable[[Callable[[Shown], Iterable[str]]], Renderer[Shown]]:
    """Makes the decorated function the renderer of `shape`."""
    return lambda lines: Renderer(shape, lines)


def take_warnings(reply: Reply) -> list[str]:
    """The reply's warnings as lines. They are taken out of it, so that they are shown once."""
    warnings, reply.warnings = reply.warnings, []
    return [*(one_line(f"warning {each.kind}: {each.message}") for each in warnings), *more(reply.cut, "warnings")]
