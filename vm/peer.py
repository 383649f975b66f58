"""The daemon's side of the connection to one process's probe."""

import itertools
import socket
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import trio

from langdebug.debugger.session.eager_lock import EagerLock
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Shape
from langdebug.protocol.wire import MAX_BUDGET, LineSplitter, encode
from langdebug.vm.messages import Answered, Event, Hello, Stopped, read_events

# A probe that is free answers in far less. One that does not is kept out by a C call that holds the GIL.
ANSWER_SECONDS = 5.0


async def receive_events(stream: trio.SocketStream) -> AsyncGenerator[Event, None]:
    """The probe's events, until the connection ends."""
    splitter = LineSplitter(8 * MAX_BUDGET)
    with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
        while data := await stream.receive_some(1 << 16):
            for line in splitter.feed(bytes(data)):
                for event in read_events(line):
                    yield event


@dataclass
class Question:
    """A request to a probe. If the process ends first, it counts as answered but has no `reply`."""

    answered: trio.Event = field(default_factory=trio.Event)
    reply: Answered | None = None

    async def wait(self, seconds: float) -> bool:
        """Whether it was answered in that time."""
        with trio.move_on_after(seconds):
            await self.answered.wait()
        return self.answered.is_set()

    def result(self, shape: type[Shape]) -> Shape:
        """The answer as `shape`. A refusal is raised as ProtocolError."""
        if self.reply is None:
            raise ProtocolError("no_such_process", "The process has ended.", "`wait` gives the next state.")
        if self.reply.error is not None:
            raise self.reply.error.as_error()
        return msgspec.convert(self.reply.result, shape)


class Peer:
    def __init__(self, hello: Hello, stream: trio.SocketStream) -> None:
        self.pid = hello.pid
        self.main_thread = hello.main_thread
        self.stream = stream
        # The stop that the process is in, until it is resumed.
        self.stop: Stopped | None = None
        # Set, and then replaced, when it stops or goes.
        self.settling = trio.Event()
        # The native id of the probe's thread.
        self.listener: int | None = None
        self.hits: dict[int, int] = {}
        self.has_interface = False
        self.gone = trio.Event()
        # An `eval` that could not be interrupted.
        self.stuck: Question | None = None
        # For a checkpoint's holder: how the process that it last started has ended, once it has.
        self.copy_status: int | None = None
        self._numbers = itertools.count(1)
        self._questions: dict[int | None, Question] = {}
        self._sending = EagerLock()

    @property
    def is_stuck(self) -> bool:
        return self.stuck is not None and not self.stuck.answered.is_set()

    async def tell(self, op: str, /, **fields: object) -> None:
        """Sends a request that gets no answer. `op` is a name in the probe's table of commands."""
        # Shielded, because half a line would spoil the channel. A full channel is a process that is not reading.
        with (
            trio.move_on_after(ANSWER_SECONDS, shield=True),
            suppress(trio.BrokenResourceError, trio.ClosedResourceError),
        ):
            async with self._sending:
                await self.stream.send_all(encode({**fields, "op": op}) + b"\n")

    async def put(self, op: str, /, **fields: object) -> Question:
        """Sends a request, without waiting for its answer."""
        question, number = Question(), next(self._numbers)
        if self.gone.is_set():
            question.answered.set()
        else:
            self._questions[number] = question
            await self.tell(op, **fields, number=number)
        return question

    async def get(self, shape: type[Shape], op: str, seconds: float = ANSWER_SECONDS, /, **fields: object) -> Shape:
        """Sends a request, and gives its answer as `shape`. Raises ProtocolError if none comes in time."""
        question = await self.put(op, **fields)
        if not await question.wait(1.0 if self.is_stuck else seconds):
            raise stuck_error() if self.is_stuck else blocked_error()
        return question.result(shape)

    def take_reply(self, reply: Answered) -> None:
        question = self._questions.pop(reply.number, None)
        if question is not None:
            question.reply = reply
            question.answered.set()

    def settle(self, stop: Stopped | None) -> None:
        self.stop = stop
        self.settling.set()
        self.settling = trio.Event()

    async def wait_for_stop(self, seconds: float) -> None:
        if self.stop is None and not self.gone.is_set():
            with trio.move_on_after(seconds):
                await self.settling.wait()

    async def wait_for_copy(self) -> int | None:
        """For a holder: waits until the process that it has started ends. None if the holder has gone first."""
        while self.copy_status is None and not self.gone.is_set():
            await self.settling.wait()
        return self.copy_status

    def hang_up(self) -> None:
        """Says that no more requests will come."""
        with suppress(OSError):
            self.stream.socket.shutdown(socket.SHUT_WR)

    def lose(self) -> None:
        """The process or its connection has ended."""
        self.gone.set()
        self.settle(None)
        for question in self._questions.values():
            question.answered.set()
        self._questions.clear()


def blocked_error() -> ProtocolError:
    hint = "`continue` or `wait` until the call returns; `restart` and `quit` also work."
    return ProtocolError("blocked", "The program is in a C call that holds the GIL, so the debugger cannot run.", hint)


def stuck_error() -> ProtocolError:
    hint = "`restart` and `quit` still work, and so does all else once the call returns."
    return ProtocolError("eval_stuck", "The expression is inside a C call that cannot be interrupted.", hint)
