"""Turns a `launch` or `attach` into what to start, refusing what cannot work before any process exists."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from langdebug.dap.adapters.launching.adapter_table import Adapter, choose_adapter, load_adapter
from langdebug.dap.adapters.launching.placeholders import Placeholders
from langdebug.dap.adapters.launching.program_kinds import kind_of_process, kind_of_program
from langdebug.debugger.engine import Surroundings
from langdebug.debugger.system.interpreter import find_interpreter
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.sessions import Attach, Launch
from langdebug.protocol.wire import Json

_ADDRESS = re.compile(r"(?:\[(.+)\]:|([^:]*):)?([0-9]{1,5})")
_TOOL_SECONDS = 5


@dataclass(frozen=True)
class Plan:
    request: Launch | Attach
    name: str
    adapter: Adapter
    # The kind of program, where it is known.
    kind: str | None
    folder: str
    # The adapter's environment. The program's is the `env` placeholder.
    env: dict[str, str]
    # The adapter's executable, or with `connect` the address at which it already listens.
    target: str | tuple[str, int]
    arguments: Json
    values: Placeholders

    @property
    def launches(self) -> bool:
        return isinstance(self.request, Launch)


def make_plan(request: Launch | Attach, surroundings: Surroundings) -> Plan:
    """Chooses the adapter, and works out all that is needed to start it. Raises ProtocolError if it cannot work."""
    folder, env = surroundings.folder_of(request), dict(surroundings.env)
    launch = request if isinstance(request, Launch) else None
    attach = request if isinstance(request, Attach) else None
    program = os.path.normpath(os.path.join(folder, launch.program)) if launch and launch.program else None
    kind = _kind_to_attach(attach) if attach else _kind_to_launch(program)
    name = request.engine or choose_adapter(kind or "python", env) or "debugpy"
    adapter = load_adapter(name, kind, env)
    arguments = adapter.launch if launch else adapter.attach
    if arguments is None:
        hint = f"Give its row a `{request.cmd}` table."
        raise ProtocolError("unsupported", f"The {name} engine cannot `{request.cmd}`.", hint)
    changes = launch.env if launch else {}
    if launch:
        _check_launch(launch, name, adapter, kind)
    address = _parse_address(attach.connect) if attach and attach.connect else None
    awaited = _loopback_address(attach.listen) if attach and attach.listen else None
    target = address or adapter.find_program(env)
    if target is None:
        message = f"The {name} debug adapter is not installed: `{adapter.programs[0]}` was not found."
        raise ProtocolError("no_adapter", message, adapter.install)
    if attach and attach.pid and name == "debugpy" and not shutil.which("gdb", path=env.get("PATH")):
        hint = "Install gdb, or start the program with `python -m debugpy --listen PORT` and attach with `connect`."
        raise ProtocolError("missing_tool", "Attaching to Python before 3.14 needs gdb, which was not found.", hint)
    mappings = [
        {"localRoot": os.path.realpath(os.path.join(folder, local.replace("\0", "?"))), "remoteRoot": remote}
        for local, remote in (attach.path_mappings if attach else {}).items()
    ]
    program_env = {key: value for key, value in (env | changes).items() if value is not None}
    if adapter.language == "python":
        program_env["PYTHONUNBUFFERED"] = "1"
    values: Placeholders = {
        "program": lambda: program,
        "module": lambda: launch and launch.module,
        "args": lambda: launch and launch.args,
        "cwd": lambda: folder,
        "env": lambda: program_env,
        "python": lambda: find_interpreter(launch.python if launch else None, folder, program_env, program),
        "pid": lambda: attach and attach.pid,
        "connect": lambda: address and {"host": address[0], "port": address[1]},
        "listen": lambda: awaited and {"host": awaited[0], "port": awaited[1]},
        "path_mappings": lambda: mappings or None,
        "debugpy": _debugpy_folder,
        "rust_tools": functools.cache(lambda: _rust_tools(folder, env) if kind == "rust" else None),
    }
    # Some adapters add the program's variables to their own, so theirs must lack the ones to unset.
    env = {key: value for key, value in env.items() if key in program_env}
    if attach and attach.pid and name == "debugpy":
        env["PYTHONPATH"] = os.path.join(os.path.dirname(__file__), "injection")
    return Plan(request, name, adapter, kind, folder, env, target, arguments, values)


def _kind_to_launch(program: str | None) -> str | None:
    if program is None:
        return "python"
    if not os.path.exists(program):
        raise ProtocolError("no_such_file", f"There is no file `{program}`.", "Paths start from `cwd`.")
    return kind_of_program(program)


def _kind_to_attach(request: Attach) -> str | None:
    if request.pid is None:
        return "python"
    try:
        os.kill(request.pid, 0)
    except (ProcessLookupError, OverflowError):
        raise ProtocolError("no_such_process", f"There is no process {request.pid}.", "`ps` lists them.") from None
    except PermissionError:
        message = f"Process {request.pid} belongs to another user."
        raise ProtocolError("permission_denied", message, "Run the debugger as that user.") from None
    if request.pid == os.getpid():
        raise ProtocolError("attach_failed", f"Process {request.pid} is the debugger.", "Give the program's id.")
    return kind_of_process(request.pid)


def _check_launch(request: Launch, name: str, adapter: Adapter, kind: str | None) -> None:
    for field in ("record", "sandbox"):
        if getattr(request, field):
            hint = "Only Python programs on the default engine have it."
            raise ProtocolError("unsupported", f"The {name} engine cannot do `{field}`.", hint)
    if request.module and adapter.language != "python":
        raise ProtocolError("bad_request", f"The {name} engine runs no modules.", "Give `program`.")
    if "native" in adapter.runs and kind not in (*adapter.runs, "go"):
        hint = "Compile it with debug information (`cc -g`, `rustc -g`, `cargo build`) and launch the binary."
        raise ProtocolError("launch_failed", f"`{request.program}` is not a binary.", hint)
    if request.tty is True:
        hint = "Give the path of a terminal's device, as the `tty` command prints it."
        raise ProtocolError("unsupported", f"The {name} engine cannot make a terminal.", hint)
    if request.tty and not Path(request.tty).is_char_device():
        hint = "`tty` is a terminal's device, as the `tty` command prints it."
        raise ProtocolError("bad_request", f"`{request.tty}` is not a terminal.", hint)
    texts = [*request.args, *request.env, *filter(None, request.env.values())]
    if any("\0" in text for text in texts) or any(not key or "=" in key for key in request.env):
        message = "An argument or variable contains a null character, or a variable's name is empty or contains `=`."
        raise ProtocolError("bad_request", message, "The operating system cannot pass these to a program.")


def _parse_address(text: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(text.strip())
    if not match or not 0 < int(match[3]) < 1 << 16:
        raise ProtocolError("bad_request", f"`{text[:80]}` is not an address.", "Use `host:port`: `localhost:5678`.")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _loopback_address(text: str) -> tuple[str, int]:
    host, port = _parse_address(text)
    if host not in ("localhost", "127.0.0.1", "::1"):
        hint = "Use `localhost`, and forward the port from a container or another machine, as `ssh -R` does."
        raise ProtocolError("bad_request", f"Anybody who can reach `{host[:80]}` could pose as the program.", hint)
    return host, port


def _debugpy_folder() -> str:
    """Our own copy. It runs by path in any interpreter, so the program's needs none."""
    spec = importlib.util.find_spec("debugpy")
    if spec is None or spec.origin is None:
        raise ProtocolError("no_adapter", "debugpy is not installed beside langdebug.", "Reinstall langdebug.")
    return os.path.dirname(spec.origin)


def _rust_tools(folder: str, env: dict[str, str]) -> str | None:
    """The folder of the toolchain's scripts that show a `Vec` or `String` by its contents."""
    command = ["rustc", "--print", "sysroot"]
    try:
        root = subprocess.check_output(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_TOOL_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    tools = os.path.join(os.fsdecode(root.strip()), "lib", "rustlib", "etc")
    return tools if os.path.isdir(tools) else None
