"""A short conversation with ty's language server, which unlike its command line takes text that is in no file."""

import contextlib
import os
import queue
import subprocess
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends import programs
from langdebug.agents.code.project import Project
from langdebug.protocol.framing import FrameDecoder, FramingError, encode_frame

_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-32"]},
    "textDocument": {
        "diagnostic": {"relatedInformation": True},
        "publishDiagnostics": {"relatedInformation": True},
        "hover": {"contentFormat": ["plaintext"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    },
}
_NOTHING_EXCLUDED = {"src": {"include": ["**"], "exclude": ["!**"], "respect-ignore-files": False}}
_ERROR_MESSAGE = 1

Shape = TypeVar("Shape")


class TypeServer:
    def __init__(self, root: Path, writer: IO[bytes], messages: "queue.SimpleQueue[lsp.Message | None]") -> None:
        self.root = root
        self._writer = writer
        self._messages = messages
        self._sent = 0
        self.texts: dict[Path, str] = {}

    def open(self, path: Path, text: str) -> None:
        """From now on the file has this text."""
        if path in self.texts:
            self.send("textDocument/didClose", lsp.Question.about(path))
        self.texts[path] = text
        document = {"uri": path.as_uri(), "languageId": "python", "version": 1, "text": text}
        self.send("textDocument/didOpen", {"textDocument": document})

    def ask(self, method: str, params: object, shape: type[Shape]) -> Shape | None:
        """None where the server has nothing to say."""
        return self.ask_all(method, [params], shape)[0]

    def ask_all(self, method: str, questions: Sequence[object], shape: type[Shape]) -> list[Shape | None]:
        """All are sent before any answer is read, so that the server works on them in parallel."""
        numbers = range(self._sent, self._sent + len(questions))
        self._sent += len(questions)
        for number, params in zip(numbers, questions, strict=True):
            self.send(method, params, id=number)
        answers: dict[object, Shape | None] = {}
        while len(answers) < len(numbers):
            message = self._receive()
            if message.method is None:
                answers[message.id] = None if message.result is None else programs.read("ty", message.result, shape)
        return [answers[number] for number in numbers]

    def send(self, method: str, params: object, **fields: int) -> None:
        """Sends a notification or, with `id`, a request."""
        with contextlib.suppress(BrokenPipeError):  # The reader reports the server's end.
            self._writer.write(encode_frame({"jsonrpc": "2.0", "method": method, "params": params, **fields}))
            self._writer.flush()

    def _receive(self) -> lsp.Message:
        try:
            message = self._messages.get(timeout=programs.TIME_LIMIT)
        except queue.Empty:
            raise programs.too_slow("ty") from None
        if message is None:
            raise programs.failure("ty", b"It ended without an answer.")
        if message.error is not None:
            raise programs.failure("ty", message.error.message.encode())
        if message.method == "window/showMessage":
            shown = programs.read("ty", message.params, lsp.ShownMessage)
            if shown.type == _ERROR_MESSAGE:
                # The server would go on with default settings. The command line says what is wrong with the project's.
                done = programs.run([programs.find_program("ty"), "check", "--exclude=**"], self.root)
                raise programs.failure("ty", done.stderr if done.returncode > 1 else shown.message.encode())
        return message


@contextlib.contextmanager
def open_type_server(project: Project, root: Path, *, ignore_exclusions: bool = False) -> Iterator[TypeServer]:
    """Starts ty on the folder `root`, and kills it on the way out."""
    command = [programs.find_program("ty"), "server"]
    settings = {"environment": {"python": project.interpreter.path}}
    process = subprocess.Popen(
        command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert process.stdin
    messages: queue.SimpleQueue[lsp.Message | None] = queue.SimpleQueue()
    threading.Thread(target=_read_messages, args=(process.stdout, messages), daemon=True).start()
    try:
        server = TypeServer(root, process.stdin, messages)
        opening = {
            "processId": os.getpid(),
            "workspaceFolders": [{"uri": root.as_uri(), "name": root.name}],
            "capabilities": _CAPABILITIES,
            "initializationOptions": {"configuration": settings | (_NOTHING_EXCLUDED if ignore_exclusions else {})},
        }
        server.ask("initialize", opening, lsp.Body)
        server.send("initialized", {})
        for source in project.given.values():
            server.open(source.path, source.text)
        yield server
    finally:
        process.kill()
        process.wait()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()


def _read_messages(stream: IO[bytes], messages: "queue.SimpleQueue[lsp.Message | None]") -> None:
    decoder = FrameDecoder()
    with stream, contextlib.suppress(FramingError, msgspec.ValidationError):
        while data := os.read(stream.fileno(), 1 << 16):
            for message in decoder.feed(data):
                messages.put(msgspec.convert(message, lsp.Message))
    messages.put(None)
