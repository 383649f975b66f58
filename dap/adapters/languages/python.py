"""Python through debugpy, made to answer as the default engine does."""

import ast
import re
import textwrap
import types
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from langdebug.dap.adapters.languages.language import Fault, Language, Location
from langdebug.dap.adapters.stack import Frame, Stack
from langdebug.dap.messages import arguments, bodies
from langdebug.dap.messages.bodies import Variable
from langdebug.protocol.definitions import Definition, definitions_in, parse_source
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import PLACE_RULES, Place, parse_place
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.requests.stopping import Catch
from langdebug.protocol.rules.places import is_named, may_define

_LONGEST_REPR = 1 << 20
_ROUTINES = frozenset({"function", "method", "builtin_function_or_method", "method-wrapper"})
_DEFINITIONS = _ROUTINES | {"module", "type", "ABCMeta", "EnumType", "EnumMeta"}
_CONTAINERS = frozenset({"list", "tuple", "dict", "set", "frozenset", "deque", "defaultdict", "OrderedDict", "Counter"})
# debugpy's nodes for the rest of a long list.
_RANGES = frozenset({"MoreItems", "MoreItemsRange"})
_PATH_NODES = (ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.UnaryOp, ast.USub, ast.Tuple, ast.Load)
_NOT_STORED = ("NameError", "AttributeError", "KeyError", "IndexError", "TypeError", "UnboundLocalError")
_LAST_ERROR = re.compile(r"^([A-Za-z_][\w.]*)(?:: (.*))?\Z", re.MULTILINE | re.DOTALL)

# These run in the program's frame, whose variables may hide the built-in names.
_REPR = f"(lambda value: (value.__class__.__name__, '%.{_LONGEST_REPR}r' % (value,)))"
_EXCEPTION = """(lambda b, error: (
    b.id(error),
    [kind.__name__ for kind in b.type(error).__mro__],
    (lambda show: show(show, error, 8))(lambda show, e, room: {
        "type": b.type(e).__name__,
        "message": b.str(e)[:2000],
        **({"cause": show(show, e.__cause__, room - 1)} if room and e.__cause__ is not None else {}),
        **({"context": show(show, e.__context__, room - 1)}
           if room and e.__context__ is not None and not e.__suppress_context__ else {}),
        **({"members": [show(show, each, room - 1) for each in e.exceptions[:20]]}
           if room and b.isinstance(e, b.getattr(b, "BaseExceptionGroup", ())) else {}),
    }),
))(__import__("builtins"), __exception__[1])"""


class Python(Language):
    is_traced = True
    # The identity and stack depth of the last exception raised, since debugpy stops again in each frame it unwinds.
    _unwinding = (0, 0)
    _kept = 0

    # Places.

    def locations(self, at: str | int, current: str | None) -> list[Location]:
        place = parse_place(at)
        if place.function:
            return self._functions(place, place.function)
        path, line, _ = self._line_of(place, current)
        assert path and line
        # debugpy would move a breakpoint on a line without code upwards.
        lines = self._sources.lines(path)
        with_code = sorted(_lines_with_code(lines) or {line})
        return [Location(path, PLACE_RULES.line_with_code(self._sources.shown(path), line, len(lines), with_code))]

    def find_file(self, name: str) -> str:
        return self._sources.find(name, may_be_module=True)

    def check_expression(self, text: str) -> None:
        if _parse(text, "eval") is None:
            raise ProtocolError("bad_condition", f"`{text[:120]}` is not a Python expression.", "Try it with `eval`.")

    def _functions(self, place: Place, name: str) -> list[Location]:
        """debugpy matches only bare names, so a function becomes a breakpoint on its first line where it is found."""
        paths = [self.find_file(place.file)] if place.file else self._files_defining(name)
        defined = [(path, each) for path in paths for each in self._functions_in(path)]
        found = [
            Location(path, each.body) for path, each in defined if is_named(each.name, name, self._sources.shown(path))
        ]
        if place.file and not found:
            hint = suggest(name, [each.name for _, each in defined], "Use `file:line` for one made at run time.")
            raise ProtocolError("no_such_function", f"{place.file} defines no function `{name}`.", hint)
        return found or [Location(function=name.rpartition(".")[2])]

    def _functions_in(self, path: str) -> list[Definition]:
        tree = parse_source(self._sources.lines(path))
        return [each for each in definitions_in(tree) if not each.is_class] if tree else []

    def _files_defining(self, name: str) -> list[str]:
        paths = [self._sources.locate(path) for path in self._sources.project_files() if path.endswith(".py")]
        return sorted({path for path in paths if path and may_define(path, name)})

    # Values.

    async def follow(self, path: str, frame: Frame) -> Variable:
        tree = _parse(path.replace("globals()", "_"), "eval")
        if tree is None or not all(isinstance(node, _PATH_NODES) for node in ast.walk(tree.body)):
            hint = "Use names, attributes and constant keys, as in `cart.items[0]`. `eval` runs code."
            raise ProtocolError("bad_path", f"`{path[:120]}` is not a path through stored values.", hint)
        try:
            return await self.look_up(path, frame)
        except ProtocolError as error:
            if error.message.startswith(_NOT_STORED):
                raise ProtocolError("no_such_name", error.message, "`inspect` lists what a value holds.") from None
            raise

    async def run(self, source: str, frame: Frame, keep: bool = False) -> Variable:
        source = textwrap.dedent(source).strip()
        tree = _parse(source, "exec")
        last = tree.body[-1] if tree and tree.body else None
        if tree is None or not isinstance(last, ast.Expr):
            await self._evaluate(source, frame, context="repl")
            return Variable(value="None", type="NoneType")
        if len(tree.body) > 1:
            await self._evaluate(ast.unparse(ast.Module(tree.body[:-1], [])), frame, context="repl")
        expr = ast.unparse(last.value)
        if keep:
            self._kept += 1
            await self._evaluate(f"__kept_{self._kept}__ = ({expr})", frame, context="repl")
            expr = f"__kept_{self._kept}__"
        kind, text = await self._literal(f"{_REPR}(({expr}))", frame)
        return Variable(value=text, type=kind, evaluate_name=expr)

    async def assign(self, name: str, expr: str, frame: Frame) -> None:
        await self.run(f"{name} = {expr}", frame)

    async def is_true(self, condition: str, frame: Frame) -> bool:
        return bool(await self._literal(f"not not ({condition}\n)", frame))

    async def text_of(self, expr: str, frame: Frame) -> str:
        return str(await self._literal(f"'%s' % (({expr}\n),)", frame))

    def is_data(self, variable: Variable) -> bool:
        return not _is_special(variable.name) and variable.type not in _DEFINITIONS

    def is_local(self, variable: Variable, frame: Frame) -> bool:
        return self.is_data(variable) if frame.function == "<module>" else not _is_special(variable.name)

    async def children(self, parent: Variable, start: int, count: int) -> tuple[list[Variable], int | None]:
        every = await self.variables(parent.variables_reference) if parent.variables_reference else []
        length = next((int(each.value) for each in every if each.name == "len()" and each.value.isdigit()), None)
        queue = [each for each in every if self._is_held(each, parent)]
        rows: list[Variable] = []
        while queue and len(rows) < start + count:
            child = queue.pop(0)
            if child.type in _RANGES:
                queue[:0] = await self.variables(child.variables_reference)
            else:
                is_index = child.name.isdigit() and parent.type != "dict"
                child.name = str(int(child.name)) if is_index else child.name  # debugpy pads them.
                rows.append(child)
        return rows[start:], length if parent.type in _CONTAINERS else len(rows) + len(queue)

    def _is_held(self, child: Variable, parent: Variable) -> bool:
        """debugpy lists all of `dir()`."""
        if child.name in ("len()", "Unable to handle:") or _is_special(child.name):
            return False
        is_attribute = child.name.isidentifier() and (child.evaluate_name or "").endswith(f".{child.name}")
        return not (is_attribute and (parent.type in _CONTAINERS or child.type in _ROUTINES))

    async def _literal(self, expr: str, frame: Frame) -> Any:
        """A plain value, whole: debugpy shortens all but a string that is asked for raw."""
        value = await self._evaluate(
            f"'%a' % (({expr}),)", frame, context="watch", format=arguments.Format(raw_string=True)
        )
        try:
            return ast.literal_eval(value.result)
        except (SyntaxError, ValueError):
            raise self._evaluation_error(f"debugpy gave `{value.result[:200]}`.") from None

    def _evaluation_error(self, reason: str) -> ProtocolError:
        if reason.startswith("Unable to find thread"):  # It has not reached a line since the others stopped.
            return self.blocked_error()
        is_traceback = reason.startswith(("Traceback", "File"))
        match = _LAST_ERROR.search(reason, reason.rfind("\n  ") + 1) if is_traceback else None
        return ProtocolError("eval_error", match[0] if match else reason, "`state` lists the frame's locals.")

    # Exceptions.

    async def exception(self, stop: bodies.Stopped, stack: Stack, catch: Catch) -> Fault | None:
        info = await self._connection.ask("exceptionInfo", arguments.OfThread(stack.thread), bodies.ExceptionInfo)
        name = info.exception_id.split()[0]
        identity, kinds, exception = 0, [name], Raised(name, info.description)
        with suppress(ProtocolError):
            identity, kinds, described = await self._literal(_EXCEPTION, stack.frame(0))
            exception = msgspec.convert(described, Raised)
        wanted = not catch.types or any(each.rpartition(".")[2] in kinds for each in catch.types)
        if "SystemExit" in kinds and not (catch.types and wanted):
            return None
        if info.break_mode == "unhandled":
            return Fault(exception, post_mortem=True) if wanted or catch.when == "raised" else None
        (last, depth), self._unwinding = self._unwinding, (identity, stack.depth)
        return Fault(exception) if wanted and not (identity == last and stack.depth < depth) else None


def _parse(source: str, mode: str) -> Any:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.parse(source.strip(), mode=mode)
    return None


def _lines_with_code(lines: list[str]) -> set[int] | None:
    """None if our interpreter cannot compile the file, which may be written for a later Python."""
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return set(_lines_of(compile("\n".join(lines), "<source>", "exec", dont_inherit=True)))
    return None


def _lines_of(code: types.CodeType) -> Iterator[int]:
    yield from (line for _, _, line in code.co_lines() if line)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _lines_of(constant)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")
