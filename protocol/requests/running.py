"""Commands that move the program, or wait for it."""

from typing import Annotated

from langdebug.protocol.replies.sessions import Written
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import (
    ALIVE,
    ALWAYS,
    Positive,
    Reading,
    Request,
    Resume,
    Seconds,
    Stepping,
    Text,
)
from langdebug.protocol.wire import doc


class Continue(Resume, kw_only=True):
    """Run to the next stop."""

    cmd = "continue"
    aliases = ("c",)
    example = "continue timeout=5"


class RunCell(Resume, kw_only=True):
    """Run a cell in a notebook's kernel: one of the saved notebook's by its number, or some code.

    Gives the state at a breakpoint or, once the cell has ended, an `idle` one whose `cell` has the output. The notebook
    is not changed.
    """

    cmd = "run_cell"
    positional = ("text",)
    statuses = frozenset({"running"})
    example = "run_cell 3"

    text: Annotated[Text | Positive, doc("A cell's number, or the code to run.")]


class Profile(Resume, kw_only=True):
    """Run to the next stop, and say where the time went.

    The state then has `profile`: the project's lines that ran or waited longest, each with the time of the library
    code that it called.
    """

    cmd = "profile"
    positional = ("timeout",)
    example = "profile 5"

    output: Annotated[Text | None, doc("A file to write all of the stacks to, for speedscope.")] = None
    overwrite: Annotated[bool, doc("Replace that file if it exists.")] = False


class Step(Stepping, kw_only=True):
    """Run to the next line, entering calls to the project's own code."""

    cmd = "step"
    aliases = ("s",)

    libraries: Annotated[bool, doc("Enter library code too.")] = False
    into: Annotated[Text | None, doc("Enter only the function of this name.")] = None


class StepOver(Stepping, kw_only=True):
    """Run to the next line of this frame, stepping over calls, `await` and `yield`."""

    cmd = "step_over"
    aliases = ("n", "next")
    example = "next 3"


class StepOut(Stepping, kw_only=True):
    """Run until this frame has returned, and stop in its caller."""

    cmd = "step_out"
    aliases = ("fin", "finish")


class StepOp(Stepping, kw_only=True):
    """Run one bytecode instruction, entering calls to the project's own code."""

    cmd = "step_op"

    libraries: Annotated[bool, doc("Enter library code too.")] = False


class Until(Resume, kw_only=True):
    """Run to a place. A breakpoint or any other stop on the way ends the run there."""

    cmd = "until"
    positional = ("at",)
    example = "until app.py:20"

    at: Annotated[Text | Positive, doc("A place as for `break`, or a line of the current file.")]


class Jump(Request, kw_only=True):
    """Choose the line that the innermost frame runs next. The lines in between do not run.

    Gives the state.
    """

    cmd = "jump"
    reply = ProgramState
    positional = ("line",)
    example = "jump 12"

    line: Annotated[Positive, doc("A line of the current function.")]


class Pause(Request, kw_only=True):
    """Pause the program now.

    It need not wait for an earlier `continue` or step: it interrupts that request, and both get the paused state. The
    state lists `threads` and `tasks`.
    """

    cmd = "pause"
    reply = ProgramState
    statuses = ALWAYS


class Cancel(Request, kw_only=True):
    """Interrupt this client's `eval` or `set` that is still running.

    Like `pause`, it does not wait its turn. That request is then answered as at its timeout.
    """

    cmd = "cancel"
    statuses = ALWAYS


class Wait(Request, kw_only=True):
    """Wait for the program's next stop. At the timeout it is left running."""

    cmd = "wait"
    reply = ProgramState
    positional = ("timeout",)
    statuses = ALWAYS

    timeout: Annotated[Seconds, doc("Seconds after which the answer is `running`.")] = 30.0


class State(Reading, kw_only=True):
    """Give the state again, or that of another frame, thread or task."""

    cmd = "state"
    reply = ProgramState
    positional = ("frame",)
    statuses = ALWAYS
    example = "state frame=1"


class Input(Request, kw_only=True):
    """Write to the program's standard input."""

    cmd = "input"
    reply = Written
    positional = ("text",)
    statuses = ALIVE
    example = "input yes"

    text: Annotated[str | None, doc("What to write.")] = None
    newline: Annotated[bool, doc("End the text with a newline if it has none.")] = True
    eof: Annotated[bool, doc("Then close the input.")] = False

    def data(self) -> bytes:
        """The bytes to write. With neither `text` nor `eof`, that is an empty line."""
        text = self.text or ""
        if (self.text is not None or not self.eof) and self.newline and not text.endswith("\n"):
            text += "\n"
        return text.encode(errors="replace")
