"""Finds the interpreter that a program should run in."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, takewhile

from langdebug.protocol.errors import ProtocolError


def find_interpreter(python: str | None, folder: str, env: Mapping[str, str], script: str | None = None) -> str:
    """The one asked for, else the active virtual environment's, the project's own, or `python3`.

    The project is the one around `folder`, or failing that around `script`. Links are not followed, because a virtual
    environment's interpreter is one.
    """
    search_path = env.get("PATH", os.defpath)
    if python is not None:
        path = os.path.join(folder, python)
        if os.path.isdir(path):
            path = os.path.join(path, "bin", "python")
        found = path if is_executable(path) else None if "/" in python else shutil.which(python, path=search_path)
        if found is None:
            hint = "Give the path of a Python executable or virtual environment, or a name on PATH."
            raise ProtocolError("no_interpreter", f"There is no interpreter `{python}`.", hint)
        return os.path.abspath(found)
    starts = [folder, os.path.dirname(script)] if script else [folder]
    environments = [env.get("VIRTUAL_ENV"), *(each for start in starts for each in _project_environments(start))]
    for environment in chain(environments, _environments_kept_elsewhere(folder, env)):
        if environment and is_executable(path := os.path.join(environment, "bin", "python")):
            return path
    found = shutil.which("python3", path=search_path) or shutil.which("python", path=search_path)
    if found is None:
        raise ProtocolError("no_interpreter", "There is no `python3` on PATH.", "Name an interpreter with `python`.")
    return os.path.abspath(found)


def project_environment(folder: str, env: Mapping[str, str]) -> str | None:
    """That of the project around `folder`, whichever one is active."""
    return next(iter(_existing(chain(_project_environments(folder), _environments_kept_elsewhere(folder, env)))), None)


def broken_environments(folder: str, env: Mapping[str, str]) -> Iterator[str]:
    """Those that are passed over for want of an interpreter, as when the Python that one was made from has gone."""
    made = filter(is_virtual_environment, _project_environments(folder))
    named = filter(None, chain([env.get("VIRTUAL_ENV")], made))
    return takewhile(lambda each: not _existing([each]), named)


def environment_below(folder: str, paths: list[str], looks_around: bool) -> str | None:
    """The environment of a subproject of `folder`: the nearest one above the first of `paths`, if that lies inside.

    With no path and `looks_around`, it is that of the only subfolder that has one, unless the project has its own.
    """
    top = os.path.realpath(folder)
    if paths:
        path = os.path.realpath(paths[0])
        found = _existing(_project_environments(path if os.path.isdir(path) else os.path.dirname(path)))[:1]
    elif looks_around and not _existing(_project_environments(top)):
        found = _existing(glob.glob(os.path.join(glob.escape(top), "*", ".venv")))
    else:
        return None
    is_inside = len(found) == 1 and os.path.dirname(found[0]).startswith(top + os.sep)
    return found[0] if is_inside else None


def _existing(environments: Iterable[str]) -> list[str]:
    return [each for each in environments if is_executable(os.path.join(each, "bin", "python"))]


def _project_environments(folder: str) -> Iterator[str]:
    return (os.path.join(each, name) for each in project_folders(folder) for name in (".venv", "venv"))


def _environments_kept_elsewhere(folder: str, env: Mapping[str, str]) -> Iterator[str]:
    """Poetry and Pipenv keep a project's environment in the user's home, where it is found without running them."""
    home = env.get("HOME") or os.path.expanduser("~")
    for project in map(os.path.realpath, project_folders(folder)):
        if os.path.exists(os.path.join(project, "pyproject.toml")):
            for cache in (env.get("XDG_CACHE_HOME") or f"{home}/.cache", f"{home}/Library/Caches"):
                if os.path.isdir(kept := f"{cache}/pypoetry/virtualenvs"):
                    yield from _poetrys_environments(project, kept)
        if os.path.exists(os.path.join(project, "Pipfile")):
            kept = env.get("WORKON_HOME") or f"{env.get('XDG_DATA_HOME') or f'{home}/.local/share'}/virtualenvs"
            for note in glob.glob(f"{glob.escape(kept)}/*/.project"):
                with suppress(OSError), open(note, "rb") as file:
                    if os.fsdecode(file.read().strip()) == project:
                        yield os.path.dirname(note)


def _poetrys_environments(project: str, kept: str) -> list[str]:
    """The one that `poetry env use` chose comes first, and then the newest."""
    import base64
    import hashlib
    import tomllib

    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    found = sorted(glob.glob(f"{glob.escape(kept)}/*-{mark}-py*"), key=os.path.getmtime, reverse=True)
    chosen = []
    with suppress(OSError, ValueError, LookupError), open(f"{kept}/envs.toml", "rb") as file:
        chosen = [f"{kept}/{name}-py{row['minor']}" for name, row in tomllib.load(file).items() if name.endswith(mark)]
    return chosen + found


def project_folders(folder: str) -> Iterator[str]:
    """From `folder` up to the project's top. Another user's folder, such as /tmp, is not ours to run things from."""
    is_start = True
    while is_start or _is_ours(folder):
        yield folder
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return
        folder, is_start = os.path.dirname(folder), False


def _is_ours(folder: str) -> bool:
    try:
        status = os.stat(folder)
    except OSError:
        return False
    return status.st_uid == os.getuid() and not status.st_mode & 0o002


def is_virtual_environment(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "pyvenv.cfg"))


def is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
