"""Tries langdebug on real packages from PyPI: finds a planted bug in each, and compares three runs of its tests.

    python -m trials.packages [--folder DIR] [--only bugs|suites] [--max-bytes SIZE] [--verbose] [PACKAGE]...

The tests run plain, under breakpoints and recorded, and each must end the same way every time. The packages are
downloaded into a scratch folder. Each needs the CPython that `trials.bugs` names, found as the tests find theirs.
"""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.harness import LANG, Agent, environment
from tests.support import find_python
from trials.bugs import PACKAGES, Package

_MOST_CALLS = 3
_MOST_STOPS = 10
_SECONDS = 600
_WHOLE_OUTPUT = 1 << 20
# A line of pytest's summary, coverage's total, or a test of unittest with its result.
_OUTCOME = re.compile(
    r"^(?:PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED) .*|^TOTAL .*%$"
    r"|^test\w* \(\S+\)(?:\n.*)? \.\.\. (?:ok|FAIL|ERROR|skipped|expected failure)",
    re.MULTILINE,
)


class TrialError(Exception):
    """A check did not hold."""


def run(folder: Path, *command: object) -> subprocess.CompletedProcess[str]:
    """Both streams are in `stdout`, one after the other, so that neither breaks the other's lines."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environment(VIRTUAL_ENV=str(folder / ".venv"), LANG_DEBUG_HOME=str(folder / ".lang")),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )
    done.stdout += done.stderr
    return done


def must_run(folder: Path, *command: object) -> str:
    done = run(folder, *command)
    if done.returncode:
        raise TrialError(f"{shlex.join(done.args)} exited with {done.returncode}:\n{done.stdout[-2000:]}")
    return done.stdout


def python_of(folder: Path) -> Path:
    return folder / ".venv" / "bin" / "python"


def install(package: Package, folder: Path) -> None:
    """The package lies in the folder as a project's own code would, beside a virtual environment."""
    finished = folder / ".venv" / "finished"
    if finished.exists():
        return
    if (python := find_python(package.python)) is None:
        raise TrialError(f"there is no CPython {package.python}")
    folder.mkdir(exist_ok=True)
    must_run(folder, python, "-m", "venv", "--without-pip", ".venv")
    pip, pinned = (sys.executable, "-m", "pip", "--python", python_of(folder)), f"{package.name}=={package.version}"
    must_run(folder, *pip, "install", *package.needs)
    if package.source_folder is None:
        must_run(folder, *pip, "install", "--no-deps", "--no-compile", "--target", folder, pinned)
    else:
        with tempfile.TemporaryDirectory() as download:
            must_run(folder, *pip, "download", "--no-deps", "--no-binary", package.name, "--dest", download, pinned)
            with tarfile.open(next(Path(download).glob("*.tar.gz"))) as archive:
                archive.extractall(download, filter="data")
            shutil.copytree(Path(download, f"{package.name}-{package.version}"), folder, dirs_exist_ok=True)
    site = next(folder.glob(".venv/lib/*/site-packages"))
    (site / "project.pth").write_text(str(folder / (package.source_folder or ".")))
    finished.touch()


@contextmanager
def planted(package: Package, folder: Path) -> Iterator[None]:
    bug = package.bug
    path = folder / bug.file
    source = path.read_text(encoding="utf-8")
    if source.count(bug.right) != 1:
        raise TrialError(f"{bug.file} does not have the line to break exactly once")
    if bug.program:
        (folder / "app.py").write_text(bug.program)
    try:
        _rewrite(path, source.replace(bug.right, bug.wrong))
        yield
    finally:
        _rewrite(path, source)


def _rewrite(path: Path, source: str) -> None:
    """Cached bytecode survives an edit that keeps the size, within one second."""
    path.write_text(source, encoding="utf-8")
    for cached in path.parent.glob(f"__pycache__/{path.stem}.*"):
        cached.unlink()


def find_bug(package: Package, folder: Path, options: argparse.Namespace) -> str:
    sizes, missing, started = [], [], time.monotonic()
    with planted(package, folder):
        for call in package.bug.calls:
            answer = run(folder, LANG, *shlex.split(call.arguments)).stdout
            sizes.append(len(answer.encode()))
            absent = [text for text in call.shows if text not in answer]
            missing += [f"`lang {call.arguments}` does not show {text!r}" for text in absent]
            if options.verbose or absent:
                print(f"$ lang {call.arguments}\n{answer}")
    if missing or len(sizes) > _MOST_CALLS:
        raise TrialError("; ".join(missing) or f"it took {len(sizes)} calls")
    return f"{package.bug.summary}: {len(sizes)} calls, {sum(sizes)} bytes, {time.monotonic() - started:.0f} s"


def suite_of(package: Package) -> list[str]:
    """The arguments, with those that make the runner name each test."""
    words = shlex.split(package.suite)
    if "pytest" in words:
        return [*words, "-q", "--tb=no", "-rpfEsxX", "-p", "no:cacheprovider"]
    return [*words, "-v", *(["2"] if words[0].endswith("runtests.py") else [])]


def run_debugged(package: Package, folder: Path) -> tuple[str, str]:
    """The output, and a note. At each stop it reads the stack and steps."""
    output, stops = {"stdout": "", "stderr": ""}, 0
    with Agent("--python", str(python_of(folder)), *suite_of(package), cwd=folder) as agent:
        state = agent.read()

        def resume(cmd: str) -> None:
            nonlocal state
            state = agent(cmd, timeout=_SECONDS, budget=_WHOLE_OUTPUT)
            for name in output:
                output[name] += state.get(name) or ""
            if faults := [row for row in state.get("warnings", ()) if row["kind"] == "internal_error"]:
                raise TrialError(faults[0]["message"])

        agent("break", at=package.busy, **{"if": "__name__ is None"})
        stopping = agent("break", at=package.bug.function)["breakpoint"]["id"]
        while state["status"] == "paused" and state["reason"] != "timeout":
            resume("continue")
            if state.get("breakpoints"):
                stops += 1
                if stops == _MOST_STOPS:
                    agent("delete", breakpoint=stopping)
                agent("backtrace", locals=True)
                resume("step_over")
    if not stops:
        raise TrialError(f"the breakpoint in {package.bug.function} was never hit")
    return "\n".join(output.values()), f"{stops} stops"


def run_recorded(package: Package, folder: Path, max_bytes: str) -> tuple[str, str]:
    """All of the run is recorded, and the end of that is kept and opened."""
    with tempfile.TemporaryDirectory() as traces:
        trace = Path(traces, "run.jsonl")
        options = ("--keep", "end", "--max-bytes", max_bytes)
        output = run(folder, LANG, "record", "-o", trace, *options, *suite_of(package)).stdout
        if stopped := re.search(r"lang: recording_stopped: .*", output):
            raise TrialError(stopped[0])
        must_run(folder, LANG, "trace", "summary", trace)
        return output, f"{trace.stat().st_size / 1e6:.1f} MB kept"


def run_plain(package: Package, folder: Path) -> tuple[str, str]:
    output = must_run(folder, python_of(folder), *suite_of(package))
    if not _OUTCOME.search(output):
        raise TrialError(f"no test ran:\n{output[-2000:]}")
    return output, ""


def compare_suites(package: Package, folder: Path, options: argparse.Namespace) -> str:
    ways: dict[str, Callable[[Package, Path], tuple[str, str]]] = {
        "plain": run_plain,
        "debugged": run_debugged,
        "recorded": partial(run_recorded, max_bytes=options.max_bytes),
    }
    notes, plain = [], Counter[str]()
    for name, way in ways.items():
        started = time.monotonic()
        output, note = way(package, folder)
        outcomes = Counter(_OUTCOME.findall(output))
        plain = plain or outcomes
        if outcomes != plain:
            lost, gained = (list(each)[:5] for each in (plain - outcomes, outcomes - plain))
            raise TrialError(f"{name}, it lacks {lost} and has {gained}" + f"\n{output}" * options.verbose)
        notes.append(f"{name} {time.monotonic() - started:.0f} s" + (f" ({note})" if note else ""))
    return f"{plain.total()} results are the same: {', '.join(notes)}"


def main() -> int:
    known = {package.name: package for package in PACKAGES}
    parser = argparse.ArgumentParser(prog="python -m trials.packages", description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="PACKAGE", help=", ".join(known))
    parser.add_argument("--folder", type=Path, help="keep the packages here, for the next run")
    parser.add_argument("--only", choices=("bugs", "suites"))
    parser.add_argument("--max-bytes", default="20M", metavar="SIZE", help="how much to keep (default: 20M)")
    parser.add_argument("--verbose", action="store_true", help="show each answer, and the output of a run that differs")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    checks = [check for name, check in (("bugs", find_bug), ("suites", compare_suites)) if options.only in (None, name)]
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.folder or Path(scratch)).resolve()
        root.mkdir(parents=True, exist_ok=True)
        for package in map(known.__getitem__, options.names or known):
            print(f"{package.name} {package.version} on CPython {package.python}", flush=True)
            for check in checks:
                try:
                    install(package, root / package.name)
                    print(f"  {check(package, root / package.name, options)}", flush=True)
                except (TrialError, RuntimeError, subprocess.TimeoutExpired) as error:
                    failures += 1
                    print(f"  FAILED: {error}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
