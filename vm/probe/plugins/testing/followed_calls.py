"""Follows the suspects line by line while a failed test runs again, and keeps one call of each to show.

After each line, the variables and attributes that it mentions are described, and those whose text is new in this call
are kept. So a value is what the name held just after that line, whether the line stored, changed or only read it.

A suspect may be called thousands of times. Each has a number of lines that may be described before the test reaches its
failing statement, and another from there on, and a call that starts when these are used up is only counted.
"""

from __future__ import annotations

from ...cpython.bytecode import CO_OPTIMIZED, listing_of
from ...cpython.variables import variables_of
from ...values.attributes import MISSING, stored_attributes
from ...values.formatting import describe
from .calls import arguments_of, note_outcome
from .events import RAISED, YIELDED, Listener
from .line_names import paths_from, value_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import TypedDict

    from ...plugin_host import PluginHost
    from ...program.files import File
    from .calls import Outcome
    from .events import TestEvents
    from .line_names import Path
    from .wrong_value import WrongValue

    class Wanted(TypedDict):
        """A function, and for some of its lines how much a call is worth showing for having run them."""

        path: str
        name: str
        first: int
        weights: list[tuple[int, float]]

    class LineRow(TypedDict):
        line: int
        times: int
        values: dict[str, list[str]]

    class FollowedRow(Outcome, total=False):
        path: str
        name: str
        first: int
        number: int
        of: int
        args: dict[str, str]
        fields: dict[str, str]
        lines: list[LineRow]
        is_cut: bool


_DESCRIBED_LINES = {False: 600, True: 2500}
# After this many events the suspects are no longer followed at all.
_MOST_EVENTS = 1_000_000
_VALUE_LIMIT = 60
_RESULT_LIMIT = 160
# Of the values that a name had at one line: the first two, a mark for those left out, and the last.
_KEPT_VALUES = 3
_LEFT_OUT = "…"
_MOST_RAISED = 200
_MOST_FIELDS = 50
_PLAIN = (bool, int, float, str)


class _Function:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.weights = dict(wanted["weights"])
        self.calls = 0
        self.room = dict(_DESCRIBED_LINES)
        self.paths: dict[int, dict[Path, bool]] = {}
        self.best: _Call | None = None


class _Call:
    def __init__(self, function: _Function, is_late: bool) -> None:
        self.function = function
        self.is_late = is_late
        self.row: FollowedRow = {"number": function.calls, "args": {}}
        self.lines: dict[int, LineRow] = {}
        # The line that is running, what it mentions, and each name's last text.
        self.line: LineRow | None = None
        self.paths: dict[Path, bool] = {}
        self.texts: dict[str, str] = {}
        self.gave_wrong_value = False

    def worth(self) -> tuple[bool, bool, bool, float, int]:
        weights = self.function.weights
        weight = sum(weights.get(line, 0) for line in self.lines)
        has_named_line = max(weights, key=weights.__getitem__, default=0) in self.lines
        return self.is_late, has_named_line, self.gave_wrong_value, round(weight, 3), self.row["number"]

    def keep_if_best(self) -> None:
        if self.function.best is None or self.worth() >= self.function.best.worth():
            self.function.best = self


class FollowedCalls(Listener):
    """`statement` is the test's own function, with a weight for each line of the statement that failed."""

    def __init__(
        self, host: PluginHost, events: TestEvents, wanted: list[Wanted], statement: Wanted | None, wrong: WrongValue
    ) -> None:
        self._host = host
        self._events = events
        self._wrong = wrong
        self._wanted = {_key(each): _Function(each) for each in wanted}
        self._statement = None if statement is None else _Function(statement)
        self._functions: dict[int, _Function] = {}
        self._is_late = statement is None
        # By the id of their frames: the calls that have not ended, and the last that ended in an exception.
        self._open: dict[int, _Call] = {}
        self._raised: dict[int, _Call] = {}
        self._spent = 0
        # The ids of the code that has been called since the test's last passed check.
        self.late_codes: set[int] = set()

    def start(self) -> None:
        self._events.on_new_code = self._adopt
        for code, file in list(self._events.codes.values()):
            self._adopt(code, file)
        self._events.listen(self)

    def stop(self) -> None:
        self._events.on_new_code = None
        self._events.line_listeners.clear()
        self._events.drop(self)

    def rows(self, traceback: list[FrameType]) -> list[FollowedRow]:
        """One call of each suspect: the innermost that the failure came through, or else the most suspicious."""
        for call in self._open.values():
            call.keep_if_best()
        for frame in traceback:
            if failed := self._raised.get(id(frame)) or self._open.get(id(frame)):
                failed.function.best = failed
        rows: list[FollowedRow] = []
        for (path, name, first), function in self._wanted.items():
            if function.best is not None:
                rows.append({**function.best.row, "path": path, "name": name, "first": first, "of": function.calls})
                rows[-1]["lines"] = list(function.best.lines.values())
        return rows

    def _adopt(self, code: CodeType, file: File) -> None:
        key = file.path, code.co_name, code.co_firstlineno
        if key in self._wanted:
            self._functions[id(code)] = self._wanted[key]
            self._events.line_listeners[id(code)] = self._on_line
        elif self._statement is not None and key == _key(self._statement.wanted):
            self._events.line_listeners[id(code)] = self._on_test_line

    def _on_test_line(self, frame: FrameType) -> None:
        was_late, self._is_late = (
            self._is_late,
            self._statement is not None and frame.f_lineno in self._statement.weights,
        )
        if self._is_late and not was_late:
            self._wrong.start_afresh()
            self.late_codes.clear()

    def _spend(self) -> None:
        self._spent += 1
        if self._spent > _MOST_EVENTS:
            for call in self._open.values():
                call.row["is_cut"] = True
            for function in self._wanted.values():
                function.calls = 0
            self.late_codes.clear()
            self.stop()

    def enter(self, frame: FrameType, is_new: bool) -> None:
        self._spend()
        if self._is_late:
            self.late_codes.add(id(frame.f_code))
        function = self._functions.get(id(frame.f_code))
        if function is None or not is_new:
            return
        function.calls += 1
        self._raised.pop(id(frame), None)
        if abandoned := self._open.pop(id(frame), None):  # A generator that never finished.
            abandoned.keep_if_best()
        if function.room[self._is_late] > 0:
            call = self._open[id(frame)] = _Call(function, self._is_late)
            with self._host.shelter():
                arguments = arguments_of(frame)
                call.texts = {name: describe(value, _VALUE_LIMIT) for name, value in arguments.items()}
                call.row["fields"] = _plain_fields(arguments.get("self"))
            call.row["args"] = dict(call.texts)

    def leave(self, frame: FrameType, how: str, value: object) -> None:
        call = self._open.get(id(frame))
        if call is None or call.function is not self._functions.get(id(frame.f_code)):
            return
        with self._host.shelter():
            self._end_line(call, frame)
            note_outcome(call.row, frame, how, value, _RESULT_LIMIT)
            call.gave_wrong_value |= how != RAISED and self._wrong.is_in(value)
        if how != YIELDED:
            del self._open[id(frame)]
            call.keep_if_best()
        if how == RAISED:
            self._raised[id(frame)] = call
            if len(self._raised) > _MOST_RAISED:
                del self._raised[next(iter(self._raised))]

    def _on_line(self, frame: FrameType) -> None:
        self._spend()
        call = self._open.get(id(frame))
        if call is None or call.function is not self._functions.get(id(frame.f_code)):
            return
        function, number, offset = call.function, frame.f_lineno, frame.f_lasti
        line = call.lines.get(number)
        function.room[call.is_late] -= 1
        # Without room, a line is still described the first time that it runs.
        is_described = line is None or function.room[call.is_late] > 0
        if call.paths or is_described:
            with self._host.shelter():
                self._end_line(call, frame)
                if offset not in function.paths:
                    function.paths[offset] = paths_from(frame.f_code, offset)
        if line is None:
            line = call.lines[number] = {"line": number, "times": 0, "values": {}}
        line["times"] += listing_of(frame.f_code).begins_line(offset)
        call.line, call.paths = line, function.paths.get(offset, {}) if is_described else {}
        if not is_described:
            call.row["is_cut"] = True
            for texts in line["values"].values():
                texts += [_LEFT_OUT] * (texts[-1] != _LEFT_OUT)

    def _end_line(self, call: _Call, frame: FrameType) -> None:
        if call.line is None or not call.paths:
            return
        code, variables = frame.f_code, variables_of(frame)
        own = code.co_varnames + code.co_cellvars + code.co_freevars if code.co_flags & CO_OPTIMIZED else ()
        for path, is_stored in call.paths.items():
            first = variables.get(path[0], MISSING if path[0] in own else dict.get(frame.f_globals, path[0], MISSING))
            path, value = value_at(path, first)
            if value is MISSING or path == ("self",) or "__class__" in path:
                continue
            name, text = ".".join(path), describe(value, _VALUE_LIMIT)
            before, call.texts[name] = call.texts.get(name), text
            # An object that is only read, and too large to show, is nearly always a tool and not the matter at hand.
            is_tool = before is None and not is_stored and text[0].isidentifier() and "… +" in text
            if before != text and not is_tool:
                _add_text(call.line["values"].setdefault(name, []), text)


def _plain_fields(owner: object) -> dict[str, str]:
    """The attributes that are settings or flags, which the method may have had to heed."""
    fields = list(stored_attributes(owner).items())[:_MOST_FIELDS]
    return {name: describe(value, _VALUE_LIMIT) for name, value in fields if type(value) in _PLAIN}


def _add_text(texts: list[str], text: str) -> None:
    if texts[-1:] != [text]:
        texts[_KEPT_VALUES - 1 :] = [_LEFT_OUT, text] if len(texts) >= _KEPT_VALUES else [text]


def _key(wanted: Wanted) -> tuple[str, str, int]:
    return wanted["path"], wanted["name"], wanted["first"]
