"""Finds the lines that a place means, in files that may not have been imported yet."""

from __future__ import annotations

import os
import sys
from _ast import PyCF_ALLOW_TOP_LEVEL_AWAIT
from types import FunctionType

from langdebug.protocol.rules.cells import SUFFIX
from langdebug.protocol.rules.places import PlaceRules, is_named, may_define, project_files

from ..cpython.bytecode import CO_OPTIMIZED, line_ranges, listing_of, nested_codes
from ..errors import Refused
from ..values.attributes import stored_attribute
from .cells import cells_of
from .embedded import first_tag
from .evaluation import parse
from .files import OWN_CODE, compile_quietly
from .sources import has_source, read_source, split_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any, TypedDict

    from .files import File, Files

    class _Line(TypedDict):
        file: str
        line: int

    class Location(_Line, total=False):
        """A line of a file. `file` is as replies show it."""

        # Of the text in which the line was found.
        stamp: str | None
        # The file had been edited by then, so a line's number was meant for the text that is yet to be loaded.
        is_for_edit: bool
        # For a template or a doctest: the line is not one of Python's. `tag` is the first on a template's line.
        is_embedded: bool
        tag: str
        # For a function's entry: the function's name and its first line.
        function: list[str | int]


_MOST_DECORATORS = 8
_RULES = PlaceRules(Refused)


class _Outline:
    """A file's code, compiled afresh from its text and indexed, so that each breakpoint in it is quick to place."""

    def __init__(self, module: CodeType) -> None:
        self.codes_by_line: dict[int, list[CodeType]] = {}
        # By the last part of its name, each function with its dotted name.
        self.functions: dict[str, list[tuple[str, CodeType]]] = {}
        pending = [("", module)]
        while pending:
            name, code = pending.pop()
            for line in {line for _, _, line in line_ranges(code) if line}:
                self.codes_by_line.setdefault(line, []).append(code)
            if code.co_flags & CO_OPTIMIZED and code.co_name[0] != "<":
                self.functions.setdefault(code.co_name, []).append((name, code))
            for inner in reversed(list(nested_codes(code))):
                is_wrapper = inner.co_name.startswith("<generic")
                if inner.co_name != "__annotate__":
                    pending.append((name if is_wrapper else f"{name}.{inner.co_name}".lstrip("."), inner))
        self._last_line = max(self.codes_by_line, default=0)

    def lines_from(self, first: int) -> Iterator[int]:
        """The lines at which the program can stop, in order."""
        for line in range(first, self._last_line + 1):
            if any(listing_of(code).beginnings(line) for code in self.codes_by_line.get(line, ())):
                yield line

    def function_names(self) -> list[str]:
        return [name for named in self.functions.values() for name, _ in named]


class Places:
    """Turns the places that users give, such as `app.py:12` or `Cart.total`, into locations."""

    def __init__(self, files: Files, first_path_entry: str | None, notebook: str | None) -> None:
        self._files = files
        # Python adds the script's folder to sys.path only after the probe has started.
        self._first_path_entry = first_path_entry
        # By path, each with the text that it was made from.
        self._compiled: dict[str, tuple[bytes, CodeType]] = {}
        self._outlines: dict[str, _Outline] = {}
        # The real path of the notebook that is the program, if one is.
        self.notebook = notebook

    def locate(self, place: dict[str, Any]) -> list[Location]:
        """Empty only for a function's bare name that no known file defines."""
        if "function" in place:
            return self._functions(place.get("file"), place["function"])
        cells = {each.path: each.lines() for each in self._cells(place["file"])}
        if cells and "text" in place:
            place = {**place, "file": _RULES.cell_with_text(place["file"], cells, place["text"])}
        file = self.find_file(place["file"])
        if file.path.startswith("<") and "line" in place and not file.source():  # It may be compiled later.
            return [location_in(file, place["line"])]
        lines = file.lines() or split_lines(self._source(file))
        line = _RULES.line_with_text(file.shown, lines, place["text"]) if "text" in place else place["line"]
        if "".join(lines[line - 1 : line]).lstrip().startswith(">>> "):
            return [{**location_in(file, line), "is_embedded": True}]
        if _is_template(file, lines):
            tagged = (number for number, text in enumerate(lines, 1) if first_tag(text) is not None)
            line = _RULES.line_with_code(file.shown, line, len(lines), tagged)
            return [{**location_in(file, line), "is_embedded": True, "tag": first_tag(lines[line - 1]) or ""}]
        with_code = self._outline(file).lines_from(line)
        return [location_in(file, _RULES.line_with_code(file.shown, line, len(lines), with_code))]

    def _cells(self, name: str) -> list[File]:
        """The code cells of a notebook. Empty if `name` is any other file's."""
        if not name.endswith(SUFFIX):
            return []
        own = self.notebook or ""
        path = own if f"/{own}".endswith(f"/{name}") else os.path.realpath(os.path.join(self._files.folder, name))
        return [self._files.at(each) for each in cells_of(path)]

    def find_file(self, name: str) -> File:
        """By its path, its module's name, or the end of its path."""
        notebook = name.rpartition(":")[0]
        cells = self._cells(notebook)
        if cells:
            for each in cells:
                if each.path.endswith(name[len(notebook) :]):
                    return each
            numbers = ", ".join(each.path.rpartition(":")[2] for each in cells)
            hint = f"Its code cells are {numbers}. Text cells have numbers too."
            raise Refused("no_such_file", f"{notebook} has no code cell {name.rpartition(':')[2]}.", hint)
        if name.startswith("<"):
            return self._files.at(name)
        for folder in (self._files.folder, *self._search_path()):
            joined = os.path.join(folder, name)
            if not os.path.isdir(joined) and has_source(joined):
                return self._files.at(joined)
        if all(part.isidentifier() for part in name.split(".")) and not name.endswith(".py"):
            path = self.module_path(name)
            if path is not None:
                return self._files.at(path)
        known = list(self._project_paths(also=name))
        for candidates in (known, self._loaded_paths()):
            found = _RULES.file_called(name, candidates, shown=lambda path: self._files.at(path).shown)
            if found is not None:
                return self._files.at(os.path.join(self._files.folder, found))
        wanted = name if name.endswith(".py") else name.replace(".", "/") + ".py"
        shown = [os.path.relpath(path, self._files.folder) for path in known]
        hint = f"Paths are relative to {self._files.folder}."
        raise Refused("no_such_file", f"There is no file or module `{name}`.", hint, wanted, shown)

    def module_path(self, name: str) -> str | None:
        """Where a module's source is, found without importing it."""
        loaded = self._files.of_module(sys.modules.get(name))
        if loaded is not None:
            return loaded.path
        spec = self.module_spec(name)
        origin = getattr(spec, "origin", None)
        if origin == "frozen":
            origin = getattr(spec.loader_state, "filename", None)
        return origin if origin and origin.endswith(".py") else None

    def module_spec(self, name: str) -> Any:
        spec, parts = None, name.split(".")
        for depth in range(1, len(parts) + 1):
            if spec is not None and not spec.submodule_search_locations:
                return None
            inside = (
                None
                if spec is None
                else list(getattr(spec.submodule_search_locations, "_path", None) or spec.submodule_search_locations)
            )
            spec = self._ask_finders(".".join(parts[:depth]), inside)
            if spec is None:
                return None
        return spec

    def _ask_finders(self, name: str, inside: list[str] | None) -> Any:
        for finder in list(sys.meta_path):
            try:
                if getattr(finder, "__name__", "") == "PathFinder":
                    # By the last name alone, because a namespace package would look for its parent in sys.modules.
                    spec = finder.find_spec(name.rpartition(".")[2], self._search_path() if inside is None else inside)
                elif "pytest" not in type(finder).__module__:
                    spec = finder.find_spec(name, inside)
                else:
                    continue
            except Exception:  # Finders are other people's code.
                continue
            if spec is not None:
                return spec
        return None

    def compile(self, file: File) -> CodeType:
        source = self._source(file)
        if file.path not in self._compiled or self._compiled[file.path][0] != source:
            self._outlines.pop(file.path, None)
            try:
                flags = PyCF_ALLOW_TOP_LEVEL_AWAIT * (f"{SUFFIX}:" in file.path)
                self._compiled[file.path] = source, compile_quietly(source, OWN_CODE, "exec", flags)
            except (SyntaxError, ValueError) as error:
                raise syntax_error(file.shown, split_lines(source), error) from None
        return self._compiled[file.path][1]

    def _source(self, file: File) -> bytes:
        """The text that runs or, if that is not known, the file's."""
        try:
            return file.source() or read_source(file.path)
        except OSError as error:
            raise Refused("no_such_file", f"{file.shown}: {error.strerror}.", "Check its permissions.") from None

    def function_names(self) -> list[str]:
        """Of the project's loaded files, for suggestions."""
        files = {file.path: file for file in list(self._files.by_name.values()) if file.is_project}
        files.update((path, self._files.at(path)) for path in list(self._compiled) if self._files.at(path).is_project)
        outlines = map(self._outline_if_valid, files.values())
        return [name for outline in outlines if outline for name in outline.function_names()]

    def _search_path(self) -> list[str]:
        entries = [entry for entry in sys.path if type(entry) is str]
        return entries if self._first_path_entry is None else [self._first_path_entry, *entries]

    def _outline(self, file: File) -> _Outline:
        module = self.compile(file)
        if file.path not in self._outlines:
            self._outlines[file.path] = _Outline(module)
        return self._outlines[file.path]

    def _outline_if_valid(self, file: File) -> _Outline | None:
        """For a search through many files, which one with a syntax error must not end."""
        try:
            return self._outline(file)
        except Refused:
            return None

    def _functions(self, where: str | None, name: str) -> list[Location]:
        cells = self._cells(where or self.notebook or "")
        in_cells = [entry for each in cells for entry in self._entries(each, name, tolerant=True)]
        if in_cells:
            return in_cells
        if where is not None and cells:
            raise Refused("no_such_function", f"{where} defines no function `{name}`.", "Check the name.")
        if where is not None:
            file = self.find_file(where)
            found = self._entries(file, name) or self._through_objects(where, name)
            if not found:
                names = self._outline(file).function_names()
                message, hint = f"{file.shown} defines no function `{name}`.", f"See `source {file.shown}`."
                raise Refused("no_such_function", message, hint, name, names)
            return found
        paths = dict.fromkeys(self._files.at(path).path for path in self._project_paths() if may_define(path, name))
        found = [entry for path in paths for entry in self._entries(self._files.at(path), name, tolerant=True)]
        parts = name.split(".")
        for cut in range(len(parts) - 1, 0, -1):  # `json.dumps` or `package.module.Class.method`.
            module, rest = ".".join(parts[:cut]), ".".join(parts[cut:])
            path = None if found else self.module_path(module)
            if path is not None:
                found = self._entries(self._files.at(path), rest, tolerant=True) or self._through_objects(module, rest)
        return found or self._through_objects("__main__", name)

    def _entries(self, file: File, name: str, tolerant: bool = False) -> list[Location]:
        """`tolerant` is for a file that the user did not name: it may be invalid, and exact names rank no higher."""
        outline = self._outline_if_valid(file) if tolerant else self._outline(file)
        defined = outline.functions.get(name.rpartition(".")[2], []) if outline else []
        exact = [code for each, code in defined if each == name and not tolerant]
        return [entry_of(file, code) for code in exact or [code for each, code in defined if is_named(each, name)]]

    def _through_objects(self, module: str, name: str) -> list[Location]:
        """A function that a loaded module imported, or that a class inherits."""
        value: Any = sys.modules.get(module)
        for part in name.split("."):
            value = stored_attribute(value, part, None)
        for wrapper in ("__func__", *["__wrapped__"] * _MOST_DECORATORS):
            value = stored_attribute(value, wrapper, value)
        if type(value) is not FunctionType:
            return []
        path = value.__code__.co_filename
        return [
            entry_of(
                self._files.named(value.__globals__.get("__file__", path) if path[:1] == "<" else path), value.__code__
            )
        ]

    def _loaded_paths(self) -> list[str]:
        paths = (stored_attribute(module, "__file__", None) for module in list(sys.modules.values()))
        return [path for path in paths if type(path) is str]

    def _project_paths(self, also: str = ".py") -> Iterator[str]:
        """The Python files, and any others that end with `also`, as a template may."""
        yield from (path for path in [*self._compiled, *self._loaded_paths()] if self._files.named(path).is_project)
        roots = (self._files.folder, self._first_path_entry or self._files.folder)
        yield from (path for path in project_files(roots, build_folder="build") if path.endswith((".py", also)))


def location_in(file: File, line: int) -> Location:
    return {"file": file.shown, "line": line, "stamp": file.stamp}


def _is_template(file: File, lines: list[str]) -> bool:
    is_named_as_python = file.path.startswith("<") or os.path.splitext(file.path)[1] in ("", ".py", ".pyw", ".pyi")
    return (
        not is_named_as_python and f"{SUFFIX}:" not in file.path and any(first_tag(line) is not None for line in lines)
    )


def entry_of(file: File, code: CodeType) -> Location:
    """The location of a function's first line of code."""
    line = next(iter(listing_of(code).lines.values()), code.co_firstlineno)
    return {**location_in(file, line), "function": [code.co_name, code.co_firstlineno]}


def _is_parsed(lines: list[str]) -> bool:
    try:
        parse("\n".join(lines))
    except SyntaxError:
        return False
    return True


def _in_characters(lines: list[str], line: int, column: int) -> int:
    text = "".join(lines[line - 1 : line])
    return len(text.encode()[: column - 1].decode(errors="ignore")) + 1


def syntax_error(file: str, lines: list[str], error: Exception) -> Refused:
    """The refusal of a text that does not compile. `file` is as replies show it."""
    line, column = getattr(error, "lineno", None) or 1, max(getattr(error, "offset", None) or 1, 1)
    end_line = getattr(error, "end_lineno", None) or line
    end_column = max(getattr(error, "end_offset", None) or 0, column + 1 if end_line == line else 1)
    if _is_parsed(lines):  # The compiler counts bytes; the parser, characters.
        column, end_column = _in_characters(lines, line, column), _in_characters(lines, end_line, end_column)
    message = getattr(error, "msg", None) or str(error)
    diagnostic: dict[str, Any] = {
        "code": "invalid-syntax",
        "severity": "error",
        "file": file,
        "line": line,
        "column": column,
        "end_line": end_line,
        "end_column": end_column,
        "message": message,
        "notes": [],
        "fixes": [],
    }
    hint = f"Mend line {line}: {''.join(lines[line - 1 : line]).strip()[:160]}"
    fields = {"file": file, "line": line, "diagnostics": [diagnostic]}
    return Refused("syntax_error", f"{file}:{line}:{column}: {message}", hint, "", (), **fields)
