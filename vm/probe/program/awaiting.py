"""Runs an expression that has `await` in it, while the program's own tasks stay where they are.

If the program stopped inside a task, its event loop is in the middle of a round, and simply running that loop would
let every other task move. So the loop's queues are put aside, and it is run for the expression's own tasks, timers and
I/O alone. A step of any other task that falls due meanwhile is kept for when the program resumes. That needs asyncio's
own loop. Under another, such as uvloop, the expression may only sleep.
"""

from __future__ import annotations

import sys
from _contextvars import ContextVar
from time import sleep

from ..errors import Refused
from ..values.attributes import is_a, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# It is set in the expression's task, and so in each task that the expression starts.
_IS_OURS: ContextVar[bool] = ContextVar("langdebug", default=False)
# The loop wakes this often, because a timeout cannot interrupt it while it waits.
_TICK_SECONDS = 0.05
_ROUNDS_TO_CANCEL = 20
_HINT = "Set a breakpoint after the program's own `await` of it, and read the result there."


def run_coroutine(coroutine: Any) -> Any:
    """Gives its result, or refuses with the reason."""
    trio_context = stored_attribute(sys.modules.get("trio._core._run"), "GLOBAL_RUN_CONTEXT", None)
    if hasattr(trio_context, "runner"):
        coroutine.close()
        raise _unsafe("Under trio, an `await` would suspend the paused task itself.")
    asyncio: Any = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    if asyncio and loop is None:
        loop = asyncio.new_event_loop()
        try:
            return loop.run_until_complete(coroutine)
        finally:
            loop.close()
    if loop is not None and is_a(loop, asyncio.BaseEventLoop):
        return _Interlude(asyncio, loop).run(coroutine)
    return _run_without_loop(coroutine, loop)


def _unsafe(reason: str) -> Refused:
    return Refused("eval_error", f"This `await` cannot be evaluated. {reason}", _HINT)


def _run_without_loop(coroutine: Any, loop: object) -> Any:
    try:
        while True:
            future, innermost = coroutine.send(None), coroutine
            while hasattr(innermost.cr_await, "cr_frame"):
                innermost = innermost.cr_await
            frame = innermost.cr_frame
            if future is not None:
                if (frame.f_globals.get("__name__"), frame.f_code.co_name) != ("asyncio.tasks", "sleep"):
                    name = "an event loop, and none is running" if loop is None else type(loop).__module__
                    raise _unsafe(f"It has to wait for {name}, which would let the program's other tasks run.")
                sleep(max(frame.f_locals["delay"], 0))
                future.set_result(frame.f_locals["result"])
    except StopIteration as end:
        return end.value
    finally:
        coroutine.close()


class _Interlude:
    """Some rounds of a loop that is in the middle of one."""

    def __init__(self, asyncio: Any, loop: Any) -> None:
        self._asyncio = asyncio
        self._loop = loop
        self._postponed: list[Any] = []

    def run(self, coroutine: Any) -> Any:
        loop, tasks = self._loop, self._asyncio.tasks
        paused, ready, timers = self._asyncio.current_task(loop), loop._ready, loop._scheduled
        loop._ready, loop._scheduled = _Sorting(self._postponed, self._asyncio.Task), []
        if paused is not None:
            tasks._leave_task(loop, paused)
        token = _IS_OURS.set(True)
        try:
            task = loop.create_task(coroutine)
            try:
                self._finish(task)
            except BaseException:
                self._abandon()
                raise
            return task.result()
        finally:
            _IS_OURS.reset(token)
            if paused is not None:
                tasks._enter_task(loop, paused)
            ready.extend([*loop._ready, *self._postponed])
            timers.extend(loop._scheduled)
            timers.sort()
            loop._ready, loop._scheduled = ready, timers

    def _finish(self, task: Any) -> None:
        theirs = self._asyncio.all_tasks(self._loop) - {task}
        while not task.done():
            self._run_round(_TICK_SECONDS)
            if task._fut_waiter in theirs:
                raise _unsafe(f"It waits for the program's task `{task._fut_waiter.get_name()}`, which is paused.")

    def _abandon(self) -> None:
        """`cancel` would also cancel what a task awaits, which may be the program's. So each is woken with a sham."""
        cancelled = self._loop.create_future()
        cancelled.cancel()
        for awaited in [task._fut_waiter for task in self._asyncio.all_tasks(self._loop)]:
            for wake, context in getattr(awaited, "_callbacks", None) or ():
                if context.get(_IS_OURS) and is_a(getattr(wake, "__self__", None), self._asyncio.Task):
                    awaited.remove_done_callback(wake)
                    self._loop.call_soon(wake, cancelled, context=context)
        for _ in range(_ROUNDS_TO_CANCEL):
            self._run_round(0)

    def _run_round(self, most_seconds: float) -> None:
        tick = self._loop.call_later(most_seconds, int)
        try:
            self._loop._run_once()
        finally:
            tick.cancel()


class _Sorting(list):  # type: ignore[type-arg]
    """Stands in for a loop's queue of what is ready to run, and keeps the steps of the program's tasks out of it."""

    def __init__(self, postponed: list[Any], task_class: type) -> None:
        self._postponed = postponed
        self._task_class = task_class

    def append(self, handle: Any) -> None:
        is_step = is_a(getattr(handle._callback, "__self__", None), self._task_class)
        list.append(self._postponed if is_step and not handle._context.get(_IS_OURS) else self, handle)

    def popleft(self) -> Any:
        return self.pop(0)
