"""The recordings that the page may open. It knows them by id, and so can never name a file."""

import glob
import os
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.engine import Surroundings
from langdebug.debugger.reports.following import DEFAULT_SECONDS
from langdebug.debugger.reports.rerunning import run_plan
from langdebug.debugger.reports.runners import choose_runner, unittest_instead
from langdebug.debugger.reports.suspects.notes import Plan
from langdebug.debugger.reports.testing import run_tests
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.testing import Failure, TestReport
from langdebug.protocol.wire import Json
from langdebug.web.messages import RecordingRow

_KEPT_RUNS = 8
_MOST_FAILURES = 20


@dataclass
class Recording:
    id: str
    title: str
    path: str
    failure: Failure | None = None
    note: str | None = None
    # Writes the file, the first time that it is wanted.
    make: Callable[["Recording"], Awaitable[None]] | None = None
    making: trio.Lock = field(default_factory=trio.Lock)


class Recordings:
    """`scratch` is the server's private folder."""

    def __init__(self, open_link: LinkOpener, scratch: str) -> None:
        self._open_link = open_link
        self._scratch = scratch
        self._given: list[Recording] = []
        self._runs: list[Recording] = []

    def rows(self) -> list[RecordingRow]:
        return [RecordingRow(each.id, each.title) for each in (*reversed(self._runs), *self._given)]

    async def find(self, wanted: str) -> Recording:
        found = next((each for each in (*self._runs, *self._given) if each.id == wanted), None)
        if found is None:
            hint = f"The server keeps the playground's last {_KEPT_RUNS} runs until it ends. Run the program again."
            raise ProtocolError("no_such_file", "This server has no such recording.", hint)
        async with found.making:
            if found.make is not None:
                await found.make(found)
                found.make = None
        return found

    async def add_trace(self, path: str, position: int | None) -> Recording:
        """It is opened once now, so that it is indexed, and a fault in it or the position is refused at the start."""
        async with self._open_link() as link:
            await link.call("replay", trace=path)
            await link.call("goto", position=position or 0)
        self._given.append(Recording("trace", os.path.basename(path), os.path.abspath(path)))
        return self._given[-1]

    async def add_failures(self, launch: Json) -> TestReport:
        """Runs the tests. Each cause of failure becomes a recording."""
        surroundings = Surroundings()
        report, runner = await run_tests(self._open_link, surroundings, launch), choose_runner(launch, surroundings)
        if runner.name != report.runner:
            runner = unittest_instead(runner, surroundings) or runner
        for number, failure in enumerate(report.failures[:_MOST_FAILURES], 1):
            path, make = f"{self._scratch}/test-{number}.jsonl", partial(self._record_test, runner.launch)
            self._given.append(Recording(f"test-{number}", failure.test, path, failure, make=make))
        return report

    async def _record_test(self, launch: Json, recording: Recording) -> None:
        assert recording.failure is not None
        test, record = recording.failure.test, {"path": recording.path, "overwrite": True}
        again = await run_plan(self._open_link, {**launch, "record": record}, Plan([test]), DEFAULT_SECONDS)
        if again.timed_out:
            recording.note = f"The test ran again to be recorded, and was ended after {DEFAULT_SECONDS:g} s."
        elif again.has_passed(test):
            recording.note = "The test passed when it ran alone to be recorded, so this run does not show the failure."

    def new_run(self, title: str) -> Recording:
        """A place for a run's trace. `keep` or `discard` it afterwards."""
        name = secrets.token_hex(4)
        return Recording(name, title, f"{self._scratch}/{name}.jsonl")

    def keep(self, run: Recording) -> None:
        self._runs.append(run)
        if len(self._runs) > _KEPT_RUNS:
            self.discard(self._runs.pop(0))

    def discard(self, run: Recording) -> None:
        """Its index goes too."""
        for path in glob.glob(f"{glob.escape(run.path)}*"):
            os.unlink(path)
