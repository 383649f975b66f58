"""Follows an attribute that no recorded statement stored on the object: a class's own, or a dataclass's field."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langdebug.traces.origins.moves.stores import follow_part
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.moves.variables import follow_target
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.stretch import scope_of
from langdebug.traces.origins.reading.syntax import called_name, is_literal, name_bound_by
from langdebug.traces.origins.reading.values import UNKNOWN, contradicts, defined_name, dig, same, shape_of
from langdebug.traces.store.catalogue import Code
from langdebug.traces.values.model import Object, View, description_of

_MOST_BASES = 8


def _classes_named(
    trail: Trail, run: Execution, name: str | None, depth: int = 0
) -> Iterator[tuple[Code, ast.ClassDef]]:
    """The recorded class of this name and then its bases, as far as each name is that of only one class."""
    codes = [code for code in run.code.process.codes.values() if code.kind == "class" and code.function == name]
    if len(codes) == 1 and depth < _MOST_BASES:
        definition = scope_of(trail.timeline.outline(codes[0].text), codes[0])
        assert isinstance(definition, ast.ClassDef)
        yield codes[0], definition
        for base in definition.bases:
            yield from _classes_named(trail, run, getattr(base, "id", None) or getattr(base, "attr", None), depth + 1)


def follow_class_attribute(trail: Trail, lead: Lead, owner: Any) -> Lead | None:
    """The lead's path begins with an attribute of `owner`, which is a class or an instance that does not store it."""
    run, name = lead.run, lead.path[0].key
    is_class = description_of(owner).defines == "class"
    if not is_class and not (shape_of(owner) == "object" and owner.is_whole and dig(owner, lead.path[:1]) is UNKNOWN):
        return None
    at = run.moment_of(lead.node)
    for code, definition in _classes_named(
        trail, run, defined_name(owner) if is_class else owner.type.rpartition(".")[2]
    ):
        namespace = View(trail.timeline.state_at(at)).global_value(code.module, code.function)
        if isinstance(namespace, Object) and dig(namespace, lead.path[:1]) is not UNKNOWN:
            if contradicts(dig(namespace, lead.path), lead.value):
                return None
            lead = replace(lead, value=dig(namespace, lead.path))
            moved = lead if is_class else follow_part(trail, lead, namespace)
            if moved.run is not run or moved.node is not lead.node:
                return moved
        units = trail.timeline.outline(code.text).units(definition)
        lines = {(code, line) for line, unit in units.items() if name in map(name_bound_by, unit.nodes)}
        for event in trail.timeline.lines_back(lines, at):
            body = Execution.around(trail.timeline, event, at)
            if body is not None:
                target = [each for each in body.unit.nodes if name_bound_by(each) == name][-1]
                return follow_target(trail, lead, body, target, lead.path[1:])
    return None


def follow_field(trail: Trail, lead: Lead, call: ast.Call) -> Lead | None:
    """For a part of an object that a constructor outside the recording filled in from its arguments."""
    run, (kind, key), rest = lead.run, lead.path[0], lead.path[1:]
    classes = list(_classes_named(trail, run, defined_name(run.value(call.func)) or called_name(call)))
    fields = {
        each.target.id: (code, each)
        for code, definition in reversed(classes)
        for each in definition.body
        if isinstance(each, ast.AnnAssign) and isinstance(each.target, ast.Name)
        if "ClassVar" not in ast.unparse(each.annotation)
    }
    made = run.value(call)
    names = list(fields) or (made.raw.fields if isinstance(made, Object) else None) or []
    is_dict = called_name(call) == "dict" and kind == "item"
    name = names[key] if type(key) is int and -len(names) <= key < len(names) else key
    if kind != "attribute" and not is_dict and name not in names:
        return None
    given = {each.arg: each.value for each in call.keywords}
    is_complete = None not in given and not any(isinstance(each, ast.Starred) for each in call.args)
    given |= dict(zip(names, call.args, strict=False)) if is_complete else {}
    if name in given and not contradicts(dig(run.value(given[name]), rest), lead.value):
        trail.count_as(Worth.STORE)
        return replace(lead, node=given[name], path=rest)
    if (
        name not in given
        and None in given
        and same(dig(run.value(given[None]), (lead.path[0]._replace(kind="item"), *rest)), lead.value)
    ):
        return replace(lead, node=given[None], path=(lead.path[0]._replace(kind="item"), *rest))
    code, field = fields.get(name, (None, None))
    if code is None or field is None or field.value is None or name in given or not is_complete:
        return None
    if is_literal(field.value) and contradicts(dig(run.evaluate(field.value, run.start), rest), lead.value):
        return None
    trail.count_as(Worth.RELAY)
    trail.hop_to_line("parameter", lead, code, field.lineno)
    raise Origin("default", f"The call at {run.place} did not pass `{name}`, so it has its default.")
