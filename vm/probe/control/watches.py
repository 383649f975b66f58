"""Watches: values that are read at each line of the project's code, to stop when one has changed."""

from __future__ import annotations

from _thread import get_ident

from ..cpython.variables import variables_of
from ..errors import Refused
from ..events.event_source import YIELDED
from ..program.evaluation import compile_function
from ..program.exceptions import exception_line
from ..program.files import innermost_frames
from ..values.attributes import MISSING
from ..values.fingerprint import DEEPEST, MOST_ITEMS, Snapshot
from ..values.formatting import describe
from .breakpoints import check_expressions
from .signals import is_from_handler
from .stacks import Selection, line_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ..probe import Probe

    Json = dict[str, Any]
    Line = tuple[CodeType, int]

_VALUE_LIMIT = 240


class _Watch:
    def __init__(self, request: Json, frame: FrameType, thread: int) -> None:
        self.number: int = request["breakpoint"]
        self.expr: str = request["expr"].strip()
        self.hits = 0
        self.thread = thread
        self._names, self._read = compile_function(frame, self.expr)
        self._condition = compile_function(frame, request["if"]) if request.get("if") else None
        self._used = [*self._names, *(self._condition[0] if self._condition else ())]
        # The frame whose variables it uses, until that ends. After that it keeps their last values.
        self.frame = frame if self._used else None
        self.is_bare_local = self._names == [self.expr]
        self.uses_cells = any(name in frame.f_code.co_cellvars + frame.f_code.co_freevars for name in self._used)
        self._variables: Json = {}
        self.refresh()
        self.problem: str | None = None
        self._remember(Snapshot(self._value()))

    def refresh(self) -> None:
        if self.frame is not None:
            variables = variables_of(self.frame)
            self._variables = {name: variables[name] for name in self._used if name in variables}

    def change(self) -> Json | None:
        value = self._value()
        if self.snapshot.is_untouched(value):
            return None
        old_digest, old_text = self.snapshot.fingerprint.digest, self.text
        snapshot = Snapshot(value)
        if snapshot.fingerprint.is_in_flux:
            return None
        self._remember(snapshot)
        if self.snapshot.fingerprint.digest == old_digest or not self._is_wanted():
            return None
        self.hits += 1
        return {"id": self.number, "expr": self.expr, "old": old_text, "new": self.text}

    def _remember(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.text = None if snapshot.value is MISSING else describe(snapshot.value, _VALUE_LIMIT)

    def _value(self) -> Any:
        try:
            return self._read(*map(self._variables.__getitem__, self._names))
        except Exception as error:
            if is_from_handler(error):
                raise
            self.problem = exception_line(error) if len(self._variables) >= len(self._names) else "it is unbound"
            return MISSING

    def _is_wanted(self) -> bool:
        if self._condition is None:
            return True
        try:
            return bool(self._condition[1](*map(self._variables.__getitem__, self._condition[0])))
        except Exception:  # As with a breakpoint, a broken condition must not hide the stop.
            return True


class Watches:
    outlives_fork = False

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._watches: list[_Watch] = []
        # By thread, the line of the project that it is running.
        self._running: dict[int, Line] = {}
        self._last_looker = 0

    def add(self, request: Json) -> Json:
        selection = Selection(self._probe, request)
        check_expressions(request.get("if"), None)
        if not selection.is_settled:
            raise Refused("blocked", "The thread is inside a C call.", "`step` brings it to its next line.")
        try:
            watch = _Watch(request, selection.frame, selection.thread)
        except SyntaxError as error:
            message = f"`{request['expr'][:120]}` is not an expression: {error.msg}."
            raise Refused("bad_condition", message, "Watch a name or a path, such as `cart.items`.") from None
        self._watches = [*self._watches, watch]
        for thread, top in self._probe.control.program_threads().items():
            self._note_line(thread, top)
        self._last_looker = selection.thread
        self._observe()
        reply = {"verified": True, "value": watch.text}
        if watch.text is None:
            reply["message"] = f"It has no value yet ({watch.problem}); it stops when it gets one."
        elif watch.snapshot.fingerprint.is_partial:
            reply["message"] = f"Past {MOST_ITEMS:,} parts or {DEEPEST} levels, only changes of size are noticed."
        return reply

    def remove(self, number: int) -> None:
        self._watches = [watch for watch in self._watches if watch.number != number]
        self._observe()

    def hit_counts(self) -> list[list[int]]:
        return [[watch.number, watch.hits] for watch in self._watches]

    def _observe(self) -> None:
        tracer = self._probe.tracer
        with tracer.lock:
            tracer.observers = [each for each in tracer.observers if each is not self] + [self] * bool(self._watches)
            tracer.replan()

    def enter(self, frame: FrameType) -> None:
        for watch in self._watches:
            if watch.frame is frame:  # A generator may resume on another thread.
                watch.thread = get_ident()

    def line(self, frame: FrameType) -> Json | None:
        thread = get_ident()
        fields = self._look(frame, thread)
        self._running[thread] = frame.f_code, frame.f_lineno
        return fields

    def leave(self, frame: FrameType, how: int) -> Json | None:
        thread = get_ident()
        fields = self._look(frame, thread)
        self._note_line(thread, frame.f_back)
        for watch in self._watches if how != YIELDED else ():
            if watch.frame is frame:
                watch.frame = None
                if watch.is_bare_local:
                    self.remove(watch.number)
                    message = f"The watch on `{watch.expr}` ended, because `{frame.f_code.co_name}` did."
                    self._probe.warn({"kind": "watch_ended", "message": message, "breakpoint": watch.number})
        return fields

    def _look(self, frame: FrameType, thread: int) -> Json | None:
        changes = []
        for watch in self._watches:
            if watch.frame is frame or (watch.uses_cells and watch.thread == thread):
                watch.refresh()
            change = watch.change()
            if change is not None:
                changes.append({**change, **self._culprit(thread)})
        self._last_looker = thread
        if not changes:
            return None
        fields = {"reason": "watch", "watch": changes[0], "breakpoints": [each["id"] for each in changes]}
        return {**fields, "other_watches": changes[1:]} if changes[1:] else fields

    def _note_line(self, thread: int, frame: FrameType | None) -> None:
        while frame is not None and not self._probe.files.of_frame(frame).is_project:
            frame = frame.f_back
        if frame is None:
            self._running.pop(thread, None)
        else:
            self._running[thread] = frame.f_code, line_of((frame, frame.f_lasti, None)) or frame.f_lineno

    def _culprit(self, thread: int) -> Json:
        """The line that made the change; or `candidates`, if several threads have run lines since the last look."""
        suspects = {thread, self._last_looker}
        for other, top in innermost_frames().items():
            # One that is in the probe has finished a line that nobody has looked after.
            if top and self._probe.files.of_frame(top).is_probe and other not in self._probe.control.parked:
                suspects.add(other)
        lines = dict.fromkeys((id(line[0]), line[1], line[0]) for line in map(self._running.get, suspects) if line)
        places = [
            {"file": self._probe.files.named(code.co_filename).shown, "line": line, "function": code.co_name}
            for _, line, code in lines
        ]
        if len(places) == 1:
            ((_, line, code),) = lines
            return {**places[0], "source": self._probe.files.named(code.co_filename).line(line)}
        return {"file": None, "line": None, **({"candidates": places} if places else {})}
