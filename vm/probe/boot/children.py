"""Takes the probe into child processes: across `fork`, and into the Python programs that this one starts."""

from __future__ import annotations

import os
import sys

from langdebug.protocol.rules.command_lines import (
    PREFIXES,
    SHELLS,
    TASK_RUNNERS,
    PythonCommand,
    is_python,
    path_with_probe,
    shebang_of,
)

from ..cpython.c_api import process_environment
from ..program.files import PROBE_FOLDER
from .json_text import encode_exactly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ..message_types import Json, Settings
    from ..probe import Probe
    from .hooks import Hooks
    from .replacements import Replacements

_SITE_FOLDER = PROBE_FOLDER + "boot/site"
_OUR_VARIABLES = ("PYTHONPATH", "LANG_VM_PROBE")
_SHELL_PUNCTUATION = dict.fromkeys(map(ord, "\"'`;|&()<>="), " ")
_MOST_WORDS = 200
_ENVIRONMENT_ARGUMENT = 5


def follow_forks(probe: Probe) -> None:
    def in_parent() -> None:
        # Python counts threads for its warning after this hook, so the listener starts when the call is over.
        caller = sys._getframe().f_back
        if probe.is_copying:
            return
        if caller is None or not probe.outbox.is_connected or probe.run.is_debugger_running():
            probe.listener.start()
        else:
            probe.planner.source.after_call(caller, probe.listener.start)

    def in_child() -> None:
        if probe.is_copying:
            return
        probe.restart_in_child()
        if "multiprocessing.process" in sys.modules:
            catch_worker_exceptions(probe.hooks)

    os.register_at_fork(before=probe.listener.stop, after_in_parent=in_parent, after_in_child=in_child)


def catch_worker_exceptions(hooks: Hooks) -> None:
    """`multiprocessing` catches what a process's target raises, and only prints it."""
    traceback = _real_module("traceback")
    print_exc = traceback.print_exc
    if print_exc.__code__.co_filename.startswith(PROBE_FOLDER):
        return

    def print_and_stop(*args: Any, **kwargs: Any) -> None:
        caller, error = sys._getframe(1), sys.exc_info()[1]
        if error is not None and caller.f_globals.get("__name__") == "multiprocessing.process":
            hooks.post_mortem(error)
        print_exc(*args, **kwargs)

    hooks.replacements.replace(traceback, "print_exc", print_and_stop)


def follow_programs(settings: Settings, replacements: Replacements, tell: Callable[[Json], None]) -> None:
    """Gives our variables to each child that is Python or may start it. Its probe removes them again.

    `settings` are those that the children are to get. `tell` sends an event to the daemon.
    """
    real_os: Any = sys.modules["os"]
    settings_text = encode_exactly(settings)

    def variables_for(programs: Iterable[Any], arguments: Any, environment: dict[str, str]) -> dict[str, str]:
        """What to add to a child's environment. Nothing for one that is to be left alone."""
        words = [os.fsdecode(each) for each in arguments]
        search_path = environment.get("PATH", os.defpath)
        program = next(filter(os.path.isfile, map(os.fsdecode, programs)), None) or _find(words[0], search_path)
        if "LANG_VM_PROBE" in environment:  # The program is a debugger too.
            return {}
        if is_python(program) or program == sys.executable:
            flag = PythonCommand(words[1:]).shutting_flag
            if flag:  # It would ignore the variables, and so not remove them.
                command = " ".join([os.path.basename(program), *words[1:]])
                tell({"event": "unfollowed", "process": {"command": command, "why": f"it was started with {flag}"}})
                return {}
        elif _may_start_python(program, words[1:], search_path):
            tell({"event": "unfollowed", "process": None})
        else:
            return {}
        return {"PYTHONPATH": path_with_probe(_SITE_FOLDER, environment), "LANG_VM_PROBE": settings_text}

    def with_probe(programs: Iterable[Any], arguments: Any, environment: Any) -> dict[str, str] | None:
        """The whole environment, or None for a child that is to be left alone."""
        try:
            if environment is None:
                environment = process_environment() or real_os.environ
            if type(environment) in (list, tuple):
                environment = dict(os.fsdecode(each).split("=", 1) for each in environment)
            given = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
            added = variables_for(programs, arguments, given)
        except (TypeError, ValueError, AttributeError, IndexError):  # The real function will say what is wrong.
            return None
        return {**given, **added} if added else None

    native = _real_module("_posixsubprocess")
    real_fork_exec, real_execv, real_execve = native.fork_exec, real_os.execv, real_os.execve
    real_system = real_os.system

    def fork_exec(*args: Any) -> Any:
        if len(args) > _ENVIRONMENT_ARGUMENT:
            changed = with_probe(args[1], args[0], args[_ENVIRONMENT_ARGUMENT])
            if changed is not None and args[_ENVIRONMENT_ARGUMENT] is None and any(map(callable, args)):
                # That is a `preexec_fn`, which may set variables for the child to inherit.
                args = tuple(_then_putting(each, changed) if callable(each) else each for each in args)
            elif changed is not None:
                pairs = [os.fsencode(f"{name}={value}") for name, value in changed.items()]
                args = (*args[:_ENVIRONMENT_ARGUMENT], pairs, *args[_ENVIRONMENT_ARGUMENT + 1 :])
        return real_fork_exec(*args)

    def execv(path: Any, argv: Any, /) -> Any:
        changed = with_probe([path], argv, None)
        return real_execv(path, argv) if changed is None else real_execve(path, argv, changed)

    def system(command: Any) -> Any:
        """The variables go into the text, because the environment is shared with the other threads."""
        changed = with_probe(["/bin/sh"], ["sh", "-c", command], None)
        if changed is None:
            return real_system(command)
        exports = " ".join(f"{name}={_quoted(changed[name])}" for name in _OUR_VARIABLES)
        return real_system(f"export {exports}; {os.fsdecode(command)}")

    def passing_environment(real: Callable[..., Any]) -> Callable[..., Any]:
        def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
            return real(path, argv, with_probe([path], argv, env) or env, **options)

        return start

    replacements.replace(native, "fork_exec", fork_exec)
    if getattr(sys.modules.get("subprocess"), "_fork_exec", None) is real_fork_exec:
        replacements.replace(sys.modules["subprocess"], "_fork_exec", fork_exec)
    replacements.replace(real_os, "execv", execv)
    replacements.replace(real_os, "system", system)
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        if hasattr(real_os, name):
            replacements.replace(real_os, name, passing_environment(getattr(real_os, name)))
    if real_execve in real_os.supports_fd:
        real_os.supports_fd.add(real_os.execve)


def _then_putting(prepare: Callable[[], object], environment: dict[str, str]) -> Callable[[], None]:
    def prepare_and_put() -> None:
        prepare()
        for name in _OUR_VARIABLES:
            os.putenv(name, environment[name])

    return prepare_and_put


def _real_module(name: str) -> Any:
    """The program's own instance of a standard module."""
    return sys.modules["_frozen_importlib"]._gcd_import(name)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _find(name: str, search_path: str) -> str:
    paths = () if "/" in name else (os.path.join(folder, name) for folder in search_path.split(os.pathsep))
    return next(filter(os.path.isfile, paths), name)


def _may_start_python(program: str, arguments: list[str], search_path: str) -> bool:
    """A child such as `env` or `sh -c ls` is left alone, so that it sees the very environment that it would have."""
    name = os.path.basename(program)
    if name not in SHELLS and name not in PREFIXES:
        return name in TASK_RUNNERS or is_python(name) or bool(shebang_of(program))
    is_command_given = any(each[:1] == "-" and "c" in each for each in arguments)
    if name in SHELLS and not is_command_given:
        return True
    for word in " ".join(arguments).translate(_SHELL_PUNCTUATION).split()[:_MOST_WORDS]:
        # A variable may hold anything, and so may a file that the shell reads.
        if word[0] == "$" or word in (".", "source") or word.endswith((".py", ".sh")):
            return True
        if word not in PREFIXES and _may_start_python(_find(word, search_path), [], search_path):
            return True
    return False
