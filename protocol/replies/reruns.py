"""What `lang test` finds out by running tests again: that one test pollutes another, or that a test is flaky."""

from typing import Annotated, Literal

from langdebug.protocol.replies.base import Cut, Row
from langdebug.protocol.replies.recordings import Difference
from langdebug.protocol.wire import doc


class SourcePlace(Row):
    """A line of the project."""

    file: Annotated[str, doc("Its file.")]
    line: Annotated[int | None, doc("Its number.")]
    function: Annotated[str, doc("The function that it is in.")]
    source: Annotated[str | None, doc("Its text.")]


class LeftChanged(Row):
    """A piece of shared state that a test left changed."""

    path: Annotated[str, doc("How to reach it from a module or a fixture.")]
    old: Annotated[str | None, doc("Its text before that test, or null if it did not exist.")]
    new: Annotated[str | None, doc("Its text after that test, or null if it no longer exists.")]


class Pollution(Row):
    """Why a test that passes alone failed in its suite."""

    outcome: Annotated[
        Literal["found", "several", "not_repeated", "timeout"],
        doc(
            "`found`: it fails after `polluter`. `several`: it fails after all of the earlier tests, and no single one"
            " was found to do it. `not_repeated`: the same order did not fail again. `timeout`: the search was cut off."
        ),
    ]
    earlier: Annotated[int, doc("How many tests ran before it in the same process.")]
    polluter: Annotated[str | None, doc("The earlier test.")] = None
    cause: Annotated[LeftChanged | None, doc("With this put back after `polluter`, the test passes.")] = None
    stack: Annotated[list[SourcePlace], doc("The project's frames as `cause` last changed, innermost first.")] = []
    suspected: Annotated[list[LeftChanged], doc("Without a `cause`: the first things that it left changed.")] = []


class Flaky(Row):
    """A test that both passed and failed under `--repeat`."""

    test: Annotated[str, doc("The test.")]
    passed: Annotated[int, doc("In how many runs it passed, the first included.")]
    failed: Annotated[int, doc("In how many it failed.")]
    message: Annotated[str, doc("The start of one failure's message.")]
    looked_into: Annotated[bool, doc("Its runs were compared, as those of the first three flaky tests are.")] = False
    passing_seed: Annotated[int | None, doc("A seed with which it passed again, alone. Null if none was found.")] = None
    failing_seed: Annotated[int | None, doc("A seed with which it failed again, alone.")] = None
    difference: Annotated[
        Difference | None, doc("Where a failing run (`this`) and a passing one (`other`) first differ.")
    ] = None
    branch: Annotated[Difference | None, doc("If that is a value: where the two runs first take other lines.")] = None


class Repeats(Row):
    """What `--repeat` found."""

    runs: Annotated[int, doc("How many whole runs there were, the first included.")]
    flaky: Annotated[list[Flaky], doc("The tests whose outcome varied.")]
    stopped: Annotated[str | None, doc("Why there were fewer runs than were asked for.")] = None
    cut: Cut = {}
