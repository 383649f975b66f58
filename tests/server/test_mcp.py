"""The server through the SDK's own client. One server takes many calls, because it is slow to start."""

import calendar
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import mcp.types as types
import pytest
import trio
from mcp import Client, ClientSession, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import LATEST_PROTOCOL_VERSION, OLDEST_SUPPORTED_VERSION
from support import EXAMPLES, LANG, PATIENCE, ROOT, environment, lang, wait_until_gone, write_program

from langdebug.protocol.wire import encode

FIVE = ["debug", "test", "run", "session", "trace"]
BARE = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
WAITS = "import os, signal\nwith open('pid', 'w') as pipe:\n    pipe.write(str(os.getpid()))\nsignal.pause()"


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    return tmp_path


@asynccontextmanager
async def connect(folder, *options, version=LATEST_PROTOCOL_VERSION, env=None):
    server = StdioServerParameters(
        command=LANG, args=["mcp", *options], cwd=folder, env=environment(**BARE, **env or {})
    )
    if version == LATEST_PROTOCOL_VERSION:
        async with Client(server) as client:
            assert client.protocol_version == version
            yield client
        return
    # `Client` always offers the newest handshake.
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        me = types.Implementation(name="test", version="1")
        params = types.InitializeRequestParams(protocol_version=version, capabilities={}, client_info=me)
        result = await session.send_request(types.InitializeRequest(params=params), types.InitializeResult)
        assert result.protocol_version == version
        session.adopt(result)
        await session.send_notification(types.InitializedNotification())
        yield session


async def call(client, name, failed=False, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error == failed, result.content[0].text
    return result.content[0].text


async def listed_bytes(client):
    return len(encode((await client.list_tools()).model_dump(mode="json", by_alias=True, exclude_none=True)))


async def together(*calls):
    texts = [None] * len(calls)

    async def keep(index, awaitable):
        texts[index] = await awaitable

    async with trio.open_nursery() as nursery:
        for index, awaitable in enumerate(calls):
            nursery.start_soon(keep, index, awaitable)
    return texts


@pytest.mark.parametrize("version", [OLDEST_SUPPORTED_VERSION, LATEST_PROTOCOL_VERSION])
async def test_every_tool_resource_and_prompt(folder, version):
    async with connect(folder, "--tools", "all", version=version) as client:
        assert await listed_bytes(client) < 12_000
        guide = (await client.read_resource("langdebug://guide")).contents[0].text
        assert guide == (ROOT / "agents" / "guide.md").read_text()
        examples = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", guide, re.S)]
        assert {each["name"] for each in examples} == set(FIVE)
        texts = [await call(client, each["name"], each["name"] == "test", **each["arguments"]) for each in examples]
        findings = (
            "discount(gross=100) -> 0",
            "unchanged",
            "len(seen)",
            "values = []",
            "ZeroDivisionError",
            "> eval total\n24",
        )
        for text, finding in zip(texts, (*findings, "_CACHE", "stdout: 45\nsandbox: "), strict=True):
            assert finding in text

        sources = {"sources": {"new.py": "import os\nx=len\n"}}
        code_calls = {
            "check": (sources, "F401"),
            "fix": (sources, "Nothing remains"),
            "fmt": (sources, "x = len"),
            "explain": ({"name": "no_such_file"}, "does not exist"),
            "symbol": ({"at": "new.py:2:1", **sources}, "defined at new.py:2"),
            "doc": ({"name": "guide:a-memory-leak"}, "Dump the heap"),
            "complete": ({"at": "new.py:2:5", **sources}, "len"),
            "describe": ({}, "Python 3."),
        }
        assert [tool.name for tool in (await client.list_tools()).tools] == [*FIVE, "ui", *code_calls]
        results = await together(*(client.call_tool(name, given) for name, (given, _) in code_calls.items()))
        for result, (_, finding) in zip(results, code_calls.values(), strict=True):
            assert finding in result.content[0].text

        assert [each.name for each in (await client.list_resources()).resources] == ["guide", "reference"]
        reference = (await client.read_resource("langdebug://reference")).contents[0].text
        assert "## step_over" in reference and "`eval_stuck`" in reference
        prompts = (await client.list_prompts()).prompts
        assert [each.name for each in prompts] == ["failing_test", "hang", "leak"]
        for prompt in prompts:
            given = await client.get_prompt(prompt.name, {prompt.arguments[0].name: 'a"b.py'})
            assert '"a\\"b.py"' in given.messages[0].content.text
        for refused in (client.get_prompt("hang"), client.read_resource("langdebug://no"), client.call_tool("debugs")):
            with pytest.raises(MCPError):
                await refused


@pytest.mark.slow
async def test_hard_bugs_each_take_one_small_answer(folder):
    if not importlib.util.find_spec("test.test_calendar"):
        pytest.skip("this Python has no `test` package")
    # A real library with its own tests, and one character changed.
    source = Path(calendar.__file__).read_text()
    (folder / "calendar.py").write_text(source.replace("year % 400 == 0", "year % 400 == 1"))
    shutil.copy(importlib.util.find_spec("test.test_calendar").origin, folder)
    async with connect(folder) as client:
        assert await listed_bytes(client) <= 6000
        assert 100 <= len(client.instructions.split()) <= 130
        library, recursion, loop, deadlock = await together(
            call(client, "test", failed=True, args=["test_calendar.py::CalendarTestCase::test_isleap"]),
            call(client, "debug", program="examples/binary_search.py"),
            call(client, "debug", program="examples/endless_loop.py", timeout=3),
            call(client, "debug", program="examples/async_deadlock.py", timeout=3),
        )
    assert "isleap(year=2000) -> False" in library
    assert "arr=[5], target=7 unchanged" in recursion
    assert "index = 1" in loop and "in parse" in loop
    assert deadlock.count("async with target.lock:  [waits for a lock held by Task-") == 2
    assert "source = Account(name='savings'" in deadlock and "source = Account(name='checking'" in deadlock
    assert max(len(text.encode()) for text in (library, recursion, loop, deadlock)) <= 3000


async def test_errors_formats_progress_and_cancellation(folder):
    write_program(folder, WAITS)
    os.mkfifo(folder / "pid")
    async with connect(folder) as client:
        assert "Did you mean `program`?" in await call(client, "debug", failed=True, programm="app.py")
        assert "do not go together" in await call(client, "run", failed=True, program="a.py", code="1")
        assert "no_session" in await call(client, "session", failed=True, commands="next")
        assert "limit write" in await call(client, "run", failed=True, code=f"open({str(folder / 'no')!r}, 'w')")
        assert not (folder / "no").exists()
        imports = "from examples.pricing.pricing import total\nprint(total([int(input())]))"
        assert "stdout: 7" in await call(client, "run", code=imports, cwd=".", stdin="7")

        asked = {"code": "text = chr(0xD800)\nraise ValueError(text)", "eval": "1 + 1", "format": "json"}
        result = await client.call_tool("debug", asked)
        assert not result.is_error and result.structured_content == json.loads(result.content[0].text)
        assert result.structured_content["exception"]["message"] == "\\ud800"
        assert result.structured_content["evals"] == {"1 + 1": "2"}

        launching = {"commands": [{"cmd": "launch", "program": "app.py", "stop_on_entry": False, "timeout": 600}]}
        for name, arguments in (("debug", {"program": "app.py", "timeout": 600}), ("session", launching)):
            progressed = trio.Event()

            async def on_progress(*_, progressed=progressed):
                progressed.set()

            async with trio.open_nursery() as nursery:
                nursery.start_soon(client.call_tool, name, arguments, None, on_progress)
                with trio.fail_after(PATIENCE):
                    pid = int(await trio.to_thread.run_sync((folder / "pid").read_text, abandon_on_cancel=True))
                    await progressed.wait()
                nursery.cancel_scope.cancel()
            assert await trio.to_thread.run_sync(wait_until_gone, pid)
        assert await call(client, "session", commands=["sessions"]) == "no sessions"


def test_a_malformed_line_is_survived_and_shared_sessions_are_the_shells_too(folder, tmp_path_factory):
    variables = {"LANG_DEBUG_HOME": str(tmp_path_factory.mktemp("home"))}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    launch = {"name": "session", "arguments": {"commands": ["launch examples/average.py", "until average"]}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([LANG, "mcp", "--shared"], cwd=folder, env=environment(**variables), **pipes) as server:

        def ask(number, method, params):
            server.stdin.write(encode({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + b"\n")
            server.stdin.flush()
            return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == number)["result"]

        try:
            ask(1, "initialize", hello)
            server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n{oops\n\xff\xfe\n[]\n')
            assert "in average" in ask(2, "tools/call", launch)["content"][0]["text"]
            server.terminate()
            assert server.wait(PATIENCE) == 128 + signal.SIGTERM
            assert "[7, 9, 8]" in lang("do", "eval values", cwd=folder, env=variables).stdout
        finally:
            lang("daemon", "stop", cwd=folder, env=variables)


async def test_http_needs_the_token_and_refuses_other_origins(folder):
    token = "a-token-of-this-test"
    command = [LANG, "mcp", "--http", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment(LANG_MCP_TOKEN=token), stdout=subprocess.PIPE) as server:
        try:
            address = json.loads(server.stdout.readline())
            assert address["url"].startswith("http://127.0.0.1:") and address["token"] == token
            good = {"Authorization": f"Bearer {token}"}
            async with httpx2.AsyncClient(trust_env=False, timeout=PATIENCE) as http:
                for headers, status in (
                    ({}, 401),
                    ({"Authorization": "Bearer wrong"}, 401),
                    ({**good, "Origin": "http://example.org"}, 403),
                    ({**good, "Host": "example.org"}, 421),
                ):
                    # The server may drop a connection whose request it refused unread, so none is used again.
                    refusal = await http.post(address["url"], json={}, headers={**headers, "Connection": "close"})
                    assert refusal.status_code == status
                http.headers.update(good)
                async with Client(streamable_http_client(address["url"], http_client=http)) as client:
                    code = "import os\nprint(os.environ.get('LANG_MCP_TOKEN'))"
                    assert "stdout: None" in await call(client, "run", code=code, sandbox=False)
        finally:
            server.terminate()
        assert server.wait(PATIENCE) == 128 + signal.SIGTERM
