"""The protocol's commands that DAP has no request for. They come from the console, or from our editor extension."""

from collections.abc import Mapping

import msgspec

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.server.handlers.breakpoints import follow_reload
from langdebug.dap.server.handlers.stops import resume, tell_output
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Frame
from langdebug.protocol.commands import find_command
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.parse import Refusal, parse_fields
from langdebug.protocol.requests.base import Reading, Running
from langdebug.protocol.short_form import parse_arguments

_COMMANDS = (
    *("why", "why_raised", "why_not", "history", "calls", "summary", "goto", "dump", "threads", "breakpoints"),
    *("reload", "checkpoint", "checkpoints", "rewind", "profile"),
)


async def command(bridge: Bridge, given: arguments.Command) -> bodies.Answer:
    frame = _chosen_frame(bridge, given.frame_id)
    if given.variables_reference:
        frame = bridge.references.containers[given.variables_reference].frame
    return await _run(bridge, frame, _known(given.command), given.fields)


async def run_typed_command(bridge: Bridge, frame_id: int | None, text: str) -> str:
    """A console line in the protocol's short form, without its `/`."""
    name, _, rest = text.strip().partition(" ")
    fields = parse_arguments(find_command(_known(name)), rest)
    return (await _run(bridge, _chosen_frame(bridge, frame_id), name, fields)).text


def _known(name: str) -> str:
    if name not in _COMMANDS:
        hint = f"The commands are {', '.join('/' + each for each in _COMMANDS)}."
        raise ProtocolError("unknown_command", f"The console has no command `/{name[:40]}`.", hint)
    return name


def _chosen_frame(bridge: Bridge, frame_id: int | None) -> Frame | None:
    return bridge.frame(frame_id) if bridge.target.is_paused else None


async def _run(bridge: Bridge, frame: Frame | None, name: str, fields: Mapping[str, object]) -> bodies.Answer:
    from langdebug.protocol.text.render import render  # Few sessions need it, and it would slow every start.

    target, chosen = bridge.target, {}
    if frame is not None and issubclass(find_command(name), Reading):
        aimed = frame.aim(Reading(), target.stopped_thread)
        chosen = {"frame": aimed.frame, "pid": aimed.pid, "thread": aimed.thread, "task": aimed.task}
    request = parse_fields({**chosen, **fields, "cmd": name, "session": target.session})
    if isinstance(request, Refusal):
        raise request.error
    folder = bridge.conventions.path_out(target.folder)
    if isinstance(request, Running):
        stopped = bridge.references.threads.number(target.stopped_thread)
        await resume(bridge, request, waits=name == "profile", resumed_thread=stopped)
        return bodies.Answer("", {}, folder)
    reply = await target.link.call(name, **msgspec.to_builtins(request))
    if name == "reload":
        await tell_output(bridge)
        await follow_reload(bridge)
    target.has_checkpoint |= name == "checkpoint"
    return bodies.Answer(render(reply), reply, folder)
