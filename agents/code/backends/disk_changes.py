"""Tells a long-lived server what has changed on disk. The servers watch nothing themselves, and many editors do not."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from langdebug.agents.code.project import Project

_SOURCES = (".py", ".pyi", ".pyw")
_SETTINGS = ("pyproject.toml", "ty.toml", "ruff.toml", ".ruff.toml", ".gitignore", ".ignore", "py.typed")
_SKIPPED = ("__pycache__", "node_modules", "site-packages")
_MOST_ENTRIES = 200_000
# As the protocol numbers them.
_CREATED, _CHANGED, _DELETED = 1, 2, 3

_Stamps = dict[str, tuple[int, int]]


class DiskState(NamedTuple):
    """`settings` has the configuration files, and the folders that packages are installed in."""

    sources: _Stamps
    settings: _Stamps
    is_whole: bool

    def changes_since(self, old: "DiskState") -> list[dict[str, object]]:
        """For `workspace/didChangeWatchedFiles`."""
        kinds = {
            path: _DELETED if path not in self.sources else _CHANGED if path in old.sources else _CREATED
            for path, _ in self.sources.items() ^ old.sources.items()
        }
        return [{"uri": Path(path).as_uri(), "type": kind} for path, kind in kinds.items()]


def read_disk_state(project: Project, root: Path) -> DiskState:
    """Of the project, and of what is installed from other folders in editable form."""
    sources: _Stamps = {}
    settings: _Stamps = {}
    search_path = project.interpreter.search_path
    for path in (*search_path, *(str(folder / name) for folder in root.parents for name in _SETTINGS)):
        if not Path(path).is_relative_to(root) or path.endswith(_SKIPPED):
            _stamp(path, settings)
    editable = [each for each in search_path if "/lib/python" not in each and not Path(each).is_relative_to(root)]
    # Each folder comes with the targets of the links that led to it, so that a circle of links ends.
    pending, room = [(folder, frozenset[str]()) for folder in (*editable, str(root))], _MOST_ENTRIES
    while pending and room > 0:
        folder, targets = pending.pop()
        with suppress(OSError), os.scandir(folder) as listing:
            entries = list(listing)
            room -= len(entries)
            for entry in entries:
                if entry.name.endswith(_SOURCES) or entry.name in _SETTINGS:
                    _stamp(entry.path, settings if entry.name in _SETTINGS else sources)
                elif entry.name[0] != "." and entry.name not in _SKIPPED and entry.is_dir():
                    target = {os.path.realpath(entry.path)} if entry.is_symlink() else set()
                    pending += [(entry.path, targets | target)] if targets.isdisjoint(target) else []
    return DiskState(sources, settings, not pending)


def _stamp(path: str, stamps: _Stamps) -> None:
    try:
        status = os.stat(path)
    except OSError:
        return
    stamps[path] = status.st_ctime_ns, status.st_size
