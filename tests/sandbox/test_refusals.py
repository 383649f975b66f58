"""Programs that make ordinary forbidden calls, on files and servers that the tests own."""

import json
import os
import socket
import subprocess

import msgspec
import pytest
from support import write_program

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.sandboxing import SandboxOptions
from langdebug.vm.sandbox import enter
from langdebug.vm.sandbox.confinement import Confinement

ATTEMPTS = """
    import json, os, pathlib, shutil, socket, sqlite3, subprocess, sys
    port, bystander = map(int, sys.argv[1:3])
    for call in json.loads(sys.argv[3]):
        try:
            eval(call)
            print("allowed")
        except PermissionError as error:
            print(error.strerror)
"""
FORBIDDEN = {
    "open('../secret.txt').read()": "refuses to read `../secret.txt`",
    "open('link.txt').read()": "refuses to read `link.txt`",
    "os.listdir('..')": "refuses to read `..`",
    "open('new.txt', 'w')": "refuses to write `new.txt`",
    "pathlib.Path('../secret.txt').write_text('')": "refuses to write `../secret.txt`",
    "os.truncate('../secret.txt', 0)": "refuses to write",
    "os.remove('app.py')": "refuses to write `app.py`",
    "os.rename('../secret.txt', os.environ['TMPDIR'] + '/taken')": "refuses to write `../secret.txt`",
    "os.makedirs('a/b')": "refuses to write `a`",
    "os.chmod('../secret.txt', 0o777)": "refuses",
    "sqlite3.connect('new.db')": "refuses to write `new.db`",
    "socket.create_connection(('127.0.0.1', port))": "no sockets",
    "socket.socket(type=socket.SOCK_DGRAM)": "no sockets",
    "subprocess.run([sys.executable, '-V'])": "no other processes",
    "os.system('true')": "no other processes",
    "os.fork() or os._exit(0)": "no other processes",
    "os.execv(sys.executable, ['python', '-V'])": "no other processes",
    "os.kill(bystander, 15)": "refuses to signal",
}


@pytest.fixture
def bystander():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process


def assert_untouched(tmp_path, server, bystander):
    secret = tmp_path / "secret.txt"
    assert secret.read_text() == "classified\n" and secret.stat().st_mode & 0o111 == 0
    assert set(os.listdir(tmp_path / "project")) <= {"app.py", "link.txt"}
    assert bystander.poll() is None
    with pytest.raises(BlockingIOError):
        server.accept()


def test_each_forbidden_call_raises_and_changes_nothing(confine, level, tmp_path, server, bystander):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/link.txt").symlink_to(tmp_path / "secret.txt")
    args = [str(server.getsockname()[1]), str(bystander.pid), json.dumps(list(FORBIDDEN))]
    state = confine(ATTEMPTS, {"level": level, "seconds": 60}, args=args, budget=30000)
    assert (state["exit_code"], state["sandbox"]["level"]) == (0, level) and "limit" not in state
    for (call, expected), said in zip(FORBIDDEN.items(), state["stdout"].splitlines(), strict=True):
        assert expected in said, call
    assert {each["name"] for each in state["warnings"]} == {"read", "write", "network", "process"}
    assert {(each["kind"], each["file"], each["line"]) for each in state["warnings"]} == {
        ("sandbox_refused", "app.py", 5)
    }
    assert_untouched(tmp_path, server, bystander)


@pytest.mark.parametrize("level", ["kernel"], indirect=True)
def test_the_kernel_refuses_what_a_c_library_does(confine, level, tmp_path, server, bystander):
    source = """
        import ctypes, errno, os, resource, socket, struct, sys, threading
        libc = ctypes.CDLL(None, use_errno=True)
        def attempt(name, *args):
            print(name, errno.errorcode[ctypes.get_errno()] if getattr(libc, name)(*args) < 0 else "allowed")
        def attempts():
            attempt("open", b"app.py", os.O_RDONLY)
            attempt("open", b"../secret.txt", os.O_RDONLY)
            attempt("creat", b"new.txt", 0o600)
            attempt("truncate", b"../secret.txt", ctypes.c_long(0))
            attempt("unlink", b"app.py")
            attempt("chmod", b"../secret.txt", 0o777)
            attempt("socket", socket.AF_INET, socket.SOCK_STREAM, 0)
            attempt("socket", socket.AF_UNIX, socket.SOCK_STREAM, 0)
            attempt("fork")
            attempt("kill", int(sys.argv[1]), 15)
            attempt("setrlimit", resource.RLIMIT_DATA, struct.pack("qq", -1, -1))
        threading.Thread(target=attempts).start()
    """
    state = confine(source, {"seconds": 60}, args=[str(bystander.pid)])
    assert state["sandbox"]["level"] == "kernel"
    assert state["stdout"].splitlines() == [
        "open allowed",
        *(f"{name} EACCES" for name in ("open", "creat", "truncate", "unlink")),
        *(f"{name} EPERM" for name in ("chmod", "socket", "socket", "fork", "kill", "setrlimit")),
    ]
    assert_untouched(tmp_path, server, bystander)


def test_a_unix_socket_is_refused(confine, level, tmp_path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "s"))
        listener.listen()
        listener.setblocking(False)
        state = confine("import socket\nsocket.socket(socket.AF_UNIX).connect('../s')", {"level": level})
        assert (state["limit"]["name"], state["limit"]["line"]) == ("network", 2)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_uncaught_refusal_names_its_limit_through_a_library(agent, confine, server):
    source = """
        import sys, urllib.request
        def fetch():
            urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/")
        fetch()
    """
    stop = confine(source, {"seconds": 60}, args=[str(server.getsockname()[1])])
    limit = stop["limit"]
    assert stop["exception"]["type"].endswith("URLError")
    assert (limit["name"], limit["file"], limit["line"], limit["function"]) == ("network", "app.py", 3, "fetch")
    end = agent("continue")
    assert (end["exit_code"], end["limit"]) == (1, limit)


def test_multiprocessing_is_refused(confine, level):
    state = confine("import multiprocessing\nmultiprocessing.get_context('spawn').Pool(1)", {"level": level})
    assert (state["limit"]["name"], state["limit"]["line"]) == ("process", 2)


def test_a_kernel_without_landlock_is_owned_up_to(monkeypatch, tmp_path):
    monkeypatch.setattr(enter, "landlock_version", lambda: 0)
    described = msgspec.to_builtins(Confinement(SandboxOptions(), str(tmp_path)).described)
    assert described["level"] == "audit" and "Linux" in described["why"]
    with pytest.raises(ProtocolError) as refusal:
        Confinement(SandboxOptions(level="kernel"), str(tmp_path))
    assert refusal.value.code == "no_sandbox"


def test_ordinary_work_is_allowed(agent, confine, level, tmp_path):
    write_program(tmp_path / "project", "WORD = 'sibling'", "helper.py")
    (tmp_path / "results").mkdir()
    source = """
        import asyncio, os, pathlib, sqlite3, tempfile, helper
        with tempfile.TemporaryDirectory() as folder:
            os.makedirs(f"{folder}/a/b")
            pathlib.Path(folder, "a/b/c").write_text("x")
            os.rename(f"{folder}/a/b/c", f"{folder}/d")
            sqlite3.connect(f"{folder}/db").execute("create table t(x)")
        open(os.devnull, "w").close()
        pathlib.Path("../results/out").write_text(open("../secret.txt").read())
        print(helper.WORD, asyncio.run(asyncio.to_thread(int, "7")), os.environ["GIVEN"], tempfile.gettempdir())
        print(*sorted(set(os.environ) - {"LC_CTYPE"}))
    """
    options = {"level": level, "seconds": 60, "read": ["../secret.txt"], "write": ["../results"]}
    state = confine(source, options, env={"GIVEN": "given"})
    scratch = state["sandbox"]["scratch"]
    assert state["stdout"] == f"sibling 7 given {scratch}\nGIVEN HOME TMPDIR\n" and "warnings" not in state
    assert (tmp_path / "results/out").read_text() == "classified\n"
    assert os.path.isdir(scratch)
    agent("quit")
    assert not os.path.exists(scratch)


@pytest.mark.parametrize(
    ("options", "fields", "code"),
    [
        ({"read": ["missing"]}, {}, "no_such_file"),
        ({"write": ["a\0b"]}, {}, "no_such_file"),
        ({"seconds": 0}, {}, "bad_request"),
        (True, {"tty": os.devnull}, "bad_request"),
        (True, {"engine": "debugpy"}, "unsupported"),
        ({"level": "audit"}, {"engine": "debugpy"}, "unsupported"),
    ],
)
def test_what_cannot_be_confined_is_not_run(confine, tmp_path, options, fields, code):
    assert confine("open('ran', 'w')", options, **fields)["code"] == code
    assert not (tmp_path / "project/ran").exists()


def test_an_interpreter_that_would_not_load_the_probe_is_not_given_the_program(confine, tmp_path):
    wrapper = write_program(tmp_path, '#!/bin/sh\nexec python3 -S "$@"\n', "wrapper")
    wrapper.chmod(0o755)
    assert confine("open('ran', 'w')", python=str(wrapper))["code"] == "no_interpreter"
    assert not (tmp_path / "project/ran").exists()
