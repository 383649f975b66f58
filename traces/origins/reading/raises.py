"""Finds where an exception was raised. A trace has a `raise` record in each frame that the exception passes into."""

from collections.abc import Callable

from langdebug.traces.format.records import Raise, Record, Running, Unwind
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.timeline import Event, Timeline, Untraceable
from langdebug.traces.store.keys import event_key
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace


def last_raise(timeline: Timeline, frame: Frame, position: int) -> Event | None:
    """The frame's last `raise` record. If a traceback holds the frame, it is the one that the traceback names."""
    ip = frame.entry.ip if isinstance(frame.entry, Running) and frame.place[1] is frame.entry else None
    for event in timeline.own_events_back(frame, position, [event_key(Raise)]):
        if isinstance(event.record, Raise) and ip in (None, event.record.ip):
            return event
    return None


def last_raise_of_any_frame(trace: Trace, position: int, is_wanted: Callable[[str], bool]) -> Event | None:
    """`is_wanted` is given the name of each exception's class."""

    def matches(state: State, record: Record) -> bool:
        return isinstance(record, Raise) and is_wanted(record.exception.type)

    found = trace.last_before(position + 1, matches, lambda: [event_key(Raise)])
    if found is None:
        return None
    record, frame = trace.record(found), trace.state_at(found).frame
    assert isinstance(record, Raise) and frame is not None
    return Event(found, record, frame)


def first_raise(timeline: Timeline, event: Event) -> tuple[Execution, Raise]:
    """The innermost recorded statement that the exception of a `raise` record passed through."""
    while True:
        run, record = Execution.before(timeline, event.frame, event.position), event.record
        assert isinstance(record, Raise)
        if run is None:
            raise Untraceable("The line that raised began before the recording did.")
        leaving = run.callees[-1].exit if run.callees else None
        if leaving is None or not isinstance(leaving.record, Unwind):
            return run, record
        inner = last_raise(timeline, leaving.frame, leaving.position)
        if inner is None or not isinstance(inner.record, Raise) or inner.record.exception != record.exception:
            return run, record
        event = inner
