"""`summary`: the call tree of a whole run, within a budget.

If the run has more calls than the reply has rows, the tree is folded: all the calls of one function from one node share
a node, and a recursive call joins the node of the call that it is inside. Then the rows go first to the path of an
exception that escaped, and next to the outermost calls.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from langdebug.protocol.replies.recordings import RecordedCall, SummaryReply, UncaughtException
from langdebug.protocol.requests.recordings import Summary
from langdebug.traces.format.records import Call, Exit, Header, Line, Resumed, Uncaught, Unwind, Yield
from langdebug.traces.queries.calls import add_outcome, arguments_of, seconds_between
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.state import Frame
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.formatting import show

_ROW_BYTES = 170
_VALUE_LIMIT = 48
_MOST_NODES = 20_000


@dataclass(eq=False, slots=True)
class _Node:
    """One call or, with folding, all the calls of one function from one node.

    The row shows the first of them. That is frame number `first`, which began at `start` and ended at `end`.
    """

    code: Code | None
    parent: "_Node | None"
    depth: int
    first: int = 0
    start: int = 0
    end: int | None = None
    children: dict[Hashable, "_Node"] = field(default_factory=dict)
    calls: int = 1
    recursive: int = 0
    failures: int = 0
    seconds: float | None = None
    last_failed: "_Node | None" = None


def summary(cursor: Cursor, request: Summary) -> SummaryReply:
    trace, room = cursor.trace, request.budget // _ROW_BYTES
    total = sum(trace.totals.calls.values())
    nodes = _call_tree(trace, folds=total > room)
    if not request.start and not request.count:
        fatal: set[_Node] = set()
        for node in nodes:
            is_escaping = node.parent is not None and node.parent in fatal and node.parent.last_failed is node
            fatal.update([node] if is_escaping or (node.failures and not node.depth) else [])
        kept = set(sorted(nodes, key=lambda node: (node not in fatal, node.depth))[:room])
        chosen = [node for node in nodes if node in kept]
    else:
        chosen = nodes[request.start :][: min(request.count or len(nodes), 4 * room)]
    missing = len(nodes) - request.start - len(chosen)
    reply = SummaryReply(calls=[_row(trace, node) for node in chosen], total=total, events=len(trace))
    reply.cut = {"calls": missing} if missing > 0 else {}
    if footer := trace.catalogue.footer:
        reply.exit_code, reply.signal = footer.exit_code, footer.signal
    for position in trace.totals.uncaught[:1]:
        if isinstance(record := trace.record(position), Uncaught):
            fields: dict[str, Any] = msgspec.structs.asdict(record.exception)
            reply.exception = UncaughtException(**fields, position=position)
    return reply


def _call_tree(trace: Trace, folds: bool) -> list[_Node]:
    """The nodes, each before its children."""
    root, count = _Node(None, None, -1), 0
    # By frame: its node. A generator keeps its place in the tree while it is away.
    running: dict[int, _Node] = {}
    away: dict[int, _Node] = {}
    # By frame, when it began. A recursive call is left out, because its time is inside another's.
    began: dict[int, int | None] = {}
    for state, record in trace.after(0):
        frame = state.frame
        if type(record) is Line:
            continue
        if isinstance(record, Header):
            running, away, began = {}, {}, {}
        elif frame is None:
            continue
        elif isinstance(record, Call):
            parent = running.get(frame.parent.number, root) if frame.parent else root
            node = _enclosing(parent, frame) if folds else None
            key = (frame.code, frame.thread) if folds else state.position
            is_recursive = node is not None
            if node is not None:
                node.recursive += 1
            elif (node := parent.children.get(key)) is not None:
                node.calls += 1
            elif count < _MOST_NODES or parent.depth < 2:
                count += 1
                node = parent.children[key] = _Node(frame.code, parent, parent.depth + 1, frame.number, state.position)
            running[frame.number] = node or parent
            if node is not None and not is_recursive:
                began[frame.number] = record.time
        elif isinstance(record, Resumed) and frame.number in away:
            running[frame.number] = away.pop(frame.number)
        elif isinstance(record, Exit) and (node := running.pop(frame.number, None)) is not None:
            if isinstance(record, Yield):
                away[frame.number] = node
                if len(away) > _MOST_NODES:
                    del away[oldest := next(iter(away))]
                    began.pop(oldest, None)
                continue
            if (seconds := seconds_between(began.pop(frame.number, None), record.time)) is not None:
                node.seconds = round((node.seconds or 0) + seconds, 6)
            if isinstance(record, Unwind) and node.parent is not None:
                node.failures += 1
                node.parent.last_failed = node
            if node.first == frame.number and (frame.code.kind == "function" or isinstance(record, Unwind)):
                node.end = state.position
    nodes, pending = [], list(reversed(root.children.values()))
    while pending:
        nodes.append(pending.pop())
        pending += reversed(nodes[-1].children.values())
    return nodes


def _enclosing(node: _Node | None, frame: Frame) -> _Node | None:
    """The node of the same function that a call is inside, if it is recursive."""
    while node is not None and node.code is not frame.code:
        node = node.parent
    return node


def _row(trace: Trace, node: _Node) -> RecordedCall:
    """Values are read only for the few nodes that are shown."""
    state = trace.state_at(node.start)
    frame = state.frames[node.first]
    code = frame.code
    row = RecordedCall(depth=node.depth, position=node.start, function=code.function, file=code.file, line=code.line)
    if frame.parent is None:
        row.thread = None if frame.thread == "MainThread" else frame.thread
        row.pid = code.process.pid if code.process.start else None
    if arguments := arguments_of(state, frame):
        row.args = {name: show(value, _VALUE_LIMIT) for name, value in arguments.items()}
    if node.end is not None:
        state, record = trace.state_at(node.end), trace.record(node.end)
        assert isinstance(record, Exit) and state.frame is not None
        add_outcome(row, state, record, state.frame, _VALUE_LIMIT)
    row.repeat, row.recursive = node.calls if node.calls > 1 else 0, node.recursive
    row.seconds = node.seconds
    row.failures = node.failures if node.calls + node.recursive > 1 else 0
    return row
