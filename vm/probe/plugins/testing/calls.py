"""The last calls that one test made into the project's code, with their arguments and results.

A recording would hold these too, but has one size cap for a whole suite. This starts afresh with each test, and keeps
only text.
"""

from __future__ import annotations

from _collections import deque  # type: ignore[import-not-found]
from _thread import get_ident
from gc import get_referents

from ...boot.hooks import is_checker
from ...cpython.variables import variables_of
from ...values.attributes import type_name
from ...values.formatting import describe
from .events import RAISED, RETURNED, TOO_MANY, USED_UP, YIELDED, Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import TypedDict

    from ...plugin_host import PluginHost
    from ...program.files import File
    from .events import TestEvents

    class Outcome(TypedDict, total=False):
        returned: str
        raised: bool
        yielded: list[str]
        more_yielded: int

    class CallRow(Outcome, total=False):
        function: str
        file: str
        line: int
        args: dict[str, str]
        calls: list[CallRow]
        more_calls: int

    class CallFields(TypedDict, total=False):
        calls: list[CallRow]
        earlier_calls: int
        no_calls: str


_KEPT_CALLS = 4
# Inside each of those: its own calls, and theirs. With one shared number, early helpers would crowd out the real work.
_KEPT_INSIDE = (6, 3)
_KEPT_YIELDS = 5
_VALUE_LIMIT = 70
# What the log costs, in about a microsecond each. A row costs one more for each character of its values.
_COST_OF_START, _COST_OF_CALL, _COST_OF_ROW = 1500, 3, 30
_STARRED = 0x4 | 0x8
_GENERATOR, _ASYNC_GENERATOR = 0x20, 0x200


class CallLog(Listener):
    def __init__(self, host: PluginHost, events: TestEvents) -> None:
        self._host = host
        self._events = events
        self._test_file: File | None = None
        self._thread = 0
        self.clear(0)

    def clear(self, most_cost: int) -> None:
        """Forgets the last test. The next may cost `most_cost`."""
        self._rows: deque[CallRow] = deque(maxlen=_KEPT_CALLS)
        self._total = 0
        # The calls that are running, outermost first, and those that have yielded, by the id of their frames.
        self._open: list[tuple[int, CallRow]] = []
        self._suspended: dict[int, CallRow] = {}
        self._room_inside = [0] * len(_KEPT_INSIDE)
        self._most_cost = most_cost
        self.spent = 0

    def start(self, test_path: str) -> None:
        self._test_file, self._thread = self._host.files.at(test_path), get_ident()
        if self._most_cost:
            self.spent += _COST_OF_START
            self._events.listen(self)

    def stop(self) -> None:
        self._events.drop(self)

    def fields(self) -> CallFields:
        """For a state line. Earlier calls are never given as the last."""
        if self.spent >= self._most_cost:
            return {"no_calls": TOO_MANY if self._most_cost else USED_UP}
        if self._events.incomplete:
            return {"no_calls": self._events.incomplete}
        fields: CallFields = {"calls": list(self._rows)} if self._rows else {}
        if self._total > len(self._rows):
            fields["earlier_calls"] = self._total - len(self._rows)
        return fields

    def enter(self, frame: FrameType, is_new: bool) -> None:
        self.spent += _COST_OF_CALL
        if self.spent >= self._most_cost:
            self.stop()
        elif get_ident() == self._thread:
            row = self._suspended.pop(id(frame), None) if self._suspended else None
            if not is_new:
                self._open += [(id(frame), row)] if row else []
            elif (file := self._events.codes[id(frame.f_code)][1]) is not self._test_file and _is_telling(frame):
                self._add(frame, file)

    def leave(self, frame: FrameType, how: str, value: object) -> None:
        if self._open and self._open[-1][0] == id(frame):
            row = self._open.pop()[1]
            with self._host.shelter():
                note_outcome(row, frame, how, value, _VALUE_LIMIT)
            self.spent += len(row.get("returned", ""))
            if how == YIELDED:
                self._suspended[id(frame)] = row

    def _add(self, frame: FrameType, file: File) -> None:
        code, depth = frame.f_code, len(self._open)
        if depth and (depth > len(_KEPT_INSIDE) or not self._room_inside[depth - 1]):
            caller = self._open[-1][1]
            caller["more_calls"] = caller.get("more_calls", 0) + 1
            return
        name = getattr(code, "co_qualname", code.co_name)
        row: CallRow = {"function": name, "file": file.shown, "line": code.co_firstlineno, "args": {}}
        with self._host.shelter():
            row["args"] = {name: describe(value, _VALUE_LIMIT) for name, value in arguments_of(frame).items()}
        self.spent += _COST_OF_ROW + sum(map(len, row["args"].values()))
        if self._open:
            self._room_inside[depth - 1] -= 1
            self._open[-1][1].setdefault("calls", []).append(row)
        else:
            self._room_inside = list(_KEPT_INSIDE)
            self._total += 1
            self._rows.append(row)
        self._open.append((id(frame), row))


def arguments_of(frame: FrameType) -> dict[str, object]:
    """The arguments of a call that is starting, without the still empty object of an `__init__`."""
    code, variables = frame.f_code, variables_of(frame)
    count = code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & _STARRED).count("1")
    names = code.co_varnames[code.co_name == "__init__" : count]
    return {name: variables[name] for name in names if name in variables}


def note_outcome(row: Outcome, frame: FrameType, how: str, value: object, limit: int) -> None:
    """Adds how the frame was left. What a coroutine passes up as it waits is no value of the program's."""
    flags = frame.f_code.co_flags
    is_generator = flags & (_GENERATOR | _ASYNC_GENERATOR)
    if how == RAISED:
        row["raised"] = True
    elif how == RETURNED:
        if value is not None or not is_generator or "yielded" not in row:
            row["returned"] = describe(value, limit)
    elif flags & _GENERATOR or type_name(value) == "async_generator_wrapped_value":
        if len(row.setdefault("yielded", [])) < _KEPT_YIELDS:
            row["yielded"].append(describe(value if flags & _GENERATOR else get_referents(value)[0], limit))
        else:
            row["more_yielded"] = row.get("more_yielded", 0) + 1


def _is_telling(frame: FrameType) -> bool:
    """Of a comprehension, a descriptor or an assertion helper, only what it calls is of interest."""
    name = frame.f_code.co_name
    return name[0] != "<" and name != "__get__" and not is_checker(frame)
