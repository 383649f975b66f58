"""One statement as one frame ran it once, and the value that each of its expressions had.

A trace has the variables between lines, and says little of what happened inside one. So the value of an expression is
pieced together from four sources, the surest first:

1. what the recorder logged at the expression's instruction;
2. the result of the recorded function that it called;
3. evaluating it on the recorded values, as they were when the statement came to it;
4. what took the value: the variable that was assigned, the call that was given it, the `return`.

An expression for which none of these holds is `UNKNOWN`. Nothing here runs any of the program's code.
"""

import ast
import builtins
import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from langdebug.protocol.errors import ProtocolError
from langdebug.traces.format.records import (
    Call,
    Entry,
    Resumed,
    Return,
    Value,
    Yield,
)
from langdebug.traces.origins.reading.instructions import comprehensions_around
from langdebug.traces.origins.reading.passes import passes_by_calls, passes_by_lines
from langdebug.traces.origins.reading.stretch import Callee, Stretch
from langdebug.traces.origins.reading.syntax import (
    Comprehension,
    Unit,
    called_name,
    in_evaluation_order,
)
from langdebug.traces.origins.reading.timeline import Event, Timeline
from langdebug.traces.origins.reading.values import UNKNOWN, defined_name, member_at, members_of, shape_of, truth_of
from langdebug.traces.store.state import Frame
from langdebug.traces.values.access import known
from langdebug.traces.values.evaluation import Scope
from langdebug.traces.values.model import View

# A dict or a list calls these on a key. Their results are not the item's.
_KEY_METHODS = ("__hash__", "__eq__", "__index__")


class Execution(Stretch):
    """A stretch, with the values of its expressions and the passes of its comprehensions."""

    def __init__(self, timeline: Timeline, frame: Frame, unit: Unit, events: list[Event]) -> None:
        super().__init__(timeline, frame, unit, events)
        # The variables of a comprehension's pass that left no record.
        self._bindings: dict[str, Any] = {}
        self._values: dict[ast.AST, Any] = {}

    def callee_of(self, node: ast.AST) -> Callee | None:
        """The recorded frame whose result is the node's value: a function, a property, an operator, a coroutine."""
        stays = [each for each in self.callees if each.node is node]
        if not stays or isinstance(node, ast.For | ast.comprehension):
            return None
        last = stays[-1]
        if isinstance(node, ast.Call):
            return next((each for each in reversed(stays) if self._is_what_was_called(node, each, len(stays))), None)
        if isinstance(node, ast.Attribute | ast.Subscript) and last.code.function in _KEY_METHODS:
            return None
        is_through_library = isinstance(last.entry.record, Entry) and last.entry.record.via is not None
        return None if is_through_library and getattr(node, "attr", None) != last.code.function else last

    def _is_what_was_called(self, call: ast.Call, callee: Callee, stays: int) -> bool:
        """A function that is handed to another, as a `key` is to `sorted`, also starts from this instruction."""
        function, record = callee.code.function, callee.entry.record
        assert isinstance(record, Entry)
        target = self.value(call.func)
        if callee.exit is not None and isinstance(callee.exit.record, Yield):
            return called_name(call) in ("next", "send") and stays == 1
        if function in (called_name(call), defined_name(target)):
            return True
        if isinstance(call.func, ast.Name) and target is UNKNOWN and hasattr(builtins, call.func.id):
            return function == f"__{call.func.id}__" and stays == 1
        arguments = [self.value(each) for each in (*call.args, *(each.value for each in call.keywords))]
        is_handed_over = function == "<lambda>" and any(isinstance(each, ast.Lambda) for each in ast.walk(call))
        is_handed_over = is_handed_over or function in map(defined_name, arguments)
        if record.via is not None or is_handed_over or isinstance(record, Resumed):
            return False
        return function in ("__init__", "__call__") or (stays == 1 and not function.startswith(("__", "<genexpr")))

    def passes(self, comprehension: Comprehension) -> list["Execution"]:
        """The passes of a comprehension that ran to its end."""
        callee = self.callee_of(comprehension) if comprehension is not self.scope else None
        if callee is not None:
            inner = Execution.before(self.timeline, callee.entry.frame, (callee.exit or callee.entry).position)
            return [] if inner is None else inner.passes(comprehension)
        whole = self.whole or self
        if stretches := passes_by_lines(self.frame, whole.events):
            return [whole._pass(events, number) for number, events in enumerate(stretches[:-1])]
        loop, stretches = comprehension.generators[0], whole._passes_by_calls(comprehension)
        members = members_of(whole.value(loop.iter)) if len(comprehension.generators) == 1 else None
        if stretches or members is None:
            is_counted = members is not None and len(members) == len(stretches)
            stretches[-1:] = [each[:-1] if len(each) > 2 else each for each in stretches[-1:]]
            return [whole._pass(events, number if is_counted else None) for number, events in enumerate(stretches)]
        # They left no sign, but each can be evaluated again with its member.
        passes = [whole._pass(whole.events[:1], number) for number in range(len(members))]
        for each, member in zip(passes, members, strict=True):
            each._bindings = dict(_bindings(loop.target, member))
        return passes

    def _passes_by_calls(self, comprehension: Comprehension) -> list[list[Event]]:
        names = {name for loop in comprehension.generators for name, _ in _bindings(loop.target, UNKNOWN)}
        inside = (each for each in self.callees if each.node and comprehension in self.outline.ancestors(each.node))
        sites = {each.entry.frame.entry.called_at or 0 for each in inside if each.node and self._is_per_pass(each.node)}
        return passes_by_calls(self.frame, self.events, names, sites) if sites or not self.has_finished else []

    def _is_per_pass(self, node: ast.AST) -> bool:
        return self.whole is None and node in self.unit.order and bool(comprehensions_around(self.outline, node))

    def _pass(self, events: list[Event], number: int | None) -> "Execution":
        one_pass = Execution(self.timeline, self.frame, self.unit, events)
        one_pass.whole, one_pass.pass_number = self, number
        return one_pass

    def narrowed_to(self, node: ast.AST) -> "Execution":
        """The latest pass, if the node is evaluated on each pass of a comprehension."""
        if not self._is_per_pass(node):
            return self
        if stretches := passes_by_lines(self.frame, self.events):
            return self._pass(stretches[-1], len(stretches) - 1)
        comprehension = comprehensions_around(self.outline, node)[0]
        stretches = self._passes_by_calls(comprehension)
        # Where every pass makes a call, the calls count the passes.
        is_conditional = any(
            isinstance(each, ast.IfExp | ast.BoolOp) or getattr(each, "ifs", None) for each in ast.walk(comprehension)
        )
        is_counted = (
            stretches
            and not is_conditional
            and any(each.node and self._is_per_pass(each.node) for each in self.callees)
        )
        return self._pass(stretches[-1] if stretches else self.events, len(stretches) - 1 if is_counted else None)

    def evaluate(self, node: ast.expr, position: int) -> Any:
        """The expression's value if it had been read at this position."""
        return self._evaluate_in(View(self.timeline.state_at(position)), node)

    def _evaluate_in(self, view: View, node: ast.expr) -> Any:
        frame = self.frame_at(view.position)
        if frame is None and self.variables:
            return UNKNOWN
        has_own_names = self.variables or (self.code.kind == "class" and self.module == self.code.module)
        try:
            scope = Scope(view, frame if has_own_names else None, self.module, self._bindings)
            return known(scope.evaluate(self._with_results(node, True)))
        except ProtocolError:
            return UNKNOWN

    def _with_results(self, node: Any, is_top: bool = False) -> Any:
        """A copy of the tree in which each part that cannot be evaluated again is its value, where that is known."""
        if isinstance(node, list):
            return list(map(self._with_results, node))
        if not isinstance(node, ast.AST) or (isinstance(node, ast.Name | ast.Lambda | Comprehension) and is_top):
            return node
        if not is_top and isinstance(node, ast.expr) and node in self.unit.order:
            is_effect = isinstance(node, ast.Call | ast.NamedExpr | ast.Await | Comprehension)
            value = self.value(node) if is_effect else self._observed(node)
            if value is not UNKNOWN:
                return ast.Constant(value)
        twin = copy.copy(node)
        for name, part in ast.iter_fields(node):
            setattr(twin, name, self._with_results(part))
        return twin

    def value(self, node: ast.expr) -> Any:
        """The value that the expression had, or UNKNOWN."""
        if node not in self._values:
            self._values[node] = UNKNOWN  # The sources refer to each other, and must not go round in a circle.
            for source in () if self._is_per_pass(node) else (self._observed, self._evaluated, self._consumed):
                if (value := source(node)) is not UNKNOWN:
                    self._values[node] = value
                    return value
            del self._values[node]
            return UNKNOWN
        return self._values[node]

    def is_bound(self, name: ast.Name) -> bool:
        """Whether the name is the program's, and not one of Python's built-ins."""
        value = self.evaluate(name, self.moment_of(name))
        return value is not UNKNOWN and not isinstance(value, type)

    def has_evaluated(self, node: ast.expr) -> bool:
        """Whether the trace shows that control came to the node. It may have done so without leaving a sign."""
        parts = set(in_evaluation_order(node))
        if not parts.isdisjoint([*self._results, *(each.node for each in self.callees)]):
            return True
        spans = (self.code.span(ip) for each in self.own_events[1:] for ip in each.record.branches or ())
        start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        places = [((span[0] or 0, span[2] or 0), (span[1] or 0, span[3] or 0)) for span in spans if span]
        return any(start <= first and last <= end for first, last in places)

    def identity(self, node: ast.expr) -> Any:
        """The recorded object that the expression gave. `value` may only be a list or dict that equals it."""
        value = self._observed(node)
        return self._consumed(node) if value is UNKNOWN else value

    @cached_property
    def _results(self) -> dict[ast.AST | None, tuple[int, Value]]:
        """What a write log has for each node, and where. What the first record has is of the line before."""
        logged = {ip: (each.position, value) for each in self.own_events[1:] for ip, value in each.record.results or ()}
        return {self.node_at(ip): result for ip, result in logged.items()}

    def _observed(self, node: ast.expr) -> Any:
        if node in self._results:
            position, logged = self._results[node]
            state = self.timeline.state_at(position)
            # An object that was there before may have been changed by the rest of the statement.
            earlier = View(state, position=self.moment_of(node)).value(logged)
            return earlier if shape_of(earlier) != "unknown" else View(state).value(logged)
        callee = self.callee_of(node)
        if callee is None or callee.exit is None or not isinstance(callee.exit.record, Return | Yield):
            return UNKNOWN
        state = self.timeline.state_at(callee.exit.position)
        if callee.code.function == "__init__" and getattr(getattr(node, "func", None), "attr", None) != "__init__":
            entry = callee.entry.record
            made = (entry.args or {}).get(callee.code.arguments[0]) if isinstance(entry, Call) else None
            return UNKNOWN if made is None else _out_of_cell(View(state).value(made))
        return UNKNOWN if isinstance(node, ast.Compare) else View(state).value(callee.exit.record.value)

    def _evaluated(self, node: ast.expr) -> Any:
        if isinstance(node, ast.NamedExpr):
            return self.value(node.value)
        if isinstance(node, ast.GeneratorExp) or any(each.node is node for each in self.callees):
            return UNKNOWN
        value = self.evaluate(node, self.moment_of(node))
        if isinstance(value, type):  # The evaluator knows a few built-in types, which are not the program's values.
            return UNKNOWN
        if value is UNKNOWN or isinstance(node, ast.Name | ast.Constant):
            return value
        # A call that we cannot see into may have changed what this reads.
        parts = set(in_evaluation_order(node))
        for call in self.unit.nodes[: self.unit.order.get(node, 0)]:
            if isinstance(call, ast.Call) and call not in parts and self.callee_of(call) is None:
                is_harmless = self.evaluate(call, self.moment_of(call)) is not UNKNOWN
                if not is_harmless and self._has_changed_meanwhile(node):
                    return UNKNOWN
        return value

    def _has_changed_meanwhile(self, node: ast.expr) -> bool:
        """Whether an object that the expression reads was written to before the statement's end."""
        position = self.moment_of(node)
        view = View(self.timeline.state_at(position))
        self._evaluate_in(view, node)
        later = (each.record.objects or () for each in self.events if each.position > position)
        return any(change.id in view.used for changes in later for change in changes)

    def _consumed(self, node: ast.expr) -> Any:
        parent = self.outline.parent(node)
        match parent:
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, value) if value is node:
                return self.stored_in(target)
            case ast.NamedExpr(target, value) if value is node and self.was_set(target.id):
                return self.evaluate(target, self.end)
            case ast.Return() | ast.Lambda() if isinstance(self.events[-1].record, Return) and self.has_finished:
                is_alone = isinstance(parent, ast.Lambda) or parent in self.unit.statements[:1]
                return self.left_with(self.events[-1]) if is_alone else UNKNOWN
            case ast.Yield() | ast.GeneratorExp() if node is getattr(parent, "value", getattr(parent, "elt", None)):
                yields = [each for each in self.own_events if isinstance(each.record, Yield)]
                return self.left_with(yields[0]) if len(yields) == 1 else UNKNOWN
            case ast.List(parts) | ast.Tuple(parts) if not any(isinstance(each, ast.Starred) for each in parts):
                return member_at(self.value(parent), parts.index(node))
            case ast.IfExp(test, body) if node is not test and truth_of(self.value(test)) is (node is body):
                return self.value(parent)
        return UNKNOWN

    def stored_in(self, target: ast.expr) -> Any:
        """What an assignment's target holds once the statement is done."""
        is_conditional = not any(
            target in ast.walk(each) for each in self.unit.statements[:1] if not hasattr(each, "body")
        )
        if not self.has_finished or (is_conditional and not self.was_set(getattr(target, "id", ""))):
            return UNKNOWN
        if isinstance(target, ast.Name):
            return self.evaluate(target, self.end)
        if not isinstance(target, ast.Attribute | ast.Subscript) or any(each.node is target for each in self.callees):
            return UNKNOWN
        return self.evaluate(target, self.end)


def _bindings(target: ast.expr, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    for index, part in enumerate(getattr(target, "elts", ())):
        yield from _bindings(part, member_at(value, index))


def _out_of_cell(value: Any) -> Any:
    return value.items[0] if shape_of(value) == "cell" and value.items else value
