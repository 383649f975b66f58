"""Makes a profile's stacks into the few lines that matter, or into a file for speedscope."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from langdebug.protocol.replies.profiles import AN_IMPORT, CostlyFunction, CostlyLine, TimeSpent, Worker
from langdebug.protocol.rules.value_text import clip
from langdebug.vm.profiling.stacks import Sizes, Spot, Stack, Tally

_MOST_RUNNING, _MOST_WAITING, _MOST_FUNCTIONS, _MOST_WORKERS, _MOST_CALLERS, _MOST_NAMES = 6, 4, 5, 6, 3, 3
# A line with less of the time than this is within the error of sampling.
_LEAST_SHARE = 0.02
_LONGEST_SOURCE = 120

_Key = TypeVar("_Key")
SourceOf = Callable[[Spot], str | None]


def summarise(seconds: float, running: Tally, waiting: Tally, sizes: Sizes, source_of: SourceOf) -> TimeSpent:
    total = sum(running.seconds.values())
    spent = TimeSpent(round(seconds, 3), round(total, 3), running.samples + waiting.samples)
    ran = _lines(running, sum, _LEAST_SHARE * max(total, seconds), sizes, source_of)
    waited = _lines(waiting, max, _LEAST_SHARE * seconds, {}, source_of)
    functions = _ranked((stack.spots[0]._replace(line=None), time) for stack, time in running.seconds.items())
    spent.functions = [
        CostlyFunction(spot.function, spot.file, round(time, 3), spot.is_library)
        for spot, time in functions[:_MOST_FUNCTIONS]
        if time
    ]
    workers = _workers(running, waiting)
    if len(workers) > 1 or any(each.name != "MainThread" for each in workers):
        spent.workers = workers[:_MOST_WORKERS]
    for line in () if spent.workers else (*ran, *waited):
        line.who = []
    spent.running, spent.waiting = ran[:_MOST_RUNNING], waited[:_MOST_WAITING]
    missing = len(ran) - _MOST_RUNNING, len(waited) - _MOST_WAITING, len(workers) - _MOST_WORKERS
    spent.cut = {
        name: count for name, count in zip(("running", "waiting", "workers"), missing, strict=True) if count > 0
    }
    return spent


def _ranked(pairs: Iterable[tuple[_Key, float]]) -> list[tuple[_Key, float]]:
    """Each key with the sum of its times, the greatest first."""
    totals: defaultdict[_Key, float] = defaultdict(float)
    for key, time in pairs:
        totals[key] += time
    return sorted(totals.items(), key=lambda pair: -pair[1])


def _own_depth(stack: Stack) -> int | None:
    return next((depth for depth, spot in enumerate(stack.spots) if not spot.is_library), None)


def _lines(
    tally: Tally, combine: Callable[[Iterable[float]], float], least: float, sizes: Sizes, source_of: SourceOf
) -> list[CostlyLine]:
    """`combine` makes one figure of those of the workers that were at a line."""
    by_line: defaultdict[Spot, list[tuple[Stack, int, float]]] = defaultdict(list)
    for stack, time in tally.seconds.items():
        if (depth := _own_depth(stack)) is not None:
            by_line[stack.spots[depth]].append((stack, depth, time))
    lines = []
    for spot, found in by_line.items():
        workers = _ranked((stack.worker, time) for stack, _, time in found)
        seconds = combine(time for _, time in workers)
        if seconds >= least:
            source = source_of(spot)
            line = CostlyLine(
                spot.file, spot.line, spot.function, round(seconds, 3), source and clip(source, _LONGEST_SOURCE)
            )
            called = _ranked((_called(stack.spots[:depth]), time) for stack, depth, time in found)
            line.inside = called[0][0] if 2 * called[0][1] > sum(time for _, time in called) else None
            line.callers = list(_ranked((_callers(stack.spots[depth:]), time) for stack, depth, time in found)[0][0])
            line.who = [name for name, _ in workers[:_MOST_NAMES]] + ["…"] * (len(workers) > _MOST_NAMES)
            known = sizes.get((spot.file, spot.function.rpartition(".")[2]))
            named = [pair for pair in (known.most_common() if known else ()) if _is_on(source or "", pair[0])]
            line.sizes = dict(named[:_MOST_NAMES])
            lines.append(line)
    return sorted(lines, key=lambda line: -line.seconds)


def _is_on(source: str, name: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", source) is not None


def _called(inside: tuple[Spot, ...]) -> str | None:
    """Of the library frames inside a line of the project, the outermost with a public name."""
    if not inside:
        return None
    if inside[-1].file.startswith("<frozen importlib"):
        return AN_IMPORT
    spot = next((each for each in reversed(inside) if not each.function.rpartition(".")[2].startswith("_")), inside[-1])
    module = re.sub(r".*/(?:(?:site|dist)-packages|lib/python3[^/]*)/|(?:/__init__)?\.py$|^<frozen |>$", "", spot.file)
    return f"{module.replace('/', '.')}.{spot.function}"


def _callers(spots: tuple[Spot, ...]) -> tuple[str, ...]:
    """A recursion is named once."""
    own = dict.fromkeys(spot for spot in spots if not spot.is_library)
    return tuple(f"{spot.function} {spot.file}:{spot.line}" for spot in list(own)[1 : _MOST_CALLERS + 1])


def _workers(running: Tally, waiting: Tally) -> list[Worker]:
    ran, waited = (
        dict(_ranked((stack.worker, time) for stack, time in tally.seconds.items() if _own_depth(stack) is not None))
        for tally in (running, waiting)
    )
    rows = [Worker(name, round(ran.get(name, 0), 3), round(waited.get(name, 0), 3)) for name in ran | waited]
    return sorted(rows, key=lambda row: (-row.running, -row.waiting))


def speedscope(running: Tally, waiting: Tally) -> dict[str, object]:
    """In speedscope's file format, with a profile for each worker's running and another for its waiting."""
    numbers: dict[Spot, int] = {}
    profiles: defaultdict[str, list[tuple[list[int], float]]] = defaultdict(list)
    for activity, tally in (("running", running), ("waiting", waiting)):
        for stack, time in tally.seconds.items():
            frames = [numbers.setdefault(spot, len(numbers)) for spot in reversed(stack.spots)]
            profiles[f"{stack.worker}, {activity}"].append((frames, time))
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": spot.function, "file": spot.file, "line": spot.line or 0} for spot in numbers]},
        "profiles": [
            {
                "type": "sampled",
                "name": name,
                "unit": "seconds",
                "startValue": 0,
                "endValue": sum(time for _, time in rows),
                "samples": [frames for frames, _ in rows],
                "weights": [time for _, time in rows],
            }
            for name, rows in profiles.items()
        ],
    }
