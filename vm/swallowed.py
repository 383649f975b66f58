"""What the processes of a run have said of swallowed exceptions and failing exits, kept for the states that show it."""

from msgspec.structs import replace

from langdebug.protocol.replies.causes import Passed, Swallowed
from langdebug.protocol.replies.state import ProgramState
from langdebug.vm.messages import Escaped, ExitCalled

_MOST_ROWS = 20


class SwallowedTable:
    def __init__(self) -> None:
        self._said: dict[int, Escaped] = {}
        self._exit_calls: dict[int, ExitCalled] = {}
        self._shown: set[object] = set()

    def take(self, pid: int, said: Escaped) -> None:
        """A process gives all of its rows each time."""
        self._said[pid] = said

    def of_process(self, pid: int) -> Escaped:
        return self._said.get(pid) or Escaped([])

    def take_exit_call(self, pid: int, call: ExitCalled) -> None:
        self._exit_calls[pid] = call

    def exit_call(self, pid: int, status: int | None) -> list[Passed]:
        """The frames of the call, if it gave this status. None stands for a wrapper's failure, which may be any."""
        call = self._exit_calls.get(pid)
        return call.frames if call and status in (None, call.status) else []

    def add_to(self, state: ProgramState) -> None:
        """The state's own rows stay. A breakpoint's stop gets only the new ones, and a step or an escape none."""
        if state.escaped or state.reason not in (None, "breakpoint", "exception", "pause", "timeout"):
            return
        # A failed test is given only what its own process swallowed.
        said = [self.of_process(state.pid or 0)] if state.phase else self._said.values()
        merged: dict[object, Swallowed] = {}
        for row in [*state.swallowed, *(row for each in said for row in each.rows)]:
            key = row.exception.type, row.exception.file, row.exception.line
            if key in merged:
                merged[key] = replace(merged[key], times=merged[key].times + row.times)
            elif state.reason != "breakpoint" or key not in self._shown:
                merged[key] = row
        self._shown.update(merged)
        state.swallowed = list(merged.values())[:_MOST_ROWS]
        missing = len(merged) - len(state.swallowed) + sum(each.unlisted for each in said)
        if merged and missing:
            state.cut = {**state.cut, "swallowed": missing}
