"""Chooses the adapter's moves that make up one of our steps. No I/O.

One move is not always enough: adapters step into libraries, and forget a step at a breakpoint that we pass over.
"""

import re
from dataclasses import dataclass

from langdebug.dap.adapters.stack import Stack
from langdebug.protocol.requests.base import Resume
from langdebug.protocol.requests.running import Step, StepOp, StepOut, StepOver

_MOVES: dict[type, str] = {Step: "stepIn", StepOp: "stepIn", StepOver: "next", StepOut: "stepOut"}


@dataclass
class Stride:
    """One step, or a run to the next stop."""

    request: Resume
    origin: Stack | None
    move: str = "continue"
    # Whether the adapter has lost the step, so that it must be finished by stepping out.
    _astray: bool = False

    def __post_init__(self) -> None:
        if self.origin is None or type(self.request) not in _MOVES:
            return
        self.move = _MOVES[type(self.request)]
        if self.origin.hidden and not isinstance(self.request, StepOp):
            self.move, self._astray = "stepOut", True
        elif self.move == "stepOut" and self.origin.depth == 1:
            self.move = "continue"

    @property
    def is_step(self) -> bool:
        return self.move != "continue"

    def arrived(self, now: Stack, completed: bool) -> bool:
        """Whether the step is over at the stack `now`. If it is not, `move` is set to the next move to make.

        `completed` is false if something interrupted the last move, after which the adapter has forgotten it.
        """
        request, origin = self.request, self.origin
        if origin is None or not self.is_step or not now.frames or not origin.shown:
            return self.is_step
        if isinstance(request, StepOp):
            return True
        self._astray |= not completed
        start, top = origin.shown[0], now.frames[0]
        deeper = now.depth - len(origin.shown)
        if isinstance(request, Step):
            is_wrong_call = request.into and not re.search(rf"(^|[.:]){re.escape(request.into)}(\(|$)", top.function)
            must_leave = deeper > 0 and bool(is_wrong_call)
        else:
            must_leave = self._astray and deeper >= (0 if isinstance(request, StepOut) else 1)
        if top.library and not start.library and not (isinstance(request, Step) and request.libraries):
            self.move = "continue" if all(frame.library for frame in now.frames) else "stepOut"
        elif must_leave:
            self.move = "stepOut" if now.depth > 1 else "continue"
        elif (
            not isinstance(request, StepOut)
            and deeper == 0
            and top.line == start.line
            and not (completed and self.move != "stepOut")
        ):
            self.move = _MOVES[type(request)]
        else:
            return True
        return False
