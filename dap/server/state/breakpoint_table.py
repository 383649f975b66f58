"""The editor's breakpoints. It sends whole groups, and the session takes them one by one."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from langdebug.dap.messages.arguments import Conditions
from langdebug.dap.server.editor.connection import describe_error
from langdebug.dap.server.state.hit_conditions import HitCondition, parse_hits
from langdebug.dap.server.state.target import Target
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.stopping import Break, Catch, Delete, Watch

# The groups beside those of files, which go by their absolute paths.
FUNCTIONS = "functions"
DATA = "data"


@dataclass
class Entry:
    """`place` is a place for `break`, or a data breakpoint's id. `watch` is the latter's request, or its refusal."""

    place: str
    asked: Conditions
    watch: Watch | ProtocolError | None = None
    # The editor's id for it.
    id: int = 0
    # The session's id for it, while it is set there.
    number: int | None = None
    binding: Binding = field(default_factory=lambda: Binding(verified=False))
    # Whether it was refused, as opposed to waiting for its code to be loaded.
    has_failed: bool = False
    hits: HitCondition = field(default_factory=HitCondition)
    stops: int = 0

    @property
    def key(self) -> tuple[str | None, ...]:
        """Two entries with the same key are the same breakpoint."""
        return self.place, self.asked.condition, self.asked.hit_condition, self.asked.log_message

    def fail(self, message: str) -> None:
        """Marks it as refused or ended, for this reason."""
        self.number, self.binding, self.has_failed = None, Binding(verified=False, message=message), True


class EditorBreakpoints:
    def __init__(self) -> None:
        self._groups: dict[str, list[Entry]] = {}
        self._ids = itertools.count(1)
        # None until the editor has chosen.
        self.catch: Catch | None = None
        self.stops_when_uncaught = True

    def __iter__(self) -> Iterator[Entry]:
        return itertools.chain.from_iterable(self._groups.values())

    def find(self, numbers: list[int]) -> list[tuple[str, Entry]]:
        """Those with these ids in the session, and their groups."""
        groups = self._groups.items()
        return [(name, entry) for name, group in groups for entry in group if entry.number in numbers]

    async def replace(self, target: Target | None, name: str, wanted: list[Entry]) -> list[Entry]:
        """One that has not changed stays, with its count of hits. Without a target they wait for `bind_all`."""
        old, group = self._groups.setdefault(name, []), []
        for entry in wanted:
            kept = next((each for each in old if each.key == entry.key and each.id not in group), None)
            if kept is None:
                kept, entry.id = entry, next(self._ids)
                old.append(entry)  # Listed first, so that a cancelled request leaves nothing unknown set.
            if target is not None and not kept.binding.verified and kept.number is None:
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
            await set_catch(target, self.catch)

    async def bind_failed(self, target: Target) -> None:
        for entry in self:
            if entry.has_failed and entry.watch is None:
                await _bind(target, entry)

    async def unbind_all(self, target: Target) -> None:
        for entry in self:
            await _unbind(target, entry)

    async def count_stop(self, target: Target, entry: Entry) -> None:
        """Does the hit conditions that the protocol lacks: `% N` is set again, and `< N` is deleted when used up."""
        entry.stops += 1
        if entry.hits.repeats:
            await _bind(target, entry)
        elif entry.stops == entry.hits.most:
            await _unbind(target, entry)


async def set_catch(target: Target, catch: Catch) -> None:
    """An editor keeps one set of filters for all sessions, so those that only the probe has are left out elsewhere."""
    if not target.can("reload"):
        catch = replace(catch, exits=False, when="uncaught" if catch.when == "escaped" else catch.when)
    await target.ask(catch)


async def _bind(target: Target, entry: Entry) -> None:
    asked = entry.asked
    condition = (asked.condition or "").strip() or None
    try:
        if isinstance(entry.watch, ProtocolError):
            raise entry.watch
        if entry.watch is not None:
            reply = await target.ask(replace(entry.watch, condition=condition))
        else:
            entry.hits = hits = parse_hits(asked.hit_condition, bool(asked.log_message))
            first, log = hits.first if hits.first > 1 else None, asked.log_message or None
            reply = await target.ask(Break(at=entry.place, condition=condition, hit=first, log=log, once=hits.once))
        entry.number, entry.binding, entry.has_failed = reply.breakpoint.id, reply.breakpoint, False
    except ProtocolError as error:
        entry.fail(describe_error(error))


async def _unbind(target: Target, entry: Entry) -> None:
    if entry.number is not None:
        with suppress(ProtocolError):  # It may have been spent, or deleted by another client.
            await target.ask(Delete(breakpoint=entry.number))
        entry.number = None
