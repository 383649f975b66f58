"""What the parts of a recording expect of each other. Only type checkers import this module."""

from __future__ import annotations

from types import FrameType
from typing import Literal, Optional, Protocol, TypedDict

# The names of a code object's variables, the start of its `code` record, the fields of its calls, its kind of scope,
# its flags, its module's field, and whether it is the project's.
CodeFacts = tuple[tuple[Optional[str], ...], bytes, bytes, int, int, bytes, bool]

# As `vm/recording.py` gives them.
Options = TypedDict(
    "Options",
    {
        "path": str,
        # Under a wrapper: a file, whose removal makes a process the one that the trace is of.
        "claim": Optional[str],
        # Tells this run's children's files from those of an earlier run.
        "run": str,
        # The launch, on the monotonic clock, in nanoseconds.
        "epoch": int,
        "recorder": Literal["auto", "python"],
        "level": Literal["call", "line", "op"],
        "include": list[str],
        "exclude": list[str],
        "from": Optional[str],
        "max_bytes": int,
        "keep": Literal["start", "end"],
        "redact": bool,
        "program": list[str],
    },
)


class Writer(Protocol):
    """What the host needs of either recorder. The frames that it speaks of are the calling thread's."""

    def write(self, data: bytes, /) -> int:
        """Writes one record, and gives its position."""

    def find_known(self, frames: list[FrameType], /) -> tuple[int, int]:
        """The index of the first of these that is on the recorder's stack, and how many frames are inside it there."""

    def adopt(self, frame: FrameType, link: bytes, offset: int, /) -> None:
        """Announces a frame that was not seen to begin, as the innermost."""

    def drop(self) -> None:
        """Takes the innermost frame off the stack."""
