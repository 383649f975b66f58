"""`export`: the calls as slices in the JSON trace-event format, which Perfetto opens."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress

import orjson

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json
from langdebug.traces.store.state import ENTRIES, EXITS
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, View

_VALUE_LIMIT = 60


def export(trace: Trace, path: str, shown: str, overwrite: bool) -> Json:
    if os.path.lexists(path) and (not overwrite or not os.path.isfile(path) or os.path.samefile(path, trace.file.path)):
        raise ProtocolError("file_exists", f"{shown} exists.", "Choose another path, or use `overwrite`.")
    scratch, count = "", 0
    try:
        descriptor, scratch = tempfile.mkstemp(".json", ".", os.path.dirname(path))
        with open(descriptor, "wb") as file:
            file.write(b'{"displayTimeUnit":"ms","traceEvents":[\n')
            for count, event in enumerate(_events(trace), 1):
                file.write(b",\n" * (count > 1) + orjson.dumps(event))
            file.write(b"\n]}\n")
        os.replace(scratch, path)
    except (OSError, ValueError) as error:
        message = f"{shown} cannot be written: {getattr(error, 'strerror', error)}."
        raise ProtocolError("no_such_file", message, "Choose a path in a folder that you can write to.") from None
    finally:
        with suppress(OSError):
            os.unlink(scratch)
    return {"path": shown, "events": count}


def _events(trace: Trace) -> Iterator[Json]:
    threads: dict[tuple[int, str], int] = {}
    # By frame: the thread of each slice that has begun and not ended.
    unended: dict[int, Json] = {}
    time = 0
    for state, record in trace.after(0):
        event, frame = record["event"], state.frame
        if event in ("process", "lost"):
            yield from ({"ph": "E", "ts": time, **unended.pop(number)} for number in reversed(list(unended)))
        if event == "line" or frame is None:
            continue
        time, pid = record.get("time", time), frame.code.process.pid
        if (pid, frame.thread) not in threads:
            threads[pid, frame.thread] = number = len(threads) + 1
            yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": number, "args": {"name": frame.thread}}
        where = {"pid": pid, "tid": threads[pid, frame.thread]}
        if event in ENTRIES:
            code, view = frame.code, View(state)
            values = {name: view.variable(frame, name) for name in code.arguments if event == "call"}
            shown = {name: show(value, _VALUE_LIMIT) for name, value in values.items() if value is not MISSING}
            unended[frame.number] = where
            details = {"at": f"{code.file}:{code.line}", "position": state.position, "args": shown}
            yield {"ph": "B", "name": code.function, "cat": code.module, "ts": time, **where, "args": details}
        elif (event in EXITS or event == "drop") and record["frame"] in unended:
            result = {event: show(View(state).value(record["value"]), _VALUE_LIMIT)} if "value" in record else {}
            yield {"ph": "E", "ts": time, **unended.pop(record["frame"]), "args": result}
        elif event == "raise":
            error = record["exception"]
            yield {"ph": "i", "s": "t", "name": error["type"], "ts": time, **where, "args": error}
    yield from ({"ph": "E", "ts": time, **where} for where in reversed(unended.values()))
