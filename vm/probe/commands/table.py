"""What the daemon can ask of the probe.

Each command takes the request, and gives the reply, or None if none is to be sent now.
"""

from __future__ import annotations

import os
import sys
from _thread import get_native_id

from ..control.breakpoints import check_expressions
from ..control.stacks import Selection
from ..errors import Refused
from . import evaluate, inspection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..control.run_state import RunState
    from ..message_types import (
        Checkpoint,
        CheckProgram,
        Configure,
        HitCounts,
        InFrame,
        Json,
        Movement,
        Pause,
        Request,
        Resume,
        ShowSource,
    )
    from ..plugins.watches.plugin import WatchRequest
    from ..probe import Probe
    from .dumps.shapes import DumpRequest

    Command = Callable[[Probe, Any], object]


def check_program(probe: Probe, request: CheckProgram) -> object:
    """Refuses a program that cannot be found or does not compile, before Python tries it."""
    script, module = request.get("path"), request.get("module")
    path = script and os.path.join(probe.files.folder, script)
    if module is not None:
        spec = probe.places.module_spec(module)
        # A package may change its own path or alias its modules, so only a plain absence is certain.
        if spec is None and probe.places.module_spec(module.partition(".")[0]) is None:
            hint = f"Install it for {sys.executable}, or choose another interpreter with `python`."
            names = [name.removesuffix(".py") for name in os.listdir(probe.files.folder)]
            raise Refused("no_such_module", f"There is no module `{module}`.", hint, module, names)
        is_package = spec is not None and spec.submodule_search_locations is not None
        path = probe.places.module_path(f"{module}.__main__" if is_package else module)
    if path is not None and os.path.isfile(path) and not path.endswith((".pyc", ".pyz", ".zip")):
        probe.places.compile(probe.files.at(path))
    return {}


def locate(probe: Probe, request: Json) -> object:
    """Finds the lines that a place means. If there are none, it gives the functions' names, for a suggestion."""
    check_expressions(request.get("if"), request.get("log"))
    locations = probe.places.locate(request["place"])
    for location in locations:
        file = probe.files.shown_as(location["file"])
        location["is_for_edit"] = file.is_edited()
        probe.files.warn_if_edited(file)
    return {"locations": locations, "names": [] if locations else probe.places.function_names()}


def configure(probe: Probe, request: Configure) -> object:
    """Changes the breakpoints and the exceptions to catch. A number to remove may be a watch's."""
    if "catch" in request:
        if request["catch"]["when"] == "escaped" or request["catch"].get("exits"):
            probe.install_plugin("escapes.plugin", {})
        probe.control.catch(request["catch"])
    for number in request.get("remove", ()):
        if probe.watches is not None:
            probe.watches.remove(number)
    if request.get("add") or request.get("remove"):
        probe.planner.change_breakpoints(request.get("add", []), request.get("remove", []))
    return {}


def hits(probe: Probe, request: Request) -> HitCounts:
    return {"hits": probe.hit_counts(), "listener": get_native_id()}


def resume(probe: Probe, request: Resume) -> object:
    """Resumes the stop with the given `serial`, and no other."""
    stop = probe.run.current
    if stop is not None and stop.serial == request["serial"]:
        probe.evaluator.refuse_if_busy()
        probe.control.set_budget(request.get("budget"))
        movement: Movement = request
        thread, frame, was_blocked = stop.thread, None, False
        if request["cmd"] not in ("continue", "until"):
            selection = Selection(probe.run, {"thread": request.get("thread")})
            thread = selection.thread
            was_blocked = selection.is_blocked or (thread == stop.thread and "blocked" in stop.fields)
            if thread == stop.thread and stop.fields.get("post_mortem"):
                movement = {"cmd": "continue"}
            else:
                # A thread in a C call is stepped in its own code, not in the library's.
                frames = [entry[0] for entry in selection.entries]
                own = [each for each in frames if probe.files.of_frame(each).is_project and was_blocked]
                frame = next(iter(own or frames), None)
        has_run, probe.evaluator.has_run = probe.evaluator.has_run, False
        for listener in probe.host.on_resume:
            listener(has_run)
        probe.control.resume(movement, thread, frame, was_blocked)
    return {}


def pause(probe: Probe, request: Pause) -> object:
    probe.control.pause(request["reason"], request["pause"])
    return {}


def watch(probe: Probe, request: WatchRequest) -> object:
    from ..plugins.watches.plugin import Watches

    if probe.watches is None:
        probe.watches = Watches(probe.host)
    return probe.watches.add(request)


def dump(probe: Probe, request: DumpRequest) -> object:
    from .dumps.command import dump

    return dump(probe.run, request)


def reload(probe: Probe, request: InFrame) -> None:
    from ..plugins.reloading.command import reload

    probe.evaluator.start(request, lambda run, selection, request: reload(run, probe.breakpoints))


def checkpoint(probe: Probe, request: Checkpoint) -> None:
    from ..plugins.rewinding.checkpoints import Checkpoints

    Checkpoints(probe).take_at_stop(request)


def settings(probe: Probe, request: Request) -> object:
    """The numbers of the breakpoints and watches that the process has."""
    watches = probe.watches.hit_counts() if probe.watches else []
    return {"numbers": [*probe.breakpoints.by_number, *(number for number, _ in watches)]}


def sample(probe: Probe, request: Json) -> object:
    from .samples import sample

    return sample(probe.run, request)


def _running(work: Callable[[RunState, Selection, Any], object]) -> Command:
    return lambda probe, request: probe.evaluator.start(request, work)


def _reading(read: Callable[[RunState, Any], object]) -> Command:
    return lambda probe, request: read(probe.run, request)


def source(probe: Probe, request: ShowSource) -> object:
    return inspection.source(probe.run, probe.places, request)


def let_others_run(probe: Probe, request: Request) -> None:
    probe.evaluator.let_others_run()


def pass_over_stops(probe: Probe, request: Request) -> None:
    if probe.evaluator.is_busy:
        probe.control.pass_over_stops()


def interrupt_eval(probe: Probe, request: Request) -> None:
    probe.evaluator.interrupt()


def detach(probe: Probe, request: Request) -> None:
    probe.outbox.answer(request, dict)
    probe.detach()


COMMANDS: dict[str, Command] = {
    **{each.__name__: each for each in (check_program, locate, configure, hits, resume, pause, watch, dump)},
    **{each.__name__: each for each in (let_others_run, pass_over_stops, interrupt_eval, detach)},
    **{each.__name__: each for each in (reload, checkpoint, settings, sample)},
    "source": source,
    "state": _reading(inspection.state),
    "backtrace": _reading(inspection.backtrace),
    "frame_locals": _reading(inspection.frame_locals),
    "inspect": _reading(inspection.inspect),
    "complete": _reading(inspection.complete),
    "disassemble": _reading(inspection.disassemble),
    "threads": _reading(inspection.threads),
    "eval": _running(evaluate.run_eval),
    "set": _running(evaluate.run_set),
    "jump": _running(evaluate.run_jump),
}
