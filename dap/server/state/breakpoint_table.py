"""The editor's breakpoints. It sends whole groups, and the session takes them one by one."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from langdebug.dap.messages.arguments import Conditions
from langdebug.dap.server.editor.connection import describe_error
from langdebug.dap.server.state.hit_conditions import Hits, parse_hits
from langdebug.dap.server.state.target import Target
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

# The groups beside those of files, which go by their absolute paths.
FUNCTIONS = "functions"
DATA = "data"


@dataclass
class Entry:
    """`place` is a place for `break`, or a data breakpoint's id. `watch` is the latter's request, or its refusal."""

    place: str
    asked: Conditions
    watch: Json | ProtocolError | None = None
    id: int = 0
    # What the session said of it, with the session's own `id` while it is set there.
    binding: Json = field(default_factory=dict)
    hits: Hits = field(default_factory=Hits)
    stops: int = 0

    @property
    def key(self) -> tuple[str | None, ...]:
        return self.place, self.asked.condition, self.asked.hit_condition, self.asked.log_message


class EditorBreakpoints:
    def __init__(self) -> None:
        self._groups: dict[str, list[Entry]] = {}
        self._ids = itertools.count(1)
        # The fields of `catch`, once the editor has chosen.
        self.catch: Json | None = None
        self.stops_when_uncaught = True

    def __iter__(self) -> Iterator[Entry]:
        return itertools.chain.from_iterable(self._groups.values())

    def find(self, numbers: list[int]) -> list[tuple[str, Entry]]:
        """Those with these ids in the session, and their groups."""
        groups = self._groups.items()
        return [(name, entry) for name, group in groups for entry in group if entry.binding.get("id") in numbers]

    async def replace(self, target: Target | None, name: str, wanted: list[Entry]) -> list[Entry]:
        """One that has not changed stays, with its count of hits. Without a target they wait for `bind_all`."""
        old, group = self._groups.setdefault(name, []), []
        for entry in wanted:
            kept = next((each for each in old if each.key == entry.key and each.id not in group), None)
            if kept is None:
                kept, entry.id = entry, next(self._ids)
                old.append(entry)  # Listed first, so that a cancelled request leaves nothing unknown set.
            if target is not None and not kept.binding.get("verified") and "id" not in kept.binding:
                await _bind(target, kept)
            group.append(kept.id)
        for entry in old:
            if target is not None and entry.id not in group:
                await _unbind(target, entry)
        by_id = {entry.id: entry for entry in old}
        self._groups[name] = [by_id[each] for each in group]
        return self._groups[name]

    async def bind_all(self, target: Target) -> None:
        """In a new session. A watch belongs to a frame of the old one."""
        for entry in self:
            entry.stops = 0
            if entry.watch is not None:
                entry.watch = ProtocolError("no_such_frame", "The watch ended with the previous run.", "Set it again.")
            await _bind(target, entry)
        if self.catch is not None:
            await target.call("catch", **self.catch)

    async def unbind_all(self, target: Target) -> None:
        for entry in self:
            await _unbind(target, entry)

    async def count_stop(self, target: Target, entry: Entry) -> None:
        entry.stops += 1
        if entry.hits.repeats:
            await _bind(target, entry)
        elif entry.stops == entry.hits.most:
            await _unbind(target, entry)


async def _bind(target: Target, entry: Entry) -> None:
    asked = entry.asked
    condition = (asked.condition or "").strip() or None
    try:
        if isinstance(entry.watch, ProtocolError):
            raise entry.watch
        if entry.watch is not None:
            reply = await target.call("watch", **entry.watch, **{"if": condition})
        else:
            entry.hits = hits = parse_hits(asked.hit_condition, bool(asked.log_message))
            counting = {"hit": hits.first if hits.first > 1 else None, "once": hits.once, "if": condition}
            reply = await target.call("break", at=entry.place, log=asked.log_message or None, **counting)
        entry.binding = {"verified": True, **reply["breakpoint"]}
    except ProtocolError as error:
        entry.binding = {"verified": False, "message": describe_error(error), "has_failed": True}


async def _unbind(target: Target, entry: Entry) -> None:
    if "id" in entry.binding:
        with suppress(ProtocolError):  # It may have been spent, or deleted by another client.
            await target.call("delete", breakpoint=entry.binding["id"])
        del entry.binding["id"]
