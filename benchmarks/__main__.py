"""Runs the benchmarks, each beside its peers in the same run, and prints Markdown tables."""

import argparse
import importlib
import subprocess
import sys

from benchmarks.harness import Options

NAMES = ("live", "inside", "observers", "growth", "libraries", "recording", "reports", "daemon", "editors")
NAMES += ("checkpoints", "profiles", "web", "language_server", "notebooks", "interfaces")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(NAMES)}; by default all")
    parser.add_argument("--python", default=sys.executable, help="the interpreter of the debugged programs")
    parser.add_argument("--repeats", type=int, default=5, help="each figure is the median of this many")
    parser.add_argument("--quick", action="store_true", help="small inputs, only to see that they run")
    given = parser.parse_args()
    if unknown := set(given.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(unknown)}")
    options = Options(given.python, 1 if given.quick else given.repeats, given.quick)
    version = subprocess.run([given.python, "-V"], capture_output=True, text=True, check=True).stdout.strip()
    for name in given.names or NAMES:
        print(f"\n{name}, on {version}\n\n| | langdebug | peers | target |\n|---|---|---|---|", flush=True)
        for row in importlib.import_module(f"benchmarks.{name}").run(options):
            verdict = " **(missed)**" if row.is_met is False else ""
            print(f"| {row.what} | {row.ours} | {row.peers} | {row.target}{verdict} |", flush=True)


main()
