"""The kernel, as Jupyter, an agent and JupyterLab's debugger each see it."""

import os
import signal
import subprocess

import pytest
from notebook_support import Kernel, installed_kernel, write_notebook
from support import PATIENCE, environment, lang, wait_until_gone, write_program

from langdebug.notebook.cell_hash import path_of_text

RATES = 'rate = {"south": 2}.get("north")'
TOTAL = "def total(values):\n    result = 0\n    for value in values:\n        result += value\n    return result"
CONFORMANCE = """
import jupyter_kernel_test

class Tests(jupyter_kernel_test.KernelTests):
    kernel_name = "ours"
    language_name = "python"
    file_extension = ".py"
    code_hello_world = "print('hello, world')"
    code_stderr = "import sys; print('test', file=sys.stderr)"
    completion_samples = [{"text": "zi", "matches": {"zip"}}]
    complete_code_samples = ["1", "def f(x):\\n  return x*2\\n\\n\\n"]
    incomplete_code_samples = ["print(1,", "def f(x):\\n  x*2"]
    invalid_code_samples = ["import = 7q"]
    code_page_something = "zip?"
    code_generate_error = "raise"
    code_execute_result = [{"code": "1+2+3", "result": "6"}]
    code_display_data = [{"code": "from IPython.display import HTML; display(HTML('<b>a</b>'))", "mime": "text/html"}]
    code_history_pattern = "1?2*"
    supported_history_operations = ("tail", "search")
    code_inspect_sample = "zip"
    code_clear_output = "from IPython.display import clear_output; clear_output()"
"""


def test_a_failure_has_our_report_and_why_goes_through_cells_as_they_ran(kernel):
    write_notebook(kernel.folder, "# Title", TOTAL, RATES, "rates = [1, rate]")
    for text, cell in ((RATES, "c3"), (TOTAL, "c2"), ("rates = [1, rate]", "c4")):
        assert kernel.run(text, cell)["text"] == ""
    failed = kernel.run("total(rates)", "new")
    assert (failed["status"], failed["ename"]) == ("error", "TypeError")
    assert failed["text"].startswith("crashed at nb.ipynb:2:4 in total") and "#1 nb.ipynb:In[4]:1" in failed["text"]
    assert "rate = None  at nb.ipynb:3:1" in failed["text"]
    kernel.run("rate = 5", "c3")
    why = kernel.run("%why rates[1]")
    assert RATES in why["text"] and "<table" in why["html"] and "&quot;south&quot;" in why["html"]
    assert "no variable `nope`" in kernel.run("%why nope")["text"]
    assert "def total" in kernel.run("import inspect; print(inspect.getsource(total))")["text"]


def test_history_heap_and_profile(kernel):
    kernel.run("loss = 9.0\nfor step in range(5):\n    loss /= 2\nmarkup = '<script>'\nkept = []")
    history = kernel.run("%lang_history loss")
    assert "<polyline" in history["html"] and "0.28125" in history["text"]
    assert "<script" not in kernel.run("%lang_history markup")["html"]
    assert "<table" in kernel.run("%lang_heap")["html"]
    kernel.run("class Leak: pass\nkept.extend(Leak() for _ in range(20000))")
    assert "Leak" in kernel.run("%lang_heap growth")["html"]
    assert "<details" in kernel.run("%lang_heap kept[0]")["html"]
    profile = kernel.run("%%lang_profile\nimport time\ntime.sleep(0.6)")
    assert ":3 in <module>: time.sleep(0.6)" in profile["text"] and "waiting" in profile["html"]


def test_a_value_from_an_edited_or_deleted_cell_is_warned_of(kernel):
    texts = ["old = 1\nkept = 2", "def add():\n    return old + gone", "gone = 3", "saved = 4"]
    write_notebook(kernel.folder, *texts)
    for number, text in enumerate(texts, 1):
        kernel.run(text, f"c{number}")
    assert kernel.run("add() + saved", "use")["text"] == "8\n"
    kernel.run("kept = 2", "c1")
    assert kernel.run("kept", "use")["text"] == "2\n"
    warned = kernel.run("add()", "use", deletedCells=["c3"])["text"]
    assert "`old` came from nb.ipynb:1, which has since been edited." in warned
    assert "`gone` came from nb.ipynb:3, which has since been deleted." in warned
    write_notebook(kernel.folder, *texts[:3], "saved = 5")
    assert "`saved` came from nb.ipynb:4, which has since been edited." in kernel.run("saved", "use")["text"]
    assert kernel.run("saved = 6\nsaved", "use")["text"] == "6\n"


def test_an_agent_reads_an_idle_kernel_runs_cells_and_stops_in_them(kernel):
    write_notebook(kernel.folder, TOTAL, "print('sum', total(rates))")
    kernel.run(TOTAL, "c1")
    kernel.run("rates = [1, 2]", "new")
    state, value, heap, why = kernel.do("state", "eval rates", "dump heap", "why rates")
    assert (state["status"], state["idle"], state["locals"]) == ("running", True, {"rates": "[1, 2]"})
    assert not state.keys() & {"threads", "tasks"}
    assert value["value"] == "[1, 2]" and heap["types"] and why["chain"][0]["file"] == "nb.ipynb:In[2]"
    _, stop, inner, end = kernel.do("break nb.ipynb:1:4 once", "run_cell 2", "eval value", "continue")
    assert (stop["file"], stop["line"], inner["value"]) == ("nb.ipynb:1", 4, "1")
    assert (end["status"], end["cell"]) == ("running", {"file": "nb.ipynb:2", "output": "sum 3\n"})
    (failed,) = kernel.do("run_cell rates.append(None); total(rates)")
    assert failed["cell"]["error"] == "TypeError" and "value = None" in failed["cell"]["output"]
    assert kernel.run("rates")["text"] == "[1, 2, None]\n"
    assert kernel.do("run_cell 9")[0]["code"] == "no_such_file"
    paused, resumed = kernel.do("pause", "continue")
    assert (paused["status"], paused["idle"], resumed["status"]) == ("paused", True, "running")


def test_a_person_is_told_of_an_agents_stop_and_can_interrupt(kernel):
    kernel.run("import time\ndef nap():\n    time.sleep(600)")
    kernel.do("break nap")
    sent = kernel.send("nap()")
    assert "paused at nb.ipynb:In[1]:3" in kernel.take(lambda each: each["msg_type"] == "stream")["content"]["text"]
    assert kernel.do("continue wait=false", "eval 1")[1]["message"] == "A cell is running."
    kernel.manager.interrupt_kernel()
    assert kernel.finish(sent)["ename"] == "KeyboardInterrupt"
    assert kernel.run("1 + 1")["text"] == "2\n"


def test_the_debugger_panel(kernel):
    def event(name):
        return kernel.take(lambda each: each["msg_type"] == "debug_event" and each["content"]["event"] == name)

    def variables(found):
        return {each["name"]: each for each in found["variables"]}

    kernel.run(TOTAL, "c1")
    kernel.debug("initialize")
    kernel.debug("attach")
    call = "\nrates = [1, 2]\ntotal(rates)"
    for text, line in ((TOTAL, 5), (call, 3)):
        path = kernel.debug("dumpCell", code=text)["sourcePath"]
        assert kernel.debug("setBreakpoints", source={"path": path}, breakpoints=[{"line": line}])["breakpoints"][0][
            "verified"
        ]
    sent = kernel.send(call, "c2")
    event("stopped")
    kernel.debug("continue", threadId=1)
    event("stopped")
    frames = kernel.debug("stackTrace", threadId=1)["stackFrames"]
    assert [(each["source"]["path"], each["line"]) for each in frames] == [(path_of_text(TOTAL), 5), (path, 3)]
    scope = kernel.debug("scopes", frameId=frames[0]["id"])["scopes"][0]
    values = variables(kernel.debug("variables", **scope))["values"]
    assert [each["value"] for each in kernel.debug("variables", **values)["variables"]] == ["1", "2"]
    assert kernel.debug("evaluate", expression="result * 2", frameId=frames[0]["id"])["result"] == "6"
    assert kernel.debug("debugInfo")["stoppedThreads"] == [1]
    kernel.debug("stepOut", threadId=1)
    event("stopped")
    kernel.debug("next", threadId=1)
    assert kernel.finish(sent)["text"] == "3\n" and kernel.run("4", "c3")["text"] == "4\n"
    assert list(variables(kernel.debug("inspectVariables"))) == ["rates"]
    assert kernel.debug("richInspectVariables", variableName="rates")["data"] == {"text/plain": "[1, 2]"}
    kernel.debug("setExceptionBreakpoints", filters=["uncaught"])
    sent = kernel.send("total([None])", "c3")
    assert event("stopped")["content"]["body"]["text"] == "TypeError"
    kernel.debug("disconnect")
    assert kernel.finish(sent)["ename"] == "TypeError" and kernel.run(call, "c2")["text"] == "3\n"


def test_the_kernel_ends_with_its_launcher_and_works_without_a_recording(tmp_path, ipython):
    with installed_kernel(tmp_path, ipython, "--no-record") as env:
        with Kernel(tmp_path, env) as kernel:
            assert "needs a recording" in kernel.run("%why x")["text"]
            assert "crashed at nb.ipynb:In[2]:1" in kernel.run("1 / 0")["text"]
        assert "s1" not in lang("sessions", cwd=tmp_path, env=env).stdout
        with Kernel(tmp_path, env) as kernel:
            pid = int(kernel.run("import os; os.getpid()")["text"])
            os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
            assert wait_until_gone(pid)


@pytest.mark.slow
def test_jupyter_kernel_test_passes(tmp_path, ipython):
    write_program(tmp_path, CONFORMANCE, "conformance.py")
    with installed_kernel(tmp_path, ipython) as env:
        command = [ipython, "-m", "unittest", "conformance.Tests"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment(**env), capture_output=True, text=True, timeout=PATIENCE
        )
    assert done.returncode == 0 and "Ran 12 tests" in done.stderr, done.stderr
