"""The last calls that one test made into the project's code, with their arguments and results.

A recording would hold these too, but has one size cap for a whole suite. This starts afresh with each test, keeps only
text, and uses `sys.setprofile`, which leaves coverage's tracer alone.
"""

from __future__ import annotations

import sys
from _collections import deque  # type: ignore[import-not-found]

from ...boot.hooks import is_checker
from ...cpython.bytecode import listing_of
from ...cpython.variables import variables_of
from ...values.formatting import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ...program.files import File, Files

    Json = dict[str, Any]

_KEPT_CALLS = 4
# Inside each of those: its own calls, and theirs. With one shared number, early helpers would crowd out the real work.
_KEPT_INSIDE = (6, 3)
_VALUE_LIMIT = 70
# What one test may cost, in events. A call that is written down costs as much as many that are not.
_MOST_EVENTS = 400_000
_EVENTS_PER_ROW = 60
_SUSPENDABLE = 0x20 | 0x80 | 0x200
_STARRED = 0x4 | 0x8


class CallLog:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._test_file: File | None = None
        self._callback = self._on_event
        self._is_on = False
        self.clear()

    def clear(self) -> None:
        self._rows: deque[Json] = deque(maxlen=_KEPT_CALLS)
        self._total = 0
        # The calls that are running, outermost first, and those that have yielded, by the id of their frames.
        self._open: list[tuple[int, Json]] = []
        self._suspended: dict[int, Json] = {}
        # The id of a running frame that is left out with all that it calls.
        self._reporting = 0
        self._room = _MOST_EVENTS
        self._room_inside = [0] * len(_KEPT_INSIDE)
        self._missing: str | None = None

    def start(self, test_path: str) -> None:
        self._test_file = self._files.at(test_path)
        if sys.getprofile() is None:
            self._is_on = True
            sys.setprofile(self._callback)
        else:
            self._missing = "a profiler is running"

    def stop(self, why: str | None = None) -> None:
        if self._is_on:
            self._is_on = False
            if sys.getprofile() is self._callback:
                sys.setprofile(None)
            else:
                why = "a profiler or the recursion limit ended the log"
            self._missing = why

    def fields(self) -> Json:
        """For a state line. Earlier calls are never given as the last."""
        if self._missing:
            return {"no_calls": self._missing}
        earlier = {"earlier_calls": self._total - len(self._rows)} if self._total > len(self._rows) else {}
        return {"calls": list(self._rows), **earlier} if self._rows else {}

    def _on_event(self, frame: FrameType, event: str, value: object) -> None:
        self._room -= 1
        try:
            if self._room < 0:
                self.stop("the test made too many calls to follow")
            elif event == "call":
                file = self._files.of_frame(frame)
                if file.is_project and file is not self._test_file and not self._reporting:
                    if _only_reports(frame):
                        self._reporting = id(frame)
                    elif _is_telling(frame):
                        self._enter(frame, file)
            elif event == "return" and self._reporting == id(frame):
                self._reporting = 0
            elif event == "return" and self._open and self._open[-1][0] == id(frame):
                self._leave(frame, value)
        except RecursionError:
            self._missing = "the recursion limit ended the log"

    def _enter(self, frame: FrameType, file: File) -> None:
        code = frame.f_code
        if code.co_flags & _SUSPENDABLE:
            row = self._suspended.pop(id(frame), None)
            if frame.f_lasti >= listing_of(code).entry:
                self._open += [(id(frame), row)] if row else []
                return
        depth = len(self._open)
        if depth and (depth > len(_KEPT_INSIDE) or not self._room_inside[depth - 1]):
            caller = self._open[-1][1]
            caller["more_calls"] = caller.get("more_calls", 0) + 1
            return
        variables = variables_of(frame)
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + bin(code.co_flags & _STARRED).count("1")]
        if code.co_name == "__init__":  # Its object is still empty.
            names = names[1:]
        row = {"function": getattr(code, "co_qualname", code.co_name), "file": file.shown, "line": code.co_firstlineno}
        row["args"] = {name: describe(variables[name], _VALUE_LIMIT) for name in names if name in variables}
        self._room -= _EVENTS_PER_ROW
        if self._open:
            self._room_inside[depth - 1] -= 1
            self._open[-1][1].setdefault("calls", []).append(row)
        else:
            self._room_inside = list(_KEPT_INSIDE)
            self._total += 1
            self._rows.append(row)
        self._open.append((id(frame), row))

    def _leave(self, frame: FrameType, value: object) -> None:
        """The event is the same for a return, a yield and an exception. The instruction tells them apart."""
        row, listing = self._open.pop()[1], listing_of(frame.f_code)
        op = listing.ops[listing.instruction_at(frame.f_lasti)]
        if op.startswith("RETURN_"):
            row["returned"] = describe(value, _VALUE_LIMIT)
        elif frame.f_code.co_flags & _SUSPENDABLE:  # It may have raised instead, so nothing is said until it returns.
            self._suspended[id(frame)] = row
        else:
            row["raised"] = True


def _only_reports(frame: FrameType) -> bool:
    """pytest's printing of an operand, or an assertion helper other than one that runs the code under test."""
    name = frame.f_code.co_name
    return name == "__repr__" or (is_checker(frame) and "raises" not in name.lower())


def _is_telling(frame: FrameType) -> bool:
    """Of a comprehension, a descriptor or `assert_raises`, only what it calls is of interest."""
    name = frame.f_code.co_name
    return name[0] != "<" and name != "__get__" and not is_checker(frame)
