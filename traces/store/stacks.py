"""The call stack of a recorded frame, with the unrecorded frames in their places."""

from typing import NamedTuple

from msgspec.structs import replace

from langdebug.protocol.replies import frames
from langdebug.traces.store.state import Frame, Spot

_NEAREST = 6


class Level(NamedTuple):
    """One frame of a stack. A frame that was not recorded has only its row."""

    row: frames.Call
    frame: Frame | None = None
    ip: int | None = None


def level_of(frame: Frame, ip: int | None, line: int | None = None) -> Level:
    code = frame.code
    line = line or (code.line if ip is None else code.line_at(ip))
    return Level(frames.Call(code.function, code.file, line, code.text.is_library), frame, ip)


def unrecorded_levels(frame: Frame, via: int | None) -> list[Level]:
    """The frames of a `stack` record in this frame's process."""
    rows = frame.code.process.stacks.get(via or 0, [])
    return [Level(frames.Call(row.function, row.file, row.line, row.library)) for row in rows]


def levels_around(frame: Frame) -> list[Level]:
    """Its callers, innermost first."""
    levels = unrecorded_levels(frame, frame.entry.via)
    while frame.parent is not None:
        levels.append(level_of(frame.parent, frame.entry.called_at))
        frame = frame.parent
        levels += unrecorded_levels(frame, frame.entry.via)
    return levels


def stack_of(frame: Frame, place: Spot | None = None) -> list[Level]:
    """The frame, by default where it stands now, and then its callers."""
    place = place or frame.place
    return [level_of(frame, place[1].ip, frame.line_of(place)), *levels_around(frame)]


def folded(levels: list[Level]) -> list[frames.Frame]:
    """The stack of a change or a difference. A library that was recorded is of interest, so its nearest frames show."""
    calls = [level.row for level in levels]
    nearest = [replace(level.row, library=level.row.library and not level.frame) for level in levels[:_NEAREST]]
    return [replace(row, library=calls[row.frame].library) for row in frames.fold_stack(nearest + calls[_NEAREST:])]
