"""Finds the lines and functions that a place means, in the sources that the trace holds."""

import ast
import warnings
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import Place
from langdebug.traces.store.catalogue import Catalogue, Code

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Definition(NamedTuple):
    """`start` counts decorators, as a code object's first line does. `body` is its first line of code."""

    name: str
    is_class: bool
    line: int
    start: int
    body: int


class Location(NamedTuple):
    """With `start`, the entry of the function that starts there."""

    file: str
    line: int
    start: int | None = None


class Places:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._tree = cache(self._parse)

    @property
    def sources(self) -> dict[str, list[str]]:
        return {file: text for each in self._catalogue.processes.values() for file, text in each.sources.items()}

    def find_file(self, name: str) -> str:
        sources = self.sources
        folder = str(self._catalogue.root.header.get("cwd", "")).rstrip("/") + "/"
        name = name.removeprefix(folder).removeprefix("./")
        if name in sources:
            return name
        matches = {code.file for code in self._catalogue.codes if code.module == name}
        endings = [f"/{name}", f"/{name.replace('.', '/')}.py"]
        matches = matches or {file for file in sources if f"/{file}".endswith(tuple(endings))}
        if len(matches) == 1:
            return matches.pop()
        if matches:
            hint = f"Use one of {', '.join(sorted(matches)[:8])}."
            raise ProtocolError("ambiguous_place", f"{len(matches)} recorded files are called `{name}`.", hint)
        hint = suggest(name, sources, "A trace holds the files whose code ran. `--include` adds a library's.")
        raise ProtocolError("no_such_file", f"The recording has no file or module `{name[:200]}`.", hint)

    def locate(self, place: Place) -> list[Location]:
        if place.function is not None:
            return self._functions(place.file, place.function)
        assert place.file is not None
        file = self.find_file(place.file)
        line = place.line or self._line_with_text(file, str(place.text))
        later = [each for each in self._lines_with_code(file) if each >= line]
        if not later:
            total = len(self.sources[file])
            problem = f"has {total} lines" if line > total else f"has no code on or after line {line}"
            raise ProtocolError("no_such_line", f"{file} {problem}.", f"See `source {file}`, or use `file:/text/`.")
        return [Location(file, min(later))]

    def codes_at(self, location: Location) -> list[Code]:
        codes = [code for code in self._catalogue.codes if code.file == location.file]
        if location.start is not None:
            return [code for code in codes if code.line == location.start and code.kind == "function"]
        return [code for code in codes if any(row[2] == location.line for row in code.instructions)]

    def functions_named(self, place: Place) -> list[Code]:
        """The code that ran under this name."""
        return [code for each in self._functions(place.file, str(place.function)) for code in self.codes_at(each)]

    def definitions(self, file: str) -> list[Definition]:
        def inside(node: ast.AST, prefix: str) -> Iterator[Definition]:
            for child in ast.iter_child_nodes(node):
                if isinstance(child, _SCOPES):
                    start = min(each.lineno for each in (child, *child.decorator_list))
                    body = next((each.lineno for each in child.body if _has_code(each)), child.lineno)
                    yield Definition(prefix + child.name, isinstance(child, ast.ClassDef), child.lineno, start, body)
                    yield from inside(child, f"{prefix}{child.name}.")
                elif not isinstance(child, ast.expr):
                    yield from inside(child, prefix)

        tree = self._tree(file)
        if tree is not None:
            return list(inside(tree, ""))
        # The program's Python is newer than ours, so only what ran is known.
        ran = [code for code in self._catalogue.codes if code.file == file and code.kind != "module"]
        return [Definition(code.function, code.kind == "class", code.line, code.line, first_line(code)) for code in ran]

    def _parse(self, file: str) -> ast.Module | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(self.sources[file]))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None

    def _lines_with_code(self, file: str) -> set[int]:
        lines = {row[2] for code in self._catalogue.codes if code.file == file for row in code.instructions if row[2]}
        tree = self._tree(file)
        statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)] if tree else []
        return lines | {node.lineno for node in statements if _has_code(node)}

    def _line_with_text(self, file: str, text: str) -> int:
        lines = [line.strip() for line in self.sources[file]]
        found = [number for number, line in enumerate(self.sources[file], 1) if text in line]
        if not found:
            hint = suggest(text, lines, "The text is matched as it is written.")
            raise ProtocolError("no_such_text", f"No line of {file} contains `{text[:80]}`.", hint)
        return min(found, key=lambda number: (lines[number - 1] != text.strip(), lines[number - 1][:1] == "#"))

    def _functions(self, where: str | None, name: str) -> list[Location]:
        files = list(self.sources) if where is None else [self.find_file(where)]
        last = name.rpartition(".")[2]
        likely = [file for file in files if any(last in line for line in self.sources[file])]
        found = []
        for file in likely:
            module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            for each in self.definitions(file):
                dotted = f".{module}.{each.name}" if self._tree(file) else f".{name}" * (each.name == last)
                if not each.is_class and dotted.endswith(f".{name}"):
                    ran = self.codes_at(Location(file, each.body, each.start))
                    found.append(Location(file, first_line(ran[0]) if ran else each.body, each.start))
        if not found:
            names = [code.function for code in self._catalogue.codes if code.file in files]
            hint = suggest(last, names, "`summary` shows the functions that ran.")
            raise ProtocolError("no_such_function", f"The recording has no function `{name}`.", hint)
        return found


def first_line(code: Code) -> int:
    return next((row[2] for row in code.instructions if row[2]), code.line)


def _has_code(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not is_docstring and not isinstance(node, ast.Global | ast.Nonlocal)
