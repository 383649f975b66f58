"""Follows an attribute or an item to the statement that put it there, and a container to its last change.

Both go by the object's identity, so it does not matter through how many names and calls the object has come. The
object's writes are read backwards. A write log names the instruction of each store. Other traces only show which
items changed, and the store is then found among the targets and calls of the statement that ran. If the part has been
there since the object was first seen, the lead goes to the expression that made the object.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from msgspec import UNSET

from langdebug.traces.format.records import Call, ObjectChange, Store
from langdebug.traces.origins.moves.identity import ALWAYS, held_since, object_at
from langdebug.traces.origins.moves.operands import choose, open_operands, operands_of
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.moves.variables import execution_of, follow_target
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import Comprehension, called_name
from langdebug.traces.origins.reading.timeline import Timeline, Untraceable, Write, mentions
from langdebug.traces.origins.reading.values import (
    CONTAINERS,
    SEQUENCES,
    UNKNOWN,
    Part,
    Path,
    contradicts,
    dig,
    is_array,
    parts_of,
    paths_to,
    same,
)
from langdebug.traces.store.catalogue import Code, Process
from langdebug.traces.values.model import Object, View

# The calls that put their last argument into a container.
_INSERTERS = ("append", "appendleft", "add", "insert", "setdefault", "heappush", "insort", "setattr", "__setattr__")
_MAKERS = ast.List | ast.Tuple | ast.Dict | ast.Set | Comprehension | ast.Call | ast.BinOp | ast.Subscript
_MOST_UNSEEN_STORES = 60
_MOST_NESTED = 24


def follow_part(trail: Trail, lead: Lead, whole: Any) -> Lead:
    """`whole` is the value that the lead's path starts from.

    If no store is found, the lead stays at its expression, which is then followed to where the object came from.
    """
    for depth in reversed(range(len(lead.path))):
        holder, rest = dig(whole, lead.path[:depth]), lead.path[depth + 1 :]
        if isinstance(holder, Object) and (part := _located(trail, holder, lead.path[depth], rest, lead.value)):
            found = _follow_slot(trail, lead, holder, part, rest, held_since(lead, whole, depth))
            if isinstance(found, Lead):
                return found
            if found != part:  # It has moved within its list.
                lead = replace(lead, path=(*lead.path[:depth], found, *rest))
    return lead


def _located(trail: Trail, holder: Object, part: Part, rest: Path, wanted: Any) -> Part | None:
    """The same part as the holder's own records name it."""
    if part.kind == "attribute" and part.key in (holder.raw.fields or ()):
        return Part("item", (holder.raw.fields or []).index(part.key))
    if part.kind == "attribute" and part.key.startswith("__") and not part.key.endswith("__"):
        names = (each.key for each, _ in parts_of(holder) if type(each.key) is str)
        return next((Part("attribute", name) for name in names if name.endswith(part.key)), None)
    if part.kind == "member" and holder.shape in CONTAINERS:
        members = [each if holder.shape in SEQUENCES else Part("key", each.key) for each, _ in parts_of(holder)]
        if part.key is not UNKNOWN and not contradicts(dig(holder, (part, *rest)), wanted):
            part = Part("item", part.key) if holder.shape in SEQUENCES else Part("key", dig(holder, (part,)))
        else:
            fitting = [each for each in members if same(dig(holder, (each, *rest)), wanted)]
            if len(fitting) > 1:
                trail.note(f"{len(fitting)} members have this value. Chose to follow the first.", is_choice=True)
            part = fitting[0] if fitting else part
    if holder.shape in SEQUENCES:
        is_index = part.kind == "item" and type(part.key) is int and holder.length
        return Part("item", part.key % holder.length) if is_index else None
    is_ones_own = holder.shape != "object" or part.kind == "attribute"
    return part if is_ones_own and part.kind != "member" and part.key is not UNKNOWN else None


def _index_of(holder: Object, part: Part) -> int | None:
    """Where the part is among the holder's recorded items."""
    if holder.shape in SEQUENCES:
        return int(part.key) if part.key < holder.recorded else None
    return next((index for index, (each, _) in enumerate(parts_of(holder)) if same(each.key, part.key)), None)


def _follow_slot(trail: Trail, lead: Lead, holder: Object, part: Part, rest: Path, floor: int) -> Lead | Part:
    """Goes to what set the part after position `floor`. If nothing did, it gives the part as it was known then."""
    timeline, index, at, asked = trail.timeline, _index_of(holder, part), holder.view.position, part
    if index is None and holder.is_whole and not is_array(holder):
        return part  # It is not stored there, but a class or a property gave it.
    for write in timeline.writes_back(holder.number, at):
        change = write.change
        if write.position <= floor:
            break
        if isinstance(change, Store):
            view = View(timeline.state_at(write.position))
            if change.key is not UNSET and same(view.value(change.key), part.key) and part.kind != "key":
                run = execution_of(timeline, write, f"`{lead.text}`")
                if (moved := _follow_store(trail, lead, run, run.node_at(change.ip), rest)) is not None:
                    return moved
            elif index is None and (change.key is UNSET or is_array(holder)):
                run = execution_of(timeline, write, f"`{lead.text}`")
                trail.hop("change", lead, run, run.node_at(change.ip), Worth.WORK)
                raise Untraceable(f"This line was the last to change the {holder.type}, but maybe not this part of it.")
            continue
        assert isinstance(change, ObjectChange)
        if (
            change.at is not None
            and not change.age
            and (index is None or not change.at <= index < change.at + len(change.items))
        ):
            if index is not None and index >= change.at:
                index += change.drop - len(change.items)
                part = Part("item", index) if holder.shape in SEQUENCES else part
            continue
        before = object_at(timeline, holder.number, write.position - 1)
        is_new = change.at is None and (before.shape == "unknown" or before.type != holder.type)
        made = _maker(timeline, write, holder) if change.at is None or change.age else None
        after = object_at(timeline, holder.number, write.position)
        value = dig(after, (part,))
        if not (is_new or made) and same(dig(before, (part,)), value):
            index = _index_of(before, part)
            continue
        if (moved := _follow_unseen_store(trail, lead, holder, part, rest, write.position, at)) is not None:
            return moved
        if made is not None:
            run, node, path = made
            if (run.start, node) == (lead.run.start, lead.node):
                return part
            moved = trail.move("assignment", lead, run, node, (*path, part, *rest))
            trail.count_as(Worth.RELAY)
            return moved
        if is_new:
            # The way back passes the list at other times, when the item was at yet other places.
            return part if part == asked else Part("member", UNKNOWN)
        if index is None:
            continue
        run = execution_of(timeline, write, f"`{lead.text}`")
        for changer in _changers(run, holder, part):
            if (moved := _follow_store(trail, lead, run, changer, rest, part)) is not None:
                return moved
        origins = [each for each, member in parts_of(before) if same(member, value)]
        if holder.shape in SEQUENCES and len(origins) == 1 and before.length >= after.length:
            part = origins[0]  # It only moved, as in a sort.
            index = part.key
            continue
        return _follow_bulk_change(trail, lead, run, holder)
    return (floor != ALWAYS and _follow_unseen_store(trail, lead, holder, part, rest, floor, at)) or part


def _changers(run: Execution, holder: Object, part: Part | None = None) -> Iterator[ast.AST]:
    """The statement's targets and calls that are applied to the object, the last first."""
    for node in reversed(run.unit.nodes):
        owners: list[ast.expr] = []
        narrow = run.narrowed_to(node)
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            key = node.attr if isinstance(node, ast.Attribute) else narrow.value(node.slice)
            key = key % holder.length if type(key) is int and holder.shape in SEQUENCES and holder.length else key
            is_private = isinstance(node, ast.Attribute) and part is not None and str(part.key).endswith(f"_{key}")
            owners = [node.value] if part is None or not contradicts(key, part.key) or is_private else []
        elif isinstance(node, ast.AugAssign):
            owners = [node.target]
        elif isinstance(node, ast.Call) and narrow.callee_of(node) is None:
            owners = operands_of(node)[:2]
        for owner in owners:
            value = narrow.value(owner)
            if same(narrow.evaluate(owner, run.end) if value is UNKNOWN else value, holder):
                yield node
                break


def _follow_store(
    trail: Trail, lead: Lead, run: Execution, node: ast.AST | None, rest: Path, part: Part | None = None
) -> Lead | None:
    """Goes to the value that a target or a call such as `append` stored, if the node is one."""
    if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            return None
        if isinstance(node, ast.Subscript) and part is not None and part.kind == "key":
            return trail.move("store", lead, run, node.slice, rest)
        return follow_target(trail, lead, run, node, rest)
    if isinstance(node, ast.Call) and called_name(node) in _INSERTERS and node.args:
        argument = node.args[0 if part is not None and part.kind == "key" else -1]
        if not contradicts(dig(run.narrowed_to(argument).value(argument), rest), lead.value):
            return trail.move("store", lead, run, argument, rest)
    return None


def _follow_unseen_store(
    trail: Trail, lead: Lead, holder: Object, part: Part, rest: Path, after: int, at: int
) -> Lead | None:
    """A recorder that compares does not see a store of the value that was there, so the lines are searched for one."""
    process = lead.run.code.process
    if process.is_write_log or part.kind == "key":
        return None
    lines = lines_that_store(process, part)
    for event in islice(trail.timeline.lines_back(lines, at - 1, after), _MOST_UNSEEN_STORES):
        run = Execution.around(trail.timeline, event, at)
        if run is not None and run.has_finished and len(run.unit.statements) == 1:
            for node in _changers(run, holder, part):
                is_exact = isinstance(node, ast.Subscript) and run.value(node.slice) is not UNKNOWN
                if (is_exact or isinstance(node, ast.Attribute)) and (
                    moved := _follow_store(trail, lead, run, node, rest)
                ):
                    return moved
    return None


def lines_that_store(process: Process, part: Part) -> set[tuple[Code, int]]:
    """The lines of the code that ran which may assign such a part."""
    op, word = ("STORE_ATTR", f".{part.key}") if part.kind == "attribute" else ("STORE_SUBSCR", "[")
    sources = {each for each in process.sources.values() if mentions(each, word)}
    codes = (code for code in process.codes.values() if code.text in sources)
    stores = ((code, each.line) for code in codes for each in code.instructions if each.op == op and each.line)
    return {(code, line) for code, line in stores if word in (code.source(line) or "")}


def _maker(timeline: Timeline, write: Write, holder: Object) -> tuple[Execution, ast.expr, Path] | None:
    """The expression that made an object which is first described here, and the path from its value to the object."""
    if write.author is None or (write.age and write.author.code.process.is_write_log):
        return None
    run = Execution.before(timeline, write.author, write.position)
    if run is None:
        return None
    record = timeline.trace.record(write.position)
    if isinstance(record, Call):
        return _argument_that_holds(run, record, holder)
    # The statement may go on after the object was first seen, and only its end tells what became of it.
    run = Execution.around(timeline, run.events[0], timeline.horizon) or run
    if isinstance(run.scope, Comprehension) and run.has_finished and not isinstance(run.scope, ast.GeneratorExp):
        paths = paths_to(run.left_with(run.events[-1]), holder, depth=3)
        return (run, run.scope, paths[0]) if paths else None
    found = [
        (node, paths[0])
        for node in run.unit.nodes
        if isinstance(node, _MAKERS) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if not (isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice))
        if (paths := paths_to(run.identity(node), holder, depth=3))
    ]
    return (run, *min(found, key=lambda each: len(each[1]))) if found else None


def _argument_that_holds(run: Execution, record: Call, holder: Object) -> tuple[Execution, ast.expr, Path] | None:
    """An object that is first seen as an argument was made by that argument's expression, if only one can make any."""
    call = run.callees[-1].node if run.callees else None
    if not isinstance(call, ast.Call):
        return None
    run = run.narrowed_to(call)
    view = View(run.timeline.state_at(run.end))
    holders = [paths for each in (record.args or {}).values() if (paths := paths_to(view.value(each), holder, 3))]
    fitting = [
        each
        for each in operands_of(call)
        if isinstance(each, ast.List | ast.Tuple | ast.Dict | ast.Set)
        and any(same(dig(run.value(each), paths[0]), holder) for paths in holders)
    ]
    return (run, fitting[0], holders[0][0]) if len(fitting) == len(holders) == 1 else None


def _follow_bulk_change(trail: Trail, lead: Lead, run: Execution, holder: Object) -> Lead:
    """For a call or an operator that changed many parts at once, such as `extend` or `update`."""
    node = next(_changers(run, holder), None)
    trail.hop("change", lead, run, node, Worth.WORK)
    parent = node and run.outline.parent(node)
    operands = [parent.value] if isinstance(parent, ast.Assign) else operands_of(node) if node else []
    for operand in operands:
        value = run.value(operand)
        if not same(value, holder) and (paths := paths_to(value, lead.value, depth=len(lead.path) + 1)):
            if len(paths) > 1:
                trail.note(f"{len(paths)} of its parts have this value. Chose to follow the first.", is_choice=True)
            return replace(lead, run=run, node=operand, path=paths[0])
    if holder.raw.factory and not isinstance(node, ast.Call):
        raise Origin("default", f"The key was missing, so the {holder.type} made this default.")
    raise Origin("library", f"{_doer(run, node)} put it there.")


def _doer(run: Execution, node: ast.AST | None) -> str:
    if isinstance(node, ast.Call):
        return f"`{run.outline.text(node.func)}`"
    return "This line" if node else "Code that this line ran, and that is not recorded,"


def follow_contents(trail: Trail, lead: Lead, whole: Any) -> Lead | None:
    """Goes to the last change in place of the lead's own value. None if it is as it was made."""
    value = lead.value
    if not isinstance(value, Object) or lead.changes == "none":
        return None
    if value.shape not in CONTAINERS and not is_array(value) and (lead.changes, value.shape) != ("objects", "object"):
        return None
    found = [each for holder in _nested(value) if (each := last_change(trail.timeline, holder)) is not None]
    if not found:
        return None
    write, holder = max(found, key=lambda each: each[0].position)
    if write.position <= held_since(lead, whole, len(lead.path)):
        return None
    if write.author is not None and write.author.code.function == "__init__" and value.shape == "object":
        return None
    run = execution_of(trail.timeline, write, f"`{lead.text}`")
    node = run.node_at(write.change.ip) if isinstance(write.change, Store) else next(_changers(run, holder), None)
    trail.hop("change", lead, run, node, Worth.WORK)
    return follow_change(trail, replace(lead, run=run.narrowed_to(node) if node else run), node, holder)


def follow_change(trail: Trail, lead: Lead, node: ast.AST | None, holder: Object) -> Lead:
    """Goes on with what a change in place put into the object."""
    run, operands = lead.run, stored_operands(lead.run, node)
    trail.last.node = operands[0] if len(operands) == 1 else node
    if isinstance(node, ast.Call) and called_name(node) not in (*_INSERTERS, "extend", "update"):
        operands = []
    if not operands:
        raise Origin("library", f"{_doer(run, node)} changed the {holder.type} last.")
    if not open_operands(run, operands):
        raise Origin("literal")
    return choose(trail, replace(lead, value=UNKNOWN), operands)


def stored_operands(run: Execution, node: ast.AST | None) -> list[ast.expr]:
    """The expressions that a target or a call may have put into an object."""
    if isinstance(node, ast.Call):
        return node.args[-1:] if called_name(node) in _INSERTERS else operands_of(node)[1:]
    holders = [node, *run.outline.ancestors(node)] if node else []
    statement = next((each for each in holders if isinstance(each, ast.stmt)), None)
    is_assignment = isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign)
    return [statement.value] if is_assignment and statement.value else []  # type: ignore[union-attr]


def _nested(value: Object) -> list[Object]:
    """The object and the containers inside it, nearest first."""
    found = {value.number: value}
    pending = [value]
    while pending and len(found) < _MOST_NESTED:
        for _, each in islice(parts_of(pending.pop(0)), _MOST_NESTED):
            if isinstance(each, Object) and each.shape in CONTAINERS and each.number not in found:
                found[each.number] = each
                pending.append(each)
    return list(found.values())


def last_change(timeline: Timeline, holder: Object) -> tuple[Write, Object] | None:
    """The object's last write, unless that only describes it as it was made."""
    for write in timeline.writes_back(holder.number, holder.view.position):
        change = write.change
        if isinstance(change, Store) and holder.shape in CONTAINERS and _sets_attribute(write):
            continue  # That is of a subclass, and no part of what the container holds.
        if isinstance(change, Store) and change.key is UNSET and not is_array(holder) and holder.is_whole:
            record = timeline.trace.record(write.position)
            if all(each.id != holder.number for each in getattr(record, "objects", None) or ()):
                continue  # The call could have changed it, and did not.
        if isinstance(change, ObjectChange) and (change.at is None or change.age):
            before = object_at(timeline, holder.number, write.position - 1)
            if before.shape == "unknown" or before.type != holder.type or _maker(timeline, write, holder):
                return None
            if _same_contents(before, holder):
                continue  # It was described again, as it is after it has been out of reach.
        return write, holder
    return None


def _sets_attribute(write: Write) -> bool:
    store, author = write.change, write.author
    return isinstance(store, Store) and author is not None and author.code.instruction(store.ip).op == "STORE_ATTR"


def _same_contents(one: Object, other: Object) -> bool:
    facts = [(each.raw_items(), each.length, each.raw.text, each.raw.digest) for each in (one, other)]
    return facts[0] == facts[1]
