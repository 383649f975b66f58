"""The engine for a notebook's kernel: a launched program that waits between cells, and can be read there."""

from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import Reply
from langdebug.protocol.replies.sessions import Capabilities
from langdebug.protocol.requests.base import Resume
from langdebug.protocol.requests.running import RunCell
from langdebug.vm.launch.rewinding import RewindingEngine

# A copy of a kernel would have none of the threads that talk to Jupyter.
_UNSUPPORTED = ("checkpoint", "checkpoints", "rewind", "input")


class KernelEngine(RewindingEngine):
    @property
    def capabilities(self) -> Capabilities:
        able = super().capabilities
        return replace(able, commands=[*(each for each in able.commands if each not in _UNSUPPORTED), "run_cell"])

    def unsupported(self, cmd: str) -> ProtocolError:
        if cmd in _UNSUPPORTED:
            return ProtocolError("unsupported", f"A kernel cannot do `{cmd}`.", "Launch the notebook as a program.")
        hint = "Use the kernel that `lang notebook install` registers without `--no-record`."
        return (
            super().unsupported(cmd)
            if cmd == "detach"
            else ProtocolError("unsupported", f"`{cmd}` needs a recording.", hint)
        )

    async def visit(self, is_quiet: bool = True) -> None:
        await self._ask_kernel("visit", is_quiet=is_quiet)

    async def resume(self, request: Resume) -> None:
        if isinstance(request, RunCell):
            await self._ask_kernel("run_cell", **{"code" if isinstance(request.text, str) else "cell": request.text})
        else:
            await super().resume(request)

    async def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        """Between cells it stops among the notebook's variables, and not inside the event loop."""
        with suppress(ProtocolError):
            await self.visit(is_quiet=False)
            return
        await super().interrupt(reason)

    async def _ask_kernel(self, op: str, **fields: object) -> None:
        if self.processes.root is None or not self.processes.is_kernel_ready:
            raise ProtocolError("wrong_state", "The kernel is still starting.", "`wait` until it is idle.")
        await self.processes.root.get(Reply, op, **fields)
