"""The command line and environment that start a program with the probe inside."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from langdebug.debugger.engine import Surroundings
from langdebug.debugger.system.interpreter import find_interpreter
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.wire import encode
from langdebug.vm.runners import runner_plugins

PROBE_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "probe")
# Every folder whose code runs inside the program on our behalf.
OWN_FOLDERS = (PROBE_FOLDER, os.path.join(os.path.dirname(os.path.dirname(PROBE_FOLDER)), "protocol", "rules"))
# Makes faulthandler write the stacks.
STACK_SIGNAL = PLATFORM.spare_signal()

_GATE = "LANG_VM_TRACE"
_THRESHOLDS = {"depth": ("LANG_VM_WARN_DEPTH", 200), "steps": ("LANG_VM_WARN_STEPS", 1_000_000)}


class ProbeSettings(TypedDict, total=False):
    """What the probe is told before it has a connection. It reads this from its environment."""

    # The base of the paths that it shows.
    folder: str
    # What Python will put first on `sys.path`, which it has not done yet when the probe starts.
    first_path_entry: str
    # Whether child processes get a probe too.
    children: bool
    # By the name of a module under `plugins`, the options for its `install`.
    plugins: dict[str, Mapping[str, object]]
    # The daemon's socket. In the sandbox it is already connected, under `channel_descriptor`.
    channel: str
    channel_descriptor: int
    stack_signal: int


@dataclass
class Invocation:
    """`arguments` follow the interpreter and its flags. `settings` are the probe's, and may be added to."""

    python: str
    arguments: list[str]
    folder: str
    env: dict[str, str]
    settings: ProbeSettings
    script: str | None

    def environment(self) -> dict[str, str]:
        """With what makes Python start the probe, which then removes it."""
        path = [
            os.path.join(PROBE_FOLDER, "boot", "site"),
            *([self.env["PYTHONPATH"]] if "PYTHONPATH" in self.env else []),
        ]
        return {**self.env, "PYTHONPATH": os.pathsep.join(path), "LANG_VM_PROBE": encode(self.settings).decode()}


def prepare(request: Launch, surroundings: Surroundings) -> Invocation:
    """Checks what can be checked without the program's interpreter."""
    texts = [request.program, request.module, request.python, *request.args, *request.env, *request.env.values()]
    if any("\0" in text for text in texts if text) or any(not name or "=" in name for name in request.env):
        hint = "The operating system cannot pass these to a program."
        raise ProtocolError(
            "bad_request", "A NUL character is in a field, or a name in `env` is empty or has `=`.", hint
        )
    folder = surroundings.folder_of(request)
    env = {name: value for name, value in {**surroundings.env, **request.env}.items() if value is not None}
    if request.program is None:
        script, arguments, first_path_entry = None, ["-m", str(request.module)], folder
    else:
        script = _find_script(request.program, folder)
        arguments = ["--", request.program] if request.program.startswith("-") else [request.program]
        first_path_entry = os.path.dirname(os.path.realpath(script)) if os.path.isfile(script) else script
    diagnostics = _diagnostics(env)
    settings: ProbeSettings = {
        "folder": folder,
        "first_path_entry": first_path_entry,
        "children": request.children,
        "plugins": ({"diagnostics": diagnostics} if diagnostics else {}) | runner_plugins(request, folder),
    }
    python = find_interpreter(request.python, folder, env, script)
    return Invocation(python, [*arguments, *request.args], folder, env, settings, script)


def _find_script(program: str, folder: str) -> str:
    path = os.path.join(folder, program)
    if os.path.isfile(path) or os.path.isfile(os.path.join(path, "__main__.py")):
        return path
    parent, name = os.path.split(path)
    hint = f"Paths are relative to {folder}. For a module, use `module` or `-m`."
    if os.path.isdir(parent) and os.access(parent, os.R_OK):
        neighbours = [os.path.join(os.path.dirname(program), each) for each in os.listdir(parent) if each != name]
        hint = suggest(program, neighbours, hint)
    problem = "is a folder with no `__main__.py`" if os.path.isdir(path) else "does not exist"
    raise ProtocolError("no_such_file", f"`{program[:300]}` {problem}.", hint)


def _diagnostics(env: Mapping[str, str]) -> dict[str, int] | None:
    gate = env.get(_GATE, "").strip()
    if gate in ("", "0"):
        return None
    if gate != "1":
        raise ProtocolError("bad_environment", f"{_GATE} is `{gate[:40]}`.", "Set it to 1 for warnings, or to 0.")
    thresholds = {}
    for option, (name, default) in _THRESHOLDS.items():
        text = env.get(name, "").strip() or str(default)
        if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) > 0):
            hint = f"Set it to a whole number from 1 to 999999999, or unset it for {default}."
            raise ProtocolError("bad_environment", f"{name} is `{text[:40]}`.", hint)
        thresholds[option] = int(text)
    return thresholds
