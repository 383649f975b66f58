"""One client of the daemon: its requests, each answered once and in order for each session.

Each request is served by a task of its own, which first waits for the earlier requests that it must follow. Those are
the ones for the same session. A request that names no session is a complication, because which session it means is
known only when its turn comes: a `launch` before it may not have been answered yet. So it waits for all earlier
requests, and a later one that names a session waits just until it is known to be for another.

`pause` cannot wait its turn, since the request before it may be the very `continue` that it is to end. It marks that
request as interrupted on arrival, and is then answered in order like any other. `cancel` does the same to an `eval`.

Replies are never dropped, so a client that does not read is held up in `submit`. States that nobody asked for must
not hold up the session or its other clients, so the oldest of those are dropped instead.
"""

import errno
import itertools
import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio

from langdebug.debugger.daemon.daemon import Daemon
from langdebug.debugger.engine import Surroundings
from langdebug.debugger.session.calls import Call
from langdebug.debugger.session.session import Session
from langdebug.protocol.budget import fit
from langdebug.protocol.commands import help_on
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import Refusal
from langdebug.protocol.replies.base import Reply, RunWarning, to_fields, to_line
from langdebug.protocol.replies.errors import ErrorReply
from langdebug.protocol.replies.sessions import Ended, SessionList
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Request, Running
from langdebug.protocol.requests.inspection import Eval, Set
from langdebug.protocol.requests.running import Cancel, Pause, Wait
from langdebug.protocol.requests.sessions import Detach, Help, Opening, Quit, Sessions
from langdebug.protocol.requests.ui import Ui
from langdebug.protocol.wire import DEFAULT_BUDGET, Json

# Requests taken in whose replies have not been read. Past this, `submit` waits.
MAX_PENDING = 4096
# Unread states that nobody asked for. Past this the oldest is dropped, and the next one says so.
MAX_NOTICES = 256

logger = logging.getLogger(__name__)
_client_numbers = itertools.count(1)


def new_name() -> str:
    """A name that no other client has had."""
    return f"client {next(_client_numbers)}"


@dataclass(eq=False)
class _Ticket:
    request: Request | Refusal
    call: Call | None
    # Set once it is known which session the request is for.
    routed: trio.Event = field(default_factory=trio.Event)
    session: str | None = None
    done: trio.Event = field(default_factory=trio.Event)


class Client:
    """Requests go in through `submit`; replies and states come out of `receive`."""

    def __init__(self, daemon: Daemon, nursery: trio.Nursery, surroundings: Surroundings) -> None:
        self.name = new_name()
        self.surroundings = surroundings
        self.opened: list[Session] = []
        # They go out with the next reply.
        self.warnings: list[RunWarning] = []
        self._daemon = daemon
        self._nursery = nursery
        self._room = trio.Semaphore(MAX_PENDING)
        # The newest unanswered request that names each session, and under None the newest that names none.
        self._newest: dict[str | None, _Ticket] = {}
        self._resumes: list[_Ticket] = []
        self._evaluations: list[_Ticket] = []
        self._outbox: deque[tuple[Json, bool]] = deque()
        self._notices = 0
        self._dropped = 0
        self._readers = trio.lowlevel.ParkingLot()
        self._finished = False
        self._abandoned = False

    @property
    def sessions(self) -> list[Session]:
        return [session for session in self._daemon.sessions.values() if self in session.followers]

    async def submit(self, request: Request | Refusal, anonymous: bool = False) -> None:
        """Queues a request. The state that answers an `anonymous` one, from the command line, has no `cmd`."""
        try:
            self._room.acquire_nowait()
        except trio.WouldBlock:
            await self._room.acquire()
        ticket = _Ticket(request, Call(request, self) if isinstance(request, Request) else None)
        if isinstance(request, Pause):
            self._interrupt_last_resume(request.session)
        elif isinstance(request, Cancel):
            for each in self._evaluations:
                if each.call and request.session in (None, each.session or each.request.session):
                    each.call.interrupt()
        elif isinstance(request, Eval | Set):
            self._evaluations.append(ticket)
        elif isinstance(request, Wait | Ui) or (isinstance(request, Running) and request.wait):
            self._resumes.append(ticket)
        earlier = self._must_follow(request)
        self._newest[request.session] = ticket
        self._nursery.start_soon(self._serve, ticket, earlier, anonymous)

    async def receive(self) -> Json:
        """The next line. Raises trio.EndOfChannel after `finish`, once all are read."""
        while not self._outbox:
            if self._finished:
                raise trio.EndOfChannel
            await self._readers.park()
        line, is_reply = self._outbox.popleft()
        if is_reply:
            self._room.release()
            return line
        self._notices -= 1
        if self._dropped:
            line, self._dropped = {**line, "missed_states": self._dropped}, 0
        return line

    async def finish(self) -> None:
        """Waits until every request so far has its reply, then ends the lines."""
        while self._newest:
            await next(iter(self._newest.values())).done.wait()
        self._finished = True
        self._readers.unpark_all()

    async def abandon(self) -> None:
        """For a client that has gone while its sessions stay: drops the requests that have not begun.

        The others finish unheard, because a launch or a step that was cancelled halfway would spoil the session.
        """
        self._abandoned = True
        for ticket in self._resumes:
            if ticket.call and isinstance(ticket.request, Wait):
                ticket.call.outcome = ProgramState()
                ticket.call.woken.set()
        await self.finish()

    def notify(self, state: ProgramState, budget: int = DEFAULT_BUDGET) -> None:
        """Queues a state that nobody asked for."""
        if self._notices == MAX_NOTICES:
            del self._outbox[next(index for index, (_, is_reply) in enumerate(self._outbox) if not is_reply)]
            self._notices -= 1
            self._dropped += 1
        self._notices += 1
        self._put(fit(to_line(state), budget - len('"missed_states":1000000,')), is_reply=False)

    def _put(self, line: Json, is_reply: bool) -> None:
        self._outbox.append((line, is_reply))
        self._readers.unpark()

    def _interrupt_last_resume(self, session: str | None) -> None:
        for ticket in reversed(self._resumes):
            if ticket.call and (session is None or (ticket.session or ticket.request.session) in (None, session)):
                ticket.call.interrupt()
                return

    def _must_follow(self, request: Request | Refusal) -> list[_Ticket]:
        """Sessions do not wait for each other, but a request that names none waits its turn, as a script expects."""
        lanes: set[str | None] = {None, request.session}
        if request.session is None and not isinstance(request, Opening):
            is_general = isinstance(request, Help | Sessions | Refusal)
            if not (is_general and len(self.sessions) > 1):
                return list(self._newest.values())
        return [self._newest[lane] for lane in lanes if lane in self._newest]

    async def _serve(self, ticket: _Ticket, earlier: list[_Ticket], anonymous: bool) -> None:
        request = ticket.request
        while earlier:
            other = earlier.pop()
            if request.session is not None and other.request.session is None:
                await other.routed.wait()
                if other.session != request.session:
                    continue
            await other.done.wait()
        try:
            if isinstance(request, Refusal):
                raise request.error
            reply = Reply() if self._abandoned else await self._answer(ticket)
        except ProtocolError as error:
            reply = ErrorReply.of(error)
        except Exception as fault:
            logger.exception("Answering %s failed", request.cmd)
            reply = ErrorReply.of(_explain(fault))
        self._put_reply(ticket, reply, anonymous)
        if self._newest.get(request.session) is ticket:
            del self._newest[request.session]
        for tickets in (self._resumes, self._evaluations):
            if ticket in tickets:
                tickets.remove(ticket)
        ticket.routed.set()
        ticket.done.set()

    def _put_reply(self, ticket: _Ticket, reply: Reply, anonymous: bool) -> None:
        """Addresses the reply to its request, and cuts it to that request's budget."""
        request = ticket.request
        line: Json = {"type": reply.line_type}
        if request.id is not None:
            line["id"] = request.id
        if not (anonymous and isinstance(reply, ProgramState)):
            line["cmd"] = request.cmd
        if session := ticket.session or request.session:
            line["session"] = session
        line |= to_fields(reply)
        if self.warnings:
            line["warnings"], self.warnings = [*map(to_fields, self.warnings), *line.get("warnings", ())], []
        self._put(fit(line, request.budget), is_reply=True)

    async def _answer(self, ticket: _Ticket) -> Reply:
        request, call = ticket.request, ticket.call
        assert call is not None
        if isinstance(request, Help):
            return help_on(request.command)
        if isinstance(request, Cancel):
            return Reply()
        if isinstance(request, Sessions):
            return SessionList([each.describe(request.capabilities) for each in self._daemon.sessions.values()])
        if isinstance(request, Opening):
            session = self._open(request)
        else:
            session = self._daemon.find(request.session) if request.session else self._implied_session()
        ticket.session = session.name
        ticket.routed.set()
        try:
            reply = Ended() if isinstance(request, Quit) else await session.handle(call)
        except BaseException:
            if isinstance(request, Opening):
                ticket.session = None
                await self._daemon.end(session, self)
            raise
        if isinstance(request, Quit | Detach):
            await self._daemon.end(session, self)
        return reply

    def _open(self, request: Opening) -> Session:
        session = self._daemon.create(request, self.surroundings)
        self.opened = [each for each in self.opened if not each.closed] + [session]
        return session

    def _implied_session(self) -> Session:
        """The session of a request that names none."""
        sessions = self.sessions
        if not sessions:
            raise ProtocolError("no_session", "There is no session.", "Start one: `launch app.py`.")
        if len(sessions) > 1:
            names = ", ".join(session.name for session in sessions[:20])
            raise ProtocolError("ambiguous_session", "Several sessions are open.", f"Set `session` to one of {names}.")
        return sessions[0]


def _explain(fault: Exception) -> ProtocolError:
    if isinstance(fault, OSError) and fault.errno == errno.EMFILE:
        hint = "`quit` some sessions, or start the debugger under a higher `ulimit -n`."
        return ProtocolError("launch_failed", "The debugger has reached its limit of open files.", hint)
    return ProtocolError("internal_error", repr(fault), "The session may still work; if not, `restart` it.")


@asynccontextmanager
async def open_client(daemon: Daemon, surroundings: Surroundings | None = None) -> AsyncIterator[Client]:
    """On the way out, unanswered requests are dropped and the sessions that the client opened are ended."""
    async with trio.open_nursery() as nursery:
        client = Client(daemon, nursery, surroundings or Surroundings())
        try:
            yield client
        finally:
            nursery.cancel_scope.cancel()
            for session in client.sessions:
                session.leave(client, forget=True)
            with trio.CancelScope(shield=True):
                async with trio.open_nursery() as endings:
                    for session in client.opened:
                        endings.start_soon(daemon.end, session, client)
