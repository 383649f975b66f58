"""`lang ai setup` and `lang ai list`.

Each file that we manage has a merge function, from its present text to the text that it should have. Setting up writes
the result where it differs, and listing only compares, so the two cannot disagree.
"""

import itertools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from langdebug.agents.atomic_write import write_atomically
from langdebug.agents.kit import merging
from langdebug.agents.kit.clients import CLIENTS, SHARED_SKILL, Client
from langdebug.agents.kit.merging import SERVER_NAME, CannotMerge
from langdebug.debugger.system.interpreter import find_interpreter
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

SKILL = Path(__file__).with_name("SKILL.md")
_INSTRUCTIONS = Path(__file__).with_name("instructions.md")
_MAX_FILE_BYTES = 4 << 20
_INCLUDES_AGENTS = re.compile(r"(?m)^@(?:\./)?AGENTS\.md\s*$")
# It stands before the markers, where it is rewritten unless the user has put in their own.
_OUR_DESCRIPTION = re.compile(r"(?m)^description: Debug Python by looking at real runtime values[^\r\n]*")
_NOT_ON_PATH = "If your shell does not find `lang`, it is "

# From a file's text, empty if there is none, to what it should be.
_Merge = Callable[[str], str]


class FileChange(msgspec.Struct, omit_defaults=True):
    file: str
    action: Literal["created", "updated", "unchanged", "replaced", "skipped"]
    # Why it was skipped.
    message: str | None = None
    # Where the old text of a replaced file is.
    backup: str | None = None


class SetUp(msgspec.Struct):
    clients: list[str]
    dry_run: bool
    files: list[FileChange]
    notes: list[str]


class ClientStatus(msgspec.Struct):
    name: str
    title: str
    detected: str | None
    configuration: str
    server: str
    skill: str
    instructions: str


class ClientList(msgspec.Struct):
    clients: list[ClientStatus]
    instructions: str


def set_up(
    directory: str, names: Collection[str], command: str | None, *, dry_run: bool, force: bool, approve: bool = False
) -> SetUp:
    """With no names, the clients that are in use. With `approve`, they call the tools without asking."""
    folder = project_folder(directory)
    clients = [client for client in CLIENTS if (client.name in names if names else client.evidence(folder))]
    command = command or _own_command()
    args = ["mcp", *_environment_arguments(folder)]
    merges = {client.configuration: _server_merge(client, command, args, approve) for client in clients}
    merges |= dict.fromkeys([client.skill for client in clients] or [SHARED_SKILL], _merge_skill)
    files = [_update(folder, name, merge, dry_run, force) for name, merge in merges.items()]
    # Never forced: starting afresh would drop the project's own instructions.
    entries = filter(None, (server_entry(folder, client) for client in clients))
    in_use = next((str(entry["command"]) for entry in entries if "command" in entry), command)
    merge = partial(_merge_instructions, path=in_use if os.path.isabs(in_use) else None)
    for name in dict.fromkeys(["AGENTS.md", *(_instruction_file(folder, client) for client in clients)]):
        files.append(_update(folder, name, merge, dry_run, force=None))
    changed = {row.file for row in files if row.action not in ("unchanged", "skipped")}
    configured = [client for client in clients if client.configuration in changed]
    notes = [client.advice for client in configured if client.advice]
    if configured and os.path.isabs(command):
        notes.append(f"The server's command is {command}. For files that others share, use `--command lang`.")
    if not clients:
        notes.append("No client was found, so no MCP server was added. Name one, as in `--claude`, or use `--all`.")
    for client in clients:
        if _server_status(folder, client) == "broken":
            notes.append(f"{client.configuration}: the command of `{SERVER_NAME}` does not exist. Correct the entry.")
    return SetUp([client.name for client in clients], dry_run, files, notes)


def list_clients(directory: str) -> ClientList:
    """For each client, whether it is in use and whether its files are up to date."""
    folder = project_folder(directory)
    rows = [
        ClientStatus(
            name=client.name,
            title=client.title,
            detected=client.evidence(folder),
            configuration=client.configuration,
            server=_server_status(folder, client),
            skill=_status(folder / client.skill, _merge_skill),
            instructions=_status(folder / _instruction_file(folder, client), _renew_instructions),
        )
        for client in CLIENTS
    ]
    return ClientList(rows, instructions=_status(folder / "AGENTS.md", _renew_instructions))


def project_folder(directory: str) -> Path:
    if not os.path.isdir(directory):
        raise ProtocolError("no_such_file", f"There is no folder `{directory}`.", "Give the project's top folder.")
    return Path(os.path.realpath(directory))


def _own_command() -> str:
    """`lang` if a client will find this installation by that name, and otherwise its path."""
    own, found = Path(sys.argv[0]).absolute(), shutil.which("lang")
    # A client that is started from the desktop does not have an activated environment's PATH.
    if found and own.resolve() == Path(found).resolve() and not (Path(found).parent.parent / "pyvenv.cfg").exists():
        return "lang"
    return os.path.normpath(own)


def _environment_arguments(folder: Path) -> list[str]:
    """Names the active environment if the server could not find it, for a client that does not pass it on."""
    is_conda_chosen = os.environ.get("CONDA_DEFAULT_ENV") != "base"
    active = os.environ.get("VIRTUAL_ENV") or (os.environ.get("CONDA_PREFIX") if is_conda_chosen else None)
    if not active:
        return []
    with suppress(ProtocolError):  # With no PATH, only an environment of the project's own is found.
        find_interpreter(None, str(folder), {"PATH": "", "HOME": os.path.expanduser("~")})
        return []
    return ["--environment", active]


def _server_merge(client: Client, command: str, args: list[str], approve: bool) -> _Merge:
    settings = {**client.settings, **(client.approval if approve else {})}
    transport = {"type": "stdio"} if client.names_transport else {}

    def merge(text: str) -> str:
        entry = merging.servers_in(text, client.servers_key, is_toml=client.is_toml).get(SERVER_NAME)
        if entry is None:
            server = {**transport, "command": command, "args": [*args, *client.arguments], **settings}
            return (merging.add_to_toml if client.is_toml else merging.add_to_json)(text, client.servers_key, server)
        if not isinstance(entry, dict):
            raise CannotMerge(f"has a `{SERVER_NAME}` that describes no server")
        # An entry that is there may have the user's own arguments and settings, so it only gets those that it lacks.
        lacking = {name: value for name, value in settings.items() if name not in entry}
        if client.arguments and entry.get("args") == ["mcp"] and not client.settings.keys() & entry.keys():
            lacking["args"] = [*args, *client.arguments]
        extend = merging.extend_toml_entry if client.is_toml else merging.add_to_json
        return extend(text, client.servers_key, lacking) if lacking else text

    return merge


def _instruction_file(folder: Path, client: Client) -> str:
    """The client's own, unless that is AGENTS.md under another name or includes it."""
    own = folder / client.instructions
    with suppress(OSError):
        if own.resolve() == (folder / "AGENTS.md").resolve() or _INCLUDES_AGENTS.search(_read(own)):
            return "AGENTS.md"
    return client.instructions


def _merge_skill(text: str) -> str:
    ours = SKILL.read_text(encoding="utf-8")
    if text and merging.BEGIN not in text:
        raise CannotMerge("was not written by `lang ai setup`")
    if not text:
        return ours
    (description,) = _OUR_DESCRIPTION.findall(ours)
    return merging.with_block(_OUR_DESCRIPTION.sub(lambda _: description, text, 1), merging.marked_block(ours))


def _merge_instructions(text: str, path: str | None) -> str:
    """`path` is the command, where plain `lang` would not be found."""
    block = merging.marked_block(_INSTRUCTIONS.read_text(encoding="utf-8"))
    where = f"{_NOT_ON_PATH}`{shlex.quote(path)}`.\n" if path else ""
    return merging.with_block(text, block.replace(merging.END, where + merging.END))


def _renew_instructions(text: str) -> str:
    """With whatever command the text names."""
    named = re.search(rf"{_NOT_ON_PATH}`'?(.*?)'?`\.", text)
    return _merge_instructions(text, named and named[1])


def _update(folder: Path, name: str, merge: _Merge, dry_run: bool, force: bool | None) -> FileChange:
    """`force` is None for a file that may never be replaced."""
    path, row = folder / name, FileChange(name, "unchanged")
    try:
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            return FileChange(name, "skipped", "It leads outside the project through a symbolic link.")
        old = _read(path)
        try:
            new = merge(old)
            row.action = "unchanged" if new == old else "updated" if path.exists() else "created"
        except CannotMerge as problem:
            if not force:
                advice = "Mend it." if force is None else "Mend it, or use --force to replace it and keep a copy."
                return FileChange(name, "skipped", f"It {problem}. {advice}")
            new = merge("")
            copies = (f"{name}.bak{number or ''}" for number in itertools.count())
            row.action, row.backup = "replaced", next(copy for copy in copies if not os.path.lexists(folder / copy))
        if new != old and not dry_run:
            if row.backup:
                shutil.copy2(path, folder / row.backup)  # With its mode, since it may hold secrets.
            write_atomically(path, new.encode(errors="surrogateescape"))
    except (ProtocolError, OSError) as error:
        return FileChange(name, "skipped", str(error))
    return row


def _read(path: Path) -> str:
    if not path.exists():
        return ""
    if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
        raise OSError("It is not a regular file of at most 4 MiB.")
    return path.read_bytes().decode(errors="surrogateescape")


def _status(path: Path, merge: _Merge) -> str:
    try:
        text = _read(path)
        return "current" if merge(text) == text else "outdated" if merging.BEGIN in text else "missing"
    except (CannotMerge, OSError):
        return "unusable"


def server_entry(folder: Path, client: Client) -> Json | None:
    """Our entry in the client's configuration, if there is one that can be read."""
    with suppress(CannotMerge, OSError):
        servers = merging.servers_in(_read(folder / client.configuration), client.servers_key, is_toml=client.is_toml)
        if isinstance(entry := servers.get(SERVER_NAME), dict):
            return entry
    return None


def _server_status(folder: Path, client: Client) -> str:
    entry = server_entry(folder, client)
    if entry is None:
        status = _status(folder / client.configuration, _server_merge(client, "lang", ["mcp"], approve=False))
        return "unusable" if status == "unusable" else "missing"
    command = entry.get("command")
    # Only an absolute path can be judged: a client has its own PATH and variables.
    if isinstance(command, str) and os.path.isabs(command) and not os.path.isfile(command):
        return "broken"
    return "current" if client.settings.keys() <= entry.keys() else "outdated"
