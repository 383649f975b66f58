"""At a timeout, the loops that hold the program up and that its stack does not show."""

from langdebug.debugger.reports.following import Run
from langdebug.debugger.reports.scene import cut_of_locals
from langdebug.protocol.replies.frames import Waiter
from langdebug.protocol.replies.inspection import SourceLine
from langdebug.protocol.replies.reports import Loop, Scene
from langdebug.protocol.requests.inspection import Source
from langdebug.protocol.requests.running import Until
from langdebug.protocol.rules.source_text import indentation

_LONGEST_LOOP = 20
_MOST_LOOPS = 2
_REACH_SECONDS = 0.5


async def waiting_loops(run: Run, scene: Scene) -> list[Loop]:
    """A thread that joins others tells nothing. The conditions on which those go on waiting do."""
    threads = scene.threads or []
    if not any(row.thread == scene.thread and row.waits_for for row in threads):
        return []
    waiters: dict[object, Waiter] = {}
    for row in threads:
        if row.file and not (row.library or row.waits_for or row.lock) and (row.waits_in or row.blocked):
            waiters.setdefault((row.file, row.line), row)
    loops = [
        Loop(row.file, row.line, row.function, await _loop_at(run, row.file or "", row.line or 0), row.thread)
        for row in waiters.values()
    ]
    return [each for each in loops if each.lines][:_MOST_LOOPS]


async def busy_loop(run: Run, scene: Scene) -> list[Loop]:
    """The busiest line may be in a generator that was suspended at the stop. The program is then run on to it."""
    line = scene.pace.costliest if scene.pace and scene.pace.kind == "spinning" else None
    shown = {
        (row.file, (row.function or "").rpartition(".")[2])
        for row in (*(scene.call_stack or ()), *(scene.threads or ()))
    }
    if line is None or line.line is None or (line.file, line.function.rpartition(".")[2]) in shown:
        return []
    lines = await _loop_at(run, line.file, line.line)
    state = lines and await run.ask(Until(at=f"{line.file}:{line.line}", timeout=_REACH_SECONDS))
    if not state or (state.file, state.line) != (line.file, line.line):
        return []
    return [Loop(line.file, line.line, line.function, lines, locals=state.locals, cut=cut_of_locals(state))]


async def _loop_at(run: Run, file: str, line: int) -> list[SourceLine]:
    """From the innermost `while` or `for` around the line, down to it. Empty if there is none near."""
    source = await run.ask(Source(at=f"{file}:{line}", context=_LONGEST_LOOP))
    above = [row for row in (source.lines if source else ()) if row.line <= line]
    depth = None
    for index in reversed(range(len(above))):
        text = above[index].text.lstrip()
        if text and not text.startswith("#") and (depth is None or indentation(above[index].text) < depth):
            if text.startswith(("while ", "for ", "async for ")):
                return above[index:]
            if text.startswith(("def ", "async def ")):
                break
            depth = indentation(above[index].text)
    return []
