"""The probe's line to the daemon: JSON lines on a Unix socket in a private folder.

The program may close the descriptor, or reuse its number. So each use first checks that it is still ours.
"""

from __future__ import annotations

import _socket
import os

from ..events.shelter import ProbeLock
from ..system import identity_of, move_high
from .json_text import decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_NO_SIGNAL = getattr(_socket, "MSG_NOSIGNAL", 0)


class Channel:
    """`greeting` makes the first line of each connection. Connecting raises OSError if the daemon is gone."""

    def __init__(self, path: str, greeting: Callable[[], object], inherited: int | None = None) -> None:
        self._path = path
        self._greeting = greeting
        self._lock = ProbeLock()
        self._descriptor = -1
        self._identity: tuple[int, int] | None = None
        self._unread = b""
        if inherited is None:
            self._connect()
        else:  # A confined program can open no socket of its own.
            self._greet(inherited)

    def send(self, message: object) -> None:
        data = encode(message) + b"\n"
        with self._lock:
            if not self._is_ours():
                self._connect()
            self._write(data)

    def receive(self) -> Any:
        """Only one thread at a time may call this."""
        while b"\n" not in self._unread:
            with self._lock:
                if not self._is_ours():
                    self._connect()
                descriptor, identity = self._descriptor, self._identity
            try:
                data = os.read(descriptor, 1 << 16)
            except OSError:
                data = b""
            self._unread += data
            if not data and identity == self._identity and self._is_ours():
                raise ConnectionError("the daemon closed the channel")
        line, _, self._unread = self._unread.partition(b"\n")
        return decode(line.decode())

    def close(self) -> None:
        """Takes no lock, because after a fork its holder may be gone."""
        if self._is_ours():
            os.close(self._descriptor)
        self._identity = None

    def _is_ours(self) -> bool:
        return identity_of(self._descriptor) == self._identity

    def _connect(self) -> None:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            connection.settimeout(None)
            connection.connect(self._path)
            descriptor = move_high(connection.fileno())
        finally:
            connection.close()
        self._greet(descriptor)

    def _greet(self, descriptor: int) -> None:
        self._descriptor = descriptor
        status = os.fstat(self._descriptor)
        self._identity = status.st_dev, status.st_ino
        self._write(encode(self._greeting()) + b"\n")

    def _write(self, data: bytes) -> None:
        # A socket object only for the call: a lasting one would close its number one day, whoever had it by then.
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, self._descriptor)
        try:
            if connection.gettimeout() is not None:  # The program has set a default.
                connection.settimeout(None)
            connection.sendall(data, _NO_SIGNAL)
        finally:
            connection.detach()
