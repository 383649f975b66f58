"""The platform interface, as macOS and the BSDs have it. They show little of other processes without native code."""

import errno
import os
import socket
import struct
from collections.abc import Callable

GetSocketOption = Callable[[int, int, int], bytes]


class Posix:
    """The methods that describe a process raise OSError if it has gone, is not ours, or the system does not tell."""

    shows_processes = False
    tracing_advice = "Attaching needs the right to trace the process. Launching the program does not."

    # Sockets.

    def peer_of(self, getsockopt: GetSocketOption) -> tuple[int, int | None]:
        """The user id at the other end of a Unix socket, and its process id where the system tells it."""
        _, user = struct.unpack_from("II", getsockopt(0, vars(socket)["LOCAL_PEERCRED"], 128))
        return user, None

    def trusts_probe(self, getsockopt: GetSocketOption) -> bool:
        """Whether a process that reached a run's socket may talk to us. Its private folder keeps other users out."""
        return True

    def path_of_descriptor(self, descriptor: int) -> str | None:
        """A short path to an open folder, if the system has one. A socket's address can be only about 100 bytes."""
        return None

    # Other processes.

    def executable_link(self, pid: int) -> str:
        """A link to the file that the process runs. It can be opened even if that file has been deleted."""
        raise _not_shown()

    def folder_of(self, pid: int) -> str:
        """The process's current folder."""
        raise _not_shown()

    def environment_of(self, pid: int) -> dict[str, str]:
        """The environment that the process started with."""
        raise _not_shown()

    def arguments_of(self, pid: int) -> list[str]:
        """The process's command line. It is empty once the process has ended."""
        raise _not_shown()

    def owner_of(self, pid: int) -> tuple[int, int]:
        """The process's user and group ids."""
        raise _not_shown()

    def mapped_files(self, pid: int) -> list[str]:
        """The executable, libraries and other files that the process has in its memory."""
        raise _not_shown()

    def children_of(self, pid: int) -> list[int]:
        """The process's children. Empty if they cannot be listed."""
        return []

    def thread_activity(self, pid: int) -> dict[int, tuple[bool, int]]:
        """By native thread id: whether it is ready to run, and the clock ticks that it has used. Empty if unknown."""
        return {}

    def is_running(self, pid: int) -> bool:
        """Whether a process of ours has not ended."""
        try:
            os.kill(pid, 0)
        except OSError:
            return False
        return True

    def is_suspended(self, pid: int) -> bool:
        """Whether the process is known to be stopped, by a signal or a debugger."""
        return False

    def open_exit_notice(self, pid: int) -> int:
        """A descriptor that becomes readable when the process ends, though it is not our child."""
        raise _not_shown()

    # Signals.

    def spare_signal(self) -> int:
        """A signal that programs are unlikely to use. Those that use real-time signals count up from the first."""
        import signal

        return int(signal.SIGRTMAX - 2 if hasattr(signal, "SIGRTMAX") else signal.SIGUSR2)

    def parent_death_hook(self) -> Callable[[], object]:
        """A function for a new child to call before `exec`, so that it is killed with its parent where that can be."""
        return lambda: None


def _not_shown() -> OSError:
    return OSError(errno.ENOSYS, "this system does not show other processes")
