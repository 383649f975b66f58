"""The commands that look at one moment of a recording."""

import fnmatch
from typing import Any, TypeVar

from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.places import Place, parse_place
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
from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json
from langdebug.traces.replay.cursor import Cursor
from langdebug.traces.replay.moment import stack_of
from langdebug.traces.values.access import child_count, children, known
from langdebug.traces.values.evaluation import parse
from langdebug.traces.values.formatting import show, type_name, value_limit
from langdebug.traces.values.model import Object, Outdated, definition_of, without_noise

Row = TypeVar("Row")

_SMALLEST_ROW = 40
_NESTED_CHILDREN = 10


def page(request: Paged, rows: list[Row], name: str, total: int | None = None) -> tuple[list[Row], Json]:
    """The rows that were asked for, and the reply's `cut` for those after them."""
    count = min(request.count or len(rows), request.budget // _SMALLEST_ROW + 1)
    chosen = rows[request.start : request.start + count]
    missing = (len(rows) if total is None else total) - request.start - len(chosen)
    return chosen, {"cut": {name: missing}} if missing > 0 else {}


class Reader:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._last_dumps: dict[tuple[str | None, str | None, bool], dict[str, str]] = {}

    def state(self, request: State) -> Json:
        return self._cursor.moment.fields(request)

    def eval(self, request: Eval) -> Json:
        moment = self._cursor.moment
        value = known(moment.scope(moment.recorded_frame(request)).evaluate(parse(request.expr)))
        reply = {"value": show(value, request.budget // 2), "value_type": type_name(value)}
        return reply | ({"expr": f"({request.expr.strip()})"} if request.keep else {})

    def inspect(self, request: Inspect) -> Json:
        moment, limit = self._cursor.moment, value_limit(request.budget)
        frame = moment.recorded_frame(request)
        scope, room = moment.scope(frame), [request.budget // _SMALLEST_ROW]
        if request.expr is None:
            variables = [(name, name, value) for name, value in scope.view.variables(frame).items()]
            chosen, cut = page(request, variables, "children")
            return {"length": len(variables), "children": _rows(chosen, request.depth, limit, room), **cut}
        path = request.expr.strip()
        value = known(scope.evaluate(parse(path, "bad_path")))
        if type(value) in (dict, list, tuple):  # The expression made it.
            pairs = value.items() if type(value) is dict else enumerate(value)
            found = [(show(key), f"{path}[{key!r}]", item) for key, item in pairs]
        else:
            found = children(value, path)
        total = max(child_count(value), len(found))
        chosen, cut = page(request, found, "children")
        reply: Json = {"value": show(value, limit if total else request.budget // 2), "value_type": type_name(value)}
        reply |= {"length": total, "children": _rows(chosen, request.depth, limit, room), **cut}
        return reply | ({"not_recorded": total - len(found)} if total > len(found) else {})

    def complete(self, request: Complete) -> Json:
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
            names = {name: value for name, _, value in children(owner, path)} if has_attributes else {}
        shown = sorted(name for name in names if name.startswith(prefix) and (prefix or not name.startswith("_")))
        return {"completions": [{"name": name, "kind": _kind_of(names[name])} for name in shown]}

    def backtrace(self, request: Backtrace) -> Json:
        moment = self._cursor.moment
        levels = moment.stack(request)
        rows = [{"frame": number, **level.row} for number, level in enumerate(levels)]
        chosen, cut = page(request, fold_stack(rows) if request.fold else rows, "frames")
        for row in chosen if request.locals else ():
            frame = levels[row["frame"]].frame
            if frame is not None:
                row.update(source=frame.code.source(row["line"]), **moment.locals_fields(frame, request.budget))
        return {"frames": chosen, "total": len(levels), **cut}

    def source(self, request: Source) -> Json:
        places = self._cursor.places
        try:
            place = parse_place(request.at) if request.at else Place()
        except ProtocolError as error:
            if error.code != "bad_place":
                raise
            place = Place(request.at)
        line = place.line
        if place.text or place.function:
            file, line, _ = places.locate(place)[0]
        elif place.file:
            file = places.find_file(place.file)
        else:
            row = self._cursor.moment.level(request).row
            file, line = places.find_file(row["file"]), line or row["line"]
        rows = [{"line": number, "text": text} for number, text in enumerate(places.sources[file], 1)]
        if line is not None and line > len(rows):
            raise ProtocolError("no_such_line", f"{file} has {len(rows)} lines.", f"See `source {file}`.")
        if line is None or request.start or request.count:
            chosen, cut = page(request, rows, "lines")
        else:
            chosen, cut = rows[max(line - 1 - request.context, 0) : line + request.context], {}
        return {"file": file, "line": line, "lines": chosen, "total": len(rows), **cut}

    def disassemble(self, request: Disassemble) -> Json:
        moment = self._cursor.moment
        code, ip = moment.recorded_frame(request).code, moment.level(request).ip
        rows = [{"ip": offset, "op": op, "line": line} for offset, op, line in code.instructions]
        chosen, cut = page(request, rows, "instructions")
        where = {"function": code.function, "file": code.file, "ip": ip and code.instruction(ip)[0]}
        return {**where, "start": request.start, "instructions": chosen, "total": len(rows), **cut}

    def threads(self, request: Threads) -> Json:
        rows = [{"thread": name, **stack_of(frame)[0].row} for name, frame in self._cursor.moment.threads().items()]
        chosen, cut = page(request, rows, "threads")
        processes = [
            {"pid": each.pid, "position": each.start} for each in self._cursor.trace.catalogue.processes.values()
        ]
        return {"threads": chosen, **({"processes": processes} if len(processes) > 1 else {}), **cut}

    def dump(self, request: Dump) -> Json:
        if request.what == "heap":
            hint = "Run the program live: `launch`, then `dump heap`."
            raise ProtocolError("unsupported", "A recording holds only the objects that the code had in view.", hint)
        moment = self._cursor.moment
        files = {code.module: code.file for code in moment.process.codes.values() if code.key < moment.position}
        if request.module is not None and request.module not in files:
            hint = suggest(request.module, files, "`dump modules` lists them.")
            raise ProtocolError("no_such_module", f"No module `{request.module}` is recorded by this position.", hint)
        files = {name: file for name, file in files.items() if request.module in (None, name)}
        if request.what == "globals":
            return self._globals(request, list(files))
        rows: list[Json] = [{"name": name, "file": file} for name, file in files.items()]
        if request.what == "symbols":
            rows = [row for name, file in files.items() for row in self._symbols(name, file)]
        chosen, cut = page(request, [row for row in rows if _matches(row["name"], request.match)], request.what)
        return {request.what: chosen, **cut}

    def _symbols(self, module: str, file: str) -> list[Json]:
        prefix = "" if module == "__main__" else f"{module}."
        lines = {each.name: each.line for each in self._cursor.places.definitions(file)}
        return [
            {"name": prefix + name, "kind": _kind_of(value), "file": file, "line": lines.get(name)}
            for name, value in self._cursor.moment.view.globals_of(module).items()
            if not name.startswith("__")
        ]

    def _globals(self, request: Dump, modules: list[str]) -> Json:
        texts, limit = {}, value_limit(request.budget)
        for module in modules:
            values = self._cursor.moment.view.globals_of(module)
            prefix = "" if module == "__main__" or request.module else f"{module}."
            for name, value in (values if request.all else without_noise(values)).items():
                if _matches(prefix + name, request.match):
                    texts[prefix + name] = show(value, limit)
        key = request.module, request.match, request.all
        before, self._last_dumps[key] = self._last_dumps.get(key, {}), texts
        chosen, cut = page(request, list(texts.items()), "globals")
        reply: Json = {"globals": dict(chosen), **cut}
        if request.since:
            reply["added"] = [name for name in texts if name not in before]
            reply["changed"] = [name for name, text in texts.items() if before.get(name, text) != text]
            reply["removed"] = [name for name in before if name not in texts]
        return reply


def _matches(name: str, pattern: str | None) -> bool:
    return pattern is None or pattern in name or fnmatch.fnmatchcase(name, pattern)


def _kind_of(value: Any) -> str:
    kind = definition_of(value).get("defines")
    return kind if kind in ("class", "module", "function") else "variable"


def _rows(found: list[tuple[str, str, Any]], depth: int, limit: int, room: list[int]) -> list[Json]:
    rows = []
    room[0] -= len(found)
    for name, path, value in found:
        row: Json = {"name": name, "value": show(value, limit), "value_type": type_name(value), "expr": path}
        if not isinstance(value, Outdated) and child_count(value):
            row["length"] = child_count(value)
            if depth > 1 and room[0] > 0:
                row["children"] = _rows(children(value, path)[:_NESTED_CHILDREN], depth - 1, limit, room)
        rows.append(row)
    return rows
