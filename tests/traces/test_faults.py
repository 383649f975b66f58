import os
import random
import shutil
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT, write_program
from trace_support import record, records_of, replay

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.recordings import History, Summary, Why
from langdebug.traces.opening import ask_once

GOLDEN = ROOT / "tests" / "golden" / "trace-v1.jsonl"
LOOP = "total = 0\nfor i in range(3000):\n    total += i\nprint(total)\n"
RECORDERS = pytest.mark.parametrize("env", [{}, {"LANG_VM_RECORDER": "python"}], ids=["auto", "python"])


@pytest.fixture
def golden(tmp_path):
    return shutil.copy(GOLDEN, tmp_path / "run.jsonl")


@RECORDERS
@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "os._exit(0)", "ctypes.string_at(0)"])
def test_a_sudden_end_loses_nothing_and_is_marked(agent, tmp_path, ending, env):
    record(agent, tmp_path, f"import ctypes, os\nlast = 42\n{ending}\n", env=env)
    assert replay(agent, tmp_path)["warnings"][0]["kind"] == "trace_incomplete"
    state = agent("continue")
    assert (state["reason"], state["line"], state["locals"], "incomplete" in state) == ("end", 3, {"last": "42"}, True)


@RECORDERS
def test_the_size_cap_stops_the_recording_and_not_the_program(agent, tmp_path, env):
    state = record(agent, tmp_path, LOOP, env=env, max_bytes=20_000)
    assert (state["stdout"], state["warnings"][0]["kind"]) == ("4498500\n", "recording_stopped")
    assert (tmp_path / "run.jsonl").stat().st_size <= 20_000
    replay(agent, tmp_path)
    assert "size cap" in agent("history", expr="total")["incomplete"]


@RECORDERS
def test_a_file_that_cannot_grow(agent, tmp_path, env):
    """A limit on file size fails writes as a full disk does."""
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))\n"
    state = record(agent, tmp_path, limit + LOOP.replace("3000", "30000"), env=env)
    assert (state["exit_code"], state["warnings"][0]["kind"]) == (0, "recording_stopped")
    assert records_of(tmp_path / "run.jsonl")[-1]["complete"] is False
    replay(agent, tmp_path)
    assert int(agent("continue")["locals"]["i"]) > 100


def test_the_time_cap(agent, launch):
    source = "import time\nwhile time.process_time() < 1.5:\n    sum(range(9999))\n1 / 0\n"
    state = launch(source, record={"path": "run.jsonl", "max_seconds": 0}, stop_on_entry=False)
    assert state["warnings"][0]["kind"] == "recording_stopped"
    assert agent.error("why", expr="time") == "not_recorded"


@RECORDERS
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_the_recursion_limit(agent, tmp_path, env, python):
    source = """
    import sys
    sys.setrecursionlimit(150)
    def down(n):
        down(n + 1)
    try:
        down(0)
    except RecursionError:
        caught = True
    print(caught)
    """
    assert record(agent, tmp_path, source, python=python, env=env)["stdout"] == "True\n"
    replay(agent, tmp_path)
    state = agent("continue")
    assert "incomplete" in state or state["locals"] == {"caught": "True"}


def test_a_cut_off_file_opens_without_its_last_line(agent, tmp_path, golden):
    golden.write_bytes(golden.read_bytes()[:-600])
    assert replay(agent, tmp_path)["warnings"][0]["kind"] == "trace_incomplete"


@pytest.mark.parametrize("ending", [b"", b"\n\n", b"\r\n \r\n"])
def test_an_editors_ending_changes_nothing(agent, tmp_path, golden, ending):
    whole = ask_once(str(golden), Summary(), None)
    golden.write_bytes(golden.read_bytes().rstrip() + ending)
    assert "warnings" not in replay(agent, tmp_path)
    assert ask_once(str(golden), Summary(), None) == whole


def test_damage_never_gives_a_replay_an_internal_error(agent, tmp_path):
    words = GOLDEN.read_text().replace(":", ":\0").replace(",", "\0,").split("\0")
    chance = random.Random(int(os.environ.get("LANG_TEST_SEED", "1")))
    commands = ("continue", "backtrace locals=true", "step_back", "disassemble", "dump globals", "calls", "why_raised")
    for number in range(int(os.environ.get("LANG_TEST_ROUNDS", "40"))):
        place = chance.choice([place for place, word in enumerate(words) if word.isdigit()])
        damaged = [*words[:place], chance.choice(["null", "-1", "0", "3", "99999", "1" * 30]), *words[place + 1 :]]
        (tmp_path / f"{number}.jsonl").write_text("".join(damaged))
        replies = [agent.ask("replay", trace=f"{number}.jsonl", cwd=str(tmp_path))]
        if replies[0]["type"] != "error":
            replies += [agent.ask(command) for command in (*commands, "reverse_continue", "summary", "quit")]
        assert "internal_error" not in str(replies), words[place - 1 : place + 1]


@pytest.mark.parametrize(
    ("line", "text", "code"),
    [
        (9, '{"event":"li', "bad_trace"),
        (9, '{"event":"line","frame":99,"line":1,"ip":0}', "bad_trace"),
        (9, "[1]", "bad_trace"),
        (1, "print('hello')", "bad_trace"),
        (1, '{"event":"header","format":"langdebug-trace","version":2}', "newer_trace"),
    ],
)
def test_a_bad_file_is_refused(agent, tmp_path, golden, line, text, code):
    lines = golden.read_text().splitlines()
    lines[line - 1] = text
    golden.write_text("\n".join(lines) + "\n")
    reply = agent.ask("replay", trace="run.jsonl", cwd=str(tmp_path))
    assert (reply["code"], reply.get("line", 1)) == (code, line)


def test_the_golden_trace_reads_as_it_always_has(agent, tmp_path, golden):
    state = replay(agent, tmp_path, "Basket.add")
    assert state["locals"] == {"self": "Basket(items=[], tags=set())", "name": "'mug'", "price": "4.5"}
    agent("delete")
    state = agent("continue")
    assert (state["exception"]["type"], state["stdout"]) == ("KeyError", "1 item\n")
    assert state["locals"] == {
        "basket": "Basket(items=[('mug', 4.5)], tags={'mug'})",
        "odd": "[1180591620717411303424, nan, b'\\xff', None]",
        "password": "<redacted>",
        "step": "1",
        "prices": "{}",
    }
    assert agent("why", expr="basket.items")["change"]["function"] == "add"


def test_unknown_records_and_fields_are_passed_over(agent, tmp_path, golden):
    lines = golden.read_text().replace('"event":"line",', '"event":"line","added":1,').splitlines()
    golden.write_text("\n".join([*lines[:8], '{"event":"added_later","n":1}', *lines[8:]]) + "\n")
    replay(agent, tmp_path)
    assert agent("continue")["exception"]["type"] == "KeyError"


def test_the_index_is_kept_and_rebuilt_when_stale_or_damaged(agent, tmp_path, golden):
    def opened():
        state = replay(agent, tmp_path, "Basket.add")
        agent("quit")
        return state["locals"]["name"], index.stat().st_ino

    index = tmp_path / "run.jsonl.index"
    assert opened() == opened()
    assert index.stat().st_mode & 0o077 == 0
    golden.write_text(golden.read_text().replace("mug", "cups"))
    assert opened()[0] == "'cups'"
    os.truncate(index, 200)
    assert opened()[0] == "'cups'"


def test_a_launch_that_fails_leaves_no_trace(agent, tmp_path):
    write_program(tmp_path, "def broken(:\n")
    assert agent.error("launch", program="app.py", cwd=str(tmp_path), record="run.jsonl") == "syntax_error"
    assert not (tmp_path / "run.jsonl").exists()


@settings(max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_any_damage_gives_an_answer_or_a_clear_error(tmp_path, data):
    words = GOLDEN.read_text().replace(":", ":\0").replace(",", "\0,").split("\0")
    words[data.draw(st.integers(0, len(words) - 1))] = data.draw(st.sampled_from(["null", "-1", '"x"', "[]", "{}", ""]))
    path = tmp_path / "run.jsonl"
    path.write_text("".join(words))
    for request in (Why(expr="basket"), History(expr="step"), Summary()):
        with suppress(ProtocolError):
            assert ask_once(str(path), request, None)
