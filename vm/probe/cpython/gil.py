"""Finds the interpreter's count of how often the GIL has changed hands.

While that count stands still, no other thread has run any Python code. CPython does not export it, so it is looked for
in memory: it follows the switch interval, the state of the thread that holds the GIL, and the flag that it is held.
"""

from __future__ import annotations

import sys

from . import c_api, layout

# The GIL lies early in the runtime's state, and from 3.12 in the interpreter's. Both are larger than what is searched.
_SEARCHED_WORDS = 2048 if sys.version_info >= (3, 12) else 70
_MICROSECONDS = 1_000_000


def find_switch_count() -> int:
    """Its address, or 0 on a build where it cannot be found."""
    if not layout.READABLE:
        return 0
    if sys.version_info >= (3, 12):
        start = c_api.c_function("PyInterpreterState_Get", "P", "")()
    else:
        start = c_api.address_of("_PyRuntime") or 0
    thread = c_api.c_function("PyThreadState_Get", "P", "")()
    interval = round(sys.getswitchinterval() * _MICROSECONDS)
    for address in range(start, start + 8 * _SEARCHED_WORDS, 8) if start else ():
        if (word_at(address), word_at(address + 8), word_at(address + 16) & 0xFFFFFFFF) == (interval, thread, 1):
            return address + 24
    return 0


def word_at(address: int) -> int:
    word: int = layout.words[(address >> 3) - 1]
    return word
