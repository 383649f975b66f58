"""Judges, from a library's source, whether the `except` clause that an exception has come to will drop it.

A clause that names the exception's class expects it, as `Mapping.get` expects a KeyError. One that catches everything
and hands the exception on, to a future or a handler, has not dropped it either. That leaves the clause that catches
everything and does nothing with what it has caught.
"""

from __future__ import annotations

import _ast

from ...program.evaluation import parse, walk
from ...program.exceptions import traceback_entries
from ...values.attributes import class_mro, class_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ...program.files import File, Files

    # The names that a clause catches, and whether it drops what it has caught.
    Clause = tuple[set[str], bool]
    # The first and last line of a `try` block, and its clauses.
    Block = tuple[int, int, list[Clause]]

_EVERYTHING = {"Exception", "BaseException"}
# A clause that uses one of these has the exception in hand, although it gives it no name.
_READERS = {"exc_info", "exception", "print_exc", "format_exc", "from_current", "handleError"}
# Test runners report what they catch in their own way.
_RUNNERS = ("/_pytest/", "/pluggy/", "/unittest/", "/hypothesis/", "/doctest.py")


class Handlers:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._blocks: dict[File, list[Block]] = {}

    def drops(self, frame: FrameType, error: BaseException) -> bool:
        """For a frame of a library that the exception has just reached."""
        clause = self._catch_all_for(frame, frame.f_lineno or 0, error)
        return clause is not None and clause[1]

    def is_in_catch_all(self, error: BaseException) -> bool:
        """For an exception that is being handled."""
        handler = traceback_entries(error)[0]
        return self._catch_all_for(handler.tb_frame, handler.tb_lineno or 0, error) is not None

    def _catch_all_for(self, frame: FrameType, line: int, error: BaseException) -> Clause | None:
        """The clause that takes the exception from this line, if it is one that catches everything."""
        file = self._files.of_frame(frame)
        if file not in self._blocks:
            is_exempt = file.is_probe or any(part in file.path for part in _RUNNERS)
            self._blocks[file] = [] if is_exempt else _blocks_in(file)
        own_names = set(map(class_name, class_mro(type(error))))
        for first, last, clauses in self._blocks[file]:
            for names, is_dropping in clauses if first <= line <= last else ():
                if names & _EVERYTHING:
                    return names, is_dropping
                # A name that is not a class's may be a variable that holds any classes.
                if names & own_names or not all(name[:1].isupper() and not name.isupper() for name in names):
                    return None
        return None


def _blocks_in(file: File) -> list[Block]:
    """Inner blocks come before those around them."""
    try:
        tries = [node for node in walk(parse("\n".join(file.lines()))) if isinstance(node, _ast.Try)]
    except SyntaxError:
        return []
    return [
        (node.lineno, node.body[-1].end_lineno or 0, [(_names(each.type), _drops(each)) for each in node.handlers])
        for node in reversed(tries)
    ]


def _names(node: Any) -> set[str]:
    if isinstance(node, _ast.Tuple):
        return {name for each in node.elts for name in _names(each)}
    return {"BaseException" if node is None else getattr(node, "id", None) or getattr(node, "attr", "")}


def _drops(clause: Any) -> bool:
    """A `raise` under an `if` does not count. If that runs, the exception is seen again further out."""
    if any(isinstance(statement, _ast.Raise) for statement in clause.body):
        return False
    nodes = list(walk(clause.body))
    raised = [node.exc for node in nodes if isinstance(node, _ast.Raise)]
    words = {getattr(node, field, None) for node in nodes if node not in raised for field in ("id", "attr", "arg")}
    is_replaced = any(node is not None and getattr(node, "id", "") != clause.name for node in raised)
    return not is_replaced and words.isdisjoint({clause.name or "", *_READERS})
