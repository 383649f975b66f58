"""The prompt for people: a client like any other, on its own daemon or on the shared one.

One task reads a command, sends it and shows the reply. Beside it, a second shows the states that nobody here asked for
(another client's step, or new output), a third turns Ctrl-C into `pause`, and a fourth copies what the program writes
to its terminal. A lock keeps their writing in order. While a command lets the program run, the keys go to the program.
"""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress

import trio

from langdebug.cli.engines import create_engine
from langdebug.cli.prompt import typed_commands
from langdebug.cli.prompt.keyboard import Interrupted, PlainKeyboard, TerminalKeyboard
from langdebug.cli.prompt.painter import Painter, output_of
from langdebug.cli.prompt.program_terminal import ProgramTerminal
from langdebug.debugger.clients.link import Answer, Answered, Link, daemon_gone, open_own_link
from langdebug.debugger.daemon.connect import open_shared_link
from langdebug.debugger.system.stdio import StandardStreams
from langdebug.protocol.commands import find_command
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply, read
from langdebug.protocol.replies.inspection import Listing
from langdebug.protocol.replies.state import ProgramState, Status
from langdebug.protocol.requests.base import MAX_SECONDS, Running
from langdebug.protocol.requests.inspection import Complete, Source
from langdebug.protocol.requests.running import Input, Pause, Wait
from langdebug.protocol.requests.sessions import Join, Opening
from langdebug.protocol.wire import Json

_SOURCE_BUDGET = 1 << 20
# Another client may be keeping the session busy, and colours and completions are not worth waiting for.
_GLANCE_SECONDS = 2.0
# Input that is sent cannot be taken back, so keys typed ahead of a quick step are left for the prompt.
_TYPE_AHEAD_SECONDS = 0.5
_NOT_REPEATED = ("restart", "launch", "break", "watch", "delete", "input")


async def converse(opening: Json) -> bool:
    """Whether the session could be opened."""
    is_shared = opening.get("session") is not None
    with trio.open_signal_receiver(signal.SIGINT) as interrupts, ExitStack() as cleanup:
        async with open_shared_link() if is_shared else open_own_link(create_engine) as link:
            conversation = Conversation(link, is_shared)
            # A shared program outlives this process, so it cannot depend on our terminal.
            if conversation.is_interactive and opening["cmd"] == "launch" and not is_shared:
                conversation.terminal = ProgramTerminal(conversation.keyboard.write)
                cleanup.callback(conversation.terminal.close)
                opening = {**opening, "tty": conversation.terminal.path}
            await conversation.run(opening, interrupts)
            if link.lost:
                raise daemon_gone()
    return conversation.has_started


class Conversation:
    def __init__(self, link: Link, is_shared: bool) -> None:
        self.is_interactive = os.isatty(0) and os.isatty(1)
        self.keyboard = TerminalKeyboard(self._names) if self.is_interactive else PlainKeyboard()
        self.terminal: ProgramTerminal | None = None
        self.has_started = False
        self._link = link
        self._is_shared = is_shared
        self._painter = Painter()
        self._position = typed_commands.Position()
        self._session: str | None = None
        self._status: Status | None = "running"
        self._is_asking = False
        self._showing = trio.StrictFIFOLock()

    async def run(self, opening: Json, interrupts: AsyncIterator[int]) -> None:
        """Opens the session, and takes commands until the person leaves or the session ends."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._follow_notices, nursery.cancel_scope)
            nursery.start_soon(self._pause_on, interrupts)
            if self.terminal:
                nursery.start_soon(self.terminal.follow)
            self.has_started = (await self._ask(opening))["type"] != "error"
            if self.has_started:
                await self._ask_quietly(Join(stream=True))
                await self._take_commands()
            nursery.cancel_scope.cancel()

    async def _take_commands(self) -> None:
        last = ""
        while True:
            try:
                typed = await self.keyboard.read()
            except Interrupted:
                if self._status == "running":
                    await self._ask({"cmd": "pause"})
                continue
            if typed is None or typed.strip() in typed_commands.LEAVING:
                return
            if not (text := typed.strip() or last):
                continue
            try:
                fields = typed_commands.translate(text, self._position)
            except ProtocolError as error:
                await self._show_error(error)
                continue
            reply = await self._ask(fields, is_statement=text.split()[0] not in ("p", "eval"))
            last = "" if reply["cmd"] in _NOT_REPEATED else "list" if reply["cmd"] == "source" else text
            if reply["type"] != "error" and reply["cmd"] in ("quit", "detach"):
                return
            if fields == {"cmd": "help"}:
                self.keyboard.say(typed_commands.HELP + "\n")

    async def _ask(self, fields: Json, is_statement: bool = False) -> Json:
        """Sends a request as the person typed it, and shows the reply. Meanwhile the keys go to the program."""
        command = find_command(fields["cmd"])
        runs = self.is_interactive and issubclass(command, Running | Wait)
        if runs:  # A person has Ctrl-C, and may take long to answer the program.
            fields = {"timeout": MAX_SECONDS, **fields}
        if not issubclass(command, Opening | Join):
            fields = {"session": self._session, **fields}
        self._is_asking = True
        async with trio.open_nursery() as nursery:
            if self.terminal and (runs or command.cmd == "eval"):
                nursery.start_soon(self.terminal.pass_keys)
            elif runs:
                nursery.start_soon(self._pass_lines)
            reply = await self._link.request(fields)
            nursery.cancel_scope.cancel()
        if self.terminal and isinstance(self.keyboard, TerminalKeyboard):
            self.keyboard.type_ahead(self.terminal.take_back_keys())
        await trio.lowlevel.checkpoint()  # A notice that came just before the reply gets in line first.
        with suppress(trio.WouldBlock, trio.EndOfChannel):
            while self._link.notices.statistics().current_buffer_used:
                await self._show_notice(self._link.notices.receive_nowait())
        self._is_asking = False
        if reply["type"] == "state":
            frame = fields.get("frame", 0) if command.cmd == "state" else 0
            await self._show_state(read(reply, ProgramState), frame, with_instruction=command.cmd == "step_op")
        elif is_statement and command.cmd == "eval" and reply.get("value_type") == "NoneType":
            await self._show_news(read(reply, Reply))
        else:
            await self._show_result(reply)
        return reply

    async def _pass_lines(self) -> None:
        """To a program that has no terminal. Our own resume is unanswered, so `input` needs a link of its own."""
        if not self._is_shared:
            return
        await trio.sleep(_TYPE_AHEAD_SECONDS)
        keys = StandardStreams()
        while True:
            data = await keys.receive_some()
            request = Input(text=data.decode(errors="replace"), newline=False, eof=not data, session=self._session)
            with trio.CancelScope(shield=True), suppress(ProtocolError):
                async with open_shared_link() as side:
                    try:
                        await side.ask(request)
                    except ProtocolError as error:
                        await self._show_error(error)
            if not data:
                return

    async def _pause_on(self, interrupts: AsyncIterator[int]) -> None:
        async for _ in interrupts:
            self.keyboard.write(b"\n")
            # The interrupted request gets the same state, and shows it.
            await self._ask_quietly(Pause(session=self._session))

    async def _follow_notices(self, conversation: trio.CancelScope) -> None:
        async for notice in self._link.notices:
            await self._show_notice(notice)
            if notice.get("closed"):
                break
        conversation.cancel()

    async def _ask_quietly(self, request: Join | Pause) -> None:
        """Shows only the news in the reply. A failure means that the session has gone, which a notice will say."""
        with suppress(ProtocolError):
            await self._show_news(await self._link.ask(request))

    async def _show_notice(self, notice: Json) -> None:
        state = read(notice, ProgramState)
        if state.status == "running" and (self._is_asking or self._status == "running"):
            await self._show_news(state)
        else:
            await self._show_state(state)

    async def _show_news(self, reply: Reply) -> None:
        async with self._showing:
            self._write_news(reply)

    def _write_news(self, reply: Reply) -> None:
        if self.terminal:
            self.terminal.drain()
        if isinstance(reply, ProgramState):
            self.keyboard.write(output_of(reply).encode())
        if news := self._painter.news(reply):
            self.keyboard.say(news)

    async def _show_state(self, state: ProgramState, frame: int = 0, with_instruction: bool = False) -> None:
        async with self._showing:
            self._write_news(state)
            self._session, self._status = state.session, state.status
            self._position = typed_commands.Position(state.file or None, frame)
            source = await self._source(state.file) if state.source and state.file else None
            self.keyboard.say(self._painter.state(state, source, with_instruction))

    async def _show_error(self, error: ProtocolError) -> None:
        await self._show_result({"type": "error", **error.to_json()})

    async def _show_result(self, line: Json) -> None:
        """A result or an error. It stays a line, because the protocol's text is made from lines."""
        reply = read(line, Listing) if (line["type"], line.get("cmd")) == ("result", "source") else read(line, Reply)
        async with self._showing:
            self._write_news(reply)
            if isinstance(reply, Listing) and reply.lines:
                self._position.listed = (reply.file, reply.lines[-1].line)
                if source := await self._source(reply.file):
                    self.keyboard.say(self._painter.listing(reply, source))
                    return
            self.keyboard.say(self._painter.plain(line))

    async def _source(self, file: str) -> list[str] | None:
        """The file as the program has it, which on the disk may have changed."""
        reply = await self._glance(Source(at=file, count=_SOURCE_BUDGET, budget=_SOURCE_BUDGET, session=self._session))
        return [row.text for row in reply.lines] if reply and not reply.cut else None

    async def _names(self, text: str) -> list[str]:
        reply = await self._glance(Complete(text=text, frame=self._position.frame, session=self._session))
        return [row.name for row in reply.completions] if reply else []

    async def _glance(self, request: Answered[Answer]) -> Answer | None:
        """None if it fails or is slow."""
        with trio.move_on_after(_GLANCE_SECONDS), suppress(ProtocolError):
            return await self._link.ask(request)
        return None
