"""Checkpoints, and going back to them."""

import os
import sys

import pytest
from support import Agent, library_path, wait_until_gone, write_program

COUNTER = """
def main():
    n = 0
    n += 1
    n += 10
    print(100 // (n - 11))
main()
"""


def test_after_a_crash_and_after_the_exit_as_often_as_wanted(launch, agent, python):
    first = launch(COUNTER, ["app.py:4"], python=python)
    assert agent("checkpoint")["checkpoint"] == {"id": 1, "file": "app.py", "line": 4, "function": "main"}
    assert agent("continue")["reason"] == "exception"
    for value in (2, 3):
        state = agent("rewind")
        assert (state["reason"], state["checkpoint"], state["line"], state["locals"]) == ("rewind", 1, 4, {"n": "1"})
        agent(f"set n {value}")
        state = agent("continue")
        assert (state["exit_code"], state["stdout"]) == (0, f"{100 // (value - 1)}\n")
    assert wait_until_gone(first["pid"])
    agent("rewind")
    assert [agent("continue").get("exit_code") for _ in range(2)] == [None, 1]


def test_breakpoints_and_watches_are_todays(launch, agent, python):
    launch(COUNTER, ["app.py:3", "app.py:5"], python=python)
    agent("checkpoint")
    agent("delete 2")
    agent("watch n if n > 5")
    agent("break app.py:4")
    for _ in range(2):
        assert [agent("continue")["breakpoints"] for _ in range(2)] == [[4], [3]]
        agent("continue")
        assert [row["id"] for row in agent("breakpoints")["breakpoints"]] == [1, 4]
        agent("rewind")
        assert [(row["id"], row["hits"]) for row in agent("breakpoints")["breakpoints"]] == [(1, 1), (3, 0), (4, 0)]


def test_random_numbers_and_files_being_read_go_back_and_writes_are_named(launch, agent, python, tmp_path):
    (tmp_path / "data").write_bytes(b"abcdef")
    source = """
        import os, random
        os.register_at_fork(after_in_child=lambda: print("forked"))
        data, log = open("data", "rb", buffering=0), open("log", "w")
        data.read(2)
        breakpoint()
        print(random.random(), data.read(2))
    """
    launch(source, python=python, stop_on_entry=False)
    assert agent("checkpoint")["checkpoint"]["shared"] == ["file log"]
    output = agent("continue")["stdout"]
    agent("rewind")
    assert agent("continue")["stdout"] == output and output.endswith(" b'cd'\n")


def test_an_event_loop_goes_on_after_a_rewind(launch, agent, python):
    source = """
        import asyncio, socket
        async def main():
            near, far = socket.socketpair()
            reader, writer = await asyncio.open_connection(sock=near)
            breakpoint()
            far.send(b"hello")
            print(await asyncio.wait_for(reader.read(5), 30))
            writer.transport.pause_reading()
        asyncio.run(main())
    """
    launch(source, python=python, stop_on_entry=False)
    assert agent("checkpoint")["checkpoint"]["shared"] == ["sockets"]
    for _ in range(2):
        assert agent("continue")["stdout"] == "b'hello'\n"
        agent("rewind")


def test_other_threads_are_refused_unless_forced(launch, agent, python):
    source = """
        import random, threading
        threading.Thread(target=threading.Event().wait, name="poller", daemon=True).start()
        breakpoint()
        print(random.random(), threading.active_count())
    """
    launch(source, python=python, stop_on_entry=False)
    error = agent.ask("checkpoint")
    assert error["code"] == "other_threads" and "poller" in error["message"]
    assert agent("checkpoint force=true")["checkpoint"]["lost_threads"] == ["poller"]
    state = agent("continue")
    agent("rewind")
    assert agent("continue")["stdout"].split() == [state["stdout"].split()[0], "1"] and "stderr" not in state


def test_the_program_does_not_notice_a_checkpoint(launch, agent, python):
    source = """
        import os, subprocess
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        breakpoint()
        print(child.communicate(b"in")[0])
        try: os.wait()
        except ChildProcessError: print("no children")
    """
    launch(source, python=python, stop_on_entry=False)
    assert agent("checkpoint")["checkpoint"]["shared"] == ["pipes", f"child process {agent.value('child.pid')}"]
    assert agent("continue")["stdout"] == "b'in'\nno children\n"


def test_a_rewind_ends_the_wrapper_and_later_children(agent, tmp_path):
    source = (
        "import subprocess\nbreakpoint()\nchild = subprocess.Popen(['sleep', '600'])\nbreakpoint()\nraise SystemExit(3)"
    )
    write_program(tmp_path, source)
    write_program(tmp_path, f"#!/bin/sh\n{sys.executable} app.py\necho after\n", "run.sh").chmod(0o755)
    agent("launch", program="./run.sh", cwd=str(tmp_path), stop_on_entry=False)
    agent("checkpoint")
    agent("continue")
    child = int(agent.value("child.pid"))
    assert agent("rewind")["stdout"] == "" and wait_until_gone(child)
    agent("continue")
    assert agent("continue")["exit_code"] == 3


def test_checkpoints_are_capped_listed_and_dropped(launch, agent):
    launch(COUNTER, ["app.py:3"])
    assert agent.error("rewind") == "no_such_checkpoint" and agent("state")["status"] == "paused"
    for _ in range(8):
        agent("checkpoint")
    assert agent.error("checkpoint") == "too_many_checkpoints"
    agent("rewind 2")
    assert [row["id"] for row in agent("checkpoints drop=2")["checkpoints"]] == [1, 3, 4, 5, 6, 7, 8]
    assert agent.error("rewind 2") == "no_such_checkpoint"
    agent("set n 5")
    assert agent("continue")["exit_code"] == 0
    agent("restart")
    assert agent("checkpoints")["checkpoints"] == []


@pytest.mark.parametrize("ending", ["quit", "killed"])
def test_no_checkpoint_outlives_its_session(tmp_path, ending):
    write_program(tmp_path, "import os\nos.setsid()\nbreakpoint()\npass")
    with Agent("-b", "app.py:4", "app.py", cwd=tmp_path) as agent:
        agent.read()
        agent("checkpoint")
        program, holder = agent("rewind")["pid"], int(agent.value("os.getppid()"))
        assert holder not in (os.getpid(), agent.process.pid, 1)
        agent("quit") if ending == "quit" else agent.process.kill()
        assert wait_until_gone(program) and wait_until_gone(holder)


@pytest.mark.parametrize("recorder", ["auto", "python"])
def test_the_recording_is_of_the_run_that_stands(launch, agent, python, recorder, tmp_path):
    launch(COUNTER, ["app.py:4"], python=python, record="run.jsonl", env={"LANG_VM_RECORDER": recorder})
    agent("checkpoint")
    agent("next")
    agent("checkpoint")
    agent("continue")
    agent("continue")
    assert agent("summary")["exit_code"] == 1
    agent("step_back")
    agent("rewind 1")
    assert [row["id"] for row in agent("checkpoints")["checkpoints"]] == [1]
    agent("set n 2")
    agent("next")
    assert [row["value"] for row in agent("history n")["changes"]] == ["0", "1", "2", "12"]
    agent("continue")
    agent("quit")
    agent("replay", trace=str(tmp_path / "run.jsonl"))
    summary = agent("summary")
    assert summary["exit_code"] == 0 and not {"exception", "incomplete"} & set(summary)


def test_a_compressed_trace_refuses_checkpoints(launch, agent):
    launch(COUNTER, ["app.py:4"], record="run.jsonl.gz")
    assert agent.error("checkpoint") == "unsupported"


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_a_fix_is_tried_without_the_fixtures(agent, tmp_path, python):
    tests = """
        import pytest, shop
        @pytest.fixture
        def items():
            open("set_ups", "a").write("x")
            return [1, 2]
        def test_first(): pass
        def test_total(items):
            items.append(3)
            assert shop.total(items) == 6
    """
    write_program(tmp_path, tests, "test_shop.py")
    shop = write_program(tmp_path, "def total(items): return sum(items[1:])", "shop.py")
    fields = {"python": python, "env": {"PYTHONPATH": library_path()}, "stop_on_entry": False}
    state = agent("launch", module="pytest", args=["-q"], cwd=str(tmp_path), **fields)
    assert (state["test"], state["checkpoint"]) == ("test_shop.py::test_total", 1)
    for body, is_right in (("sum(items[2:])", False), ("sum(items)", True)):
        shop.write_text(f"def total(items): return {body}")
        agent("rewind")
        agent("reload")
        state = agent("continue")
        assert state.get("checkpoint") == (None if is_right else 1)
    assert (state["exit_code"], state["tests"]["counts"]) == (0, {"passed": 2})
    assert (tmp_path / "set_ups").read_text() == "x"


def test_no_checkpoint_is_offered_while_a_socket_is_open(agent, tmp_path):
    write_program(tmp_path, "import socket\nkept = socket.socket()\ndef test_it(): assert 0", "test_it.py")
    state = agent("launch", module="pytest", cwd=str(tmp_path), stop_on_entry=False)
    assert state["test"] and "checkpoint" not in state
