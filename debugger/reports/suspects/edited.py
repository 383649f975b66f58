"""The signal from git: code that has changed since the last commit, which is usually what has just broken a test.

A change counts in full if the failed test ran it, and less the further it is from what the test ran. A changed constant
or signature runs in no test, so it becomes a candidate through the lines that name it.
"""

import keyword
import re
from collections.abc import Iterator

from langdebug.debugger.reports.suspects.candidates import Candidate, Candidates
from langdebug.debugger.reports.suspects.edits import Edit, Edits
from langdebug.debugger.reports.suspects.functions import Function, Functions
from langdebug.debugger.reports.suspects.notes import FailedTest
from langdebug.protocol.rules.source_text import indentation

_CHANGED = "changed since the last commit"
_DEFINED_NAME = re.compile(r"\s*(?:async )?(?:def |class )?(\w+)")


def add_edits(found: Candidates, failure: FailedTest, functions: Functions, edits: Edits) -> None:
    """Gives the candidates their `edit` signal, and adds the changed code that is not among them."""
    for function, candidate in found.items():
        if function.path in edits.new_files and function.is_function:
            candidate.note("edit", 0.5, "its file is new since the last commit")
    for path in edits.changed.keys() & functions.codes_by_path.keys():
        for edit in edits.changed[path]:
            for function, line in _edited(functions, path, edit):
                candidate = found.get(function) or Candidate(function)
                if function.code is None:
                    strength, reason = _by_name(candidate, found, failure)
                else:
                    strength, reason = _by_lines(candidate, edit)
                if strength > candidate.signals.get("edit", 0):
                    candidate.note("edit", strength, reason, line)
                    found[function], candidate.edit = candidate, edit


def _edited(functions: Functions, path: str, edit: Edit) -> Iterator[tuple[Function, int]]:
    """What the edit lies in, each with its first changed line."""
    seen: set[Function] = set()
    for line in edit.lines or [_beside_deletion(functions.source(path).lines, edit)]:
        function = functions.at(path, line)
        if function is not None and function not in seen and line not in function.docstring:
            seen.add(function)
            yield function, line


def _beside_deletion(lines: list[str], edit: Edit) -> int:
    """The line that followed the deleted text if that is in the same block, or else the line before it."""
    deleted = next(text for text in edit.old if text.strip())
    after = next((n for n in range(edit.lines.start, len(lines) + 1) if lines[n - 1].strip()), None)
    if after is not None and indentation(lines[after - 1]) >= indentation(deleted):
        return after
    return next((n for n in range(min(edit.lines.start - 1, len(lines)), 0, -1) if lines[n - 1].strip()), 1)


def _by_lines(candidate: Candidate, edit: Edit) -> tuple[float, str]:
    if not candidate.ran:
        return 0.25, f"{_CHANGED}, but ran only outside this test"
    # A signature has no code of its own, and nor has every line of a long statement, so the line beside one will do.
    near = range(edit.lines.start - 1, edit.lines.stop + (not edit.lines))
    if edit.lines.start < candidate.function.body or any(line in candidate.ran for line in near):
        return 1, _CHANGED
    return 0.5, f"{_CHANGED}, in lines that this test did not run"


def _by_name(candidate: Candidate, found: Candidates, failure: FailedTest) -> tuple[float, str]:
    """For a statement outside any function, and for a function that never started."""
    function = candidate.function
    defined = _DEFINED_NAME.match(function.source.line(function.first))
    name = defined[1] if defined and not keyword.iskeyword(defined[1]) else None
    if "def " in (defined[0] if defined else ""):
        is_named = re.search(rf"\b{name}\(\)", failure.message)
        return (1, f"{_CHANGED}, and the exception names it") if is_named else (0, "")
    if any(code.path == function.path and line in function.lines for code, line in failure.stack):
        return 1, _CHANGED
    readers = [
        each for each in found.values() if name and each.function.code and each.function.mentions(name, each.ran)
    ]
    if not readers:
        return 0.25, _CHANGED
    reader = max(readers, key=lambda each: each.signals.get("spectrum", 0))
    for signal in ("spectrum", "whole"):
        candidate.note(signal, reader.signals.get(signal, 0))
    return 0.75, f"{_CHANGED}, and {reader.function.name} names it"
