"""The requests for threads, frames and the exception that stopped the program."""

from contextlib import suppress

from langdebug.dap.messages import arguments
from langdebug.dap.messages.bodies import Body
from langdebug.dap.server.editor.connection import without_none
from langdebug.dap.server.handlers.disassembly import instruction_reference
from langdebug.dap.server.handlers.sources import compare_with_disk, source_of
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.handles import Frame, Thread
from langdebug.dap.server.state.target import ROOMY, Target
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json


async def threads(bridge: Bridge, _: Body) -> Json:
    """Tasks and the threads of child processes are listed too, each with a stack of its own."""
    target = bridge.opened
    if target is None or target.is_over:
        return {"threads": []}
    if target.is_paused or not bridge.threads:
        found = dict.fromkeys([*(await _all_threads(target) if target.is_paused else ()), target.stopped_thread])
        number = bridge.references.threads.number
        bridge.threads = [{"id": number(each), "name": _label(each, target)} for each in found]
    return {"threads": bridge.threads}


async def _all_threads(target: Target) -> list[Thread]:
    found: list[Thread] = []
    pid = target.stopped_thread.pid
    with suppress(ProtocolError):  # A process that a C call holds cannot list them.
        reply = await target.call("threads", budget=ROOMY)
        found += _threads_in(reply, pid)
        for other in (row["pid"] for row in reply.get("processes", ()) if row["pid"] != pid):
            with suppress(ProtocolError):
                found += _threads_in(await target.call("threads", pid=other, budget=ROOMY), other)
    return found


def _threads_in(reply: Json, pid: int | None) -> list[Thread]:
    own = [Thread(pid, row["thread"]) for row in reply.get("threads", ())]
    return own + [Thread(pid, row["task"], is_task=True) for row in reply.get("tasks", ())]


def _label(thread: Thread, target: Target) -> str:
    label = f"Task: {thread.name}" if thread.is_task else str(thread.name)
    return label if thread.pid == target.pid else f"{label} (process {thread.pid})"


async def stack_trace(bridge: Bridge, given: arguments.StackTrace) -> Json:
    target, thread = bridge.target, bridge.references.threads[given.thread_id]
    target.require_pause()
    known = target.state["call_stack"]
    is_whole = not any("repeat" in row for row in known) and "call_stack" not in target.state.get("cut", ())
    if thread == target.stopped_thread and is_whole:
        rows, total = known[given.start_frame :][: given.levels or None], len(known)
    else:
        paging = {"start": given.start_frame, "count": given.levels or None}
        reply = await target.read("backtrace", Frame(thread), **paging, budget=4 * ROOMY)
        rows, total = reply["frames"], reply["total"]
    if target.is_trace:
        await compare_with_disk(bridge, {row.get("file") for row in rows})
    return {"stackFrames": [_stack_frame(bridge, thread, row) for row in rows], "totalFrames": total}


def _stack_frame(bridge: Bridge, thread: Thread, row: Json) -> Json:
    number = bridge.references.frames.number(Frame(thread, row["frame"]))
    source, line = source_of(bridge, row.get("file")), row.get("line")
    return without_none(
        {
            "id": number,
            "name": row.get("function") or "?",
            "source": source,
            "line": bridge.conventions.line_out(line) if line and source else 0,
            "column": bridge.conventions.first_column if source else 0,
            "instructionPointerReference": instruction_reference(number),
            "presentationHint": "subtle" if row.get("library") else None,
        }
    )


async def exception_info(bridge: Bridge, _: Body) -> Json:
    target = bridge.target
    target.require_pause()
    state = target.state
    if "exception" not in state:
        raise ProtocolError("wrong_state", "The program did not stop at an exception.", "Ask after such a stop.")
    details = _details(state["exception"])
    return {
        "exceptionId": details["typeName"],
        "description": details["message"],
        "breakMode": "unhandled" if state.get("post_mortem") else "always",
        "details": {**details, "evaluateName": "__exception__", "stackTrace": _traceback(state)},
    }


def _details(exception: Json) -> Json:
    details = {"typeName": exception["type"], "message": exception.get("message", "")}
    inner = [_details(each) for _, each in _related(exception)]
    return details | ({"innerException": inner} if inner else {})


def _related(exception: Json) -> list[tuple[str, Json]]:
    pairs = [("Caused by", exception.get("cause")), ("While handling", exception.get("context"))]
    return [(words, each) for words, each in pairs if each] + [
        ("Member", each) for each in exception.get("members", ())
    ]


def _traceback(state: Json) -> str:
    """Editors show this text and seldom `innerException`, so it names the related exceptions too."""
    lines = [_place(row) + (f" ({row['repeat']} frames)" if "repeat" in row else "") for row in state["call_stack"]]
    waiting = _related(state["exception"])
    while waiting:
        words, each = waiting.pop(0)
        lines += [f"{words} {each['type']}: {each.get('message', '')}", *([_place(each)] if "file" in each else ())]
        waiting[:0] = _related(each)
    return "\n".join(lines)


def _place(row: Json) -> str:
    return f"  at {row.get('function')} ({row.get('file')}:{row.get('line')})"
