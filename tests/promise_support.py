"""Observes what a release promises, so that any later version can be held to it.

Each observer gives plain JSON. `tests/golden/RELEASE/` keeps what the observers saw of that release, and the traces
that it wrote. To add a release, install it and run this file with its interpreter:

    python tests/promise_support.py COMMIT FOLDER

The traces are recorded in FOLDER, which must not exist yet. They name it, so choose a plain one such as /project.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec
import typer
from support import PROGRAMS, ROOT, Agent, find_python, lang

GOLDEN = ROOT / "tests" / "golden"
# Bytecode offsets and the sizes of objects are part of the replies.
VERSION = "3.11"
# Sentences may be reworded. The others measure the machine, or name a process.
_PROSE = {"message", "hint", "summary", "note", "notes", "example", "usage", "recorder_reason", "commands", "fields"}
_MEASURED = {"pid", "seconds", "duration", "time", "started", "python", "version", "bytes", "size", "objects", "cwd"}

_LIVE = [
    *("launch shop.py cup", "help", "help break", "break Basket.add if name == 'pen'", "break shop.py:/due =/"),
    *({"cmd": "break", "at": "shop.py:29", "log": "{name} is in"}, "break nowhere.py:1", "break shop.py:900"),
    *("continue", "breakpoints", "sessions", "state frame=1", "backtrace", "backtrace locals=true", "source"),
    *("source shop.py:3", "disassemble count=4", "threads", "inspect", "inspect self depth=2", "inspect nothing"),
    *("complete self.it", "eval PRICES[name] * 2", "eval 1 / 0", "set name = 'mug'", "watch self.total", "continue"),
    *("delete 4", "step_op", "step_out", "next", "step", "dump globals", "dump globals since=last", "dump symbols"),
    *(
        "dump modules match=__main__",
        "dump heap of=Basket",
        "until 31",
        "jump 30",
        "output",
        "input yes",
        "why due",
        "nonsense",
    ),
    *({"cmd": "next", "speed": 2}, "{", "delete", "catch raised KeyError", "continue", "catch", "continue"),
    *("continue", "next", "restart", "pause", "wait", "join", "quit", "state"),
]
_RECORDED_LIVE = [
    {"cmd": "launch", "program": "shop.py", "args": ["cup"], "record": "live.jsonl", "break": "shop.py:31"},
    *("why due", "history basket.total", "calls add", "step_back", "reverse_continue", "quit"),
]
_HELD = [{"cmd": "launch", "program": "shop.py", "hold": True}, "break checkout", "begin", "quit"]
_QUESTIONS = ["summary", "calls", "calls add if name == 'pen'", "continue", "backtrace", "output", "threads"]
_LINE_QUESTIONS = [
    *("break shop.py:31", "continue", "inspect basket depth=2", "eval due + 1", "why due", "why basket.items"),
    *("history basket.total", "history price function=add", "step_back 2", "next", "calls add lines=true", "source"),
    *("dump globals", "goto 12", "step_out", "reverse_continue", "delete", "continue", "diff other.jsonl"),
    *("export run.json overwrite=true", "output"),
]
# Each trace's name, the arguments of the `lang record` that wrote it, and what it is asked.
TRACES = {
    "other.jsonl": ("shop.py pen", _QUESTIONS),
    "line.jsonl": ("shop.py cup", _LINE_QUESTIONS),
    "line.jsonl.gz": ("shop.py cup", _LINE_QUESTIONS),
    "call.jsonl": ("--level call shop.py cup", _QUESTIONS),
    "op.jsonl": ("--level op shop.py cup", ["break add", "continue", "step_op 3", "why name", "delete", *_QUESTIONS]),
    "child.jsonl": ("family.py", ["break square", "continue", "continue", "calls square", "delete", "continue"]),
}
_REPORTS = [
    "snapshot --json shop.py cup",
    "snapshot --json --break add --eval name --hits 2 shop.py",
    "test --json check_sums.py",
    "trace why --json line.jsonl wanted --function checkout",
]


def _accepted(schema, definitions):
    """What a JSON Schema accepts, as a tree that can only gain keys while it accepts no less."""
    if "$ref" in schema:
        schema = {**definitions[schema["$ref"].rpartition("/")[2]], **schema}
    tree = {}
    for choice in schema.get("anyOf", ()):
        tree |= _accepted(choice, definitions)
    tree |= {f"the value {value}": {} for value in schema.get("enum", ())}
    if "type" in schema and "enum" not in schema:
        tree[schema["type"]] = parts = {
            f".{name}": _accepted(each, definitions) for name, each in schema.get("properties", {}).items()
        }
        if "properties" in schema:
            parts["required"] = sorted(schema.get("required", ()))
        if "items" in schema:
            parts["items"] = _accepted(schema["items"], definitions)
    if schema.get("default") not in (None, [], {}):
        tree["default"] = schema["default"]
    return tree


def _fields(struct):
    schema = msgspec.json.schema(struct)
    return _accepted(schema, schema["$defs"])["object"]


def _choices(option):
    return {word: {} for word in getattr(option.type, "choices", ())}


def _command_line(command):
    options = [each for each in command.params if each.param_type_name == "option"]
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    return {
        "required": [each.opts[0] for each in options if each.required] + [sum(each.required for each in arguments)],
        **{f"argument {number}": {"many": each.nargs < 0} for number, each in enumerate(arguments, 1)},
        **{
            flag: {"takes a value": not each.is_flag, **_choices(each)}
            for each in options
            for flag in (*each.opts, *each.secondary_opts)
        },
        **{name: _command_line(each) for name, each in getattr(command, "commands", {}).items()},
    }


def _mcp_tools():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with Agent("--tools", "all", command=("mcp",)) as server:
        server.ask({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
        server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        tools = server.ask({"jsonrpc": "2.0", "id": 2, "method": "tools/list"})["result"]["tools"]
    return {tool["name"]: _accepted(tool["inputSchema"], {})["object"] for tool in tools}


def observe_names(_folder):
    from langdebug.cli.app import build_app
    from langdebug.dap.server.editor.configuration import Configuration
    from langdebug.protocol.commands import COMMANDS
    from langdebug.protocol.errors import ERROR_CODES
    from langdebug.protocol.warning_kinds import WARNING_KINDS

    return {
        "command line": _command_line(typer.main.get_command(build_app())),
        "requests": {
            name: {
                **_fields(command),
                **{f"alias {alias}": {} for alias in command.aliases},
                **{f"word {number}": field for number, field in enumerate(command.positional, 1)},
            }
            for name, command in COMMANDS.items()
        },
        "error codes": {code: {} for code in ERROR_CODES},
        "warning kinds": {kind: {} for kind in WARNING_KINDS},
        "MCP tools": _mcp_tools(),
        "DAP launch keys": _fields(Configuration),
    }


def _steady(value, loose):
    """With the name of its type in place of each value that may differ from one run or version to the next."""
    if isinstance(value, dict):
        return {
            key: f"<any {type(each).__name__}>" if key in loose and each is not None else _steady(each, loose)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_steady(each, loose) for each in value]
    return re.sub(r"0x[0-9a-f]{6,}|(?<![\w:./])/\S*/(?=\w+\.(py|json))", "", value) if isinstance(value, str) else value


def _converse(agent, requests, loose=frozenset()):
    replies = {}
    for number, request in enumerate(requests, 1):
        label = f"{number} {request if isinstance(request, str) else request['cmd']}"
        replies[label] = _steady(agent.ask(request), _PROSE | _MEASURED | loose)
    return replies


def observe_sessions(folder):
    python = Path(find_python(VERSION)).parent
    with Agent(cwd=folder, env={"VIRTUAL_ENV": str(python.parent)}) as agent:
        return {
            "live": _converse(agent, _LIVE),
            "held": _converse(agent, _HELD),
            # How many records a run makes is the recorder's business.
            "recorded": _converse(agent, _RECORDED_LIVE, {"position", "after"}),
        }


def observe_traces(folder):
    with Agent(cwd=folder) as agent:
        return {name: _converse(agent, [f"replay {name}", *asked, "quit"]) for name, (_, asked) in TRACES.items()}


def observe_reports(folder):
    reports = {}
    for command in _REPORTS:
        done = lang(*command.split(), cwd=folder, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
        loose = (
            _PROSE | _MEASURED | {"position", "ip", "stack", "op"} | ({"call_stack"} if "test" in command else set())
        )
        reports[command] = {"exit status": done.returncode, "document": _steady(json.loads(done.stdout), loose)}
    return reports


OBSERVERS = {"names": observe_names, "sessions": observe_sessions, "traces": observe_traces, "reports": observe_reports}


def losses(promised, seen, path=""):
    """Each way in which `seen` is not `promised` with fields added."""
    if isinstance(promised, dict) and isinstance(seen, dict):
        for key, each in promised.items():
            yield from losses(each, seen[key], f"{path}/{key}") if key in seen else [f"{path}/{key} is gone"]
    elif isinstance(promised, list) and isinstance(seen, list) and len(promised) == len(seen):
        for number, pair in enumerate(zip(promised, seen, strict=True)):
            yield from losses(*pair, f"{path}/{number}")
    elif promised != seen or isinstance(promised, bool) != isinstance(seen, bool):
        yield f"{path} was {promised!r} and is {seen!r}"


def furnish(folder, release):
    """Puts the programs and the release's traces in the folder."""
    shutil.copytree(PROGRAMS / "promised", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in TRACES:
        shutil.copy(GOLDEN / release / name, folder)


def _lines(tree):
    """JSON with one line for each entry of each part, so that a difference is easy to find."""
    parts = (
        f"{json.dumps(part)}: {{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items()) + "\n}"
        for part, rows in tree.items()
    )
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _keep(release, recording_folder):
    (GOLDEN / release).mkdir(exist_ok=True)
    shutil.copytree(PROGRAMS / "promised", recording_folder)
    for name, (arguments, _) in TRACES.items():
        lang("record", "--python", find_python(VERSION), "-o", name, *arguments.split(), cwd=recording_folder)
        shutil.copy(Path(recording_folder, name), GOLDEN / release)
    shutil.rmtree(recording_folder)
    for name, observe in OBSERVERS.items():
        with tempfile.TemporaryDirectory() as folder:
            furnish(folder, release)
            (GOLDEN / release / f"{name}.json").write_text(_lines(observe(folder)), encoding="utf-8")


if __name__ == "__main__":
    _keep(*sys.argv[1:])
