"""The parts of the Language Server Protocol that we read from ty and ruff. Lines and characters count from 0."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec
from msgspec import field

from langdebug.agents.code.diagnostics import Span


def path_of(uri: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(uri).path)))


class Body(msgspec.Struct, rename="camel", omit_defaults=True):
    pass


class Failure(Body):
    code: int
    message: str


class Message(Body):
    """A response, which has no `method`, or a request or notification from the server."""

    id: int | str | None = None
    method: str | None = None
    params: object = None
    result: object = None
    error: Failure | None = None


class ShownMessage(Body):
    type: int
    message: str


class Point(Body):
    line: int
    character: int


class Range(Body):
    start: Point
    end: Point

    @property
    def span(self) -> Span:
        return Span(self.start.line + 1, self.start.character + 1, self.end.line + 1, self.end.character + 1)


class Location(Body):
    uri: str
    range: Range

    @property
    def path(self) -> Path:
        return path_of(self.uri)


class DocumentName(Body):
    uri: str


class Question(Body):
    """The parameters of a request about a file, or about a position in it."""

    text_document: DocumentName
    position: Point | None = None
    context: dict[str, bool] | None = None

    @classmethod
    def about(cls, path: Path, position: Point | None = None) -> "Question":
        return cls(DocumentName(path.as_uri()), position)


class Remark(Body):
    location: Location
    message: str


class TextEdit(Body):
    range: Range
    new_text: str


class OfferedFix(msgspec.Struct):
    """ty's own addition to a diagnostic. `edits` are by the file's URI."""

    fix_title: str | None = None
    edits: dict[str, list[TextEdit]] = field(default_factory=dict)


class Finding(Body):
    range: Range
    message: str
    code: str | None = None
    severity: int | None = None
    related_information: list[Remark] | None = None
    data: OfferedFix | None = None


class Findings(Body):
    items: list[Finding]


class RuffFix(msgspec.Struct):
    """Ruff's own addition to a diagnostic. It prefers the fixes that are safe."""

    title: str | None = None
    edits: list[TextEdit] = field(default_factory=list)
    is_preferred: bool | None = None


class Lint(Body):
    range: Range
    message: str
    code: str | None = None
    severity: int | None = None
    data: RuffFix | None = None


class Lints(Body):
    items: list[Lint]


class Markup(Body):
    value: str


class Hover(Body):
    contents: Markup


class Signature(Body):
    label: str


class SignatureHelp(Body):
    signatures: list[Signature]


class WorkspaceSymbol(Body):
    name: str
    location: Location


class OutlineSymbol(Body):
    name: str
    selection_range: Range
    children: "list[OutlineSymbol] | None" = None
