"""Signals, finalizers and threads thrown at a debugged program, which must end as a plain run does.

Each program draws its timing from a seed and checks itself. The breakpoints keep the probe busy, so that most of what
is thrown lands in one of its callbacks.
"""

import os
import signal
import subprocess

import pytest
from support import PATIENCE, environment, line_of, write_program

SOME = ["3.9", "3.11", "3.12", "3.15"]

ALARMS = """
import random, signal, sys, traceback
def helper(n):
    return n < 0
def work(n):
    text = str(n)  # CONDITION
    text += "!"  # CALLING
    return text  # LOG
def on_alarm(number, frame):
    callers.add(sys._getframe(1).f_code.co_filename)
    callers.add(frame.f_code.co_filename)
    raise kind
chance, callers, caught = random.Random(int(sys.argv[1])), set(), 0
signal.signal(signal.SIGALRM, on_alarm)
for _ in range(150):
    kind = chance.choice([TimeoutError, KeyError, ValueError, RecursionError, SystemExit])
    try:
        signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.00005, 0.0005))
        for n in range(10**9):
            work(n)
    except kind as error:
        caught += 1
        callers.update(entry.filename for entry in traceback.extract_tb(error.__traceback__))
print(caught, callers == {__file__}, signal.getsignal(signal.SIGALRM) is on_alarm)
print("end")  # END
"""

FINALIZERS = """
import gc, queue, random, sys, threading
requests, answers = queue.SimpleQueue(), queue.SimpleQueue()
def serve():
    while requests.get():
        answers.put(note(1))
def note(n):
    n += 1  # CONDITION
    n += 1  # CALLING
    return n  # LOG
def helper(n):
    return n < 0
class Waiter:
    def __del__(self):
        if threading.current_thread() is not server:
            requests.put(True)
            answers.get()
        finished.append(None)
chance, finished = random.Random(int(sys.argv[1])), []
server = threading.Thread(target=serve)
server.start()
for n in range(200):
    gc.set_threshold(chance.randrange(1, 30))
    waiter = Waiter()
    waiter.cycle = waiter
    del waiter
    note(n)
gc.collect()
requests.put(False)
server.join()
gc.collect()
print(len(finished), gc.isenabled(), gc.get_threshold()[0] > 0)
print("end")  # END
"""

THREADS = """
import os, random, signal, sys, threading, warnings
warnings.simplefilter("ignore")
def helper(n):
    return n < 0
def count(n):
    n += 1  # CONDITION
    n += 1  # CALLING
    return n  # LOG
def busy(rounds):
    totals.append(sum(map(count, range(rounds))))
chance, totals, statuses = random.Random(int(sys.argv[1])), [], set()
sys.setswitchinterval(0.00001)
for _ in range(4):
    threads = [threading.Thread(target=busy, args=(chance.randrange(60),)) for _ in range(4)]
    for thread in threads:
        thread.start()
    child = os.fork()
    if not child:
        os._exit(count(1))
    statuses.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    for thread in threads:
        thread.join()
print(sorted(totals), statuses)
print("end")  # END
"""


@pytest.mark.parametrize("version", SOME)
@pytest.mark.parametrize(
    ("seed", "source"), list(enumerate([ALARMS, FINALIZERS, THREADS])), ids=["alarms", "finalizers", "threads"]
)
def test_the_program_ends_as_it_does_alone(launch, agent, tmp_path, python, seed, source):
    path = write_program(tmp_path, source)
    command = [python, str(path), str(seed)]
    plain = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=PATIENCE, check=True)
    at = {mark: f"app.py:{line_of(path, f'# {mark}')}" for mark in ("CONDITION", "CALLING", "LOG", "END")}
    breaks = [
        {"at": at["CONDITION"], "if": "n < 0"},
        {"at": at["CALLING"], "if": "helper(n)"},
        {"at": at["LOG"], "log": "{n}", "if": "n % 50 == 3"},
        at["END"],
    ]
    state = launch(source, breaks, python=python, args=[str(seed)], timeout=PATIENCE)
    assert (state.get("source"), state.get("warnings")) == ('print("end")  # END', None)
    assert agent("continue")["exit_code"] == 0
    output = agent("output", budget=50_000)
    assert (output["stdout"], output.get("stderr", "")) == (plain.stdout, plain.stderr)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_a_signal_during_a_stop_does_not_skip_the_exit_of_a_with_block(launch, agent, python):
    source = """
    import signal, threading
    lock = threading.Lock()
    try:
        with lock:
            n = 1
            n += 1
        while True:
            pass
    except KeyboardInterrupt:
        print(n, lock.locked())
    """
    state = launch(source, ["app.py:6"], python=python)
    while state["line"] == 6:
        state = agent("step_op")
    os.kill(state["pid"], signal.SIGINT)
    assert agent.value("lock.locked()") == "True"
    assert agent("continue")["stdout"] == "2 False\n"


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_a_signal_during_a_stop_is_written_once_to_the_wakeup_descriptor(launch, agent, python):
    source = """
    import asyncio, signal
    async def main():
        seen = []
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, seen.append, 1)
        while not seen:
            await asyncio.sleep(0)
        await asyncio.sleep(0.03)
        print(seen)
    asyncio.run(main())
    """
    os.kill(launch(source, [{"at": "app.py:5", "once": True}], python=python)["pid"], signal.SIGUSR1)
    assert agent.value("seen") == "[]"
    assert agent("continue")["stdout"] == "[1]\n"


@pytest.mark.parametrize("version", ["3.12", "3.15"])
def test_the_ids_of_other_tools_stay_free(launch, agent, tmp_path, python):
    source = """
    import sys
    def free():
        return [tool for tool in range(6) if sys.monitoring.get_tool(tool) is None]
    total = 0
    total += 1
    """
    launch(source, ["app.py:5"], python=python)
    assert agent.value("free()") == "[0, 1, 2, 3]"
    launch(source, ["app.py:5"], python=python, record={"path": str(tmp_path / "trace.jsonl")}, session="recorded")
    assert agent.value("free()", session="recorded") == "[0, 1, 2, 3]"


@pytest.mark.parametrize("version", ["3.9", "3.11"])
def test_a_thread_that_c_started_is_warned_of(launch, python):
    source = """
        import ctypes, threading
        begun = threading.Event()
        @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
        def work(_):
            begun.set()
            threading.Event().wait()
        def never():
            pass
        ctypes.CDLL(None).pthread_create(ctypes.byref(ctypes.c_ulong()), None, work, None)
        begun.wait()
        pass
    """
    state = launch(source, ["never", "app.py:11"], python=python)
    assert [each["kind"] for each in state["warnings"]] == ["untraced_thread"]
