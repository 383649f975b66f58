"""Completes a trace once its program has ended: joins the children's records on, adds the footer, and compresses."""

import gzip
import os
import shutil
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import BinaryIO

import msgspec

from langdebug.traces.format.reader import decode_record
from langdebug.traces.format.records import End, Footer

_BLOCK = 1 << 20
_GZIP_LEVEL = 3
_ROOM_FOR_FOOTER = 1024
# Both recorders write `event` first, so a child's header becomes a `process` record by a change of this beginning.
_HEADER, _CHILD_HEADER = b'{"event":"header"', b'{"event":"process"'


def seal(path: str, exit_code: int | None, max_bytes: int, children: Mapping[str, bool]) -> bool:
    """`children` has each child's file, and whether it is still being written. False if nothing was recorded."""
    with open(path, "r+b") as file:
        last = _trim(file)
        if not last:
            return False
        footer = Footer(complete=False, exit_code=exit_code)
        with suppress(ValueError):
            record = decode_record(last)
            footer.complete = isinstance(record, End) and record.reason == "exit"
        with suppress(ValueError):
            footer.signal = signal.Signals(-(exit_code or 0)).name if (exit_code or 0) < 0 else None
        left = [child for child, is_growing in children.items() if is_growing or not _join(file, child, max_bytes)]
        footer.separate = list(map(os.path.basename, left)) or None
        file.write(msgspec.json.encode(footer) + b"\n")
    if path.endswith(".gz"):
        _compress(path)
    return True


def _join(file: BinaryIO, path: str, max_bytes: int) -> bool:
    """False if the child's records do not fit. Its file then stays, and is a trace by itself."""
    with open(path, "r+b") as child:
        _trim(child)
        if file.tell() + child.tell() > max_bytes - _ROOM_FOR_FOOTER:
            return False
        child.seek(0)
        if child.read(len(_HEADER)) == _HEADER:
            file.write(_CHILD_HEADER)
            shutil.copyfileobj(child, file, _BLOCK)
            file.flush()
    os.unlink(path)
    return True


def _compress(path: str) -> None:
    descriptor, scratch = tempfile.mkstemp(".gz", ".", os.path.dirname(path))
    try:
        with (
            open(descriptor, "wb") as raw,
            gzip.GzipFile("", "wb", _GZIP_LEVEL, raw) as packed,
            open(path, "rb") as plain,
        ):
            shutil.copyfileobj(plain, packed, _BLOCK)
        os.replace(scratch, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(scratch)


def _trim(file: BinaryIO) -> bytes:
    """Cuts off what follows the last whole line, leaves the file at its end, and gives that line or its end."""
    end = file.seek(0, os.SEEK_END)
    while end:
        start = max(end - _BLOCK, 0)
        file.seek(start)
        whole, newline, _ = file.read(end - start).rpartition(b"\n")
        end = start + len(whole) + len(newline)
        if newline:
            break
    file.truncate(end)
    file.seek(max(end - _BLOCK, 0))
    return file.read()[:-1].rpartition(b"\n")[2]
