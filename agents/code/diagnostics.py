"""The shape of a diagnostic. Lines and columns count from 1, columns in characters; an end is exclusive."""

from typing import Literal, NamedTuple

import msgspec

Severity = Literal["error", "warning"]

SYNTAX = "invalid-syntax"
UNREADABLE = "unreadable-file"
CODES = {
    SYNTAX: "The file does not parse, or uses syntax that the project's version of Python lacks. "
    "Mend the first one in a file and check again: later ones often follow from it.",
    UNREADABLE: "The file cannot be opened or decoded, or is over 16 MiB, so it was not checked.",
}


class Span(NamedTuple):
    line: int
    column: int
    end_line: int
    end_column: int


class Edit(msgspec.Struct):
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class Fix(msgspec.Struct):
    title: str
    safe: bool
    edits: list[Edit]


class Diagnostic(msgspec.Struct):
    code: str
    severity: Severity
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    notes: list[str] = msgspec.field(default_factory=list)
    fixes: list[Fix] = msgspec.field(default_factory=list)

    @property
    def has_safe_fix(self) -> bool:
        return any(fix.safe for fix in self.fixes)
