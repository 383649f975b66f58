"""Finds the lines that a place means, in files that may not have been imported yet."""

from __future__ import annotations

import os
import sys
from types import FunctionType

from langdebug.protocol.rules.places import PlaceRules, is_named, may_define, project_files

from ..cpython.bytecode import CO_OPTIMIZED, line_ranges, listing_of, nested_codes
from ..errors import Refused
from ..values.attributes import stored_attribute
from .evaluation import parse
from .files import OWN_CODE, compile_quietly, read_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

    from .files import File, Files

_MOST_DECORATORS = 8
_RULES = PlaceRules(Refused)


class Places:
    """A location is `path`, `line` and, for a function's entry, `function`: its name and first line."""

    def __init__(self, files: Files, first_path_entry: str | None) -> None:
        self._files = files
        # Python adds the script's folder to sys.path only after the probe has started.
        self._first_path_entry = first_path_entry
        self._compiled: dict[str, CodeType] = {}

    def locate(self, place: dict[str, Any]) -> list[dict[str, Any]]:
        """Empty only for a function's bare name that no known file defines."""
        if "function" in place:
            return self._functions(place.get("file"), place["function"])
        file = self.find_file(place["file"])
        lines = self._text_lines(file)
        line = _RULES.line_with_text(file.shown, lines, place["text"]) if "text" in place else place["line"]
        later = {each for _, code in self._codes(file) for _, _, each in line_ranges(code) if each and each >= line}
        with_code = (
            each
            for each in sorted(later)
            if any(listing_of(code).beginnings(each) for _, code in self._codes(file, around=each))
        )
        return [{"path": file.path, "line": _RULES.line_with_code(file.shown, line, len(lines), with_code)}]

    def find_file(self, name: str) -> File:
        """By its path, its module's name, or the end of its path."""
        for folder in (self._files.folder, *self._search_path()):
            if os.path.isfile(os.path.join(folder, name)):
                return self._files.at(os.path.join(folder, name))
        if all(part.isidentifier() for part in name.split(".")) and not name.endswith(".py"):
            path = self.module_path(name)
            if path is not None:
                return self._files.at(path)
        known = list(self._project_paths())
        for candidates in (known, self._loaded_paths()):
            found = _RULES.file_called(name, [self._files.at(path).shown for path in candidates])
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
        if file.path not in self._compiled:
            try:
                with open(file.path, "rb") as source:
                    self._compiled[file.path] = compile_quietly(source.read(), OWN_CODE, "exec")
            except OSError as error:
                raise Refused("no_such_file", f"{file.shown}: {error.strerror}.", "Check its permissions.") from None
            except (SyntaxError, ValueError) as error:
                raise _syntax_error(file, error) from None
        return self._compiled[file.path]

    def function_names(self) -> list[str]:
        """Of the project's loaded files, for suggestions."""
        files = {file.path: file for file in list(self._files.by_name.values()) if file.is_project}
        files.update((path, self._files.at(path)) for path in list(self._compiled) if self._files.at(path).is_project)
        return [name for file in files.values() for name, _ in self._defined(file, tolerant=True)]

    def _search_path(self) -> list[str]:
        entries = [entry for entry in sys.path if type(entry) is str]
        return entries if self._first_path_entry is None else [self._first_path_entry, *entries]

    def _codes(self, file: File, around: int | None = None) -> Iterator[tuple[str, CodeType]]:
        """Each code object with its dotted name; with `around`, only those that have that line."""
        pending = [("", self.compile(file))]
        while pending:
            name, code = pending.pop()
            if around is None or any(line == around for _, _, line in line_ranges(code)):
                yield name, code
            for inner in reversed(list(nested_codes(code))):
                is_wrapper = inner.co_name.startswith("<generic")
                if inner.co_name != "__annotate__":
                    pending.append((name if is_wrapper else f"{name}.{inner.co_name}".lstrip("."), inner))

    def _defined(self, file: File, tolerant: bool = False) -> list[tuple[str, CodeType]]:
        try:
            return [pair for pair in self._codes(file) if pair[1].co_flags & CO_OPTIMIZED and pair[1].co_name[0] != "<"]
        except Refused:
            if tolerant:
                return []
            raise

    def _text_lines(self, file: File) -> list[str]:
        self.compile(file)
        return file.lines() or read_source(file.path).splitlines()

    def _functions(self, where: str | None, name: str) -> list[dict[str, Any]]:
        if where is not None:
            file = self.find_file(where)
            found = self._entries(file, name) or self._through_objects(where, name)
            if not found:
                names = [each for each, _ in self._defined(file)]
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

    def _entries(self, file: File, name: str, tolerant: bool = False) -> list[dict[str, Any]]:
        defined = self._defined(file, tolerant)
        exact = [code for each, code in defined if each == name and not tolerant]
        return [entry_of(file, code) for code in exact or [code for each, code in defined if is_named(each, name)]]

    def _through_objects(self, module: str, name: str) -> list[dict[str, Any]]:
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

    def _project_paths(self) -> Iterator[str]:
        yield from (path for path in [*self._compiled, *self._loaded_paths()] if self._files.named(path).is_project)
        roots = (self._files.folder, self._first_path_entry or self._files.folder)
        yield from (path for path in project_files(roots, build_folder="build") if path.endswith(".py"))


def entry_of(file: File, code: CodeType) -> dict[str, Any]:
    """The location of a function's first line of code."""
    line = next(iter(listing_of(code).lines.values()), code.co_firstlineno)
    return {"path": file.path, "line": line, "function": [code.co_name, code.co_firstlineno]}


def _is_parsed(file: File) -> bool:
    try:
        parse("\n".join(file.lines()))
    except SyntaxError:
        return False
    return True


def _in_characters(file: File, line: int, column: int) -> int:
    text = "".join(file.lines()[line - 1 : line])
    return len(text.encode()[: column - 1].decode(errors="ignore")) + 1


def _syntax_error(file: File, error: Exception) -> Refused:
    line, column = getattr(error, "lineno", None) or 1, max(getattr(error, "offset", None) or 1, 1)
    end_line = getattr(error, "end_lineno", None) or line
    end_column = max(getattr(error, "end_offset", None) or 0, column + 1 if end_line == line else 1)
    if _is_parsed(file):  # The compiler counts bytes; the parser, characters.
        column, end_column = _in_characters(file, line, column), _in_characters(file, end_line, end_column)
    message = getattr(error, "msg", None) or str(error)
    diagnostic: dict[str, Any] = {
        "code": "invalid-syntax",
        "severity": "error",
        "file": file.shown,
        "line": line,
        "column": column,
        "end_line": end_line,
        "end_column": end_column,
        "message": message,
        "notes": [],
        "fixes": [],
    }
    hint = f"Mend line {line}: {(file.line(line) or '')[:160]}"
    fields = {"file": file.shown, "line": line, "diagnostics": [diagnostic]}
    return Refused("syntax_error", f"{file.shown}:{line}:{column}: {message}", hint, "", (), **fields)
