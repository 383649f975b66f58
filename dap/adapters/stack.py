"""One thread's call stack at a stop."""

import os
import re
from dataclasses import dataclass

from langdebug.dap.adapters.connection import Connection
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.messages import arguments, bodies
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.frames import Call

# A stack that overflowed has some 100,000 frames, which take an adapter minutes to list.
MOST_FRAMES = 2000

# Rust's symbol hashes, and debugpy's mark at an uncaught exception.
_NAME_NOISE = re.compile(r"::h[0-9a-f]{16}$| \(Current frame\)$")
# debugpy appends the frames of an exception's causes.
_CHAINED = "[Chained Exc: "


@dataclass(frozen=True)
class Frame:
    id: int
    function: str
    # The source file, if it is on this machine.
    path: str | None
    file: str | None
    line: int | None
    library: bool
    address: str | None


@dataclass
class Stack:
    thread: int
    frames: list[Frame]
    # False if there are more than MOST_FRAMES.
    whole: bool
    # How many innermost frames are left unnumbered, so that frame 0 is the project's.
    hidden: int = 0
    # Whether the thread is in a C call, where the adapter cannot hold it or read its values.
    blocked: bool = False

    @property
    def shown(self) -> list[Frame]:
        return self.frames[self.hidden :]

    @property
    def depth(self) -> int:
        return len(self.frames)

    def hide_libraries(self) -> None:
        """Makes the innermost of the project's frames number 0."""
        self.hidden = next((index for index, frame in enumerate(self.frames) if not frame.library), 0)

    def frame(self, number: int) -> Frame:
        """The frame with this number, or `no_such_frame`."""
        shown = self.shown
        if number >= len(shown):
            hint = (
                f"The frames are 0 to {len(shown) - 1}." if shown else "This thread has none; `threads` lists others."
            )
            raise ProtocolError("no_such_frame", f"There is no frame {number}.", hint)
        return shown[number]

    def calls(self) -> list[Call]:
        return [Call(frame.function, frame.file, frame.line, frame.library) for frame in self.shown]


async def read_stack(connection: Connection, sources: SourceFiles, thread: int) -> Stack:
    trace = await connection.ask("stackTrace", arguments.StackTrace(thread, levels=MOST_FRAMES + 1), bodies.StackTrace)
    frames = [_frame(each, sources) for each in trace.stack_frames or [] if not (each.name or "").startswith(_CHAINED)]
    return Stack(thread, frames[:MOST_FRAMES], whole=len(frames) <= MOST_FRAMES)


def _frame(frame: bodies.StackFrame, sources: SourceFiles) -> Frame:
    given = frame.source.path if frame.source else None
    path = sources.locate(given)
    if given and not path and "`" in given:  # lldb's name for a listing of machine code, with a line of that listing.
        given = None
    return Frame(
        id=frame.id,
        function=_NAME_NOISE.sub("", frame.name or "?"),
        path=path,
        file=sources.shown(path) if path else os.path.normpath(given) if given else None,
        line=frame.line if given and frame.line else None,
        library=not path or frame.presentation_hint == "subtle" or sources.is_library(path),
        address=frame.instruction_pointer_reference,
    )
