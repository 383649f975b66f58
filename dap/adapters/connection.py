"""The client's end of a DAP connection: numbered requests with deadlines, events, and the adapter's own requests."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import msgspec
import trio

from langdebug.dap.messages.arguments import Cancel
from langdebug.dap.messages.envelope import Body, Event, Message, Request, Response, frame_of, read_message
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.framing import FrameDecoder, FramingError
from langdebug.protocol.wire import Json

Shape = TypeVar("Shape")
# The arguments of `launch` and the like come from the adapter's row, and have no fixed fields.
Arguments = Body | Json | None

_CANCEL_SECONDS = 2.0
_RESTART = "`restart` starts the adapter and the program afresh."


class Refused(ProtocolError):
    """The adapter answered, and said no. `reason` is its own text."""

    def __init__(self, name: str, command: str, reason: str) -> None:
        super().__init__("adapter_failed", f"{name} refused `{command}`: {reason}", "The session goes on.")
        self.reason = reason


class Listener(Protocol):
    def event(self, name: str, body: object) -> None: ...

    async def serve(self, command: str, arguments: object) -> Body:
        """The body of the response to one of the adapter's requests. Raises ProtocolError to refuse."""

    def lost(self) -> None:
        """Nothing more will come."""


@dataclass
class Pending:
    seq: int
    command: str
    done: trio.Event = field(default_factory=trio.Event)
    response: Response | None = None


class Connection:
    def __init__(self, name: str, timeout: float, listener: Listener, log: Callable[[str, object], None]) -> None:
        self.name = name
        self.timeout = timeout
        self.capabilities: dict[str, object] = {}
        # Why the connection ended, once it has.
        self.fault: str | None = None
        self._last: Pending | None = None
        # An evaluation that was given up on. Until it ends, the adapter cannot be asked for anything.
        self._abandoned: Pending | None = None
        self._listener = listener
        self._log = log
        self._numbers = itertools.count(1)
        self._pending: dict[int, Pending] = {}
        self._outbox, self._unsent = trio.open_memory_channel[bytes](math.inf)

    async def run(self, stream: trio.abc.Stream) -> None:
        """Reads and writes until the adapter ends or breaks the protocol. Then every waiting request fails."""
        async with stream, trio.open_nursery() as nursery:
            nursery.start_soon(self._write, stream)
            self.fault = f"The {self.name} adapter {await self._read(stream)}"
            nursery.cancel_scope.cancel()
        for pending in self._pending.values():
            pending.done.set()
        self._listener.lost()

    def can(self, capability: str) -> bool:
        """Whether the adapter has announced this capability."""
        return bool(self.capabilities.get(capability))

    def send(self, command: str, arguments: Arguments = None) -> Pending:
        """Sends a request without waiting. `reply` gives its result."""
        if self._abandoned and not self._abandoned.done.is_set() and command != "disconnect":
            raise self.stuck()
        self._last = pending = Pending(next(self._numbers), command)
        self._post(Request(pending.seq, command, arguments or Body()))
        self._pending[pending.seq] = pending
        if self.fault:
            pending.done.set()
        return pending

    async def ask(self, command: str, arguments: Arguments, shape: type[Shape]) -> Shape:
        """The body of the response. Raises Refused, or `adapter_failed` if no usable response comes in time."""
        return await self.reply(self.send(command, arguments), shape)

    async def do(self, command: str, arguments: Arguments = None) -> None:
        """Like `ask`, for a request whose response has nothing to read."""
        await self.ask(command, arguments, Body)

    async def reply(self, pending: Pending, shape: type[Shape]) -> Shape:
        """Waits for the response to a request that `send` has sent, and reads it as `ask` does."""
        with trio.move_on_after(self.timeout):
            await pending.done.wait()
        response = pending.response
        if response is None:
            raise self.silence(pending.command)
        if not response.success:
            raise Refused(self.name, pending.command, response.refusal)
        return self.read_as(shape, response.body, pending.command)

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """For requests that run the program's code."""
        self.timeout += seconds
        try:
            yield
        finally:
            self.timeout -= seconds

    async def cancel_last(self) -> bool:
        """Gives up on the last request. Returns whether the adapter then ended it."""
        last = self._last
        assert last is not None
        if self.can("supportsCancelRequest"):
            self.send("cancel", Cancel(last.seq))
            with trio.move_on_after(_CANCEL_SECONDS):
                await last.done.wait()
        self._abandoned = last
        return last.done.is_set()

    def stuck(self) -> ProtocolError:
        """The error while an evaluation that could not be cancelled is still running."""
        message = f"An expression is still running, and {self.name} cannot interrupt it."
        return ProtocolError("eval_stuck", message, "Wait for it to end, or use `restart` or `quit`.")

    def silence(self, command: str) -> ProtocolError:
        """The error for a request that got no response."""
        message = f"The {self.name} adapter did not answer `{command}` within {self.timeout:g} s."
        return ProtocolError("adapter_failed", self.fault or message, _RESTART)

    def read_as(self, shape: type[Shape], body: object, what: str) -> Shape:
        """A message's body as `shape`. One that does not fit is reported as the adapter's fault."""
        try:
            return msgspec.convert({} if body is None else body, shape)
        except msgspec.ValidationError as error:
            message = f"The {self.name} adapter sent a malformed `{what}`: {error}."
            raise ProtocolError("adapter_failed", message, _RESTART) from None

    def _post(self, message: Message) -> None:
        self._log("sent", message)
        self._outbox.send_nowait(frame_of(message))

    async def _write(self, stream: trio.abc.Stream) -> None:
        with suppress(trio.BrokenResourceError):  # The reader reports the end, after what was still to be read.
            async for frame in self._unsent:
                await stream.send_all(frame)

    async def _read(self, stream: trio.abc.Stream) -> str:
        decoder = FrameDecoder()
        try:
            with suppress(trio.BrokenResourceError):
                async for data in stream:
                    for message in decoder.feed(data):
                        self._log("received", message)
                        with suppress(FramingError):  # A stray message of no known kind does no harm.
                            await self._take(read_message(message))
            decoder.finish()
        except (FramingError, ProtocolError) as error:
            return f"broke the protocol. {error}"
        return "ended."

    async def _take(self, message: Message | None) -> None:
        if isinstance(message, Event):
            self._listener.event(message.event, message.body)
        elif isinstance(message, Response) and (pending := self._pending.pop(message.request_seq, None)):
            pending.response = message
            pending.done.set()
        elif isinstance(message, Request):
            response = Response(request_seq=message.seq, command=message.command, success=True)
            try:
                response.body = await self._listener.serve(message.command, message.arguments)
            except ProtocolError as error:
                response.success, response.message, response.body = False, error.message, Body()
            response.seq = next(self._numbers)
            self._post(response)
