"""The report of `lang test`: the counts, and each cause of failure with its suspects."""

from typing import Annotated, Literal

from msgspec import UNSET

from langdebug.protocol.replies.base import Cut, File, Function, Line, Maybe, Reply, Row
from langdebug.protocol.replies.causes import Raised, Recursion, Swallowed, Unfollowed
from langdebug.protocol.replies.frames import Frame, Locals
from langdebug.protocol.replies.inspection import SourceLine
from langdebug.protocol.replies.reports import Context, Scene
from langdebug.protocol.replies.reruns import Pollution, Repeats
from langdebug.protocol.replies.runners import Captured, LoggedCall
from langdebug.protocol.wire import doc

RerunOutcome = Literal["same", "different", "passed", "timeout", "not_run"]


class ListedLine(Row):
    """A line of a suspect."""

    line: Annotated[int, doc("Its number. A gap in the numbers is a fold, or blank lines.")]
    text: Annotated[str, doc("Its text, without the function's own indentation.")]
    ran: Annotated[bool, doc("It ran: in the suspect's `call` if there is one, and else anywhere in the test.")] = False
    times: Annotated[int, doc("How often it ran in that call, if more than once and no loop's header.")] = 0
    values: Annotated[
        dict[str, list[str]],
        doc("What the names on it held just after it, where that was new. `…` is for some left out."),
    ] = {}
    after_fold: Annotated[bool, doc("Lines before it are left out.")] = False


class ShownCall(Row):
    """One call of a suspect, made when the test ran again."""

    number: Annotated[int, doc("Which of the test's calls of it this is, counted from 1.")]
    of: Annotated[int | None, doc("How many there were, or null if too many to count.")]
    args: Annotated[dict[str, str], doc("Each argument's name and text.")]
    returned: Annotated[str | None, doc("The text of its result.")] = None
    raised: Annotated[bool, doc("It ended in an exception.")] = False
    yielded: Annotated[list[str], doc("The text of the first values that a generator yielded.")] = []
    more_yielded: Annotated[int, doc("How many more it yielded.")] = 0
    partial: Annotated[bool, doc("It ran so long that its later values are left out.")] = False
    diverged: Annotated[bool, doc("It ran lines that the function did not run in the first run of the test.")] = False
    unmentioned: Annotated[
        dict[str, str], doc("Some plain attributes of `self` that the function's source does not name.")
    ] = {}
    cut: Cut = {}


class Suspect(Row):
    """A function that may hold the fault."""

    file: Annotated[str, doc("Its file.")]
    function: Annotated[str, doc("Its qualified name. Outside any function, that of the class, or `<module>`.")]
    line: Annotated[int, doc("The line to look at first.")]
    evidence: Annotated[str, doc("Why it is suspected, the strongest reason first.")]
    source: Annotated[str | None, doc("The text of that line.")] = None
    was: Annotated[list[str], doc("The first lines that the last commit had in the place of the change.")] = []
    call: Annotated[ShownCall | None, doc("The call that `listing` shows.")] = None
    listing: Annotated[
        list[ListedLine], doc("Its source as it ran: for the first, and for others that are short.")
    ] = []
    cut: Cut = {}


class Rerun(Row):
    """What happened when the failed test ran again in a new process."""

    outcome: Annotated[RerunOutcome, doc("`same` is the same type of exception through the same lines.")]
    message: Annotated[
        str | None, doc("The start of the exception's message, if it reads otherwise than at first.")
    ] = None
    after: Annotated[list[str], doc("The other failed tests that ran again before it. With none, it ran alone.")] = []


class AlsoFailed(Row):
    """Another test that failed at the same line, or with the same first suspect."""

    test: Annotated[str, doc("The test.")]
    message: Annotated[str | None, doc("The start of its message, if that differs.")] = None


class Failure(Row):
    """One cause of failure, as the first test that met it shows it."""

    test: Annotated[str, doc("The test, as it can be given to its runner again.")]
    phase: Annotated[str | None, doc("`collect`, `setup`, `call` or `teardown`.")]
    message: Annotated[str | None, doc("pytest's own text, where there is no frame to show.")] = None
    exception: Annotated[Raised | None, doc("The exception.")] = None
    swallowed: Annotated[list[Swallowed], doc("The exceptions that were swallowed while the test ran.")] = []
    recursion: Annotated[Recursion | None, doc("At a RecursionError: what recurs.")] = None
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    source: Annotated[str | None, doc("The text of that line.")] = None
    context: Annotated[Context | None, doc("The project's innermost frame.")] = None
    test_lines: Annotated[
        list[SourceLine], doc("Unless that is the test's own: the test since its last passed check.")
    ] = []
    locals: Locals = UNSET
    call_stack: Annotated[Maybe[list[Frame]], doc("Innermost first, with the project's source and locals.")] = UNSET
    calls: Annotated[list[LoggedCall], doc("The test's last calls into the project.")] = []
    earlier_calls: Annotated[int, doc("How many calls came before those.")] = 0
    no_calls: Annotated[str | None, doc("Why the calls are not known.")] = None
    calls_from_rerun: Annotated[bool, doc("The calls are those of the test's second run.")] = False
    captured: Annotated[Captured | None, doc("What pytest captured while the test ran.")] = None
    suspects: Annotated[Maybe[list[Suspect]], doc("At most five, best first. Every failure has this field.")] = UNSET
    rerun: Annotated[Rerun | None, doc("Set if the test was run again.")] = None
    pollution: Annotated[Pollution | None, doc("Set if it passed when it was run again.")] = None
    also: Annotated[list[AlsoFailed], doc("The other tests with this cause.")] = []
    cut: Cut = {}


class TestReport(Reply, kw_only=True):
    """A test run. The counts and the exit code are those of the first run, whatever ran again."""

    runner: Annotated[str, doc("`pytest`, `Django`, `unittest`, or the name of the command that was given.")] = "pytest"
    exit_code: Annotated[int | None, doc("The runner's, or 124 at a hang.")]
    counts: Annotated[dict[str, int], doc("How many tests had each outcome, as pytest names them.")]
    failures: Annotated[list[Failure], doc("Each cause once, in the order in which they were met.")]
    repeats: Annotated[Repeats | None, doc("With `--repeat`: the flaky tests.")] = None
    hang: Annotated[Scene | None, doc("A snapshot of the test that hung.")] = None
    crash: Annotated[Scene | None, doc("A snapshot of the interpreter's end, if a test ended it.")] = None
    unfollowed: Annotated[list[Unfollowed], doc("With `stdout`: processes that were not debugged.")] = []
    stdout: Annotated[Maybe[str], doc("The end of the runner's output, where nothing else explains the result.")] = (
        UNSET
    )
    stderr: Annotated[Maybe[str], doc("The same for standard error.")] = UNSET
