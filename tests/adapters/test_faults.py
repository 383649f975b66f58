"""Each fault gets an error or a clean end, leaves no process, and harms nothing else."""

import json
import os
import signal
import socket

import pytest
from adapter_support import descendants
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PROGRAMS, wait_until_gone

from langdebug.dap.adapters.launching.placeholders import fill
from langdebug.protocol.errors import ProtocolError


@pytest.fixture
def faulty(agent, table):
    def faulty(request, fault):
        arguments = json.dumps(["-IS", str(PROGRAMS / "faulty_adapter.py"), request, fault])
        timeout = 1 if fault == "silent" else 60
        table.write(f"""
            [faulty]
            programs = ["{{tool_python}}"]
            arguments = {arguments}
            launch = {{}}
            stops_first = ["launch"]
            timeout = {timeout}
        """)
        return agent.ask("launch", program=__file__, engine="faulty")

    return faulty


@pytest.mark.parametrize(
    ("at", "fault", "code", "cause"),
    [
        ("initialize", "header", "adapter_failed", "Welcome to the adapter!"),
        ("initialize", "truncated", "adapter_failed", "ended after 1 of a frame's 100 bytes"),
        ("initialize", "silent", "adapter_failed", "did not answer `initialize` within 1 s"),
        ("launch", "oversized", "adapter_failed", "over the limit"),
        ("launch", "dies", "adapter_failed", "out of luck"),
        ("launch", "refuses", "launch_failed", "stale reference"),
    ],
)
def test_an_adapter_that_fails_to_start(agent, faulty, at, fault, code, cause):
    reply = faulty(at, fault)
    assert reply["code"] == code and cause in reply["message"]
    assert (agent("sessions")["sessions"], descendants(agent.process.pid)) == ([], [])


def test_a_malformed_reply_ends_the_run_with_a_warning(agent, faulty):
    state = faulty("stackTrace", "malformed")
    assert (state["status"], state["exit_code"]) == ("exited", None)
    assert "malformed `stackTrace`" in state["warnings"][0]["message"]
    assert descendants(agent.process.pid) == []


def test_a_refused_move_leaves_the_program_paused(agent, faulty):
    assert faulty("continue", "refuses")["reason"] == "entry"
    assert agent.error("continue") == "adapter_failed"
    assert agent("backtrace")["frames"][0]["function"] == "main"


def test_an_evaluation_that_never_ends(agent, faulty):
    faulty("evaluate", "hangs")
    assert agent.error("eval 1 timeout=0.1") == "eval_stuck"
    assert agent.error("continue") == "eval_stuck"
    assert agent("restart")["reason"] == "entry"


def test_an_adapter_that_is_killed_takes_the_program_with_it(agent, launch):
    program = launch("spin")["pid"]
    started = descendants(agent.process.pid)
    agent("continue wait=false")
    _watchdog, adapter = started[:2]
    os.kill(adapter, signal.SIGKILL)
    state = agent.read()
    assert (state["status"], state["exit_code"], state["warnings"][0]["kind"]) == ("exited", None, "adapter_lost")
    assert program in started and all(map(wait_until_gone, started))
    assert agent("restart")["reason"] == "entry"


@pytest.mark.parametrize(
    ("rows", "fields", "code", "told"),
    [
        ("", {"engine": "lldbb"}, "no_adapter", "Did you mean `lldb`?"),
        ("x = {programs = ['absent'], launch = {}, install = 'Get it.'}", {"engine": "x"}, "no_adapter", "Get it."),
        ("x = {programs = ['sh'], lunch = {}}", {"engine": "x"}, "no_adapter", "unknown field `lunch`"),
        ("x = {programs = ['sh'], launch = {a = '{progam}'}}", {"engine": "x"}, "no_adapter", "`program`?"),
        ("x = {programs = ['sh']}", {"engine": "x"}, "unsupported", "cannot `launch`"),
        ("x = [", {"engine": "x"}, "no_adapter", "adapters.toml is not a table"),
        ("", {"engine": "lldb"}, "launch_failed", "cc -g"),
        ("", {"engine": "debugpy", "program": "absent.py"}, "no_such_file", "absent.py"),
        ("", {"engine": "debugpy", "record": "run.jsonl"}, "unsupported", "record"),
        ("", {"engine": "debugpy", "args": ["a\0"]}, "bad_request", "null character"),
    ],
)
def test_a_launch_that_cannot_work_says_why(agent, table, rows, fields, code, told):
    table.write(rows)
    reply = agent.ask("launch", **{"program": __file__, **fields})
    assert reply["code"] == code and told in reply["message"] + reply["hint"]


def test_an_attach_that_cannot_work_says_why(agent):
    assert agent.error("attach", connect="nowhere") == "bad_request"
    assert agent.error("attach", pid=1 << 40, engine="gdb") == "no_such_process"
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert agent.error("attach", connect=str(not_listening.getsockname()[1])) == "attach_failed"


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["{", "}", "{a}", "{a:quoted}", "{b}", "$", "a", " "])), st.text())
def test_a_placeholders_value_is_never_read_as_a_template(pieces, value):
    values = {"a": lambda: value + "{b}"}
    assert fill({"key": ["{a}", "-{a}"]}, values) == {"key": [value + "{b}", f"-{value}{{b}}"]}
    try:
        assert isinstance(fill("".join(pieces), values), str)
    except ProtocolError as error:
        assert error.code == "no_adapter"
