"""Wires the engines in. Each says which requests are its own, and is imported only when it is needed."""

from functools import partial

from langdebug.debugger.engine import Engine, Events, Surroundings
from langdebug.protocol.requests.sessions import Attach, Launch, Opening, Replay
from langdebug.vm.opening import is_for_probe, open_live, wants_recording


def create_engine(request: Opening, surroundings: Surroundings, events: Events) -> Engine:
    """The engine for a `launch`, `attach` or `replay`."""
    if isinstance(request, Replay):
        from langdebug.traces.opening import open_replay

        return open_replay(request, surroundings, events)
    assert isinstance(request, Launch | Attach)
    if not is_for_probe(request):
        from langdebug.dap.opening import is_for_adapter, open_adapter

        if is_for_adapter(request, surroundings):
            return open_adapter(request, surroundings, events)
    if isinstance(request, Launch) and wants_recording(request, surroundings):
        from langdebug.debugger.time_travel import TimeTravelEngine
        from langdebug.traces.format.sealing import seal
        from langdebug.traces.replay.growing import GrowingTrace
        from langdebug.vm.recorded_program import RecordedProgram

        return TimeTravelEngine(partial(RecordedProgram, request, surroundings, seal), GrowingTrace, events)
    return open_live(request, surroundings, events)
