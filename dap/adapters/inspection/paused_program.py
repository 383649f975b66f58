"""The paused program: its threads and stacks, read once for each stop, and the state line made from them."""

import re
from collections import Counter
from contextlib import suppress

from langdebug.dap.adapters.connection import Connection, Refused
from langdebug.dap.adapters.inspection.values import Values, shorten
from langdebug.dap.adapters.languages.language import Language
from langdebug.dap.adapters.source_files import SourceFiles
from langdebug.dap.adapters.stack import Frame, Stack, read_stack
from langdebug.dap.messages import bodies
from langdebug.protocol.errors import ProtocolError, suggest
from langdebug.protocol.stacks import fold_stack
from langdebug.protocol.wire import Json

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
        return Values(self._connection, self._language)

    def forget(self) -> None:
        """The adapter's references die when the program moves."""
        self._stacks.clear()

    async def reread(self) -> None:
        if old := self.current:
            self.forget()
            self.current = await self.stack(old.thread)
            self.current.hidden = old.hidden

    async def stack(self, thread: int) -> Stack:
        if thread not in self._stacks:
            self._stacks[thread] = await read_stack(self._connection, self._sources, thread)
        return self._stacks[thread]

    async def thread_names(self) -> dict[int, str]:
        threads = (await self._connection.ask("threads", bodies.Threads)).threads or []
        names = {each.id: match[1] if (match := _GOROUTINE.match(each.name)) else each.name for each in threads}
        uses = Counter(names.values())
        self._names = {number: f"{name} #{number}" if uses[name] > 1 else name for number, name in names.items()}
        return self._names

    async def stack_named(self, thread: str | None) -> Stack:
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

    async def thread_rows(self, start: int = 0, count: int = MOST_THREADS) -> Json:
        """`threads`, and `cut` if there are more."""
        names = await self.thread_names()
        rows = []
        for number, name in list(names.items())[start : start + count]:
            is_current = self.current is not None and number == self.current.thread
            stack = await self.stack(number) if is_current else await self._other_stack(number)
            rows.append({"thread": name, **self._place(stack)})
        missing = len(names) - start - count
        return {"threads": rows} | ({"cut": {"threads": missing}} if missing > 0 else {})

    def _place(self, stack: Stack) -> Json:
        """The innermost frame of the project, its callers there, and the library function that it has called."""
        rows = stack.rows()
        own = [row for row in rows if "library" not in row]
        if not own:
            return rows[0] if rows else {}
        place = {**own[0], **self.source_of(stack.frame(own[0]["frame"]))}
        if height := stack.hidden + own[0]["frame"]:
            place["waits_in"] = stack.frames[height - 1].function
        if callers := [f"{row['function']} {row['file']}:{row['line']}" for row in own[1:]]:
            more = len(callers) - _MOST_CALLERS
            place["callers"] = callers[:_MOST_CALLERS] + [f"… +{more}"] * (more > 0)
        return place | ({"blocked": True} if stack.blocked else {})

    def source_of(self, frame: Frame | None) -> Json:
        if frame and frame.path and frame.line:
            with suppress(ProtocolError, IndexError):
                return {"source": shorten(self._sources.lines(frame.path)[frame.line - 1].strip())}
        return {}

    async def state(self, stack: Stack, number: int = 0) -> Json:
        """The state line's fields on the place and its values."""
        if stack.thread not in self._names:
            await self.thread_names()
        frame = stack.frame(number) if stack.frames or number else None
        ip, op = await self._instruction(frame)
        state: Json = {"pid": self.pid} if self.pid else {}
        state["thread"] = self._names.get(stack.thread)
        state |= {"file": frame and frame.file, "line": frame and frame.line, "function": frame and frame.function}
        state |= {"frame": number} if number else _inside(stack)
        state |= self.source_of(frame)
        registers = {"ip": ip, "sp": None, "depth": len(stack.shown) if stack.whole else None}
        state |= {"ip": ip, "op": op, "stack": None, "registers": registers}
        state |= {"call_stack": fold_stack(stack.rows()), "locals": None}
        if frame and not stack.blocked:
            state["locals"] = await self.locals_of(frame)
        if frame and state["locals"] is None and self._language.is_traced:
            state["blocked"] = True
        return state

    async def locals_of(self, frame: Frame) -> dict[str, str] | None:
        values = self.values()
        try:
            return await values.texts((await values.of_frame(frame))[0])
        except Refused:
            return None

    async def returned(self, stack: Stack, origin: Stack) -> Json:
        """The value of the function that a step from `origin` has left, where the adapter gives it."""
        if stack.frames and stack.thread == origin.thread and stack.depth == len(origin.shown) - 1:
            values = self.values()
            with suppress(Refused):
                for each in (await values.of_frame(stack.frames[0]))[1]:
                    called = each.name.removeprefix("(return) ")  # debugpy keeps one for each function.
                    if called == each.name or called.rpartition(".")[2] == origin.shown[0].function:
                        return {"returned": await values.short_text(each)}
        return {}

    def changed(self, stack: Stack, now: dict[str, str] | None) -> Json:
        """Notes the innermost frame's locals, and names those that differ from its last pause."""
        functions = dict(enumerate(frame.function for frame in reversed(stack.shown)))
        earlier = self._earlier.get(stack.thread, {})
        kept = self._earlier[stack.thread] = {at: was for at, was in earlier.items() if functions.get(at) == was[0]}
        if now is None:
            return {}
        height = len(functions) - 1
        _, before = kept.get(height, ("", now))
        kept[height] = functions[height], now
        names = [name for name, text in now.items() if before.get(name) != text]
        return {"changed": names} if names else {}

    async def instructions(self, frame: Frame, start: int, count: int) -> list[Json]:
        """The machine code from `start` instructions after the frame's next."""
        arguments = {"memoryReference": frame.address, "instructionOffset": start, "instructionCount": count}
        rows = []
        for each in (await self._connection.ask("disassemble", bodies.Instructions, **arguments)).instructions:
            op, _, argument = " ".join(each.instruction.split()).partition(" ")
            rows.append({"ip": address_of(each.address), "op": op, "arg": argument or None, "line": each.line})
        return rows

    async def _instruction(self, frame: Frame | None) -> tuple[int | None, str | None]:
        if frame and frame.address and self._connection.can("supportsDisassembleRequest"):
            with suppress(Refused):
                for row in await self.instructions(frame, 0, 1):
                    return row["ip"], row["op"]
        return None, None

    async def _other_stack(self, thread: int) -> Stack:
        try:
            stack = await self.stack(thread)
        except Refused:  # It may have ended meanwhile.
            stack = self._stacks[thread] = Stack(thread, [], whole=True)
        stack.hide_libraries()
        return stack


def address_of(reference: str | None) -> int | None:
    with suppress(ValueError):
        return int(reference or "", 0)
    return None


def _inside(stack: Stack) -> Json:
    """The library functions that frame 0 has called, outermost first."""
    names = [shorten(frame.function, 60) for frame in reversed(stack.frames[: stack.hidden])]
    return (
        {"inside": names if len(names) <= _MOST_INSIDE else [*names[: _MOST_INSIDE - 2], "…", names[-1]]}
        if names
        else {}
    )
