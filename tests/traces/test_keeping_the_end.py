"""A recording that runs throughout, and drops its oldest records."""

import pytest
from trace_support import record, records_of, replay

LATE_CRASH = """
def step(state, n):
    state["n"] = n
    if n == 2990:
        state["late"] = 0
def main():
    state = {"early": 1}
    for n in range(3000):
        step(state, n)
    return 1 / state["late"]
main()
"""
OPTIONS = {"keep": "end", "max_bytes": 60_000}


def test_it_opens_and_says_what_is_missing(agent, tmp_path):
    record(agent, tmp_path, LATE_CRASH, **OPTIONS)
    (warning,) = replay(agent, tmp_path)["warnings"]
    assert (warning["kind"], "records were dropped" in warning["message"]) == ("trace_incomplete", True)
    state = agent("continue")
    assert (state["exception"]["type"], "warnings" in state) == ("ZeroDivisionError", False)
    assert agent("why", expr="state['late']")["change"]["line"] == 4
    early = agent("why", expr="state['early']")
    assert (early["change"], "dropped" in early["incomplete"]) == (None, True)
    # How many calls are kept depends on where a segment ends, and a few are listed one by one.
    assert (
        sum(row.get("repeat", 1) for row in agent("summary budget=99999")["calls"])
        == agent("calls", function="step")["total"]
    )
    assert agent.error("diff", other="run.jsonl") == "not_recorded"


def test_a_live_session_goes_back_after_its_trace_has_moved_on(agent, launch):
    launch(LATE_CRASH, [{"at": "step", "if": "n == 5"}], record={"path": "run.jsonl", **OPTIONS})
    assert agent("why", expr="n")["change"]["value"] == "5"
    assert agent("continue")["post_mortem"]
    assert agent("why", expr="state['late']")["change"]["line"] == 4
    agent("break", at="app.py:4")
    assert agent("reverse_continue")["locals"]["n"] == "2990"


@pytest.mark.parametrize(
    "afterwards", ["pass", "atexit.register(lambda: None)", "sys.excepthook = lambda *_: report()"]
)
def test_a_crash_keeps_its_frames_when_a_segment_fills_up_behind_it(agent, tmp_path, python, afterwards):
    source = f"""
    import atexit, sys
    def report():
        for _ in range(40):
            print("x" * 1000)
    def inner(n):
        raise ValueError("x" * 40_000)
    def outer(n):
        inner(n + 1)
    {afterwards}
    outer(7)
    """
    record(agent, tmp_path, source, python=python, **OPTIONS)
    events = [each["event"] for each in records_of(tmp_path / "run.jsonl")]
    assert events[events.index("uncaught") - 1] == "running"
    replay(agent, tmp_path)
    state = agent("continue")
    assert [each["function"] for each in state["call_stack"]] == ["inner", "outer", "<module>"]
    assert state["locals"] == {"n": "8"}
