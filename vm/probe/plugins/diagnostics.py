"""A plugin that warns of runaway recursion and of calls that go on for ever. It is loaded only with LANG_VM_TRACE=1."""

from __future__ import annotations

import sys

from ..commands.recursion import compare_rounds, sample, summarise_recursion
from ..control.stacks import stack_from
from ..cpython.headroom import Headroom
from ..cpython.variables import shown_variables
from ..events.event_source import YIELDED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ..commands.recursion import Round
    from ..probe import Probe

# The last lines before a call's limit are studied, to find its loop and compare a few rounds of it.
_STUDIED_LINES = 2000
_COMPARED_ROUNDS = 4


def start(probe: Probe, options: dict[str, int]) -> None:
    probe.tracer.observers.append(_Diagnostics(probe, options["depth"], options["steps"]))
    probe.tracer.replan()


class _LoopStudy:
    def __init__(self) -> None:
        self.visits: dict[int, int] = {}
        self.rounds: list[Round] = []
        self._marker: int | None = None

    def see(self, frame: FrameType) -> None:
        line = frame.f_lineno
        self.visits[line] = self.visits.get(line, 0) + 1
        if self._marker is None and self.visits[line] == 2:
            self._marker = line
        if line == self._marker and len(self.rounds) < _COMPARED_ROUNDS:
            self.rounds.append(sample(shown_variables(frame)))


class _Diagnostics:
    outlives_fork = True

    def __init__(self, probe: Probe, depth: int, steps: int) -> None:
        self._probe = probe
        self._depth = depth
        self._steps = steps
        self._study_from = max(steps - _STUDIED_LINES, steps // 2)
        # By the id of a frame.
        self._lines_run: dict[int, int] = {}
        self._studies: dict[int, _LoopStudy] = {}
        self._deep_codes: dict[int, CodeType] = {}
        self._warned: set[tuple[object, ...]] = set()

    def enter(self, frame: FrameType) -> None:
        if id(frame.f_code) in self._deep_codes:
            return
        try:
            sys._getframe(self._depth)
        except ValueError:
            return
        with Headroom():
            self._check_depth(frame)

    def line(self, frame: FrameType) -> None:
        key = id(frame)
        count = self._lines_run[key] = self._lines_run.get(key, 0) + 1
        if self._study_from < count <= self._steps + 1:
            with Headroom():
                self._studies.setdefault(key, _LoopStudy()).see(frame)
                if count > self._steps:
                    self._warn_of_loop(frame, self._studies.pop(key))

    def leave(self, frame: FrameType, how: int) -> None:
        if how != YIELDED:
            self._lines_run.pop(id(frame), None)
            self._studies.pop(id(frame), None)

    def _check_depth(self, frame: FrameType) -> None:
        files = self._probe.files
        entries = stack_from(frame, files)
        if len(entries) <= self._depth:
            return
        self._deep_codes[id(frame.f_code)] = frame.f_code
        place = {"function": frame.f_code.co_name, "file": files.of_frame(frame).shown, "line": frame.f_lineno}
        found = summarise_recursion(entries, files) or {**place, "cycle": [], "message": "no function repeats"}
        message = f"The call depth passed {self._depth} at {found['file']}:{found['line']}: {found['message']}."
        self._warn_once("recursion", (found["file"], frozenset(found["cycle"])), {**found, "message": message})

    def _warn_of_loop(self, frame: FrameType, study: _LoopStudy) -> None:
        looping = [line for line, visits in study.visits.items() if visits > 1] or [frame.f_lineno]
        name, file = frame.f_code.co_name, self._probe.files.of_frame(frame).shown
        trend, facts = compare_rounds(study.rounds)
        message = f"One call of {name} has run more than {self._steps:,} lines"
        if study.rounds:
            message += f", now in the loop at {file}:{min(looping)}-{max(looping)}"
        if facts:
            message += f": {'' if trend['changing'] else 'nothing changes, '}{', '.join(facts)}"
        place = {"function": name, "file": file, "line": min(looping), "end_line": max(looping)}
        self._warn_once(
            "long_call", (file, name, frame.f_code.co_firstlineno), {**place, **trend, "message": message + "."}
        )

    def _warn_once(self, kind: str, place: tuple[object, ...], fields: dict[str, Any]) -> None:
        if (kind, *place) not in self._warned:
            self._warned.add((kind, *place))
            self._probe.warn({"kind": kind, **fields})
