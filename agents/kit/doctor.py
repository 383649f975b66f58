"""`lang doctor`: checks an installation and a project's set-up, and says how to mend each fault."""

import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import msgspec
import trio

from langdebug.agents.kit import installing
from langdebug.agents.kit.clients import CLIENTS, Client
from langdebug.agents.kit.entries import environment_of, needs_activation, own_command
from langdebug.debugger.clients.link import LinkOpener, ungrouped
from langdebug.debugger.system.interpreter import broken_environments, find_interpreter
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

_HANDSHAKE_SECONDS = 20.0
_TRIAL_SECONDS = 20.0
_MEND_ENVIRONMENT = "Make it again. If it has moved, activate it and run `lang ai setup`."
_MEND_INTERPRETER = "Give the project a `.venv` with CPython 3.9 or later. `--python` tries another interpreter."


class Finding(msgspec.Struct, omit_defaults=True):
    what: str
    # A `note` is something that works, but could work better.
    verdict: Literal["ok", "note", "fault"]
    detail: str
    mend: str | None = None


class Diagnosis(msgspec.Struct):
    findings: list[Finding]


async def diagnose(directory: str, python: str | None, open_link: LinkOpener) -> Diagnosis:
    given = installing.project_folder(directory)
    folder = installing.set_up_folder(given) or given
    findings = [] if folder == given else [Finding("project", "ok", str(folder))]
    entries = filter(None, (installing.server_entry(folder, client) for client in CLIENTS))
    named = next((each for each in map(environment_of, entries) if each and os.path.isabs(each)), None)
    # As in the server, an active environment comes before the one that an entry names.
    env = {**({"VIRTUAL_ENV": named} if named else {}), **os.environ}
    for broken in () if python else broken_environments(str(folder), env):
        findings.append(Finding("environment", "fault", f"{broken} has no working interpreter", _MEND_ENVIRONMENT))
    findings += await _try_interpreter(folder, python, env, open_link)
    listed = installing.list_clients(str(folder))
    in_use = [(client, row) for client, row in zip(CLIENTS, listed.clients, strict=True) if row.detected]
    if not in_use:
        findings.append(Finding("clients", "note", "none is in use here", "`lang ai setup --claude` sets one up."))
    handshakes: dict[bytes, Finding] = {}
    for client, row in in_use:
        findings += _check_files(client, row)
        if entry := installing.server_entry(folder, client):
            key = msgspec.json.encode([entry.get(name) for name in ("command", "args", "env", "cwd")])
            handshakes[key] = handshakes.get(key) or await _shake_hands(folder, entry)
            findings += _check_server(client, entry, handshakes[key])
        if client.advice and entry:
            findings.append(Finding(client.name, "note", "only you can allow the server", client.advice))
    return Diagnosis(findings)


async def _try_interpreter(
    folder: Path, python: str | None, env: Mapping[str, str], open_link: LinkOpener
) -> list[Finding]:
    """Debugs and records a program of one line."""
    try:
        found = find_interpreter(python, str(folder), env)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "trial.py").write_text("pass\n")
            async with open_link() as link:
                fields = {"program": "trial.py", "cwd": scratch, "python": found, "timeout": _TRIAL_SECONDS}
                await link.call("launch", **fields, record="trial.jsonl")
                await link.call("continue", timeout=_TRIAL_SECONDS)
            header = msgspec.json.decode(Path(scratch, "trial.jsonl").read_bytes().partition(b"\n")[0])
    except ProtocolError as error:
        return [Finding("interpreter", "fault", error.message, _MEND_INTERPRETER)]
    except OSError as error:
        return [
            Finding("interpreter", "fault", f"a trial run failed: {error}", "Check TMPDIR, and run `lang snapshot`.")
        ]
    interpreter = Finding("interpreter", "ok", f"CPython {header['python']} at {found} can be debugged")
    reason = header.get("recorder_reason")
    if reason is None:
        return [interpreter, Finding("C module", "ok", "it loads in that interpreter")]
    mend = "Install a C compiler and Python's headers, and then langdebug again." if "C module" in reason else None
    return [interpreter, Finding("C module", "note", f"recording is far slower, because {reason}", mend)]


def _check_files(client: Client, row: installing.ClientStatus) -> Iterator[Finding]:
    rerun = f"Run `lang ai setup --{client.name}`."
    mends = {
        "unusable": "Mend its syntax or its markers. `lang ai setup` says what is wrong.",
        "broken": f"Its command or its environment does not exist. {rerun}",
    }
    files = {client.configuration: row.server, client.instructions: row.instructions, client.skill: row.skill}
    if set(files.values()) == {"current"}:
        yield Finding(f"{client.name} files", "ok", ", ".join(files))
    for name, status in files.items():
        if status != "current":
            yield Finding(f"{client.name} files", "fault", f"{name}: {status}", mends.get(status, rerun))


def _check_server(client: Client, entry: Json, handshake: Finding) -> Iterator[Finding]:
    replace_command = f"`lang ai setup --{client.name} --command {shlex.quote(own_command())}`"
    mend = f"Run {replace_command}, or correct the `langdebug` entry in {client.configuration}."
    is_fault = handshake.verdict == "fault"
    yield Finding(f"{client.name} handshake", handshake.verdict, handshake.detail, mend if is_fault else None)
    command = str(entry.get("command"))
    if "/" not in command and (found := shutil.which(command)) and needs_activation(found):
        detail = f"`{command}` is on PATH only while its virtual environment is active"
        yield Finding(f"{client.name} command", "note", detail, f"To start it from the desktop, run {replace_command}.")


async def _shake_hands(folder: Path, entry: Json) -> Finding:
    """Starts the configured command as a client would, with few of this shell's variables."""
    from mcp import ClientSession, StdioServerParameters
    from mcp.client.stdio import stdio_client

    began = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        try:
            given = {name: entry[name] for name in ("command", "args", "env") if name in entry}
            server = StdioServerParameters(**given, cwd=folder / entry.get("cwd", ""))
            with trio.fail_after(_HANDSHAKE_SECONDS), ungrouped():
                async with stdio_client(server, errors) as streams, ClientSession(*streams) as session:
                    await session.initialize()
                    names = [tool.name for tool in (await session.list_tools()).tools]
        except trio.TooSlowError:
            return Finding("", "fault", f"the server did not answer in {_HANDSHAKE_SECONDS:g} s")
        except Exception as error:  # The SDK has many, for a command that is missing, ends or speaks nonsense.
            errors.seek(0)
            said = errors.read().strip().rpartition("\n")[2] or str(error).partition("\n")[0]
            return Finding("", "fault", f"the server did not start: {said[:200]}")
    if "debug" not in names:
        return Finding("", "fault", "the command is another MCP server")
    return Finding("", "ok", f"{len(names)} tools in {time.monotonic() - began:.1f} s")
