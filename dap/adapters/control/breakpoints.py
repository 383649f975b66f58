"""Our breakpoints on an adapter's, which are set a whole file at a time and one to a line.

The adapter tests conditions. Hit counts and logpoints are done here, since adapters lack them or disagree on them.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from langdebug.dap.adapters.connection import Connection
from langdebug.dap.adapters.languages.language import Language, Location
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.adapters.stack import Frame
from langdebug.dap.messages import arguments, bodies
from langdebug.debugger.engine import BreakpointStatus, Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies import frames
from langdebug.protocol.replies.base import RunWarning
from langdebug.protocol.replies.causes import Unhit
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.stopping import Break
from langdebug.protocol.rules.hits import Hits, LogText

# The engine's own breakpoints.
ENTRY, UNTIL, PANIC = -1, -2, -3


@dataclass
class _Wanted:
    request: Break
    locations: list[Location]
    hits: Hits
    log: LogText | None


@dataclass
class _Set:
    """One of the adapter's breakpoints."""

    condition: str | None
    bound: bodies.Breakpoint = field(default_factory=bodies.Breakpoint)


class Breakpoints:
    def __init__(self, connection: Connection, language: Language, sources: SourceFiles, events: Events) -> None:
        # False once the program has ended, when breakpoints are only kept for a restart.
        self.live = True
        # Set when the adapter has said something about a condition, which it does only when one fails.
        self.doubted = False
        self._connection = connection
        self._language = language
        self._sources = sources
        self._events = events
        self._wanted: dict[int, _Wanted] = {}
        self._set: dict[Location, _Set] = {}

    async def add(self, number: int, request: Break, locations: list[Location]) -> Binding:
        """Sets a breakpoint. If the adapter refuses it, nothing of it is left behind."""
        log = LogText(request.log) if request.log else None
        for expr in filter(None, (request.condition, *(log.fields if log else ()))):
            self._language.check_expression(expr)
        if any(each.function for each in locations) and not self._connection.can("supportsFunctionBreakpoints"):
            message = f"The {self._connection.name} adapter has no function breakpoints."
            raise ProtocolError("unsupported", message, "Use `file:line`.")
        self._wanted[number] = _Wanted(request, locations, Hits(request.hit, request.once), log)
        try:
            await self._send(locations)
        except ProtocolError:
            with suppress(ProtocolError):
                await self.remove(number)
            raise
        return self._binding(locations)

    async def add_functions(self, number: int, names: list[str]) -> None:
        """Sets one of the engine's own breakpoints on these functions, if the adapter can."""
        if names and self._connection.can("supportsFunctionBreakpoints"):
            await self.add(number, Break(at=names[0]), [Location(function=name) for name in names])

    async def remove(self, number: int) -> None:
        if wanted := self._wanted.pop(number, None):
            await self._send(wanted.locations)

    def status(self) -> dict[int, BreakpointStatus]:
        return {
            number: BreakpointStatus(wanted.hits.count, self._binding(wanted.locations))
            for number, wanted in self._wanted.items()
            if number > 0
        }

    def unhit(self) -> list[Unhit]:
        """Why each breakpoint that never fired did not, as far as the adapter tells."""
        rows = []
        for number, wanted in self._wanted.items():
            if number > 0 and not wanted.hits.has_fired:
                binding = self._binding(wanted.locations)
                file, line = binding.file or None, binding.line or None
                kind, message = _why_unhit(wanted, binding)
                rows.append(Unhit(id=number, at=wanted.request.at, file=file, line=line, kind=kind, message=message))
        return rows

    def changed(self, bound: bodies.Breakpoint) -> None:
        """Takes the adapter's news that it has verified or moved one of its breakpoints."""
        for each in self._set.values():
            if bound.id is not None and each.bound.id == bound.id:
                bound.source, bound.line = bound.source or each.bound.source, bound.line or each.bound.line
                each.bound = bound

    async def fire(self, stop: bodies.Stopped, frame: Frame) -> list[int] | None:
        """Counts and logs the breakpoints at this stop, and gives those that stop. None if there are none here."""
        named = {place for place, each in self._set.items() if each.bound.id in (stop.hit_breakpoint_ids or [])}
        here = named | {place for place in self._set if self._is_at(place, frame, stop)}
        fired, doubted, self.doubted = [], self.doubted or stop.reason == "error", False
        for number, wanted in list(self._wanted.items()):
            places = here.intersection(wanted.locations)
            tested = not doubted and any(self._set[place].condition for place in places & named)
            if places and (tested or await self._holds(number, wanted, frame)):
                if not wanted.hits.fires():
                    continue
                if wanted.log:
                    values = [await self._text_of(each, frame) for each in wanted.log.fields]
                    self._events.log(wanted.log.filled(values))
                else:
                    fired.append(number)
                if wanted.hits.is_spent:
                    await self.remove(number)
        return fired if here else None

    def _is_at(self, place: Location, frame: Frame, stop: bodies.Stopped) -> bool:
        """For stops that name no breakpoints: a step that lands on one, or an adapter that has no ids."""
        if place.function:
            return "breakpoint" in stop.reason and not stop.hit_breakpoint_ids and frame.function == place.function
        is_unnamed = not stop.hit_breakpoint_ids and stop.reason in ("breakpoint", "entry")
        return is_unnamed and (place.path, self._set[place].bound.line or place.line) == (frame.path, frame.line)

    async def _holds(self, number: int, wanted: _Wanted, frame: Frame) -> bool:
        try:
            return not wanted.request.condition or await self._language.is_true(wanted.request.condition, frame)
        except ProtocolError as error:
            if error.code != "eval_error":
                raise
            message = f"The condition of breakpoint {number} failed: {error.message}"
            self._events.warn(RunWarning("condition_error", message, breakpoint=number))
            return True

    async def _text_of(self, expr: str, frame: Frame) -> str:
        try:
            return await self._language.text_of(expr, frame)
        except ProtocolError as error:
            return f"<{error.message}>"

    def _binding(self, locations: list[Location]) -> Binding:
        rows, bounds = [], [self._set[place].bound for place in locations]
        for place, bound in zip(locations, bounds, strict=True):
            given = place.path or (bound.source and bound.source.path)
            if given and (line := bound.line or place.line):
                rows.append(frames.Location(self._sources.shown(self._sources.locate(given) or given), line))
        # debugpy calls every function breakpoint verified, without looking.
        is_trusted = bool(rows) or not self._language.is_traced
        binding = Binding(verified=is_trusted and any(bound.verified for bound in bounds))
        if rows:
            binding.file, binding.line = rows[0].file, rows[0].line
        if len(rows) > 1:
            binding.locations = rows
        if not binding.verified and bounds[0].message:
            binding.message = bounds[0].message.strip()
        return binding

    async def _send(self, changed: list[Location]) -> None:
        for path in dict.fromkeys(place.path for place in changed):
            conditions: dict[Location, set[str | None]] = {}
            for wanted in self._wanted.values():
                for place in wanted.locations:
                    if place.path == path:
                        conditions.setdefault(place, set()).add(wanted.request.condition)
            # Breakpoints that share a line but not a condition have theirs tested here.
            tests = self._connection.can("supportsConditionalBreakpoints")
            fresh = {
                place: _Set(each.pop() if tests and len(each) == 1 else None) for place, each in conditions.items()
            }
            for place in fresh.keys() & self._set.keys():
                fresh[place].bound = self._set[place].bound
            self._set = {place: each for place, each in self._set.items() if place.path != path} | fresh
            if self.live:
                await self._send_file(path, fresh)

    async def _send_file(self, path: str | None, fresh: dict[Location, _Set]) -> None:
        """With no path, the breakpoints on functions."""
        asked: arguments.SetBreakpoints | arguments.SetFunctionBreakpoints
        if path:
            lines = [
                arguments.SourceBreakpoint(line=place.line or 0, condition=each.condition)
                for place, each in fresh.items()
            ]
            command, asked = "setBreakpoints", arguments.SetBreakpoints(bodies.SourceFile(path=path), lines)
        else:
            functions = [
                arguments.FunctionBreakpoint(name=place.function or "", condition=each.condition)
                for place, each in fresh.items()
            ]
            command, asked = "setFunctionBreakpoints", arguments.SetFunctionBreakpoints(functions)
        reply = await self._connection.ask(command, asked, bodies.Breakpoints)
        for each, bound in zip(fresh.values(), reply.breakpoints or [], strict=False):
            each.bound = bound


def _why_unhit(wanted: _Wanted, binding: Binding) -> tuple[str, str]:
    request = wanted.request
    if wanted.hits.count:
        return "too_few_hits", f"It stops from hit {request.hit}, and had {wanted.hits.count}."
    if not binding.verified:
        return "not_defined", binding.message or "The adapter found no code for it."
    if request.condition:
        return "not_reached", f"The line did not run with `{request.condition}` true."
    return "not_reached", "The line did not run while the breakpoint was set."
