"""The way into the live engine. Every launch imports this, so the engine itself is loaded only when it is chosen."""

from typing import TYPE_CHECKING

from langdebug.debugger.engine import Engine, Events, Surroundings
from langdebug.protocol.requests.sessions import Attach, Launch

if TYPE_CHECKING:
    from langdebug.vm.launch.rewinding import RewindingEngine


def is_for_probe(request: Launch | Attach) -> bool:
    """Whether the request is plainly this engine's. If not, a debug adapter may take it first."""
    if request.engine is not None:
        return request.engine == "python"
    if isinstance(request, Attach):
        from langdebug.vm.attached import can_inject

        return request.pid is not None and can_inject(request.pid)
    if request.program is None or request.kernel or request.program.endswith((".py", ".ipynb")):
        return True
    from langdebug.vm.launch.command import is_launcher

    return is_launcher(request.program)


def wants_recording(request: Launch, surroundings: Surroundings) -> bool:
    """Whether the launch is to be recorded, by its own wish or its environment's."""
    return bool(request.record or {**surroundings.env, **request.env}.get("LANG_VM_TRACE_FILE"))


def open_live(request: Launch | Attach, surroundings: Surroundings, events: Events) -> Engine:
    if isinstance(request, Attach):
        from langdebug.vm.attached import AttachedEngine

        return AttachedEngine(request, surroundings, events)
    return open_launched(request, surroundings, events)


def open_launched(request: Launch, surroundings: Surroundings, events: Events) -> "RewindingEngine":
    from langdebug.vm.launch.kernel import KernelEngine
    from langdebug.vm.launch.rewinding import RewindingEngine

    return (KernelEngine if request.kernel else RewindingEngine)(request, surroundings, events)
