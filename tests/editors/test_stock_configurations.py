"""The keys of debugpy's own configurations, and the filters that its users look for."""

import ast
import shutil
import socket
import subprocess
import sys

import pytest
from editor_support import refusal, set_breakpoints
from support import PATIENCE, ROOT, write_program

TELLS = "import os, sys\nprint(sys.argv[1:], __debug__, sys.flags.dev_mode, os.environ.get('SHOP'))"


@pytest.mark.parametrize(
    ("configuration", "printed"),
    [
        ({"program": "app.py", "envFile": "none.env"}, "[] True False None"),
        ({"program": "app.py", "envFile": ".env", "args": "'a b'"}, "['a b'] True False corner"),
        ({"program": "app.py", "pythonArgs": ["-O"], "args": ["a"]}, "['a'] False False None"),
        ({"module": "app", "python": [sys.executable, "-X", "dev"], "pythonArgs": ["-O"]}, "[] False True None"),
        ({"program": "app.py", "python": ["env", "SHOP=mall", sys.executable]}, "[] True False mall"),
        ({"code": TELLS.split("\n"), "args": ["a"], "django": True, "jinja": True}, "['a'] True False None"),
        ({"program": "env SHOP=stall python app.py"}, "[] True False stall"),
    ],
    ids=range(7),
)
def test_what_is_run(editor, tmp_path, configuration, printed):
    write_program(tmp_path, TELLS)
    write_program(tmp_path, "SHOP=corner", ".env")
    editor("launch", cwd=str(tmp_path), **configuration)
    editor("configurationDone")
    editor.event("terminated")
    assert editor.output("stdout") == printed + "\n"


def variables_seen(editor, folder, env_file, names, **configuration):
    (folder / ".env").write_bytes(env_file)
    code = f"import os; print([os.environb.get(name.encode()) for name in {names!r}])"
    editor("launch", code=code, cwd=str(folder), envFile=".env", **configuration)
    editor("configurationDone")
    editor.event("terminated")
    return ast.literal_eval(editor.output("stdout"))


@pytest.mark.parametrize("is_joined", [False, True])
def test_search_paths_are_joined_if_that_is_asked_for(editor, tmp_path, is_joined):
    keys = {"env": {"PYTHONPATH": "lib", "PATH": "/tools"}, "python": sys.executable, "joinSearchPaths": is_joined}
    imports, programs = variables_seen(editor, tmp_path, b"PYTHONPATH=src", ["PYTHONPATH", "PATH"], **keys)
    assert (b"src:lib" in imports, programs.startswith(b"/tools:")) == (is_joined, is_joined)
    assert b"lib" in imports and b"/tools" in programs


def test_an_env_file_as_people_write_it(editor, tmp_path):
    text = b'# caf\xe9\r\nA=caf\xe9\r\nB=${GIVEN}/x\r\nC="{"a":1}"\r\nD=1\r\n'
    assert variables_seen(editor, tmp_path, text, "ABCD", env={"GIVEN": "g"}) == [b"caf\xe9", b"g/x", None, b"1"]
    assert "line near 4 that is not NAME=value" in editor.output("console")


def test_an_env_file_in_utf_16_is_refused_by_name(editor, tmp_path):
    (tmp_path / ".env").write_text("A=1", encoding="utf-16")
    assert "UTF-16" in str(refusal(editor, "launch", code="pass", cwd=str(tmp_path), envFile=".env"))


def test_the_filters_for_swallowed_exceptions_and_a_failing_exit(editor, tmp_path):
    source = """
        import logging, sys
        def parse(text):
            return int(text)
        try: parse("x")
        except ValueError: logging.exception("failed")
        sys.exit(2)
    """
    editor("launch", program=str(write_program(tmp_path, source)))
    editor("setExceptionBreakpoints", filters=["escaped", "exit"])
    editor("configurationDone")
    stop = editor.stopped()
    assert (stop["text"], "swallowed" in stop["description"]) == ("ValueError", True)
    editor("continue", threadId=stop["threadId"])
    assert editor.stopped()["text"] == "SystemExit" and editor.frames()[0]["line"] == 6


def test_a_reloaders_exit_is_no_failure(editor, tmp_path):
    editor("launch", program=str(write_program(tmp_path, "raise SystemExit(3)")), django=True)
    editor("setExceptionBreakpoints", filters=["exit"])
    editor("configurationDone")
    assert editor.event("stopped", "exited")["body"] == {"exitCode": 3}


@pytest.mark.parametrize("way", ["listen", "port"])
def test_attach_by_listening_and_by_the_older_keys(editor, tmp_path, way):
    path = local = write_program(tmp_path, "total = 7\nprint(total)")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if way == "listen":
        attaching = editor.send("attach", listen={"port": port}, cwd=str(tmp_path))
        # Nothing says when debugpy's adapter has begun to listen, so the program looks until it has.
        start = (
            f"while ':{port:04X} 00000000:0000 0A' not in open('/proc/net/tcp').read(): pass\ndebugpy.connect({port})"
        )
    else:
        start = f"debugpy.listen({port})"
    code = (
        f"import debugpy, runpy\n{start}\nprint(flush=True)\ndebugpy.wait_for_client()\nrunpy.run_path({str(path)!r})"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        try:
            if way == "port":
                program.stdout.readline()
                local = write_program(tmp_path, path.read_text(), "copy/app.py")
                roots = {"localRoot": str(local.parent), "remoteRoot": str(tmp_path)}
                attaching = editor.send("attach", host="127.0.0.1", port=port, cwd=str(local.parent), **roots)
            editor.response(attaching)
            set_breakpoints(editor, local, "print")
            editor("configurationDone")
            editor.stopped()
            assert editor.locals()["total"] == "7"
            editor("disconnect")
            assert program.wait(PATIENCE) == 0
        finally:
            program.kill()


def test_listening_is_on_loopback_only(editor):
    assert refusal(editor, "attach", listen={"host": "0.0.0.0", "port": 5678}).code == "bad_request"


@pytest.mark.skipif(not shutil.which("node"), reason="it needs Node.js")
def test_the_extension_reads_python_source():
    done = subprocess.run(["node", "--test", ROOT / "editors/vscode/test/pythonText.test.js"], capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
