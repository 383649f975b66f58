"""`timeline`, `printed`, `coverage` and `trail`."""

import random
import shutil

import pytest
from support import EXAMPLES, ROOT, lang, write_program

from langdebug.protocol.text.render import render

PROGRAM = """
def double(n):
    return n * 2
def fill(count):
    items = []
    for n in range(count):
        items.append(double(n))
    if count < 0:
        print("never")
    return items
print("made", len(fill(COUNT)))
try:
    double(None)
except TypeError:
    print("caught")
"""


def replay(agent, folder, count, *options, **env):
    write_program(folder, PROGRAM.replace("COUNT", str(count)))
    assert lang("record", "-o", "run.jsonl", *options, "app.py", cwd=folder, env=env).returncode == 0
    agent("replay", trace=str(folder / "run.jsonl"))


@pytest.mark.parametrize("recorder", ["", "python"])
def test_a_short_run_is_exact(agent, tmp_path, recorder):
    replay(agent, tmp_path, 3, LANG_VM_RECORDER=recorder)
    whole = agent("timeline slices=1000")
    spans = [(row["depth"], row["function"], row.get("raised", False)) for row in whole["spans"]]
    assert spans == [(0, "<module>", False), (1, "fill", False), (1, "double", True), *[(2, "double", False)] * 3]
    assert "sampled" not in whole and "double raised" in render(whole)
    assert [row.get("calls") for row in agent("timeline slices=2")["spans"] if row["depth"] == 2] == [3]
    raised = next(row for row in whole["marks"] if row["kind"] == "exception")
    assert agent("goto", position=raised["position"])["exception"]["type"] == "TypeError"

    rows = agent("printed")["printed"]
    assert [(row["text"], agent("goto", position=row["position"])["line"]) for row in rows] == [
        ("made 3\n", 10),
        ("caught\n", 14),
    ]
    first = agent("printed count=1")
    assert first["printed"] + agent("printed", after=first["next"])["printed"] == rows
    assert agent("coverage")["ran"] == [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14]

    agent("goto 0")
    agent("until app.py:9")
    trail = {row["line"]: row for row in agent("trail")["lines"]}
    assert {line: row.get("values") for line, row in trail.items() if line != 5} == {
        4: {"items": "[]"},
        6: {"items": "[0, 2, 4]"},
        7: None,
    }
    assert agent("goto", position=trail[4]["after"])["locals"]["items"] == "[]"


def test_a_long_run_is_sampled_and_says_so(agent, tmp_path):
    replay(agent, tmp_path, 30_000)
    whole = agent("timeline")
    assert whole["sampled"] and [row["function"] for row in whole["spans"][:2]] == ["<module>", "fill"]
    assert all(row["calls"] is None for row in whole["spans"])
    assert [row["kind"] for row in whole["marks"]] == ["output", "exception"]
    assert "sampled" not in agent("timeline 5000 5100")
    agent("until app.py:9")
    trail = agent("trail")
    assert trail["since"] > 0 and 4 not in [row["line"] for row in trail["lines"]]
    assert agent.error("timeline 9 3") == "not_recorded"


def test_a_recording_of_calls_does_not_claim_that_no_line_ran(agent, tmp_path):
    replay(agent, tmp_path, 1, "--level", "call")
    assert agent("coverage")["ran"] is None


@pytest.mark.parametrize(
    ("example", "options"),
    [
        ("worker_crash.py", ()),
        ("binary_search.py", ()),
        ("leaking_state.py", ("--level", "op")),
        ("slow_unique.py", ("--keep", "end", "--max-bytes", "1M")),
        *((path, None) for path in sorted((ROOT / "tests" / "golden").rglob("*.jsonl*")) if path.suffix != ".index"),
    ],
    ids=lambda each: getattr(each, "name", None),
)
@pytest.mark.slow
def test_any_kind_of_trace_can_be_drawn_at_any_position(agent, tmp_path, example, options):
    trace = tmp_path / ("run.jsonl" if options is not None else example.name)
    if options is None:
        shutil.copy(example, trace)
    else:
        lang("record", "-o", trace, *options, EXAMPLES / example)
    agent("replay", trace=str(trace))
    whole = agent("timeline slices=500 budget=1000000")
    assert whole["spans"] and all(0 <= row["start"] <= row["end"] < whole["events"] for row in whole["spans"])
    assert all(row["position"] < whole["events"] for row in agent("printed")["printed"])
    for position in random.Random(0).sample(range(whole["events"]), min(12, whole["events"])):
        state = agent("goto", position=position)
        own = next(row["frame"] for row in state["call_stack"] if not row.get("library"))
        ran = agent("coverage", frame=own)["ran"]
        for row in agent("trail", frame=own)["lines"]:
            assert row["line"] in ran and row["after"] <= state["position"]
        assert agent("timeline", start=position, end=position + 50)["start"] == position
