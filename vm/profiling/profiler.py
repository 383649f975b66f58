"""One profile of a running program: the running lines from py-spy, and the waiting ones and values from the probes."""

import linecache
import os
import time
from functools import partial

import msgspec
import trio

from langdebug.debugger.system.process_group import ProcessGroup
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.profiles import TimeSpent
from langdebug.protocol.requests.running import Profile
from langdebug.protocol.rules.places import is_own_file
from langdebug.vm.launch.notebooks import START
from langdebug.vm.launch.probe_entry import OWN_FOLDERS
from langdebug.vm.peer import Peer
from langdebug.vm.processes import Processes
from langdebug.vm.profiling.py_spy import PySpy, Unavailable
from langdebug.vm.profiling.samples import ProbeSamples
from langdebug.vm.profiling.stacks import Spot
from langdebug.vm.profiling.summary import speedscope, summarise

_MOST_PROCESSES = 16
# On a crowded machine, py-spy may not get to sample a short run. The threads' clocks then show this many times as much.
_MOST_MISSED = 4
# That does not matter in a program that runs for less of the time than this.
_LEAST_RUNNING = 0.1


class Profiler:
    def __init__(self, request: Profile, folder: str, processes: Processes, group: ProcessGroup) -> None:
        self._request = request
        self._folder = folder
        self._processes = processes
        self._spy = PySpy(group)
        self._samples = ProbeSamples()
        self._scopes: list[trio.CancelScope] = []
        self._imprecise: str | None = None
        self._main_pid = processes.root.pid if processes.root else None
        self._output = request.output and os.path.join(folder, request.output)
        if self._output and not os.access(os.path.dirname(self._output.replace("\0", "/?/")), os.W_OK):
            hint = "Choose a path in a folder that you can write to."
            raise ProtocolError("no_such_file", f"{request.output} cannot be written.", hint)
        if self._output and os.path.lexists(self._output) and not request.overwrite:
            raise ProtocolError("file_exists", f"{request.output} exists.", "Choose another path, or `overwrite` it.")

    async def start(self, pid: int, nursery: trio.Nursery) -> None:
        """`pid` is the run's outermost process."""
        peers = list(self._processes.peers.values())
        try:
            await self._spy.start(pid)
        except Unavailable as problem:
            self._imprecise = str(problem)
        self._began = time.monotonic()
        self._processes.on_peer = partial(self._follow, nursery)
        for peer in peers:
            self._follow(nursery, peer)

    def _follow(self, nursery: trio.Nursery, peer: Peer) -> None:
        async def follow(scope: trio.CancelScope) -> None:
            with scope:
                await self._samples.follow(peer, self._label(peer.pid))
            self._scopes.remove(scope)

        if len(self._scopes) < _MOST_PROCESSES:
            self._scopes.append(trio.CancelScope())
            nursery.start_soon(follow, self._scopes[-1])

    async def finish(self) -> TimeSpent:
        seconds, running = time.monotonic() - self._began, self._samples.running
        clocked, queued = sum(running.seconds.values()), max(self._samples.queued.values(), default=0)
        self._processes.on_peer = None
        for scope in self._scopes:
            scope.cancel()
        try:
            if self._imprecise is None:
                seen = await self._spy.finish(seconds, self._spot_of, self._label, self._samples.names)
                self._samples.correct_sleepers(seen)
                if clocked > max(_LEAST_RUNNING * (seconds - queued), _MOST_MISSED * sum(seen.seconds.values())):
                    raise Unavailable("py-spy missed most of the running time")
                running = seen
        except Unavailable as problem:
            self._imprecise = str(problem)
        linecache.checkcache()
        spent = summarise(seconds, running, self._samples.waiting, self._samples.sizes, self._source_of)
        spent.imprecise = self._imprecise
        # py-spy misses samples when it has no processor itself. The threads' clocks miss nothing.
        spent.running_seconds = max(spent.running_seconds, round(clocked, 3))
        spent.queued_seconds = round(queued, 3)
        if self._output:
            with open(self._output, "wb") as file:
                file.write(msgspec.json.encode(speedscope(running, self._samples.waiting)))
            spent.output = self._request.output
        return spent

    def _label(self, pid: int) -> str:
        return "" if pid == self._main_pid else f" of process {pid}"

    def _spot_of(self, function: str, path: str, line: int | None) -> Spot | None:
        if os.path.dirname(path) == os.path.dirname(START):  # It is under every cell.
            return Spot(function, os.path.basename(path), line, is_library=True)
        if path.startswith(OWN_FOLDERS) or path == "<langdebug>" or "\0" in path:
            return None
        if cell := self._processes.cells.get(path):
            return Spot(function, cell.file, line, is_library=False)
        real = path if path.startswith("<") else os.path.realpath(os.path.join(self._folder, path))
        is_own = os.path.exists(real) and is_own_file(real, self._folder, tuple(self._samples.library_folders))
        return Spot(function, real.removeprefix(self._folder.rstrip("/") + "/"), line, not is_own)

    def _source_of(self, spot: Spot) -> str | None:
        for cell in reversed(self._processes.cells.values()):
            if cell.file == spot.file:
                return "".join(cell.lines[(spot.line or 1) - 1 :][:1]).strip() or None
        return linecache.getline(os.path.join(self._folder, spot.file), spot.line or 0).strip() or None
