"""The breakpoints and `catch` setting that every process of a run is given, and how far each breakpoint has got."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

import msgspec

from langdebug.debugger.engine import BreakpointStatus
from langdebug.protocol.errors import nearest
from langdebug.protocol.places import Place
from langdebug.protocol.replies.causes import Unhit
from langdebug.protocol.replies.frames import Location
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.stopping import Break, Catch
from langdebug.vm.messages import Advanced, Moved, Site, Stage

_STAGES = get_args(Stage)


class Found(msgspec.Struct):
    """The probe's answer to `locate`."""

    locations: list[Site]
    # If there are no locations: the functions that there are, to suggest one.
    names: list[str]


class Target(msgspec.Struct):
    """Where a probe is to stop: at these lines or, if there are none, in any function of this name."""

    locations: list[Site]
    name: str | None
    # What the user asked for, which a probe looks up again if it loads an edited file.
    place: Place


class BreakpointOrder(Target):
    """A breakpoint as a probe takes it."""

    id: int
    condition: str | None = msgspec.field(name="if")
    hit: int | None
    log: str | None
    once: bool


@dataclass
class _Entry:
    request: Break
    order: BreakpointOrder
    binding: Binding
    stage: Stage = "set"
    has_fired: bool = False


class StopSettings:
    def __init__(self) -> None:
        self.catch = Catch()
        self._entries: dict[int, _Entry] = {}
        self._ended: set[int] = set()
        # The hits of processes that have ended.
        self._banked: Counter[int] = Counter()

    def add(self, number: int, request: Break, place: Place, found: Found) -> tuple[BreakpointOrder, Binding]:
        """Gives what the probes need, and what the client is told."""
        target = target_of(place, found)
        order = BreakpointOrder(
            target.locations, target.name, place, number, request.condition, request.hit, request.log, request.once
        )
        if found.locations:
            binding = _bound_to(found.locations)
        else:
            near = nearest(str(place.function), found.names)
            advice = f"Did you mean `{near}`?" if near else "For a library's, use `module:function`."
            binding = unbound(f"No known file defines `{place.function}`; it binds if such a function runs. {advice}")
        self._entries[number] = _Entry(request, order, binding)
        return order, binding

    def remove(self, number: int) -> None:
        self._entries.pop(number, None)

    def has_any(self, numbers: Iterable[int]) -> bool:
        """Whether any of these breakpoints still exists."""
        return any(number in self._entries for number in numbers)

    def end(self, number: int) -> None:
        """Removes one that the session has not deleted, and so must be told of."""
        self.remove(number)
        self._ended.add(number)

    def fire(self, numbers: Iterable[int]) -> list[int]:
        """Notes that these have fired. Gives those that were for once only, and have now ended."""
        fired = [number for number in numbers if number in self._entries]
        for number in fired:
            self._entries[number].has_fired = True
        spent = [number for number in fired if self._entries[number].request.once]
        for number in spent:
            self.end(number)
        return spent

    def advance(self, progress: Advanced) -> None:
        """Keeps the furthest stage that any process has reported, to explain a breakpoint that never fires."""
        entry = self._entries.get(progress.id)
        if entry is not None:
            entry.stage = max(entry.stage, progress.stage, key=_STAGES.index)
            if not entry.binding.verified and progress.line is not None:
                entry.binding = Binding(file=progress.file, line=progress.line, verified=True, message=None)

    def move(self, moved: Moved) -> None:
        """A process has loaded an edit, and found the breakpoint's place anew."""
        if entry := self._entries.get(moved.id):
            lost = unbound("Its place is not in the edited file.")
            entry.binding = _bound_to(moved.locations) if moved.locations else lost
            if moved.locations and entry.order.place.line is not None:  # For the processes that start from now on.
                entry.order.place = msgspec.structs.replace(entry.order.place, line=moved.locations[0].line)

    def bank(self, hits: dict[int, int]) -> None:
        """Keeps the hits of a process that has ended."""
        self._banked.update(hits)

    def start_over(self) -> None:
        """After a rewind: the hits since the checkpoint never were, and a watch that has ended may be alive again."""
        self._banked.clear()
        self._ended.clear()

    def orders(self) -> list[BreakpointOrder]:
        """All of the breakpoints, for a new process."""
        return [each.order for each in self._entries.values()]

    def status(self, live_hits: Iterable[dict[int, int]]) -> dict[int, BreakpointStatus]:
        """`live_hits` are those of each running process. They count watches too, which are not kept here."""
        hits = self._banked.copy()
        for each_process in live_hits:
            hits.update(each_process)
        status = {number: BreakpointStatus(count) for number, count in hits.items()}
        status |= {number: BreakpointStatus(hits[number], each.binding) for number, each in self._entries.items()}
        return status | {number: BreakpointStatus(has_ended=True) for number in self._ended}

    def unhit(self, is_all_seen: bool) -> list[Unhit]:
        """Why each breakpoint that never fired did not. `is_all_seen` is false if some process was not debugged."""
        rows = []
        for number, each in self._entries.items():
            if not each.has_fired:
                kind, message = self._explain(number, each)
                if not is_all_seen and each.stage != "reached":
                    message = "No debugged process reached it, but some processes were not debugged."
                file, line = each.binding.file or None, each.binding.line or None
                rows.append(Unhit(id=number, at=each.request.at, file=file, line=line, kind=kind, message=message))
        return rows

    def _explain(self, number: int, entry: _Entry) -> tuple[str, str]:
        request, file = entry.request, entry.binding.file
        if entry.stage == "reached":
            hits = self._banked[number]
            if request.condition and not hits and not request.hit:
                return "condition_false", f"The line ran, but `{request.condition}` was never true."
            # A process that was killed has not said how many hits it had.
            count = f"{hits} time{'s' * (hits > 1)}, " if hits else ""
            counted = f" with `{request.condition}` true" if request.condition else ""
            return "too_few_hits", f"The line ran{counted} {count}fewer than {request.hit or 1} times."
        if not entry.order.locations:
            message = entry.binding.message or ""
            return "not_defined", message.replace("; it binds if such a function runs", ", and none ran")
        if entry.stage == "set":
            return "not_loaded", f"{file} was never imported or run."
        if entry.order.locations[0].function:
            return "not_called", f"`{request.at}` was not called while the breakpoint was set."
        if entry.stage == "entered":
            return "not_reached", "The code around the line ran, but never reached it."
        return "not_reached", f"{file} was loaded, but the line did not run while the breakpoint was set."


def target_of(place: Place, found: Found) -> Target:
    return Target(found.locations, None if found.locations else place.function, place)


def _bound_to(sites: list[Site]) -> Binding:
    first, *others = [Location(each.file, each.line) for each in sites]
    return Binding(file=first.file, line=first.line, verified=True, locations=others and [first, *others])


def unbound(why: str) -> Binding:
    """The binding of a breakpoint that has no place yet."""
    return Binding(file=None, line=None, verified=False, message=why)
