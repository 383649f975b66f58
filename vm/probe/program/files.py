"""The files that code comes from: their real paths, their text, and whether they are the project's own."""

from __future__ import annotations

import _warnings
import os
import sys
from _thread import get_ident
from sys import _current_frames, _getframe
from time import time

from langdebug.protocol.rules.places import is_own_file

from ..cpython.bytecode import all_codes
from ..values.attributes import stored_attribute
from .sources import has_source, read_source, split_lines, stamp_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from ..message_types import Warn

PROBE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + "/"
# Every folder whose code runs inside the program on our behalf.
OWN_FOLDERS = (PROBE_FOLDER, os.path.dirname(os.path.dirname(PROBE_FOLDER[:-1])) + "/protocol/rules/")
# The name under which the probe compiles code of its own making.
OWN_CODE = "<langdebug>"
# cloudpickle gives this name to every function that it sends to a worker, whichever file that came from.
PICKLED_CODE = "<dynamic-code>"
# A frame that 3.12 keeps for itself, and sometimes lets through.
_INTERPRETER_SHIM = "<shim>"
# The standard library, and a virtual environment's console scripts.
LIBRARY_FOLDERS = tuple(
    os.path.realpath(folder) + "/"
    for folder in (os.path.dirname(os.__file__), *[os.path.join(sys.prefix, "bin")] * (sys.prefix != sys.base_prefix))
)
_IGNORE_ALL = ("ignore", None, Warning, None, 0)


class File:
    """`path` is real, or a name in angle brackets. `shown` is the path as replies give it.

    Its text is the one that the program runs. That is kept once it has been read, so an edit does not change it.
    """

    def __init__(self, path: str, shown: str, is_project: bool, is_probe: bool) -> None:
        self.path = path
        self.shown = shown
        self.is_project = is_project
        self.is_probe = is_probe
        # When its code was first seen running.
        self.loaded_at: float | None = None
        # It was edited before its text had been read, so the text that runs is not known.
        self.is_stale = False
        # Of the file as it was when its text was read.
        self.stamp: str | None = None
        self._source: bytes | None = None
        self._lines: list[str] = []
        # Once the program has loaded an edit: the code of this text by id, and the same with the lines of earlier
        # texts. The code of the first is not known, and is all the rest.
        self._codes: dict[int, CodeType] = {}
        self._older: list[tuple[dict[int, CodeType], list[str]]] = []
        self.module_code: CodeType | None = None

    def source(self) -> bytes:
        """Empty if the text cannot be read, or is no longer the text that runs."""
        if self._source is None and not self.is_stale:
            try:
                self.stamp = stamp_of(self.path)
                if self.loaded_at is not None and self.stamp is not None:
                    self.is_stale = self.loaded_at < os.stat(self.path).st_mtime <= time()
                if not self.is_stale:
                    self.set_source(read_source(self.path))
            except (OSError, ValueError):
                pass
        return self._source or b""

    def set_source(self, source: bytes) -> None:
        self._source, self._lines = source, split_lines(source)

    def lines(self) -> list[str]:
        self.source()
        return self._lines

    def line(self, number: int | None) -> str | None:
        lines = self.lines()
        return lines[number - 1].strip() if number and number <= len(lines) else None

    def is_edited(self) -> bool:
        """Whether the file holds another text now than the one that runs."""
        source, stamp = self.source(), stamp_of(self.path)
        if stamp != self.stamp and stamp is not None and not self.is_stale:
            try:
                if read_source(self.path) != source:
                    return True
                self.stamp = stamp
            except OSError:
                pass
        return self.is_stale

    def take_edit(self, module: CodeType, source: bytes) -> None:
        """From now on the program runs this text, which `module` was compiled from."""
        self._older.append((self._codes, self.lines()))
        self._codes, self.is_stale, self.stamp, self.loaded_at = {}, False, stamp_of(self.path), time()
        self.set_source(source)
        self.module_code = module
        self.adopt(module)

    def adopt(self, module: CodeType) -> None:
        """Notes that this code is of the present text."""
        if self._older:
            self._codes.update((id(code), code) for code in all_codes(module))

    def earlier_texts(self) -> list[list[str]]:
        """The lines from before each edit that the program has loaded, oldest first."""
        return [lines for _, lines in self._older]

    def older_lines(self, code: CodeType) -> list[str] | None:
        """The text of code from before an edit. None for code of the present text."""
        if not self._older or id(code) in self._codes:
            return None
        return next((lines for codes, lines in self._older if id(code) in codes), self._older[0][1])


class Files:
    """Every file that has been met, each as one object. `folder` is where the program started."""

    def __init__(self, folder: str, warn: Warn, is_in_child: bool = False) -> None:
        self.folder = folder
        self.is_in_child = is_in_child
        self.started_at = time()
        self._warn = warn
        self._prefix = folder.rstrip("/") + "/"
        self.by_name: dict[str, File] = {}
        self._by_path: dict[str, File] = {}

    def of_frame(self, frame: FrameType) -> File:
        name = frame.f_code.co_filename
        file = self.by_name.get(name)
        if file is None:
            file = self.at(_locate(name, frame.f_globals))
            if name != PICKLED_CODE:
                self.by_name[name] = file
            if file.loaded_at is None:
                file.loaded_at = time()
                # Its text may have been put in `linecache` since a breakpoint named it.
                file.is_project = file.is_project or (name[:1] == "<" and not file.is_probe and has_source(name))
                self.keep_text(file)
        return file

    def keep_text(self, file: File) -> None:
        """Call this as a file is loaded. `reload` needs the text that runs, and by then the file has another."""
        if file.is_project:
            file.source()

    def of_text(self, name: str, text: str) -> File:
        """A file of the project for a text that only the caller knows. Other code of that name is not taken for it."""
        file = self._by_path.get(f"\0{name}")
        if file is None:
            file = self._by_path[f"\0{name}"] = File(name, name, is_project=True, is_probe=False)
            file.set_source(text.encode(errors="replace"))
        return file

    def shown_as(self, shown: str) -> File:
        """The file that replies call so."""
        return self.at(shown if shown.startswith("<") else os.path.join(self.folder, shown))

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
                is_own = is_own_file(real, self.folder, LIBRARY_FOLDERS)
                is_project = is_real and is_own and not is_probe and has_source(real)
                file = File(real, real[len(self._prefix) :] if is_inside else real, is_project, is_probe)
            self._by_path[real] = file
            if os.path.isabs(path):
                self._by_path[path] = file
        return file

    def warn_if_edited(self, file: File) -> None:
        if file.is_edited():
            message = f"{file.shown} was edited after the program loaded it. `reload` or `restart` runs the new text."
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


def _locate(name: str, namespace: dict[str, Any]) -> str:
    """Frozen modules, pickled functions and bytecode cached before a move name no real file. Their globals do."""
    module_file = dict.get(namespace, "__file__")
    if type(module_file) is str:
        is_moved = os.path.basename(name) == os.path.basename(module_file) and not os.path.exists(name)
        if is_moved or name == PICKLED_CODE or (name.startswith("<frozen ") and "importlib" not in name):
            return module_file
    return name


class NoWarnings:
    """For `with`, around work of ours whose warnings the program would get in its output."""

    def __enter__(self) -> None:
        self._filters = stored_attribute(sys.modules.get("warnings"), "filters", _warnings.filters)
        self._filters.insert(0, _IGNORE_ALL)

    def __exit__(self, *exception: object) -> None:
        if _IGNORE_ALL in self._filters:
            self._filters.remove(_IGNORE_ALL)


def compile_quietly(source: Any, filename: str, mode: str, flags: int = 0) -> Any:
    with NoWarnings():
        return compile(source, filename, mode, flags, dont_inherit=True)
