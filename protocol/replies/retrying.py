"""The results of `reload` and of the commands on checkpoints."""

from typing import Annotated, Literal

from msgspec import UNSET

from langdebug.protocol.replies.base import File, Function, Line, Reply, Row
from langdebug.protocol.replies.frames import Location
from langdebug.protocol.wire import doc


class Edit(Row):
    """A definition or a statement that differs from the text that the program had loaded."""

    name: Annotated[str, doc("What it defines or, if it defines nothing, its first line.")]
    file: Annotated[str, doc("Its file.")]
    line: Annotated[int | None, doc("Its line in the edited file. Null if it is no longer there.")]


class Applied(Edit):
    """An edit that has taken effect."""

    how: Annotated[
        Literal["updated", "added", "set", "replaced", "removed"],
        doc("`updated` is in place. `replaced` is a new object, so a reference that was stored has the old one."),
    ]


class NotApplied(Edit):
    """An edit that has not taken effect."""

    why: Annotated[str, doc("The reason.")]


class Reloaded(Reply):
    """What a reload has done."""

    files: Annotated[list[str], doc("The edited files that were loaded.")]
    applied: Annotated[list[Applied], doc("The edits that have taken effect.")] = []
    not_applied: Annotated[list[NotApplied], doc("The edits that need a `restart`.")] = []
    old_frames: Annotated[
        list[Location], doc("Calls of edited functions that are under way, and so finish with the old code.")
    ] = []
    other_processes: Annotated[list[int], doc("The session's other processes, which have not been reloaded.")] = []


class CheckpointRow(Row):
    """A copy of the process that `rewind` can go back to."""

    id: Annotated[int, doc("Its number in this run.")]
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    test: Annotated[str | None, doc("For one that was taken by itself: the test that was about to be called.")] = None
    shared: Annotated[list[str], doc("The open files, sockets and children, whose state will not go back.")] = []
    lost_threads: Annotated[list[str], doc("With `force`: the threads that the copy lacks.")] = []


class CheckpointTaken(Reply):
    """The new checkpoint."""

    checkpoint: Annotated[CheckpointRow, doc("Where it is, and what it does not hold.")]


class CheckpointList(Reply):
    """The checkpoints."""

    checkpoints: Annotated[list[CheckpointRow], doc("Oldest first.")]
