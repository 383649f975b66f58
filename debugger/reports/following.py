"""Follows one run of a program through a link, from stop to stop."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import trio

from langdebug.debugger.clients.link import Link, LinkOpener
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import MAX_SECONDS
from langdebug.protocol.wire import Json

DEFAULT_SECONDS = 30.0
SANDBOX_SECONDS = 5.0
# As the `timeout` command has it.
TIMED_OUT = 124

_TICK_SECONDS = 0.05
_STATE_BUDGET = 1 << 18
_KEPT_NOTES = 200
_TAIL_BYTES = 1 << 14
_NEWS = ("stdout", "stderr", "warnings", "logs", "earlier_logs", "earlier_warnings")
# A pause shows more than the sandbox's own ending does, so that comes later, for a program that will not pause.
_SANDBOX_GRACE = 5.0

Chore = Callable[["Run"], Awaitable[None]]


class Run:
    """Its states come without output, warnings or logs. `news` gives those of the whole run."""

    def __init__(self, link: Link, chores: list[Chore]) -> None:
        self.link = link
        # Done again and again while the program runs. A session answers in order, so no other task could.
        self._chores = chores
        self._notes: dict[str, deque[Any]] = {name: deque(maxlen=_KEPT_NOTES) for name in ("warnings", "logs")}
        self._note_counts = dict.fromkeys(self._notes, 0)
        self._state: Json = {}

    async def launch(self, fields: Json) -> None:
        self._state = self._take(await self.link.call("launch", **fields, stop_on_entry=False, wait=False))

    async def resume(self) -> None:
        self._state = self._take(await self.link.call("continue", wait=False))

    async def next_stop(self, deadline: float) -> Json:
        """A paused or exited state. At the deadline the program is paused, with the reason `timeout`."""
        while self._state["status"] == "running":
            for chore in self._chores:
                await chore(self)
            left = deadline - trio.current_time()
            if left > 0:
                seconds = min(left, _TICK_SECONDS) if self._chores else left
                self._state = self._take(await self.link.call("wait", timeout=seconds, budget=_STATE_BUDGET))
                continue
            self._state = self._take(await self.link.call("pause", budget=_STATE_BUDGET))
            if self._state["status"] == "running":
                raise ProtocolError("blocked", "The program ran past its time, and would not pause.", "It was ended.")
        # A program that keeps calling `breakpoint()` is never running when we look, but runs out of time all the same.
        if self._state.get("reason") in ("pause", "breakpoint") and trio.current_time() >= deadline:
            self._state["reason"] = "timeout"
        return self._state

    async def ask(self, cmd: str, /, **fields: Any) -> Json:
        """The reply's own fields, or none if this engine or this stop cannot give them."""
        try:
            reply = await self.link.call(cmd, **fields)
        except ProtocolError:
            return {}
        reply = self._take(reply) if reply["type"] == "state" else reply
        return {name: value for name, value in reply.items() if name not in ("type", "cmd", "session")}

    def take_notes(self) -> Json:
        """The warnings and logs since this was last called."""
        fields: Json = {name: list(kept) for name, kept in self._notes.items() if kept}
        cut = {f"earlier_{name}": self._note_counts[name] - len(kept) for name, kept in self._notes.items()}
        for name, kept in self._notes.items():
            kept.clear()
            self._note_counts[name] = 0
        return with_cut(fields, cut)

    async def news(self) -> Json:
        """The notes, and the end of each output stream."""
        fields = self.take_notes()
        for stream, span in (await self.ask("output", count=1)).get("ranges", {}).items():
            start = max(span["total"] - _TAIL_BYTES, 0)
            reply = await self.ask("output", stream=stream, start=start, count=_TAIL_BYTES, budget=_STATE_BUDGET)
            fields = with_cut({**fields, stream: reply.get(stream, "")}, {stream: start})
        return fields

    def _take(self, state: Json) -> Json:
        for line in (*waiting_notices(self.link), state):
            for name, kept in self._notes.items():
                kept.extend(line.get(name, ()))
                missing = sum(line.get("cut", {}).get(key, 0) for key in (name, f"earlier_{name}"))
                self._note_counts[name] += len(line.get(name, ())) + missing
        cut = {name: missing for name, missing in state.get("cut", {}).items() if name not in _NEWS}
        dropped = (*_NEWS, "cut", "cmd", "session", "stop")
        return with_cut({name: value for name, value in state.items() if name not in dropped}, cut)


@asynccontextmanager
async def open_run(open_link: LinkOpener, launch: Json, chores: list[Chore] | None = None) -> AsyncIterator[Run]:
    """Leaving it ends the program, so `open_link` must give a link whose sessions end with it."""
    async with open_link() as link:
        run = Run(link, chores or [])
        await run.launch(launch)
        yield run


def waiting_notices(link: Link) -> list[Json]:
    """The states that nobody asked for, so far. They hold output and warnings that no later state repeats."""
    lines = []
    with suppress(trio.WouldBlock, trio.EndOfChannel):
        while True:
            lines.append(link.notices.receive_nowait())
    return lines


def with_cut(fields: Json, cut: dict[str, int]) -> Json:
    merged = {**fields.get("cut", {}), **{name: missing for name, missing in cut.items() if missing}}
    return {**fields, "cut": merged} if merged else fields


def joined(first: Json, second: Json) -> Json:
    return with_cut({**first, **second}, first.get("cut", {}))


def time_limit(launch: Json, timeout: float | None) -> tuple[Json, float]:
    """The `launch` fields and the seconds to wait, for a run that may take `timeout`."""
    if not launch.get("sandbox"):
        return launch, DEFAULT_SECONDS if timeout is None else timeout
    seconds = SANDBOX_SECONDS if timeout is None else timeout
    options = launch["sandbox"] if isinstance(launch["sandbox"], dict) else {}
    return {**launch, "sandbox": {**options, "seconds": min(seconds + _SANDBOX_GRACE, MAX_SECONDS)}}, seconds


def timeout_fields(report: Json, seconds: float) -> Json:
    """For the report of a run that ran out of time. In the sandbox, time is one of its limits."""
    if "sandbox" not in report:
        return {"timeout": seconds}
    return {"timeout": seconds, "limit": {"name": "time", "message": f"The program ran for more than {seconds:g} s."}}


def shell_status(exit_code: int | None) -> int:
    """As a shell gives it. An unknown status is a failure."""
    return 1 if exit_code is None else 128 - exit_code if exit_code < 0 else exit_code
