"""A program's text is shown as Python read it, live and in replay."""

import pytest
from trace_support import record, replay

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
    assert agent("step_back")["source"] == LINE
    assert [row["text"] for row in agent("source")["lines"]] == listing


def test_each_version_of_a_reloaded_file_keeps_its_text(agent, tmp_path):
    source = """
    import importlib, pathlib, sys
    sys.dont_write_bytecode = True
    pathlib.Path("rates.py").write_text("def rate():\\n    return 1\\n")
    import rates
    rates.rate()
    pathlib.Path("rates.py").write_text("# Edited.\\ndef rate():\\n    return 22\\n")
    importlib.reload(rates).rate()
    """
    record(agent, tmp_path, source)
    states = [replay(agent, tmp_path, "rate"), agent("continue")]
    assert [(state["line"], state["source"]) for state in states] == [(2, "return 1"), (3, "return 22")]
    assert agent("reverse_continue")["line"] == 2
    assert [row["text"] for row in agent("source")["lines"]] == ["def rate():", "    return 1"]
