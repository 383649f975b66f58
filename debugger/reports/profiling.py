"""Profiles a whole run, and tells a slow program from a stuck one."""

import trio

from langdebug.debugger.clients.link import LinkOpener
from langdebug.debugger.reports.following import Chore, Run, add_news, mark_timeout, start_run, time_limit
from langdebug.debugger.reports.scene import describe_stop
from langdebug.protocol.replies.base import recast, to_line
from langdebug.protocol.replies.profiles import AN_IMPORT, Pace
from langdebug.protocol.replies.reports import Scene
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.inspection import Output
from langdebug.protocol.requests.running import Profile
from langdebug.protocol.wire import Json

_MOMENT_SECONDS = 0.3
# A program that runs for less than this of the time in which it could is mostly idle.
_BUSY = 0.3
_MOST_CHANGES = 3
_LONGEST_PAIR = 80


async def profile_program(
    open_link: LinkOpener,
    launch: Json,
    timeout: float | None = None,
    output: str | None = None,
    overwrite: bool = False,
    chores: list[Chore] | None = None,
) -> Json:
    """A state line with `profile`: the exit, or the program as it was at the time limit."""
    launch, seconds = time_limit(launch, timeout)
    async with open_link() as link:
        # Nothing but the end is to stop it, and the watch for swallowed exceptions would be in the profile.
        run = await start_run(
            link, {**launch, "catch": {"when": "never"}, "escapes": False}, chores, stop_on_entry=True
        )
        state = await run.next_stop(trio.current_time() + seconds)
        if state.status == "paused":
            await run.resume(Profile(wait=False, output=output, overwrite=overwrite))
            state = await run.next_stop(trio.current_time() + seconds)
        report = recast(state, Scene)
        if state.reason == "timeout":
            mark_timeout(report, seconds)
        add_news(report, await run.news() if report.exit_code else run.take_notes())
    return to_line(report)


async def measure_pace(run: Run, before: Scene) -> Pace | None:
    """Lets a program that is paused at its time limit go on for a moment. None if its engine cannot profile."""
    written = await run.ask(Output(count=1))
    state = await run.ask(Profile(timeout=_MOMENT_SECONDS))
    if state is None or state.profile is None:
        return None
    spent = state.profile
    if state.reason != "timeout":
        return Pace("finished", spent.seconds) if state.status == "exited" else None
    if state.locals is None and state.blocked:
        return Pace("unreadable", _MOMENT_SECONDS) if (state.file, state.line) == (before.file, before.line) else None
    changes = _changes(before, await describe_stop(run, state))
    now = await run.ask(Output(count=1))
    if written and now and any(now.ranges[name].total > span.total for name, span in written.ranges.items()):
        changes.append("it wrote more output")
    if spent.running_seconds > _BUSY * (spent.seconds - spent.queued_seconds):
        busiest = next(iter(spent.running), None)
        if busiest and busiest.inside == AN_IMPORT:
            changes.append("it is still in an import")
        return Pace("working" if changes else "spinning", _MOMENT_SECONDS, changes[:_MOST_CHANGES], busiest)
    return Pace("creeping" if changes else "waiting", _MOMENT_SECONDS, changes[:_MOST_CHANGES])


def _changes(before: ProgramState, after: ProgramState) -> list[str]:
    old, new = _variables(before), _variables(after)
    changed = [
        f"{key[-1]} went from {old[key]} to {text}" if len(old[key] + text) < _LONGEST_PAIR else f"{key[-1]} changed"
        for key, text in new.items()
        if old.get(key, text) != text
    ]
    if before.tests and after.tests and before.tests.counts != after.tests.counts:
        changed.append("more tests ran")
    return changed or [f"{name} changed" for name in after.changed]


def _variables(state: ProgramState) -> dict[tuple[object, ...], str]:
    """Those of the project's frames, innermost first. A frame is known by its function and its depth."""
    depth = (state.registers and state.registers.depth) or 0
    frames = [
        ((row.file, row.function, depth - row.frame), row.locals if row.frame else state.locals)
        for row in state.call_stack or ()
        if not row.library
    ]
    waiters = [((row.thread, row.task, row.function), row.locals) for row in (*(state.threads or ()), *state.tasks)]
    return {(*key, name): text for key, names in (*frames, *waiters) for name, text in (names or {}).items()}
