"""The paused program: its threads and stacks, read once for each stop, and the state line made from them."""

import re
from collections import Counter
from contextlib import suppress

from msgspec import UNSET

from langdebug.dap.adapters.connection import Connection, Refused
from langdebug.dap.adapters.inspection.values import Values, shorten
from langdebug.dap.adapters.languages.language import Language
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.adapters.stack import Frame, Stack, read_stack
from langdebug.dap.messages import arguments, bodies
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.replies.base import Maybe
from langdebug.protocol.replies.frames import Waiter, number_stack, waiter_at
from langdebug.protocol.replies.inspection import Instruction, Waiters
from langdebug.protocol.replies.state import ProgramState, paused_in
from langdebug.protocol.rules.paging import page_of

MOST_THREADS = 100
_MOST_INSIDE = 4
_MOST_CALLERS = 6

# delve's names also hold the current function and a mark, so they change at every stop.
_GOROUTINE = re.compile(r"(?:\* )?\[(Go \d+)")


class PausedProgram:
    def __init__(self, connection: Connection, language: Language, sources: SourceFiles) -> None:
        self.pid: int | None = None
        # The stack of the thread that stopped.
        self.current: Stack | None = None
        self._connection = connection
        self._language = language
        self._sources = sources
        self._stacks: dict[int, Stack] = {}
        self._names: dict[int, str] = {}
        # For each thread, by a frame's height: its function, and its locals at its last pause.
        self._earlier: dict[int, dict[int, tuple[str, dict[str, str]]]] = {}

    def values(self) -> Values:
        """A reader of values with a fresh allowance of requests, for one reply."""
        return Values(self._connection, self._language)

    def forget(self) -> None:
        """The adapter's references die when the program moves."""
        self._stacks.clear()

    async def reread(self) -> None:
        """Reads the current stack again, after something has made the adapter drop its frame ids."""
        if old := self.current:
            self.forget()
            self.current = await self.stack(old.thread)
            self.current.hidden = old.hidden

    async def stack(self, thread: int) -> Stack:
        if thread not in self._stacks:
            self._stacks[thread] = await read_stack(self._connection, self._sources, thread)
        return self._stacks[thread]

    async def thread_names(self) -> dict[int, str]:
        """Each thread's name by its id. Names that several threads share get the id appended."""
        threads = (await self._connection.ask("threads", None, bodies.Threads)).threads or []
        names = {each.id: match[1] if (match := _GOROUTINE.match(each.name)) else each.name for each in threads}
        uses = Counter(names.values())
        self._names = {number: f"{name} #{number}" if uses[name] > 1 else name for number, name in names.items()}
        return self._names

    async def stack_named(self, thread: str | None) -> Stack:
        """The stack of the thread with this name, or of the one that stopped."""
        assert self.current is not None
        if thread is None or thread == self._names.get(self.current.thread):
            return self.current
        numbers = {name: number for number, name in (await self.thread_names()).items()}
        if thread not in numbers:
            hint = suggest(thread, numbers, "`threads` lists them.")
            raise ProtocolError("no_such_thread", f"There is no thread `{thread[:80]}`.", hint)
        return await self._other_stack(numbers[thread])

    async def project_stack(self, first: int | None) -> Stack:
        """After a pause: the given thread's stack if it runs the project's code, else the first that does."""
        numbers = sorted(await self.thread_names(), key=lambda number: number != first)[:MOST_THREADS]
        for number in numbers:
            if any(not frame.library for frame in (await self._other_stack(number)).frames):
                return self._stacks[number]
        return await self._other_stack(numbers[0]) if numbers else Stack(first or 0, [], whole=True)

    async def waiters(self, start: int = 0, count: int = MOST_THREADS) -> Waiters:
        """Where each thread is."""
        names = await self.thread_names()
        page, rows = page_of(len(names), start, count), []
        for number, name in list(names.items())[page.rows]:
            is_current = self.current is not None and number == self.current.thread
            rows.append(self._waiter(name, await self.stack(number) if is_current else await self._other_stack(number)))
        return Waiters(rows, cut=page.cut("threads"))

    def _waiter(self, name: str, stack: Stack) -> Waiter:
        """The innermost frame of the project, its callers there, and the library function that it has called."""
        frames = number_stack(stack.calls())
        waiter = waiter_at(frames)
        waiter.thread = name
        if own := [frame for frame in frames if not frame.library]:
            waiter.source = self.short_source(stack.frame(own[0].frame))
            waiter.blocked = stack.blocked
            if height := stack.hidden + own[0].frame:
                waiter.waits_in = stack.frames[height - 1].function
            callers = [f"{frame.function} {frame.file}:{frame.line}" for frame in own[1:]]
            more = len(callers) - _MOST_CALLERS
            waiter.callers = callers[:_MOST_CALLERS] + [f"… +{more}"] * (more > 0)
        return waiter

    def short_source(self, frame: Frame) -> Maybe[str]:
        """The text of the frame's line, for a row."""
        text = self._source(frame)
        return UNSET if text is None else shorten(text)

    def _source(self, frame: Frame | None) -> str | None:
        if frame and frame.path and frame.line:
            with suppress(ProtocolError, IndexError):
                return self._sources.lines(frame.path)[frame.line - 1].strip()
        return None

    async def state(self, stack: Stack, number: int = 0) -> ProgramState:
        """The state of one frame, without the reason for the stop."""
        if stack.thread not in self._names:
            await self.thread_names()
        frame = stack.frame(number) if stack.frames or number else None
        ip, op = await self._instruction(frame)
        variables = await self.locals_of(frame) if frame and not stack.blocked else None
        state = paused_in(
            stack.calls(), number, source=self._source(frame), ip=ip, op=op, variables=variables, is_whole=stack.whole
        )
        state.pid, state.thread = self.pid, self._names.get(stack.thread)
        if frame is None:
            state.file = state.function = None
        if number == 0:
            state.inside = _inside(stack)
        state.blocked = frame is not None and variables is None and self._language.is_traced
        return state

    async def locals_of(self, frame: Frame) -> dict[str, str] | None:
        """Each local's name and text, or None if the adapter cannot read them."""
        values = self.values()
        try:
            return await values.texts((await values.of_frame(frame))[0])
        except Refused:
            return None

    async def returned(self, stack: Stack, origin: Stack) -> str | None:
        """The value of the function that a step from `origin` has left, where the adapter gives it."""
        if stack.frames and stack.thread == origin.thread and stack.depth == len(origin.shown) - 1:
            values = self.values()
            with suppress(Refused):
                for each in (await values.of_frame(stack.frames[0]))[1]:
                    called = each.name.removeprefix("(return) ")  # debugpy keeps one for each function.
                    if called == each.name or called.rpartition(".")[2] == origin.shown[0].function:
                        return await values.short_text(each)
        return None

    def changed(self, stack: Stack, now: dict[str, str] | None) -> list[str]:
        """Notes the innermost frame's locals, and names those that differ from its last pause."""
        functions = dict(enumerate(frame.function for frame in reversed(stack.shown)))
        earlier = self._earlier.get(stack.thread, {})
        kept = self._earlier[stack.thread] = {at: was for at, was in earlier.items() if functions.get(at) == was[0]}
        if now is None:
            return []
        height = len(functions) - 1
        _, before = kept.get(height, ("", now))
        kept[height] = functions[height], now
        return [name for name, text in now.items() if before.get(name) != text]

    async def instructions(self, address: str, start: int, count: int) -> list[Instruction]:
        """The machine code from `start` instructions after `address`."""
        asked = arguments.Disassemble(address, instruction_count=count, instruction_offset=start)
        rows = []
        for each in (await self._connection.ask("disassemble", asked, bodies.Instructions)).instructions or []:
            op, _, argument = " ".join(each.instruction.split()).partition(" ")
            rows.append(Instruction(ip=address_of(each.address), op=op, arg=argument or None, line=each.line))
        return rows

    async def _instruction(self, frame: Frame | None) -> tuple[int | None, str | None]:
        if frame and frame.address and self._connection.can("supportsDisassembleRequest"):
            with suppress(Refused):
                for row in await self.instructions(frame.address, 0, 1):
                    return row.ip, row.op
        return None, None

    async def _other_stack(self, thread: int) -> Stack:
        try:
            stack = await self.stack(thread)
        except Refused:  # It may have ended meanwhile.
            stack = self._stacks[thread] = Stack(thread, [], whole=True)
        stack.hide_libraries()
        return stack


def address_of(reference: str | None) -> int | None:
    """A DAP memory reference as a number, or None if it is not one."""
    with suppress(ValueError):
        return int(reference or "", 0)
    return None


def _inside(stack: Stack) -> list[str]:
    """The library functions that frame 0 has called, outermost first."""
    names = [shorten(frame.function, 60) for frame in reversed(stack.frames[: stack.hidden])]
    return names if len(names) <= _MOST_INSIDE else [*names[: _MOST_INSIDE - 2], "…", names[-1]]
