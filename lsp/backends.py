"""ty and ruff as long-lived servers. One that ends is started again, and told of the open documents."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pygls.exceptions import JsonRpcException

from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends.connection import Connection, Declined, Ended
from langdebug.lsp.documents import Document, Documents
from langdebug.protocol.wire import Json

REQUEST_FAILED = -32803
_MOST_ENDS, _WITHIN_SECONDS = 4, 30.0
_ERROR = 1


class Backend:
    """`opening` has the fields of `initialize`. `show` tells the user, and `on_restart` asks for a new check."""

    def __init__(
        self,
        name: str,
        root: Path,
        opening: Json,
        documents: Documents,
        show: Callable[[int, str], None],
        on_restart: Callable[[], None],
    ) -> None:
        self.name = name
        self.opening = opening
        self.capabilities: Json = {}
        self._root = root
        self._documents = documents
        self._show = show
        self._on_restart = on_restart
        self._connection: Connection | None = None
        self._starting: asyncio.Task[Connection] | None = None
        self._ends: deque[float] = deque(maxlen=_MOST_ENDS)

    async def ready(self) -> Connection:
        if self._starting is None:
            if self._is_resting():
                raise JsonRpcException(f"{self.name} keeps ending, and will be tried again soon.", REQUEST_FAILED)
            self._starting = asyncio.create_task(self._start())
        return self._connection or await asyncio.shield(self._starting)

    async def ask(self, method: str, params: object) -> Any:
        """A request that the server's end cut short is put to the next server."""
        for _ in range(2):
            starting = self._starting
            try:
                return await asyncio.wrap_future((await self.ready()).request(method, params))
            except Declined as error:
                raise JsonRpcException(error.failure.message, error.failure.code) from None
            except Ended:
                self._note_end(starting or self._starting)
        raise JsonRpcException(f"{self.name} ended twice on this request.", REQUEST_FAILED)

    def notify(self, method: str, params: object) -> None:
        """A server that is still starting will read the documents and the disk as they are then."""
        if self._connection is not None:
            self._connection.notify(method, params)

    def opened(self, document: Document) -> None:
        fields = {"uri": document.uri, "languageId": "python", "version": document.version, "text": document.text}
        self.notify("textDocument/didOpen", {"textDocument": fields})

    def changed(self, document: Document) -> None:
        name = {"uri": document.uri, "version": document.version}
        self.notify("textDocument/didChange", {"textDocument": name, "contentChanges": [{"text": document.text}]})

    def closed(self, uri: str) -> None:
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    def stop(self) -> None:
        """The next request starts it again."""
        connection, self._connection, self._starting = self._connection, None, None
        if connection is not None:
            connection.close()

    async def _start(self) -> Connection:
        loop, starting = asyncio.get_running_loop(), asyncio.current_task()

        def soon(work: Callable[..., None], *arguments: object) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(work, *arguments)

        def show(shown: lsp.ShownMessage) -> None:
            soon(self._show, shown.type, f"{self.name}: {shown.message}")

        connection = Connection(self.name, self._root, show, lambda: soon(self._note_end, starting))
        answer = await asyncio.wrap_future(connection.request("initialize", {**self.opening, "processId": os.getpid()}))
        if self._starting is not starting:  # It was stopped meanwhile.
            connection.close()
            raise Ended
        self.capabilities, self._connection = answer["capabilities"], connection
        connection.notify("initialized", {})
        for document in self._documents.open.values():
            self.opened(document)
        return connection

    def _note_end(self, starting: object) -> None:
        if starting is not None and starting is self._starting:
            self.stop()
            self._ends.append(time.monotonic())
            if self._is_resting():
                self._show(_ERROR, f"{self.name} has ended {_MOST_ENDS} times. `lang check` may say why.")
            self._on_restart()

    def _is_resting(self) -> bool:
        return len(self._ends) == _MOST_ENDS and time.monotonic() < self._ends[0] + _WITHIN_SECONDS
