"""Runs source as if it were written in a frame: with its variables, its private names and its `super()`."""

from __future__ import annotations

import _ast
from types import CellType, FunctionType

from ..cpython import layout
from ..cpython.bytecode import CO_OPTIMIZED, all_codes, nested_codes
from ..cpython.variables import assign, uses_slots, variables_of
from ..errors import Refused
from ..values.attributes import MISSING, class_dict, class_mro, class_name, is_a, stored_attribute
from .embedded import template_variables
from .files import OWN_CODE, compile_quietly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType
    from typing import Any

_CO_YIELDS, _CO_COROUTINE = 0x20 | 0x200, 0x80
_RESULT = "__result__"
_REPORT = "__report__"


def parse(source: str, mode: str = "exec") -> Any:
    """Raises SyntaxError, whatever is wrong with the source."""
    lines = source.split("\n")
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    try:
        return compile_quietly("\n".join(line[margin:] for line in lines), OWN_CODE, mode, _ast.PyCF_ONLY_AST)
    except (ValueError, RecursionError, MemoryError, OverflowError) as error:
        raise SyntaxError(str(error) or "too complex") from None


def walk(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending.extend(reversed(node))
        elif isinstance(node, _ast.AST):
            yield node
            pending.extend(getattr(node, field, None) for field in reversed(node._fields))


def names_in(tree: Any) -> set[str]:
    return {node.id for node in walk(tree) if isinstance(node, _ast.Name)}


def evaluate(
    frame: FrameType, source: str, scratch: dict[str, Any], is_settled: bool = True, may_await: bool = False
) -> Any:
    """The value of the last expression, or None. Names that are new to a function's frame go into `scratch`."""
    body = parse(source).body
    if body and isinstance(body[-1], _ast.Expr):
        keeping = parse(f"{_RESULT} = 0").body[0]
        keeping.value = body[-1].value
        body[-1] = keeping
    code = frame.f_code
    own = {**variables_of(frame, is_settled), **(template_variables(frame) or {})}
    is_function = code.co_flags & CO_OPTIMIZED
    if not is_function and (frame.f_locals is frame.f_globals or not is_a(frame.f_locals, dict)):
        # In a module only an inlined comprehension's variables are not globals.
        own = {name: value for name, value in own.items() if frame.f_globals.get(name, MISSING) is not value}
    given = {name: value for name, value in {**scratch, **own}.items() if _is_parameter(name)}
    slots = layout.slot_names(code) if is_function else ()
    mentioned = names_in(body)
    unbound = [name for name in slots if name in mentioned and name not in given and name != "__class__"]
    is_module = code.co_name == "<module>"
    scope = _compiled_scope(body, may_await)
    is_async = bool(scope.co_flags & _CO_COROUTINE)
    bound = {name for name in scope.co_varnames + scope.co_cellvars if name.isidentifier()} - {
        _RESULT,
        *given,
        *unbound,
    }
    as_globals = [name for name in bound if is_module or name in frame.f_globals]
    lines = [f"global {name}" for name in as_globals] + [f"{name} = None; del {name}" for name in unbound]
    lines += ["try: pass", f"finally: {_REPORT}[0]({_REPORT}[1]())"]
    after: dict[str, Any] = {}

    def fill(function: Any) -> None:
        function.body[-1].body = body or function.body[-1].body

    try:
        function = _function_in(frame, own, [*given, _REPORT], lines, fill, is_async)
        called = function(*given.values(), (after.update, locals))
        if is_async:
            from .awaiting import run_coroutine

            run_coroutine(called)
    finally:
        after.pop(_REPORT, None)  # It refers to `after`, and that cycle would keep the frame's values alive.
        for name, value in after.items():
            if value is given.get(name, MISSING) or name in (_RESULT, "__class__"):
                continue
            if name in slots or (name in own and name in code.co_varnames):
                if not (is_settled and assign(frame, name, value)):
                    hint = "Pause the thread at a line first, with `step`."
                    raise Refused("blocked", f"`{name}` cannot be assigned while its thread may be running.", hint)
            elif is_function or name in scratch:
                scratch[name] = value
            else:
                frame.f_locals[name] = value
    return after.get(_RESULT)


def compile_function(frame: FrameType, source: str) -> tuple[list[str], Callable[..., Any]]:
    """The function's variables that an expression uses, and the expression as a function of them."""
    tree = parse(source, "eval")
    mentioned = names_in(tree)
    slots = layout.slot_names(frame.f_code) if frame.f_code.co_flags & CO_OPTIMIZED else ()
    names = [name for name in dict.fromkeys(slots) if name in mentioned]

    def fill(function: Any) -> None:
        function.body[0].value = tree.body

    return names, _function_in(frame, variables_of(frame), names, ["return 0"], fill)


def compile_reader(frame: FrameType, source: str) -> Callable[[FrameType], Any]:
    """A fast function that gives the expression's value in any settled frame of the same code."""
    code = frame.f_code
    tree = parse(source, "eval")
    mentioned = names_in(tree)
    is_private = any(name == "__class__" or (name[:2] == "__" and name[-2:] != "__") for name in mentioned)
    is_hidden = any(name in mentioned for name in code.co_varnames) or is_private
    if not code.co_flags & CO_OPTIMIZED:
        if is_hidden or frame.f_locals is not frame.f_globals:
            return lambda frame: evaluate(frame, source, {})
        compiled = compile_quietly(tree, OWN_CODE, "eval")
        return lambda frame: eval(compiled, frame.f_globals)
    slots = layout.slot_names(code)
    if "super" in mentioned or is_private or template_variables(frame) is not None:
        return lambda frame: evaluate(frame, source, {})
    names = [name for name in dict.fromkeys(slots) if name in mentioned]
    # It runs among the program's globals, so what it needs of ours comes as default arguments.
    given = {
        "__slow__": lambda frame: evaluate(frame, source, {}),
        "__home__": frame.f_globals,
        "__unbound__": (KeyError, ValueError, AttributeError),
    }
    if uses_slots(code):
        given.update(__words__=layout.words, __objects__=layout.objects, __id__=id)
        cells = code.co_cellvars + code.co_freevars
        fetches = [f"__start__ = {layout.FIRST_SLOT_SOURCE}"] + [
            f"{name} = __objects__[__start__ + {slots.index(name)}]{'.cell_contents' * (name in cells)}"
            for name in names
        ]
    else:
        fetches = ["__start__ = __frame__.f_locals", *(f"{name} = __start__[{name!r}]" for name in names)]
    lines = [
        f"try: {'; '.join(fetches)}",
        "except __unbound__: return __slow__(__frame__)",
        "if __frame__.f_globals is not __home__: return __slow__(__frame__)",
        "return 0",
    ]

    def fill(function: Any) -> None:
        function.body[-1].value = tree.body

    reader = _function_in(frame, variables_of(frame), ["__frame__", *given], lines, fill)
    reader.__defaults__ = tuple(given.values())
    return reader


def _is_parameter(name: str) -> bool:
    return name.isidentifier() and name not in ("__class__", "__debug__")


def _compiled_scope(body: list[Any], may_await: bool, keyword: str = "def") -> CodeType:
    """The statements as a function, which tells what they bind. It is a coroutine only if it has to be."""
    tree = parse(f"{keyword} scope(): pass")
    tree.body[0].body = body or tree.body[0].body
    try:
        scope = next(nested_codes(compile_quietly(tree, OWN_CODE, "exec")))
    except SyntaxError as error:
        if not may_await or "async" not in error.msg:
            raise
        return _compiled_scope(body, False, "async def")
    if scope.co_flags & _CO_YIELDS:
        raise SyntaxError("`yield` cannot be evaluated")
    return scope


def _function_in(
    frame: FrameType,
    variables: dict[str, Any],
    parameters: list[str],
    lines: list[str],
    fill: Callable[[Any], None],
    is_async: bool = False,
) -> Callable[..., Any]:
    """Compiles a function inside a class named as the frame's is. `fill` puts the user's syntax tree into it."""
    owner = _owning_class(frame, variables)
    scope = class_name(owner) if owner is not None and class_name(owner).isidentifier() else "_"
    header = f"{'async ' * is_async}def evaluated({', '.join(parameters)}):"
    tree = parse(f"class {scope}:\n {header}\n  " + "\n  ".join(lines))
    fill(tree.body[0].body[0])
    (class_body,) = nested_codes(compile_quietly(tree, OWN_CODE, "exec"))
    code = next(each for each in nested_codes(class_body) if each.co_name == "evaluated")
    closure = tuple(CellType() if owner is None else CellType(owner) for _ in code.co_freevars)
    return FunctionType(code, frame.f_globals, closure=closure)


def _owning_class(frame: FrameType, variables: dict[str, Any]) -> type | None:
    """The class in whose body the frame's function was written."""
    if is_a(variables.get("__class__"), type):
        return variables["__class__"]  # type: ignore[no-any-return]
    code = frame.f_code
    receivers = [variables.get(name) for name in (*code.co_varnames[: min(code.co_argcount, 1)], "self")]
    # A class has no bases yet while its metaclass works them out.
    classes = [base for each in receivers for base in class_mro(each if is_a(each, type) else type(each)) or ()]  # type: ignore[arg-type]
    classes.append(frame.f_globals.get(getattr(code, "co_qualname", "").partition(".")[0]))  # type: ignore[arg-type]
    for owner in classes:
        if is_a(owner, type) and any(_holds(member, code) for member in list(class_dict(owner).values())):
            return owner
    return None


def _holds(member: Any, code: CodeType, depth: int = 0) -> bool:
    if type(member) is FunctionType and any(each is code for each in all_codes(member.__code__)):
        return True
    if depth > 3 or not is_a(member, (FunctionType, staticmethod, classmethod, property)):
        return False
    inner = (stored_attribute(member, name, None) for name in ("__func__", "__wrapped__", "fget", "fset"))
    return any(_holds(each, code, depth + 1) for each in inner)
