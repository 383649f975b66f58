"""The records that describe a run rather than move it: its processes, sources and code, and how it ended."""

import ast
import bisect
from collections.abc import Hashable
from functools import cached_property
from importlib.util import decode_source
from typing import NamedTuple, TypeVar, cast

import msgspec

from langdebug.protocol.definitions import parse_source
from langdebug.traces.format.records import (
    CodeObject,
    End,
    ExceptionType,
    Footer,
    Header,
    Lost,
    Record,
    SourceText,
    StackRow,
    Sweep,
    UnrecordedStack,
)

CATALOGUED = (Header, SourceText, CodeObject, UnrecordedStack, ExceptionType, End, Footer, Sweep, Lost)


class CodeRow(NamedTuple):
    """One bytecode instruction."""

    offset: int
    op: str
    line: int | None


# The first line, last line, column and end column of an instruction's source. Columns count UTF-8 bytes.
Span = tuple[int | None, int | None, int | None, int | None]

_decode_instructions = msgspec.json.Decoder(list[CodeRow]).decode
_decode_spans = msgspec.json.Decoder(list[Span | None]).decode


class RecordedSource:
    """One version of the text of one file, or of a source that is not a file."""

    def __init__(self, record: SourceText) -> None:
        self.file = record.file
        self.is_library = record.library
        self._record = record

    @cached_property
    def lines(self) -> list[str]:
        """Empty if the file could not be read as it ran."""
        raw = self._record.raw
        try:
            text = self._record.text if raw is None else decode_source(raw.encode("latin-1"))
        except (SyntaxError, ValueError, LookupError):
            return []
        return text.removesuffix("\n").split("\n")

    @cached_property
    def tree(self) -> ast.Module | None:
        """None if the text is for a later Python than ours."""
        return parse_source(self.lines)

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.stmt)] if self.tree else []


_NO_SOURCE = RecordedSource(SourceText(file="", text=""))


class Code:
    """A function, class body or module. `key` is the position of its record, and so is unique across processes."""

    def __init__(self, key: int, record: CodeObject, process: "Process") -> None:
        self.key = key
        self.process = process
        self.record = record
        self.function = record.function
        self.file = record.file
        self.module = record.module
        self.kind = record.kind
        self.line = record.line
        self.arguments = record.arguments
        self.variables = record.variables
        self.cells = record.cells
        self.globals = record.uses
        self.text = process.sources.get((record.file, record.source)) or _NO_SOURCE

    @cached_property
    def instructions(self) -> list[CodeRow]:
        return _decode_instructions(self.record.instructions)

    def instruction(self, ip: int, after: int = 0) -> CodeRow:
        """The instruction that `ip` lies in, or the one that comes `after` so many more."""
        return self.instructions[min(self._index_of(ip) + after, len(self.instructions) - 1)]

    def span(self, ip: int) -> Span | None:
        """Where in the source the instruction comes from. Traces have that from Python 3.11 on."""
        index = self._index_of(ip)
        return self._spans[index] if index < len(self._spans) else None

    def _index_of(self, ip: int) -> int:
        return max(bisect.bisect_right(self.instructions, ip, key=lambda each: each.offset) - 1, 0)

    @cached_property
    def _spans(self) -> list[Span | None]:
        return _decode_spans(self.record.spans)

    def line_at(self, ip: int) -> int:
        return self.instruction(ip).line or self.line

    def source(self, line: int | None) -> str | None:
        """The text of a line, without its indentation."""
        lines = self.text.lines
        return lines[line - 1].strip() if line and 0 < line <= len(lines) else None


Described = TypeVar("Described", RecordedSource, Code)


class Process:
    """The records of one process stand together, from `start`. The numbers in them mean nothing in another process."""

    def __init__(self, start: int, header: Header) -> None:
        self.start = start
        self.header = header
        self.pid = header.pid
        self.has_lines = header.level != "call"
        self.is_write_log = header.writes
        # How many records were dropped from its beginning, in a trace that keeps its end.
        self.skipped = 0
        # By file and version.
        self.sources: dict[tuple[str, int | None], RecordedSource] = {}
        self.codes: dict[int, Code] = {}
        self.stacks: dict[int, list[StackRow]] = {}
        self.exception_names: dict[str, set[str]] = {}
        self.end: End | None = None


class Catalogue:
    """It is small enough to be held in memory whole. `processes` are by their first position."""

    def __init__(self) -> None:
        self.processes: dict[int, Process] = {}
        self.codes: list[Code] = []
        self.footer: Footer | None = None
        self._described: dict[Hashable, RecordedSource | Code] = {}
        # The positions of sweeps (True), and those where the chance of a sweep was lost (False).
        self._marks: list[tuple[int, bool]] = []

    @property
    def root(self) -> Process:
        return self.processes[0]

    def add(self, position: int, record: Record) -> None:
        """Takes in a record of one of the `CATALOGUED` kinds."""
        if isinstance(record, Header):
            self.processes[position] = Process(position, record)
        process = next(reversed(self.processes.values()))
        match record:
            case SourceText():
                source = self._first_alike((process, record.file, record.raw or record.text), RecordedSource(record))
                process.sources[record.file, record.source] = source
            case CodeObject():
                self._add_code(position, record, process)
            case UnrecordedStack():
                process.stacks[record.stack] = record.frames
            case ExceptionType():
                process.exception_names.setdefault(record.type, set()).update(record.names)
            case End():
                process.end = record
            case Footer():
                self.footer = record
            case Sweep():
                self._marks.append((position, True))
            case Lost():
                self._marks.append((position, False))
                process.skipped += record.skipped

    def _add_code(self, position: int, record: CodeObject, process: Process) -> None:
        # Without the copies, it would keep its whole block of the file in memory.
        record.instructions, record.spans = record.instructions.copy(), record.spans.copy()
        code = Code(position, record, process)
        tables = bytes(record.instructions), bytes(record.spans)
        identity = process, code.text, code.module, code.function, code.line, *code.variables, hash(tables)
        process.codes[record.code] = self._first_alike(identity, code)
        if process.codes[record.code] is code:
            self.codes.append(code)

    def _first_alike(self, identity: Hashable, new: Described) -> Described:
        """After a `lost` record, sources and code are described again under new numbers."""
        return cast("Described", self._described.setdefault(identity, new))

    def is_swept_after(self, position: int) -> bool:
        """Whether a change that was out of view at this position is sure to have been found later."""
        index = bisect.bisect_right(self._marks, (position, True))
        return index < len(self._marks) and self._marks[index][1]

    def incompleteness(self) -> str | None:
        """Why the trace is not the whole of the run, if it is not."""
        return " ".join(filter(None, (self.missing_start(), self.missing_end()))) or None

    def missing_start(self) -> str | None:
        skipped = sum(process.skipped for process in self.processes.values())
        return f"Only the end of the run was kept: its first {skipped:,} records were dropped." if skipped else None

    def missing_end(self) -> str | None:
        for process in self.processes.values():
            if process.end is not None and process.end.reason != "exit":
                return process.end.message or process.end.reason
            if process.end is None and process is self.root:
                signal = self.footer and self.footer.signal
                return f"The program was ended by {signal}." if signal else "The program did not reach a normal exit."
        return "The recording was cut off before its footer." if self.footer is None else None
