"""Works out what a launch's `program` and `args` mean, as a shell would, but with the project's environment in reach.

The outcome is one of two kinds. Either we start Python ourselves, for a script, a module, a console script or a
`python …` line. Or we start a wrapper, such as `make` or `./run.sh`, and the probe gets into each Python under it.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from langdebug.debugger.system.interpreter import find_interpreter, is_executable, is_virtual_environment
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.rules.cells import SUFFIX
from langdebug.protocol.rules.command_lines import (
    PREFIXES,
    SHELLS,
    TASK_RUNNERS,
    PythonCommand,
    is_python,
    read_start,
    shebang_of,
)
from langdebug.vm.launch.notebooks import START, batch_arguments

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_SHELL_OPERATOR = re.compile(r"[|&;<>`]+|\$\(")
# `shlex` takes quadratic time over a long word.
_LONGEST_LINE = 1 << 16


@dataclass
class Command:
    """`arguments` follow the interpreter or, if `is_wrapper`, are the whole command line."""

    # Under a wrapper this is only the project's interpreter, in which places are looked up.
    python: str
    arguments: list[str]
    is_wrapper: bool = False
    # What stood before the command as `NAME=value`.
    variables: dict[str, str] = field(default_factory=dict)
    # For a notebook or a kernel: the notebook's real path, and the module without which it cannot start.
    notebook: str | None = None
    needs: str | None = None


def is_launcher(program: str) -> bool:
    """Whether a binary of this name is there to run other programs, and is not itself the one to debug."""
    return is_python(program) or os.path.basename(program) in (*SHELLS, *PREFIXES, *TASK_RUNNERS)


def resolve(request: Launch, folder: str, env: Mapping[str, str]) -> Command:
    """`folder` and `env` are the program's."""
    if request.program is None:
        return Command(find_interpreter(request.python, folder, env), ["-m", str(request.module), *request.args])
    if request.kernel is not None:
        path = os.path.realpath(os.path.join(folder, request.program))
        arguments = [START, "kernel", path, request.kernel, *request.args]
        return Command(find_interpreter(request.python, folder, env), arguments, notebook=path, needs="ipykernel")
    words = [*_words_of(request.program, folder), *request.args]
    variables: dict[str, str] = {}
    while len(words) > 1 and _ASSIGNMENT.match(words[0]) and not is_program(os.path.join(folder, words[0])):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    command = _command_of(words, request.python, folder, {**env, **variables})
    if command is None:
        raise missing_program(words[0] if len(words) == len(request.args) + 1 else request.program, folder)
    if words[0] != request.program:
        _refuse_shell_syntax(request.program)
    command.variables = variables
    return command


def _words_of(program: str, folder: str) -> list[str]:
    """A whole command line may be given as the program. It is split at spaces, and no shell ever sees it."""
    if len(program) > _LONGEST_LINE or os.path.lexists(os.path.join(folder, program)):
        return [program]
    try:
        return shlex.split(program) or [program]
    except ValueError:
        return [program]


def _refuse_shell_syntax(line: str) -> None:
    """The program would get it as arguments, and so do something else than was meant."""
    if operator := _SHELL_OPERATOR.search(_QUOTED.sub("_", line)):
        hint = f"For a shell, give {shlex.join(['sh', '-c', line[:300]])}. To pass it on as text, quote it."
        raise ProtocolError("bad_request", f"The command has `{operator[0]}`, and no shell reads it.", hint)


def is_program(path: str) -> bool:
    """Whether Python could be given this path to run."""
    return os.path.isfile(path) or os.path.isfile(os.path.join(path, "__main__.py"))


def _command_of(words: list[str], python: str | None, folder: str, env: Mapping[str, str]) -> Command | None:
    name, *args = words
    path = os.path.join(folder, name)
    is_local = is_program(path)
    if not is_local:
        if name.startswith("-") or name in ("python", "python3"):
            arguments = words if name.startswith("-") else args
            script = PythonCommand(arguments).script
            return Command(find_interpreter(python, folder, env, script and os.path.join(folder, script)), arguments)
        found = None if "/" in name else shutil.which(name, path=_search_path(python, folder, env))
        if found is None:
            return None
        name = path = os.path.abspath(found)
    if name.endswith(SUFFIX):
        arguments = batch_arguments(name, args, folder)
        return Command(find_interpreter(python, folder, env, path), arguments, notebook=arguments[2], needs="IPython")
    if is_python(name) and is_executable(path):
        return Command(os.path.abspath(path), args)
    project_python = find_interpreter(python, folder, env, path if is_local else None)
    script_words = ["--", name, *args] if name.startswith("-") else [name, *args]
    shebang = shebang_of(path)
    if shebang and is_python(shebang[0]) and python is None and _is_installed(path, shebang[0], is_local):
        own = Command(shebang[0], [*shebang[1:], *script_words])
    elif any(map(is_python, shebang)) or (is_local and _is_python_source(name, shebang, path)):
        own = Command(project_python, script_words)
    else:
        runner = [] if is_executable(path) and (shebang or not name.endswith(".sh")) else shebang or ["/bin/sh"]
        return Command(project_python, [*runner, path, *args], is_wrapper=True)
    is_tool = PythonCommand(own.arguments).is_tool and not name.endswith(".py")
    return Command(project_python, [own.python, *own.arguments], is_wrapper=True) if is_tool else own


def _search_path(python: str | None, folder: str, env: Mapping[str, str]) -> str:
    """The project's console scripts come first, whether or not its environment is active."""
    scripts = os.path.dirname(find_interpreter(python, folder, env))
    path = env.get("PATH", os.defpath)
    return os.pathsep.join([scripts, path]) if python or is_virtual_environment(os.path.dirname(scripts)) else path


def _is_installed(script: str, interpreter: str, is_local: bool) -> bool:
    """A project's own script that says `#!/usr/bin/python3` still needs the project's packages."""
    scripts = os.path.dirname(interpreter)
    is_beside = os.path.realpath(scripts) == os.path.dirname(os.path.realpath(script))
    is_in_environment = is_virtual_environment(os.path.dirname(scripts)) and not script.endswith(".py")
    return is_executable(interpreter) and (not is_local or is_beside or is_in_environment)


def _is_python_source(name: str, shebang: list[str], path: str) -> bool:
    """For a file of the project whose `#!` line, if it has one, does not name Python."""
    if shebang:  # `./app.py` leaves the choice to that line, which may say `uv run`.
        return name.endswith(".py") and not ("/" in name and is_executable(path))
    return not name.endswith(".sh") and not (is_launcher(name) and b"\0" in read_start(path, 16))


def missing_program(program: str, folder: str) -> ProtocolError:
    """The error for a script or a command that is not there."""
    path = os.path.join(folder, program)
    parent, name = os.path.split(path)
    hint = f"Paths are relative to {folder}. For a module, use `module` or `-m`. For shell syntax, use `sh -c`."
    if os.path.isdir(parent) and os.access(parent, os.R_OK):
        neighbours = [os.path.join(os.path.dirname(program), each) for each in os.listdir(parent) if each != name]
        hint = suggest(program, neighbours, hint)
    if os.path.isdir(path):
        problem = "is a folder with no `__main__.py`"
    else:
        problem = (
            "does not exist"
            if "/" in program or program.endswith((".py", SUFFIX))
            else "is neither a file nor a command"
        )
    return ProtocolError("no_such_file", f"`{program[:300]}` {problem}.", hint)
