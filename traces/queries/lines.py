"""`coverage`, `trail` and `printed`: which lines ran, what they set, and what they wrote."""

from collections.abc import Callable, Iterator
from itertools import islice, takewhile

from langdebug.protocol.replies.overviews import Covered, LastRun, PrintedReply, PrintedText, TrailReply
from langdebug.protocol.requests.recordings import Coverage, Printed, Trail
from langdebug.traces.format.records import Changes, Encoded, Exit, Line, Op, Output, Raise, Return, Unwind, Update
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.replay.moment import Moment, is_place, place_before
from langdebug.traces.store.keys import event_key, line_key
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, without_noise

_TRAIL_CHUNKS = 3
_PRINTED_ROW_BYTES = 70


def coverage(cursor: Cursor, request: Coverage) -> Covered:
    trace, own = cursor.trace, cursor.moment.recorded_frame(request).code
    codes = cursor.places.codes_in(own.text)
    lines = {(code, row.line) for code in codes for row in code.instructions if row.line}
    ran = sorted({line for code, line in lines if trace.has(line_key(code, line))})
    return Covered(file=own.file, ran=ran if own.process.has_lines else None)


def trail(cursor: Cursor, request: Trail) -> TrailReply:
    trace, now, frame = cursor.trace, cursor.moment.position, cursor.moment.recorded_frame(request)
    keys = {line_key(frame.code, row.line) for row in frame.code.instructions if row.line}
    first = trace.chunk_of(frame.start)
    recent = takewhile(lambda chunk: chunk >= first, trace.chunks_from(now, lambda: keys, backwards=True))
    chunks = sorted(islice(recent, _TRAIL_CHUNKS + 1))
    is_cut = len(chunks) > _TRAIL_CHUNKS
    chunks = chunks[-_TRAIL_CHUNKS:]
    # A generator has one number for all its turns.
    rows = last_runs(trace, chunks, lambda each: (each.number, each.start) == (frame.number, frame.start), now)
    return TrailReply(lines=rows, since=chunks[0] if is_cut else None)


def last_runs(trace: Trace, chunks: list[int], is_wanted: Callable[[Frame], bool], end: int) -> list[LastRun]:
    """For each line, the last time in these chunks that a wanted frame finished it.

    Values are made into text in a second walk, because only those runs are shown.
    """
    # By line: the position after its last run, and the records that hold what it did.
    finished: dict[int, tuple[int, list[Changes]]] = {}
    under_way: dict[int, list[Changes]] = {}
    for state, record, frame in _records_of(trace, chunks, is_wanted, end):
        under_way.setdefault(frame.start, []).append(record)
        if isinstance(record, Line | Exit):
            place, changes = frame.earlier if isinstance(record, Line) else frame.place, under_way.pop(frame.start)
            if place[0] != frame.start and not isinstance(record, Unwind):
                finished[frame.line_of(place)] = state.position, changes
    wanted = {after: (line, changes) for line, (after, changes) in finished.items()}
    rows = []
    for state, record, frame in _records_of(trace, sorted(set(map(trace.chunk_of, wanted))), is_wanted, end):
        if found := wanted.get(state.position):
            moment = Moment(trace, state, record)
            rows.append(LastRun(found[0], state.position, _values(moment, frame, found[1])))
            if isinstance(record, Return) and (frame.code.source(found[0]) or "").startswith(("return ", "return(")):
                rows[-1].returned = show(moment.view.value(record.value))
    return sorted(rows, key=lambda row: row.line)


def _records_of(
    trace: Trace, chunks: list[int], is_wanted: Callable[[Frame], bool], end: int
) -> Iterator[tuple[State, Changes, Frame]]:
    """The wanted frames' own records after their entries, each with its frame as it was there."""
    for chunk in chunks:
        state, walk = trace.open_chunk(chunk)
        for record in islice(walk, end - chunk + 1):
            if isinstance(record, Line | Op | Raise | Update | Exit) and record.frame is not None:
                frame = state.frames.get(record.frame, state.frame)
                if frame is not None and is_wanted(frame):
                    yield state, record, frame


def _values(moment: Moment, frame: Frame, changes: list[Changes]) -> dict[str, str]:
    code, view = frame.code, moment.view
    module = moment.state.globals_of(code.module)
    objects = {row.id for each in changes for row in each.objects or ()}
    objects.update(row.id for each in changes for row in each.stores or ())
    held = {name: module[name] for name in code.globals if name in module} | frame.variables
    names = [name for each in changes for name in each.set or ()]
    names += [row.name for each in changes for row in each.globals or () if row.module == code.module and not row.age]
    names += [name for name, value in held.items() if isinstance(value, Encoded) and value.ref in objects]
    found = {}
    for name in dict.fromkeys(each.removesuffix("#2") for each in names):
        is_global = name in module and name not in code.variables
        value = view.global_value(code.module, name) if is_global else view.variable(frame, name)
        if value is not MISSING:
            found[name] = value
    return {name: show(value) for name, value in (found if code.kind == "function" else without_noise(found)).items()}


def printed(cursor: Cursor, request: Printed) -> PrintedReply:
    trace, keys, room = cursor.trace, [event_key(Output)], request.budget // 2
    rows: list[PrintedText] = []
    # The latest place, and the position up to which it is known to be that.
    place, seen = 0, -1
    for state, record in trace.after(request.after, lambda: keys):
        if is_place(record):
            place = state.position
        elif seen != state.position - 1:
            place = place_before(trace, state.position)
        seen = state.position
        if not isinstance(record, Output):
            continue
        is_same_line = bool(rows) and (rows[-1].position, rows[-1].stream) == (place, record.stream)
        if rows and (len(record.text) > room or (len(rows) == request.count and not is_same_line)):
            return PrintedReply(printed=rows, next=state.position - 1)
        room -= len(record.text) + _PRINTED_ROW_BYTES * (not is_same_line)
        if is_same_line:
            rows[-1].text += record.text
        else:
            rows.append(PrintedText(place, record.stream, record.text, _has_other_threads(state)))
    return PrintedReply(printed=rows)


def _has_other_threads(state: State) -> bool:
    return len({frame.thread for frame in state.frames.values()}) > 1
