"""The commands that look at the paused program."""

from collections.abc import Awaitable, Callable, Sized
from typing import TypeVar

import trio
from msgspec import UNSET

from langdebug.dap.adapters.connection import Connection
from langdebug.dap.adapters.inspection.paused_program import MOST_THREADS, PausedProgram, address_of
from langdebug.dap.adapters.inspection.values import MOST_CHILDREN
from langdebug.dap.adapters.languages.language import Language
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.adapters.stack import Frame, Stack
from langdebug.dap.messages import arguments, bodies
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.dumps import Dumped, Module
from langdebug.protocol.replies.frames import fold_stack, number_stack
from langdebug.protocol.replies.inspection import (
    Completion,
    Completions,
    Contents,
    Frames,
    Instructions,
    Listing,
    SourceLine,
    Value,
    Waiters,
)
from langdebug.protocol.replies.state import ProgramState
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
from langdebug.protocol.rules.matching import is_match
from langdebug.protocol.rules.paging import Page, page_of, page_of_source

Result = TypeVar("Result")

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

    @property
    def dumps(self) -> list[str]:
        return ["globals", "modules"] if self._connection.can("supportsModulesRequest") else ["globals"]

    async def on_state(self, request: State) -> ProgramState:
        return await self._program.state(await self._stack(request), request.frame)

    async def on_backtrace(self, request: Backtrace) -> Frames:
        stack = await self._stack(request)
        every = (fold_stack if request.fold else number_stack)(stack.calls())
        page = _page(every, request)
        rows = every[page.rows]
        if request.locals:
            for number, row in enumerate(row for row in rows if not row.library):
                frame, is_read = stack.frame(row.frame), number < _FRAMES_WITH_LOCALS and not stack.blocked
                row.source = self._program.short_source(frame)
                row.locals = await self._program.locals_of(frame) if is_read else None
        return Frames(rows, len(stack.shown), cut=page.cut("frames")) if stack.whole else Frames(rows, None)

    async def on_threads(self, request: Threads) -> Waiters:
        await self._stack(request)
        return await self._program.waiters(request.start, min(request.count or MOST_THREADS, _MOST_ROWS))

    async def on_source(self, request: Source) -> Listing:
        frame = (await self._stack(request)).frame(request.frame)
        path, line = (frame.path, frame.line) if request.at is None else self._place(request.at, frame)
        if path is None:
            message = f"The source of `{request.at or frame.function}` is not known, or is not on this machine."
            raise ProtocolError("no_such_file", message, "Give `file:line`, or build with debug information (`-g`).")
        lines = self._sources.lines(path)
        page = page_of_source(len(lines), line, request.context, request.start, request.count)
        rows = [SourceLine(index + 1, lines[index]) for index in range(len(lines))[page.rows]]
        return Listing(self._sources.shown(path), line, rows, len(lines), cut=page.cut("lines"))

    async def on_eval(self, request: Eval) -> Value:
        frame = await self._frame(request)
        value = await self._within(request.timeout, lambda: self._language.run(request.expr, frame, request.keep))
        text = await self._program.values().text(value)
        return Value(text, value.type, expr=value.evaluate_name if request.keep else UNSET)

    async def on_set(self, request: Set) -> Value:
        frame = await self._frame(request)
        await self._within(request.timeout, lambda: self._language.assign(request.name, request.expr, frame))
        value = await self._language.look_up(request.name, await self._frame(request))
        return Value(await self._program.values().short_text(value))

    async def on_inspect(self, request: Inspect) -> Contents:
        frame, values = await self._frame(request), self._program.values()
        if request.expr is None:
            every = (await values.of_frame(frame))[0]
            page = _page(every, request)
            rows = await values.rows(every[page.rows], None, request.depth)
            return Contents(length=len(every), children=rows, cut=page.cut("children"))
        value = await self._language.follow(request.expr, frame)
        count = min(request.count or MOST_CHILDREN, _MOST_ROWS)
        children, total = await self._language.children(value, request.start, count)
        missing = (total or 0) - request.start - len(children)
        return Contents(
            value=await values.short_text(value),
            value_type=value.type,
            length=total,
            children=await values.rows(children, request.expr, request.depth),
            cut={"children": missing} if missing > 0 else {},
        )

    async def on_complete(self, request: Complete) -> Completions:
        frame = await self._frame(request)
        asked = arguments.Completions(request.text, column=len(request.text) + 1, frame_id=frame.id)
        targets = (await self._connection.ask("completions", asked, bodies.Targets)).targets or []
        return Completions([Completion(each.label, _KINDS.get(each.type or "", "variable")) for each in targets])

    async def on_disassemble(self, request: Disassemble) -> Instructions:
        frame = await self._frame(request)
        if frame.address is None:
            raise ProtocolError("unsupported", "The adapter gives this frame no address.", "Try another `frame`.")
        count = min(request.count or _INSTRUCTIONS, _MOST_ROWS)
        return Instructions(
            function=frame.function,
            file=frame.file,
            ip=address_of(frame.address),
            start=request.start,
            instructions=await self._program.instructions(frame.address, request.start, count),
            total=None,
        )

    async def on_dump(self, request: Dump) -> Dumped:
        if request.what not in self.dumps or (request.what == "globals" and (request.module or request.since)):
            message = f"The {self._connection.name} engine dumps only the frame's globals, and lists modules."
            raise ProtocolError("unsupported", message, "Launch a Python program with the default engine for more.")
        if request.what == "modules":
            modules = (await self._connection.ask("modules", None, bodies.Modules)).modules or []
            rows = [Module(each.name, each.path) for each in modules if is_match(each.name, request.match)]
            page = _page(rows, request)
            return Dumped(modules=rows[page.rows], total=len(rows), cut=page.cut("modules"))
        values = self._program.values()
        every = await values.in_scopes(await self._frame(request), "global")
        chosen = [
            each
            for each in every
            if is_match(each.name, request.match) and (request.all or self._language.is_data(each))
        ]
        page = _page(chosen, request)
        return Dumped(globals=await values.texts(chosen[page.rows]), total=len(chosen), cut=page.cut("globals"))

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

    async def _within(self, seconds: float, evaluate: Callable[[], Awaitable[Result]]) -> Result:
        self._language.has_run_code = True
        self._frames_are_stale = not self._language.is_traced
        with trio.move_on_after(seconds), self._connection.patience(seconds):
            return await evaluate()
        if await self._connection.cancel_last():
            raise ProtocolError("eval_timeout", f"It was interrupted after {seconds:g} s.", "Give a longer `timeout`.")
        raise self._connection.stuck()


def _page(rows: Sized, request: Paged) -> Page:
    return page_of(len(rows), request.start, request.count)
