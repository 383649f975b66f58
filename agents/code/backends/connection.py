"""A language server, ty's or ruff's, as a child process that any thread can ask."""

import contextlib
import itertools
import os
import queue
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec

from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends import programs
from langdebug.protocol.framing import FrameDecoder, FramingError, encode_frame
from langdebug.protocol.wire import Json


class Ended(Exception):
    """The server ended before it answered."""


class Declined(Exception):
    """The server answered with an error."""

    def __init__(self, failure: lsp.Failure) -> None:
        self.failure = failure


class Connection:
    """`on_message` gets what the server wants shown, and `on_end` its end. Both are called on a thread of our own."""

    def __init__(
        self, name: str, root: Path, on_message: Callable[[lsp.ShownMessage], object], on_end: Callable[[], object]
    ) -> None:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen([programs.find_program(name), "server"], cwd=root, **pipes)
        self._on_message, self._on_end = on_message, on_end
        self._numbers = itertools.count(1)
        self._waiting: dict[object, Future[Any]] = {}
        # A server that has stopped reading must not hold up whoever asks it.
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.has_ended = False
        threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()

    def notify(self, method: str, params: object) -> None:
        self._send({"method": method, "params": params})

    def request(self, method: str, params: object) -> "Future[Any]":
        """The answer, as JSON. Cancelling the future cancels the request."""
        number, answer = next(self._numbers), Future[Any]()
        self._waiting[number] = answer
        answer.add_done_callback(partial(self._pass_on_cancellation, number))
        self._send({"id": number, "method": method, "params": params})
        if self.has_ended:
            self._settle(number, None, Ended())
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _pass_on_cancellation(self, number: int, answer: "Future[Any]") -> None:
        if answer.cancelled():
            self.notify("$/cancelRequest", {"id": number})

    def _send(self, fields: Json) -> None:
        self._outbox.put(encode_frame({"jsonrpc": "2.0", **fields}))

    def _write(self, stream: IO[bytes]) -> None:
        with contextlib.suppress(BrokenPipeError), stream:  # The reader reports the server's end.
            for frame in iter(self._outbox.get, None):
                stream.write(frame)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        decoder = FrameDecoder()
        with stream, contextlib.suppress(FramingError, msgspec.ValidationError):
            while data := os.read(stream.fileno(), 1 << 18):
                for fields in decoder.feed(data):
                    self._take(msgspec.convert(fields, lsp.Message))
        self.has_ended = True
        self._outbox.put(None)
        self.close()
        for number in list(self._waiting):
            self._settle(number, None, Ended())
        self._on_end()

    def _take(self, message: lsp.Message) -> None:
        if message.method is None:
            self._settle(message.id, message.result, Declined(message.error) if message.error else None)
        elif message.id is not None:  # We offer nothing that a server could ask for.
            self._send({"id": message.id, "result": None})
        elif message.method == "window/showMessage":
            self._on_message(msgspec.convert(message.params, lsp.ShownMessage))

    def _settle(self, number: object, result: object, error: Exception | None) -> None:
        with contextlib.suppress(KeyError, InvalidStateError):  # It was cancelled.
            answer = self._waiting.pop(number)
            answer.set_result(result) if error is None else answer.set_exception(error)
