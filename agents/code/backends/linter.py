"""Ruff: which files a project has, their lint, its fixes and its formatter. Ruff itself never writes a file here."""

import functools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from langdebug.agents.code.backends import programs
from langdebug.agents.code.diagnostics import SYNTAX, Diagnostic, Edit, Fix, Severity, Span
from langdebug.agents.code.project import Project, nearest_folder_with
from langdebug.agents.code.source_files import SourceFile
from langdebug.protocol.errors import ProtocolError

_CONFIGURATIONS = ("pyproject.toml", "ruff.toml", ".ruff.toml")
# A project's configuration may turn these on.
_ONLY_REPORT = ("--no-fix", "--no-fix-only", "--output-format=json")
_ONLY_SAFE_FIXES = ("--fix-only", "--no-unsafe-fixes")
_FILES_A_RUN = 500


class _Point(msgspec.Struct):
    row: int
    column: int


class _Located(msgspec.Struct):
    """A part of ruff's JSON report that covers some text."""

    location: _Point
    end_location: _Point

    @property
    def span(self) -> Span:
        return Span(self.location.row, self.location.column, self.end_location.row, self.end_location.column)


class _Edit(_Located):
    content: str


class _Fix(msgspec.Struct):
    applicability: str
    edits: list[_Edit]
    message: str | None = None


class _Finding(_Located):
    filename: str
    message: str
    code: str | None = None
    name: str = ""
    severity: str = "error"
    fix: _Fix | None = None


class Linter:
    """`named` files are taken even where the configuration excludes them."""

    def __init__(self, project: Project, paths: Sequence[str]) -> None:
        self._program = programs.find_program("ruff")
        self._project = project
        self._options: dict[Path | None, tuple[str, ...]] = {}
        given = [project.path(name) for name in paths or ([] if project.given else ["."])]
        folders = [path for path in given if os.path.isdir(path)]
        self.named = {*project.given, *given} - set(folders)
        for path in self.named:
            if path not in project.given and not os.path.isfile(path):
                raise ProtocolError("no_such_file", f"There is no file `{project.name(path)}`.", "Check the path.")
            if path.suffix in (".ipynb", ".md", ".toml", ".json", ".txt", ".yml", ".yaml"):
                message = f"`{project.name(path)}` is not Python source."
                raise ProtocolError("bad_request", message, "Name .py and .pyi files, or folders.")
        found = self._files_in(folders, "--no-force-exclude")
        # To name an excluded folder is to name its files.
        self.named |= found - self._files_in(folders, "--force-exclude")
        self.paths = sorted(self.named | found)

    def lint(self, sources: Sequence[SourceFile]) -> Iterator[Diagnostic]:
        """Ruff's findings under the project's configuration."""
        for command, text in self._commands(sources):
            for found in self._findings("check", *_ONLY_REPORT, *command, text=text):
                yield self._diagnostic(found)

    def fixed(self, source: SourceFile) -> str:
        """The source's text with ruff's safe fixes applied."""
        return self._run("check", *_ONLY_SAFE_FIXES, *self._from_input(source), text=source.text).decode()

    def formatted(self, source: SourceFile) -> str:
        """The source's text as ruff formats it."""
        return self._run("format", *self._from_input(source), text=source.text).decode()

    def check_format(self, sources: Sequence[SourceFile]) -> tuple[set[Path], list[Diagnostic]]:
        """The files that would change, and the syntax errors of those that cannot be formatted."""
        changing, errors = set(), []
        for command, _ in self._commands([source for source in sources if source.is_utf8_file]):
            for found in self._findings("format", "--check", "--output-format=json", *command):
                if found.code == "unformatted":
                    changing.add(Path(found.filename))
                else:
                    errors.append(self._diagnostic(found))
        # For standard input the formatter makes no report, so the linter is asked whether the text parses.
        for source in sources:
            if not source.is_utf8_file:
                broken = [found for found in self.lint([source]) if found.code == SYNTAX]
                errors += broken[:1]
                if not broken and self.formatted(source) != source.text:
                    changing.add(source.path)
        return changing, errors

    def _files_in(self, folders: Sequence[Path], exclusion: str) -> set[Path]:
        listed = self._run("check", "--show-files", exclusion, *map(str, folders)).splitlines() if folders else []
        return {Path(os.fsdecode(line)) for line in listed if line.endswith((b".py", b".pyi", b".pyw"))}

    def _commands(self, sources: Sequence[SourceFile]) -> Iterator[tuple[list[str], str]]:
        """The ends of command lines that cover the sources, each with its standard input."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for source in sources:
            if source.is_utf8_file:
                groups.setdefault(self._options_for(source.path), []).append(str(source.path))
            else:
                yield self._from_input(source), source.text
        for options, names in groups.items():
            for start in range(0, len(names), _FILES_A_RUN):
                yield [*options, *names[start : start + _FILES_A_RUN]], ""

    def _from_input(self, source: SourceFile) -> list[str]:
        return [*self._options_for(source.path), f"--stdin-filename={source.path}", "-"]

    def _options_for(self, path: Path) -> tuple[str, ...]:
        folder = nearest_folder_with(path, _CONFIGURATIONS)
        if folder not in self._options:
            self._options[folder] = () if self._has_target_version(folder) else self._interpreter_as_target
        return ("--no-cache", "--no-force-exclude" if path in self.named else "--force-exclude", *self._options[folder])

    def server_settings(self) -> dict[str, object]:
        """What makes ruff's language server choose its target version as these commands do."""
        if self._has_target_version(nearest_folder_with(self._project.folder / "_.py", _CONFIGURATIONS)):
            return {}
        return {"configuration": {"target-version": self._interpreter_as_target[0].partition("=")[2]}}

    def _has_target_version(self, folder: Path | None) -> bool:
        if folder is None:
            return False
        configuration = next(folder / name for name in _CONFIGURATIONS if (folder / name).exists())
        settings = self._run("check", "--show-settings", "--no-force-exclude", str(configuration), folder=folder)
        return b"linter.unresolved_target_version = none" not in settings

    @functools.cached_property
    def _interpreter_as_target(self) -> tuple[str, ...]:
        """Ruff would assume a version, and its fixes might then use what an older interpreter lacks."""
        major, minor, _ = self._project.interpreter.version.split(".")
        return (f"--target-version=py{major}{minor}",)

    def _run(self, *arguments: str, text: str = "", folder: Path | None = None) -> bytes:
        done = programs.run([self._program, *arguments], folder or self._project.folder, text)
        # The formatter's status is 2 for a file that does not parse, which its report then names.
        if done.returncode not in (0, 1) and not ("--check" in arguments and done.stdout):
            raise programs.failure("ruff", done.stderr)
        return done.stdout

    def _findings(self, *arguments: str, text: str = "") -> list[_Finding]:
        return programs.read("ruff", json.loads(self._run(*arguments, text=text) or b"[]"), list[_Finding])

    def _diagnostic(self, found: _Finding) -> Diagnostic:
        fixes = []
        if (fix := found.fix) and fix.applicability in ("safe", "unsafe"):
            edits = [Edit(*edit.span, edit.content) for edit in fix.edits]
            fixes.append(Fix(fix.message or "Fix", fix.applicability == "safe", edits))
        severity: Severity = "error" if found.severity in ("error", "fatal") else "warning"
        file = self._project.name(Path(found.filename))
        return Diagnostic(found.code or found.name, severity, file, *found.span, found.message, fixes=fixes)
