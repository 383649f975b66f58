"""The cost of a profile of five real libraries at work, and how far its busiest functions agree with py-spy's own.

The peer is py-spy by itself, with as many samples. The interpreter needs the packages in requirements.txt.
"""

import os
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import LANG, Agent, Options, Row, environment, work_seconds
from benchmarks.libraries import PROGRAM
from benchmarks.real_workloads import JOBS

# Long enough for the fifth busiest function to stand out from the sixth.
_LONGER_FOR_RANKS = 200
_LONGER_FOR_COST = 20
_PEERS_RATE = 500
_MOST_COST, _LEAST_SHARED = 1.1, 4


def run(options: Options) -> Iterator[Row]:
    for name, (_, usual_rounds) in JOBS.items():
        if subprocess.run([options.python, "-c", f"import {name}"], capture_output=True).returncode:
            yield Row(name, "not installed")
            continue
        short, long, for_peer = (
            [name, str(1 if options.quick else usual_rounds * times)]
            for times in (_LONGER_FOR_COST, _LONGER_FOR_RANKS, _LONGER_FOR_RANKS * 100 // _PEERS_RATE)
        )
        cost = statistics.median(_slowdown(options.python, short) for _ in range(options.repeats))
        yield Row(f"{name}, profiled", f"{cost:.2f}×", "", f"{_MOST_COST}×", cost <= _MOST_COST)
        theirs, again = (_py_spys_busiest(options.python, for_peer) for _ in range(2))
        rows = _profiled(options.python, long)["profile"].get("functions", [])
        shared = len(theirs & {(row["function"], os.path.basename(row["file"])) for row in rows})
        peer = f"py-spy with itself: {len(theirs & again)}"
        yield Row(f"{name}, of py-spy's top five functions", str(shared), peer, "4", shared >= _LEAST_SHARED)


def _slowdown(python: str, arguments: list[str]) -> float:
    plain = subprocess.run([python, PROGRAM, *arguments], env=environment(), capture_output=True, text=True, check=True)
    return work_seconds(_profiled(python, arguments)["stdout"]) / work_seconds(plain.stdout)


def _profiled(python: str, arguments: list[str]) -> dict[str, Any]:
    with Agent() as agent:
        # This is how `lang profile` launches.
        agent("launch", program=str(PROGRAM), args=arguments, python=python, escapes=False, catch={"when": "never"})
        return agent("profile", timeout=600)


def _py_spys_busiest(python: str, arguments: list[str]) -> set[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        command = [
            Path(LANG).with_name("py-spy"),
            "record",
            f"--rate={_PEERS_RATE}",
            "-f",
            "raw",
            "-o",
            f"{folder}/raw",
            "--",
        ]
        subprocess.run([*command, python, PROGRAM, *arguments], env=environment(), capture_output=True)
        for line in Path(folder, "raw").read_text().splitlines() if Path(folder, "raw").exists() else ():
            stack, _, times = line.rpartition(" ")
            function, _, place = stack.rpartition(";")[2].partition(" (")
            counts[function.replace(".<locals>", ""), os.path.basename(place.rpartition(":")[0])] += int(times)
    return {function for function, _ in counts.most_common(5)}
