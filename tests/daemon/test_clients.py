"""Several clients and many sessions in one daemon."""

import os
from pathlib import Path

import pytest
from support import Agent, write_program

from langdebug.debugger.daemon.connect import open_shared_link
from langdebug.debugger.engine import Surroundings
from langdebug.protocol.errors import ProtocolError

LOOP = """
    import sys
    while True:
        print("tick")
"""


def test_every_client_sees_each_stop_and_all_the_output(daemon, wire, tmp_path):
    write_program(tmp_path, "print('a')\nprint('b')\nprint('c')\n")
    wire.launch(tmp_path, session="shop")
    with Agent("--session", "shop", env=daemon.env) as agent:
        assert agent.read()["reason"] == "entry"
        assert wire("next")["stdout"] == "a\n"
        seen = agent.read()
        assert (seen["line"], seen["stdout"], "cmd" in seen) == (2, "a\n", False)
        assert agent("next")["stdout"] == wire.read()["stdout"] == "b\n"
        assert agent.close() == 0
    assert wire("state")["line"] == 3


def test_an_agent_can_start_a_shared_session_and_ends_with_it(daemon, wire, tmp_path):
    write_program(tmp_path, "pass")
    with Agent("--session", "shop", "app.py", cwd=tmp_path, env=daemon.env) as agent:
        assert agent.read()["session"] == "shop"
        wire("quit", session="shop")
        assert agent.read()["closed"] and agent.process.wait() == 0
    with Agent("--session", "shop", env=daemon.env) as agent:
        assert agent.read()["code"] == "no_session" and agent.process.wait() == 2


def test_slow_and_vanished_clients_hold_nobody_up(daemon, wire, tmp_path):
    write_program(tmp_path, LOOP)
    wire.launch(tmp_path, session="shop")
    with daemon.connect() as slow:
        slow("join", session="shop")
        with daemon.connect() as vanishing:
            vanishing("join", session="shop")
            vanishing.socket.sendall(b'{"cmd": "qu')
        for _ in range(1000):
            wire.send("next")
        last = [wire.read() for _ in range(1000)][-1]["stop"]
        seen = [slow.read()]
        while seen[-1]["stop"] != last:
            seen.append(slow.read())
    missed = sum(line.get("missed_states", 0) for line in seen)
    assert missed > 0 and len(seen) + missed == 1000


def test_sessions_stepping_at_once_keep_their_replies_apart(wire, tmp_path):
    """The benchmark does this with 64."""
    names, rounds = [f"n{number}" for number in range(16)], 10
    write_program(tmp_path, "import sys\n" + "".join(f"print(sys.argv[1], {each})\n" for each in range(rounds + 1)))
    for name in names:
        wire.send("launch", program="app.py", cwd=str(tmp_path), args=[name], session=name, **{"break": "app.py:2"})
    for number in range(rounds):
        for name in names:
            wire.send("next", session=name, id=f"{name} {number}")
    replies = [wire.read() for _ in range(len(names) * (rounds + 1))]
    for name in names:
        own = [(reply["id"], reply["stdout"]) for reply in replies if reply["session"] == name and "id" in reply]
        assert own == [(f"{name} {number}", f"{name} {number}\n") for number in range(rounds)]


def test_a_crash_and_a_flood_stop_no_other_session(wire, tmp_path):
    write_program(tmp_path / "flood", "import os\nwhile True: os.write(1, b'x' * 65536)")
    write_program(tmp_path / "crash", "import ctypes\nctypes.string_at(0)")
    write_program(tmp_path, LOOP)
    wire.launch(tmp_path, session="calm")
    for name in ("flood", "crash"):
        wire.launch(tmp_path / name, session=name, stop_on_entry=False, wait=False)
    assert wire("wait", session="crash")["signal"] == "SIGSEGV"
    while wire("output", session="flood", count=1)["ranges"].get("stdout", {}).get("total", 0) < 8 << 20:
        assert wire("next", session="calm")["reason"] == "step"
    assert wire("next", session="calm")["reason"] == "step"
    assert wire("state", session="flood")["status"] == "running"


def test_launches_leave_no_descriptors_or_children(daemon, wire, tmp_path):
    """The benchmark does this 500 times, and measures memory too."""
    write_program(tmp_path, "print('done')")
    pid = daemon.pid

    def held_after_a_launch():
        with daemon.connect() as client:
            client.launch(tmp_path)
            client("continue")
            client("quit")
        while daemon.ask("status")["clients"] > 1:
            pass
        children = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return len(os.listdir(f"/proc/{pid}/fd")), children

    wire("sessions")
    descriptors, children = held_after_a_launch()
    assert children == ""
    assert [held_after_a_launch() for _ in range(5)] == [(descriptors, "")] * 5


async def test_a_link_finds_the_projects_session_and_leaves_it_open(daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("LANG_DEBUG_HOME", str(daemon.folder))
    write_program(tmp_path, LOOP)
    session = daemon.do("launch app.py", cwd=tmp_path)[0]["session"]
    with pytest.raises(ProtocolError, match="over 1 MiB"):
        async with open_shared_link(Surroundings(str(tmp_path))) as link:
            assert (await link.call("next"))["session"] == session
            await link.call("eval", expr="1" * (2 << 20))
    assert daemon.do("state", cwd=tmp_path)[0]["line"] == 2
