"""The fields that a state has when the program is a test runner."""

from typing import Annotated

from langdebug.protocol.replies.base import Cut, Reply, Row
from langdebug.protocol.wire import doc


class Progress(Row):
    """How far a pytest run has got."""

    counts: Annotated[dict[str, int], doc("How many tests have had each outcome.")]
    running: Annotated[list[str], doc("The tests under way.")]
    since: Annotated[float, doc("When this last changed, in seconds since 1970.")]


class ToldFailure(Row):
    """A failure in pytest's own words."""

    test: Annotated[str, doc("The test, as it can be given to pytest again.")]
    phase: Annotated[str | None, doc("`collect`, `setup`, `call` or `teardown`.")]
    message: Annotated[str, doc("The lines that pytest marks as the error.")]


class LoggedCall(Row):
    """A call that the failing test made into the project."""

    function: Annotated[str, doc("Its qualified name.")]
    file: Annotated[str, doc("Its file.")]
    line: Annotated[int, doc("Its first line.")]
    args: Annotated[dict[str, str], doc("Each argument's name and text.")]
    returned: Annotated[str | None, doc("The text of its result.")] = None
    raised: Annotated[bool, doc("It ended in an exception.")] = False
    yielded: Annotated[list[str], doc("The text of the first values that a generator yielded.")] = []
    more_yielded: Annotated[int, doc("How many more it yielded.")] = 0
    calls: Annotated["list[LoggedCall]", doc("The first calls that it made.")] = []
    more_calls: Annotated[int, doc("How many more it made.")] = 0
    cut: Cut = {}


class Captured(Row):
    """The end of what pytest captured while the test ran."""

    stdout: Annotated[str | None, doc("Standard output.")] = None
    stderr: Annotated[str | None, doc("Standard error.")] = None
    log: Annotated[str | None, doc("The log.")] = None
    cut: Cut = {}


class RunnerFields(Reply, kw_only=True):
    test: Annotated[str | None, doc("The test that failed here, or is running.")] = None
    phase: Annotated[str | None, doc("Under pytest, the phase in which it failed.")] = None
    captured: Annotated[Captured | None, doc("What pytest captured while the test ran.")] = None
    calls: Annotated[list[LoggedCall], doc("With `test_calls`: the test's last calls into the project.")] = []
    earlier_calls: Annotated[int, doc("How many calls came before those.")] = 0
    no_calls: Annotated[str | None, doc("Why the calls are not known.")] = None
    tests: Annotated[Progress | None, doc("Under pytest, at a pause and at the exit: the run so far.")] = None
    test_failures: Annotated[list[ToldFailure], doc("With `tests`: the failures so far.")] = []
