"""Finds the lines and functions that a place means, in the sources that the trace holds.

A file that was edited and loaded again has several versions. A line means one in the latest, and a function's name
means that function in every version.
"""

import ast
from typing import NamedTuple

from langdebug.protocol.definitions import Definition, definitions_in
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import PLACE_RULES, Place
from langdebug.protocol.rules.cells import SUFFIX
from langdebug.protocol.rules.places import is_named
from langdebug.traces.store.catalogue import Catalogue, Code, RecordedSource


class Site(NamedTuple):
    """A line in one version of a file. With `start`, the entry of the function whose definition starts there."""

    source: RecordedSource
    line: int
    start: int | None = None


class Places:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def _versions(self) -> list[RecordedSource]:
        return [source for process in self._catalogue.processes.values() for source in process.sources.values()]

    def find_file(self, name: str) -> RecordedSource:
        """The latest version of the file with this path or module name."""
        sources = {source.file: source for source in self._versions()}
        name = name.removeprefix(self._catalogue.root.header.cwd.rstrip("/") + "/").removeprefix("./")
        of_module = (code.file for code in self._catalogue.codes if code.module == name)
        file = name if name in sources else PLACE_RULES.only_file(name, of_module)
        file = file or PLACE_RULES.file_called(name, sources)
        if file not in sources:
            hint = suggest(name, sources, "A trace holds the files whose code ran. `--include` adds a library's.")
            raise ProtocolError("no_such_file", f"The recording has no file or module `{name[:200]}`.", hint)
        return sources[file]

    def locate(self, place: Place) -> list[Site]:
        if place.function is not None:
            return self._functions(place.file, place.function)
        if place.text and (cells := self._cells_of(place.file)):
            place = Place(PLACE_RULES.cell_with_text(str(place.file), cells, place.text), text=place.text)
        source = self.find_file(place.file or "")
        line = place.line or PLACE_RULES.line_with_text(source.file, source.lines, place.text or "")
        with_code = {row.line for code in self.codes_in(source) for row in code.instructions if row.line}
        with_code.update(node.lineno for node in source.statements if has_code(node))
        return [Site(source, PLACE_RULES.line_with_code(source.file, line, len(source.lines), sorted(with_code)))]

    def _cells_of(self, name: str | None) -> dict[str, list[str]]:
        """The latest text of each cell, if `name` is a notebook's."""
        is_notebook = name is not None and name.endswith(SUFFIX)
        return {each.file: each.lines for each in self._versions() if is_notebook and f"/{name}:" in f"/{each.file}"}

    def codes_in(self, source: RecordedSource) -> list[Code]:
        """Each process has its own record of a file, so versions are told apart by their text."""
        in_file = (code for code in self._catalogue.codes if code.file == source.file)
        return [code for code in in_file if code.text is source or code.text.lines == source.lines]

    def codes_at(self, site: Site) -> list[Code]:
        codes = self.codes_in(site.source)
        if site.start is not None:
            return [code for code in codes if code.line == site.start and code.kind == "function"]
        return [code for code in codes if any(row.line == site.line for row in code.instructions)]

    def functions_named(self, place: Place) -> list[Code]:
        """The code that ran under this name."""
        return [code for each in self._functions(place.file, str(place.function)) for code in self.codes_at(each)]

    def definitions(self, source: RecordedSource) -> list[Definition]:
        if source.tree is not None:
            return list(definitions_in(source.tree))
        # The program's Python is newer than ours, so only what ran is known.
        ran = [code for code in self.codes_in(source) if code.kind != "module"]
        return [
            Definition(each.function, each.kind == "class", each.line, each.line, _first_line(each)) for each in ran
        ]

    def _functions(self, where: str | None, name: str) -> list[Site]:
        files = where and (list(self._cells_of(where)) or [self.find_file(where).file])
        in_scope, last = [each for each in self._versions() if not files or each.file in files], name.rpartition(".")[2]
        likely = [source for source in in_scope if any(f"def {last}" in line for line in source.lines)]
        found = []
        for source in {(each.file, *each.lines): each for each in likely}.values():
            for each in self.definitions(source):
                is_match = is_named(each.name, name, source.file) if source.tree else each.name == last
                if is_match and not each.is_class:
                    ran = self.codes_at(Site(source, each.body, each.start))
                    found.append(Site(source, _first_line(ran[0]) if ran else each.body, each.start))
        if not found:
            names = [code.function for code in self._catalogue.codes if not files or code.file in files]
            hint = suggest(last, names, "`summary` shows the functions that ran.")
            raise ProtocolError("no_such_function", f"The recording has no function `{name}`.", hint)
        return found


def _first_line(code: Code) -> int:
    return next((row.line for row in code.instructions if row.line), code.line)


def has_code(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not is_docstring and not isinstance(node, ast.Global | ast.Nonlocal)
