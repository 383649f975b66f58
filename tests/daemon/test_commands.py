"""`lang start`, `lang do` and `lang sessions`."""

import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import find_python, write_program

from langdebug.cli.do import parse_plainly
from langdebug.debugger.daemon.greeting import Greeting, parse_greeting
from langdebug.debugger.daemon.projects import project_of
from langdebug.protocol.errors import ProtocolError

COUNTING = """
    import os, sys
    total = 0
    for number in range(3):
        total += number
        print("at", number)
"""


def test_a_session_outlives_its_commands(daemon, tmp_path):
    write_program(tmp_path, COUNTING)
    started = daemon.lang("start", "-b", "app.py:5 if number == 2", "app.py", "--json", cwd=tmp_path)
    assert started.returncode == 0 and "app.py:5" in started.stdout and "at 1" in started.stdout
    done = daemon.lang("do", "eval sys.argv", '{"cmd": "eval", "expr": "total"}', "x = 1", "p 6 * 7", cwd=tmp_path)
    assert done.returncode == 1
    assert re.fullmatch(r"\['app.py', '--json'\]\n3\nerror unknown_command: .*\n42\n", done.stdout, re.S)
    assert "app.py:5" in daemon.lang("sessions").stdout
    (state,) = daemon.do("continue", cwd=tmp_path)
    assert (state["exit_code"], state["stdout"]) == (0, "at 2\n")


def test_a_launch_that_fails_leaves_no_session(daemon, wire, tmp_path):
    failed = daemon.lang("start", "--json", "missing.py", cwd=tmp_path)
    assert (failed.returncode, json.loads(failed.stdout)["code"]) == (2, "no_such_file")
    assert wire("sessions")["sessions"] == []


def test_a_program_gets_the_callers_surroundings(daemon, tmp_path):
    python = find_python("3.9") or sys.executable
    write_program(tmp_path, COUNTING)
    (tmp_path / "env" / "bin").mkdir(parents=True)
    (tmp_path / "env" / "bin" / "python").symlink_to(python)
    asked = "eval os.getcwd(), sys.executable, os.environb[b'MINE'], os.environ.get('ONLY_THE_DAEMONS')"
    lines = daemon.do("launch app.py", "next", asked, cwd=tmp_path, MINE="caf\udce9", VIRTUAL_ENV=f"{tmp_path}/env")
    assert lines[-1]["value"] == repr((str(tmp_path), f"{tmp_path}/env/bin/python", b"caf\xe9", None))


def test_two_checkouts_never_cross(daemon, tmp_path):
    for name in ("one", "two", "three"):
        write_program(tmp_path / name, COUNTING)
        (tmp_path / name / ".git").mkdir()
    one, two = (daemon.do("launch app.py", cwd=tmp_path / name)[0]["session"] for name in ("one", "two"))
    (tmp_path / "one" / "docs").mkdir()
    assert daemon.do("next", cwd=tmp_path / "one" / "docs")[0]["session"] == one
    assert daemon.do("next", cwd=tmp_path / "two")[0]["session"] == two
    (refusal,) = daemon.do("next", cwd=tmp_path / "three")
    assert refusal["code"] == "no_session" and one in refusal["hint"]
    assert daemon.do(f"--session={one}", "state", cwd=tmp_path / "three")[0]["session"] == one


def test_the_newest_session_is_current_and_a_command_keeps_to_it(daemon, tmp_path):
    write_program(tmp_path, COUNTING)
    (older,), (newer,) = daemon.do("launch app.py", cwd=tmp_path), daemon.do("launch app.py", cwd=tmp_path)
    assert newer["warnings"][0]["kind"] == "other_sessions" and older["session"] in newer["warnings"][0]["message"]
    daemon.do("--client", "other", "launch app.py", cwd=tmp_path)
    ended, refused = daemon.do("quit", "next", cwd=tmp_path)
    assert (ended["session"], refused["code"]) == (newer["session"], "no_session")


def test_each_client_gets_the_output_once(daemon, tmp_path):
    write_program(tmp_path, COUNTING)
    assert daemon.do("launch app.py", "until 5", "next", cwd=tmp_path)[-1]["stdout"] == "at 0\n"
    assert daemon.do("--client", "other", "next 3", cwd=tmp_path)[0]["stdout"] == "at 0\nat 1\n"
    assert daemon.do("state", cwd=tmp_path)[0]["stdout"] == "at 1\n"
    assert daemon.do("state", cwd=tmp_path)[0]["stdout"] == ""


def test_a_killed_command_drops_its_later_requests_and_loses_no_output(daemon, wire, tmp_path):
    write_program(tmp_path, "input()\nprint('late')\npass\n")
    session = daemon.do("launch app.py", "break app.py:3", cwd=tmp_path)[0]["session"]
    wire("join", session=session, stream=True)
    with daemon.spawn("do", "continue", "quit", cwd=tmp_path) as command:
        assert wire.read()["status"] == "running"
        command.kill()
    wire("input", text="go")
    assert wire("wait")["line"] == 3
    assert daemon.do("state", cwd=tmp_path)[0]["stdout"] == "late\n"


def test_do_imports_only_the_standard_library(daemon):
    code = (
        "import sys; before = set(sys.modules); sys.argv[1:] = ['do', 'sessions']\n"
        "from langdebug.cli.entry import main\n"
        "try: main()\n"
        "finally: print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    ran = subprocess.run([sys.executable, "-c", code], env=daemon.env, capture_output=True, text=True, check=True)
    assert ran.stdout.splitlines() == ["no sessions", "langdebug"]


def test_projects(tmp_path):
    for name in ("home/.git", "home/loose/deep", "home/repo/.git", "home/repo/part/src", "home/package/src"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("home/repo/part", "home/package"):
        (tmp_path / name / "pyproject.toml").touch()
    home = tmp_path / "home"
    for folder, project in {"loose/deep": "loose/deep", "repo/part/src": "repo", "package/src": "package"}.items():
        assert project_of(str(home / folder), str(home)) == str(home / project)


@pytest.mark.parametrize("arguments", [[], ["--help"], ["--json"], ["next", "--session"], ["--jsno", "next"]])
def test_odd_arguments_are_left_to_typer(arguments):
    assert parse_plainly(arguments) is None


_VALUES = st.recursive(st.none() | st.integers() | st.text(st.characters()), lambda each: st.lists(each, max_size=3))


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.binary() | st.dictionaries(st.sampled_from(Greeting.__struct_fields__), _VALUES).map(json.dumps).map(str.encode)
)
def test_any_greeting_is_taken_or_refused(line):
    try:
        assert parse_greeting(line).cwd.startswith("/")
    except ProtocolError as error:
        assert error.code == "bad_request"


def test_a_script_is_told_from_a_test_run_in_the_commands_folder_and_not_the_daemons(daemon, tmp_path):
    source = """
        import unittest
        class Case(unittest.TestCase):
            def test_sum(self):
                self.assertEqual(1 + 1, 3)
        unittest.main()
    """
    write_program(tmp_path, source, "checks.py")
    assert daemon.lang("start", "checks.py", cwd=tmp_path).returncode == 0
    state = json.loads(daemon.lang("do", "--json", "continue", cwd=tmp_path).stdout)
    assert (state["status"], state["line"], state["test"]) == ("paused", 4, "__main__.Case.test_sum")
