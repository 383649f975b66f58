"""Follows a variable to the statement that gave it its value.

The trace shows where a variable changed. Some recorders do not show a store of the value that it had already, so a
later statement that ran to its end, and that must have stored to the name, is taken before that.
"""

import ast
from dataclasses import replace
from itertools import islice

from langdebug.traces.format.records import Call, Entry, GlobalChange, Line
from langdebug.traces.origins.moves.calls import follow_argument, follow_result, value_given, yields_of
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.instructions import comprehensions_around
from langdebug.traces.origins.reading.raises import first_raise, last_raise
from langdebug.traces.origins.reading.syntax import Comprehension, Function, Loop, Unit, name_bound_by
from langdebug.traces.origins.reading.timeline import Event, Timeline, Untraceable, Write
from langdebug.traces.origins.reading.values import UNKNOWN, Part, Path, dig, paths_to, same
from langdebug.traces.store.keys import global_key, line_key, variable_key

_MOST_UNSEEN_STORES = 60


def follow_name(trail: Trail, lead: Lead, node: ast.Name) -> Lead:
    run, name = lead.run, node.id
    for comprehension in comprehensions_around(run.outline, node):
        for loop in reversed(comprehension.generators):
            targets = [each for each in ast.walk(loop.target) if name_bound_by(each) == name]
            if targets and node not in ast.walk(loop.iter):
                return _follow_comprehension_variable(trail, lead, comprehension, loop, targets[0])
    index = run.unit.order.get(node, 0)
    own = [each for each in binders_in(run, run.unit, name) if run.unit.order[each] < index and each is not node]
    own = [each for each in own if not isinstance(run.outline.parent(each), ast.AugAssign)]
    if own and (run.was_set(name) or _is_sure_to_bind(run, own[-1])):
        return follow_target(trail, lead, run, own[-1], lead.path)
    position = run.start if own else run.moment_of(node)
    if (cell := run.cell_number(name, position)) is not None:
        return _follow_shared(trail, lead, name, next(trail.timeline.writes_back(cell, position), None), position)
    if name in run.variables or (run.code.kind == "class" and _lines_that_bind(run, name)):
        found = last_binding(run, name, position)
        if isinstance(found, Event):
            return follow_argument(trail, lead, found, name)
        if found is not None:
            return _follow_binding(trail, lead, *found)
        if run.code.kind == "function":
            raise Untraceable(f"`{name}` got its value before the recording began.")
    return follow_global(trail, lead, run.module, name, position)


def follow_global(trail: Trail, lead: Lead, module: str, name: str, position: int) -> Lead:
    write = next(trail.timeline.writes_back(global_key(module, name), position), None)
    if write is None or (write.age is not None and name.startswith("__") and name.endswith("__")):
        raise Origin("library", f"No recorded code set `{name}`.")
    return _follow_shared(trail, lead, name, write, position)


def _follow_shared(trail: Trail, lead: Lead, name: str, write: Write | None, position: int) -> Lead:
    """For a global or a closure's variable, which any frame may have set."""
    if write is None:
        raise Untraceable(f"`{name}` got its value before the recording began.")
    reader = lead.run
    if (found := _unseen_binding(reader, name, write, position)) is not None:
        return _follow_binding(trail, lead, *found)
    state, record = trail.timeline.state_at(write.position), trail.timeline.trace.record(write.position)
    if isinstance(record, Call) and state.frame is not None and name in state.frame.code.arguments:
        return follow_argument(trail, lead, Event(write.position, record, state.frame), name)
    run = execution_of(trail.timeline, write, f"`{name}`")
    targets = binders_in(run, run.unit, name) or [
        each for each in run.unit.nodes if isinstance(each, ast.Attribute) and each.attr == name and _is_stored(each)
    ]
    if targets:
        return _follow_binding(trail, lead, run, targets[-1])
    if isinstance(statement := run.unit.statements[0], ast.ImportFrom):
        return _follow_import(trail, lead, run, statement, name)
    if isinstance(record, Entry):
        raise Origin("library", f"No recorded code set `{name}`.")
    trail.hop("change", lead, run, None, Worth.WORK)
    raise Origin("library", f"Code that is not recorded set `{name}` during this line.")


def _unseen_binding(reader: Execution, name: str, write: Write, last: int) -> tuple[Execution, ast.AST] | None:
    """A statement of any frame that has stored to the same global or cell since, without changing its value."""
    change, timeline = write.change, reader.timeline
    codes = reader.code.process.codes.values()
    ops: tuple[str, ...]
    if isinstance(change, GlobalChange):
        owners, ops = [code for code in codes if code.module == change.module], ("STORE_GLOBAL", "STORE_NAME")
        owners = [
            code for code in owners if code.kind == "module" or (code.kind == "function" and name in code.globals)
        ]
    else:
        owners, ops = [code for code in codes if name in code.cells], ("STORE_DEREF",)
    rows = ((code, each) for code in owners for each in code.instructions if each.op in ops)
    lines = {(code, each.line or 0) for code, each in rows if name in (code.source(each.line) or "")}
    for event in islice(timeline.lines_back(lines, last - 1, write.position), _MOST_UNSEEN_STORES):
        run = Execution.around(timeline, event, last)
        if run is None or not (targets := binders_in(run, run.unit, name)) or not _is_sure_to_bind(run, targets[-1]):
            continue
        if isinstance(change, GlobalChange) or run.cell_number(name, event.position) == change.id:
            return run, targets[-1]
    return None


def _is_stored(node: ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def execution_of(timeline: Timeline, write: Write, subject: str) -> Execution:
    """The execution that made a change, if the recording is sure of it."""
    if write.is_by_debugger:
        raise Origin("input", f"The debugger set {subject}.")
    run = None if write.author is None else Execution.before(timeline, write.author, write.position)
    if run is None:
        raise Untraceable(f"Code that is not recorded changed {subject}, before position {write.position}.")
    since = write.position - (write.age or 0)
    if since < run.start:
        raise Untraceable(
            f"{subject} changed out of the recorder's view, between positions {since} and {write.position}."
        )
    # A change to a caller's object can be written a record before the end of the line that made it.
    return run if run.end == write.position else Execution.around(timeline, run.events[0], timeline.horizon) or run


def binders_in(run: Execution, unit: Unit, name: str) -> list[ast.AST]:
    """The unit's nodes that give a value to a variable of the frame. A comprehension's own variables are not those."""

    def is_comprehensions_own(node: ast.AST) -> bool:
        holder = next(each for each in run.outline.ancestors(node) if not isinstance(each, ast.Tuple | ast.List))
        return isinstance(holder, ast.comprehension)

    return [each for each in unit.nodes if name_bound_by(each) == name and not is_comprehensions_own(each)]


def _lines_that_bind(run: Execution, name: str) -> set[int]:
    return {line for line, unit in run.outline.units(run.scope).items() if binders_in(run, unit, name)}


def last_binding(reader: Execution, name: str, last: int) -> tuple[Execution, ast.AST] | Event | None:
    """The statement of this frame that set the name last, with its target. For a parameter, it is the frame's call."""
    timeline, frame, lines = reader.timeline, reader.frame, _lines_that_bind(reader, name)
    keys = [variable_key(frame.code, name), *(line_key(frame.code, line) for line in lines)]
    for event in timeline.own_events_back(frame, last, keys):
        position, record, _ = event
        if isinstance(record, Call):
            return event
        if isinstance(record, Line) and record.line in lines and position < (reader.whole or reader).start:
            run = Execution.around(timeline, event, last)
            if run is not None and _is_sure_to_bind(run, target := binders_in(run, run.unit, name)[-1]):
                return run, target
        # What a line record sets is the work of the line before it.
        if record.set and name in record.set and not isinstance(record, Entry):
            if timeline.state_at(position).is_debugger_at_work:
                raise Origin("input", f"The debugger set `{name}`.")
            run = Execution.before(timeline, frame, position)
            if run is not None and (targets := binders_in(run, run.unit, name)):
                return run, targets[-1]
    return None


def _is_sure_to_bind(run: Execution, target: ast.AST) -> bool:
    holders = [target, *run.outline.ancestors(target)]
    statement = next(each for each in holders if each in run.unit.statements)
    if not run.is_fresh or run.failure is not None:
        return False
    if isinstance(statement, Loop | ast.ExceptHandler | ast.match_case):
        return statement.body[0].lineno <= (run.next_line or 0) <= (statement.body[-1].end_lineno or 0)
    is_optional = any(isinstance(each, ast.BoolOp | ast.IfExp | Comprehension) for each in holders)
    is_in_short_body = run.outline.parent(statement) in run.unit.statements
    return not is_optional and not is_in_short_body and (run.has_finished or isinstance(statement, ast.If | ast.While))


def _follow_binding(trail: Trail, lead: Lead, run: Execution, target: ast.AST) -> Lead:
    count = len(trail.hops)
    try:
        return follow_target(trail, lead, run, target, lead.path)
    finally:
        if len(trail.hops) > count and run.frame.number == lead.run.frame.number:
            trail.hops[count].reader, trail.hops[count].variable = lead.run, name_bound_by(target)


def follow_target(trail: Trail, lead: Lead, run: Execution, target: ast.AST, path: Path) -> Lead:
    """Goes from the target of an assignment, a loop or an import to what it was given."""
    kind = "store" if isinstance(target, ast.Attribute | ast.Subscript) else "assignment"
    holder, path = _unpacked(run, target, path)
    match holder:
        case ast.Assign(_, value) | ast.AnnAssign(_, _, ast.expr() as value) | ast.NamedExpr(_, value):
            return trail.move(kind, lead, run, value, path)  # type: ignore[arg-type]
        case ast.AugAssign():
            return trail.move(kind, lead, run, holder, path)  # type: ignore[arg-type]
        case ast.For() | ast.AsyncFor():
            return _follow_loop_variable(trail, lead, run, holder, path)
        case ast.withitem(manager):
            for leaving in reversed([each.exit for each in run.callees if each.exit]):
                is_entering = leaving.frame.code.function in ("__enter__", "__aenter__") or leaving.frame.entry.via
                if is_entering and same(dig(value_given(trail, leaving), path), lead.value):
                    return follow_result(trail, lead, leaving, path)
            return trail.move("assignment", lead, run, manager, ()).made_from(manager)
        case ast.ImportFrom() if isinstance(target, ast.alias):
            return _follow_import(trail, lead, run, holder, target.name)
    if isinstance(target, ast.MatchAs):
        return _follow_capture(trail, lead, run, target)
    if isinstance(target, ast.ExceptHandler):
        return _follow_caught(trail, lead, run)
    trail.hop("assignment", lead, run, None, Worth.WORK)
    if isinstance(target, Function | ast.ClassDef):
        raise Origin("literal", "It is defined here.")
    if isinstance(target, ast.alias):
        raise Origin("library", "It is an imported module.")
    raise Untraceable("The recording does not tell what this statement gave it.")


def _unpacked(run: Execution, target: ast.AST, path: Path) -> tuple[ast.AST | None, Path]:
    """The statement or clause that a target is in, and the path from the value that it unpacks to the lead's."""
    holder = run.outline.parent(target)
    while isinstance(holder, ast.Tuple | ast.List | ast.Starred):
        if isinstance(holder, ast.Tuple | ast.List):
            index = [*holder.elts].index(target)  # type: ignore[arg-type]
            if not isinstance(target, ast.Starred):
                follows_star = any(isinstance(each, ast.Starred) for each in holder.elts[:index])
                path = (Part("member", index - len(holder.elts) * follows_star), *path)
            elif path:
                is_counted = type(path[0].key) is int and path[0].key >= 0
                path = (Part("member", index + path[0].key if is_counted else UNKNOWN), *path[1:])
            else:
                raise Untraceable("It is a list of what was left over in unpacking.")
        target, holder = holder, run.outline.parent(holder)
    return holder, path


def _follow_loop_variable(trail: Trail, lead: Lead, run: Execution, loop: Loop, path: Path) -> Lead:
    if (yields := yields_of(run, loop)) and same(dig(value_given(trail, yields[-1]), path), lead.value):
        trail.hop("loop", lead, run, None, Worth.RELAY)
        return follow_result(trail, lead, yields[-1], path)
    # The iterable was evaluated on the first pass. Each later one begins at the instruction that fetches a member.
    keys, number = [line_key(run.code, loop.lineno)], 0
    first: Execution | None = run
    if _fetches_member(run, run.events[0]):
        lines = (each for each in trail.timeline.own_events_back(run.frame, run.start, keys) if _is_at(each, loop))
        event = next((each for each in lines if not _fetches_member(run, each)), None)
        first = event and Execution.around(trail.timeline, event, run.start)
        if first is not None:
            later = trail.timeline.own_events_after(run.frame, first.end, run.start)
            number = sum(_is_at(each, loop) for each in later)
    if first is None:
        trail.hop("loop", lead, run, None)
        raise Untraceable("The loop began before the recording did.")
    moved = trail.move("loop", lead, first, loop.iter, (Part("member", number), *path))
    trail.count_as(Worth.RELAY)
    return moved


def _is_at(event: Event, loop: Loop) -> bool:
    return isinstance(event.record, Line) and event.record.line == loop.lineno


def _fetches_member(run: Execution, line: Event) -> bool:
    return isinstance(line.record, Line) and run.code.instruction(line.record.ip).op in ("FOR_ITER", "GET_ANEXT")


def _follow_comprehension_variable(
    trail: Trail, lead: Lead, comprehension: Comprehension, loop: ast.comprehension, target: ast.AST
) -> Lead:
    run = lead.run
    _, path = _unpacked(run, target, lead.path)
    for leaving in yields_of(run, loop)[-1:]:
        if same(dig(value_given(trail, leaving), path), lead.value):
            return follow_result(trail, lead, leaving, path)
    is_simple = len(comprehension.generators) == 1 and run.pass_number is not None
    is_simple = is_simple and sum(isinstance(each, Comprehension) for each in run.unit.nodes) == 1
    path = (Part("member", run.pass_number if is_simple else UNKNOWN), *path)
    if loop is not comprehension.generators[0]:
        return replace(lead, node=loop.iter, path=path)
    if comprehension is not run.scope:
        is_nested = bool(comprehensions_around(run.outline, comprehension))
        return replace(lead, run=run if is_nested else run.whole or run, node=loop.iter, path=path)
    # The comprehension has a frame of its own, and its first iterable was evaluated in the frame that made it.
    entry = next(each for each in trail.timeline.own_events_back(run.frame, run.start, ()) if _is_call(each))
    frame = entry.frame.parent
    while frame is not None:
        if frame.code.text is run.code.text:
            maker = Execution.before(trail.timeline, frame, entry.position)
            for each in (maker, *(maker.earlier() if maker and comprehension not in maker.unit.order else ())):
                if each is not None and comprehension in each.unit.order:
                    return replace(lead, run=each.narrowed_to(comprehension), node=loop.iter, path=path)
        frame = frame.parent
    raise Untraceable("The recording does not tell where this generator expression was made.")


def _is_call(event: Event) -> bool:
    return isinstance(event.record, Call)


def _follow_caught(trail: Trail, lead: Lead, handler: Execution) -> Lead:
    """Goes from the name in `except … as name` to where that exception was raised."""
    event = last_raise(trail.timeline, handler.frame, handler.start)
    if event is None:
        trail.hop("assignment", lead, handler, None)
        raise Untraceable("The exception was raised before the recording began.")
    run, record = first_raise(trail.timeline, event)
    statement = run.unit.statements[-1]
    if isinstance(statement, ast.Raise) and statement.exc and run.code.instruction(record.ip).op == "RAISE_VARARGS":
        return trail.move("assignment", lead, run, statement.exc, lead.path)
    trail.hop("assignment", lead, run, None, Worth.WORK)
    raise Origin("library", "The exception was raised during this line.")


def _follow_capture(trail: Trail, lead: Lead, run: Execution, target: ast.MatchAs) -> Lead:
    statement = next(each for each in run.outline.ancestors(target) if isinstance(each, ast.Match))
    header = next((each for each in run.earlier() if statement in each.unit.statements), None)
    captured = run.evaluate(ast.Name(target.name or "", ast.Load()), run.end)
    paths = paths_to(header.value(statement.subject), captured, depth=3) if header else []
    if header is None or len(paths) != 1:
        trail.hop("assignment", lead, run, None)
        raise Untraceable("The recording does not tell which part of the subject the pattern took.")
    return trail.move("assignment", lead, header, statement.subject, (*paths[0], *lead.path))


def _follow_import(trail: Trail, lead: Lead, run: Execution, statement: ast.ImportFrom, name: str) -> Lead:
    package = run.code.module.split(".") + ["__init__"] * run.code.file.endswith("__init__.py")
    module = ".".join([*(package[: -statement.level] if statement.level else ()), *filter(None, [statement.module])])
    trail.hop("assignment", lead, run, None)
    write = next(trail.timeline.writes_back(global_key(module, name), run.end), None)
    if write is None:
        raise Origin("library", f"It is imported from `{module}`, which is not recorded.")
    return _follow_shared(trail, lead, name, write, run.end)
