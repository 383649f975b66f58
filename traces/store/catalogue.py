"""The records that describe a run rather than move it: processes, sources, code, and how it ended."""

import bisect
from functools import cached_property
from typing import Any

from langdebug.protocol.wire import Json
from langdebug.traces.format.reader import Record

EVENTS = frozenset(("header", "process", "source", "code", "stack", "exception_type", "end", "footer", "sweep", "lost"))


class Code:
    """`key` is the position of its record, which is unique across processes."""

    def __init__(self, key: int, record: Record, process: "Process") -> None:
        self.key = key
        self.process = process
        self.function: str = record["function"]
        self.file: str = record["file"]
        self.module: str = record["module"]
        self.kind: str = record["kind"]
        self.line: int = record["line"]
        self.arguments: list[str] = record["arguments"]
        self.variables: list[str] = record["variables"]
        self.cells = frozenset(record["cells"])
        self.globals: list[str] = record["uses"]
        self.instructions: list[list[Any]] = record["instructions"]
        # What the indexer has seen of it in the current chunk. A crossing is a resumption or an exit.
        self.lines_run: set[int] = set()
        self.names_set: set[str] = set()
        self.calls = self.crossings = 0

    @cached_property
    def is_library(self) -> bool:
        return self.file in self.process.libraries

    @cached_property
    def _offsets(self) -> list[int]:
        return [row[0] for row in self.instructions]

    def instruction(self, ip: int, after: int = 0) -> list[Any]:
        """The offset, name and line of the instruction that `ip` lies in, or of a later one."""
        index = max(bisect.bisect_right(self._offsets, ip) - 1, 0)
        return self.instructions[min(index + after, len(self.instructions) - 1)]

    def line_at(self, ip: int) -> int:
        line: int = self.instruction(ip)[2] or self.line
        return line

    def source(self, line: int | None) -> str | None:
        lines = self.process.sources.get(self.file, [])
        return lines[line - 1].strip() if line and 0 < line <= len(lines) else None


class Process:
    """The records of one process stand together, from `start`. Their numbers mean nothing in another."""

    def __init__(self, start: int, header: Record) -> None:
        self.start = start
        self.header = header
        self.pid: int = header["pid"]
        self.sources: dict[str, list[str]] = {}
        self.libraries: set[str] = set()
        self.codes: dict[int, Code] = {}
        self.stacks: dict[int, list[Json]] = {}
        self.exception_names: dict[str, set[str]] = {}
        self.end: Record | None = None


class Catalogue:
    def __init__(self) -> None:
        self.processes: dict[int, Process] = {}
        self.codes: list[Code] = []
        self.footer: Record | None = None
        self.has_lost_events = False
        # Where everything was compared (True), or where the chance to do so ended (False).
        self._marks: list[tuple[int, bool]] = []

    @property
    def root(self) -> Process:
        return self.processes[0]

    def add(self, position: int, record: Record) -> None:
        event = record["event"]
        if event in ("header", "process"):
            self.processes[position] = Process(position, record)
        process = next(reversed(self.processes.values()))
        if event == "source":
            process.sources[record["file"]] = record["text"].split("\n")
            process.libraries.update([record["file"]] if record.get("library") else [])
        elif event == "code":
            process.codes[record["code"]] = Code(position, record, process)
            self.codes.append(process.codes[record["code"]])
        elif event == "stack":
            process.stacks[record["stack"]] = record["frames"]
        elif event == "exception_type":
            process.exception_names.setdefault(record["type"], set()).update(record["names"])
        elif event == "end":
            process.end = record
        elif event == "footer":
            self.footer = record
        else:
            self._marks.append((position, event == "sweep"))
            self.has_lost_events |= event == "lost"

    def is_swept_after(self, position: int) -> bool:
        """Whether a change that was out of view at this position is sure to have been found later."""
        index = bisect.bisect_right(self._marks, (position, True))
        return index < len(self._marks) and self._marks[index][1]

    def incompleteness(self) -> str | None:
        """Why the trace is not the whole of the run, if it is not."""
        for process in self.processes.values():
            whose = "The program" if process is self.root else f"Process {process.pid}"
            if process.end is not None and process.end["reason"] != "exit":
                return str(process.end.get("message") or process.end["reason"])
            if process.end is None and process is self.root:
                signal = (self.footer or {}).get("signal")
                return f"{whose} was ended by {signal}." if signal else f"{whose} did not reach a normal exit."
        return "The recording was cut off before its footer." if self.footer is None else None
