"""The committed JSON Schema describes the lines of real sessions, on every engine."""

import json
import runpy

import pytest
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from support import ROOT, Agent, lang, write_program

from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.parse import parse_line
from langdebug.protocol.replies.base import Reply, read, to_fields
from langdebug.protocol.replies.errors import ErrorReply
from langdebug.protocol.wire import MIN_BUDGET

SCHEMA = json.loads((ROOT / "docs" / "protocol.schema.json").read_text(encoding="utf-8"))
ADDRESS = ("type", "id", "cmd", "session")
BARE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
PROGRAM = """
import json, threading
def total(prices):
    gross = 0
    for price in prices:
        gross += price
    return gross
def average(prices):
    try:
        return total(prices) / len(prices)
    except ZeroDivisionError as error:
        raise ValueError("no prices " * 40) from error
def unused():
    pass
PRICES = [3, 4]
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(average(PRICES))
average([])
"""
LOOKING = (
    *("state frame=1", "eval prices keep=true", "eval nope", "inspect", "inspect prices depth=2", "complete pri"),
    *("backtrace locals=true fold=true", "backtrace count=1", "source", "disassemble", "threads", "output"),
    *("dump globals", "dump globals since=last", "dump symbols", "dump modules count=3", "breakpoints"),
    "sessions capabilities=true",
)
ASKING = (
    "history gross",
    "why gross",
    "why_not app.py:13",
    "why_raised",
    "calls total lines=true",
    *("summary", "timeline", "printed", "coverage", "trail"),
    *("annotate", "annotate app.py source=true", "seen app.py:13 prices"),
    "step_back",
    "goto 5",
)
SCRIPTS = {
    "live": (
        *("launch app.py record=run.jsonl hold=true", "break total", "break unused", "break app.py:16 log {PRICES}"),
        *(
            "begin",
            "jump 3",
            *LOOKING,
            "dump heap count=2",
            "dump heap expr=prices",
            "watch gross",
            "continue",
            "set gross = 1",
        ),
        *("step", "step_over", "step_op", "delete 4", "until 6", *ASKING, "reverse_continue", "delete 1"),
        *("continue", "step_out", "input text", "catch uncaught", "continue", "pause", "wait", "join s1", "continue"),
        *("help", "help break", "detach", "attach 0", "quit"),
    ),
    "replay": (
        *("replay run.jsonl break=total", *LOOKING, "watch gross", "continue", *ASKING, "diff run.jsonl"),
        *("export run.json", "delete", "continue", "continue", "restart", "quit"),
    ),
    "retrying": (
        *(
            "launch app.py break=app.py:14",
            "checkpoint",
            "checkpoints",
            "reload",
            "cancel",
            "profile",
            "rewind",
            "quit",
        ),
    ),
    "adapter": ("launch app.py engine=debugpy break=app.py:5", *LOOKING, "step_out", "delete", "continue", "quit"),
}


def validator(name):
    """Unlike the published schema, it refuses a reply's field that is not declared."""
    definitions = json.loads(json.dumps(SCHEMA["$defs"]))
    for each in definitions.values():
        if each.get("type") == "object" and "additionalProperties" not in each:
            envelope = dict.fromkeys(ADDRESS, True) if "warnings" in each["properties"] else {}
            each.update(properties=envelope | each["properties"], additionalProperties=False)
    return Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{name}"})


def complaints(name, lines):
    check = validator(name)
    return [f"{best_match(check.iter_errors(line))}"[:600] for line in lines if not check.is_valid(line)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_program(tmp_path_factory.mktemp("schema"), PROGRAM).parent


@pytest.fixture(scope="module")
def lines(folder):
    """Each script's replies, and then a session with the least budget and an event."""
    with Agent(cwd=folder) as agent:
        lines = [agent.ask(request) for script in SCRIPTS.values() for request in script]
        lines += [agent.ask("launch app.py break=total wait=false"), agent.read(), agent.ask("{oops")]
        lines += [agent.ask(f"{request} budget={MIN_BUDGET}") for request in (*LOOKING, "delete", "continue")]
    return lines


def test_the_schema_is_valid_and_not_stale():
    Draft202012Validator.check_schema(SCHEMA)
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    assert script["SCHEMA"].read_text(encoding="utf-8") == script["schema_text"](), "run scripts/reference.py"


def test_the_requests_of_real_sessions_are_valid():
    parsed = [parse_line(request.encode()) for script in SCRIPTS.values() for request in script]
    requests = [{"cmd": each.cmd, **to_fields(each)} for each in parsed if type(each) in COMMANDS.values()]
    assert complaints("request", requests) == []


def test_the_replies_and_events_of_real_sessions_are_valid(lines):
    assert complaints("reply", lines) == []
    answered = {line.get("cmd") for line in lines if line["type"] != "error"}
    assert COMMANDS.keys() - answered == {"attach", "detach", "run_cell", "ui"}
    assert None in answered and any("cut" in line for line in lines)


def test_a_typed_reply_has_just_the_fields_of_its_line(lines):
    for line in (each for each in lines if "cut" not in each and each.get("cmd")):
        reply = read(line, ErrorReply if line["type"] == "error" else COMMANDS[line["cmd"]].reply)
        assert type(reply) is not Reply or line["cmd"] == "cancel"
        assert {name: line[name] for name in ADDRESS if name in line} | to_fields(reply) == line


def test_the_reports_are_valid(folder):
    write_program(folder, "def test_average():\n    import app", "test_app.py")
    for name, arguments in (("snapshot", ("-e", "prices", "app.py")), ("test", ("test_app.py",))):
        report = json.loads(lang(name, "--json", *arguments, cwd=folder, env=BARE).stdout)
        assert "ValueError" in str(report) and complaints(f"report.{name}", [report]) == []


@pytest.mark.parametrize(
    "line",
    [
        {"cmd": "break"},
        {"cmd": "step", "time": 2},
        {"type": "result", "cmd": "eval", "value": 1},
        {"type": "result", "cmd": "backtrace", "frames": [{"frame": 0}], "total": 1},
        {"type": "state", "status": "paused", "line": 1},
        {"type": "state", "status": "running", "cmd": "eval"},
        {"type": "error", "cmd": "eval", "message": "It has no code."},
    ],
)
def test_the_schema_refuses_a_wrong_line(line):
    assert not Draft202012Validator(SCHEMA).is_valid(line)
