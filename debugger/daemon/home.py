"""The shared daemon's folder. Like `dialing`, this imports only the standard library, for the sake of `lang do`."""

import os
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

HOME_VARIABLE = "LANG_DEBUG_HOME"
_LONGEST_ADDRESS = 100


class Unreachable(Exception):
    """A ProtocolError in all but its imports. `error` has the fields of the error line."""

    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.error = {"code": code, "message": message, "hint": hint}


class Home:
    def __init__(self, folder: str | None = None) -> None:
        # Not TMPDIR or XDG_RUNTIME_DIR: agents' hosts drop or change them, and a person must find the agent's daemon.
        self.folder = os.path.abspath(folder or os.environ.get(HOME_VARIABLE) or f"/tmp/langdebug-{os.getuid()}")
        self.socket = os.path.join(self.folder, "daemon.sock")
        self.lock = os.path.join(self.folder, "daemon.lock")
        self.log = os.path.join(self.folder, "daemon.log")
        self.record = os.path.join(self.folder, "daemon.json")

    def check(self) -> None:
        """Refuses a folder in which somebody else could put a socket. One that does not exist is fine."""
        try:
            link, folder = os.lstat(self.folder), os.stat(self.folder)
        except FileNotFoundError:
            return
        if link.st_uid not in (os.getuid(), 0) or folder.st_uid != os.getuid():
            hint = f"Set {HOME_VARIABLE} to a folder of your own."
            raise Unreachable("permission_denied", f"{self.folder} belongs to another user.", hint)
        if folder.st_mode & 0o022:
            hint = f"Give it mode 700, or set {HOME_VARIABLE} to a private folder."
            raise Unreachable("permission_denied", f"Other users can write to {self.folder}.", hint)

    def create(self) -> None:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        self.check()

    @contextmanager
    def address(self) -> Iterator[str]:
        """A name for the socket that is short enough to bind or connect to."""
        if len(os.fsencode(self.socket)) <= _LONGEST_ADDRESS or not os.path.isdir("/proc/self/fd"):
            yield self.socket
            return
        folder = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield f"/proc/self/fd/{folder}/{os.path.basename(self.socket)}"
        finally:
            os.close(folder)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def peer_of(getsockopt: Callable[[int, int, int], bytes]) -> tuple[int, int | None]:
    """The user id at the other end of a socket, and its process id where the system tells it."""
    if sys.platform == "linux":
        pid, user, _ = struct.unpack("iII", getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return user, pid
    _, user = struct.unpack_from("II", getsockopt(0, socket.LOCAL_PEERCRED, 128))
    return user, None
