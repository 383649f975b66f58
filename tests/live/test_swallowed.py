"""Failures that do not end the program, and exits that say nothing."""

import subprocess

import pytest
from support import at_least, lang, write_program

FAIL = """
def fail(how):
    return {}[how]
"""


def swallowed(state):
    """Each as its fate, the argument of `fail`, and how often."""
    rows = state.get("swallowed", [])
    return [(row["how"], row["exception"]["frames"][0]["locals"]["how"], row.get("times", 1)) for row in rows]


@pytest.mark.parametrize(
    ("how", "times", "source"),
    [
        ("logged", 3, "import logging\nfor _ in range(3):\n try: fail(1)\n except KeyError: logging.exception('')"),
        ("printed", 1, "import traceback\ntry: fail(1)\nexcept KeyError: traceback.print_exc()"),
        ("logged", 3, "import logging\nfor _ in range(3):\n try: fail(1)\n"
         " except KeyError as error: logging.error('%s', error), logging.critical('twice')"),
        ("logged", 1, "import enum, logging\nLevel = enum.IntEnum('Level', {'ALARM': 45})\ntry: fail(1)\n"
         "except KeyError: logging.log(Level.ALARM, '')"),
        ("formatted", 1, "import traceback\ntry: fail(1)\nexcept Exception: print(traceback.format_exc())"),
        ("logged", 1, "import logging, traceback as t\ntry: fail(1)\nexcept: logging.error(t.format_exc())"),
        ("finalizer", 1, "class A:\n def __del__(self): fail(1)\nA()"),
        ("unread", 1, "import concurrent.futures as f\nwith f.ThreadPoolExecutor() as pool: pool.submit(fail, 1)"),
        ("unread", 1, "import multiprocessing.pool as p\npool = p.ThreadPool(1)\n"
         "pool.apply_async(fail, [1]), pool.close(), pool.join()"),
        ("unread", 1, "import asyncio\nasync def a(): fail(1)\nloop = asyncio.new_event_loop()\n"
         "task = loop.create_task(a())\nloop.run_until_complete(asyncio.wait([task]))"),
    ],
)  # fmt: skip
def test_each_way_of_swallowing_is_reported(launch, python, how, times, source):
    state = launch(FAIL + source, python=python, stop_on_entry=False)
    assert (state["exit_code"], swallowed(state)) == (0, [(how, "1", times)])


def test_ordinary_control_flow_and_what_is_dealt_with_are_not(launch, python):
    source = """
import asyncio, collections.abc, concurrent.futures, contextlib, logging, traceback, unittest
class Table(collections.abc.Mapping):
    __iter__ = __len__ = None
    def __getitem__(self, key): fail(key)
    def __getattr__(self, name): raise AttributeError(name)
Table().get(1), hasattr(Table(), "x"), list(zip((n for n in [1]), [1, 2]))
with contextlib.suppress(KeyError): fail(2)
unittest.TestCase().assertRaises(KeyError, fail, 3)
try: fail(4)
except KeyError: logging.warning("expected", exc_info=True), traceback.format_exc()
def compute(): logging.error("of something else")
try: fail(8)
except KeyError: compute()
with concurrent.futures.ThreadPoolExecutor() as pool:
    pool.submit(fail, 5).exception()
    late = pool.submit(fail, 6)
with contextlib.suppress(KeyError): late.result()
async def a(): fail(7)
async def main(): await asyncio.gather(a(), return_exceptions=True)
asyncio.run(main())
"""
    state = launch(FAIL + source, python=python, stop_on_entry=False)
    assert (state["exit_code"], swallowed(state)) == (0, [])


def test_one_that_is_logged_and_then_ends_the_program_is_told_once(launch, agent, python):
    source = "import logging\ntry: fail(1)\nexcept KeyError:\n logging.exception('')\n raise"
    state = launch(FAIL + source, python=python, stop_on_entry=False)
    assert (state["reason"], swallowed(state), swallowed(agent("continue"))) == ("exception", [], [])


LIBRARY = """
def drop(work):
    try: work()
    except Exception: pass
def hand_on(work):
    try: work()
    except Exception as error: return error
def raise_again(work, is_strict=True):
    try: work()
    except BaseException:
        if is_strict: raise
def descend(depth, work):
    return descend(depth - 1, work) if depth else work()
"""


def test_a_librarys_catch_all_and_catch_escaped(launch, agent, tmp_path, python, version):
    write_program(tmp_path, LIBRARY, "site-packages/library.py")
    source = """
import contextlib, library
library.hand_on(lambda: fail(1))
library.drop(lambda: fail(2))
"""
    fields = {"python": python, "env": {"PYTHONPATH": "site-packages"}, "stop_on_entry": False}
    caught_after_all = "with contextlib.suppress(KeyError): library.raise_again(lambda: fail(3))"
    state = launch(FAIL + source + caught_after_all, **fields)
    assert swallowed(state) == [("dropped", "2", 1)] * at_least(version, "3.12")
    agent("quit")
    state = launch(FAIL + source, catch={"when": "escaped"}, **fields)
    assert (state["escaped"], state["function"], agent.value("how")) == ("dropped", "fail", "2")
    assert agent("continue")["exit_code"] == 0


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_under_very_many_library_frames_only_the_projects_exception_counts(launch, tmp_path, python):
    write_program(tmp_path, LIBRARY, "site-packages/library.py")
    source = """
import functools, library, sys
sys.setrecursionlimit(60_000)
for work in ({}.popitem, lambda: fail(1)):
    library.drop(functools.partial(library.descend, 50_000, work))
"""
    state = launch(FAIL + source, python=python, env={"PYTHONPATH": "site-packages"}, stop_on_entry=False)
    assert (state["exit_code"], swallowed(state)) == (0, [("dropped", "1", 1)])


def test_reporting_keeps_nothing_alive(launch, python):
    source = """
import logging
class Noisy:
    def __del__(self): print("freed")
try: fail(Noisy())
except KeyError: logging.Logger("own").makeRecord("", 40, "", 0, "", (), __import__("sys").exc_info())
print("after")
"""
    state = launch(FAIL + source, python=python, stop_on_entry=False)
    assert (state["stdout"], swallowed(state)) == ("freed\nafter\n", [("logged", "Noisy()", 1)])


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_frameworks(launch, libraries):
    source = """
import fastapi, fastapi.testclient, gevent
app = fastapi.FastAPI()
@app.get("/missing")
def missing(): raise fastapi.HTTPException(404)
@app.get("/broken")
async def broken(): fail(1)
client = fastapi.testclient.TestClient(app, raise_server_exceptions=False)
print([client.get(path).status_code for path in ("/missing", "/broken")])
def lost(how): return 1 / 0
gevent.spawn(lost, 2).join()
"""
    state = launch(FAIL + source, python=str(libraries), stop_on_entry=False)
    assert (state["stdout"], swallowed(state)) == ("[404, 500]\n", [("error_page", "1", 1), ("printed", "2", 1)])


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_other_loggers_and_the_runner_of_commands(launch, libraries):
    source = """
import click, click.testing, loguru, structlog, sys
loguru.logger.add(sys.stdout, format="{function}", level="ERROR", filter=lambda record: not record["exception"])
def work():
    try: fail(1)
    except KeyError: loguru.logger.error(""), loguru.logger.warning("")
    try: fail(2)
    except KeyError: loguru.logger.warning(""), structlog.wrap_logger(structlog.ReturnLogger()).warning("")
def second(how): return 1 / 0
def third(how): return [][how]
def fourth(how): return how()
work()
loguru.logger.catch(second)(3)
try: third(4)
except IndexError: structlog.wrap_logger(structlog.ReturnLogger()).exception("")
click.testing.CliRunner().invoke(click.command("run")(lambda: fourth(5)))
"""
    state = launch(FAIL + source, python=str(libraries), stop_on_entry=False, budget=1 << 16)
    assert swallowed(state) == [("logged", "1", 1), ("logged", "3", 1), ("logged", "4", 1), ("exit", "5", 1)]
    assert state["stdout"] == "work\n"


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("how", ["raise click.ClickException('no')", "raise click.Abort()", "context.exit(n)"])
def test_an_exit_through_click_is_placed_where_it_was_asked_for(launch, libraries, how):
    source = f"import click\n@click.command()\n@click.pass_context\ndef run(context, n=1):\n    {how}\nrun()"
    state = launch(source, python=str(libraries), stop_on_entry=False)
    assert (state["exit_code"], state["exit_call"][0]["line"], state["exit_call"][0]["locals"]["n"]) == (1, 5, "1")


def test_an_exception_whose_handler_exits_with_a_failure(launch, agent, python):
    source = "import sys\ndef die(status): sys.exit(status)\ntry: fail(1)\nexcept KeyError: die(int(sys.argv[1]))"
    assert swallowed(launch(FAIL + source, python=python, args=["0"], stop_on_entry=False)) == []
    agent("quit")
    state = launch(FAIL + source, python=python, args=["2"], stop_on_entry=False)
    assert (state["exit_code"], swallowed(state), state["exit_call"][0]["function"]) == (2, [("exit", "1", 1)], "die")


@pytest.mark.parametrize("how", ["sys.exit(n)", "raise SystemExit(n)", "exit(n)", "argparse.ArgumentParser().exit(n)"])
def test_a_failing_exit_has_its_place(launch, python, how):
    source = f"import argparse, sys\ntry: sys.exit(9)\nexcept SystemExit: pass\ndef leave(n):\n    {how}\nleave(3)"
    state = launch(source, python=python, stop_on_entry=False)
    assert (state["exit_code"], state["exit_call"][0]["line"], state["exit_call"][0]["locals"]) == (3, 5, {"n": "3"})


def test_exit_takes_its_argument_as_it_does_without_the_debugger(launch, python):
    source = """
import sys
for status in (None, "why", (), (4,), (4, 5)):
    try: sys.exit(status)
    except SystemExit as error: print(error.code, error.args)
sys.exit(SystemExit(7))
"""
    state = launch(source, python=python, stop_on_entry=False)
    plain = subprocess.run([python, "-c", source], capture_output=True, text=True)
    assert (state["exit_code"], state["stdout"]) == (7, plain.stdout)


def test_places_beyond_the_twentieth_are_counted(launch):
    state = launch("import logging\n" + "try: 1 / 0\nexcept Exception: logging.exception('')\n" * 23, budget=1 << 16,
                   stop_on_entry=False)  # fmt: skip
    assert (len(state["swallowed"]), state["cut"]["swallowed"]) == (20, 3)


def test_the_report_of_a_crash_counts_those_that_came_after_it(tmp_path):
    handlers = "    try: 1 / 0\n    except Exception: logging.exception('')\n" * 23
    write_program(tmp_path, f"import atexit, logging\n@atexit.register\ndef last():\n{handlers}[][0]")
    assert "… 3 more swallowed exceptions" in lang("run", "app.py", cwd=tmp_path).stderr


def test_a_caught_or_successful_exit_has_none_and_catch_can_stop_at_one(launch, agent, python):
    source = "import os, sys\ntry: sys.exit(9)\nexcept SystemExit: pass\nsys.exit()"
    assert "exit_call" not in launch(source, python=python, stop_on_entry=False)
    agent("quit")
    state = launch(source, python=python, catch={"exits": True}, stop_on_entry=False)
    assert (state["line"], state["exception"]["type"], agent("continue")["exit_code"]) == (2, "SystemExit", 0)


def test_the_members_of_a_group_and_a_context_have_their_frames(launch):
    source = """
errors = []
for how in (1, 2):
    try: fail(how)
    except KeyError as error: errors.append(error)
try: fail(3)
except KeyError: raise ExceptionGroup("two", errors)
"""
    raised = launch(FAIL + source, stop_on_entry=False)["exception"]
    assert [each["frames"][0]["locals"]["how"] for each in (raised["members"][1], raised["context"])] == ["2", "3"]
