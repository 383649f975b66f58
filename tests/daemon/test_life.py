"""How the shared daemon starts and ends, and whom it serves."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import trio
import trio.testing
from daemon_support import SharedDaemon
from support import PATIENCE, environment, wait_until_gone, write_program

from langdebug.cli.engines import create_engine
from langdebug.debugger.daemon.daemon import open_daemon
from langdebug.debugger.daemon.dialing import reach
from langdebug.debugger.daemon.home import Home, Unreachable
from langdebug.debugger.daemon.server import EXITED_SECONDS, LOG_BYTES, Server
from langdebug.protocol.version import VERSION


def test_ten_racing_clients_start_one_daemon_over_a_stale_socket(unstarted, tmp_path):
    unstarted.home.create()
    with socket.socket(socket.AF_UNIX) as stale, unstarted.home.address() as address:
        stale.bind(address)
    racers = [unstarted.spawn("do", "sessions") for _ in range(10)]
    assert [racer.communicate(timeout=PATIENCE)[0] for racer in racers] == ["no sessions\n"] * 10
    assert Path(unstarted.home.log).read_text().count("started") == 1

    write_program(tmp_path, "pass")
    program, pid = unstarted.do("launch app.py")[0]["pid"], unstarted.pid
    assert f"pid {pid}" in unstarted.lang("daemon", "status").stdout
    assert unstarted.lang("daemon", "stop").returncode == 0
    assert not os.path.exists(f"/proc/{program}") and wait_until_gone(pid)
    status = unstarted.lang("daemon", "status")
    assert (status.returncode, status.stdout) == (1, "not running\n")


def test_it_ends_when_idle_and_works_in_a_deep_folder(tmp_path):
    daemon = SharedDaemon(tmp_path / ("deep" * 30))
    write_program(tmp_path, "pass")
    daemon.do("launch app.py", LANG_DEBUG_IDLE="1")
    pid = daemon.pid
    daemon.do("quit")
    assert wait_until_gone(pid)
    assert "idle" in Path(daemon.home.log).read_text()
    assert sorted(path.name for path in daemon.folder.iterdir()) == ["daemon.lock", "daemon.log"]


def test_after_a_kill_programs_end_and_each_project_is_told(unstarted, tmp_path):
    write_program(tmp_path / "shop", "import time\ntime.sleep(600)")
    paused = unstarted.do("launch app.py", cwd=tmp_path / "shop")[0]
    running = unstarted.do("launch app.py", "continue wait=false", cwd=tmp_path / "shop")[0]
    unstarted.kill()
    assert wait_until_gone(paused["pid"]) and wait_until_gone(running["pid"])
    assert "was killed" in unstarted.lang("daemon", "status").stdout
    assert unstarted.do("sessions")[0]["warnings"][0]["kind"] == "daemon_restarted"
    told = unstarted.lang("do", "next", cwd=tmp_path / "shop")
    assert told.returncode == 1 and "Ended with it: s1 (app.py), s2 (app.py)." in told.stdout
    (fresh,) = unstarted.do("launch app.py", cwd=tmp_path / "shop")
    assert fresh["session"] == "s3" and "warnings" not in fresh


@pytest.mark.parametrize("version", ["3.14"])
def test_after_a_kill_an_attached_program_runs_on(unstarted, tmp_path, python):
    source = """
        import os, time
        print("up", flush=True)
        while not os.path.exists("enough"):
            time.sleep(0.01)
        print("ran on")
    """
    command = [python, write_program(tmp_path, source)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdout.readline() == "up\n"
            attached, _, state = unstarted.do(f"attach {program.pid}", "break app.py:3", "continue")
            if attached.get("code") == "permission_denied":
                pytest.skip(attached["message"])
            assert state["reason"] == "breakpoint"
            unstarted.kill()
            (tmp_path / "enough").touch()
            assert (program.communicate(timeout=PATIENCE)[0], program.returncode) == ("ran on\n", 0)
        finally:
            program.kill()
    assert f"left running: s1 (pid {program.pid})" in unstarted.lang("do", "sessions").stdout


def test_another_version_is_refused_while_in_use_and_else_made_way_for(unstarted, tmp_path):
    write_program(tmp_path, "pass")
    unstarted.do("launch app.py")
    pid = unstarted.pid
    with pytest.raises(Unreachable, match=f"{VERSION} and in use; this client is version 99") as refusal:
        reach(unstarted.home, {"hello": "99"}, start=False)
    assert refusal.value.error["code"] == "version_mismatch"
    connection, status = reach(unstarted.home, {"hello": "99", "purpose": "status", "novel": 1}, start=False)
    connection.close()
    assert status["version"] == VERSION
    with unstarted.connect() as wire:
        wire("quit", session="s1")
    while unstarted.ask("status")["clients"]:
        pass
    assert reach(unstarted.home, {"hello": "99"}, start=False) is None
    assert wait_until_gone(pid)


def test_it_ends_when_its_socket_is_deleted(unstarted):
    unstarted.do("sessions")
    pid = unstarted.pid
    os.unlink(unstarted.home.socket)
    assert wait_until_gone(pid)


def test_a_command_says_when_the_daemon_ends_under_it(unstarted, tmp_path):
    write_program(tmp_path, "input()")
    with unstarted.spawn("do", "--json", "launch app.py", "continue", cwd=tmp_path) as command:
        program = json.loads(command.stdout.readline())["pid"]
        os.kill(unstarted.pid, signal.SIGTERM)
        assert json.loads(command.stdout.readline())["code"] == "no_daemon"
    assert command.returncode == 2 and wait_until_gone(program)


@pytest.mark.slow
def test_a_command_does_not_wait_for_a_daemon_that_is_suspended_under_it(unstarted, tmp_path):
    write_program(tmp_path, "input()")
    with unstarted.spawn("do", "--json", "launch app.py", "continue timeout=600", cwd=tmp_path) as command:
        command.stdout.readline()
        pid = unstarted.pid
        os.kill(pid, signal.SIGSTOP)
        try:
            assert f"kill -CONT {pid}" in json.loads(command.stdout.readline())["hint"]
        finally:
            os.kill(pid, signal.SIGCONT)


def test_bad_settings_are_explained(unstarted):
    assert unstarted.do("sessions", LANG_DEBUG_IDLE="soon")[0]["code"] == "bad_environment"
    unstarted.folder.touch(0o600)
    assert unstarted.do("sessions")[0]["code"] == "no_daemon"
    unstarted.folder.unlink()
    unstarted.folder.mkdir()
    unstarted.folder.chmod(0o777)
    assert unstarted.do("sessions")[0]["code"] == "permission_denied"
    assert list(unstarted.folder.iterdir()) == []


def test_its_files_are_private_and_it_has_no_port(daemon):
    assert {path.stat().st_mode & 0o077 for path in [daemon.folder, *daemon.folder.iterdir()]} == {0}
    pid = daemon.pid
    with daemon.connect() as wire:
        wire("sessions")
        links = [os.path.realpath(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
        sockets = {link.partition("[")[2][:-1] for link in links if "socket:" in link}
        tables = [path.read_text() for path in Path(f"/proc/{pid}/net").glob("tcp*")]
    assert sockets and tables and not sockets & {row.split()[9] for table in tables for row in table.splitlines()}


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as a second user")
def test_another_user_is_refused_even_if_the_files_let_them_in(unstarted):
    unstarted.do("sessions")
    unstarted.folder.chmod(0o711)
    os.chmod(unstarted.home.socket, 0o666)
    code = (
        "import os, socket; client = socket.socket(socket.AF_UNIX); os.seteuid(65534)\n"
        "client.connect('daemon.sock'); print(client.recv(999).decode())"
    )
    said = subprocess.run([sys.executable, "-c", code], cwd=unstarted.folder, capture_output=True, timeout=PATIENCE)
    assert json.loads(said.stdout)["code"] == "permission_denied"


def test_the_log_is_bounded(unstarted):
    unstarted.home.create()
    Path(unstarted.home.log).write_bytes(b"x" * (LOG_BYTES - 200))
    unstarted.do("sessions")
    for _ in range(5):
        with unstarted.connect() as wire:
            wire.socket.sendall(b'{"hello": nonsense\n')
            assert wire.read()["code"] == "bad_request"
    sizes = {path.name: path.stat().st_size for path in unstarted.folder.glob("daemon.log*")}
    assert sizes.keys() == {"daemon.log", "daemon.log.1"} and max(sizes.values()) <= LOG_BYTES


async def test_an_exited_session_ends_an_hour_after_its_last_use(tmp_path, mock_clock, nursery):
    write_program(tmp_path, "pass")
    home = Home(str(tmp_path))
    Path(home.socket).touch()

    async def do(*requests):
        ours, theirs = map(trio.SocketStream, trio.socket.socketpair())
        greeting = {"hello": VERSION, "cwd": str(tmp_path), "env": environment(), "requests": requests}
        async with ours:
            await ours.send_all(json.dumps(greeting).encode() + b"\n")
            await server.converse(theirs)

    async def let_pass(hours):
        for seconds in (1, hours * EXITED_SECONDS):
            mock_clock.jump(seconds)
            await trio.testing.wait_all_tasks_blocked()

    async with open_daemon(create_engine) as daemon:
        server = Server(home, daemon, trio.CancelScope())
        nursery.start_soon(server.keep_house, 600)
        await do("launch app.py", "continue", "launch app.py")
        await let_pass(0.9)
        await do("state session=s1")
        await let_pass(0.9)
        assert list(daemon.sessions) == ["s1", "s2"]
        await let_pass(0.2)
        assert list(daemon.sessions) == ["s2"]


def test_running_out_of_descriptors_is_explained_and_harms_no_session(unstarted, tmp_path):
    write_program(tmp_path, "pass\npass")
    unstarted.do("launch app.py")
    pid = unstarted.pid
    limit = len(os.listdir(f"/proc/{pid}/fd")) + 4
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
    refused, stepped = unstarted.do("launch app.py", "next session=s1")
    if refused["type"] == "state":  # Sessions do not wait for each other.
        refused, stepped = stepped, refused
    assert "open files" in refused["message"] and refused["code"] == "launch_failed" and stepped["line"] == 2
