"""Who made a change, and how sure that is.

A change stands on the first record after it was made, so it is the work of whoever was running until that record.

That is certain only where the recorder saw the store itself. A recorder that compares values at each line knows just
that the change happened between two comparisons, when another thread or a library may have been at work too. For such a
trace we check each claim against the source: a line is taken for the author if it names something that leads to what
changed, and no other thread stands at a line that does.
"""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass

from langdebug.traces.format.records import Call, Changes, Entry, Op, Update
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.keys import Key, global_key
from langdebug.traces.store.state import Frame, Spot, State
from langdebug.traces.store.trace import Trace
from langdebug.traces.values.comparison import Reach, references_in
from langdebug.traces.values.model import NAMESPACE, View

_WORD = re.compile(r"[^\W\d]\w*")
_STORES_INTO_OBJECTS = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "DELETE_ATTR", "DELETE_SUBSCR")
_STORES_OF_GLOBALS = ("STORE_GLOBAL", "STORE_NAME", "DELETE_GLOBAL", "DELETE_NAME")


@dataclass
class Author:
    """The frame that made a change, and where it stood. Neither is known for a change that was found late.

    `since` is the last position at which such a change had not yet happened.
    """

    frame: Frame | None = None
    place: Spot | None = None
    is_argument: bool = False
    is_debugger: bool = False
    since: int | None = None

    @property
    def line(self) -> int | None:
        """None in a trace without lines, except for an argument, which comes from the line of the call."""
        if self.frame is None or self.place is None or not (self.frame.code.process.has_lines or self.is_argument):
            return None
        return self.frame.line_of(self.place)


def author_of(state: State, record: Changes, owner: Frame | None) -> Author:
    """Who was running until this record, which the state has just applied. `owner` is the frame that has the value."""
    frame = state.frame
    if state.is_debugger_at_work:
        return Author(is_debugger=True)
    if isinstance(record, Update) and record.frame is not None:
        frame = state.top(state.frames[record.frame].thread)
    if frame is None:
        return Author()
    if not isinstance(record, Entry):
        return Author(frame, frame.earlier if frame.place[0] == state.position else frame.place)
    is_argument = isinstance(record, Call) and frame is owner
    if frame.parent is None or record.called_at is None:
        return Author(frame, frame.place, is_argument=True) if is_argument else Author()
    calling = Op(frame=frame.parent.number, ip=record.called_at)
    return Author(frame.parent, (frame.parent.place[0], calling), is_argument)


def doubt_about(trace: Trace, author: Author, after: int, changed: Collection[Key]) -> str | None:
    """Why the author may be wrong, for a change to these objects or globals that a comparison found at `after`."""
    state = trace.state_at(after - 1)
    frame = None if author.frame is None else state.frames.get(author.frame.number)
    if frame is None or author.line is None:
        return None
    for other in {each.thread: each for each in state.frames.values() if each.thread != frame.thread}.values():
        line = other.line_of(other.place)
        if _may_change(state, other, line, changed):
            return f"Thread {other.thread} may have made it, at {other.code.file}:{line}."
    if _has_op(frame.code, author.line, _STORES_INTO_OBJECTS) or _may_change(state, frame, author.line, changed):
        return None
    return "It was found after this line, which does not name it. Unrecorded code may have made it."


def _may_change(state: State, frame: Frame, line: int, changed: Collection[Key]) -> bool:
    code, names = frame.code, _words_of_statement(frame.code, line)
    if _has_op(code, line, _STORES_OF_GLOBALS) and any(global_key(code.module, name) in changed for name in names):
        return True
    if "import" in names:  # It can bind any name.
        return any(isinstance(key, str) for key in changed)
    values = state.globals_of(code.module) | frame.variables
    roots = references_in(values[name] for name in (*names, NAMESPACE) if name in values)
    return any(number in changed for number in Reach().extend(View(state), roots))


def _has_op(code: Code, line: int, ops: tuple[str, ...]) -> bool:
    return any(each.line == line and each.op in ops for each in code.instructions)


def _words_of_statement(code: Code, line: int) -> set[str]:
    """The words of the statement that this line is part of. Of a compound statement, only its head counts."""
    first = last = line
    for node in code.text.statements:
        body = getattr(node, "body", None)
        end = body[0].lineno - 1 if isinstance(body, list) and isinstance(body[0], ast.stmt) else node.end_lineno
        if node.lineno <= line <= (end or 0) and not isinstance(node, ast.Match):
            first, last = min(first, node.lineno), max(last, end or 0)
    return set(_WORD.findall("\n".join(code.text.lines[first - 1 : last])))
