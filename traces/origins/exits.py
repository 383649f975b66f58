"""What decided a failing exit: the status if it was computed, or else the branch that led to the exit."""

import ast
from functools import partial

from langdebug.protocol.replies.recordings import FaultOrigin
from langdebug.traces.format.records import Exit, Return
from langdebug.traces.origins.chain import chain_from
from langdebug.traces.origins.moves.calls import follow_result
from langdebug.traces.origins.moves.trail import Lead, Trail
from langdebug.traces.origins.questions import origin_of_raise
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.raises import last_raise_of_any_frame
from langdebug.traces.origins.reading.timeline import Event, Timeline, Untraceable
from langdebug.traces.store.trace import Trace


def origin_of_exit(trace: Trace, position: int, room: int) -> FaultOrigin:
    """The chain of the last SystemExit or, where a launcher that is not recorded raised that, of the status."""
    trail, footer = Trail(Timeline(trace, position)), trace.catalogue.footer
    status = footer and footer.exit_code
    if status and (event := _return_of(status, trace, position)):
        begin = partial(_follow_status, trail, event, status)
        chain = chain_from(trail, begin, room) if event.frame.code.process.has_lines else []
        return FaultOrigin(exception=f"SystemExit: {status}", chain=chain)
    return origin_of_raise(trail, last_raise_of_any_frame(trace, position, lambda kind: kind == "SystemExit"), room)


def _return_of(status: int, trace: Trace, position: int) -> Event | None:
    """The end of the last recorded call, if it gave this status to code that is not recorded."""
    found = trace.last_before(position + 1, lambda _, record: isinstance(record, Exit))
    if found is None:
        return None
    record, frame = trace.record(found), trace.state_at(found).frame
    if frame is None or frame.parent is not None or frame.code.process is not trace.catalogue.root:
        return None
    if isinstance(record, Return) and type(record.value) is int and record.value == status:
        return Event(found, record, frame)
    return None


def _follow_status(trail: Trail, event: Event, status: int) -> Lead:
    run = Execution.before(trail.timeline, event.frame, event.position)
    if run is None:
        raise Untraceable(f"No line of `{event.frame.code.function}` was recorded.")
    lead = Lead(run, ast.Call(ast.Name(event.frame.code.function), [], []), status)
    trail.hop("use", lead, run, None)
    returned = follow_result(trail, lead, event)
    trail.note("This is the last recorded result, and it equals the exit status.")
    return returned
