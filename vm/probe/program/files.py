"""The files that code comes from: their real paths, their text, and whether they are the project's own."""

from __future__ import annotations

import _warnings
import os
import sys
from _thread import get_ident
from sys import _current_frames, _getframe
from time import time

from ..values.attributes import stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ..message_types import Warn

PROBE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + "/"
# Every folder whose code runs inside the program on our behalf.
OWN_FOLDERS = (PROBE_FOLDER, os.path.dirname(os.path.dirname(PROBE_FOLDER[:-1])) + "/protocol/rules/")
# The name under which the probe compiles code of its own making.
OWN_CODE = "<langdebug>"
# A frame that 3.12 keeps for itself, and sometimes lets through.
_INTERPRETER_SHIM = "<shim>"
_STANDARD_FOLDER = os.path.realpath(os.path.dirname(os.__file__)) + "/"
_IGNORE_ALL = ("ignore", None, Warning, None, 0)


class File:
    """`path` is real, or a name in angle brackets. `shown` is the path as replies give it."""

    def __init__(self, path: str, shown: str, is_project: bool, is_probe: bool) -> None:
        self.path = path
        self.shown = shown
        self.is_project = is_project
        self.is_probe = is_probe
        # When its code was first seen running.
        self.loaded_at: float | None = None
        self.is_stale = False
        self._lines: list[str] | None = None

    def lines(self) -> list[str]:
        """Empty if the text cannot be read, or is no longer the text that runs."""
        if self._lines is None:
            try:
                self.is_stale = self.loaded_at is not None and self.loaded_at < os.stat(self.path).st_mtime <= time()
                self._lines = [] if self.is_stale else _split(read_source(self.path))
            except (OSError, ValueError, LookupError):
                self._lines = []
        return self._lines

    def line(self, number: int | None) -> str | None:
        lines = self.lines()
        return lines[number - 1].strip() if number and number <= len(lines) else None


class Files:
    """Every file that has been met, each as one object. `folder` is where the program started."""

    def __init__(self, folder: str, warn: Warn) -> None:
        self.folder = folder
        self._warn = warn
        self._reported_stale: set[str] = set()
        self._prefix = folder.rstrip("/") + "/"
        self._folder_is_library = _is_library(self._prefix)
        self.by_name: dict[str, File] = {}
        self._by_path: dict[str, File] = {}

    def of_frame(self, frame: FrameType) -> File:
        name = frame.f_code.co_filename
        file = self.by_name.get(name)
        if file is None:
            file = self.by_name[name] = self.at(_locate(name, frame.f_globals))
            if file.loaded_at is None:
                file.loaded_at = time()
        return file

    def named(self, name: str) -> File:
        """The file of a `co_filename` or a module's `__file__`."""
        return self.by_name.get(name) or self.at(name)

    def at(self, path: str) -> File:
        file = self._by_path.get(path)
        if file is None:
            is_real = not path.startswith("<")
            real = os.path.realpath(path) if is_real else path
            file = self._by_path.get(real)
            if file is None:
                is_probe = path.startswith(OWN_FOLDERS) or path in (OWN_CODE, _INTERPRETER_SHIM)
                is_inside = real.startswith(self._prefix)
                is_own = not _is_library(real) or (is_inside and self._folder_is_library)
                is_project = is_real and is_own and not is_probe and os.path.exists(real)
                file = File(real, real[len(self._prefix) :] if is_inside else real, is_project, is_probe)
            self._by_path[real] = file
            if os.path.isabs(path):
                self._by_path[path] = file
        return file

    def warn_if_stale(self, file: File) -> None:
        """Says, once for each file, that its text is no longer the text that runs."""
        if file.is_stale and file.path not in self._reported_stale:
            self._reported_stale.add(file.path)
            message = f"{file.shown} was edited after the program loaded it. `restart` runs the new text."
            self._warn({"kind": "source_changed", "message": message, "file": file.shown})

    def of_module(self, module: object) -> File | None:
        path = stored_attribute(module, "__file__", None)
        return self.named(path) if type(path) is str else None

    def project_modules(self) -> dict[str, Any]:
        """The loaded modules of the project, each once, `__main__` first."""
        found: dict[int, tuple[str, Any]] = {}
        for name, module in sorted(sys.modules.copy().items(), key=lambda item: (item[0] != "__main__", item[0])):
            file = self.of_module(module)
            if file is not None and file.is_project:
                found.setdefault(id(module), (name, module))
        return dict(found.values())


def innermost_frames() -> dict[int, Any]:
    """By thread. For the calling one it is the first frame outside the probe, or None.

    A function that held its own frame would make a cycle, and through it keep the program's frames alive.
    """
    frames: dict[int, Any] = _current_frames()
    frames[get_ident()] = calling_frame()
    return frames


def calling_frame() -> FrameType | None:
    """This thread's innermost frame outside the probe. In a callback, that is the frame that the event is about."""
    frame = _getframe().f_back
    while frame is not None and frame.f_code.co_filename.startswith(OWN_FOLDERS):
        frame = frame.f_back
    return frame


def _is_library(path: str) -> bool:
    return path.startswith(_STANDARD_FOLDER) or "/site-packages/" in path or "/dist-packages/" in path


def _locate(name: str, namespace: dict[str, Any]) -> str:
    """Frozen modules, and bytecode cached before a move, name no file that exists: their module knows better."""
    module_file = dict.get(namespace, "__file__")
    if type(module_file) is str:
        is_moved = os.path.basename(name) == os.path.basename(module_file) and not os.path.exists(name)
        if is_moved or (name.startswith("<frozen ") and "importlib" not in name):
            return module_file
    return name


def read_source(path: str) -> str:
    """The file's text, taken as UTF-8. The daemon decodes the lines of any other encoding: see `vm/source_text.py`."""
    with open(path, "rb") as file:
        return file.read().decode("utf-8", "replace").removeprefix("\ufeff")


def _split(text: str) -> list[str]:
    """As the compiler counts lines: `splitlines` would also cut at a form feed."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]


def compile_quietly(source: Any, filename: str, mode: str, flags: int = 0) -> Any:
    """Compiles with no warnings, which the program would get in its output."""
    filters = stored_attribute(sys.modules.get("warnings"), "filters", _warnings.filters)
    filters.insert(0, _IGNORE_ALL)
    try:
        return compile(source, filename, mode, flags, dont_inherit=True)
    finally:
        if _IGNORE_ALL in filters:
            filters.remove(_IGNORE_ALL)
