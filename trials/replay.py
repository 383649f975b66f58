"""Compares a replay with the live debugger at sampled lines of five real libraries.

    python -m trials.replay --python EXE [--lines N] [--seed N] [JOB]...

Each job of `benchmarks/real_workloads.py` runs twice: recorded without a stop, and live without a recording. Both
sessions then stop at the same lines of the job's last round, where the recorder has long been saving its effort. Every
variable must read the same in both, unless the replay says that it was not recorded.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import Agent, environment
from benchmarks.libraries import PROGRAM, record_command
from benchmarks.real_workloads import JOBS

_ROUNDS = 8
_FRAMES = 3
_DEPTH = 2
_MOST_HITS = 12
_SECONDS = 300
_SAME_HASHES = {"PYTHONHASHSEED": "0"}
# SQLAlchemy keeps rows and columns in sets, whose order would follow their addresses and so differ between two runs.
_LAUNCHER = f"""
import sys
sys.path.insert(0, {str(PROGRAM.parent)!r})
if sys.argv[1] == "sqlalchemy":
    from sqlalchemy.orm import InstanceState, MapperProperty
    InstanceState.__hash__ = MapperProperty.__hash__ = staticmethod(int)
from real_workloads import main
main(*sys.argv[1:])
"""
# Addresses and times differ between any two runs.
_ACCIDENTS = re.compile(r"0x[0-9a-f]+|\b\d{9,}|\d+\.\d{5,}")


class Shown(NamedTuple):
    text: str
    type: str | None = None
    length: int | None = None


Texts = dict[str, Shown]


def go_to_last_round(agent: Agent, job: str) -> dict[str, Any]:
    agent("break", at=f"{job}_job.run", once=True, **{"if": f"number == {_ROUNDS - 1}"})
    return agent("continue", timeout=_SECONDS)


def sample_places(agent: Agent, job: str, count: int, chance: random.Random) -> dict[str, int]:
    """Lines of the last round, each with the hit to stop at. The replay is left where that round begins."""
    first = go_to_last_round(agent, job)["position"]
    last = agent("step_out", timeout=_SECONDS)["position"]
    states = [agent("goto", position=chance.randrange(first, last)) for _ in range(count)]
    agent("goto", position=first)
    places = sorted({f"{each['file']}:{each['line']}" for each in states if job in Path(each["file"]).parts})
    return {place: chance.randint(1, _MOST_HITS) for place in places}


def values_at(agent: Agent, job: str, places: dict[str, int]) -> dict[str, Texts]:
    ids = {agent("break", at=at, hit=hit, once=True)["breakpoint"]["id"]: at for at, hit in places.items()}
    found: dict[str, Texts] = {}
    while (state := agent("continue", timeout=_SECONDS)).get("reason") == "breakpoint":
        texts = found[ids[state["breakpoints"][0]]] = {}
        for frame in state["call_stack"][:_FRAMES]:
            prefix = f"frame {frame['frame']}, "
            texts[f"{prefix}place"] = Shown(f"{frame['file']}:{frame['line']}")
            if job not in Path(frame["file"]).parts:  # It is not recorded.
                continue
            rows = agent("inspect", frame=frame["frame"], depth=_DEPTH, budget=1 << 20)["children"]
            texts |= {prefix + expr: text for expr, text in _flattened(rows)}
    return found


def _flattened(rows: list[dict[str, Any]]) -> Iterator[tuple[str, Shown]]:
    """Each value, followed by its parts. The order of a set's parts is an accident."""
    for row in rows:
        yield row["expr"], Shown(_ACCIDENTS.sub("", row["value"]), row["value_type"], row.get("length"))
        yield from _flattened(row.get("children", [])) if "set" not in row["value_type"].lower() else ()


def compare(python: str, job: str, count: int, chance: random.Random, trace: Path) -> Counter[str]:
    launcher = trace.with_name("launcher.py")
    launcher.write_text(_LAUNCHER)
    arguments, folder = [str(launcher), job, str(_ROUNDS)], PROGRAM.parent
    command = [*record_command(python, job, trace), *arguments]
    subprocess.run(command, cwd=folder, env=environment(**_SAME_HASHES), capture_output=True, check=True)
    with Agent(cwd=folder) as agent:
        agent("replay", trace=str(trace))
        places = sample_places(agent, job, count, chance)
        replayed = values_at(agent, job, places)
    with Agent("--python", python, *arguments, cwd=folder, env=_SAME_HASHES) as agent:
        agent.read()
        go_to_last_round(agent, job)
        live = values_at(agent, job, places)
    counts = Counter({"stops": len(live), "wrong": 0})
    for place in sorted(live.keys() ^ replayed.keys()):
        counts["wrong"] += 1
        print(f"  {place}: only the {'live run' if place in live else 'replay'} stopped")
    for place in sorted(live.keys() & replayed.keys()):
        for name, text in replayed[place].items():
            # Of an object with many parts, the two may list different ones first.
            is_unlisted = name not in live[place] and not name.rpartition(", ")[2].isidentifier()
            verdict = "in one only" if is_unlisted else _verdict(text, live[place].get(name))
            counts[verdict] += 1
            if verdict == "wrong":
                print(f"  {place}, {name}:\n    replay {text}\n    live   {live[place].get(name)}")
        counts["in one only"] += len(live[place].keys() - replayed[place].keys())
    return counts


def _verdict(replayed: Shown, live: Shown | None) -> str:
    if live is not None and replayed.text == live.text:
        return "equal"
    if "not recorded" in replayed.text:
        return "not recorded"
    if live is None or replayed.type != live.type:
        return "wrong"
    # A cut string is closed by a quote, which the whole one does not have there.
    if "…" in replayed.text + live.text and all(
        one == other
        for one, other in zip(*(each.text.partition("…")[0][:-2] for each in (replayed, live)), strict=False)
    ):
        return "cut elsewhere"
    # The live text of some well-known objects has their class's defaults too.
    has_parts = replayed.text.startswith(f"{live.type}(") or live.length
    return "summed up otherwise" if has_parts and replayed.length == live.length else "wrong"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), metavar="JOB")
    parser.add_argument("--python", required=True, help="with the packages in benchmarks/requirements.txt")
    parser.add_argument("--lines", type=int, default=100, help="how many positions to sample in each job")
    parser.add_argument("--seed", type=int, default=1)
    given, has_failed = parser.parse_args(), False
    for job in given.jobs:
        with tempfile.TemporaryDirectory() as folder:
            counts = compare(given.python, job, given.lines, random.Random(given.seed), Path(folder, "run.jsonl"))
        print(f"{job}: " + ", ".join(f"{count} {name}" for name, count in counts.items()), flush=True)
        has_failed |= bool(counts["wrong"] or not counts["equal"])
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
