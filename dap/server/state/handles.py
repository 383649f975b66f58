"""The numbers by which an editor names frames, values and threads."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec.structs import replace

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import Reading

Thing = TypeVar("Thing", bound=Hashable)
SomeReading = TypeVar("SomeReading", bound=Reading)


class Handles(Generic[Thing]):
    """No number is used twice, so a stale one is refused rather than taken for something else."""

    def __init__(self, what: str, stale_code: str) -> None:
        self._what = what
        self._stale_code = stale_code
        self._last = 0
        self._numbers: dict[Thing, int] = {}
        self._things: dict[int, Thing] = {}

    def number(self, thing: Thing) -> int:
        """The thing's number, which is new if it has none."""
        if thing not in self._numbers:
            self._numbers[thing] = self._last = self._last + 1
            self._things[self._last] = thing
        return self._numbers[thing]

    def __getitem__(self, number: int) -> Thing:
        if number not in self._things:
            problem = "is from an earlier stop" if 0 < number <= self._last else "was never given out"
            raise ProtocolError(self._stale_code, f"{self._what} {number} {problem}.", "Ask for the stack again.")
        return self._things[number]

    def clear(self) -> None:
        self._numbers.clear()
        self._things.clear()


@dataclass(frozen=True)
class Thread:
    """A thread or an asyncio or trio task."""

    pid: int | None
    name: str | None
    is_task: bool = False


@dataclass(frozen=True)
class Frame:
    thread: Thread
    depth: int = 0

    def aim(self, request: SomeReading, stopped: Thread) -> SomeReading:
        """The request, made to read this frame. Not every engine finds threads by name, so the current has none."""
        thread = self.thread
        name = None if thread == stopped else thread.name
        return replace(
            request,
            frame=self.depth,
            pid=None if thread.pid == stopped.pid else thread.pid,
            thread=None if thread.is_task else name,
            task=name if thread.is_task else None,
        )


@dataclass(frozen=True)
class Container:
    """What a `variablesReference` stands for.

    `kind` is a scope's, or `instances` with a type. With a path it is `value`, `table`, `class` or `property`.
    """

    frame: Frame
    kind: str
    expr: str | None = None
    # Whether the editor was told to fetch it in pages.
    is_indexed: bool = False
    # The children before this one belong to an earlier page.
    skipped: int = 0
