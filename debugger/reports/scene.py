"""What a reader would ask for next at a stop: the source, the callers' locals, and what each task holds."""

from msgspec import UNSET
from msgspec.structs import replace

from langdebug.debugger.reports.following import Run
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import recast
from langdebug.protocol.replies.frames import Frame, Waiter
from langdebug.protocol.replies.inspection import SourceLine
from langdebug.protocol.replies.reports import Context, Scene
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.inspection import Backtrace, Eval, Source, Threads
from langdebug.protocol.requests.running import State
from langdebug.protocol.rules.source_text import indentation

_LINES_BEFORE, _LINES_AFTER = 3, 1
_MOST_WAITERS = 8
_EVAL_SECONDS = 3.0
# These describe the run or the stop, whichever process is looked at.
_OF_THE_RUN = ("status", "reason", "processes", "tests", "test_failures", "sandbox", "swallowed", "unfollowed")


async def describe_stop(run: Run, state: ProgramState) -> Scene:
    """The state with `context`, and with source and locals in the rows of the project's frames, threads and tasks."""
    if state.status != "paused":
        return recast(state, Scene)
    scene = recast(await _process_in_project(run, state), Scene)
    pid = _chosen_pid(scene)
    backtrace = await run.ask(Backtrace(fold=True, locals=True, pid=pid))
    if backtrace and backtrace.frames:
        # The innermost frame's locals are the state's own.
        scene.call_stack = [replace(backtrace.frames[0], locals=UNSET, cut={}), *backtrace.frames[1:]]
        if scene.exception and backtrace.frames[0].library:
            scene.call_stack[0].source = scene.source
        if missing := backtrace.cut.get("frames"):
            scene.cut = {**scene.cut, "call_stack": missing}
    if focus := focus_of(scene):
        source = await run.ask(Source(frame=focus.frame, context=_LINES_BEFORE, pid=pid))
        if source and source.line:
            scene.context = Context(
                focus.frame, focus.file, focus.line, focus.function, _around(source.lines, source.line)
            )
    await _add_locals(run, pid, [row for row in scene.threads or () if row.thread != scene.thread])
    await _add_locals(run, pid, [row for row in scene.tasks if row.task != scene.task])
    return scene


async def _add_locals(run: Run, pid: int | None, waiters: list[Waiter]) -> None:
    for row in [row for row in waiters if row.file and not row.library][:_MOST_WAITERS]:
        seen = await run.ask(State(frame=row.frame or 0, pid=pid, thread=row.thread, task=row.task))
        if seen and seen.locals:
            row.locals, row.cut = seen.locals, cut_of_locals(seen)


def focus_of(state: ProgramState) -> Frame | None:
    """The frame that was asked for by a breakpoint, or else the project's innermost."""
    frames = state.call_stack or []
    own = [row for row in frames if not row.library]
    return next(iter(own if own and state.reason != "breakpoint" else frames), None)


async def evaluate(
    run: Run, state: ProgramState, expressions: list[str]
) -> tuple[dict[str, str | None], dict[str, str]]:
    """Each expression's text, and the errors' messages. The text of one that fails is None."""
    values: dict[str, str | None] = dict.fromkeys(expressions)
    errors = {}
    focus = focus_of(state)
    for expr in values:
        request = Eval(expr=expr, timeout=_EVAL_SECONDS, frame=focus.frame if focus else 0, pid=_chosen_pid(state))
        try:
            values[expr] = (await run.link.ask(request)).value
        except ProtocolError as error:
            errors[expr] = error.message
    return values, errors


def _chosen_pid(state: ProgramState) -> int | None:
    return state.pid if state.processes else None


async def _process_in_project(run: Run, state: ProgramState) -> ProgramState:
    """At a hang the first process may only be a runner, waiting for a worker that is in the project's code."""
    if any(not row.library for row in state.call_stack or ()):
        return state
    for row in state.processes:
        if row.file and not row.library and (other := await run.ask(State(pid=row.pid))):
            other = replace(other, **{name: getattr(state, name) for name in _OF_THE_RUN})
            if waiters := await run.ask(Threads(pid=row.pid)):
                other.threads, other.tasks, other.cut = waiters.threads, waiters.tasks or [], waiters.cut | other.cut
                other.deadlocks = waiters.deadlocks
            return other
    return state


def _around(lines: list[SourceLine], line: int) -> list[SourceLine]:
    """Back to the function's first line, or outside any block to a blank one, and on for as long as the block goes."""
    texts = {row.line: row.text for row in lines}
    first = last = line
    depth = indentation(texts.get(line, ""))
    while first - 1 in texts and not texts.get(first, "").lstrip().startswith(("def ", "async def ")):
        if not depth and not texts[first - 1].strip():
            break
        first -= 1
    while first < line and not texts[first].strip():
        first += 1
    while last < line + _LINES_AFTER and (after := texts.get(last + 1, "")).strip() and indentation(after) >= depth:
        last += 1
    return [row for row in lines if first <= row.line <= last]


def cut_of_locals(state: ProgramState) -> dict[str, int]:
    """The part of a state's `cut` that goes with its locals into another row."""
    return {"locals": state.cut["locals"]} if "locals" in state.cut else {}
