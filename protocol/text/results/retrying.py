"""The results of `reload` and of the commands on checkpoints."""

from collections.abc import Iterator

from langdebug.protocol.replies.frames import Location
from langdebug.protocol.replies.retrying import CheckpointList, CheckpointRow, CheckpointTaken, Edit, Reloaded
from langdebug.protocol.text.parts import indented, more, place, rows, section, words
from langdebug.protocol.text.renderer import shows


def _edit(row: Edit) -> str:
    return words(row.name, f"({place(Location(row.file, row.line))})")


@shows(Reloaded)
def _reloaded(reply: Reloaded) -> Iterator[str]:
    yield words("reloaded", ", ".join(reply.files)) if reply.files else "no loaded file of the project has been edited"
    yield from indented([*(words(row.how, _edit(row)) for row in reply.applied), *more(reply.cut, "applied")])
    refused = [words(_edit(row), row.why, between=": ") for row in reply.not_applied]
    yield from section("not applied", refused, more(reply.cut, "not_applied", "edits"))
    yield from section("still running the old code", map(place, reply.old_frames), more(reply.cut, "old_frames"))
    if reply.other_processes:
        yield f"not reloaded: processes {', '.join(map(str, reply.other_processes))}; choose one with `pid`"


def _checkpoint(row: CheckpointRow) -> Iterator[str]:
    yield words(f"checkpoint {row.id}", f"before the call of {row.test}" if row.test else f"at {place(row)}")
    yield from indented([*section("will not go back", map(words, row.shared))])
    yield from indented([*section("threads lost", map(words, row.lost_threads))])


@shows(CheckpointTaken)
def _taken(reply: CheckpointTaken) -> Iterator[str]:
    yield from _checkpoint(reply.checkpoint)
    yield "`rewind` restores memory. Writes to files, sockets and databases stay done."


@shows(CheckpointList)
def _listed(reply: CheckpointList) -> list[str]:
    return [*rows(reply.checkpoints, _checkpoint), *more(reply.cut, "checkpoints")] or ["no checkpoints"]
