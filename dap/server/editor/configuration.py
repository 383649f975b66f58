"""An entry of launch.json, with debugpy's keys, and the request that opens its session."""

import os
import shlex
from typing import Any, Literal

import msgspec

from langdebug.dap.messages.envelope import Body
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.sessions import Attach, Launch, Replay


class Listener(Body):
    port: int | str
    host: str = "127.0.0.1"


class PathMapping(Body):
    local_root: str
    remote_root: str


class Configuration(Body):
    program: str | None = None
    module: str | None = None
    args: list[str] | str = ""
    cwd: str | None = None
    env: dict[str, str | None] | list[None] | None = None
    env_file: str | None = None
    python: str | list[str] | None = None
    python_path: str | None = None
    python_args: list[str] = msgspec.field(default_factory=list)
    stop_on_entry: bool | None = None
    just_my_code: bool = True
    sub_process: bool = True
    console: Literal["internalConsole", "integratedTerminal", "externalTerminal"] = "internalConsole"
    no_debug: bool = False
    record: bool | str | dict[str, Any] = False
    trace: str | bool | None = None
    sandbox: bool | dict[str, Any] = False
    engine: str | None = None
    session: str | None = None
    process_id: int | str | None = None
    connect: Listener | None = None
    path_mappings: list[PathMapping] = msgspec.field(default_factory=list)

    @property
    def trace_file(self) -> str | None:
        """Other adapters take `"trace": true` to mean their own log."""
        return self.trace if isinstance(self.trace, str) and self.trace else None

    @property
    def folder(self) -> str:
        """As with debugpy, a program with no `cwd` starts in its own folder."""
        return os.path.abspath(self.cwd or (os.path.dirname(self.program) if self.program else ""))


def launch_request(configuration: Configuration, scratch_trace: str, terminal_env: dict[str, str]) -> Launch | Replay:
    """`scratch_trace` is where `"record": true` writes. The daemon checks the options of `record` and `sandbox`."""
    given = configuration
    if sum(map(bool, (given.program, given.module, given.trace_file))) != 1:
        hint = 'For example `"program": "${file}"`.'
        raise ProtocolError("bad_request", "`launch` needs exactly one of `program`, `module` and `trace`.", hint)
    if given.trace_file:
        return Replay(trace=given.trace_file, cwd=given.cwd or None)
    record: Any = scratch_trace if given.record is True else given.record or None
    if isinstance(record, str):  # The same configuration is run again and again.
        record = {"path": record, "overwrite": True}
    env = given.env if isinstance(given.env, dict) else {}
    sandbox: Any = given.sandbox or False
    return Launch(
        program=(given.program if given.cwd else os.path.abspath(given.program)) if given.program else None,
        module=given.module or None,
        python=_interpreter(given) or None,
        engine=given.engine or None,
        record=record,
        sandbox=sandbox,
        args=_split(given.args),
        cwd=given.folder,
        env={**terminal_env, **_read_env_file(given), **env},
        children=given.sub_process,
    )


def attach_request(configuration: Configuration) -> Attach | None:
    """None for a session to join."""
    pid, listener = configuration.process_id, configuration.connect
    if pid is None and listener is None:
        if configuration.session is not None:
            return None
        hint = 'For example `"session": "s1"`; `lang sessions` lists them.'
        raise ProtocolError("bad_request", "`attach` needs `processId`, `connect` or `session`.", hint)
    if pid is not None and listener is not None:
        raise ProtocolError("bad_request", "`attach` has both `processId` and `connect`.", "Give one of them.")
    if isinstance(pid, str):
        if not (pid.isascii() and pid.isdigit() and len(pid) < 16):
            raise ProtocolError("bad_request", f"`processId` is `{pid[:80]}`, not a number.", "`ps` lists processes.")
        pid = int(pid)
    return Attach(
        pid=pid,
        connect=f"{listener.host}:{listener.port}" if listener else None,
        path_mappings={each.local_root: each.remote_root for each in configuration.path_mappings},
        cwd=configuration.folder,
        engine=configuration.engine,
    )


def _interpreter(configuration: Configuration) -> str | None:
    python = configuration.python or configuration.python_path
    command = [python] if isinstance(python, str) else python or []
    if len(command) > 1 or configuration.python_args:
        hint = "Most options have a variable that `env` can set, such as PYTHONWARNINGS for -W."
        raise ProtocolError("unsupported", "Options for the interpreter (`pythonArgs`) cannot be given.", hint)
    return next(iter(command), None)


def _split(args: list[str] | str) -> list[str]:
    try:
        return shlex.split(args) if isinstance(args, str) else args
    except ValueError as error:
        raise ProtocolError("bad_request", f"`args` cannot be split: {error}.", "Give a list of strings.") from None


def _read_env_file(configuration: Configuration) -> dict[str, str]:
    if not configuration.env_file:
        return {}
    from dotenv import dotenv_values

    path = os.path.join(configuration.folder, configuration.env_file)
    try:
        with open(path, encoding="utf-8-sig") as file:
            pairs = [pair for pair in dotenv_values(stream=file).items() if pair[1] is not None]
        # The program gets the file's own bytes, whatever this process's locale can spell.
        return {os.fsdecode(name.encode()): os.fsdecode(str(value).encode()) for name, value in pairs}
    except (OSError, ValueError) as error:
        message = f"`envFile` cannot be read: {error}."
        raise ProtocolError("no_such_file", message, "It is a UTF-8 file of NAME=value lines.") from None
