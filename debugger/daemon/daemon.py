"""The daemon: the sessions of one process."""

import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from langdebug.debugger.engine import EngineFactory, Surroundings
from langdebug.debugger.session.calls import Follower
from langdebug.debugger.session.session import Session
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.sessions import Opening


class Daemon:
    def __init__(self, factory: EngineFactory, nursery: trio.Nursery) -> None:
        self.sessions: dict[str, Session] = {}
        # Called after each change to `sessions`.
        self.changed: Callable[[], None] = lambda: None
        # Names that are not given out, because a client may still know another session by them.
        self.retired: set[str] = set()
        self._factory = factory
        self._nursery = nursery
        self._names = (f"s{number}" for number in itertools.count(1))

    def create(self, request: Opening, surroundings: Surroundings) -> Session:
        """A new session, whose program starts when it is given `request` to handle."""
        if request.session in self.sessions:
            hint = "Choose another name, or leave `session` out."
            raise ProtocolError("session_exists", f"Session {request.session} exists.", hint)
        name = request.session or next(name for name in self._names if name not in self.sessions.keys() | self.retired)
        self.sessions[name] = Session(name, request, surroundings, self._factory, self._nursery)
        self.changed()
        return self.sessions[name]

    def find(self, name: str) -> Session:
        if name not in self.sessions:
            hint = suggest(name, self.sessions, "`sessions` lists them, and `launch` starts one.")
            raise ProtocolError("no_session", f"There is no session `{name}`.", hint)
        return self.sessions[name]

    async def end(self, session: Session, ended_by: Follower | None = None) -> None:
        """Closes the session, and tells its followers, except the one that ended it."""
        if self.sessions.get(session.name) is session:
            del self.sessions[session.name]
            self.changed()
            await session.close()
            session.announce_end(ended_by)


@asynccontextmanager
async def open_daemon(factory: EngineFactory) -> AsyncIterator[Daemon]:
    """On the way out every session is closed."""
    async with trio.open_nursery() as nursery:
        yield Daemon(factory, nursery)
        nursery.cancel_scope.cancel()
