"""Cuts the events of a comprehension into its passes.

Most Pythons write a line record each time a comprehension's loop comes round. Python 3.13 does not, and there a pass
shows only through the calls that it makes: a new one has begun when the variable has changed or a call comes again.
"""

from itertools import pairwise

from langdebug.traces.format.records import Call, Line
from langdebug.traces.origins.reading.timeline import Event
from langdebug.traces.store.state import Frame


def passes_by_lines(frame: Frame, events: list[Event]) -> list[list[Event]]:
    """Each shares its last event with the next. If the loop ran out, the last is the stretch after it. May be empty."""
    turns = [
        (index, record)
        for index, (_, record, owner) in enumerate(events)
        if index and isinstance(record, Line) and owner.number == frame.number
        if frame.code.instruction(record.ip).op == "FOR_ITER" and record.again
    ]
    if not turns:
        return []
    # Control falls into the first pass with no line record, unless it comes from another line.
    falls_in = frame.code.instruction(turns[0][1].ip, after=-1).line == turns[0][1].line
    bounds = [*([0] if falls_in else []), *(index for index, _ in turns), len(events) - 1]
    return [events[first : last + 1] for first, last in pairwise(bounds)]


def passes_by_calls(frame: Frame, events: list[Event], names: set[str], sites: set[int]) -> list[list[Event]]:
    """The passes that left a sign. `names` are the comprehension's variables, and `sites` its calling instructions."""
    passes: list[list[Event]] = []
    called: set[int | None] = set()
    for index, event in enumerate(events[1:], 1):
        record, is_own = event.record, event.frame.number == frame.number
        site = record.called_at if isinstance(record, Call) and not is_own else None
        has_moved_on = is_own and not isinstance(record, Line) and not names.isdisjoint(record.set or ())
        if has_moved_on or (site in sites and (site in called or not passes)):
            passes.append([events[index - 1]])
            called = set()
        if passes:
            passes[-1].append(event)
            called.add(site)
    return passes
