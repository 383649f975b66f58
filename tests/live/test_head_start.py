"""The interpreter that `lang` starts before it has read its own command line."""

import json
import os
import sys

import psutil
import pytest
from support import Agent, lang, wait_until_gone, write_program

_SHOWS_ITSELF = """
    import json, os, sys
    print(json.dumps([sys.argv, sys.stdin.read(), dict(os.environ), sys.path, sys.flags[:]]))
"""


@pytest.fixture
def noting(tmp_path):
    """An interpreter that adds its process's id to `starts` each time."""
    path = write_program(tmp_path, f'#!/bin/sh\necho $$ >>{tmp_path}/starts\nexec {sys.executable} "$@"\n', "python")
    path.chmod(0o755)
    return path


def starts(folder):
    return [int(line) for line in (folder / "starts").read_text().split()]


@pytest.mark.parametrize("program", [["app.py"], ["-m", "app"]])
def test_the_launch_takes_it_over_and_a_restart_begins_afresh(tmp_path, noting, program):
    write_program(tmp_path, "import sys\nprint(sys.argv[1:])\nsys.exit(3)")
    with Agent("--python", noting, *program, "a b", cwd=tmp_path) as agent:
        first = agent.read()["pid"]
        assert starts(tmp_path) == [first]
        assert os.path.basename(psutil.Process(first).environ()["LANG_VM_PROBE"]) == "settings"
        for _ in range(2):
            state = agent("continue")
            assert (state["exit_code"], state["stdout"]) == (3, "['a b']\n")
            agent("restart")
    assert len(starts(tmp_path)) == 3


def test_the_program_is_as_it_would_be_without(tmp_path, python):
    write_program(tmp_path, _SHOWS_ITSELF)
    # An option written with `=` is left to typer.
    early, late = (
        lang("run", *option, "app.py", "x", "--json", cwd=tmp_path, input="typed")
        for option in (["--python", python], [f"--python={python}"])
    )
    assert json.loads(early.stdout)[:2] == [["app.py", "x", "--json"], "typed"]
    assert json.loads(early.stdout) == json.loads(late.stdout)


def test_a_wrong_guess_runs_nothing(tmp_path, noting):
    write_program(tmp_path, "import sys\nopen('ran', 'a').write(repr(sys.argv[1:]))")
    assert lang("run", "--python", noting, "app.py", "--", "x", cwd=tmp_path).returncode == 0
    assert (tmp_path / "ran").read_text() == "['x']"
    assert all(map(wait_until_gone, starts(tmp_path)))


def test_a_refused_command_line_runs_nothing(tmp_path, noting):
    write_program(tmp_path, "open('ran', 'w')")
    (tmp_path / "starts").touch()
    refused = lang("run", "--python", noting, "--timeout", "soon", "app.py", cwd=tmp_path)
    assert refused.returncode == 2 and "soon" in refused.stderr
    assert all(map(wait_until_gone, starts(tmp_path))) and not (tmp_path / "ran").exists()
