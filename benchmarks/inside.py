"""Heap dumps beside a plain loop over the same objects."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Agent, Options, Row, duration, median_of, timed, work_seconds

# Each record is five objects: an instance, a string, a float, a list and an integer.
_HEAP = """
import collections, sys, time
class Record:
    __slots__ = ("name", "score", "tags")
    def __init__(self, n):
        self.name, self.score, self.tags = f"record {n}", n / 3, [n + 1000]
records = []
records += map(Record, range(int(sys.argv[1]) // 5))
if sys.argv[2:]:
    objects = [part for each in records for part in (each, each.name, each.score, each.tags, each.tags[0])]
    def census():
        sizes = collections.defaultdict(int)
        for each in objects:
            sizes[type(each)] += sys.getsizeof(each)
    started = time.perf_counter()
    census()
    print(f"seconds={time.perf_counter() - started}")
"""
_BEFORE, _AFTER = "heap.py:8", "heap.py:9"


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "heap.py").write_text(_HEAP)
        million = 10_000 if options.quick else 1_000_000
        loop = median_of(options.repeats, lambda: _loop_seconds(options, folder, million))
        runs = [_dumps(options, folder, million) for _ in range(options.repeats)]
        plain, holders, memory = (sorted(each)[len(each) // 2] for each in zip(*runs, strict=True))
        for what, seconds, target in (("", plain, 4), (", with `held_by`", holders, 8)):
            ours = f"{duration(seconds)} ({seconds / loop:.1f}× the loop)"
            yield Row(
                f"Heap dump of {million:,} objects{what}",
                ours,
                f"plain loop {duration(loop)}",
                f"{target}×",
                seconds <= target * loop,
            )
        large, _, large_memory = _dumps(options, folder, 10 * million)
        growth = f"time {large / plain:.1f}×, extra memory {large_memory / max(memory, 1):.1f}×"
        growth += f" ({memory:.0f} to {large_memory:.0f} MB)"
        yield Row("The same with ten times the objects", growth, "", "about 10×")


def _loop_seconds(options: Options, folder: str, count: int) -> float:
    command = [options.python, "heap.py", str(count), "loop"]
    return work_seconds(subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout)


def _peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _dumps(options: Options, folder: str, count: int) -> tuple[float, float, float]:
    """Seconds for a dump of the growth with its holders, then for a plain one; and the memory that they took."""
    with Agent("--python", options.python, "-b", _BEFORE, "-b", _AFTER, "heap.py", str(count), cwd=folder) as agent:
        pid = agent.read()["pid"]
        agent("dump", what="heap")
        agent("continue", timeout=600)
        before = _peak_megabytes(pid)
        holders = timed(lambda: agent("dump", what="heap", since="last"))
        assert b"__main__.records[" in agent.last_line
        return timed(lambda: agent("dump", what="heap")), holders, _peak_megabytes(pid) - before
