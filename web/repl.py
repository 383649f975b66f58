"""A REPL: an empty program that is paused in the sandbox, in which each entry is an `eval`."""

from contextlib import suppress

import trio

from langdebug.debugger.clients.link import Link
from langdebug.debugger.reports.following import waiting_notices
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies.base import read
from langdebug.protocol.replies.state import ProgramState
from langdebug.protocol.requests.inspection import Eval
from langdebug.protocol.requests.running import State
from langdebug.protocol.requests.sessions import Begin
from langdebug.web.messages import Evaluated, Repl, SourceFile
from langdebug.web.playground import LIMITS, ROOMY, Playground, check_files, limit_of, output_of, taking_turn

MOST_REPLS = 8
_PROGRAM = SourceFile("__repl__.py", "pass\n")
_VALUE_BYTES = 1 << 15


class Interpreter:
    """One connection's. It starts at the first entry, and again after a limit has ended it."""

    def __init__(self, playground: Playground, places: trio.Semaphore, nursery: trio.Nursery) -> None:
        self._playground = playground
        self._places = places
        self._nursery = nursery
        self._turn = trio.Lock()
        self._life = trio.CancelScope()
        self._running: tuple[Link, str] | None = None

    def reset(self) -> None:
        self._life.cancel()
        self._running = None

    async def evaluate(self, request: Repl) -> Evaluated:
        check_files(request.files, request.code)
        async with self._turn:
            if self._running is None:
                life = trio.CancelScope()
                self._running, self._life = await self._nursery.start(self._live, request.files, life), life
            assert self._running is not None
            link, folder = self._running
            return await self._evaluate(link, folder, request.code)

    async def _live(
        self, files: list[SourceFile], life: trio.CancelScope, task_status: trio.TaskStatus[tuple[Link, str]]
    ) -> None:
        with life, taking_turn(self._places, "REPLs"):
            async with self._playground.held([_PROGRAM, *files], None, stdin="") as (link, folder):
                await link.ask(Begin(stop_on_entry=True))
                task_status.started((link, folder))
                await trio.sleep_forever()

    async def _evaluate(self, link: Link, folder: str, code: str) -> Evaluated:
        answer, has_ended = Evaluated([]), False
        try:
            with trio.fail_after(2 * LIMITS.seconds):  # A reset leaves it unanswered.
                reply = await link.ask(Eval(expr=code.strip() or "None", timeout=LIMITS.seconds, budget=_VALUE_BYTES))
            answer.value = None if reply.value_type == "NoneType" else reply.value
        except trio.TooSlowError:
            answer.error, answer.restarted = "The interpreter did not answer.", True
        except ProtocolError as error:
            is_slow = error.code in ("eval_timeout", "eval_stuck")
            answer.error = f"It ran for more than {LIMITS.seconds:g} s." if is_slow else error.message
            answer.restarted = error.code not in ("eval_error", "eval_timeout")
            has_ended = error.code == "no_such_process"
        states = [read(line, ProgramState) for line in waiting_notices(link)]
        with suppress(ProtocolError, trio.EndOfChannel), trio.move_on_after(LIMITS.seconds):
            states.append(await link.ask(State(budget=ROOMY)))
            while has_ended and all(each.status != "exited" for each in states):  # That says why, a little later.
                states.append(read(await link.notices.receive(), ProgramState))
        for state in states:
            answer.output += output_of(state, folder)
            answer.sandbox = state.sandbox or answer.sandbox
            if state.status == "exited":
                limit, answer.restarted = limit_of(state), True
                answer.error = limit.message if limit else f"The interpreter ended with status {state.exit_code}."
        if answer.restarted:
            self.reset()
        return answer
