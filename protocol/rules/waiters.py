"""Folds threads or tasks that wait in the same place, so that a thousand of them take a few rows."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, TypeVar

    Row = TypeVar("Row", bound=Mapping[str, Any])

_SHOWN_ALIKE = 3
_NAMED_OTHERS = 3


def fold_alike(rows: Iterable[Row]) -> list[Row]:
    """Keeps three rows of each place. The third stands for the rest: `repeat` counts them, and `others` names a few."""
    groups: dict[tuple[object, ...], list[Any]] = {}
    for row in rows:
        place = (row.get("file"), row.get("line"), row.get("waits_in"), *row.get("callers", ()))
        groups.setdefault(place, []).append(row)
    folded = []
    for group in groups.values():
        folded += group[:_SHOWN_ALIKE]
        rest = group[_SHOWN_ALIKE:]
        if rest:
            others = [row.get("thread") or row.get("task") for row in rest[:_NAMED_OTHERS]]
            folded[-1] = {**folded[-1], "repeat": len(rest) + 1, "others": others}
    return folded
