"""How a front end (a snapshot, MCP, DAP, the prompt) talks to a daemon: protocol lines, matched to their requests."""

import copy
import itertools
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import trio

from langdebug.debugger.clients.client import open_client
from langdebug.debugger.daemon.daemon import Daemon, open_daemon
from langdebug.debugger.engine import EngineFactory, Surroundings
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import parse_fields
from langdebug.protocol.replies.base import Reply, read, to_fields
from langdebug.protocol.requests.base import Request
from langdebug.protocol.wire import Json

# Past this many unread states the oldest is dropped.
_KEPT_NOTICES = 1024


Answer = TypeVar("Answer", bound=Reply, covariant=True)


class Answered(Protocol[Answer]):
    """Any request, seen so that a type checker knows the type of its reply."""

    @property
    def reply(self) -> type[Answer]: ...


def daemon_gone() -> ProtocolError:
    return ProtocolError("no_daemon", "The daemon has gone.", "Run the command again to start afresh.")


@dataclass
class _Awaited:
    """A request's reply. It is still None if the daemon went before it answered."""

    is_over: trio.Event = field(default_factory=trio.Event)
    line: Json | None = None


class Link:
    """Several tasks may have requests under way at once.

    Use `ask` where the reply is to be read, and `request` where it is to be passed on as a line.
    """

    def __init__(self, send: Callable[[Mapping[str, object]], Awaitable[None]]) -> None:
        self._send = send
        self._numbers = itertools.count(1)
        self._expected: dict[int, _Awaited] = {}
        # Once the daemon has gone, every request gets `no_daemon`.
        self.lost = False
        self._notify, notices = trio.open_memory_channel[Json](math.inf)
        # The states that nobody asked for. It ends when the daemon is gone.
        self.notices = notices

    def without_notices(self) -> "Link":
        """The same link, for code that would take notices which another task is waiting for."""
        other = copy.copy(self)
        other.notices = trio.open_memory_channel[Json](0)[1]
        return other

    async def ask(self, request: Answered[Answer]) -> Answer:
        """The request's typed reply. An error line is raised as ProtocolError."""
        assert isinstance(request, Request)
        return read(await self.call(request.cmd, **to_fields(request)), request.reply)

    async def request(self, fields: Mapping[str, object]) -> Json:
        """The reply line, errors included. It has the `id` that `fields` had, if any."""
        number = next(self._numbers)
        awaited = self._expected[number] = _Awaited()
        try:
            if not self.lost:
                await self._send({**fields, "id": number})
                await awaited.is_over.wait()
            if awaited.line is None:
                raise daemon_gone()
            reply = awaited.line
        except (trio.BrokenResourceError, ProtocolError) as failure:
            error = failure if isinstance(failure, ProtocolError) else daemon_gone()
            reply = {"type": "error", "id": number, "cmd": fields.get("cmd"), **error.to_json()}
        finally:
            del self._expected[number]
        if fields.get("id") is None:
            del reply["id"]
        else:
            reply["id"] = fields["id"]
        return reply

    async def call(self, cmd: str, /, **fields: Any) -> Json:
        """Like `request`, but an error line is raised as ProtocolError. Fields that are None are left out."""
        reply = await self.request({"cmd": cmd, **{name: value for name, value in fields.items() if value is not None}})
        if reply["type"] == "error":
            raise ProtocolError.from_json(reply)
        return reply

    async def deliver(self, receive: Callable[[], Awaitable[Json]]) -> None:
        """Hands out the daemon's lines until `receive` raises trio.EndOfChannel."""
        with suppress(trio.EndOfChannel):
            while True:
                line = await receive()
                if "cmd" not in line:
                    if self.notices.statistics().current_buffer_used >= _KEPT_NOTICES:
                        self.notices.receive_nowait()
                    self._notify.send_nowait(line)
                elif awaited := self._expected.get(line.get("id", 0)):
                    awaited.line = line
                    awaited.is_over.set()
        self.lost = True
        self._notify.close()
        for awaited in self._expected.values():
            awaited.is_over.set()


# Front ends take one of these, so that they work alike on their own daemon and on the shared one.
LinkOpener = Callable[[], AbstractAsyncContextManager[Link]]


@asynccontextmanager
async def open_link(daemon: Daemon, surroundings: Surroundings | None = None) -> AsyncIterator[Link]:
    """A link to a daemon in this process. Leaving it, by cancellation too, ends the sessions that it opened."""
    async with open_client(daemon, surroundings) as client, trio.open_nursery() as nursery:
        link = Link(lambda fields: client.submit(parse_fields(fields)))
        nursery.start_soon(link.deliver, client.receive)
        yield link
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def open_own_link(factory: EngineFactory, surroundings: Surroundings | None = None) -> AsyncIterator[Link]:
    """A link to a new daemon of its own. An error raised in the block comes out as itself, not in a group."""
    with ungrouped():
        async with open_daemon(factory) as daemon, open_link(daemon, surroundings) as link:
            yield link


@contextmanager
def ungrouped() -> Iterator[None]:
    """Takes a lone error out of the groups that nurseries put it in."""
    try:
        yield
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        if isinstance(error, BaseExceptionGroup):
            raise
        raise error from error.__cause__
