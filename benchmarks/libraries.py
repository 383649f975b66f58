"""The cost of recording five real libraries at work, as a multiple of a plain run's processor time.

The interpreter needs the packages in requirements.txt. All of the library's own code is recorded, from the first round
of its job in `real_workloads.py`.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import LANG, Options, Row, environment, median_of, minor_version, work_seconds
from benchmarks.real_workloads import JOBS

PROGRAM = Path(__file__).with_name("real_workloads.py")
_MOST_FOR_CALLS = 3
_MOST_GROWTH = 1.1
# Runs a job, and then prints the process's own peak in kilobytes.
_WITH_PEAK = f"""
import runpy
runpy.run_path({str(PROGRAM)!r}, run_name="__main__")
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def run(options: Options) -> Iterator[Row]:
    most_for_lines = {11: 50, 12: 20}.get(minor_version(options.python), 10)
    with tempfile.TemporaryDirectory() as folder:
        trace, with_peak = Path(folder, "run.jsonl"), Path(folder, "with_peak.py")
        with_peak.write_text(_WITH_PEAK)
        for name, (_, usual_rounds) in JOBS.items():
            if subprocess.run([options.python, "-c", f"import {name}"], capture_output=True).returncode:
                yield Row(name, "not installed")
                continue
            rounds = 1 if options.quick else usual_rounds
            for level, most in (("call", _MOST_FOR_CALLS), ("line", most_for_lines)):
                ratio = median_of(options.repeats, partial(_slowdown, options.python, name, rounds, trace, level))
                figures = f"{ratio:.1f}× ({trace.stat().st_size / 1e6:.0f} MB)"
                yield Row(f"{name}, at the `{level}` level", figures, "", f"≤ {most}×", ratio <= most)
            peaks = []
            for each in (rounds, 10 * rounds):
                plain = [options.python, str(with_peak), name, str(each)]
                recorded = [*record_command(options.python, name, trace), *plain[1:]]
                peaks.append([int(_output(command).split()[-1]) / 1024 for command in (recorded, plain)])
            (short, plain_short), (long, plain_long) = peaks
            ours, peers = f"{short:.0f}, {long:.0f} MB", f"plain: {plain_short:.0f}, {plain_long:.0f} MB"
            is_flat = long - (plain_long - plain_short) <= short * _MOST_GROWTH
            yield Row(f"{name}, peak memory in a run and one 10× as long", ours, peers, "flat", is_flat)


def record_command(python: str, name: str, trace: Path, level: str = "line") -> list[str]:
    """What goes before the script."""
    scope = ["--include", name, "--from", f"{name}_job.run", "--level", level, "--max-bytes", "20G"]
    return [LANG, "record", "--overwrite", "-o", str(trace), "--python", python, *scope]


def _slowdown(python: str, name: str, rounds: int, trace: Path, level: str) -> float:
    job = [str(PROGRAM), name, str(rounds)]
    plain, recorded = _output([python, *job]), _output([*record_command(python, name, trace, level), *job])
    assert recorded.split()[0] == plain.split()[0], f"recording changed the result of {name}"
    return work_seconds(recorded) / work_seconds(plain)


def _output(command: list[str]) -> str:
    done = subprocess.run(command, cwd=PROGRAM.parent, env=environment(), capture_output=True, text=True, check=True)
    assert "recording_stopped" not in done.stderr, done.stderr
    return done.stdout
