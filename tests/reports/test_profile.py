"""Profiles, and whether a program that ran out of time was slow or stuck.

The programs here take their time on purpose. Only the order of lines is checked, never a figure.
"""

import json

import pytest
from support import lang, write_program

BUSY = """
import time
def unique(items):
    seen = []
    for item in items:
        if item not in seen:
            seen.append(item)
        item = None
began = time.process_time()
while time.process_time() < began + 0.6:
    unique([str(n) for n in range(3000)])
"""


def profile(folder, source, *options, **how):
    write_program(folder, source)
    result = lang("profile", "--json", *options, "app.py", cwd=folder, **how)
    assert result.returncode == 0, result
    return json.loads(result.stdout)


def test_the_slow_line_with_its_caller_and_the_value_that_explains_it(tmp_path, python):
    spent = profile(tmp_path, BUSY, "--python", python)["profile"]
    first = spent["running"][0]
    if "imprecise" in spent:
        pytest.skip(spent["imprecise"])
    assert (first["line"], first["source"], first["callers"]) == (5, "if item not in seen:", ["<module> app.py:10"])
    assert 100 <= first["sizes"]["seen"] <= 3000 and list(first["sizes"]) == ["seen"]
    assert spent["functions"][0]["function"] == "unique"


def test_library_time_is_the_calling_lines_and_waiting_is_apart(tmp_path, python):
    source = """
        import difflib, threading, time
        def nap():
            time.sleep(60)
        threading.Thread(target=nap, name="napper", daemon=True).start()
        while time.process_time() < 0.8:
            difflib.SequenceMatcher(None, "ab" * 400, "abb" * 300, autojunk=False).find_longest_match()
    """
    spent = profile(tmp_path, source, "--python", python)["profile"]
    running, waiting = spent["running"][0], spent["waiting"][0]
    assert (running["line"], running["who"]) == (6, ["MainThread"]) and running["inside"].startswith("difflib.")
    assert (waiting["line"], waiting["who"]) == (3, ["napper"])
    assert 3 not in [each["line"] for each in spent["running"]]


def test_an_idle_loops_time_is_its_tasks(tmp_path, python):
    source = """
        import asyncio
        async def fetch():
            await asyncio.sleep(0.8)
        async def main():
            await asyncio.gather(fetch(), fetch())
        asyncio.run(main())
    """
    spent = profile(tmp_path, source, "--python", python)["profile"]
    # On a busy machine the import may wait for longer, for the disk or for py-spy.
    waiting = next(each for each in spent["waiting"] if each["line"] != 1)
    assert (waiting["line"], waiting["who"]) == (3, ["task fetch"]) and waiting["seconds"] <= spent["seconds"]


def test_a_command_and_its_children_are_profiled_and_exported(tmp_path):
    write_program(tmp_path, BUSY, "child.py")
    write_program(tmp_path, "import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'])")
    write_program(tmp_path, "#!/bin/sh\npython app.py\nexit 4", "run.sh").chmod(0o755)
    text = lang("profile", "-o", "stacks.json", "./run.sh", cwd=tmp_path).stdout
    assert text.startswith("exited with 4\n") and len(text.encode()) < 3000
    assert " in unique: " in text and "app.py:2" in text.partition("waiting")[2]
    exported = json.loads((tmp_path / "stacks.json").read_text())
    frames = exported["shared"]["frames"]
    innermost = {frames[stack[-1]]["name"] for each in exported["profiles"] for stack in each["samples"]}
    assert "unique" in innermost and all(len(each["samples"]) == len(each["weights"]) for each in exported["profiles"])
    assert (
        "file_exists" in (again := lang("profile", "-o", "stacks.json", "app.py", cwd=tmp_path)).stdout + again.stderr
    )


def test_in_a_session_it_ends_at_the_next_stop(launch, agent):
    launch(BUSY + "breakpoint()\nwhile True: pass", ["app.py:9"])
    agent("delete")
    state = agent("profile")
    assert state["reason"] == "breakpoint" and state["profile"]["running"][0]["function"] == "unique"
    state = agent("profile 0.3")
    assert state["reason"] == "timeout" and state["profile"]["running"][0]["line"] == 12
    assert "profile" not in agent("continue timeout=0.05")


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("n = 0\nwhile True:\n    n += 1", "working"),
        ("n = 0\nwhile n < 5:\n    pass", "spinning"),
        ("import time\nfor n in range(10**6):\n    time.sleep(0.02)", "creeping"),
        ("import threading\nthreading.Event().wait()", "waiting"),
        ("import re\nre.match('(a+)+b', 'a' * 60)", "unreadable"),
    ],
)
@pytest.mark.slow
def test_a_timeout_tells_slow_from_stuck(tmp_path, source, kind):
    write_program(tmp_path, source)
    report = json.loads(lang("snapshot", "--json", "--timeout", "0.5", "app.py", cwd=tmp_path).stdout)
    assert report["pace"]["kind"] == kind
    assert [each.split()[0] for each in report["pace"].get("changes", [])] == ["n"] * (kind in ("working", "creeping"))


def test_a_slow_import_of_a_library_is_not_suspected_of_spinning(tmp_path):
    write_program(tmp_path, "while True:\n    pass", "site-packages/heavy.py")
    write_program(tmp_path, "import heavy")
    env = {"PYTHONPATH": str(tmp_path / "site-packages")}
    pace = json.loads(lang("snapshot", "--json", "--timeout", "1", "app.py", cwd=tmp_path, env=env).stdout)["pace"]
    assert (pace["kind"], pace["changes"]) == ("working", ["it is still in an import"])


@pytest.mark.slow
def test_a_timeout_shows_the_loop_in_which_a_joined_thread_waits(tmp_path):
    source = """
        import threading
        ready, items = threading.Condition(), []
        def take():
            with ready:
                while len(items) < 2:
                    # Nobody adds another.
                    if items:
                        ready.wait()
        items.append(1)
        thread = threading.Thread(target=take, name="taker")
        thread.start()
        thread.join()
    """
    write_program(tmp_path, source)
    text = lang("snapshot", "--timeout", "3", "app.py", cwd=tmp_path).stdout
    loop = text.partition("taker waits in this loop, at app.py:8 in take:")[2].strip().splitlines()
    assert "while len(items) < 2" in loop[0] and "ready.wait()" in loop[3]


def test_a_timeout_shows_the_loop_of_a_generator_that_spins(tmp_path):
    source = """
        def parents(path):
            while path != "/":
                yield sum(range(300_000)) and path
        for each in parents("//"):
            pass
    """
    write_program(tmp_path, source)
    report = json.loads(lang("snapshot", "--json", "--timeout", "1", "app.py", cwd=tmp_path).stdout)
    # The pause finds it in either frame.
    (shown,) = report.get("loops") or [report | report["context"]]
    assert (shown["function"], shown["locals"]) == ("parents", {"path": "'//'"})
    assert any("while path" in row["text"] for row in shown["lines"])


def test_recorded_calls_have_durations(launch, agent):
    source = "import time\ndef nap(n):\n    time.sleep(0.06)\n    return n and nap(n - 1)\nnap(1)"
    launch(source, record="run.jsonl", stop_on_entry=False)
    outer, inner = (row["seconds"] for row in agent("calls nap")["calls"])
    assert outer >= inner + 0.06 >= 0.12
    assert [row["seconds"] for row in agent("summary")["calls"][1:]] == [outer, inner]
