import pytest
from support import at_least


def test_the_pause_comes_before_the_traceback_and_has_the_cause(launch, agent, python):
    source = """
    import json
    def load(text):
        try:
            return json.loads(text)
        except ValueError as error:
            raise RuntimeError("bad settings") from error
    load("{")
    """
    state = launch(source, stop_on_entry=False, python=python)
    cause = state["exception"]["cause"]
    assert (state["post_mortem"], state["line"], "stderr" in state) == (True, 6, False)
    assert (cause["type"], cause["file"], cause["line"]) == ("JSONDecodeError", "app.py", 4)
    assert agent.value("text, type(__exception__).__name__") == "('{', 'RuntimeError')"
    end = agent("step")
    assert end["exit_code"] == 1 and end["stderr"].endswith("RuntimeError: bad settings\n")


def test_a_program_with_its_own_excepthook_still_pauses(launch, python):
    source = "import sys\nsys.excepthook = lambda *a: print('mine')\ndef f(n):\n    1 / n\nf(0)\n"
    state = launch(source, stop_on_entry=False, python=python)
    assert (state["line"], state["locals"], state["stdout"]) == (4, {"n": "0"}, "mine\n")


def test_an_exception_that_ends_a_thread_pauses(launch, agent, python):
    source = "import threading\ndef work(n):\n    1 / n\nthreading.Thread(target=work, args=(0,), name='w').start()\n"
    state = launch(source, stop_on_entry=False, python=python)
    assert (state["thread"], state["line"], state["locals"]) == ("w", 3, {"n": "0"})
    assert agent("continue")["exit_code"] == 0


def test_a_task_groups_exception_pauses_in_the_task_that_raised(launch, python, version):
    if not at_least(version, "3.11"):
        pytest.skip("no exception groups")
    source = """
    import asyncio
    async def job(n):
        return 1 / n
    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(job(0))
    asyncio.run(main())
    """
    state = launch(source, stop_on_entry=False, python=python)
    assert (state["function"], state["locals"]) == ("job", {"n": "0"})
    assert state["exception"]["members"][0]["type"] == "ZeroDivisionError"


def test_catch_raised_stops_once_for_each_chosen_exception(launch, agent, python):
    source = """
    import json
    def parse(text):
        return json.loads(text)
    def attempt(action):
        try:
            action()
        except Exception:
            pass
    attempt(lambda: [][0])
    attempt(lambda: parse("{"))
    for _ in iter([1]): pass
    """
    launch(source, python=python)
    agent("catch raised ValueError")
    assert agent("continue")["function"] == "parse"
    assert agent("continue")["status"] == "exited"


def test_catch_never_and_system_exit_do_not_pause(launch, agent):
    assert launch("1 / 0\n", stop_on_entry=False, catch={"when": "never"})["exit_code"] == 1
    agent("quit")
    assert launch("raise SystemExit(3)\n", stop_on_entry=False)["exit_code"] == 3


def test_the_projects_own_str_is_not_run(launch, agent):
    source = """
    class Refused(Exception):
        def __str__(self):
            print("ran")
            return "custom"
    error = Refused("limit")
    error.code = 7
    raise error
    """
    state = launch(source, stop_on_entry=False)
    assert (state["exception"], state["stdout"]) == (
        {"type": "Refused", "message": "limit", "attributes": {"code": "7"}},
        "",
    )


@pytest.mark.parametrize("version", ["3.9", "3.11"])
def test_losing_the_old_tracer_is_reported(launch, python):
    state = launch("import sys\nsys.settrace(None)\ndef f():\n    pass\nf()\n", ["f"], python=python)
    assert [each["kind"] for each in state["warnings"]] == ["tracing_lost"]


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.15"])
@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("User().username", ["user_name", "greet"]),
        ("User.greeting", ["greet", "unset"]),
        ("from bisect import insert_left", ["insort_left", "bisect_left"]),
        ("None.name", []),
    ],
)
def test_a_missing_name_comes_with_those_that_exist(launch, python, line, names):
    source = """
class User:
    __slots__ = "unset", "user_name"
    def __init__(self): self.user_name = "a"
    def greet(self): pass
    def __dir__(self): raise SystemExit
"""
    assert launch(source + line, python=python, stop_on_entry=False)["exception"].get("has", [])[:2] == names
