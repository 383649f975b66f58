"""Python source as text, from a file or from the caller, and the way back to the same bytes."""

import io
import re
import tokenize
from dataclasses import dataclass
from pathlib import Path

from langdebug.agents.atomic_write import write_atomically
from langdebug.protocol.errors import ProtocolError

MAX_SOURCE_BYTES = 16 << 20
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class SourceFile:
    """`text` has its own line ends and no byte order mark. `stored` is None for text that the caller gave."""

    path: Path
    text: str
    encoding: str
    stored: bytes | None

    @property
    def is_utf8_file(self) -> bool:
        """Whether ruff and ty, which know only UTF-8, can read it for themselves."""
        return self.stored is not None and self.encoding in ("utf-8", "utf-8-sig")

    def marked(self, text: str) -> str:
        """The text with a byte order mark, if this source had one."""
        return _BYTE_ORDER_MARK + text if self.encoding == "utf-8-sig" else text

    def save(self, text: str) -> None:
        """Replaces the file in its own encoding.

        Refuses if that would lose text, or if the file has changed meanwhile.
        """
        try:
            data = text.encode(self.encoding)
            intact = _decode(data)[0] == text
        except (SyntaxError, ValueError):
            intact = False
        if not intact:
            message = f"The new text of `{self.path}` would not survive in {self.encoding}."
            raise ProtocolError("tool_failed", message, "It is unchanged. Convert it to UTF-8.")
        if _read_bytes(self.path) != self.stored:
            raise ProtocolError("tool_failed", f"`{self.path}` was edited meanwhile.", "It is unchanged. Try again.")
        write_atomically(self.path, data)


def given_source(path: Path, text: str) -> SourceFile:
    """Text from the caller that stands in for the file at `path`."""
    if re.search("[\ud800-\udfff]", text):
        raise ProtocolError("bad_request", f"The text of `{path.name}` has a lone surrogate.", "Send valid Unicode.")
    encoding = "utf-8-sig" if text.startswith(_BYTE_ORDER_MARK) else "utf-8"
    return SourceFile(path, text.removeprefix(_BYTE_ORDER_MARK), encoding, None)


def read_source(path: Path) -> SourceFile:
    data = _read_bytes(path)
    return SourceFile(path, *decode_source(data, str(path)), data)


def decode_source(data: bytes, name: str) -> tuple[str, str]:
    """The text and its encoding, as Python would find them."""
    try:
        return _decode(data)
    except (SyntaxError, ValueError, LookupError) as error:
        hint = "Save it as UTF-8, or declare its encoding on the first line."
        raise ProtocolError("syntax_error", f"`{name}` cannot be decoded: {error}.", hint) from None


def split_lines(text: str) -> list[str]:
    """With their ends. `str.splitlines` also splits at form feeds and the like, which Python does not."""
    return io.StringIO(text, newline="").readlines()


def _decode(data: bytes) -> tuple[str, str]:
    encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    return data.decode(encoding), encoding


def _read_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():  # Reading a named pipe would wait for ever.
            raise ProtocolError("no_such_file", f"There is no file `{path}`.", "Check the path.")
        with path.open("rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise ProtocolError("no_such_file", f"`{path}` cannot be read: {error.strerror}.", "Check its mode.") from None
    if len(data) > MAX_SOURCE_BYTES:
        raise ProtocolError("too_large", f"`{path}` is over 16 MiB.", "Exclude it in ruff's configuration.")
    return data
