"""The notes that a test run leaves for `lang test`: what the passing tests ran, and all about each failure.

They are far larger than a reply may be, so each process appends them as JSON lines to a file of its own, in a private
folder that also holds the run's plan. `debugger/reports/suspects/notes.py` declares the plan and each kind of line.
"""

from __future__ import annotations

import os
from _collections import _count_elements  # type: ignore[import-not-found]

from langdebug.protocol.rules.testing import COMMON_LINE_TESTS

from ...boot.json_text import decode, encode
from ...cpython.bytecode import CO_OPTIMIZED, line_ranges

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import TypedDict

    from ..pollution.experiment import Orders
    from .events import TestEvents
    from .followed_calls import Wanted
    from .wrong_value import Mark

    class Focus(TypedDict):
        functions: list[Wanted]
        statement: Wanted | None
        marks: list[Mark]

    class Plan(TypedDict):
        only: list[str] | None
        focus: dict[str, Focus]
        seed: int | None
        experiment: Orders | None


_TEST_FOLDERS = ("test", "tests", "testing")


def read_plan(folder: str) -> Plan:
    """A process that was started ahead of its plan waits here, until the end of its input says that there is one."""
    path = f"{folder}/plan.json"
    if not os.access(path, os.F_OK):
        os.read(0, 1)
    with open(path, encoding="utf-8") as file:
        plan: Plan = decode(file.read())
    return plan


class Notes:
    def __init__(self, folder: str, events: TestEvents) -> None:
        self._path = f"{folder}/{os.getpid()}.jsonl"
        self._events = events
        self._written_codes = 0
        # What has happened since the last line was written.
        self._passed: list[str] = []
        self._finished: list[str] = []
        self._counts: dict[tuple[int, int], int] = {}
        self._test_files: set[str] = set()
        self._test_folders: tuple[str, ...] = ()

    def add_test_file(self, shown: str) -> None:
        """The whole of a folder such as `tests` belongs to the tests, once a test is found in it."""
        if shown not in self._test_files:
            self._test_files.add(shown)
            parts = shown.split("/")[:-1]
            named = [number for number, part in enumerate(parts) if part in _TEST_FOLDERS]
            if named and not shown.startswith("/"):
                self._test_folders = tuple({*self._test_folders, "/".join(parts[: named[-1] + 1]) + "/"})

    def is_test(self, code: int) -> bool:
        """Whether the code with this id belongs to the tests, and not to what they test."""
        if code not in self._events.codes:
            return False
        shown = self._events.codes[code][1].shown
        name = shown.rpartition("/")[2]
        is_named_so = name == "conftest.py" or name.startswith("test_")
        return is_named_so or shown in self._test_files or shown.startswith(self._test_folders)

    def add_finished(self, test: str, has_passed: bool) -> None:
        self._finished.append(test)
        if has_passed:
            self._passed.append(test)
            _count_elements(self._counts, list(self._events.ran))

    def rare_code(self) -> set[int]:
        """The code in which the last test ran a line that few passing tests have run."""
        counts = self._counts
        return {place[0] for place in list(self._events.ran) if counts.get(place, 0) < COMMON_LINE_TESTS}

    def write(self, *lines: Mapping[str, object], has_lines: bool = True) -> None:
        """Writes these after what has happened since the last time, and the code that they refer to."""
        progress: dict[str, object] = {"kind": "progress", "finished": self._finished, "passed": self._passed}
        progress["lines"] = [(*place, count) for place, count in self._counts.items()] if has_lines else []
        self._finished, self._passed, self._counts = [], [], {}
        codes = [self._new_codes()] if has_lines else []
        data = b"".join(encode(each) + b"\n" for each in (*codes, progress, *lines))
        try:
            with open(self._path, "ab") as file:
                file.write(data)
        except OSError:  # The report does without suspects, and the tests go on.
            pass

    def _new_codes(self) -> Mapping[str, object]:
        rows = []
        for number, (code, file) in list(self._events.codes.items())[self._written_codes :]:
            first, qualname = code.co_firstlineno, getattr(code, "co_qualname", None)
            last = max([first, *(line for _, _, line in line_ranges(code) if line)])
            kinds = bool(code.co_flags & CO_OPTIMIZED), self.is_test(number)
            rows.append((number, (file.path, file.shown, code.co_name, qualname, first, last, *kinds)))
        self._written_codes += len(rows)
        return {"kind": "codes", "codes": rows}
