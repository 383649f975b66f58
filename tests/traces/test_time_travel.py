import pytest

AVERAGE = """
def average(xs):
    total = 0
    for x in xs:
        total += x
    xs.clear()
    return total / len(xs)
print("started")
kept = [[0]]
average([1, 2, 3])
"""


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.12", "3.15"])
def test_back_and_then_forward_to_the_present(agent, launch, python):
    present = launch(AVERAGE, ["app.py:5"], record="run.jsonl", python=python)
    past = agent("step_back", times=2)
    assert (past["line"], past["locals"]["total"], past["past"]) == (4, "3", True)
    assert agent.value("total + x") == "6"
    assert agent.error("set", name="total", expr="0") == "unsupported"
    assert agent("step")["line"] == 3
    again = agent("step")
    assert (again["position"], again["locals"], "past" in again) == (present["position"], present["locals"], False)
    assert again["stdout"] == ""
    assert agent("step")["locals"]["xs"] == "[]"
    assert agent("continue")["post_mortem"]
    assert agent("why", expr="xs")["change"]["source"] == "xs.clear()"
    assert agent("why", expr="kept", frame=1)["change"]["value"] == "[[0]]"
    assert agent("calls", last=1)["calls"][0]["raised"].startswith("ZeroDivisionError")


def test_going_back_after_the_exit_and_restarting(agent, launch):
    assert launch(AVERAGE, record="run.jsonl", stop_on_entry=False, catch={"when": "never"})["exit_code"] == 1
    agent("break", at="app.py:4", **{"if": "x == 2"})
    assert agent("reverse_continue")["locals"]["total"] == "1"
    assert agent("continue")["status"] == "exited"
    assert agent("restart")["locals"]["x"] == "2"
    assert agent("history", expr="total")["total"] == 2


def test_a_change_by_the_debugger_is_not_laid_on_the_program(agent, launch):
    launch(AVERAGE, ["app.py:5"], record="run.jsonl")
    agent("set", name="total", expr="99")
    agent("step")
    change = agent("why", expr="total")["change"]
    assert (change["value"], change["by"], change["line"]) == ("99", "debugger", None)


def test_a_live_watch_also_stops_on_the_way_back(agent, launch):
    source = "def inner():\n    return 0\ndef outer():\n    n = 1\n    n = 2\n    inner()\nouter()\n"
    launch(source, [{"at": "app.py:5", "once": True}, "app.py:2"], record="run.jsonl")
    agent("watch", expr="n")
    assert [agent("continue")["reason"] for _ in range(2)] == ["watch", "breakpoint"]
    state = agent("reverse_continue")
    assert (state["line"], state["watch"]["old"], state["watch"]["new"]) == (5, "1", "2")


def test_why_in_a_failed_thread(agent, launch):
    source = """
    import threading
    def work(table):
        table.pop("key")
        return table["key"]
    threading.Thread(target=work, args=[{"key": 1}]).start()
    """
    assert launch(source, record="run.jsonl", stop_on_entry=False)["post_mortem"]
    assert agent("why", expr="table")["change"]["line"] == 3


def test_asking_does_not_change_the_totals(agent, launch):
    launch("def f(n):\n    return n\nfor i in range(3):\n    f(i)\na = 1\nb = 2\n", ["app.py:5"], record="run.jsonl")
    assert [agent("calls", function="f")["total"] for _ in range(2)] == [3, 3]
    agent("step")
    assert agent("calls", function="f")["total"] == 3


@pytest.mark.parametrize("recorder", ["auto", "python"])
def test_well_known_objects_read_the_same_live_and_in_the_past(agent, launch, recorder):
    source = """
    import enum, queue, threading, weakref
    Color = enum.Enum("Color", "RED BLUE")
    def main(red=Color.RED, blue=Color.BLUE):
        event, jobs = threading.Event(), queue.Queue()
        watcher = weakref.ref(event)
        print()
        print()
    main()
    """
    live = launch(source, ["app.py:7"], record="run.jsonl", env={"LANG_VM_RECORDER": recorder})["locals"]
    assert (live["event"], live["watcher"]) == ("Event(_flag=False, … +1)", "<weakref to Event>")
    assert agent("step_back")["locals"] == live
    assert agent.value("red == blue, red != blue, red == red") == "(False, True, True)"
