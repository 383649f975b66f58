"""`diff`: the first place where two runs part, in control flow or in a value."""

import difflib
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import Record
from langdebug.traces.replay.moment import stack_of
from langdebug.traces.store.catalogue import Code, Process
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, PAIRED, Object, View, differs, without_noise

Event = tuple[State, Record, Frame, bool]

_COMPARED = frozenset(("call", "resume", "line", "raise", "return", "yield", "unwind"))
_CHANGES = frozenset(("args", "set", "unset", "globals", "objects", "value"))
_VALUE_LIMIT = 240
_DEEPEST = 8


def difference(one: Trace, other: Trace) -> Json:
    """Threads and processes are compared each with its like, in the order in which they began."""
    levels = [trace.catalogue.root.header.get("level") == "call" for trace in (one, other)]
    if levels[0] != levels[1]:
        message = "Only one of the traces has lines."
        raise ProtocolError("bad_request", message, "Record both with the same `--level`.")
    compared = 0
    for processes in zip_longest(one.catalogue.processes.values(), other.catalogue.processes.values()):
        threads: tuple[dict[str, None], dict[str, None]] = {}, {}
        index = 0
        while index == 0 or index < max(map(len, threads)):
            streams = map(_events, (one, other), processes, threads, (index, index))
            for this, that in zip_longest(*streams):
                found = _parting(this, that)
                if found is not None:
                    return {"difference": found, "compared": compared}
                compared += 1
            index += 1
    return {"difference": None, "compared": compared}


def _events(trace: Trace, process: Process | None, threads: dict[str, None], index: int) -> Iterator[Event]:
    """Those of the process's Nth thread, each with whether any value may have changed since the one before."""
    has_changes, thread = False, None
    for state, record in trace.after(process.start) if process else ():
        if process is None or state.process_start != process.start:
            return
        has_changes = has_changes or not _CHANGES.isdisjoint(record)
        frame = state.frame
        if frame is not None and record["event"] in _COMPARED:
            if thread is None or frame.parent is None:
                threads.setdefault(frame.thread)
                thread = list(threads)[index] if index < len(threads) else None
            if frame.thread == thread:
                yield state, record, frame, has_changes
                has_changes = False


@lru_cache(32)
def _line_map(ours: tuple[str, ...], theirs: tuple[str, ...]) -> dict[int, int]:
    """Pairs the lines of two versions of a file, so that an edit alone is not taken for the parting."""
    blocks = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    return {a + step + 1: b + step + 1 for _, a, a_end, b, b_end in blocks for step in range(min(a_end - a, b_end - b))}


def _is_same_line(code: Code, line: int, other: Code, other_line: int) -> bool:
    ours, theirs = code.process.sources.get(code.file, []), other.process.sources.get(other.file, [])
    if line == other_line and ours[line - 1 : line] == theirs[line - 1 : line]:
        return True
    return ours != theirs and _line_map(tuple(ours), tuple(theirs)).get(line) == other_line


def _parting(this: Event | None, that: Event | None) -> Json | None:
    if this is None or that is None:
        return {"kind": "control", "this": _side(this), "other": _side(that)}
    (_, record, frame, has_changes), (_, other_record, other_frame, other_has_changes) = this, that
    is_same_function = frame.code.function == other_frame.code.function
    is_same_event = is_same_function and record["event"] == other_record["event"]
    is_comparable = is_same_event or (frame.start < this[0].position and other_frame.start < that[0].position)
    if is_same_function and is_comparable and (has_changes or other_has_changes or "exception" in record):
        ours, theirs = _values(this), _values(that)
        for name in ours:
            # A variable that only one side has is a sign of another path, or of an edit.
            if name in theirs and differs(ours[name], theirs[name], ignores_addresses=True):
                path, values = _narrowed(name, ours[name], theirs[name])
                sides = [_side(event, value) for event, value in zip((this, that), values, strict=True)]
                return {"kind": "value", "expr": path, "this": sides[0], "other": sides[1]}
    if is_same_event and (
        record["event"] != "line" or _is_same_line(frame.code, record["line"], other_frame.code, other_record["line"])
    ):
        return None
    return {"kind": "control", "after": _place(frame, frame.earlier), "this": _side(this), "other": _side(that)}


def _values(event: Event) -> dict[str, Any]:
    state, record, frame, _ = event
    view, module = View(state), frame.code.module
    used = {name: value for name in frame.code.globals if (value := view.global_value(module, name)) is not MISSING}
    values = without_noise(used) | view.variables(frame)
    if "value" in record:
        values["returned" if record["event"] == "return" else "yielded"] = view.value(record["value"])
    return values | ({"raised": "{type}: {message}".format_map(record["exception"])} if "exception" in record else {})


def _narrowed(path: str, one: Any, other: Any) -> tuple[str, tuple[Any, Any]]:
    """The innermost part that differs."""
    for _ in range(_DEEPEST):
        if not (isinstance(one, Object) and isinstance(other, Object)) or (one.type, one.length) != (
            other.type,
            other.length,
        ):
            break
        pairs = [each.items if each.shape in PAIRED else list(enumerate(each.items)) for each in (one, other)]
        unlike = next(
            (pair for pair in zip(*pairs, strict=False) if differs(pair[0], pair[1], ignores_addresses=True)), None
        )
        if unlike is None or differs(unlike[0][0], unlike[1][0]) or one.shape in ("set", "frozenset", "long"):
            break
        path += f"[{show(unlike[0][0])}]" if one.shape not in PAIRED or one.shape == "dict" else f".{unlike[0][0]}"
        one, other = unlike[0][1], unlike[1][1]
    return path, (one, other)


def _place(frame: Frame, place: tuple[int, Record]) -> Json:
    line = frame.line_of(place)
    where = {"file": frame.code.file, "line": line, "function": frame.code.function}
    return {"position": place[0], **where, "source": frame.code.source(line)}


def _side(event: Event | None, value: Any = MISSING) -> Json | None:
    """None where the run has ended. For a value, the place is the line that has just made it."""
    if event is None:
        return None
    _, record, frame, _ = event
    is_made_before = value is not MISSING and record["event"] == "line"
    place = frame.earlier if is_made_before else frame.place
    side = _place(frame, place) | ({"event": record["event"]} if record["event"] != "line" else {})
    side |= {} if value is MISSING else {"value": show(value, _VALUE_LIMIT)}
    return side | {"call_stack": fold_stack([level.row for level in stack_of(frame, place)])}
