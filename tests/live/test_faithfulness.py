"""The program sees a plain run."""

import os
import signal
import subprocess
import venv

import pytest
from support import Agent, environment, write_program

OBSERVER = """
import atexit, gc, inspect, os, signal, sys, threading, traceback
def depth(n=0):
    try:
        return depth(n + 1)
    except RecursionError:
        return n
atexit.register(lambda: print("at exit", sys.modules["__main__"].__name__))
print(__name__, sys.argv, sys.path, getattr(sys, "orig_argv", None), sorted(os.environ), os.environ.get("PYTHONPATH"))
print([frame.function for frame in inspect.stack()], sys.getrecursionlimit(), threading.enumerate()[0].name)
print(os.open(os.devnull, os.O_RDONLY), signal.getsignal(signal.SIGINT), signal.pthread_sigmask(0, []), gc.isenabled())
print([name for name in sys.modules if "langdebug" in name], sys.gettrace(), depth())
raise ValueError("the end")
"""


@pytest.mark.parametrize("how", [["app.py", "a b", "--agent"], ["-m", "app", "-x"]], ids=["script", "module"])
def test_what_a_program_can_see_of_itself(agent, tmp_path, python, how):
    write_program(tmp_path, OBSERVER)
    command = [python, "-u", *how]
    plain = subprocess.run(command, cwd=tmp_path, env=environment(PYTHONPATH="extra"), capture_output=True, text=True)
    target = {"module": how[1], "args": how[2:]} if how[0] == "-m" else {"program": how[0], "args": how[1:]}
    state = agent("launch", **target, cwd=str(tmp_path), python=python, env={"PYTHONPATH": "extra"})
    assert (state["reason"], state["file"], len(state["call_stack"])) == ("entry", "app.py", 1)
    assert agent("continue")["reason"] == "exception"
    assert agent("continue")["exit_code"] == plain.returncode
    output = agent("output", budget=50_000)
    assert (output["stdout"], output["stderr"]) == (plain.stdout, plain.stderr)


def test_objects_die_when_they_would_have(launch, agent, python):
    source = """
    class Noisy:
        def __del__(self):
            print("freed")
    def main():
        thing = Noisy()
        print("made")
        print("again")
        del thing
        print("after")
    main()
    """
    launch(source, ["app.py:6", {"at": "app.py:7", "if": "thing is None"}], python=python)
    for command in ("eval keep = [thing]", "inspect thing", "backtrace locals=true", "dump heap of=Noisy", "continue"):
        state = agent(command)
    assert state["stdout"] == "made\nagain\nfreed\nafter\n"


def test_mocks_and_a_sitecustomize_harm_neither_side(launch, agent, tmp_path, python):
    write_program(tmp_path, "import builtins\nbuiltins.CUSTOMISED = 1\n", "site_folder/sitecustomize.py")
    source = """
    from unittest.mock import patch
    import socket
    socket.setdefaulttimeout(0.001)
    with patch("os.read") as a, patch("os.fstat") as b, patch("builtins.open") as c, patch("os.stat"):
        n = CUSTOMISED
        n += 1
    print(a.called, b.called, c.called)
    """
    assert launch(source, ["app.py:5"], python=python, env={"PYTHONPATH": "site_folder"})["line"] == 5
    assert agent("step_over")["locals"]["n"] == "1"
    assert agent("disassemble")["instructions"]
    assert agent("continue")["stdout"] == "False False False\n"


def test_a_signal_sent_during_a_pause_reaches_its_handler_and_its_breakpoint(launch, agent, python):
    source = """
    import signal
    def handle(number, frame):
        raise TimeoutError
    signal.signal(signal.SIGUSR1, handle)
    try:
        signal.pause()
    except TimeoutError:
        print("handled")
    """
    state = launch(source, ["app.py:6", "handle", "app.py:8"], python=python)
    os.kill(state["pid"], signal.SIGUSR1)
    assert agent.value("1") == "1"
    assert [agent("continue")["line"] for _ in range(2)] == [3, 8]


def test_a_child_inherits_variables_that_were_set_behind_the_back_of_os_environ(launch, python):
    source = """
import os, subprocess, sys
SHOW = "import os; print(os.environ.get('ADDED'), os.environ.get('REMOVED'), flush=True)"
os.putenv("ADDED", "yes"), os.unsetenv("REMOVED")
subprocess.run([sys.executable, "-c", SHOW])
subprocess.run([sys.executable, "-c", SHOW + "; breakpoint()"], preexec_fn=lambda: os.putenv("ADDED", "late"))
"""
    state = launch(source, python=python, env={"REMOVED": "no"}, stop_on_entry=False)
    assert (state["stdout"], state["reason"]) == ("yes None\nlate None\n", "breakpoint")


def test_an_empty_pythonpath_adds_no_folder(launch, tmp_path, python):
    state = launch("import os, sys; print(sys.path, [os.environ['PYTHONPATH']])", python=python, env={"PYTHONPATH": ""},
                   stop_on_entry=False)  # fmt: skip
    plain = subprocess.check_output([python, "app.py"], cwd=tmp_path, env=environment(PYTHONPATH=""), text=True)
    assert state["stdout"] == plain


def test_a_patch_to_the_base_of_the_import_loader_takes_effect(launch, python):
    source = """
import importlib.machinery
importlib.machinery.SourceFileLoader.__bases__[-1].exec_module = lambda loader, module: print(module.__name__)
import this
"""
    assert launch(source, python=python, stop_on_entry=False)["stdout"] == "this\n"


def test_a_class_that_is_still_being_made_can_be_looked_at(launch, agent, python):
    source = """
class Meta(type):
    def mro(cls):
        return type.mro(cls)
class Made(metaclass=Meta): pass
"""
    state = launch(source, ["mro"], python=python)
    assert (list(state["locals"]), agent("eval", expr="cls.__name__")["value"]) == (["cls"], "'Made'")
    assert "warnings" not in state and agent("inspect", expr="cls")["type"] == "result"


def test_a_syntax_warning_comes_once(launch):
    assert launch("x = 1\nx is 1\n", ["app.py:1"])["stderr"].count("SyntaxWarning") == 1


def test_the_projects_virtual_environment_is_found(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    write_program(tmp_path, "import sys\n", "src/app.py")
    with Agent("app.py", cwd=tmp_path / "src") as agent:
        agent.read()
        assert agent.value("__import__('sys').prefix") == repr(str(tmp_path / ".venv"))


def test_a_handlers_exception_is_not_taken_for_the_conditions(launch, python):
    source = """
    import signal
    def handle(number, frame):
        raise ValueError
    signal.signal(signal.SIGUSR1, handle)
    try:
        for n in range(3):
            pass
    except ValueError:
        print("handled")
    """
    stop = {"at": "app.py:7", "if": "n == 1 and signal.raise_signal(signal.SIGUSR1)"}
    state = launch(source, [stop, "app.py:9"], python=python)
    assert (state["line"], state["locals"], "warnings" in state) == (9, {"n": "1"}, False)


def test_a_frame_that_was_stepped_out_of_is_freed_at_once(launch, agent, python):
    source = """
    import gc, weakref
    gc.disable()
    class Thing: pass
    def make():
        thing = Thing()
        return weakref.ref(thing)
    reference = make()
    print(reference())
    """
    launch(source, ["app.py:6"], python=python)
    for command in ("eval 1", "dump heap", "threads", "watch reference", "step", "delete", "step_over"):
        agent(command)
    assert agent("continue")["stdout"] == "None\n"


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_watching_for_swallowed_exceptions_leaves_deep_ones_alone(launch, python):
    source = """
        import inspect, traceback
        deepest = 0
        def down(depth):
            global deepest
            deepest = depth
            down(depth + 1)
        try:
            down(1)
        except RecursionError as error:
            print(len(traceback.extract_tb(error.__traceback__)) - deepest)
        group = ValueError()
        for _ in range(3000):
            group = ExceptionGroup("", [group])
        import logging
        logging.getLogger().makeRecord("", 40, "", 0, "", (), (type(group), group, None))
        print(list(inspect.signature(traceback.print_exception).parameters)[0])
    """
    assert launch(source, python=python, stop_on_entry=False)["stdout"] == "1\nexc\n"
