"""`lang ai setup` and `lang ai list`.

Each file that we manage has a merge function, from its present text to the text that it should have. Setting up writes
the result where it differs, and listing only compares, so the two cannot disagree.
"""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from langdebug.agents.atomic_write import write_atomically
from langdebug.agents.kit import merging
from langdebug.agents.kit.clients import CLIENTS, SHARED_SKILL, Client
from langdebug.agents.kit.entries import Wanted, environment_to_name, missing_path, own_command, with_entry
from langdebug.agents.kit.merging import SERVER_NAME, CannotMerge
from langdebug.debugger.system.interpreter import project_folders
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
    wanted = Wanted(command or own_command(), command is not None, environment_to_name(folder), approve)
    above = set_up_folder(folder)
    merges: dict[str, _Merge] = {client.configuration: partial(with_entry, client, wanted) for client in clients}
    merges |= dict.fromkeys([client.skill for client in clients] or [SHARED_SKILL], _merge_skill)
    files = [_update(folder, name, merge, dry_run, force) for name, merge in merges.items()]
    # Never forced: starting afresh would drop the project's own instructions.
    entries = filter(None, (server_entry(folder, client) for client in clients))
    in_use = next((str(entry["command"]) for entry in entries if "command" in entry), wanted.command)
    merge = partial(_merge_instructions, path=in_use if os.path.isabs(in_use) else None)
    for name in dict.fromkeys(["AGENTS.md", *(_instruction_file(folder, client) for client in clients)]):
        files.append(_update(folder, name, merge, dry_run, force=None))
    changed = {row.file for row in files if row.action not in ("unchanged", "skipped")}
    configured = [client for client in clients if client.configuration in changed]
    notes = [client.advice for client in configured if client.advice]
    if configured and os.path.isabs(in_use):
        notes.append(f"The server's command is {in_use}. For files that others share, use `--command lang`.")
    if not clients:
        notes.append("No client was found, so no MCP server was added. Name one, as in `--claude`, or use `--all`.")
    if above not in (None, folder):
        notes.append(f"{above} is set up too. A client that is started there reads that folder's files.")
    for client in () if dry_run else clients:
        entry = server_entry(folder, client) or {}
        if gone := missing_path(entry):
            notes.append(f"{client.configuration}: {gone} does not exist. Correct the entry, or give `--command`.")
        elif entry and wanted.is_named and entry.get("command") != wanted.command:
            notes.append(f"{client.configuration}: the command was kept, as its arguments do not start with `mcp`.")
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


def set_up_folder(folder: Path) -> Path | None:
    """The nearest folder, from this one up to the project's top, that has been set up."""
    folders = map(Path, project_folders(str(folder)))
    return next((each for each in folders if any(server_entry(each, client) for client in CLIENTS)), None)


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
        status = _status(folder / client.configuration, partial(with_entry, client, Wanted("lang")))
        return "unusable" if status == "unusable" else "missing"
    if missing_path(entry):
        return "broken"
    return "current" if client.settings.keys() <= entry.keys() else "outdated"
