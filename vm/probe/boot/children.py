"""Takes the probe into child processes: across `fork`, and into the Python programs that this one starts."""

from __future__ import annotations

import os
import sys

from ..program.files import PROBE_FOLDER
from .channel import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ..message_types import Settings
    from ..probe import Probe
    from .hooks import Hooks

_SITE_FOLDER = os.fsencode(PROBE_FOLDER + "boot/site")
_SHELLS = (b"sh", b"bash", b"dash", b"zsh", b"env", b"uv", b"timeout", b"nice", b"nohup")
_ENVIRONMENT_ARGUMENT = 5


def follow_forks(probe: Probe) -> None:
    def in_parent() -> None:
        # Python counts threads for its warning after this hook, so the listener starts when the call is over.
        caller = sys._getframe().f_back
        if caller is None or not probe.outbox.is_connected or probe.run.is_debugger_running():
            probe.listener.start()
        else:
            probe.planner.source.after_call(caller, probe.listener.start)

    def in_child() -> None:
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

    hooks.replace(traceback, "print_exc", print_and_stop)


def follow_programs(settings: Settings, hooks: Hooks) -> None:
    """Only a child that is Python, or a shell about to run it, gets our variables, and its probe removes them again."""
    real_os: Any = sys.modules["os"]
    inherited = {
        name: value for name, value in settings.items() if name not in ("first_path_entry", "owns_faulthandler")
    }
    settings_text = encode({**inherited, "is_child": True})

    def with_probe(programs: Iterable[Any], arguments: Any, environment: Any) -> dict[bytes, bytes] | None:
        """None for a child that is to be left alone."""
        try:
            if not _runs_python(map(os.fsencode, programs), [os.fsencode(each) for each in arguments]):
                return None
            if environment is None:
                environment = real_os.environb
            if type(environment) is list:
                environment = dict(each.split(b"=", 1) for each in environment)
            changed = {os.fsencode(name): os.fsencode(value) for name, value in environment.items()}
        except (TypeError, ValueError, AttributeError):  # The real function will say what is wrong.
            return None
        if b"LANG_VM_PROBE" in changed:  # The program is a debugger too.
            return None
        path = changed.get(b"PYTHONPATH")
        changed[b"PYTHONPATH"] = _SITE_FOLDER if path is None else _SITE_FOLDER + b":" + path
        return {**changed, b"LANG_VM_PROBE": settings_text}

    native = _real_module("_posixsubprocess")
    real_fork_exec, real_execv, real_execve = native.fork_exec, real_os.execv, real_os.execve

    def fork_exec(*args: Any) -> Any:
        if len(args) > _ENVIRONMENT_ARGUMENT:
            changed = with_probe(args[1], args[0], args[_ENVIRONMENT_ARGUMENT])
            if changed is not None:
                pairs = [name + b"=" + value for name, value in changed.items()]
                args = (*args[:_ENVIRONMENT_ARGUMENT], pairs, *args[_ENVIRONMENT_ARGUMENT + 1 :])
        return real_fork_exec(*args)

    def execv(path: Any, argv: Any, /) -> Any:
        changed = with_probe([path], argv, None)
        return real_execv(path, argv) if changed is None else real_execve(path, argv, changed)

    def passing_environment(real: Callable[..., Any]) -> Callable[..., Any]:
        def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
            return real(path, argv, with_probe([path], argv, env) or env, **options)

        return start

    hooks.replace(native, "fork_exec", fork_exec)
    if getattr(sys.modules.get("subprocess"), "_fork_exec", None) is real_fork_exec:
        hooks.replace(sys.modules["subprocess"], "_fork_exec", fork_exec)
    hooks.replace(real_os, "execv", execv)
    for name in ("execve", "posix_spawn", "posix_spawnp"):
        if hasattr(real_os, name):
            hooks.replace(real_os, name, passing_environment(getattr(real_os, name)))
    if real_execve in real_os.supports_fd:
        real_os.supports_fd.add(real_os.execve)


def _real_module(name: str) -> Any:
    """The program's own instance of a standard module."""
    return sys.modules["_frozen_importlib"]._gcd_import(name)


def _runs_python(programs: Iterable[bytes], arguments: list[bytes]) -> bool:
    program = next((each for each in programs if os.path.isfile(each)), arguments[0] if arguments else b"")
    name = os.path.basename(program)
    if name in _SHELLS:
        return any(b"python" in each or b"pytest" in each or b".py" in each for each in arguments[1:])
    if name.startswith(b"python") or program == os.fsencode(sys.executable):
        for argument in arguments[1:]:
            if not argument.startswith(b"-") or argument[:2] in (b"-c", b"-m"):
                break
            if argument[1:].isalpha() and argument[1:2] not in b"WX" and set(argument) & set(b"IES"):
                return False  # It would ignore the variables, and so not remove them.
        return True
    try:
        with open(program, "rb") as script:
            first = script.readline(256)
    except OSError:
        return False
    return first.startswith(b"#!") and b"python" in first
