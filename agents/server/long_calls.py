"""Answers a call before the client gives up on it, and lets its work go on, to be collected later.

Some clients end a call after a fixed time whatever its progress, and the agent then learns nothing at all.
"""

import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count

import trio

from langdebug.agents.server.host import Answer
from langdebug.debugger.reports.following import Chore, Run
from langdebug.debugger.reports.output import without_terminal_codes
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.text.parts import section
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import STREAMS

# By the start of the name that a client gives, a little less than the seconds after which it ends a call by default.
_PATIENCE_OF_CLIENTS = {"codex": 55.0, "gemini": 570.0}
_COMMAND = re.compile(r"(collect|abandon) +([0-9]{1,9})")
_MOST_WAITING = 8
_LOOK_SECONDS = 0.5
_TAIL_BYTES = 600


@dataclass
class _Job:
    tool: str
    began: float
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    done: trio.Event = field(default_factory=trio.Event)
    answer: Answer | None = None
    # What there is to show meanwhile, by its title.
    so_far: dict[str, str] = field(default_factory=dict)
    looked: float = 0.0

    async def look_at_output(self, run: Run) -> None:
        if trio.current_time() < self.looked + _LOOK_SECONDS:
            return
        self.looked, sizes = trio.current_time(), await run.ask(Output(count=1))
        for stream in STREAMS:
            if sizes and stream in sizes.ranges:
                tail = await run.ask(Output(stream=stream, start=max(sizes.ranges[stream].total - _TAIL_BYTES, 0)))
                self.so_far[f"end of {stream}"] = without_terminal_codes(getattr(tail, stream, "") or "").strip()


_JOB: ContextVar[_Job | None] = ContextVar("job", default=None)


def chores() -> list[Chore]:
    """For the runs of the present call, so that an early answer has their output."""
    job = _JOB.get()
    return [job.look_at_output] if job else []


def note_so_far(title: str, text: str) -> None:
    """Keeps a part of the present call's answer, in case that has to be given early."""
    if job := _JOB.get():
        job.so_far[title] = text


def is_about_a_long_call(command: object) -> bool:
    """For a command of the `session` tool. It need not be well formed."""
    text = command.get("cmd") if isinstance(command, dict) else command
    return isinstance(text, str) and text.split()[:1] in (["collect"], ["abandon"])


class LongCalls:
    """`seconds` is the user's limit for every client. Without it, only the clients known to need one have one."""

    def __init__(self, seconds: float | None, nursery: trio.Nursery) -> None:
        self._seconds = seconds
        self._nursery = nursery
        self._numbers = count(1)
        self._waiting: dict[int, _Job] = {}

    def limit_for(self, client: str) -> float | None:
        known = (seconds for name, seconds in _PATIENCE_OF_CLIENTS.items() if client.lower().startswith(name))
        return self._seconds or next(known, None)

    async def run(self, tool: str, work: Callable[[], Awaitable[Answer]], limit: float) -> Answer:
        """`work` must not raise."""

        async def carry_out() -> None:
            _JOB.set(job)
            with job.scope:
                job.answer = await work()
            job.done.set()

        job = _Job(tool, trio.current_time())
        self._nursery.start_soon(carry_out)
        try:
            with trio.move_on_after(limit):
                await job.done.wait()
        except trio.Cancelled:
            job.scope.cancel()
            raise
        if job.answer is not None:
            return job.answer
        if len(self._waiting) == _MOST_WAITING:
            self._waiting.pop(next(iter(self._waiting))).scope.cancel()
        self._waiting[number := next(self._numbers)] = job
        return _unfinished(number, job)

    async def go_on(self, commands: list[object], limit: float | None) -> Answer:
        """Carries out `collect N` or `abandon N`."""
        asked = _COMMAND.fullmatch(str(commands[0]).strip()) if len(commands) == 1 else None
        if asked is None:
            message = "`collect N` or `abandon N` must be the call's only command, as text. Nothing was run."
            raise ProtocolError("bad_request", message, self._which_wait())
        return await (self._collect(int(asked[2]), limit) if asked[1] == "collect" else self._abandon(int(asked[2])))

    async def _collect(self, number: int, limit: float | None) -> Answer:
        job = self._find(number)
        with trio.move_on_after(limit or float("inf")):
            await job.done.wait()
        if job.answer is None:
            return _unfinished(number, job)
        self._waiting.pop(number, None)
        return job.answer

    async def _abandon(self, number: int) -> Answer:
        job = self._find(number)
        del self._waiting[number]
        job.scope.cancel()
        await job.done.wait()
        return Answer({"abandoned": number}, f"call {number} was ended")

    def _find(self, number: int) -> _Job:
        if number not in self._waiting:
            raise ProtocolError("bad_request", f"No call {number} is waiting to be collected.", self._which_wait())
        return self._waiting[number]

    def _which_wait(self) -> str:
        return f"These calls wait: {', '.join(map(str, self._waiting))}." if self._waiting else "Call the tool again."


def _unfinished(number: int, job: _Job) -> Answer:
    seconds, so_far = (
        round(trio.current_time() - job.began),
        {title: text for title, text in job.so_far.items() if text},
    )
    hint = f'Call `session` with the command "collect {number}" for its answer, or "abandon {number}" to end it.'
    lines = [
        f"`{job.tool}` has not finished after {seconds} s, and goes on.",
        *(line for title, text in so_far.items() for line in section(title, [text])),
        hint,
    ]
    return Answer(
        {"unfinished": number, "seconds": seconds, "so_far": so_far, "hint": hint}, printable("\n".join(lines))
    )
