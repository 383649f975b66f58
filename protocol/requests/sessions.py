"""Commands that open, list and end sessions."""

from typing import Annotated

import msgspec

from langdebug.protocol.replies.sessions import Detached, Ended, HelpText, SessionList
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import ALIVE, ALWAYS, Positive, Request, Running, Text
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.sandboxing import SandboxOptions
from langdebug.protocol.requests.stopping import Break, Catch
from langdebug.protocol.wire import doc


class Opening(Running, kw_only=True):
    """Opens a session, and is answered by its first state."""

    statuses = ALWAYS

    breaks: Annotated[list[Text | Break] | Text, doc("Breakpoints: places, or objects with the fields of `break`.")] = (
        msgspec.field(default_factory=list, name="break")
    )
    catch: Annotated[Catch | None, doc("An object with the fields of `catch`.")] = None
    stop_on_entry: Annotated[bool | None, doc("Pause at the start. By default, only if no breakpoint is set.")] = None
    hold: Annotated[bool, doc("Answer `running` at once, and run nothing until `begin`.")] = False
    cwd: Annotated[Text | None, doc("The program's folder, and the base of paths; by default the client's.")] = None

    def target(self) -> str:
        """What is debugged, in a few words."""
        raise NotImplementedError

    def breakpoints(self) -> list[Break]:
        """The `break` field, in whichever form it was given, as requests."""
        given = [self.breaks] if isinstance(self.breaks, str) else self.breaks
        return [Break(at=each) if isinstance(each, str) else each for each in given]

    def pauses_at_entry(self) -> bool:
        """`stop_on_entry`, with its default worked out."""
        return not self.breaks if self.stop_on_entry is None else self.stop_on_entry


class Launch(Opening, kw_only=True):
    """Start a program in a new session.

    Gives its state before its first line or, if there are breakpoints, at its first stop. A command is written as in a
    shell, such as `launch uv run app.py`, and every Python process under it is debugged.
    """

    cmd = "launch"
    positional = ("program", "args")
    example = "launch app.py --verbose"

    program: Annotated[
        Text | None, doc("A script, a notebook, a command such as `pytest` or `make`, or a native binary.")
    ] = None
    module: Annotated[Text | None, doc("A module to run, as with `python -m`.")] = None
    args: Annotated[list[str], doc("The program's arguments.")] = []
    env: Annotated[dict[str, str | None], doc("Changes to the client's environment; null unsets.")] = {}
    python: Annotated[Text | None, doc("The interpreter; by default the project's.")] = None
    stdin: Annotated[str | None, doc("All of the program's input. By default it stays open for `input`.")] = None
    tty: Annotated[Text | bool | None, doc("Run it on a terminal: true for a new one, or the path of a device.")] = None
    display: Annotated[bool, doc("Give it a virtual X display of its own. That needs Xvfb.")] = False
    engine: Annotated[Text | None, doc("`python`, or a debug adapter's name; by default from the program.")] = None
    record: Annotated[Text | RecordOptions | None, doc("A trace to write: a path, or an object.")] = None
    sandbox: Annotated[bool | SandboxOptions, doc("Confine the program: true, or an object of limits.")] = False
    test_calls: Annotated[bool, doc("Under pytest, add a failing test's last `calls` into the project.")] = False
    test_notes: Annotated[Text | None, doc("For `lang test` itself: a folder for its plan and notes.")] = None
    kernel: Annotated[Text | None, doc("For `lang notebook kernel` itself: its socket. `program` is the notebook.")] = (
        None
    )
    test_checkpoints: Annotated[bool, doc("Under pytest, take a checkpoint before a test, where that is safe.")] = True
    escapes: Annotated[bool, doc("Note swallowed exceptions, and where a failing exit was called.")] = True
    children: Annotated[bool, doc("Debug child Python processes too.")] = True

    def __post_init__(self) -> None:
        if (self.program is None) == (self.module is None):
            raise ValueError("give either `program` or `module`")

    def target(self) -> str:
        return self.program or f"-m {self.module}"


class Attach(Opening, kw_only=True):
    """Debug a process that is already running."""

    cmd = "attach"
    positional = ("pid",)
    example = "attach 4711"

    pid: Annotated[Positive | None, doc("The process.")] = None
    connect: Annotated[Text | None, doc("`host:port` of a debugpy listener.")] = None
    listen: Annotated[Text | None, doc("A loopback `host:port` at which to wait for `debugpy --connect`.")] = None
    path_mappings: Annotated[dict[str, str], doc("With debugpy: maps each local folder to its remote one.")] = {}
    engine: Annotated[Text | None, doc("`python`, or a debug adapter's name; by default from the process.")] = None

    def __post_init__(self) -> None:
        if (self.pid, self.connect, self.listen).count(None) != 2:
            raise ValueError("give one of `pid`, `connect` and `listen`")

    def target(self) -> str:
        return self.connect or self.listen or f"pid {self.pid}"


class Replay(Opening, kw_only=True):
    """Open a recording in a new session."""

    cmd = "replay"
    positional = ("trace",)
    example = "replay run.jsonl"

    trace: Annotated[Text, doc("The trace file.")]

    def target(self) -> str:
        return self.trace


class Begin(Running, kw_only=True):
    """Start a program that was opened with `hold`, so that breakpoints could be set first."""

    cmd = "begin"
    statuses = ALWAYS

    stop_on_entry: Annotated[bool, doc("Pause at the start.")] = False


class Restart(Running, kw_only=True):
    """Run the program again from its files as they are now, keeping the breakpoints.

    A breakpoint that names a function or a line's text is looked up again, so it follows an edit.
    """

    cmd = "restart"
    statuses = ALWAYS

    stop_on_entry: Annotated[bool | None, doc("Pause at the start. By default, only if no breakpoint is set.")] = None


class Detach(Request, kw_only=True):
    """End the session and leave an attached program running."""

    cmd = "detach"
    reply = Detached
    statuses = ALIVE


class Quit(Request, kw_only=True):
    """End the session: a launched program is ended, an attached one is left running."""

    cmd = "quit"
    reply = Ended
    aliases = ("q", "stop")
    statuses = ALWAYS


class Join(Request, kw_only=True):
    """Follow a session: get a state line at each of its stops.

    Gives its state.
    """

    cmd = "join"
    reply = ProgramState
    positional = ("session",)
    statuses = ALWAYS
    example = "join s1"

    stream: Annotated[bool, doc("Also get a `running` state at each resume, and whenever there is output.")] = False


class Sessions(Request, kw_only=True):
    """List the sessions.

    Gives `sessions`, rows of `session`, `engine`, `target`, `cwd`, `status`, and the place where it is paused.
    """

    cmd = "sessions"
    reply = SessionList
    statuses = ALWAYS

    capabilities: Annotated[bool, doc("Add what each session's engine can do.")] = False


class Help(Request, kw_only=True):
    """List the commands, or explain one."""

    cmd = "help"
    reply = HelpText
    positional = ("command",)
    statuses = ALWAYS
    example = "help break"

    command: Annotated[Text | None, doc("The command to explain.")] = None
