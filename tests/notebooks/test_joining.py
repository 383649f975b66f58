"""An editor over DAP, and an agent over MCP, in a kernel that a person is using."""

import pytest
from editor_support import start_adapter
from mcp import Client, StdioServerParameters
from notebook_support import write_notebook
from support import LANG, environment

TOTAL = "def total(values):\n    result = sum(values)\n    return result"

pytestmark = pytest.mark.slow


def test_an_editor_reads_the_idle_kernel_and_stops_in_a_cell(kernel):
    write_notebook(kernel.folder, TOTAL)
    kernel.run(TOTAL, "c1")
    kernel.run("rates = [1, 2]", "new")
    with start_adapter(**kernel.env) as editor:
        editor("initialize", adapterID="langdebug")
        editor("attach", session=kernel.do("state")[0]["session"])
        editor.event("initialized")
        (row,) = editor("setFunctionBreakpoints", breakpoints=[{"name": "total"}])["breakpoints"]
        assert row["verified"]
        editor("configurationDone")
        assert editor("evaluate", expression="rates", context="repl")["result"] == "[1, 2]"
        sent = kernel.send("total(rates)", "call")
        thread = editor.stopped()["threadId"]
        frame = editor("stackTrace", threadId=thread)["stackFrames"][0]
        assert (frame["name"], frame["line"]) == ("total", 2)
        assert "sum(values)" in editor("source", source=frame["source"], **frame["source"])["content"]
        assert editor("evaluate", expression="values", frameId=frame["id"])["result"] == "[1, 2]"
        editor("continue", threadId=thread)
        assert kernel.finish(sent)["text"].endswith("goes on.\n3\n")
        editor("disconnect")
    assert kernel.run("total([5])")["text"] == "5\n"


@pytest.mark.trio
async def test_an_agent_joins_through_mcp(kernel):
    kernel.run("rates = [1, 2]", "new")
    server = StdioServerParameters(
        command=LANG, args=["mcp", "--shared"], cwd=kernel.folder, env=environment(**kernel.env)
    )
    async with Client(server) as client:
        listed = await client.call_tool("session", {"commands": ["sessions"]})
        assert "nb.ipynb" in listed.content[0].text
        commands = ["join s1", "eval rates", "run_cell rates.append(sum(rates)); rates"]
        answer = await client.call_tool("session", {"commands": commands})
        assert not answer.is_error and "[1, 2, 3]" in answer.content[0].text, answer
    assert kernel.run("rates")["text"] == "[1, 2, 3]\n"
