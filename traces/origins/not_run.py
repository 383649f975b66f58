"""Finds why a line did not run: control turned away inside its function, or that function was never called.

For a function that was never called, the question passes to the lines that call it. Those are found by its name in the
recorded files, so a call through another name, or from a file that never ran, is not among them.
"""

import ast
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

from langdebug.traces.format.records import Line
from langdebug.traces.origins.branches import Sightings, statement_around, turn_before
from langdebug.traces.origins.control import FILLERS, follow_turn
from langdebug.traces.origins.moves.trail import Hop, Lead, Origin, Place, Trail, Worth
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import Function, Outline, Statement, called_name, lines_of
from langdebug.traces.origins.reading.timeline import Event, Timeline, mentions
from langdebug.traces.origins.reading.values import UNKNOWN, truth_of
from langdebug.traces.store.catalogue import Code, RecordedSource

_MOST_SITES = 40
_MOST_COUNTED = 1000


class Site(NamedTuple):
    """A statement of a recorded file."""

    source: RecordedSource
    outline: Outline
    statement: Statement

    @property
    def place(self) -> Place:
        first, last = lines_of(self.statement)
        function = getattr(self.outline.scope_of(self.statement), "name", "<module>")
        return Place(self.source.file, first, function, self.outline.source(first, last))


def _codes_of(timeline: Timeline, site: Site) -> list[Code]:
    """The code objects of the statement's scope, in every process."""
    scope = site.outline.scope_of(site.statement)
    codes = (code for code in timeline.trace.catalogue.codes if code.file == site.source.file)
    return [
        code
        for code in codes
        if code.text.lines == site.source.lines and scope in site.outline.scopes_named(code.function, code.line)
    ]


def _sightings(timeline: Timeline, site: Site) -> Sightings:
    codes = _codes_of(timeline, site)
    return lambda lines: timeline.lines_back({(code, line) for code in codes for line in lines}, timeline.horizon)


def last_run(timeline: Timeline, site: Site) -> Event | None:
    first, last = lines_of(site.statement)
    return next(_sightings(timeline, site)(range(first, last + 1)), None)


def unused_setter(timeline: Timeline, hop: Hop) -> Site | None:
    """For an attribute that still has the empty value that `__init__` gave it: a line that would have changed it.

    There is none if any such line of the class has run, since it may then have been for another object.
    """
    run = hop.run
    if not isinstance(run, Execution) or run.code.function != "__init__" or truth_of(hop.value) is not False:
        return None
    targets = [each for each in run.unit.nodes if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)]
    setters = [
        Site(run.code.text, run.outline, statement)
        for node in ast.walk(run.outline.parent(run.scope) or run.scope)
        if len(targets) == 1 and isinstance(node, ast.Attribute) and node.attr == targets[0].attr
        if node is not targets[0] and _is_changed(run.outline, node)
        if (statement := statement_around(run.outline, node)) is not None
    ]
    return setters[0] if setters and not any(last_run(timeline, each) for each in setters) else None


def _is_changed(outline: Outline, node: ast.Attribute) -> bool:
    """Whether the attribute is assigned something other than None here, or has something put into it."""
    parent = outline.parent(node)
    if isinstance(node.ctx, ast.Store):
        return not (isinstance(parent, ast.Assign) and getattr(parent.value, "value", True) is None)
    is_stored_into = isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store) and parent.value is node
    return is_stored_into or getattr(parent, "attr", None) in FILLERS


def follow_unused_setter(trail: Trail, site: Site) -> Lead:
    trail.add(Hop("not_run", None, UNKNOWN, site.place, None, Worth.CAUSE))
    trail.note("This line would have changed it.")
    return follow_not_run(trail, site)


def follow_not_run(trail: Trail, site: Site) -> Lead:
    """Notes why the statement did not run, and gives the value that was behind it."""
    timeline = trail.timeline
    # Each way is a list of statements, of which each would have called the function of the one before.
    ways, seen = deque([[site]]), {site.statement}
    calls_that_ran: list[list[Site]] = []
    longest = [site]
    while ways and len(seen) <= _MOST_SITES:
        way = longest = ways.popleft()
        last = way[-1]
        if len(way) > 1 and last_run(timeline, last) is not None:
            calls_that_ran.append(way)
            continue
        reader = partial(Execution.around, timeline, last=timeline.horizon)
        turn = turn_before(reader, last.outline, last.statement, _sightings(timeline, last))
        if turn is not None:
            _note_way(trail, way)
            count = len(trail.hops)
            try:
                return follow_turn(trail, turn)
            finally:
                _note_count(trail, count, last, turn.run)
        for caller in _callers(timeline, last):
            if caller.statement not in seen:
                seen.add(caller.statement)
                ways.append([*way, caller])
    if calls_that_ran:
        _note_way(trail, calls_that_ran[0][:-1])
        _note_uncalled(trail, calls_that_ran[0][-2])
        raise _call_that_missed(trail, *calls_that_ran[0][-2:])
    _note_way(trail, longest)
    _note_uncalled(trail, longest[-1])
    raise Origin("unknown", "No recorded line calls it by that name.")


def _note_way(trail: Trail, way: list[Site]) -> None:
    for called, caller in pairwise(way):
        name = _name_of(called)
        others = [each.place for each in _callers(trail.timeline, called) if each.statement is not caller.statement]
        trail.add(Hop("not_run", None, UNKNOWN, caller.place, None, Worth.CAUSE))
        trail.note(f"`{name}` never ran. This line leads to it.")
        if others:
            places = ", ".join([f"{each.file}:{each.line}" for each in others[:3]] + ["…"] * (len(others) > 3))
            trail.note(f"That name is also used at {places}.", is_choice=True)


def _note_uncalled(trail: Trail, site: Site) -> None:
    scope = site.outline.scope_of(site.statement)
    if isinstance(scope, ast.Module):
        trail.add(Hop("not_run", None, UNKNOWN, site.place, None, Worth.CAUSE))
        raise Origin("unknown", "No line on the way to it was recorded.")
    line = scope.lineno
    place = Place(site.source.file, line, scope.name, site.outline.source(line, line))
    trail.add(Hop("not_called", None, UNKNOWN, place, None, Worth.CAUSE))
    trail.note(f"`{scope.name}` never ran.")


def _note_count(trail: Trail, index: int, site: Site, run: Execution) -> None:
    """A branch that turned away once may have been chance. One that did so a hundred times is the cause."""
    if index < len(trail.hops) and trail.hops[index].kind in ("branch", "exit"):
        events = _sightings(trail.timeline, site)(range(run.unit.first, run.unit.first + 1))
        lines = (each.record for each in islice(events, _MOST_COUNTED))
        count = sum(isinstance(each, Line) and not each.again for each in lines)
        if count > 1 and run.unit.first == run.unit.last:
            times = f"{count} or more" if count == _MOST_COUNTED else count
            trail.hops[index].notes.append(f"This is the last of {times} times.")


def _call_that_missed(trail: Trail, called: Site, caller: Site) -> Origin:
    """A line that names the function did run."""
    event, name = last_run(trail.timeline, caller), _name_of(called)
    run = event and Execution.around(trail.timeline, event, trail.timeline.horizon)
    trail.add(Hop("use", None, UNKNOWN, run or caller.place, None, Worth.CAUSE))
    calls = [each for each in ast.walk(caller.statement) if isinstance(each, ast.Call) and called_name(each) == name]
    others = [each.code for each in (run.callees if run else ()) if each.node in calls]
    scope = called.outline.scope_of(called.statement)
    if others:
        return Origin(
            "code",
            f"This line ran, and called `{others[-1].function}` at {others[-1].file}:{others[-1].line} instead.",
        )
    if run is not None and run.failure is not None:
        return Origin("code", "This line ran, and raised.")
    if calls and isinstance(scope, ast.AsyncFunctionDef):
        return Origin("code", "This line ran. Such a call only makes a coroutine, which nothing has awaited.")
    if calls and any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(scope)):
        return Origin("code", "This line ran. Such a call only makes a generator, which nothing has iterated.")
    return Origin("unknown", f"This line names `{name}` and ran, but did not lead to that function.")


def _name_of(site: Site) -> str:
    """The name by which the statement's function is called. For a constructor, it is that of the class."""
    scope = site.outline.scope_of(site.statement)
    holder = site.outline.parent(scope)
    is_constructor = getattr(scope, "name", "") in ("__init__", "__new__", "__post_init__")
    return getattr(holder if is_constructor and isinstance(holder, ast.ClassDef) else scope, "name", "<module>")


def _is_use_of(node: ast.AST, name: str, is_method: bool) -> bool:
    match node:
        case ast.Attribute(_, attribute, ast.Load()):
            return attribute == name
        case ast.Name(variable, ast.Load()):
            return variable == name and not is_method
    return False


def _callers(timeline: Timeline, site: Site) -> Iterator[Site]:
    """The statements that name the statement's function, calls first. If its `def` never ran, that alone counts."""
    scope, name = site.outline.scope_of(site.statement), _name_of(site)
    if isinstance(scope, ast.Module):
        return
    definition = site._replace(statement=scope)
    if not isinstance(scope, Function) or last_run(timeline, definition) is None:
        yield definition
        return
    sources = {code.file: code.text for code in timeline.trace.catalogue.codes}
    found: list[tuple[bool, bool, Site]] = []
    is_method = name == scope.name and isinstance(site.outline.parent(scope), ast.ClassDef)
    for source in (each for each in sources.values() if mentions(each, name)):
        outline = timeline.outline_of(source)
        for node in ast.walk(outline.tree) if outline else ():
            is_use = _is_use_of(node, name, is_method)
            if outline and is_use and (statement := statement_around(outline, node)) is not None:
                is_call = getattr(outline.parent(node), "func", None) is node
                found.append((not is_call, source.file != site.source.file, Site(source, outline, statement)))
    yield from (each for _, _, each in sorted(found, key=lambda each: each[:2]))
