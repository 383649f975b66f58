"""A replay: every command on a recording, with no I/O but the trace's own. The engine runs these off the event loop."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from langdebug.debugger.engine import Events
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import Place, parse_place
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.replies.frames import Location
from langdebug.protocol.replies.recordings import DiffReply, ExportReply, NotRun, RunAnswer
from langdebug.protocol.replies.stopping import Binding
from langdebug.protocol.requests.base import Request, Resume
from langdebug.protocol.requests.recordings import Diff, Export, Goto, ReverseContinue, StepBack, WhyNot
from langdebug.protocol.requests.running import Continue, StepOp, Until
from langdebug.protocol.requests.stopping import Break, Watch
from langdebug.traces.origins.questions import why_not_run
from langdebug.traces.queries.annotations import annotate
from langdebug.traces.queries.call_tree import summary
from langdebug.traces.queries.calls import calls
from langdebug.traces.queries.changes import Target, text_of
from langdebug.traces.queries.history import history, why, why_raised
from langdebug.traces.queries.lines import coverage, printed, trail
from langdebug.traces.queries.seen import seen
from langdebug.traces.queries.timeline import timeline
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.replay.inspection import Inspector
from langdebug.traces.replay.places import Site
from langdebug.traces.replay.stops import UNTIL, WATCH_LIMIT, Stop
from langdebug.traces.store.opening import open_trace
from langdebug.traces.store.trace import Interrupted, Trace
from langdebug.traces.values.evaluation import names_in, parse
from langdebug.traces.values.formatting import value_limit


class Replay:
    """`folder` is the base of the paths in requests."""

    def __init__(self, trace: Trace, folder: str, events: Events) -> None:
        self.trace = trace
        self.cursor = cursor = Cursor(trace, events)
        self._folder = folder
        inspector = Inspector(cursor)
        # By command: what answers it.
        self.answers: dict[str, Callable[[Any], Reply]] = {
            **{name: getattr(inspector, name) for name in vars(Inspector) if not name.startswith("_")},
            **{each.__name__: partial(each, cursor) for each in (history, why, why_raised, calls, summary)},
            **{each.__name__: partial(each, cursor) for each in (timeline, printed, coverage, trail, annotate, seen)},
            "why_not": self._why_not,
            "diff": self._diff,
            "export": self._export,
        }

    def answer(self, request: Request) -> Reply:
        reply, catalogue = self.answers[request.cmd](request), self.trace.catalogue
        if isinstance(reply, RunAnswer):
            # A program that is still running has no end to miss.
            reply.incomplete = catalogue.incompleteness() if self.cursor.present is None else catalogue.missing_start()
        return reply

    def catch_up(self, position: int | None, recorded: int | None) -> None:
        """Takes in what a live program has recorded since, and goes to its position, or else to its end."""
        cursor = self.cursor
        self.trace.interruption.clear()
        self.trace.grow(recorded)
        cursor.present, cursor.tells_news = position, False
        cursor.to_end()

    def move(self, request: Resume) -> Stop:
        """Carries out a command that moves the replay, and says why it stopped."""
        cursor = self.cursor
        try:
            if isinstance(request, Goto):
                return cursor.goto(request.position)
            if isinstance(request, StepBack):
                return cursor.step_back(request)
            if isinstance(request, ReverseContinue):
                return cursor.reverse_continue()
        except Interrupted:
            return Stop("pause")
        if isinstance(request, StepOp) and cursor.moment.process.header.level != "op":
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

    def locate(self, at: str | int) -> list[Site]:
        place, frame = parse_place(at), self.cursor.moment.frame
        if place.file is None and place.line is not None:
            if frame is None:
                raise ProtocolError("bad_place", f"`{at}` names no file.", "Use `file:line`.")
            place = Place(frame.code.file, line=place.line)
        return self.cursor.places.locate(place)

    def add_breakpoint(self, number: int, request: Break | Watch) -> Binding:
        if isinstance(request, Watch):
            return self._add_watch(number, request)
        sites = self.locate(request.at)
        self.cursor.stops.add_breakpoint(number, request, sites)
        shown = [Location(each.source.file, each.line) for each in sites]
        return Binding(file=shown[0].file, line=shown[0].line, verified=True, locations=shown if shown[1:] else [])

    def _add_watch(self, number: int, request: Watch) -> Binding:
        moment, tree = self.cursor.moment, parse(request.expr, "bad_condition")
        frame = moment.recorded_frame(request)
        target = Target(tree, frame.code.module, process=moment.process.start)
        if frame.code.kind == "class" or not set(names_in(tree)).isdisjoint(frame.code.variables):
            target.codes, target.frame = [frame.code], frame.number
        try:
            binding = Binding(verified=True, value=text_of(moment.scope(frame).evaluate(tree), WATCH_LIMIT))
        except ProtocolError as error:
            if error.code == "unsupported":
                raise
            binding = Binding(verified=True, value=None, message=f"{error.message} It stops when it gets a value.")
        self.cursor.stops.add_watch(number, request, target)
        return binding

    def _why_not(self, request: WhyNot) -> NotRun:
        sites, limit = self.locate(request.at), value_limit(request.budget)
        answers = [why_not_run(self.trace, self.cursor.horizon, each.source, each.line, limit) for each in sites]
        # A name may stand for several functions, and a breakpoint on it would have stopped in any of them.
        return max(answers, key=lambda answer: answer.ran)

    def _diff(self, request: Diff) -> DiffReply:
        from langdebug.traces.queries.difference import first_difference

        with closing(open_trace(self._folder, request.other)) as other:
            return first_difference(self.trace, other, request.only_control)

    def _export(self, request: Export) -> ExportReply:
        from langdebug.traces.queries.export import export

        return export(self.trace, os.path.join(self._folder, request.path), request.path, request.overwrite)
