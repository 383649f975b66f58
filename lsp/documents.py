"""The text of a file as the editor has it, and columns in the editor's units.

Here, as in LSP, lines and columns count from 0. Those of a recording and of the code tools count from 1.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from langdebug.agents.code.backends.lsp_messages import path_of
from langdebug.agents.code.source_files import read_source
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.rules.source_text import indentation
from langdebug.protocol.wire import Json

MARK = "\ufeff"
# By the negotiated encoding: its codec, and the bytes in one of its units.
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@dataclass
class Document:
    """One version of a text. It begins with a byte order mark only if the editor sends that."""

    uri: str
    text: str
    encoding: str
    version: int | None = None

    @cached_property
    def path(self) -> Path:
        return path_of(self.uri)

    @cached_property
    def lines(self) -> list[str]:
        return re.split(r"\r\n|\r|\n", self.text)

    def line(self, number: int) -> str:
        return self.lines[number] if 0 <= number < len(self.lines) else ""

    def position(self, line: int, column: int | None = None) -> Json:
        """`column` counts characters after any byte order mark. Without one, it is the end of the line."""
        codec, size = _UNITS[self.encoding]
        before = self.line(line)[: None if column is None else column + self._mark_on(line)]
        return {"line": line, "character": len(before.encode(codec, "surrogatepass")) // size}

    def column(self, position: Json) -> int:
        """The reverse of `position`."""
        codec, size = _UNITS[self.encoding]
        before = self.line(position["line"]).encode(codec, "surrogatepass")[: position["character"] * size]
        return max(len(before.decode(codec, "ignore")) - self._mark_on(position["line"]), 0)

    def span(self, line: int, column: int, length: int) -> Json:
        return {"start": self.position(line, column), "end": self.position(line, column + length)}

    def whole_lines(self, first: int, last: int) -> Json:
        """Without the first one's indentation."""
        return {"start": self.position(first, indentation(self.plain(first))), "end": self.position(last)}

    def plain(self, line: int) -> str:
        return self.line(line)[self._mark_on(line) :]

    def word_at(self, position: Json) -> re.Match[str] | None:
        """The name that the position is on, or just after."""
        column, words = self.column(position), re.finditer(r"[^\W\d]\w*", self.plain(position["line"]))
        return next((word for word in words if word.start() <= column <= word.end()), None)

    def _mark_on(self, line: int) -> int:
        return line == 0 and self.text.startswith(MARK)


class Documents:
    """The open ones, by their URI. Editors differ in how they spell a URI, so others are looked for by path."""

    def __init__(self, encoding: str) -> None:
        self.encoding = encoding
        self.open: dict[str, Document] = {}

    def opened_at(self, path: Path) -> Document | None:
        return next((each for each in self.open.values() if each.path == path), None)

    def at(self, path: Path) -> Document:
        """The editor's text, or else the file's. One that cannot be read is empty."""
        try:
            return self.opened_at(path) or Document(path.as_uri(), read_source(path).text, self.encoding)
        except ProtocolError:
            return Document(path.as_uri(), "", self.encoding)

    def without_marks(self, answer: object, uri: str | None = None) -> None:
        """Mends the places in an answer of ty's, which counts a byte order mark that an editor would not show."""
        if isinstance(answer, list):
            for each in answer:
                self.without_marks(each, uri)
        elif isinstance(answer, dict):
            if uri and answer.get("line") == 0 and answer.get("character") and self._has_hidden_mark(path_of(uri)):
                answer["character"] -= Document(uri, MARK, self.encoding).position(0)["character"]
            uri = answer.get("uri") or answer.get("textDocument", {}).get("uri") or uri
            for key, each in answer.items():
                self.without_marks(each, key if key.startswith("file:") else uri)

    def _has_hidden_mark(self, path: Path) -> bool:
        try:
            return self.opened_at(path) is None and read_source(path).encoding == "utf-8-sig"
        except ProtocolError:
            return False
