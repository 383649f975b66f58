"""What real clients need: a project that is elsewhere, a bare environment, and an answer before their timeout."""

import base64
import hashlib
import os
import re
import subprocess
import sys

import mcp.types as types
import pytest
import trio
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from support import LANG, wait_until_gone, write_program

pytestmark = pytest.mark.filterwarnings("ignore:The roots capability")


async def ask_once(cwd, options, arguments, env=None, **session_options):
    server = StdioServerParameters(command=LANG, args=["mcp", *options], cwd=cwd, env=env)
    async with stdio_client(server) as streams, ClientSession(*streams, **session_options) as session:
        await session.initialize()
        return (await session.call_tool("run", arguments)).content[0].text


@pytest.mark.parametrize("way", ["roots", "option"])
async def test_the_project_is_found_from_elsewhere(tmp_path, way):
    project = write_program(tmp_path, "print('found')", "my shop/app.py").parent
    (tmp_path / "elsewhere").mkdir()

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=project.as_uri())])

    options, more = ([], {"list_roots_callback": roots}) if way == "roots" else (["--project", str(project)], {})
    assert "stdout: found" in await ask_once(tmp_path / "elsewhere", options, {"program": "app.py"}, **more)


@pytest.mark.parametrize("kept_by", ["option", "poetry", "pipenv"])
async def test_an_environment_outside_the_project_is_found(tmp_path, kept_by):
    project = write_program(tmp_path, "import sys; print(sys.prefix)", "shop/app.py").parent
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(project)).digest()).decode()[:8]
    places = {"poetry": f".cache/pypoetry/virtualenvs/shop-{mark}-py3.11", "pipenv": ".local/share/virtualenvs/shop-1"}
    environment = tmp_path / places.get(kept_by, "conda")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (environment / ".project").write_text(str(project))
    (project / ("Pipfile" if kept_by == "pipenv" else "pyproject.toml")).touch()
    if kept_by == "poetry":  # A newer environment is there, and `poetry env use` has chosen the older.
        (newer := environment.with_name(f"shop-{mark}-py3.12") / "bin").mkdir(parents=True)
        (newer / "python").symlink_to(sys.executable)
        environment.with_name("envs.toml").write_text(f'[shop-{mark}]\nminor = "3.11"')
    options = ["--environment", str(environment)] * (kept_by == "option")
    assert str(environment) in await ask_once(project, options, {"program": "app.py"}, env={"HOME": str(tmp_path)})


async def test_a_long_call_answers_in_time_and_is_collected_or_abandoned(tmp_path):
    os.mkfifo(tmp_path / "go")
    write_program(tmp_path, "import os\nprint('pid', os.getpid())\nprint(open('go').read())")
    server = StdioServerParameters(command=LANG, args=["mcp", "--answer-within", "1"], cwd=tmp_path)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def text_with(wanted, number, tool="session", **arguments):
            text = (await session.call_tool(tool, arguments or {"commands": [f"collect {number}"]})).content[0].text
            assert wanted in text or f'"collect {number}"' in text, text
            return text if wanted in text else await text_with(wanted, number)

        assert "has not finished" in await text_with("stdout: pid", 1, "run", program="app.py")
        await trio.to_thread.run_sync((tmp_path / "go").write_text, "went on")
        assert "went on" in await text_with("exited with 0", 1)
        pid = re.search(r"pid (\d+)", await text_with("stdout: pid", 2, "debug", program="app.py"))[1]
        await text_with("must be the call's only command", 2, commands=["collect 2", "state"])
        waiting = await session.call_tool("session", {"commands": ["collect 2"], "format": "json"})
        assert '"abandon 2"' in waiting.structured_content["hint"]
        await text_with("was ended", 2, commands="abandon 2")
        assert wait_until_gone(int(pid))
        await text_with("No call 2", 2)


async def test_run_gives_a_profile(tmp_path):
    write_program(tmp_path, "import time\ntime.sleep(0.5)")
    assert "app.py:2 in <module>: time.sleep" in await ask_once(tmp_path, [], {"program": "app.py", "profile": True})
