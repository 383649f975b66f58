"""A program's text is shown as Python read it, live and in replay."""

import pytest

BODY = 'def f(n):\n    return "café" * (1 // n)\nf(0)\n'
LINE = 'return "café" * (1 // n)'
CODINGS = {"# vim:fileencoding=utf-8:ts=4": "utf-8", "# -*- coding: latin-1 -*-": "latin-1", "# marked": "utf-8-sig"}


@pytest.mark.parametrize("first_line", CODINGS)
def test_a_coding_line_is_read_as_python_reads_it(agent, tmp_path, first_line):
    (tmp_path / "app.py").write_bytes(f"{first_line}\n{BODY}".encode(CODINGS[first_line]))
    state = agent("launch", program="app.py", cwd=str(tmp_path), record="run.jsonl", stop_on_entry=False)
    assert state["source"] == agent("backtrace", locals=True)["frames"][0]["source"] == LINE
    listing = [first_line, *BODY.splitlines()]
    assert [row["text"] for row in agent("source")["lines"]] == listing
    if CODINGS[first_line] != "latin-1":
        assert agent("step_back")["source"] == LINE
        assert [row["text"] for row in agent("source")["lines"]] == listing
