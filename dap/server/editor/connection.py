"""The connection to one editor: its frames, our numbered messages, and its answers to our requests."""

import itertools
from collections.abc import Callable
from contextlib import suppress

import trio

from langdebug.dap.messages import bodies
from langdebug.dap.messages.envelope import Body, Event, Message, Request, Response, frame_of, read_message
from langdebug.debugger.session.eager_lock import EagerLock
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.framing import FrameDecoder
from langdebug.protocol.text.safety import printable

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
        self._events: list[Message] = []
        self._writing = EagerLock()
        self._is_mid_frame = False
        self._asked: dict[int, trio.MemorySendChannel[Response]] = {}

    async def read(self, take_request: Callable[[Request], None]) -> None:
        """Until the stream ends. Raises FramingError if it is not DAP."""
        decoder = FrameDecoder()
        with suppress(trio.BrokenResourceError):
            async for data in self._stream:
                for message in decoder.feed(data):
                    self._take(read_message(message), take_request)
        decoder.finish()

    def event(self, name: str, body: Body | None = None) -> None:
        """Queues an event, to go out with the next response or `flush`."""
        self._events.append(Event(event=name, body=body or Body()))

    def say(self, text: str, category: str = "console") -> None:
        """A line of the debugger's own in the editor's console."""
        self.event("output", bodies.Output(printable(text) + "\n", category))

    async def respond(self, request: Request, body: object) -> None:
        await self.flush(_response(request, body))

    async def refuse(self, request: Request, error: ProtocolError) -> None:
        """Answers a request with an error."""
        text = describe_error(error)
        detail = bodies.ErrorDetail(
            id=_ERROR_ID,
            # Braces in the text would be read as fields.
            format="{text}" if "{" in text else text,
            variables={"text": text, "code": error.code},
            show_user=request.command in _SHOWN_TO_USER,
        )
        await self.flush(_response(request, bodies.Failed(detail), failure=text))

    async def confirm_cancelled(self, request: Request) -> None:
        await self.flush(_response(request, Body(), failure="cancelled"))

    async def ask(self, command: str, arguments: Body) -> Response:
        """Makes a request of the editor, and gives its response."""
        answer, answers = trio.open_memory_channel[Response](1)
        async with self._writing:
            number = next(self._numbers)
            self._asked[number] = answer
            await self._write([Request(number, command, arguments)])
        try:
            return await answers.receive()
        finally:
            self._asked.pop(number, None)

    async def flush(self, *first: Response) -> None:
        """Sends the events that are waiting, after the response that is given."""
        messages, self._events = [*first, *self._events], []
        if messages:
            async with self._writing:
                for message in messages:
                    message.seq = next(self._numbers)
                await self._write(messages)

    async def _write(self, messages: list[Message]) -> None:
        if self._is_mid_frame:  # A write was cancelled or failed, so nothing after it could be read.
            return
        data = b"".join(map(frame_of, messages))
        await trio.lowlevel.checkpoint_if_cancelled()
        self._is_mid_frame = True
        with suppress(trio.BrokenResourceError):  # The reader sees the same end, and acts on it.
            await self._stream.send_all(data)
            self._is_mid_frame = False

    def _take(self, message: Message | None, take_request: Callable[[Request], None]) -> None:
        if isinstance(message, Request):
            take_request(message)
        elif isinstance(message, Response) and message.request_seq in self._asked:
            self._asked.pop(message.request_seq).send_nowait(message)


def _response(request: Request, body: object, failure: str | None = None) -> Response:
    return Response(
        request_seq=request.seq, command=request.command, success=failure is None, message=failure, body=body
    )
