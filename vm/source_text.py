"""Source lines of files that are not UTF-8.

Python's own way to decode a source file needs `tokenize`, which the probe cannot import. So the probe reads every file
as UTF-8, and the daemon reads again any line that came with undecodable bytes in it.
"""

from importlib.util import decode_source
from pathlib import Path

import msgspec

from langdebug.protocol.replies.inspection import Listing

_UNDECODED = "\ufffd"


def decode_sources(row: msgspec.Struct, folder: str) -> None:
    """Mends the `source` of a reply and of the rows in it. `folder` is the base of their paths."""
    if isinstance(row, Listing):
        if any(_UNDECODED in each.text for each in row.lines):
            lines = _lines_of(folder, row.file)
            for each in row.lines:
                each.text = lines.get(each.line, each.text)
        return
    fields = msgspec.structs.asdict(row)
    if isinstance(source := fields.get("source"), str) and _UNDECODED in source and fields.get("file"):
        row.source = _lines_of(folder, fields["file"]).get(fields["line"], source).strip()  # type: ignore[attr-defined]
    for name in ("frames", "threads", "tasks", "watch"):
        inner = fields.get(name)
        for each in inner if isinstance(inner, list) else [inner] if inner else ():
            decode_sources(each, folder)


def _lines_of(folder: str, file: str) -> dict[int, str]:
    """By number. It is empty if the file cannot be read any more."""
    path = Path(folder, file)
    try:
        return dict(enumerate(decode_source(path.read_bytes()).split("\n"), 1)) if path.is_file() else {}
    except (OSError, SyntaxError, ValueError, LookupError):
        return {}
