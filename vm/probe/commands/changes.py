"""Tells which of a frame's variables have changed since its last pause."""

from __future__ import annotations

from ..program.embedded import visible_variables
from ..values.contents import LEAVES, Room
from ..values.fingerprint import Fingerprint, leaf_digest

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
        self._digests: dict[str, int] = {}
        # The variables whose digest covers all of them.
        self._whole: set[str] = set()
        variables, used = visible_variables(frame), 0.0
        for name in filter(variables.__contains__, texts):
            if id(type(variables[name])) in LEAVES:
                self._digests[name] = leaf_digest(variables[name])
                self._whole.add(name)
            elif used < _LARGE_VARIABLES:
                used += self._add_fingerprint(name, variables[name])

    def _add_fingerprint(self, name: str, value: object) -> float:
        """Gives the share of its room that it used. Each has the same, so that none depends on the others."""
        room = Room(_COMPARED_OBJECTS, _COMPARED_ITEMS, _COMPARED_BYTES, reads_heads=False)
        fingerprint = Fingerprint(value, room)
        self._digests[name] = fingerprint.digest
        if not fingerprint.is_partial and not fingerprint.is_hidden:
            self._whole.add(name)
        return 1 - min(
            room.objects / _COMPARED_OBJECTS, room.items / _COMPARED_ITEMS, room.data_bytes / _COMPARED_BYTES
        )

    def differences_from(self, before: Pause) -> dict[str, list[str]]:
        """`changed`, and `uncompared` for the variables that may have changed where they could not be read."""
        found: dict[str, list[str]] = {}
        for name, text in self._texts.items():
            old, new = before._digests.get(name), self._digests.get(name)
            is_new_text = name not in before._texts or (before._limit == self._limit and before._texts[name] != text)
            if is_new_text or (old != new and None not in (old, new)):
                found.setdefault("changed", []).append(name)
            elif name not in self._whole or name not in before._whole:
                found.setdefault("uncompared", []).append(name)
        return found
