"""The client's end of a DAP connection: numbered requests with deadlines, events, and the adapter's own requests."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import msgspec
import trio

from langdebug.dap.messages.bodies import Body
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.framing import FrameDecoder, FramingError, encode_frame
from langdebug.protocol.wire import Json

Shape = TypeVar("Shape")

_CANCEL_SECONDS = 2.0
_RESTART = "`restart` starts the adapter and the program afresh."


class Refused(ProtocolError):
    """The adapter answered, and said no. `reason` is its own text."""

    def __init__(self, name: str, command: str, reason: str) -> None:
        super().__init__("adapter_failed", f"{name} refused `{command}`: {reason}", "The session goes on.")
        self.reason = reason


class Listener(Protocol):
    def event(self, name: str, body: object) -> None: ...

    async def serve(self, command: str, arguments: object) -> Json:
        """The body of the response to one of the adapter's requests. Raises ProtocolError to refuse."""

    def lost(self) -> None:
        """Nothing more will come."""


@dataclass
class Pending:
    seq: int
    command: str
    done: trio.Event = field(default_factory=trio.Event)
    response: Json | None = None


class Connection:
    def __init__(self, name: str, timeout: float, listener: Listener, log: Callable[[str, Json], None]) -> None:
        self.name = name
        self.timeout = timeout
        self.capabilities: Json = {}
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
        async with stream, trio.open_nursery() as nursery:
            nursery.start_soon(self._write, stream)
            self.fault = f"The {self.name} adapter {await self._read(stream)}"
            nursery.cancel_scope.cancel()
        for pending in self._pending.values():
            pending.done.set()
        self._listener.lost()

    def can(self, capability: str) -> bool:
        return bool(self.capabilities.get(capability))

    def send(self, command: str, /, **arguments: Any) -> Pending:
        if self._abandoned and not self._abandoned.done.is_set() and command != "disconnect":
            raise self.stuck()
        self._last = pending = Pending(
            self._post({"type": "request", "command": command, "arguments": arguments}), command
        )
        self._pending[pending.seq] = pending
        if self.fault:
            pending.done.set()
        return pending

    async def ask(self, command: str, shape: type[Shape], /, **arguments: Any) -> Shape:
        return await self.reply(self.send(command, **arguments), shape)

    async def do(self, command: str, /, **arguments: Any) -> None:
        await self.ask(command, Body, **arguments)

    async def reply(self, pending: Pending, shape: type[Shape]) -> Shape:
        with trio.move_on_after(self.timeout):
            await pending.done.wait()
        response = pending.response
        if response is None:
            raise self.silence(pending.command)
        if not response.get("success"):
            raise Refused(self.name, pending.command, _refusal_text(response))
        return self.read_as(shape, response.get("body"), pending.command)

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
            self.send("cancel", requestId=last.seq)
            with trio.move_on_after(_CANCEL_SECONDS):
                await last.done.wait()
        self._abandoned = last
        return last.done.is_set()

    def stuck(self) -> ProtocolError:
        message = f"An expression is still running, and {self.name} cannot interrupt it."
        return ProtocolError("eval_stuck", message, "Wait for it to end, or use `restart` or `quit`.")

    def silence(self, command: str) -> ProtocolError:
        message = f"The {self.name} adapter did not answer `{command}` within {self.timeout:g} s."
        return ProtocolError("adapter_failed", self.fault or message, _RESTART)

    def read_as(self, shape: type[Shape], body: object, what: str) -> Shape:
        try:
            return msgspec.convert({} if body is None else body, shape)
        except msgspec.ValidationError as error:
            message = f"The {self.name} adapter sent a malformed `{what}`: {error}."
            raise ProtocolError("adapter_failed", message, _RESTART) from None

    def _post(self, message: Json) -> int:
        seq = next(self._numbers)
        message = {"seq": seq, **message}
        self._log("sent", message)
        self._outbox.send_nowait(encode_frame(message))
        return seq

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
                        await self._take(message)
            decoder.finish()
        except (FramingError, ProtocolError) as error:
            return f"broke the protocol. {error}"
        return "ended."

    async def _take(self, message: Json) -> None:
        kind, answered = message.get("type"), message.get("request_seq")
        if kind == "event":
            self._listener.event(str(message.get("event")), message.get("body"))
        elif kind == "response" and isinstance(answered, int) and (pending := self._pending.pop(answered, None)):
            pending.response = message
            pending.done.set()
        elif kind == "request":
            command = str(message.get("command"))
            response = {"type": "response", "request_seq": message.get("seq"), "command": command}
            try:
                body = await self._listener.serve(command, message.get("arguments"))
                self._post({**response, "success": True, "body": body})
            except ProtocolError as error:
                self._post({**response, "success": False, "message": error.message, "body": {}})


def _refusal_text(response: Json) -> str:
    body = response.get("body")
    error = body.get("error") if isinstance(body, dict) else None
    detail = error.get("format") if isinstance(error, dict) else None
    return str(detail or response.get("message") or "it gave no reason").strip()
