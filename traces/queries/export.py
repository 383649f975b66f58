"""`export`: the calls as slices in the JSON trace-event format, which Perfetto opens."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.recordings import ExportReply
from langdebug.traces.format.records import Call, Drop, Entry, Exit, Header, Lost, Raise, Return, Yield, event_of
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, View

_VALUE_LIMIT = 60


class _Event(msgspec.Struct, omit_defaults=True):
    """One of Perfetto's events. `ph` says what it is: a slice Begins or Ends, an instant, or Metadata."""

    ph: str
    pid: int
    tid: int
    ts: int | None = None
    name: str | None = None
    cat: str | None = None
    s: str | None = None
    args: object = None


def export(trace: Trace, path: str, shown: str, overwrite: bool) -> ExportReply:
    """Writes the file whole or not at all. `shown` is its path as the user gave it."""
    if os.path.lexists(path) and (not overwrite or not os.path.isfile(path) or os.path.samefile(path, trace.file.path)):
        raise ProtocolError("file_exists", f"{shown} exists.", "Choose another path, or use `overwrite`.")
    scratch, count = "", 0
    try:
        descriptor, scratch = tempfile.mkstemp(".json", ".", os.path.dirname(path))
        with open(descriptor, "wb") as file:
            file.write(b'{"displayTimeUnit":"ms","traceEvents":[\n')
            for count, event in enumerate(_events(trace), 1):
                file.write(b",\n" * (count > 1) + msgspec.json.encode(event))
            file.write(b"\n]}\n")
        os.replace(scratch, path)
    except (OSError, ValueError) as error:
        message = f"{shown} cannot be written: {getattr(error, 'strerror', error)}."
        raise ProtocolError("no_such_file", message, "Choose a path in a folder that you can write to.") from None
    finally:
        with suppress(OSError):
            os.unlink(scratch)
    return ExportReply(path=shown, events=count)


def _events(trace: Trace) -> Iterator[_Event]:
    threads: dict[tuple[int, str], int] = {}
    # By frame: the process and thread of each slice that has begun and not ended.
    unended: dict[int, tuple[int, int]] = {}
    time = 0
    for state, record in trace.after(0):
        frame = state.frame
        if isinstance(record, Header | Lost):
            yield from (_Event("E", *unended.pop(number), time) for number in reversed(list(unended)))
        if frame is None or not isinstance(record, Entry | Exit | Drop | Raise):
            continue
        time, pid = (record.time if isinstance(record, Entry | Exit | Raise) else None) or time, frame.code.process.pid
        if (pid, frame.thread) not in threads:
            threads[pid, frame.thread] = number = len(threads) + 1
            yield _Event("M", pid, number, name="thread_name", args={"name": frame.thread})
        where = pid, threads[pid, frame.thread]
        if isinstance(record, Entry):
            code, view = frame.code, View(state)
            values = {name: view.variable(frame, name) for name in code.arguments if isinstance(record, Call)}
            shown = {name: show(value, _VALUE_LIMIT) for name, value in values.items() if value is not MISSING}
            unended[frame.number] = where
            details = {"at": f"{code.file}:{code.line}", "position": state.position, "args": shown}
            yield _Event("B", *where, time, code.function, code.module, args=details)
        elif isinstance(record, Raise):
            # The first release did not record when an exception was raised.
            name = record.exception.type + " (at or after this time)" * (record.time is None)
            yield _Event("i", *where, time, name, s="t", args=record.exception)
        elif record.frame in unended:
            result = {}
            if isinstance(record, Return | Yield):
                result[event_of(type(record))] = show(View(state).value(record.value), _VALUE_LIMIT)
            yield _Event("E", *unended.pop(record.frame), time, args=result)
    yield from (_Event("E", *where, time) for where in reversed(unended.values()))
