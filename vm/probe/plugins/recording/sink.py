"""The Python recorder's end of the trace file. Each record is written at once, so a crash loses nothing."""

from __future__ import annotations

import os

from ...system import identity_of, move_high

# What the size cap leaves for the last records.
RESERVE = 1024
# In place of an error number.
SIZE_CAP = 0
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class Sink:
    def __init__(self, path: str, limit: int) -> None:
        self._path = path
        self._room = limit - RESERVE
        self._descriptor = -1
        self._identity: tuple[int, int] | None = None
        self.size = 0

    def write(self, data: bytes, is_last: bool = False) -> int | None:
        """None, or why nothing more can be written."""
        self._room -= len(data)
        if self._room < 0 and not is_last:
            return SIZE_CAP
        self.size += len(data)
        try:
            if not self._is_ours():
                self._open()
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            return error.errno
        return None

    def drop_middle(self, marker: bytes, kept: int) -> int | None:
        """Replaces the file by one with its first line, then `marker`, then all from the offset `kept`."""
        scratch = f"{self._path}.{os.urandom(3).hex()}"
        try:
            with open(self._path, "rb") as old, open(os.open(scratch, _CREATE, 0o600), "wb") as new:
                new.write(old.readline() + marker)
                old.seek(kept)
                while block := old.read(1 << 20):
                    new.write(block)
                self._room += self.size - new.tell()
                self.size = new.tell()
            os.replace(scratch, self._path)
        except OSError as error:
            return error.errno
        self.close()
        return None

    def cut_back(self) -> int | None:
        """Takes off the file's end what another process has added to it."""
        try:
            os.truncate(self._path, self.size)
        except OSError as error:
            return error.errno
        return None

    def close(self) -> None:
        if self._is_ours():
            os.close(self._descriptor)
        self._descriptor = -1

    def _is_ours(self) -> bool:
        return identity_of(self._descriptor) == self._identity

    def _open(self) -> None:
        low = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CLOEXEC)
        try:
            self._descriptor = move_high(low)
        finally:
            os.close(low)
        status = os.fstat(self._descriptor)
        self._identity = status.st_dev, status.st_ino
