"""What the one-call reports, a snapshot and a plain run, add to a state."""

from typing import Annotated

from msgspec import UNSET

from langdebug.protocol.replies.base import Cut, File, Function, Line, Maybe, Row
from langdebug.protocol.replies.frames import Locals, Location
from langdebug.protocol.replies.inspection import SourceLine
from langdebug.protocol.replies.origins import Step
from langdebug.protocol.replies.profiles import Pace
from langdebug.protocol.replies.recordings import NotRun
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.wire import doc

Evals = Annotated[Maybe[dict[str, str | None]], doc("Each expression and its text, which is null if it failed.")]
EvalErrors = Annotated[dict[str, str], doc("Why those failed.")]


class Context(Row):
    """The source around the line that matters."""

    frame: Annotated[int, doc("The frame that it is in.")]
    file: Annotated[str | None, doc("Its file.")]
    line: Annotated[int | None, doc("The line.")]
    function: Annotated[str, doc("Its function.")]
    lines: Annotated[list[SourceLine], doc("The lines around it.")]


class Loop(Location):
    """A loop that a timeout is about, and that is not in the frame where the program was found."""

    lines: Annotated[list[SourceLine], doc("From the loop's first line to the line that waits or takes the time.")] = []
    thread: Annotated[str | None, doc("The thread that waits in it.")] = None
    locals: Locals = UNSET
    cut: Cut = {}


class Hit(Location):
    """One stop at a breakpoint: the expressions' values there or, without expressions, the locals."""

    locals: Locals = UNSET
    evals: Evals = UNSET
    eval_errors: EvalErrors = {}
    cut: Cut = {}


class LastChange(Row):
    """The last change to a value that the failing line uses."""

    expr: Annotated[str, doc("The value's name on that line.")]
    value: Annotated[str | None, doc("Its text.")]
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    argument: Annotated[bool, doc("It was passed as an argument.")] = False
    uncertain: Annotated[str | None, doc("Why it is not certain which line made the change.")] = None
    partial: Annotated[bool, doc("Only a part of the value was recorded.")] = False


class Scene(ProgramState):
    """A state, with what a reader would ask for next."""

    context: Annotated[Context | None, doc("The source around the stop, in the project's innermost frame.")] = None
    evals: Evals = UNSET
    eval_errors: EvalErrors = {}
    hits: Annotated[list[Hit], doc("With `hits`: each stop at a breakpoint.")] = []
    chain: Annotated[list[Step], doc("The steps back from a crash's operand at fault, or a failing exit.")] = []
    changes: Annotated[list[LastChange], doc("At a crash: the last changes to the values on the line.")] = []
    no_changes: Annotated[str | None, doc("Why the recording could not give those, or `not_run`.")] = None
    not_run: Annotated[list[NotRun], doc("For breakpoints that were never reached: why not.")] = []
    timeout: Annotated[float | None, doc("The seconds after which it was still running.")] = None
    pace: Annotated[Pace | None, doc("At that timeout: whether it was getting anywhere.")] = None
    loops: Annotated[
        list[Loop], doc("At that timeout: loops of other threads, or of a generator, that hold it up.")
    ] = []
