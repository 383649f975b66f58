"""Reads commands: with editing, history and completion on a terminal, and plainly from a pipe."""

import os
import re
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path

import trio
from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress

from langdebug.cli.prompt.typed_commands import WORDS
from langdebug.debugger.system.stdio import StandardStreams
from langdebug.protocol.wire import LineSplitter

PROMPT = "(lang) "
_TAKE_PLACES = ("b", "why_not", "break", "tbreak", "until", "unt", "source", "list", "l")

# The program's names that could finish the text.
Names = Callable[[str], Awaitable[list[str]]]


class Interrupted(Exception):
    """Ctrl-C was pressed at the prompt."""


class PlainKeyboard:
    def __init__(self) -> None:
        self._stream = StandardStreams()
        self._splitter = LineSplitter()
        self._lines: deque[bytes] = deque()
        self._is_line_open = False

    async def read(self) -> str | None:
        """None at the end of the input."""
        while not self._lines:
            data = await self._stream.receive_some()
            self._lines.extend(self._splitter.feed(data) if data else self._splitter.finish())
            if not data and not self._lines:
                return None
        return self._lines.popleft().decode(errors="replace")

    def write(self, data: bytes) -> None:
        """Writes what the program wrote, which may stop in mid-line."""
        if data:
            self._is_line_open = not data.endswith(b"\n")
            self._put(data)

    def say(self, text: str) -> None:
        """Writes whole lines of ours."""
        self.write(b"\n" * self._is_line_open + text.encode())

    def _put(self, data: bytes) -> None:
        with suppress(OSError):  # The terminal has hung up, or the reader has gone.
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


class TerminalKeyboard(PlainKeyboard):
    """prompt_toolkit needs asyncio, so it runs in a thread. What is written meanwhile appears above the prompt."""

    def __init__(self, names: Names) -> None:
        super().__init__()
        self._session: PromptSession[str] = PromptSession(
            [("bold", PROMPT)],
            history=_history(),
            completer=_Completer(names),
            complete_while_typing=False,
            reserve_space_for_menu=4,
            interrupt_exception=Interrupted,
        )
        self._held: deque[bytes] = deque()
        self._is_reading = False
        self._is_cancelled = False

    async def read(self) -> str | None:
        async def end_when_cancelled() -> None:
            try:
                await trio.sleep_forever()
            finally:
                if self._is_reading:
                    self._is_cancelled = True
                    self._call_in_prompt(self._attend)

        self.say("")
        self._is_reading, self._is_cancelled = True, False
        async with trio.open_nursery() as nursery:
            nursery.start_soon(end_when_cancelled)
            try:
                answer = await trio.to_thread.run_sync(self._ask)
            finally:
                self._is_reading = False
                self._release()
            nursery.cancel_scope.cancel()
        if isinstance(answer, Interrupted):
            raise answer
        return answer

    def type_ahead(self, data: bytes) -> None:
        keys: list[KeyPress] = []
        Vt100Parser(keys.append).feed_and_flush(data.decode(errors="replace"))
        store_typeahead(self._session.input, keys)

    def _ask(self) -> str | Interrupted | None:
        try:
            return self._session.prompt(handle_sigint=False, pre_run=self._attend_soon)
        except Interrupted as interruption:
            return interruption
        except (EOFError, OSError):
            return None

    def _put(self, data: bytes) -> None:
        if self._is_reading:
            self._held.append(data)
            self._call_in_prompt(self._attend)
        else:
            super()._put(data)

    def _attend_soon(self) -> None:
        self._call_in_prompt(self._attend)

    def _call_in_prompt(self, function: Callable[[], None]) -> None:
        """Does nothing before the prompt is up or after it is done; at both moments it is attended to anyway."""
        app = self._session.app
        loop, context = app.loop, app.context
        if loop is not None and context is not None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(function, context=context.copy())

    def _attend(self) -> None:
        app = self._session.app
        if app.is_running and not app.is_done:
            if self._is_cancelled:
                app.exit(exception=EOFError)
            elif self._held:
                run_in_terminal(self._release)

    def _release(self) -> None:
        data = b"".join(self._held.popleft() for _ in range(len(self._held)))
        if data:
            # The prompt is drawn again over an unfinished line.
            super()._put(data if data.endswith(b"\n") else data + b"\n")
            self._is_line_open = False


class _Completer(Completer):
    def __init__(self, names: Names) -> None:
        self._names = names

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor.lstrip()
        command, space, _ = text.partition(" ")
        word = re.split(r"\W", text)[-1]
        found = trio.from_thread.run(self._names, text)
        if text == word or command in ("help", "h"):
            found = [*sorted(each for each in WORDS if each.startswith(word)), *found]
        for name in dict.fromkeys(found):
            yield Completion(name, -len(word))
        if space and command in _TAKE_PLACES:
            yield from PathCompleter().get_completions(Document(text.rpartition(" ")[2]), complete_event)


def _history() -> History:
    """Expressions may hold secrets, so the file is private."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "langdebug")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(folder / "history", os.O_WRONLY | os.O_CREAT, 0o600))
    except OSError:
        return InMemoryHistory()
    return FileHistory(folder / "history")
