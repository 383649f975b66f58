"""Moves the program until it reaches a stop that the client should hear of.

An adapter stops more often than we do: at a logpoint, at a breakpoint whose hit count is not reached, inside a library
during a step, at an exception that `catch` does not ask for, and at a pause that another stop has overtaken. So its
`stopped` events only join a queue. `next_stop` takes them one by one, and `_judge` gives each a cause or none. A stop
with a cause becomes a state. After any other, the program is moved on with whatever move the current step still needs,
which `Stride` works out.
"""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import trio
from msgspec import UNSET

from langdebug.dap.adapters.connection import Connection, Refused
from langdebug.dap.adapters.control.breakpoints import ENTRY, PANIC, UNTIL, Breakpoints
from langdebug.dap.adapters.control.stepping import Stride
from langdebug.dap.adapters.inspection.paused_program import PausedProgram
from langdebug.dap.adapters.languages.language import PANIC_EXCEPTION, Fault, Language
from langdebug.dap.adapters.stack import Stack
from langdebug.dap.messages import arguments, bodies
from langdebug.protocol.replies.state import ProgramState, Reason
from langdebug.protocol.requests.base import Resume, Stepping
from langdebug.protocol.requests.running import Continue, StepOp
from langdebug.protocol.requests.stopping import Catch

# An adapter may drop a pause that comes just as it resumes.
_PAUSE_AGAIN_SECONDS = 1.0
_BLOCKED = "blocked"
_FAULTS = ("exception", "signal")
_OWN_SIGNALS = ("SIGSTOP", "SIGINT")


@dataclass
class _Cause:
    """Why a stop is one that the client should hear of."""

    reason: Reason
    breakpoints: list[int] = field(default_factory=list)
    fault: Fault | None = None
    returned: str | None = None


class Runner:
    def __init__(
        self, connection: Connection, language: Language, breakpoints: Breakpoints, program: PausedProgram
    ) -> None:
        self.catch = Catch()
        # The type of the exception or signal at the adapter's last stop.
        self.last_fault: str | None = None
        # Set when the program, or the adapter, has ended.
        self.ended = False
        self._connection = connection
        self._language = language
        self._breakpoints = breakpoints
        self._program = program
        self._stops: deque[bodies.Stopped] = deque()
        self._woken = trio.Event()
        self._pausing: Literal["pause", "timeout"] | None = None
        # Whether a pause was overtaken by another stop, and may still arrive.
        self._pause_owed = False
        self._stride = Stride(Continue(), None)
        self._steps_left = 0

    def stopped(self, stop: bodies.Stopped) -> None:
        """Queues one of the adapter's stops, to be judged by `next_stop`."""
        if stop.reason != "function call":  # gdb's, after an `eval`.
            self._stops.append(stop)
            self._woken.set()

    def end(self) -> None:
        self.ended = True
        self._woken.set()

    def interrupt(self, reason: Literal["pause", "timeout"]) -> None:
        """Makes `next_stop` pause the program, unless another stop comes first."""
        self._pausing = self._pausing or reason
        self._woken.set()

    async def set_going(self, request: Resume, origin: Stack) -> None:
        """Makes the first move of a resume, from the stack `origin`."""
        self._stride = Stride(request, origin)
        self._steps_left = request.times if isinstance(request, Stepping) else 0
        if not (origin.blocked and self._stride.is_step):  # Else the pause that is owed will end the step.
            await self._move(origin.thread)

    async def first_stop(self, reason: Reason, wanted: bool) -> ProgramState | None:
        """For an adapter that stops unasked when it has launched or attached."""
        stop = await self._next_event()
        if stop is None:
            return None
        if reason == "entry" and stop.reason in _FAULTS:  # It never got there.
            self._stops.appendleft(stop)
            return await self.next_stop()
        stack = await self._program.project_stack(stop.thread_id)
        self._stops.clear()
        fired = await self._breakpoints.fire(stop, stack.frames[0]) if stack.frames and not wanted else None
        if wanted or fired:
            return await self._report(stack, _Cause("breakpoint", fired) if fired else _Cause(reason))
        await self._move(stack.thread)
        return await self.next_stop()

    async def next_stop(self) -> ProgramState | None:
        """The state at the next stop of ours, or None at the end."""
        while stop := await self._next_event():
            stack, cause = await self._judge(stop)
            if cause is None and self._pausing:
                stack, cause = await self._program.project_stack(stack.thread), _Cause(self._pausing)
            if cause is not None:
                return await self._report(stack, cause)
            origin = self._stride.origin
            await self._move(origin.thread if origin and self._stride.is_step else stack.thread)
        return None

    async def after_jump(self) -> ProgramState | None:
        """The state at the stop that follows a jump, or None if the program ended."""
        self._program.forget()
        stop = await self._next_event()
        return await self._report(await self._program.project_stack(stop.thread_id), _Cause("step")) if stop else None

    async def after_refusal(self) -> None:
        """debugpy stops afresh even after a jump that it refused."""
        with trio.move_on_after(_PAUSE_AGAIN_SECONDS):
            await self.after_jump()

    async def _move(self, thread: int) -> None:
        # lldb tells of each thread that stopped at the same moment. Those at breakpoints have their turn first.
        self._stops = deque(stop for stop in self._stops if stop.hit_breakpoint_ids and stop.thread_id != thread)
        if not self._stops:
            granularity = "instruction" if isinstance(self._stride.request, StepOp) else None
            await self._connection.do(self._stride.move, arguments.Move(thread, granularity))
            self._program.forget()
            self._language.has_run_code = False

    async def _next_event(self) -> bodies.Stopped | None:
        while not self._stops and not self.ended:
            self._woken = trio.Event()
            if self._pausing:
                await self._ask_to_pause()
            with trio.move_on_after(_PAUSE_AGAIN_SECONDS if self._pausing else float("inf")):
                await self._woken.wait()
            if self._pausing and self._language.is_traced and not self._woken.is_set():
                return bodies.Stopped(reason=_BLOCKED)
        return None if self.ended else self._stops.popleft()

    async def _ask_to_pause(self) -> None:
        self._pause_owed = True
        current = self._program.current
        with suppress(Refused):
            thread = current.thread if current else next(iter(await self._program.thread_names()), 1)
            if not self._stops:
                await self._connection.do("pause", arguments.OfThread(thread))

    async def _judge(self, stop: bodies.Stopped) -> tuple[Stack, _Cause | None]:
        """The stack to show, and the cause of the stop, which is None if the program should go on."""
        program = self._program
        self.last_fault = None
        origin = self._stride.origin
        if origin and origin.blocked:
            program.forget()
        if stop.reason == _BLOCKED:
            stack = await program.project_stack(origin.thread if origin else None)
            if self._stops:  # It was only slow.
                program.forget()
                return await self._judge(self._stops.popleft())
            stack.blocked = True
            return stack, _Cause(self._pausing or "pause")
        if stop.thread_id is None or stop.reason == "pause":
            stack = await program.project_stack(stop.thread_id)
        else:
            stack = await program.stack(stop.thread_id)
        text = f"{stop.description} {stop.text}"
        if stop.reason == "pause" or (self._pause_owed and any(name in text for name in _OWN_SIGNALS)):
            was_ours, self._pause_owed = self._pause_owed, False
            if origin and origin.blocked and self._stride.is_step:
                return stack, _Cause("step")
            return await self._step_on(stack, completed=False) if was_ours else (stack, _Cause("pause"))
        fired = await self._breakpoints.fire(stop, stack.frames[0]) if stack.frames else None
        if fired and (cause := await self._at_breakpoints(fired, stack)):
            return stack, cause
        if stop.reason in _FAULTS or (fired is None and "breakpoint" in stop.reason and self._is_throw(stack)):
            fault = await self._language.exception(stop, stack, self.catch)
            if fault is not None:
                self.last_fault = fault.exception.type
                stack.hide_libraries()
                return stack, _Cause("exception", fault=fault)
        elif fired is None and not self._stride.is_step and (stop.reason != "step" or self._language.is_traced):
            # A trap in the program, such as `breakpoint()`. But lldb also finishes steps that we had given up.
            return stack, _Cause("breakpoint")
        return await self._step_on(stack, completed=fired is None and stop.reason not in _FAULTS)

    def _is_throw(self, stack: Stack) -> bool:
        return bool(stack.frames) and stack.frames[0].function.removeprefix("__cxxabiv1::").startswith("__cxa_throw")

    async def _at_breakpoints(self, fired: list[int], stack: Stack) -> _Cause | None:
        own = [number for number in fired if number > 0]
        if own:
            return _Cause("breakpoint", own)
        if PANIC in fired:
            stack.hide_libraries()
            return _Cause("exception", fault=Fault(PANIC_EXCEPTION))
        if UNTIL in fired:
            return _Cause("step")
        if ENTRY in fired and self._language.is_entry(stack.frames[0]):
            stack.hide_libraries()  # `main` may begin with an inlined call.
            return _Cause("entry")
        return None

    async def _step_on(self, stack: Stack, completed: bool) -> tuple[Stack, _Cause | None]:
        origin = self._stride.origin
        if origin is None or not self._stride.is_step:
            return stack, None
        if stack.thread != origin.thread:
            stack, completed = await self._program.stack(origin.thread), False
        if (self._pausing and not completed) or not self._stride.arrived(stack, completed):
            return stack, None
        self._steps_left -= 1
        if self._steps_left > 0:
            self._stride = Stride(self._stride.request, stack)
            return stack, None
        return stack, _Cause("step", returned=await self._program.returned(stack, origin))

    async def _report(self, stack: Stack, cause: _Cause) -> ProgramState:
        self._program.current = stack
        for number in (ENTRY, UNTIL):
            await self._breakpoints.remove(number)
        state = await self._program.state(stack)
        state.reason, state.breakpoints, state.returned = cause.reason, cause.breakpoints, cause.returned
        if cause.fault is not None:
            state.exception, state.post_mortem = cause.fault
        state.changed = self._program.changed(stack, None if state.locals is UNSET else state.locals)
        if cause.reason in ("pause", "timeout"):
            waiters = await self._program.waiters()
            state.threads, state.cut = waiters.threads, waiters.cut
        self._pausing = None
        return state
