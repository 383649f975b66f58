"""A plugin that warns of runaway recursion and of calls that go on for ever. It is loaded only with LANG_VM_TRACE=1.

A counter sees each call and each line of the project's code: `native/observers/call_counter.c`, or its twin below. It
reports a call that may have passed the depth limit, and each of the last lines before a call passes its limit of lines.
Those lines are studied, to find the loop and to see whether its variables get anywhere.
"""

from __future__ import annotations

import sys

from ..commands.recursion import compare_rounds, sample, summarise_recursion
from ..control.stacks import stack_from
from ..cpython.bytecode import listing_of
from ..cpython.observers import native
from ..cpython.variables import shown_variables
from .observing import Observation, PlainObserver, native_context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from types import CodeType, FrameType

    from ..commands.recursion import Round
    from ..plugin_host import PluginHost

_STUDIED_LINES = 2000
_COMPARED_ROUNDS = 4
# A call that ends while it is studied leaves its study behind.
_MOST_STUDIES = 100


def install(host: PluginHost, options: dict[str, int]) -> None:
    """`options` has the limits, as `depth` and `steps`."""
    depth, steps = (min(options[name], sys.maxsize - 1) for name in ("depth", "steps"))
    first_studied = max(steps - _STUDIED_LINES, steps // 2) + 1
    report = _Diagnostics(host, depth, first_studied, steps).report
    if native:
        counter = native.CallCounter(native_context(host, report, first_studied), depth, first_studied, steps + 1)
    else:
        counter = _PlainCallCounter(host, report, depth, range(first_studied, steps + 2))
    observation = Observation(host, "warnings", counter)
    observation.start()
    host.on_exit.append(observation.end)


class _PlainCallCounter(PlainObserver):
    def __init__(self, host: PluginHost, report: Callable[[FrameType, int], bool], depth: int, reported: range) -> None:
        super().__init__(host)
        self._report = report
        self._depth = depth
        self._reported = reported
        # By the id of a frame. A count is reset when another call starts at that address.
        self._lines_run: dict[int, int] = {}
        self._deep_codes: dict[int, CodeType] = {}
        self.on_start = self.on_resume = self.callback("call")
        self.on_line = self.callback("line")

    def see(self, frame: FrameType, event: str) -> None:
        if event == "line":
            count = self._lines_run[id(frame)] = self._lines_run.get(id(frame), 0) + 1
            if count in self._reported:
                self._report(frame, count)
        elif event == "call":
            code = frame.f_code
            if id(frame) in self._lines_run and frame.f_lasti < listing_of(code).entry:
                del self._lines_run[id(frame)]
            if id(code) not in self._deep_codes and _is_deeper_than(self._depth) and self._report(frame, 0):
                self._deep_codes[id(code)] = code


def _is_deeper_than(depth: int) -> bool:
    """The probe's own frames count too."""
    try:
        sys._getframe(depth)
    except (ValueError, OverflowError):
        return False
    return True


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
    def __init__(self, host: PluginHost, depth: int, first_studied: int, steps: int) -> None:
        self._host = host
        self._depth = depth
        self._first_studied = first_studied
        self._steps = steps
        # By the id of a frame.
        self._studies: dict[int, _LoopStudy] = {}
        self._warned: set[tuple[object, ...]] = set()

    def report(self, frame: FrameType, lines_run: int) -> bool:
        """Takes a line, or with no `lines_run` a call. True if the call is too deep, so that once is enough."""
        code = frame.f_code
        is_known = lines_run and ("long_call", code.co_filename, code.co_name, code.co_firstlineno) in self._warned
        if is_known or not (lines_run or _is_deeper_than(self._depth)):
            return False
        with self._host.shelter():
            if not lines_run:
                return self._check_depth(frame)
            if lines_run == self._first_studied or id(frame) not in self._studies:
                if len(self._studies) >= _MOST_STUDIES:
                    self._studies.pop(next(iter(self._studies)), None)
                self._studies[id(frame)] = _LoopStudy()
            self._studies[id(frame)].see(frame)
            if lines_run > self._steps:
                self._warn_of_loop(frame, self._studies.pop(id(frame)))
        return False

    def _check_depth(self, frame: FrameType) -> bool:
        files = self._host.files
        entries = stack_from(frame, files)
        if len(entries) <= self._depth:
            return False
        place = {"function": frame.f_code.co_name, "file": files.of_frame(frame).shown, "line": frame.f_lineno}
        found = summarise_recursion(entries, files) or {**place, "cycle": [], "message": "no function repeats"}
        message = f"The call depth passed {self._depth} at {found['file']}:{found['line']}: {found['message']}."
        self._warn_once("recursion", (found["file"], frozenset(found["cycle"])), {**found, "message": message})
        return True

    def _warn_of_loop(self, frame: FrameType, study: _LoopStudy) -> None:
        looping = [line for line, visits in study.visits.items() if visits > 1] or [frame.f_lineno]
        name, file = frame.f_code.co_name, self._host.files.of_frame(frame).shown
        trend, facts = compare_rounds(study.rounds)
        message = f"One call of {name} has run more than {self._steps:,} lines"
        if study.rounds:
            message += f", now in the loop at {file}:{min(looping)}-{max(looping)}"
        if facts:
            message += f": {'' if trend['changing'] else 'nothing changes, '}{', '.join(facts)}"
        place = {"function": name, "file": file, "line": min(looping), "end_line": max(looping)}
        self._warn_once(
            "long_call",
            (frame.f_code.co_filename, name, frame.f_code.co_firstlineno),
            {**place, **trend, "message": message + "."},
        )

    def _warn_once(self, kind: str, place: tuple[object, ...], fields: Mapping[str, object]) -> None:
        if (kind, *place) not in self._warned:
            self._warned.add((kind, *place))
            self._host.warn({"kind": kind, **fields})
