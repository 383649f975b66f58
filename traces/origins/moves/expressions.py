"""Takes a lead one move further, by the kind of expression that it is at."""

import ast
from dataclasses import replace
from typing import Any

from langdebug.traces.origins.moves.calls import follow_result, value_given, yields_of
from langdebug.traces.origins.moves.classes import follow_class_attribute, follow_field
from langdebug.traces.origins.moves.gaps import follow_gap_in_place, follow_gap_through, gap_in
from langdebug.traces.origins.moves.library_calls import follow_library_call, outside_origin
from langdebug.traces.origins.moves.operands import choose, note_choice, open_operands, operands_of
from langdebug.traces.origins.moves.stores import follow_contents, follow_part
from langdebug.traces.origins.moves.texts import follow_piece
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.moves.variables import follow_global, follow_name
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import Comprehension, is_literal
from langdebug.traces.origins.reading.timeline import Untraceable
from langdebug.traces.origins.reading.values import (
    SEQUENCES,
    UNKNOWN,
    Part,
    Path,
    contradicts,
    dig,
    has_key,
    is_array,
    is_nan,
    parts_of,
    paths_to,
    same,
    shape_of,
    truth_of,
)
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import Object, description_of

_NAMED = ast.Name | ast.Attribute | ast.Subscript


def advance(trail: Trail, lead: Lead) -> Lead:
    """The next lead. Raises `Origin` where the value began, and `Untraceable` where the recording cannot tell."""
    run, node = lead.run, lead.node
    whole = run.value(node) if isinstance(node, ast.expr) else UNKNOWN
    here = dig(whole, lead.path)
    if contradicts(here, lead.value):
        if lead.path and lead.path[0].kind == "member" and lead.path[0].key is not UNKNOWN:
            return replace(lead, path=(Part("member", UNKNOWN), *lead.path[1:]))  # A loop's list changed under it.
        raise Untraceable(f"`{lead.text}` had another value here, and the recording does not show how it changed.")
    if lead.value is UNKNOWN and here is not UNKNOWN:
        lead = trail.learn(lead, here)
    if node in trail.last.nodes:
        trail.last.focus = node
    callee = run.callee_of(node)
    if callee is not None and callee.exit is not None and callee.code.function not in ("__init__", "__new__"):
        is_comprehension = isinstance(node, Comprehension)
        if not is_comprehension and not contradicts(dig(value_given(trail, callee.exit), lead.path), lead.value):
            return follow_result(trail, lead, callee.exit)
    if isinstance(node, _NAMED):
        is_gap = lead.follows_gap and gap_in(lead.value, lead.column) is not None
        if moved := follow_gap_in_place(trail, lead) if is_gap else follow_contents(trail, lead, whole):
            return moved
        if run.code.process.is_write_log:  # All of its changes have been looked at. See `identity.py` for the others.
            lead = replace(lead, changes="none")
    if lead.path and (isinstance(node, _NAMED) or callee is not None):
        lead = follow_part(trail, lead, whole)
        if lead.run is not run or lead.node is not node:
            return lead
    if lead.path[:1] and lead.path[0].kind == "attribute" and (moved := follow_class_attribute(trail, lead, whole)):
        return moved
    if _carries_gap(lead):
        return follow_gap_through(trail, lead)
    return follow_piece(trail, lead) or _by_kind(trail, lead)


def _carries_gap(lead: Lead) -> bool:
    """Whether the value is missing, or has a missing value in it, and comes out of a computation on arrays."""
    run, node = lead.run, lead.node
    if lead.path or not (is_nan(lead.value) or lead.follows_gap):
        return False
    if isinstance(node, ast.Attribute | ast.Subscript):
        return is_array(run.value(node.value)) or (is_array(lead.value) and run.value(node.value) is UNKNOWN)
    if not isinstance(node, ast.Call | ast.BinOp | ast.UnaryOp | ast.AugAssign | ast.Compare):
        return False
    parts = (each for each in ast.walk(node) if isinstance(each, _NAMED | ast.Call))
    return lead.follows_gap or any(is_array(run.value(each)) for each in parts)


def _by_kind(trail: Trail, lead: Lead) -> Lead:
    node = lead.node
    match node:
        case ast.Name():
            return follow_name(trail, lead, node)
        case ast.Attribute():
            return _follow_attribute(trail, lead, node)
        case ast.Subscript():
            return _follow_subscript(trail, lead, node)
        case ast.NamedExpr(_, value) | ast.Starred(value) | ast.Await(value):
            return lead.passed_to(value)
        case ast.IfExp():
            return _follow_conditional(trail, lead, node)
        case ast.BoolOp():
            return _follow_short_circuit(trail, lead, node)
        case ast.UnaryOp(ast.Not(), operand) if not is_literal(operand):
            truth = lead.truth if lead.truth is not None else truth_of(lead.value)
            return lead.made_from(operand, truth=None if truth is None else not truth)
        case ast.Compare():
            return _follow_comparison(trail, lead, node)
        case ast.Call():
            return (lead.path and follow_field(trail, lead, node)) or follow_library_call(trail, lead, node)
        case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() if lead.path and not is_literal(node):
            member = _follow_display(trail, lead, node)
            trail.last.node = member.node if trail.last.node is node else trail.last.node
            return member
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return _follow_comprehension(trail, lead, node)
        case ast.Yield() | ast.YieldFrom():
            raise Origin("input", "It was sent into the generator.")
    trail.count_as(Worth.WORK)
    if is_literal(node) or isinstance(node, ast.Lambda):
        raise Origin("literal")
    operands = operands_of(node)
    return (lead.path and _operand_that_holds(trail, lead, operands)) or choose(trail, lead, operands)


def _operand_that_holds(trail: Trail, lead: Lead, operands: list[ast.expr]) -> Lead | None:
    """For a part of a container that was put together from others, as by `+` or `{**a, **b}`."""
    found = [(each, path) for each in operands for path in paths_to(lead.run.value(each), lead.value, len(lead.path))]
    found = [(each, path) for each, path in found if path]
    if lead.path[0].kind == "item" and type(lead.path[0].key) is not int:
        found = [(each, path) for each, path in found if same(path[0].key, lead.path[0].key)][-1:]
    if len(found) > 1:
        trail.note(f"{len(found)} parts of the operands have this value. Chose to follow the first.", is_choice=True)
    return replace(lead, node=found[0][0], path=found[0][1]) if found else None


def _follow_attribute(trail: Trail, lead: Lead, node: ast.Attribute) -> Lead:
    run = lead.run
    owner = description_of(run.value(node.value))
    trail.count_as(Worth.RELAY)
    if owner.defines == "module" and any(code.module == owner.name for code in run.code.process.codes.values()):
        return follow_global(trail, lead, str(owner.name), node.attr, run.moment_of(node))
    if owner.defines != "class" and not open_operands(run, [node.value]):
        raise outside_origin(run, node)
    if is_array(run.value(node.value)):
        return lead.made_from(node.value)
    return lead.passed_to(node.value, Part("attribute", node.attr))


def _follow_subscript(trail: Trail, lead: Lead, node: ast.Subscript) -> Lead:
    run = lead.run
    owner, key = run.value(node.value), run.value(node.slice)
    trail.count_as(Worth.RELAY)
    if isinstance(owner, str | bytes):
        return choose(trail, lead, operands_of(node))
    if isinstance(key, slice) or isinstance(node.slice, ast.Slice):
        is_counted = isinstance(key, slice) and shape_of(owner) in SEQUENCES and lead.path
        if is_counted and type(number := lead.path[0].key) is int:
            indexes = range(len(owner) if isinstance(owner, list | tuple) else owner.length)[key]
            if -len(indexes) <= number < len(indexes):
                return replace(lead, node=node.value, path=(Part("item", indexes[number]), *lead.path[1:]))
        return (lead.path and _operand_that_holds(trail, lead, [node.value])) or choose(trail, lead, operands_of(node))
    is_absent = isinstance(owner, Object) and owner.shape == "dict" and has_key(owner, key) is False
    if is_absent and lead.value is not UNKNOWN:
        raise Origin("default", f"The key {show(key)} was missing, so the {owner.type} gave its default.")
    return lead.passed_to(node.value, Part("member" if key is UNKNOWN else "item", key))


def _follow_conditional(trail: Trail, lead: Lead, node: ast.IfExp) -> Lead:
    run = lead.run
    truth = truth_of(run.value(node.test))
    if truth is None:
        sides = [side for side in (node.body, node.orelse) if _may_have_given(lead, side)]
        sides = [side for side in sides if run.has_evaluated(side)] or sides
        if len(sides) != 1:
            raise Untraceable("The recording does not tell which side of the condition was taken.")
        truth = sides[0] is node.body
    trail.count_as(Worth.WORK)
    trail.last.condition = lead.made_from(node.test, truth=truth)
    return lead.passed_to(node.body if truth else node.orelse)


def _may_have_given(lead: Lead, node: ast.expr) -> bool:
    return not contradicts(dig(lead.run.value(node), lead.path), lead.value)


def _follow_short_circuit(trail: Trail, lead: Lead, node: ast.BoolOp) -> Lead:
    """The value is that of the first operand that settles it, or else of the last."""
    run, settling = lead.run, isinstance(node.op, ast.Or)
    result = lead.truth if lead.truth is not None or lead.path else truth_of(lead.value)
    possible: list[ast.expr] = []
    for operand in node.values:
        truth = truth_of(run.value(operand))
        if run.has_evaluated(operand):
            possible = []
        if operand is node.values[-1] or (truth is not (not settling) and result is not (not settling)):
            if _may_have_given(lead, operand) and (truth is None or result in (None, truth)):
                possible.append(operand)
            if truth is settling:
                break
    if not possible:
        raise Untraceable("The recording does not tell which operand settled it.")
    trail.count_as(Worth.WORK)
    note_choice(trail, run, possible[0], possible)
    if (index := node.values.index(possible[0])) and lead.truth is None:
        trail.last.condition = lead.made_from(node.values[index - 1], truth=not settling)
    return replace(lead, node=possible[0], truth=result)


def _follow_comparison(trail: Trail, lead: Lead, node: ast.Compare) -> Lead:
    """Two containers that should be equal are followed at the first part in which they differ."""
    chosen = choose(trail, replace(lead, value=UNKNOWN), operands_of(node))
    if len(node.ops) == 1 and isinstance(node.ops[0], ast.Is | ast.IsNot):
        return replace(chosen, changes="none")
    if len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq):
        return at_difference(chosen, lead.run.value(node.comparators[0] if chosen.node is node.left else node.left))
    return chosen


def at_difference(lead: Lead, expected: Any) -> Lead:
    """The lead narrowed to the first part of its value that differs from the same part of the expected one."""
    path: Path = ()
    value = lead.value
    while shape_of(value) in (*SEQUENCES, "dict") and shape_of(value) == shape_of(expected) and len(path) < 4:
        pairs = ((part, each, dig(expected, (part,))) for part, each in parts_of(value))
        differing = next((each for each in pairs if each[2] is not UNKNOWN and not same(each[1], each[2])), None)
        if differing is None:
            break
        path, value, expected = (*path, differing[0]), differing[1], differing[2]
    if type(value) is not str or type(expected) is not str or not value:
        return replace(lead, value=value, path=path)
    differences = (index for index, character in enumerate(value) if character != expected[index : index + 1])
    return replace(lead, value=value, path=path, offset=next(differences, len(value) - 1))


def _follow_display(trail: Trail, lead: Lead, node: ast.List | ast.Tuple | ast.Set | ast.Dict) -> Lead:
    run, (kind, key), rest = lead.run, lead.path[0], lead.path[1:]
    trail.count_as(Worth.RELAY)
    if isinstance(node, ast.Dict) and kind in ("item", "key"):
        for own, value in reversed(list(zip(node.keys, node.values, strict=True))):
            if own is None and dig(run.value(value), (Part("item", key),)) is not UNKNOWN:
                return lead.passed_to(value)
            if own is not None and same(run.value(own), key):
                return replace(lead, node=own if kind == "key" else value, path=rest)
    members = [each for each in node.keys if each] if isinstance(node, ast.Dict) else node.elts
    is_numbered = not isinstance(node, ast.Set) and not any(isinstance(each, ast.Starred) for each in members)
    is_index = type(key) is int and kind in (("member",) if isinstance(node, ast.Dict) else ("member", "item"))
    if is_numbered and is_index and -len(members) <= key < len(members):
        return replace(lead, node=members[key], path=rest)
    plain = [each for each in members if same(dig(run.value(each), rest), lead.value)]
    if plain:
        note_choice(trail, run, plain[0], plain)
        return replace(lead, node=plain[0], path=rest)
    if moved := _operand_that_holds(trail, lead, operands_of(node)):
        return moved
    raise Untraceable("The recording does not tell which part of the expression gave it.")


def _follow_comprehension(trail: Trail, lead: Lead, node: Comprehension) -> Lead:
    """Goes into the pass that made the wanted member, or for the whole result to what it was made from."""
    run = lead.run
    passes = [] if isinstance(node, ast.GeneratorExp) else run.passes(node)
    trail.count_as(Worth.WORK)
    if not lead.path or not passes:
        if passes and truth_of(lead.value) is False and (tests := node.generators[-1].ifs):
            trail.note("The condition let nothing through. This is its last pass.")
            trail.last.condition = lead.made_from(tests[-1], passes[-1], truth=False)
            return trail.last.condition
        if node is run.scope:
            raise Untraceable("The recording does not tell which pass made it.")
        return _follow_source(trail, lead, node, passes)
    (kind, key), rest = lead.path[0], lead.path[1:]
    made = (node.key if kind != "item" else node.value) if isinstance(node, ast.DictComp) else node.elt
    tests = [test for loop in node.generators for test in loop.ifs]
    chosen = _pass_by_key(node, passes, tests, kind, key)
    if chosen is None or contradicts(dig(chosen.value(made), rest), lead.value):
        fitting = [each for each in passes if same(dig(each.value(made), rest), lead.value)]
        fitting = [each for each in fitting if _is_kept(each, tests) is not False]
        if not fitting:
            raise Untraceable("The recording does not tell which pass made it.")
        if len(fitting) > 1:
            trail.note(f"{len(fitting)} passes made this value. Chose to follow the first.", is_choice=True)
        chosen = fitting[0]
    trail.last.run, trail.last.node = chosen, made
    return replace(lead, run=chosen, node=made, path=rest)


def _follow_source(trail: Trail, lead: Lead, node: Comprehension, passes: list[Execution]) -> Lead:
    """Goes to what a comprehension went through. If that was a recorded generator, it goes to its last member."""
    loop = node.generators[0]
    yields = [each for one_pass in passes[-1:] for each in yields_of(one_pass.whole or one_pass, loop)]
    if not yields:
        return lead.made_from(loop.iter)
    if yields[1:]:
        trail.note(f"Chose to follow the last of its {len(yields)} members.", is_choice=True)
    member = Lead(lead.run, loop.iter, value_given(trail, yields[-1]), (Part("member", len(yields) - 1),))
    return follow_result(trail, member, yields[-1], ())


def _is_kept(one_pass: Execution, tests: list[ast.expr]) -> bool | None:
    return next((truth for each in tests if (truth := truth_of(one_pass.value(each))) is not True), True)


def _pass_by_key(
    node: Comprehension, passes: list[Execution], tests: list[ast.expr], kind: str, key: Any
) -> Execution | None:
    """The pass that made the item with this index or key, where the passes can be counted."""
    if isinstance(node, ast.DictComp):
        keyed = (each for each in reversed(passes) if same(each.value(node.key), key) and _is_kept(each, tests))
        return next(keyed, None) if kind != "member" else None
    is_alone = sum(isinstance(each, ast.comprehension) for each in passes[0].unit.nodes) == 1
    if not (isinstance(node, ast.ListComp) and is_alone and type(key) is int and passes[0].pass_number is not None):
        return None
    left = key if key >= 0 else -key - 1
    for each in passes if key >= 0 else reversed(passes):
        is_kept = _is_kept(each, tests)
        if is_kept is None or (is_kept and not left):
            return each if is_kept else None
        left -= is_kept
    return None
