"""A run's checkpoints, as the daemon keeps them. `probe/plugins/rewinding/checkpoints.py` says how they are made.

Each is a holder process with a connection of its own, and what the daemon knew of the program at that moment. Under
pytest the probe offers one before each test. Only the latest offer is kept, and it gets an id when the program stops.
"""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.frames import Call
from langdebug.protocol.replies.retrying import CheckpointRow
from langdebug.vm.messages import Copied
from langdebug.vm.peer import Peer
from langdebug.vm.processes import Findings, Processes

MOST_CHECKPOINTS = 8
_CONNECT_SECONDS = 10.0


@dataclass
class Kept:
    """`row.id` is 0 for an offer."""

    token: str
    row: CheckpointRow
    findings: Findings
    # The processes that the program had started by then. A rewind leaves these alone.
    descendants: set[int]
    calls: list[Call] = field(default_factory=list)


class CheckpointTable:
    def __init__(self, processes: Processes, folder: str) -> None:
        self._processes = processes
        self._folder = folder
        self._kept: dict[int, Kept] = {}
        self._last_number = 0
        self._latest: Kept | None = None
        self._offer: Kept | None = None
        self._holders: dict[str, Peer] = {}
        self._dropped: set[str] = set()
        self._arrival = trio.Event()
        processes.on_holder, processes.on_offer = self._take_holder, self._take_offer

    def rows(self) -> list[CheckpointRow]:
        return [each.row for each in self._kept.values()]

    def make_room(self) -> None:
        """One that was only offered makes way for a new one. Otherwise a full table refuses."""
        if len(self._kept) == MOST_CHECKPOINTS:
            spare = next((number for number, each in self._kept.items() if each.row.test), None)
            if spare is None:
                hint = f"`checkpoints drop=N` drops one. The ids are {', '.join(map(str, self._kept))}."
                raise ProtocolError("too_many_checkpoints", f"There are {MOST_CHECKPOINTS} checkpoints already.", hint)
            self.drop(spare)

    def add(self, peer: Peer, copied: Copied, calls: list[Call]) -> CheckpointRow:
        kept = self._describe(peer, copied)
        kept.calls = calls
        if calls:
            kept.row.file, kept.row.line, kept.row.function = calls[0].file, calls[0].line, calls[0].function
        return self._number(kept)

    def offered_for(self, test: str) -> int | None:
        """The program has stopped in this test. Gives the id of the checkpoint from before its call, if any."""
        offer = self._offer
        if offer is None or offer.row.test != test:
            return None
        with suppress(ProtocolError):
            if not offer.row.id:
                self.make_room()
                self._number(offer)
        return offer.row.id or None

    def find(self, number: int | None) -> Kept:
        kept = self._latest if number is None else self._kept.get(number)
        if kept is None:
            known = ", ".join(map(str, self._kept))
            hint = f"The ids are {known}." if known else "`checkpoint` takes one while the program is paused."
            raise ProtocolError("no_such_checkpoint", f"There is no checkpoint {number or 'yet'}.", hint)
        return kept

    def drop(self, number: int) -> None:
        kept = self.find(number)
        del self._kept[number]
        self._latest = next(reversed(self._kept.values()), None) if kept is self._latest else self._latest
        self._offer = None if kept is self._offer else self._offer
        self._release(kept.token)

    def drop_after(self, kept: Kept) -> None:
        for number in [each for each in self._kept if each > kept.row.id]:
            self.drop(number)

    async def holder_of(self, kept: Kept) -> Peer:
        with trio.move_on_after(_CONNECT_SECONDS):
            while kept.token not in self._holders:
                await self._arrival.wait()
        holder = self._holders.get(kept.token)
        if holder is None or holder.gone.is_set():
            self.drop(kept.row.id)
            message = f"The process that held checkpoint {kept.row.id} has been killed."
            raise ProtocolError("no_such_checkpoint", message, "`restart` runs the program again.")
        return holder

    def return_to(self, kept: Kept) -> None:
        if self._offer is not None and not self._offer.row.id:
            self._release(self._offer.token)
        self._latest, self._offer = kept, kept if kept.row.test else None

    def close(self) -> None:
        for token in list(self._holders):
            self._release(token)

    def _describe(self, peer: Peer, copied: Copied) -> Kept:
        children = descendants_of(peer.pid)
        shared = [each.replace(f"file {self._folder}/", "file ", 1) for each in copied.shared]
        shared += [f"child process {pid}" for pid in PLATFORM.children_of(peer.pid)]
        row = CheckpointRow(0, test=copied.test, shared=shared, lost_threads=copied.lost_threads)
        return Kept(copied.token, row, self._processes.findings_of(peer.pid), set(children))

    def _number(self, kept: Kept) -> CheckpointRow:
        kept.row.id = self._last_number = self._last_number + 1
        self._latest = self._kept[kept.row.id] = kept
        return kept.row

    def _take_offer(self, peer: Peer, copied: Copied) -> None:
        if self._offer is not None and not self._offer.row.id:
            self._release(self._offer.token)
        self._offer = self._describe(peer, copied)

    def _take_holder(self, token: str, holder: Peer) -> None:
        self._holders[token] = holder
        self._arrival.set()
        self._arrival = trio.Event()
        if token in self._dropped:
            self._release(token)

    def _release(self, token: str) -> None:
        """The holder ends when it next reads. It can still report the end of a process that it has started."""
        holder = self._holders.pop(token, None)
        if holder is None:
            self._dropped.add(token)
        else:
            self._dropped.discard(token)
            holder.hang_up()


def descendants_of(pid: int) -> list[int]:
    found = PLATFORM.children_of(pid)
    for each in found:
        found += PLATFORM.children_of(each)
    return found


def kill_all(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
