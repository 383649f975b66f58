"""`lang web` without a browser, and without Node."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from support import EXAMPLES, lang, wait_until_gone, write_program
from web_support import Server, Socket, program

from langdebug.web import building


@pytest.fixture(scope="module")
def no_node(tmp_path_factory):
    return {"PATH": str(Path(sys.executable).parent), "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture(scope="module")
def server(no_node):
    with Server(env=no_node) as server:
        yield server


def test_only_this_host_this_origin_and_the_token_get_in(server):
    other = f"http://127.0.0.1:{server.port + 1}"
    for path, body in (("/execute", {"code": "pass"}), ("/api/about", None)):
        assert server.request(path, body, Authorization=None).status == 401
        assert server.request(path, body, Authorization="Bearer wrong").status == 401
        assert server.request(path, body, Origin=other).status == 403
        assert server.request(path, body, Host=f"rebound.test:{server.port}").status == 421
        assert server.request(path, body, Origin=server.url.rstrip("/")).status == 200
    for headers, status in (({"Authorization": None}, 401), ({"Origin": other}, 403), ({}, 101)):
        with Socket(server, **headers) as socket:
            assert socket.status == status
    policy = server.request("/", Authorization=None).getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "script-src 'self';" in policy


def test_without_node_a_release_has_its_page_and_a_checkout_says_what_is_missing(server):
    page = server.request("/")
    if Path(building.__file__).with_name("built").exists():
        script = re.search(r'src="(/assets/[^"]+)"', page.text)[1]
        assert server.request(script, Authorization=None).status == 200
    else:
        assert page.status == 503 and "`npm` was not found" in page.text


def test_execute_gives_the_output_and_any_error(server):
    assert server.execute("print(input() * 2)", stdin="é\n")["output"] == "éé\n"
    assert "error" not in server.execute("breakpoint(); open('notes', 'w').write('x')")
    crashed = server.execute("print(1)\n1 / 0")
    assert crashed["output"] == "1\n" and 'File "main.py", line 2' in crashed["error"]
    assert "main.py:1" in server.execute("def")["error"]
    assert "status 3" in server.execute("raise SystemExit(3)")["error"]


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("while True: pass", "time"),
        ("data = bytearray(70 << 20)", "memory"),
        ("while True: print('x' * 999)", "output"),
        ("import socket; socket.socket()", "network"),
        ("open('../beside', 'w')", "write"),
        ("import os; os.listdir('..')", "read"),
        ("data = bytearray(60 << 20)", None),
    ],
)
@pytest.mark.slow
def test_the_limit_that_ended_a_run_is_named(server, code, limit):
    answer = server.execute(code)
    assert (answer.get("limit"), "error" in answer) == (limit, limit is not None)
    assert limit != "memory" or "64 MB" in answer["error"]
    assert len(answer["output"]) <= 100_000


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ("{oops", 400, "JSON"),
        (b'{"code": "\xff"}', 400, "JSON"),
        ({"cod": ""}, 400, "`cod`"),
        ({"code": "#" * 300_000}, 413, "256,000 bytes"),
        ({"code": "#" * 3_000_000}, 413, "1 MiB"),
    ],
    ids=range(5),
)
def test_a_bad_request_is_explained(server, body, status, said):
    response = server.request("/execute", body)
    assert response.status == status and said in json.loads(response.text)["error"]


def test_too_many_runs_are_refused_until_one_is_halted(server):
    with Socket(server) as socket:
        waiting = program("import os, time; print(os.getpid(), end=''); time.sleep(9)")
        runs = [socket.send("run", files=waiting, record=False) for _ in range(4)]
        pids = [int(socket.read()["text"]) for _ in runs]
        refused = server.request("/execute", {"code": "pass"})
        assert refused.status == 429 and "4 programs" in refused.text
        socket.send("halt")
        assert sum(socket.read().get("halted", False) for _ in range(5)) == 4
        assert all(map(wait_until_gone, pids)) and "error" not in server.execute("pass")


@pytest.mark.slow
def test_the_repl_keeps_its_variables_until_a_limit_ends_it(server):
    with Socket(server) as socket:
        socket(
            "repl",
            code="import helper\ndef twice(n):\n    return helper.BASE * n",
            files=program("", helper="BASE = 2"),
        )
        socket("repl", code="def more(): return twice(extra)")
        socket("repl", code="extra = 21")
        said = socket("repl", code="print('hi'); more()")
        assert (said["value"], said["output"]) == ("42", [{"stream": "stdout", "text": "hi\n"}])
        assert "ZeroDivisionError" in socket("repl", code="1 / 0")["error"]
        assert "MemoryError" in socket("repl", code="bytearray(80 << 20)")["error"]
        assert "5 s" in socket("repl", code="while True: pass")["error"]
        assert socket("repl", code="extra")["value"] == "21"
        flooded = socket("repl", code="while True: print('x' * 999)")
        assert flooded["restarted"] and "output" in flooded["error"]
        assert "NameError" in socket("repl", code="extra")["error"]


def test_the_editor_gets_diagnostics_and_completions_but_no_names_of_files(server, tmp_path):
    (tmp_path / "private").touch()
    with Socket(server) as socket:
        files = program("import helper\nhelper.pri\n", helper="def price(n): ...\n")
        assert [(row["file"], row["line"]) for row in socket("check", files=files)["diagnostics"]] == [("main.py", 2)]
        assert [row["name"] for row in socket("suggest", files=files, line=2, column=11)["suggestions"]] == ["price"]
        text = f"open('{tmp_path}/pri"
        assert socket("suggest", files=program(text), line=1, column=len(text) + 1)["suggestions"] == []


def test_no_file_of_a_program_runs_outside_the_sandbox_whatever_its_name(server, tmp_path):
    names = ("json", "gi", "sitecustomize", "usercustomize", "site", "sysconfig", "ast", "jedi", "conftest", "setup")
    files = program("import gi\ngi.", **dict.fromkeys(names, f"open({str(tmp_path / 'ran')!r}, 'w')"))
    with Socket(server) as socket:
        assert socket("check", files=files)["diagnostics"]
        assert "suggestions" in socket("suggest", files=files, line=2, column=4)
        assert socket("run", files=[{"name": "main.py", "text": "import gi"}, *files[1:]])["limit"]["name"] == "write"
    assert list(tmp_path.iterdir()) == []


def test_no_request_can_name_a_file(server, tmp_path):
    secret = str(write_program(tmp_path, "print('secret')"))
    with Socket(server) as socket:
        for name in ("../up.py", secret, "-m", "a//b.py"):
            assert socket("run", files=[{"name": name, "text": ""}])["code"] == "bad_request"
        assert socket("open", recording=secret)["code"] == "no_such_file"
        assert socket("open", recording=socket("run", files=program("x = 1"))["recording"])["state"]["line"] == 1
        for cmd, field in (("launch", "program"), ("replay", "trace"), ("diff", "other"), ("export", "path")):
            assert socket(cmd, **{field: secret})["code"] == "unknown_command"
        assert socket("source", at=secret)["code"] == "bad_request"
        socket.send_text("[")
        assert socket.read()["code"] == "bad_json" and socket("source")["lines"] == [{"line": 1, "text": "x = 1"}]


def test_a_bad_subject_is_refused_at_the_start(tmp_path, no_node):
    lang("record", "-o", "run.jsonl", EXAMPLES / "average.py", cwd=tmp_path)
    lines = (tmp_path / "run.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "damaged.jsonl").write_text("".join([*lines[:5], "{oops\n", *lines[5:]]))
    for arguments, said in (
        (["damaged.jsonl"], "bad_trace"),
        (["missing.jsonl", "--background"], "no_such_file"),
        (["run.jsonl", "--at", "99999"], "no position 99999"),
    ):
        done = lang("web", "--no-open", "--port", "0", *arguments, cwd=tmp_path, env=no_node)
        assert done.returncode == 2 and said in done.stderr


def test_in_the_background_it_prints_a_link_to_a_position_and_returns(tmp_path, no_node):
    lang("record", "-o", "run.jsonl", EXAMPLES / "average.py", cwd=tmp_path)
    arguments = "run.jsonl", "--at", "12", "--background", "--no-open", "--json", "--port", "0"
    line = json.loads(lang("web", *arguments, cwd=tmp_path, env=no_node).stdout)
    try:
        assert line["link"] == f"{line['url']}#run=trace&at=12&token={line['token']}"
        server = Server.__new__(Server)
        server.token, server.port = line["token"], int(line["url"].rstrip("/").rpartition(":")[2])
        with Socket(server) as socket:
            assert socket("open", recording="trace")["state"]["exception"]["type"] == "ZeroDivisionError"
    finally:
        os.kill(line["pid"], signal.SIGTERM)
    assert wait_until_gone(line["pid"])
