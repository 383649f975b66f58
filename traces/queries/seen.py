"""`seen`: the types and values that a name had on one line, over all the runs of that line."""

import ast
from collections.abc import Iterator

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import parse_place
from langdebug.protocol.replies.overviews import SeenReply, SeenType
from langdebug.protocol.requests.recordings import Seen
from langdebug.traces.format.records import Call, Exit, Line, Raise, Record, Return
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.replay.moment import Moment
from langdebug.traces.store.catalogue import Code, RecordedSource
from langdebug.traces.store.keys import Key, entry_key, line_key
from langdebug.traces.store.state import Frame, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.evaluation import names_in, parse
from langdebug.traces.values.formatting import show, type_name

# Reading goes on to the end of the chunk in which this many are reached. Then it skips to the line's last chunk.
_FIRST_RUNS = 500
_FIRST_VALUES = 3
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def seen(cursor: Cursor, request: Seen) -> SeenReply:
    place, tree = parse_place(request.at), parse(request.expr)
    if place.file is None or place.line is None:
        raise ProtocolError("bad_place", f"`{request.at[:120]}` is not a line of a file.", "Use `file:line`.")
    source = cursor.places.find_file(place.file)
    statement, lines = _statement_at(source, place.line)
    codes, names = cursor.places.codes_in(source), set(names_in(tree))
    nodes = [node for node in ast.walk(statement) if getattr(node, "lineno", None) in lines]
    reader = _Reader(cursor.trace, tree)
    if isinstance(statement, _Function) and names & {each.arg for each in nodes if isinstance(each, ast.arg)}:
        return reader.at_calls({code for code in codes if code.line == lines[0] and code.function[0] != "<"})
    if names & _inner_names(nodes):
        message = f"`{request.expr}` belongs to a comprehension or a lambda on that line."
        raise ProtocolError("not_recorded", message, "Ask for what it goes through, or use `history`.")
    uses = [node for node in nodes if isinstance(node, type(tree)) and ast.unparse(node) == ast.unparse(tree)]
    contexts = {type(getattr(node, "ctx", None)) for node in uses}
    is_set = ast.Store in contexts or (isinstance(statement, ast.ExceptHandler) and statement.name == request.expr)
    is_read = not is_set or ast.Load in contexts or isinstance(statement, ast.AugAssign)
    own = {
        code
        for code in codes
        if (code.function[0] != "<" or code.kind == "module") and any(row.line in lines for row in code.instructions)
    }
    if isinstance(statement, _Function | ast.ClassDef):  # Its own code has that line too.
        own = {code for code in own if code.kind == "module" or code.line != lines[0]}
    return reader.at_lines(own, lines, is_read, is_set)


def _statement_at(source: RecordedSource, line: int) -> tuple[ast.AST, range]:
    """The innermost statement, and its lines without those of any block under it."""
    if source.tree is None:
        message = f"{source.file} is written for a later Python than the one that langdebug runs on."
        raise ProtocolError("unsupported", message, "`history` needs no reading of the source.")
    for node in reversed(list(ast.walk(source.tree))):
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            body = getattr(node, "body", None)
            lines = range(first, (max(body[0].lineno - 1, node.lineno) if body else node.end_lineno or first) + 1)
            if line in lines and not (body and body[0].lineno == line and isinstance(body[0], _Function)):
                return node, lines
    raise ProtocolError("no_such_line", f"{source.file}:{line} is in no statement.", "Choose a line with code.")


def _inner_names(nodes: list[ast.AST]) -> set[str]:
    """The names that comprehensions and lambdas bind. The statement's own frame may have another value for them."""
    targets = [part for node in nodes for each in getattr(node, "generators", ()) for part in ast.walk(each.target)]
    return {each.id for each in targets if isinstance(each, ast.Name)} | {
        each.arg for each in nodes if isinstance(each, ast.arg)
    }


class _Reader:
    def __init__(self, trace: Trace, expression: ast.expr) -> None:
        self._trace = trace
        self._expression = expression
        self._reply = SeenReply(runs=0)
        # By their starts, the frames that are in the statement, each with the keys of the chunks where it may go on.
        self._inside: dict[int, list[Key]] = {}

    def at_calls(self, codes: set[Code]) -> SeenReply:
        for state, record, frame in self._walk(codes, [entry_key(code) for code in codes]):
            if isinstance(record, Call):
                self._reply.runs += 1
                self._note(self._reply.before, state, record, frame)
        return self._reply

    def at_lines(self, codes: set[Code], lines: range, is_read: bool, is_set: bool) -> SeenReply:
        onward = {
            code: [entry_key(code), *{line_key(code, row.line) for row in code.instructions if row.line}]
            for code in codes
        }
        for state, record, frame in self._walk(codes, [line_key(code, line) for code in codes for line in lines]):
            is_here = isinstance(record, Line) and record.line in lines
            # A statement of several lines has an event for each, and is not begun again by those.
            was_here = frame.earlier[0] != frame.start and frame.line_of(frame.earlier) in lines
            if is_here and was_here and len(lines) > 1:
                continue
            if self._inside.pop(frame.start, None) and isinstance(record, Line | Return):
                self._note(self._reply.after, state, record, frame)
            if is_here:
                self._reply.runs += 1
                if is_read:
                    self._note(self._reply.before, state, record, frame)
                if is_set:
                    self._inside[frame.start] = list(onward[frame.code])
        return self._reply

    def _walk(self, codes: set[Code], keys: list[Key]) -> Iterator[tuple[State, Record, Frame]]:
        trace = self._trace
        ends = [chunk for key in keys for chunk in trace.first_and_last_chunk(key)]
        chunk = min(ends, default=None)
        while chunk is not None:
            state, walk = trace.open_chunk(chunk)
            for record in walk:
                if isinstance(record, Call | Line | Raise | Exit) and state.frame and state.frame.code in codes:
                    yield state, record, state.frame
            chunk = trace.neighbour(chunk, {*keys, *(key for each in self._inside.values() for key in each)}, False)
            if chunk is not None and self._reply.runs >= _FIRST_RUNS and chunk < max(ends):
                chunk, self._reply.sampled, self._inside = max(ends), True, {}

    def _note(self, rows: list[SeenType], state: State, record: Record, frame: Frame) -> None:
        try:
            value = Moment(self._trace, state, record).scope(frame).evaluate(self._expression)
        except ProtocolError as error:
            if error.code == "unsupported":
                raise
            return
        kind, text = type_name(value), show(value)
        row = next((each for each in rows if each.type == kind), None)
        if row is None:
            rows.append(row := SeenType(kind, 0, state.position, []))
        row.times += 1
        if text not in row.values:
            row.more |= len(row.values) > _FIRST_VALUES
            row.values[_FIRST_VALUES:] = [text]
