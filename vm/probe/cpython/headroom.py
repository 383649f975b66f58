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


class Headroom:
    _limit = 0

    def __enter__(self) -> None:
        try:
            _descend(_NEEDED)
        except RecursionError:
            self._limit = getrecursionlimit()
            setrecursionlimit(self._limit + _EXTRA)

    def __exit__(self, *exception: object) -> None:
        if self._limit and getrecursionlimit() == self._limit + _EXTRA:
            try:
                setrecursionlimit(self._limit)
            except RecursionError:  # Before 3.11, Python refuses a limit that is so near.
                _set_limit_unchecked(self._limit)


_set_limit_unchecked = c_function("Py_SetRecursionLimit", "i", "i") or int
