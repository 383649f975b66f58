"""Visits to a notebook's kernel, which runs on between cells.

A request that needs a pause is answered in a stop that lasts for that request alone, and that no client is told of.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio
from msgspec.structs import replace

from langdebug.debugger.engine import Engine
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.running import Continue

# The kernel gives up on a visit well before this.
_PATIENCE = 10.0


class Visits:
    """`is_over` says that the session has ended, and its engine with it."""

    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over = is_over
        self._begun: trio.Event | None = None
        self._state = ProgramState()

    @property
    def is_wanted(self) -> bool:
        return self._begun is not None

    def begin(self, state: ProgramState) -> None:
        """The kernel has stopped for the visit that is wanted."""
        assert self._begun is not None
        self._state = replace(state, reason=None)
        self._begun.set()

    @asynccontextmanager
    async def making(self, engine: Engine) -> AsyncIterator[ProgramState]:
        """The kernel is stopped within this. Raises ProtocolError if a cell is running."""
        self._begun = begun = trio.Event()
        try:
            await engine.visit()
            with trio.move_on_after(_PATIENCE):
                await begun.wait()
            if not begun.is_set():
                raise ProtocolError("wrong_state", "The kernel is busy.", "Use `pause`, or `wait` until it is idle.")
            yield self._state
        finally:
            self._begun = None
            if begun.is_set() and not self._is_over():
                with trio.CancelScope(shield=True):
                    await engine.resume(Continue())
