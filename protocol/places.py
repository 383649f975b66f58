"""The forms of a place in a program."""

import re
from collections.abc import Iterable

import msgspec

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.rules.cells import SUFFIX
from langdebug.protocol.rules.places import PlaceRules

_FORMS = "Use `file:line`, `file:/text on the line/`, `function`, `Class.method` or `module:function`."
_LINE = re.compile(r"(?:(.+):)?\s*(-?[0-9]{1,15})", re.S)
_TEXT = re.compile(r"(.+?):/(.+)/", re.S)


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """Exactly one of `line`, `text` and `function` is set.

    `file` is a path or a module's name. It is None for a function anywhere, and for a line of the current file.
    """

    file: str | None = None
    line: int | None = None
    text: str | None = None
    function: str | None = None


def _refusal(code: str, message: str, hint: str, word: str, choices: Iterable[str]) -> ProtocolError:
    return ProtocolError(code, message, suggest(word, choices, hint) if word else hint)


# The rules for matching a place, as the engines outside the probe use them.
PLACE_RULES = PlaceRules(_refusal)


def parse_place(at: str | int) -> Place:
    """Reads a place as a user writes it, or raises `bad_place`."""
    at = str(at).strip()
    if "\0" not in at:
        if at.endswith("/") and (match := _TEXT.fullmatch(at)):
            return Place(match[1], text=match[2])
        if match := _LINE.fullmatch(at):
            if int(match[2]) < 1:
                raise ProtocolError("no_such_line", f"There is no line {match[2]}.", "Lines count from 1.")
            is_whole_cell = bool(match[1]) and match[1].endswith(SUFFIX)
            return (
                Place(f"{match[1]}:{int(match[2])}", line=1) if is_whole_cell else Place(match[1], line=int(match[2]))
            )
        file, _, function = at.removesuffix("()").rpartition(":")
        if file.endswith(":"):  # A pytest node id: `tests/test_a.py::TestA::test_b`.
            file, _, function = at.partition("::")
            function = function.replace("::", ".")
        names = function.strip().replace(".<locals>", "").split(".")
        if all(name.isidentifier() for name in names) and not function.endswith(".py"):
            return Place(file or None, function=".".join(names))
    raise ProtocolError("bad_place", f"`{at[:120]}` is not a place.", _FORMS)
