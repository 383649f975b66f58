"""The questions that a chain answers: about a value, about an exception, and about a line that did not run."""

import ast
from functools import partial

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.origins import Step
from langdebug.protocol.replies.recordings import FaultOrigin, NotRun
from langdebug.traces.format.records import Raise
from langdebug.traces.origins.chain import chain_from
from langdebug.traces.origins.control import follow_exception
from langdebug.traces.origins.moves.gaps import gap_in
from langdebug.traces.origins.moves.trail import Lead, Trail
from langdebug.traces.origins.not_run import Site, follow_not_run, last_run
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.instructions import comprehensions_around
from langdebug.traces.origins.reading.raises import last_raise, last_raise_of_any_frame
from langdebug.traces.origins.reading.syntax import Function, Statement, lines_of, name_bound_by
from langdebug.traces.origins.reading.timeline import Event, Timeline, Untraceable
from langdebug.traces.store.catalogue import RecordedSource
from langdebug.traces.store.state import Frame
from langdebug.traces.store.trace import Trace

# Python raises these in the ordinary course of things.
_NO_FAILURES = ("StopIteration", "StopAsyncIteration", "GeneratorExit", "SystemExit")


def origin_of_value(
    trace: Trace, frame: Frame, position: int, tree: ast.expr, room: int, module: str | None = None
) -> list[Step]:
    """The chain of an expression as the frame would read it at this position, or as a module's globals would."""
    if not frame.code.process.has_lines:
        return []
    trail = Trail(Timeline(trace, position))

    def begin() -> Lead:
        run = Execution.of_question(trail.timeline, frame, position, tree, module)
        run, node = _in_comprehension(run, tree) or (run, tree)
        value = run.value(node)
        lead = Lead(run, node, value, changes="objects", follows_gap=gap_in(value) is not None)
        trail.hop("use", lead, run, None)
        return lead

    return chain_from(trail, begin, room)


def _in_comprehension(question: Execution, tree: ast.expr) -> tuple[Execution, ast.expr] | None:
    """A comprehension's own variable is asked about where the pass that is under way reads it."""
    if not isinstance(tree, ast.Name) or tree.id not in question.variables:
        return None
    run = Execution.before(question.timeline, question.frame, question.end)
    if run is None or not (run.next_line is None or run.unit.first <= run.next_line <= run.unit.last):
        return None
    for node in run.unit.nodes:
        if isinstance(node, ast.Name) and node.id == tree.id and isinstance(node.ctx, ast.Load):
            loops = (loop for each in comprehensions_around(run.outline, node) for loop in each.generators)
            if any(tree.id in map(name_bound_by, ast.walk(loop.target)) for loop in loops):
                # A line record that starts a pass still has the variable of the pass before.
                passes = [each for each in run.passes(comprehensions_around(run.outline, node)[0]) if run.next_line]
                return passes[-1] if passes else run.narrowed_to(node), node
    return None


def origin_of_exception(trace: Trace, frame: Frame | None, position: int, room: int) -> FaultOrigin:
    """The chain of the operand at fault in the frame's last exception or, with no frame, in the last of any."""
    trail = Trail(Timeline(trace, position))
    try:
        if frame is None:
            event = last_raise_of_any_frame(trace, position, lambda kind: kind not in _NO_FAILURES)
        else:
            event = last_raise(trail.timeline, frame, position)
    except Untraceable as problem:
        raise ProtocolError("not_recorded", str(problem), "Go to the exception with `catch raised`.") from None
    return origin_of_raise(trail, event, room)


def origin_of_raise(trail: Trail, event: Event | None, room: int) -> FaultOrigin:
    """The exception of a `raise` record, with its chain."""
    if event is None or not isinstance(event.record, Raise):
        return FaultOrigin(exception=None)
    raised = event.record.exception
    chain = (
        chain_from(trail, partial(follow_exception, trail, event, is_asked_about=True), room)
        if event.frame.code.process.has_lines
        else []
    )
    return FaultOrigin(exception=": ".join(filter(None, (raised.type, raised.message))), chain=chain)


def why_not_run(trace: Trace, horizon: int, source: RecordedSource, line: int, room: int) -> NotRun:
    """Whether a line ran up to the position `horizon`, and if not, the chain of what kept it from running."""
    timeline = Timeline(trace, horizon)
    if not trace.catalogue.root.has_lines:
        raise ProtocolError("not_recorded", "The recording has no lines.", "Record with `--level line`.")
    try:
        outline = timeline.outline(source)
        statements = (each for each in ast.walk(outline.tree) if isinstance(each, Statement))
        holding = [each for each in statements if lines_of(each)[0] <= line <= lines_of(each)[1]]
        if not holding:
            raise Untraceable(f"No statement is on line {line} of {source.file}.")
        # Of a function that is written on one line, the body is meant.
        site = Site(source, outline, holding[bool(holding[1:]) and isinstance(holding[0], Function)])
        ran = last_run(timeline, site)
    except Untraceable as problem:
        raise ProtocolError("not_recorded", str(problem), "Set a breakpoint on the branches before it.") from None
    reply = NotRun(file=source.file, line=line, source=site.place.source, ran=ran is not None)
    if ran is not None:
        reply.position = ran.position
    else:
        trail = Trail(timeline)
        reply.chain = chain_from(trail, partial(follow_not_run, trail, site), room)
    return reply
