"""What the tools share while the server runs, and the form of their answers."""

import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import NamedTuple

import trio

from langdebug.debugger.clients.link import Link, LinkOpener, ungrouped
from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.protocol.wire import Json

_KEPT_TRACES = 8


class Answer(NamedTuple):
    document: Json
    text: str
    failed: bool = False
    # Pictures, each as the bytes of a PNG file.
    images: tuple[bytes, ...] = ()


class Host:
    """`open_private` gives a link whose programs end with it. `open_lasting` gives the one that `session` keeps."""

    def __init__(self, open_private: LinkOpener, open_lasting: LinkOpener, scratch: str, nursery: trio.Nursery) -> None:
        self.open_private = open_private
        self._open_lasting = open_lasting
        self._scratch = scratch
        self.nursery = nursery
        self._link: Link | None = None
        self._holding = trio.CancelScope()
        self._connecting = trio.Lock()
        self._trace_numbers = count(1)
        self._traces: deque[str] = deque()

    @property
    def folder(self) -> str:
        """The project. It is the current folder, which the client's roots may change before the first call."""
        return os.getcwd()

    async def lasting_link(self) -> Link:
        """Opened at first use, and again if its daemon has gone."""
        async with self._connecting:
            if self._link is None or self._link.lost:
                self._holding.cancel()
                self._link, self._holding = None, trio.CancelScope()
                self._link = await self.nursery.start(self._hold_link, self._holding)
            assert self._link is not None
            return self._link

    async def _hold_link(self, holding: trio.CancelScope, task_status: trio.TaskStatus[Link]) -> None:
        with holding:
            async with self._open_lasting() as link:
                task_status.started(link)
                await trio.sleep_forever()

    def new_trace_path(self) -> str:
        """In the server's private folder, which keeps the last few."""
        self._traces.append(f"run{next(self._trace_numbers)}.")
        if len(self._traces) > _KEPT_TRACES:
            oldest = self._traces.popleft()
            for name in os.listdir(self._scratch):
                if name.startswith(oldest):  # Its index and its children's traces too.
                    with suppress(OSError):
                        os.remove(os.path.join(self._scratch, name))
        return os.path.join(self._scratch, f"{self._traces[-1]}jsonl")


@asynccontextmanager
async def open_host(open_private: LinkOpener, open_lasting: LinkOpener) -> AsyncIterator[Host]:
    with ungrouped(), scratch_folder("mcp") as scratch:
        async with trio.open_nursery() as nursery:
            yield Host(open_private, open_lasting, scratch, nursery)
            nursery.cancel_scope.cancel()
