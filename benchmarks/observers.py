"""What observers cost, in processor time: of swallowed exceptions, of watches, of runaway code and of steps.

Each is timed on `workload.py`, and on markdown-it-py rendering this project's docs if the interpreter has it. That
library is copied into the program's folder, so that all of its lines count as the project's and are observed.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import WORKLOAD, Agent, Options, Row, environment, median_of, work_seconds
from benchmarks.libraries import PROGRAM
from benchmarks.real_workloads import JOBS

_PROGRAM = """
import sys, time
class Settings:
    def __init__(self):
        self.limit, self.name = 3, "x"
LIMIT = 3
def main(job, rounds):
    if job == "workload":
        from workload import main as work
    else:
        from markdown_it import MarkdownIt
        parser, page = MarkdownIt("commonmark").enable("table"), open("page.md", encoding="utf-8").read()
        work = lambda rounds: [len(parser.render(page)) for _ in range(rounds // 20 + 1)]
    limit, settings, table = 3, Settings(), {"limit": 3}
    few, thousand, million = [1, 2, 3], list(range(1000)), list(range(1_000_000))
    work(1)
    started = time.process_time()
    work(rounds)
    print(f"seconds={time.process_time() - started}")
main(sys.argv[1], int(sys.argv[2]))
"""
_START = "program.py:/started = /"
_WATCHES = {
    "a local": "limit",
    "a global": "LIMIT",
    "an attribute": "settings.limit",
    "an item": "table['limit']",
    "an object": "settings",
    "a list of 3": "few",
    "a list of 1,000": "thousand",
    "a list of 1,000,000": "million",
}
_PAGE = Path(__file__).parent.parent / "docs" / "sandbox.md"


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.py").write_text(_PROGRAM)
        shutil.copy(WORKLOAD, folder)
        shutil.copy(_PAGE, Path(folder, "page.md"))
        jobs = ["workload", *["markdown_it"] * _copy_library(options.python, folder)]

        def row(what: str, target: float | None, watch: str | None = None, **launch: Any) -> Row:
            ratios = [
                median_of(options.repeats, lambda job=job: _slowdown(options, folder, job, watch, launch))
                for job in jobs
            ]
            figures = ", ".join(f"{ratio:.2f}× on {job}" for job, ratio in zip(jobs, ratios, strict=True))
            return Row(what, figures, "", f"{target}×", ratios[0] <= target) if target else Row(what, figures)

        yield row("Run with nothing observed", None, escapes=False)
        yield row("Run that watches for swallowed exceptions, as all do by default", 1.15)
        yield _false_alarms(options.python)
        yield row("Run with `LANG_VM_TRACE=1`", 2, env={"LANG_VM_TRACE": "1"})
        yield row("Run in the sandbox with a step budget", None, sandbox={"steps": 10**12, "seconds": 600})
        for what, expr in _WATCHES.items():
            yield row(f"Run with a watch on {what}", 2.5, expr)


def _copy_library(python: str, folder: str, name: str = "markdown_it") -> bool:
    command = [python, "-c", f"import {name}; print({name}.__path__[0])"]
    found = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return bool(found and shutil.copytree(found, Path(folder, name), dirs_exist_ok=True))


def _false_alarms(python: str) -> Row:
    """Each of the real jobs is run twice: with its library installed, and with that as the project's own code."""
    reports = runs = 0
    with tempfile.TemporaryDirectory() as folder, Agent() as agent:
        shutil.copy(PROGRAM, folder)
        for is_copied in (False, True):
            for name in JOBS:
                if not is_copied or _copy_library(python, folder, name):
                    fields = {"program": PROGRAM.name, "args": [name, "2"], "cwd": folder, "python": python}
                    end = agent("launch", **fields, stop_on_entry=False, timeout=600)
                    agent("quit")
                    runs += end.get("exit_code") == 0
                    reports += len(end.get("swallowed", ()))
    return Row("Swallowed exceptions reported on the real jobs", f"{reports} in {runs} runs", "", "0", not reports)


def _slowdown(options: Options, folder: str, job: str, watch: str | None, launch: dict[str, Any]) -> float:
    """The observed run is set against a plain one just before it."""
    arguments = [job, "2" if options.quick else "400"]
    command = [options.python, "program.py", *arguments]
    plain = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True, check=True)
    with Agent() as agent:
        place = {"program": "program.py", "args": arguments, "cwd": folder, "python": options.python}
        agent("launch", **place, **launch, timeout=600, **{"break": [_START]})
        agent("delete")
        if watch:
            agent("watch", expr=watch)
        end = agent("continue", timeout=600)
        assert end["status"] == "exited", end
        return work_seconds(end["stdout"]) / work_seconds(plain.stdout)
