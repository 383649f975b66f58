"""What one call works on: a folder, its interpreter, and any text that stands in for files."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from langdebug.agents.code.backends import programs
from langdebug.agents.code.source_files import SourceFile, given_source, read_source
from langdebug.debugger.system.interpreter import find_interpreter
from langdebug.protocol.errors import ProtocolError

_ROOT_MARKS = ("pyproject.toml", "ty.toml", "setup.py", ".git")

Shape = TypeVar("Shape")


class Interpreter(msgspec.Struct):
    # The real executable, where the project's `python` is a shim.
    path: str
    version: str
    search_path: list[str]


class Project:
    """It `is_lasting` in a server, where more calls will come, and helper processes are worth keeping for them."""

    def __init__(self, folder: str, python: str | None, sources: Mapping[str, str], is_lasting: bool = False) -> None:
        if not os.path.isdir(folder):
            raise ProtocolError("no_such_file", f"There is no folder `{folder}`.", "Check `cwd`.")
        self.folder = Path(os.path.realpath(folder))
        self.given = {self.path(name): given_source(self.path(name), text) for name, text in sources.items()}
        self.is_lasting = is_lasting
        self._python = python

    def path(self, name: str) -> Path:
        """The absolute path for a file name that the caller gave."""
        if not name or "\0" in name or len(name) > 4096:
            raise ProtocolError("bad_request", f"{name[:80]!r} is not a file name.", "Give a path such as `app.py`.")
        return Path(os.path.abspath(self.folder / name))

    def name(self, path: Path) -> str:
        """The path as answers show it: relative to the project's folder if it lies inside."""
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def original(self, path: Path) -> Path:
        """The project's own file, if `path` reaches one through a link. That is the file to open and edit."""
        real = Path(os.path.realpath(path))
        return real if real.is_relative_to(self.folder) else path

    def source(self, path: Path) -> SourceFile:
        """The caller's text for this file if there is one, and otherwise the file's."""
        return self.given.get(path) or read_source(path)

    def root_of(self, path: Path) -> Path:
        """The folder from which a file's imports are resolved."""
        if path.is_relative_to(self.folder):
            return self.folder
        return nearest_folder_with(path, _ROOT_MARKS) or next(folder for folder in path.parents if folder.is_dir())

    def ask_interpreter(self, question: str, shape: type[Shape], *arguments: object) -> Shape:
        """The answer of the function of that name in `interpreter_questions`."""
        script = (Path(__file__).parent / "backends" / "interpreter_questions.py").read_text(encoding="utf-8")
        known = vars(self).get("interpreter")  # A shim would add to each question's time.
        python = known.path if known else find_interpreter(self._python, str(self.folder), os.environ)
        done = programs.run([python, "-c", script], self.folder, json.dumps([question, *arguments]))
        try:
            return msgspec.convert(json.loads(done.stdout.splitlines()[-1]), shape)
        except (IndexError, ValueError, msgspec.ValidationError):
            message = f"`{python}` did not answer. {done.stderr.decode(errors='replace').strip()[-300:]}"
            raise ProtocolError("no_interpreter", message, "Name CPython 3.9 or later with `python`.") from None

    @functools.cached_property
    def interpreter(self) -> Interpreter:
        return self.ask_interpreter("identity", Interpreter)


def nearest_folder_with(path: Path, names: tuple[str, ...]) -> Path | None:
    """The closest folder above `path` that holds one of these names."""
    return next((folder for folder in path.parents if any(os.path.exists(folder / name) for name in names)), None)
