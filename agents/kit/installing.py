"""`lang ai setup` and `lang ai list`.

Each file that we manage has a merge function, from its present text to the text that it should have. Setting up writes
the result where it differs, and listing only compares, so the two cannot disagree.
"""

import itertools
import os
import shutil
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

import msgspec

from langdebug.agents.atomic_write import write_atomically
from langdebug.agents.kit import merging
from langdebug.agents.kit.clients import CLIENTS, SHARED_SKILL, Client
from langdebug.agents.kit.merging import SERVER_NAME, CannotMerge
from langdebug.protocol.errors import ProtocolError

SKILL = Path(__file__).with_name("SKILL.md")
_INSTRUCTIONS = Path(__file__).with_name("instructions.md")
_MAX_FILE_BYTES = 4 << 20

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


class ClientList(msgspec.Struct):
    clients: list[ClientStatus]
    instructions: str


def set_up(directory: str, names: Collection[str], command: str | None, *, dry_run: bool, force: bool) -> SetUp:
    """With no names, the clients that are in use."""
    folder = _project_folder(directory)
    clients = [client for client in CLIENTS if (client.name in names if names else client.evidence(folder))]
    command = command or _own_command()
    merges = {client.configuration: _server_merge(client, command) for client in clients}
    merges |= dict.fromkeys([client.skill for client in clients] or [SHARED_SKILL], _merge_skill)
    files = [_update(folder, name, merge, dry_run, force) for name, merge in merges.items()]
    # Never forced: starting afresh would drop the project's own instructions.
    files.append(_update(folder, "AGENTS.md", _merge_instructions, dry_run, force=None))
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
    folder = _project_folder(directory)
    rows = [
        ClientStatus(
            name=client.name,
            title=client.title,
            detected=client.evidence(folder),
            configuration=client.configuration,
            server=_server_status(folder, client),
            skill=_status(folder / client.skill, _merge_skill),
        )
        for client in CLIENTS
    ]
    return ClientList(rows, instructions=_status(folder / "AGENTS.md", _merge_instructions))


def _project_folder(directory: str) -> Path:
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


def _server_merge(client: Client, command: str) -> _Merge:
    server = {**({"type": "stdio"} if client.names_transport else {}), "command": command, "args": ["mcp"]}

    def merge(text: str) -> str:
        # An entry that is there may have the user's own arguments and environment.
        if SERVER_NAME in merging.servers_in(text, client.servers_key, is_toml=client.is_toml):
            return text
        return (merging.add_to_toml if client.is_toml else merging.add_to_json)(text, client.servers_key, server)

    return merge


def _merge_skill(text: str) -> str:
    ours = SKILL.read_text(encoding="utf-8")
    if text and merging.BEGIN not in text:
        raise CannotMerge("was not written by `lang ai setup`")
    return merging.with_block(text, merging.marked_block(ours)) if text else ours


def _merge_instructions(text: str) -> str:
    return merging.with_block(text, merging.marked_block(_INSTRUCTIONS.read_text(encoding="utf-8")))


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


def _server_status(folder: Path, client: Client) -> str:
    try:
        servers = merging.servers_in(_read(folder / client.configuration), client.servers_key, is_toml=client.is_toml)
    except (CannotMerge, OSError):
        return "unusable"
    if SERVER_NAME not in servers:
        return "missing"
    command = servers[SERVER_NAME].get("command") if isinstance(servers[SERVER_NAME], dict) else None
    # Only an absolute path can be judged: a client has its own PATH and variables.
    return (
        "broken" if isinstance(command, str) and os.path.isabs(command) and not os.path.isfile(command) else "current"
    )
