"""The cost of a checkpoint beside a bare fork, and whether rewinds leave anything behind."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Agent, Options, Row, duration, timed

_PROGRAM = """
import os, sys, time
rows = [os.urandom(400) for _ in range(int(sys.argv[1]) * 1_000_000 // 440)]
def bare_fork():
    started = time.perf_counter()
    child = os.fork() or os._exit(0)
    os.waitpid(child, 0)
    return time.perf_counter() - started
forks = sorted(bare_fork() for _ in range(3))
total = 0
total += sum(map(len, rows[:1000]))
"""
_MOST_SECONDS = 0.1
_MOST_GROWTH = 1.05


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "large.py").write_text(_PROGRAM)
        launch = {"program": "large.py", "cwd": folder, "python": options.python, "break": "large.py:/total = 0/"}
        size, rewinds = (10, 5) if options.quick else (1000, 200)
        with Agent() as agent:
            agent("launch", **launch, args=[str(size)], children=False)
            fork = float(agent("eval", expr="forks[1]")["value"])
            taking = statistics.median(timed(lambda: agent("checkpoint")) for _ in range(min(options.repeats, 8)))
            going = statistics.median(timed(lambda: agent("rewind")) for _ in range(options.repeats))
            peer = f"a bare fork and its end {duration(fork)}"
            yield Row(f"Checkpoint of {size:,} MB", duration(taking), peer, "100 ms", taking <= _MOST_SECONDS)
            yield Row("A rewind to it", duration(going))
        with Agent() as agent:
            agent("launch", **launch, args=["50"], children=False)
            agent("checkpoint")
            states = []
            for _ in range(rewinds):
                agent("continue")
                states.append(_census(agent.process.pid, agent("rewind")["pid"]))
            (few, small), (many, large) = states[min(9, rewinds - 1)], states[-1]
            figures = f"{few} and {many} processes, {small:.0f} and {large:.0f} MB"
            is_flat = many == few and large <= small * _MOST_GROWTH
            yield Row(f"After 10 rewinds and after {rewinds}", figures, "", "flat", is_flat)


def _census(daemon: int, program: int) -> tuple[int, float]:
    """The processes of the run's group and the daemon, and their megabytes with shared pages counted once."""
    group, members = os.getpgid(program), [daemon]
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            members += [int(status.parent.name)] * (int(status.read_text().rpartition(") ")[2].split()[2]) == group)
        except OSError:  # It has just ended.
            continue
    sizes = (Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0] for pid in members)
    return len(members), sum(map(int, sizes)) / 1024
