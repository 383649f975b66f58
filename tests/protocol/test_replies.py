"""Typed replies: how they become lines and come back, and how a link, a probe and a report use them."""

import json
import sys
from functools import partial

import msgspec
import pytest
from support import environment, lang, write_program

from langdebug.cli.engines import create_engine
from langdebug.debugger.clients.link import open_own_link
from langdebug.debugger.engine import Surroundings
from langdebug.debugger.reports.snapshot import Question, take_snapshot
from langdebug.debugger.reports.trimming import BY_THE_PROGRAMS_NAMES
from langdebug.protocol.budget import fit
from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.replies import testing
from langdebug.protocol.replies.base import read, to_fields, to_line
from langdebug.protocol.replies.causes import Raised
from langdebug.protocol.replies.frames import Call
from langdebug.protocol.replies.reports import Scene
from langdebug.protocol.replies.sessions import SessionList, SessionRow
from langdebug.protocol.replies.state import ProgramState, paused_in
from langdebug.protocol.replies.stopping import Breakpoint, BreakpointSet
from langdebug.protocol.requests.base import Resume
from langdebug.protocol.requests.inspection import Eval
from langdebug.protocol.requests.sessions import Launch
from langdebug.protocol.text.render import render
from langdebug.protocol.wire import MIN_BUDGET
from langdebug.vm.messages import Stopped, Warned, read_events

# A session answers these itself, whatever its engine.
OF_EVERY_SESSION = {"launch", "attach", "replay", "begin", "restart", "quit", "join", "sessions", "help", "output"}
OF_EVERY_SESSION |= {"break", "delete", "breakpoints", "catch", "pause", "wait", "cancel"}
ARGUMENTS = {
    **dict.fromkeys(("eval", "watch", "history", "why", "diff", "export"), "x"),
    **dict.fromkeys(("until", "jump", "goto", "why_not"), "1"),
    "set": "x = 1",
    "run_cell": "1",
    "seen": "app.py:1 x",
    "dump": "globals",
}


def test_absent_null_and_empty_stay_apart():
    assert to_line(ProgramState(status="running")) == {"type": "state", "status": "running"}
    unknown = to_fields(paused_in([]))
    assert unknown == {
        **dict.fromkeys(("line", "ip", "op", "stack", "locals")),
        "registers": {"ip": None, "sp": None, "depth": 0},
        "call_stack": [],
    }
    empty = to_fields(paused_in([Call("f", "a.py", 1)], operands=[], variables={}))
    assert (empty["stack"], empty["locals"], empty["registers"]["sp"]) == ([], {}, 0)


@pytest.mark.parametrize("budget", range(MIN_BUDGET, 900, 50))
def test_a_reply_that_a_budget_has_cut_still_reads_as_its_type_and_truly(budget):
    long = "x" * 2000
    state = paused_in([Call(long, long, 1)] * 2, variables=dict.fromkeys("abcdefgh", long))
    state.status, state.exception = "paused", Raised("KeyError", long, cause=Raised(long, long))
    assert read(fit(to_line(state), budget), ProgramState).line == 1
    sessions = SessionList([SessionRow("s1", "python", long, long, "exited", 1, "timeout", long, 1, long)])
    assert all(row.status == "exited" for row in read(fit(to_line(sessions), budget), SessionList).sessions if row.pid)
    row = Breakpoint(7, file="a.py", line=2, verified=True, at=long, condition=long, log=long, expr=None)
    assert render(fit({"cmd": "break", **to_line(BreakpointSet(row))}, budget)).startswith("breakpoint 7 at a.py:2")


def test_an_object_that_was_cut_past_recognition_is_not_made_up():
    line = {"type": "state", "status": "paused", "watch": {"id": 4}, "call_stack": [{}], "cut": {"watch": 3}}
    assert render(line) == "paused\n… 3 more watch"


def test_a_variable_called_cut_is_not_taken_for_a_count():
    assert "cut: 3" in render({"type": "result", "cmd": "dump", "globals": {"cut": "4"}, "before": {"cut": "3"}})


async def test_a_link_gives_typed_replies_and_raises_errors(tmp_path):
    write_program(tmp_path, "n = 6\npass")
    async with open_own_link(create_engine, Surroundings(str(tmp_path), environment())) as link:
        state = await link.ask(Launch(program="app.py", breaks=["app.py:2"], python=sys.executable))
        assert (state.status, state.line, state.locals, state.call_stack[0].file) == ("paused", 2, {"n": "6"}, "app.py")
        assert (await link.ask(Eval(expr="n * 7", session=state.session))).value == "42"
        with pytest.raises(ProtocolError) as refusal:
            await link.ask(Eval(expr="n / 0"))
        assert refusal.value.details["exception"]["type"] == "ZeroDivisionError"


@pytest.mark.parametrize("engine", ["live", "recording", "replay"])
def test_an_engine_takes_just_the_commands_that_it_declares(launch, agent, tmp_path, engine):
    launch("x = 0\n" * 20, record=None if engine == "live" else {"path": "run.jsonl", "level": "op"})
    if engine == "replay":
        agent("continue")
        agent("quit")
        agent("replay", trace="run.jsonl", cwd=str(tmp_path))
    (row,) = agent("sessions capabilities=true")["sessions"]
    codes = {}
    # The commands that look at the program come before those that move it.
    for cmd in sorted(COMMANDS.keys() - OF_EVERY_SESSION, key=lambda cmd: (issubclass(COMMANDS[cmd], Resume), cmd)):
        codes[cmd] = agent.ask(f"{cmd} {ARGUMENTS.get(cmd, '')}").get("code")
    assert not {"bad_request", "internal_error"} & set(codes.values()), codes
    assert {cmd for cmd, code in codes.items() if code != "unsupported"} == set(row["capabilities"]["commands"])


def test_no_private_field_of_a_stop_reaches_a_client(launch, agent):
    launch("while True:\n    pass", record="run.jsonl")
    state = agent("continue timeout=0.05")
    assert state["reason"] == "timeout" and "position" in state
    assert not state.keys() & {"pause", "recorded", "spent", "calls", "serial"}


@pytest.mark.parametrize("line", [b"", b"\xff", b"[1]", b"{}", b'{"event": 1}', b"[" * 100_000])
def test_what_a_program_writes_to_the_probes_descriptor_is_dropped(line):
    assert read_events(line) == []


@pytest.mark.parametrize("fault", [{"state": {"reason": "step", "line": "1"}}, {"calls": {"rows": [], "order": [0]}}])
def test_a_faulty_stop_is_still_a_stop_and_comes_with_a_warning(fault):
    line = json.dumps({"event": "stopped", "serial": 3, "state": {"reason": "step"}, **fault}).encode()
    warned, stopped = read_events(line)
    assert type(warned) is Warned and warned.warning.kind == "internal_error"
    assert type(stopped) is Stopped and (stopped.serial, stopped.located(1).reason) == (3, "step")


async def test_a_fault_of_ours_during_a_report_is_told_and_the_rest_is_still_given(tmp_path):
    def create_faulty_engine(*arguments):
        engine = create_engine(*arguments)
        engine.on_backtrace = None  # Calling it is the fault.
        return engine

    write_program(tmp_path, "n = 6\nn / 0")
    open_link = partial(open_own_link, create_faulty_engine, Surroundings(str(tmp_path), environment()))
    report = await take_snapshot(open_link, Question({"program": "app.py"}, history=False))
    assert (report["exception"]["type"], report["locals"]) == ("ZeroDivisionError", {"n": "6"})
    (warning,) = report["warnings"]
    assert warning["kind"] == "internal_error" and "TypeError" in warning["message"]


def test_a_report_is_trimmed_whatever_the_programs_variables_are_called(tmp_path):
    write_program(tmp_path, "def f(cut, calls, stdout):\n    return f(cut, calls, stdout)\nf('x' * 99, 2, 3)")
    done = lang("snapshot", "--no-history", "--budget", "700", "app.py", cwd=tmp_path)
    assert done.stderr == "" and "calls=2, stdout=3 unchanged" in done.stdout


def test_trimming_knows_every_map_in_a_report():
    """It must not take a map's keys, which the program chooses, for the names of our fields."""
    objects = msgspec.json.schema_components([Scene, testing.TestReport])[1].values()
    fields = [field for each in objects for field in each["properties"].items()]
    maps = {name for name, field in fields if "additionalProperties" in str(field)}
    assert maps - {"cut"} == BY_THE_PROGRAMS_NAMES
