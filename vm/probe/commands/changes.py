"""Tells which of a frame's variables have changed since its last pause."""

from __future__ import annotations

from ..cpython.variables import shown_variables
from ..values.contents import LEAVES, Room
from ..values.fingerprint import Fingerprint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

# How much of one variable is compared at each pause, and how many variables may be that large. Steps must stay quick.
_COMPARED_OBJECTS, _COMPARED_ITEMS, _COMPARED_BYTES = 1000, 200_000, 32 << 20
_LARGE_VARIABLES = 4


class Pause:
    """What is remembered of a frame's variables from one pause to the next. It keeps none of them alive."""

    def __init__(self, frame: FrameType, texts: dict[str, str], limit: int) -> None:
        """`texts` are the variables as they are shown, each cut to about `limit` characters."""
        self._texts = texts
        self._limit = limit
        self._fingerprints: dict[str, Fingerprint] = {}
        variables, used = shown_variables(frame), 0.0
        for name in texts:
            if used < _LARGE_VARIABLES and name in variables:
                # Each has the same room, so that what is compared of one does not depend on the others.
                room = Room(_COMPARED_OBJECTS, _COMPARED_ITEMS, _COMPARED_BYTES, reads_heads=False)
                self._fingerprints[name] = Fingerprint(variables[name], room)
                used += 1 - min(
                    room.objects / _COMPARED_OBJECTS, room.items / _COMPARED_ITEMS, room.data_bytes / _COMPARED_BYTES
                )
            elif name in variables and id(type(variables[name])) in LEAVES:
                self._fingerprints[name] = Fingerprint(variables[name])

    def differences_from(self, before: Pause) -> dict[str, list[str]]:
        """`changed`, and `uncompared` for the variables that may have changed where they could not be read."""
        found: dict[str, list[str]] = {}
        for name, text in self._texts.items():
            old, new = before._fingerprints.get(name), self._fingerprints.get(name)
            is_new_text = name not in before._texts or (before._limit == self._limit and before._texts[name] != text)
            if is_new_text or (old and new and old.digest != new.digest):
                found.setdefault("changed", []).append(name)
            elif old is None or new is None or new.is_partial or new.is_hidden:
                found.setdefault("uncompared", []).append(name)
        return found
