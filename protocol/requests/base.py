"""What requests have in common. A request class is also its command's row in the command table."""

from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from langdebug.protocol.replies.base import Reply
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.wire import DEFAULT_BUDGET, MAX_BUDGET, MIN_BUDGET, doc

PAUSED = frozenset({"paused"})
ALIVE = frozenset({"paused", "running"})
STILL = frozenset({"paused", "exited"})
ALWAYS = frozenset({"paused", "running", "exited"})

MAX_SECONDS = 7 * 24 * 3600
_MAX_NUMBER = 1 << 53

Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Index = Annotated[int, Meta(ge=0, le=_MAX_NUMBER)]
Positive = Annotated[int, Meta(ge=1, le=_MAX_NUMBER)]
Text = Annotated[str, Meta(min_length=1)]
Name = Annotated[str, Meta(min_length=1, max_length=64)]


class Request(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A subclass's docstring is its help: a one-line summary, then details."""

    cmd: ClassVar[str]
    # The type of its answer, unless that is an error.
    reply: ClassVar[type[Reply]] = Reply
    aliases: ClassVar[tuple[str, ...]] = ()
    # The fields that the short form takes by position. The last takes the rest of the line.
    positional: ClassVar[tuple[str, ...]] = ()
    # The statuses in which the command applies.
    statuses: ClassVar[frozenset[str]] = PAUSED
    example: ClassVar[str] = ""

    id: Annotated[int | float | str | None, doc("Echoed in the reply.")] = None
    session: Annotated[Name | None, doc("Which session, if the client has several; or a new session's name.")] = None
    budget: Annotated[int, Meta(ge=MIN_BUDGET, le=MAX_BUDGET), doc("The most bytes in the reply.")] = DEFAULT_BUDGET


class Reading(Request, kw_only=True):
    """Looks at one frame of the paused program."""

    frame: Annotated[Index, doc("Which frame: 0 is the innermost, and 1 its caller.")] = 0
    pid: Annotated[Positive | None, doc("A process of the session; by default the one that stopped.")] = None
    thread: Annotated[str | None, doc("A thread's name; by default the one that stopped.")] = None
    task: Annotated[str | None, doc("An asyncio or trio task's name.")] = None


class Paged(Reading, kw_only=True):
    """Gives a list, from which `start` and `count` choose."""

    start: Annotated[Index, doc("How many rows to skip.")] = 0
    count: Annotated[Positive | None, doc("The most rows to give.")] = None


class Running(Request, kw_only=True):
    """Lets the program run, and is answered by its next state."""

    reply = ProgramState

    timeout: Annotated[Seconds, doc("Seconds after which the program is paused.")] = 30.0
    wait: Annotated[bool, doc("If false, answer `running` at once, and apply no timeout.")] = True


class Resume(Running, kw_only=True):
    """Moves a program that has already started."""

    thread: Annotated[str | None, doc("The thread to step; by default the one that stopped.")] = None


class Stepping(Resume, kw_only=True):
    positional = ("times",)

    times: Annotated[Positive, doc("How many steps to take. A breakpoint or any other stop ends them.")] = 1
