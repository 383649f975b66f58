"""Mends each real bug in a live pytest session: at the failure, puts the maintainers' file back, rewinds and reloads.

Build the bugs first, with `python -m trials.real_bugs build`. A bug counts if its test then passes with no restart.
"""

import argparse
import json
import os
from pathlib import Path

from benchmarks.harness import Agent
from trials.real_bugs import Bug


def mend(bug: Bug, root: Path) -> str | None:
    """Why the test did not pass, if it did not."""
    folder = root / bug["name"]
    path = folder / bug["file"]
    dated = path.stat()
    faulty, fixed = path.read_bytes(), (root / ".cache" / f"{bug['package']}-{bug['new']}" / bug["file"]).read_bytes()
    with Agent(cwd=folder) as agent:
        state = agent("launch", module="pytest", args=[bug["tests"][0]], stop_on_entry=False, timeout=20)
        if "checkpoint" not in state:
            return f"no checkpoint was offered at its {state.get('reason', 'exit')}"
        try:
            path.write_bytes(fixed)
            agent("rewind")
            reloaded = agent("reload")
            state = agent("continue", timeout=20)
        finally:
            path.write_bytes(faulty)
            os.utime(path, ns=(dated.st_atime_ns, dated.st_mtime_ns))  # A newer date would give the file away.
    return None if state.get("exit_code") == 0 else f"it still fails after {json.dumps(reloaded)[:400]}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m trials.reloads", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the bugs were built")
    root = parser.parse_args().folder.resolve()
    bugs: list[Bug] = json.loads(Path(__file__).with_name("real_bugs.json").read_text())
    faults = {bug["name"]: fault for bug in bugs if (fault := mend(bug, root))}
    for name, fault in faults.items():
        print(f"{name}: {fault}")
    print(f"mended {len(bugs) - len(faults)} of {len(bugs)}")


if __name__ == "__main__":
    main()
