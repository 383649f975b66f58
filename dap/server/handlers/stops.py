"""Turns the session's states into DAP's events.

States arrive by two ways: as replies to our own requests, and as notices, for a stop after a resume or for another
client's step. One stop may come by both, and a reply can overtake an older notice. So all of them pass through
`take_state`, which tells the editor of a stop only if its number is higher than that of the last.
"""

from collections.abc import Iterable
from contextlib import suppress

from langdebug.dap.messages import bodies
from langdebug.dap.server.handlers.breakpoints import tell_change
from langdebug.dap.server.state.breakpoint_table import FUNCTIONS
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import STREAMS, Target
from langdebug.debugger.clients.link import Link
from langdebug.debugger.engine import Stream
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.base import Running
from langdebug.protocol.requests.running import Continue, State

# By our reason: DAP's, and words for a person where DAP's would mislead.
_REASONS: dict[str, tuple[str, str | None]] = {
    "watch": ("data breakpoint", None),
    "timeout": ("pause", "Paused at a timeout"),
    "rewind": ("restart", "Back at the checkpoint"),
    "start": ("entry", "Start of the recording"),
    "end": ("step", "End of the recording"),
}


async def follow(bridge: Bridge, link: Link) -> None:
    """Tells the editor of the states that it did not ask for: a stop after a resume, or another client's step."""
    async for line in link.notices:
        async with bridge.turn:
            target = bridge.opened
            if target is not None and target.link is link and line.get("session") == target.session:
                with suppress(ProtocolError):  # The session ended meanwhile, and the next line says so.
                    await _take_notice(bridge, target, read(line, ProgramState))
                await bridge.editor.flush()
    async with bridge.turn:
        if bridge.opened is not None and bridge.opened.link is link and not bridge.opened.is_over:
            bridge.editor.say("The daemon that held the session has gone.", "important")
            end(bridge)
            await bridge.editor.flush()


async def _take_notice(bridge: Bridge, target: Target, state: ProgramState) -> None:
    if not bridge.is_configured and not state.closed:  # `configurationDone` reads the state afresh.
        await _tell_news(bridge, target, state)
        return
    await take_state(bridge, state)
    if state.status == "running" and target.is_paused:
        # Replies can overtake notices, so this one may be from before the pause.
        now = await target.ask(State())
        await take_state(bridge, now)
        if now.status == "running":
            thread = bridge.references.threads.number(target.stopped_thread)
            bridge.editor.event("continued", bodies.Continued(thread, all_threads_continued=True))
            mark_running(bridge)


async def resume(bridge: Bridge, request: Running, waits: bool = False, resumed_thread: int | None = None) -> None:
    """Sets the program going. Its next stop comes as a notice, unless it is so quick that the reply has it.

    A request that `waits` keeps its timeout, and holds the editor's other requests up meanwhile. `resumed_thread` is
    given where the editor does not know that its request moves the program, and so must be told.
    """
    request.wait = waits
    state = await bridge.target.ask(request)
    if resumed_thread is not None:
        bridge.editor.event("continued", bodies.Continued(resumed_thread, all_threads_continued=True))
    mark_running(bridge)
    await take_state(bridge, state)


def mark_running(bridge: Bridge) -> None:
    """The numbers that the editor holds for frames and values are void from now on."""
    bridge.target.is_paused = False
    bridge.references.forget_stop()


async def take_state(bridge: Bridge, state: ProgramState, reason: str | None = None) -> None:
    """A stop that the editor already knows of is not told again. `reason` replaces that of a new one."""
    target = bridge.target
    if state.closed:
        if not target.is_over:
            bridge.editor.say(f"Session {target.session} was ended by another client.")
            end(bridge)
        return
    await _tell_news(bridge, target, state)
    if state.pid is not None and (target.pid is None or (state.reason == "rewind" and state.pid != target.pid)):
        target.pid = state.pid
        given = bridge.configuration
        name, method = given.program or given.module, "launch" if bridge.opened_by == "launch" else "attach"
        bridge.editor.event("process", bodies.Process(name or target.session, target.pid, method))
    if state.status == "running" or state.stop <= target.state.stop or target.is_over:
        return
    target.state = state
    if state.profile is not None:
        from langdebug.protocol.text.profiles import time_spent

        bridge.editor.say("\n".join(time_spent(state.profile)))
    if state.status == "exited":
        _tell_exit(bridge, state)
    elif _is_unwanted(bridge, state):
        await resume(bridge, Continue())
    else:
        await _tell_stop(bridge, target, state, reason)


def _is_unwanted(bridge: Bridge, state: ProgramState) -> bool:
    """Whether it is a stop that `catch` cannot leave out, but the editor's filters do."""
    if state.exception and (state.exception.type, state.exception.message) == ("SystemExit", "3"):
        return bridge.configuration.restarts_by_exiting
    return state.post_mortem and not state.escaped and not bridge.breakpoints.stops_when_uncaught


def end(bridge: Bridge) -> None:
    """Tells the editor, once, that the session is over."""
    mark_running(bridge)
    if not bridge.target.is_over:
        bridge.target.is_over = True
        bridge.editor.event("terminated")


async def tell_output(bridge: Bridge, streams: Iterable[Stream] = STREAMS, is_final: bool = False) -> None:
    """Sends the editor the output that it has not had yet."""
    for stream in streams:
        for category, text in await bridge.target.read_output(stream, is_final):
            bridge.editor.event("output", bodies.Output(text, category))


async def _tell_news(bridge: Bridge, target: Target, state: ProgramState) -> None:
    """The output, logs and warnings that came with a state."""
    editor, cut, is_final = bridge.editor, state.cut, state.status == "exited"
    target.note_run(state.run)
    # A state has only the end of a long output, so it is just the sign that there is more to read.
    await tell_output(bridge, [each for each in STREAMS if getattr(state, each) or each in cut or is_final], is_final)
    if missing := cut.get("logs", 0) + cut.get("earlier_logs", 0):
        editor.say(f"[{missing} lines from logpoints were dropped]")
    if state.logs:
        editor.say("\n".join(state.logs))
    for warning in state.warnings:
        editor.say(f"Warning: {warning.message}")
        if warning.kind == "watch_ended" and warning.breakpoint is not None:
            for _, entry in bridge.breakpoints.find([warning.breakpoint]):
                entry.watch = ProtocolError("no_such_frame", warning.message, "Set it again.")
                entry.fail(warning.message)
                tell_change(bridge, entry)


async def _tell_stop(bridge: Bridge, target: Target, state: ProgramState, reason: str | None) -> None:
    editor, table = bridge.editor, bridge.breakpoints
    bridge.references.forget_stop()
    target.is_paused = True
    ours = state.reason or "pause"
    own_reason, description = _REASONS.get(ours, (ours, None))
    if ours == "end" and target.is_live:
        description = "Back at the present"
    elif ours == "rewind" and state.test:  # Only the runner's frames are there, and an editor folds them away.
        without_parameters = state.test.partition("[")[0]
        description = f"Before {without_parameters.rpartition('::')[2]}"
    text = None
    if state.exception:
        text = state.exception.type
        description = state.escaped and f"Paused on a swallowed exception ({state.escaped.replace('_', ' ')})"
    elif watch := state.watch:
        text = f"{watch.expr} changed from {watch.old} to {watch.new}"
        if watch.file:
            text += f" at {watch.file}:{watch.line}"
        editor.say(text)
    hit = table.find([*state.breakpoints, *([state.watch.id] if state.watch else ())])
    if own_reason == "breakpoint" and hit and all(group == FUNCTIONS for group, _ in hit):
        own_reason = "function breakpoint"
    for _, entry in hit:
        if not entry.binding.verified:
            entry.binding = Binding(verified=True, file=state.file, line=state.line)
            tell_change(bridge, entry)
        await table.count_stop(target, entry)
    thread = bridge.references.threads.number(target.stopped_thread)
    if thread not in bridge.announced_threads:  # Helix steps only a thread that it was told has started.
        bridge.announced_threads.add(thread)
        editor.event("thread", bodies.ThreadEvent("started", thread))
    stopped = bodies.Stopped(reason or own_reason, thread, description, text, all_threads_stopped=True)
    stopped.hit_breakpoint_ids = [entry.id for _, entry in hit] or None
    editor.event("stopped", stopped)


def _tell_exit(bridge: Bridge, state: ProgramState) -> None:
    editor = bridge.editor
    for row in state.unhit:
        editor.say(f"The breakpoint at {row.at.removeprefix(bridge.target.folder + '/')} never stopped: {row.message}")
    if state.signal:
        place = f" in {state.function} at {state.file}:{state.line}" if state.file else ""
        editor.say(f"The program was ended by {state.signal}{place}.", "important" if place else "console")
    if bridge.target.awaits_rewind:
        editor.say(f"The program has ended with status {state.exit_code}. Rewind (`/rewind`), or stop.", "important")
        mark_running(bridge)
        # The session stays open, so the editor would otherwise go on showing these threads, as running.
        for thread in sorted(bridge.announced_threads | {each.id for each in bridge.threads}):
            editor.event("thread", bodies.ThreadEvent("exited", thread))
        bridge.announced_threads, bridge.threads = set(), []
        return
    if isinstance(state.exit_code, int):
        editor.event("exited", bodies.Exited(state.exit_code))
    end(bridge)
