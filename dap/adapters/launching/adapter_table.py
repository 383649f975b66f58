"""The table of debug adapters: the built-in rows, with the user's laid over them."""

import glob
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.wire import Json


class Adapter(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """One row. docs/other-runtimes.md says what each field means."""

    programs: Annotated[list[str], msgspec.Meta(min_length=1)]
    arguments: list[str] = []
    install: str = "Install it, or correct `programs` in its row."
    runs: list[str] = []
    language: Literal["python", "other"] = "other"
    launch: Json | None = None
    attach: Json | None = None
    setup: dict[str, Json] = {}
    stops_first: list[Literal["launch", "attach"]] = []
    entry: str | None = None
    panics: list[str] = []
    catch: dict[Literal["uncaught", "raised"], list[str]] = {}
    libraries: list[str] = []
    line_buffered: bool = False
    output_events: bool = True
    output_has_source: bool = False
    caches_variables: bool = False
    assignment: str = "{name} = {expr}"
    exit_pattern: str | None = None
    signal_expression: str | None = None
    exit_signal_expression: str | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0)] = 30
    log: str | None = None

    def __post_init__(self) -> None:
        try:
            if self.exit_pattern is not None and re.compile(self.exit_pattern).groups != 1:
                raise ValueError("`exit_pattern` needs exactly one group")
        except re.error as error:
            raise ValueError(f"`exit_pattern` is not a regular expression: {error}") from None

    def find_program(self, env: Mapping[str, str]) -> str | None:
        """The first of `programs` that is installed. Of several that match a pattern, the highest version."""
        folders = env.get("PATH", os.defpath).split(os.pathsep)
        for pattern in self.programs:
            pattern = pattern.replace("{tool_python}", glob.escape(sys.executable))
            if pattern.startswith("~/"):
                pattern = glob.escape(_home(env)) + pattern[1:]
            for folder in filter(os.path.isabs, folders):
                matches = glob.glob(os.path.join(glob.escape(folder), pattern))
                if found := max(filter(shutil.which, matches), key=lambda path: (len(path), path), default=None):
                    return found
        return None


def user_table_path(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or Path(_home(env), ".config"), "langdebug", "adapters.toml")


def load_adapter(name: str, kind: str | None, env: Mapping[str, str]) -> Adapter:
    """The row of this name, as it applies to a program of this kind."""
    rows = _load_rows(env)
    if name not in rows:
        names = ["python", *rows]
        hint = suggest(name, names, f"The engines are {', '.join(names)}. Add others in {user_table_path(env)}.")
        raise ProtocolError("no_adapter", f"There is no engine `{name[:80]}`.", hint)
    return _convert(name, rows[name], kind, env)


def choose_adapter(kind: str, env: Mapping[str, str]) -> str | None:
    """The first installed adapter that runs this kind of program; failing that, the first that would."""
    adapters = {name: _convert(name, row, kind, env) for name, row in _load_rows(env).items()}
    able = [name for name, adapter in adapters.items() if kind in adapter.runs]
    return next((name for name in able if adapters[name].find_program(env)), able[0] if able else None)


def _home(env: Mapping[str, str]) -> str:
    return env.get("HOME") or os.path.expanduser("~")


def _load_rows(env: Mapping[str, str]) -> Json:
    built_in = tomllib.loads(Path(__file__).with_name("adapters.toml").read_text(encoding="utf-8"))
    try:
        own = tomllib.loads(user_table_path(env).read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError):
        own = {}
    except (OSError, ValueError) as error:
        raise _bad_table(str(error), env) from None
    rows = _merge(built_in, own)
    return {name: rows[name] for name in (*own, *built_in)}  # The user's rows are chosen first.


def _convert(name: str, row: object, kind: str | None, env: Mapping[str, str]) -> Adapter:
    try:
        fields = dict(msgspec.convert(row, dict[str, Any]))
        special = msgspec.convert(fields.pop("when", {}), dict[str, dict[str, Any]])
        return msgspec.convert(_merge(fields, special.get(kind or "", {})), Adapter)
    except msgspec.ValidationError as error:
        raise _bad_table(f"in `{name}`: {error}", env) from None


def _merge(base: Json, changes: Json) -> Json:
    merged = dict(base)
    for key, value in changes.items():
        are_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if are_tables else value
    return merged


def _bad_table(cause: str, env: Mapping[str, str]) -> ProtocolError:
    message = f"{user_table_path(env)} is not a table of adapters: {cause}."
    return ProtocolError("no_adapter", message, "Correct or remove it; docs/other-runtimes.md lists the fields.")
