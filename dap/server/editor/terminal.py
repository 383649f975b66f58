"""Borrows a terminal from the editor.

The program stays the daemon's child, so that its exit status is known and it cannot outlive us. What runs in the
terminal is `terminal_holder`, which names the device and keeps the shell from reading it.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import trio

from langdebug.dap.messages.arguments import RunInTerminal
from langdebug.dap.server.editor.configuration import Configuration
from langdebug.dap.server.editor.connection import Editor
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import LineSplitter

_HOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "terminal_holder.py")
_OPEN_SECONDS = 30.0
_HINT = 'Use `"console": "internalConsole"` to run without one.'


@dataclass
class Terminal:
    tty: str | None
    # The shell's, with what its start-up files set.
    env: dict[str, str]


async def open_terminal(
    editor: Editor,
    configuration: Configuration,
    scratch: str,
    interrupt: Callable[[], None],
    task_status: trio.TaskStatus[Terminal],
) -> None:
    """Holds the terminal until it is cancelled. Ctrl-C there calls `interrupt`, and so does closing it."""
    path = os.path.join(scratch, "terminal")
    with suppress(FileNotFoundError):
        os.unlink(path)
    with trio.socket.socket(trio.socket.AF_UNIX) as listener:
        await listener.bind(path)
        listener.listen(1)
        with trio.move_on_after(_OPEN_SECONDS) as waiting:
            await _ask_editor(editor, configuration, path)
            connection, _ = await listener.accept()
    if waiting.cancelled_caught:
        raise ProtocolError("launch_failed", f"The editor opened no terminal within {_OPEN_SECONDS:g} s.", _HINT)
    with connection:
        stream = trio.SocketStream(connection)
        task_status.started(await _read_greeting(stream))
        with suppress(trio.BrokenResourceError):
            async for _ in stream:
                interrupt()
        interrupt()


async def _ask_editor(editor: Editor, configuration: Configuration, path: str) -> None:
    request = RunInTerminal(
        args=[sys.executable, "-I", _HOLDER, path],
        kind=configuration.console.removesuffix("Terminal"),
        title="langdebug",
        cwd=configuration.folder,
    )
    response = await editor.ask("runInTerminal", request)
    if not response.success:
        raise ProtocolError("launch_failed", f"The editor could not open a terminal: {response.refusal[:300]}.", _HINT)


async def _read_greeting(stream: trio.SocketStream) -> Terminal:
    splitter = LineSplitter()
    with trio.move_on_after(_OPEN_SECONDS), suppress(trio.BrokenResourceError, msgspec.DecodeError):
        async for data in stream:
            for line in splitter.feed(bytes(data)):
                terminal = msgspec.json.decode(line, type=Terminal)
                if terminal.tty is None:
                    raise ProtocolError("launch_failed", "The editor ran our command outside a terminal.", _HINT)
                return terminal
    raise ProtocolError("launch_failed", "The editor's terminal closed at once.", _HINT)
