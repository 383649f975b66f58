"""The shared daemon's folder. Like `dialing`, this imports very little, for the sake of `lang do`."""

import os
from collections.abc import Iterator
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
        if len(os.fsencode(self.socket)) <= _LONGEST_ADDRESS:
            yield self.socket
            return
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(prefix="lang-", dir="/tmp") as short:
            os.symlink(self.folder, f"{short}/home")
            yield f"{short}/home/{os.path.basename(self.socket)}"


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)
