"""A launched program that is being recorded: the live half of a session that can go back in time."""

import msgspec
import trio

from langdebug.debugger.engine import Events, Surroundings
from langdebug.debugger.time_travel import Present
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.retrying import Rewind
from langdebug.protocol.requests.sessions import Launch
from langdebug.vm.launch.rewinding import RewindingEngine
from langdebug.vm.opening import open_launched
from langdebug.vm.recording import TRACE_VARIABLE, Recording, Sealer

_NOTE_SECONDS = 5.0
_CLOCK_SECONDS = 0.25


class _Noted(msgspec.Struct):
    recorded: int


class RecordedProgram(Present):
    """`seal` completes the trace. It comes from `traces/`, which owns the format."""

    engine: RewindingEngine

    def __init__(self, request: Launch, surroundings: Surroundings, seal: Sealer, events: Events) -> None:
        given = request.record or request.env.get(TRACE_VARIABLE) or surroundings.env[TRACE_VARIABLE]
        self.options = RecordOptions(path=given) if isinstance(given, str) else given
        self.engine = open_launched(request, surroundings, events)
        self.engine.invocation.settings["test_checkpoints"] &= self.options.can_be_cut_back
        self._seal = seal
        try:
            self._recording = Recording(self.options, self.engine.invocation)
        except ProtocolError:
            self.engine.group.watchdog.close()
            raise
        self.path = self._recording.path
        self.engine.probe_files.append(self.path)
        # A restart comes with the same request, and replaces the session's own trace.
        request.record = msgspec.structs.replace(self.options, overwrite=True)

    @property
    def recorded(self) -> int | None:
        return self.engine.recorded

    async def keep_time(self) -> None:
        processes = self.engine.processes
        while self.options.max_seconds is not None and not processes.is_over:
            await trio.sleep(_CLOCK_SECONDS)
            if not processes.is_paused:
                for peer in list(processes.peers.values()):
                    await peer.tell("cap_recording", seconds=self.options.max_seconds)

    async def note_debugger(self) -> int | None:
        root = self.engine.processes.root
        if root is None or root.is_stuck or root.stop is None:
            return None
        try:
            return (await root.get(_Noted, "note_debugger", _NOTE_SECONDS)).recorded
        except ProtocolError:
            return None

    async def finish(self, exit_code: int | None) -> str | None:
        return await trio.to_thread.run_sync(self._recording.finish, exit_code, self._seal)

    def expect_rewind(self, request: Rewind) -> None:
        # A later checkpoint's part of the trace is about to go.
        self.engine.checkpoints.drop_after(self.engine.checkpoints.find(request.checkpoint))
        self._recording.reopen()

    def discard(self) -> None:
        self._recording.discard()
