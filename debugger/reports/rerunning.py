"""Runs some tests of a suite again, in a new pytest process that is given the first run's arguments."""

from dataclasses import dataclass

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.following import open_run
from langdebug.debugger.reports.suspects.notes import FailedTest, Focus, Plan, RunNotes, notes_folder, read_notes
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


def pytest_launch(launch: Json, folder: str) -> Json:
    """The fields of `launch` for a pytest run that leaves its notes in `folder`."""
    return {**launch, "module": "pytest", "stdin": "", "test_notes": folder}


async def run_only(
    open_link: LinkOpener, launch: Json, tests: list[str], seconds: float, focus: dict[str, Focus] | None = None
) -> NarrowRun:
    """Runs `tests` in this order and in one process, for at most `seconds`. It passes over every stop.

    `launch` has the first run's `args` and may have any other field, such as `record`. Lines and calls are noted only
    with a `focus`.
    """
    deadline = trio.current_time() + seconds
    with notes_folder(Plan(tests, focus or {})) as folder:
        fields = pytest_launch({"catch": {"when": "never"}, **launch, "test_calls": bool(focus)}, folder)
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
