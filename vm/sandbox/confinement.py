"""Decides what a sandboxed program may touch, and writes the plan that `enter.py` carries out."""

import marshal
import os
import resource
import sys
from collections.abc import Iterable

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.causes import Sandboxing
from langdebug.protocol.requests.sandboxing import SandboxOptions
from langdebug.vm.launch.invocation import Invocation
from langdebug.vm.launch.probe_entry import OWN_FOLDERS
from langdebug.vm.sandbox import enter
from langdebug.vm.sandbox.interpreter import Interpreter
from langdebug.vm.sandbox.seccomp import MACHINES, build_filter

MIB = 1 << 20
# Kept back for the probe, to report a MemoryError with.
MEMORY_RESERVE = 64 * MIB

# Before this version Landlock lets any file be truncated.
_OLDEST_LANDLOCK = 3
# Landlock's rights, by bit.
_EXECUTE = 1 << 0
_READ = 1 << 2 | 1 << 3
_MAKE_DEVICE = 1 << 6 | 1 << 11
_EVERY_RIGHT = (1 << 15) - 1
_WRITE = _EVERY_RIGHT & ~_EXECUTE & ~_MAKE_DEVICE

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store")
_SYSTEM_DATA = (
    *("/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/usr/share/zoneinfo"),
    *("/dev/zero", "/dev/random", "/dev/urandom", "/sys/devices/system/cpu"),
)
_CHANNEL_DESCRIPTOR = 900


class Confinement:
    """`private` is the run's own folder, of which the program gets only `scratch`."""

    def __init__(self, options: SandboxOptions, folder: str) -> None:
        self._options = options
        self._folder = folder
        self._readable = self._existing(options.read)
        self._writable = self._existing(options.write)
        obstacle = None if options.level == "audit" else _kernel_obstacle()
        if obstacle and options.level == "kernel":
            hint = "Leave `level` out to fall back on audit hooks, which are no security boundary."
            raise ProtocolError("no_sandbox", f"The kernel cannot confine the program. {obstacle}", hint)
        # The `sandbox` field of states.
        self.described = Sandboxing("audit", why=obstacle) if obstacle else Sandboxing(options.level or "kernel")

    def may_read(self, path: str) -> bool:
        """Whether the program could read this path itself."""
        real = os.path.realpath(os.path.join(self._folder, path))
        return any(os.path.commonpath([real, each]) == each for each in (*self._readable, *self._writable))

    def command(
        self, invocation: Invocation, interpreter: Interpreter, env: dict[str, str], private: str, files: list[str]
    ) -> list[str]:
        """What to run instead of the interpreter. `env` is what the user gave, and `files` are the probe's to write."""
        for folder in self._real(map(os.path.dirname, files)):
            # The daemon opens these files by name later, and the program could have put a link in their place.
            if any(os.path.commonpath([folder, each]) == each for each in self._writable):
                message = f"The program may write in {folder}, so a recording there would not be safe."
                raise ProtocolError("bad_request", message, "Give `record` a path outside the sandbox's `write`.")
        options, level = self._options, self.described.level
        scratch = self.described.scratch = os.path.join(os.path.realpath(private), "scratch")
        os.mkdir(scratch, 0o700)
        own = invocation.settings["first_path_entry"]
        imported = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
        self._readable += self._real([own, *imported, *interpreter.files, *OWN_FOLDERS, *_LIBRARIES, *_SYSTEM_DATA])
        self._writable += self._real([scratch, os.devnull, *files])
        descriptor = min(_CHANNEL_DESCRIPTOR, os.sysconf("SC_OPEN_MAX") - 1)

        user_base = {"PYTHONUSERBASE": interpreter.user_base} if interpreter.user_base else {}
        invocation.env = {"HOME": scratch, "TMPDIR": scratch, **user_base, **env}
        invocation.settings |= {"children": False, "channel_descriptor": descriptor}
        limits = {
            "readable": self._readable,
            "writable": self._writable,
            "level": level,
            "scratch": scratch,
            **{name: getattr(options, name) for name in ("steps", "memory_mb", "output_bytes", "file_mb")},
        }
        # First, so that another plugin's failure cannot keep it from starting.
        invocation.settings["plugins"] = {"sandbox.plugin": limits, **invocation.settings["plugins"]}
        stacks = os.path.join(private, f"{enter.OWN_PID}.stacks")
        memory, file_size = options.memory_mb * MIB, options.file_mb * MIB
        plan = {
            "level": level,
            "command": [interpreter.executable, "-u", "-B", *invocation.arguments],
            "environment": invocation.environment(),
            "channel": invocation.settings["channel"],
            "channel_descriptor": descriptor,
            "create": [stacks, *files],
            "limits": [
                (resource.RLIMIT_CORE, 0, 0),
                (resource.RLIMIT_FSIZE, file_size, file_size),
                # macOS refuses this limit. There the meter alone keeps the memory.
                *[(resource.RLIMIT_DATA, memory, memory + MEMORY_RESERVE)] * (sys.platform == "linux"),
            ],
        }
        if level == "kernel":
            rules = [(path, _READ) for path in (*self._readable, "/proc/self")]
            rules += [(path, _WRITE) for path in (*self._writable, stacks)]
            # The dynamic loader is executed too.
            rules += [(path, _EXECUTE) for path in (interpreter.executable, *_LIBRARIES)]
            plan |= {"handled": _EVERY_RIGHT, "rules": rules, "filter": build_filter(os.uname().machine, descriptor)}
        path = os.path.join(private, "plan")
        with open(path, "wb") as file:
            marshal.dump(plan, file)
        return [sys.executable, "-I", "-S", enter.__file__, path]

    def _real(self, paths: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(os.path.realpath(os.path.join(self._folder, path)) for path in paths))

    def _existing(self, paths: list[str]) -> list[str]:
        for path in paths:
            if not os.path.exists(os.path.join(self._folder, path)):
                hint = f"Paths in the sandbox's `read` and `write` must exist, and are relative to {self._folder}."
                raise ProtocolError("no_such_file", f"`{path[:300]}` does not exist.", hint)
        return self._real(paths)


def _kernel_obstacle() -> str | None:
    if sys.platform != "linux" or os.uname().machine not in MACHINES or sys.maxsize < 1 << 32:
        return "It needs 64-bit Linux on x86 or ARM."
    if enter.landlock_version() < _OLDEST_LANDLOCK:
        return "It needs Linux 6.2 or later with Landlock enabled."
    return None
