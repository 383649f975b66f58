"""The kernel's line to its launcher, `lang notebook kernel`: JSON lines on a private socket.

The kernel asks, with a `number`, and the launcher answers. The launcher also sends events of its own accord.
"""

from __future__ import annotations

import itertools
import json
import os
import queue
import socket
import threading
from typing import Any, Callable

Json = dict[str, Any]


class Line:
    def __init__(self, path: str, on_event: Callable[[Json], None]) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._on_event = on_event
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}
        threading.Thread(target=self._read, name="langdebug", daemon=True).start()

    def ask(self, op: str, inbox: queue.SimpleQueue[Any] | None = None, **fields: object) -> Any:
        """Blocks until the answer comes. Meanwhile it calls any function that is put in `inbox`."""
        number = next(self._numbers)
        inbox = self._waiting[number] = inbox or queue.SimpleQueue()
        try:
            with self._sending:
                self._socket.sendall(json.dumps({"op": op, "number": number, **fields}).encode() + b"\n")
            while callable(answer := inbox.get()):
                answer()
            return answer
        finally:
            del self._waiting[number]

    def _read(self) -> None:
        try:
            for text in self._socket.makefile("rb"):
                message = json.loads(text)
                if "number" not in message:
                    self._on_event(message)
                elif inbox := self._waiting.get(message["number"]):
                    inbox.put(message["answer"])
        finally:
            os._exit(1)  # Jupyter ends a kernel by killing the launcher.
