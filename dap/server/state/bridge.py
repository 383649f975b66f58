"""What the handlers of one editor's requests share."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

import trio

from langdebug.dap.messages import bodies
from langdebug.dap.messages.arguments import Initialize
from langdebug.dap.server.editor.configuration import Configuration
from langdebug.dap.server.editor.connection import Editor
from langdebug.dap.server.editor.conventions import Conventions
from langdebug.dap.server.editor.terminal import Terminal
from langdebug.dap.server.state.breakpoint_table import EditorBreakpoints
from langdebug.dap.server.state.handles import Frame
from langdebug.dap.server.state.target import References, Target
from langdebug.debugger.clients.link import Link
from langdebug.debugger.session.eager_lock import EagerLock
from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.inspection import Instructions

# Takes whether the session is in the shared daemon.
LinkChooser = Callable[[bool], AbstractAsyncContextManager[Link]]


@dataclass
class Bridge:
    editor: Editor
    open_link: LinkChooser
    nursery: trio.Nursery
    # Held while a request is answered or a state is told, so that neither sees half of the other.
    turn: EagerLock = field(default_factory=EagerLock)
    conventions: Conventions = field(default_factory=lambda: Conventions(Initialize()))
    configuration: Configuration = field(default_factory=Configuration)
    references: References = field(default_factory=References)
    breakpoints: EditorBreakpoints = field(default_factory=EditorBreakpoints)
    links: dict[bool, Link] = field(default_factory=dict)
    opened: Target | None = None
    # The protocol's command that opened the session.
    opened_by: str = ""
    terminal: Terminal | None = None
    is_configured: bool = False
    # The thread list of the last pause, which has to do while the program runs.
    threads: list[bodies.Thread] = field(default_factory=list)
    announced_threads: set[int] = field(default_factory=set)
    # The bytecode that the editor has been shown, by its first address.
    listings: dict[int, Instructions] = field(default_factory=dict)
    # For the files of a recording, whether the one on disk still has the recorded text.
    is_on_disk: dict[str, bool] = field(default_factory=dict)
    _scratch: str = ""

    @property
    def target(self) -> Target:
        if self.opened is None:
            raise ProtocolError("no_session", "There is no program.", "Send `launch` or `attach` first.")
        return self.opened

    async def scratch(self) -> str:
        """A private folder that goes with the connection."""

        async def keep(task_status: trio.TaskStatus[str]) -> None:
            with scratch_folder("dap") as folder:
                task_status.started(folder)
                await trio.sleep_forever()

        self._scratch = self._scratch or await self.nursery.start(keep)
        return self._scratch

    def frame(self, number: int | None) -> Frame:
        """With no number, the frame that stopped."""
        if number is not None:
            return self.references.frames[number]
        self.target.require_pause()
        return Frame(self.target.stopped_thread)
