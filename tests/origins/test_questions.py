"""Why a line did not run, where a NaN began, and the origin of a crash at the end of a long run."""

import json
import re

import pytest
from support import lang, write_program
from trace_support import record, replay

TURNS = """
def send(order):
    print("sent")  # returned
def ship(order):
    if order["state"] != "paid":  # returned: branch
        return
    send(order)
def total(items):
    for item in items:  # empty: branch
        print(item)  # empty
def parse(text):
    try:
        number = int(text)  # raised: raise
        print(number)  # raised
    except ValueError:
        pass
def lines():
    yield 1  # lazy
ship({"state": "new"})
total([])
parse("x")
lines()  # lazy: use
print("end")
"""


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_what_kept_a_line_from_running(agent, tmp_path, python):
    record(agent, tmp_path, TURNS, python=python)
    replay(agent, tmp_path)
    agent("continue")
    lines = list(enumerate(TURNS.strip().splitlines(), 1))
    for case in ("returned", "empty", "raised", "lazy"):
        asked = next(number for number, text in lines if text.endswith(f"# {case}"))
        turn = next((number, found[1]) for number, text in lines if (found := re.search(rf"# {case}: (\w+)", text)))
        answer = agent("why_not", at=f"app.py:{asked}")
        assert not answer["ran"] and turn in [(step["line"], step["kind"]) for step in answer["chain"]], answer
    assert agent("why_not", at="app.py:2")["chain"][-1]["value"] == "'new'"
    assert agent("why_not", at=f"app.py:{len(lines)}")["ran"]


def test_a_missing_cell_is_followed_to_the_first_line_that_had_it(agent, tmp_path):
    pytest.importorskip("pandas")
    source = """
    import numpy as np, pandas as pd
    sales = pd.DataFrame({"key": ["a"] * 700 + ["b"] + ["a"] * 99, "amount": range(800)})
    joined = sales.merge(pd.DataFrame({"key": ["a"], "rate": [2.0]}), how="left")
    joined["price"] = joined.amount * joined.rate
    cells = np.ones(5000)
    cells[4000] = float("nan")
    doubled = cells * 2
    """
    record(agent, tmp_path, source)
    replay(agent, tmp_path)
    agent("continue")
    for expr, line, where in (("joined", 3, "column 'rate', row 700"), ("doubled", 6, "row 4000")):
        notes = {step["line"]: step.get("note", "") for step in agent("why", expr=expr)["chain"]}
        assert f"The first missing value is here: {where}" in notes[line], notes


def test_a_late_crash_has_an_origin_only_with_the_full_history(tmp_path):
    source = """
    def size(table):
        return table.get("size", 0)
    for number in range(200_000):
        pass
    1 / size({})
    """
    write_program(tmp_path, source)
    assert "`--full-history`" in lang("snapshot", "app.py", cwd=tmp_path).stdout
    report = json.loads(lang("snapshot", "--json", "--full-history", "app.py", cwd=tmp_path).stdout)
    assert (report["chain"][-1]["line"], report["chain"][-1]["end"]) == (2, "default")
