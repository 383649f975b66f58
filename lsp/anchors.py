"""Finds the lines of an earlier text in today's, so that a mark is shown only beside the source that made it.

The earlier text is cut into units: each function, and each statement outside any function. A unit whose lines are all
still there, together and unchanged, carries its marks along. Any other has lost them. Today's text is never parsed,
because it is often half typed.
"""

import ast
import difflib
from collections.abc import Iterator, Sequence

from langdebug.protocol.definitions import parse_source
from langdebug.protocol.rules.source_text import indentation

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def matching_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each line of `old` that is still there, its index in `new`."""
    shortest = min(len(old), len(new))
    # Most edits are in one place, and difflib is slow on long files.
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    blocks = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail], False)
    runs = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
    runs += [(head + a, head + b, size) for a, b, size in blocks.get_matching_blocks()]
    return {a + n: b + n for a, b, size in runs for n in range(size)}


class Anchors:
    """Lines count from 1 in the earlier text, as a recording's do, and from 0 in today's."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = _bare(lines)
        tree = parse_source(self._lines)
        # Each comes before those inside it.
        self._units = list(_units(tree)) if tree else [(range(len(lines)), False)]

    def moved_to(self, lines: Sequence[str]) -> dict[int, int]:
        old, new = self._lines, _bare(lines)
        matching, moved = matching_lines(old, new), dict[int, int]()
        for unit, has_block in self._units:
            text = old[unit.start : unit.stop]
            starts = [matching[line] - offset for offset, line in enumerate(unit) if line in matching]
            start = next((each for each in dict.fromkeys(starts) if new[each : each + len(text)] == text), None)
            if start is None and len(_starts_of(text, old)) == 1 and len(found := _starts_of(text, new)) == 1:
                start = found[0]  # It was moved past other code.
            if start is not None and not (has_block and _has_grown(new, start, start + len(text))):
                moved |= {line + 1: start + offset for offset, line in enumerate(unit)}
        return moved


def _bare(lines: Sequence[str]) -> list[str]:
    return [line.removeprefix("\ufeff").rstrip() for line in lines]


def _units(node: ast.AST, is_in_unit: bool = False) -> Iterator[tuple[range, bool]]:
    """Each with whether a line that follows it could be part of it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            first = min(each.lineno for each in (child, *getattr(child, "decorator_list", ())))
            if isinstance(child, ast.ClassDef) and not is_in_unit:
                yield range(first - 1, child.lineno), False
                yield from _units(child)
                continue
            if isinstance(child, _Function) or not is_in_unit:
                yield range(first - 1, child.end_lineno or first), hasattr(child, "body")
        if not isinstance(child, ast.expr):
            yield from _units(child, is_in_unit=True)


def _starts_of(text: list[str], lines: list[str]) -> list[int]:
    return [n for n, line in enumerate(lines) if text and line == text[0] and lines[n : n + len(text)] == text]


def _has_grown(lines: list[str], start: int, stop: int) -> bool:
    """Whether it has gained a decorator, or a last statement."""
    after = next((line for line in lines[stop:] if line and not line.lstrip().startswith("#")), "")
    is_decorated = start > 0 and lines[start - 1].lstrip().startswith("@")
    return is_decorated or indentation(after) > indentation(lines[start])
