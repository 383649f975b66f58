"""An entry of launch.json, with debugpy's keys, and the request that opens its session."""

import os
import shlex
from typing import Any, Literal

import msgspec

from langdebug.dap.messages.envelope import Body
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.sessions import Attach, Launch, Replay
from langdebug.protocol.rules.command_lines import is_python

# A person may take a while to start the program that is to connect.
_LISTENING_SECONDS = 3600


class Listener(Body):
    port: int | str
    host: str = "127.0.0.1"

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class PathMapping(Body):
    local_root: str
    remote_root: str


class Configuration(Body):
    program: str | None = None
    module: str | None = None
    code: str | list[str] | None = None
    args: list[str] | str = ""
    cwd: str | None = None
    env: dict[str, str | None] | list[None] | None = None
    env_file: str | None = None
    join_search_paths: bool = False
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
    position: int | None = None
    sandbox: bool | dict[str, Any] = False
    engine: str | None = None
    session: str | None = None
    process_id: int | str | None = None
    connect: Listener | None = None
    listen: Listener | None = None
    # The older form of `connect`.
    host: str = "127.0.0.1"
    port: int | str | None = None
    django: bool = False
    path_mappings: list[PathMapping] = msgspec.field(default_factory=list)
    # The older form of one mapping.
    local_root: str | None = None
    remote_root: str | None = None

    @property
    def trace_file(self) -> str | None:
        """Other adapters take `"trace": true` to mean their own log."""
        return self.trace if isinstance(self.trace, str) and self.trace else None

    @property
    def is_remote(self) -> bool:
        return (self.connect, self.listen, self.port) != (None, None, None)

    @property
    def restarts_by_exiting(self) -> bool:
        """The reloaders of Django and Flask ask for a new process with an exit status of 3."""
        return self.django or self.module == "flask"

    @property
    def script(self) -> str | None:
        """`program` as a path that holds from any folder, unless it is a command such as `uv run app.py`."""
        is_file = self.program and not self.cwd and (os.path.lexists(self.program) or os.path.isabs(self.program))
        return os.path.abspath(self.program) if self.program and is_file else self.program

    @property
    def folder(self) -> str:
        """As with debugpy, a program with no `cwd` starts in its own folder."""
        script = self.script or ""
        return os.path.abspath(self.cwd or (os.path.dirname(script) if os.path.isabs(script) else ""))


def launch_request(configuration: Configuration, scratch_trace: str, env: dict[str, str | None]) -> Launch | Replay:
    """`scratch_trace` is where `"record": true` writes. The daemon checks the options of `record` and `sandbox`."""
    given = configuration
    if sum(map(bool, (given.program, given.module, given.code, given.trace_file))) != 1:
        hint = 'For example `"program": "${file}"`.'
        raise ProtocolError(
            "bad_request", "`launch` needs exactly one of `program`, `module`, `code` and `trace`.", hint
        )
    if given.trace_file:
        return Replay(trace=given.trace_file, cwd=given.cwd or None)
    record: Any = scratch_trace if given.record is True else given.record or None
    if isinstance(record, str):  # The same configuration is run again and again.
        record = {"path": record, "overwrite": True}
    sandbox: Any = given.sandbox or False
    python, program, module, args = _command_line(given)
    return Launch(
        program=program,
        module=module,
        python=python,
        engine=given.engine or None,
        record=record,
        sandbox=sandbox,
        args=args,
        cwd=given.folder,
        env=env,
        children=given.sub_process,
    )


def attach_request(configuration: Configuration) -> Attach | None:
    """None for a session to join."""
    given, pid = configuration, configuration.process_id
    listener = given.connect or (None if given.port is None else Listener(given.port, given.host))
    ways = 3 - (pid, listener, given.listen).count(None)
    if not ways:
        if configuration.session is not None:
            return None
        hint = 'For example `"session": "s1"`; `lang sessions` lists them.'
        raise ProtocolError("bad_request", "`attach` needs `processId`, `connect`, `listen` or `session`.", hint)
    if ways > 1:
        message = "`attach` has more than one of `processId`, `connect` and `listen`."
        raise ProtocolError("bad_request", message, "Give one of them.")
    if isinstance(pid, str):
        if not (pid.isascii() and pid.isdigit() and len(pid) < 16):
            raise ProtocolError("bad_request", f"`processId` is `{pid[:80]}`, not a number.", "`ps` lists processes.")
        pid = int(pid)
    mappings = {given.local_root: given.remote_root} if given.local_root and given.remote_root else {}
    return Attach(
        pid=pid,
        connect=listener.address if listener else None,
        listen=given.listen.address if given.listen else None,
        timeout=_LISTENING_SECONDS,
        path_mappings=mappings | {each.local_root: each.remote_root for each in configuration.path_mappings},
        cwd=configuration.folder,
        engine=configuration.engine,
    )


def _command_line(given: Configuration) -> tuple[str | None, str | None, str | None, list[str]]:
    """The `python`, `program`, `module` and `args` of a launch. As a list, `python` is the start of a command line."""
    python = given.python or given.python_path
    first, *options = [python] if isinstance(python, str) else python or [""]
    options += given.python_args
    if not options and not given.code:
        return first or None, given.script or None, given.module or None, _split(given.args)
    if given.engine not in (None, "", "python"):
        message = f"The {given.engine} engine takes neither `code` nor options for the interpreter."
        raise ProtocolError("unsupported", message, "Leave `engine` out.")
    code = given.code if isinstance(given.code, str) else "\n".join(given.code or ())
    target = ["-c", code] if code else ["-m", given.module] if given.module else [given.script or ""]
    args = [*options, *target, *_split(given.args)]
    is_wrapper = isinstance(python, list) and len(python) > 1 and not is_python(first)
    return (None, first, None, args) if is_wrapper else (first or None, "python", None, args)


def _split(args: list[str] | str) -> list[str]:
    try:
        return shlex.split(args) if isinstance(args, str) else args
    except ValueError as error:
        raise ProtocolError("bad_request", f"`args` cannot be split: {error}.", "Give a list of strings.") from None
