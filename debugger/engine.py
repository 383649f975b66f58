"""What a session needs from an engine: a live CPython, a recording, or a debug adapter."""

import abc
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import trio

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, RunWarning
from langdebug.protocol.replies.sessions import Capabilities
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.replies.ui import Interface
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.sessions import Opening
from langdebug.protocol.requests.stopping import Break, Catch, Watch
from langdebug.protocol.requests.ui import Ui

Stream = Literal["stdout", "stderr"]


@dataclass(frozen=True)
class Surroundings:
    """A client's folder and environment. A program gets these, never the daemon's."""

    cwd: str = field(default_factory=os.getcwd)
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))

    def folder_of(self, request: Opening) -> str:
        """The program's starting folder, as a real path."""
        folder = os.path.realpath(os.path.join(self.cwd, (request.cwd or "").replace("\0", "?")))
        if not os.path.isdir(folder):
            raise ProtocolError("no_such_file", f"There is no folder `{folder}`.", "`cwd` must be an existing folder.")
        return folder


class BreakpointStatus(NamedTuple):
    """What has become of a breakpoint or a watch since it was set."""

    hits: int = 0
    # The new binding, where it may have changed.
    binding: Binding | None = None
    # It is gone without having been deleted, as a watch is when its frame returns.
    has_ended: bool = False


class Events(Protocol):
    """How an engine reports to its session. None of these block, and none changes what it is given."""

    def stopped(self, state: ProgramState) -> None:
        """The program paused, for `state.reason`.

        A kernel that has become `idle` is reported here too, with no reason, though it runs on.

        The session adds the output, warnings and logs that it has been given so far, so report those first.
        """

    def exited(self, state: ProgramState) -> None:
        """The program ended, with `state.exit_code`."""

    def output(self, stream: Stream, data: bytes) -> None:
        """The program wrote this."""

    def warn(self, warning: RunWarning) -> None:
        """The next state will carry this warning."""

    def log(self, text: str) -> None:
        """A logpoint's output."""


class Engine(abc.ABC):
    """One run of one program. A restart closes it and makes another.

    The session calls `start`, then `add_breakpoint` and `catch` for what is already asked for, then `begin`, and at
    last `close`, even if `start` failed. Before each request it checks the program's status and the engine's
    `capabilities`. It makes one call at a time, except that `close` and `hurry` may come during any other, and any
    during `use_interface`.

    A command that lets the program run goes to `resume`, and any other to `answer`. An engine refuses a request by
    raising ProtocolError.
    """

    # What `sessions` calls it. Nothing is to be concluded from this: that is what `capabilities` is for.
    name: str
    # The base of the paths in replies, where it is not the folder that the request named.
    folder: str | None = None

    @property
    def pid(self) -> int | None:
        """The program's process, once there is one."""
        return None

    @property
    @abc.abstractmethod
    def capabilities(self) -> Capabilities:
        """What it can do, once it has started. The session refuses every other command with `unsupported`."""

    @abc.abstractmethod
    async def start(self, nursery: trio.Nursery) -> None:
        """Gets ready to take breakpoints. Background tasks go into `nursery`, which is cancelled after `close`."""

    @abc.abstractmethod
    async def begin(self, stop_on_entry: bool) -> None:
        """Lets the program start. Like `resume`, it leads to one `stopped` or `exited`."""

    @abc.abstractmethod
    async def resume(self, request: Resume) -> None:
        """Sets the program going without waiting. One `stopped` or `exited` follows, perhaps before this returns.

        The engine does `times`; the session does `timeout` and `wait`.
        """

    @abc.abstractmethod
    async def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        """Makes the running program stop soon, with this reason unless another stop comes first."""

    @abc.abstractmethod
    async def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        """Sets a breakpoint or a watch under this id."""

    @abc.abstractmethod
    async def remove_breakpoint(self, number: int) -> None:
        """Removes a breakpoint or a watch. One that has already ended is no error."""

    @abc.abstractmethod
    async def breakpoint_status(self) -> dict[int, BreakpointStatus]:
        """What has become of each breakpoint and watch, by id."""

    @abc.abstractmethod
    async def catch(self, request: Catch) -> None:
        """Chooses which exceptions stop the program from now on."""

    @abc.abstractmethod
    async def close(self) -> None:
        """Ends a launched program, or lets an attached one go. It is shielded, so it must bound its own waits."""

    async def visit(self) -> None:
        """For an engine with `run_cell`: makes a kernel that is between cells stop, with an `idle` state.

        The session asks its question there and resumes it, and no client sees that stop. A busy kernel refuses.
        """
        raise self.unsupported("run_cell")

    async def use_interface(self, request: Ui, let_run: Callable[[], Awaitable[None]]) -> Interface | None:
        """None if the interface does not respond. `let_run` resumes a paused program, and a stop cancels this call."""
        raise self.unsupported("ui")

    def hurry(self) -> None:  # noqa: B027 - most engines cannot
        """Ends the `eval` that `answer` is running, as its timeout would."""

    def unsupported(self, cmd: str) -> ProtocolError:
        """The error for a command that is not among the capabilities. Override it to say how to get the command."""
        hint = "Launch a Python program with the default engine to get it."
        return ProtocolError("unsupported", f"The {self.name} engine cannot do `{cmd}`.", hint)

    async def answer(self, request: Request) -> Reply:
        """Gives a `request.reply`, by default from the method `on_COMMAND`.

        `state` comes here only if it is about another frame, thread or process than the one that stopped.
        """
        handler: Callable[[Request], Awaitable[Reply]] = getattr(self, f"on_{request.cmd}")
        return await handler(request)


EngineFactory = Callable[[Opening, Surroundings, Events], Engine]
