"""Runs the playground's programs in the sandbox, each in a folder of its own that is removed afterwards."""

import re
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path, PurePosixPath

import trio

from langdebug.debugger.clients.link import Link, LinkOpener
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.causes import Limit, Sandboxing
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.running import Continue
from langdebug.protocol.requests.sessions import Begin, Join
from langdebug.protocol.wire import STREAMS, Json
from langdebug.web.messages import Execute, Executed, Finished, Limits, SourceFile, Wrote

LIMITS = Limits(seconds=5, memory_mb=64, output_bytes=100_000, program_bytes=256_000, files=20)
MOST_RUNS = 4
# Enough for all the output, even if each byte of it has to be escaped.
ROOMY = 1 << 20

_TRACE_BYTES = 48 << 20
_FILE_MB = 64
_FILE_NAME = re.compile(r"(?:\w[\w-]{0,59}/){0,4}\w[\w.-]{0,59}")
# It prints the kilobytes that count against the sandbox's limit before a program has done anything.
_MEASURE = """\
import os
lines = open("/proc/self/status") if os.path.exists("/proc/self/status") else ()
print(sum(int(line.split()[1]) for line in lines if line.startswith("VmData:")))
"""

Writer = Callable[[Wrote], Awaitable[None]]


def check_files(files: list[SourceFile], stdin: str = "") -> None:
    size = sum(len(text.encode()) for text in (stdin, *(each.text for each in files)))
    if size > LIMITS.program_bytes or len(files) > LIMITS.files:
        message = f"The program and its input are {size:,} bytes, in {len(files)} files."
        hint = f"The playground takes {LIMITS.program_bytes:,} bytes and {LIMITS.files} files."
        raise ProtocolError("too_large", message, hint)
    names = [each.name for each in files]
    folders = {str(folder) for name in names for folder in PurePosixPath(name[:400]).parents}
    for name in names:
        if not _FILE_NAME.fullmatch(name):
            hint = "Use letters, digits, `_`, `-` and `.`, as in `shop/prices.py`."
            raise ProtocolError("bad_request", f"`{name[:80]}` cannot be a file's name.", hint)
        if names.count(name) > 1 or name in folders:
            raise ProtocolError("bad_request", f"Two files or folders are called `{name}`.", "Rename one of them.")


@contextmanager
def folder_with(files: list[SourceFile], scratch: str) -> Iterator[str]:
    """The real path of a new folder in `scratch`. The names must have passed `check_files`."""
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as name:
        for each in files:
            Path(name, each.name).parent.mkdir(parents=True, exist_ok=True)
            Path(name, each.name).write_text(each.text, encoding="utf-8", newline="")
        yield str(Path(name).resolve())


@contextmanager
def taking_turn(places: trio.Semaphore, what: str) -> Iterator[None]:
    """Refuses at once if there is no place free."""
    try:
        places.acquire_nowait()
    except trio.WouldBlock:
        message = f"{places.max_value} {what} are running already."
        raise ProtocolError("too_many_runs", message, "Try again when one has ended.") from None
    try:
        yield
    finally:
        places.release()


def output_of(state: ProgramState, folder: str) -> list[Wrote]:
    """Tracebacks name the files as the page does."""
    texts = ((stream, getattr(state, stream)) for stream in STREAMS)
    return [Wrote(name, text.replace(f'File "{folder}/', 'File "')) for name, text in texts if text]


def limit_of(state: ProgramState) -> Limit | None:
    """The sandbox's own figure for memory includes the interpreter's."""
    if state.limit and state.limit.name == "memory":
        state.limit.message = f"The program needed more than {LIMITS.memory_mb} MB of memory."
    return state.limit


class Playground:
    """`scratch` is the server's private folder."""

    def __init__(self, open_link: LinkOpener, scratch: str) -> None:
        self._open_link = open_link
        self._scratch = scratch
        self._places = trio.Semaphore(MOST_RUNS, max_value=MOST_RUNS)
        # By whether it records: the megabytes that the interpreter and the probe take.
        self._own_memory: dict[bool, int] = {}
        self._measuring = trio.Lock()
        self._sandbox: Sandboxing | None = None

    async def sandbox(self) -> Sandboxing | None:
        """How programs are confined on this machine."""
        await self._memory_for(is_recorded=False)
        return self._sandbox

    async def run(self, files: list[SourceFile], stdin: str, trace: str | None, write: Writer) -> Finished:
        """Runs the first file to its end. Cancelling this ends the program."""
        check_files(files, stdin)
        if not files or not files[0].name.endswith(".py"):
            raise ProtocolError("bad_request", "The first file is the one that runs.", "Give it a name with `.py`.")
        with taking_turn(self._places, "programs"):
            return await self._run(files, stdin, trace, write, await self._memory_for(trace is not None))

    async def execute(self, request: Execute) -> Executed:
        texts: dict[str, str] = dict.fromkeys(STREAMS, "")

        async def keep(piece: Wrote) -> None:
            texts[piece.stream] += piece.text

        try:
            end = await self.run([SourceFile("main.py", request.code)], request.stdin, None, keep)
        except ProtocolError as error:
            if error.code != "syntax_error":
                raise
            return Executed("", f"SyntaxError: {error.message}", exit_code=1)
        level = end.sandbox.level if end.sandbox else None
        answer = Executed(texts["stdout"], None, texts["stderr"], end.exit_code, level)
        if end.limit:
            answer.error, answer.limit = end.limit.message, end.limit.name
        elif end.exit_code != 0:
            answer.error = texts["stderr"] or f"The program ended with {end.signal or f'status {end.exit_code}'}."
        return answer

    @asynccontextmanager
    async def held(
        self, files: list[SourceFile], memory: int | None, **launch: object
    ) -> AsyncIterator[tuple[Link, str]]:
        """A link to a program that waits for `begin`, and the program's folder."""
        sandbox: Json = {"seconds": LIMITS.seconds, "output_bytes": LIMITS.output_bytes, "file_mb": _FILE_MB}
        sandbox |= {"memory_mb": memory or await self._memory_for(is_recorded=False), "write": ["."]}
        with folder_with(files, self._scratch) as folder:
            async with self._open_link() as link:
                fields = {"program": files[0].name, "cwd": folder, "python": sys.executable, "engine": "python"}
                await link.call("launch", **fields, sandbox=sandbox, hold=True, catch={"when": "never"}, **launch)
                yield link, folder

    async def _run(
        self, files: list[SourceFile], stdin: str, trace: str | None, write: Writer, memory: int
    ) -> Finished:
        record = trace and {"path": trace, "max_bytes": _TRACE_BYTES, "overwrite": True}
        warnings = []
        async with self.held(files, memory, stdin=stdin, record=record, escapes=False) as (link, folder):
            await link.ask(Join(stream=True))
            state = await link.ask(Begin(wait=False, budget=ROOMY))
            while True:
                warnings += state.warnings
                for piece in output_of(state, folder):
                    await write(piece)
                if state.status == "exited":
                    break
                if state.status == "paused":  # It has called `breakpoint()`.
                    state = await link.ask(Continue(wait=False, budget=ROOMY))
                else:
                    state = read(await link.notices.receive(), ProgramState)
        code = state.exit_code if isinstance(state.exit_code, int) else None
        sandbox = state.sandbox and Sandboxing(state.sandbox.level, state.sandbox.why)
        return Finished(code, state.signal, False, sandbox, limit_of(state), warnings)

    async def _memory_for(self, is_recorded: bool) -> int:
        """The sandbox's limit, in MiB, that leaves a program its own share."""
        said = []

        async def keep(piece: Wrote) -> None:
            said.append(piece.text)

        async with self._measuring:
            if is_recorded not in self._own_memory:
                trace = f"{self._scratch}/measure.jsonl" if is_recorded else None
                end = await self._run([SourceFile("main.py", _MEASURE)], "", trace, keep, 4 * LIMITS.memory_mb)
                if end.exit_code != 0:
                    message = f"The sandbox cannot run a program here. {''.join(said)[-300:]}"
                    raise ProtocolError("no_sandbox", message, "`lang run --sandbox` may say more.")
                self._own_memory[is_recorded], self._sandbox = int("".join(said)) // 1024 + 1, end.sandbox
        return self._own_memory[is_recorded] + LIMITS.memory_mb
