"""The tools that run a program once and report: `debug`, `test` and `run`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from langdebug.agents.server import arguments
from langdebug.agents.server.arguments import as_list
from langdebug.agents.server.host import Answer, Host
from langdebug.agents.server.long_calls import chores
from langdebug.debugger.engine import Surroundings
from langdebug.debugger.reports.profiling import profile_program
from langdebug.debugger.reports.running import run_program
from langdebug.debugger.reports.snapshot import Question, take_snapshot
from langdebug.debugger.reports.testing import Inquiry, exit_status, fitted_tests, run_tests
from langdebug.debugger.reports.trimming import fitted
from langdebug.debugger.system.interpreter import find_interpreter
from langdebug.debugger.system.watchdog import scratch_folder
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.stopping import Break, Catch
from langdebug.protocol.short_form import parse_arguments
from langdebug.protocol.text import reports
from langdebug.protocol.wire import DEFAULT_BUDGET, Json

TARGETS = ("program", "module", "test", "code")
_SNIPPET = "snippet.py"


async def debug(host: Host, given: arguments.Debug) -> Answer:
    breaks = [parse_arguments(Break, text) for text in as_list(given.breaks)]
    with _launch_of(host, given) as launch:
        choices = as_list(given.evals), given.hits, given.timeout, given.history, given.full_history
        question = Question(
            {**launch, "break": breaks, "catch": given.catch and parse_arguments(Catch, given.catch)}, *choices
        )
        document = await take_snapshot(host.open_private, question, chores())
    return Answer(*fitted(document, reports.snapshot, given.format == "json", given.budget))


async def test(host: Host, given: arguments.Test) -> Answer:
    inquiry = Inquiry(given.rerun_seconds, given.repeat, given.repeat_seed)
    document = await run_tests(
        host.open_private,
        Surroundings(host.folder),
        _surroundings(given),
        given.timeout,
        given.history,
        given.rerun,
        inquiry,
        chores(),
    )
    return Answer(*fitted_tests(document, given.format == "json", given.budget), exit_status(document) != 0)


async def run(host: Host, given: arguments.PlainRun) -> Answer:
    with _launch_of(host, given) as launch:
        if given.profile:
            document = await profile_program(host.open_private, launch, given.timeout, chores=chores())
            return Answer(*fitted(document, reports.profile, given.format == "json", given.budget))
        outcome = await run_program(host.open_private, launch, given.timeout, chores=chores())
    # Here the output is the answer, so it gets more room than in a snapshot.
    report = fitted(outcome.report, reports.run, given.format == "json", given.budget or DEFAULT_BUDGET)
    return Answer(*report, outcome.exit_status != 0)


def _surroundings(given: arguments.Launching) -> Json:
    return {"args": given.args, "cwd": given.cwd, "env": given.env, "python": given.python}


def program_fields(given: arguments.Program) -> Json:
    """The fields of `launch` for a script, a module or a test."""
    offered = [name for name in TARGETS if hasattr(given, name)]
    chosen = [name for name in offered if getattr(given, name) is not None]
    if len(chosen) != 1:
        message = f"{' and '.join(f'`{name}`' for name in chosen)} do not go together." if chosen else "Nothing to run."
        raise ProtocolError("bad_request", message, f"Give exactly one of {', '.join(offered)}.")
    fields = {**_surroundings(given), "program": given.program, "module": given.module, "stdin": given.stdin}
    test = getattr(given, "test", None)
    return fields if test is None else {**fields, "module": "pytest", "args": [test, *given.args]}


@contextmanager
def _launch_of(host: Host, given: arguments.Run) -> Iterator[Json]:
    is_confined = given.code is not None if given.sandbox is None else given.sandbox
    launch = {**program_fields(given), "engine": given.engine, "sandbox": is_confined, "tty": given.tty}
    if given.code is None:
        yield launch
        return
    with scratch_folder("code") as folder:
        path = os.path.join(folder, _SNIPPET)
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(given.code)
        if given.cwd is None:
            python = find_interpreter(given.python, host.folder, os.environ)
            yield {**launch, "program": _SNIPPET, "cwd": folder, "python": python}
        else:  # Naming a folder lets the code import and read what is in it, as `python -c` there could.
            project = os.path.join(host.folder, given.cwd)
            inherited = given.env.get("PYTHONPATH", None if is_confined else os.environ.get("PYTHONPATH"))
            env = {**given.env, "PYTHONPATH": os.pathsep.join(filter(None, (project, inherited)))}
            yield {**launch, "program": path, "env": env, "sandbox": is_confined and {"read": [project]}}
