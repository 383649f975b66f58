"""The state of a program: the one type that every engine reports and every front end reads."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import UNSET

from langdebug.protocol.replies.base import File, Function, Line, Maybe, Row
from langdebug.protocol.replies.causes import (
    CellOutcome,
    Escape,
    Limit,
    Passed,
    Raised,
    Recursion,
    Sandboxing,
    Swallowed,
    Unfollowed,
    Unhit,
    WatchHit,
)
from langdebug.protocol.replies.frames import Call, Deadlock, Frame, Locals, Waiter, fold_stack
from langdebug.protocol.replies.profiles import TimeSpent
from langdebug.protocol.replies.runners import RunnerFields
from langdebug.protocol.wire import doc

Status = Literal["paused", "running", "exited"]
Reason = Literal["entry", "breakpoint", "step", "exception", "watch", "pause", "timeout", "rewind", "start", "end"]

_LONGEST_SOURCE = 200


class Registers(Row):
    """Where the interpreter stands."""

    ip: Annotated[int | None, doc("As the state's `ip`.")]
    sp: Annotated[int | None, doc("The height of the operand stack.")]
    depth: Annotated[int | None, doc("The number of frames.")]


class ProgramState(RunnerFields):
    """Where the program is, and why.

    A paused state always has `line`, `ip`, `op`, `stack`, `registers`, `call_stack`, `locals` and `stdout`.
    """

    line_type = "state"

    # The session sets these two.
    session: Annotated[str | None, doc("The session's name.")] = None
    status: Annotated[Status | None, doc("What the program is doing.")] = None

    # The engine sets these, starting from `paused_in` if the program is paused.
    reason: Annotated[Reason | None, doc("Why it paused. `start` and `end` are those of a recording.")] = None
    pid: Annotated[int | None, doc("The process.")] = None
    breakpoints: Annotated[list[int], doc("The ids of the breakpoints and watches that fired.")] = []
    thread: Annotated[Maybe[str | None], doc("The thread's name.")] = UNSET
    task: Annotated[str | None, doc("The task's name, if the frame is a task's.")] = None
    frame: Annotated[int, doc("The frame that is described, unless it is the innermost.")] = 0
    file: File = UNSET
    line: Line = UNSET
    function: Function = UNSET
    source: Annotated[str | None, doc("The text of that line.")] = None
    inside: Annotated[list[str], doc("On other runtimes: the library functions that frame 0 has called.")] = []
    blocked: Annotated[bool, doc("The thread is inside a C call, and not held by the debugger.")] = False
    ip: Annotated[Maybe[int | None], doc("The offset of the next instruction, or of a calling frame's current.")] = (
        UNSET
    )
    op: Annotated[Maybe[str | None], doc("That instruction's name, as `dis` shows it.")] = UNSET
    stack: Annotated[Maybe[list[str] | None], doc("The operand stack, bottom first. `<NULL>` is an empty slot.")] = (
        UNSET
    )
    registers: Annotated[Registers | None, doc("Where the interpreter stands.")] = None
    call_stack: Annotated[Maybe[list[Frame]], doc("Innermost first, with libraries and recursion folded.")] = UNSET
    stack_cut: Annotated[bool, doc("Only the innermost 100 frames are known.")] = False
    locals: Locals = UNSET
    changed: Annotated[list[str], doc("The variables whose text differs from this frame's last pause.")] = []
    uncompared: Annotated[list[str], doc("The variables that are too large to tell whether they changed.")] = []
    returned: Annotated[str | None, doc("After a step that left a function, its result.")] = None
    exception: Annotated[Raised | None, doc("The exception that it stopped for.")] = None
    post_mortem: Annotated[bool, doc("Nothing caught it: the frames have unwound, and `finally` has run.")] = False
    escaped: Annotated[Escape | None, doc("With `catch escaped`: how it is being swallowed.")] = None
    swallowed: Annotated[
        list[Swallowed], doc("Exceptions that were swallowed so far, or in the test that failed.")
    ] = []
    recursion: Annotated[Recursion | None, doc("At a RecursionError: what recurs.")] = None
    watch: Annotated[WatchHit | None, doc("The watch that it stopped for.")] = None
    other_watches: Annotated[list[WatchHit], doc("Watches that fired at the same time.")] = []
    threads: Annotated[Maybe[list[Waiter]], doc("On `pause` and `timeout`: where each thread is.")] = UNSET
    threads_cut: Annotated[bool, doc("There are more threads than could be read.")] = False
    tasks: Annotated[list[Waiter], doc("The same for asyncio and trio tasks, and greenlets.")] = []
    deadlocks: Annotated[list[Deadlock], doc("The cycles among those threads and tasks.")] = []
    processes: Annotated[list[Waiter], doc("The same for the session's processes, if there are several.")] = []
    exit_code: Annotated[Maybe[int | None], doc("At the exit, as `subprocess` gives it. Null if unknown.")] = UNSET
    exit_call: Annotated[list[Passed], doc("After a failing `sys.exit`: the project's frames at that call.")] = []
    signal: Annotated[str | None, doc("The signal that ended it. A fatal one comes with the Python stack.")] = None
    unhit: Annotated[list[Unhit], doc("At the exit: the breakpoints that never fired.")] = []
    unfollowed: Annotated[list[Unfollowed], doc("At the exit and at a pause: processes that were not debugged.")] = []
    profile: Annotated[TimeSpent | None, doc("After `profile`: where the time went.")] = None
    idle: Annotated[bool, doc("A notebook's kernel is between cells, and can be read without a pause.")] = False
    cell: Annotated[CellOutcome | None, doc("The last cell that such a kernel has run.")] = None
    checkpoint: Annotated[int | None, doc("The one that was rewound to, or that was taken before this test.")] = None
    position: Annotated[int | None, doc("The event's number in the recording.")] = None
    past: Annotated[bool, doc("A live program has gone back into its recording.")] = False
    incomplete: Annotated[str | None, doc("At the end of a trace: why it is not the end of the run.")] = None
    sandbox: Annotated[Sandboxing | None, doc("How the program is confined.")] = None
    limit: Annotated[Limit | None, doc("The sandbox's limit that it ran into.")] = None

    # The session sets the rest, for each client.
    stop: Annotated[int, doc("The stop's number in the session.")] = 0
    run: Annotated[int, doc("After a `restart`, the run's number.")] = 1
    stdout: Annotated[Maybe[str], doc("The output since this client's last state. Invalid bytes read `\\xNN`.")] = UNSET
    stderr: Annotated[Maybe[str], doc("The same for standard error.")] = UNSET
    logs: Annotated[list[str], doc("What logpoints have written since this client's last state.")] = []
    closed: Annotated[bool, doc("Another client has ended the session.")] = False
    missed_states: Annotated[int, doc("How many earlier states were dropped, because nobody read them.")] = 0


def paused_in(
    calls: Sequence[Call],
    frame: int = 0,
    *,
    source: str | None = None,
    ip: int | None = None,
    op: str | None = None,
    operands: list[str] | None = None,
    height: int | None = None,
    variables: dict[str, str] | None = None,
    is_whole: bool = True,
) -> ProgramState:
    """The state of frame number `frame` in the stack `calls`, as `locate` makes it.

    The engine adds the reason, the thread and whatever else it knows.
    """
    state = ProgramState(frame=frame, source=source, ip=ip, op=op, stack=operands, locals=variables)
    return locate(state, calls, height=height, is_whole=is_whole)


def locate(
    state: ProgramState, calls: Sequence[Call], *, height: int | None = None, is_whole: bool = True
) -> ProgramState:
    """Completes a paused state from its stack, and gives it back. Whatever the engine could not tell becomes null.

    `height` is for an operand stack whose height is known but not its values. `is_whole` is false if `calls` may lack
    the outer frames.
    """
    if state.frame < len(calls):
        call = calls[state.frame]
        state.file, state.line, state.function = call.file, call.line, call.function
    for name in ("line", "ip", "op", "stack", "locals"):
        if getattr(state, name) is UNSET:
            setattr(state, name, None)
    source = state.source or ""
    state.source = source[:_LONGEST_SOURCE] + "…" * (len(source) > _LONGEST_SOURCE) or None
    state.call_stack = fold_stack(calls)
    state.registers = Registers(
        ip=None if state.ip is UNSET else state.ip,
        sp=len(state.stack) if isinstance(state.stack, list) else height,
        depth=len(calls) if is_whole else None,
    )
    return state
