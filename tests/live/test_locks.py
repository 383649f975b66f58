"""Who holds the lock that a thread or task waits for."""

import pytest

START = """
import threading
a, b, c = threading.Lock(), threading.RLock(), threading.Condition()
both = threading.Barrier(2)
def start(work):
    thread = threading.Thread(target=work, name=work.__name__, daemon=True)
    thread.start()
    return thread
"""


@pytest.fixture
def hang(launch, agent, python):
    """The state once the named threads or tasks wait for locks, or join others. Lines count from START's end."""

    def hang(source, *waiting):
        state = launch(START + source, python=python, stop_on_entry=False, timeout=0.05)
        while True:
            rows = {row.get("task") or row["thread"]: row for row in [*state["threads"], *state.get("tasks", [])]}
            locks = {name: row["lock"] for name, row in rows.items() if "lock" in row}
            if all(name in locks or "waits_for" in rows.get(name, ()) for name in waiting):
                held = {name: (lock["held_by"], lock.get("line", 8) - 8) for name, lock in locks.items()}
                return held, state.get("deadlocks", [])
            state = agent("continue timeout=0.05")

    return hang


def test_several_locks_in_one_statement_and_a_condition(hang):
    source = """
def one():
    with a, b:
        both.wait()
        with c: pass
def two():
    with c:
        both.wait()
        with threading.Lock(), a:
            pass
start(one), start(two).join()
"""
    held, deadlocks = hang(source, "one", "two", "MainThread")
    assert (held, deadlocks) == ({"one": ("two", 6), "two": ("one", 2)}, [{"cycle": ["two", "one"]}])


def test_a_computed_index_and_a_context_manager(hang):
    source = """
import contextlib
forks = [a, b]
@contextlib.contextmanager
def holding(lock):
    with lock: yield
def one(seat=1):
    with forks[(seat + 1) % len(forks)]:
        both.wait()
        with holding(b): pass
def two():
    with holding(threading.Lock()), holding(b):
        both.wait()
        with forks[0]: pass
start(one), start(two).join()
"""
    held, deadlocks = hang(source, "one", "two", "MainThread")
    assert held == {"one": ("two", 11), "two": ("one", 7)}
    assert deadlocks == [{"cycle": ["two", "one"], "uncertain": True}]


def test_a_join_closes_a_cycle_and_an_acquire_is_only_a_suspect(hang):
    source = """
def worker():
    a.acquire()
a.acquire()
start(worker).join()
"""
    held, deadlocks = hang(source, "worker", "MainThread")
    assert (held, deadlocks) == (
        {"worker": ("MainThread", 3)},
        [{"cycle": ["MainThread", "worker"], "uncertain": True}],
    )


def test_a_wait_with_a_timeout_and_a_lock_that_nobody_holds_are_no_deadlock(hang):
    source = """
def leak():
    a.acquire()
def worker():
    with a: pass
start(leak).join(), start(worker)
own = threading.Lock()
with own:
    own.acquire(timeout=60)
"""
    assert hang(source, "MainThread", "worker") == ({"MainThread": ("MainThread", 7), "worker": (None, 0)}, [])


def test_asyncio(hang):
    source = """
import asyncio
async def move(first, second):
    async with first:
        await asyncio.sleep(0)
        async with second: pass
async def main():
    left, right = asyncio.Lock(), asyncio.Lock()
    await asyncio.gather(move(left, right), move(right, left))
asyncio.run(main())
"""
    held, deadlocks = hang(source, "Task-2", "Task-3")
    assert (held, deadlocks) == ({"Task-2": ("Task-3", 3), "Task-3": ("Task-2", 3)}, [{"cycle": ["Task-2", "Task-3"]}])
