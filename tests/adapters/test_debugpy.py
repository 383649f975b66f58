"""What only the debugpy engine does. The contract suite covers the rest."""

import shutil
import subprocess
import sys

import pytest
from adapter_support import descendants, need
from support import Agent, environment, wait_until_gone, write_program

SERVICE = """
    import sys, time
    {prepare}
    def serve(turn):
        time.sleep(0.01)
    turn, going = 0, True
    while going:
        turn += 1
        serve(turn)
    print("done")
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(python, prepare):
        path = write_program(tmp_path / "remote", SERVICE.format(prepare=prepare))
        started.append(subprocess.Popen([python, "-u", path], stdout=subprocess.PIPE, env=environment(), text=True))
        return started[-1], started[-1].stdout.readline().strip()

    yield start
    for program in started:
        program.kill()
        program.wait()
        program.stdout.close()


@pytest.mark.parametrize("version", ["3.9"])
@pytest.mark.slow
def test_an_interpreter_without_debugpy_and_a_killed_daemon(python, table, tmp_path):
    assert subprocess.run([python, "-c", "import debugpy"], env=environment(), capture_output=True).returncode
    write_program(tmp_path, "import sys\nline = input()\nprint(line)\ninput()\n")
    with Agent(env=table.env, cwd=tmp_path) as agent:
        state = agent("launch", program="app.py", engine="debugpy", python=python, **{"break": "app.py:2"})
        assert (state["ip"], state["op"], agent.value("sys.version_info[:2]")) == (None, None, "(3, 9)")
        state = agent("continue timeout=0.2")
        if state.get("blocked"):  # Unless the machine is so slow that it has not reached `input`.
            assert (state["line"], state["locals"], agent.error("eval 1")) == (2, None, "blocked")
        agent("input typed")
        assert agent("step")["locals"] == {"line": "'typed'"}
        agent("continue wait=false")
        started = descendants(agent.process.pid)
        assert state["pid"] in started
        agent.process.kill()
        assert all(map(wait_until_gone, started))


def test_a_launch_that_fails_late_leaves_no_program(agent, tmp_path):
    """The program exists by the time that a breakpoint is refused, though debugpy has not yet named it."""
    write_program(tmp_path, "pass\n")
    write_program(tmp_path, "import os\nprint(os.getpid(), file=open('pids', 'a'))\n", "sitecustomize.py")
    fields = {"cwd": str(tmp_path), "env": {"PYTHONPATH": str(tmp_path)}, "break": "app.py:9"}
    assert agent.error("launch", program="app.py", engine="debugpy", **fields) == "no_such_line"
    assert all(wait_until_gone(int(pid)) for pid in (tmp_path / "pids").read_text().split())


@pytest.mark.slow
def test_connect_with_path_mappings(agent, start, tmp_path):
    program, port = start(sys.executable, "import debugpy; print(debugpy.listen(('127.0.0.1', 0))[1])")
    shutil.copytree(tmp_path / "remote", tmp_path / "local")
    fields = {"cwd": str(tmp_path / "local"), "path_mappings": {".": str(tmp_path / "remote")}, "break": "serve"}
    state = agent("attach", connect=f"127.0.0.1:{port}", **fields)
    assert (state["reason"], state["file"], state["source"]) == ("breakpoint", "app.py", "time.sleep(0.01)")
    assert agent.value("__file__") == repr(str(tmp_path / "remote" / "app.py"))
    assert agent.error("input text") == "unsupported"
    agent("eval __import__('threading').Thread(target=print, args=['aside']).start()")
    printed = ""
    while "aside" not in printed:
        printed += agent("continue")["stdout"]
    agent("set going = False frame=1")
    agent("detach")
    assert (program.stdout.read(), program.wait()) == ("aside\ndone\n", 0)


@pytest.mark.parametrize("version", ["3.12"])
@pytest.mark.slow
def test_attach_by_pid_before_3_14(agent, start, python, tmp_path):
    need(shutil.which("gdb"), "gdb")
    program, _ = start(python, "setup = 'mine'; print('ready')")
    state = agent("attach", pid=program.pid, cwd=str(tmp_path))
    assert (agent("dump globals")["globals"].keys(), agent.value("setup")) == ({"setup", "turn", "going"}, "'mine'")
    assert (state["stdout"], state.get("stderr")) == ("", None)
    assert (state["reason"], state["pid"], state["file"]) == ("pause", program.pid, "remote/app.py")
    agent("eval globals().update(going=False)")
    agent("quit")
    assert (program.stdout.read(), program.wait()) == ("done\n", 0)


@pytest.mark.slow
def test_a_row_of_the_users_own(agent, table, tmp_path):
    """It has no knowledge of Python and no streams, so it shows what any adapter gets."""
    table.write("""
        [snake]
        runs = [".snake"]
        programs = ["{tool_python}"]
        arguments = ["-m", "debugpy.adapter"]
        launch = { program = "{program}", args = "{args}", cwd = "{cwd}", console = "internalConsole" }
    """)
    write_program(tmp_path, "def double(n):\n    return n * 2\nprint(double(21))\n", "app.snake")
    state = agent("launch", program="app.snake", cwd=str(tmp_path), **{"break": "app.snake:2"})
    assert (state["function"], state["locals"], agent.value("n + 1")) == ("double", {"n": "21"}, "22")
    state = agent("continue")
    assert (state["exit_code"], state["stdout"]) == (0, "42\n")
