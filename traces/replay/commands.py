"""A replay: every command on a recording, with no I/O but the trace's own. The engine runs these off the event loop."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from langdebug.debugger.engine import Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import Place, parse_place
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.recordings import Diff, Export, Goto, ReverseContinue, StepBack
from langdebug.protocol.requests.running import Continue, StepOp, Until
from langdebug.protocol.requests.stopping import Break, Watch
from langdebug.protocol.wire import Json
from langdebug.traces.queries.calls import calls, summary
from langdebug.traces.queries.changes import Target, text_of
from langdebug.traces.queries.history import history, why
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.replay.inspection import Reader
from langdebug.traces.replay.places import Location
from langdebug.traces.replay.stops import UNTIL
from langdebug.traces.store.opening import open_trace
from langdebug.traces.store.trace import Interrupted, Trace
from langdebug.traces.values.evaluation import names_in, parse
from langdebug.traces.values.model import MISSING

_WATCH_LIMIT = 240


class Replay:
    """`folder` is the base of the paths in requests."""

    def __init__(self, trace: Trace, folder: str, events: Events) -> None:
        self.trace = trace
        self.cursor = cursor = Cursor(trace, events)
        self._folder = folder
        reader = Reader(cursor)
        self._answers: dict[str, Callable[[Any], Json]] = {
            **{name: getattr(reader, name) for name in vars(Reader) if not name.startswith("_")},
            **{each.__name__: partial(each, cursor) for each in (history, why, calls, summary)},
            "diff": self._diff,
            "export": self._export,
        }

    def answer(self, request: Request) -> Json:
        reply = self._answers[request.cmd](request)
        is_about_the_run = request.cmd in ("history", "why", "calls", "summary") and self.cursor.present is None
        problem = self.trace.catalogue.incompleteness() if is_about_the_run else None
        return reply | ({"incomplete": problem} if problem else {})

    def catch_up(self, position: int | None, recorded: int | None) -> None:
        """For a live session, whose client has had the output already. With no position, the program has ended."""
        cursor = self.cursor
        self.trace.interruption.clear()
        self.trace.grow(recorded)
        cursor.present, cursor.tells_news = position, False
        cursor.to_end()

    def move(self, request: Resume) -> Json:
        """Gives the stop's own fields."""
        cursor = self.cursor
        try:
            if isinstance(request, Goto):
                return cursor.goto(request.position)
            if isinstance(request, StepBack):
                return cursor.step_back(request)
            if isinstance(request, ReverseContinue):
                return cursor.reverse_continue()
        except Interrupted:
            return {"reason": "pause"}
        if isinstance(request, StepOp) and cursor.moment.process.header.get("level") != "op":
            raise ProtocolError("unsupported", "The recording has no instructions.", "Record with `--level op`.")
        with self._until(request):
            return cursor.forward(None if isinstance(request, Continue | Until) else request)

    @contextmanager
    def _until(self, request: Resume) -> Iterator[None]:
        if isinstance(request, Until):
            self.cursor.stops.add_breakpoint(UNTIL, Break(at=str(request.at)), self.locate(request.at))
        try:
            yield
        finally:
            self.cursor.stops.remove(UNTIL)

    def locate(self, at: str | int) -> list[Location]:
        place, frame = parse_place(at), self.cursor.moment.frame
        if place.file is None and place.line is not None:
            if frame is None:
                raise ProtocolError("bad_place", f"`{at}` names no file.", "Use `file:line`.")
            place = Place(frame.code.file, line=place.line)
        return self.cursor.places.locate(place)

    def add_breakpoint(self, number: int, request: Break | Watch) -> Json:
        if isinstance(request, Watch):
            return self._add_watch(number, request)
        locations = self.locate(request.at)
        self.cursor.stops.add_breakpoint(number, request, locations)
        shown = [{"file": each.file, "line": each.line} for each in locations]
        return {**shown[0], "verified": True, **({"locations": shown} if len(shown) > 1 else {})}

    def _add_watch(self, number: int, request: Watch) -> Json:
        moment, tree = self.cursor.moment, parse(request.expr, "bad_condition")
        frame = moment.recorded_frame(request)
        target = Target(tree, frame.code.module, process=moment.process.start)
        if frame.code.kind == "class" or not set(names_in(tree)).isdisjoint(frame.code.variables):
            target.codes, target.frame = [frame.code], frame.number
        try:
            value, reply = moment.scope(frame).evaluate(tree), {}
        except ProtocolError as error:
            if error.code == "unsupported":
                raise
            value, reply = MISSING, {"message": f"{error.message} It stops when it gets a value."}
        self.cursor.stops.add_watch(number, request, target)
        return {"verified": True, "value": text_of(value, _WATCH_LIMIT), **reply}

    def _diff(self, request: Diff) -> Json:
        from langdebug.traces.queries.difference import difference

        other = open_trace(self._folder, request.other)
        try:
            reply = difference(self.trace, other)
            cut_short = [each.file.shown for each in (self.trace, other) if each.catalogue.incompleteness()]
            return reply | ({"incomplete": cut_short} if cut_short else {})
        finally:
            other.close()

    def _export(self, request: Export) -> Json:
        from langdebug.traces.queries.export import export

        return export(self.trace, os.path.join(self._folder, request.path), request.path, request.overwrite)
