"""What the server has for reading: its instructions, the resources and the prompts."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from langdebug.protocol.commands import COMMANDS, help_on
from langdebug.protocol.errors import ERROR_CODES
from langdebug.protocol.replies.base import to_line
from langdebug.protocol.text.render import render
from langdebug.protocol.warning_kinds import WARNING_KINDS

INSTRUCTIONS = """\
langdebug shows what a real program did, so look before you guess or add prints. One call is usually enough. For \
failing tests, call `test` on the whole file: it ranks suspects and lists the first with its values. Add `repeat` for \
flaky tests. For a crash, hang or wrong value, call `debug`: it reports the stack, the locals and the origin of the \
value that crashed. Add `break` and `eval` to see values; an unreached breakpoint is explained. Give a short `timeout` \
when you expect a hang. To follow any value or NaN to its origin, call `trace` with `why`. For slowness, `run` with \
`profile`. Use `session` to step, watch or `reload` a fix, then `quit`. The resource \
langdebug://guide has worked examples."""


class Resource(NamedTuple):
    name: str
    description: str
    read: Callable[[], str]


class Prompt(NamedTuple):
    """`text` has `{target}` where the one argument goes, as a JSON string."""

    description: str
    argument: str
    argument_description: str
    text: str


def _guide() -> str:
    return (Path(__file__).parent.parent / "guide.md").read_text(encoding="utf-8")


def _reference() -> Iterator[str]:
    yield "# Protocol reference\n\nThe commands that the `session` tool takes, and `trace` on a recording."
    for name in COMMANDS:
        yield f"## {name}\n\n{render({'cmd': 'help', **to_line(help_on(name))})}"
    for title, table in (("Error codes", ERROR_CODES), ("Warning kinds", WARNING_KINDS)):
        yield "\n".join([f"## {title}\n", *(f"- `{name}`: {meaning}" for name, meaning in table.items())])


RESOURCES = {
    "langdebug://guide": Resource("guide", "Which call to make for which bug, with examples.", _guide),
    "langdebug://reference": Resource(
        "reference", "Every session command, error code and warning kind.", lambda: "\n\n".join(_reference())
    ),
}

PROMPTS = {
    "failing_test": Prompt(
        "Find out why a test fails, and fix it.",
        "test",
        "A pytest node id or path.",
        'Find out why this test fails. Call `test` with {"args": [{target}]}, or with its whole file, and read the'
        " first suspect's values against what the test expects, and then the other suspects. If the cause is not plain,"
        ' call `debug` with {"test": {target}}, which follows the wrong value back to its origin; a `break` on a line'
        " that should have run says why it did not. Name the cause from the values that you saw, fix it, and call"
        " `test` again.",
    ),
    "hang": Prompt(
        "Find out where and why a program hangs, and fix it.",
        "program",
        "The script.",
        'Find out why this program hangs. Call `debug` with {"program": {target}, "timeout": 3}, or a longer timeout'
        " if it works for a while first. If a thread is in a loop, see which locals should move and do not; `break` on"
        " that line with `hits` shows them over several passes. If threads or tasks wait, see what each waits in and"
        " what it already holds. Name the cause, fix it, and check with `run`.",
    ),
    "leak": Prompt(
        "Find out what holds a program's growing memory, and fix it.",
        "program",
        "The script.",
        "Find out why this program's memory grows. Choose a function that it calls once for each unit of work. Call"
        ' `session` with the commands {"cmd": "launch", "program": {target}}, "break FUNCTION hit 10", "continue",'
        ' "dump heap", "delete", "break FUNCTION hit 100", "continue", "dump heap since=last" and "quit". The types'
        " that grew come with `held_by`, the path that keeps them alive. Fix what adds to that holder, and measure"
        " again.",
    ),
}
