"""A session's breakpoints and watches. They outlast a restart; the engine binds them afresh for each run."""

import itertools
from dataclasses import dataclass

from msgspec.structs import asdict

from langdebug.debugger.engine import Engine, Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.stopping import Binding, Breakpoint
from langdebug.protocol.requests.stopping import Break, Watch


@dataclass
class _Entry:
    number: int
    request: Break | Watch
    binding: Binding
    hits: int | None = None

    def row(self) -> Breakpoint:
        request = self.request
        row = Breakpoint(self.number, condition=request.condition, hits=self.hits, **asdict(self.binding))
        if isinstance(request, Watch):
            row.expr = request.expr
        else:
            row.at, row.hit, row.log, row.once = request.at, request.hit, request.log, request.once
        return row


class BreakpointTable:
    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        # The watches that have ended in this run. A rewind can bring one back.
        self._ended: dict[int, _Entry] = {}
        self._last_number = 0

    def __bool__(self) -> bool:
        return bool(self._entries)

    async def add(self, engine: Engine, request: Break | Watch) -> Breakpoint:
        """Sets it in the engine under the next id. One that the engine refuses uses up no id."""
        number = self._last_number + 1
        entry = _Entry(number, request, await engine.add_breakpoint(number, request))
        self._last_number = number
        self._entries[number] = entry
        return entry.row()

    async def delete(self, engine: Engine, number: int | None) -> list[int]:
        """Deletes one, or all for None, and gives their ids."""
        if number is not None and number not in self._entries:
            known = ", ".join(map(str, itertools.islice(self._entries, 30)))
            hint = f"The ids are {known}." if known else "There are none; `break` sets one."
            raise ProtocolError("no_such_breakpoint", f"There is no breakpoint {number}.", hint)
        numbers = list(self._entries) if number is None else [number]
        for each in numbers:
            self._entries.pop(each, None)
            await engine.remove_breakpoint(each)
        return numbers

    async def rows(self, engine: Engine) -> list[Breakpoint]:
        """All of them, brought up to date with what the engine has learned since they were set."""
        for number, status in (await engine.breakpoint_status()).items():
            if status.has_ended:
                if entry := self._entries.pop(number, None):
                    self._ended[number] = entry
            elif entry := self._entries.get(number) or self._ended.pop(number, None):
                self._entries[number] = entry
                entry.hits, entry.binding = status.hits, status.binding or entry.binding
        return [self._entries[number].row() for number in sorted(self._entries)]

    def fired(self, numbers: list[int]) -> None:
        """Drops those among them that were for once only."""
        for number in numbers:
            entry = self._entries.get(number)
            if entry and isinstance(entry.request, Break) and entry.request.once:
                del self._entries[number]

    async def rebind(self, engine: Engine, events: Events) -> None:
        """Sets the breakpoints in a new run. One that an edit has broken stays, unverified, with a warning."""
        self._ended.clear()
        for entry in list(self._entries.values()):
            if isinstance(entry.request, Watch):
                del self._entries[entry.number]
                message = f"The watch on `{entry.request.expr}` ended with the previous run."
                events.warn(RunWarning("watch_ended", message, entry.number))
                continue
            if entry.request.at.isdigit() and entry.binding.file:  # It meant the file that was current then.
                entry.request.at = f"{entry.binding.file}:{entry.request.at}"
            entry.hits = None
            try:
                entry.binding = await engine.add_breakpoint(entry.number, entry.request)
            except ProtocolError as error:
                entry.binding = Binding(verified=False, message=error.message)
                message = f"Breakpoint {entry.number} is not set: {error.message}"
                events.warn(RunWarning("breakpoint_lost", message, entry.number))
