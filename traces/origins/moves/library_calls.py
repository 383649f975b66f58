"""What a chain does at a call whose code is not recorded.

A library's call is an origin. Python's own functions and the methods of its strings and containers are not, since they
only hand on or convert what they are given. Where it is known which part of its argument such a call handed on, as with
`zip` or `dict.get`, the chain goes on with that part.
"""

import ast
import builtins
from dataclasses import replace

from langdebug.traces.origins.moves.calls import follow_result, value_given, yields_of
from langdebug.traces.origins.moves.operands import choose, open_operands, operands_of
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.syntax import called_name
from langdebug.traces.origins.reading.timeline import Event, Untraceable
from langdebug.traces.origins.reading.values import (
    CONTAINERS,
    UNKNOWN,
    Part,
    dig,
    has_key,
    is_array,
    is_nan,
    member_at,
    paths_to,
    same,
    shape_of,
)
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import Object, description_of

# The names by which what comes from outside the program is known.
_INPUTS = frozenset(
    ("input", "open", "stdin", "argv", "environ", "getenv", "parse_args", "recv", "read", "readline", "readlines")
) | {"read_text", "read_bytes"}
_OWN_METHODS = frozenset(name for kind in (str, list, dict, set) for name in dir(kind))
# Their result depends on more than the values that they are given.
_OPAQUE_BUILTINS = ("input", "open", "eval", "exec", "id", "object", "globals", "locals", "super")
_KEEP_ORDER = ("list", "tuple", "iter", "copy", "keys", "dict")
_HAND_ON = (*_KEEP_ORDER, "sorted", "reversed", "set", "frozenset", "filter", "min", "max", "next", "pop", "popleft")
_HAND_ON += ("popitem", "values", "items", "zip", "enumerate", "get", "deque")  # type: ignore[assignment]


def outside_origin(run: Execution, node: ast.expr) -> Origin:
    """The end of a chain at something that belongs to a library."""
    names = {getattr(each, "id", None) or getattr(each, "attr", None) for each in ast.walk(node)}
    if names & _INPUTS:
        return Origin("input", f"It comes from outside the program, through `{run.outline.text(node)}`.")
    return Origin("library", f"It comes from `{run.outline.text(node)}`, which is not recorded.")


def follow_library_call(trail: Trail, lead: Lead, call: ast.Call) -> Lead:
    run, name = lead.run, called_name(call)
    owner = run.value(call.func.value) if isinstance(call.func, ast.Attribute) else UNKNOWN
    if (yields := yields_of(run, call)) and (moved := _follow_yields(trail, lead, call, yields)):
        return moved
    is_look_up = name in ("get", "pop", "setdefault") and shape_of(owner) == "dict" and call.args
    if is_look_up and (moved := _follow_look_up(trail, lead, call)):
        return moved
    is_builtin = isinstance(call.func, ast.Name) and run.value(call.func) is UNKNOWN and hasattr(builtins, name or "")
    if is_builtin and name == "getattr" and call.args[1:] and type(attribute := run.value(call.args[1])) is str:
        is_absent = dig(run.value(call.args[0]), (Part("attribute", attribute),)) is UNKNOWN
        if is_absent and call.args[2:] and same(dig(run.value(call.args[2]), lead.path), lead.value):
            raise Origin("default", f"The object stores no `{attribute}`, and the result equals the default.")
        return lead.passed_to(call.args[0], Part("attribute", attribute))
    is_builtin = is_builtin or ast.unparse(call.func) == "dict.fromkeys"
    is_own_method = isinstance(owner, str | bytes | int | float) or shape_of(owner) in (*CONTAINERS, "long")
    if isinstance(call.func, ast.Attribute) and owner is UNKNOWN and name in _OWN_METHODS:
        is_own_method = bool(open_operands(run, [call.func.value]))
    if (is_builtin and name not in _OPAQUE_BUILTINS) or is_own_method:
        operands = operands_of(call)
        moved = _follow_member(lead, call, operands) or _follow_handed_on(trail, lead, call, operands)
        return moved or choose(trail, lead, operands)
    trail.count_as(Worth.WORK)
    if description_of(run.value(call.func)).defines == "class" and not lead.path:
        raise Origin("literal", "The object is made here.")
    # The statement that was asked about is no answer, so its own calls are passed through.
    if (is_array(owner) or len(trail.hops) == 1) and open_operands(run, operands_of(call)):
        return choose(trail, lead, operands_of(call))
    if run.callee_of(call) is None and any(each.node is None for each in run.callees):
        raise Untraceable("The recording does not tell whether this call ran recorded code.")
    if _names_lazy_code(run, name):
        raise Untraceable("The call only makes a generator or coroutine. Ask about what that gave.")
    raise outside_origin(run, call.func)


def _names_lazy_code(run: Execution, name: str | None) -> bool:
    """Whether a recorded function of this name yields or awaits, so that calling it starts no frame."""
    named = (code for code in run.code.process.codes.values() if code.function == name)
    return any(
        each.op in ("YIELD_VALUE", "YIELD_FROM", "RETURN_GENERATOR", "GEN_START")
        for code in named
        for each in code.instructions
    )


def _follow_yields(trail: Trail, lead: Lead, call: ast.Call, yields: list[Event]) -> Lead | None:
    """For a call that used up a recorded generator, such as `sum(each.price for each in items)`."""
    name, path = called_name(call), lead.path
    if name in ("list", "tuple") and path and type(path[0].key) is int and -len(yields) <= path[0].key < len(yields):
        return follow_result(trail, lead, yields[path[0].key], path[1:])
    if name in (*_HAND_ON, "sum") or is_nan(lead.value):
        fitting = [each for each in yields if same(dig(value_given(trail, each), path[1:]), lead.value)]
        if fitting and (name != "sum" or is_nan(lead.value) or len(yields) == 1):
            if len(fitting) > 1:
                trail.note(f"{len(fitting)} members have this value. Chose to follow the first.", is_choice=True)
            return follow_result(trail, lead, fitting[0], path[1:])
    if name not in ("sum", "any", "all", "join", *_HAND_ON):
        return None
    trail.count_as(Worth.WORK)
    if name not in ("any", "all") and len(yields) > 1:
        trail.note(f"Chose to follow the last of its {len(yields)} members.", is_choice=True)
    member = Lead(lead.run, call.args[0], value_given(trail, yields[-1]), (Part("member", len(yields) - 1),))
    return follow_result(trail, member, yields[-1], ())


def _follow_look_up(trail: Trail, lead: Lead, call: ast.Call) -> Lead | None:
    assert isinstance(call.func, ast.Attribute)
    run, mapping = lead.run, call.func.value
    key = run.value(call.args[0])
    is_there = has_key(run.value(mapping), key)
    if is_there:
        trail.count_as(Worth.RELAY)
        return lead.passed_to(mapping, Part("item", key))
    if is_there is None:
        return None
    trail.count_as(Worth.CAUSE)
    sentence = f"`{run.outline.text(mapping)}` has no key {show(key, 60)}, so this is the default."
    if len(call.args) < 2 or not open_operands(run, call.args[1:2]):
        raise Origin("default", sentence)
    trail.note(sentence)
    return lead.passed_to(call.args[1])


def _follow_member(lead: Lead, call: ast.Call, operands: list[ast.expr]) -> Lead | None:
    """For the calls whose Nth member is known to come from the Nth of an argument."""
    name, path = called_name(call), lead.path
    if not path or not operands or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    member, rest = path[0], path[2:]
    side = path[1].key if len(path) > 1 and type(path[1].key) is int else None
    if name in _KEEP_ORDER and len(operands) == 1:
        is_same_kind = name in ("copy", "dict")
        if name == "dict" and shape_of(lead.run.value(operands[0])) != "dict":
            return None
        return replace(lead, node=operands[0], path=(member if is_same_kind else Part("member", member.key), *path[1:]))
    if member.kind != "member":
        return None
    if name == "enumerate" and side == 0:
        raise Origin("library", "It is the count that `enumerate` keeps.")
    if (name == "enumerate" and side == 1) or (name == "zip" and side is not None and side < len(call.args)):
        return replace(lead, node=call.args[side if name == "zip" else 0], path=(member, *rest))
    if name in ("items", "values") and (key := member_at(lead.run.value(operands[0]), member.key)) is not UNKNOWN:
        if name == "values":
            return replace(lead, node=operands[0], path=(Part("item", key), *path[1:]))
        if side is not None:
            return replace(lead, node=operands[0], path=(Part("item" if side else "key", key), *rest))
    if name == "reversed" and type(member.key) is int:
        return replace(lead, node=operands[0], path=(Part("member", -member.key - 1), *path[1:]))
    return None


def _follow_handed_on(trail: Trail, lead: Lead, call: ast.Call, operands: list[ast.expr]) -> Lead | None:
    """For the calls that pick or reorder members. The member is found among the arguments by its value."""
    run, name = lead.run, called_name(call)
    if name not in _HAND_ON and not is_nan(lead.value):
        return None
    if name == "pop" and isinstance(run.value(operands[0]), Object) and shape_of(run.value(operands[0])) == "list":
        return lead.passed_to(operands[0], Part("item", run.value(call.args[0]) if call.args else -1))
    found = [(each, path) for each in operands for path in paths_to(run.value(each), lead.value, len(lead.path) + 1)]
    if not found or (not lead.path and name not in ("min", "max", "next", "pop", "popleft", "get", "sum")):
        return None
    trail.count_as(Worth.WORK)
    if len(found) > 1:
        trail.note(f"{len(found)} members have this value. Chose to follow the first.", is_choice=True)
    if any(each.arg == "default" and each.value is found[0][0] for each in call.keywords) or (
        name == "next" and found[0][0] is not operands[0]
    ):
        raise Origin("default", "There was no member, so this is the default.")
    return replace(lead, node=found[0][0], path=found[0][1])
