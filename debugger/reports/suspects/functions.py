"""The project's functions as a reader sees them, made from the code objects that ran and from their source."""

import ast
import os
import re
import time
import tokenize
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from langdebug.debugger.reports.suspects.notes import Code
from langdebug.protocol.definitions import Definition, definitions_in, parse_source
from langdebug.protocol.rules.source_text import indentation

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = (ast.stmt, ast.excepthandler)
_DOCSTRING = re.compile(r"""\s*[rRuU]?(\"\"\"|''')""")


class SourceFile:
    """A file's text. It has no lines if it cannot be read, or has been edited since the run began."""

    def __init__(self, path: str, started: float) -> None:
        try:
            with tokenize.open(path) as file:
                is_edited = started < os.stat(path).st_mtime <= time.time()
                self.lines = [] if is_edited else file.read().split("\n")
        except (OSError, SyntaxError, UnicodeError):
            self.lines = []

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    @cached_property
    def tree(self) -> ast.Module | None:
        """Parsing a large file is slow, so little asks for this."""
        return parse_source(self.lines)

    @cached_property
    def definitions(self) -> list[Definition]:
        return list(definitions_in(self.tree)) if self.tree else []


@dataclass(eq=False)
class Function:
    """A function with its lambdas and comprehensions or, without `code`, a statement or a function that never ran."""

    name: str
    path: str
    file: str
    source: SourceFile
    first: int
    # The last line that has code. The text may go on a little.
    last_with_code: int
    is_test: bool = False
    code: Code | None = None

    @property
    def is_function(self) -> bool:
        return self.code is not None and self.code.is_function

    @cached_property
    def lines(self) -> range:
        last, depth = self.last_with_code, indentation(self.source.line(self.first))
        for number in range(last + 1, len(self.source.lines) + 1) if self.is_function else ():
            if text := self.source.line(number).strip():
                if indentation(self.source.line(number)) <= depth:
                    break
                last = last if text.startswith("#") else number
        return range(self.first, last + 1)

    @cached_property
    def body(self) -> int:
        """The first line after the function's header."""
        ends = (number for number in self.lines if self.source.line(number).partition("  #")[0].rstrip().endswith(":"))
        return next(ends, self.lines[-1]) + 1

    def mentions(self, name: str, lines: Iterable[int]) -> bool:
        """Whether the name stands on any of these lines."""
        texts = [text for text in map(self.source.line, lines) if name in text]
        return any(re.search(rf"\b{re.escape(name)}\b", text) for text in texts)

    @cached_property
    def docstring(self) -> range:
        """The lines of the string that follows the function's header, if one does."""
        start = self.body
        opening = _DOCSTRING.match(self.source.line(start)) if start in self.lines and self.is_function else None
        if opening is None:
            return range(0)
        closing = (n for n in range(start, self.lines.stop) if self.source.line(n).count(opening[1]) > (n == start))
        return range(start, next(closing, start) + 1)


class Functions:
    """`started` is when the run began, in seconds since 1970."""

    def __init__(self, codes: Iterable[Code], started: float) -> None:
        self._started = started
        self._sources: dict[str, SourceFile] = {}
        self._functions: dict[Code, Function] = {}
        self._statements: dict[tuple[str, int], Function] = {}
        self.codes_by_path: dict[str, set[Code]] = defaultdict(set)
        self.add(codes)

    def add(self, codes: Iterable[Code]) -> None:
        for code in codes:
            self.codes_by_path[code.path].add(code)

    def source(self, path: str) -> SourceFile:
        if path not in self._sources:
            self._sources[path] = SourceFile(path, self._started)
        return self._sources[path]

    def of(self, code: Code) -> Function:
        """The function that this code is, or is a lambda or comprehension of."""
        if code not in self._functions:
            outer = self._outer(code)
            self._functions[code] = self._new(code) if outer is None else self.of(outer)
        return self._functions[code]

    def at(self, path: str, line: int) -> Function | None:
        """The function around this line if it has run, or else the definition or the statement that stands there."""
        codes = self.codes_by_path[path]
        functions = (self.of(code) for code in codes if code.is_function and code.name[0] != "<" and code.first <= line)
        if around := [each for each in functions if line in each.lines]:
            return max(around, key=lambda each: each.first)
        source, names = self.source(path), []
        node: ast.AST | None = source.tree
        while node is not None and not isinstance(node, _DEFINITIONS):
            inner = [each for each in ast.iter_child_nodes(node) if isinstance(each, _BLOCKS) and line in _span(each)]
            if not inner:
                break
            node = inner[0]
            names += [node.name] if isinstance(node, (ast.ClassDef, *_DEFINITIONS)) else []
        if not isinstance(node, ast.stmt) or _is_docstring(node):
            return None
        is_header = hasattr(node, "body") and not isinstance(node, _DEFINITIONS)
        span, code = range(line, line + 1) if is_header else _span(node), next(iter(codes))
        new = Function(".".join(names) or "<module>", path, code.file, source, span[0], span[-1], code.is_test)
        return self._statements.setdefault((path, span[0]), new)

    def _outer(self, code: Code) -> Code | None:
        if not code.name.startswith("<") or not code.is_function:
            return None
        named = (each for each in self.codes_by_path[code.path] if each.is_function and each.name[0] != "<")
        around = [each for each in named if each.first <= code.first <= each.last]
        return max(around, key=lambda each: each.first, default=None)

    def _new(self, code: Code) -> Function:
        source, name = self.source(code.path), code.qualname
        if name is None:  # Code has no qualified name before Python 3.11.
            name = next((each.name for each in source.definitions if each.start == code.first), code.name)
        return Function(name, code.path, code.file, source, max(code.first, 1), code.last, code.is_test, code)


def _span(node: ast.AST) -> range:
    return range(getattr(node, "lineno", 0), getattr(node, "end_lineno", -1) + 1)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
