"""The commands that look at the paused program."""

from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from typing import TypeVar

import trio

from langdebug.dap.adapters.connection import Connection
from langdebug.dap.adapters.inspection.paused_program import MOST_THREADS, PausedProgram, address_of
from langdebug.dap.adapters.inspection.values import MOST_CHILDREN
from langdebug.dap.adapters.languages.language import Language
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.adapters.stack import Frame, Stack
from langdebug.dap.messages import bodies
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.base import Paged, Reading
from langdebug.protocol.requests.inspection import (
    Backtrace,
    Complete,
    Disassemble,
    Dump,
    Eval,
    Inspect,
    Set,
    Source,
    Threads,
)
from langdebug.protocol.requests.running import State
from langdebug.protocol.rules.paging import Page, page_of, page_of_source
from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json

Row = TypeVar("Row")

_FRAMES_WITH_LOCALS = 50
_INSTRUCTIONS = 20
_MOST_ROWS = 10_000
_KINDS = {"method": "function", **{kind: kind for kind in ("function", "class", "module", "property")}}


class InspectionCommands:
    def __init__(
        self, connection: Connection, language: Language, sources: SourceFiles, program: PausedProgram
    ) -> None:
        self._connection = connection
        self._language = language
        self._sources = sources
        self._program = program
        # A native debugger resumes the program to make a call, and drops its frame ids.
        self._frames_are_stale = False

    async def on_state(self, request: State) -> Json:
        return await self._program.state(await self._stack(request), request.frame)

    async def on_backtrace(self, request: Backtrace) -> Json:
        stack = await self._stack(request)
        reply = _page(fold_stack(stack.rows()) if request.fold else stack.rows(), request, "frames")
        if request.locals:
            for number, row in enumerate(row for row in reply["frames"] if "library" not in row):
                frame, is_read = stack.frame(row["frame"]), number < _FRAMES_WITH_LOCALS and not stack.blocked
                row |= {
                    **self._program.source_of(frame),
                    "locals": await self._program.locals_of(frame) if is_read else None,
                }
        return {**reply, "total": len(stack.shown)} if stack.whole else {"frames": reply["frames"], "total": None}

    async def on_threads(self, request: Threads) -> Json:
        await self._stack(request)
        return await self._program.thread_rows(request.start, min(request.count or MOST_THREADS, _MOST_ROWS))

    async def on_source(self, request: Source) -> Json:
        frame = (await self._stack(request)).frame(request.frame)
        path, line = (frame.path, frame.line) if request.at is None else self._place(request.at, frame)
        if path is None:
            message = f"The source of `{request.at or frame.function}` is not known, or is not on this machine."
            raise ProtocolError("no_such_file", message, "Give `file:line`, or build with debug information (`-g`).")
        lines = [{"line": number, "text": text} for number, text in enumerate(self._sources.lines(path), 1)]
        page = page_of_source(len(lines), line, request.context, request.start, request.count)
        shown = _rows_of(lines, page, "lines")
        return {"file": self._sources.shown(path), "line": line, **shown, "total": len(lines)}

    async def on_eval(self, request: Eval) -> Json:
        frame = await self._frame(request)
        value = await self._within(request.timeout, lambda: self._language.run(request.expr, frame, request.keep))
        reply = {"value": await self._program.values().text(value), "value_type": value.type}
        return reply | ({"expr": value.evaluate_name} if request.keep else {})

    async def on_set(self, request: Set) -> Json:
        frame = await self._frame(request)
        await self._within(request.timeout, lambda: self._language.assign(request.name, request.expr, frame))
        value = await self._language.look_up(request.name, await self._frame(request))
        return {"value": await self._program.values().short_text(value)}

    async def on_inspect(self, request: Inspect) -> Json:
        frame, values = await self._frame(request), self._program.values()
        count = min(request.count or MOST_CHILDREN, _MOST_ROWS)
        if request.expr is None:
            every = (await values.of_frame(frame))[0]
            page = _page(every, request, "children")
            return {"length": len(every), **page, "children": await values.rows(page["children"], None, request.depth)}
        value = await self._language.follow(request.expr, frame)
        children, total = await self._language.children(value, request.start, count)
        reply: Json = {"value": await values.short_text(value), "value_type": value.type, "length": total}
        reply["children"] = await values.rows(children, request.expr, request.depth)
        if total and (missing := total - request.start - len(children)) > 0:
            reply["cut"] = {"children": missing}
        return reply

    async def on_complete(self, request: Complete) -> Json:
        arguments = {"frameId": (await self._frame(request)).id, "text": request.text, "column": len(request.text) + 1}
        targets = (await self._connection.ask("completions", bodies.Targets, **arguments)).targets
        return {
            "completions": [{"name": each.label, "kind": _KINDS.get(each.type or "", "variable")} for each in targets]
        }

    async def on_disassemble(self, request: Disassemble) -> Json:
        frame = await self._frame(request)
        if frame.address is None:
            raise ProtocolError("unsupported", "The adapter gives this frame no address.", "Try another `frame`.")
        rows = await self._program.instructions(frame, request.start, min(request.count or _INSTRUCTIONS, _MOST_ROWS))
        place = {"function": frame.function, "file": frame.file, "ip": address_of(frame.address)}
        return {**place, "start": request.start, "total": None, "instructions": rows}

    async def on_dump(self, request: Dump) -> Json:
        def matches(name: str) -> bool:
            return request.match is None or request.match in name or fnmatchcase(name, request.match)

        if request.what == "modules" and self._connection.can("supportsModulesRequest"):
            modules = (await self._connection.ask("modules", bodies.Modules)).modules
            rows = [{"name": each.name, "file": each.path} for each in modules if matches(each.name)]
            return {**_page(rows, request, "modules"), "total": len(rows)}
        if request.what != "globals" or request.module or request.since:
            message = f"The {self._connection.name} engine dumps only the frame's globals, and lists modules."
            raise ProtocolError("unsupported", message, "Launch a Python program with the default engine for more.")
        values = self._program.values()
        every = await values.in_scopes(await self._frame(request), "global")
        chosen = [each for each in every if matches(each.name) and (request.all or self._language.is_data(each))]
        reply = _page(chosen, request, "globals")
        return {**reply, "globals": await values.texts(reply["globals"]), "total": len(chosen)}

    async def _stack(self, request: Reading) -> Stack:
        if request.pid not in (None, self._program.pid):
            message = f"Process {request.pid} is not part of the session."
            raise ProtocolError("no_such_process", message, "A debug adapter follows one process.")
        if request.task is not None:
            raise ProtocolError("no_such_thread", "A debug adapter lists no tasks.", "`threads` lists the threads.")
        if self._frames_are_stale:
            await self._program.reread()
            self._frames_are_stale = False
        return await self._program.stack_named(request.thread)

    async def _frame(self, request: Reading) -> Frame:
        stack = await self._stack(request)
        if stack.blocked:
            raise self._language.blocked_error()
        return stack.frame(request.frame)

    def _place(self, at: str, frame: Frame) -> tuple[str | None, int | None]:
        try:
            return self._language.find_file(at), None
        except ProtocolError as error:
            if error.code != "no_such_file":
                raise
        path, line, _ = self._language.locations(at, frame.path)[0]
        return path, line

    async def _within(self, seconds: float, evaluate: Callable[[], Awaitable[Row]]) -> Row:
        self._language.has_run_code = True
        self._frames_are_stale = not self._language.is_traced
        with trio.move_on_after(seconds), self._connection.patience(seconds):
            return await evaluate()
        if await self._connection.cancel_last():
            raise ProtocolError("eval_timeout", f"It was interrupted after {seconds:g} s.", "Give a longer `timeout`.")
        raise self._connection.stuck()


def _page(rows: list[Row], request: Paged, name: str) -> Json:
    return _rows_of(rows, page_of(len(rows), request.start, request.count), name)


def _rows_of(rows: list[Row], page: Page, name: str) -> Json:
    return {name: rows[page.rows]} | ({"cut": page.cut(name)} if page.missing else {})
