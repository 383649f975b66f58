"""Chooses the engine for a session. Each is imported only when it is needed."""

import os

from langdebug.debugger.engine import Engine, Events, Surroundings
from langdebug.protocol.requests.sessions import Attach, Launch, Opening, Replay


def create_engine(request: Opening, surroundings: Surroundings, events: Events) -> Engine:
    if isinstance(request, Replay):
        from langdebug.traces.store.opening import open_replay

        return open_replay(request, surroundings, events)
    assert isinstance(request, Launch | Attach)
    if not _is_for_probe(request, surroundings):
        from langdebug.dap.opening import open_adapter

        return open_adapter(request, surroundings, events)
    if isinstance(request, Launch) and (request.record or _variable("LANG_VM_TRACE_FILE", request, surroundings)):
        from langdebug.cli.recording_engine import create_recording_engine

        return create_recording_engine(request, surroundings, events)
    if isinstance(request, Attach):
        from langdebug.vm.attached import AttachedEngine

        return AttachedEngine(request, surroundings, events)
    from langdebug.vm.launched import LaunchedEngine

    return LaunchedEngine(request, surroundings, events)


def _variable(name: str, request: Launch, surroundings: Surroundings) -> str | None:
    return request.env.get(name, surroundings.env.get(name))


def _is_for_probe(request: Launch | Attach, surroundings: Surroundings) -> bool:
    if request.engine is not None:
        return request.engine == "python"
    if isinstance(request, Attach):
        from langdebug.vm.attached import can_inject

        return request.pid is not None and can_inject(request.pid)
    if request.program is None or os.path.splitext(request.program)[1] == ".py":
        return True
    from langdebug.dap.opening import adapter_for_program

    return adapter_for_program(os.path.join(surroundings.folder_of(request), request.program), surroundings) is None
