"""Finds what a position or a dotted name stands for. ty reads source and stubs for this, and imports nothing.

A language server answers only about positions. To ask about a name such as `json.loads`, we open a file that exists
only in the server's memory, with the text `import json` and `json.loads`, and ask about its last word. A name that no
import reaches is looked for in the outlines of the project's files.
"""

import keyword
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends.type_server import TypeServer
from langdebug.agents.code.project import Project
from langdebug.agents.code.source_files import split_lines
from langdebug.protocol.errors import ProtocolError, suggest

# Never written: the server is only told its text.
SCRATCH = "__langdebug_query__.py"
_POSITION = re.compile(r"(.+):([0-9]{1,9}):([0-9]{1,9})", re.S)
_MAX_PARTS = 20
_CANDIDATES_SHOWN = 8


class Position(NamedTuple):
    path: Path
    line: int
    column: int

    @classmethod
    def of(cls, path: Path, where: lsp.Range) -> "Position":
        return cls(path, where.span.line, where.span.column)

    def text(self, project: Project) -> str:
        return f"{project.name(self.path)}:{self.line}:{self.column}"

    def params(self) -> lsp.Question:
        """The position as a language server takes it."""
        return lsp.Question.about(self.path, lsp.Point(self.line - 1, self.column - 1))


class Found(NamedTuple):
    """`position` is where to ask about it, which may be in a made-up line."""

    name: str
    position: Position


def parse_position(project: Project, at: str) -> Position | None:
    """None unless `at` has the form FILE:LINE:COLUMN. A position outside the file is refused."""
    match = _POSITION.fullmatch(at)
    if match is None:
        return None
    position = Position(project.path(match[1]), int(match[2]), int(match[3]))
    lines = source_lines(project, position.path)
    if not 1 <= position.line <= len(lines):
        message = f"`{match[1]}` has no line {position.line}."
        raise ProtocolError("no_such_line", message, f"Its lines are 1 to {len(lines)}.")
    if not 1 <= position.column <= (last := len(lines[position.line - 1]) + 1):
        message = f"Line {position.line} has no column {position.column}."
        raise ProtocolError("bad_place", message, f"Its columns are 1 to {last}.")
    return position


def source_lines(project: Project, path: Path) -> list[str]:
    """Without their ends, and with the empty one after a last line end, where a cursor can be."""
    return re.split(r"\r\n|\r|\n", project.source(path).text)


def find_at(project: Project, server: TypeServer, position: Position) -> Found:
    """The name that the position is on, or just after."""
    line = source_lines(project, position.path)[position.line - 1]
    words = [word for word in re.finditer(r"[^\W\d]\w*", line) if not keyword.iskeyword(word[0])]
    for word in words:
        if word.start() < position.column <= word.end() + 1:
            server.open(position.path, project.source(position.path).text)
            return Found(word[0], position._replace(column=word.start() + 1))
    names = ", ".join(f"`{word[0]}` at {word.start() + 1}" for word in words[:_CANDIDATES_SHOWN]) or "none"
    message = f"There is no name at {position.text(project)}."
    raise ProtocolError("no_such_name", message, f"The names on that line: {names}.")


def find_name(project: Project, server: TypeServer, name: str, *, project_first: bool) -> Found:
    """What an import or the built-ins would give, or the one definition in the project whose name ends so."""
    parts = name.removesuffix("()").split(".")
    if len(parts) > _MAX_PARTS or not all(part.isidentifier() for part in parts):
        raise ProtocolError("bad_place", f"`{name[:120]}` is not a name.", "Use a dotted name, or FILE:LINE:COLUMN.")
    if project_first and len(parts) == 1 and _project_definitions(project, server, parts):
        return _find_in_project(project, server, parts)
    for split in range(len(parts), -1, -1):
        module, rest = ".".join(parts[:split]), "".join(f".{part}" for part in parts[split:])
        text = f"import {module}\n{module}{rest}" if module else rest[1:]
        if position := _resolve_last_name(project, server, server.root / SCRATCH, text):
            return Found(".".join(parts), position)
    return _find_in_project(project, server, parts)


def locations(project: Project, server: TypeServer, method: str, question: lsp.Question) -> list[lsp.Location]:
    """In a file that ty has read for itself, it counts a byte order mark as a column."""
    places = server.ask(method, question, list[lsp.Location]) or []
    for place in places:
        points = [point for point in (place.range.start, place.range.end) if point.line == 0 and point.character]
        if points and place.path not in server.texts and project.source(place.path).encoding == "utf-8-sig":
            for point in points:
                point.character -= 1
    return places


def definitions(project: Project, server: TypeServer, position: Position) -> list[Position]:
    """Where the name at this position is defined, as far as ty can prove."""
    places = locations(project, server, "textDocument/definition", position.params())
    found = []
    for place in places:
        start = Position.of(place.path, place.range)
        if start.path.name not in (SCRATCH, "ntpath.py"):  # `os.path` is two modules to a reader of source.
            line = "".join(source_lines(project, start.path)[start.line - 1 : start.line])
            # The range of `self.items = []` starts at `self`.
            owner, dot, _ = line[start.column - 1 : place.range.end.character].rpartition(".")
            found.append(start._replace(column=start.column + len(owner + dot)))
    return found


def hover(server: TypeServer, position: Position) -> tuple[str | None, str]:
    """The type or signatures, None where ty does not know, and the docstring."""
    answer = server.ask("textDocument/hover", position.params(), lsp.Hover)
    kind, *rest = re.split(r"\n-{20,}\n", answer.contents.value if answer else "", maxsplit=1)
    kind = re.sub(r"(?m) -> Unknown$", "", kind.strip())
    # `Never` is its answer for any name in code that it thinks unreachable.
    return (None if kind in ("", "Unknown", "Never") else kind), "".join(rest).strip()


def project_symbols(server: TypeServer, query: str) -> list[lsp.WorkspaceSymbol]:
    """Definitions whose names have the query's letters in order."""
    return server.ask("workspace/symbol", {"query": query}, list[lsp.WorkspaceSymbol]) or []


def _resolve_last_name(project: Project, server: TypeServer, path: Path, text: str) -> Position | None:
    server.open(path, text)
    lines = split_lines(text)
    position = Position(path, len(lines), len(lines[-1]))
    return position if definitions(project, server, position) else None


def _find_in_project(project: Project, server: TypeServer, parts: list[str]) -> Found:
    matches = _project_definitions(project, server, parts)
    if len(matches) == 1:
        return matches[0][0]
    name = ".".join(parts)
    if matches:
        places = [f"{each.name} at {each.position.text(project)}" for each, _ in matches[:_CANDIDATES_SHOWN]]
        more = f"; {len(matches) - len(places)} more" if len(matches) > len(places) else ""
        message = f"{len(matches)} definitions are named `{name}`."
        raise ProtocolError(
            "ambiguous_place", message, f"Give more of the name, or a position: {'; '.join(places)}{more}."
        )
    # An inherited member, or one that `__init__` sets, is not in its class's outline.
    owners = _project_definitions(project, server, parts[:-1]) if len(parts) > 1 else []
    for owner, path_in_file in owners:
        text = f"{project.source(owner.position.path).text}\n{path_in_file}.{parts[-1]}"
        if position := _resolve_last_name(project, server, owner.position.path, text):
            defined = definitions(project, server, position)[0]
            for path in {owner.position.path, defined.path}:
                server.open(path, project.source(path).text)
            return Found(f"{owner.name}.{parts[-1]}", defined)
    near = {symbol.name for symbol in project_symbols(server, parts[-1][:2])} - {parts[-1]}
    hint = suggest(parts[-1], near, f"Check the spelling, and that it is installed for {project.interpreter.path}.")
    raise ProtocolError("no_such_name", f"Nothing in the project or its environment is named `{name}`.", hint)


def _project_definitions(project: Project, server: TypeServer, parts: list[str]) -> list[tuple[Found, str]]:
    """Each with its dotted name within its file."""
    paths = {each.location.path for each in project_symbols(server, parts[-1]) if each.name == parts[-1]}
    matches: dict[str, tuple[Found, str]] = {}
    for path in sorted(set(map(project.original, paths))):
        server.open(path, project.source(path).text)
        module = [part for part in Path(project.name(path)).with_suffix("").parts if part not in ("__init__", "/")]
        outline = server.ask("textDocument/documentSymbol", lsp.Question.about(path), list[lsp.OutlineSymbol])
        for inner, where in _outline(outline or [], []):
            if [*module, *inner][-len(parts) :] == parts:
                name = ".".join([*module, *inner])
                matches.setdefault(name, (Found(name, Position.of(path, where)), ".".join(inner)))
    return list(matches.values())


def _outline(symbols: list[lsp.OutlineSymbol], outer: list[str]) -> Iterator[tuple[list[str], lsp.Range]]:
    for symbol in symbols:
        yield [*outer, symbol.name], symbol.selection_range
        yield from _outline(symbol.children or [], [*outer, symbol.name])
