"""What the processes of a run have said of swallowed exceptions and failing exits, kept for the states that show it."""

from msgspec.structs import replace

from langdebug.protocol.replies.causes import Passed, Swallowed
from langdebug.protocol.replies.state import ProgramState
from langdebug.vm.messages import ExitCalled

_MOST_ROWS = 20


class SwallowedTable:
    def __init__(self) -> None:
        self._rows: dict[int, list[Swallowed]] = {}
        self._exit_calls: dict[int, ExitCalled] = {}
        self._shown: set[object] = set()

    def take(self, pid: int, rows: list[Swallowed]) -> None:
        """A process gives all of its rows each time."""
        self._rows[pid] = rows

    def of_process(self, pid: int) -> list[Swallowed]:
        return self._rows.get(pid, [])

    def take_exit_call(self, pid: int, call: ExitCalled) -> None:
        self._exit_calls[pid] = call

    def exit_call(self, pid: int, status: int | None) -> list[Passed]:
        """The frames of the call, if it gave this status. None stands for a wrapper's failure, which may be any."""
        call = self._exit_calls.get(pid)
        return call.frames if call and status in (None, call.status) else []

    def rows_for(self, state: ProgramState) -> list[Swallowed]:
        """With the state's own. A breakpoint's stop gets only those that are new, and a step or an escape none."""
        if state.escaped or state.reason not in (None, "breakpoint", "exception", "pause", "timeout"):
            return []
        # A failed test is given only what its own process swallowed.
        pids = [state.pid or 0] if state.phase else list(self._rows)
        merged: dict[object, Swallowed] = {}
        for row in [*state.swallowed, *(row for pid in pids for row in self._rows.get(pid, ()))]:
            key = row.exception.type, row.exception.file, row.exception.line
            if key in merged:
                merged[key] = replace(merged[key], times=merged[key].times + row.times)
            elif state.reason != "breakpoint" or key not in self._shown:
                merged[key] = row
        self._shown.update(merged)
        return list(merged.values())[:_MOST_ROWS]
