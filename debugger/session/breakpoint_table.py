"""A session's breakpoints and watches. They outlast a restart; the engine binds them afresh for each run."""

import itertools
from dataclasses import dataclass, field

from langdebug.debugger.engine import Engine, Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.stopping import Break, Watch
from langdebug.protocol.wire import Json


@dataclass
class _Entry:
    number: int
    request: Break | Watch
    binding: Json = field(default_factory=dict)

    def row(self) -> Json:
        request = self.request
        asked: Json = {"if": request.condition}
        if isinstance(request, Watch):
            asked["expr"] = request.expr
        else:
            asked |= {"at": request.at, "hit": request.hit, "log": request.log, "once": request.once}
        return {"id": self.number, **self.binding, **{name: value for name, value in asked.items() if value}}


class BreakpointTable:
    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._last_number = 0

    def __bool__(self) -> bool:
        return bool(self._entries)

    async def add(self, engine: Engine, request: Break | Watch) -> Json:
        entry = _Entry(self._last_number + 1, request)
        entry.binding = await engine.add_breakpoint(entry.number, request)
        self._last_number = entry.number
        self._entries[entry.number] = entry
        return entry.row()

    async def delete(self, engine: Engine, number: int | None) -> list[int]:
        if number is not None and number not in self._entries:
            known = ", ".join(map(str, itertools.islice(self._entries, 30)))
            hint = f"The ids are {known}." if known else "There are none; `break` sets one."
            raise ProtocolError("no_such_breakpoint", f"There is no breakpoint {number}.", hint)
        numbers = list(self._entries) if number is None else [number]
        for each in numbers:
            self._entries.pop(each, None)
            await engine.remove_breakpoint(each)
        return numbers

    async def rows(self, engine: Engine) -> list[Json]:
        for number, status in (await engine.breakpoint_status()).items():
            if status.get("ended"):
                self._entries.pop(number, None)
            elif number in self._entries:
                self._entries[number].binding.update(status)
        return [entry.row() for entry in self._entries.values()]

    def fired(self, numbers: list[int]) -> None:
        for number in numbers:
            entry = self._entries.get(number)
            if entry and isinstance(entry.request, Break) and entry.request.once:
                del self._entries[number]

    async def rebind(self, engine: Engine, events: Events) -> None:
        """Sets the breakpoints in a new run. One that an edit has broken stays, unverified, with a warning."""
        for entry in list(self._entries.values()):
            if isinstance(entry.request, Watch):
                del self._entries[entry.number]
                message = f"The watch on `{entry.request.expr}` ended with the previous run."
                events.warn({"kind": "watch_ended", "message": message, "breakpoint": entry.number})
                continue
            if entry.request.at.isdigit() and "file" in entry.binding:  # It meant the file that was current then.
                entry.request.at = f"{entry.binding['file']}:{entry.request.at}"
            try:
                entry.binding = await engine.add_breakpoint(entry.number, entry.request)
            except ProtocolError as error:
                entry.binding = {"verified": False, "message": error.message}
                message = f"Breakpoint {entry.number} is not set: {error.message}"
                events.warn({"kind": "breakpoint_lost", "message": message, "breakpoint": entry.number})
