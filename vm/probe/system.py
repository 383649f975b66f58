"""All in the probe that depends on the operating system: signal masks, descriptors, /proc and the terminal."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import sys
from _thread import get_native_id
from time import clock_gettime_ns

SIGNALS: list[int] = sorted(_signal.valid_signals())
# One that programs are unlikely to use. The one above it asks for the stacks.
WAKING_SIGNAL: int = _signal.SIGRTMAX - 3 if sys.platform == "linux" else _signal.SIGINFO
# A thread that blocks one of these and then causes it is killed without a word.
_FAULT_SIGNALS = {_signal.SIGSEGV, _signal.SIGBUS, _signal.SIGFPE, _signal.SIGILL, _signal.SIGABRT}
# High, so that the program's own descriptors get the numbers that they would have got.
_DESCRIPTOR_FLOORS = (900, 200, 3)
_MOST_OWN_DESCRIPTORS = 16
# TIOCNOTTY, which would otherwise need `termios`.
_GIVE_UP_TERMINAL = 0x5422 if sys.platform == "linux" else 0x20007471


def block_signals() -> set[int]:
    """Blocks signals on this thread and on those that it starts. Gives the mask to restore."""
    mask: set[int] = _signal.pthread_sigmask(_signal.SIG_BLOCK, set(SIGNALS) - _FAULT_SIGNALS)
    return mask


def restore_signal_mask(mask: set[int]) -> None:
    _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def kill_this_process() -> None:
    os.kill(os.getpid(), _signal.SIGKILL)


def is_thread_alive(native_id: int) -> bool:
    """Whether the kernel still counts this thread of the process. Without /proc the answer is always no."""
    return os.access(f"/proc/self/task/{native_id}", os.F_OK)


def thread_clock(native_id: int) -> int | None:
    """The nanoseconds of processor time that a thread of this process has used, or None if that cannot be told.

    `pthread_getcpuclockid` would crash on a thread that has just ended, so the clock is named as Linux does it.
    """
    try:
        return clock_gettime_ns(~native_id << 3 | 6) if sys.platform == "linux" else None
    except OSError:
        return None


def high_pipe() -> list[int]:
    ends = os.pipe()
    moved = [move_high(each) for each in ends]
    for each in ends:
        os.close(each)
    return moved


def move_high(descriptor: int) -> int:
    """A copy of the descriptor that is out of the program's way, and closed on exec."""
    for floor in _DESCRIPTOR_FLOORS[:-1]:
        try:
            return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, floor)
        except OSError:
            pass
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _DESCRIPTOR_FLOORS[-1])


def is_own_descriptor(descriptor: int) -> bool:
    """Whether it is among the first numbers that `move_high` gives."""
    return 0 <= descriptor - _DESCRIPTOR_FLOORS[0] < _MOST_OWN_DESCRIPTORS


def open_descriptors() -> list[int]:
    """Without /dev/fd it gives every low number, open or not."""
    return [int(name) for name in _listing("/dev/fd")] or list(range(_DESCRIPTOR_FLOORS[0]))


def descriptor_path(descriptor: int) -> str | None:
    try:
        if hasattr(fcntl, "F_GETPATH"):
            return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])
        return os.readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return None


def descriptor_details(descriptor: int) -> list[str]:
    """What Linux says of it, such as its locks."""
    return _lines(f"/proc/self/fdinfo/{descriptor}")


def thread_labels() -> list[str]:
    """The system's names for the other threads of this process, whoever started them. Empty without /proc."""
    others = [each for each in _listing("/proc/self/task") if int(each) != get_native_id()]
    return [name for each in others for name in _lines(f"/proc/self/task/{each}/comm")]


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def identity_of(descriptor: int) -> tuple[int, int]:
    """Tells whether a number still means the same file, which the program may have closed. Zeros if it means none."""
    try:
        status = os.fstat(descriptor)
    except OSError:
        return 0, 0
    return status.st_dev, status.st_ino


# The inodes of the standard streams that the process was started with.
STARTING_STREAMS = [identity_of(descriptor)[1] for descriptor in range(3)]


def python_arguments() -> list[str]:
    """What followed `python` on this process's command line. Where that cannot be told, only the program's part."""
    if sys.version_info >= (3, 10):
        return sys.orig_argv[1:]
    try:
        with open("/proc/self/cmdline", "rb") as file:
            return [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
    except OSError:
        return sys.argv


def leave_terminal() -> None:
    """The terminal is the debugger's. A background process that prompted there, as `getpass` does, would be frozen."""
    try:
        terminal = os.open("/dev/tty", os.O_RDWR | os.O_NOCTTY)
    except OSError:
        return
    try:
        fcntl.ioctl(terminal, _GIVE_UP_TERMINAL)
    except OSError:
        pass
    finally:
        os.close(terminal)
