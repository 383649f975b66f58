"""The stretch of a trace in which one frame ran one statement once, and the calls that it made meanwhile.

It is found by reading the frame's events backwards to the line record at which the statement began. `Execution` adds
the values of the statement's expressions.
"""

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

from langdebug.traces.format.records import (
    Entry,
    Exit,
    Line,
    Raise,
    Resumed,
    Return,
    Running,
    Unwind,
    Update,
)
from langdebug.traces.origins.reading.instructions import comprehensions_around, node_at
from langdebug.traces.origins.reading.syntax import (
    Comprehension,
    Outline,
    ScopeNode,
    Unit,
    called_name,
    name_bound_by,
)
from langdebug.traces.origins.reading.timeline import Event, Timeline, Untraceable
from langdebug.traces.store.catalogue import Code
from langdebug.traces.store.state import Frame
from langdebug.traces.values.model import View

# These end a loop or an `await`, and are no failure.
_ENDS_OF_ITERATION = ("StopIteration", "StopAsyncIteration")


class Callee(NamedTuple):
    """One stay of another recorded frame on top of this one. `exit` is None while it lasts."""

    node: ast.AST | None
    entry: Event
    exit: Event | None

    @property
    def code(self) -> Code:
        return self.entry.frame.code


def scope_of(outline: Outline, code: Code) -> ScopeNode:
    """The syntax that a code object was compiled from."""
    scopes = outline.scopes_named(code.function, code.line)
    if len(scopes) > 1:  # Two lambdas or comprehensions on one line can mostly be told apart by the names in them.
        names = {*code.variables, *code.globals}
        scopes = [each for each in scopes if _names_inside(outline, each) == names]
    if len(scopes) != 1:
        raise Untraceable(f"The recording does not tell which code `{code.function}` at {code.file}:{code.line} is.")
    return scopes[0]


def _names_inside(outline: Outline, scope: ScopeNode) -> set[str]:
    outside = set(ast.walk(scope.generators[0].iter)) if isinstance(scope, Comprehension) else set()
    nodes = [node for node in ast.walk(scope) if node not in outside]
    return {
        node.id if isinstance(node, ast.Name) else node.arg for node in nodes if isinstance(node, ast.Name | ast.arg)
    }


class Stretch:
    """`events` run from the line record that began it to the record at which it is looked at, which is mostly its end.

    That last record may be the first line of the next statement, since a line's effects show only there.
    """

    def __init__(self, timeline: Timeline, frame: Frame, unit: Unit, events: list[Event]) -> None:
        self.timeline = timeline
        self.frame = frame
        self.code = frame.code
        # Where its names are looked for.
        self.module, self.variables = frame.code.module, frame.code.variables
        self.outline = timeline.outline(frame.code.text)
        self.unit = unit
        self.events = events
        self.start, self.end = events[0].position, events[-1].position
        # For one pass of a comprehension: the execution of which it is a part, and the pass's number.
        self.whole: Self | None = None
        self.pass_number: int | None = None

    @classmethod
    def before(cls, timeline: Timeline, frame: Frame, position: int) -> Self | None:
        """What the frame was running when the record at `position` was written. None if it had run no line yet."""
        outline = timeline.outline(frame.code.text)
        units = outline.units(scope_of(outline, frame.code))
        events: list[Event] = []
        unit, kept = None, 0
        for event in timeline.events_back(frame, position):
            events.append(event)
            if isinstance(event.record, Line) and event.position < position and event.record.line in units:
                if unit not in (None, units[event.record.line]):
                    break
                unit, kept = units[event.record.line], len(events)
                if unit.loops_in_place:
                    break
        return None if unit is None else cls(timeline, frame, unit, events[kept - 1 :: -1])

    @classmethod
    def around(cls, timeline: Timeline, line: Event, last: int) -> Self | None:
        """The execution that a line record is part of, up to its end or to position `last`."""
        assert isinstance(line.record, Line)
        outline = timeline.outline(line.frame.code.text)
        unit = outline.units(scope_of(outline, line.frame.code)).get(line.record.line)
        if unit is None:
            return None
        for position, record, _ in timeline.own_events_after(line.frame, line.position + 1, last):
            has_moved_on = isinstance(record, Line) and (
                unit.loops_in_place or not unit.first <= record.line <= unit.last
            )
            if has_moved_on or isinstance(record, Return | Unwind):
                return cls.before(timeline, line.frame, position)
        return cls.before(timeline, line.frame, last) if last > line.position else None

    @classmethod
    def of_question(cls, timeline: Timeline, frame: Frame, position: int, tree: ast.expr, module: str | None) -> Self:
        """An execution of no length, in which the frame reads the user's expression, or else a module does."""
        line = frame.line_of(frame.place)
        run = cls(timeline, frame, Unit(line, line, [tree]), [Event(position, Update(), frame)])
        if module is not None:
            run.module, run.variables = module, []
        return run

    def earlier(self) -> Iterator[Self]:
        """What the same frame ran before this, the latest first."""
        run = self.whole or self
        while (previous := self.before(self.timeline, self.frame, run.start)) is not None:
            yield (run := previous)

    @cached_property
    def scope(self) -> ScopeNode:
        return scope_of(self.outline, self.code)

    @property
    def function(self) -> str:
        """The name of its function. A comprehension counts as part of the one around it, on every Python."""
        if isinstance(self.scope, Comprehension):
            return getattr(self.outline.scope_of(self.scope), "name", "<module>")
        return self.code.function

    @property
    def place(self) -> str:
        return f"{self.code.file}:{self.unit.first}"

    @cached_property
    def own_events(self) -> list[Event]:
        return [each for each in self.events if each.frame.number == self.frame.number]

    @property
    def is_fresh(self) -> bool:
        """False where the frame only came back to finish a statement, as it does at the end of a `with` block."""
        lines = [each.record for each in self.own_events[:-1] or self.own_events if isinstance(each.record, Line)]
        return any(not each.again for each in lines)

    @cached_property
    def failure(self) -> Event | None:
        """The `raise` record, if an exception ended it."""
        for event in self.own_events:
            if isinstance(event.record, Raise):
                goes_on = self.next_line is not None or isinstance(self.events[-1].record, Return)
                if event.record.exception.type not in _ENDS_OF_ITERATION or not goes_on:
                    return event
        return None

    @property
    def next_line(self) -> int | None:
        """The line that the frame went on to."""
        position, record, _ = self.events[-1]
        return record.line if isinstance(record, Line) and position > self.start else None

    @property
    def has_finished(self) -> bool:
        _, record, frame = self.events[-1]
        has_returned = isinstance(record, Return) and frame.number == self.frame.number
        return self.failure is None and (has_returned or self.next_line is not None)

    def node_at(self, ip: int) -> ast.AST | None:
        return node_at(self.outline, self.code, self.unit, ip)

    @cached_property
    def callees(self) -> list[Callee]:
        found: list[Callee] = []
        nodes: dict[tuple[int, Code], ast.AST | None] = {}
        for event in self.events:
            record = event.record
            if event.frame.number == self.frame.number or isinstance(record, Running):
                continue
            if isinstance(record, Entry):
                site = record.called_at or 0, event.frame.code
                if site not in nodes:
                    nodes[site] = self._node_that_called(*site)
                found.append(Callee(nodes[site], event, None))
            elif isinstance(record, Exit) and found:
                found[-1] = found[-1]._replace(exit=event)
        return found

    def _node_that_called(self, ip: int, code: Code) -> ast.AST | None:
        node = self.node_at(ip)
        if node is None and code.function.endswith("comp>"):
            return scope_of(self.outline, code)
        if node is None and self.code.instruction(ip).op.startswith(("CALL", "PRECALL")):
            named = [
                each for each in self.unit.nodes if isinstance(each, ast.Call) and called_name(each) == code.function
            ]
            return named[0] if len(named) == 1 else None
        return node

    def moment_of(self, node: ast.AST) -> int:
        """The last position before the node's value was read."""
        order, position = self.unit.order, self.start
        index = order.get(node, 0)
        if any(order.get(binder, index) < index for binder in self._binders_of_names_in(node)):
            return self.end
        for callee in self.callees:
            if callee.exit is not None and callee.node is not None and order.get(callee.node, index) < index:
                position = callee.exit.position
        pauses = [each for each in self.unit.nodes[:index] if isinstance(each, ast.Await | ast.Yield | ast.YieldFrom)]
        resumptions = [each.position for each in self.own_events if isinstance(each.record, Resumed)]
        return max([position, *resumptions]) if pauses else position

    def _binders_of_names_in(self, node: ast.AST) -> list[ast.AST]:
        """What gives a value to its variables within this same statement: a `:=`, or a comprehension's `for`."""
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
        inside = set(comprehensions_around(self.outline, node))
        return [
            each
            for each in self.unit.nodes
            if name_bound_by(each) in names
            and inside.issuperset(comprehensions_around(self.outline, each)[:1])
            and not isinstance(self.outline.parent(each), ast.AugAssign)
        ]

    def frame_at(self, position: int) -> Frame | None:
        """Its frame with the variables that it had then, also at the record by which it left."""
        state = self.timeline.state_at(position)
        frame = state.frames.get(self.frame.number, state.frame)
        return frame if frame is not None and frame.number == self.frame.number else None

    def cell_number(self, name: str, position: int) -> int | None:
        """The object that holds a variable which the frame shares with a closure."""
        frame = self.frame_at(position) if name in self.variables and name in self.code.cells else None
        return None if frame is None else getattr(frame.variables.get(name), "ref", None)

    def left_with(self, event: Event) -> Any:
        assert isinstance(event.record, Exit)
        return View(self.timeline.state_at(event.position)).value(event.record.value)

    def was_set(self, name: str) -> bool:
        """Whether the trace shows the variable getting a value here."""
        records = [each.record for each in self.own_events[1:] if not isinstance(each.record, Entry)]
        return any(name in (each.set or ()) or name in (row.name for row in each.globals or ()) for each in records)
