"""What the page and the server say to each other, beside the protocol's own commands. docs/web.md lists them."""

from typing import Annotated

from msgspec import Meta, Struct

from langdebug.agents.code.diagnostics import Diagnostic
from langdebug.protocol.replies.base import Row, RunWarning
from langdebug.protocol.replies.causes import Limit, Sandboxing
from langdebug.protocol.replies.errors import ErrorReply
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.testing import Failure


class SourceFile(Struct):
    name: str
    text: str


class _Ask(Struct, tag_field="cmd", tag=lambda name: name.lower()):
    """A request of the page's own."""


class Run(_Ask):
    """Runs the first file. Its output comes in `Wrote` events."""

    files: list[SourceFile]
    stdin: str = ""
    record: bool = True


class Halt(_Ask):
    """Ends this connection's run."""


class Repl(_Ask):
    """`files` are what a new interpreter can import."""

    code: str
    files: list[SourceFile] = []


class Reset(_Ask):
    """Ends the REPL's interpreter."""


class Check(_Ask):
    files: list[SourceFile]


class Suggest(_Ask):
    """The cursor is in the first file. Its column counts characters from 1."""

    files: list[SourceFile]
    line: Annotated[int, Meta(ge=1)]
    column: Annotated[int, Meta(ge=1)]


class Open(_Ask):
    """Chooses what the protocol's commands go to from now on: a recording by its id, or a shared session."""

    recording: str | None = None
    session: str | None = None


PageRequest = Run | Halt | Repl | Reset | Check | Suggest | Open


class Execute(Struct, forbid_unknown_fields=True):
    """The body of `POST /execute`."""

    code: str
    stdin: str = ""


class Executed(Row):
    """Its answer. `output` is standard output."""

    output: str
    error: str | None = None
    stderr: str = ""
    exit_code: int | None = None
    sandbox: str | None = None
    limit: str | None = None


class Wrote(Row):
    stream: str
    text: str


class Finished(Row):
    """How a run ended. It has neither an exit code nor a sandbox if it was halted before it began."""

    exit_code: int | None = None
    signal: str | None = None
    halted: bool = False
    sandbox: Sandboxing | None = None
    limit: Limit | None = None
    warnings: list[RunWarning] = []
    recording: str | None = None


class Evaluated(Row):
    """With `restarted`, the interpreter has ended, and its variables are gone."""

    output: list[Wrote]
    value: str | None = None
    error: str | None = None
    restarted: bool = False
    sandbox: Sandboxing | None = None


class Problems(Row):
    diagnostics: list[Diagnostic]


class Suggestion(Row):
    name: str
    kind: str
    signature: str | None = None


class Suggestions(Row):
    suggestions: list[Suggestion]


class Opened(Row):
    """`failure` is the report on a failed test, and `note` what to know of its recording."""

    title: str
    state: ProgramState
    failure: Failure | None = None
    note: str | None = None


class Example(Row):
    name: str
    summary: str
    text: str


class RecordingRow(Row):
    id: str
    title: str


class Limits(Row):
    seconds: float
    memory_mb: int
    output_bytes: int
    program_bytes: int
    files: int


class About(Row):
    """The answer to `GET /api/about`. `home` is the address of what the server was started to show."""

    home: str
    python: str
    limits: Limits
    sandbox: Sandboxing | None
    examples: list[Example]
    recordings: list[RecordingRow]
    problem: ErrorReply | None = None
