"""A plain run, with a time limit and an output cap, that says where the program crashed or hung."""

import base64
from collections.abc import Callable
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.engine import Stream
from langdebug.debugger.reports.following import (
    TIMED_OUT,
    Chore,
    Run,
    add_news,
    mark_timeout,
    open_run,
    shell_status,
    time_limit,
)
from langdebug.debugger.reports.scene import describe_stop
from langdebug.protocol.replies.base import to_line
from langdebug.protocol.replies.reports import Scene
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.wire import Json

DEFAULT_OUTPUT_CAP = 1 << 16
# The daemon keeps the last 4 MiB of a stream, which must hold the half of the cap that is given at the end.
MOST_OUTPUT_CAP = 8 << 20
_CHUNK = 1 << 20


@dataclass
class Outcome:
    """`report` is a state line: the crash or the timeout if there was one, and else the exit."""

    exit_status: int
    report: Json
    # Whether there is more to say than the exit status.
    has_story: bool


class OutputCopier:
    """Passes each stream on as it comes, up to half of the cap, and its last half at the end."""

    def __init__(self, write: Callable[[Stream, bytes], None], cap: int) -> None:
        self._write = write
        self._half = cap // 2
        self._copied: dict[Stream, int] = {"stdout": 0, "stderr": 0}

    async def copy_heads(self, run: Run) -> None:
        for stream in self._copied:
            await self._copy(run, stream, self._copied[stream], self._half)

    async def copy_tails(self, run: Run) -> None:
        await self.copy_heads(run)
        sizes = await run.ask(Output(count=1))
        for stream in self._copied:
            if sizes and (span := sizes.ranges.get(stream)):
                await self._copy(run, stream, max(self._copied[stream], span.total - self._half), span.total)

    async def _copy(self, run: Run, stream: Stream, start: int, end: int) -> None:
        while start < end:
            count = min(end - start, _CHUNK)
            reply = await run.ask(Output(stream=stream, start=start, count=count, encoding="base64", budget=2 * _CHUNK))
            span = reply.ranges.get(stream) if reply else None
            # A flood can push the head out of the daemon before it is read.
            if not span or span.end == span.start or span.start >= end:
                return
            if skipped := span.start - self._copied[stream]:
                self._write(stream, f"\n[lang: … {skipped} bytes of {stream} left out]\n".encode())
            self._write(stream, base64.b64decode(getattr(reply, stream)))
            start = self._copied[stream] = span.end


async def run_program(
    open_link: LinkOpener,
    launch: Json,
    timeout: float | None = None,
    copier: OutputCopier | None = None,
    chores: list[Chore] | None = None,
) -> Outcome:
    """Without a copier, the report has the end of the output."""
    launch, seconds = time_limit(launch, timeout)
    async with open_run(open_link, launch, [*(chores or ()), *([copier.copy_heads] if copier else ())]) as run:
        deadline = trio.current_time() + seconds
        crash: Scene | None = None
        while (state := await run.next_stop(deadline)).status == "paused" and state.reason != "timeout":
            # The last crash is the one that ends the run. A failing test is its runner's to report.
            if state.reason == "exception" and not state.test:
                crash = await describe_stop(run, state)
            await run.resume()
        report = await describe_stop(run, state)
        if state.status == "paused":
            status = TIMED_OUT
            mark_timeout(report, seconds)
        else:
            status = TIMED_OUT if state.limit and state.limit.name == "time" else shell_status(state.exit_code)
            # A child's crash matters only if the run failed, and a fatal signal's own stack is later than any crash.
            if crash and not state.call_stack and (status or crash.pid == state.pid):
                report = replace(crash, exit_code=state.exit_code, signal=state.signal, swallowed=state.swallowed)
                if "swallowed" in state.cut:
                    report.cut = {**report.cut, "swallowed": state.cut["swallowed"]}
        if copier is not None:
            await copier.copy_tails(run)
        add_news(report, run.take_notes() if copier else await run.news())
    has_story = any((report.reason, report.signal, report.limit, report.warnings, report.sandbox))
    has_story |= any((report.swallowed, report.exit_call, status and report.unfollowed))
    return Outcome(status, to_line(report), has_story)
