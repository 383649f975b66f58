"""`lang debug --agent` beside debugpy and pdb: running with breakpoints, the first stop, and steps."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    WORKLOAD,
    Agent,
    Options,
    Row,
    duration,
    marked_line,
    median_of,
    minor_version,
    plain_seconds,
    timed,
    work_seconds,
)
from benchmarks.peers import Debugpy, Pdb

_STEPS = 40
_SIZED = """
import sys
def work(depth, items):
    if depth > 1:
        return work(depth - 1, items)
    total = 0
    while True:
        total += 1
work(int(sys.argv[1]), list(range(int(sys.argv[2]))))
"""


class Ours(Agent):
    def __init__(self, python: str, rounds: int, line: int, condition: str | None = None) -> None:
        at = f"{WORKLOAD}:{line}" + (f" if {condition}" if condition else "")
        super().__init__("--python", python, "-b", at, WORKLOAD.name, str(rounds), cwd=WORKLOAD.parent)

    def first_state(self) -> None:
        assert self.read()["locals"]

    def step(self) -> None:
        assert self("step_over")["locals"]

    def work_seconds(self) -> float:
        return work_seconds(self.read()["stdout"])


_DEBUGGERS: tuple[Any, ...] = (Ours, Debugpy, Pdb)


def run(options: Options) -> Iterator[Row]:
    has_monitoring = minor_version(options.python) >= 12
    for what, mark, condition, target in (
        ("a breakpoint that is never reached", "COLD", None, 1.1 if has_monitoring else 1.5),
        ("a false condition on the hot line", "HOT", "total < 0", 2.5),
    ):
        ours, debugpy, pdb = (_slowdown(each, options, marked_line(mark), condition) for each in _DEBUGGERS)
        peers = f"debugpy {debugpy:.1f}×, pdb {pdb:.0f}×"
        yield Row(f"Run with {what}", f"{ours:.2f}× plain", peers, f"{target}×", ours <= target)
    sessions = [[_session(each, options) for each in _DEBUGGERS] for _ in range(options.repeats)]
    for index, (what, share) in enumerate(
        (("Command start to first breakpoint, with locals", 2), ("One step, with its full state", 100))
    ):
        ours, debugpy, pdb = (statistics.median(each[which][index] for each in sessions) for which in range(3))
        peers = f"debugpy {duration(debugpy)}, pdb {duration(pdb)}"
        yield Row(
            what, f"{duration(ours)} (1/{debugpy / ours:.3g} of debugpy)", peers, f"1/{share}", ours * share <= debugpy
        )
    yield from _sizes(options)


def _slowdown(debugger: Any, options: Options, line: int, condition: str | None) -> float:
    """Each debugged run is set against a plain one just before it."""
    rounds = 5 if options.quick else 300 if debugger is Ours else 30

    def once() -> float:
        plain = plain_seconds(options.python, rounds)
        with debugger(options.python, rounds, line, condition) as session:
            return float(session.work_seconds() / plain)

    return median_of(options.repeats, once)


def _session(debugger: Any, options: Options) -> tuple[float, float]:
    """The time to the first state, and the median step."""
    started = time.perf_counter()
    with debugger(options.python, 1, marked_line("HOT")) as session:
        session.first_state()
        start = time.perf_counter() - started
        return start, median_of(5 if options.quick else _STEPS, lambda: timed(session.step))


def _sizes(options: Options) -> Iterator[Row]:
    with Ours(options.python, 1, marked_line("HOT")) as session:
        session.first_state()
        session.step()
        size = len(session.last_line)
    yield Row("A usual step's line", f"{size} bytes", "", "under 1,000", size < 1000)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sized.py").write_text(_SIZED)

        def step_time(depth: int, items: int) -> float:
            with Agent(
                "--python", options.python, "-b", "sized.py:6", "sized.py", str(depth), str(items), cwd=folder
            ) as agent:
                agent.read()
                return median_of(10 * _STEPS, lambda: timed(lambda: agent("step_over")))

        small = step_time(1, 3)
        for what, depth, items in (
            ("with a 10-million-item list in scope", 1, 10_000_000),
            ("900 frames deep", 900, 3),
        ):
            large = step_time(depth, items)
            yield Row(f"A step {what}", f"{duration(large)} ({large / small:.1f}× a small one)", "", "about 1×")
