"""What each code tool answers with: the JSON document of `--json`, from which its text is also made.

A field with a default is left out of the document while it has that value.
"""

from typing import Literal

import msgspec
from msgspec import field

from langdebug.agents.code.diagnostics import Diagnostic


class Row(msgspec.Struct, omit_defaults=True):
    pass


class Document(Row, kw_only=True):
    # For each list or text that the budget has shortened, how many rows or characters are missing.
    cut: dict[str, int] = field(default_factory=dict)

    @property
    def is_failure(self) -> bool:
        """Whether the command exits with 1."""
        return False


class Checked(Document):
    """The counts are of all the findings, even if the list is cut."""

    diagnostics: list[Diagnostic]
    files: int
    errors: int
    warnings: int
    fixable: int

    @property
    def is_failure(self) -> bool:
        return self.errors > 0


class Unwritten(Row):
    file: str
    message: str


class Rewritten(Document):
    """A dry run has `diff`. Otherwise, text that the caller gave comes back in `sources`."""

    dry_run: bool
    changed: list[str]
    changed_count: int
    unwritten: list[Unwritten]
    diff: str | None = None
    sources: dict[str, str] | None = None


class Mended(Row):
    code: str
    file: str
    line: int
    message: str


class Fixed(Rewritten, kw_only=True):
    """`diagnostics` and the counts after it are what `check` finds once the fixes are applied."""

    fixed: list[Mended]
    fixed_count: int
    rounds: int
    diagnostics: list[Diagnostic]
    files: int
    errors: int
    warnings: int
    fixable: int

    @property
    def is_failure(self) -> bool:
        return bool(self.errors or self.unwritten)


class Formatted(Rewritten, kw_only=True):
    """`diagnostics` says why a file could not be formatted."""

    diagnostics: list[Diagnostic]
    files: int

    @property
    def is_failure(self) -> bool:
        return bool(self.diagnostics or self.unwritten or self.diff)


class Explanation(Document):
    name: str
    kind: Literal["error", "warning", "diagnostic", "exception", "instruction", "lint", "type"]
    text: str
    # A ruff rule's name in words.
    title: str = ""
    bases: list[str] | None = None
    subclasses: list[str] | None = None
    in_interpreter: bool | None = None


class Mention(Row):
    file: str
    line: int
    column: int
    source: str


class Symbol(Document):
    name: str
    type: str | None
    definitions: list[Mention]
    references: list[Mention]
    reference_count: int
    also_named_in: list[str]


class NameDoc(Document):
    name: str
    signature: str | None
    text: str
    file: str | None = None
    line: int | None = None


class Section(Document):
    name: str
    section: str


class SearchResult(Row):
    """A section has an `excerpt`, and a definition has a `file` and `line`."""

    name: str
    excerpt: str | None = None
    file: str | None = None
    line: int | None = None


class SearchResults(Document):
    results: list[SearchResult]


class Completion(Row):
    name: str
    kind: str
    signature: str | None = None


class Completions(Document):
    completions: list[Completion]


class Python(Row):
    path: str
    version: str


class Package(Row):
    name: str
    version: str | None


class Description(Document):
    langdebug: str | None
    protocol: int
    folder: str
    python: Python
    commands: list[str]
    code_tools: list[str]
    code_extra: dict[str, str | None]
    packages: list[Package]
    package_count: int
    hint: str | None = None
