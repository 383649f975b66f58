"""A trace file as blocks of whole lines, and those as records. Nothing in a trace is ever executed."""

import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from typing import Any

import orjson

from langdebug.protocol.errors import ProtocolError

Record = dict[str, Any]

FORMAT = "langdebug-trace"
VERSION = 1
_BLOCK = 1 << 17
_LONGEST_LINE = 1 << 28
_LONGEST_HEADER = 1 << 22
_RECORD_HINT = "`lang record -o FILE SCRIPT` writes one."


class TraceFile:
    """It stays open, so it can be read on after the recording has been compressed or replaced."""

    def __init__(self, path: str, shown: str) -> None:
        self.path = path
        self.shown = shown
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):
                raise ProtocolError("bad_trace", f"{shown} is not a regular file.", _RECORD_HINT)
            self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise ProtocolError("no_such_file", f"`{shown[:300]}` cannot be read: {reason}.", _RECORD_HINT) from None
        self.is_compressed = self.read(0, 2) == b"\x1f\x8b"

    def close(self) -> None:
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def read_header(self) -> Record:
        start = b""
        for piece in self._pieces(0):
            start += piece
            if b"\n" in piece or len(start) > _LONGEST_HEADER:
                break
        try:
            header = orjson.loads(start.partition(b"\n")[0])
        except orjson.JSONDecodeError:
            header = None
        is_trace = isinstance(header, dict) and header.get("format") == FORMAT and header.get("event") == "header"
        if not is_trace or type(header.get("version")) is not int or b"\n" not in start:
            problem = "its first line is not a trace's header" if start else "it is empty"
            raise ProtocolError("bad_trace", f"{self.shown} is not a trace: {problem}.", _RECORD_HINT)
        if header["version"] > VERSION:
            message = f"{self.shown} has format version {header['version']}, and this release reads up to {VERSION}."
            raise ProtocolError("newer_trace", message, "Upgrade langdebug.")
        return dict(header)

    def blocks(self, offset: int) -> Iterator[bytes]:
        """From an offset in the plain text. A last line with no newline was cut off by a crash, and is left out."""
        pending: list[bytes] = []
        for piece in self._pieces(offset):
            whole, newline, rest = piece.rpartition(b"\n")
            if newline:
                yield b"".join([*pending, whole, newline])
                pending = []
            pending.append(rest)
            if len(pending) * _BLOCK > _LONGEST_LINE:
                raise ProtocolError("bad_trace", f"{self.shown} has a line of over 256 MiB.", _RECORD_HINT)

    def fraction_read(self, offset: int) -> float:
        return min((self._file.tell() if self.is_compressed else offset) / max(self.status().st_size, 1), 1.0)

    def _pieces(self, offset: int) -> Iterator[bytes]:
        if not self.is_compressed:
            while piece := self.read(offset, _BLOCK):
                offset += len(piece)
                yield piece
            return
        self._file.seek(0)
        with gzip.GzipFile(fileobj=self._file) as stream:
            try:
                while piece := stream.read1(_BLOCK):
                    yield piece
            except EOFError:  # A copy that was cut short holds what came before.
                return
            except (OSError, zlib.error) as error:
                message = f"{self.shown} cannot be decompressed: {error}."
                raise ProtocolError("bad_trace", message, "Copy or record it again.") from None

    def parse(self, data: bytes, position: int) -> list[Record]:
        """`position` is that of the block's first line."""
        try:
            records: list[Record] = orjson.loads(b"[%s]" % data[:-1].replace(b"\n", b",\n"))
            if len(records) == data.count(b"\n"):
                return records
        except orjson.JSONDecodeError:
            pass
        records = []
        for line in data[:-1].split(b"\n"):
            try:
                records.append(orjson.loads(line))
            except orjson.JSONDecodeError:
                raise self.damaged(position + len(records), "is not JSON") from None
        return records

    def damaged(self, position: int, problem: str) -> ProtocolError:
        message = f"Line {position + 1} of {self.shown} {problem}."
        hint = f"The lines before it are a trace too: keep them with `head -n {position}`."
        return ProtocolError("bad_trace", message, hint, line=position + 1)
