"""A snapshot of a failing exit says what decided it."""

import json

import pytest
from support import lang, write_program

HANDLER = """
import sys
def load(settings):
    return settings["port"]
def main():
    try:
        load({"prot": 80})
    except Exception:
        return 3
"""


def chain_of(folder, source, *options):
    write_program(folder, source)
    report = json.loads(lang("snapshot", "--json", *options, "app.py", cwd=folder).stdout)
    assert report["exit_code"]
    return report.get("chain", [])


def notes_in(chain):
    return " ".join(step.get("note", "") for step in chain)


def test_a_status_that_a_handler_returned_leads_to_the_exception(tmp_path, python):
    chain = chain_of(tmp_path, HANDLER + "sys.exit(main())", "--python", python)
    assert "It raised KeyError: 'port'." in notes_in(chain)
    assert chain[-1]["value"] == "{'prot': 80}"


def test_the_status_may_be_raised(tmp_path):
    assert "KeyError" in notes_in(chain_of(tmp_path, HANDLER + "raise SystemExit(main())"))


@pytest.mark.parametrize(
    "leave", ["sys.exit(2)", "sys.exit(f'{size}?')", "die()", "argparse.ArgumentParser().error('no')"]
)
def test_an_exit_with_a_literal_or_a_message_leads_to_its_branch(tmp_path, leave):
    chain = chain_of(
        tmp_path, f"import argparse, sys\ndef die():\n    sys.exit(1)\nsize = 5\nif size > 3:\n    {leave}"
    )
    assert [(step["expr"], step["line"]) for step in chain[1:]] == [("size > 3", 5), ("size", 4)]


@pytest.mark.parametrize(
    "source",
    [
        "import sys\nsys.exit(2)",
        "import argparse, sys\nif sys.argv:\n    argparse.ArgumentParser().parse_args(['--no'])",
        "import os, sys\nif sys.argv:\n    try: sys.exit(3)\n    except SystemExit: pass\nos._exit(3)",
    ],
    ids=["no branch", "a library's choice", "a caught exit"],
)
def test_there_is_no_chain_where_the_recording_has_no_cause(tmp_path, source):
    assert chain_of(tmp_path, source) == []


@pytest.mark.parametrize(("last_line", "is_followed"), [("sys.exit(main())", True), ("main(); sys.exit(4)", False)])
def test_a_launcher_that_is_not_recorded(tmp_path, last_line, is_followed):
    write_program(tmp_path, HANDLER, "tool.py")
    write_program(tmp_path, f"import sys\nfrom tool import main\n{last_line}")
    lang("record", "-o", "run.jsonl", "--exclude", "app.py", "app.py", cwd=tmp_path)
    answer = lang("trace", "why-raised", "--exit", "run.jsonl", cwd=tmp_path).stdout
    assert ("equals the exit status" in answer and "KeyError: 'port'" in answer) == is_followed
    assert answer.startswith("SystemExit: 3" if is_followed else "No exception is recorded")
