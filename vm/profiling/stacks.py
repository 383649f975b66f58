"""The stacks that a profile is made from, each with the time that it stands for."""

from collections import Counter
from typing import NamedTuple


class Spot(NamedTuple):
    function: str
    file: str
    line: int | None
    is_library: bool


class Stack(NamedTuple):
    """`spots` are innermost first."""

    worker: str
    spots: tuple[Spot, ...]


class Tally:
    def __init__(self) -> None:
        self.seconds: dict[Stack, float] = {}
        self.samples = 0

    def add(self, stack: Stack, seconds: float) -> None:
        if stack.spots and seconds > 0:
            self.seconds[stack] = self.seconds.get(stack, 0.0) + seconds
            self.samples += 1


# By file and function, the greatest length that each name's value has had.
Sizes = dict[tuple[str, str], Counter[str]]

# Each event loop calls a task from one of these.
_TASK_STARTS = (("_run", "asyncio/events.py"), ("unrolled_run", "trio/_core/_run.py"))


def task_name(spots: tuple[Spot, ...]) -> str | None:
    """A stack shows no task's name, so a task goes by its outermost function in the project."""
    own = [spot for spot in spots if not spot.is_library]
    return f"task {own[-1].function.rpartition('.')[2]}" if own else None


def in_task_or(thread: str, spots: tuple[Spot, ...]) -> Stack:
    """The stack under the name of the task that it is running, if any, and without the loop beneath that."""
    for depth, spot in enumerate(spots):
        if any(
            spot.function.rpartition(".")[2] == function and spot.file.endswith(file) for function, file in _TASK_STARTS
        ):
            if name := task_name(spots[:depth]):
                return Stack(name, spots[:depth])
            break
    return Stack(thread, spots)
