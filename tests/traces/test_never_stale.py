"""A value is either what the program held at that position, or is said not to be recorded."""

import pytest
from support import write_program
from trace_support import record, replay

# The recorder follows a project module's data, except under names that begin with two underscores.
UNSEEN = """
__kept = []
def keep(thing):
    __kept.append(thing)
def change():
    __kept[-1].append("unseen")
"""


@pytest.fixture(params=["auto", "python"])
def run(agent, tmp_path, request):
    def run(source, at):
        write_program(tmp_path, UNSEEN, "unseen.py")
        record(agent, tmp_path, source, env={"LANG_VM_RECORDER": request.param}, exclude=["unseen"])
        return replay(agent, tmp_path, f"app.py:/{at}/")

    return run


def test_an_outer_frames_object_that_a_library_changed_out_of_view(agent, run):
    source = """
    import unseen
    def inner():
        unseen.change()
        return "here"
    def outer():
        mine, other = [1], [2]
        unseen.keep(mine)
        inner()
        print(mine)
    outer()
    """
    run(source, "here")
    assert agent("state", frame=1)["locals"] == {"mine": "<not recorded here; earlier [1]>", "other": "[2]"}
    assert agent.error("eval", expr="len(mine)", frame=1) == "not_recorded"
    assert agent.error("why", expr="mine", frame=1) == "not_recorded"
    assert agent("until", at="app.py:/print/")["locals"]["mine"] == "[1, 'unseen']"
    change = agent("why", expr="mine")["change"]
    assert (change["line"], change["value"], "uncertain" in change) == (None, "[1, 'unseen']", True)


def test_a_global_that_was_rebound_by_name(agent, run, request):
    source = """
    import sys
    level = 1
    def inner():
        setattr(sys.modules[__name__], "level", 2)
        return "here"
    inner()
    """
    run(source, "here")
    if request.node.callspec.params["run"] == "python":
        assert agent.error("eval", expr="level") == "not_recorded"
    else:  # The write log sees the store.
        assert (agent.value("level"), agent("why", expr="level")["change"]["line"]) == ("2", 4)


def test_changes_by_libraries_and_their_threads_show_at_the_next_line(agent, run):
    source = """
    import collections, io, threading, unseen
    def main():
        items, groups, text = [], collections.defaultdict(int), io.StringIO()
        unseen.keep(items)
        thread = threading.Thread(target=unseen.change); thread.start(); thread.join(); del thread
        groups["read"]
        text.write("a")
        return "here"
    main()
    """
    assert run(source, "here")["locals"] == {
        "items": "['unseen']",
        "groups": "defaultdict(<class 'int'>, {'read': 0})",
        "text": "StringIO('a')",
    }
    assert agent("why", expr="groups")["change"]["line"] == 6


def test_values_past_the_limits(agent, run, request):
    source = """
    def main():
        long, text = list(range(1000)), "ab" * 400
        wide = [[[each] for each in range(100)] for _ in range(100)]
        long[900] = wide[99][99][0] = -1
        return "here"
    main()
    """
    run(source, "here")
    assert [agent.value(each) for each in ("len(long)", "long[255]", "text[:2]", "len(text)")] == [
        "1000",
        "255",
        "'ab'",
        "800",
    ]
    for expr in ("text[-1]", "text == 'a'"):
        assert agent.error("eval", expr=expr) == "not_recorded", expr
    if request.node.callspec.params["run"] == "auto":  # The write log sees a store, however far in it goes.
        for expr in ("long[900]", "wide[99][99][0]"):
            assert (agent.value(expr), agent("why", expr=expr)["change"]["line"]) == ("-1", 4), expr
        assert agent.value("sum(long)") == "498599"
        return
    for expr in ("long[900]", "sum(long)", "-1 in long", "wide[99][99][0]"):
        assert agent.error("eval", expr=expr) == "not_recorded", expr
    assert agent.error("why", expr="long[900]") == "not_recorded"
    assert "partial" in agent("why", expr="long")
    assert agent("inspect", expr="long")["not_recorded"] == 744


def test_recording_keeps_no_object_alive_and_runs_no_code(agent, tmp_path):
    source = """
    class Loud:
        def __repr__(self): print("repr")
        def __eq__(self, other): print("eq")
        def __getattr__(self, name): print("getattr")
        def __del__(self): print("freed")
    def main():
        held = [Loud()]
        held.clear()
        print("after")
    main()
    """
    assert record(agent, tmp_path, source)["stdout"] == "freed\nafter\n"


def test_the_callers_of_a_killed_program_are_not_taken_on_trust(agent, run):
    source = """
    import os, unseen
    def inner():
        unseen.change()
        os._exit(3)  # here
    def outer():
        mine, number = [1], 5
        unseen.keep(mine)
        inner()
    outer()
    """
    run(source, "here")
    assert agent("state", frame=1)["locals"] == {"mine": "<not recorded here; earlier [1]>", "number": "5"}
