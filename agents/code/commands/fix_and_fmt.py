"""`fix` and `fmt`. New text is made in memory, and each changed file is then written once."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec.structs import asdict

from langdebug.agents.code.arguments import Fix, Fmt
from langdebug.agents.code.backends.linter import Linter
from langdebug.agents.code.commands.check import read_sources, report
from langdebug.agents.code.diagnostics import Diagnostic
from langdebug.agents.code.documents import Fixed, Formatted, Mended, Rewritten, Unwritten
from langdebug.agents.code.project import Project
from langdebug.agents.code.source_files import SourceFile, split_lines
from langdebug.protocol.errors import ProtocolError

MAX_ROUNDS = 8


def fix(arguments: Fix, project: Project) -> Fixed:
    """Applies ruff's safe fixes in rounds until none is left, and then checks the result."""
    linter = Linter(project, arguments.paths)
    sources, unreadable = read_sources(project, linter.paths)
    latest = {source.path: source for source in sources}
    pending, fixed, rounds = sources, [], 0
    while pending and rounds < MAX_ROUNDS:
        fixable: dict[Path, list[Diagnostic]] = {}
        for found in linter.lint(pending):
            if found.has_safe_fix:
                fixable.setdefault(project.path(found.file), []).append(found)
        pending = []
        for path, findings in fixable.items():
            # Ruff applies them itself, because its report does not say which fixes exclude each other.
            text = _with_line_ends_of(latest[path].text, linter.fixed(latest[path]))
            if text != latest[path].text:
                latest[path] = replace(latest[path], text=text, stored=None)
                pending.append(latest[path])
                fixed += [Mended(found.code, found.file, found.line, found.message) for found in findings]
        rounds += bool(pending)
    # Before any write, so that a tool's failure leaves the files as they were.
    remaining = report(project, linter, list(latest.values()), unreadable)
    texts = {path: source.text for path, source in latest.items()}
    outcome = _deliver(project, sources, texts, write=not arguments.dry_run)
    if unwritten := {failure.file for failure in outcome.unwritten}:
        latest |= {source.path: source for source in sources if project.name(source.path) in unwritten}
        fixed = [found for found in fixed if found.file not in unwritten]
        remaining = report(project, linter, list(latest.values()), unreadable)
    return Fixed(**asdict(outcome) | asdict(remaining), fixed=fixed, fixed_count=len(fixed), rounds=rounds)


def fmt(arguments: Fmt, project: Project) -> Formatted:
    linter = Linter(project, arguments.paths)
    sources, unreadable = read_sources(project, linter.paths)
    changing, broken = linter.check_format(sources)
    texts = {source.path: linter.formatted(source) if source.path in changing else source.text for source in sources}
    outcome = _deliver(project, sources, texts, write=not arguments.check)
    return Formatted(**asdict(outcome), diagnostics=unreadable + broken, files=len(linter.paths))


def _deliver(project: Project, sources: Sequence[SourceFile], texts: Mapping[Path, str], *, write: bool) -> Rewritten:
    changed, unwritten, diffs = [], [], []
    for source in sources:
        name, text = project.name(source.path), texts[source.path]
        if text == source.text:
            continue
        try:
            if not write:
                diffs.append(_diff(name, source.text, text))
            elif source.stored is not None:
                source.save(text)
            changed.append(name)
        except ProtocolError as error:
            unwritten.append(Unwritten(name, f"{error.message.replace(str(source.path), name)} {error.hint}"))
    outcome = Rewritten(dry_run=not write, changed=changed, changed_count=len(changed), unwritten=unwritten)
    if not write:
        outcome.diff = "".join(diffs)
    elif project.given:
        outcome.sources = {project.name(path): given.marked(texts[path]) for path, given in project.given.items()}
    return outcome


def _diff(name: str, old: str, new: str) -> str:
    lines = difflib.unified_diff(split_lines(old), split_lines(new), name, name, n=1)
    return "".join(line if line.endswith(("\n", "\r")) else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _with_line_ends_of(old: str, new: str) -> str:
    """Some fixes insert a bare line feed, whatever the file uses."""
    ends = set(re.findall(r"\r\n|\r|\n", old))
    return re.sub(r"\r\n|\r|\n", ends.pop(), new) if len(ends) == 1 else new
