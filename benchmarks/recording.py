"""The cost of recording the workload, and of indexing and asking a trace of ten million events."""

import importlib.util
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orjson

from benchmarks.harness import (
    LANG,
    WORKLOAD,
    Agent,
    Options,
    Row,
    duration,
    environment,
    marked_line,
    median_of,
    plain_seconds,
    timed,
    work_seconds,
)

_MOST_SLOWDOWN = 6
_MOST_BYTES = 120
_MOST_GROWTH = 1.1
_MOST_INDEXING = 3
_MOST_STEPS = 50
_MOST_MEGABYTES = 500
_LARGE_EVENTS = 10_000_000
_QUESTIONS = 30
# Runs the workload, and then prints the process's own peak in kilobytes.
_WITH_PEAK = f"""
import runpy
runpy.run_path({str(WORKLOAD)!r}, run_name="__main__")
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
_SNOOPED = f"""
import os, runpy, sys
sys.path.append(sys.argv[1])
import pysnooper
with open(os.devnull, "w") as sink:
    pysnooper.snoop(sink, depth=99)(runpy.run_path({str(WORKLOAD)!r})["main"])(1)
"""


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "run.jsonl"
        yield from _recording(options, trace)
        yield from _asking(options, trace)


def _record(options: Options, trace: Path, rounds: int, script: Path = WORKLOAD, **env: str) -> str:
    command = [LANG, "record", "--overwrite", "-o", str(trace), "--python", options.python, str(script), str(rounds)]
    return subprocess.run(command, env=environment(**env), capture_output=True, text=True, check=True).stdout


def _count_lines(trace: Path) -> int:
    with trace.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))


def _recording(options: Options, trace: Path) -> Iterator[Row]:
    rounds = 3 if options.quick else 50

    def slowdown(rounds_recorded: int, **env: str) -> float:
        recorded = work_seconds(_record(options, trace, rounds_recorded, **env)) / rounds_recorded
        return recorded / (plain_seconds(options.python, rounds) / rounds)

    pure = slowdown(1 if options.quick else 3, LANG_VM_RECORDER="python")
    ratio = median_of(options.repeats, partial(slowdown, rounds))
    with trace.open() as file:
        recorder = json.loads(file.readline())["recorder"]
    snooper = _snooper_seconds(options.python)
    peers = f"PySnooper: {snooper / (plain_seconds(options.python, rounds) / rounds):.0f}×" if snooper else ""
    what = f"recording, as a multiple of a plain run ({recorder} recorder)"
    yield Row(what, f"{ratio:.1f}×", peers, f"≤ {_MOST_SLOWDOWN}×", ratio <= _MOST_SLOWDOWN)
    yield Row("the same with the Python recorder", f"{pure:.0f}×")
    size = trace.stat().st_size / _count_lines(trace)
    yield Row("bytes an event, uncompressed", f"{size:.0f}", "", f"≤ {_MOST_BYTES}", size <= _MOST_BYTES)
    script = trace.with_name("with_peak.py")
    script.write_text(_WITH_PEAK)
    short, long = (int(_record(options, trace, each, script).split()[-1]) / 1024 for each in (rounds // 2, rounds * 5))
    is_flat = long <= short * _MOST_GROWTH
    yield Row(
        "the program's peak memory, in a run and one 10× as long", f"{short:.0f}, {long:.0f} MB", "", "flat", is_flat
    )


def _snooper_seconds(python: str) -> float | None:
    """For one round, if PySnooper is installed beside the tool."""
    spec = importlib.util.find_spec("pysnooper")
    if spec is None or spec.origin is None:
        return None
    command = [python, "-c", _SNOOPED, str(Path(spec.origin).parent.parent)]
    return work_seconds(subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout)


def _bare_parse(trace: Path) -> None:
    with trace.open("rb") as file:
        for line in file:
            orjson.loads(line)


def _live_step(options: Options) -> float:
    place = f"{WORKLOAD}:{marked_line('HOT')}"
    with Agent("--python", options.python, "-b", place, str(WORKLOAD), "1") as agent:
        agent.read()
        agent("delete")
        return median_of(200, lambda: timed(lambda: agent("step")))


def record_large(options: Options, trace: Path) -> int:
    """Records ten million events, and gives the exact number."""
    _record(options, trace, 1)
    _record(options, trace, 3 if options.quick else _LARGE_EVENTS // _count_lines(trace) + 5)
    return _count_lines(trace)


def _asking(options: Options, trace: Path) -> Iterator[Row]:
    events, chance, step = record_large(options, trace), random.Random(0), _live_step(options)
    parsing = timed(partial(_bare_parse, trace))
    with Agent() as agent:
        agent("help")
        indexing = timed(lambda: agent("replay", trace=str(trace)))
        ratio = indexing / parsing
        ours, peers = f"{duration(indexing)}, {ratio:.1f}×", f"orjson alone: {duration(parsing)}"
        yield Row(f"indexing {events:,} events", ours, peers, f"≤ {_MOST_INDEXING}×", ratio <= _MOST_INDEXING)
        times: dict[str, list[float]] = {}
        for _ in range(_QUESTIONS):
            questions = {"`goto`": partial(agent, "goto", position=chance.randrange(events // 2, events))}
            questions["`step_back`"] = partial(agent, "step_back")
            for what, question in questions.items():
                times.setdefault(what, []).append(timed(question))
            newest = list(agent("state")["locals"])[-1]
            for what, expr in (("`why`, a local", newest), ("`why`, set at the start of the run", "started")):
                times.setdefault(what, []).append(timed(partial(agent, "why", expr=expr)))
        for what, taken in times.items():
            median, worst = statistics.median(taken) / step, max(taken) / step
            ours = f"{duration(statistics.median(taken))}, {median:.0f} steps (slowest {worst:.0f})"
            yield Row(what, ours, f"a live step: {duration(step)}", f"< {_MOST_STEPS} steps", median < _MOST_STEPS)
        if sys.platform == "linux":
            status = Path(f"/proc/{agent.process.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
            yield Row(
                "the replay's peak memory", f"{peak:.0f} MB", "", f"< {_MOST_MEGABYTES} MB", peak < _MOST_MEGABYTES
            )
