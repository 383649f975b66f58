"""The one reader of trace files: it cuts a file into blocks of whole lines, and decodes those into typed records.

Nothing in a trace is ever executed.
"""

import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import get_args

import msgspec

from langdebug.protocol.errors import ProtocolError
from langdebug.traces.format.records import FORMAT, VERSION, AnyRecord, Header, Record, Unknown, event_of

_BLOCK = 1 << 17
_LONGEST_LINE = 1 << 28
_LONGEST_HEADER = 1 << 22
_RECORD_HINT = "`lang record -o FILE SCRIPT` writes one."
_EVENTS = frozenset(map(event_of, get_args(AnyRecord)))
# What comes of records that are well formed one by one, and do not fit together.
MALFORMED = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, StopIteration, AssertionError)
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(AnyRecord)


class _Outline(msgspec.Struct):
    """What a record of any version of the format can be trusted to have."""

    event: str
    format: str | None = None
    version: int | None = None


class _Kind(msgspec.Struct):
    event: str


def decode_record(line: bytes) -> Record:
    """Decodes one line, or raises ValueError."""
    try:
        return _decoder.decode(line)
    except msgspec.ValidationError:
        if msgspec.json.decode(line, type=_Kind).event in _EVENTS:
            raise
        return Unknown()


class TraceFile:
    """An open trace. It can still be read after the recording has been compressed or replaced under its name."""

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

    def is_replaced(self) -> bool:
        """Whether its name has passed to another file since it was opened."""
        try:
            return not os.path.samestat(self.status(), os.stat(self.path))
        except OSError:
            return False

    def fingerprint(self) -> list[int]:
        """Differs once the file has been changed or replaced."""
        status = self.status()
        return [status.st_size, status.st_mtime_ns, status.st_ino, zlib.crc32(self.read(0, 4096))]

    def read_header(self) -> Header:
        """Refuses a file that is not a trace, or that is of a later version."""
        start = b""
        for piece in self._pieces(0):
            start += piece
            if b"\n" in piece or len(start) > _LONGEST_HEADER:
                break
        line = start.partition(b"\n")[0]
        try:
            outline = msgspec.json.decode(line, type=_Outline)
        except (ValueError, RecursionError):
            outline = _Outline("")
        if (outline.event, outline.format) != ("header", FORMAT) or outline.version is None:
            problem = "its first line is not a trace's header" if start else "it is empty"
            raise ProtocolError("bad_trace", f"{self.shown} is not a trace: {problem}.", _RECORD_HINT)
        if outline.version > VERSION:
            message = f"{self.shown} has format version {outline.version}, and this release reads up to {VERSION}."
            raise ProtocolError("newer_trace", message, "Upgrade langdebug.")
        (header,) = self.parse(line, 0)
        assert isinstance(header, Header)
        return header

    def blocks(self, offset: int, most_records: int | None = None) -> Iterator[bytes]:
        """Yields runs of whole lines, from an offset in the uncompressed text."""
        for block in self._whole_lines(offset):
            if most_records is not None:
                count = block.count(b"\n")
                if count >= most_records:
                    if most_records > 0:
                        yield b"\n".join(block.split(b"\n")[:most_records]) + b"\n"
                    return
                most_records -= count
            yield block

    def _whole_lines(self, offset: int) -> Iterator[bytes]:
        """Blank lines at the end are left out, and so is a last line that a crash has cut short."""
        pending: list[bytes] = []
        for piece in self._pieces(offset):
            last = len(piece.rstrip())
            end = piece.find(b"\n", last) + 1 or piece.rfind(b"\n", 0, last) + 1 if last else 0
            if end:
                yield b"".join([*pending, piece[:end]])
                pending = []
            pending.append(piece[end:])
            if len(pending) * _BLOCK > _LONGEST_LINE:
                raise ProtocolError("bad_trace", f"{self.shown} has a line of over 256 MiB.", _RECORD_HINT)
        line = b"".join(pending).partition(b"\n")[0]
        with suppress(ValueError, RecursionError):
            decode_record(line)
            yield line + b"\n"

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

    def parse(self, block: bytes, position: int) -> list[Record]:
        """Decodes a block whose first line is at this position."""
        block += b"" if block.endswith(b"\n") else b"\n"  # The file's last line may lack one.
        with suppress(ValueError, RecursionError):
            records = _decoder.decode_lines(block)
            if len(records) == block.count(b"\n"):
                return records
        # Some line is damaged or of an unknown kind, and only going line by line tells which.
        records = []
        for line in block[:-1].split(b"\n"):
            try:
                records.append(decode_record(line))
            except msgspec.ValidationError as error:
                raise self.damaged(position + len(records), f"is not a record: {error}") from None
            except (ValueError, RecursionError):
                raise self.damaged(position + len(records), "is not JSON") from None
        return records

    @contextmanager
    def refusing_nonsense(self) -> Iterator[None]:
        """Indexing checks only the fields that it uses, so a record that makes no sense may be met in any question."""
        try:
            yield
        except MALFORMED as fault:
            message = f"{self.shown} has a record that cannot be read: {fault!r:.200}"
            raise ProtocolError("bad_trace", message, "If the file was not edited, please report this.") from fault

    def damaged(self, position: int, problem: str) -> ProtocolError:
        message = f"Line {position + 1} of {self.shown} {problem}."
        hint = f"The lines before it are a trace too: keep them with `head -n {position}`."
        return ProtocolError("bad_trace", message, hint, line=position + 1)
