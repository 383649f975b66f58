"""Reads a program's source, wherever Python got it from: a file, a zip archive, a notebook or `linecache`."""

from __future__ import annotations

import os
import sys

from ..values.attributes import stored_attribute
from .cells import cell_source

# Libraries that write methods for the project's classes register them under such names.
_GENERATED = ("<string>", "<attrs ", "<cattrs ", "<@beartype", "<decorator-gen", "<makefun", "<sqlalchemy", "<doctest ")


def read_source(path: str) -> bytes:
    """Raises OSError if there is none."""
    cell = cell_source(path)
    if cell is not None:
        return cell
    if not path.startswith("<"):
        archive = _archive_of(path)
        if archive is not None:
            import zipimport

            try:
                return zipimport.zipimporter(archive).get_data(path)
            except ImportError as error:
                raise OSError(str(error)) from None
        if os.path.exists(path):
            with open(path, "rb") as file:
                return file.read()
    lines = _registered_lines(path)
    if lines is None:
        raise FileNotFoundError(2, "No such file", path)
    return "".join(line if line.endswith("\n") else line + "\n" for line in lines).encode(errors="replace")


def has_source(path: str) -> bool:
    """Whether there is a text that a person may have written."""
    if not path.startswith("<") and os.path.exists(path):
        return True
    try:
        return not path.startswith(_GENERATED) and bool(read_source(path))
    except OSError:
        return False


def _archive_of(path: str) -> str | None:
    """The file that a path such as `app.pyz/tools/run.py` leads into."""
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
        if os.path.isfile(path):
            return path
    return None


def _registered_lines(path: str) -> list[str] | None:
    """What the program has put in `linecache` for code that it compiled itself."""
    cache = stored_attribute(sys.modules.get("linecache"), "cache", {})
    entry = cache.get(path) or cache.get(os.path.relpath(path)) if type(cache) is dict else None
    # Python keeps the text of `-c` under the name that all other unnamed code has too.
    if path == "<string>" or type(entry) is not tuple or len(entry) < 3 or type(entry[2]) is not list:
        return None
    return entry[2] if all(type(line) is str for line in entry[2]) else None


def stamp_of(path: str) -> str | None:
    """A text that changes whenever the file does."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_mtime_ns}:{status.st_size}"


def split_lines(source: bytes) -> list[str]:
    """As the compiler counts lines: `splitlines` would also cut at a form feed.

    The text is taken as UTF-8. The daemon decodes the lines of any other encoding: see `vm/source_text.py`.
    """
    text = source.decode("utf-8", "replace").removeprefix("\ufeff")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines if lines[-1] else lines[:-1]
