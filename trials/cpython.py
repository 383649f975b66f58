"""Runs modules of CPython's own `test` package plain and under `lang debug`, and compares each test's outcome.

    python -m trials.cpython [--python EXE]... [--recorded] [MODULE]...

Under the debugger some of each module's functions have a breakpoint whose condition is false. Others have one that
stops, and there the trial reads the stack, evaluates and steps before it continues.
"""

import argparse
import ast
import json
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.harness import LANG, Agent, environment

RUNNER = Path(__file__).with_name("cpython_runner.py")
MODULES = [
    f"test_{name}"
    for name in (
        *("json", "generators", "coroutines", "asyncgen", "exceptions", "contextlib", "weakref", "gc", "threading"),
        *("traceback", "frame", "scope", "dataclasses", "queue", "signal"),
        # These use what the probe stands in for.
        *("sys", "logging", "import", "os", "subprocess", "cmd_line", "atexit", "runpy", "unittest", "warnings"),
    )
]
# Tests that can see the debugger, and how. Any other difference fails the trial.
EXPLAINED = {
    "test_sneaky_frame_object": "it takes the next Python frame in which the collector runs, which is a callback's",
    "test_clear_threads_states_after_fork": "it counts `sys._current_frames()`, which has the debugger's thread",
    "test_get_count": "it counts allocations, to which the recorder adds",
    "test_lineno_with_tracing": "it sets `f_trace` to True, which tracing then calls, before 3.12",
    "test_refcycle": "a step over a `yield` keeps the generator's variables alive while it waits, before 3.11",
    "test_recursionlimit_recovery": "it skips itself when there is a trace function, as there is before 3.12",
    "test_current_exceptions": "it needs a thread to raise before the main one looks, and a stop can reverse that",
    "test_pass_fds_redirected": "it lists a child's descriptors, which has the debugger's two",
}
_FALSE_CONDITIONS = 40
_STOPPING = 20
# A breakpoint in a hot helper is deleted after this many stops.
_STOPS_EACH = 3
_SECONDS = 150

Json = dict[str, Any]
_QUIET: Json = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)


@dataclass
class Comparison:
    plain: Json
    debugged: Json
    stops: int = 0
    warnings: list[Json] = field(default_factory=list)

    def differences(self) -> dict[str, tuple[list[str], list[str]]]:
        absent = ["not run", ""]
        names = sorted(self.plain.keys() | self.debugged.keys())
        pairs = {name: (self.plain.get(name, absent), self.debugged.get(name, absent)) for name in names}
        return {name: pair for name, pair in pairs.items() if pair[0][0] != pair[1][0]}


def sources_of(python: str, module: str) -> list[Path]:
    """The module's files, or none if the interpreter lacks it."""
    command = [python, "-I", "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"]
    stem = Path(subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip(), "test", module)
    return sorted(stem.glob("*.py")) or [path for path in [stem.with_suffix(".py")] if path.exists()]


def choose_breakpoints(sources: list[Path]) -> list[Json]:
    """On the last statements of functions spread evenly through the files."""
    places = [
        f"{path}:{node.body[-1].lineno}"
        for path in sources
        for node in ast.walk(_parse_if_possible(path))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    never = places[:: len(places) // _FALSE_CONDITIONS + 1]
    stopping = places[1 :: len(places) // _STOPPING + 1]
    return [{"at": at, "if": "len is None"} for at in never] + [{"at": at} for at in stopping]


def _parse_if_possible(path: Path) -> ast.AST:
    """A file with syntax that is newer than this interpreter gives the top-level blocks that do parse."""
    lines = path.read_text(encoding="utf-8").split("\n")
    starts = [index for index, line in enumerate(lines) if line.startswith(("class ", "def "))]
    body = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True) if starts else ():
        block = ["" if line.startswith("@") else line for line in lines[start:end]]
        try:
            body += ast.parse("\n" * start + "\n".join(block)).body
        except SyntaxError:
            continue
    return ast.Module(body, [])


def compare(python: str, module: str, folder: Path) -> Comparison:
    comparison, debugged = Comparison(_run_plain(python, module, folder), {}), folder / "debugged.json"
    with Agent() as agent:
        program = {"program": str(RUNNER), "args": [module, str(debugged)], "python": python, "cwd": str(folder)}
        state = agent("launch", **program, stdin="", catch={"when": "never"})
        for fields in choose_breakpoints(sources_of(python, module)):
            agent("break", **fields)
        stops: dict[int, int] = {}

        def resume(cmd: str, **fields: Any) -> Json:
            state = agent(cmd, timeout=_SECONDS, budget=1 << 16, **fields)
            comparison.warnings += state.get("warnings", [])
            for number in state.get("breakpoints", []):
                stops[number] = stops.get(number, 0) + 1
                if stops[number] == _STOPS_EACH:
                    agent("delete", breakpoint=number)
            return state

        while state["status"] == "paused" and state["reason"] != "timeout":
            state = resume("continue")
            if state.get("breakpoints"):
                agent("backtrace", count=5)
                _evaluate(agent)
                for cmd, fields in (("step_op", {}), ("step", {"libraries": True}), ("step_over", {})):
                    if state["status"] == "paused" and state["reason"] != "timeout":
                        state = resume(cmd, **fields)
    comparison.debugged, comparison.stops = _read(debugged), sum(stops.values())
    return comparison


def compare_recorded(python: str, module: str, folder: Path) -> Comparison:
    """Every line of the tests is recorded, and the end of that is kept and opened."""
    comparison, trace, outcomes = (
        Comparison(_run_plain(python, module, folder), {}),
        folder / "run.jsonl",
        folder / "out.json",
    )
    options = ["--python", python, "-o", str(trace), "--keep", "end", "--max-bytes", "20M"]
    options += [f"--include={path}" for path in sources_of(python, module)]
    command = [LANG, "record", *options, str(RUNNER), module, str(outcomes)]
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(command, cwd=folder, env=environment(), timeout=_SECONDS, **_QUIET)
    if subprocess.run([LANG, "trace", "summary", trace], **_QUIET).returncode == 0:
        comparison.debugged = _read(outcomes)
    return comparison


def _run_plain(python: str, module: str, folder: Path) -> Json:
    outcomes = folder / "plain.json"
    subprocess.run([python, "-u", RUNNER, module, outcomes], cwd=folder, env=environment(), timeout=_SECONDS, **_QUIET)
    return _read(outcomes)


def _evaluate(agent: Agent) -> None:
    try:
        agent("eval", expr="__name__")
    except RuntimeError as error:
        # At the limit of the C stack, which some tests seek out, nothing can be compiled.
        if "maximum recursion depth" not in str(error):
            raise


def _read(path: Path) -> Json:
    """A run that crashed or hung has written nothing."""
    outcomes: Json = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m trials.cpython", description=__doc__.partition("\n")[0])
    parser.add_argument("modules", nargs="*", default=MODULES, metavar="MODULE", help="such as test_json")
    parser.add_argument("--python", action="append", metavar="EXE", help="an interpreter; may be repeated")
    parser.add_argument("--recorded", action="store_true", help="compare with `lang record` instead")
    parser.add_argument("--verbose", action="store_true", help="show the traceback of each unexplained difference")
    options = parser.parse_args()
    # A shell starts background jobs with SIGINT ignored, which the plain run would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tests = differing = unexplained = 0
    for python in options.python or [sys.executable]:
        print(python)
        for module in options.modules:
            if not sources_of(python, module):
                print(f"  {module}: this interpreter does not have it")
                continue
            with tempfile.TemporaryDirectory() as folder:
                comparison = (compare_recorded if options.recorded else compare)(python, module, Path(folder))
            differences = comparison.differences()
            tests, differing = tests + len(comparison.plain), differing + len(differences)
            kinds = "".join(f", warned of {kind}" for kind in sorted({each["kind"] for each in comparison.warnings}))
            counts = f"{len(comparison.plain)} tests, {comparison.stops} stops, {len(differences)} differ"
            print(f"  {module}: {counts}{kinds}", flush=True)
            if not (comparison.plain and comparison.debugged):
                print("    a run crashed or hung")
                unexplained += 1
                continue
            for name, (plain, debugged) in differences.items():
                reason = EXPLAINED.get(name.rpartition(".")[2])
                unexplained += reason is None
                print(f"    {name}: {plain[0]} plain, {debugged[0]} debugged: {reason or 'unexplained'}")
                if options.verbose and reason is None:
                    print((debugged[1] or plain[1])[-1500:])
            for warning in comparison.warnings:
                if warning["kind"] == "internal_error":
                    print(f"    {warning['message']}")
    print(f"{tests} tests, {differing} differ, {unexplained} unexplained")
    return 1 if unexplained or not tests else 0


if __name__ == "__main__":
    sys.exit(main())
