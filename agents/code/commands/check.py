"""`check`: the findings of ruff, ty and the project's own compiler, as one list."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from langdebug.agents.code.arguments import Files
from langdebug.agents.code.backends.linter import Linter
from langdebug.agents.code.backends.type_server import about, open_type_server, path_of
from langdebug.agents.code.diagnostics import SYNTAX, UNREADABLE, diagnostic, has_safe_fix, span
from langdebug.agents.code.project import Project
from langdebug.agents.code.source_files import SourceFile
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

_SEVERITIES = {1: "error", 2: "warning"}
# What both tools find: ty's code, and ruff's.
_SAME_FINDING = {"unresolved-reference": "F821"}
# The same for every import, and longer than the message.
_SEARCH_PATH_NOTE = re.compile(r"Searched in the following|\d+\. |\.\.\. and \d+ more|make sure your Python env")


def check(arguments: Files, project: Project) -> Json:
    linter = Linter(project, arguments.paths)
    sources, unreadable = read_sources(project, linter.paths)
    return report(project, linter, sources, unreadable)


def read_sources(project: Project, paths: Sequence[Path]) -> tuple[list[SourceFile], list[Json]]:
    """The files that can be read, and a diagnostic for each of the others."""
    sources, unreadable = [], []
    for path in paths:
        try:
            sources.append(project.source(path))
        except ProtocolError as error:
            name = project.name(path)
            message = error.message.replace(str(path), name)
            unreadable.append(diagnostic(UNREADABLE, "error", name, span(1, 1, 1, 1), message, [error.hint]))
    return sources, unreadable


def report(project: Project, linter: Linter, sources: Sequence[SourceFile], unreadable: list[Json]) -> Json:
    lint = list(linter.lint(sources))
    linted = {_key(found, found["code"]) for found in lint}
    types = [
        found
        for found in _type_diagnostics(project, sources, linter.named)
        if _key(found, _SAME_FINDING.get(found["code"]) or found["code"]) not in linted
    ]
    syntax = _syntax_errors(project, sources, [found for found in lint + types if found["code"] == SYNTAX])
    broken = {found["file"] for found in syntax}
    # What a tool makes of half a file is mostly noise.
    rest = [found for found in lint + types if found["file"] not in broken]
    # A cut list should lose what a command can mend before what needs thought.
    rest.sort(key=lambda found: (found["severity"] != "error", has_safe_fix(found), *_key(found, found["code"])))
    diagnostics = [*unreadable, *syntax, *rest]
    errors = sum(found["severity"] == "error" for found in diagnostics)
    return {
        "diagnostics": diagnostics,
        "files": len(sources) + len(unreadable),
        "errors": errors,
        "warnings": len(diagnostics) - errors,
        "fixable": sum(map(has_safe_fix, diagnostics)),
    }


def _key(found: Json, code: str) -> tuple[str, int, int, str]:
    return found["file"], found["line"], found["column"], code


def _syntax_errors(project: Project, sources: Sequence[SourceFile], reported: list[Json]) -> list[Json]:
    """A file's first error is in the interpreter's words, as at `launch`. It stops there; the tools go on."""
    broken = {found["file"] for found in reported}
    texts = [(project.name(source.path), source.text) for source in sources if project.name(source.path) in broken]
    compiled = project.ask_interpreter("syntax_errors", *texts) if texts else {}
    errors = {}
    for file, (message, line, column, end_line, end_column) in compiled.items():
        line, column = line or 1, max(column or 1, 1)
        end = max((end_line or line, end_column or 0), (line, column + 1))
        errors[file, line] = diagnostic(SYNTAX, "error", file, span(line, column, end[0], max(end[1], 1)), message)
    covered = {found["file"]: found["end_line"] + 1 for found in errors.values()}
    for found in reported:
        if found["line"] > covered.get(found["file"], 0):
            errors.setdefault((found["file"], found["line"]), found)
    return [errors[key] for key in sorted(errors)]


def _type_diagnostics(project: Project, sources: Sequence[SourceFile], named: Collection[Path]) -> Iterator[Json]:
    groups: dict[tuple[Path, bool], list[SourceFile]] = {}
    for source in sources:
        groups.setdefault((project.root_of(source.path), source.path in named), []).append(source)
    for (root, is_named), group in groups.items():
        with open_type_server(project, root, ignore_exclusions=is_named) as server:
            for source in sources:
                server.open(source.path, source.text)
            answers = server.ask_all("textDocument/diagnostic", [about(source.path) for source in group])
        for source, answer in zip(group, answers, strict=True):
            # The others are hints by which an editor greys out unused names.
            yield from (_from_server(project, source.path, item) for item in answer["items"] if "code" in item)


def _from_server(project: Project, path: Path, item: Any) -> Json:
    message, _, details = item["message"].partition("\n\n")
    lines = (re.sub(r"^(?:info|help): ", "", line).strip() for line in details.splitlines())
    notes = [line for line in lines if line and not _SEARCH_PATH_NOTE.match(line)]
    remarks = {}
    for related in item.get("relatedInformation") or []:
        place = related["location"]
        if (file := path_of(place["uri"])).is_relative_to(project.root_of(path)):
            remarks[f"{project.name(file)}:{place['range']['start']['line'] + 1}"] = related["message"]
    notes += [f"{where}: {remark}" for where, remark in remarks.items()]
    fixes = []
    if (data := item.get("data")) and list(data.get("edits", ())) == [path.as_uri()]:
        edits = [{**_span(edit["range"]), "text": edit["newText"]} for edit in data["edits"][path.as_uri()]]
        # The server does not say which of its fixes are safe.
        fixes.append({"title": data["fix_title"], "safe": False, "edits": edits})
        notes = [note for note in notes if note != data["fix_title"]]
    severity = _SEVERITIES.get(item["severity"], "warning")
    return diagnostic(item["code"], severity, project.name(path), _span(item["range"]), message, notes, fixes)


def _span(where: Any) -> Json:
    start, end = where["start"], where["end"]
    return span(start["line"] + 1, start["character"] + 1, end["line"] + 1, end["character"] + 1)
