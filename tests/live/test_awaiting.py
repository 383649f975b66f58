"""`await` in an expression."""

import pytest

PROGRAM = """
import asyncio
ticks = []
async def ticker():
    while True:
        await asyncio.sleep(0.001)
        ticks.append(1)
async def later(n):
    await asyncio.sleep(0.01)
    return n
async def main():
    import socket
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours)
    other, jobs = asyncio.create_task(ticker()), asyncio.Queue()
    await asyncio.sleep(0)
    before = len(ticks)
    breakpoint()
    jobs.put_nowait("job")
    while len(ticks) < before + 2:
        await asyncio.sleep(0)
    print(await jobs.get(), other.done())
"""


def test_it_runs_while_the_programs_tasks_stay_put(launch, agent, python):
    launch(PROGRAM + "asyncio.run(main())", python=python, stop_on_entry=False)
    assert agent.value("await asyncio.gather(later(1), later(2))") == "[1, 2]"
    assert agent.value("theirs.send(b'line\\n')\nawait reader.readline()") == "b'line\\n'"
    assert "the program's task" in agent.ask("eval await other")["message"]
    assert agent.error("eval", expr="await jobs.get()", timeout=0.2) == "eval_timeout"
    assert agent.value("len(ticks) == before") == "True"
    end = agent("continue")
    assert (end["stdout"], end["exit_code"], "stderr" in end) == ("job False\n", 0, False)


@pytest.mark.parametrize("version", ["3.13"])
def test_under_uvloop_it_may_only_sleep(launch, agent, libraries):
    launch(PROGRAM + "import uvloop\nuvloop.run(main())", python=str(libraries), stop_on_entry=False)
    assert agent.value("await later(3)") == "3"
    assert "uvloop" in agent.ask("eval await jobs.get()")["message"]
    assert agent("continue")["stdout"] == "job False\n"


def test_outside_a_loop_and_under_trio(launch, agent):
    launch(PROGRAM + "breakpoint()\nimport trio\nasync def t(): breakpoint()\ntrio.run(t)", stop_on_entry=False)
    assert agent.value("await later(4)") == "4"
    agent("continue")
    assert "trio" in agent.ask("eval await trio.sleep(0)")["message"]
    assert agent("continue")["exit_code"] == 0
