"""The table of tools."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec
import trio

from langdebug.agents.server import arguments, interfaces, one_call, sessions, traces
from langdebug.agents.server.host import Answer, Host


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[msgspec.Struct]
    work: Callable[[Host, Any], Awaitable[Answer]]
    is_read_only: bool = False


DEBUG_TOOLS = (
    Tool(
        "debug",
        "Try this first for a crash, hang, runaway recursion or wrong value. Runs one of program, module, test or code"
        " to the first breakpoint, uncaught exception or timeout, and ends it. Reports the place, stack, locals,"
        " expressions, waiting threads and tasks, the origin of the value that crashed, why a breakpoint was not"
        " reached, and the output's end.",
        arguments.Debug,
        one_call.debug,
    ),
    Tool(
        "test",
        "Run the tests with args. Reports the counts and each cause of failure: the assertion, the locals, and ranked"
        " suspects, the first as source with the values it made. Diagnoses hanging, polluted and flaky tests.",
        arguments.Test,
        one_call.test,
    ),
    Tool(
        "run",
        "Run one of program, module or code to its end, with a time limit. Gives the exit status, the output's end,"
        " and any crash or hang.",
        arguments.PlainRun,
        one_call.run,
    ),
    Tool(
        "session",
        'Step through a program that stays paused between calls, such as ["launch app.py", "break app.py:12 if n < 0",'
        ' "continue", "eval total / n"]. Also: next, step, finish, until AT, watch EXPR, inspect EXPR, backtrace,'
        " threads, dump heap since=last, dump globals, attach PID,"
        " checkpoint, rewind, reload, profile, restart, quit, help [COMMAND].",
        arguments.Session,
        sessions.session,
    ),
    Tool(
        "trace",
        "Record one of program, module or test, or open trace, and ask about the past. Queries start at the crash or"
        " the end: why EXPR (follows it to its origin), why_raised, why_not FILE:LINE, history EXPR, calls FUNCTION"
        " [if COND], summary, diff OTHER, goto POSITION, step_back, eval EXPR. Pass the returned trace to ask more"
        " without running again.",
        arguments.Trace,
        traces.trace,
    ),
)

UI_TOOL = Tool(
    "ui",
    'See and drive a running Tk or Qt program, such as ["type Name Ada", "press Save", "tree"]. Reads: tree [TARGET]'
    " [events=true] [style=true], inspect, state, screenshot, check (layout faults), check or wait TARGET [value == X]."
    " Acts: press, type TARGET TEXT, key [TARGET] ctrl+s, select TARGET ROW, toggle, scroll TARGET N. A target is an"
    " id, a name or a label. An action gives what changed, the handlers that ran and their exceptions, or the stop"
    " at a breakpoint. The program is also a session of the session tool.",
    arguments.Ui,
    interfaces.ui,
)


def code_tools() -> list[Tool]:
    from langdebug.agents.code.tools import TOOLS

    def work_of(name: str) -> Callable[[Host, Any], Awaitable[Answer]]:
        async def work(host: Host, given: Any) -> Answer:
            # It is not abandoned at a cancellation, because only it can end the processes that it has started.
            answer = await trio.to_thread.run_sync(TOOLS[name].run, given, host.folder, True)
            return Answer(answer.document, answer.text, answer.failed)

        return work

    return [
        Tool(name, tool.description, tool.arguments, work_of(name), is_read_only=not tool.writes_files)
        for name, tool in TOOLS.items()
    ]
