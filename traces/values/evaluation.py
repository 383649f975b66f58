"""Expressions over recorded values. The tree is interpreted here, so neither the trace's text nor the user's is run."""

import ast
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.traces.format.records import Encoded
from langdebug.traces.store.state import Frame
from langdebug.traces.values import access
from langdebug.traces.values.access import known, members, plain, truth
from langdebug.traces.values.formatting import show, type_name
from langdebug.traces.values.model import MISSING, Object, Opaque, View, description_of, not_recorded

_LIMITS = "A recording evaluates names, attributes, indexes, operators, comprehensions and simple built-ins."
_LARGEST_RESULT = 1 << 20
_MOST_STEPS = 200_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_TYPES: dict[str, Any] = {
    each.__name__: each for each in (bool, int, float, str, bytes, list, tuple, dict, set, frozenset)
}
_ON_PLAIN_VALUES: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (abs, min, max, sum, round, sorted, int, float, str, repr, set, dict, divmod, ord, chr, hex)
}
_STRING_METHODS = frozenset(
    (
        "startswith",
        "endswith",
        "lower",
        "upper",
        "strip",
        "lstrip",
        "rstrip",
        "split",
        "count",
        "index",
        "find",
        "isdigit",
    )
)


def parse(text: str, code: str = "eval_error") -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        message = f"`{text[:120]}` is not an expression: {getattr(error, 'msg', 'it is too complex')}."
        raise ProtocolError(code, message, _LIMITS) from None


def names_in(tree: ast.expr) -> list[str]:
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return list(
        dict.fromkeys(each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and id(each) not in called)
    )


class Scope:
    """Names are looked for in `extra`, the frame, the module's globals, and last among the recorded modules."""

    def __init__(self, view: View, frame: Frame | None, module: str, extra: dict[str, Any] | None = None) -> None:
        self.view = view
        self._frame = frame
        self._module = module
        self._extra = extra or {}
        self._steps = 0

    def evaluate(self, tree: ast.expr) -> Any:
        try:
            return self._value(tree)
        except RecursionError:
            raise ProtocolError("eval_error", "The expression or its value is nested too deeply.", _LIMITS) from None
        except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError) as error:
            raise ProtocolError("eval_error", f"{type(error).__name__}: {error}", _LIMITS) from None

    def is_true(self, tree: ast.expr) -> bool:
        return truth(self.evaluate(tree))

    def _lookup(self, name: str) -> Any:
        frame = self._frame
        if name in self._extra:
            return self._extra[name]
        value = MISSING if frame is None else self.view.variable(frame, name)
        if value is MISSING and not (frame and frame.code.kind == "function" and name in frame.code.variables):
            return self.view.global_value(self._module, name)
        return value

    def _name(self, name: str) -> Any:
        value = _TYPES.get(name, MISSING) if (found := self._lookup(name)) is MISSING else found
        if value is MISSING:
            names = [*(self._frame.variables if self._frame else ()), *self.view.state.globals_of(self._module)]
            hint = suggest(name, names, "`inspect` with no `expr` lists the frame's variables.")
            raise ProtocolError("no_such_name", f"No `{name}` is recorded in this frame at this position.", hint)
        return value

    def _value(self, node: ast.expr) -> Any:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise ValueError("the expression takes too many steps")
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute(owner, name):
                module = self._module_named(owner)
                found = MISSING if module is None else self.view.global_value(module, name)
                return access.attribute(self._value(owner), name) if found is MISSING else found
            case ast.Subscript(owner, key):
                return access.item(self._value(owner), known(self._value(key)))
            case ast.Slice(lower, upper, step):
                return slice(*(each and plain(self._value(each)) for each in (lower, upper, step)))
            case ast.Tuple(parts) | ast.List(parts):
                return (tuple if isinstance(node, ast.Tuple) else list)(map(self._value, parts))
            case ast.Set(parts):
                return {plain(self._value(part)) for part in parts}
            case ast.Dict(keys, parts) if None not in keys:
                return {
                    plain(self._value(key)): self._value(part) for key, part in zip(keys, parts, strict=True) if key
                }
            case ast.UnaryOp(ast.Not(), operand):
                return not truth(self._value(operand))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](plain(self._value(operand)))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _arithmetic(op, plain(self._value(left)), plain(self._value(right)))
            case ast.BoolOp(op, parts):
                for part in parts[:-1]:
                    if truth(value := self._value(part)) == isinstance(op, ast.Or):
                        return value
                return self._value(parts[-1])
            case ast.IfExp(test, body, otherwise):
                return self._value(body if truth(self._value(test)) else otherwise)
            case ast.Compare(first, ops, others):
                one = self._value(first)
                for comparison, following in zip(ops, others, strict=True):
                    if not _compare(comparison, one, one := self._value(following)):
                        return False
                return True
            case ast.JoinedStr(parts):
                return "".join(map(self._value, parts))
            case ast.FormattedValue(part, conversion, form):
                return _formatted(self._value(part), conversion, self._value(form) if form else "")
            case ast.ListComp(part, loops) | ast.GeneratorExp(part, loops):
                return list(self._comprehend(part, loops))
            case ast.Call(ast.Name(name), arguments, []) if self._lookup(name) is MISSING:
                return self._call(name, list(map(self._value, arguments)))
            case ast.Call(ast.Attribute(owner, name), arguments, []):
                return _method(known(self._value(owner)), name, list(map(self._value, arguments)))
        raise _unsupported(ast.unparse(node))

    def _module_named(self, node: ast.expr) -> str | None:
        """A recorded module's globals are reached through a variable that holds it, or by its own name."""
        if not isinstance(node, ast.Name):
            return None
        value = self._lookup(node.id)
        if description_of(value).defines == "module":
            return description_of(value).name
        return node.id if value is MISSING else None

    def _comprehend(self, part: ast.expr, loops: list[ast.comprehension]) -> Iterator[Any]:
        if not loops:
            yield self._value(part)
            return
        outer = self._extra
        for member in members(self._value(loops[0].iter)):
            self._extra = outer | dict(_bind(loops[0].target, member))
            if all(truth(self._value(test)) for test in loops[0].ifs):
                yield from self._comprehend(part, loops[1:])
        self._extra = outer

    def _call(self, name: str, arguments: list[Any]) -> Any:
        match name, arguments:
            case "len", [value]:
                return access.length(value)
            case "bool", [value]:
                return truth(value)
            case "list" | "tuple", [value]:
                return _TYPES[name](members(value))
            case "any" | "all", [value]:
                return (any if name == "any" else all)(map(truth, members(value)))
            case "type", [value]:
                own = type_name(known(value))
                return _TYPES.get(own) or Opaque(Encoded(type="type", text=f"<class {own!r}>"))
            case "isinstance", [value, kinds]:
                shape = value.shape if isinstance(known(value), Object) else None
                if isinstance(value, Opaque | Object) and (shape or value.type) not in (*_TYPES, "object"):
                    raise not_recorded(f"The base classes of {value.type} were not recorded.")
                own_type = _TYPES.get(shape or type_name(value), object)
                return issubclass(own_type, plain(kinds))
            case "vars", [Object(shape="object" | "exception" | "namespace", is_whole=True) as value]:
                return dict(known(value).items)
            case "globals", []:
                return self.view.globals_of(self._module)
            case "locals", [] if self._frame is not None:
                return self.view.variables(self._frame)
        if name not in _ON_PLAIN_VALUES:
            raise _unsupported(f"{name}(…)")
        if name == "round" and len(arguments) == 2 and abs(plain(arguments[1])) > 400:
            raise ValueError("too many digits")
        return _ON_PLAIN_VALUES[name](*map(plain, arguments))


def _unsupported(text: str) -> ProtocolError:
    return ProtocolError(
        "unsupported", f"`{text[:120]}` needs the program to run.", f"{_LIMITS} `launch` runs any code."
    )


def _bind(target: ast.expr, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple):
        for part, member in zip(target.elts, members(value), strict=True):
            yield from _bind(part, member)
    else:
        raise _unsupported(ast.unparse(target))


def _arithmetic(op: ast.operator, left: Any, right: Any) -> Any:
    def size(value: Any) -> int:
        return value.bit_length() if isinstance(value, int) else len(value) if hasattr(value, "__len__") else 0

    growth = size(left) + size(right)
    if isinstance(op, ast.Mult) and isinstance(left, int) != isinstance(right, int):
        growth = size(right) * left if isinstance(left, int) else size(left) * right
    elif isinstance(op, ast.Pow | ast.LShift) and isinstance(left, int) and isinstance(right, int):
        growth = size(left) * right if isinstance(op, ast.Pow) else right
    if isinstance(op, ast.Mod) and isinstance(left, str | bytes):
        raise _unsupported("% on a string")
    if growth > _LARGEST_RESULT:
        raise OverflowError("the result would be too large")
    return _OPERATORS[type(op)](left, right)


def _compare(op: ast.cmpop, one: Any, other: Any) -> bool:
    if isinstance(op, ast.Is | ast.IsNot):
        if isinstance(one, Opaque) and isinstance(other, Opaque) and one.raw != other.raw:
            return isinstance(op, ast.IsNot)
        if one is not other and type(one) is type(other) and (isinstance(one, Opaque) or one == other):
            raise not_recorded("Which of two equal values is which was not recorded.", "Compare them with `==`.")
        return (known(one) is known(other)) == isinstance(op, ast.Is)
    if isinstance(op, ast.In | ast.NotIn):
        found = plain(one) in (other if isinstance(other, str | bytes) else plain(members(other)))
        return found == isinstance(op, ast.In)
    if (
        isinstance(op, ast.Eq | ast.NotEq)
        and _is_enum_member(one)
        and _is_enum_member(other)
        and one.type == other.type
    ):
        return bool(_OPERATORS[type(op)](one.raw.text, other.raw.text))
    return bool(_OPERATORS[type(op)](plain(one), plain(other)))


def _is_enum_member(value: Any) -> bool:
    return (description_of(value).text or "").startswith(f"<{type_name(value)}.")


def _method(owner: Any, name: str, arguments: list[Any]) -> Any:
    if isinstance(owner, Object) and owner.shape == "dict":
        if name in ("keys", "values", "items") and not arguments:
            keys, values = members(owner), [each for _, each in owner.items]
            return keys if name == "keys" else values if name == "values" else owner.items
        if name == "get" and 1 <= len(arguments) <= 2:
            try:
                return access.item(owner, arguments[0])
            except ProtocolError as error:
                if error.code != "no_such_name":
                    raise
                return [*arguments, None][1]
    if (name in _STRING_METHODS and not isinstance(owner, Object)) or name in ("count", "index"):
        return getattr(plain(owner), name)(*map(plain, arguments))
    raise _unsupported(f".{name}(…)")


def _formatted(value: Any, conversion: int, form: str) -> str:
    if conversion == ord("r") or (isinstance(value, Object | Opaque) and not form):
        value = show(known(value))
    if any(len(digits) > 4 for digits in "".join(each if each.isdigit() else " " for each in form).split()):
        raise ValueError("the field is too wide")
    return format(plain(value), form)
