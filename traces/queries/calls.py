"""`calls` and `summary`."""

import ast
from dataclasses import dataclass, field
from typing import Any

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import parse_place
from langdebug.protocol.requests.recordings import Calls, Summary
from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import Record
from langdebug.traces.queries.folding import Folder
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.state import EXITS, Frame, State, entry_key
from langdebug.traces.store.trace import Key, Trace
from langdebug.traces.values.evaluation import Scope, names_in, parse
from langdebug.traces.values.formatting import show, value_limit
from langdebug.traces.values.model import MISSING, View, freeze

_ROW_BYTES = 110
_TREE_ROW_BYTES = 170
_TREE_VALUE = 48
_LINE_BYTES = 160
_MOST_NODES = 20_000


def _arguments(view: View, frame: Frame) -> dict[str, Any]:
    return {name: value for name in frame.code.arguments if (value := view.variable(frame, name)) is not MISSING}


def _outcome(state: State, record: Record, frame: Frame, limit: int) -> Json:
    if record["event"] == "return":
        return {"returned": show(View(state).value(record["value"]), limit)}
    error = frame.error or {"type": "an exception"}
    message = error.get("message", "")
    return {"raised": ": ".join(filter(None, (error["type"], message[:limit] + "…" * (len(message) > limit))))}


@dataclass
class _Call:
    row: Json
    arguments: dict[str, Any]
    lines: Folder[Json] | None
    texts: dict[str, str] = field(default_factory=dict)
    line: Json | None = None

    def note(self, state: State, record: Record, frame: Frame, limit: int) -> None:
        """What has changed since the last event is the last line's doing."""
        texts = {name: show(value, limit) for name, value in View(state).variables(frame).items()}
        if self.line is not None and (changed := {n: text for n, text in texts.items() if self.texts.get(n) != text}):
            self.line.setdefault("changed", {}).update(changed)
        self.texts = texts
        if record["event"] == "line" and self.lines is not None:
            self.line = {
                "position": state.position,
                "line": record["line"],
                "source": frame.code.source(record["line"]),
            }
            self.lines.add(record["line"], self.line)


class _Collector:
    def __init__(self, request: Calls, codes: list[Code]) -> None:
        self._request = request
        self._codes = frozenset(codes)
        self._keys: set[Key] = {entry_key(code) for code in codes}
        self._limit = value_limit(request.budget)
        self._condition = parse(request.condition, "bad_condition") if request.condition else None
        self._is_decided_late = bool(self._condition and {"returned", "raised"} & set(names_in(self._condition)))
        self._open: dict[tuple[int, int], _Call] = {}
        self._running = 0
        self.rows: list[Json] = []
        self.matched = self.undecided = 0

    def collect(self, trace: Trace, after: int, skip: int, room: int, end: int) -> None:
        for state, record in trace.after(after, lambda: None if self._running else self._keys):
            event, frame = record["event"], state.frame
            if frame is None or frame.code not in self._codes or frame.number != record.get("frame"):
                continue
            key = state.process_start, frame.number
            if event == "call" and state.position <= end:
                self._begin(state, frame, key, skip, room)
            call = self._open.get(key)
            if call is not None:
                self._running += (event in ("call", "resume")) - (event in EXITS)
                if call.lines is not None and event not in ("update", "drop", "running"):
                    call.note(state, record, frame, self._limit)
                if event in ("return", "unwind"):
                    self._end(self._open.pop(key), state, record, frame, skip, room)
            if not self._open and (state.position > end or (self._condition is None and len(self.rows) >= room)):
                break
        for call in self._open.values():
            call.row |= {"unfinished": True} | self._lines(call)

    def _is_match(self, condition: ast.expr, scope: Scope) -> bool:
        try:
            return scope.is_true(condition)
        except ProtocolError as error:
            if error.code == "unsupported":
                raise
            self.undecided += 1
            return False

    def _admit(self, row: Json, skip: int, room: int) -> bool:
        self.matched += 1
        if self._request.last:
            self.rows = [*self.rows, row][-room:]
        elif skip < self.matched <= skip + room:
            self.rows.append(row)
        return bool(self.rows) and self.rows[-1] is row

    def _begin(self, state: State, frame: Frame, key: tuple[int, int], skip: int, room: int) -> None:
        view, code, row = View(state), frame.code, {"position": state.position}
        if not self._is_decided_late:
            is_match = self._condition is None or self._is_match(self._condition, Scope(view, frame, code.module))
            if not is_match or not self._admit(row, skip, room):
                return
        arguments = _arguments(view, frame)
        freeze(arguments)
        shown: Json = row
        shown["function"] = code.function
        shown |= {"pid": code.process.pid} if code.process.start else {}
        shown["args"] = {name: show(value, self._limit) for name, value in arguments.items()}
        lines: Folder[Json] | None = Folder(self._request.budget // _LINE_BYTES) if self._request.lines else None
        self._open[key] = _Call(shown, arguments, lines)

    def _end(self, call: _Call, state: State, record: Record, frame: Frame, skip: int, room: int) -> None:
        call.row |= _outcome(state, record, frame, self._limit) | self._lines(call)
        if self._is_decided_late and self._condition is not None:
            view = View(state)
            raised = (frame.error or {}).get("type") if record["event"] == "unwind" else None
            extra = call.arguments | {"returned": view.value(record.get("value")), "raised": raised}
            if self._is_match(self._condition, Scope(view, None, frame.code.module, extra)):
                self._admit(call.row, skip, room)

    def _lines(self, call: _Call) -> Json:
        return {} if call.lines is None else {"lines": call.lines.rows(dict)}


def calls(cursor: Cursor, request: Calls) -> Json:
    trace = cursor.trace
    codes = [code for code in trace.catalogue.codes if code.kind == "function" and code.function[0] != "<"]
    if request.function is not None:
        place = parse_place(request.function)
        if place.function is None:
            raise ProtocolError(
                "bad_place", f"`{request.function}` is not a function.", "Use `name` or `Class.method`."
            )
        codes = cursor.places.functions_named(place)
    room = min(request.count or request.budget, request.last or request.budget, request.budget // _ROW_BYTES + 1)
    collector, after, end = _Collector(request, codes), 0, len(trace)
    if request.last:
        end = cursor.horizon
        after = 0 if request.condition else _before_last_calls(trace, codes, end, room)
    collector.collect(trace, after, request.start, room, end)
    total = (
        collector.matched if request.condition else sum(trace.facts["calls"].get(str(code.key), 0) for code in codes)
    )
    missing = 0 if request.last else total - request.start - len(collector.rows)
    reply: Json = {"calls": sorted(collector.rows, key=lambda row: row["position"]), "total": total}
    reply |= {"undecided": collector.undecided} if collector.undecided else {}
    return reply | ({"cut": {"calls": missing}} if missing > 0 else {})


def _before_last_calls(trace: Trace, codes: list[Code], end: int, count: int) -> int:
    keys, wanted = {entry_key(code) for code in codes}, frozenset(codes)
    for chunk in trace.chunks_from(end, lambda: keys, backwards=True):
        state, walk = trace.open_chunk(chunk)
        found = [
            state.position
            for record in walk
            if record["event"] == "call" and state.position <= end and state.frame and state.frame.code in wanted
        ]
        if len(found) >= count:
            return found[-count] - 1
        count -= len(found)
    return 0


@dataclass(eq=False)
class _Node:
    """One call, or with folding all the calls of one function from one node. `row` is of the first."""

    row: Json
    code: Code | None
    parent: "_Node | None"
    depth: int
    first: int
    children: dict[Any, "_Node"] = field(default_factory=dict)
    calls: int = 1
    recursive: int = 0
    failures: int = 0
    last_failed: "_Node | None" = None


def summary(cursor: Cursor, request: Summary) -> Json:
    trace, room = cursor.trace, request.budget // _TREE_ROW_BYTES
    total = sum(trace.facts["calls"].values())
    nodes = _call_tree(trace, folds=total > room)
    if not request.start and not request.count:
        # The path of an exception that left the recorded code comes first, then the outer calls.
        fatal: set[_Node] = set()
        for node in nodes:
            is_escaping = node.parent is not None and node.parent in fatal and node.parent.last_failed is node
            fatal.update([node] if is_escaping or (node.failures and not node.depth) else [])
        kept = set(sorted(nodes, key=lambda node: (node not in fatal, node.depth))[:room])
        chosen = [node for node in nodes if node in kept]
    else:
        chosen = nodes[request.start :][: request.count]
    rows = []
    for node in chosen:
        counts = {"repeat": node.calls * (node.calls > 1), "recursive": node.recursive}
        counts["failures"] = node.failures * (node.calls + node.recursive > 1)
        rows.append({"depth": node.depth, **node.row, **{name: count for name, count in counts.items() if count}})
    catalogue, missing = trace.catalogue, len(nodes) - request.start - len(rows)
    reply = {"calls": rows, "total": total, "events": len(trace)}
    reply |= {name: value for name, value in (catalogue.footer or {}).items() if name in ("exit_code", "signal")}
    if trace.facts["uncaught"]:
        position = trace.facts["uncaught"][0]
        reply["exception"] = {**trace.record(position)["exception"], "position": position}
    return reply | ({"cut": {"calls": missing}} if missing > 0 else {})


def _call_tree(trace: Trace, folds: bool) -> list[_Node]:
    """In the order of reading."""
    root, count = _Node({}, None, None, -1, 0), 0
    # By frame: its node. A generator keeps its place in the tree when it resumes.
    running: dict[int, _Node] = {}
    away: dict[int, _Node] = {}
    for state, record in trace.after(0):
        event, frame = record["event"], state.frame
        if event == "line" or frame is None:
            if event == "process":
                running, away = {}, {}
        elif event == "call":
            parent = running.get(frame.parent.number, root) if frame.parent else root
            node: _Node | None = parent if folds else None
            while node is not None and node.code is not frame.code:
                node = node.parent
            key = (frame.code, frame.thread) if folds else state.position
            if node is not None:
                node.recursive += 1
            elif (node := parent.children.get(key)) is not None:
                node.calls += 1
            elif count < _MOST_NODES:
                count += 1
                node = parent.children[key] = _Node(
                    _first_row(state, frame), frame.code, parent, parent.depth + 1, frame.number
                )
            running[frame.number] = node or parent
        elif event == "resume" and frame.number in away:
            running[frame.number] = away.pop(frame.number)
        elif event in EXITS and (node := running.pop(frame.number, None)) is not None:
            if event == "yield":
                away[frame.number] = node
                if len(away) > _MOST_NODES:
                    del away[next(iter(away))]
                continue
            if event == "unwind" and node.parent is not None:
                node.failures += 1
                node.parent.last_failed = node
            if node.first == frame.number and (frame.code.kind == "function" or event == "unwind"):
                node.row |= _outcome(state, record, frame, _TREE_VALUE)
    nodes, pending = [], list(reversed(root.children.values()))
    while pending:
        nodes.append(pending.pop())
        pending += reversed(nodes[-1].children.values())
    return nodes


def _first_row(state: State, frame: Frame) -> Json:
    code = frame.code
    row: Json = {"position": state.position, "function": code.function, "file": code.file, "line": code.line}
    if frame.parent is None:
        row |= {"thread": frame.thread} if frame.thread != "MainThread" else {}
        row |= {"pid": code.process.pid} if code.process.start else {}
    arguments = {name: show(value, _TREE_VALUE) for name, value in _arguments(View(state), frame).items()}
    return row | ({"args": arguments} if arguments else {})
