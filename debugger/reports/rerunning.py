"""Runs some tests of a suite again, in a new process that is started as the first run was."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from langdebug.debugger.clients.link import Link, LinkOpener
from langdebug.debugger.reports.following import Run, start_run
from langdebug.debugger.reports.suspects.notes import FailedTest, Plan, RunNotes, notes_folder, read_notes, write_plan
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.running import Input
from langdebug.protocol.requests.sessions import Quit
from langdebug.protocol.wire import Json


@dataclass
class NarrowRun:
    """A test that neither passed nor failed was skipped, was not found, or was not reached in time."""

    notes: RunNotes
    timed_out: bool

    def failure_of(self, test: str) -> FailedTest | None:
        return next((each for each in self.notes.failures if each.test == test), None)

    def has_passed(self, test: str) -> bool:
        return test in self.notes.passed


def noted_launch(launch: Json, folder: str, seed: int | None) -> Json:
    """The fields of `launch` for a test run that leaves its notes in `folder`."""
    # Hashes are seeded before any of our code runs. The probe seeds the rest, from the plan.
    env = {} if seed is None else {"env": {**launch.get("env", {}), "PYTHONHASHSEED": str(seed)}}
    return {**launch, **env, "stdin": "", "test_notes": folder}


class Standby:
    """A process that can start before its plan is known, which takes its start-up off a report's time.

    It imports the runner, and nothing of the project, and then waits for the end of its standard input.
    """

    def __init__(self, link: Link, fields: Json, folder: str) -> None:
        self._link = link
        self._fields = fields
        self._folder = folder
        self._run: Run | None = None
        self.is_used = False

    async def start(self) -> Run:
        self._run = self._run or await start_run(self._link, self._fields)
        return self._run

    async def run(self, plan: Plan, seconds: float) -> NarrowRun:
        """Runs the plan's tests in its order, for at most `seconds`. It passes over every stop."""
        deadline, timed_out, self.is_used = trio.current_time() + seconds, True, True
        write_plan(self._folder, plan)
        try:
            run = await self.start()
            await run.ask(Input(eof=True))
            while (state := await run.next_stop(deadline)).status == "paused" and state.reason != "timeout":
                await run.resume()
            timed_out = state.status == "paused"
        except ProtocolError as error:
            if error.code != "blocked":  # A test that will not even pause has only run out of time.
                raise
        if timed_out:
            await self._link.ask(Quit())
        return NarrowRun(read_notes(self._folder), timed_out)


@asynccontextmanager
async def open_standby(
    open_link: LinkOpener, launch: Json, seed: int | None, has_focus: bool
) -> AsyncIterator[Standby]:
    """`launch` is the first run's, and may have any other field, such as `record`.

    Lines and calls are noted only for a plan that has a focus.
    """
    with notes_folder() as folder:
        fields = noted_launch({"catch": {"when": "never"}, **launch, "test_calls": has_focus}, folder, seed)
        async with open_link() as link:
            yield Standby(link, {**fields, "stdin": None}, folder)


async def run_plan(open_link: LinkOpener, launch: Json, plan: Plan, seconds: float) -> NarrowRun:
    """Runs the plan in a new process."""
    async with open_standby(open_link, launch, plan.seed, bool(plan.focus)) as standby:
        return await standby.run(plan, seconds)
