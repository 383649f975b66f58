"""The requests for threads, frames and the exception that stopped the program."""

import os
from contextlib import suppress

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.messages.envelope import Body
from langdebug.dap.server.handlers.disassembly import instruction_reference
from langdebug.dap.server.handlers.sources import compare_with_disk, source_of
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Frame, Thread
from langdebug.dap.server.state.target import ROOMY, Target
from langdebug.debugger.system.platform import PLATFORM
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies import frames
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.replies.inspection import Waiters
from langdebug.protocol.requests.inspection import Backtrace, Threads
from langdebug.protocol.rules.command_lines import PythonCommand


async def threads(bridge: Bridge, _: Body) -> bodies.Threads:
    """Tasks and the threads of child processes are listed too, each with a stack of its own."""
    target = bridge.opened
    if target is None or target.is_over or target.awaits_rewind:
        return bodies.Threads([])
    if target.is_paused or not bridge.threads:
        found = dict.fromkeys([*(await _all_threads(target) if target.is_paused else ()), target.stopped_thread])
        number = bridge.references.threads.number
        bridge.threads = [bodies.Thread(number(each), _label(each, each.pid != target.pid)) for each in found]
    return bodies.Threads(bridge.threads)


async def _all_threads(target: Target) -> list[Thread]:
    found: list[Thread] = []
    pid = target.stopped_thread.pid
    with suppress(ProtocolError):  # A process that a C call holds cannot list them.
        reply = await target.ask(Threads(budget=ROOMY))
        found += _threads_in(reply, pid)
        for other in (row.pid for row in reply.processes if row.pid != pid):
            with suppress(ProtocolError):
                found += _threads_in(await target.ask(Threads(pid=other, budget=ROOMY)), other)
    return found


def _threads_in(reply: Waiters, pid: int | None) -> list[Thread]:
    own = [Thread(pid, row.thread) for row in reply.threads or ()]
    return own + [Thread(pid, row.task, is_task=True) for row in reply.tasks or ()]


def _label(thread: Thread, is_in_child: bool) -> str:
    """The process comes first, because a narrow view cuts the end off."""
    label = f"Task: {thread.name}" if thread.is_task else str(thread.name)
    return f"{_program_of(thread.pid)} (process {thread.pid}): {label}" if is_in_child else label


def _program_of(pid: int | None) -> str:
    try:
        words = PLATFORM.arguments_of(pid or 0)
    except OSError:
        return "Python"
    command = PythonCommand(words[1:])
    return (
        "worker"
        if "--multiprocessing-fork" in words
        else command.module or os.path.basename(command.script or "Python")
    )


async def stack_trace(bridge: Bridge, given: arguments.StackTrace) -> bodies.StackTrace:
    target, thread = bridge.target, bridge.references.threads[given.thread_id]
    target.require_pause()
    known = target.state.call_stack or []
    is_whole = not any(row.repeat for row in known) and "call_stack" not in target.state.cut
    total: int | None
    if thread == target.stopped_thread and is_whole:  # That saves a request at most stops.
        rows, total = known[given.start_frame :][: given.levels or None], len(known)
    else:
        asked = Backtrace(start=given.start_frame, count=given.levels or None, budget=4 * ROOMY)
        reply = await target.read(asked, Frame(thread))
        rows, total = reply.frames, reply.total
    if target.capabilities.recorded_sources:
        await compare_with_disk(bridge, {row.file for row in rows})
    return bodies.StackTrace([_stack_frame(bridge, thread, row) for row in rows], total)


def _stack_frame(bridge: Bridge, thread: Thread, row: frames.Frame) -> bodies.StackFrame:
    number, source = bridge.references.frames.number(Frame(thread, row.frame)), source_of(bridge, row.file)
    return bodies.StackFrame(
        id=number,
        name=row.function or "?",
        source=source,
        line=bridge.conventions.line_out(row.line) if row.line and source else 0,
        column=bridge.conventions.first_column if source else 0,
        instruction_pointer_reference=instruction_reference(number),
        presentation_hint="subtle" if row.library else None,
    )


async def exception_info(bridge: Bridge, _: Body) -> bodies.DetailedExceptionInfo:
    target = bridge.target
    target.require_pause()
    state = target.state
    if state.exception is None:
        raise ProtocolError("wrong_state", "The program did not stop at an exception.", "Ask after such a stop.")
    details = _details(state.exception)
    details.evaluate_name, details.stack_trace = "__exception__", _traceback(state.call_stack or [], state.exception)
    mode = "unhandled" if state.post_mortem else "always"
    return bodies.DetailedExceptionInfo(state.exception.type, details.message, mode, details)


def _details(exception: Raised) -> bodies.ExceptionDetails:
    inner = [_details(each) for _, each in _related(exception)]
    return bodies.ExceptionDetails(exception.type, exception.message or "", inner or None)


def _related(exception: Raised) -> list[tuple[str, Raised]]:
    pairs = [("Caused by", exception.cause), ("While handling", exception.context)]
    members = [("Member", each) for each in exception.members or ()]
    return [(words, each) for words, each in pairs if each] + members


def _traceback(stack: list[frames.Frame], exception: Raised) -> str:
    """Editors show this text and seldom `innerException`, so it names the related exceptions too."""
    lines = [_place(row) + (f" ({row.repeat} frames)" if row.repeat else "") for row in stack]
    waiting = _related(exception)
    while waiting:
        words, each = waiting.pop(0)
        lines += [f"{words} {each.type}: {each.message or ''}", *([_place(each)] if each.file else ())]
        waiting[:0] = _related(each)
    return "\n".join(lines)


def _place(row: frames.Frame | Raised) -> str:
    return f"  at {row.function or '?'} ({row.file}:{row.line or '?'})"
