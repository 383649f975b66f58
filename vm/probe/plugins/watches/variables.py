"""The variables of a function that a watch uses."""

from __future__ import annotations

import sys
from gc import get_referents
from types import CellType

from ...cpython import layout
from ...cpython.variables import variables_of
from ...values.attributes import MISSING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .guard import PlainGuard


class Variables:
    """They follow their frame until it ends, and then keep their last values.

    A variable that inner functions share lives in a cell, and any thread may rebind it. From 3.11 the cell itself is
    followed. Before that it is read through `f_locals`, which is safe from any thread there.
    """

    def __init__(self, frame: FrameType, names: list[str]) -> None:
        code = frame.f_code
        self.names = names
        self.frame = frame if names else None
        self._slots = layout.slot_names(code)
        self._cells: dict[str, CellType] = {}
        shared = [name for name in names if name in code.co_cellvars + code.co_freevars]
        for name in shared if layout.READABLE and sys.version_info >= (3, 11) else ():
            cell = layout.value_of(layout.words[layout.first_slot(frame) + self._slots.index(name)])
            if type(cell) is CellType:
                self._cells[name] = cell
        self._is_read_from_anywhere = bool(shared) and not (layout.READABLE and sys.version_info >= (3, 11))
        self._values: dict[str, Any] = {}
        self.refresh(frame)

    def refresh(self, running: FrameType | None) -> None:
        """`running` is a frame that stands still. Any other could move while it is read."""
        frame = self.frame
        if frame is not None and (frame is running or self._is_read_from_anywhere):
            found = variables_of(frame, is_settled=frame is running)
            self._values = {name: found[name] for name in self.names if name in found and name not in self._cells}

    def value(self, name: str) -> Any:
        """MISSING if the variable is unbound."""
        if name in self._cells:
            return next(iter(get_referents(self._cells[name])), MISSING)
        return self._values.get(name, MISSING)

    def guard(self, name: str, guard: PlainGuard) -> Any:
        """Adds a variable to a guard, and gives its value."""
        frame, values = self.frame, self._values
        if name in self._cells:
            guard.add_holder(self._cells[name], 1)
            return self.value(name)
        if frame is not None:
            guard.add_variable(frame, self._slots.index(name), name, values)
        return values.get(name, MISSING)
