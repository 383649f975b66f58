"""Turns the session's state lines into events."""

from collections.abc import Iterable
from contextlib import suppress

from langdebug.dap.server.handlers.breakpoints import describe_breakpoint
from langdebug.dap.server.state.breakpoint_table import FUNCTIONS
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import STREAMS, Target
from langdebug.debugger.clients.link import Link
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

# By our reason: DAP's, and words for a person where DAP's would mislead.
_REASONS = {
    "watch": ("data breakpoint", None),
    "timeout": ("pause", "Paused at a timeout"),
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
                    await _take_notice(bridge, target, line)
                await bridge.editor.flush()
    async with bridge.turn:
        if bridge.opened is not None and bridge.opened.link is link and not bridge.opened.is_over:
            bridge.editor.say("The daemon that held the session has gone.", "important")
            end(bridge)
            await bridge.editor.flush()


async def _take_notice(bridge: Bridge, target: Target, line: Json) -> None:
    if not bridge.is_configured and not line.get("closed"):  # `configurationDone` reads the state afresh.
        await _tell_news(bridge, target, line)
        return
    await take_state(bridge, line)
    if line["status"] == "running" and target.is_paused:
        # Replies can overtake these lines, so this one may be from before the pause.
        now = await target.call("state")
        await take_state(bridge, now)
        if now["status"] == "running":
            thread = bridge.references.threads.number(target.stopped_thread)
            bridge.editor.event("continued", threadId=thread, allThreadsContinued=True)
            mark_running(bridge)


async def resume(bridge: Bridge, cmd: str, **fields: object) -> None:
    line = await bridge.target.call(cmd, wait=False, **fields)
    mark_running(bridge)
    await take_state(bridge, line)


def mark_running(bridge: Bridge) -> None:
    bridge.target.is_paused = False
    bridge.references.forget_stop()


async def take_state(bridge: Bridge, line: Json, reason: str | None = None) -> None:
    """A stop that the editor already knows of is not told again. `reason` replaces that of a new one."""
    target = bridge.target
    if line.get("closed"):
        if not target.is_over:
            bridge.editor.say(f"Session {target.session} was ended by another client.")
            end(bridge)
        return
    await _tell_news(bridge, target, line)
    if target.pid is None and "pid" in line:
        target.pid = line["pid"]
        given = bridge.configuration
        name, method = given.program or given.module, "launch" if bridge.opened_by == "launch" else "attach"
        bridge.editor.event("process", name=name or target.session, systemProcessId=target.pid, startMethod=method)
    if line["status"] == "running" or line["stop"] <= target.state.get("stop", -1) or target.is_over:
        return
    target.state = line
    if line["status"] == "exited":
        _tell_exit(bridge, line)
    elif line.get("post_mortem") and not bridge.breakpoints.stops_when_uncaught:
        await resume(bridge, "continue")
    else:
        await _tell_stop(bridge, target, line, reason)


def end(bridge: Bridge) -> None:
    mark_running(bridge)
    if not bridge.target.is_over:
        bridge.target.is_over = True
        bridge.editor.event("terminated")


async def tell_output(bridge: Bridge, streams: Iterable[str] = STREAMS, is_final: bool = False) -> None:
    for stream in streams:
        for category, text in await bridge.target.read_output(stream, is_final):
            bridge.editor.event("output", category=category, output=text)


async def _tell_news(bridge: Bridge, target: Target, line: Json) -> None:
    editor, cut, is_final = bridge.editor, line.get("cut", {}), line["status"] == "exited"
    target.note_run(line.get("run"))
    # A state line has only the end of a long output, so it is just the sign that there is more to read.
    await tell_output(bridge, [each for each in STREAMS if line.get(each) or each in cut or is_final], is_final)
    if missing := cut.get("logs", 0) + cut.get("earlier_logs", 0):
        editor.say(f"[{missing} lines from logpoints were dropped]")
    if line.get("logs"):
        editor.say("\n".join(line["logs"]))
    for warning in line.get("warnings", ()):
        editor.say(f"Warning: {warning['message']}")
        if warning["kind"] == "watch_ended":
            for _, entry in bridge.breakpoints.find([warning.get("breakpoint")]):
                entry.watch = ProtocolError("no_such_frame", warning["message"], "Set it again.")
                entry.binding = {"verified": False, "message": warning["message"], "has_failed": True}
                editor.event("breakpoint", reason="changed", breakpoint=describe_breakpoint(bridge, entry))


async def _tell_stop(bridge: Bridge, target: Target, line: Json, reason: str | None) -> None:
    editor, table = bridge.editor, bridge.breakpoints
    bridge.references.forget_stop()
    target.is_paused = True
    if "position" in line and not target.is_recording:
        target.is_recording = True
        editor.event("capabilities", capabilities={"supportsStepBack": True})
    own_reason, description = _REASONS.get(line["reason"], (line["reason"], None))
    if line["reason"] == "end" and not target.is_trace:
        description = "Back at the present"
    text = None
    if "exception" in line:
        text = line["exception"]["type"]
    elif watch := line.get("watch"):
        text = f"{watch['expr']} changed from {watch.get('old')} to {watch.get('new')}"
        if watch.get("file"):
            text += f" at {watch['file']}:{watch['line']}"
        editor.say(text)
    hit = table.find([*line.get("breakpoints", ()), *([line["watch"]["id"]] if "watch" in line else ())])
    if own_reason == "breakpoint" and hit and all(group == FUNCTIONS for group, _ in hit):
        own_reason = "function breakpoint"
    for _, entry in hit:
        if not entry.binding["verified"]:
            entry.binding |= {"verified": True, "message": None, "file": line.get("file"), "line": line["line"]}
            editor.event("breakpoint", reason="changed", breakpoint=describe_breakpoint(bridge, entry))
        await table.count_stop(target, entry)
    thread = bridge.references.threads.number(target.stopped_thread)
    if thread not in bridge.announced_threads:  # Helix steps only a thread that it was told has started.
        bridge.announced_threads.add(thread)
        editor.event("thread", reason="started", threadId=thread)
    editor.event(
        "stopped",
        reason=reason or own_reason,
        description=description,
        text=text,
        threadId=thread,
        allThreadsStopped=True,
        hitBreakpointIds=[entry.id for _, entry in hit] or None,
    )


def _tell_exit(bridge: Bridge, line: Json) -> None:
    editor = bridge.editor
    for row in line.get("unhit", ()):
        editor.say(
            f"The breakpoint at {row['at'].removeprefix(bridge.target.folder + '/')} never stopped: {row['message']}"
        )
    if "signal" in line:
        place = f" in {line.get('function')} at {line['file']}:{line['line']}" if line.get("file") else ""
        editor.say(f"The program was ended by {line['signal']}{place}.", "important" if place else "console")
    if line.get("exit_code") is not None:
        editor.event("exited", exitCode=line["exit_code"])
    end(bridge)
