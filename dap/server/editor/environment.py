"""The variables that a configuration gives its program: `envFile`, and then `env`."""

import os
from collections.abc import Callable

from langdebug.dap.server.editor.configuration import Configuration
from langdebug.protocol.errors import ProtocolError

_SEARCH_PATHS = ("PATH", "PYTHONPATH")


def program_variables(configuration: Configuration, warn: Callable[[str], None]) -> dict[str, str | None]:
    """None unsets a variable. `warn` is told of each line of the file that is passed over."""
    given = configuration.env if isinstance(configuration.env, dict) else {}
    from_file = _read_env_file(configuration, given, warn) if configuration.env_file else {}
    variables = {**from_file, **given}
    for name in _SEARCH_PATHS if configuration.join_search_paths else ():
        if variables.get(name):
            parts = (source.get(name) for source in (from_file, given, os.environ))
            variables[name] = os.pathsep.join(filter(None, parts))
    return variables


def _read_env_file(
    configuration: Configuration, given: dict[str, str | None], warn: Callable[[str], None]
) -> dict[str, str | None]:
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    path = os.path.join(configuration.folder, configuration.env_file or "")
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = list(parse_stream(file))
    # Editors name the workspace's `.env` whether or not there is one, and a virtual environment often has that name.
    except (FileNotFoundError, IsADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise _unreadable(str(error)) from None
    if any("\0" in line.original.string for line in lines):
        raise _unreadable(f"{path} has NUL bytes, as UTF-16 does")
    for line in lines:
        if line.error:
            warn(f"{path} has a line near {line.original.line} that is not NAME=value. It is passed over.")
    # The program gets the file's own bytes, whatever this process's locale can spell.
    pairs = [(_as_bytes(line.key), _as_bytes(line.value)) for line in lines if line.key and line.value is not None]
    resolved = resolve_variables([*given.items(), *pairs], override=True)
    return {name: resolved[name] for name, _ in pairs}


def _as_bytes(text: str) -> str:
    return os.fsdecode(text.encode(errors="surrogateescape"))


def _unreadable(reason: str) -> ProtocolError:
    return ProtocolError(
        "no_such_file", f"`envFile` cannot be read: {reason}.", "It is a UTF-8 file of NAME=value lines."
    )
