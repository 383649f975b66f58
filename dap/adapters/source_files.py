"""The program's source files, as they are on this machine."""

import fnmatch
import os
from collections.abc import Iterator

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import PLACE_RULES
from langdebug.protocol.rules.places import project_files

_MOST_BYTES = 16 << 20


class SourceFiles:
    def __init__(self, folder: str, libraries: list[str]) -> None:
        self.folder = folder
        self._libraries = libraries
        # By the path that an adapter gave, the real path if the file is here.
        self._seen: dict[str, str | None] = {}
        self._lines: dict[str, list[str]] = {}

    def locate(self, path: str | None) -> str | None:
        """The real path of a file that an adapter has named, or None if it is not on this machine."""
        if path and path not in self._seen:
            full = os.path.join(self.folder, path)
            self._seen[path] = os.path.realpath(full) if os.path.isfile(full) else None
        return self._seen.get(path or "")

    def shown(self, path: str) -> str:
        """The path as replies give it: relative to the program's folder if it lies inside."""
        return path.removeprefix(os.path.join(self.folder, ""))

    def is_library(self, path: str) -> bool:
        """Whether the path matches one of the `libraries` patterns in the adapter's row."""
        # Only the part below the folder counts, because a project may itself lie in a place such as /usr/src.
        shown = self.shown(path)
        rooted = shown if shown == path else f"./{shown}"
        return any(fnmatch.fnmatch(rooted, pattern) for pattern in self._libraries)

    def lines(self, path: str) -> list[str]:
        """The file as it was when first read, which is nearest to what is running."""
        if path not in self._lines:
            try:
                with open(path, encoding="utf-8-sig", errors="replace") as file:
                    self._lines[path] = [line.rstrip("\n") for line in file.readlines(_MOST_BYTES)]
            except OSError as error:
                message = f"`{self.shown(path)}` cannot be read: {error.strerror}."
                raise ProtocolError("no_such_file", message, "Check the file's permissions.") from None
        return self._lines[path]

    def project_files(self) -> Iterator[str]:
        return project_files([self.folder], build_folder="target")

    def find(self, name: str, may_be_module: bool = False) -> str:
        """The file at this path, or else the only one whose path ends so."""
        module = name.replace(".", "/")
        for spelling in (name, f"{module}.py", f"{module}/__init__.py") if may_be_module else (name,):
            if path := self.locate(spelling):
                return path
        files = {*self.project_files(), *filter(None, self._seen.values())}
        found = PLACE_RULES.file_called(name, files, may_be_module, self.shown)
        if found is None:
            hint = suggest(name, map(self.shown, files), f"Give its path from {self.folder}, or in full.")
            raise ProtocolError("no_such_file", f"There is no file `{name}`.", hint)
        return os.path.realpath(os.path.join(self.folder, found))
