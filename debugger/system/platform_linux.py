"""What /proc tells better or sooner than psutil. Each method is described in `Posix`."""

import os
from contextlib import suppress

from langdebug.debugger.system.platform_posix import Posix


class Linux(Posix):
    tracing_advice = (
        "Attaching needs the right to trace the process: be its user and have /proc/sys/kernel/yama/ptrace_scope at 0, "
        "or be root; in a container, add the SYS_PTRACE capability. Launching the program needs none of this."
    )

    def mapped_files(self, pid: int) -> list[str]:
        rows = [line.split(maxsplit=5) for line in _read(f"/proc/{pid}/maps").splitlines()]
        return list(dict.fromkeys(os.fsdecode(row[5]) for row in rows if len(row) == 6))

    def children_of(self, pid: int) -> list[int]:
        children: list[int] = []
        for thread in _threads_of(pid):
            with suppress(OSError):
                children += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
        return children

    def held_memory(self, pid: int) -> int:
        """With shared mappings and swap, and without mapped files."""
        with suppress(OSError):
            rows = map(bytes.split, _read(f"/proc/{pid}/status").splitlines())
            return 1024 * sum(int(row[1]) for row in rows if row[:1] in ([b"RssAnon:"], [b"RssShmem:"], [b"VmSwap:"]))
        return 0

    def queued_seconds(self, pid: int, thread: int) -> float:
        with suppress(OSError):
            return int(_read(f"/proc/{pid}/task/{thread}/schedstat").split()[1]) / 1e9
        return 0.0

    def thread_activity(self, pid: int) -> dict[int, tuple[bool, int]]:
        activity = {}
        for thread in _threads_of(pid):
            with suppress(OSError):
                # The command's name comes before the state, and may hold any character.
                fields = _read(f"/proc/{pid}/task/{thread}/stat").rpartition(b") ")[2].split()
                activity[thread] = fields[0] == b"R", int(fields[11]) + int(fields[12])
        return activity


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _threads_of(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []
