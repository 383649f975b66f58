"""Writes each version of a source once, so that a trace shows the text that ran even after an edit and a reload."""

from __future__ import annotations

import os
from time import time

from ...program.sources import read_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType

    from ...program.files import File


class Sources:
    """`write` takes an event's name and its fields."""

    def __init__(self, write: Callable[..., object]) -> None:
        self._write = write
        self._count = 0
        # By path: the time and size of the version that runs, and its number if the trace has it.
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._numbers: dict[str, int] = {}
        # By path and text, every version that the trace has.
        self._versions: dict[tuple[str, str], int] = {}

    def forget(self) -> None:
        """The trace no longer has any of them."""
        self._numbers.clear()
        self._versions.clear()

    def number_of(self, file: File, code: CodeType, is_loading: bool) -> int:
        """The version that this file's code was compiled from. `is_loading` is for a module's own code."""
        path = file.path
        if file.earlier_texts() and not is_loading:  # Code of several versions is alive.
            older = file.older_lines(code)
            return self._number_for(file, file.source() if older is None else "\n".join(older).encode())
        if path in self._numbers and not is_loading:
            return self._numbers[path]
        stamp = _stamp_of(path)
        is_same = path in self._stamps and self._stamps[path] == stamp
        if is_same and path in self._numbers and stamp is not None:
            return self._numbers[path]
        if path not in self._stamps and not is_loading:
            is_same = stamp is None or not (file.loaded_at or time()) < stamp[0] / 1e9 <= time()
        # A file that was edited after it was loaded no longer has the text that runs.
        data = _read(path) if is_same or is_loading else b""
        if is_same or is_loading:
            self._stamps[path] = stamp
        self._numbers[path] = self._number_for(file, data)
        return self._numbers[path]

    def _number_for(self, file: File, data: bytes) -> int:
        text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
        if (file.path, text) not in self._versions:
            self._count = number = self._count + 1
            raw = None if data.isascii() or file.path.startswith("<") else data.decode("latin-1")
            library = not file.is_project or None
            self._write("source", source=number, file=file.shown, library=library, text=text, raw=raw)
            self._versions[file.path, text] = number
        return self._versions[file.path, text]


def _stamp_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


def _read(path: str) -> bytes:
    try:
        return read_source(path)
    except (OSError, ValueError):
        return b""
