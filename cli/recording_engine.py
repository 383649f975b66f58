"""Wires a live engine that records to the replay of its trace."""

import os
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import trio

from langdebug.debugger.engine import Engine, Events, Surroundings
from langdebug.debugger.time_travel import Ends, TimeTravelEngine
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.sessions import Launch
from langdebug.traces.format.reader import TraceFile
from langdebug.vm.launched import LaunchedEngine
from langdebug.vm.recording import TRACE_VARIABLE, Recording

if TYPE_CHECKING:
    from langdebug.traces.replay.engine import ReplayEngine

_NOTE_SECONDS = 5.0
_CLOCK_SECONDS = 0.25


def create_recording_engine(request: Launch, surroundings: Surroundings, events: Events) -> Engine:
    given = request.record or request.env.get(TRACE_VARIABLE) or surroundings.env[TRACE_VARIABLE]
    options = RecordOptions(path=given) if isinstance(given, str) else given
    engine = TimeTravelEngine(events)
    engine.ends = _Ends(LaunchedEngine(request, surroundings, engine.live_events), options)
    # A restart comes with the same request, and replaces the session's own trace.
    request.record = msgspec.structs.replace(options, overwrite=True)
    return engine


class _Ends(Ends):
    live: LaunchedEngine

    def __init__(self, live: LaunchedEngine, options: RecordOptions) -> None:
        self.live = live
        self._max_seconds = options.max_seconds
        try:
            self._recording = Recording(options, live.invocation)
        except ProtocolError:
            with suppress(OSError):
                os.rmdir(live.group.scratch)
            raise
        live.probe_files.append(self._recording.path)
        # Opened now, because finishing may replace the file with a compressed one.
        self._file = TraceFile(self._recording.path, self._recording.shown)
        self._past: ReplayEngine | None = None

    async def open_past(self, events: Events, nursery: trio.Nursery) -> Engine:
        from langdebug.traces.replay.engine import ReplayEngine
        from langdebug.traces.store.trace import Trace

        past = ReplayEngine(partial(Trace, self._file, is_growing=True), self.live.folder, events)
        await past.start(nursery)
        self._past = past
        return past

    async def catch_up(self, position: int | None, recorded: int | None) -> None:
        assert self._past is not None
        await self._past.work(partial(self._past.replay.catch_up, position, recorded))

    async def keep_time(self) -> None:
        while self._max_seconds is not None and not self.live.processes.is_over:
            await trio.sleep(_CLOCK_SECONDS)
            if not self.live.processes.is_paused:
                for peer in list(self.live.processes.peers.values()):
                    await peer.tell("cap_recording", seconds=self._max_seconds)

    async def note_debugger(self) -> int | None:
        root = self.live.processes.root
        if root is None or root.is_stuck or root.stop is None:
            return None
        try:
            recorded: int = (await root.ask("note_debugger", _NOTE_SECONDS))["recorded"]
        except ProtocolError:
            return None
        return recorded

    async def finish(self, exit_code: int | None) -> str | None:
        return await trio.to_thread.run_sync(self._recording.finish, exit_code)

    def close(self, has_run: bool) -> None:
        self._file.close()
        if not has_run:
            self._recording.discard()
