"""Finds the interpreter that a program should run in."""

import os
import shutil
from collections.abc import Iterator, Mapping

from langdebug.protocol.errors import ProtocolError


def find_interpreter(python: str | None, folder: str, env: Mapping[str, str], script: str | None = None) -> str:
    """The one asked for, else the active virtual environment's, the project's `.venv` or `venv`, or `python3`.

    The project is the one around `folder`, or failing that around `script`. Links are not followed, because a virtual
    environment's interpreter is one.
    """
    search_path = env.get("PATH", os.defpath)
    if python is not None:
        path = os.path.join(folder, python)
        if os.path.isdir(path):
            path = os.path.join(path, "bin", "python")
        found = path if _is_executable(path) else None if "/" in python else shutil.which(python, path=search_path)
        if found is None:
            hint = "Give the path of a Python executable or virtual environment, or a name on PATH."
            raise ProtocolError("no_interpreter", f"There is no interpreter `{python}`.", hint)
        return os.path.abspath(found)
    starts = [folder, os.path.dirname(script)] if script else [folder]
    environments = [env.get("VIRTUAL_ENV"), *(each for start in starts for each in _project_environments(start))]
    for environment in environments:
        if environment and _is_executable(path := os.path.join(environment, "bin", "python")):
            return path
    found = shutil.which("python3", path=search_path) or shutil.which("python", path=search_path)
    if found is None:
        raise ProtocolError("no_interpreter", "There is no `python3` on PATH.", "Name an interpreter with `python`.")
    return os.path.abspath(found)


def _project_environments(folder: str) -> Iterator[str]:
    """From `folder` up to the project's top. Another user's folder, such as /tmp, is not ours to run things from."""
    is_start = True
    while is_start or _is_ours(folder):
        yield from (os.path.join(folder, name) for name in (".venv", "venv"))
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return
        folder, is_start = os.path.dirname(folder), False


def _is_ours(folder: str) -> bool:
    try:
        status = os.stat(folder)
    except OSError:
        return False
    return status.st_uid == os.getuid() and not status.st_mode & 0o002


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
