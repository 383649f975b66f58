"""A program is given as it would be typed in a shell."""

import json
import os
import shutil
import sys

import pytest
from support import lang, write_program

JOB = """
import os, sys
def work(n):
    return n * 2
print(work(int(sys.argv[1])), os.environ.get("PYTHONPATH"), "lang-" in os.environ["PATH"])
"""


@pytest.fixture
def run(agent, tmp_path):
    """Launches a command beside `job.py`, and gives the `n` of each stop in `work` and the last state."""
    write_program(tmp_path, JOB, "job.py")

    def run(program, *args, **fields):
        state = agent("launch", program=program, args=args, cwd=str(tmp_path), **{"break": "work"}, **fields)
        seen = []
        while state["status"] == "paused":
            seen.append(state["locals"]["n"])
            state = agent("continue")
        state["stdout"] = agent("output")["stdout"]
        agent("quit")
        return seen, state

    return run


def script(folder, text, name="run.sh"):
    write_program(folder, text, name).chmod(0o755)


@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_each_python_of_a_script_is_debugged_and_sees_what_it_would_have(run, tmp_path, python):
    text = """
    #!/bin/sh
    python3 job.py 1
    PYTHONPATH=src python3 job.py 2
    PYTHONPATH=src:$PYTHONPATH python3 -m job 3
    exit 4
    """
    script(tmp_path, text)
    seen, end = run("./run.sh", python=python)
    assert (seen, end["exit_code"]) == (["1", "2", "3"], 4)
    assert end["stdout"] == "2 None False\n4 src False\n6 src: False\n"


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_and_a_whole_command_line_as_one_text(run, tmp_path):
    (tmp_path / "Makefile").write_text("test:\n\t@PYTHONPATH=. python3 job.py $(N)\n")
    assert run("make", "test", "N=5")[0] == ["5"]
    assert run("N=6 make 'test'")[0] == ["6"]


def test_shell_syntax_in_a_program_stays_text(agent, tmp_path):
    write_program(tmp_path, "import sys\nprint(sys.argv[1:])", "job.py")
    for line in ("job.py $(touch x)", "job.py >y", "job.py && touch x"):
        assert agent.error("launch", program=line, cwd=str(tmp_path)) == "bad_request"
    state = agent(
        "launch", program="job.py '$(touch x)' \\> \"|\"", args=["&&"], cwd=str(tmp_path), stop_on_entry=False
    )
    assert (state["stdout"], os.listdir(tmp_path)) == ("['$(touch x)', '>', '|', '&&']\n", ["job.py"])
    assert agent.error("launch", program="no-such-command --now", cwd=str(tmp_path)) == "no_such_file"


def test_os_system_and_shells_are_followed_and_inert_children_left_alone(run, tmp_path):
    script(tmp_path, '"$1" job.py 2\n', "inner.sh")
    source = """
    import os, subprocess, sys
    os.system(f"'{sys.executable}' job.py 1")
    subprocess.run(f"./inner.sh '{sys.executable}'", shell=True)
    os.system("env | grep -c LANG_VM")
    """
    write_program(tmp_path, source)
    seen, end = run("app.py")
    assert (seen, end["stdout"]) == (["1", "2"], "2 None False\n4 None False\n0\n")


def test_a_tools_own_python_is_not_debugged_but_what_it_runs_is(run, tmp_path):
    source = """
    #!/usr/bin/env python3
    import subprocess, sys
    def work(n):
        return subprocess.run([sys.executable, "job.py", "7"], env={"PATH": ""})
    work(0)
    """
    script(tmp_path, source, "bin/tox")
    assert run("tox", env={"PATH": f"{tmp_path}/bin:{os.path.dirname(sys.executable)}"})[0] == ["7"]


def test_a_process_that_could_not_be_followed_is_named(run, agent, tmp_path):
    write_program(tmp_path, "import subprocess, sys\nsubprocess.run([sys.executable, '-I', 'job.py', '1'])")
    _, end = run("app.py")
    assert [row["why"] for row in end["unfollowed"]] == ["it was started with -I"]
    assert "some processes were not debugged" in end["unhit"][0]["message"]
    # Under a shell such a process is found by looking, so this one lasts until it has been named.
    write_program(tmp_path, "input()", "wait.py")
    script(tmp_path, f"#!/bin/sh\nenv -i '{sys.executable}' wait.py")
    state = agent("launch", program="./run.sh", cwd=str(tmp_path), timeout=0.05, session="hidden")
    while "unfollowed" not in state:
        state = agent("continue", timeout=0.05, session="hidden")
    assert state["unfollowed"][0]["command"].endswith(" wait.py") and "environment" in state["unfollowed"][0]["why"]


def test_a_wrapper_stops_at_its_first_python_and_checks_places_before_it_runs(agent, tmp_path):
    write_program(tmp_path, JOB, "job.py")
    script(tmp_path, "#!/bin/sh\ntouch ran\npython3 job.py 1")
    assert agent.error("launch", program="./run.sh", cwd=str(tmp_path), **{"break": "job.py:99"}) == "no_such_line"
    assert agent.error("launch", program="./run.sh", cwd=str(tmp_path), sandbox=True) == "bad_request"
    assert not (tmp_path / "ran").exists()
    state = agent("launch", program="./run.sh", cwd=str(tmp_path))
    assert (state["reason"], state["file"], state["line"]) == ("entry", "job.py", 1)
    state = agent("launch", program="sh", args=["-c", "exit 3"], cwd=str(tmp_path))
    assert (state["exit_code"], state["warnings"][0]["kind"]) == (3, "no_python")


def test_a_wrapper_is_recorded(tmp_path):
    write_program(tmp_path, JOB, "job.py")
    script(tmp_path, "#!/bin/sh\npython3 -c pass\nPYTHONPATH=. python3 job.py 1\npython3 job.py 2")
    assert lang("record", "-o", "run.jsonl", "./run.sh", cwd=tmp_path).stdout == "2 . False\n4 None False\n"
    calls = json.loads(lang("trace", "calls", "run.jsonl", "work", "--json", cwd=tmp_path).stdout)["calls"]
    assert [row["args"] for row in calls] == [{"n": "1"}, {"n": "2"}]
    assert sorted(path.name for path in tmp_path.glob("run.jsonl*") if "index" not in path.name) == ["run.jsonl"]


def test_pythons_own_options(tmp_path, python):
    code = "import sys\ndef half(n):\n    return sys.flags.optimize / n\nhalf(0)"
    text = lang("snapshot", "--python", python, "-OO", "-Werror", "-c", code, "extra", cwd=tmp_path).stdout
    assert "crashed at <string>:3 in half" in text and "> 3     return sys.flags" in text and "n = 0" in text
    refused = lang("snapshot", "python", "-I", "-c", "pass")
    assert refused.returncode == 2 and "With -I" in refused.stderr


def test_a_terminal_of_its_own(launch, agent):
    source = (
        "import os\nprint([os.isatty(n) for n in range(3)], os.get_terminal_size().columns)\nprint(input().upper())"
    )
    launch(source, tty=True)
    agent("input hello")
    assert agent("continue")["stdout"].splitlines()[-2:] == ["[True, True, True] 80", "HELLO"]


def test_a_missing_module_names_the_interpreter(launch, python):
    raised = launch("import no_such_module", python=python, stop_on_entry=False)["exception"]
    assert raised["interpreter"] == python
