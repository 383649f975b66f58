"""The command line and environment that start a program with the probe inside."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from langdebug.debugger.engine import Surroundings
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.rules.command_lines import PythonCommand
from langdebug.vm.launch.command import is_program, missing_program, resolve
from langdebug.vm.launch.probe_entry import SITE_FOLDER, with_probe
from langdebug.vm.launch.shims import write_shims
from langdebug.vm.project_settings import summaries_of

# Makes faulthandler write the stacks.
STACK_SIGNAL = PLATFORM.spare_signal()

_GATE = "LANG_VM_TRACE"
_THRESHOLDS = {"depth": ("LANG_VM_WARN_DEPTH", 200), "steps": ("LANG_VM_WARN_STEPS", 1_000_000)}


class ProbeSettings(TypedDict, total=False):
    """What the probe is told before it has a connection. It reads this from its environment.

    `Settings` in `probe/message_types.py` explains the fields that are not explained here.
    """

    # The base of the paths that it shows.
    folder: str
    # What Python will put first on `sys.path`, which it has not done yet when the probe starts.
    first_path_entry: str
    notebook: str
    # Whether child processes get a probe too.
    children: bool
    # By the name of a module under `plugins`, the options for its `install`.
    plugins: dict[str, Mapping[str, object]]
    # The daemon's socket. In the sandbox it is already connected, under `channel_descriptor`.
    channel: str
    channel_descriptor: int
    stack_signal: int
    summaries: dict[str, str]
    is_wrapped: bool
    is_scout: bool
    test_checkpoints: bool
    shims: str
    testing: Mapping[str, object]


@dataclass
class Invocation:
    """`arguments` follow the interpreter or, if `is_wrapper`, are the whole command. `settings` may be added to."""

    python: str
    arguments: list[str]
    folder: str
    env: dict[str, str]
    settings: ProbeSettings
    is_wrapper: bool = False
    # A module without which a notebook or a kernel cannot start.
    needs: str | None = None

    def command(self, *python_options: str) -> list[str]:
        return self.arguments if self.is_wrapper else [self.python, *python_options, *self.arguments]

    def settings_text(self) -> str:
        return json.dumps(self.settings)  # Unlike `encode`, it keeps a path that is not UTF-8 as it is.

    def environment(self) -> dict[str, str]:
        return with_probe(self.env, self.settings_text())

    def add_shims(self, scratch: str) -> None:
        """For a wrapper, which may replace PYTHONPATH. `scratch` is a private folder that lasts as long as the run."""
        if shims := write_shims(self.arguments, self.folder, self.env, SITE_FOLDER, scratch):
            self.settings["shims"] = shims
            self.env["PATH"] = os.pathsep.join([shims, self.env.get("PATH", os.defpath)])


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
    command = resolve(request, folder, env)
    env |= command.variables
    diagnostics = _diagnostics(env)
    settings: ProbeSettings = {
        "folder": folder,
        "children": request.children,
        "summaries": summaries_of(folder),
        "plugins": {"diagnostics": diagnostics} if diagnostics else {},
    }
    testing = {"calls": request.test_calls, "notes": request.test_notes}
    if command.is_wrapper:
        settings |= {"is_wrapped": True, "testing": testing}
        if request.python is not None:
            env["PATH"] = os.pathsep.join([os.path.dirname(command.python), env.get("PATH", os.defpath)])
    elif command.notebook is not None:
        settings |= {"notebook": command.notebook, "first_path_entry": os.path.dirname(command.notebook)}
        settings["plugins"]["notebook"] = {}
    else:
        line = PythonCommand(command.arguments)
        settings["first_path_entry"] = _first_path_entry(line, folder)
        if runner := line.test_runner(folder):
            settings["plugins"]["testing.arrival"] = {"runner": runner, **testing}
    return Invocation(command.python, command.arguments, folder, env, settings, command.is_wrapper, command.needs)


def _first_path_entry(line: PythonCommand, folder: str) -> str:
    """Refuses a command line that cannot be debugged."""
    if line.shutting_flag:
        message = f"With {line.shutting_flag}, Python does not load the debugger."
        raise ProtocolError(
            "no_interpreter", message, "Leave that option out. `-P` and `-s` do much of what `-I` does."
        )
    if line.script is None:
        return folder
    path = os.path.join(folder, line.script)
    if not is_program(path):
        raise missing_program(line.script, folder)
    is_archive = line.script.endswith((".pyz", ".zip"))
    return os.path.dirname(os.path.realpath(path)) if os.path.isfile(path) and not is_archive else path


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
