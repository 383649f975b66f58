"""One watch: an expression, and what its value was at the last look."""

from __future__ import annotations

from itertools import islice

from ...events.shelter import ProbeLock
from ...program.evaluation import compile_function, parse
from ...program.exceptions import exception_line
from ...values.attributes import MISSING
from ...values.formatting import describe
from .inputs import DERIVED, Inputs
from .snapshot import Snapshot, differences
from .variables import Variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, TypedDict

    from .guard import PlainGuard

    class Part(TypedDict):
        path: str
        old: str | None
        new: str | None

    class Change(TypedDict, total=False):
        id: int
        expr: str
        old: str | None
        new: str | None
        parts: list[Part]
        more_parts: bool
        unseen: str


_VALUE_LIMIT = 240
_MOST_PARTS = 4


class Reading:
    """The value at one look. It is never changed, so that another thread can use it at any time."""

    def __init__(self, inputs: Inputs, snapshot: Snapshot, text: str | None, absence: str | None) -> None:
        self.inputs = inputs
        self.snapshot = snapshot
        self.text = text
        # Why there is no value.
        self.absence = absence


class Watch:
    def __init__(self, number: int, expr: str, condition: str | None, frame: FrameType) -> None:
        """Raises SyntaxError if `expr` is not an expression."""
        self.number = number
        self.expr = expr
        self.hits = 0
        self._lock = ProbeLock()
        self._tree = parse(expr, "eval").body
        self._names, self._function = compile_function(frame, expr)
        self._condition = compile_function(frame, condition) if condition else None
        self.variables = Variables(frame, [*self._names, *(self._condition[0] if self._condition else ())])
        self.is_bare_local = self._names == [expr]
        self.reading = self._read(None, frame)

    def guards(self) -> list[PlainGuard]:
        """While these hold, the value has not changed, unless the reading's inputs are computed."""
        reading = self.reading
        return [reading.inputs.guard, reading.snapshot.guard]

    def is_untouched(self) -> bool:
        """Whether it is known, without running any code, that no thread has changed the value since the last look."""
        return not self.reading.inputs.is_computed and all(guard.holds(None) for guard in self.guards())

    def look(self, running: FrameType | None, on_read: Callable[[], None]) -> tuple[Change, bool] | None:
        """Reads the value again. Gives its change, if it has one, and whether that may have gone unseen for a while.

        `on_read` is called between the reading and its taking effect. No thread has yet got past a change in it then.
        """
        while True:
            before = self.reading
            self.variables.refresh(running)
            after = self._read(before, running)
            if after.snapshot.is_in_flux:
                return None
            on_read()
            # Of several threads that notice one change, the first to get here reports it.
            if self._replace(before, after):
                break
        if after.snapshot is before.snapshot:
            return None
        found = list(islice(differences(before.snapshot, after.snapshot, self._path()), _MOST_PARTS + 1))
        if not found or not self._is_wanted():
            return None
        change: Change = {"id": self.number, "expr": self.expr, "old": before.text, "new": after.text}
        parts: list[Part] = [{"path": path, "old": old, "new": new} for path, old, new in found if path != self._path()]
        if parts:
            change["parts"] = parts[:_MOST_PARTS]
        if parts[_MOST_PARTS:]:
            change["more_parts"] = True
        unseen = after.snapshot.unseen()
        if unseen is not None and unseen != before.snapshot.unseen():
            change["unseen"] = unseen
        return change, before.snapshot.guard.is_large() or before.inputs.guard.is_large()

    def accept(self, running: FrameType | None) -> None:
        """Takes the value as it is now, without calling that a change."""
        self.variables.refresh(running)
        self.reading = self._read(self.reading, running)

    def leave_frame(self) -> None:
        """The frame has ended. The watch stays with the objects that its variables last had."""
        self.variables.frame = None
        while True:
            before = self.reading
            inputs = Inputs(self._tree, self._function, self.variables)  # type: ignore[arg-type]
            if self._replace(before, Reading(inputs, before.snapshot, before.text, before.absence)):
                return

    def _replace(self, before: Reading, after: Reading) -> bool:
        """False if another thread has replaced `before` meanwhile. Undoing that would report its change twice."""
        with self._lock:
            if self.reading is not before:
                return False
            self.reading = after
            return True

    def _path(self) -> str:
        """The expression, in a form that an attribute or an index can follow."""
        return (
            self.expr if type(self._tree).__name__ in ("Name", "Attribute", "Subscript", "Call") else f"({self.expr})"
        )

    def _read(self, before: Reading | None, running: FrameType | None) -> Reading:
        if before is not None and before.inputs.guard.holds(running):
            inputs = before.inputs
        else:
            inputs = Inputs(self._tree, self._function, self.variables)  # type: ignore[arg-type]
        value, absence = (inputs.value, inputs.absence) if inputs.value is not DERIVED else self._evaluate()
        if before is not None and value is before.snapshot.value and before.snapshot.guard.holds(None):
            return Reading(inputs, before.snapshot, before.text, absence)
        return Reading(inputs, Snapshot(value), None if value is MISSING else describe(value, _VALUE_LIMIT), absence)

    def _evaluate(self) -> tuple[Any, str | None]:
        try:
            return self._call(self._names, self._function), None
        except (Exception, SystemExit) as error:
            return MISSING, exception_line(error)

    def _is_wanted(self) -> bool:
        try:
            return self._condition is None or bool(self._call(*self._condition))
        except (Exception, SystemExit):  # As with a breakpoint, a broken condition must not hide the stop.
            return True

    def _call(self, names: list[str], function: Callable[..., Any]) -> Any:
        values = list(map(self.variables.value, names))
        for name, value in zip(names, values):
            if value is MISSING:
                raise NameError(f"`{name}` is unbound")
        return function(*values)
