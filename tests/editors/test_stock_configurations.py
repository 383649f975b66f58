"""The keys of debugpy's own configurations, and the filters that its users look for."""

import socket
import subprocess
import sys

import pytest
from editor_support import refusal, set_breakpoints
from support import PATIENCE, write_program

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
    path = write_program(tmp_path, "total = 7\nprint(total)")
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
                attaching = editor.send("attach", host="127.0.0.1", port=port, cwd=str(tmp_path))
            editor.response(attaching)
            set_breakpoints(editor, path, "print")
            editor("configurationDone")
            editor.stopped()
            assert editor.locals()["total"] == "7"
            editor("disconnect")
            assert program.wait(PATIENCE) == 0
        finally:
            program.kill()


def test_listening_is_on_loopback_only(editor):
    assert refusal(editor, "attach", listen={"host": "0.0.0.0", "port": 5678}).code == "bad_request"
