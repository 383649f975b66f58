"""The session that an editor is debugging, as the editor last saw it."""

import base64
import codecs
import os

from msgspec.structs import replace

from langdebug.dap.server.state.handles import Container, Frame, Handles, Thread
from langdebug.debugger.clients.link import Answer, Answered, Link
from langdebug.debugger.engine import Stream
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.sessions import Capabilities
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Reading, Request
from langdebug.protocol.requests.inspection import Output

# Large enough that a list of frames, threads or source lines comes whole.
ROOMY = 4 << 20
STREAMS: tuple[Stream, ...] = ("stdout", "stderr")


class Target:
    def __init__(self, link: Link, session: str, is_joined: bool) -> None:
        self.link = link
        self.session = session
        # Somebody else opened it, and it outlives the editor.
        self.is_joined = is_joined
        self.capabilities = Capabilities([])
        self.folder = ""
        self.is_paused = False
        self.is_over = False
        # The last state that was not `running`.
        self.state = ProgramState(stop=-1)
        self.pid: int | None = None
        # The editor has taken one, so the session is kept open when the program exits.
        self.has_checkpoint = False
        self._run = 1
        self._cursors: dict[str, _Cursor] = {}

    def can(self, cmd: str) -> bool:
        """Whether the session's engine takes this command."""
        return cmd in self.capabilities.commands

    @property
    def is_live(self) -> bool:
        """Whether there is a program whose values can be changed, and not only a recording of one."""
        return self.can("set")

    @property
    def awaits_rewind(self) -> bool:
        return self.has_checkpoint and self.state.status == "exited" and not self.is_over

    @property
    def stopped_thread(self) -> Thread:
        return Thread(self.state.pid or self.pid, self.state.thread or "MainThread")

    async def ask(self, request: Answered[Answer]) -> Answer:
        """Sends the request to this session. An error is raised as ProtocolError."""
        assert isinstance(request, Request)
        return await self.link.ask(replace(request, session=self.session))

    async def read(self, request: Answered[Answer], frame: Frame) -> Answer:
        """Like `ask`, about one frame."""
        assert isinstance(request, Reading)
        return await self.ask(frame.aim(request, self.stopped_thread))

    def path_of(self, file: str | None) -> str | None:
        """None for code that has no file, such as `<string>`."""
        return os.path.normpath(os.path.join(self.folder, file)) if file and not file.startswith("<") else None

    def require_pause(self) -> None:
        if not self.is_paused:
            problem = "has ended" if self.is_over or self.awaits_rewind else "is running"
            raise ProtocolError("wrong_state", f"The program {problem}.", "This needs a paused program.")

    def note_run(self, run: int) -> None:
        """After a restart by anybody, the output starts again."""
        if run != self._run:
            self._run, self._cursors = run, {}

    async def read_output(self, stream: Stream, is_final: bool) -> list[tuple[str, str]]:
        """What the editor has not been given yet, as pairs of DAP's category and text."""
        cursor = self._cursors.setdefault(stream, _Cursor())
        reply = await self.ask(Output(stream=stream, start=cursor.offset, encoding="base64", budget=2 * ROOMY))
        span = reply.ranges.get(stream)
        dropped, cursor.offset = (span.start - cursor.offset, span.end) if span else (0, 0)
        pieces = [("console", f"[{dropped} bytes of {stream} were dropped]\n")] if dropped > 0 else []
        text = cursor.decoder.decode(base64.b64decode(getattr(reply, stream) or ""), is_final)
        return [*pieces, (stream, text)] if text else pieces


class _Cursor:
    def __init__(self) -> None:
        self.offset = 0
        self.decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")


class References:
    """All that an editor holds by number."""

    def __init__(self) -> None:
        self.threads = Handles[Thread]("Thread", "no_such_thread")
        self.sources = Handles[str]("Source", "no_such_file")
        self.frames = Handles[Frame]("Frame", "no_such_frame")
        self.containers = Handles[Container]("Reference", "no_such_name")
        self.callees = Handles[str]("Step-in target", "no_such_function")
        # By a container's number and a child's name, the path to that child, for those that can be assigned to.
        self.paths: dict[tuple[int, str], str] = {}

    def forget_stop(self) -> None:
        for each in (self.frames, self.containers, self.callees, self.paths):
            each.clear()
