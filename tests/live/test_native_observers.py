"""Watches, warnings and step budgets, on the observers in C (from 3.11) and on their twins in Python (before)."""

import os
import random
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from live.test_disturbances import ALARMS, FINALIZERS
from support import PATIENCE, Agent, lang, line_of, write_program

C_ONLY = pytest.mark.parametrize("version", ["3.11", "3.13"])
# The twin in Python, the trace function in C, and `sys.monitoring` before and after frames came to hold tagged slots.
EACH_KIND = pytest.mark.parametrize("version", ["3.9", "3.11", "3.12", "3.14"])
_PRELOAD = os.environ.get("LANG_TEST_PRELOAD")
_SANITIZED = {"LD_PRELOAD": _PRELOAD, "PYTHONMALLOC": "malloc"} if _PRELOAD else {}


@pytest.fixture
def agent(agent):
    """Under `.ci/memcheck`, a daemon from the copy of the package that has the sanitized modules."""
    with Agent(env={"PYTHONPATH": os.environ["PYTHONPATH"]}) if _PRELOAD else nullcontext(agent) as chosen:
        yield chosen


@pytest.fixture
def launch(launch):
    return lambda *arguments, env=(), **fields: launch(*arguments, env=dict(env, **_SANITIZED), **fields)


def changes(agent):
    """Each watch stop, up to the program's end."""
    found = []
    while (state := agent("continue"))["status"] == "paused":
        assert not state.get("warnings") or state["warnings"][0]["kind"] == "watch_ended", state
        found += [state["watch"], *state.get("other_watches", ())]
    assert state["exit_code"] == 0, state
    return found


def parts(change):
    return [(row["path"], row["old"], row["new"]) for row in change.get("parts", ())]


def test_every_way_to_change_a_value_is_blamed_on_its_line(launch, agent, python):
    source = """
    import collections, functools, heapq, io
    class Slotted:
        __slots__ = ("x",)
    class Box:
        shared = 0
        def __init__(self):
            self.n, self.rows, self.table, self.slotted = 0, [[1]], {"a": 1}, Slotted()
            self.tags, self.queue, self.text, self.raw = {1}, collections.deque(), io.StringIO(), bytearray(2)
            self.order, self.counts = collections.OrderedDict(a=1, b=2), collections.defaultdict(int)
    box = Box()
    alias, push = box.rows[0], functools.partial(heapq.heappush, box.rows[0])
    def receive():
        box.n = yield
        yield
    receiver = receive(); next(receiver)
    start = True
    setattr(box, "n", 1)  # box.n
    box.__dict__["n"] = 2  # box.n
    vars(box).update(n=3)  # box.n
    alias.append(2)  # box.rows[0][1]
    push(5)  # box.rows[0][2]
    alias[0] = 1.0  # box.rows[0][0]
    box.table["b"] = box.table.pop("a")  # box.table['a']
    box.slotted.x = 1  # box.slotted.x
    box.tags.add(2)  # a member of box.tags
    box.queue.append(1)  # box.queue[0]
    box.text.write("a")  # box.text
    box.raw[1] = 7  # box.raw[1]
    box.order.move_to_end("a")  # list(box.order)
    box.counts["new"]  # box.counts['new']
    box.rows = [[1.0, 2, 5]]
    box.__dict__ = {**vars(box), "n": 4}  # box.n
    del box.table  # box.table
    receiver.send(9)
    later = lambda: box.queue.pop()  # box.queue[0]
    later()
    """
    launch(source, ["app.py:/start = /"], python=python)
    agent("watch box")
    expected = [(line.strip(), line.partition("  # ")[2]) for line in source.splitlines() if "  # " in line]
    expected.insert(-1, ("box.n = yield", "box.n"))
    assert [(each["source"], parts(each)[0][0]) for each in changes(agent)] == expected


@EACH_KIND
def test_each_step_of_a_path_is_guarded(launch, agent, python):
    source = """
    import collections
    class Settings:
        limit = 0
        @property
        def double(self): return self.limit * 2
    class Slotted:
        __slots__ = ("x",)
    def main():
        settings, rows, place, cell, slotted = Settings(), [1, 2], 0, 0, Slotted()
        counts = collections.defaultdict(int)
        def bump():
            nonlocal cell
            cell += 1
        start = True
        Settings.limit = 1
        settings.limit = 2
        settings = Settings()
        place = 1
        rows.append(3)
        bump()
        slotted.x = 1
        assert not counts
        counts["a"] += 1
    main()
    """
    launch(source, ["app.py:/start = /"], python=python)
    watched = ["settings.limit", "rows[place]", "rows[-1]", "len(rows) > 2", "cell + 0", "slotted.x", "counts['a']"]
    assert not any("runs code" in (agent("watch", expr=expr)["breakpoint"].get("message") or "") for expr in watched)
    assert [(each["expr"], each["new"], each["source"]) for each in changes(agent)] == [
        ("settings.limit", "1", "Settings.limit = 1"),
        ("settings.limit", "2", "settings.limit = 2"),
        ("settings.limit", "1", "settings = Settings()"),
        ("rows[place]", "2", "place = 1"),
        ("rows[-1]", "3", "rows.append(3)"),
        ("len(rows) > 2", "True", "rows.append(3)"),
        ("cell + 0", "1", "cell += 1"),
        ("slotted.x", "1", "slotted.x = 1"),
        ("counts['a']", "1", 'counts["a"] += 1'),
    ]
    agent("restart")
    assert "runs code" in agent("watch settings.double")["breakpoint"]["message"]
    assert [each["new"] for each in changes(agent)] == ["2", "4", "2"]


@C_ONLY
@pytest.mark.parametrize("seed", range(2))
def test_random_changes_are_those_that_the_program_sees_itself(launch, agent, python, seed):
    """The program compares deep copies after each line, which the watch must agree with."""
    chance = random.Random(seed)
    edits = [
        *(
            "data['rows'].append({n})",
            "data['rows'][-1:] = []",
            "data['rows'].insert(0, [{n}])",
            "data['rows'].reverse()",
        ),
        *("data['big'][{n} * 99] = {n}", "data['table'][{n}] = [{n}]", "data['table'].pop({n}, 0)", "other = {n}"),
        *(
            "data['point'].x = {n} + 0.5",
            "data['set'] ^= {{{n}}}",
            "data['raw'][{n}] = 1",
            "data['big'] = data['big'][:]",
        ),
    ]
    lines = [chance.choice(edits).format(n=chance.randrange(3)) + "; check()" for _ in range(40)]
    head = [
        "import sys, types",
        "data = dict(rows=[], big=[1] * 500, table={}, point=types.SimpleNamespace(), set=set(), raw=bytearray(3))",
        "text = lambda: repr({**data, 'set': sorted(data['set'])}); seen = [text()]",
        "exec('def check(): seen.append(text()); seen[-1] != seen[-2] and print(sys._getframe(1).f_lineno)')",
    ]
    launch("\n".join([*head, *lines]), ["app.py:5"], python=python)
    agent("watch data")
    blamed = [each["line"] for each in changes(agent)]
    assert len(blamed) > 15 and blamed == list(map(int, agent("output")["stdout"].split()))


@pytest.mark.parametrize("version", ["{}.{}".format(*sys.version_info)])
def test_arrays_and_data_frames_say_which_cell_changed(launch, agent, python):
    pytest.importorskip("pandas")
    source = """
    import numpy as np, pandas as pd
    df = pd.DataFrame({"a": range(10), "b": 0.5, "name": "x", "n": pd.array([1] * 10, dtype="Int64")})
    big, grid = np.zeros(3_000_000), np.zeros((3, 4), order="F")
    start = True
    df.describe(); df["a"].sum(); df.loc[3]; df.index.is_unique; df.groupby("name").size(); df._consolidate_inplace()
    df.loc[8, "a"] = -1
    df.iloc[2, 1] = float("nan")
    df.loc[0, "n"] = 7
    df["c"] = 1
    big[::2][1_000_000] = 1
    np.add(grid[1, 2:3], 5, out=grid[1, 2:3])
    """
    launch(source, ["app.py:4"], python=python)
    for expr in ("df", "big", "grid", "grid[1, 2]"):
        agent("watch", expr=expr)
    assert [(each["line"], *parts(each)[:1]) for each in changes(agent) if each["line"] != 9] == [
        (6, ("df['a'].values[8]", "8", "-1")),
        (7, ("df['b'].values[2]", "0.5", "nan")),
        (8, ("df['n'].values._data[0]", "1", "7")),
        (10, ("big[2000000]", "0.0", "1.0")),
        (11, ("grid[1, 2]", "0.0", "5.0")),
        (11,),
    ]


@C_ONLY
def test_a_large_value_in_a_busy_loop_is_blamed_exactly_or_called_uncertain(launch, agent, python):
    source = """
    rows = [0] * 500_000
    start = True
    for i in range(60_000):
        if i == 20_000:
            rows[7] = 1
        rows[9] = i // 40_000
    """
    pid = launch(source, ["app.py:2"], python=python)["pid"]
    assert "large" in agent("watch rows")["breakpoint"]["message"]
    loaded = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "_observers." in line)
    assert not _PRELOAD or os.environ["PYTHONPATH"] in loaded
    rare, busy = changes(agent)
    assert (rare["line"], parts(rare), "uncertain" in rare) == (5, [("rows[7]", "0", "1")], False)
    suspect = busy["candidates"][0] if "uncertain" in busy else busy
    assert (suspect["line"], parts(busy)) == (6, [("rows[9]", "0", "1")])


@EACH_KIND
def test_a_change_by_a_thread_in_library_code_is_not_blamed_on_the_line_that_waits(launch, agent, python):
    source = """
    import concurrent.futures
    pool, rows = concurrent.futures.ThreadPoolExecutor(1), []
    pool.submit(int).result()
    start = True
    pool.submit(rows.append, 1).result()
    """
    launch(source, ["app.py:4"], python=python)
    agent("watch rows")
    (change,) = changes(agent)
    assert change["line"] is None and "Other threads" in change["uncertain"]
    assert [row["thread"] for row in change["candidates"]] == ["MainThread", "ThreadPoolExecutor-0_0"]


@EACH_KIND
def test_a_sleeping_thread_is_no_suspect_and_a_set_is_no_change(launch, agent, python):
    source = """
    import threading
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    n = 0
    start = True
    n += 1
    """
    launch(source, ["app.py:4"], python=python)
    agent("watch n")
    agent("eval n = 5")
    assert [(each["old"], each["new"], each["line"]) for each in changes(agent)] == [("5", "6", 5)]


@EACH_KIND
def test_a_watch_says_what_it_cannot_see_and_runs_none_of_the_programs_code(launch, agent, python):
    source = """
    import hashlib
    class Meta(type):
        def __eq__(cls, other): raise SystemExit(3)
        def __hash__(cls): raise SystemExit(3)
    class Loud(list, metaclass=Meta):
        __eq__ = __len__ = __iter__ = __repr__ = __getitem__ = lambda *_: print("ran")
        __hash__ = lambda self: 1
    state = {"hash": hashlib.md5(), "loud": Loud([1]), Loud(): 2}
    start = True
    list.append(state["loud"], 2)
    """
    launch(source, ["app.py:9"], python=python)
    assert "HASH are not seen" in agent("watch state")["breakpoint"]["message"]
    assert list(map(parts, changes(agent))) == [[("state['loud'][1]", None, "2")]]
    assert agent("output")["stdout"] == ""


@EACH_KIND
def test_a_closed_generator_ends_its_watch_and_frees_its_values(launch, agent, python):
    source = """
    class Noisy:
        def __del__(self): print("freed")
    def produce():
        n, kept = 0, Noisy()
        yield
        n = 1
        yield
    running = produce(); next(running); next(running); running.close(); del running
    print("after")
    """
    launch(source, ["app.py:5"], python=python)
    agent("watch n")
    assert [each["line"] for each in changes(agent)] == [6]
    assert agent("output")["stdout"] == "freed\nafter\n" and not agent("breakpoints")["breakpoints"][1:]


@EACH_KIND
def test_lines_are_counted_for_each_call_across_yields(launch, python):
    source = """
    def short():
        for _ in range(100):
            pass
    def endless():
        while True:
            yield
    running = endless()
    list(map(lambda _: (short(), next(running)), range(600)))
    """
    env = {"LANG_VM_TRACE": "1", "LANG_VM_WARN_STEPS": "500"}
    warnings = launch(source, stop_on_entry=False, python=python, env=env)["warnings"]
    assert [(each["kind"], each["function"]) for each in warnings] == [("long_call", "endless")]


@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_busy_threads_are_never_blamed_for_each_others_changes(launch, agent, python):
    source = """
    import sys, threading, time
    sys.setswitchinterval(1e-5)
    table = {"a": 0, "b": 0}
    def first():
        for n in range(6000):
            if n % 600 == 0: table["a"] += 1
    def second():
        for n in range(3000):
            if n % 300 == 0: time.sleep(0); table["b"] += 1
    threads = [threading.Thread(target=each) for each in (first, second)]
    [each.start() for each in threads]; [each.join() for each in threads]
    """
    launch(source, ["app.py:/threads = /"], python=python)
    agent("watch table")
    found = changes(agent)
    for change in found:
        lines = [row["line"] for row in change.get("candidates", [change])]
        assert all({"table['a']": 6, "table['b']": 9}[path] in lines for path, _, _ in parts(change)), change
    assert sum(int(new) - int(old) for change in found for _, old, new in parts(change)) == 20


@pytest.mark.parametrize("version", ["3.10", "3.13"])
@pytest.mark.parametrize("source", [ALARMS, FINALIZERS], ids=["alarms", "finalizers"])
def test_observers_leave_handlers_and_finalizers_alone(launch, agent, tmp_path, python, source):
    """The watches change all the time but never stop, so that much of what is thrown lands in their Python code."""
    command = [python, str(write_program(tmp_path, source)), "1"]
    plain = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True)
    launch(source, python=python, args=["1"], env={"LANG_VM_TRACE": "1"})
    for expr in ("n", "helper(n)", "waiter"):
        agent("watch", expr=expr, **{"if": "False"})
    end = agent("continue", timeout=PATIENCE)
    assert (end["stdout"], end.get("stderr", ""), end.get("warnings")) == (plain.stdout, "", None)


def test_the_text_of_a_watch_names_the_part(tmp_path):
    path = write_program(tmp_path, "rows = list(range(500))\nrows[400] = -1\n")
    text = lang("debug", "-b", "app.py:2", "app.py", cwd=tmp_path, input="watch rows\ncontinue\n").stdout
    assert f"rows changed at app.py:{line_of(path, '-1')}" in text and "rows[400] went from 400 to -1" in text
