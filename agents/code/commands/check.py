"""`check`: the findings of ruff, ty and the project's own compiler, as one list."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from langdebug.agents.code.arguments import Files
from langdebug.agents.code.backends import lsp_messages as lsp
from langdebug.agents.code.backends.linter import Linter
from langdebug.agents.code.backends.type_server import open_type_server
from langdebug.agents.code.diagnostics import SYNTAX, UNREADABLE, Diagnostic, Edit, Fix, Severity
from langdebug.agents.code.documents import Checked
from langdebug.agents.code.project import Project
from langdebug.agents.code.source_files import SourceFile
from langdebug.protocol.errors import ProtocolError

_LSP_ERROR = 1
# What both tools find: ty's code, and ruff's.
_SAME_FINDING = {"unresolved-reference": "F821"}
# The same for every import, and longer than the message.
_SEARCH_PATH_NOTE = re.compile(r"Searched in the following|\d+\. |\.\.\. and \d+ more|make sure your Python env")
# The message, line, column, end line and end column.
_CompileError = tuple[str, int | None, int | None, int | None, int | None]


def check(arguments: Files, project: Project) -> Checked:
    linter = Linter(project, arguments.paths)
    sources, unreadable = read_sources(project, linter.paths)
    return report(project, linter, sources, unreadable)


def read_sources(project: Project, paths: Sequence[Path]) -> tuple[list[SourceFile], list[Diagnostic]]:
    """The files that can be read, and a diagnostic for each of the others."""
    sources, unreadable = [], []
    for path in paths:
        try:
            sources.append(project.source(path))
        except ProtocolError as error:
            name = project.name(path)
            message = error.message.replace(str(path), name)
            unreadable.append(Diagnostic(UNREADABLE, "error", name, 1, 1, 1, 1, message, [error.hint]))
    return sources, unreadable


def report(project: Project, linter: Linter, sources: Sequence[SourceFile], unreadable: list[Diagnostic]) -> Checked:
    """Checks the sources, and counts the findings."""
    syntax, rest = merge(list(linter.lint(sources)), _type_diagnostics(project, sources, linter.named))
    diagnostics = [*unreadable, *syntax_errors(project, sources, syntax), *rest]
    errors = sum(found.severity == "error" for found in diagnostics)
    return Checked(
        diagnostics,
        files=len(sources) + len(unreadable),
        errors=errors,
        warnings=len(diagnostics) - errors,
        fixable=sum(found.has_safe_fix for found in diagnostics),
    )


def merge(lint: list[Diagnostic], types: Iterable[Diagnostic]) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """The syntax errors, and the other files' findings. Each is there once, and those that need attention are first."""
    linted = {_key(found, found.code) for found in lint}
    both = lint + [found for found in types if _key(found, _SAME_FINDING.get(found.code) or found.code) not in linted]
    syntax = [found for found in both if found.code == SYNTAX]
    broken = {found.file for found in syntax}
    # What a tool makes of half a file is mostly noise.
    rest = [found for found in both if found.file not in broken]
    # A cut list should lose what a command can mend before what needs thought.
    rest.sort(key=lambda found: (found.severity != "error", found.has_safe_fix, *_key(found, found.code)))
    return syntax, rest


def _key(found: Diagnostic, code: str) -> tuple[str, int, int, str]:
    return found.file, found.line, found.column, code


def syntax_errors(project: Project, sources: Sequence[SourceFile], reported: list[Diagnostic]) -> list[Diagnostic]:
    """A file's first error is in the interpreter's words, as at `launch`. It stops there; the tools go on."""
    broken = {found.file for found in reported}
    texts = [(project.name(source.path), source.text) for source in sources if project.name(source.path) in broken]
    compiled = project.ask_interpreter("syntax_errors", dict[str, _CompileError], *texts) if texts else {}
    errors = {}
    for file, (message, line, column, end_line, end_column) in compiled.items():
        line, column = line or 1, max(column or 1, 1)
        end = max((end_line or line, end_column or 0), (line, column + 1))
        errors[file, line] = Diagnostic(SYNTAX, "error", file, line, column, end[0], max(end[1], 1), message)
    covered = {found.file: found.end_line + 1 for found in errors.values()}
    for found in reported:
        if found.line > covered.get(found.file, 0):
            errors.setdefault((found.file, found.line), found)
    return [errors[key] for key in sorted(errors)]


def _type_diagnostics(project: Project, sources: Sequence[SourceFile], named: Collection[Path]) -> Iterator[Diagnostic]:
    groups: dict[tuple[Path, bool], list[SourceFile]] = {}
    for source in sources:
        groups.setdefault((project.root_of(source.path), source.path in named), []).append(source)
    for (root, is_named), group in groups.items():
        with open_type_server(project, root, ignore_exclusions=is_named) as server:
            for source in sources:
                server.open(source.path, source.text)
            questions = [lsp.Question.about(source.path) for source in group]
            answers = server.ask_all("textDocument/diagnostic", questions, lsp.Findings)
        for source, answer in zip(group, answers, strict=True):
            for item in answer.items if answer else ():
                if item.code:  # The others are hints by which an editor greys out unused names.
                    yield from_type_server(project, source.path, item.code, item)


def from_lint_server(project: Project, path: Path, item: lsp.Lint) -> Diagnostic:
    fixes = []
    if (offered := item.data) and offered.edits:
        edits = [Edit(*edit.range.span, edit.new_text) for edit in offered.edits]
        fixes.append(Fix(offered.title or "Fix", bool(offered.is_preferred), edits))
    severity: Severity = "error" if item.severity == _LSP_ERROR else "warning"
    message = item.message.partition("\n\nhelp: ")[0]
    return Diagnostic(item.code or SYNTAX, severity, project.name(path), *item.range.span, message, fixes=fixes)


def from_type_server(project: Project, path: Path, code: str, item: lsp.Finding) -> Diagnostic:
    message, _, details = item.message.partition("\n\n")
    lines = (re.sub(r"^(?:info|help): ", "", line).strip() for line in details.splitlines())
    notes = [line for line in lines if line and not _SEARCH_PATH_NOTE.match(line)]
    remarks = {}
    for related in item.related_information or []:
        place = related.location
        if place.path.is_relative_to(project.root_of(path)):
            remarks[f"{project.name(project.original(place.path))}:{place.range.span.line}"] = related.message
    notes += [f"{where}: {remark}" for where, remark in remarks.items()]
    fixes = []
    if (offered := item.data) and list(offered.edits) == [path.as_uri()]:
        edits = [Edit(*edit.range.span, edit.new_text) for edit in offered.edits[path.as_uri()]]
        # The server does not say which of its fixes are safe.
        fixes.append(Fix(offered.fix_title or "Fix", safe=False, edits=edits))
        notes = [note for note in notes if note != offered.fix_title]
    severity: Severity = "error" if item.severity == _LSP_ERROR else "warning"
    return Diagnostic(code, severity, project.name(path), *item.range.span, message, notes, fixes)
