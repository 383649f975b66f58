"""`annotate`: what the functions and lines of one file did in the whole recording."""

import ast
from collections.abc import Iterator

from langdebug.protocol.replies.overviews import Annotations, FunctionUse, LastRun
from langdebug.protocol.requests.recordings import Annotate
from langdebug.traces.format.records import Call, Exit, Raise, Unwind
from langdebug.traces.queries.lines import last_runs
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.replay.places import has_code
from langdebug.traces.store.catalogue import Catalogue, Code, RecordedSource
from langdebug.traces.store.keys import entry_key, event_key, line_key
from langdebug.traces.store.trace import Trace


def annotate(cursor: Cursor, request: Annotate) -> Annotations:
    trace, catalogue = cursor.trace, cursor.trace.catalogue
    reply = Annotations(folder=catalogue.root.header.cwd)
    if request.file is None:
        reply.files = sorted({code.file for code in catalogue.codes if code.text.lines})
        return reply
    source = cursor.places.find_file(request.file)
    codes = cursor.places.codes_in(source)
    reply.file, reply.source = source.file, source.lines if request.source else []
    reply.functions = _uses(trace, [code for code in codes if code.kind == "function" and code.function[0] != "<"])
    reply.lines = [row for row in _last_runs(trace, codes) if row.values or row.returned is not None]
    if source.tree is not None and _has_every_line(catalogue):
        reply.not_run = _not_run(trace, source, source.tree, codes)
    return reply


def _uses(trace: Trace, codes: list[Code]) -> list[FunctionUse]:
    """Each process has its own code for a function, and they share a row."""
    by_line = {code.line: FunctionUse(code.function, code.line, 0) for code in codes}
    rows = {code: by_line[code.line] for code in codes}
    for code, row in rows.items():
        row.calls += trace.totals.calls.get(code.key, 0)
    for chunk in sorted({first for code in codes for first in trace.first_and_last_chunk(entry_key(code))[:1]}):
        state, walk = trace.open_chunk(chunk)
        for record in walk:
            if isinstance(record, Call) and state.frame and (found := rows.get(state.frame.code)):
                found.position = found.position or state.position
    # An exception may leave a frame long after it was raised there, so the walk stays with those frames.
    raising: dict[int, str] = {}
    for state, record in trace.after(0, lambda: [event_key(Raise), *raising.values()]) if rows else ():
        frame = state.frame
        if isinstance(record, Raise | Exit) and frame is not None and (found := rows.get(frame.code)):
            if isinstance(record, Raise):
                raising[frame.start] = entry_key(frame.code)
            else:
                raising.pop(frame.start, None)
            # That one only closes a generator.
            if isinstance(record, Unwind) and frame.error and frame.error.type != "GeneratorExit":
                found.raised[frame.error.type] = found.raised.get(frame.error.type, 0) + 1
                found.raised_at = frame.start
    return [by_line[line] for line in sorted(by_line)]


def _last_runs(trace: Trace, codes: list[Code]) -> list[LastRun]:
    # A comprehension or a lambda shares its line with a statement, whose values matter more.
    wanted = {code for code in codes if code.function[0] != "<" or code.kind == "module"}
    chunks: set[int] = set()
    for code in wanted:
        keys = {line_key(code, row.line) for row in code.instructions if row.line}
        lasts = {last for key in keys for last in trace.first_and_last_chunk(key)[1:]}
        # A line that makes a call may end in a later chunk than it began in.
        chunks.update(lasts, filter(None, (trace.neighbour(last, [*keys, entry_key(code)], False) for last in lasts)))
    return last_runs(trace, sorted(chunks), lambda frame: frame.code in wanted, len(trace))


def _has_every_line(catalogue: Catalogue) -> bool:
    return catalogue.footer is not None and not any(
        each.skipped or not each.has_lines or each.header.from_function or (each.end and each.end.reason != "exit")
        for each in catalogue.processes.values()
    )


def _not_run(trace: Trace, source: RecordedSource, tree: ast.Module, codes: list[Code]) -> list[list[int]]:
    compiled = {(code, row.line) for code in codes for row in code.instructions if row.line}
    with_code = {line for _, line in compiled}
    ran = {line for code, line in compiled if trace.has(line_key(code, line))}
    called = {code.line for code in codes if code.kind == "function"}

    def idle_parts(node: ast.AST, is_compiled: bool) -> Iterator[list[int]]:
        """`is_compiled` says whether the trace has the instructions of this function, which it has once it ran."""
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.ExceptHandler):
                yield from () if isinstance(child, ast.expr) else idle_parts(child, is_compiled)
                continue
            first = min(each.lineno for each in (child, *getattr(child, "decorator_list", ())))
            lines = range(first, (child.end_lineno or first) + 1)
            if not ran.isdisjoint(lines):
                is_function = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
                yield from idle_parts(child, first in called if is_function else is_compiled)
            elif not with_code.isdisjoint(lines) if is_compiled else isinstance(child, ast.stmt) and has_code(child):
                yield [first, lines[-1]]

    stretches: list[list[int]] = []
    for first, last in idle_parts(tree, is_compiled=True):
        between = source.lines[stretches[-1][1] : first - 1] if stretches else []
        if stretches and all(not text.strip() or text.lstrip().startswith("#") for text in between):
            stretches[-1][1] = last
        else:
            stretches.append([first, last])
    return stretches
