"""The platform interface, as any Unix has it. psutil describes other processes, and is loaded only for that."""

import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

GetSocketOption = Callable[[int, int, int], bytes]

# From macOS's <sys/un.h>.
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2
_XUCRED_BYTES = 76


class Posix:
    """The methods that describe a process raise OSError if it has gone or is not ours, unless they say otherwise."""

    tracing_advice = "Attaching needs the right to trace the process, which on macOS means root. Launching does not."

    # Sockets.

    def peer_of(self, getsockopt: GetSocketOption) -> tuple[int, int]:
        """The user id and the process id at the other end of a Unix socket."""
        if hasattr(socket, "SO_PEERCRED"):
            pid, user, _ = struct.unpack("iII", getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        else:
            _, user = struct.unpack_from("II", getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES))
            (pid,) = struct.unpack("i", getsockopt(_SOL_LOCAL, _LOCAL_PEERPID, 4))
        return user, pid

    def trusts_probe(self, getsockopt: GetSocketOption) -> bool:
        """Whether a process that reached a run's socket may talk to us. Root attaches to any user's process."""
        try:
            return os.geteuid() == 0 or self.peer_of(getsockopt)[0] in (os.geteuid(), 0)
        except OSError:  # macOS tells nothing of a peer that has gone already.
            return False

    # Other processes.

    def executable_of(self, pid: int) -> str:
        return str(_ask(pid, "exe"))

    def folder_of(self, pid: int) -> str:
        """The process's current folder."""
        return str(_ask(pid, "cwd"))

    def environment_of(self, pid: int) -> dict[str, str]:
        """The environment that the process started with."""
        return dict(_ask(pid, "environ"))

    def arguments_of(self, pid: int) -> list[str]:
        return list(_ask(pid, "cmdline"))

    def owner_of(self, pid: int) -> tuple[int, int]:
        """The process's user and group ids."""
        return _ask(pid, "uids").effective, _ask(pid, "gids").effective

    def mapped_files(self, pid: int) -> list[str]:
        """The executable, and the libraries and other files in the process's memory where those can be listed."""
        return [self.executable_of(pid)]

    def children_of(self, pid: int) -> list[int]:
        """Empty if they cannot be listed."""
        with suppress(OSError):
            return [child.pid for child in _ask(pid, "children")]
        return []

    def processor_seconds(self, pid: int) -> float:
        """0 if unknown."""
        with suppress(OSError):
            return float(sum(_ask(pid, "cpu_times")[:2]))
        return 0.0

    def held_memory(self, pid: int) -> int:
        """The bytes that the process holds, or 0 if unknown."""
        with suppress(OSError):
            return int(_ask(pid, "memory_info").rss)
        return 0

    def queued_seconds(self, pid: int, thread: int) -> float:
        """How long the thread has been ready to run while the processors were taken. 0 if that is not known."""
        return 0.0

    def thread_activity(self, pid: int) -> dict[int, tuple[bool, int]]:
        """By native thread id: whether it is ready to run, and the clock ticks that it has used. Empty if unknown."""
        return {}

    def is_running(self, pid: int) -> bool:
        """Whether a process of ours has not ended. One whose parent has yet to notice its end has ended."""
        try:
            os.kill(pid, 0)
        except OSError:
            return False
        return _status_of(pid) != "zombie"

    def is_suspended(self, pid: int) -> bool:
        """Whether the process is known to be stopped, by a signal or a debugger."""
        return _status_of(pid) in ("stopped", "tracing-stop")

    # Signals.

    def spare_signal(self) -> int:
        """A signal that programs are unlikely to use. Those that use real-time signals count up from the first."""
        import signal

        return int(signal.SIGRTMAX - 2 if hasattr(signal, "SIGRTMAX") else vars(signal)["SIGEMT"])


def _ask(pid: int, question: str) -> Any:
    import psutil

    try:
        return getattr(psutil.Process(pid), question)()
    except psutil.AccessDenied:
        raise PermissionError(f"process {pid} may not be read") from None
    except (psutil.Error, ValueError, OverflowError):
        raise ProcessLookupError(f"there is no process {pid}") from None


def _status_of(pid: int) -> str | None:
    with suppress(OSError):
        return str(_ask(pid, "status"))
    return None
