"""The platform interface on Linux. Each method is described in `Posix`."""

import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from langdebug.debugger.system.platform_posix import GetSocketOption, Posix

_PR_SET_PDEATHSIG = 1


class Linux(Posix):
    shows_processes = True
    tracing_advice = (
        "Attaching needs the right to trace the process: be its user and have /proc/sys/kernel/yama/ptrace_scope at 0, "
        "or be root; in a container, add the SYS_PTRACE capability. Launching the program needs none of this."
    )

    def peer_of(self, getsockopt: GetSocketOption) -> tuple[int, int | None]:
        pid, user, _ = struct.unpack("iII", getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return user, pid

    def trusts_probe(self, getsockopt: GetSocketOption) -> bool:
        # This holds even if the folder's mode is changed. Root attaches to any user's process.
        return self.peer_of(getsockopt)[0] in (os.geteuid(), 0) or os.geteuid() == 0

    def path_of_descriptor(self, descriptor: int) -> str | None:
        return f"/proc/self/fd/{descriptor}" if os.path.isdir("/proc/self/fd") else None

    def executable_link(self, pid: int) -> str:
        return f"/proc/{pid}/exe"

    def folder_of(self, pid: int) -> str:
        return os.readlink(f"/proc/{pid}/cwd")

    def environment_of(self, pid: int) -> dict[str, str]:
        pairs = [os.fsdecode(each).partition("=") for each in _read(f"/proc/{pid}/environ").split(b"\0")]
        return {name: value for name, _, value in pairs if name}

    def arguments_of(self, pid: int) -> list[str]:
        return [os.fsdecode(each) for each in _read(f"/proc/{pid}/cmdline").split(b"\0")[:-1]]

    def owner_of(self, pid: int) -> tuple[int, int]:
        status = os.stat(f"/proc/{pid}")
        return status.st_uid, status.st_gid

    def mapped_files(self, pid: int) -> list[str]:
        rows = [line.split(maxsplit=5) for line in _read(f"/proc/{pid}/maps").splitlines()]
        return list(dict.fromkeys(os.fsdecode(row[5]) for row in rows if len(row) == 6))

    def children_of(self, pid: int) -> list[int]:
        children: list[int] = []
        for thread in _threads_of(pid):
            with suppress(OSError):
                children += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
        return children

    def thread_activity(self, pid: int) -> dict[int, tuple[bool, int]]:
        activity = {}
        for thread in _threads_of(pid):
            with suppress(OSError):
                fields = _status_fields(f"/proc/{pid}/task/{thread}")
                activity[thread] = fields[0] == b"R", int(fields[11]) + int(fields[12])
        return activity

    def is_running(self, pid: int) -> bool:
        with suppress(OSError):
            if _status_fields(f"/proc/{pid}")[0] == b"Z":  # It has ended, and its parent has not yet noticed.
                return False
        return super().is_running(pid)

    def is_suspended(self, pid: int) -> bool:
        with suppress(OSError):
            return _status_fields(f"/proc/{pid}")[0] in (b"T", b"t")
        return False

    def open_exit_notice(self, pid: int) -> int:
        return os.pidfd_open(pid)

    def parent_death_hook(self) -> Callable[[], object]:
        import ctypes
        import signal

        prctl = ctypes.CDLL(None).prctl
        return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _threads_of(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def _status_fields(folder: str) -> list[bytes]:
    """The fields of `stat` from the state on. The command's name comes before them, and may hold any character."""
    return _read(f"{folder}/stat").rpartition(b") ")[2].split()
