"""The real Claude Code, Codex and Gemini CLIs, set up by `lang ai setup`, against a scripted model on loopback.

Each run checks that the client's first request lists our tools and carries our instructions, and that a `debug` call
comes back with the crash. A client gets an empty HOME, and the whole trial runs in a network namespace of its own, so
it needs no account and can reach nothing. It needs Linux and Node.js 20, and installs the clients with npm.
"""

import argparse
import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_PACKAGES = ("@anthropic-ai/claude-code@2.1", "@openai/codex@0.177", "@google/gemini-cli@0.72")
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "langdebug", "agent-clients")
_LANG = str(Path(sys.executable).with_name("lang"))
_PROGRAM = "def share(total, people):\n    return total / len(people)\n\n\nshare(7919, [])\n"
_ARGUMENTS = {"program": "app.py"}
_INSTRUCTIONS = "look at the real values before you edit"
_SET_FLAGS, _UP_AND_RUNNING = 0x8914, 0x41

Request = dict[str, Any]


class _Model(ThreadingHTTPServer):
    """It calls `debug` once, and ends the turn when it has seen the answer."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Request] = []


class _Handler(BaseHTTPRequestHandler):
    server: _Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_first = not self.server.requests
        path = urlsplit(self.path).path
        answer = next((answer for ending, answer in _ANSWERS.items() if path.endswith(ending)), None)
        if answer is None:
            self._send("application/json", "{}")
            return
        self.server.requests.append(request)
        self._send("text/event-stream", "".join(map(_event_text, answer(request, is_first))))

    def _send(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def _event_text(event: Request) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _our_tools(request: Request) -> dict[str, dict[str, str]]:
    """By our name for each tool, the fields with which the client wants it called."""
    found = {}
    for tool in request.get("tools", ()):
        for each in tool.get("functionDeclarations") or tool.get("tools") or [tool]:
            namespace = {"namespace": tool["name"]} if "tools" in tool else {}
            if "langdebug" in namespace.get("namespace", "") + each.get("name", ""):
                found[each["name"].rpartition("_")[2]] = {"name": each["name"], **namespace}
    return found


def _claude_events(request: Request, is_first: bool) -> list[Request]:
    block: Request = {"type": "text", "text": ""}
    delta, reason = {"type": "text_delta", "text": "Done."}, "end_turn"
    if is_first and (tool := _our_tools(request).get("debug")):
        block = {"type": "tool_use", "id": "call", "input": {}, **tool}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(_ARGUMENTS)}, "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": reason, "role": "assistant", "model": request["model"], "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _codex_events(request: Request, is_first: bool) -> list[Request]:
    item: Request = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if is_first and (tool := _our_tools(request).get("debug")):
        item = {"type": "function_call", "call_id": "call", "arguments": json.dumps(_ARGUMENTS), **tool}
    ending = {"type": "response.completed", "response": {"id": "response"}}
    return [{**ending, "type": "response.created"}, {"type": "response.output_item.done", "item": item}, ending]


def _gemini_events(request: Request, is_first: bool) -> list[Request]:
    part: Request = {"text": "Done."}
    if is_first and (tool := _our_tools(request).get("debug")):
        part = {"functionCall": {**tool, "args": _ARGUMENTS}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


# By the end of the path that each client posts to.
_ANSWERS = {"/messages": _claude_events, "/responses": _codex_events, ":streamGenerateContent": _gemini_events}


def _claude(home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
    """Its wrapper is the way to start it where npm runs no install scripts."""
    wrapper = _CACHE / "node_modules" / "@anthropic-ai" / "claude-code" / "cli-wrapper.cjs"
    command = ["node", str(wrapper), "--allowedTools=mcp__langdebug", "--print", "Why does app.py crash?"]
    variables = {"ANTHROPIC_API_KEY": "unused", "ANTHROPIC_BASE_URL": url}
    return command, {**variables, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def _codex(home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
    """The user's own settings, with the trust that only they can give. Gives the command and its variables."""
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(
        'model = "scripted"\nmodel_provider = "scripted"\n'
        f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\nwire_api = "responses"\n'
        f'[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n'
    )
    return ["codex", "exec", "Why does app.py crash?"], {}


def _gemini(home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
    (home / ".gemini").mkdir()
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
    (home / ".gemini" / "trustedFolders.json").write_text(json.dumps({str(project): "TRUST_FOLDER"}))
    command = ["gemini", "--model", "gemini-2.5-pro", "--prompt", "Why does app.py crash?"]
    return command, {"GEMINI_API_KEY": "unused", "GOOGLE_GEMINI_BASE_URL": url}


def _try_once(name: str, prepare: Callable[[Path, Path, str], tuple[list[str], dict[str, str]]]) -> list[str]:
    """What went wrong, if anything."""
    with tempfile.TemporaryDirectory() as scratch, _Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        home, project = Path(scratch, "home"), Path(scratch, "project")
        home.mkdir()
        subprocess.run(["git", "init", "--quiet", project], check=True)
        (project / "app.py").write_text(_PROGRAM)
        command, variables = prepare(home, project, model.url)
        folders = [_CACHE / "node_modules" / ".bin", Path(shutil.which("node") or "").parent, os.defpath]
        env = {"HOME": str(home), "PATH": os.pathsep.join(map(str, folders)), **variables}
        subprocess.run([_LANG, "ai", "setup", f"--{name}", "--approve"], cwd=project, env=env, capture_output=True)
        done = subprocess.run(command, cwd=project, env=env, input="", capture_output=True, text=True, timeout=120)
        model.shutdown()
    first, last = (model.requests or [{}])[0], json.dumps(model.requests[1:])
    checks = {
        "the first request lacks our tools": {"debug", "test", "run", "session", "trace"} <= _our_tools(first).keys(),
        "the first request lacks our instructions": _INSTRUCTIONS in json.dumps(first),
        "the `debug` call did not give the crash": "ZeroDivisionError" in last and "total = 7919" in last,
        f"the client exited with {done.returncode}": done.returncode == 0,
    }
    faults = [fault for fault, holds in checks.items() if not holds]
    return faults and [*faults, done.stderr[-1500:]]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m trials.agents", description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.inside:
        if not all((_CACHE / "node_modules" / each.rpartition("@")[0]).exists() for each in _PACKAGES):
            subprocess.run(["npm", "install", "--prefix", _CACHE, "--no-audit", "--no-fund", *_PACKAGES], check=True)
        again = [sys.executable, "-m", "trials.agents", "--inside", f"--runs={given.runs}"]
        return subprocess.run(["unshare", "--map-root-user", "--net", *again]).returncode
    with socket.socket() as control:  # A new namespace's loopback is down.
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP_AND_RUNNING))
    failures = 0
    for name, prepare in (("claude", _claude), ("codex", _codex), ("gemini", _gemini)):
        outcomes = [_try_once(name, prepare) for _ in range(given.runs)]
        print(f"{name}: {outcomes.count([])} of {given.runs}", *next(filter(None, outcomes), ()), sep="\n  ")
        failures += given.runs - outcomes.count([])
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
