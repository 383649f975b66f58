"""`why` and `history` name the line, thread and task that made a change, or say that they are not sure."""

import pytest
from support import line_of
from trace_support import record, replay

# Enough records to fill several chunks of the index.
IDLE = """
    def idle():
        for _ in range(3000):
            pass
"""


@pytest.fixture(params=["auto", "python"])
def run(agent, tmp_path, request):
    def run(source, at="# here", **options):
        record(agent, tmp_path, IDLE + source, env={"LANG_VM_RECORDER": request.param}, **options)
        replay(agent, tmp_path, f"app.py:/{at}/")
        return lambda text: line_of(tmp_path / "app.py", text)

    return run


def test_a_store_by_another_task_while_the_owner_is_suspended(agent, run):
    line = run("""
    import asyncio
    class Account:
        balance = 100
    async def withdraw(account):
        await asyncio.sleep(0)
        idle()
        account.balance = 0
        idle()
    async def main():
        mine = Account()
        mine.balance = 100
        await asyncio.create_task(withdraw(mine), name="bank")
        print(mine.balance)  # here
    asyncio.run(main())
    """)
    change = agent("why", expr="mine.balance")["change"]
    assert (change["line"], change["task"], change["old"]) == (line("account.balance = 0"), "bank", "100")
    assert "uncertain" not in change
    rows = agent("history", expr="mine.balance")["changes"]
    assert [(row["value"], row["function"]) for row in rows] == [("100", "main"), ("0", "withdraw")]


def test_a_store_by_the_caller_of_a_suspended_generator(agent, run):
    line = run("""
    def reader(items):
        yield
        yield len(items)  # here
    def main():
        shared = []
        steps = reader(shared)
        next(steps)
        idle()
        shared.append(1)
        idle()
        next(steps)
    main()
    """)
    assert agent("why", expr="items")["change"]["line"] == line("shared.append")


def test_a_store_by_another_thread(agent, run):
    line = run("""
    import threading
    gate = threading.Event()
    def work(box):
        gate.wait()
        box["n"] = 2
    def main():
        box = {"n": 1}
        worker = threading.Thread(target=work, args=[box], name="worker")
        worker.start()
        gate.set(); worker.join()  # On one line, so that the Python recorder does not look from here meanwhile.
        print(box)  # here
    main()
    """)
    change = agent("why", expr="box['n']")["change"]
    assert (change["line"], change["thread"], "uncertain" in change) == (line('box["n"] = 2'), "worker", False)


def test_a_line_is_not_blamed_for_what_a_library_thread_did_meanwhile(agent, run):
    run("""
    import functools, queue, threading
    def main():
        items, jobs = [], queue.SimpleQueue()
        worker = threading.Thread(target=functools.partial(items.extend, iter(jobs.get, None)))
        worker.start()
        jobs.put(1); jobs.put(None); worker.join()
        idle()
        print(items)  # here
    main()
    """)
    reply = agent.ask("why", expr="items")
    assert reply.get("code") == "not_recorded" or "uncertain" in reply["change"]


def test_an_object_that_has_left_a_container_no_longer_changes_it(agent, run):
    line = run("""
    def main():
        inner = []
        outer = [inner]
        outer.pop()
        inner.append(1)
        print(outer)  # here
    main()
    """)
    assert agent("why", expr="outer")["change"]["line"] == line("outer.pop")


def test_a_change_past_the_shown_text_names_its_item(agent, run):
    run("""
    def main():
        rows = [{"n": n} for n in range(60)]
        rows[50]["n"] = "odd"
        print(len(rows))  # here
    main()
    """)
    change = agent("why", expr="rows")["change"]
    assert (change["item"], change["item_value"]) == ("rows[50]['n']", "'odd'")


def test_one_store_is_one_change_however_many_frames_hold_the_object(agent, run):
    line = run("""
    def down(items, n):
        if n:
            return down(items, n - 1)
        items.append(n)
    down([], 3)
    print()  # here
    """)
    rows = agent("history", expr="items", function="down")["changes"]
    assert [row["line"] for row in rows if not row.get("argument")] == [line("items.append")]


def test_an_object_with_a_long_story_is_read_rightly_anywhere(agent, run):
    run(
        """
    def main():
        window = []
        for n in range(4000):
            window.append(n)
            del window[:-5]
            pass  # here
    main()
    """
    )
    agent("delete")
    for n in (3999, 700, 2500):
        agent("break", at="app.py:/# here/", **{"if": f"n == {n}"})
        state = agent("reverse_continue" if n == 700 else "continue")
        assert state["locals"]["window"] == str(list(range(n - 4, n + 1)))
        agent("delete")
    assert agent("history", expr="window")["total"] == 1 + 4000 + 3995
