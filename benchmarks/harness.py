"""What benchmarks share. A benchmark is a module here with `run(options) -> Iterable[Row]`."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LANG = str(Path(sys.executable).with_name("lang"))
WORKLOAD = Path(__file__).with_name("workload.py")


@dataclass(frozen=True)
class Options:
    # The interpreter of the debugged programs.
    python: str
    repeats: int
    # Smaller inputs, to check that the benchmark runs.
    quick: bool


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    peers: str = ""
    target: str = ""
    is_met: bool | None = None


def environment(**changes: str) -> dict[str, str]:
    """As a user's would be: with bytecode caches, and with buffered output."""
    dropped = ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if name not in dropped} | changes


def marked_line(mark: str) -> int:
    """The workload's line that ends in `# MARK`."""
    lines = WORKLOAD.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def work_seconds(output: str) -> float:
    """The time that the workload reports for itself, which leaves out every start-up."""
    return float(output.rpartition("seconds=")[2].split()[0])


def plain_seconds(python: str, rounds: int) -> float:
    command = [python, str(WORKLOAD), str(rounds)]
    return work_seconds(subprocess.run(command, env=environment(), capture_output=True, text=True, check=True).stdout)


def minor_version(python: str) -> int:
    return int(subprocess.check_output([python, "-c", "import sys; print(sys.version_info.minor)"]))


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_of(repeats: int, measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(repeats))


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"


class Agent:
    """A `lang debug --agent` process. Errors are raised."""

    def __init__(
        self, *arguments: str, env: dict[str, str] | None = None, command: str = "debug", cwd: str | Path | None = None
    ) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": cwd}
        self.process = subprocess.Popen([LANG, command, "--agent", *arguments], env=environment(**env or {}), **pipes)
        self.last_line = b""

    def read(self) -> dict[str, Any]:
        assert self.process.stdout is not None
        self.last_line = self.process.stdout.readline()
        line: dict[str, Any] = json.loads(self.last_line)
        if line["type"] == "error":
            raise RuntimeError(line)
        return line

    def __call__(self, cmd: str, /, **fields: Any) -> dict[str, Any]:
        assert self.process.stdin is not None
        self.process.stdin.write(json.dumps({"cmd": cmd, **fields}).encode() + b"\n")
        self.process.stdin.flush()
        return self.read()

    def __enter__(self) -> "Agent":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.communicate()
