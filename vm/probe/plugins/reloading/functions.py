"""Gives each function that was made from an earlier text of its file the code that it has in the present text."""

from __future__ import annotations

from types import CodeType, FunctionType

from ...cpython.bytecode import nested_codes
from ...program.files import OWN_CODE, compile_quietly
from ...values.attributes import class_name, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from ...program.files import File, Files
    from .report import Report

_GENERATOR_KINDS = 0x20 | 0x80 | 0x200
_VARIADIC = 0x4 | 0x8
_COMPARED = (
    *("co_code", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount"),
)


class _Definitions:
    """The code in one text of a file, by dotted name and in the order of the text."""

    def __init__(self, module: CodeType | None, lines: list[str]) -> None:
        self._lines = lines
        self.by_name: dict[str, list[CodeType]] = {}
        self._by_start: dict[tuple[str, int], list[tuple[str, CodeType]]] = {}
        pending = [("", module)] if module else []
        for path, code in pending:
            for inner in nested_codes(code):
                name = path if inner.co_name.startswith("<generic") else f"{path}.{inner.co_name}".lstrip(".")
                pending.append((name, inner))
                if name != path:
                    self.by_name.setdefault(name, []).append(inner)
                    self._by_start.setdefault((inner.co_name, inner.co_firstlineno), []).append((name, inner))

    def find(self, code: CodeType) -> tuple[str, CodeType] | None:
        """The dotted name of code that was compiled from this text, and its copy here."""
        found = self._by_start.get((code.co_name, code.co_firstlineno), [])
        found = found if len(found) == 1 else [each for each in found if _is_alike(each[1], code)]
        return found[0] if found else None

    def beginning(self, code: CodeType) -> str:
        """Such as `@total.setter`, which tells definitions of one name apart."""
        return "".join(self._lines[code.co_firstlineno - 1 : code.co_firstlineno]).strip().partition("(")[0]


class Swapper:
    def __init__(self, files: Files, report: Report) -> None:
        self._files = files
        self._report = report
        self._named: dict[str, File] = {}
        # By the id of a text's lines, which its file keeps alive.
        self._texts: dict[int, _Definitions] = {}

    def swap_all(self, objects: list[Any]) -> None:
        changed = set()
        for function in [each for each in objects if type(each) is FunctionType]:
            if self._swap(function):
                changed.add(id(function))
        # A cache would go on giving the old code's results.
        for cache in [each for each in objects if class_name(type(each)) == "_lru_cache_wrapper"]:
            if id(stored_attribute(cache, "__wrapped__")) in changed:
                cache.cache_clear()

    def is_outdated(self, frame: FrameType) -> bool:
        """Whether the frame runs code that an edit has changed."""
        file, code = self._files.of_frame(frame), frame.f_code
        if file.older_lines(code) is None or code.co_name == "<module>":
            return False
        _, successor = self._successor(file, code, code.co_name)
        return successor is None or not _is_alike(code, successor)

    def _swap(self, function: FunctionType) -> bool:
        """Says whether the function does something else now. Even one that does not gets its new line numbers."""
        old = function.__code__
        if old.co_filename not in self._named:
            self._named[old.co_filename] = self._files.named(old.co_filename)
        file = self._named[old.co_filename]
        if file.older_lines(old) is None:
            return False
        name, new = self._successor(file, old, function.__qualname__)
        if new is None:
            return False
        is_changed = not _is_alike(old, new)
        if why := _obstacle(old, new, is_nested="<locals>" in function.__qualname__):
            if not self._report.has_replaced(file, name):
                self._report.refused(file, name, new.co_firstlineno, why)
            return False
        if function.__doc__ is not None and old.co_consts[:1] == (function.__doc__,) and new.co_consts:
            function.__doc__ = new.co_consts[0] if type(new.co_consts[0]) is str else None
        function.__code__ = new
        if is_changed:
            self._report.applied(file, name, new.co_firstlineno, "updated")
        return is_changed

    def _successor(self, file: File, code: CodeType, qualified: str) -> tuple[str, CodeType | None]:
        """The dotted name of older code, and what has become of it."""
        earlier, present = self._text(file, file.older_lines(code) or []), self._text(file, file.lines())
        name, copy = earlier.find(code) or (getattr(code, "co_qualname", qualified).replace(".<locals>", ""), None)
        olds, news = earlier.by_name.get(name, [code]), present.by_name.get(name, [])
        if len(olds) != len(news) and copy is not None:
            olds = [each for each in olds if earlier.beginning(each) == earlier.beginning(copy)]
            news = [each for each in news if present.beginning(each) == earlier.beginning(copy)]
        if len(olds) != len(news):
            return name, None
        return name, next((new for old, new in zip(olds, news) if old is (copy or code)), None)

    def _text(self, file: File, lines: list[str]) -> _Definitions:
        if id(lines) not in self._texts:
            module = file.module_code
            if lines is not file.lines():
                try:
                    module = compile_quietly("\n".join(lines), OWN_CODE, "exec")
                except (SyntaxError, ValueError):
                    module = None
            self._texts[id(lines)] = _Definitions(module, lines)
        return self._texts[id(lines)]


def _obstacle(old: CodeType, new: CodeType, is_nested: bool) -> str | None:
    """Why a function that has the old code cannot be given the new."""
    if old.co_freevars != new.co_freevars:
        return "it uses other variables of its enclosing scope now, so closures that exist keep the old code"
    if old.co_flags & _GENERATOR_KINDS != new.co_flags & _GENERATOR_KINDS:
        return "it has become, or ceased to be, a generator or a coroutine"
    if is_nested and _parameters(old) != _parameters(new):
        return "its parameters have changed, so closures that exist keep the old code"
    return None


def _parameters(code: CodeType) -> object:
    return code.co_argcount, code.co_kwonlyargcount, code.co_flags & _VARIADIC


def _is_alike(first: Any, second: Any) -> bool:
    """Whether two pieces of code, or two of their constants, differ only in their line numbers."""
    if type(first) is not CodeType or type(second) is not CodeType:
        return type(first) is type(second) and (
            first == second if type(first) is frozenset else repr(first) == repr(second)
        )
    return (
        all(getattr(first, name, None) == getattr(second, name, None) for name in _COMPARED)
        and len(first.co_consts) == len(second.co_consts)
        and all(map(_is_alike, first.co_consts, second.co_consts))
    )
