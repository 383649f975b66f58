"""Runs some tests of a suite again, in a new pytest process that is given the first run's arguments."""

from dataclasses import dataclass

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.following import open_run
from langdebug.debugger.reports.suspects.notes import FailedTest, Plan, RunNotes, notes_folder, read_notes
from langdebug.protocol.errors import ProtocolError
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


def pytest_launch(launch: Json, folder: str, seed: int | None) -> Json:
    """The fields of `launch` for a pytest run that leaves its notes in `folder`."""
    # Hashes are seeded before any of our code runs. The probe seeds the rest, from the plan.
    env = {} if seed is None else {"env": {**launch.get("env", {}), "PYTHONHASHSEED": str(seed)}}
    return {**launch, **env, "module": "pytest", "stdin": "", "test_notes": folder}


async def run_plan(open_link: LinkOpener, launch: Json, plan: Plan, seconds: float) -> NarrowRun:
    """Runs the plan's tests in its order and in one process, for at most `seconds`. It passes over every stop.

    `launch` has the first run's `args` and may have any other field, such as `record`. Lines and calls are noted only
    if the plan has a focus.
    """
    deadline = trio.current_time() + seconds
    with notes_folder(plan) as folder:
        fields = {"catch": {"when": "never"}, **launch, "test_calls": bool(plan.focus)}
        fields = pytest_launch(fields, folder, plan.seed)
        timed_out = True
        try:
            async with open_run(open_link, fields) as run:
                while (state := await run.next_stop(deadline)).status == "paused" and state.reason != "timeout":
                    await run.resume()
                timed_out = state.status == "paused"
        except ProtocolError as error:
            if error.code != "blocked":  # A test that will not even pause has only run out of time.
                raise
        return NarrowRun(read_notes(folder), timed_out)
