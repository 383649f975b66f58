import json
import os
import pty
import subprocess
import sys

import pytest
from dap_client import AdapterProcess
from editor_support import connected, refusal, run, set_breakpoints, start_adapter
from support import PATIENCE, wait_until_gone, write_program

COUNTING = """
    total = 0
    for n in range(3):
        total += n
    print(total)
"""


def test_every_standard_capability_of_debugpy_is_ours_too(editor):
    with AdapterProcess([sys.executable, "-m", "debugpy.adapter"]) as debugpy:
        theirs = {name for name, value in debugpy.initialize().capabilities.items() if value is True}
    ours = {name for name, value in editor.capabilities.items() if value is True}
    assert theirs - ours == {"supportsDebuggerProperties"}  # Not a part of DAP.


def test_debugpys_keys_reach_the_program(editor, debug, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "vars.env").write_text("# comment\nexport A='from file'\nB=file\n")
    source = """
        import json, os, sys
        print(json.dumps([sys.argv[1:], os.getcwd(), os.environ["A"], os.environ["B"], "HOME" in os.environ]))
        print("oops", file=sys.stderr)
        sys.exit(3)
    """
    env = {"B": "direct", "HOME": None}
    keys = {"cwd": str(tmp_path / "work"), "envFile": str(tmp_path / "vars.env"), "python": [sys.executable]}
    debug(source, args="one 'two; $x'", env=env, type="langdebug", __sessionId="x", **keys)
    assert editor.event("exited")["body"]["exitCode"] == 3
    editor.event("terminated")
    assert json.loads(editor.output("stdout")) == [["one", "two; $x"], keys["cwd"], "from file", "direct", False]
    assert editor.output("stderr") == "oops\n"


def test_an_env_file_keeps_its_bytes_under_an_ascii_locale(tmp_path):
    (tmp_path / "vars.env").write_text("CITY=Zürich\n", encoding="utf-8")
    program = write_program(tmp_path, "import os\nprint(os.environb[b'CITY'])")
    with start_adapter(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0") as editor:
        editor("initialize", adapterID="langdebug")
        run(editor, program, envFile="vars.env")
        editor.event("terminated")
        assert editor.output("stdout") == f"{'Zürich'.encode()}\n"


def test_stop_on_entry(editor, debug):
    debug(COUNTING, stopOnEntry=True)
    assert editor.stopped()["reason"] == "entry"
    assert editor.event("thread")["body"] == {"reason": "started", "threadId": editor.thread}
    assert editor.frames()[0]["line"] == 1
    assert editor.capabilities["supportsStepBack"] is False


def test_breakpoints_are_set_before_any_code_of_a_package_runs(editor, tmp_path):
    first = write_program(tmp_path, "ready = True\n", "shop/__init__.py")
    write_program(tmp_path, "pass\n", "shop/__main__.py")
    editor("launch", module="shop", cwd=str(tmp_path))
    set_breakpoints(editor, first, "ready")
    editor("configurationDone")
    assert editor.stopped()["reason"] == "breakpoint"
    assert editor.frames()[0]["source"]["path"] == str(first)


def test_an_editor_may_configure_before_it_launches(editor, tmp_path):
    path = write_program(tmp_path, COUNTING)
    [pending] = set_breakpoints(editor, path, "print")
    editor("configurationDone")
    editor("launch", program=str(path))
    assert (pending["verified"], editor.event("breakpoint")["body"]["breakpoint"]["verified"]) == (False, True)
    assert editor.stopped()["hitBreakpointIds"] == [pending["id"]]


def test_run_without_debugging_stops_nowhere(editor, debug):
    debug("x = 1\n1 / 0\n", "x = 1", noDebug=True)
    assert editor.event("stopped", "exited")["body"] == {"exitCode": 1}


def test_a_long_output_comes_whole_and_before_the_stop(editor, debug):
    debug("print('é' * 500_000)\ndone = 1\n", "done")
    editor.stopped()
    assert editor.output("stdout") == "é" * 500_000 + "\n"


def test_output_comes_while_it_runs_and_the_console_is_its_input(editor, debug):
    debug("print('name?')\nprint('hello', input())\n")
    assert editor.event("output")["body"]["output"].startswith("name?")
    editor("evaluate", expression="you", context="repl")
    editor.event("terminated")
    assert editor.output("stdout").endswith("hello you\n")


def test_restart_takes_the_new_configuration_and_keeps_breakpoints(editor, debug, tmp_path):
    debug("import sys\nword = sys.argv[1]\nprint(word)\n", {"at": "print", "hitCondition": "1"}, args=["old"])
    editor.stopped()
    first = editor.event("process")["body"]["systemProcessId"]
    editor("restart", arguments={"program": str(tmp_path / "app.py"), "args": ["new"]})
    editor.stopped()
    assert editor.locals() == {"word": "'new'"}
    assert wait_until_gone(first)


@pytest.mark.parametrize("command", ["terminate", "disconnect"])
def test_ending_leaves_no_process(editor, debug, command):
    debug("print('up')\nwhile True: pass\n")
    editor.event("output")
    editor("pause", threadId=editor("threads")["threads"][0]["id"])
    assert editor.stopped()["reason"] == "pause"
    editor(command)
    editor.event("terminated")
    assert wait_until_gone(editor.event("process")["body"]["systemProcessId"])


@pytest.mark.parametrize(
    ("configuration", "code", "named"),
    [
        ({}, "bad_request", "`program`"),
        ({"program": "ap.py"}, "no_such_file", "app.py"),
        ({"program": "app.py", "args": 3}, "bad_request", "args"),
        ({"program": "app.py", "args": "'"}, "bad_request", "args"),
        ({"program": "app.py", "envFile": "app.py/.env"}, "no_such_file", "envFile"),
        ({"program": "app.py", "python": "/no/python"}, "no_interpreter", "/no/python"),
        ({"program": "app.py", "pythonArgs": ["-I"]}, "no_interpreter", "-I"),
    ],
)
def test_a_bad_configuration_names_its_fault(editor, tmp_path, configuration, code, named):
    write_program(tmp_path, COUNTING)
    refused = refusal(editor, "launch", cwd=str(tmp_path), **configuration)
    assert (refused.code, named in str(refused)) == (code, True)


def test_zero_based_lines_and_uris_through_a_link(dap_socket, tmp_path):
    write_program(tmp_path, COUNTING, "real/my app.py")
    (tmp_path / "link").symlink_to("real")
    path = tmp_path / "link" / "my app.py"
    with connected(dap_socket) as editor:
        editor.initialize(linesStartAt1=False, columnsStartAt1=False, pathFormat="uri")
        editor("launch", program=str(path))
        [row] = editor("setBreakpoints", source={"path": path.as_uri()}, breakpoints=[{"line": 3}])["breakpoints"]
        editor("configurationDone")
        editor.stopped()
        frame = editor.frames()[0]
        assert (row["line"], frame["line"], frame["column"], frame["source"]["path"]) == (3, 3, 0, path.as_uri())
        assert editor.locals()["total"] == "3"


def test_a_program_in_the_editors_terminal_reads_it_and_gets_ctrl_c(dap_socket, tmp_path):
    source = """
        import os, sys
        seen = input(), sys.stdout.isatty(), os.environ["FROM_SHELL"]
        try:
            print("waiting")
            while True: pass
        except KeyboardInterrupt:
            done = 1
    """
    path = write_program(tmp_path, source)
    keyboard, device = pty.openpty()
    with connected(dap_socket) as editor:
        editor.initialize(supportsRunInTerminalRequest=True)
        launch = editor.send("launch", program=str(path), console="integratedTerminal")
        asked = editor.take(lambda message: message["type"] == "request")
        holder = subprocess.Popen(
            asked["arguments"]["args"], preexec_fn=lambda: os.login_tty(device), env={"FROM_SHELL": "yes", **os.environ}
        )
        editor.post({"type": "response", "request_seq": asked["seq"], "command": "runInTerminal", "success": True})
        editor.response(launch)
        set_breakpoints(editor, path, "done")
        editor("configurationDone")
        os.write(keyboard, b"typed\n")
        screen = b""
        while b"waiting" not in screen:
            screen += os.read(keyboard, 100)
        os.write(keyboard, b"\x03")
        editor.stopped()
        assert editor.locals()["seen"] == "('typed', True, 'yes')"
    assert holder.wait(PATIENCE) == 0
    os.close(keyboard)
    os.close(device)


def test_an_editor_that_cannot_open_a_terminal_may_try_again_without(dap_socket, tmp_path):
    path = write_program(tmp_path, COUNTING)
    with connected(dap_socket) as editor:
        editor.initialize(supportsRunInTerminalRequest=True)
        launch = editor.send("launch", program=str(path), console="externalTerminal")
        asked = editor.take(lambda message: message["type"] == "request")
        editor.post({"type": "response", "request_seq": asked["seq"], "success": False, "message": "no xterm"})
        assert "no xterm" in editor.take(lambda message: message.get("request_seq") == launch)["message"]
        run(editor, path)
        editor.event("terminated")
        assert editor.output("stdout") == "3\n"
