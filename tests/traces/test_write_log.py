"""What a replay makes of the C recorder's log of stores."""

import random

import pytest
from support import lang
from trace_support import record, replay

EDITS = (
    *("rows[{i}] = {n}", "rows.append({n})", "rows[-1] = {n}", "table[{i}] = {n}", "table[-{n}] = {n}") * 4,
    *("rows.pop()", "del rows[{i}]", "rows.insert({i}, {n})", "rows.reverse()", "random.shuffle(rows)"),
    *("rows[{i}:] = range(300)", "rows += [{n}]", "table.pop({i}, 0)", "table.update({{{i}: {n}}})"),
    *("rows, table = rows[:], dict(table)", "idle()") * 2,
)


@pytest.mark.parametrize("seed", range(2))
def test_a_far_item_is_right_or_refused(agent, tmp_path, seed):
    chance = random.Random(seed)
    asked = [f"{name}[{index}]" for name in ("rows", "table") for index in (255, 256, 270, 280)]
    lines = ["import random", "def idle():\n    for _ in range(1500): pass", "def main():"]
    lines += ["    rows, table = list(range(330)), dict.fromkeys(range(330), 0)"]
    for n in range(1, 40):
        lines += ["    " + chance.choice(EDITS).format(i=chance.choice([3, 255, 256, 270, 280]), n=1000 + n)]
        lines += [f"    look([{', '.join(asked[:4])}, *map(table.get, (255, 256, 270, 280))])"]
    source = "\n".join(["def look(truth):\n    pass", *lines, "main()"])
    record(agent, tmp_path, source)
    state, known = replay(agent, tmp_path, "look"), 0
    while state["reason"] == "breakpoint":
        for expr, truth in zip(asked, state["locals"]["truth"][1:-1].split(", "), strict=True):
            reply = agent.ask("eval", expr=expr, frame=1)
            absent = "no_such_name" if truth == "None" else "not_recorded"
            assert reply.get("value") == truth or reply["code"] in (absent, "not_recorded"), (expr, state["call_stack"])
            known += "value" in reply and "255" not in expr
        state = agent("continue")
    assert known > 60


def test_far_items_can_be_asked_about_and_compared(agent, tmp_path):
    source = """
    import os
    rows, table, data = [0] * 1000, dict.fromkeys(map(str, range(400))), bytearray(1000)
    rows[500] = os.environ["V"]
    table["399"] = 1
    data[700] = 7
    print()
    """
    for name, value in (("run", "1"), ("other", "2")):
        record(agent, tmp_path, source, f"{name}.jsonl", env={"V": value})
    replay(agent, tmp_path, "app.py:/print/")
    assert agent.value("sum(rows[501:]), table['399'], '400' in table") == "(0, 1, False)"
    assert agent("inspect", expr="rows", start=500, count=1)["children"][0]["value"] == "'1'"
    changes = [agent("why", expr=expr)["change"] for expr in ("rows[500]", "table", "data")]
    assert [(row["line"], row.get("item"), "uncertain" in row) for row in changes] == [
        (3, None, False),
        (4, "table['399']", False),
        (5, "data[700]", False),
    ]
    found = agent("diff", other="other.jsonl")["difference"]
    assert (found["expr"], found["this"]["line"]) == ("rows[500]", 3)


def test_diff_tells_long_strings_apart_by_their_ends(agent, tmp_path):
    for name, value in (("run", "1"), ("same", "1"), ("other", "2")):
        record(agent, tmp_path, "import os\ntext = 'a' * 900 + os.environ['V']\n", f"{name}.jsonl", env={"V": value})
    assert lang("trace", "diff", "run.jsonl", "same.jsonl", cwd=tmp_path).stdout.startswith("no difference")
    replay(agent, tmp_path)
    assert agent("diff", other="other.jsonl")["difference"]["expr"] == "text"
