"""The values, tasks and assertion helpers of well-known libraries."""

import pytest
from support import lang, write_program


def shown(launch, source, **fields):
    return launch(source + "\n    pass\n", ["app.py:/pass/"], **fields)["locals"]


def test_machinery_gives_way_to_what_tells(launch, python):
    source = """
    import ipaddress, os, queue, threading, typing, weakref
    class Row:
        def __init__(self):
            self._sa_instance_state, self.name = object(), "a"
    jobs, done, row, environment = queue.Queue(2), threading.Event(), Row(), os.environ
    jobs.put(1)
    alive, dead = weakref.ref(row), weakref.ref(Row())
    hint, address = dict[str, list[int]], ipaddress.ip_address("10.0.0.1")"""
    values = shown(launch, source, python=python)
    assert values["jobs"].startswith("Queue(queue=deque([1]), maxsize=2, unfinished_tasks=1, … +")
    assert values["environment"].startswith("_Environ(… +")
    assert [values[name] for name in ("done", "row", "alive", "dead", "hint", "address")] == [
        *("Event(_flag=False, … +1)", "Row(name='a', … +1)", "<weakref to Row>", "<dead weakref>"),
        *("dict[str, list[int]]", "IPv4Address('10.0.0.1')"),
    ]


def test_arrays_and_frames_show_their_true_items_and_run_no_python_code(launch, agent):
    pytest.importorskip("pandas")
    source = """
    import numpy as np, pandas as pd
    class Table(pd.DataFrame):
        def __getattribute__(self, name):
            asked.append(name)
            return super().__getattribute__(name)
    asked = []
    table = Table({"a": [1, 2], "b": pd.array([1, None]), "t": np.array(["2020-01-02", "NaT"], "M8[s]")})
    wide, series = pd.DataFrame(np.zeros((9, 5))), pd.Series(pd.cut([1, 9], [0, 2]), index=[7, 8])
    masked, short, never = np.ma.array([[1, 2]], mask=[0, 1]), np.float32(0.1), pd.NaT
    long, nested = np.arange(10**6), {"first": [np.arange(16)] * 2}
    asked.clear()"""
    values = shown(launch, source)
    assert values["table"].startswith("Table(shape=(2, 3), {'a': int64[1, 2], 'b': nullable int64(1 null)[1, <NA>], ")
    assert "[2020-01-02T00:00:00, NaT]" in agent("inspect table['t']")["value"]
    assert values["wide"] == "DataFrame(shape=(9, 5), {0: float64, 1: float64, 2: float64, 3: float64, 4: float64})"
    assert values["series"] == "Series(dtype=category, nulls=1, [(0, 2], NaN], index=[7, 8])"
    assert values["masked"] == "MaskedArray(shape=(1, 2), dtype=int64, [[1, --]])"
    assert (values["short"], values["never"]) == ("np.float32(0.1)", "NaT")
    assert values["long"].endswith("15, … +999984])") and "chars" not in values["nested"]
    assert agent.value("asked") == "[]"


def test_waiting_greenlets_are_tasks(launch, agent):
    pytest.importorskip("greenlet")
    source = """
    import greenlet
    def worker(job):
        main.switch()
    def last():
        return None
    main, waiting = greenlet.getcurrent(), greenlet.greenlet(worker)
    waiting.switch("resize")
    greenlet.greenlet(last).switch()
    """
    launch(source, ["last"])
    assert {row["task"]: row["line"] for row in agent("threads")["tasks"]} == {"greenlet-worker": 3, "greenlet-main": 8}
    assert agent("state", task="greenlet-worker")["locals"] == {"job": "'resize'"}


def test_a_failure_is_shown_in_the_test_and_not_in_an_unmarked_assertion_helper(tmp_path):
    helpers = "def assert_same(a, b):\n    compare(a, b)\ndef compare(a, b):\n    assert a + 0 == b\n"
    write_program(tmp_path, helpers, "helpers.py")
    source = """
    from helpers import assert_same, compare
    def test_one(): assert_same(1, 2)
    def test_two(): assert_same(3, 4)
    def test_invariant(): compare(5, 6)
    def test_broken_helper(): assert_same(None, 1)
    """
    write_program(tmp_path, source, "test_it.py")
    report = lang("test", "--budget", 20000, cwd=tmp_path).stdout
    places = [line.rpartition(" at ")[2] for line in report.splitlines() if line.startswith("FAILED")]
    assert places == ["test_it.py:2 in test_one", "test_it.py:3 in test_two", *["helpers.py:4 in compare"] * 2]


def test_a_script_that_calls_unittest_main_shows_each_direct_call_of_the_failing_test(tmp_path):
    shop = """
    def check(item): return item
    def prepare(items): return [check(item) for item in items]
    def add(items): return 0
    def total(items):
        prepare(items)
        return add(items)
    """
    write_program(tmp_path, shop, "shop.py")
    source = """
    import unittest, shop
    class Case(unittest.TestCase):
        def test_a(self): shop.check("of another test")
        def test_b(self): self.assertEqual(shop.total(list(range(12))), 66)
    unittest.main()
    """
    write_program(tmp_path, source)
    report = lang("snapshot", "app.py", cwd=tmp_path).stdout
    assert report.startswith("test failed at app.py:4") and "of another test" not in report
    assert "total(items=[0, 1, " in report and "\n    add(items) -> 0  shop.py:3" in report
