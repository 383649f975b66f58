"""The results of the commands on sessions, and of `help`."""

from typing import Annotated

from msgspec import UNSET

from langdebug.protocol.replies.base import File, Function, Line, Maybe, Reply, Row
from langdebug.protocol.replies.state import Reason, Status
from langdebug.protocol.wire import doc


class Capabilities(Row):
    """What a session's engine can do."""

    commands: Annotated[list[str], doc("The commands that it takes, beside those that every session does.")]
    dumps: Annotated[list[str], doc("What `dump` can show.")] = []
    bytecode: Annotated[bool, doc("`disassemble` lists the whole of a frame's CPython bytecode.")] = False
    recorded_sources: Annotated[bool, doc("`source` gives recorded text, which the files may no longer have.")] = False


class SessionRow(Row):
    """A session, and where its program is paused."""

    session: Annotated[str, doc("Its name.")]
    engine: Annotated[str | None, doc("`python`, `replay` or an adapter's name. Null if the run failed to start.")]
    target: Annotated[str, doc("The program, process or trace.")]
    cwd: Annotated[str, doc("The base of its paths.")]
    status: Annotated[Status, doc("What the program is doing.")]
    pid: Annotated[int | None, doc("The process.")] = None
    reason: Annotated[Reason | None, doc("Why it paused.")] = None
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    exit_code: Annotated[Maybe[int | None], doc("As in a state.")] = UNSET
    capabilities: Annotated[Capabilities | None, doc("If they were asked for: what its engine can do.")] = None


class SessionList(Reply):
    """The sessions."""

    sessions: Annotated[list[SessionRow], doc("Oldest first.")]


class Ended(Reply):
    """The session has ended."""


class Detached(Ended):
    """The session has ended, and the program runs on."""

    pid: Annotated[int | None, doc("Its process.")] = None


class Written(Reply):
    """The input was taken."""

    bytes: Annotated[int, doc("How many bytes.")]


class HelpText(Reply):
    """The list of commands, or the description of one."""

    protocol: Annotated[int | None, doc("In the list: the protocol's version.")] = None
    commands: Annotated[dict[str, str], doc("In the list: each command and its summary.")] = {}
    hint: Annotated[str | None, doc("In the list: how to send a request.")] = None
    command: Annotated[str | None, doc("The command that is described.")] = None
    summary: Annotated[str | None, doc("What it does.")] = None
    usage: Annotated[str | None, doc("Its short form.")] = None
    aliases: Annotated[list[str], doc("Its other names.")] = []
    example: Annotated[str | None, doc("A request in the short form.")] = None
    fields: Annotated[dict[str, str], doc("Each field's type and meaning.")] = {}
