"""The state of a process that a fork shares with its parent or leaves behind, and as much of it as can be put back."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import fcntl
import os
import stat
import sys
from _thread import get_ident, get_native_id

from ...system import STARTING_STREAMS, descriptor_details, descriptor_path, is_own_descriptor, open_descriptors
from ...values.attributes import stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TIMERS = (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF)


class Surroundings:
    """As they are now. `shared` names what will not go back."""

    def __init__(self) -> None:
        self.shared: list[str] = []
        # Whether another process that holds these descriptors open would change what the program sees.
        self.would_be_noticed = callable(_signal.getsignal(_signal.SIGCHLD))
        self._offsets: dict[int, int] = {}
        # For each epoll descriptor, the descriptors that it watches and their events.
        self._polled: dict[int, list[tuple[int, int]]] = {}
        # By the pipe's inode, the descriptors that write to it, and the pipes that this process reads.
        self._writing: dict[int, list[int]] = {}
        self._reading: set[int] = set()
        self._timers = [_signal.getitimer(each) for each in _TIMERS]
        generator = stored_attribute(sys.modules.get("random"), "_inst", None)
        self._random = generator and (generator, generator.getstate())
        asyncio: Any = sys.modules.get("asyncio.events")
        self._loop = asyncio and asyncio._get_running_loop()
        for descriptor in open_descriptors():
            try:
                if not is_own_descriptor(descriptor):
                    self._note(descriptor)
            except OSError:  # It was the listing's own.
                pass
        self.shared = list(dict.fromkeys(self.shared))

    def _note(self, descriptor: int) -> None:
        status, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
        access, path = flags & os.O_ACCMODE, descriptor_path(descriptor)
        if stat.S_ISREG(status.st_mode):
            if access != os.O_WRONLY and not flags & os.O_APPEND:
                self._offsets[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
            if access != os.O_RDONLY and status.st_nlink:
                self.shared.append(f"file {path or descriptor}")
            self.would_be_noticed |= any(line.startswith("lock:") for line in descriptor_details(descriptor))
        elif stat.S_ISFIFO(status.st_mode):
            if access == os.O_RDONLY:
                self._reading.add(status.st_ino)
            else:
                self._writing.setdefault(status.st_ino, []).append(descriptor)
            if status.st_ino not in STARTING_STREAMS:
                self.shared.append("pipes")
                self.would_be_noticed = True
        elif stat.S_ISSOCK(status.st_mode):
            self.shared.append("sockets")
            self.would_be_noticed = True
        elif path == "anon_inode:[eventpoll]":
            rows = [line.split() for line in descriptor_details(descriptor) if line.startswith("tfd:")]
            self._polled[descriptor] = [(int(row[1]), int(row[3], 16)) for row in rows]

    def let_go_of_pipes(self) -> None:
        """In the holder. A child that reads from the program would otherwise never see the end of its input."""
        for inode, descriptors in self._writing.items():
            if inode not in self._reading and inode not in STARTING_STREAMS:
                for descriptor in descriptors:
                    _put_in_place(os.open(os.devnull, os.O_WRONLY), descriptor)

    def restore(self) -> None:
        """In the process that a rewind has made."""
        for descriptor, offset in self._offsets.items():
            os.lseek(descriptor, offset, os.SEEK_SET)
        for descriptor, watched in self._polled.items():
            _renew_epoll(descriptor, watched)
        for timer, (delay, interval) in zip(_TIMERS, self._timers):
            if delay:
                _signal.setitimer(timer, delay, interval)
        if self._random:
            self._random[0].setstate(self._random[1])
        if self._loop:  # It is remembered together with the process id.
            sys.modules["asyncio.events"]._set_running_loop(self._loop)
        thread = stored_attribute(sys.modules.get("threading"), "_active", {}).get(get_ident())
        if thread is not None:
            vars(thread)["_native_id"] = get_native_id()


def _renew_epoll(descriptor: int, watched: list[tuple[int, int]]) -> None:
    """The old one is shared with the run that was abandoned, which has changed what it watches."""
    import select

    fresh = select.epoll()
    for each, events in watched:
        try:
            fresh.register(each, events)
        except OSError:  # It had been closed, or was a pipe that the holder let go of.
            pass
    _put_in_place(os.dup(fresh.fileno()), descriptor)
    fresh.close()


def _put_in_place(new: int, descriptor: int) -> None:
    os.dup2(new, descriptor, os.get_inheritable(descriptor))
    os.close(new)
