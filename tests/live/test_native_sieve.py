"""Before 3.12 only frames with breakpoints are traced. No stop may be missed for that, and no program may tell."""

import os
import subprocess

import pytest
from support import PATIENCE, environment, library_path, write_program

pytestmark = pytest.mark.parametrize("version", ["3.9", "3.10", "3.11"])
_PRELOAD = os.environ.get("LANG_TEST_PRELOAD")
_SANITIZED = {"LD_PRELOAD": _PRELOAD, "PYTHONMALLOC": "malloc"} if _PRELOAD else {}


@pytest.fixture
def start(launch, python):
    return lambda source, breaks, **env: launch(source, breaks, python=python, env=_SANITIZED | env, timeout=PATIENCE)


def marked(source, mark="# STOP"):
    lines = source.lstrip("\n").splitlines()
    return [f"app.py:{number}" for number, line in enumerate(lines, 1) if line.endswith(mark)]


def stops(agent, state):
    """The function of each stop up to the end, and the last state."""
    seen = []
    while state["status"] == "paused":
        assert "warnings" not in state
        seen.append(state["function"])
        state = agent("continue", timeout=PATIENCE)
    return seen, state


def test_other_frames_are_not_traced(start):
    """A frame's own trace function is called only while its thread is being traced."""
    source = """
    import sys
    def lines_traced():
        seen = []
        sys._getframe().f_trace = lambda frame, event, arg: seen.append(event)
        pass
        return len(seen)
    def main():
        count = lines_traced()
        pass  # STOP
    main()
    """
    assert start(source, marked(source))["locals"]["count"] == "0"


def test_code_that_was_hot_running_suspended_or_unborn_when_the_breakpoint_came(start, agent):
    source = """
    import threading
    class Table:
        def __getitem__(self, key):
            return key  # STOP
    def hot(n):
        return n  # STOP
    def drive(table, rounds):
        for n in range(rounds):
            table[n], hot(n)
    def suspended():
        yield
        yield  # STOP
    def waiter():
        ready.release()
        gate.acquire()
        return  # STOP
    def maker():
        def unborn():
            return  # STOP
        return unborn
    def inner():
        pause()
        drive(table, 1)
    def outer():
        inner()
        return  # STOP
    def pause():
        return  # FIRST
    def in_thread():
        return  # STOP
    table, generator, gate, ready = Table(), suspended(), threading.Lock(), threading.Semaphore(0)
    drive(table, 300), next(generator), gate.acquire()
    thread = threading.Thread(target=waiter)
    thread.start(), ready.acquire()
    breakpoint()
    outer(), next(generator), maker()()
    gate.release(), thread.join()
    thread = threading.Thread(target=in_thread)
    thread.start(), thread.join()
    """
    assert start(source, [])["reason"] == "entry"
    assert agent("continue")["reason"] == "breakpoint"
    agent("break", at=marked(source, "# FIRST")[0])
    assert agent("continue")["function"] == "pause"
    for place in marked(source):
        agent("break", at=place)
    expected = ["__getitem__", "hot", "outer", "suspended", "unborn", "waiter", "in_thread"]
    assert stops(agent, agent("continue"))[0] == expected


def test_a_caller_that_was_entered_during_a_step(start, agent):
    source = """
    def leaf():
        pass
    def middle():
        leaf()
        leaf()
    def main():
        middle()
        return  # STOP
    main()  # STOP
    """
    start(source, marked(source))
    assert agent("step", times=2)["function"] == "middle"
    assert stops(agent, agent("continue"))[0] == ["main"]


def test_recursion_arguments_and_other_tracers_are_as_in_a_plain_run(start, agent, tmp_path, python):
    source = """
    import sys, threading, weakref
    class Thing:
        def count(self, *rest, key=None):
            return sys.getrefcount(self), sys.getrefcount(key), len(rest)
    def drop(thing):
        reference = weakref.ref(thing)
        del thing
        return reference() is None
    def shapes(flag):
        try:
            with open(__file__):
                for _ in range(2):
                    yield [1, drop(Thing()) if flag else drop(thing=Thing()), (yield drop(Thing())) or drop(Thing())]
            raise KeyError
        except KeyError:
            yield Thing().count(1, 2, key=Thing()), list(map(drop, [Thing()]))
        yield drop(drop(Thing()) and Thing() or Thing())
    def depth(n=0):
        try:
            return depth(n + 1)
        except RecursionError:
            return n
    def down(n):
        return down(n - 1) if n else bottom()
    def bottom():
        return 0  # STOP
    print(list(shapes(True)), list(shapes(False)), depth())
    events, before = [], sys.gettrace()
    sys.settrace(lambda frame, event, arg: events.append(frame.f_code.co_name))
    drop(Thing())
    sys.settrace(before)
    print(events)
    sys.setrecursionlimit(10**6)
    deep = 30_000 if sys.version_info >= (3, 11) else 900
    down(deep)
    threading.stack_size(1 << 17 if sys.version_info >= (3, 11) else 0)
    thread = threading.Thread(target=down, args=(deep,))
    thread.start(), thread.join()
    bottom()
    """
    command = [python, write_program(tmp_path, source)]
    plain = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    seen, state = stops(agent, start(source, marked(source)))
    assert (seen, state["exit_code"], agent("output")["stdout"]) == (["bottom"] * 3, 0, plain.stdout)


def test_a_greenlet_that_is_switched_to(start, agent, python):
    if subprocess.run(
        [python, "-c", "import greenlet"], env=environment(PYTHONPATH=library_path()), capture_output=True
    ).returncode:
        pytest.skip("the tests' greenlet is not for this version")
    source = """
    import greenlet
    def worker():
        main.switch()
        return  # STOP
    def resume():
        other.switch()
    main, other = greenlet.getcurrent(), greenlet.greenlet(worker)
    resume(), resume()
    """
    assert stops(agent, start(source, marked(source), PYTHONPATH=library_path()))[0] == ["worker"]


def test_a_handler_that_runs_just_after_a_call_returned_it(start, agent, version):
    if version == "3.9":
        pytest.skip("`interrupt_main` takes no signal")
    source = """
    import _thread, itertools, signal, sys
    def handler(number, frame):
        pass
    def never():
        pass  # STOP
    def main(kept):
        before = sys.getrefcount(kept)
        for _ in range(3):
            next(filter(None, itertools.chain(map(_thread.interrupt_main, [signal.SIGUSR1]), [handler])), kept)
        print(sys.getrefcount(kept) - before)
    signal.signal(signal.SIGUSR1, handler)
    main(*[[]] * 1)
    """
    state = start(source, marked(source))
    assert (state["exit_code"], state["stdout"]) == (0, "0\n")


def test_a_shared_variable_keeps_what_is_stored_during_a_condition(start, agent):
    source = """
    def main():
        count = 0
        def bump():
            nonlocal count
            count += 1
        globals()["other"] = bump
        print(count)  # STOP
    main()
    """
    assert start(source, [{"at": marked(source)[0], "if": "other()"}])["stdout"] == "1\n"
