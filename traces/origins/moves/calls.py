"""Follows a value across a call: out of a function through its result, and into it through an argument."""

import ast
from itertools import islice
from typing import Any

from langdebug.traces.format.records import Exit, Yield
from langdebug.traces.origins.moves.trail import Lead, Origin, Trail, Worth
from langdebug.traces.origins.reading.execution import Execution
from langdebug.traces.origins.reading.stretch import Callee, scope_of
from langdebug.traces.origins.reading.syntax import Function, called_name
from langdebug.traces.origins.reading.timeline import Event, Untraceable, mentions
from langdebug.traces.origins.reading.values import UNKNOWN, Part, Path, contradicts, dig, same, shape_of
from langdebug.traces.store.state import Frame
from langdebug.traces.values.model import View

# How far back a `return` is looked for, behind the `finally` blocks and `with` exits that ran after it.
_MOST_CLEAN_UP = 50
_MOST_CALL_SITES = 40
_Giving = ast.Return | ast.Yield | ast.YieldFrom


def follow_result(trail: Trail, lead: Lead, leaving: Event, path: Path | None = None) -> Lead:
    """Goes to the `return` or `yield` by which a frame gave the value."""
    path = lead.path if path is None else path
    last = Execution.before(trail.timeline, leaving.frame, leaving.position)
    if last is None:
        raise Untraceable(f"No line of `{leaving.frame.code.function}` was recorded.")
    trail.count_as(Worth.RELAY)
    is_yield = isinstance(leaving.record, Yield)
    if isinstance(last.scope, ast.Lambda):
        return trail.move("return", lead, last, last.scope.body, path)
    if isinstance(last.scope, ast.GeneratorExp):
        return trail.move("yield", lead, last, last.scope.elt, path)
    run, nodes = (last, _yields_in(last)) if is_yield else _returning(last)
    if len(nodes) > 1:
        nodes = [each for each in nodes if each.value and same(dig(run.value(each.value), path), lead.value)]
        if len(nodes) != 1:
            trail.hop("return", lead, run, None)
            raise Untraceable("The line can give a result in several ways, and the recording does not tell which ran.")
    if nodes and nodes[0].value is not None:
        if isinstance(nodes[0], ast.YieldFrom):
            return _follow_delegation(trail, lead, run, nodes[0], path)
        return trail.move("yield" if is_yield else "return", lead, run, nodes[0].value, path)
    trail.hop("return", lead, run, nodes[0] if nodes else None, Worth.WORK)
    how = "gives no value here" if nodes else "ran to its end with no `return`"
    raise Origin("default", f"`{run.code.function}` {how}, so its result is None.")


def _yields_in(run: Execution) -> list[_Giving]:
    return [node for node in run.unit.nodes if isinstance(node, ast.Yield | ast.YieldFrom)]


def _returning(last: Execution) -> tuple[Execution, list[_Giving]]:
    """The execution that decided the result, and its `return` statements. There are none if the function ran out."""
    for run in (last, *islice(last.earlier(), _MOST_CLEAN_UP if _is_clean_up(last) else 0)):
        returns: list[_Giving] = [each for each in run.unit.statements if isinstance(each, ast.Return)]
        if returns and run.is_fresh:
            return run, returns
        if not _is_clean_up(run):
            return run, []
    return last, []


def _is_clean_up(run: Execution) -> bool:
    nodes = [run.unit.statements[0], *run.outline.ancestors(run.unit.statements[0])]
    in_finally = any(each in getattr(run.outline.parent(each), "finalbody", ()) for each in nodes)
    return in_finally or not run.is_fresh


def _follow_delegation(trail: Trail, lead: Lead, run: Execution, node: ast.YieldFrom, path: Path) -> Lead:
    inner = yields_of(run, node)
    if inner:
        return follow_result(trail, lead, inner[-1], path)
    number = sum(isinstance(each.record, Yield) for each in run.own_events) - 1
    return trail.move("yield", lead, run, node.value, (Part("member", number), *path))


def yields_of(run: Execution, node: ast.AST) -> list[Event]:
    """What recorded generators yielded to this node."""
    exits = (each.exit for each in run.callees if each.node is node)
    return [each for each in exits if each is not None and isinstance(each.record, Yield)]


def value_given(trail: Trail, leaving: Event) -> Any:
    assert isinstance(leaving.record, Exit)
    return View(trail.timeline.state_at(leaving.position)).value(leaving.record.value)


def follow_argument(trail: Trail, lead: Lead, entry: Event, name: str) -> Lead:
    """Goes from a parameter to the expression that the caller passed, or to the parameter's default."""
    frame = entry.frame
    definition = scope_of(trail.timeline.outline(frame.code.text), frame.code)
    if not isinstance(definition, Function | ast.Lambda) or name not in frame.code.arguments:
        raise Untraceable(f"The recording does not show what gave `{name}` its value.")
    view = View(trail.timeline.state_at(entry.position))
    passed = {each: view.variable(view.state.frames[frame.number], each) for each in frame.code.arguments}
    caller = frame.parent and Execution.before(trail.timeline, frame.parent, entry.position)
    callee = caller.callees[-1] if caller and caller.callees else None
    if caller and callee:
        caller = caller.narrowed_to(callee.node) if callee.node else caller
        site = _call_site(trail, caller, callee, definition, passed)
        if site is not None:
            return _follow_passing(trail, lead, *site, frame, definition, passed, name)
    if caller and callee and callee.node is None and getattr(caller.unit.statements[0], "decorator_list", None):
        trail.hop("argument", lead, caller, None, Worth.WORK)
        raise Origin("literal", "It is what the decorator is applied to.")
    trail.hop_to_line("parameter", lead, frame.code, definition.lineno)
    if caller is not None and callee is not None and not isinstance(callee.node, ast.Call) and frame.entry.via is None:
        raise Untraceable(f"The recording does not tell which part of {caller.place} passed it.")
    through = f", from {caller.place}" if caller else ""
    raise Origin("input", f"`{name}` was passed in by code that is not recorded{through}.")


def _call_site(
    trail: Trail, caller: Execution, callee: Callee, definition: Function | ast.Lambda, passed: dict[str, Any]
) -> tuple[Execution, ast.Call] | None:
    """The call that gave the arguments, or a call that stands for the operator or property that did."""
    node = callee.node
    if node is not None and not isinstance(node, ast.For | ast.comprehension | ast.Await | ast.YieldFrom):
        if isinstance(node, ast.Call) and (found := caller.callee_of(node)) and found.entry is callee.entry:
            return caller, node
        if (
            isinstance(node, ast.Call)
            and callee.code.function in ("__new__", "__init__")
            and not callee.entry.frame.entry.via
        ):
            return caller, node
        if not callee.entry.frame.entry.via and (implied := _implied_call(caller, node, callee.code.function)):
            return caller, implied
    is_lazy = isinstance(definition, ast.AsyncFunctionDef) or any(
        isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(definition)
    )
    return _creation(trail, caller, callee.code.function, list(passed.values())) if is_lazy else None


def _implied_call(caller: Execution, node: ast.AST, function: str) -> ast.Call | None:
    """Python passes the operands of `a[k]`, `a + b` and the like to a method, in an order that its name gives."""
    operands: list[ast.expr]
    parent = caller.outline.parent(node)
    stored = [parent.value] if isinstance(parent, ast.Assign) and node in parent.targets else []
    match node:
        case ast.Attribute(owner, attribute) if function == attribute:
            operands = [owner, *stored]
        case ast.Attribute(owner, attribute) if function in ("__getattr__", "__getattribute__", "__setattr__"):
            operands = [owner, ast.Constant(attribute), *stored]
        case ast.Subscript(owner, key) if function in ("__getitem__", "__setitem__", "__missing__"):
            operands = [owner, key, *stored]
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right) | ast.Compare(left, _, [right]):
            is_swapped = function == "__contains__" or (function.startswith("__r") and function != "__rshift__")
            operands = [right, left] if is_swapped else [left, right]
        case _:
            return None
    return ast.Call(ast.Name(function), operands, [])


def _creation(trail: Trail, caller: Execution, name: str, passed: list[Any]) -> tuple[Execution, ast.Call] | None:
    """A generator or coroutine starts later than the call that made it, which is found by name and arguments."""
    process, word = caller.code.process, f"{name}("
    sources = {each for each in process.sources.values() if mentions(each, word)}
    rows = ((code, each.line) for code in process.codes.values() if code.text in sources for each in code.instructions)
    lines = {(code, line) for code, line in rows if line and word in (code.source(line) or "")}
    events = trail.timeline.lines_back(lines, caller.end, caller.code.process.start)
    runs = (Execution.around(trail.timeline, each, caller.end) for each in islice(events, _MOST_CALL_SITES))
    for run in filter(None, runs):
        calls = [each for each in run.unit.nodes if isinstance(each, ast.Call) and called_name(each) == name]
        fitting = [
            call
            for call in calls
            if all(
                (value := run.value(argument)) is UNKNOWN or any(same(value, each) for each in passed)
                for argument in (*call.args, *(each.value for each in call.keywords))
            )
        ]
        if len(fitting) == 1:
            if run.start != (caller.whole or caller).start:
                trail.note(f"Took the last call of `{name}` whose arguments fit.", is_choice=True)
            return run, fitting[0]
    return None


def _follow_passing(
    trail: Trail,
    lead: Lead,
    run: Execution,
    call: ast.Call,
    frame: Frame,
    definition: Function | ast.Lambda,
    passed: dict[str, Any],
    name: str,
) -> Lead:
    signature = definition.args
    positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    given, is_complete = _positional_arguments(run, call)
    # Python passes a method its object first. The arguments' values tell whether it did.
    outline = trail.timeline.outline(frame.code.text)
    is_method = isinstance(outline.parent(definition), ast.ClassDef) and call in run.unit.order
    is_method = is_method and "staticmethod" not in map(ast.unparse, getattr(definition, "decorator_list", ()))
    for shift in (1, 0) if is_method else (0, 1):
        pairs = zip(positional[shift:], given, strict=False)
        fits = signature.vararg is not None or len(given) + shift <= len(positional)
        if fits and not any(_differs(dig(run.value(node), path), passed.get(each)) for each, (node, path) in pairs):
            break
    else:
        trail.hop("argument", lead, run, call)
        raise Untraceable(f"The arguments of this call are not those that `{frame.code.function}` got.")
    path, index = lead.path, positional.index(name) if name in positional else None
    keyword: str | None = name
    if signature.vararg and name == signature.vararg.arg:
        is_chosen = bool(path) and type(path[0].key) is int and path[0].key >= 0
        index, keyword, path = (len(positional) + path[0].key, None, path[1:]) if is_chosen else (None, None, path)
    elif signature.kwarg and name == signature.kwarg.arg:
        keyword, path = (path[0].key, path[1:]) if path and path[0].kind == "item" else (None, path)
    if index is not None and index < shift:
        return _follow_receiver(trail, lead, run, call, frame.code.function, path)
    if index is not None and index - shift < len(given):
        node, inner = given[index - shift]
        return trail.move("argument", lead, run, node, (*inner, *path))
    for each in call.keywords if keyword else ():
        if each.arg == keyword:
            return trail.move("argument", lead, run, each.value, path)
        if each.arg is None and dig(run.value(each.value), (Part("item", keyword),)) is not UNKNOWN:
            return trail.move("argument", lead, run, each.value, (Part("item", keyword), *path))
        is_complete = is_complete and (each.arg is not None or shape_of(run.value(each.value)) == "dict")
    default = _default_of(signature, name)
    if default is None or not is_complete:
        trail.hop("argument", lead, run, call, Worth.WORK)
        if keyword is None and index is None:
            raise Origin("literal", f"`{name}` holds the other arguments of this call.")
        raise Untraceable(f"The recording does not tell which argument became `{name}`.")
    trail.hop_to_line("parameter", lead, frame.code, default.lineno)
    raise Origin("default", f"The call at {run.place} did not pass `{name}`, so it has its default.")


def _differs(one: Any, other: Any) -> bool:
    return contradicts(one, other) or (shape_of(one) == shape_of(other) == "object" and not same(one, other))


def _positional_arguments(run: Execution, call: ast.Call) -> tuple[list[tuple[ast.expr, Path]], bool]:
    """Each as a part of an expression, with `*rest` spread out. They are not complete after one of unknown length."""
    given: list[tuple[ast.expr, Path]] = []
    for node in call.args:
        if not isinstance(node, ast.Starred):
            given.append((node, ()))
            continue
        value = run.value(node.value)
        if shape_of(value) not in ("list", "tuple"):
            return given, False
        length = len(value) if isinstance(value, list | tuple) else value.length
        given += [(node.value, (Part("item", index),)) for index in range(length)]
    return given, True


def _follow_receiver(trail: Trail, lead: Lead, run: Execution, call: ast.Call, function: str, path: Path) -> Lead:
    receiver = call.func if function == "__call__" else getattr(call.func, "value", None)
    if isinstance(receiver, ast.Call) and called_name(receiver) == "super" and run.code.arguments:
        receiver = ast.Name(run.code.arguments[0], ast.Load())
    elif function in ("__init__", "__new__") and called_name(call) != function:
        trail.hop("argument", lead, run, call, Worth.WORK)
        raise Origin("literal", "The object is made here.")
    if receiver is None:
        trail.hop("argument", lead, run, call)
        raise Untraceable("The recording does not tell which object this method was bound to.")
    return trail.move("argument", lead, run, receiver, path)


def _default_of(signature: ast.arguments, name: str) -> ast.expr | None:
    positional = [*signature.posonlyargs, *signature.args]
    pairs = [*zip(reversed(positional), reversed(signature.defaults), strict=False)]
    pairs += zip(signature.kwonlyargs, signature.kw_defaults, strict=True)  # type: ignore[arg-type]
    return next((default for parameter, default in pairs if parameter.arg == name), None)
