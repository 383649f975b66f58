"""How the cost grows with ten times the breakpoints, and ten times the threads. Linear growth is at most tenfold.

The cost is the processor time of the daemon and the program together, less that of the same session with none.
"""

import resource
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Agent, Options, Row, duration

_THREADS = """
import sys, threading
threading.stack_size(262144)
event = threading.Event()
def worker():
    event.wait()
for _ in range(int(sys.argv[1])):
    threading.Thread(target=worker, daemon=True).start()
breakpoint()
event.wait()
"""


def run(options: Options) -> Iterator[Row]:
    few = 3 if options.quick else 100
    for what, session in (
        ("breakpoints, set at launch and each hit once", _hit_breakpoints),
        ("breakpoints, set in code that has run and deleted one by one", _set_breakpoints),
        ("waiting threads, paused and listed", _list_threads),
    ):
        # The start-up that is subtracted varies by more than the small figure, so each is the least of its runs.
        none, small, large = (
            min(_seconds(options, session, count) for _ in range(options.repeats)) for count in (0, few, 10 * few)
        )
        growth = (large - none) / max(small - none, 0.001)
        figures = f"{growth:.1f}× the cost of {few} ({duration(large - none)} and {duration(small - none)})"
        yield Row(f"{10 * few:,} {what}", figures, "", "about 10×", growth <= 12)


def _seconds(options: Options, session: Callable[[Agent, str, str, int], None], count: int) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as folder, Agent() as agent:
        session(agent, options.python, folder, count)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _write_functions(folder: str, count: int) -> list[str]:
    """Writes a program that calls each of its functions once. Gives a place in each."""
    functions = "".join(f"def f{number}():\n    return {number}\n" for number in range(count))
    calls = f"for number in range({count}):\n    globals()[f'f{{number}}']()\nbreakpoint()\npass\n"
    Path(folder, "app.py").write_text(functions + calls)
    return [f"app.py:{2 * number + 2}" for number in range(count)]


def _hit_breakpoints(agent: Agent, python: str, folder: str, count: int) -> None:
    places = _write_functions(folder, count)
    agent("launch", program="app.py", cwd=folder, python=python, stop_on_entry=False, timeout=600, **{"break": places})
    for _ in places:
        assert agent("continue")["status"] == "paused"


def _set_breakpoints(agent: Agent, python: str, folder: str, count: int) -> None:
    places = _write_functions(folder, count)
    agent("launch", program="app.py", cwd=folder, python=python, stop_on_entry=False)
    for number in [agent("break", at=place)["breakpoint"]["id"] for place in places]:
        agent("delete", breakpoint=number)


def _list_threads(agent: Agent, python: str, folder: str, count: int) -> None:
    Path(folder, "app.py").write_text(_THREADS)
    start = {"program": "app.py", "args": [str(count)], "cwd": folder, "python": python, "stop_on_entry": False}
    agent("launch", **start, env={"MALLOC_ARENA_MAX": "2"}, timeout=600)
    hang = agent("continue", timeout=0.2)
    assert sum(row.get("repeat", 1) for row in hang["threads"]) == count + 1
    agent("threads")
