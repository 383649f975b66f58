"""Commands that try a fix without starting the program again."""

from typing import Annotated

from langdebug.protocol.replies.retrying import CheckpointList, CheckpointTaken, Reloaded
from langdebug.protocol.requests.base import ALWAYS, STILL, Positive, Request, Resume, Seconds
from langdebug.protocol.wire import doc


class Reload(Request, kw_only=True):
    """Make the project's edited files take effect in the paused program.

    Functions and methods get their new code in place. New definitions and imports are run, and changed constants are
    set. No other code of a module runs again, and a call that is under way keeps its old code. After a syntax error
    nothing has changed.
    """

    cmd = "reload"
    reply = Reloaded

    pid: Annotated[Positive | None, doc("A process of the session; by default the one that stopped.")] = None
    timeout: Annotated[Seconds, doc("Seconds after which a new import or constant is interrupted.")] = 20.0


class Checkpoint(Request, kw_only=True):
    """Keep a copy of the paused process, for `rewind`.

    The copy is made by forking, so it has the process's memory and only the thread that stopped. A session keeps at
    most 8.
    """

    cmd = "checkpoint"
    reply = CheckpointTaken

    force: Annotated[bool, doc("Take it although the other threads will be lost.")] = False


class Checkpoints(Request, kw_only=True):
    """List the checkpoints, or drop one."""

    cmd = "checkpoints"
    reply = CheckpointList
    statuses = ALWAYS
    example = "checkpoints drop=2"

    drop: Annotated[Positive | None, doc("The id of one to drop first.")] = None


class Rewind(Resume, kw_only=True):
    """End the program as it is now, and go back to a checkpoint, after a crash or an exit too.

    The checkpoint stays, so this can be done again. It has the code that it had then, so follow it with `reload`.
    What the program did to files, sockets, databases and other processes is not undone.
    """

    cmd = "rewind"
    positional = ("checkpoint",)
    statuses = STILL
    example = "rewind 1"

    checkpoint: Annotated[Positive | None, doc("Its id; by default the one that was last taken or rewound to.")] = None
