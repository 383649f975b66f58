"""Our entry in a client's list of MCP servers: what a new one has, and what a rerun changes in one that is there."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from langdebug.agents.kit import merging
from langdebug.agents.kit.clients import Client
from langdebug.agents.kit.merging import SERVER_NAME, CannotMerge
from langdebug.debugger.system.interpreter import is_virtual_environment, project_environment
from langdebug.protocol.wire import Json

_OUR_COMMANDS = ("lang", "langdebug")
_ENVIRONMENT = "--environment"


class Wanted(NamedTuple):
    command: str
    # The user named the command, so it replaces any other.
    is_named: bool = False
    # The project's environment, if the server could not find it by itself.
    environment: str | None = None
    # The client is to call the tools without asking.
    approve: bool = False


def own_command() -> str:
    """`lang` if a client will find this installation by that name, and otherwise its path."""
    own, found = Path(sys.argv[0]).absolute(), shutil.which("lang")
    if found and own.resolve() == Path(found).resolve() and not needs_activation(found):
        return "lang"
    return os.path.normpath(own)


def needs_activation(command: str) -> bool:
    """Whether it is a virtual environment's. A client that is started from the desktop does not have that on PATH."""
    return is_virtual_environment(str(Path(command).parent.parent))


def environment_to_name(folder: Path) -> str | None:
    """The active environment if the server could not find it, for a client that does not pass it on."""
    is_conda_chosen = os.environ.get("CONDA_DEFAULT_ENV") != "base"
    active = os.environ.get("VIRTUAL_ENV") or (os.environ.get("CONDA_PREFIX") if is_conda_chosen else None)
    return active if active and project_environment(str(folder), {}) is None else None


def with_entry(client: Client, wanted: Wanted, text: str) -> str:
    """The text of the client's configuration, with our entry added or brought up to date."""
    settings = {**client.settings, **(client.approval if wanted.approve else {})}
    entry = merging.servers_in(text, client.servers_key, is_toml=client.is_toml).get(SERVER_NAME)
    if entry is None:
        transport = {"type": "stdio"} if client.names_transport else {}
        args = _with_environment(["mcp", *client.arguments], wanted.environment)
        server = {**transport, "command": wanted.command, "args": args, **settings}
        return (merging.add_to_toml if client.is_toml else merging.set_in_json)(text, client.servers_key, server)
    if not isinstance(entry, dict):
        raise CannotMerge(f"has a `{SERVER_NAME}` that describes no server")
    lacking = {name: value for name, value in settings.items() if name not in entry}
    changes = {name: value for name, value in _command_line(client, wanted, entry).items() if entry[name] != value}
    update = merging.set_in_toml if client.is_toml else merging.set_in_json
    return update(text, client.servers_key, changes | lacking) if changes or lacking else text


def _command_line(client: Client, wanted: Wanted, entry: Json) -> Json:
    """The `command` and `args` that an entry should have. One that starts `lang` in its own way is left alone."""
    command, args = entry.get("command"), entry.get("args")
    if not isinstance(args, list) or args[:1] != ["mcp"] or not all(isinstance(each, str) for each in [command, *args]):
        return {}
    command = str(command)
    is_an_installations_path = os.path.isabs(command) and os.path.basename(command) in _OUR_COMMANDS
    is_this_one = os.path.realpath(shutil.which(command) or command) == os.path.realpath(sys.argv[0])
    if wanted.is_named or (is_an_installations_path and not is_this_one):
        command = wanted.command
    # Another installation may be too old for these arguments.
    if is_this_one or command == wanted.command:
        if args == ["mcp"] and not client.settings.keys() & entry.keys():
            args = [*args, *client.arguments]
        named = environment_of(entry)
        args = _with_environment(args, wanted.environment or (None if named is None or _is_gone(named) else named))
    return {"command": command, "args": args}


def _with_environment(args: list[str], environment: str | None) -> list[str]:
    at = args.index(_ENVIRONMENT) if _ENVIRONMENT in args else len(args)
    return [*args[:at], *([_ENVIRONMENT, environment] if environment else []), *args[at + 2 :]]


def environment_of(entry: Json) -> str | None:
    """The environment that an entry names."""
    args = entry.get("args")
    if isinstance(args, list) and _ENVIRONMENT in args[:-1]:
        return str(args[args.index(_ENVIRONMENT) + 1])
    return None


def missing_path(entry: Json) -> str | None:
    """Its command or environment, if that is gone."""
    paths = (each for each in (entry.get("command"), environment_of(entry)) if isinstance(each, str))
    return next(filter(_is_gone, paths), None)


def _is_gone(path: str) -> bool:
    """Only an absolute path can be judged, because a client has its own PATH, folder and variables."""
    return os.path.isabs(path) and not os.path.exists(path)
