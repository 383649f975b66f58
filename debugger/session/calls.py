"""A request while it is being answered, and the client that it is for."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import trio

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.base import Request
from langdebug.protocol.wire import DEFAULT_BUDGET

Result = TypeVar("Result")


class Follower(Protocol):
    """A client, as a session sees it."""

    # Output is given once to each name, so a client that reconnects under its name goes on where it was.
    name: str

    def notify(self, state: ProgramState, budget: int = DEFAULT_BUDGET) -> None:
        """Takes a state that nobody asked for, without blocking."""


@dataclass(eq=False)
class Call:
    """A request being answered."""

    request: Request
    follower: Follower
    # Set by a later `pause` or `cancel`.
    interrupted: bool = False
    woken: trio.Event = field(default_factory=trio.Event)
    # The state that answers it, once the program has stopped.
    outcome: ProgramState | None = None

    def interrupt(self) -> None:
        self.interrupted = True
        self.woken.set()


async def watching(call: Call, when_woken: Callable[[], None], work: Callable[[], Awaitable[Result]]) -> Result:
    """Does the work, and calls `when_woken` if the call is interrupted or gets its outcome meanwhile."""

    async def watch() -> None:
        await call.woken.wait()
        when_woken()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        try:
            return await work()
        except ProtocolError as error:  # It would leave the nursery in a group.
            refusal = error
        finally:
            nursery.cancel_scope.cancel()
    raise refusal
