"""What one page is looking at: a recording, or a session of the shared daemon. The protocol's commands go there."""

from collections.abc import Awaitable, Callable

import trio

from langdebug.debugger.clients.link import Link, LinkOpener
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.recordings import Goto, ReverseContinue, Timeline
from langdebug.protocol.requests.sessions import Join, Replay
from langdebug.protocol.requests.stopping import Catch
from langdebug.protocol.wire import Json
from langdebug.web.messages import Open, Opened
from langdebug.web.playground import ROOMY
from langdebug.web.recordings import Recording, Recordings

# None of these opens a program or a trace, or writes a file. In a live session, `break` and `eval` act in the program,
# and reach whatever it can.
_COMMANDS = (
    *("state", "inspect", "backtrace", "source", "threads", "eval", "break", "delete", "breakpoints", "pause"),
    *("continue", "step", "step_over", "step_out", "step_back", "reverse_continue", "goto"),
    *("why", "why_raised", "why_not", "history", "calls", "timeline", "printed", "coverage", "trail"),
)


class View:
    """`tell` is given the states that nobody asked for."""

    def __init__(
        self,
        recordings: Recordings,
        open_own: LinkOpener,
        open_shared: LinkOpener,
        tell: Callable[[Json], Awaitable[None]],
        nursery: trio.Nursery,
    ) -> None:
        self._recordings = recordings
        self._open_own = open_own
        self._open_shared = open_shared
        self._tell = tell
        self._nursery = nursery
        self._opening = trio.Lock()
        self._life = trio.CancelScope()
        self._target: tuple[Link, str | None] | None = None

    async def open(self, request: Open) -> Opened:
        if (request.recording is None) == (request.session is None):
            raise ProtocolError("bad_request", "`open` takes one thing.", "Give `recording` or `session`.")
        async with self._opening:
            self._life.cancel()
            self._life, self._target = trio.CancelScope(), None
            recording = None if request.recording is None else await self._recordings.find(request.recording)
            link = await self._nursery.start(self._hold, self._open_own if recording else self._open_shared, self._life)
            assert isinstance(link, Link)
            if recording is None:
                opened = Opened(str(request.session), await link.ask(Join(session=request.session, stream=True)))
            else:
                opened = Opened(recording.title, await _replay(link, recording), recording.failure, recording.note)
            self._target = link, opened.state.session
            return opened

    async def pass_on(self, fields: Json) -> Json:
        """The reply's line, errors included."""
        cmd = fields.get("cmd")
        if cmd == "sessions":
            async with self._open_shared() as link:
                return await link.request(fields)
        if cmd not in _COMMANDS:
            hint = f"The protocol's commands here are sessions, {', '.join(_COMMANDS)}."
            raise ProtocolError("unknown_command", f"The page has no command `{str(cmd)[:40]}`.", hint)
        if cmd == "source" and "at" in fields:
            raise ProtocolError("bad_request", "Here `source` takes no `at`.", "Choose a `frame`.")
        if self._target is None:
            raise ProtocolError("no_session", "Nothing is open.", "Send `open` first.")
        return await self._target[0].request({**fields, "session": self._target[1]})

    async def _hold(self, opener: LinkOpener, life: trio.CancelScope, task_status: trio.TaskStatus[Link]) -> None:
        with life:
            async with opener() as link:
                task_status.started(link)
                async for line in link.notices:
                    with trio.CancelScope(shield=True):  # Half a message would spoil the connection.
                        await self._tell(line)
                await self._tell({"type": "state", "status": "exited", "closed": True})


async def _replay(link: Link, recording: Recording) -> ProgramState:
    """Opens it where there is most to see: where a test's failure or a crash was raised, or else at the start."""
    start = await link.ask(Replay(trace=recording.path, budget=ROOMY))
    whole = await link.ask(Timeline(end=0))
    failure = None if recording.note else recording.failure
    if failure is None and whole.crash is None:
        return start
    end = await link.ask(Goto(position=whole.crash or whole.events - 1, budget=ROOMY))
    raised = failure.exception if failure else end.exception
    await link.ask(Catch(when="raised", types=[raised.type] if raised else []))
    state = await link.ask(ReverseContinue(budget=ROOMY))
    await link.ask(Catch())
    if state.exception is None:  # It was raised outside the recording.
        state = await link.ask(Goto(position=end.position or 0, budget=ROOMY))
    state.warnings = start.warnings
    return state
