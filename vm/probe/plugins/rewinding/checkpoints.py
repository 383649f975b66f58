"""Checkpoints: copies of the process that are made by forking, and that the daemon can bring back to life.

    program ── fork ── go-between ── fork ── holder ── fork, at each rewind ── the program again

The go-between ends at once, so the holder is no child of the program, whose `wait` would find it. The holder does
nothing but listen to the daemon on a connection of its own. It stays in the run's process group, and ends when that
connection does. At a rewind it forks, and the new process returns from the very call that took the checkpoint. The
holder waits for it, because only a parent can learn an exit status.

The forks are made in C where that is safe. `os.fork` would run the program's at-fork hooks, which reseed `random` and
drop event loops and connection pools, as is right for a child but not for the same program. It is needed only where
there are other threads, to make the interpreter forget them.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from time import monotonic

from ...boot.channel import Channel
from ...control.stacks import current_stop, thread_names
from ...cpython.c_api import c_function
from ...errors import Refused
from ...program.files import NoWarnings
from ...system import block_signals, restore_signal_mask, thread_labels
from .surroundings import Surroundings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...control.stops import Stop
    from ...message_types import Checkpoint, Json
    from ...probe import Probe

_plain_fork = c_function("fork", "i", "")
# The first tests all get a checkpoint. After them, checkpoints may take one part in this many of the time.
_FREE_OFFERS, _THRIFT = 20, 50
# The memory allocator of polars has threads of its own, and does without them after a fork.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)


class Checkpoints:
    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._offers = 0
        self._next_offer = 0.0

    def take_at_stop(self, request: Checkpoint) -> None:
        """Answers `checkpoint`. The thread that stopped does the work, because it is the one that a fork keeps."""
        probe = self._probe
        probe.evaluator.refuse_if_busy()
        stop = current_stop(probe.run)
        parked = probe.run.settled(stop.thread)
        if parked is None or "blocked" in stop.fields:
            raise Refused("blocked", "The thread is inside a C call.", "`step` brings it to its next line.")
        parked.jobs.put(lambda: probe.outbox.answer(request, lambda: self._take(stop, request["force"])))

    def _take(self, stop: Stop, is_forced: bool) -> Json | None:
        probe = self._probe
        probe.listener.stop()
        try:
            lost = self._other_threads()
            if lost and not is_forced:
                message = f"A checkpoint would lose the other threads: {', '.join(lost[:8])}."
                hint = "Take it before they start, or use `force=true` if the program can go on without them."
                raise Refused("other_threads", message, hint)
            surroundings = Surroundings()
            copied = self._copy(surroundings, has_threads=bool(lost))
        finally:
            probe.listener.start()
        if copied is not None:
            return {**copied, "shared": surroundings.shared, "lost_threads": lost}
        stop.for_daemon.clear()
        for name in ("breakpoints", "watch", "other_watches", "returned"):
            stop.fields.pop(name, None)  # type: ignore[misc]
        stop.fields["reason"] = "rewind"
        probe.announce()
        return None

    def offer(self, test: str) -> None:
        """Takes a checkpoint that nobody has asked for, so only where the program cannot notice it."""
        probe, began = self._probe, monotonic()
        is_due = self._offers < _FREE_OFFERS or began >= self._next_offer
        if not is_due or not probe.outbox.is_connected or len(probe.run.program_threads()) > 1:
            return
        is_copy = False
        with probe.host.shelter():
            surroundings = Surroundings()
            if surroundings.would_be_noticed or _plain_fork is None:
                return
            probe.listener.stop()
            try:
                if not self._other_threads():
                    copied = self._copy(surroundings, has_threads=False)
                    is_copy = copied is None
                    if copied is not None:
                        probe.outbox.send({**copied, "test": test, "shared": surroundings.shared})
            except Refused:
                pass
            finally:
                probe.listener.start()
        if is_copy:
            probe.host.stop(sys._getframe(), {"reason": "rewind", "test": test})
        else:
            self._offers += 1
            self._next_offer = monotonic() + (monotonic() - began) * _THRIFT

    def _other_threads(self) -> list[str]:
        names = [name for ident, name in thread_names(self._probe.run).items() if ident != get_ident()]
        if not names and _native_threads() and _plain_fork is not None:
            # A library such as OpenBLAS ends its threads before a fork, and starts them again when it needs them.
            _in_passing_child(_plain_fork())
        return names or [f"{name} (native)" for name in _native_threads()]

    def _copy(self, surroundings: Surroundings, has_threads: bool) -> Json | None:
        """Gives the `copied` event. In the process that a rewind makes, it returns a second time, with None."""
        probe, token = self._probe, os.urandom(8).hex()
        mask = block_signals()
        probe.is_copying = True
        try:
            go_between = _fork(has_threads)
            if go_between:
                _in_passing_child(go_between)
                return {"event": "copied", "token": token}
            try:
                if _fork(has_threads=False):
                    os._exit(0)
                self._hold(token, surroundings)
                surroundings.restore()
                probe.resume_as_copy()
            except BaseException:  # Nothing may return into the program from a copy that is not to be it.
                os._exit(1)
            return None
        finally:
            probe.is_copying = False
            restore_signal_mask(mask)

    def _hold(self, token: str, surroundings: Surroundings) -> None:
        """The holder's life. It returns only in a child."""
        inherited, self._probe.outbox.channel = self._probe.outbox.channel, None
        if inherited is not None:
            inherited.close()
        surroundings.let_go_of_pipes()
        hello = {"event": "hello", "pid": os.getpid(), "main_thread": 0, "again": False, "holds": token}
        channel = Channel(self._probe.settings["channel"], lambda: hello)
        while channel.receive()["op"] == "rewind":
            child = _fork(has_threads=False)
            if not child:
                channel.close()
                return
            channel.send({"event": "copy_ended", "status": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])})
        os._exit(0)


def _native_threads() -> list[str]:
    return [name for name in thread_labels() if name not in _HARMLESS_THREADS]


def _fork(has_threads: bool) -> int:
    try:
        with NoWarnings():
            child: int = os.fork() if has_threads or _plain_fork is None else _plain_fork()
    except OSError:
        child = -1
    if child < 0:
        raise Refused("launch_failed", "The process could not be forked.", "The system is out of memory or processes.")
    return child


def _in_passing_child(child: int) -> None:
    """Given what a fork returned: the child ends at once, and the parent waits for that."""
    if child == 0:
        os._exit(0)
    try:
        if child > 0:
            os.waitpid(child, 0)
    except ChildProcessError:  # The program has asked not to be told of its children.
        pass
