"""Lets the probe work a few frames below the recursion limit, and leaves the limit as it was."""

from __future__ import annotations

from sys import getrecursionlimit, setrecursionlimit

from .c_api import c_function

_NEEDED = 60
_EXTRA = 200
_NESTED: list[object] = []
for _ in range(24):
    _NESTED = [_NESTED]


def _descend(levels: int) -> None:
    if levels:
        _descend(levels - 1)


def has_c_stack() -> bool:
    """From 3.12, recursion through C has a limit of its own, which cannot be raised."""
    try:
        repr(_NESTED)
    except RecursionError:
        return False
    return True


def add_headroom() -> int:
    """Raises the recursion limit if it is near. Gives the limit as it was, or 0 if it was left alone."""
    limit = getrecursionlimit()
    try:
        _descend(_NEEDED)
        if limit > 2 * _NEEDED:  # The listener thread has the same limit, and needs its room too.
            return 0
    except RecursionError:
        pass
    setrecursionlimit(limit + _EXTRA)
    return limit


def remove_headroom(limit: int) -> None:
    """Undoes `add_headroom`, unless an `eval` has set another limit meanwhile."""
    if limit and getrecursionlimit() == limit + _EXTRA:
        try:
            setrecursionlimit(limit)
        except RecursionError:  # Before 3.11, Python refuses a limit that is so near.
            _set_limit_unchecked(limit)


_set_limit_unchecked = c_function("Py_SetRecursionLimit", "i", "i") or int
