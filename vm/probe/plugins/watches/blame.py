"""Says which line made a change that a watch has noticed, or which lines may have.

A change is noticed at the next event, so the line that the noticing thread has just run made it, unless something else
ran since the last look. Two things can have:

- Other threads. The interpreter counts how often the GIL changes hands, so it is known whether any had a turn. If one
  did, each thread is a suspect unless its processor clock shows that it has been asleep all along.
- Earlier lines, where a large value was not compared after each of them.
"""

from __future__ import annotations

import sys
from _thread import get_ident

from ...control.stacks import thread_names
from ...cpython.bytecode import listing_of
from ...cpython.gil import find_switch_count, word_at
from ...system import thread_clock
from ...values.attributes import stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from ...control.run_state import RunState
    from .sentry import Line

    class Place(TypedDict, total=False):
        file: str | None
        line: int | None
        function: str
        source: str | None
        thread: str | None

    class Verdict(Place, total=False):
        uncertain: str
        candidates: list[Place]
        more_candidates: int


_MOST_CANDIDATES = 6
_STORES = frozenset(("STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_SUBSCR", "DELETE_ATTR"))
_OTHER_THREADS = "Other threads ran since the last look."
_EARLIER_LINES = "The value is too large to compare after every line of a busy loop."


class Blame:
    def __init__(self, run: RunState) -> None:
        self._run = run
        # By thread, the line of the project that it is running. The sentry keeps it up to date.
        self.running: dict[int, Line | None] = {}
        # The address of the interpreter's count, or 0.
        self.switch_count = find_switch_count()
        # By thread, the processor time that it had used at some moment before the last look.
        self.clocks: dict[int, int | None] = {}

    def read_clocks(self) -> dict[int, int | None]:
        """A new value for `clocks`, to be taken just before a look."""
        return {thread: _clock_of(thread) for thread in self._run.program_threads()}

    def suspect_threads(self, switches_seen: int, last_looker: int) -> list[int]:
        """The threads that may have run since the last look, this one first. Call it once the values have been read."""
        this = get_ident()
        switches = word_at(self.switch_count) - switches_seen if self.switch_count else None
        if switches == 0:
            return [this]
        if switches == 1 and last_looker:
            return list(dict.fromkeys([this, last_looker]))
        threads = dict.fromkeys([this, *[last_looker] * bool(last_looker), *self._run.program_threads(), *self.clocks])
        return [each for each in threads if each == this or not self._has_slept(each)]

    def verdict(self, threads: list[int], running: dict[int, Line | None], earlier: list[Line]) -> Verdict:
        """The fields that place a change. `running` is as it was when the value was read."""
        suspects: dict[tuple[int, int] | None, tuple[Line | None, int | None]] = {}
        for line, thread in [*((running.get(each), each) for each in threads), *((each, None) for each in earlier)]:
            suspects.setdefault(line and (id(line[0]), line[1]), (line, thread))
        ranked = list(suspects.values())
        if len(ranked) == 1:
            return self._place(ranked[0][0])  # type: ignore[return-value]
        # Lines that store into an object are the likeliest.
        ranked.sort(key=lambda each: (each[0] is None, each[0] is None or not _has_store(each[0])))
        names = thread_names(self._run) if len(threads) > 1 else {}
        candidates = []
        for line, thread in ranked[:_MOST_CANDIDATES]:
            candidates.append(self._place(line))
            if thread in names:
                candidates[-1]["thread"] = names[thread]
        reason = " ".join([_OTHER_THREADS] * (len(threads) > 1) + [_EARLIER_LINES] * bool(earlier))
        verdict: Verdict = {"file": None, "line": None, "uncertain": reason, "candidates": candidates}
        if ranked[_MOST_CANDIDATES:]:
            verdict["more_candidates"] = len(ranked) - _MOST_CANDIDATES
        return verdict

    def _has_slept(self, thread: int) -> bool:
        before = self.clocks.get(thread)
        return before is not None and before == _clock_of(thread)

    def _place(self, line: Line | None) -> Place:
        """A thread that runs only a library's code has no line."""
        if line is None:
            return {"file": None, "line": None}
        file = self._run.files.named(line[0].co_filename)
        return {"file": file.shown, "line": line[1], "function": line[0].co_name, "source": file.line(line[1])}


def _has_store(line: Line) -> bool:
    listing = listing_of(line[0])
    return any(listing.ops[offset] in _STORES for offset, number in listing.lines.items() if number == line[1])


def _clock_of(thread: int) -> int | None:
    """The processor time that a thread has used. None if it has ended, or if `threading` does not know it."""
    known = stored_attribute(sys.modules.get("threading"), "_active", {})
    number = stored_attribute(known.get(thread), "_native_id", None)
    return thread_clock(number) if type(number) is int else None
