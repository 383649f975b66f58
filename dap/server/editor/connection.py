"""The connection to one editor: its frames, our numbered messages, and its answers to our requests."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.framing import FrameDecoder, FramingError, encode_frame
from langdebug.protocol.text.safety import printable
from langdebug.protocol.wire import Json

# DAP wants a number for each error. Ours are told apart by their code, which is in `variables`.
_ERROR_ID = 1
# Editors show the failure of these only if asked to.
_SHOWN_TO_USER = ("launch", "attach", "restart", "next", "stepIn", "stepOut", "stepBack", "reverseContinue", "goto")


def describe_error(error: ProtocolError) -> str:
    """For a person. An expression's own exception needs no advice."""
    return error.message if error.code == "eval_error" else f"{error.message} {error.hint}"


class Editor:
    """Events wait until the next `flush` or response, so that a response comes before what its request caused."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream = stream
        self._numbers = itertools.count(1)
        self._events: list[Json] = []
        self._writing = trio.StrictFIFOLock()
        self._is_mid_frame = False
        self._asked: dict[int, trio.MemorySendChannel[Json]] = {}

    async def read(self, take_request: Callable[[Json], None]) -> None:
        """Until the stream ends. Raises FramingError if it is not DAP."""
        decoder = FrameDecoder()
        with suppress(trio.BrokenResourceError):
            async for data in self._stream:
                for message in decoder.feed(data):
                    self._take(message, take_request)
        decoder.finish()

    def event(self, name: str, /, **body: Any) -> None:
        self._events.append({"type": "event", "event": name, "body": without_none(body)})

    def say(self, text: str, category: str = "console") -> None:
        """A line of the debugger's own in the editor's console."""
        self.event("output", category=category, output=printable(text) + "\n")

    async def respond(self, request: Json, body: Json | None) -> None:
        await self.flush(_response(request, success=True, body=body))

    async def refuse(self, request: Json, error: ProtocolError) -> None:
        text = describe_error(error)
        detail = {
            "id": _ERROR_ID,
            # Braces in the text would be read as fields.
            "format": "{text}" if "{" in text else text,
            "variables": {"text": text, "code": error.code},
            "showUser": request["command"] in _SHOWN_TO_USER,
        }
        await self.flush(_response(request, success=False, message=text, body={"error": detail}))

    async def confirm_cancelled(self, request: Json) -> None:
        await self.flush(_response(request, success=False, message="cancelled", body={}))

    async def ask(self, command: str, arguments: Json) -> Json:
        """Makes a request of the editor, and gives its response."""
        answer, answers = trio.open_memory_channel[Json](1)
        async with self._writing:
            number = next(self._numbers)
            self._asked[number] = answer
            await self._write([{"seq": number, "type": "request", "command": command, "arguments": arguments}])
        try:
            return await answers.receive()
        finally:
            self._asked.pop(number, None)

    async def flush(self, *first: Json) -> None:
        messages, self._events = [*first, *self._events], []
        if messages:
            try:
                self._writing.acquire_nowait()
            except trio.WouldBlock:
                await self._writing.acquire()
            try:
                await self._write([{"seq": next(self._numbers), **message} for message in messages])
            finally:
                self._writing.release()

    async def _write(self, messages: list[Json]) -> None:
        if self._is_mid_frame:  # A write was cancelled or failed, so nothing after it could be read.
            return
        data = b"".join(map(encode_frame, messages))
        await trio.lowlevel.checkpoint_if_cancelled()
        self._is_mid_frame = True
        with suppress(trio.BrokenResourceError):  # The reader sees the same end, and acts on it.
            await self._stream.send_all(data)
            self._is_mid_frame = False

    def _take(self, message: Json, take_request: Callable[[Json], None]) -> None:
        kind, answered = message.get("type"), message.get("request_seq")
        if kind == "request":
            if type(message.get("seq")) is not int or not isinstance(message.get("command"), str):
                raise FramingError("A request needs a number as `seq` and a string as `command`.")
            take_request(message)
        elif kind == "response":
            if isinstance(answered, int) and answered in self._asked:
                self._asked.pop(answered).send_nowait(message)
        elif kind != "event":
            raise FramingError("A message's `type` must be `request`, `response` or `event`.")


def without_none(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _response(request: Json, **fields: Any) -> Json:
    return {"type": "response", "request_seq": request["seq"], "command": request["command"], **without_none(fields)}
