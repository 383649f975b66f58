"""The commands that look at one moment of a recording."""

from typing import Any, TypeVar

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import PLACE_RULES, Place, parse_place
from langdebug.protocol.replies.base import Cut
from langdebug.protocol.replies.dumps import Dumped, Module, Symbol
from langdebug.protocol.replies.frames import Waiter, fold_stack, number_stack
from langdebug.protocol.replies.inspection import (
    Completion,
    Completions,
    Contents,
    Frames,
    Instruction,
    Instructions,
    Listing,
    SourceLine,
    Value,
    Variable,
    Waiters,
)
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Paged
from langdebug.protocol.requests.inspection import (
    Backtrace,
    Complete,
    Disassemble,
    Dump,
    Eval,
    Inspect,
    Source,
    Threads,
)
from langdebug.protocol.requests.running import State
from langdebug.protocol.rules.matching import is_match
from langdebug.protocol.rules.paging import SMALLEST_ROW, page_of, page_of_source
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.store.catalogue import RecordedSource
from langdebug.traces.store.stacks import stack_of
from langdebug.traces.values.access import child_count, children, known
from langdebug.traces.values.evaluation import parse
from langdebug.traces.values.formatting import show, type_name, value_limit
from langdebug.traces.values.model import Object, description_of, without_noise

Row = TypeVar("Row")

_NESTED_CHILDREN = 10


def _page(request: Paged, rows: list[Row], name: str) -> tuple[list[Row], Cut]:
    """The rows that were asked for, and the reply's `cut` for those after them."""
    page = page_of(len(rows), request.start, request.count, request.budget)
    return rows[page.rows], page.cut(name)


class Inspector:
    """Each public method answers the command of its name."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._last_dumps: dict[tuple[str | None, str | None, bool], dict[str, str]] = {}

    def state(self, request: State) -> ProgramState:
        return self._cursor.moment.program_state(request)

    def eval(self, request: Eval) -> Value:
        moment = self._cursor.moment
        value = known(moment.scope(moment.recorded_frame(request)).evaluate(parse(request.expr)))
        reply = Value(show(value, request.budget // 2), type_name(value))
        if request.keep:
            reply.expr = f"({request.expr.strip()})"
        return reply

    def inspect(self, request: Inspect) -> Contents:
        moment, limit = self._cursor.moment, value_limit(request.budget)
        frame = moment.recorded_frame(request)
        scope, room = moment.scope(frame), [request.budget // SMALLEST_ROW]
        if request.expr is None:
            variables = [(name, name, value) for name, value in scope.view.variables(frame).items()]
            chosen, cut = _page(request, variables, "children")
            return Contents(length=len(variables), children=_rows(chosen, request.depth, limit, room), cut=cut)
        path = request.expr.strip()
        value = known(scope.evaluate(parse(path, "bad_path")))
        if type(value) in (dict, list, tuple):  # The expression made it.
            pairs = value.items() if type(value) is dict else enumerate(value)
            chosen, cut = _page(request, [(show(key), f"{path}[{key!r}]", item) for key, item in pairs], "children")
            total = held = len(value)
        else:
            total = child_count(value)
            held = total and (total if value.is_whole else value.recorded)
            page = page_of(total if request.start >= held else held, request.start, request.count, request.budget)
            chosen = children(value, path, page.rows.start, page.rows.stop)
            cut = page.cut("children") if request.start < held else {}
        return Contents(
            value=show(value, limit if total else request.budget // 2),
            value_type=type_name(value),
            length=total,
            children=_rows(chosen, request.depth, limit, room),
            not_recorded=total - held and total - held - len(value.raw_far_items()),
            cut=cut,
        )

    def complete(self, request: Complete) -> Completions:
        moment = self._cursor.moment
        frame = moment.recorded_frame(request)
        scope = moment.scope(frame)
        path, dot, prefix = (request.text.replace("(", " ").rpartition(" ")[2]).rpartition(".")
        names = scope.view.globals_of(frame.code.module) | scope.view.variables(frame)
        if dot:
            try:
                owner = known(scope.evaluate(parse(path)))
            except ProtocolError:
                owner = None
            has_attributes = isinstance(owner, Object) and owner.shape in ("object", "exception", "namespace")
            names = {str(name): value for name, value in owner.items} if has_attributes else {}
        shown = sorted(name for name in names if name.startswith(prefix) and (prefix or not name.startswith("_")))
        return Completions([Completion(name, _kind_of(names[name])) for name in shown])

    def backtrace(self, request: Backtrace) -> Frames:
        moment = self._cursor.moment
        levels = moment.stack(request)
        rows = (fold_stack if request.fold else number_stack)([level.row for level in levels])
        chosen, cut = _page(request, rows, "frames")
        for row in chosen if request.locals else ():
            frame = levels[row.frame].frame
            if frame is not None:
                row.source = frame.code.source(row.line)
                row.locals, row.cut = moment.locals_of(frame, request.budget)
        return Frames(chosen, len(levels), cut=cut)

    def source(self, request: Source) -> Listing:
        places = self._cursor.places
        try:
            place = parse_place(request.at) if request.at else Place()
        except ProtocolError as error:
            if error.code != "bad_place":
                raise
            place = Place(request.at)
        line = place.line
        if place.text or place.function:
            source, line, _ = places.locate(place)[0]
        elif place.file:
            source = places.find_file(place.file)
            # Of several versions, the one that is running here is the one that its lines refer to.
            running = (level.frame.code.text for level in self._cursor.moment.levels if level.frame)
            source = next((each for each in running if each.file == source.file), source)
        else:
            row, frame, _ = self._cursor.moment.level(request)
            source, line = frame.code.text if frame else places.find_file(row.file or ""), line or row.line
        total = len(source.lines)
        PLACE_RULES.check_line(source.file, line or 1, total)
        page = page_of_source(total, line, request.context, request.start, request.count, request.budget)
        rows = [SourceLine(number, text) for number, text in enumerate(source.lines[page.rows], page.rows.start + 1)]
        return Listing(source.file, line, rows, total, cut=page.cut("lines"))

    def disassemble(self, request: Disassemble) -> Instructions:
        moment = self._cursor.moment
        code, ip = moment.recorded_frame(request).code, moment.level(request).ip
        chosen, cut = _page(request, code.instructions, "instructions")
        return Instructions(
            function=code.function,
            file=code.file,
            ip=ip and code.instruction(ip).offset,
            start=request.start,
            instructions=[Instruction(ip=offset, op=op, line=line) for offset, op, line in chosen],
            total=len(code.instructions),
            cut=cut,
        )

    def threads(self, request: Threads) -> Waiters:
        tops = {name: stack_of(frame)[0].row for name, frame in self._cursor.moment.threads().items()}
        rows = [
            Waiter(thread=name, function=top.function, file=top.file, line=top.line, library=top.library)
            for name, top in tops.items()
        ]
        chosen, cut = _page(request, rows, "threads")
        processes = [
            Waiter(pid=each.pid, position=each.start) for each in self._cursor.trace.catalogue.processes.values()
        ]
        return Waiters(chosen, processes=processes if len(processes) > 1 else [], cut=cut)

    def dump(self, request: Dump) -> Dumped:
        if request.what == "heap":
            hint = "Run the program live: `launch`, then `dump heap`."
            raise ProtocolError("unsupported", "A recording holds only the objects that the code had in view.", hint)
        moment = self._cursor.moment
        sources = {code.module: code.text for code in moment.process.codes.values() if code.key < moment.position}
        if request.module is not None and request.module not in sources:
            hint = suggest(request.module, sources, "`dump modules` lists them.")
            raise ProtocolError("no_such_module", f"No module `{request.module}` is recorded by this position.", hint)
        sources = {name: source for name, source in sources.items() if request.module in (None, name)}
        if request.what == "globals":
            return self._globals(request, list(sources))
        if request.what == "symbols":
            symbols = [row for name, source in sources.items() for row in self._symbols(name, source)]
            symbols, cut = _page(request, [row for row in symbols if is_match(row.name, request.match)], "symbols")
            return Dumped(symbols=symbols, cut=cut)
        modules = [Module(name, source.file) for name, source in sources.items() if is_match(name, request.match)]
        modules, cut = _page(request, modules, "modules")
        return Dumped(modules=modules, cut=cut)

    def _symbols(self, module: str, source: RecordedSource) -> list[Symbol]:
        prefix = "" if module == "__main__" else f"{module}."
        lines = {each.name: each.line for each in self._cursor.places.definitions(source)}
        return [
            Symbol(prefix + name, _kind_of(value), source.file, lines.get(name))
            for name, value in self._cursor.moment.view.globals_of(module).items()
            if not name.startswith("__")
        ]

    def _globals(self, request: Dump, modules: list[str]) -> Dumped:
        texts, limit = {}, value_limit(request.budget)
        for module in modules:
            values = self._cursor.moment.view.globals_of(module)
            prefix = "" if module == "__main__" or request.module else f"{module}."
            for name, value in (values if request.all else without_noise(values)).items():
                if is_match(prefix + name, request.match):
                    texts[prefix + name] = show(value, limit)
        key = request.module, request.match, request.all
        before, self._last_dumps[key] = self._last_dumps.get(key, {}), texts
        chosen, cut = _page(request, list(texts.items()), "globals")
        reply = Dumped(globals=dict(chosen), cut=cut)
        if request.since:
            reply.added = [name for name in texts if name not in before]
            reply.changed = [name for name, text in texts.items() if before.get(name, text) != text]
            reply.removed = [name for name in before if name not in texts]
        return reply


def _kind_of(value: Any) -> str:
    kind = description_of(value).defines
    return kind if kind in ("class", "module", "function") else "variable"


def _rows(found: list[tuple[str, str, Any]], depth: int, limit: int, room: list[int]) -> list[Variable]:
    """`room` holds the number of rows that may still be made, at all depths together."""
    rows = []
    room[0] -= len(found)
    for name, path, value in found:
        row = Variable(name, show(value, limit), type_name(value), path)
        if child_count(value):
            row.length = child_count(value)
            if depth > 1 and room[0] > 0:
                row.children = _rows(children(value, path, 0, _NESTED_CHILDREN), depth - 1, limit, room)
        rows.append(row)
    return rows
