"""`symbol` and `doc`."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from langdebug.agents.code.arguments import At, Doc
from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends.inference import goto, infer
from langdebug.agents.code.backends.linter import Linter
from langdebug.agents.code.backends.names import (
    SCRATCH,
    Found,
    Position,
    definitions,
    find_at,
    find_name,
    hover,
    locations,
    parse_position,
    source_lines,
)
from langdebug.agents.code.backends.type_server import TypeServer, open_type_server
from langdebug.agents.code.commands import manuals
from langdebug.agents.code.commands.check import read_sources
from langdebug.agents.code.documents import Mention, NameDoc, SearchResults, Section, Symbol
from langdebug.agents.code.project import Project
from langdebug.protocol.errors import ProtocolError

_LONGEST_SIGNATURES = 400
_LONGEST_SOURCE_LINE = 120


def symbol(arguments: At, project: Project) -> Symbol:
    """The type, definitions and references of a name, as ty and jedi find them between them."""
    with _look_up(project, arguments.at, project_first=True) as (server, found):
        kind, _ = hover(server, found.position)
        defined = definitions(project, server, found.position)
        asked = found.position.params()
        asked.context = {"includeDeclaration": True}
        places = locations(project, server, "textDocument/references", asked)
        used = {Position.of(each.path, each.range) for each in places}
        root = server.root
    # ty searches every file, but sees only what annotations and imports prove.
    start = found.position if found.position.path.name != SCRATCH else defined[0]
    if start.path.is_relative_to(root) and "site-packages" not in start.path.parts:
        kinds, inferred, also_used = infer(project, start)
        kind, defined = kind or " | ".join(kinds) or None, defined or inferred
        used.update(each for each in also_used if each.path.is_relative_to(root))
    defined = list(dict.fromkeys(each._replace(path=project.original(each.path)) for each in defined))
    used = {each._replace(path=project.original(each.path)) for each in used}
    lines = functools.cache(lambda path: source_lines(project, path))

    def rows(positions: list[Position]) -> list[Mention]:
        real = [each for each in positions if each.path.name != SCRATCH and each.line <= len(lines(each.path))]
        return [_row(project, each, lines(each.path)[each.line - 1].strip()) for each in real]

    references = rows(sorted(used - set(defined)))
    return Symbol(
        name=found.name,
        type=kind and _compact(kind),
        definitions=rows(defined),
        references=references,
        reference_count=len(references),
        also_named_in=_files_with_word(project, root, found.name, skip={each.path for each in (*used, *defined)}),
    )


def _files_with_word(project: Project, root: Path, name: str, skip: set[Path]) -> list[str]:
    """Where a use may hide that neither tool can prove, behind `getattr` or an import that they cannot follow."""
    word = re.compile(rf"\b{name.rpartition('.')[2]}\b")
    sources, _ = read_sources(
        project, [path for path in Linter(project, [str(root)]).paths if project.original(path) not in skip]
    )
    return [project.name(source.path) for source in sources if word.search(source.text)]


def doc(arguments: Doc, project: Project) -> NameDoc | Section | SearchResults:
    """A name's signature and docstring, a section of a manual, or the results of a search."""
    if arguments.search is not None and arguments.name is None:
        return manuals.search(project, arguments.search)
    if arguments.name is None or arguments.search is not None:
        raise ProtocolError("bad_request", "Give either a name or words to search for.", "For example `json.loads`.")
    if section := manuals.section(project, arguments.name):
        return section
    with _look_up(project, arguments.name, project_first=False) as (server, found):
        kind, text = hover(server, found.position)
        defined = definitions(project, server, found.position)
        if kind and kind.startswith("<class "):
            kind = _constructors(server, found) or kind
    document = NameDoc(found.name, kind and _compact(kind), text)
    # ty's copies of the standard library's stubs are of no use to open.
    if defined and "typeshed" not in defined[0].path.parts:
        document.file, document.line = project.name(project.original(defined[0].path)), defined[0].line
    return document


@contextlib.contextmanager
def _look_up(project: Project, at: str, *, project_first: bool) -> Iterator[tuple[TypeServer, Found]]:
    position = parse_position(project, at)
    with open_type_server(project, project.root_of(position.path) if position else project.folder) as server:
        if position is None:
            yield server, find_name(project, server, at, project_first=project_first)
            return
        found = find_at(project, server, position)
        # Where jedi can follow a value to one definition, ty can answer from there.
        if not definitions(project, server, found.position) and len(inferred := goto(project, found.position)) == 1:
            server.open(inferred[0].path, project.source(inferred[0].path).text)
            found = found._replace(position=inferred[0])
        yield server, found


def _row(project: Project, position: Position, source: str) -> Mention:
    if len(source) > _LONGEST_SOURCE_LINE:
        source = source[:_LONGEST_SOURCE_LINE] + "…"
    return Mention(project.name(position.path), position.line, position.column, source)


def _constructors(server: TypeServer, found: Found) -> str:
    """What the server would show while a call of the class is being typed."""
    path, line, _ = found.position
    lines = server.texts[path].split("\n")
    name = found.name.rpartition(".")[2]
    call = f"{lines[line - 1] if path.name == SCRATCH else name}()"
    server.open(path, "\n".join([*lines, call]))
    inside_call = Position(path, len(lines) + 1, len(call))
    answer = server.ask("textDocument/signatureHelp", inside_call.params(), lsp.SignatureHelp)
    labels = [each.label for each in answer.signatures] if answer else []
    known = [label[label.index("(") : label.rindex(") -> ") + 1] for label in labels if ") -> Unknown" not in label]
    return "\n".join(f"class {name}{parameters}" for parameters in known if parameters != "(...)")


def _compact(signatures: str) -> str:
    """One line for each overload. Long ones lose their parameters' annotations, so that all the names fit."""
    whole = re.sub(r"\n(?=\))", "", re.sub(r"\n +", " ", re.sub(r"\(\n +", "(", signatures)))
    if len(whole) <= _LONGEST_SIGNATURES:
        return whole
    brief = [_without_annotations(line) for line in whole.splitlines()]
    more = f"\n… {len(brief) - 1} more overloads" if len(brief) > 1 else ""
    # The last overload is the most general one, by convention.
    return "\n".join(brief) if sum(map(len, brief)) <= _LONGEST_SIGNATURES else brief[-1] + more


def _without_annotations(signature: str) -> str:
    kept, depth, skipping = [], 0, False
    for token in re.findall(r""""(?:[^"\\]|\\.)*"|: | = |.""", signature):
        depth -= token in ")]}"
        if depth == 0 or (depth == 1 and token in (",", " = ")):
            skipping = False
        elif depth == 1 and token == ": ":
            skipping = True
        if not skipping:
            kept.append("=" if token == " = " else token)
        depth += token in "([{"
    return "".join(kept)
